"""What a worker does for a fold: all of it, or with shards, training, each shard, and the merging."""

import os
import pickle
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from evalrs.data.dataset import Dataset
from evalrs.errors import ModelError
from evalrs.executors.packing import Packed, Unpacked, pack
from evalrs.io.files import working_in
from evalrs.io.progress import RunProgress
from evalrs.lists.queries import Queries
from evalrs.lists.ranked import Lists, merged
from evalrs.models.copying import ModelSource, is_builder
from evalrs.models.endpoint import refuse_many_failures
from evalrs.results.record import FoldRecord
from evalrs.runs.fold import (
    Failure,
    Fitted,
    Plan,
    PreparedFold,
    ask_for_lists,
    assess_model,
    run_fold,
    train_model,
)
from evalrs.runs.provenance import versions
from evalrs.runs.training import GlobalRandomness, Training
from evalrs.splits.built_in import fold_of
from evalrs.splits.split import Fold

Copies = Packed | Unpacked
Shard = tuple[Lists, float]  # some users' lists, and the seconds that they took


@dataclass(frozen=True)
class Finished:
    """A tested fold, as a worker returns it."""

    fold: FoldRecord
    fitted: Fitted
    versions: dict[str, str] = field(default_factory=versions)
    model: Copies | None = None  # if the user asked for it


@dataclass(frozen=True)
class TrainedModel:
    """A trained model, as it goes to the workers that predict its shards."""

    model: Copies
    randomness: GlobalRandomness  # a model may seed these in `train`, and draw from them in `predict`
    queries: Queries
    fitted: Fitted
    versions: dict[str, str] = field(default_factory=versions)


class PreparedFolds:
    """Makes folds, and keeps the last one for the next model. Each worker has its own. All runs have one split."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self._last: dict[tuple[int, int], PreparedFold] = {}
        self._ahead: dict[tuple[int, int], Future[Fold]] = {}

    def of(self, plan: Plan, number: int) -> PreparedFold:
        key = (plan.seed, number)
        if key not in self._last:
            self._last.clear()
            ahead = self._ahead.pop(key, None)
            fold = ahead.result() if ahead else fold_of(plan.split, self.dataset, number, plan.seed)
            self._last[key] = PreparedFold(fold, plan.limit)
        return self._last[key]

    def prepare(self, plan: Plan, number: int, thread: ThreadPoolExecutor) -> None:
        """Start to make a fold in the background. Call it only when no model will be timed until `of` takes it."""

        def make() -> Fold:
            fold = fold_of(plan.split, self.dataset, number, plan.seed)
            fold._make_train_ahead()
            return fold

        key = (plan.seed, number)
        if key not in self._last and not self._ahead:
            self._ahead[key] = thread.submit(make)


@dataclass(frozen=True)
class LocalJob:
    """A run's plan and models, for tasks in the user's own process."""

    plan: Plan
    source: ModelSource

    def open(self, dataset: Dataset, *, is_last: bool = False) -> tuple[Plan, Callable[[], Any]]:
        return self.plan, partial(self.source.for_fold, is_last=is_last)

    def spare(self, dataset: Dataset) -> Any:
        return self.source.fresh()

    def handed_on(self, model: Any, dataset: Dataset) -> Copies:
        return Unpacked(model)


@dataclass(frozen=True)
class PackedJob:
    """The same for workers. Each unpacking gives the plan and a new untrained model, or its builder."""

    packed: Packed

    def open(self, dataset: Dataset, *, is_last: bool = False) -> tuple[Plan, Callable[[], Any]]:
        plan, model = self.packed.copy(parts_of(dataset))
        return plan, model if is_builder(model) else lambda: model

    def spare(self, dataset: Dataset) -> Any:
        return self.open(dataset)[1]()

    def handed_on(self, model: Any, dataset: Dataset) -> Copies:
        return pack(model, parts_of(dataset))


Job = LocalJob | PackedJob


@dataclass(frozen=True)
class FoldOptions:
    """What differs from one fold of a run to the next."""

    number: int
    training: Training | None
    is_last: bool
    keeps_model: bool
    progress: RunProgress = field(default_factory=RunProgress)
    on_lists: Callable[[], None] = lambda: None


def whole_fold(prepared_folds: PreparedFolds, job: Job, turn: FoldOptions) -> Finished | Failure:
    """Train, predict and assess. In an experiment, a model's error is returned and not raised."""
    dataset = prepared_folds.dataset
    plan, get_model = job.open(dataset, is_last=turn.is_last)
    plan = replace(plan, training=turn.training)
    prepared = prepared_folds.of(plan, turn.number)
    get_spare = partial(job.spare, dataset)
    try:
        record, fitted, model = run_fold(
            plan, prepared, get_model, get_spare=get_spare, progress=turn.progress, on_lists=turn.on_lists
        )
    except ModelError as error:
        if turn.training is None:
            raise
        return Failure.of(error)
    kept = (
        _handed_on(model, job, dataset, "keep_models", plan.place(turn.number)) if turn.keeps_model else None
    )
    return Finished(record, fitted, model=kept)


def train_for_shards(prepared_folds: PreparedFolds, job: Job, turn: FoldOptions) -> TrainedModel:
    dataset = prepared_folds.dataset
    plan, _ = job.open(dataset)
    prepared = prepared_folds.of(plan, turn.number)
    turn.progress.step(f"{plan.place(turn.number)}: training")
    with dataset._guarded(), working_in(os.curdir):
        model, fitted = train_model(plan, prepared.fold, partial(job.spare, dataset))
    randomness = GlobalRandomness()
    copies = _handed_on(model, job, dataset, "shards", plan.place(turn.number))
    return TrainedModel(copies, randomness, prepared.queries, fitted)


def _handed_on(model: Any, job: Job, dataset: Dataset, option: str, place: str) -> Copies:
    try:
        copies = job.handed_on(model, dataset)
        if option == "shards" and isinstance(copies, Unpacked):
            copies.copy(parts_of(dataset))
    except (TypeError, pickle.PicklingError) as error:
        raise ModelError(
            f"{place}: with {option}, the trained model must be copied, and it cannot be ({error}). "
            f"Run without {option}."
        ) from error
    return copies


def one_shard(prepared_folds: PreparedFolds, trained: TrainedModel, rows: np.ndarray, place: str) -> Shard:
    dataset = prepared_folds.dataset
    model = trained.model.copy(parts_of(dataset))
    queries = trained.queries
    trained.randomness.restore()
    with dataset._guarded():
        return ask_for_lists(model, queries[rows], dataset, place, of_fold=queries.ids)


def merge_shards(
    prepared_folds: PreparedFolds, job: Job, trained: TrainedModel, number: int, shards: Sequence[Shard]
) -> Finished:
    """Join the shards' lists, and test the fold."""
    dataset = prepared_folds.dataset
    plan, _ = job.open(dataset)
    parts, seconds = zip(*shards, strict=True)
    predictions = merged(parts, len(dataset.tables.item_ids), shard_rows(trained.queries, len(parts)))
    predictions.faults["surplus_users"] = max(part.faults.get("surplus_users", 0) for part in parts)
    if predictions.failed is not None:  # each shard knew only its own failures
        refuse_many_failures(int(predictions.failed.sum()), len(predictions.failed))
    if predictions.faults["missing_users"] == len(predictions.codes):
        raise ModelError(
            f"{plan.place(number)}: predict returned no rows for any shard. Return a row for each user."
        )
    model = trained.model.copy(parts_of(dataset)) if any(test.needs_model for test in plan.tests) else None
    prepared = prepared_folds.of(plan, number)
    fitted = trained.fitted
    with dataset._guarded():
        record = assess_model(plan, prepared, predictions, model, partial(job.spare, dataset))
    record.train_seconds = fitted.seconds
    record.predict_seconds = sum(seconds)
    record.choices = fitted.choices
    return Finished(record, fitted, {**versions(), **trained.versions})


def shard_rows(queries: Queries, shards: int) -> list[np.ndarray]:
    """Each shard takes whole users, or other units."""
    distinct, units = np.unique(queries.units, return_inverse=True)
    shards = min(shards, len(distinct))
    bounds = pairwise(len(distinct) * number // shards for number in range(shards + 1))
    return [np.flatnonzero((first <= units) & (units < stop)) for first, stop in bounds]


def parts_of(dataset: Dataset) -> list[Any]:
    """What a model may hold of the dataset. A worker has these already, so they are not sent with a model."""
    return [dataset, dataset.tables]
