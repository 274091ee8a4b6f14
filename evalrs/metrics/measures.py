"""What a test found in one fold, kept by user, so that it can be computed again on any resample of users.

A measure is `reduce(the sum over users of terms())`. `reduce` takes any leading axes, such as one of resamples,
and gives NaN where the value is undefined.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from evalrs.errors import InputError
from evalrs.lists.outcomes import Outcomes, owners_of
from evalrs.metrics.labels import Labels

Bounds = tuple[float, float]
UNBOUNDED = (-np.inf, np.inf)


class Measure(ABC):
    """The base class of what a test finds in one fold."""

    @property
    @abstractmethod
    def value(self) -> float | None:
        """Return the test's value, or None where the fold gives it nothing to measure."""

    @property
    def bounds(self) -> Bounds:
        """The values that any measure of its kind keeps to."""
        return UNBOUNDED

    def report(self) -> Any:
        """The fold's entry in the result file."""
        return self.value

    def combine(self, fold_values: np.ndarray) -> np.ndarray:
        """The run's value from those of its folds, which lie along the last axis."""
        return mean_of_defined(fold_values)


class PerUser(Measure):
    """A measure that is a function of sums over users, so that resampling only reweights its terms."""

    @abstractmethod
    def terms(self) -> np.ndarray:
        """A row for each test user."""

    @abstractmethod
    def reduce(self, sums: np.ndarray) -> np.ndarray: ...

    def sums_by(self, groups: np.ndarray, size: int) -> np.ndarray:
        """The terms, summed within each of `size` groups. `groups` has each user's."""
        return np.column_stack([np.bincount(groups, term, size) for term in self.terms().T])

    @cached_property
    def sums(self) -> np.ndarray:
        return self.terms().sum(axis=0)

    @property
    def value(self) -> float | None:
        return finite_or_none(self.reduce(self.sums))


@dataclass(frozen=True, eq=False)
class Mean(PerUser):
    """The mean of a value for each user. NaN leaves a user out.

    Where users have several targets, `target_values` and `target_weights` are what each target would give as its
    user's only one. They do not enter the value, but say how a group of items is served.
    """

    values: np.ndarray
    weights: np.ndarray | None = None
    target_values: np.ndarray | None = None
    target_weights: np.ndarray | None = None

    @staticmethod
    def of_targets(outcomes: Outcomes, values: np.ndarray) -> "Mean":
        """A user's value is the mean of the targets' values."""
        return Mean(outcomes.mean_by_user(values)).with_targets(outcomes, values)

    def with_targets(
        self, outcomes: Outcomes, values: np.ndarray, weights: np.ndarray | None = None
    ) -> "Mean":
        if outcomes.n_targets.max(initial=0) <= 1:  # a user's value is the target's own
            return self
        return replace(self, target_values=values.astype(np.float64), target_weights=weights)

    @property
    def is_rate(self) -> bool:
        """Whether it has only hits and misses."""
        return bool(np.isin(np.nan_to_num(self.values), (0, 1)).all())

    def terms(self) -> np.ndarray:
        counted = ~np.isnan(self.values)
        weights = counted * (1.0 if self.weights is None else self.weights)
        return np.column_stack([np.where(counted, self.values, 0.0) * weights, weights])

    def reduce(self, sums: np.ndarray) -> np.ndarray:
        return ratio(sums[..., 0], sums[..., 1])


class Consistency(Mean):
    """1 − sd / |mean| of a mean over the folds, with the sample sd. It needs two folds."""

    @property
    def bounds(self) -> Bounds:
        return -np.inf, 1

    def combine(self, fold_values: np.ndarray) -> np.ndarray:
        mean = mean_of_defined(fold_values)
        squares = np.nansum((fold_values - mean[..., None]) ** 2, axis=-1)
        return 1 - ratio(np.sqrt(ratio(squares, (~np.isnan(fold_values)).sum(axis=-1) - 1)), np.abs(mean))


@dataclass(frozen=True, eq=False)
class Pooled(PerUser):
    """A statistic of all lists together, such as coverage: `estimate` + the mean of each user's `influence`.

    The influences sum to zero over the fold. They are the jackknife's, so that resampling gives the statistic's
    spread without the bias that duplicate users would cause.
    """

    estimate: float
    influence: np.ndarray

    def terms(self) -> np.ndarray:
        return np.column_stack([self.influence - self.influence.mean(), np.ones(len(self.influence))])

    def reduce(self, sums: np.ndarray) -> np.ndarray:
        return self.estimate + ratio(sums[..., 0], sums[..., 1])

    @property
    def value(self) -> float | None:
        return finite_or_none(self.estimate)


@dataclass(frozen=True, eq=False)
class Ratio(PerUser):
    """The sum of one value of each user over the sum of another."""

    above: np.ndarray
    below: np.ndarray

    def terms(self) -> np.ndarray:
        return np.column_stack([self.above, self.below])

    def reduce(self, sums: np.ndarray) -> np.ndarray:
        return ratio(sums[..., 0], sums[..., 1])


@dataclass(frozen=True, eq=False)
class Correlation(PerUser):
    """Pearson's r over the users who have both values."""

    first: np.ndarray
    second: np.ndarray

    @property
    def bounds(self) -> Bounds:
        return -1, 1

    def terms(self) -> np.ndarray:
        both = ~(np.isnan(self.first) | np.isnan(self.second))
        # Measured from a member, a constant column is exactly zero and so has no correlation.
        x, y = (np.where(both, side - side[both.argmax()], 0.0) for side in (self.first, self.second))
        return np.column_stack([both, x, y, x * x, y * y, x * y])

    def reduce(self, sums: np.ndarray) -> np.ndarray:
        n, x, y, xx, yy, xy = np.moveaxis(sums, -1, 0)
        spread = np.maximum(n * xx - x * x, 0) * np.maximum(n * yy - y * y, 0)
        return np.clip(ratio(n * xy - x * y, np.sqrt(spread)), -1, 1)


@dataclass(frozen=True, eq=False)
class Sliced(PerUser):
    """Miss rates by slice, and one `summary` of them over the slices that are not empty.

    - "mred": −mean |slice's miss rate − overall miss rate|
    - "worst": the lowest hit rate of a slice
    - "cv": the population sd of the slices' hit rates / their mean
    - "gini": the Gini coefficient of the slices' miss rates

    A row is a user, or with `starts` a target (see `Outcomes`). A NaN in `misses` leaves the row out; a row in
    no slice still counts overall, and one in several counts there once.
    """

    misses: np.ndarray
    labels: Labels
    starts: np.ndarray | None = None
    summary: str = "mred"

    @property
    def bounds(self) -> Bounds:
        return {"mred": (-1, 0), "cv": (0, np.inf)}.get(self.summary, (0, 1))

    def terms(self) -> np.ndarray:
        return self.sums_by(np.arange(self._n_users), self._n_users)

    def sums_by(self, groups: np.ndarray, size: int) -> np.ndarray:
        """Columns: the misses overall and in each slice, then the rows overall and in each slice."""
        counted = ~np.isnan(self.misses)
        width = len(self.labels.names) + 1
        groups = groups if self.starts is None else groups[owners_of(self.starts)]
        rows = self.labels.rows
        cells = (groups[rows] * width + self.labels.codes + 1)[counted[rows]]
        misses = self.misses[rows][counted[rows]]
        sums = np.stack(
            [np.bincount(cells, weights, size * width).reshape(size, width) for weights in (misses, None)], 1
        )
        if self.labels.starts is None:
            sums[..., 0] = sums.sum(axis=-1)
        else:
            sums[..., 0] = np.stack(
                [np.bincount(groups[counted], weights, size) for weights in (self.misses[counted], None)], 1
            )
        return sums.reshape(size, -1).astype(np.float64)

    @property
    def _n_users(self) -> int:
        return len(self.misses) if self.starts is None else len(self.starts) - 1

    @cached_property
    def sums(self) -> np.ndarray:
        return self.sums_by(np.zeros(self._n_users, dtype=np.intp), 1)[0]

    def rates(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The overall miss rate, and each slice's (NaN for an empty one)."""
        rates = ratio(*np.split(sums, 2, axis=-1))
        return rates[..., 0], rates[..., 1:]

    def reduce(self, sums: np.ndarray) -> np.ndarray:
        overall, slices = self.rates(sums)
        return SUMMARIES[self.summary](overall, slices)

    def report(self) -> dict[str, float | None]:
        overall, slices = self.rates(self.sums)
        report = {self.summary: self.value, "mr": finite_or_none(overall)}
        for name, rate in zip(self.labels.names, slices, strict=True):
            if not np.isnan(rate):
                report[f"{name} (slice)" if name in (self.summary, "mr") else name] = float(rate)
        return report


@dataclass(frozen=True, eq=False)
class Weighted(Measure):
    """What a policy would earn on the rows of a log: the mean of their rewards under importance weights.

    It is no `PerUser`, since a bootstrap of it covers the truth far too seldom. `offpolicy` has its intervals.

    Attributes:
        empty: 1 where the policy shows nothing. Such a row has the weight 1 and earns 0.
        unlogged: The policy's probability, in the row's place, of items that the log lacks.
        support: "known" if the logging policy cannot show those items, and "unknown" if it only did not.
        predicted: A reward model's prediction for the logged item.
        direct: Its mean prediction for what the policy shows in the row's place.
        estimator: "snips" divides the weighted rewards by the sum of the weights, and "ips" by the rows.
        fault: The code of a reason, found in another measure, to give no interval.
        inside: The rows of a slice. It is not stored.
    """

    weights: np.ndarray
    rewards: np.ndarray
    empty: np.ndarray | None = None
    unlogged: np.ndarray | None = None
    support: str = "unknown"
    predicted: np.ndarray | None = None
    direct: np.ndarray | None = None
    estimator: str = "snips"
    fault: str = ""
    inside: np.ndarray | None = None

    def kept(self, column: np.ndarray) -> np.ndarray:
        """Return the entries of the rows that count."""
        return column if self.inside is None else column[self.inside]

    def earned(self) -> np.ndarray:
        """Return the weighted reward of each row that counts."""
        earned = self.kept(self.weights) * self.kept(self.rewards)
        return earned if self.empty is None else earned * (1 - self.kept(self.empty))

    def as_logged(self) -> "Weighted":
        """Return the measure of the logging policy itself, on the same rows."""
        return Weighted(np.broadcast_to(1.0, self.rewards.shape), self.rewards, inside=self.inside)

    @property
    def value(self) -> float | None:
        weights = self.kept(self.weights)
        return finite_or_none(
            ratio(self.earned().sum(), len(weights) if self.estimator == "ips" else weights.sum())
        )


@dataclass(frozen=True, eq=False)
class Fixed(Measure):
    """A plain JSON result with nothing kept by user, and so with no interval."""

    result: Any

    @property
    def value(self) -> float | None:
        number = self.result.get("mred") if isinstance(self.result, dict) else self.result
        return finite_or_none(number) if isinstance(number, int | float) else None

    def report(self) -> Any:
        return self.result


def over_folds(measures: Sequence[PerUser], sums: Sequence[np.ndarray], pooled: bool) -> np.ndarray:
    """The run's value from each fold's sums. `pooled` folds count as much as they measure, and the others alike."""
    if pooled:
        return measures[0].reduce(np.sum(sums, axis=0))
    by_fold = [measure.reduce(part) for measure, part in zip(measures, sums, strict=True)]
    return measures[0].combine(np.stack(by_fold, axis=-1))


def shares_in_run(means: Sequence[Mean], pooled: bool) -> list[np.ndarray]:
    """The weight of each row of each fold in the run's value. They sum to 1."""
    weights = [mean.terms()[:, 1] for mean in means]
    totals = np.array([part.sum() for part in weights])
    totals = np.full(len(means), totals.sum()) if pooled else totals * np.count_nonzero(totals)
    return [part / (total or 1) for part, total in zip(weights, totals, strict=True)]


def ratio(above: Any, below: Any) -> np.ndarray:
    return np.where(below > 0, above / np.where(below > 0, below, 1), np.nan)


def mean_of_defined(values: np.ndarray) -> np.ndarray:
    blank = np.isnan(values)
    if values.ndim > 1 and values.size and not blank.any():  # resamples, where speed counts
        return np.einsum("...i->...", values) / values.shape[-1]
    return ratio(np.nansum(values, axis=-1), (~blank).sum(axis=-1))


def finite_or_none(number: Any) -> float | None:
    return float(number) + 0.0 if np.isfinite(float(number)) else None  # adding 0.0 turns -0.0 into 0.0


def _mred(overall: np.ndarray, slices: np.ndarray) -> np.ndarray:
    return -mean_of_defined(np.abs(slices - overall[..., None]))


def _worst(overall: np.ndarray, slices: np.ndarray) -> np.ndarray:
    return 1 - np.fmax.reduce(np.moveaxis(slices, -1, 0).copy(), axis=0, initial=np.nan)


def _cv(overall: np.ndarray, slices: np.ndarray) -> np.ndarray:
    mean = mean_of_defined(slices)
    return ratio(np.sqrt(mean_of_defined((slices - mean[..., None]) ** 2)), 1 - mean)


def _gini(overall: np.ndarray, slices: np.ndarray) -> np.ndarray:
    ordered = np.sort(slices, axis=-1)  # empty slices go last
    n = (~np.isnan(slices)).sum(axis=-1)
    weights = 2 * np.arange(1, slices.shape[-1] + 1) - n[..., None] - 1
    total = np.nansum(ordered, axis=-1)
    return np.where((n > 0) & (total == 0), 0.0, ratio(np.nansum(weights * ordered, axis=-1), n * total))


SUMMARIES = {"mred": _mred, "worst": _worst, "cv": _cv, "gini": _gini}


KINDS: dict[str, Any] = {
    "consistency": Consistency,
    "mean": Mean,
    "pooled": Pooled,
    "ratio": Ratio,
    "correlation": Correlation,
    "sliced": Sliced,
    "weighted": Weighted,
    "fixed": Fixed,
}


def jackknifed(estimate: float, without_each: np.ndarray) -> Pooled:
    change = np.nan_to_num(estimate - without_each)
    return Pooled(estimate, (len(change) - 1) * (change - change.mean()))


def storable(measure: Measure) -> Measure:
    """A measure of a user's own class as one of `KINDS` with the same value, so that it opens without that class."""
    own = type(measure)
    if own in KINDS.values():
        return measure
    base: Any = next((kind for kind in KINDS.values() if isinstance(measure, kind)), PerUser)

    def inherits(*names: str, kind: type = base) -> bool:
        return all(getattr(own, name, None) is getattr(kind, name, None) for name in names)

    if base is not PerUser and inherits("terms", "sums", "reduce", "value", "combine", "report"):
        return base(**{field.name: getattr(measure, field.name) for field in fields(base)})
    if not inherits("combine", kind=Measure):
        raise InputError(
            f"{own.__name__} combines folds in its own way, which a result cannot keep. Return a mean."
        )
    if isinstance(measure, PerUser) and inherits("value") and measure.value is not None:
        return jackknifed(measure.value, measure.reduce(measure.sums - measure.terms()))
    return Fixed(measure.value)
