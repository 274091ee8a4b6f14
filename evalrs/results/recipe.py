"""An experiment as a TOML file. What is not understood is refused, since it would change the numbers unseen."""

import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.io.files import read_toml, write_atomic
from evalrs.results.gate_rules import suggestion

FORMAT_VERSION = 1
MAX_ENTRIES = 200
MISSING = "missing"  # in place of what only Python code can give

_WHOLE = ("a whole number, without quotes", (int,))
_TEXT = ("text, in quotes", (str,))
_TABLE = ("a table, such as { factors = 64 }", (dict,))
_SEVERAL = ("text in quotes, a list, or a table for each", (str, list, dict))
_KEYS = {
    "version": _WHOLE,
    "directory": _TEXT,
    "seeds": _WHOLE,
    "seed": _WHOLE,
    "tune": _WHOLE,
    "limit": _WHOLE,
    "suite": _TEXT,
    "tests": ('a list of names, such as ["HR@10"]', (str, list)),
    "split": _SEVERAL,
    "data": _SEVERAL,
    "models": _SEVERAL,
    MISSING: _TEXT,
}
_SPELLINGS = {"model": "models", "splits": "split", "test": "tests"}
_MODEL_KEYS = {"model": _TEXT, "name": _TEXT, "params": _TABLE, "space": _TABLE, MISSING: _TEXT}
_SPLIT_KEYS = {"split": _TEXT, "name": _TEXT, MISSING: _TEXT}
_PATH = ("a path, in quotes", (str,))
_DATA_KEYS = {
    **dict.fromkeys(Dataset._PARTS, _PATH),
    **dict.fromkeys(("name", "separator", "encoding", "decimal", "date_format", "time_unit", MISSING), _TEXT),
    "train_vectors": ("true or false", (bool,)),
    "columns": ('a table, such as { user = "customer" }', (dict,)),
    "drop_users": ("a list of ids", (list,)),
    "min_rating": ("a number", (int, float)),
    "core": _WHOLE,
    "header": ("true, false or a list of names", (bool, list)),
}
# The key that an entry cannot do without, an example of it, and all its keys.
_ENTRIES: dict[str, tuple[str, str, Mapping[str, Any]]] = {
    "split": ("split", "last:n=2", _SPLIT_KEYS),
    "data": ("events", "orders.csv", _DATA_KEYS),
    "models": ("model", "ease", _MODEL_KEYS),
}


@dataclass(frozen=True)
class Recipe:
    """`split`, `data` and `models` are lists of tables here, however the file has them."""

    settings: dict[str, Any]
    directory: Path  # its paths start here, and its models run here
    file: Path | None = None

    @classmethod
    def read(cls, path: Path, *, whole: bool = True) -> "Recipe":
        """With `whole=False`, it may lack what only Python code could give."""
        document = read_toml(path)
        if isinstance(version := document.get("version"), int) and version > FORMAT_VERSION:
            raise InputError(
                f"{path} has version {version}; this evalrs reads {FORMAT_VERSION}. Upgrade evalrs."
            )
        with located(path):
            settings = _checked(document, _KEYS, _SPELLINGS)
        for key in (key for key in _ENTRIES if key in settings):
            settings[key] = list(_entries(settings[key], key, path))
        settings.pop("version", None)
        directory = path.parent / os.path.expanduser(settings.pop("directory", "."))
        if not os.path.isdir(directory):
            raise InputError(
                f"{path}: its directory, {directory}, is no folder. Name the one that its paths start in."
            )
        recipe = cls(settings, directory.resolve(), path)
        for place, table in [(path, settings), *(it for key in _ENTRIES for it in recipe.entries(key))]:
            if whole and MISSING in table:
                raise InputError(
                    f"{place}: only Python code could give {table[MISSING]}. Name it here, and remove the line "
                    f"`{MISSING}`; or run that code again."
                )
        return recipe

    def entries(self, key: str) -> Iterator[tuple[str | None, dict[str, Any]]]:
        """Each with its place in the file."""
        for number, entry in enumerate(self.settings.get(key, ()), start=1):
            yield _place(self.file, key, number) if self.file else None, entry

    def write(self, path: Path) -> None:
        with suppress(InputError):  # one that says the same keeps its user's comments
            there = Recipe.read(path, whole=False)
            if (there.settings, there.directory) == (self.settings, self.directory):
                return
        start = Path(os.path.relpath(self.directory, path.parent.resolve())).as_posix()
        top = {"version": FORMAT_VERSION, "directory": start, **self.settings}
        lines = ["# `evalrs experiment FOLDER` repeats this experiment. Paths start in `directory`."]
        lines += _lines({key: top[key] for key in _KEYS if key in top and key not in _ENTRIES})
        for key in _ENTRIES:
            for entry in top.get(key, ()):
                lines += ["", f"[[{key}]]", *_lines(entry)]
        write_atomic(path, "\n".join([*lines, ""]))


@contextmanager
def located(place: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if place:
            error.args = (f"{place}: {error}",)
        raise


def search_space(written: Mapping[str, Any]) -> dict[str, Any]:
    """As `Tuned` takes it. TOML has no tuples, so a range is a table."""
    space: dict[str, Any] = {}
    for name, entry in written.items():
        if isinstance(entry, dict) and entry.keys() - {"log"} == {"low", "high"}:
            log = entry.get("log", False)
            space[name] = (entry["low"], entry["high"], *["log" if log is True else log] * (log is not False))
        elif isinstance(entry, list) and entry[2:] != ["log"]:
            space[name] = entry
        else:
            raise InputError(
                f"the space of {name} is {repr(entry)[:60]}. Give a list of choices, or a range such as "
                "{ low = 1.0, high = 100.0, log = true }."
            )
    return space


def _place(path: Path, key: str, number: int) -> str:
    return f"{path}, {key.removesuffix('s')} {number}"


def _entries(given: Any, key: str, path: Path) -> Iterator[dict[str, Any]]:
    main, example, keys = _ENTRIES[key]
    if isinstance(given, dict) and not any(_plain(name) in (main, MISSING) for name in given):  # by name
        given = [
            {"name": name, **(entry if isinstance(entry, dict) else {main: entry})}
            for name, entry in given.items()
        ]
    if len(several := given if isinstance(given, list) else [given]) > MAX_ENTRIES:
        raise InputError(f"{path}: {key} has over {MAX_ENTRIES} entries. Divide them among experiments.")
    for number, entry in enumerate(several, start=1):
        with located(_place(path, key, number)):
            entry = _checked(entry if isinstance(entry, dict) else {main: entry}, keys, {})
            if not entry.get(main, "").strip() and MISSING not in entry:
                raise InputError(f'it needs a line such as {main} = "{example}".')
        yield entry


def _plain(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def _checked(
    table: Mapping[str, Any], keys: Mapping[str, Any], spellings: Mapping[str, str]
) -> dict[str, Any]:
    checked: dict[str, Any] = {}
    for written, value in table.items():
        key = spellings.get(_plain(written), _plain(written))
        if key not in keys:
            raise InputError(f"there is no key {written[:60]!r}.{_hint(key, keys)}")
        wanted, kinds = keys[key]
        if type(value) not in kinds or (key == "tests" and not all(isinstance(it, str) for it in value)):
            raise InputError(f"{written} is {repr(value)[:60]}. Give {wanted}.")
        if key in checked:
            raise InputError(f"{written} is given twice, in two spellings. Keep one.")
        checked[key] = value
    return checked


def _hint(key: str, keys: Collection[str]) -> str:
    known = [name for name in keys if name != MISSING]
    if key in _KEYS:
        return " It belongs at the top of the file, above the first line in [brackets]."
    settings = " A model's own settings go in params = { ... }." * (keys is _MODEL_KEYS)
    return f"{suggestion(key, known)} The keys are {', '.join(known)}.{settings}"


def _lines(table: Mapping[str, Any]) -> list[str]:
    names = (key if re.fullmatch(r"[\w-]+", key, re.ASCII) else _toml(key) for key in table)
    return [f"{name} = {_toml(value)}" for name, value in zip(names, table.values(), strict=True)]


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(_lines(value))} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, str | bool):
        text = json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
        return text.encode(errors="replace").decode()
    return str(value)  # a number or a date
