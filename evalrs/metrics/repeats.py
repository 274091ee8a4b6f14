"""Tests that tell repeats, which the user had in train or the query shows, from items that are new.

Li et al., "A next basket recommendation reality check", 2023.
"""

import numpy as np

from evalrs.metrics.beyond_accuracy import in_catalogue
from evalrs.metrics.measures import Mean, ratio
from evalrs.metrics.metric_context import MetricContext


def recall_among(evidence: MetricContext, k: int, repeats: bool) -> Mean:
    """A query with no target of that kind is left out."""
    outcomes = evidence.outcomes
    return Mean.of_targets(
        outcomes, np.where(evidence.repeated_targets == repeats, outcomes.found(k), np.nan)
    )


def repeat_share(evidence: MetricContext, k: int) -> Mean:
    """A query with no pick is left out. An id outside the catalogue is a pick, and no repeat."""
    picks = evidence.picks(k)
    known = in_catalogue(picks, len(evidence.catalogue))
    again = evidence.are_repeats(np.arange(len(picks))[:, None], np.where(known, picks, 0)) & known
    return Mean(ratio(again.sum(axis=1), (picks >= 0).sum(axis=1)))
