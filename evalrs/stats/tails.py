"""What a heavy tail adds to the interval of a mean.

Most samples of revenue lack the few users who hold much of its true mean, and then understate their own spread
as well. No resampling can bring those users back. So the far end is that of the sample with one more user, beyond
the furthest by as much as the tail's own slope suggests: Fay and Feuer's gamma interval, with Hill's estimator.
The constants were chosen by simulation (docs/methods/simulations.md).
"""

import numpy as np

from evalrs.stats.means import TAILS, Z

_NORMAL_SKEW = 7  # the skew of a mean of n normal values is rarely over this / n
_ONSET = (0.12, 0.17)  # of the mean's skew × the tail index: from no allowance to all of it
_RARITY = 3  # the added user is this many times as rare as the furthest one seen
_MAX_INDEX = 2
_INDEX_DOUBT = 2  # Hill's estimate from n values may be too low by about this / √n


def tail_margins(value: float, influence: np.ndarray | None) -> tuple[float, float]:
    """How much further than Student's the 95% interval of a mean must reach, down and up: 0 for ordinary values.

    `influence` is how far each user moves the mean: weight × (value − mean), summed over the user's rows.
    """
    if influence is None or not (largest := float(np.abs(influence).max(initial=0))):
        return 0.0, 0.0
    error = largest * float(np.linalg.norm(influence / largest))
    scaled = influence[influence != 0] / error
    # Where both tails are heavy, as with refunds or a difference, they may cancel in the sample's skew. The one
    # on the mean's own side of 0 is then likely the heavier, so it is judged alone.
    below, above = (error * _margin(side * scaled, alone=side * value > 0) for side in (-1, 1))
    return below, above


def difference_margins(changes: np.ndarray, error: float) -> tuple[float, float]:
    """Return how much further the interval of a paired difference must reach, down and up.

    Where one model earns rarely and much, and the other often and little, the many small changes hide the tail of
    the few large ones. So the gains and the losses are each judged alone.

    Args:
        changes: What each user adds to the difference of the means.
        error: The difference's standard error.
    """
    below, above = (
        _margin_of_gains(gains[gains > 0] / error) if error else 0.0 for gains in (-changes, changes)
    )
    return error * below, error * above


def _margin_of_gains(gains: np.ndarray) -> float:
    if not len(gains):
        return 0.0
    index = _hill(gains) + _INDEX_DOUBT / len(gains) ** 0.5
    return _allowance(float(np.sum(gains**3)), index, float(gains.max()))


def _margin(scaled: np.ndarray, *, alone: bool) -> float:
    """Return the margin of the upper end, in standard errors."""
    skew = float(scaled**2 @ (np.maximum(scaled, 0) if alone else scaled))
    if skew <= _NORMAL_SKEW / len(scaled):
        return 0.0
    return _allowance(skew, _tail_index(scaled), float(scaled.max()))


def _allowance(skew: float, index: float, furthest: float) -> float:
    from scipy.special import gammaincinv

    added = furthest * _RARITY ** min(index, _MAX_INDEX)
    variance = 1 + added**2
    shape = 4 * variance**3 / (skew + added**3) ** 2
    end = added + (variance / shape) ** 0.5 * (gammaincinv(shape, TAILS[1]) - shape)
    return float(np.interp(skew * index, _ONSET, (0, 1)) * (end - Z))


def _tail_index(influence: np.ndarray) -> float:
    """Hill's, from the furthest of those above the mean: 0 where they are alike, 1 / α for Pareto's law."""
    middle = min(float(np.median(influence)), 0.0)
    return _hill(influence[influence > 0] - middle)


def _hill(excesses: np.ndarray) -> float:
    tail = np.sort(excesses)
    tail = tail[-1 - int(2 * len(tail) ** 0.5) :]
    return float(np.log(tail[1:] / tail[0]).mean()) if len(tail) > 1 else 1.0
