"""Metrics of a ranker, which orders or scores each query's candidates: AUC, log loss and calibration."""

from collections.abc import Iterator

import numpy as np

from evalrs.data.candidates import Candidates
from evalrs.errors import InputError, MissingInput
from evalrs.lists.outcomes import PAD, owners_of
from evalrs.lists.ranked import MAX_K, Lists
from evalrs.metrics.beyond_accuracy import distinct_items
from evalrs.metrics.measures import Mean, Ratio, ratio
from evalrs.metrics.metric_context import MetricContext

_BLOCK_CELLS = 1 << 19
_EPSILON = float(np.finfo(np.float64).eps)  # probabilities are clipped as in scikit-learn


def auc(context: MetricContext) -> Mean:
    """Return, for each query, the share of its pairs of a target and another candidate that are in the right order.

    Tied scores count a half, and candidates that the list leaves out tie for the last place. A query that lacks
    a target or another candidate has no value. Hanley and McNeil, "The meaning and use of the area under a
    receiver operating characteristic (ROC) curve", 1982.
    """
    candidates = _candidates(context)
    outcomes = context.outcomes
    unlisted = np.flatnonzero(outcomes.ranks == 0)
    is_offered = candidates[outcomes.owners[unlisted]].hold(context.truth.items[unlisted, None])[:, 0]
    sizes = candidates.lengths + np.bincount(outcomes.owners[unlisted], ~is_offered, outcomes.n_users)

    ranks = np.empty(len(outcomes.ranks))
    for queries, lists, targets, owners in _blocks(context):
        places = outcomes.ranks[targets] - 1
        is_counted = _first_mentions(lists)
        last_place = (is_counted.sum(axis=1) + 1 + sizes[queries]) / 2
        listed = _mid_ranks(lists, is_counted)[owners, places]
        ranks[targets] = np.where(places >= 0, listed, last_place[owners])

    n_targets = outcomes.n_targets
    pairs_lost = outcomes.sum_by_user(ranks) - n_targets * (n_targets + 1) / 2
    return Mean(1 - ratio(pairs_lost, n_targets * (sizes - n_targets)))


def log_loss(context: MetricContext) -> Mean:
    """Return the binary cross-entropy in nats. Each candidate counts once, so a query weighs as many as it has."""
    losses = []
    for probabilities, is_target in _probabilities(context):
        of_outcome = np.where(is_target, probabilities, 1 - probabilities)
        losses.append(-np.nansum(np.log(np.clip(of_outcome, _EPSILON, 1 - _EPSILON)), axis=1))
    sizes = _candidates(context).lengths.astype(np.float64)
    return Mean(ratio(np.concatenate(losses), sizes), sizes)


def calibration_ratio(context: MetricContext) -> Ratio:
    """Return the clicks that the scores predict over those that happened."""
    predicted = []
    observed = []
    for probabilities, is_target in _probabilities(context):
        predicted.append(np.nansum(probabilities, axis=1))
        observed.append(is_target.sum(axis=1, dtype=np.float64))
    return Ratio(np.concatenate(predicted), np.concatenate(observed))


def _candidates(context: MetricContext) -> Candidates:
    candidates = context.queries.candidates
    if candidates is None:
        raise MissingInput("it needs each query's candidates, such as the items that an impression showed")
    if candidates.lengths.max() > MAX_K:
        raise InputError(
            f"a query has {candidates.lengths.max():,} candidates, and a list is cut at {MAX_K:,}. Give fewer."
        )
    return candidates


def count_tied_targets(context: MetricContext) -> int:
    """Count the targets whose score equals that of a neighbour in their list."""
    if context.predictions.scores is None:
        return 0
    tied = 0
    for _, lists, targets, owners in _blocks(context):
        scores = np.pad(lists.score_matrix(), ((0, 0), (1, 1)), constant_values=np.nan)
        ranks = context.outcomes.ranks[targets]
        own = scores[owners, ranks]  # NaN for a target that is not listed
        tied += int(np.count_nonzero((own == scores[owners, ranks - 1]) | (own == scores[owners, ranks + 1])))
    return tied


def _blocks(context: MetricContext) -> Iterator[tuple[slice, Lists, slice, np.ndarray]]:
    """Yield some queries at a time: which they are, their lists, their targets, and each target's row in the lists."""
    lists = context.predictions
    step = max(1, _BLOCK_CELLS // lists.codes.shape[1])
    for first in range(0, len(lists.codes), step):
        queries = slice(first, first + step)
        starts = context.truth.starts[first : first + step + 1]
        yield queries, lists[queries], slice(starts[0], starts[-1]), owners_of(starts)


def _first_mentions(lists: Lists) -> np.ndarray:
    """Mark the places that hold an item for the first time."""
    return distinct_items(lists.codes, lists.codes.shape[1]) != PAD


def _mid_ranks(lists: Lists, is_counted: np.ndarray) -> np.ndarray:
    """Return each place's rank among those that count. Neighbours of equal score share the mean of their ranks."""
    ranks = np.cumsum(is_counted, axis=1).astype(np.float64)
    if lists.scores is None:
        return ranks
    scores = lists.score_matrix()[is_counted]
    counted = ranks[is_counted]
    begins_tie = (counted == 1) | (scores != np.roll(scores, 1))
    if not begins_tie.all():
        ties = np.cumsum(begins_tie) - 1
        ranks[is_counted] = (counted[begins_tie] + (np.bincount(ties) - 1) / 2)[ties]
    return ranks


def _probabilities(context: MetricContext) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield for some lists at a time each place's probability, or NaN, and whether it holds a target."""
    sizes = _candidates(context).lengths
    scores = context.predictions.scores
    if scores is None:
        raise MissingInput("it needs scores, and the model returned only the order of the items")
    if len(scores) and not 0 <= np.nanmin(scores) <= np.nanmax(scores) <= 1:
        raise InputError(
            f"the scores run from {np.nanmin(scores):g} to {np.nanmax(scores):g}. Return probabilities, from 0 to 1."
        )
    for queries, lists, targets, owners in _blocks(context):
        probabilities = np.where(_first_mentions(lists), lists.score_matrix(), np.nan)
        lacks_some = np.count_nonzero(~np.isnan(probabilities), axis=1) < sizes[queries]
        if lacks_some.any():
            query = context.truth.ids[queries][lacks_some].tolist()[0]
            raise InputError(
                f"some candidates of {context.key} {query!r} have no score. Score every candidate."
            )
        ranks = context.outcomes.ranks[targets]
        is_target = np.zeros(lists.codes.shape, dtype=bool)
        is_target[owners[ranks > 0], ranks[ranks > 0] - 1] = True
        yield probabilities, is_target
