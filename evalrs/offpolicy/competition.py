"""Whether the items of a list compete for clicks, which an estimate by position assumes that they do not."""

import numpy as np

from evalrs.metrics.measures import Weighted
from evalrs.offpolicy.sample import WeightedSample

_CHANCE = 0.001
_FEWER = 0.8  # times the pairs of clicks that independent rows would give
_HARMLESS = 0.25  # of the interval's margin


def is_biased_by_competition(sample: WeightedSample, impressions: np.ndarray, places: np.ndarray) -> bool:
    """Return whether clicks exclude each other, by enough to move `snips` a fair part of its margin.

    `impressions` has a code for each row of the log, and `places` its position's.
    """
    interval = sample.interval()
    sizes = np.bincount(impressions)
    clicked = np.flatnonzero(sample.measure.rewards)
    if interval is None or not _exclude_each_other(sizes, impressions[clicked], places, places[clicked]):
        return False
    # A row loses about the share of its clicks that the rows above it gain.
    measure = sample.measure
    rate = Weighted(measure.weights, measure.rewards > 0, measure.empty).value or 0.0
    rows_above = (float(sizes @ sizes) / sample.rows - 1) / 2
    bias = (sample.snips or 0.0) * abs(rate - len(clicked) / sample.rows) * rows_above
    return bias > _HARMLESS * (interval[1] - interval[0]) / 2


def _exclude_each_other(
    sizes: np.ndarray, clicked_impressions: np.ndarray, places: np.ndarray, clicked_places: np.ndarray
) -> bool:
    """Return whether two clicks share an impression clearly less often than if rows were independent."""
    from scipy.special import pdtr

    rows = np.bincount(places)
    clicks = np.bincount(clicked_places)
    pairs_across_places = _pairs(rows.sum()) - _pairs(rows)
    if not pairs_across_places:
        return False
    expected = _pairs(sizes) * (_pairs(clicks.sum()) - _pairs(clicks)) / pairs_across_places
    observed = _pairs(np.bincount(clicked_impressions))
    return observed < _FEWER * expected and float(pdtr(observed, expected)) < _CHANCE


def _pairs(counts: np.ndarray) -> float:
    return float(np.sum(counts * (counts - 1)) / 2)
