"""The catalogue's tests of accuracy, exposure and behaviour. The formulas are in `evalrs.metrics`."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from evalrs.errors import InputError, MissingInput
from evalrs.metrics import beyond_accuracy, categories
from evalrs.metrics.accuracy import Metric
from evalrs.metrics.measures import Correlation, Mean, Pooled, ratio
from evalrs.metrics.metric_context import MetricContext


def accuracy(evidence: MetricContext, metric: Metric) -> Mean:
    return Mean(metric.per_user(evidence.outcomes))


def hit_rate_within_history(evidence: MetricContext) -> Mean:
    return _within_history(evidence, lambda ranks: (ranks > 0).astype(np.float64))


def mrr_within_history(evidence: MetricContext) -> Mean:
    return _within_history(evidence, lambda ranks: np.nan_to_num(ratio(1.0, ranks)))


def inverse_popularity_recall(evidence: MetricContext, k: int) -> Mean:
    weights = 1 / np.maximum(evidence.popularity[evidence.truth.items], 1)
    return _mean_over_targets(evidence, evidence.outcomes.found(k), weights)


def inverse_frequency_miss_rate(evidence: MetricContext, k: int) -> Mean:
    plays = evidence.plays(evidence.fold.train_item_codes, len(evidence.catalogue))
    weights = 1 / np.maximum(plays[evidence.truth.items], 1)
    return _mean_over_targets(evidence, ~evidence.outcomes.found(k), weights)


def cold_user_hit_rate(evidence: MetricContext, k: int, at_most: int) -> Mean:
    outcomes, cold = evidence.outcomes, evidence.history_lengths <= at_most
    found = np.where(cold[outcomes.owners], outcomes.found(k), np.nan)
    return Mean(outcomes.where_defined(np.where(cold, outcomes.hit(k), np.nan))).with_targets(outcomes, found)


def cold_item_hit_rate(evidence: MetricContext, k: int, at_most: int) -> Mean:
    cold = evidence.popularity[evidence.truth.items] <= at_most
    return _mean_over_targets(evidence, evidence.outcomes.found(k), cold.astype(np.float64))


def coverage(evidence: MetricContext, k: int) -> Pooled:
    return beyond_accuracy.coverage(evidence.picks(k), evidence.n_items, evidence.unit_codes)


def exposure_gini(evidence: MetricContext, k: int) -> Pooled:
    return beyond_accuracy.exposure_gini(evidence.picks(k), evidence.n_items, evidence.unit_codes)


def novelty(evidence: MetricContext, k: int) -> Mean:
    train_users = np.count_nonzero(np.diff(evidence.histories.indptr))
    surprise = beyond_accuracy.self_information(evidence.popularity, int(train_users))
    return Mean(beyond_accuracy.mean_over_picks(surprise, evidence.picks(k)))


def mean_popularity(evidence: MetricContext, k: int) -> Mean:
    return Mean(beyond_accuracy.mean_over_picks(evidence.popularity, evidence.picks(k)))


def long_tail_share(evidence: MetricContext, k: int) -> Mean:
    return Mean(
        beyond_accuracy.mean_over_picks(beyond_accuracy.is_long_tail(evidence.popularity), evidence.picks(k))
    )


def intra_list_diversity(evidence: MetricContext, k: int) -> Mean:
    return Mean(beyond_accuracy.intra_list_diversity(evidence.vectors, evidence.picks(k)))


def target_similarity(evidence: MetricContext, k: int) -> Mean:
    picks, outcomes = evidence.picks(k), evidence.outcomes
    cosines = beyond_accuracy.target_similarity(evidence.vectors, picks, evidence.truth.items, outcomes, k)
    return Mean.of_targets(outcomes, cosines)


def variety_agreement(evidence: MetricContext, k: int, column: str) -> Correlation:
    return Correlation(*map(categories.impurity, _mixes(evidence, k, column)))


def miscalibration(evidence: MetricContext, k: int, column: str) -> Mean:
    return Mean(categories.miscalibration(*_mixes(evidence, k, column)))


def taxonomy_distance(evidence: MetricContext, columns: Sequence[str]) -> Mean:
    paths = categories.tree_paths([whole_column(evidence, name) for name in columns])
    picks, targets = _first_picks_and_targets(evidence, paths, absent=-1)
    return Mean.of_targets(evidence.outcomes, categories.tree_distance(picks, targets))


def column_ratio(evidence: MetricContext, column: str) -> Mean:
    return Mean.of_targets(evidence.outcomes, _ratios(evidence, column))


def column_log_ratio(evidence: MetricContext, column: str) -> Mean:
    return Mean.of_targets(evidence.outcomes, np.log2(_ratios(evidence, column)))


def column_gap(evidence: MetricContext, column: str) -> Mean:
    return Mean.of_targets(evidence.outcomes, np.abs(np.log10(_ratios(evidence, column))))


def query_distance(evidence: MetricContext) -> Mean:
    pairs = np.column_stack([evidence.last_shown, evidence.lists[:, 0]])
    return Mean(beyond_accuracy.intra_list_diversity(evidence.vectors, pairs))


def query_target_distance(evidence: MetricContext) -> Mean:
    pairs = np.column_stack([evidence.last_shown[evidence.outcomes.owners], evidence.truth.items])
    return Mean.of_targets(evidence.outcomes, beyond_accuracy.intra_list_diversity(evidence.vectors, pairs))


def as_numbers(values: pd.Series, what: str) -> np.ndarray:
    """Floats, with NaN for a blank."""
    cells = values.astype(object).where(values.notna(), np.nan)
    try:
        return cells.to_numpy(dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold numbers ({error}). Choose a numeric column.") from None


def _within_history(evidence: MetricContext, worth: Callable[[np.ndarray], np.ndarray]) -> Mean:
    evidence.require_shown()
    outcomes, cuts = evidence.outcomes, np.maximum(evidence.history_lengths + evidence.queries.lengths, 1)
    of_users = worth(np.where(outcomes.first_rank <= cuts, outcomes.first_rank, 0))
    of_targets = worth(np.where(outcomes.ranks <= cuts[outcomes.owners], outcomes.ranks, 0))
    return Mean(outcomes.where_defined(of_users)).with_targets(outcomes, of_targets)


def _mean_over_targets(evidence: MetricContext, values: np.ndarray, weights: np.ndarray) -> Mean:
    """All targets are pooled: normalising by user would cancel the weight of a user's only target."""
    outcomes = evidence.outcomes
    totals = outcomes.sum_by_user(weights)
    mean = Mean(ratio(outcomes.sum_by_user(values * weights), totals), totals)
    return mean.with_targets(outcomes, values, weights)


def whole_column(evidence: MetricContext, name: str) -> pd.Series:
    column = evidence.item_column(name, np.arange(len(evidence.catalogue)))
    if column.isna().all():
        raise MissingInput(f"the item column {name!r} is empty")
    return column


def _mixes(evidence: MetricContext, k: int, column: str) -> tuple:
    """Those of the queries' histories and of their lists."""
    memberships = categories.memberships(whole_column(evidence, column))
    picks = beyond_accuracy.as_matrix(evidence.picks(k), len(evidence.catalogue))
    return categories.mix(evidence.query_histories, memberships), categories.mix(picks, memberships)


def _first_picks_and_targets(
    evidence: MetricContext, per_item: np.ndarray, *, absent: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each target, the entry of its user's first pick, and its own."""
    first = evidence.lists[evidence.outcomes.owners, 0]
    picks = per_item.take(first, axis=0, mode="clip")
    picks[~beyond_accuracy.in_catalogue(first, len(per_item))] = absent
    return picks, per_item[evidence.truth.items]


def _ratios(evidence: MetricContext, column: str) -> np.ndarray:
    numbers = as_numbers(whole_column(evidence, column), f"item.{column}")
    usable = np.where(np.isfinite(numbers) & (numbers > 0), numbers, np.nan)
    picks, targets = _first_picks_and_targets(evidence, usable, absent=np.nan)
    return picks / targets
