"""The 95% interval of a mean over users, and the means of groups in which a user may have many rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evalrs.metrics.measures import ratio

ALPHA = 0.05
TAILS = (ALPHA / 2, 1 - ALPHA / 2)
Z = 1.959964  # where the upper of those tails begins, in standard errors

Interval = tuple[float, float]

# With this many users, an interval need not reach past all of their values, as to a negative revenue.
_SHOWS_RANGE = 30

# A group's own correlation of rows counts for more than that of all groups past about this many pairs of rows.
_PRIOR_PAIRS = 30


@dataclass(frozen=True)
class Moments:
    """The moments of a value that each user has."""

    count: int = 0
    mean: float = 0.0
    squares: float = 0.0  # summed about the mean
    lowest: float = np.inf
    highest: float = -np.inf

    @classmethod
    def of(cls, values: Any) -> "Moments":
        """Compute the moments. NaN leaves a user out."""
        values = np.asarray(values, dtype=np.float64)
        if (blank := np.isnan(values)).any():
            values = values[~blank]
        if not values.size:
            return cls()
        mean = float(values.mean())
        squares = float(np.square(values - mean).sum())
        return cls(values.size, mean, squares, float(values.min()), float(values.max()))

    def interval(self, margins: tuple[float, float] = (0.0, 0.0)) -> Interval | None:
        """Return the mean's interval, or None where nothing shows the spread: no users, or a single value other than 0
        and 1.

        `margins` are those of `tail_margins`.
        """
        if not self.count:
            return None
        variance = self.squares / self.count
        constant = self.lowest == self.highest
        if self.lowest >= 0 and self.highest <= 1 and (not constant or self.lowest in (0, 1)):
            low, high = bounded_interval(self.mean, variance, self.count)
            return clipped((float(low) - margins[0], float(high) + margins[1]), (0.0, 1.0))
        if constant or self.count < 2:
            return None
        ends = student_interval(self.mean, (variance / (self.count - 1)) ** 0.5, self.count)
        if self.count >= _SHOWS_RANGE or any(margins):
            ends = clipped(ends, (self.lowest, self.highest))
        return ends[0] - margins[0], ends[1] + margins[1]


def student_interval(value: float, error: float, count: int) -> Interval:
    from scipy.special import stdtrit

    margin = float(stdtrit(count - 1, TAILS[1])) * error
    return value - margin, value + margin


def clipped(interval: Interval, bounds: Interval) -> Interval:
    return max(interval[0], bounds[0]), min(interval[1], bounds[1])


def bounded_interval(mean: Any, variance: Any, count: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the interval of a mean of values from 0 to 1. It is the Beta law with their moments, after adding half a
    user at each end.

    For hits and misses this is Jeffreys' interval. The added halves stand for what a sample may lack, such as
    any hit at rank 1, so a slice with no hits still has a width.
    """
    from scipy.special import betaincinv

    centre = (count * mean + 0.5) / (count + 1)
    spread = (count * (variance + (mean - centre) ** 2) + 0.5 * (centre**2 + (1 - centre) ** 2)) / (count + 1)
    size = np.maximum(centre * (1 - centre) * (count + 2) / spread - 1, 1)
    low, high = (betaincinv(centre * size, (1 - centre) * size, tail) for tail in TAILS)
    return np.minimum(low, mean), np.maximum(high, mean)


def rate_interval(rate: Any, count: Any) -> tuple[np.ndarray, np.ndarray]:
    return bounded_interval(rate, rate * (1 - rate), count)


def cautious(effective: np.ndarray, sizes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each group's `effective` rows, less an allowance for the few long sessions that decide it.

    `sizes` are the rows that one user has in one of the `groups`. The spread of such sums is underestimated, and has
    few degrees of freedom (Bell and McCaffrey, 2002); twice theirs suits values with light tails, by simulation.
    The allowance ends where each user's rows count as one.
    """
    from scipy.special import stdtrit

    def total(terms: np.ndarray) -> np.ndarray:
        return np.bincount(groups, terms, len(effective))

    rows = total(sizes)
    squares = total(sizes**2)
    correlation = np.clip(np.nan_to_num(ratio(ratio(rows, effective) - 1, ratio(squares, rows) - 1)), 0, 1)
    parts = sizes * (1 + correlation[groups] * (sizes - 1))  # of the variance
    parts = parts / total(parts)[groups]
    weights = sizes / rows[groups]
    seen = 1 - 2 * total(parts * weights) + total(weights**2)
    fewer = effective * seen * (Z / stdtrit(ratio(2, total(parts**2)), TAILS[1])) ** 2
    return np.fmin(effective, np.fmax(fewer, ratio(rows**2, squares)))


@dataclass(frozen=True, eq=False)
class Groups:
    """Each field has an entry for each group. The mean and the variance of an empty one are NaN."""

    rows: np.ndarray
    users: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    effective: np.ndarray  # the number of independent rows that would say as much

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        codes: np.ndarray,
        owners: np.ndarray,
        size: int,
        weights: np.ndarray | None = None,
        *,
        nested: bool = False,
    ) -> "Groups":
        """Row i has `values[i]`, is in the group `codes[i]`, below `size`, and belongs to user `owners[i]`.

        `nested` rows are queries, of which a user may have any number.
        """
        rows = np.bincount(codes, minlength=size).astype(np.float64)
        means = ratio(np.bincount(codes, values, size), rows)
        residuals = values - means[codes]
        squares = np.bincount(codes, residuals**2, size)
        variances = ratio(squares, rows)
        cells, cell_of_row = np.unique(owners.astype(np.int64) * size + codes, return_inverse=True)
        group = cells % size
        pairs = np.bincount(group, np.bincount(cell_of_row) ** 2.0, size) - rows
        products = np.bincount(group, np.bincount(cell_of_row, residuals) ** 2, size) - squares
        correlation = _correlation(products, pairs, np.nan_to_num(variances), rows)
        effective = rows / (1 + correlation * pairs / np.maximum(rows, 1))
        if nested:
            effective = cautious(effective, np.bincount(cell_of_row).astype(np.float64), group)
        if weights is not None:
            total = np.bincount(codes, weights, size)
            means = ratio(np.bincount(codes, weights * values, size), total)
            variances = ratio(np.bincount(codes, weights * (values - means[codes]) ** 2, size), total)
            effective *= np.nan_to_num(ratio(total**2, np.bincount(codes, weights**2, size) * rows))  # Kish's
        return cls(rows, np.bincount(group, minlength=size), means, variances, effective)


def _correlation(
    products: np.ndarray, pairs: np.ndarray, variances: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """The correlation of two rows of one user. With nothing to show it, they count as one."""
    context = pairs * variances
    if context.sum() <= 0:
        return np.ones(len(pairs))
    prior = _PRIOR_PAIRS * np.average(variances, weights=rows)
    common = products.sum() / context.sum()
    # A group that had few hits by chance also shows little correlation, and would look surer than it is.
    return np.clip(np.maximum((products + prior * common) / (context + prior), common), 0, 1)
