"""A fold's users in shards: each is predicted and scored on its own, and their tables are merged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.dataset import Dataset
from evalrs.data.vectors import ItemVectors
from evalrs.errors import ModelError
from evalrs.metrics.measures import Mean, Measure
from evalrs.metrics.outcomes import Truth
from evalrs.metrics.predictions import PAD, Predictions
from evalrs.runs.fold_run import aligned, ask_for_lists
from evalrs.suites.challenge import CHALLENGE_TESTS
from evalrs.suites.evidence import Evidence
from evalrs.suites.rectest import RecTest
from evalrs.suites.running import run_tests

# A user's value in these depends on nobody else. The rest need the whole fold, and run on the merged lists.
_BY_USER = ("HIT_RATE", "MRR", "BEING_LESS_WRONG", "LATENT_DIVERSITY")


@dataclass(frozen=True)
class Shard:
    predictions: Predictions
    values: dict[str, np.ndarray]  # test -> a value for each user
    predict_seconds: float


def shard_bounds(n_users: int, shards: int) -> list[tuple[int, int]]:
    shards = min(shards, n_users)
    return list(pairwise(n_users * number // shards for number in range(shards + 1)))


def score_shard(
    model: Any,
    dataset: Dataset,
    fold_truth: Truth,
    bounds: tuple[int, int],
    *,
    vectors: ItemVectors | None,
    seed: int,
    place: str,
) -> Shard:
    truth = _part(fold_truth, *bounds)
    lists, seconds = ask_for_lists(model, truth.users, place)
    if isinstance(lists, pd.DataFrame) and not len(lists):  # the model may know none of so few users
        blank = np.full((len(truth.users), 1), PAD, dtype=np.int32)
        predictions = Predictions(blank, dataset.tables.item_ids.values[:0], {"missing_users": len(blank)})
    else:
        predictions = aligned(lists, truth.users, dataset, place)
    if predictions.faults.get("surplus_users"):  # those of another shard are no surplus to the fold
        of_fold = aligned(lists, fold_truth.users, dataset, place)
        predictions.faults["surplus_users"] = of_fold.faults["surplus_users"]
    evidence = Evidence(truth, predictions, dataset.tables.item_ids.values, seed)
    if vectors is not None:
        evidence.vectors = vectors
    measures, _, _ = run_tests([test for test in CHALLENGE_TESTS if test.name in _BY_USER], evidence)
    values = {name: measure.values for name, measure in measures.items() if isinstance(measure, Mean)}
    return Shard(predictions, values, seconds)


def merge_predictions(shards: Sequence[Shard], n_items: int, place: str) -> Predictions:
    """What `align` would have given for all the users at once."""
    parts = [shard.predictions for shard in shards]
    strays = [part.unknown_ids for part in parts if len(part.unknown_ids)]
    unknown = np.unique(np.concatenate(strays)) if strays else parts[0].unknown_ids
    shape = sum(len(part.codes) for part in parts), max(part.codes.shape[1] for part in parts)
    codes, start = np.full(shape, PAD, dtype=np.int32), 0
    for part in parts:
        block = codes[start : start + len(part.codes), : part.codes.shape[1]]
        block[:] = part.codes
        stray = block >= n_items
        block[stray] = n_items + np.searchsorted(unknown, part.unknown_ids)[block[stray] - n_items]
        start += len(block)
    ways: dict[str, Any] = {
        "missing_users": sum,
        "surplus_users": max,
        "unknown_items": sum,
        "unordered_columns": max,
    }
    faults = {name: way([part.faults.get(name, 0) for part in parts]) for name, way in ways.items()}
    if faults["missing_users"] == len(codes):
        raise ModelError(f"{place}: predict returned no rows for any shard. Return a row for each user.")
    return Predictions(codes, unknown, faults)


def with_merged_values(tests: Sequence[RecTest], shards: Sequence[Shard]) -> list[RecTest]:
    """The tests, of which those that the shards scored only hand over their values."""
    return [
        replace(test, run=partial(_merged, test.name, shards)) if test.name in shards[0].values else test
        for test in tests
    ]


def _merged(name: str, shards: Sequence[Shard], evidence: Evidence) -> Measure:
    return Mean(np.concatenate([shard.values[name] for shard in shards]))


def _part(truth: Truth, start: int, stop: int) -> Truth:
    targets = slice(truth.starts[start], truth.starts[stop])
    gains = None if truth.gains is None else truth.gains[targets]
    starts = truth.starts[start : stop + 1] - targets.start
    return Truth(truth.users[start:stop], starts, truth.items[targets], gains)
