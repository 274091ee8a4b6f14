"""Some users' lists, best first, in the shape that they came in: reshaping would cost more than scoring."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from evalrs.scorer.fingerprints import fingerprints, taken
from evalrs.scorer.ids import like

Places = tuple[np.ndarray, np.ndarray]  # rows, and places in those rows from 0


@dataclass(frozen=True, eq=False)
class Matrix:
    """Integer ids, a row for each user."""

    users: pa.Array
    items: np.ndarray

    @property
    def width(self) -> int:
        return int(self.items.shape[1])

    @property
    def _by_column(self) -> bool:
        return abs(self.items.strides[0]) < abs(self.items.strides[1])

    def prints(self, ends_only: bool) -> np.ndarray:
        """The fingerprint of every cell, in the order in which they lie in memory."""
        return self.items.T if self._by_column else self.items

    def spread(self, per_row: np.ndarray) -> np.ndarray:
        """A value for each row, in a shape that lines up with `prints`."""
        return per_row if self._by_column else per_row[:, None]

    def locate(self, cells: np.ndarray) -> Places:
        """From rising positions in the flattened `prints`."""
        if self._by_column:
            return _divided(cells, len(self.items))[::-1]
        return _divided(cells, self.items.shape[1])

    def take(self, rows: np.ndarray, places: np.ndarray) -> pa.Array:
        return pa.array(self.items[rows, places].astype(np.int64, copy=False))

    def like(self, other: pa.Array) -> "Lists":
        if pa.types.is_integer(other.type):
            return self
        return Columns(self.users, pa.array(self.items.T.ravel().astype(np.int64))).like(other)


@dataclass(frozen=True, eq=False)
class Columns:
    """All users' first picks, then all their second picks, and so on."""

    users: pa.Array
    items: pa.Array

    @property
    def width(self) -> int:
        return len(self.items) // len(self.users)

    def prints(self, ends_only: bool) -> np.ndarray:
        return fingerprints(self.items, ends_only).reshape(-1, len(self.users))

    def spread(self, per_row: np.ndarray) -> np.ndarray:
        return per_row

    def locate(self, cells: np.ndarray) -> Places:
        return _divided(cells, len(self.users))[::-1]

    def take(self, rows: np.ndarray, places: np.ndarray) -> pa.Array:
        return taken(self.items, places * len(self.users) + rows)

    def like(self, other: pa.Array) -> "Lists":
        return Columns(self.users, like(self.items, other))


@dataclass(frozen=True, eq=False)
class Ragged:
    """The list of `users[u]` is `items[starts[u]:starts[u + 1]]`."""

    users: pa.Array
    starts: np.ndarray
    items: pa.Array

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def _width(self) -> int:
        """The length of every list, or 0 if they differ."""
        lengths = self.lengths
        return int(lengths[0]) if (lengths == lengths[0]).all() else 0

    def prints(self, ends_only: bool) -> np.ndarray:
        prints = fingerprints(self.items, ends_only)
        return prints.reshape(-1, self._width) if self._width else prints

    def spread(self, per_row: np.ndarray) -> np.ndarray:
        return per_row[:, None] if self._width else np.repeat(per_row, self.lengths)

    def locate(self, cells: np.ndarray) -> Places:
        if self._width:
            return _divided(cells, self._width)
        rows = np.repeat(np.arange(len(self.users)), np.diff(np.searchsorted(cells, self.starts)))
        return rows, cells - self.starts[rows]

    def take(self, rows: np.ndarray, places: np.ndarray) -> pa.Array:
        return taken(self.items, self.starts[rows] + places)

    def like(self, other: pa.Array) -> "Lists":
        return Ragged(self.users, self.starts, like(self.items, other))


Lists = Matrix | Columns | Ragged


def _divided(numbers: np.ndarray, by: int) -> Places:
    quotients = numbers // by  # several times as quick as divmod
    return quotients, numbers - quotients * by


def as_ragged(lists: Lists) -> Ragged:
    if isinstance(lists, Ragged):
        return lists
    width = lists.width
    rows, places = _divided(np.arange(len(lists.users) * width), width)
    return Ragged(lists.users, np.arange(len(lists.users) + 1) * width, lists.take(rows, places))
