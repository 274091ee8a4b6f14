"""Whether a model gives the same answer twice."""

from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.columns import USER
from evalrs.errors import InputError, MissingInput
from evalrs.metrics.exposure import distinct_picks, overlap
from evalrs.metrics.measures import Consistency, Mean
from evalrs.metrics.predictions import PAD, align
from evalrs.seeds import generator
from evalrs.suites.evidence import Evidence
from evalrs.suites.rectest import RecTest

BATCHES = 4
DROPPED_SHARE = 0.01


def consistency(evidence: Evidence, test: RecTest) -> Consistency:
    measure = test.run(evidence)
    if type(measure) is not Mean:
        raise InputError(f"{test.name} is not a mean over users. Choose a test that is, such as nDCG@10.")
    return Consistency(measure.values, measure.weights)


def order_invariance(evidence: Evidence, k: int) -> Mean:
    n_users = len(evidence.truth.users)
    order = generator(evidence.seed, "order", evidence.fold.number).permutation(n_users)
    if (order == np.arange(n_users)).all():
        order = order[::-1]
    return _share_unchanged(evidence, _ask(evidence, evidence.model, [order], k))


def batch_invariance(evidence: Evidence, k: int) -> Mean:
    n_users = len(evidence.truth.users)
    batches = np.array_split(np.arange(n_users), min(BATCHES, n_users))
    return _share_unchanged(evidence, _ask(evidence, evidence.model, batches, k))


def perturbation_overlap(evidence: Evidence, k: int) -> Mean:
    if evidence.retrain is None:
        raise MissingInput("it trains the model again, which a saved run cannot")
    if "perturbed" not in evidence.memo:  # one training serves every k
        evidence.memo["perturbed"] = evidence.retrain(evidence.dataset.events(_thinned_rows(evidence)))
    again = _ask(evidence, evidence.memo["perturbed"], [np.arange(len(evidence.truth.users))], k)
    return Mean(overlap(evidence.picks(k), distinct_picks(again, k)))


def _thinned_rows(evidence: Evidence) -> np.ndarray:
    """The train rows less a random 1%, and at least one. Each user keeps a row, and so stays known."""
    fold = evidence.fold
    random = generator(evidence.seed, "perturbation", fold.number)
    order = random.permutation(len(fold.train_rows))
    spare = order[pd.Series(fold.train_user_codes[order]).duplicated().to_numpy()]
    if not len(spare):
        raise MissingInput("no user has a second train row to drop")
    count = min(len(spare), max(1, round(DROPPED_SHARE * len(order))))
    return np.delete(fold.train_rows, random.choice(spare, count, replace=False))


def _ask(evidence: Evidence, model: Any, batches: list[np.ndarray], k: int) -> np.ndarray:
    """The model's first k picks for all test users, in the codes of the run's own lists."""
    users, items = evidence.truth.users, evidence.dataset.tables.item_ids
    lists = np.full((len(users), k), PAD, dtype=np.int32)
    for batch in batches:
        frame = model.predict(pd.DataFrame({USER: users[batch]}))
        rows = np.sort(batch)
        answer = align(frame, users[rows], items)
        codes = answer.codes[:, :k]
        # Each answer numbers the ids outside the catalogue in its own way.
        earlier = evidence.predictions.unknown_ids
        places = pd.Index(earlier, dtype=object).get_indexer(pd.Index(answer.unknown_ids, dtype=object))
        places = np.where(places < 0, len(earlier) + np.arange(len(places)), places)
        stray = codes >= len(items)
        codes[stray] = len(items) + places[codes[stray] - len(items)]
        lists[rows, : codes.shape[1]] = codes
    return lists


def _share_unchanged(evidence: Evidence, again: np.ndarray) -> Mean:
    first = evidence.lists[:, : again.shape[1]]
    same = (again[:, : first.shape[1]] == first).all(axis=1) & (again[:, first.shape[1] :] == PAD).all(axis=1)
    return Mean(same.astype(np.float64))
