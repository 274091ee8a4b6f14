"""From one fold's lists to its record. No model is needed."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.columns import USER
from evalrs.errors import InputError, MissingInput
from evalrs.metrics.behaviour import count_missing_vectors
from evalrs.metrics.faults import count_heard, count_list_faults
from evalrs.metrics.outcomes import Truth
from evalrs.metrics.predictions import Predictions
from evalrs.results.record import FoldRecord
from evalrs.runs.samples import sample_users
from evalrs.splits.fold import Fold
from evalrs.suites.challenge import K
from evalrs.suites.evidence import Evidence
from evalrs.suites.rectest import RecTest
from evalrs.suites.running import run_tests


def truth_of(fold: Fold, limit: int = 0) -> Truth:
    """The fold's targets. A `limit` keeps the users that pandas' `sample(n=limit, random_state=0)` would."""
    dataset, rows = fold.dataset, fold.test_rows
    if limit:
        codes = dataset.tables.user_codes.take(rows)
        users = np.unique(codes)
        rows = rows[np.isin(codes, users[np.random.RandomState(0).permutation(len(users))[:limit]])]
    gains = dataset.column(dataset.columns.relevance, rows) if dataset.columns.relevance else None
    truth = Truth.from_rows(dataset.column(USER, rows), dataset.tables.item_codes.take(rows), gains)
    if not len(truth.users):
        raise InputError(
            f"Fold {fold.number + 1} of {dataset.name} holds out nothing relevant. Choose another split."
        )
    return truth


def assess(
    fold: Fold,
    truth: Truth,
    predictions: Predictions,
    tests: Iterable[RecTest],
    *,
    seed: int,
    model: Any = None,
    retrain: Callable[[pd.DataFrame], Any] | None = None,
) -> FoldRecord:
    evidence = Evidence(truth, predictions, fold.dataset.tables.item_ids.values, seed, fold, model, retrain)
    measures, failed, skipped = run_tests(tests, evidence)
    record = FoldRecord(
        number=fold.number,
        test_users=len(truth.users),
        train_rows=len(fold.train_rows),
        measures=measures,
        failed=failed,
        skipped=skipped,
        faults=_faults(evidence),
        users=truth.users,
        outcomes=evidence.outcomes,
        targets=truth.items,
        predictions=predictions,
        history_lengths=evidence.history_lengths,
        target_popularity=evidence.item_rows[truth.items],
        samples=sample_users(evidence),
    )
    evidence.memo.clear()  # a RecList in it points back at the evidence, and holds a copy of the train rows
    return record


def _faults(evidence: Evidence) -> dict[str, int]:
    fold, lists, items = evidence.fold, evidence.lists[:, :K], evidence.dataset.tables.item_ids
    zero_code = int(items.codes(np.zeros(1, dtype=np.int64))[0]) if items.are_integers else -1
    faults = {**evidence.predictions.faults, **count_list_faults(lists, k=K, zero_code=zero_code)}
    faults["short_lists"] -= faults.get("missing_users", 0)
    faults["heard_items"] = count_heard(
        lists, evidence.user_codes, fold.train_user_codes, fold.train_item_codes
    )
    with suppress(MissingInput):
        faults.update(count_missing_vectors(evidence.vectors, lists, evidence.truth.items))
    return {name: count for name, count in faults.items() if count}
