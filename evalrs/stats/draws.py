"""A value with its resamples, and the interval that follows from them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evalrs.stats.means import ALPHA, Interval

WORLDS = 2


@dataclass(frozen=True, eq=False)
class Draws:
    """In world w the true value is `truths[w]`, and the test finds `replicates[w]` in the resamples.

    A statistic of slices is biased, the more so the more alike the slices truly are, which is not known. So it
    is resampled in two worlds: one keeps only the gaps that stand out from noise, and one keeps them all. For
    a smooth statistic both are the sample itself.
    """

    value: float
    truths: np.ndarray
    replicates: np.ndarray

    @classmethod
    def smooth(cls, value: float, replicates: np.ndarray) -> "Draws":
        return cls(value, np.full(WORLDS, value), np.tile(replicates, (WORLDS, 1)))

    @property
    def errors(self) -> np.ndarray:
        return self.replicates - self.truths[:, None]

    @property
    def plausible(self) -> np.ndarray:
        """The value with each resample's noise and no correction of bias, for pairing with another run's."""
        errors = np.nan_to_num(self.errors[-1])
        return self.value + errors - errors.mean()

    def interval(self) -> Interval | None:
        """The value less its errors, wide enough for either world. None if it never varied."""
        errors = [row[np.isfinite(row)] for row in self.errors]
        if min(map(len, errors)) < 2 or max(np.ptp(row) for row in errors) <= 1e-9 * abs(self.value):
            return None
        # The interval holds the value itself. A tail that this closes passes its share to the other.
        over, under = (max(float(np.mean(sign * row > 0)) for row in errors) for sign in (1, -1))
        upper_tail = min(over, ALPHA / 2) + max(ALPHA / 2 - under, 0)
        most = max(0.0, *(float(np.quantile(row, 1 - upper_tail)) for row in errors))
        least = min(0.0, *(float(np.quantile(row, ALPHA - upper_tail)) for row in errors))
        return self.value - most, self.value - least


def derive(formula: Callable[[Mapping[str, Any]], Any], parts: Mapping[str, Draws]) -> Draws:
    """The draws of a formula of several values. It must take arrays as well as numbers."""
    value, truths, replicates = (
        formula({name: getattr(part, field) for name, part in parts.items()})
        for field in ("value", "truths", "replicates")
    )
    return Draws(float(value), truths, replicates)
