"""A difference under two kinds of noise, the choice of users and seed variance, and Holm's test of many."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evalrs.metrics.measures import Bounds
from evalrs.stats.bootstrap_samples import BootstrapSamples
from evalrs.stats.means import ALPHA, Interval, Z, clipped
from evalrs.stats.tails import difference_margins, tail_margins

POWER = 0.8

# A few trainings may agree by chance. The users then seem to be most of the noise, and Satterthwaite's degrees of
# freedom come out far too many. So they are also taken with each variance at this upper confidence bound.
_CAUTION = 0.8
_NORMAL = 1e6  # degrees of freedom at which Student's t is the normal law


@dataclass(frozen=True)
class SeedVariance:
    """What training adds to the variance of one model's mean over its trainings."""

    variance: float = 0.0
    freedom: int = 0

    @classmethod
    def of(cls, values: Sequence[float]) -> "SeedVariance":
        """Estimate the variance from each training's value. One training shows nothing."""
        if np.ptp(values) <= 1e-12 * np.abs(values).max():
            return cls()
        return cls(float(np.var(values, ddof=1)) / len(values), len(values) - 1)

    def with_seeds(self, seeds: int) -> "SeedVariance":
        had = self.freedom + 1
        return SeedVariance(self.variance * had / seeds, seeds - 1) if self.variance and seeds > had else self


def satterthwaite(variances: Sequence[float], freedoms: Sequence[float]) -> float:
    """The degrees of freedom of a sum of variances."""
    total = sum(variances)
    spread = sum(
        (variance / total) ** 2 / freedom
        for variance, freedom in zip(variances, freedoms, strict=True)
        if variance
    )
    return 1 / max(spread, 1 / _NORMAL)


@dataclass(frozen=True)
class Gap:
    """A difference, with the users' standard error on either side. The two errors differ under a heavy tail or near a
    bound.
    """

    value: float
    below: float
    above: float
    seed_variances: tuple[SeedVariance, ...] = ()  # each model's
    users: float = np.inf  # how many the errors rest on
    bias: Interval = (0.0, 0.0)  # the least and the most that slice noise may add to it
    largest: float = np.inf  # no difference can be larger
    swap_error: float = 0.0  # its spread if users had their two outcomes exchanged at random
    least_p: float = 0.0  # what exchanging can show at best, with as few users as differ

    @classmethod
    def between(
        cls,
        baseline: BootstrapSamples,
        other: BootstrapSamples,
        bounds: Bounds,
        *,
        floor: float = 0.0,
        changes: np.ndarray | None = None,
    ) -> "Gap":
        """Return the gap between two values that were resampled on the same users.

        Args:
            bounds: Those of either value.
            floor: The error that is left when no user differs.
            changes: For a mean that may have a heavy tail, what each user adds to the difference.
        """
        errors = np.nan_to_num(other.paired_errors - baseline.paired_errors)
        biases = errors.mean(axis=1)
        is_smooth = baseline.is_smooth and other.is_smooth
        bias = (0.0, 0.0) if is_smooth else (min(biases.min(), 0.0), max(biases.max(), 0.0))
        error = float(np.hypot(errors.std(axis=1).max(), floor))
        value = other.value - baseline.value

        signed = ((1, other.influence), (-1, baseline.influence))
        influences = [sign * influence for sign, influence in signed if influence is not None]
        margins = np.array(tail_margins(value, np.sum(influences, axis=0) if influences else None))
        if influences:
            by_user = np.sum(influences, axis=0) + value / len(influences[0]) if changes is None else changes
            margins = np.maximum(margins, difference_margins(by_user, error))
        below, above = (error + margins / Z).tolist()
        return cls(value, below, above, bias=bias, largest=max(bounds[1] - bounds[0], abs(value)))

    def reversed(self) -> "Gap":
        """Return the baseline less the other."""
        bias = (-self.bias[1], -self.bias[0])
        return replace(self, value=0.0 - self.value, below=self.above, above=self.below, bias=bias)

    def with_more(self, *, users: float = 1.0, seeds: int = 0) -> "Gap":
        """Return the same gap as so many times the `users` would show it, and at least so many `seeds`."""
        shrink = users**-0.5
        seed_variances = tuple(variance.with_seeds(seeds) for variance in self.seed_variances)
        return replace(
            self,
            below=self.below * shrink,
            above=self.above * shrink,
            bias=(self.bias[0] * shrink, self.bias[1] * shrink),
            users=self.users * users,
            seed_variances=seed_variances,
        )

    @property
    def is_nil(self) -> bool:
        """Whether every user has the same value under both models."""
        return self.least_p == 1 and not self.swap_error and not self.training_error

    @property
    def user_error(self) -> float:
        """The users' standard error on the side of 0."""
        return self.below if self.value > 0 else self.above

    @property
    def training_error(self) -> float:
        return float(sum(part.variance for part in self.seed_variances) ** 0.5)

    @property
    def p_value(self) -> float:
        from scipy.special import stdtr

        excess = max(self.value - self.bias[1], self.bias[0] - self.value, 0.0)
        error, freedom = self._under_null()
        return max(2 * float(stdtr(freedom, -excess / error)), self.least_p) if error else 1.0

    def _under_null(self) -> tuple[float, float]:
        error, freedom = self.total(self.user_error)
        return max(error, float(np.hypot(self.swap_error, self.training_error))), freedom

    def total(self, user_error: float) -> tuple[float, float]:
        """The standard error from both sources, and its degrees of freedom."""
        from scipy.special import chdtri

        seed_variances = [part for part in self.seed_variances if part.variance]
        freedoms = [max(self.users - 1, 1), *(part.freedom for part in seed_variances)]
        seen = [user_error**2, *(part.variance for part in seed_variances)]
        feared = [
            seen[0],
            *(
                part.variance * part.freedom / float(chdtri(part.freedom, _CAUTION))
                for part in seed_variances
            ),
        ]
        return sum(seen) ** 0.5, min(satterthwaite(seen, freedoms), satterthwaite(feared, freedoms))

    def interval(self, level: float = ALPHA) -> Interval:
        """Return an interval that misses the truth in a share `level` of runs."""
        below, above = (
            error * _critical(freedom, level) for error, freedom in map(self.total, (self.below, self.above))
        )
        ends = self.value - self.bias[1] - below, self.value - self.bias[0] + above
        return clipped(ends, (-self.largest, self.largest))

    def detectable(self, level: float = ALPHA) -> float | None:
        """The least true difference that a test at `level` finds with `POWER`.

        It is None if nothing shows the noise, and infinite if no difference that can occur would be found.
        """
        from scipy.special import nctdtrinc

        error, freedom = self._under_null()
        if not error:
            return None
        shift = float(nctdtrinc(freedom, 1 - POWER, _critical(freedom, level)))
        least = shift * error + max(self.bias[1], -self.bias[0])
        too_few = self.least_p and 2.0 ** (1 - self.users) >= level  # even if every user differed
        return least if least <= self.largest and not too_few else np.inf


def hit_floor(users: int) -> float:
    """Return the error of a difference of hit rates if one more user had gained a hit and one had lost it."""
    return 2**0.5 / (users + 2)


def _critical(freedom: float, level: float) -> float:
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, level / 2))


def holm(p_values: Sequence[float]) -> tuple[list[float], list[float]]:
    """Each p-value adjusted, and the level that it was held to: past the first that fails, that one's."""
    order = np.argsort(p_values, kind="stable")
    ordered = np.asarray(p_values)[order]
    left = np.arange(len(order), 0, -1)
    adjusted = np.minimum(np.maximum.accumulate(ordered * left), 1.0)
    # Equal p-values get one level, so that the order of the models changes nothing.
    at_least_as_large = len(ordered) - np.searchsorted(ordered, ordered)
    levels = ALPHA / np.maximum(at_least_as_large, np.count_nonzero(adjusted >= ALPHA))
    places = np.argsort(order)
    return adjusted[places].tolist(), levels[places].tolist()
