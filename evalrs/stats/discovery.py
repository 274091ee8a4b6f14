"""Testing many groups for a low mean, and controlling the share of false findings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalrs.metrics.labels import Labels
from evalrs.metrics.measures import ratio
from evalrs.stats.means import Groups, Interval, bounded_interval, student_interval
from evalrs.stats.tails import tail_margins


@dataclass(frozen=True)
class GroupGap:
    """A group against all other rows. `low` and `high` bound `value − rest`."""

    users: int
    rows: int
    value: float
    rest: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class UserValues:
    """A value for each row, higher being better, and the user that it belongs to."""

    values: np.ndarray
    owners: np.ndarray
    weights: np.ndarray | None = None  # with a mean of 1
    nested: bool = (
        False  # queries: a group such as the first clicks may have far fewer of each user than the rest
    )
    changes: bool = False  # the values are differences, and a group is weak only if it is also below 0

    @cached_property
    def _binary(self) -> bool:
        return bool(self._raised.any() and np.isin(self._raised, (0, 1)).all())

    @cached_property
    def _raised(self) -> np.ndarray:
        """The values scaled from 0 to 1, so that two values of any size, such as precision's 0 and 1 / k, are a miss
        and a hit.
        """
        return (self.values - self.values.min()) / (np.ptp(self.values) or 1)

    @cached_property
    def _weighted(self) -> np.ndarray:
        return np.stack([self._raised, self._raised**2]) * (1.0 if self.weights is None else self.weights)

    @cached_property
    def _totals(self) -> np.ndarray:
        return self._sums(slice(None), np.zeros(len(self.values), dtype=np.intp), (1,))

    @cached_property
    def _left_skew(self) -> float:
        residuals = self.values - self.values.mean()
        return max(-float(np.nan_to_num(ratio(np.mean(residuals**3), residuals.std() ** 3))), 0.0)

    def p_values(self, attributes: Sequence[Labels], min_users: int, *, clustered: bool) -> np.ndarray:
        """One-sided, for each cell of the table of one trait or two; NaN for a cell that is too small.

        It is the largest of those against the whole table, the cell's row and its column.
        """
        shape = tuple(len(labels.names) for labels in attributes)
        rows, codes = cells_of(attributes)
        cells = self._sums(rows, codes, shape)
        users = cells[0]
        shrink = np.ones(shape)
        rest = np.ones(shape)
        if clustered or self.weights is not None:
            weights = None if self.weights is None else self.weights[rows]
            groups = Groups.of(
                self.values[rows], codes, self.owners[rows], users.size, weights, nested=self.nested
            )
            users = groups.users.reshape(shape)
            shrink = ratio(groups.effective.reshape(shape), cells[0])
            rest = self._shrink_outside(rows, codes, users.size).reshape(shape) if self.nested else rest
        wholes = [self._totals.reshape(3, *[1] * len(shape))]
        for axis, (labels, other) in (
            enumerate(zip(attributes, attributes[::-1], strict=True)) if len(attributes) > 1 else ()
        ):
            overlap = other.starts is not None  # its cells would then count a row several times
            sums = (
                self._sums(labels.rows, labels.codes, (shape[axis],)) if overlap else cells.sum(axis=2 - axis)
            )
            wholes.append(np.expand_dims(sums, 2 - axis))
        tried = users >= min_users
        p_values = np.where(tried, 0.0, np.nan)
        for whole in wholes:
            against = self._lower(
                cells[:, tried], np.broadcast_to(whole, cells.shape)[:, tried], shrink[tried], rest[tried]
            )
            p_values[tried] = np.maximum(p_values[tried], against)
        if self.changes:
            p_values[tried] = np.maximum(p_values[tried], self._below_zero(cells[:, tried], shrink[tried]))
        return p_values

    def _below_zero(self, cell: np.ndarray, shrink: np.ndarray) -> np.ndarray:
        """The chance of so low a mean in a cell that has not changed. Its spread is about 0, as in McNemar's test."""
        from scipy.special import stdtr

        zero = -self.values.min() / (np.ptp(self.values) or 1)
        size = cell[0] * shrink
        mean = cell[1] / cell[0]
        squares = np.maximum(cell[2] / cell[0] - 2 * zero * mean + zero**2, 0)
        return np.nan_to_num(
            stdtr(np.maximum(size - 1, 1), ratio(mean - zero, np.sqrt(squares / size))), nan=1.0
        )

    def _sums(self, rows: np.ndarray | slice, codes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """The weight, the values and their squares in each cell."""
        size = math.prod(shape)
        weight = np.bincount(codes, None if self.weights is None else self.weights[rows], size)
        sums = np.bincount(codes, self._weighted[0][rows], size)
        squares = sums if self._binary else np.bincount(codes, self._weighted[1][rows], size)
        return np.stack([weight, sums, squares]).reshape(3, *shape)

    def _shrink_outside(self, rows: np.ndarray | slice, codes: np.ndarray, size: int) -> np.ndarray:
        """Return, for each cell, the share of the other rows that would say as much if they were independent."""
        sizes = np.bincount(self.owners).astype(np.float64)
        total = len(self.values)
        pairs, inside = np.unique(self.owners[rows].astype(np.int64) * size + codes, return_counts=True)
        own = sizes[pairs // size]
        squares = sizes @ sizes - np.bincount(pairs % size, own**2 - (own - inside) ** 2, size)
        fellows = squares / np.maximum(total - np.bincount(codes, minlength=size), 1) - 1
        return 1 / (1 + self._correlation * np.maximum(fellows, 0))

    @cached_property
    def _correlation(self) -> float:
        """The correlation of two rows of one user."""
        total = len(self.values)
        sizes = np.bincount(self.owners).astype(np.float64)
        whole = Groups.of(self.values, np.zeros(total, dtype=np.intp), self.owners, 1)
        return float(np.nan_to_num(ratio(total / whole.effective[0] - 1, sizes @ sizes / total - 1)))

    def _lower(self, cell: np.ndarray, whole: np.ndarray, shrink: np.ndarray, rest: np.ndarray) -> np.ndarray:
        """The chance of so low a mean in a cell that is like the rest of its whole."""
        from scipy.special import betainc, gammaincc, stdtr

        rows = cell[0]
        mean = cell[1] / cell[0]
        overall = whole[1] / whole[0]
        outside = whole[0] - rows
        # The size of a sample that would be as sure against a known mean.
        size = rows * shrink * whole[0] / np.maximum(outside, 1)
        size /= 1 + rows / whole[0] * (np.maximum(shrink / rest, 1) - 1)
        if self._binary:
            chance = betainc(size * (1 - mean), size * mean + 1, 1 - overall)
        else:
            variance = np.maximum(whole[2] / whole[0] - overall**2, cell[2] / rows - mean**2)
            distance = ratio(overall - mean, np.sqrt(np.maximum(variance, 0) / size))
            chance = stdtr(np.maximum(np.minimum(rows, outside) * shrink - 1, 1), -distance)
            if self._left_skew > 0.01:  # a long lower tail: the gamma law with its skew
                form = 4 * rows * shrink / self._left_skew**2
                chance = np.maximum(chance, gammaincc(form, np.maximum(form + distance * np.sqrt(form), 0)))
        return np.where((outside > 1e-9 * rows) & (mean < overall), np.nan_to_num(chance, nan=1.0), 1.0)

    def gap(self, inside: np.ndarray) -> GroupGap:
        """The two sides' intervals are joined as in Newcombe's method."""
        groups = self._sides(inside)
        (value, rest) = groups.means
        ends = []
        sides = zip((inside, ~inside), groups.means, groups.variances, groups.effective, strict=True)
        for rows, mean, variance, size in sides:
            ends.append(self._interval(rows, mean, variance, max(round(size), 2)))
        low = value - rest - np.hypot(value - ends[0][0], ends[1][1] - rest)
        high = value - rest + np.hypot(ends[0][1] - value, rest - ends[1][0])
        return GroupGap(int(groups.users[0]), int(groups.rows[0]), *map(float, (value, rest, low, high)))

    def mean_of(self, inside: np.ndarray) -> tuple[int, int, float, float, float]:
        """A group's rows, its users, its mean and the ends of that mean's interval."""
        groups = self._sides(inside)
        mean = float(groups.means[0])
        low, high = self._interval(inside, mean, groups.variances[0], max(round(groups.effective[0]), 2))
        return int(groups.rows[0]), int(groups.users[0]), mean, float(low), float(high)

    def _sides(self, inside: np.ndarray) -> Groups:
        codes = (~inside).astype(np.int64)
        return Groups.of(self.values, codes, self.owners, 2, self.weights, nested=self.nested)

    def _interval(self, rows: np.ndarray, mean: float, variance: float, count: int) -> Interval:
        lowest, span = (self.values.min(), np.ptp(self.values)) if self._binary else (0, 1)
        if self._binary or (self.values.min() >= 0 and self.values.max() <= 1):
            ends = bounded_interval(np.clip((mean - lowest) / span, 0, 1), variance / span**2, count)
            return float(lowest + span * ends[0]), float(lowest + span * ends[1])
        low, high = student_interval(mean, ((variance or self.values.var()) / (count - 1)) ** 0.5, count)
        weights = rows * (1.0 if self.weights is None else self.weights)
        below, above = tail_margins(
            mean, np.bincount(self.owners, (self.values - mean) * weights) / weights.sum()
        )
        return low - below, high + above


def cells_of(attributes: Sequence[Labels]) -> tuple[np.ndarray | slice, np.ndarray]:
    """Rows, and the cell that each is in, in the table of one trait or two. A row may be in several."""
    return (
        attributes[0].crossed(attributes[1])
        if len(attributes) > 1
        else (attributes[0].rows, attributes[0].codes)
    )


def adjusted_p_values(p_values: np.ndarray, families: np.ndarray, skipped: Sequence[int] = ()) -> np.ndarray:
    """Return Benjamini and Hochberg's p-values, weighted so that each family has the same share of the error.

    NaN stays NaN. `skipped` has, for each family, how many more tests count as tried without a finding.
    """
    from scipy.stats import false_discovery_control

    tried = ~np.isnan(p_values)
    sizes = np.bincount(families[tried], minlength=len(skipped))
    sizes[: len(skipped)] += np.array(skipped, dtype=sizes.dtype)
    weights = sizes[families[tried]] * np.count_nonzero(sizes) / max(tried.sum(), 1)
    adjusted = p_values.copy()
    adjusted[tried] = false_discovery_control(np.minimum(p_values[tried] * weights, 1))
    return adjusted
