"""The rules file of the gate. What is not understood is refused, since a rule that is skipped would pass."""

import difflib
import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from evalrs.errors import InputError
from evalrs.io.files import StrPath, read_toml
from evalrs.results.per_query import EVERY

MAX_RULES = 1000

_PERCENT = re.compile(r"\s*(\d{1,6}(?:\.\d{0,9})?|\.\d{1,9})\s*%\s*")
_EXAMPLE = 'Write a line [[rule]], and under it test = "HR@10" and min = 0.2.'


@dataclass(frozen=True)
class Rule:
    """One rule of the gate."""

    test: str
    slice: str | None = None  # of a test of slices, its hit rate; of any other, the test's mean in it
    min: float | None = None
    max: float | None = None
    max_regression: float | str | None = None  # in the test's unit, or a share of the baseline such as "2%"
    sure: bool = False  # the whole interval must keep to `min` and `max`
    every: bool = False  # each single list must
    min_users: int = 1  # for a slice that ends in "*"

    def allowed_loss(self, baseline: float) -> float:
        if isinstance(self.max_regression, str):
            return float(self.max_regression.strip().removesuffix("%")) / 100 * abs(baseline)
        return float(self.max_regression or 0.0)

    @property
    def takes_every_slice(self) -> bool:
        """Whether the rule covers every slice, as "*" and "plan = *" do."""
        return self.slice is not None and self.slice.rpartition("=")[2].strip() == EVERY


def read_rules(source: StrPath | Mapping[str, Any], per_query: Callable[[str], bool]) -> list[Rule]:
    """Read the gate's rules. `per_query` says whether a test has a value for each query."""
    if isinstance(source, Mapping):
        name = "rules"
        document = source
    elif isinstance(source, str | os.PathLike):
        name = str(source)
        document = read_toml(source)
    else:
        raise InputError(
            'Pass the rules as the path of a TOML file, or as {"rule": [{"test": ..., "min": ...}]}.'
        )
    _refuse_unknown(document, ("version", "rule"), name, _EXAMPLE)
    if document.get("version", 1) != 1:
        raise InputError(f"{name} has version {document['version']!r}; this evalrs reads 1. Upgrade evalrs.")
    entries = document.get("rule")
    if (
        not entries
        or not isinstance(entries, list | tuple)
        or not all(isinstance(entry, Mapping) for entry in entries)
    ):
        raise InputError(f"{name} has no list of rules. {_EXAMPLE}")
    if len(entries) > MAX_RULES:
        raise InputError(f'{name} has over {MAX_RULES} rules. Use slice = "*" for every slice of a test.')
    return [
        _rule(entry, f"{name}, rule {number}", per_query) for number, entry in enumerate(entries, start=1)
    ]


def suggestion(word: str, known: Collection[str]) -> str:
    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower()[:100], by_lower, n=1)
    return f" Did you mean {by_lower[close[0]]!r}?" if close else ""


def _refuse_unknown(entry: Mapping[str, Any], known: Collection[str], place: str, hint: str) -> None:
    for key in entry:
        if key not in known:
            raise InputError(
                f"{place}: there is no key {str(key)[:60]!r}.{suggestion(str(key), known)} {hint}"
            )


def _rule(entry: Mapping[str, Any], place: str, per_query: Callable[[str], bool]) -> Rule:
    keys = [field.name for field in fields(Rule)]
    _refuse_unknown(entry, keys, place, f"The keys are {', '.join(keys)}.")
    if not isinstance(entry.get("test"), str):
        raise InputError(f'{place}: name its test, as in test = "HR@10".')
    for key, value in entry.items():
        if wanted := _wanted(key, value):
            raise InputError(f"{place}: {key} is {repr(value)[:60]}. Give {wanted}.")
    slice_name = str(entry["slice"]).strip() if "slice" in entry else None
    rule = Rule(**{**entry, "test": entry["test"].strip(), "slice": slice_name})
    if fault := _fault(rule, per_query(rule.test)):
        raise InputError(f"{place}: {fault}.")
    return rule


def _wanted(key: str, value: Any) -> str | None:
    """What the key takes, if `value` is not that."""
    is_number = (
        isinstance(value, int | float | np.floating)
        and not isinstance(value, bool)
        and -1e300 < value < 1e300
    )
    if key in ("min", "max") and not is_number:
        return "a number, without quotes"
    if key == "max_regression" and not ((is_number and value >= 0) or _PERCENT.fullmatch(str(value))):
        return 'a number that is 0 or more, or a share of the baseline such as "2%"'
    if key == "min_users" and not (is_number and isinstance(value, int) and value > 0):
        return "a whole number above 0"
    if key == "slice" and not (isinstance(value, str) or (is_number and isinstance(value, int))):
        return 'the name of one slice, or "*"'
    return "true or false" if key in ("sure", "every") and not isinstance(value, bool) else None


def _fault(rule: Rule, per_query: bool) -> str | None:
    """Return what is wrong with a rule, if anything."""
    bounded = rule.min is not None or rule.max is not None
    if not bounded and rule.max_regression is None:
        return "it checks nothing. Add min, max or max_regression"
    if rule.min is not None and rule.max is not None and rule.min > rule.max:
        return "its min is above its max. Exchange them"
    if rule.sure and not bounded:
        return "sure applies to min and max. Add one, or remove it"
    if rule.every and not bounded:
        return "every applies to min and max. Add one, or remove it"
    if rule.every and rule.sure:
        return "every bounds each list, and sure the interval of the mean. Give each a rule of its own"
    if rule.test == EVERY and (bounded or rule.slice not in (None, EVERY)):
        return 'test = "*" goes only with max_regression and slice = "*". Name a test'
    if rule.slice is not None and rule.min is not None and rule.min < 0 and not per_query:
        return "a slice's value is its hit rate, which is never below 0. Raise min, or remove slice"
    if rule.min_users > 1 and not rule.takes_every_slice:
        return 'min_users applies to slice = "*". Add that, or remove it'
    return None
