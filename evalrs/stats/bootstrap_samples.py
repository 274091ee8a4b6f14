"""A value with its resamples, and the interval that they give."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from evalrs.stats.means import ALPHA, Interval
from evalrs.stats.tails import tail_margins

# In each scenario, every slice's true gap is the sample's, widened by this many standard errors or narrowed towards 0.
SCENARIOS = (-4.0, -2.0, -1.2, -0.6, 0.0, 0.7, 1.5, 3.0)
FEW_GAPS = SCENARIOS.index(-2.0)
AS_SEEN = SCENARIOS.index(0.0)


@dataclass(frozen=True, eq=False)
class BootstrapSamples:
    """A test's values under the bootstrap. In scenario w the true value is `truths[w]`, and the test finds
    `replicates[w]` in the resamples.

    A statistic of slices is biased, the more so the more alike the slices truly are, which is not known. So it
    is resampled in each of `SCENARIOS`. For a smooth statistic, they are all the sample itself.
    """

    value: float
    truths: np.ndarray
    replicates: np.ndarray
    influence: np.ndarray | None = None  # each user's on the value, where it may have a heavy tail

    @classmethod
    def smooth(cls, value: float, replicates: np.ndarray) -> "BootstrapSamples":
        return cls(value, np.full(len(SCENARIOS), value), np.tile(replicates, (len(SCENARIOS), 1)))

    @classmethod
    def mean(cls, parts: Sequence["BootstrapSamples"]) -> "BootstrapSamples":
        """Return the mean of several runs on the same users."""
        if len(parts) == 1:
            return parts[0]
        value, truths, replicates = (
            np.mean([getattr(part, name) for part in parts], axis=0)
            for name in ("value", "truths", "replicates")
        )
        influences = [part.influence for part in parts if part.influence is not None]
        return cls(float(value), truths, replicates, np.mean(influences, axis=0) if influences else None)

    @cached_property
    def is_smooth(self) -> bool:
        return not np.ptp(self.truths)

    @cached_property
    def paired_errors(self) -> np.ndarray:
        """Return the errors in the two scenarios that a difference is judged in."""
        return self.errors[[FEW_GAPS, AS_SEEN]]

    @cached_property
    def margins(self) -> tuple[float, float]:
        return tail_margins(self.value, self.influence)

    def with_influence_of(self, parts: Sequence["BootstrapSamples"]) -> "BootstrapSamples":
        """Add the users' influence, for a function of `parts` whose formula is gone. How it moves with each part is
        read off the resamples.
        """
        if all(part.influence is None for part in parts):
            return self
        errors = np.column_stack([part.errors[AS_SEEN] for part in (self, *parts)])
        errors = errors[np.isfinite(errors).all(axis=1)]
        sizes = np.abs(errors[:, 1:]).max(axis=0, initial=np.finfo(float).tiny)
        slopes = np.linalg.lstsq(errors[:, 1:] / sizes, errors[:, 0], rcond=None)[0] / sizes
        terms = [
            slope * part.influence
            for slope, part in zip(slopes, parts, strict=True)
            if part.influence is not None
        ]
        return replace(self, influence=np.sum(terms, axis=0))

    @property
    def errors(self) -> np.ndarray:
        return self.replicates - self.truths[:, None]

    @property
    def plausible(self) -> np.ndarray:
        """The value with each resample's noise and no correction of bias, for pairing with another run's."""
        errors = np.nan_to_num(self.errors[AS_SEEN])
        return self.value + errors - errors.mean()

    def interval(self) -> Interval | None:
        """The true values under which the value found is not rare. None if it never varied."""
        order = np.argsort(self.truths, kind="stable")
        truths = self.truths[order]
        errors = [row[np.isfinite(row)] for row in np.sort(self.errors[order])]
        usable = [place for place, row in enumerate(errors) if len(row) > 1]
        if not usable or max(errors[place][-1] - errors[place][0] for place in usable) <= 1e-9 * abs(
            self.value
        ):
            return None
        least, most = np.array([_usual(errors[place]) for place in usable]).T
        truths = truths[usable]
        low = -_highest(-truths[::-1], -most[::-1], -self.value)
        high = _highest(truths, least, self.value)
        # A score also moves with its smooth parts, and may do so with the gaps as they were seen.
        seen = order[usable] == AS_SEEN
        low = min([low, *(self.value - most[seen])])
        high = max([high, *(self.value - least[seen])])
        return float(low) - self.margins[0], float(high) + self.margins[1]


def _usual(errors: np.ndarray) -> Interval:
    """A range with 95% of the sorted errors. It holds 0, so that an interval holds its own value."""
    over, under = (np.count_nonzero(side) / len(errors) for side in (errors > 0, errors < 0))
    upper_tail = min(over, ALPHA / 2) + max(ALPHA / 2 - under, 0)  # one tail gets what the other cannot use
    # Of n draws, the ith lies at the quantile i / (n + 1) of what a further one would give.
    places = np.array([ALPHA - upper_tail, 1 - upper_tail]) * (len(errors) + 1) - 1
    least, most = np.interp(places, np.arange(len(errors)), errors)
    return min(float(least), 0.0), max(float(most), 0.0)


def _highest(truths: np.ndarray, least: np.ndarray, value: float) -> float:
    """The highest truth that can still give `value`. The least error is interpolated between the scenarios."""
    reach = truths + least
    within = np.flatnonzero(reach <= value + 1e-12)
    if not len(within) or within[-1] == len(truths) - 1:
        return float(value - least[-1 if len(within) else 0])
    between = slice(within[-1], within[-1] + 2)
    return float(np.interp(value, reach[between], truths[between]))


def derive(
    formula: Callable[[Mapping[str, Any]], Any], parts: Mapping[str, BootstrapSamples]
) -> BootstrapSamples:
    """The draws of a formula of several values. It must take arrays as well as numbers."""
    value, truths, replicates = (
        formula({name: getattr(part, field) for name, part in parts.items()})
        for field in ("value", "truths", "replicates")
    )
    return BootstrapSamples(float(value), truths, replicates)
