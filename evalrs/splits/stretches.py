"""Rows as stretches of one user. Files are mostly grouped by user, so stretches are few, and work on them is quick."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Stretches:
    """`lengths[i]` rows of the user `users[i]` begin at position `starts[i]`. A user may have several stretches."""

    users: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, user_codes: np.ndarray) -> "Stretches":
        changes = np.ones(len(user_codes), dtype=bool)
        np.not_equal(user_codes[1:], user_codes[:-1], out=changes[1:])
        starts = np.flatnonzero(changes)
        return cls(user_codes[starts], starts, np.diff(starts, append=len(user_codes)))

    @classmethod
    def packed(cls, users: np.ndarray, lengths: np.ndarray) -> "Stretches":
        """Stretches that follow each other from position 0."""
        return cls(users, np.cumsum(lengths) - lengths, lengths)

    def __getitem__(self, which: np.ndarray) -> "Stretches":
        return Stretches(self.users[which], self.starts[which], self.lengths[which])

    def positions(self) -> np.ndarray:
        positions = np.repeat(self.starts - (np.cumsum(self.lengths) - self.lengths), self.lengths)
        positions += np.arange(len(positions))
        return positions

    def among(self, kept: np.ndarray) -> "Stretches":
        """The stretches of the rows at the ascending positions `kept`, counted within those rows."""
        starts = np.searchsorted(kept, self.starts)
        lengths = np.diff(starts, append=len(kept))
        return Stretches(self.users, starts, lengths)[lengths > 0]

    def users_at(self, positions: np.ndarray) -> np.ndarray:
        return self.users[np.searchsorted(self.starts, positions, side="right") - 1]

    def totals(self, size: int, weights: np.ndarray | None = None) -> np.ndarray:
        """For each of `size` user codes, the number of rows, or the sum of their `weights`."""
        if weights is None or not len(weights):
            return np.bincount(self.users, self.lengths, size).astype(np.int64)
        return np.bincount(self.users, np.add.reduceat(weights, self.starts), size)

    def by_first_appearance(self) -> np.ndarray:
        return self.users[np.sort(np.unique(self.users, return_index=True)[1])]
