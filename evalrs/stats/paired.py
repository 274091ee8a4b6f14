"""Paired differences, tested together so that a false alarm anywhere among them has a chance of 5%."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evalrs.stats.draws import AS_SEEN, FEW_GAPS, Draws
from evalrs.stats.means import ALPHA
from evalrs.stats.resampling import Resampler

MAX_EXACT_USERS = 12

_Z = 1.959964
_TIE = 1e-4  # in standard errors: float32 sums of equal things are this close


@dataclass(frozen=True, eq=False)
class Contrast:
    difference: float
    null: np.ndarray  # the difference under each swap, or in each resample, if the two models are alike
    error: float  # its standard error
    bias: tuple[float, float] = (0.0, 0.0)  # the least and the most that slice noise may add to it

    @classmethod
    def of(
        cls, baseline: Draws, other: Draws, null: np.ndarray | None = None, floor: float = 0.0
    ) -> "Contrast":
        """`floor` is the error that is left when no user differs."""
        errors = np.nan_to_num(other.errors - baseline.errors)[[FEW_GAPS, AS_SEEN]]
        biases = errors.mean(axis=1)
        smooth = not (np.ptp(baseline.truths) or np.ptp(other.truths))
        bias = (0.0, 0.0) if smooth else (min(biases.min(), 0.0), max(biases.max(), 0.0))
        error = float(np.hypot(errors.std(axis=1).max(), floor))
        return cls(
            other.value - baseline.value, errors[-1] - biases[-1] if null is None else null, error, bias
        )

    @property
    def excess(self) -> float:
        """The size of the difference that bias cannot explain."""
        return max(self.difference - self.bias[1], self.bias[0] - self.difference, 0.0)


@dataclass(frozen=True)
class Tested:
    low: float
    high: float
    p_value: float
    p_adjusted: float


class Swaps:
    """Which users have their two models' outcomes exchanged: a row for each arrangement, all of them if few."""

    def __init__(self, resampler: Resampler) -> None:
        self.exact = resampler.n_users <= MAX_EXACT_USERS
        size = resampler.n_buckets
        if self.exact:
            chosen = np.arange(2**size)[:, None] >> np.arange(size) & 1
        else:
            chosen = resampler.random("swaps").integers(2, size=(resampler.resamples, size), dtype=np.uint8)
        self.weights = chosen.astype(np.float32)


def judge(contrasts: Sequence[Contrast], swaps: Swaps) -> list[Tested]:
    """Westfall and Young's single-step max-T. An interval leaves out 0 just when its adjusted p is under 0.05."""
    count, own = len(swaps.weights), 0 if swaps.exact else 1
    nulls = [np.abs(np.nan_to_num(np.resize(contrast.null, count))) for contrast in contrasts]
    spreads = [float(np.sqrt(np.mean(null**2))) for null in nulls]
    largest = np.zeros(count)
    for null, spread in zip(nulls, spreads, strict=True):
        if spread > 0:
            largest = np.maximum(largest, null / spread)
    critical = max(float(np.quantile(largest, 1 - ALPHA)), _Z)

    def share(as_large: np.ndarray) -> float:
        return float(np.count_nonzero(as_large) + own) / (count + own)

    tested = []
    for contrast, null, spread in zip(contrasts, nulls, spreads, strict=True):
        excess, scale = contrast.excess, max(spread, contrast.error)
        p_value = share(null >= excess - _TIE * spread) if spread else 1.0
        p_adjusted = max(share(largest >= excess / scale - _TIE), p_value) if spread else 1.0
        low = contrast.difference - contrast.bias[1] - critical * contrast.error
        high = contrast.difference - contrast.bias[0] + critical * contrast.error
        if low <= 0 <= high:
            p_adjusted = max(p_adjusted, ALPHA)
        if p_adjusted >= ALPHA:
            low, high = min(low, 0.0), max(high, 0.0)
        tested.append(Tested(float(low), float(high), p_value, p_adjusted))
    return tested
