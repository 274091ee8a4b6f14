"""What popular, random and perfect lists would score on a fold, worked out with no model and no lists."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from evalrs.data.codes import ABSENT, totals
from evalrs.lists.outcomes import Outcomes, owners_of
from evalrs.lists.queries import Queries
from evalrs.metrics.accuracy import Metric, ideal_gain
from evalrs.metrics.metric_context import MetricContext
from evalrs.splits.split import is_relevant, places

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_BLOCK_CELLS = 1 << 21


@dataclass(frozen=True)
class _PopularRanks:
    """A query is offered its candidates, or else the train items. It may list those that the baselines do not bar."""

    offered: np.ndarray  # for each target
    allowed: np.ndarray  # for each target
    ranks: np.ndarray  # of each target in the popular list; 0 if it is too far down to count
    sizes: np.ndarray  # the items that each query may list


def reference_scores_of(context: MetricContext, metrics: Collection[Metric]) -> dict[str, dict[str, float]]:
    """Return the `best`, `popular` and `random` value of each metric, by its name."""
    if not metrics:
        return {}
    outcomes = context.outcomes
    standing = _standing(context, max(metric.depth for metric in metrics))
    best = _best(outcomes, standing.offered)
    popular = replace(outcomes, ranks=standing.ranks)
    found = {}
    for metric in metrics:
        values = {"best": metric.per_user(best)}
        if not context.queries.unseen:  # what a query shows may be barred
            values["popular"] = metric.per_user(popular)
            by_chance = expected_by_chance(metric, outcomes, standing.allowed, standing.sizes)
            values["random"] = outcomes.where_defined(by_chance)
        found[metric.name] = {name: float(np.nanmean(each)) for name, each in values.items()}
    return found


def expected_by_chance(metric: Metric, truth: Outcomes, allowed: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each query's exact mean over all orders of its `sizes` items, among which are the `allowed` targets."""
    k = metric.depth
    due = truth.sum_by_user(allowed)
    size = np.maximum(sizes, 1)
    length = np.minimum(sizes, k)
    n_targets = np.maximum(truth.n_targets, 1)
    ranks = np.arange(1.0, length.max() + 1)

    def up_to_length(terms: np.ndarray) -> np.ndarray:
        return np.append(0, np.cumsum(terms))[length]

    if metric.family in ("P", "R"):
        return due * length / size / (k if metric.family == "P" else n_targets)
    if metric.family == "nDCG":
        gain = due if truth.gains is None else truth.sum_by_user(truth.gains * allowed)
        ideal = ideal_gain(truth, k)
        return gain / size * up_to_length(1 / np.log2(ranks + 1)) / np.where(ideal > 0, ideal, 1)
    if metric.family in ("AP", "AP_capped"):
        # A hit at rank r adds 1 / r for itself, and as much for each hit above it.
        harmonic = up_to_length(1 / ranks)
        both = due * (due - 1) / (size * np.maximum(size - 1, 1))
        summed = due / size * harmonic + both * (length - harmonic)
        return summed / (n_targets if metric.family == "AP" else np.minimum(n_targets, k))
    worth = {"HR": np.ones(len(ranks)), "MRR": 1 / ranks}[metric.family]
    kinds, of_query = np.unique((size.astype(np.int64) << 32) + due.astype(np.int64), return_inverse=True)
    size, due = np.divmod(kinds, 1 << 32)
    total = np.zeros(len(kinds))
    none_yet = np.ones(len(kinds))
    for above, value in enumerate(worth):
        first_here = none_yet * np.minimum(due / np.maximum(size - above, 1), 1)
        total += value * first_here
        none_yet -= first_here
    return total[of_query]


def _best(outcomes: Outcomes, offered: np.ndarray) -> Outcomes:
    order = np.flatnonzero(offered)
    if outcomes.gains is not None:
        order = order[np.lexsort((-outcomes.gains[order], outcomes.owners[order]))]
    ranks = np.zeros(len(offered), dtype=np.int32)
    ranks[order] = places(outcomes.owners[order]) + 1
    return replace(outcomes, ranks=ranks)


def _standing(context: MetricContext, depth: int) -> _PopularRanks:
    """A target's rank is its place among the items on offer, less the barred items above it."""
    truth = context.truth
    parts = []
    place, n_train = _popular_places(context)
    for rows, queries, barred in _blocks(context):
        starts = truth.starts[rows.start : rows.stop + 1]
        owners = owners_of(starts)
        items = truth.items[starts[0] : starts[-1]]
        if queries.candidates is None:
            offered = place[items] < n_train
            above = place[items]
            sizes = np.full(len(queries), n_train)
            if len(queries.shown):  # what a user had is a train item in any case
                barred.data = place[barred.indices] < n_train
                barred.eliminate_zeros()
        else:
            among, lengths, lists = queries.candidates.distinct()
            keys = np.sort(_keys(np.repeat(np.arange(len(lengths)), lengths), place[among]))
            offered, above = _look_up(keys, lists[owners], place[items])
            barred.data = _look_up(keys, lists[owners_of(barred.indptr)], place[barred.indices])[0]
            barred.eliminate_zeros()
            sizes = lengths[lists]
        n_barred = np.diff(barred.indptr)
        allowed = offered.copy()
        if len(items):
            allowed &= ~np.asarray(barred[owners, items], dtype=bool).ravel()
        near = np.flatnonzero(allowed & (above < depth + n_barred[owners]))
        whose, of_near = np.unique(owners[near], return_inverse=True)
        theirs = barred[whose]
        high = place[theirs.indices] < place[items[near]].max(initial=0)
        keys = np.sort(_keys(owners_of(theirs.indptr)[high], place[theirs.indices[high]]))
        ranks = np.zeros(len(items), dtype=np.int32)
        ranks[near] = 1 + above[near] - _look_up(keys, of_near, place[items[near]])[1]
        parts.append((offered, allowed, ranks, sizes - n_barred))
    return _PopularRanks(*map(np.concatenate, zip(*parts, strict=True)))


def _keys(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return (rows.astype(np.int64) << 32) + columns


def _look_up(keys: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each cell is among the ascending `keys`, and how many of those come before it in its row."""
    at = np.searchsorted(keys, wanted := _keys(rows, columns))
    return np.append(keys, -1)[at] == wanted, at - np.searchsorted(keys, wanted - columns)


def _popular_places(context: MetricContext) -> tuple[np.ndarray, int]:
    """Each item code's place in the order of `models.Popular`, and how many are train items. The others follow by id."""
    fold = context.fold
    ids = context.catalogue
    users = totals(fold.train_item_codes, len(ids)) if fold.dataset.columns.totals else context.popularity
    in_train = users > 0
    if fold.dataset.columns.relevance:
        liked = is_relevant(fold.dataset, fold.train_rows)
        pairs = np.sort(_keys(fold.train_item_codes[liked], fold.train_user_codes[liked]))
        users = totals(pairs[np.diff(pairs, prepend=-1) != 0] >> 32, len(ids))
    known = np.flatnonzero(in_train)
    others = np.flatnonzero(~in_train)
    if (among := context.queries.candidates) and len(among.unknown_ids):
        others = np.append(others, len(ids) + np.arange(len(among.unknown_ids)))
        others = others[np.argsort(np.append(ids, among.unknown_ids)[others], kind="stable")]
    order = np.append(known[np.argsort(-users[known], kind="stable")], others)
    place = np.empty(len(order), dtype=np.int32)
    place[order] = np.arange(len(order))
    return place, len(known)


def _blocks(context: MetricContext) -> Iterator[tuple[slice, Queries, "csr_matrix"]]:
    """Yield some queries at a time, with a cell for each item that a baseline leaves out of their lists."""
    from scipy.sparse import csr_matrix

    queries = context.queries
    n_items = len(context.catalogue)
    repeats = queries.may_repeat
    if repeats or (queries.users == ABSENT).any():
        seen = csr_matrix((1, n_items), dtype=bool)
        users = np.zeros(len(queries), dtype=np.intp)
    else:
        seen, users = _seen(context)
    bars_shown = len(queries.shown) and not queries.attrs.get("shown_repeats", repeats)
    cost = np.diff(seen.indptr)[users] + queries.lengths * bool(bars_shown)
    if among := queries.candidates:
        cost = cost + among.lengths // np.bincount(among.lists)[among.lists]
    for first, stop in pairwise(
        [0, *np.flatnonzero(np.diff(np.cumsum(cost) // _BLOCK_CELLS)) + 1, len(cost)]
    ):
        some = queries[first:stop]
        barred = seen[users[first:stop]]
        if bars_shown:
            (shown := some.matrix(n_items)).sum_duplicates()
            barred = barred + shown
        yield slice(first, stop), some, barred


def _seen(context: MetricContext) -> tuple["csr_matrix", np.ndarray]:
    """Users by items, and each query's row. Rows that are by user, with no pair twice, are that matrix already."""
    from scipy.sparse import csr_matrix

    fold = context.fold
    users = context.queries.users
    if not fold.dataset.columns.totals or np.bincount(fold.train_segments.users, minlength=1).max() > 1:
        return context.histories, users
    segments = fold.train_segments
    items = fold.train_item_codes
    rows = np.full(len(fold.dataset.tables.user_ids), len(segments.users))  # an empty one, for cold users
    rows[segments.users] = np.arange(len(segments.users))
    starts = np.append(segments.starts, [len(items)] * 2)
    shape = (len(starts) - 1, len(context.catalogue))
    return csr_matrix((np.ones(len(items), dtype=bool), items, starts), shape=shape), rows[users]
