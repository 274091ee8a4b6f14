"""The settings that a search may try."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

from evalrs.errors import InputError

_FORMS = 'Give a list of choices, a range (low, high), or (low, high, "log").'


def check_space(space: Any) -> None:
    if not isinstance(space, Mapping) or not space or not all(isinstance(name, str) for name in space):
        raise InputError(
            f'space is {space!r}. Give a dict such as {{"factors": [32, 64], "alpha": (1.0, 50.0)}}.'
        )
    for name, entry in space.items():
        if not (_is_range(entry) or (isinstance(entry, list | range) and len(entry))):
            raise InputError(
                f"space[{name!r}] is {entry!r}. {_FORMS} A range rises, and a log range is above 0."
            )


def suggest(trial: Any, space: Mapping[str, Any]) -> dict[str, Any]:
    """Settings from an Optuna trial."""
    return {name: _suggested(trial, name, entry) for name, entry in space.items()}


def _suggested(trial: Any, name: str, entry: Any) -> Any:
    if not isinstance(entry, tuple):  # by position, so that a choice may be any object
        return entry[trial.suggest_categorical(name, list(range(len(entry))))]
    low, high, *log = entry
    whole = isinstance(low, numbers.Integral) and isinstance(high, numbers.Integral)
    return (trial.suggest_int if whole else trial.suggest_float)(name, low, high, log=bool(log))


def _is_range(entry: Any) -> bool:
    if not isinstance(entry, tuple) or len(entry) < 2 or entry[2:] not in ((), ("log",)):
        return False
    if not all(isinstance(end, numbers.Real) and math.isfinite(end) for end in entry[:2]):
        return False
    return entry[0] < entry[1] and (len(entry) == 2 or entry[0] > 0)
