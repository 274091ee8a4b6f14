"""The catalogue's tests of accuracy, exposure and behaviour. The formulas are in `evalrs.metrics`."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from evalrs.errors import InputError, MissingInput
from evalrs.metrics import beyond_accuracy, categories
from evalrs.metrics.accuracy import Metric
from evalrs.metrics.measures import Correlation, Mean, Pooled, ratio
from evalrs.metrics.metric_context import MetricContext


def accuracy(context: MetricContext, metric: Metric) -> Mean:
    return Mean(metric.per_user(context.outcomes))


def hit_rate_within_history(context: MetricContext) -> Mean:
    return _within_history(context, lambda ranks: (ranks > 0).astype(np.float64))


def mrr_within_history(context: MetricContext) -> Mean:
    return _within_history(context, lambda ranks: np.nan_to_num(ratio(1.0, ranks)))


def inverse_popularity_recall(context: MetricContext, k: int) -> Mean:
    weights = 1 / np.maximum(context.popularity[context.truth.items], 1)
    return _mean_over_targets(context, context.outcomes.found(k), weights)


def inverse_frequency_miss_rate(context: MetricContext, k: int) -> Mean:
    plays = context.plays(context.fold.train_item_codes, len(context.catalogue))
    weights = 1 / np.maximum(plays[context.truth.items], 1)
    return _mean_over_targets(context, ~context.outcomes.found(k), weights)


def cold_user_hit_rate(context: MetricContext, k: int, at_most: int) -> Mean:
    outcomes = context.outcomes
    cold = context.history_lengths <= at_most
    found = np.where(cold[outcomes.owners], outcomes.found(k), np.nan)
    return Mean(outcomes.where_defined(np.where(cold, outcomes.hit(k), np.nan))).with_targets(outcomes, found)


def cold_item_hit_rate(context: MetricContext, k: int, at_most: int) -> Mean:
    cold = context.popularity[context.truth.items] <= at_most
    return _mean_over_targets(context, context.outcomes.found(k), cold.astype(np.float64))


def coverage(context: MetricContext, k: int) -> Pooled:
    return beyond_accuracy.coverage(context.top_k(k), context.n_items, context.unit_codes)


def exposure_gini(context: MetricContext, k: int) -> Pooled:
    return beyond_accuracy.exposure_gini(context.top_k(k), context.n_items, context.unit_codes)


def novelty(context: MetricContext, k: int) -> Mean:
    train_users = np.count_nonzero(np.diff(context.histories.indptr))
    surprise = beyond_accuracy.self_information(context.popularity, int(train_users))
    return Mean(beyond_accuracy.mean_over_lists(surprise, context.top_k(k)))


def mean_popularity(context: MetricContext, k: int) -> Mean:
    return Mean(beyond_accuracy.mean_over_lists(context.popularity, context.top_k(k)))


def long_tail_share(context: MetricContext, k: int) -> Mean:
    return Mean(
        beyond_accuracy.mean_over_lists(beyond_accuracy.is_long_tail(context.popularity), context.top_k(k))
    )


def intra_list_diversity(context: MetricContext, k: int) -> Mean:
    return Mean(beyond_accuracy.intra_list_diversity(context.vectors, context.top_k(k)))


def target_similarity(context: MetricContext, k: int) -> Mean:
    recommended = context.top_k(k)
    outcomes = context.outcomes
    cosines = beyond_accuracy.target_similarity(
        context.vectors, recommended, context.truth.items, outcomes, k
    )
    return Mean.of_targets(outcomes, cosines)


def variety_agreement(context: MetricContext, k: int, column: str) -> Correlation:
    return Correlation(*map(categories.impurity, _mixes(context, k, column)))


def miscalibration(context: MetricContext, k: int, column: str) -> Mean:
    return Mean(categories.miscalibration(*_mixes(context, k, column)))


def taxonomy_distance(context: MetricContext, columns: Sequence[str]) -> Mean:
    paths = categories.tree_paths([whole_column(context, name) for name in columns])
    recommended, targets = _top_items_and_targets(context, paths, absent=-1)
    return Mean.of_targets(context.outcomes, categories.tree_distance(recommended, targets))


def column_ratio(context: MetricContext, column: str) -> Mean:
    return Mean.of_targets(context.outcomes, _ratios(context, column))


def column_log_ratio(context: MetricContext, column: str) -> Mean:
    return Mean.of_targets(context.outcomes, np.log2(_ratios(context, column)))


def column_gap(context: MetricContext, column: str) -> Mean:
    return Mean.of_targets(context.outcomes, np.abs(np.log10(_ratios(context, column))))


def query_distance(context: MetricContext) -> Mean:
    pairs = np.column_stack([context.last_shown, context.lists[:, 0]])
    return Mean(beyond_accuracy.intra_list_diversity(context.vectors, pairs))


def query_target_distance(context: MetricContext) -> Mean:
    pairs = np.column_stack([context.last_shown[context.outcomes.owners], context.truth.items])
    return Mean.of_targets(context.outcomes, beyond_accuracy.intra_list_diversity(context.vectors, pairs))


def as_numbers(values: pd.Series, what: str) -> np.ndarray:
    """Floats, with NaN for a blank."""
    cells = values.astype(object).where(values.notna(), np.nan)
    try:
        return cells.to_numpy(dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold numbers ({error}). Choose a numeric column.") from None


def _within_history(context: MetricContext, worth: Callable[[np.ndarray], np.ndarray]) -> Mean:
    context.require_shown()
    outcomes = context.outcomes
    cuts = np.maximum(context.history_lengths + context.queries.lengths, 1)
    of_users = worth(np.where(outcomes.first_rank <= cuts, outcomes.first_rank, 0))
    of_targets = worth(np.where(outcomes.ranks <= cuts[outcomes.owners], outcomes.ranks, 0))
    return Mean(outcomes.where_defined(of_users)).with_targets(outcomes, of_targets)


def _mean_over_targets(context: MetricContext, values: np.ndarray, weights: np.ndarray) -> Mean:
    """All targets are pooled: normalising by user would cancel the weight of a user's only target."""
    outcomes = context.outcomes
    totals = outcomes.sum_by_user(weights)
    mean = Mean(ratio(outcomes.sum_by_user(values * weights), totals), totals)
    return mean.with_targets(outcomes, values, weights)


def whole_column(context: MetricContext, name: str) -> pd.Series:
    column = context.item_column(name, np.arange(len(context.catalogue)))
    if column.isna().all():
        raise MissingInput(f"the item column {name!r} is empty")
    return column


def _mixes(context: MetricContext, k: int, column: str) -> tuple:
    """Return the mix of categories in the queries' histories and in their lists."""
    memberships = categories.memberships(whole_column(context, column))
    recommended = beyond_accuracy.as_matrix(context.top_k(k), len(context.catalogue))
    return categories.mix(context.query_histories, memberships), categories.mix(recommended, memberships)


def _top_items_and_targets(
    context: MetricContext, per_item: np.ndarray, *, absent: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each target, the entry of its user's first recommendation and its own."""
    first = context.lists[context.outcomes.owners, 0]
    recommended = per_item.take(first, axis=0, mode="clip")
    recommended[~beyond_accuracy.in_catalogue(first, len(per_item))] = absent
    return recommended, per_item[context.truth.items]


def _ratios(context: MetricContext, column: str) -> np.ndarray:
    numbers = as_numbers(whole_column(context, column), f"item.{column}")
    usable = np.where(np.isfinite(numbers) & (numbers > 0), numbers, np.nan)
    recommended, targets = _top_items_and_targets(context, usable, absent=np.nan)
    return recommended / targets
