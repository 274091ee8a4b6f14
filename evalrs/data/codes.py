"""Users' own ids, the dense codes that stand for them in arrays, and rows grouped by those codes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

ABSENT = -1
_STEP = 1 << 16

# A direct table beats hashing while it is no larger than this.
_MAX_TABLE = 1 << 26
_ALWAYS_TABLE = 1 << 22


class Ids:
    """Distinct ids in ascending order: all integers, or all strings. An id's code is its position."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values
        self._table: np.ndarray | None = None
        self._index: pd.Index | None = None

    @classmethod
    def of(cls, *columns: Any) -> "Ids":
        """The ids that occur in any of `columns`."""
        distinct = [np.asarray(pd.unique(np.asarray(column))) for column in columns]
        return cls(np.sort(pd.unique(np.concatenate(distinct))))

    def __len__(self) -> int:
        return len(self.values)

    def __reduce__(self) -> tuple[Any, ...]:
        return Ids, (self.values,)

    @property
    def are_integers(self) -> bool:
        return self.values.dtype.kind in "iu"

    def codes(self, ids: Any) -> np.ndarray:
        """The int32 code of each of `ids`, in their shape; `ABSENT` for an id that is not here."""
        ids = np.asarray(ids)
        if ids.dtype.kind == "i" and ids.size and (table := self._direct_table(ids.size)) is not None:
            # Both ends of the table hold ABSENT, so clipping answers for every id out of range.
            return table.take(
                ids + ids.dtype.type(1) if ids.itemsize >= 4 else ids + np.int32(1), mode="clip"
            )
        if self._index is None:
            self._index = _index_of(self.values)
        return self._index.get_indexer(_index_of(ids.ravel())).astype(np.int32).reshape(ids.shape)

    def _direct_table(self, wanted: int) -> np.ndarray | None:
        fits = self.are_integers and len(self) and self.values[0] >= 0 and self.values[-1] < _MAX_TABLE
        # A few look-ups among sparse ids do not repay a large table.
        if self._table is None and fits and self.values[-1] < _ALWAYS_TABLE + 256 * wanted:
            table = np.full(int(self.values[-1]) + 3, ABSENT, dtype=np.int32)
            table[self.values.astype(np.int64) + 1] = np.arange(len(self), dtype=np.int32)
            self._table = table
        return self._table


def _index_of(ids: np.ndarray) -> pd.Index:
    # pandas builds its hash table anew for each look-up whose integers have another width.
    return pd.Index(ids, dtype={"i": np.int64, "O": object, "U": object}.get(ids.dtype.kind))


@dataclass(frozen=True, eq=False)
class Segments:
    """Runs of rows that belong to one user. `lengths[i]` rows of the user `users[i]` begin at position `starts[i]`. A
    user may have several segments.
    """

    users: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, user_codes: np.ndarray) -> "Segments":
        changes = np.ones(len(user_codes), dtype=bool)
        np.not_equal(user_codes[1:], user_codes[:-1], out=changes[1:])
        starts = np.flatnonzero(changes)
        return cls(user_codes[starts], starts, np.diff(starts, append=len(user_codes)))

    @classmethod
    def packed(cls, users: np.ndarray, lengths: np.ndarray) -> "Segments":
        """Segments that follow each other from position 0."""
        return cls(users, np.cumsum(lengths) - lengths, lengths)

    def __getitem__(self, which: np.ndarray) -> "Segments":
        return Segments(self.users[which], self.starts[which], self.lengths[which])

    def positions(self) -> np.ndarray:
        return ranges(self.starts, self.lengths)

    def among(self, kept: np.ndarray) -> "Segments":
        """The segments of the rows at the ascending positions `kept`, counted within those rows."""
        starts = np.searchsorted(kept, self.starts)
        lengths = np.diff(starts, append=len(kept))
        return Segments(self.users, starts, lengths)[lengths > 0]

    def users_at(self, positions: np.ndarray) -> np.ndarray:
        return self.users[np.searchsorted(self.starts, positions, side="right") - 1]

    def totals(self, size: int, weights: np.ndarray | None = None) -> np.ndarray:
        """Return the number of rows, or the sum of their `weights`, for each of `size` user codes."""
        if weights is None or not len(weights):
            return np.bincount(self.users, self.lengths, size).astype(np.int64)
        return np.bincount(self.users, np.add.reduceat(weights, self.starts, dtype=np.float64), size)

    def by_first_appearance(self) -> np.ndarray:
        return self.users[np.sort(np.unique(self.users, return_index=True)[1])]


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return `arange(start, start + length)` for each pair, end to end."""
    if (lengths == 1).all():
        return starts
    positions = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    for start in range(0, len(positions), _STEP):  # one long arange would take fresh memory, which is slow
        part = positions[start : start + _STEP]
        part += np.arange(start, start + len(part))
    return positions


def totals(codes: np.ndarray, size: int, weights: np.ndarray | None = None) -> np.ndarray:
    """Count the codes below `size`, as `np.bincount` does but without copying both arrays into wider types."""
    sums = np.zeros(size, np.int64 if weights is None else np.float64)
    step = max(8 * _STEP, 2 * size)
    for part in (slice(start, start + step) for start in range(0, len(codes), step)):
        sums += np.bincount(codes[part], None if weights is None else weights[part], size)
    return sums
