"""Spelling an option in a message: as a flag on the command line, and as an argument in Python."""

import json
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

_REPEATED_FLAGS = {"drop_users": "--drop-user", "keep_users": "--keep-user", "drop_items": "--drop-item"}

_as_flags = False  # not a context variable, which the readers' threads would not inherit


def spells_flags() -> bool:
    return _as_flags


@contextmanager
def spelling_flags(as_flags: bool = True) -> Iterator[None]:
    """Spell options as flags within the block."""
    global _as_flags
    before = _as_flags
    _as_flags = as_flags
    try:
        yield
    finally:
        _as_flags = before


def option(name: str, value: str | float | Sequence[str | int]) -> str:
    """Return how the user sets the argument `name` to `value`."""
    if not _as_flags:
        spelt = str(value) if isinstance(value, bool) else json.dumps(value, ensure_ascii=False)
        return f"{name}={spelt}"
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    if isinstance(value, int | float):
        return f"--{flag} {value}"
    if isinstance(value, str):
        return f"--{'test-file' if name == 'test' else flag} {shlex.quote(value)}"
    if name == "header":
        return f"--names {shlex.quote(','.join(map(str, value)))}"
    return " ".join(f"{_REPEATED_FLAGS[name]}={shlex.quote(str(entry))}" for entry in value)


def column_option(role: str, name: str | None = "NAME") -> str:
    """Return how the user gives `role` to the column `name`, or to none."""
    if _as_flags:
        return f"--column {shlex.quote(f'{role}={name}') if name else f'{role}='}"
    return f'columns={{"{role}": {json.dumps(name, ensure_ascii=False) if name else None}}}'


def columns_option() -> str:
    return "--column" if _as_flags else "columns"
