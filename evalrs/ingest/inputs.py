"""What `Dataset.read` was given, with a folder or a zip sorted into its files."""

import os
import re
from dataclasses import dataclass, replace
from typing import Any

from evalrs.errors import InputError
from evalrs.io.opening import as_frame
from evalrs.io.source import Source
from evalrs.io.table import ReadOptions

_TABLE = r"\.(?:csv|tsv|txt|dat|parquet|jsonl?|ndjson)"
# For each part, file names from the surest to the least sure.
_FILE_NAMES = {
    "events": (
        r"u\.data",
        r"(?!.*\.(?:train|valid|test)\.inter$).*\.inter",
        rf"(?:evalrs_)?(?:events|interactions|ratings|plays|listens){_TABLE}",
        rf"train{_TABLE}|.*\.train\.inter",
    ),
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
        ),
        "test": ("test",),
        "users": ("users", "customers|households", "demographics"),
        "items": ("items|movies|tracks|products|books|songs", "articles"),
    }.items()
}


@dataclass(frozen=True)
class Inputs:
    """Each part is a `Source`, a frame or None."""

    events: Any
    test: Any
    users: Any
    items: Any
    vectors: Any
    columns: dict[str, str | None]
    options: ReadOptions
    drop_users: tuple[str, ...] = ()

    @property
    def parts(self) -> list[Any]:
        return [self.events, self.test, self.users, self.items, self.vectors]

    def unbundled(self) -> "Inputs":
        """With a folder or zip in `events` replaced by its files. A part that was given stays."""
        files = self.events.parts() if isinstance(self.events, Source) else None
        if files is None:
            return self
        # With none found, it may hold the parts of one table. If not, opening it says what to do.
        found = _parts_among(files, self.events)
        taken = {
            part: file for part, file in found.items() if part == "events" or getattr(self, part) is None
        }
        return replace(self, **taken)  # type: ignore[arg-type]


def as_source(given: Any) -> Any:
    return Source.of(given) if isinstance(given, str | os.PathLike) else as_frame(given)


def _parts_among(files: list[Source], bundle: Source) -> dict[str, Source]:
    named = [file for file in files if not file.partitions]
    if len(files) > 1 and (found := _sorted_out(named, _FILE_NAMES, bundle)):
        return found
    if len(files) == 1 and not any(_pick(files, _MORE_NAMES[part], bundle) for part in ("users", "items")):
        return {}
    patterns = "|".join(pattern for patterns in _MORE_NAMES.values() for pattern in patterns)
    folders = [it for it in bundle.folders() if re.fullmatch(patterns, it.file_name) and _is_one_table(it)]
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
    parts = ["users", "items", *["test"] * ("train." in f"{events.file_name}.")]
    return {"events": events} | {part: file for part in parts if (file := _pick(files, names[part], bundle))}


def _pick(files: list[Source], patterns: tuple[str, ...], bundle: Source) -> Source | None:
    for pattern in patterns:
        matches = [file for file in files if re.fullmatch(pattern, file.file_name)]
        if len(matches) > 1:
            raise InputError(
                f"{bundle} holds both {matches[0]} and {matches[1]}. Name each file that you mean, as in "
                "Dataset.read(events, users=..., items=...)."
            )
        if matches:
            return matches[0]
    return None
