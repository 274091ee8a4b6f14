"""The arrays behind a dataset, and which column plays which part."""

import mmap
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.candidates import GivenCandidates
from evalrs.data.codes import Ids, Segments
from evalrs.data.schema import Schema
from evalrs.errors import InputError
from evalrs.notes import Note

USER = "user_id"
ITEM = "item_id"
IS_TEST = "is_test"  # 1 for the rows of the user's own test file
ORDER = "event_order"  # orders the events that have no time, or share one

TIME = "timestamp"
ARTIST = "artist_id"

# The further columns of a frame of queries.
QUERY = "query_id"
ITEMS = "items"
CANDIDATES = "candidates"
ROUND = "round"
# The name under which a data set keeps the column of each role.
CANONICAL = {
    "user": USER,
    "item": ITEM,
    "time": TIME,
    "weight": "weight",
    "relevance": "relevance",
    "artist": ARTIST,
    "country": "country",
    "gender": "gender",
}

NO_VECTOR = -1

_STEP = 1 << 16  # rows that stay in the processor's cache
_STEPS_MAPPED = 16


@dataclass(frozen=True)
class Columns:
    """The name of the column that plays each role in a data set."""

    item: str
    time: str | None = None
    weight: str | None = None
    relevance: str | None = None
    creator: str | None = None
    order: str | None = None
    totals: bool = (
        False  # each row sums up a user and an item, so no pair comes twice and times order no history
    )

    @classmethod
    def of(cls, names: Collection[str]) -> "Columns":
        """Read the parts off the column names of an events table, such as a model's train frame."""

        def first(*candidates: str) -> str | None:
            return next((name for name in candidates if name in names), None)

        item = first("item_id", "track_id")
        if item is None or USER not in names:
            raise InputError(
                f"Events need the columns user_id and item_id (or track_id), but have {list(names)}. "
                "Read them with evalrs.Dataset.read, which recognises other names."
            )
        return cls(
            item=item,
            time=first("timestamp"),
            weight=first("weight", "user_track_count"),
            relevance=first("relevance"),
            creator=first("artist_id"),
            order=first(ORDER),
            totals="user_track_count" in names,
        )


@dataclass(frozen=True)
class ItemVectors:
    """The items' vectors. `matrix[rows[code]]` is the float32 vector of the item with that code, unless `rows[code]` is
    -1.

    An all-zero or non-finite vector has no direction, so `of` gives it no row.
    """

    matrix: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray, codes: np.ndarray, n_items: int) -> "ItemVectors":
        """Index vectors by item code. `matrix[i]` belongs to the item `codes[i]`; a negative code is an id outside the
        catalogue.
        """
        matrix = np.asarray(matrix, dtype=np.float32)
        sizes = np.einsum("ij,ij->i", matrix, matrix)
        usable = (codes >= 0) & (sizes > 0) & np.isfinite(sizes)
        rows = np.full(n_items, NO_VECTOR, dtype=np.int32)
        rows[codes[usable]] = np.flatnonzero(usable)
        return cls(matrix, rows)

    def rows_of(self, codes: np.ndarray) -> np.ndarray:
        """The row of each code; `NO_VECTOR` also for padding and for ids outside the catalogue."""
        known = (codes >= 0) & (codes < len(self.rows))
        return np.where(known, self.rows.take(codes, mode="clip"), NO_VECTOR)


@dataclass(frozen=True, eq=False)
class Tables:
    """What a dataset holds. Arrays are read-only, and memory-mapped when they come from the cache.

    `user_codes`, `item_codes`, `row_index` and each array of `values` have one entry per event, in the order
    of the source. `values` holds every column but the user and the item. `item_ids` is the catalogue: the
    items of the events, of the item table and of the vectors. The `load_*` functions are called at most once,
    on first use, and can be pickled.
    """

    column_names: tuple[str, ...]
    user_ids: Ids
    item_ids: Ids
    user_codes: np.ndarray
    item_codes: np.ndarray
    values: Mapping[str, np.ndarray]
    content_hash: str
    name: str
    row_index: np.ndarray | None = None  # None stands for 0, 1, 2, ...
    synthetic: bool = False
    load_users: Callable[[], pd.DataFrame] | None = None  # indexed by user_id
    load_items: Callable[[], pd.DataFrame] | None = None  # indexed by the item column
    load_vectors: Callable[[], ItemVectors] | None = None
    trains_vectors: bool = False  # with no vectors given, train them on each fold's train rows
    folder: Path | None = None  # the cache entry that the arrays are mapped from
    notes: tuple[Note, ...] = field(default=())  # what reading had to decide or drop
    reading: tuple[str, ...] = ()  # for each file, the column taken for each role
    schemas: tuple[Schema, ...] = ()  # of each file, the events first
    sequences: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # see data/sequences.py
    roles: Mapping[str, str | None] = field(
        default_factory=dict
    )  # the session and event columns that were named
    candidates: GivenCandidates | None = None
    filters: tuple[str, ...] = ()  # such as "core=5", in the order in which they were applied
    keeps_negative_rows: bool = False  # to make the folds of a stored result that counted returns as events

    def schema(self, part: str = "events") -> Schema | None:
        return next((schema for schema in self.schemas if schema.part == part), None)

    @property
    def user_name(self) -> str:
        """What the file calls its user column, which may be a session's."""
        return self.schemas[0].roles["user"] if self.schemas else ""

    def release(self) -> None:
        """Unmap the pages of all columns, after a pass over a large log."""
        for column in (self.user_codes, self.item_codes, *self.values.values()):
            release(column)

    @cached_property
    def _segments(self) -> Segments:
        segments = Segments.of(self.user_codes)
        release(self.user_codes)
        return segments

    @cached_property
    def _in_index_order(self) -> bool:
        """Whether the row index rises. Each step is let go, as in `gather`."""
        index = np.empty(0) if self.row_index is None else self.row_index
        step = _STEP * _STEPS_MAPPED
        for start in range(0, len(index), step):
            part = index[start : start + step + 1]
            if (part[1:] < part[:-1]).any():
                return False
            release(part)
        return True

    @classmethod
    def of(
        cls, events: pd.DataFrame, *, name: str, users: Any = (), items: Any = (), **more: Any
    ) -> "Tables":
        """Build tables from a frame that has our column names. `users` and `items` are further ids to know."""
        item = Columns.of(events.columns).item
        values = {column: events[column].to_numpy() for column in events.columns}
        own = values.pop(USER), values.pop(item)
        ids = [
            Ids.of(column, *([extra] if len(extra) else []))
            for column, extra in zip(own, (users, items), strict=True)
        ]
        codes = [known.codes(column) for known, column in zip(ids, own, strict=True)]
        return cls(tuple(events.columns), ids[0], ids[1], codes[0], codes[1], values, "", name, **more)


def gather(column: np.ndarray, rows: np.ndarray, meanings: np.ndarray | None = None) -> np.ndarray:
    """Return `column[rows]`, or with `meanings` the entries of it that those codes stand for."""
    values = np.empty(len(rows), (column if meanings is None else meanings).dtype)
    for number, start in enumerate(range(0, len(rows), _STEP), 1):
        part = column.take(rows[start : start + _STEP])
        place = values[start : start + _STEP]
        if meanings is None:
            place[:] = part
        else:
            meanings.take(part, out=place, mode="clip")
        if not number % _STEPS_MAPPED or start + _STEP >= len(rows):
            release(column)
    return values


def release(column: np.ndarray) -> None:
    """Unmap the pages of a read-only mapped column. They stay in the system's cache, and return when read."""
    owner: Any = column
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, mmap.mmap) and memoryview(owner).readonly and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)
