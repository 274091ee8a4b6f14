"""Whether a model gives the same answer twice."""

from typing import Any

import numpy as np
import pandas as pd

from evalrs.errors import InputError, MissingInput
from evalrs.ingest.lists.asking import lists_for
from evalrs.lists.ranked import merged
from evalrs.metrics.beyond_accuracy import distinct_items, overlap
from evalrs.metrics.measures import Consistency, Mean, storable
from evalrs.metrics.metric_context import MetricContext
from evalrs.metrics.rectest import RecTest
from evalrs.seeds import generator

BATCHES = 4
DROPPED_SHARE = 0.01


def consistency(context: MetricContext, test: RecTest) -> Consistency:
    measure = storable(test.run(context))
    if type(measure) is not Mean:
        raise InputError(f"{test.name} is not a mean over users. Choose a test that is, such as nDCG@10.")
    return Consistency(measure.values, measure.weights)


def order_invariance(context: MetricContext, k: int) -> Mean:
    n_users = len(context.truth.ids)
    order = generator(context.seed, "order", context.fold.number).permutation(n_users)
    if (order == np.arange(n_users)).all():
        order = order[::-1]
    return _share_unchanged(*_ask(context, context.model, [order], k))


def batch_invariance(context: MetricContext, k: int) -> Mean:
    n_users = len(context.truth.ids)
    batches = np.array_split(np.arange(n_users), min(BATCHES, n_users))
    return _share_unchanged(*_ask(context, context.model, batches, k))


def perturbation_overlap(context: MetricContext, k: int) -> Mean:
    if context.retrain is None:
        raise MissingInput("it trains the model again, which saved runs and lists cannot")
    if "perturbed" not in context.memo:  # one training serves every k
        context.memo["perturbed"] = context.retrain(context.dataset.events(_thinned_rows(context)))
    both = _ask(context, context.memo["perturbed"], [np.arange(len(context.truth.ids))], k)
    return Mean(overlap(*(distinct_items(lists, k) for lists in both)))


def _thinned_rows(context: MetricContext) -> np.ndarray:
    """The train rows less a random 1%, and at least one. Each user keeps a row, and so stays known."""
    fold = context.fold
    random = generator(context.seed, "perturbation", fold.number)
    order = random.permutation(len(fold.train_rows))
    spare = order[pd.Series(fold.train_user_codes[order]).duplicated().to_numpy()]
    if not len(spare):
        raise MissingInput("no user has a second train row to drop")
    count = min(len(spare), max(1, round(DROPPED_SHARE * len(order))))
    return np.delete(fold.train_rows, random.choice(spare, count, replace=False))


def _ask(context: MetricContext, model: Any, batches: list[np.ndarray], k: int) -> list[np.ndarray]:
    """The run's first k recommendations and the model's, in the same codes.

    The batches follow each other in the users.
    """
    tables = context.dataset.tables
    queries = context.queries
    answers = [
        lists_for(model.predict, queries[np.sort(batch)], tables, order=np.argsort(np.argsort(batch)))
        for batch in batches
    ]
    return np.split(merged([context.predictions, *answers], len(tables.item_ids)).codes[:, :k], 2)


def _share_unchanged(first: np.ndarray, again: np.ndarray) -> Mean:
    return Mean((first == again).all(axis=1).astype(np.float64))
