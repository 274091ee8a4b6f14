"""The questions that a fold puts to a model, and the frame in which it gets them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.candidates import Candidates, shuffled_once_each
from evalrs.data.codes import ABSENT, Ids, ranges
from evalrs.data.dataset import Dataset
from evalrs.data.tables import CANDIDATES, ITEMS, QUERY, ROUND, TIME, USER, Tables
from evalrs.errors import InputError
from evalrs.lists.comparable_ids import starts_of
from evalrs.lists.outcomes import owners_of
from evalrs.lists.truth import as_ids
from evalrs.seeds import generator

_BLOCK = 1 << 13  # queries whose items are spelt out at once


@dataclass(frozen=True, eq=False)
class Queries:
    """What a fold asks a model. A split of your own makes them with `Queries.of`.

    A user is the simplest query: it has the user's id and shows nothing. Each array has an entry for each query.

    Attributes:
        ids: Ascending. Where no user has two queries, they may be the users' own.
        users: The code of the user who asks, or -1 where nobody does.
        units: The id of what intervals resample as a whole.
        starts: Query q shows the item codes `shown[starts[q]:stops[q]]`. Queries may share a run of `shown`.
        rounds: No call of `predict` has queries of two rounds, and the lower rounds come first.
        unit: What `units` are: "user", "session", "impression" or "item".
        key: What results are indexed by: "user" or "query".
        columns: The time and the context.
        attrs: What the frame tells the model, such as whether repeats are targets.
        candidates: The only items to rank, with their features. None stands for all items.
        call_size: The most candidates in one call of `predict`, which bounds its memory.
        unseen: Whether what the queries show is unknown, as for saved lists with no table of queries.

    Examples:
        >>> data = evalrs.Dataset.read(pd.DataFrame({"user": [1, 1], "item": ["a", "b"]}))
        >>> asked = pd.DataFrame({"query_id": [70], "user_id": [1], "items": [["a"]], "device": ["phone"]})
        >>> evalrs.Queries.of(data, asked).frame(data.tables).to_dict("records")
        [{'query_id': 70, 'user_id': 1, 'items': ['a'], 'device': 'phone'}]
    """

    ids: np.ndarray
    users: np.ndarray
    units: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    rounds: np.ndarray
    shown: np.ndarray
    unit: str = "user"
    key: str = "query"
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    attrs: Mapping[str, Any] = field(default_factory=dict)
    candidates: Candidates | None = None
    call_size: int | None = None
    unseen: bool = False

    @classmethod
    def of(cls, data: Dataset, frame: pd.DataFrame, *, repeats: bool = True) -> "Queries":
        """Return the queries that a frame describes in the data's own ids, with a row for each.

        Args:
            data: The data of the fold.
            frame: It has `query_id` and `user_id`. It may have `items`, a list of those that the query shows;
                `candidates`, a list of the only ones to rank; and `round`. Any other column of lists is a feature,
                with a value for each candidate. The remaining columns are context. Candidates are shuffled.
            repeats: Whether an item that the user had before can be a target.
        """
        if absent := [name for name in (QUERY, USER) if name not in frame]:
            raise InputError(
                f"The frame of queries has no column {absent[0]!r}. Give a query_id and a user_id."
            )
        ids = as_ids(frame[QUERY])
        order = np.argsort(ids, kind="stable")
        ids = ids[order]
        frame = frame.iloc[order]
        if len(twice := ids[1:][ids[1:] == ids[:-1]]):
            raise InputError(f"The query {twice.tolist()[0]!r} has several rows. Give each query one row.")

        tables = data.tables
        users = _known_codes(frame[USER].to_numpy(), tables.user_ids, USER)
        queries = cls.showing_nothing(ids, users, tables, attrs={"repeats": repeats})
        if ITEMS in frame:
            starts, shown = _end_to_end(frame[ITEMS])
            shown = _known_codes(shown, tables.item_ids, ITEMS)
            queries = replace(queries, starts=starts[:-1], stops=starts[1:], shown=shown)
        if ROUND in frame:
            queries = replace(queries, rounds=frame[ROUND].to_numpy(np.int32))

        others = frame.drop(columns=[QUERY, USER, ITEMS, CANDIDATES, ROUND], errors="ignore")
        if CANDIDATES in frame:
            features = [name for name in others if others[name].map(pd.api.types.is_list_like).all()]
            candidates = _given_candidates(frame[CANDIDATES], others[features], tables.item_ids)
            queries = replace(queries, candidates=candidates)
            others = others.drop(columns=features)
        return replace(queries, columns={str(name): others[name].to_numpy() for name in others})

    @classmethod
    def showing_nothing(cls, ids: np.ndarray, users: np.ndarray, tables: Tables, **more: Any) -> "Queries":
        """Return queries that only say who asks. `users` are codes."""
        zeros = np.zeros(len(ids), dtype=np.int32)
        return cls(ids, users, tables.user_ids.values[users], zeros, zeros, zeros, zeros[:0], **more)

    @classmethod
    def of_users(cls, tables: Tables, ids: np.ndarray, **more: Any) -> "Queries":
        """Return a query for each of these ascending user ids."""
        return cls.showing_nothing(ids, tables.user_ids.codes(ids), tables, key="user", **more)

    def only(self, ids: np.ndarray) -> "Queries":
        """Return those with these ascending ids."""
        return self if len(ids) == len(self) else self[np.searchsorted(self.ids, ids)]

    @property
    def plain(self) -> bool:
        """Whether the users' ids say it all, so that `predict` gets only those."""
        return self.key == "user" and not self.columns and self.candidates is None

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
        found = np.zeros(shape, dtype=bool)
        items = np.broadcast_to(items, shape)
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
        items = self.shown[ranges(self.starts[rows], lengths)]
        ends = np.append(0, np.cumsum(lengths))
        return csr_matrix((np.ones(len(items), dtype=bool), items, ends), shape=(len(lengths), n_items))

    def calls(self, order: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """The rows of each call of `predict`. A longer prefix shows a shorter one's target, so it comes later."""
        rows = np.arange(len(self)) if order is None else order
        rows = rows[np.argsort(self.rounds[rows], kind="stable")]
        for of_round in np.split(rows, np.flatnonzero(np.diff(self.rounds[rows])) + 1):
            if self.call_size and self.candidates:
                calls = np.cumsum(self.candidates[of_round].lengths) // self.call_size
                yield from np.split(of_round, np.flatnonzero(np.diff(calls)) + 1)
            else:
                yield of_round

    def frame(self, tables: Tables, *, in_full: bool = False) -> pd.DataFrame:
        """Return what `predict` gets. It shares nothing with the fold, so nothing in it leads to a target.

        `in_full` gives even plain users all the columns of a query.
        """
        columns = self._columns(tables) if in_full or not self.plain else {USER: self.ids}
        frame = pd.DataFrame(columns, copy=True)
        frame.attrs.update(self.attrs)
        return frame

    def _columns(self, tables: Tables) -> dict[str, np.ndarray]:
        """Return the columns of the frame that `predict` gets."""
        has_users = (self.users != ABSENT).all()
        shown = self.shown[ranges(self.starts, self.lengths)]
        columns = {
            QUERY: self.ids,
            USER: tables.user_ids.values[self.users] if has_users else np.full(len(self), None),
            ITEMS: as_lists(tables.item_ids, shown, self.lengths),
        }
        if TIME in self.columns:
            columns[TIME] = self.columns[TIME]
        if self.candidates:
            columns[CANDIDATES] = _cells(self.candidates, tables.item_ids)
            for name, values in self.candidates.features.items():
                columns[name] = _cut_into_lists(values[self.candidates.entries], self.candidates.lengths)
        return columns | dict(self.columns)


def _end_to_end(cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return where each cell's list starts, and the entries of all."""
    if not cells.map(pd.api.types.is_list_like).all():
        raise InputError(
            f"The queries' column {cells.name!r} must hold a list in each row, even an empty one."
        )
    entries = pd.Series(list(chain.from_iterable(cells)), dtype=object).infer_objects()
    return starts_of(cells.map(len).to_numpy()), entries.to_numpy()


def _known_codes(ids: np.ndarray, known: Ids, column: str) -> np.ndarray:
    codes = known.codes(ids)
    if (codes == ABSENT).any():
        unknown = ids[codes == ABSENT].tolist()[0]
        raise InputError(
            f"The queries' column {column!r} has {unknown!r}, which the data lacks. Use the data's ids."
        )
    return codes


def _given_candidates(cells: pd.Series, features: pd.DataFrame, catalogue: Ids) -> Candidates:
    """Convert a column of candidate lists, and their features, to codes."""
    starts, ids = _end_to_end(cells)
    owners = owners_of(starts)
    items = _known_codes(ids, catalogue, CANDIDATES)
    kept = shuffled_once_each(owners, items, generator(1, "order of candidates"))
    values = {}
    for name in features:
        own_starts, entries = _end_to_end(features[name])
        if not np.array_equal(own_starts, starts):
            raise InputError(
                f"The feature {name!r} does not have one value for each candidate. Make the lists match."
            )
        values[str(name)] = entries[kept]
    starts = np.searchsorted(owners[kept], np.arange(len(starts)))
    return Candidates(np.arange(len(cells)), starts, items[kept], catalogue.values[:0], values)


def _cells(candidates: Candidates, catalogue: Ids) -> np.ndarray:
    """Queries that have the same list share one object, so one list for all costs nothing for each."""
    unknown = [candidates.unknown_ids] if len(candidates.unknown_ids) else []
    ids = Ids(np.concatenate([catalogue.values, *unknown]))
    used, places = np.unique(candidates.lists, return_inverse=True)
    each = replace(candidates, lists=used)
    cells = np.empty(len(used), dtype=object)
    if each.lengths.sum() > len(ids):  # all blocks then share one object for each id
        ids = Ids(ids.values.astype(object))
    for rows in each.blocks():
        cells[rows] = as_lists(ids, *each[rows].distinct()[:2])
    return cells[places]


def as_lists(ids: Ids, codes: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """A Python list of ids for each of `lengths`. The lists share one object for each id."""
    places, distinct = pd.factorize(codes)
    return _cut_into_lists(ids.values[distinct].astype(object)[places], lengths)


def _cut_into_lists(values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    flat = values.tolist()
    cells = (flat[start:stop] for start, stop in pairwise(starts_of(lengths).tolist()))
    return np.fromiter(cells, dtype=object, count=len(lengths))
