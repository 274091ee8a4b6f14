"""Some users' lists or rows, in the shape that they came in: reshaping would cost more than scoring."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from evalrs.data.codes import ranges
from evalrs.io.table import to_mask
from evalrs.lists.comparable_ids import (
    are_equal,
    grouping,
    hashes_of,
    joined,
    like,
    starts_of,
    taken,
    tie_order,
)

Places = tuple[np.ndarray, np.ndarray]  # rows, and places in those rows from 0


@dataclass(frozen=True, eq=False)
class MatrixBlock:
    """Integer ids, a row for each user."""

    users: pa.Array
    items: np.ndarray

    @property
    def width(self) -> int:
        return int(self.items.shape[1])

    @property
    def by_column(self) -> bool:
        return abs(self.items.strides[0]) < abs(self.items.strides[1])

    def hashes(self, ends_only: bool) -> np.ndarray:
        """The hash of every cell, in the order in which they lie in memory."""
        return self.items.T if self.by_column else self.items

    def spread(self, per_row: np.ndarray) -> np.ndarray:
        """A value for each row, in a shape that lines up with `hashes`."""
        return per_row if self.by_column else per_row[:, None]

    def locate(self, cells: np.ndarray) -> Places:
        """Return the rows and places of rising positions in the flattened `hashes`."""
        if self.by_column:
            return _divided(cells, len(self.items))[::-1]
        return _divided(cells, self.items.shape[1])

    def take(self, rows: np.ndarray, places: np.ndarray) -> pa.Array:
        return pa.array(self.items[rows, places].astype(np.int64, copy=False))

    def like(self, other: pa.Array) -> "ListBlock":
        if pa.types.is_integer(other.type):
            return self
        return ColumnBlock(self.users, pa.array(self.items.T.ravel().astype(np.int64))).like(other)


@dataclass(frozen=True, eq=False)
class ColumnBlock:
    """All users' first recommendations, then all their second recommendations, and so on."""

    users: pa.Array
    items: pa.Array

    @property
    def width(self) -> int:
        return len(self.items) // len(self.users)

    def hashes(self, ends_only: bool) -> np.ndarray:
        return hashes_of(self.items, ends_only).reshape(-1, len(self.users))

    def spread(self, per_row: np.ndarray) -> np.ndarray:
        return per_row

    def locate(self, cells: np.ndarray) -> Places:
        return _divided(cells, len(self.users))[::-1]

    def take(self, rows: np.ndarray, places: np.ndarray) -> pa.Array:
        return taken(self.items, places * len(self.users) + rows)

    def like(self, other: pa.Array) -> "ListBlock":
        return ColumnBlock(self.users, like(self.items, other))


@dataclass(frozen=True, eq=False)
class RaggedBlock:
    """The list of `users[u]` is `items[starts[u]:starts[u + 1]]`."""

    users: pa.Array
    starts: np.ndarray
    items: pa.Array
    scores: np.ndarray | None = None  # one for each item, if the model gave them

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def _width(self) -> int:
        """The length of every list, or 0 if they differ."""
        lengths = self.lengths
        return int(lengths[0]) if (lengths == lengths[0]).all() else 0

    def hashes(self, ends_only: bool) -> np.ndarray:
        hashes = hashes_of(self.items, ends_only)
        return hashes.reshape(-1, self._width) if self._width else hashes

    def spread(self, per_row: np.ndarray) -> np.ndarray:
        return per_row[:, None] if self._width else np.repeat(per_row, self.lengths)

    def locate(self, cells: np.ndarray) -> Places:
        if self._width:
            return _divided(cells, self._width)
        rows = np.repeat(np.arange(len(self.users)), np.diff(np.searchsorted(cells, self.starts)))
        return rows, cells - self.starts[rows]

    def take(self, rows: np.ndarray, places: np.ndarray) -> pa.Array:
        return taken(self.items, self.starts[rows] + places)

    def like(self, other: pa.Array) -> "ListBlock":
        return RaggedBlock(self.users, self.starts, like(self.items, other))


ListBlock = MatrixBlock | ColumnBlock | RaggedBlock


def _divided(numbers: np.ndarray, by: int) -> Places:
    quotients = numbers // by  # several times as quick as divmod
    return quotients, numbers - quotients * by


def as_ragged(lists: ListBlock) -> RaggedBlock:
    if isinstance(lists, RaggedBlock):
        return lists
    width = lists.width
    rows, places = _divided(np.arange(len(lists.users) * width), width)
    return RaggedBlock(lists.users, np.arange(len(lists.users) + 1) * width, lists.take(rows, places))


@dataclass(frozen=True, eq=False)
class RowBlock:
    """Runs of rows: run r is `starts[r]:starts[r + 1]`, all of `users[r]`. A user may have several runs."""

    users: pa.Array
    starts: np.ndarray
    items: pa.Array
    numbers: tuple[np.ndarray, ...] = ()  # a truth's relevance; or what sorts a list, the lowest first

    @classmethod
    def join(cls, parts: Sequence["RowBlock"]) -> "RowBlock":
        if len(parts) == 1:
            return parts[0]
        return cls(
            joined([part.users for part in parts]),
            starts_of(np.concatenate([part.lengths for part in parts])),
            joined([part.items for part in parts]),
            tuple(np.concatenate(column) for column in zip(*(part.numbers for part in parts), strict=True)),
        )

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    def cut(self, first: int, stop: int) -> "RowBlock":
        """Return the runs from `first` to `stop`, with nothing copied."""
        rows = slice(int(self.starts[first]), int(self.starts[stop]))
        starts = self.starts[first : stop + 1] - rows.start
        return RowBlock(
            self.users[first:stop], starts, self.items[rows], tuple(n[rows] for n in self.numbers)
        )

    def take(self, runs: np.ndarray) -> "RowBlock":
        lengths = self.starts[runs + 1] - self.starts[runs]
        rows = ranges(self.starts[runs], lengths)
        numbers = tuple(column[rows] for column in self.numbers)
        return RowBlock(taken(self.users, runs), starts_of(lengths), taken(self.items, rows), numbers)

    def by_user(self) -> "RowBlock":
        """Return the block with one run for each user, in no set order."""
        hashes = np.sort(hashes_of(self.users))
        if (hashes[1:] != hashes[:-1]).all():
            return self
        del hashes
        order, first = grouping(self.users)
        runs = self.take(order)
        return RowBlock(
            runs.users.take(np.flatnonzero(first)),
            runs.starts[np.append(first, True)],
            runs.items,
            runs.numbers,
        )


def in_order(
    recommended: RowBlock, *, ranked: bool, trec: bool, scored: bool = False
) -> tuple[RaggedBlock, dict[str, np.ndarray]]:
    """The lists of `recommended`, which has one run for each user; and for each oddity, the runs that have it.

    With `scored`, the last of its numbers is minus the score, which the lists then keep.
    """
    items = recommended.items
    numbers = recommended.numbers
    starts = recommended.starts
    within = np.ones(len(items) - 1, dtype=bool)  # whether a row and the next are one user's
    within[starts[1:-1] - 1] = False
    anomalies: dict[str, np.ndarray] = {}
    if ((numbers[0][1:] <= numbers[0][:-1]) & within).any():
        if len(numbers) > 1 or ((numbers[0][1:] < numbers[0][:-1]) & within).any():
            order = order_within(recommended.starts, recommended.numbers)
            items = taken(items, order)
            numbers = tuple(column[order] for column in numbers)
        for column in numbers:
            within &= column[1:] == column[:-1]
        if within.any():
            recommended, anomalies = _untied(
                RowBlock(recommended.users, starts, items, numbers), within, trec
            )
            items = recommended.items
            numbers = recommended.numbers
            starts = recommended.starts
    if ranked:
        top = numbers[0][starts[:-1]]
        bottom = numbers[0][starts[1:] - 1]
        anomalies["gaps"] = np.flatnonzero(
            np.isfinite(bottom) & (bottom > np.minimum(top, 1) + np.diff(starts) - 1)
        )
    return RaggedBlock(recommended.users, starts, items, -numbers[-1] if scored else None), anomalies


def order_within(starts: np.ndarray, keys: Sequence[np.ndarray]) -> np.ndarray:
    """Return the order that sorts each list by `keys`, of which the first counts most. Ties are in no set order.

    Lists of one length are sorted as the rows of a matrix, since many short sorts are much quicker than a long one.
    """

    def sorted_rows(grids: Sequence[np.ndarray]) -> np.ndarray:
        return np.argsort(grids[0]) if len(grids) == 1 else np.lexsort(grids[::-1])

    lengths = np.diff(starts)
    if (lengths == lengths[0]).all():
        return (sorted_rows([key.reshape(len(lengths), -1) for key in keys]) + starts[:-1, None]).ravel()
    order = np.empty(starts[-1], dtype=np.intp)
    by_length = np.argsort(lengths, kind="stable")
    for lists in np.split(by_length, np.flatnonzero(np.diff(lengths[by_length])) + 1):
        firsts = starts[lists, None]
        cells = firsts + np.arange(lengths[lists[0]])
        order[cells] = firsts + sorted_rows([key[cells] for key in keys])
    return order


def _untied(
    recommended: RowBlock, with_next: np.ndarray, trec: bool
) -> tuple[RowBlock, dict[str, np.ndarray]]:
    """Order tied rows by item id, and drop a row that only repeats another."""
    with_last = np.append(False, with_next)
    tied = np.flatnonzero(with_last | np.append(with_next, False))
    ties = np.cumsum(~with_last[tied])
    present = to_mask(recommended.items.take(tied).is_valid())
    tied = tied[present]
    ties = ties[present]
    if not len(tied):
        return recommended, {}
    order = np.arange(len(recommended.items))
    order[tied] = tied[np.lexsort((tie_order(recommended.items.take(tied), trec=trec), ties))]
    items = recommended.items.take(order[tied])
    same_tie = ties[1:] == ties[:-1]
    same_item = are_equal(items[1:], items[:-1])
    copies = tied[1:][same_tie & same_item]
    rivals = tied[1:][same_tie & ~same_item]
    anomalies = {
        name: np.unique(np.searchsorted(recommended.starts, rows, side="right") - 1)
        for name, rows in {"copies": copies, "ties": rivals}.items()
    }
    order = np.delete(order, copies)
    starts = recommended.starts - np.searchsorted(copies, recommended.starts)
    numbers = tuple(column[order] for column in recommended.numbers)
    return RowBlock(recommended.users, starts, recommended.items.take(order), numbers), anomalies
