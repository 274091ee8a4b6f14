"""The 95% interval of a mean over users, from moments that can be merged."""

from dataclasses import dataclass
from typing import Any

import numpy as np

ALPHA = 0.05
TAILS = (ALPHA / 2, 1 - ALPHA / 2)

Interval = tuple[float, float]


@dataclass(frozen=True)
class Moments:
    """Of a value for each user. `a + b` has those of both parts."""

    count: int = 0
    mean: float = 0.0
    squares: float = 0.0  # summed about the mean
    lowest: float = np.inf
    highest: float = -np.inf

    @classmethod
    def of(cls, values: Any) -> "Moments":
        """NaN leaves a user out."""
        values = np.asarray(values, dtype=np.float64)
        if (blank := np.isnan(values)).any():
            values = values[~blank]
        if not values.size:
            return cls()
        mean = float(values.mean())
        squares = float(np.square(values - mean).sum())
        return cls(values.size, mean, squares, float(values.min()), float(values.max()))

    def __add__(self, other: "Moments") -> "Moments":
        if not (self.count and other.count):
            return self if self.count else other
        count, step = self.count + other.count, other.mean - self.mean
        return Moments(
            count,
            self.mean + step * other.count / count,
            self.squares + other.squares + step * step * self.count * other.count / count,
            min(self.lowest, other.lowest),
            max(self.highest, other.highest),
        )

    def interval(self) -> Interval | None:
        """None where nothing shows the spread: no users, or a single value other than 0 and 1."""
        if not self.count:
            return None
        variance = self.squares / self.count
        constant = self.lowest == self.highest
        if self.lowest >= 0 and self.highest <= 1 and (not constant or self.lowest in (0, 1)):
            low, high = bounded_interval(self.mean, variance, self.count)
            return float(low), float(high)
        if constant or self.count < 2:
            return None
        return student_interval(self.mean, (variance / (self.count - 1)) ** 0.5, self.count)


def mean_interval(values: Any) -> Interval | None:
    return Moments.of(values).interval()


def student_interval(value: float, error: float, count: int) -> Interval:
    from scipy.special import stdtrit

    margin = float(stdtrit(count - 1, TAILS[1])) * error
    return value - margin, value + margin


def bounded_interval(mean: Any, variance: Any, count: Any) -> tuple[np.ndarray, np.ndarray]:
    """For values from 0 to 1: the Beta law with their moments, after adding half a user at each end.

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
