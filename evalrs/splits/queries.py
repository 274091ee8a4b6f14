"""The questions that a fold puts to a model, and the frame in which it gets them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.candidates import Candidates
from evalrs.data.codes import ABSENT, Ids, ranges
from evalrs.data.tables import USER, Tables

QUERY, ITEMS, TIME, CANDIDATES = "query_id", "items", "timestamp", "candidates"

_BLOCK = 1 << 13  # queries whose items are spelt out at once


@dataclass(frozen=True, eq=False)
class Queries:
    """Each array has an entry for each query, in the order of `ids`, which ascend.

    Query q shows the item codes `shown[starts[q]:stops[q]]`. The prefixes of a session share its one run of `shown`.
    """

    ids: np.ndarray  # where no user has two queries, the users' own
    users: np.ndarray  # codes; ABSENT where nobody asks
    units: np.ndarray  # the id of what is resampled as a whole
    starts: np.ndarray
    stops: np.ndarray
    rounds: np.ndarray  # no call of `predict` has queries of two rounds, and the lower come first
    shown: np.ndarray
    unit: str = "user"  # or "session", or "item"
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)  # the time, and the context
    attrs: Mapping[str, Any] = field(default_factory=dict)  # for the frame
    plain: bool = False  # the frame has only user ids
    unseen: bool = False  # saved lists with no table of queries: what these show is not known
    candidates: Candidates | None = None  # else all items are ranked

    @classmethod
    def of_users(cls, tables: Tables, users: np.ndarray) -> "Queries":
        """What does each of these ascending user ids want?"""
        zeros = np.zeros(len(users), dtype=np.int32)
        return cls(users, tables.user_ids.codes(users), users, zeros, zeros, zeros, zeros[:0], plain=True)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Any) -> "Queries":
        arrays = {
            name: getattr(self, name)[rows] for name in ("ids", "users", "units", "starts", "stops", "rounds")
        }
        columns = {name: values[rows] for name, values in self.columns.items()}
        return replace(self, **arrays, columns=columns, candidates=self.candidates and self.candidates[rows])

    @property
    def may_repeat(self) -> bool:
        """Whether an item that the user has in train can be a target, as one that was viewed can be bought."""
        return bool(self.attrs.get("repeats")) or "targets" in self.attrs

    @property
    def lengths(self) -> np.ndarray:
        return self.stops - self.starts

    @property
    def last_shown(self) -> np.ndarray:
        """Item codes; ABSENT for a query that shows none."""
        return np.where(self.lengths > 0, np.append(self.shown, [ABSENT])[self.stops - 1], ABSENT)

    def units_of(self, ids: np.ndarray) -> np.ndarray:
        return self.units[np.searchsorted(self.ids, ids)]

    def shows(self, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Whether the query at each of `rows` shows the item code beside it. The two broadcast."""
        shape = np.broadcast_shapes(rows.shape, items.shape)
        found, items = np.zeros(shape, dtype=bool), np.broadcast_to(items, shape)
        rows = np.broadcast_to(rows, np.broadcast_shapes(rows.shape, (shape[0], *[1] * (len(shape) - 1))))
        width = int(self.shown.max(initial=0)) + 2  # the last column stands for all that no query shows
        for block in (
            slice(start, start + _BLOCK) for start in range(0, len(found) if found.size else 0, _BLOCK)
        ):
            places = np.arange(rows[block].size).reshape(rows[block].shape)
            places, asked = np.broadcast_arrays(places, np.clip(items[block], -1, width - 1))
            cells = self.matrix(width, rows[block].ravel())[places.flatten(), asked.flatten()]
            found[block] = np.asarray(cells).reshape(asked.shape)
        return found

    def matrix(self, n_items: int, rows: np.ndarray | slice = slice(None)) -> Any:
        """Sparse, of these queries by items, with an entry for each item shown, as often as it is."""
        from scipy.sparse import csr_matrix

        lengths = self.stops[rows] - self.starts[rows]
        items, ends = self.shown[ranges(self.starts[rows], lengths)], np.append(0, np.cumsum(lengths))
        return csr_matrix((np.ones(len(items), dtype=bool), items, ends), shape=(len(lengths), n_items))

    def calls(self, order: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """The rows of each call of `predict`. A longer prefix shows a shorter one's target, so it comes later."""
        rows = np.arange(len(self)) if order is None else order
        rows = rows[np.argsort(self.rounds[rows], kind="stable")]
        yield from np.split(rows, np.flatnonzero(np.diff(self.rounds[rows])) + 1)

    def frame(self, tables: Tables) -> pd.DataFrame:
        """What `predict` gets. It shares nothing with the fold, so nothing in it leads to a target."""
        if self.plain:
            frame = pd.DataFrame({USER: self.ids.copy()})
            frame.attrs.update(self.attrs)
            return frame
        known = (self.users != ABSENT).all()
        users = tables.user_ids.values[self.users] if known else np.full(len(self), None)
        items = as_lists(tables.item_ids, self.shown[ranges(self.starts, self.lengths)], self.lengths)
        frame = pd.DataFrame({QUERY: self.ids, USER: users, ITEMS: items, **self.columns}, copy=True)
        if self.candidates:
            frame.insert(3 + (TIME in frame), CANDIDATES, _cells(self.candidates, tables.item_ids))
        frame.attrs.update(self.attrs)
        return frame


def _cells(candidates: Candidates, catalogue: Ids) -> np.ndarray:
    """Queries that have the same list share one object, so one list for all costs nothing for each."""
    unknown = [candidates.unknown_ids] if len(candidates.unknown_ids) else []
    ids = Ids(np.concatenate([catalogue.values, *unknown]))
    used, places = np.unique(candidates.lists, return_inverse=True)
    each, cells = replace(candidates, lists=used), np.empty(len(used), dtype=object)
    if each.lengths.sum() > len(ids):  # all blocks then share one object for each id
        ids = Ids(ids.values.astype(object))
    for rows in each.blocks():
        cells[rows] = as_lists(ids, *each[rows].distinct()[:2])
    return cells[places]


def as_lists(ids: Ids, codes: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """A Python list of ids for each of `lengths`. The lists share one object for each id."""
    places, distinct = pd.factorize(codes)
    flat, stops = ids.values[distinct].astype(object)[places].tolist(), np.cumsum(lengths).tolist()
    cells = (flat[stop - length : stop] for stop, length in zip(stops, lengths.tolist(), strict=True))
    return np.fromiter(cells, dtype=object, count=len(lengths))


@dataclass(frozen=True, eq=False)
class QueryTargets:
    """An entry for each target."""

    queries: np.ndarray  # ids
    items: np.ndarray  # codes
    gains: np.ndarray | None = None

    def __getitem__(self, rows: np.ndarray) -> "QueryTargets":
        return QueryTargets(
            self.queries[rows], self.items[rows], None if self.gains is None else self.gains[rows]
        )
