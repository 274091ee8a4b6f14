"""Tests that tell repeats, which the user had in train or the query shows, from items that are new.

Li et al., "A next basket recommendation reality check", 2023.
"""

import numpy as np

from evalrs.metrics.beyond_accuracy import in_catalogue
from evalrs.metrics.measures import Mean, ratio
from evalrs.metrics.metric_context import MetricContext


def recall_among(context: MetricContext, k: int, repeats: bool) -> Mean:
    """A query with no target of that kind is left out."""
    outcomes = context.outcomes
    return Mean.of_targets(outcomes, np.where(context.repeated_targets == repeats, outcomes.found(k), np.nan))


def repeat_share(context: MetricContext, k: int) -> Mean:
    """A query with no recommendation is left out. An id outside the catalogue is a recommendation, and no repeat."""
    recommended = context.top_k(k)
    known = in_catalogue(recommended, len(context.catalogue))
    again = context.are_repeats(np.arange(len(recommended))[:, None], np.where(known, recommended, 0)) & known
    return Mean(ratio(again.sum(axis=1), (recommended >= 0).sum(axis=1)))
