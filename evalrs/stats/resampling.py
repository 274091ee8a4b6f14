"""Resamples of users. A user has one weight in all folds, and in all queries. A session or an item may stand for one."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from evalrs.lists.outcomes import owners_of
from evalrs.metrics.measures import PerUser, Sliced
from evalrs.seeds import generator

RESAMPLES = 1000
MAX_BUCKETS = 1024

# Poisson(1) − 1 in steps of 1/256, with a mean of exactly 0 and a variance of exactly 1.
_EXTRA_WEIGHTS = np.repeat(np.arange(-1, 5, dtype=np.float32), [94, 95, 46, 16, 4, 1])


class Resampler:
    """Poisson weights on users. The same users get the same resamples, so two runs on them are paired.

    Past `MAX_BUCKETS` users, they are dealt at random into that many buckets, which are resampled whole. Buckets
    are independent as users are, so the spread is the same, and the cost no longer grows with users × resamples.
    """

    def __init__(self, users: Sequence[np.ndarray], resamples: int = RESAMPLES) -> None:
        everyone, positions = np.unique(np.concatenate(users), return_inverse=True)
        self.n_users = len(everyone)
        self.resamples = resamples
        self.n_buckets = min(self.n_users, MAX_BUCKETS)
        self.positions = np.split(positions, np.cumsum([len(part) for part in users])[:-1])
        self._buckets = self.random("buckets").permutation(self.n_users) % self.n_buckets

    @cached_property
    def nested(self) -> bool:
        """Whether a user has several rows in one fold."""
        return any(np.bincount(part).max(initial=0) > 1 for part in self.positions)

    def random(self, purpose: str) -> np.random.Generator:
        return generator(1, f"resampling {purpose}", self.n_users)

    def owners(self, fold: int, measure: Sliced) -> np.ndarray:
        """The user of each row of the measure, as a position among the users of all folds."""
        positions = self.positions[fold]
        return positions if measure.starts is None else positions[owners_of(measure.starts)]

    def bucket_sums(self, fold: int, measure: PerUser) -> np.ndarray:
        return measure.sums_by(self._buckets[self.positions[fold]], self.n_buckets)

    def sum_by_user(self, by_fold: Sequence[np.ndarray]) -> np.ndarray:
        """Sum over the folds, for each user, a number that each test user of each fold has."""
        return np.bincount(np.concatenate(self.positions), np.concatenate(by_fold), self.n_users)

    def changes(self, bucket_sums: np.ndarray) -> np.ndarray:
        """How far each resample moves each column's total."""
        return weighted_sums(_extra_weights(self.resamples, self.n_buckets), bucket_sums)

    def resampled(self, measures: Sequence[PerUser]) -> list[np.ndarray]:
        """The sums of each fold's measure in each resample."""
        parts = [self.bucket_sums(fold, measure) for fold, measure in enumerate(measures)]
        changes = np.split(
            self.changes(np.hstack(parts)), np.cumsum([part.shape[1] for part in parts])[:-1], axis=1
        )
        return [moved(measure.sums, change) for measure, change in zip(measures, changes, strict=True)]


@lru_cache(maxsize=1)
def _extra_weights(resamples: int, buckets: int) -> np.ndarray:
    """Each bucket's weight less 1, with a row for each resample."""
    steps = generator(1, "resampling weights").integers(256, size=(resamples, buckets), dtype=np.uint8)
    return _EXTRA_WEIGHTS[steps]


def weighted_sums(weights: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the columns' weighted sums, in float32 for speed and scaled so that no size of value overflows."""
    scale = np.exp2(np.frexp(np.abs(columns).max(axis=0, initial=0))[1].astype(np.float64))
    return (weights @ (columns / scale).astype(np.float32)) * scale


def moved(totals: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """A total that should cancel becomes exactly 0, whatever float32 left of it."""
    sums = totals + changes
    return np.where(np.abs(sums) < 1e-6 * np.abs(totals), 0.0, sums)
