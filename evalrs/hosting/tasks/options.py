"""Checking the options that an organizer or a command line gives a task."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from evalrs.errors import InputError


class Options(BaseModel):
    """A task's options are the fields of a subclass, each with a default and a description."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @classmethod
    def help(cls) -> dict[str, str]:
        return {name: field.description or "" for name, field in cls.model_fields.items()}


T = TypeVar("T", bound=Options)


def read_options(kind: type[T], given: Mapping[str, Any]) -> T:
    try:
        return kind.model_validate(dict(given))
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        if name in kind.model_fields:
            raise InputError(f"The option {name} is {given[name]!r}. {first['msg']}.") from None
        hint = f"Choose from: {', '.join(kind.model_fields)}" if kind.model_fields else "It takes none"
        raise InputError(f"This task has no option {name!r}. {hint}.") from None


def parse_options(pairs: Iterable[str]) -> dict[str, Any]:
    """Parse `NAME=VALUE` pairs from a command line. A value is JSON if it can be, and otherwise text."""
    options = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"The option {pair!r} has no value. Write NAME=VALUE.")
        try:
            options[name] = json.loads(text)
        except ValueError:
            options[name] = text
    return options
