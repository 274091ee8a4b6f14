"""Where each held-out item stands in a model's lists."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

PAD = -1  # an empty place in a list


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The targets of user u stand at `ranks[starts[u]:starts[u + 1]]`: 1 is the top, 0 is not in the list."""

    starts: np.ndarray
    ranks: np.ndarray
    gains: np.ndarray | None = None
    skips_empty: bool = False  # as in `Truth`

    def where_defined(self, per_query: np.ndarray) -> np.ndarray:
        """Return the values, with NaN for the queries that means of accuracy leave out."""
        return np.where(self.n_targets > 0, per_query, np.nan) if self.skips_empty else per_query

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
        """Return whether each target is among the first k."""
        return (self.ranks > 0) & (self.ranks <= k)

    def hit(self, k: int) -> np.ndarray:
        """Return whether each user has a target among the first k."""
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
