"""The frame that `predict` gets, in a baseline's codes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from evalrs.data.codes import ABSENT
from evalrs.data.tables import CANDIDATES, ITEMS, QUERY, USER
from evalrs.lists.outcomes import PAD
from evalrs.models.history import History, rows_of
from evalrs.models.session_items import Sessions

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


@dataclass(frozen=True, eq=False)
class CodedCandidates:
    """Each query's candidates as item codes, with those that training never saw set apart."""

    codes: np.ndarray  # the most popular first
    unknown: np.ndarray  # ids that the history lacks, ascending

    @classmethod
    def of(cls, given: Any, history: History) -> "CodedCandidates":
        ids = np.asarray(given)
        codes = history.items.codes(ids)
        is_known = codes != ABSENT
        ranks = _sorted_distinct(history.popular_rank[codes[is_known]])
        return cls(history.popular[ranks], _sorted_distinct(ids[~is_known]))

    def unknown_without(self, barred: Iterable[Any]) -> np.ndarray:
        """Return `unknown` less these ids."""
        places = [self._unknown_places[item] for item in barred if item in self._unknown_places]
        return np.delete(self.unknown, places) if places else self.unknown

    @cached_property
    def _unknown_places(self) -> dict[Any, int]:
        return {item: place for place, item in enumerate(self.unknown.tolist())}


def _sorted_distinct(values: np.ndarray) -> np.ndarray:
    """Return what `np.unique` does, which is several times slower on a short list."""
    ordered = np.sort(values)
    is_new = np.ones(len(ordered), dtype=bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    return ordered[is_new]


@dataclass(frozen=True, eq=False)
class QueryBatch:
    """A batch of queries. Each field but `k` has an entry for each."""

    ids: np.ndarray
    shown: Sessions  # without the items that the history lacks
    barred: "csr_matrix"  # its stored cells are the items that cannot be targets
    k: int  # the width of the answer
    candidates: np.ndarray | None = None  # of `CodedCandidates`

    @classmethod
    def of_users(cls, ids: np.ndarray, users: np.ndarray, seen: "csr_matrix", k: int) -> "QueryBatch":
        starts = np.zeros(len(users) + 1, dtype=np.intp)
        return cls(ids, Sessions(users, starts, starts[:0], seen.shape[1]), seen, k)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: np.ndarray) -> "QueryBatch":
        candidates = None if self.candidates is None else self.candidates[rows]
        return QueryBatch(self.ids[rows], self.shown[rows], self.barred[rows], self.k, candidates)

    def allowed(self) -> np.ndarray:
        """Queries by items: which are candidates."""
        assert self.candidates is not None
        shared = all(each is self.candidates[0] for each in self.candidates)
        marks = np.zeros((1 if shared else len(self), self.shown.n_items), dtype=bool)
        for row, candidates in zip(marks, self.candidates, strict=False):
            row[candidates.codes] = True
        return np.broadcast_to(marks, self.barred.shape)

    def popular_candidates(self) -> np.ndarray:
        """Enough of each query's to leave k once the barred ones are taken out."""
        assert self.candidates is not None
        sizes = self.k + np.diff(self.barred.indptr)
        lists = np.full((len(self), sizes.max()), PAD, dtype=np.int32)
        for row, candidates, size in zip(lists, self.candidates, sizes, strict=True):
            row[: min(size, len(candidates.codes))] = candidates.codes[:size]
        return lists


class CodedQueries:
    """A whole frame. `repeats` holds unless the frame's attrs say otherwise."""

    def __init__(self, frame: pd.DataFrame, history: History, repeats: bool, k: int) -> None:
        self.history = history
        self.key = QUERY if QUERY in frame else USER
        self.ids = frame[self.key].to_numpy()
        self.users = history.users.codes(frame[USER]) if USER in frame else np.full(len(frame), ABSENT)
        self.items, self.candidates = (
            frame[name].to_numpy() if name in frame else None for name in (ITEMS, CANDIDATES)
        )
        self.repeats = (
            frame.attrs.get("repeats", repeats) or "targets" in frame.attrs
        )  # what was viewed can be bought
        self.shown_repeats = frame.attrs.get("shown_repeats", self.repeats)
        self.plain = self.items is None and self.candidates is None and not self.repeats
        self.k = k
        if self.candidates is not None:
            longest = max(map(len, self.candidates), default=0)
            self.k = min(k, max(longest, 1))
        self._last: tuple[Any, CodedCandidates] | None = None

    def __getitem__(self, batch: slice) -> QueryBatch:
        ids = self.ids[batch]
        users = self.users[batch]
        barred = rows_of(self.history.seen, np.full(len(users), ABSENT) if self.repeats else users)
        shown = QueryBatch.of_users(ids, users, barred, self.k).shown
        if self.items is not None:
            codes = self.history.items.codes(list(chain.from_iterable(self.items[batch])))
            starts = np.cumsum([0, *map(len, self.items[batch])])
            known = np.flatnonzero(codes != ABSENT)
            shown = Sessions(users, np.searchsorted(known, starts), codes[known], shown.n_items)
            if not self.shown_repeats:
                barred.data[:] = 1  # a sum would drop the stored zeros
                barred = barred + shown.counts()
        if self.candidates is None:
            return QueryBatch(ids, shown, barred, self.k)
        candidates = np.empty(len(ids), dtype=object)
        candidates[:] = [self._coded(given) for given in self.candidates[batch]]
        return QueryBatch(ids, shown, barred, self.k, candidates)

    def unknown_candidates(self, batch: slice, asked: QueryBatch) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each row of the batch that may list candidates which the history lacks, with their ids."""
        if asked.candidates is None:
            return
        barred = None if self.items is None or self.shown_repeats else self.items[batch]
        for row, candidates in enumerate(asked.candidates):
            unknown = candidates.unknown
            if barred is not None and len(barred[row]):
                unknown = candidates.unknown_without(barred[row])
            if len(unknown):
                yield row, unknown

    def _coded(self, given: Any) -> CodedCandidates:
        if self._last is None or self._last[0] is not given:  # one list for all is coded once
            self._last = given, CodedCandidates.of(given, self.history)
        return self._last[1]
