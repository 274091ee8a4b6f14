"""Accuracy at k, as a value for each user. A user with no list, or no target, scores 0.

The conventions are trec_eval's, but for `average_precision_capped`.
"""

import numpy as np

from evalrs.metrics.outcomes import Outcomes


def hit_rate(outcomes: Outcomes, k: int) -> np.ndarray:
    """1 if any target is among the first k."""
    return outcomes.hit(k).astype(np.float64)


def reciprocal_rank(outcomes: Outcomes, k: int) -> np.ndarray:
    """1 / the rank of the first hit."""
    return outcomes.hit(k) / np.maximum(outcomes.first_rank, 1)


def precision(outcomes: Outcomes, k: int) -> np.ndarray:
    """Hits / k, however short the list."""
    return outcomes.sum_by_user(outcomes.found(k)) / k


def recall(outcomes: Outcomes, k: int) -> np.ndarray:
    """Hits / targets."""
    return outcomes.sum_by_user(outcomes.found(k)) / np.maximum(outcomes.n_targets, 1)


def average_precision(outcomes: Outcomes, k: int) -> np.ndarray:
    """The sum of the precision at each hit / targets."""
    return _summed_precision(outcomes, k) / np.maximum(outcomes.n_targets, 1)


def average_precision_capped(outcomes: Outcomes, k: int) -> np.ndarray:
    """The sum of the precision at each hit / min(k, targets), so that a perfect list scores 1."""
    return _summed_precision(outcomes, k) / np.clip(outcomes.n_targets, 1, k)


def ndcg(outcomes: Outcomes, k: int) -> np.ndarray:
    """The sum of gain / log2(1 + rank), over that of the ideal list, which is cut at k too. Gain is linear.

    Järvelin and Kekäläinen, "Cumulated gain-based evaluation of IR techniques", 2002.
    """
    gains = np.ones(len(outcomes.ranks)) if outcomes.gains is None else outcomes.gains
    gained = outcomes.sum_by_user(gains * outcomes.found(k) / np.log2(np.maximum(outcomes.ranks, 1) + 1.0))
    best_first = gains if outcomes.gains is None else gains[np.lexsort((-gains, outcomes.owners))]
    place = np.arange(len(gains)) - outcomes.starts[outcomes.owners] + 1
    ideal = outcomes.sum_by_user(best_first * (place <= k) / np.log2(place + 1.0))
    return np.divide(gained, ideal, out=np.zeros(outcomes.n_users), where=ideal > 0)


def _summed_precision(outcomes: Outcomes, k: int) -> np.ndarray:
    found = outcomes.found(k)
    owners, ranks = outcomes.owners[found], outcomes.ranks[found]
    ranks = ranks[np.lexsort((ranks, owners))]
    hits_so_far = np.arange(len(owners)) - np.searchsorted(owners, owners) + 1
    return np.bincount(owners, weights=hits_so_far / ranks, minlength=outcomes.n_users)
