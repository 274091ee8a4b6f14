"""The difference between two policies' values, in the form that the comparison engine judges."""

from dataclasses import dataclass, replace

import numpy as np

from evalrs.offpolicy.bounds import ValueBounds
from evalrs.offpolicy.sample import WeightedSample
from evalrs.stats.gaps import Gap
from evalrs.stats.means import ALPHA, Interval, Z

_LEAST_P = 1e-12
_HALVINGS = 20
_ENOUGH_REWARDS = 30  # to trust a correlation


@dataclass(frozen=True, kw_only=True)
class PolicyGap(Gap):
    """The value of `new` less that of `old`. Its interval joins their own bounds by Zou and Donner's method (MOVER), at
    any level.

    Attributes:
        correlation: That of the two estimates, over the units.
        rewarded_units: How many units the rewards of the better-founded estimate come from, in effect.
        is_same: Whether the two give each row one weight.
    """

    old: ValueBounds
    new: ValueBounds
    correlation: float
    rewarded_units: float
    is_same: bool

    @classmethod
    def of(cls, old: WeightedSample, new: WeightedSample, *, paired: bool = True) -> "PolicyGap | None":
        """Return None if either has no interval. `paired` samples are of the same rows."""
        if old.bounds is None or new.bounds is None:
            return None
        gap = cls(
            new.bounds.value - old.bounds.value,
            0.0,
            0.0,
            old=old.bounds,
            new=new.bounds,
            correlation=_cosine(old.residuals, new.residuals) if paired else 0.0,
            rewarded_units=max(_effective_count(old.earned), _effective_count(new.earned)),
            is_same=paired and _are_same(old, new),
        )
        return gap._with_errors()

    def interval(self, level: float = ALPHA) -> Interval:
        old_low, old_high = self.old.interval(level)
        new_low, new_high = self.new.interval(level)
        if self.old.has_alarm or self.new.has_alarm:
            return new_low - old_high, new_high - old_low
        old_least, old_most = self.old.supported_interval(level)
        new_least, new_most = self.new.supported_interval(level)
        below = self._joined(self.new.value - new_least, old_most - self.old.value)
        above = self._joined(new_most - self.new.value, self.old.value - old_least)
        # What the log does not support is no noise, so it adds to the margins in full.
        below += (new_least - new_low) + (old_high - old_most)
        above += (new_high - new_most) + (old_least - old_low)
        return self.value - below, self.value + above

    @property
    def p_value(self) -> float:
        """The least level at which the interval leaves out 0."""
        if not self.is_clear(1.0):
            return 1.0
        unclear, clear = (_LEAST_P, ALPHA) if self.is_clear(ALPHA) else (ALPHA, 1.0)
        for _ in range(_HALVINGS):
            middle = (unclear * clear) ** 0.5
            if self.is_clear(middle):
                clear = middle
            else:
                unclear = middle
        return float((unclear * clear) ** 0.5)

    def is_clear(self, level: float = ALPHA) -> bool:
        low, high = self.interval(level)
        return low > 0 or high < 0

    @property
    def is_nil(self) -> bool:
        return self.is_same

    def reversed(self) -> "PolicyGap":
        return replace(self, value=0.0 - self.value, old=self.new, new=self.old)._with_errors()

    def with_more(self, *, users: float = 1.0, seeds: int = 0) -> "PolicyGap":
        longer = replace(
            self,
            old=self.old.repeated(users),
            new=self.new.repeated(users),
            rewarded_units=self.rewarded_units * users,
        )
        return longer._with_errors()

    def _joined(self, first: float, second: float) -> float:
        # One click that both estimates rest on makes them look perfectly correlated, and would settle the verdict.
        trust = min(self.rewarded_units / _ENOUGH_REWARDS, 1.0)
        correlation = min(self.correlation, self.correlation * trust)
        return float(max(first**2 + second**2 - 2 * correlation * first * second, 0.0) ** 0.5)

    def _with_errors(self) -> "PolicyGap":
        """Return it with the standard errors that its 95% interval amounts to."""
        low, high = self.interval()
        return replace(self, below=(self.value - low) / Z, above=(high - self.value) / Z)


def _effective_count(amounts: np.ndarray) -> float:
    squares = float(amounts @ amounts)
    return float(amounts.sum()) ** 2 / squares if squares else 0.0


def _cosine(first: np.ndarray, second: np.ndarray) -> float:
    lengths = float(np.linalg.norm(first) * np.linalg.norm(second))
    return float(np.clip(first @ second / lengths, -1, 1)) if lengths else 0.0


def _are_same(old: WeightedSample, new: WeightedSample) -> bool:
    """Return whether two policies are the same. They may differ where the log lacks them, so it must lack nothing."""
    if old.total_weight != new.total_weight or old.unsupported or new.unsupported:
        return False
    before, after = (sample.measure.kept(sample.measure.weights) for sample in (old, new))
    return np.array_equal(before, after) and np.array_equal(old.earned, new.earned)
