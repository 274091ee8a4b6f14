"""Metrics that are means over examples, with their 95% intervals."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from evalrs.hosting.tasks.base import Scored
from evalrs.seeds import generator
from evalrs.stats.means import Interval, student_interval

_DRAWS = 500


def scored_means(
    per_example: Mapping[str, ArrayLike], *, top: float = 1.0, ranks: str | None = None
) -> Scored:
    """Each metric's mean and interval. The values lie between 0 and `top`.

    `ranks` names the metric that ranks the board. Its values must come in the reference's order.
    """
    arrays = {name: np.asarray(values) for name, values in per_example.items()}
    return Scored(
        metrics={name: float(values.mean()) for name, values in arrays.items()},
        intervals={
            name: mean_interval(values, top=top) for name, values in arrays.items() if len(values) > 1
        },
        draws=_resampled_means(arrays[ranks]) if ranks else [],
    )


def mean_interval(values: np.ndarray, *, top: float = 1.0) -> Interval:
    """Wilson's interval for booleans. Otherwise Student's, mean ± t × s / √n, cut off at 0 and `top`.

    Equal values show no spread. Then Wilson's bound on the share of examples that differ goes to either end.
    """
    from scipy.stats import binomtest

    count = len(values)
    mean = float(values.mean())
    if values.dtype == bool:
        low, high = binomtest(int(values.sum()), count).proportion_ci(method="wilson")
    elif np.ptp(values) == 0:
        unseen = binomtest(0, count).proportion_ci(method="wilson").high
        low = mean * (1 - unseen)
        high = mean + (top - mean) * unseen
    else:
        low, high = student_interval(mean, values.std(ddof=1) / np.sqrt(count), count)
    return min(mean, max(0.0, float(low))), max(mean, min(top, float(high)))


def _resampled_means(values: np.ndarray) -> list[float]:
    """Every submission gets the same resamples, so the board can compare two of them as a pair."""
    random = generator(1, "task resamples")
    count = len(values)
    return [
        float(values[random.integers(count, size=count)].mean()) for _ in range(_DRAWS if count > 1 else 0)
    ]
