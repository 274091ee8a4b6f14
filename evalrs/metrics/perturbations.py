"""How much of a list stays when what its query shows is changed. The model is asked again, and not retrained.

Chia et al., "Beyond NDCG: behavioral testing of recommender systems with RecList", 2022.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from evalrs.data.codes import ABSENT, ranges
from evalrs.errors import MissingInput
from evalrs.ingest.lists.asking import lists_for
from evalrs.lists.outcomes import owners_of
from evalrs.lists.queries import Queries
from evalrs.lists.ranked import Lists, merged
from evalrs.metrics.beyond_accuracy import distinct_items, overlap
from evalrs.metrics.labels import starts_of
from evalrs.metrics.list_tests import whole_column
from evalrs.metrics.measures import Mean
from evalrs.metrics.metric_context import MetricContext
from evalrs.seeds import generator

MAX_ASKED = (
    20_000  # of more queries a sample is asked, so that a default suite does not treble a model's time
)


def swap_overlap(context: MetricContext, k: int, column: str) -> Mean:
    """The last item shown gives way to another train item with its value. A query without one is left out."""
    if (key := ("swapped", column)) not in context.memo:
        random = generator(context.seed, "swap", context.fold.number)
        others = _others_alike(context, whole_column(context, column), random)
        if (others == ABSENT).all():
            raise MissingInput(f"no item that is shown last shares its {column} with another train item")
        rows = _sample(others != ABSENT, random)
        queries = _unshared(context.queries[rows])
        queries.shown[queries.stops - 1] = others[rows]
        context.memo[key] = rows, _lists(context, queries)
    return _overlap(context, k, *context.memo[key])


def shuffle_overlap(context: MetricContext, k: int) -> Mean:
    """The order always changes. A query that shows only one item, however often, is left out."""
    if "shuffled" not in context.memo:
        queries = context.queries
        random = generator(context.seed, "shuffle", context.fold.number)
        changes = np.append(0, np.cumsum(np.diff(queries.shown, prepend=ABSENT) != 0))
        varied = changes[queries.stops] > changes[np.minimum(queries.starts + 1, queries.stops)]
        if not varied.any():
            raise MissingInput("no query shows two different items")
        rows = _sample(varied, random)
        context.memo["shuffled"] = rows, _lists(context, _shuffled(_unshared(queries[rows]), random))
    return _overlap(context, k, *context.memo["shuffled"])


def _others_alike(context: MetricContext, values: pd.Series, random: np.random.Generator) -> np.ndarray:
    """Draw for each query another train item with the value of the last item shown, or ABSENT."""
    last = context.last_shown
    groups = pd.factorize(values.astype(str).where(values.notna()).replace("", None))[0]
    known = np.flatnonzero((context.popularity > 0) & (groups >= 0))
    known = known[np.argsort(groups[known], kind="stable")]
    first, end = (np.searchsorted(groups[known], groups, side=side)[last] for side in ("left", "right"))
    places = np.full(len(groups), len(known))
    places[known] = np.arange(len(known))
    choices = np.where(last == ABSENT, 0, end - first - (places[last] < end))
    drawn = first + random.integers(np.maximum(choices, 1))
    return np.append(known, [ABSENT])[np.where(choices > 0, drawn + (drawn >= places[last]), -1)]


def _sample(usable: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Draw the queries to change. The draw does not depend on the model, so that runs on the same folds can be paired."""
    rows = np.flatnonzero(usable)
    return np.sort(random.choice(rows, min(len(rows), MAX_ASKED), replace=False))


def _unshared(queries: Queries) -> Queries:
    """Give each query its own run of `shown`, so that one can be changed alone."""
    shown = queries.shown[ranges(queries.starts, queries.lengths)]
    ends = starts_of(queries.lengths)
    return replace(queries, shown=shown, starts=ends[:-1], stops=ends[1:])


def _shuffled(queries: Queries, random: np.random.Generator) -> Queries:
    shown = queries.shown
    owners = owners_of(starts_of(queries.lengths))
    mixed = shown[np.lexsort((random.random(len(shown)), owners))]
    turned = np.roll(shown, 1)
    turned[queries.starts] = shown[queries.stops - 1]
    moved = np.logical_or.reduceat(mixed != shown, queries.starts)
    return replace(queries, shown=np.where(moved[owners], mixed, turned))


def _lists(context: MetricContext, queries: Queries) -> Lists:
    batches = [np.arange(len(queries))]
    if queries.unit == "item":  # its id is its item's, and a model may read either. No call has an id twice.
        items = queries.last_shown
        order = np.argsort(queries.last_shown, kind="stable")
        turns = pd.Series(items).groupby(items).cumcount().to_numpy()
        queries = replace(queries, ids=context.catalogue[items], units=context.catalogue[items])
        batches = list(replace(queries, rounds=turns).calls(order))
    predict = context.model.predict
    tables = context.dataset.tables
    parts = [lists_for(predict, queries[rows], tables, of_fold=queries.ids[rows]) for rows in batches]
    return merged(parts, len(context.catalogue), batches)


def _overlap(context: MetricContext, k: int, rows: np.ndarray, again: Lists) -> Mean:
    first = Lists(context.lists[rows], context.predictions.unknown_ids)
    both = distinct_items(merged([first, again], len(context.catalogue)).codes, k)
    values = np.full(len(context.lists), np.nan)
    values[rows] = overlap(*np.split(both, 2))
    return Mean(values)
