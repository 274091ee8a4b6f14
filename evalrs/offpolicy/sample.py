"""One policy's weighted rows, summed by unit: its estimates, its diagnostics and its interval.

A unit is what the log holds independent copies of: a user, else an impression, else a row.
"""

from functools import cached_property

import numpy as np

from evalrs.metrics.measures import Weighted
from evalrs.offpolicy.bounds import UpperBound, ValueBounds
from evalrs.offpolicy.rewards import RewardRange
from evalrs.stats.means import ALPHA, Interval, Z

# With fewer, the interval covered too seldom in benchmarks/off_policy_coverage.py.
MIN_UNITS = 30  # where a unit has several rows

_HEAVY_ROWS_EARN = 10  # times the mean, at most
_ALARM_TAIL = 0.001
_ROUNDING = 1.05  # a mean weight up to this may come from propensities that were rounded


class WeightedSample:
    """The rows of `measure`, in the units whose codes are `units`. With None, each row is a unit.

    Attributes:
        earned: Each unit's sum of weighted rewards.
        weights: Each unit's sum of weights.
        sizes: Each unit's number of rows.
    """

    def __init__(self, measure: Weighted, units: np.ndarray | None) -> None:
        self.measure = measure
        self._all_units = units
        self._units = None if units is None else measure.kept(units).astype(np.intp, copy=False)
        weights = measure.kept(measure.weights)
        earned = measure.earned()
        self.rows = len(weights)
        self.earned = self._by_unit(earned)
        self.weights = self._by_unit(weights)
        self.sizes = np.broadcast_to(1, self.rows) if self._units is None else np.bincount(self._units)
        self.total_earned = float(self.earned.sum())
        self.total_weight = float(self.weights.sum())
        self.max_weight = float(weights.max(initial=0))
        self._weight_squares = _dot(weights, weights)
        self._earned_by_weight = _dot(earned, weights)
        self._earned_squares = _dot(earned, earned)

    def as_logged(self) -> "WeightedSample":
        """Return the sample of the logging policy itself, on the same rows."""
        return WeightedSample(self.measure.as_logged(), self._all_units)

    @property
    def n_units(self) -> int:
        return int(np.count_nonzero(self.sizes))

    @property
    def value(self) -> float | None:
        """The estimate that the measure names."""
        return self.ips if self.measure.estimator == "ips" else self.snips

    @property
    def snips(self) -> float | None:
        """The self-normalised estimate, Σ w r / Σ w. It is None if no row shows what the policy would."""
        return self.total_earned / self.total_weight if self.total_weight else None

    @property
    def ips(self) -> float:
        """The inverse propensity estimate, mean(w r)."""
        return self.total_earned / self.rows

    @property
    def dm(self) -> float | None:
        """The direct estimate, which is the reward model's own."""
        direct = self.measure.direct
        return None if direct is None else float(self.measure.kept(direct).mean())

    @property
    def dr(self) -> float | None:
        """The doubly robust estimate, mean(d + w (r − q))."""
        return None if self._robust is None else float(self._robust.sum()) / self.rows

    @property
    def mean_weight(self) -> float:
        return self.total_weight / self.rows

    @property
    def ess(self) -> float:
        """Kish's effective sample size, (Σ w)² / Σ w²."""
        return self.total_weight**2 / self._weight_squares if self.total_weight else 0.0

    @property
    def effective_clicks(self) -> float:
        """How many rewards of equal weight the estimate is worth: (Σ w r)² / Σ w² r.

        Rewards that are not from 0 to 1 have a unit, so the divisor is then Σ (w r)².
        """
        divisor = self._earned_by_weight if self.range.is_bounded else self._earned_squares
        return self.total_earned**2 / divisor if divisor else 0.0

    @cached_property
    def range(self) -> RewardRange:
        """The range of the whole log's rewards, also in a slice."""
        return RewardRange.of(self.measure.rewards)

    @cached_property
    def has_alarm(self) -> bool:
        """Whether the weights sum to clearly less than the rows, as when the log lacks part of the policy."""
        if not self.total_weight:
            return True
        mean = self.total_weight + self._heaviest
        return _gamma_point(mean, self._weight_variance + self._heaviest**2, 1 - _ALARM_TAIL) < self.rows

    @cached_property
    def unsupported(self) -> float:
        """The share of the policy that the log says nothing of, at most."""
        least_weight = _gamma_point(self.total_weight, self._weight_variance, ALPHA / 2)
        by_weights = max(1 - least_weight / self.rows, 0.0)
        unlogged = self.measure.unlogged
        counted = 0.0 if unlogged is None else float(self.measure.kept(unlogged).mean())
        if self.measure.support != "known":
            # An item may be missing by chance. The weights of the other items then make up for it.
            counted = min(counted, by_weights)
        return max(counted, by_weights) if self.has_alarm else counted

    @cached_property
    def fault(self) -> str:
        """The code of the reason why no interval can be trusted, if there is one."""
        if not self.total_weight:
            return "no_match"
        variance = self._weight_variance + self._heaviest**2
        if _gamma_point(self.total_weight, variance, _ALARM_TAIL) > _ROUNDING * self.rows:
            return "excess_weight"
        if self.n_units < min(MIN_UNITS, self.rows):
            return "few_units"
        return self.range.fault or self.measure.fault

    @cached_property
    def residuals(self) -> np.ndarray:
        """How far each unit moves the estimate, times the total weight."""
        return self.earned - (self.snips or 0.0) * self.weights

    @cached_property
    def bounds(self) -> ValueBounds | None:
        """The bounds at any level. It is None where there is a `fault`.

        `ips` has the same target as `snips`, so it gets the same bounds, stretched to hold it.
        """
        if self.fault or self.snips is None or self.value is None:
            return None
        cap = self.range.cap
        mean = self.snips / cap
        squares = _dot(self.residuals, self.residuals) / cap**2
        by_weight = _dot(self.residuals, self.weights) / cap
        weight_squares = _dot(self.weights, self.weights)
        most_earned = float(self.earned.max()) / cap
        most_missed = float((self.weights - self.earned / cap).max())
        earned = UpperBound(
            mean, self.total_weight, squares, by_weight, weight_squares, self._extra_weight(mean, most_earned)
        )
        missed = UpperBound(
            1 - mean,
            self.total_weight,
            squares,
            -by_weight,
            weight_squares,
            self._extra_weight(1 - mean, most_missed),
        )
        return ValueBounds(self.value, earned, missed, cap, self.unsupported, self.has_alarm)

    def interval(self) -> Interval | None:
        """Return the 95% interval of `value`."""
        return self.bounds.interval() if self.bounds else None

    def dr_interval(self) -> Interval | None:
        """Return the 95% interval of `dr`: the margins of `snips`, plus any variance that the reward model adds.

        It always holds the interval of `snips`. A model that was fitted on this log makes the residuals look too
        small, and where the log lacks part of the policy, nothing checks the model's guess.
        """
        robust = self._robust
        if self.bounds is None or robust is None:
            return None
        value = float(robust.sum()) / self.rows
        residuals = robust - value * self.sizes
        variance = _dot(residuals, residuals) / self.rows**2
        added = max(variance - _dot(self.residuals, self.residuals) / self.total_weight**2, 0.0)
        low, high = self.bounds.interval()
        below, above = np.hypot([self.bounds.value - low, high - self.bounds.value], Z * added**0.5).tolist()
        return min(max(value - below, 0.0), low, value), max(min(value + above, self.bounds.cap), high, value)

    def _by_unit(self, column: np.ndarray) -> np.ndarray:
        return column if self._units is None else np.bincount(self._units, column)

    def _extra_weight(self, mean: float, most_of_a_unit: float) -> float:
        """Return the weight of the unit that `UpperBound` adds."""
        typical = self._weight_squares / self.total_weight
        rate = (mean * self.total_weight + typical) / (self.total_weight + typical)
        return max(most_of_a_unit, typical, self.max_weight * min(1.0, _HEAVY_ROWS_EARN * rate))

    @cached_property
    def _robust(self) -> np.ndarray | None:
        """Each unit's sum of d + w (r − q)."""
        measure = self.measure
        if measure.direct is None or measure.predicted is None:
            return None
        expected = measure.direct - measure.weights * measure.predicted
        return self.earned + self._by_unit(measure.kept(expected))

    @cached_property
    def _heaviest(self) -> float:
        return float(self.weights.max())

    @cached_property
    def _weight_variance(self) -> float:
        residuals = self.weights - self.mean_weight * self.sizes
        return _dot(residuals, residuals)


def _dot(first: np.ndarray, second: np.ndarray) -> float:
    # Unlike `@`, it copies no broadcast array and starts no threads.
    return float(np.einsum("i,i->", first, second))


def _gamma_point(mean: float, variance: float, share: float) -> float:
    """Return the quantile of the gamma law with this mean and variance."""
    from scipy.special import gammaincinv

    if variance <= 1e-18 * mean**2:
        return mean
    return float(gammaincinv(mean**2 / variance, share)) * variance / mean
