"""What `Dataset.read` was given, with a folder or a zip sorted into its files."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evalrs.errors import InputError
from evalrs.io.hints import option
from evalrs.io.opening import as_frame
from evalrs.io.source import Source
from evalrs.io.table import ReadOptions
from evalrs.io.wording import listed
from evalrs.notes import Note, info, warning

_TABLE = r"\.(?:csv|tsv|txt|dat|parquet|jsonl?|ndjson|xlsx|ods)"


def _with_word(words: str) -> str:
    """Return a pattern for names such as `X_train` and `train-00000-of-00001`."""
    return rf"(?:.*[._-])?(?:{words})(?:[_-].*)?"


# For each part, file names from the surest to the least sure.
_FILE_NAMES = {
    "events": (
        r"u\.data",
        r"(?!.*\.(?:train|valid|test)\.inter$).*\.inter",
        rf"(?:evalrs_)?(?:events|interactions|ratings|plays|listens){_TABLE}",
        rf"train{_TABLE}|.*\.train\.inter",
    ),
    "validation": (rf"(?:valid|validation|val|dev){_TABLE}|.*\.valid\.inter",),
    "test": (rf"test{_TABLE}|.*\.test\.inter",),
    "users": (rf".*\.user|(?:evalrs_)?users{_TABLE}",),
    "items": (rf".*\.item|(?:evalrs_)?(?:items|movies|tracks|products|books|songs){_TABLE}",),
}
# Where those find no events: further names, which may also be those of folders of parts.
_MORE_NAMES = {
    part: tuple(rf"(?:{names})(?:{_TABLE})?" for names in groups)
    for part, groups in {
        "events": (
            "events|interactions|ratings|plays|listens",
            "train",
            "transactions|purchases|clicks",
            "orders",
            _with_word("train|training"),
        ),
        "validation": (_with_word("valid|validation|val|dev"),),
        "test": ("test", _with_word("test")),
        "users": ("users", "customers|households", "demographics"),
        "items": ("items|movies|tracks|products|books|songs", "articles"),
    }.items()
}


@dataclass(frozen=True)
class Inputs:
    """The arguments of `Dataset.read`. Each part is a `Source`, a frame or None."""

    events: Any
    test: Any
    users: Any
    items: Any
    vectors: Any
    columns: dict[str, str | None]
    options: ReadOptions
    drop_users: tuple[str, ...] = ()
    drop_items: tuple[str, ...] = ()
    keep_users: tuple[str, ...] = ()
    has_candidates: bool = False
    as_saved: bool = False  # the rows are a finished split, whose columns have their roles by name alone
    validation: Any = None  # more train rows
    unread: tuple[Source, ...] = ()  # what else the folder holds

    @property
    def parts(self) -> list[Any]:
        return [self.events, self.validation, self.test, self.users, self.items, self.vectors]

    def joins_by(self, role: str) -> bool:
        """Return whether the ids of the "user" or the "item" must match those of another file."""
        others = [self.users] if role == "user" else [self.items, self.vectors]
        return self.has_candidates or any(part is not None for part in (self.validation, self.test, *others))

    def notes(self) -> list[Note]:
        """Return what was done with the further files of a folder."""
        notes = []
        if self.validation is not None:
            notes.append(
                info("validation_rows", f"The rows of {self.validation.short_name} join the train rows.")
            )
        if self.unread:
            text = f"Beside {self.events.short_name}, {listed([file.short_name for file in self.unread])} went unread."
            stem = self.events.file_name.partition(".")[0]
            may_be_events = any(
                re.match(rf"{re.escape(stem)}[^.]|test|val", file.file_name) for file in self.unread
            )
            notes.append(warning("unread_file", text) if may_be_events else info("unread_file", text))
        return notes

    def unbundled(self) -> "Inputs":
        """Return the inputs with a folder or zip in `events` replaced by its files. A part that was given stays."""
        files = self.events.parts() if isinstance(self.events, Source) else None
        if files is None:
            return self
        # With none found, it may hold the parts of one table. If not, opening it says what to do.
        found = _parts_among(files, self.events)
        taken = {
            part: file for part, file in found.items() if part == "events" or getattr(self, part) is None
        }
        if "validation" in taken and _place(taken["validation"]) == _place(self.test):
            del taken["validation"]
        inputs = replace(self, **taken)  # type: ignore[arg-type]
        read = [_place(part) for part in inputs.parts if isinstance(part, Source)]
        unread = [
            file
            for file in [*files, *self.events.folders(), *self.events.folders(partitions=True)]
            if found
            and not any(
                _place(file).is_relative_to(path) or path.is_relative_to(_place(file)) for path in read
            )
        ]
        return replace(inputs, unread=tuple(unread))


def short_name(part: Any, otherwise: str) -> str:
    return part.short_name if isinstance(part, Source) else otherwise


def _place(part: Any) -> Path:
    return Path(os.path.realpath(str(part))) if isinstance(part, Source) else Path()


def as_source(given: Any) -> Any:
    return Source.of(given) if isinstance(given, str | os.PathLike) else as_frame(given)


def _parts_among(files: list[Source], bundle: Source) -> dict[str, Source]:
    named = [file for file in files if not file.partitions]
    if len(files) > 1 and (found := _sorted_out(named, _FILE_NAMES, bundle)):
        return found
    if len(files) == 1 and not any(_pick(files, _MORE_NAMES[part], bundle) for part in ("users", "items")):
        return {}
    patterns = "|".join(pattern for patterns in _MORE_NAMES.values() for pattern in patterns)
    folders = [
        folder
        for folder in bundle.folders()
        if re.fullmatch(patterns, folder.file_name) and _is_one_table(folder)
    ]
    found = _sorted_out([*named, *folders], _MORE_NAMES, bundle)
    return found if len(found) > 1 or not files else {}  # orders.parquet and orders2.parquet are one table


def _is_one_table(folder: Source) -> bool:
    """Whether it holds parts, and so is not just what a zip wraps its files in."""
    files = folder.table_files()
    return bool(files) and all(file.is_part for file in files) and not folder.folders()


def _sorted_out(files: list[Source], names: dict[str, tuple[str, ...]], bundle: Source) -> dict[str, Source]:
    """The file of each part that has one; nothing if the events have none."""
    events = _pick(files, names["events"], bundle)
    if events is None:
        return {}
    parts = ["users", "items", "validation", "test"] if "train" in events.file_name else ["users", "items"]
    return {"events": events} | {part: file for part in parts if (file := _pick(files, names[part], bundle))}


def _pick(files: list[Source], patterns: tuple[str, ...], bundle: Source) -> Source | None:
    for pattern in patterns:
        matches = [file for file in files if re.fullmatch(pattern, file.file_name)]
        if len(matches) > 1:
            raise InputError(
                f"{bundle} holds both {matches[0]} and {matches[1]}. Name the file of events, and any other "
                f"as in {option('items', 'FILE')}."
            )
        if matches:
            return matches[0]
    return None
