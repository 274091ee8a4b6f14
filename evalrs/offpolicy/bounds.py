"""Confidence bounds on a weighted mean of rewards, which hold with rare rewards and heavy weights."""

from dataclasses import dataclass, replace

from evalrs.stats.means import ALPHA, Interval


@dataclass(frozen=True)
class UpperBound:
    """The upper bound on a weighted mean of values from 0 to 1, at any level.

    It adds one unit that earns all it can, and fits a Beta law to the mean and the variance that result. With
    weights of 1 and one row to a unit, this is Clopper and Pearson's bound.

    A unit's residual is what it earned, less `mean` times its weight. The sums are over the units.
    """

    mean: float
    weight: float
    residual_squares: float
    residual_by_weight: float
    weight_squares: float
    extra: float  # the weight of the unit that is added

    def at(self, tail: float) -> float:
        """Return the bound that the truth exceeds in at most a share `tail` of logs."""
        from scipy.special import betaincinv

        total = self.weight + self.extra
        rest = (1 - self.mean) * self.weight / total
        if rest <= 0:
            return 1.0
        centre = 1 - rest
        shift = self.mean - centre
        squares = self.residual_squares + 2 * shift * self.residual_by_weight + shift**2 * self.weight_squares
        variance = (squares + (self.extra * rest) ** 2) / total**2
        size = centre * rest / variance
        return max(1 - float(betaincinv(rest * size, centre * size, tail)), self.mean)

    def repeated(self, times: float) -> "UpperBound":
        """Return the bound of a log that has each unit so many times."""
        return replace(
            self,
            weight=self.weight * times,
            residual_squares=self.residual_squares * times,
            residual_by_weight=self.residual_by_weight * times,
            weight_squares=self.weight_squares * times,
        )


@dataclass(frozen=True)
class ValueBounds:
    """The lower and upper bound on a policy's value, in the unit of the rewards.

    Attributes:
        earned: The upper bound on the rewards, as a share of `cap`.
        missed: That on what they fall short of `cap`.
        cap: The greatest reward that is allowed for.
        unsupported: The share of the policy that the log says nothing of. It may earn from 0 to `cap`.
        has_alarm: Whether that share is itself estimated, from the weights.
    """

    value: float
    earned: UpperBound
    missed: UpperBound
    cap: float
    unsupported: float
    has_alarm: bool

    def supported_interval(self, level: float = ALPHA) -> Interval:
        """Return the interval for the part of the policy that the log supports."""
        low = self.cap * (1 - self.missed.at(level / 2))
        high = self.cap * self.earned.at(level / 2)
        return min(low, self.value), max(high, self.value)

    def interval(self, level: float = ALPHA) -> Interval:
        low, high = self.supported_interval(level)
        supported = 1 - self.unsupported
        return supported * low, supported * high + self.unsupported * self.cap

    def repeated(self, times: float) -> "ValueBounds":
        return replace(self, earned=self.earned.repeated(times), missed=self.missed.repeated(times))
