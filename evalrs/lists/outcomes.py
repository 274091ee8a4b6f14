"""The held-out truth, and where each of its items stands in a model's lists."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

PAD = -1  # no pick


@dataclass(frozen=True, eq=False)
class Truth:
    """The targets of `users[u]` are `items[starts[u]:starts[u + 1]]`, as item codes. Users ascend."""

    users: np.ndarray
    starts: np.ndarray
    items: np.ndarray
    gains: np.ndarray | None = None  # None: every target has a gain of 1

    @classmethod
    def from_rows(
        cls,
        users: np.ndarray,
        items: np.ndarray,
        gains: np.ndarray | None = None,
        *,
        keep_empty: bool = False,
    ) -> "Truth":
        """A repeated row counts once, with its highest gain. A row without a positive gain is no target.

        A user with no target is left out, unless `keep_empty`.
        """
        ids, owners = np.unique(users, return_inverse=True)
        if gains is not None:
            relevant = gains > 0
            owners, items, gains = owners[relevant], items[relevant], gains[relevant].astype(np.float64)
            if not keep_empty:
                used, owners = np.unique(owners, return_inverse=True)
                ids = ids[used]
        order = np.lexsort((items, owners) if gains is None else (-gains, items, owners))
        first = np.ones(len(order), dtype=bool)
        first[1:] = (np.diff(owners[order]) != 0) | (np.diff(items[order]) != 0)
        kept = order[first]
        starts = np.searchsorted(owners[kept], np.arange(len(ids) + 1))
        return cls(ids, starts, items[kept], None if gains is None else gains[kept])


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The targets of user u stand at `ranks[starts[u]:starts[u + 1]]`: 1 is the top, 0 is not in the list."""

    starts: np.ndarray
    ranks: np.ndarray
    gains: np.ndarray | None = None

    @property
    def n_users(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def owners(self) -> np.ndarray:
        """The position of each target's user."""
        return owners_of(self.starts)

    @cached_property
    def n_targets(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def first_rank(self) -> np.ndarray:
        """Each user's best rank, or 0."""
        if (self.n_targets == 1).all():
            return self.ranks
        best = np.zeros(self.n_users, dtype=np.int32)
        some = self.n_targets > 0
        above = self.ranks.astype(np.uint32) - np.uint32(
            1
        )  # a miss wraps round to the largest number, and back
        best[some] = np.minimum.reduceat(above, self.starts[:-1][some]) + np.uint32(1)
        return best

    def found(self, k: int) -> np.ndarray:
        """For each target, whether it is among the first k."""
        return (self.ranks > 0) & (self.ranks <= k)

    def hit(self, k: int) -> np.ndarray:
        """For each user, whether any target is among the first k."""
        return (self.first_rank > 0) & (self.first_rank <= k)

    def sum_by_user(self, per_target: np.ndarray) -> np.ndarray:
        return np.bincount(self.owners, weights=per_target, minlength=self.n_users)

    def mean_by_user(self, per_target: np.ndarray) -> np.ndarray:
        """The mean over each user's targets, leaving NaN out; NaN where none is left."""
        known = ~np.isnan(per_target)
        with np.errstate(invalid="ignore"):
            return self.sum_by_user(np.where(known, per_target, 0)) / self.sum_by_user(known)


def owners_of(starts: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))
