"""What a worker does for a fold: all of it, or with shards, training, each shard, and the merging."""

import pickle
import random
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from evalrs.data.dataset import Dataset
from evalrs.data.vectors import ItemVectors
from evalrs.errors import MissingInput, ModelError
from evalrs.executors.packing import Packed, Unpacked, pack
from evalrs.metrics.outcomes import Truth
from evalrs.metrics.predictions import Predictions
from evalrs.results.record import FoldRecord
from evalrs.runs.assess import assess, truth_of
from evalrs.runs.fold_run import Plan, choices_of, run_fold, train_model, train_spare
from evalrs.runs.fresh import ModelSource
from evalrs.runs.provenance import versions
from evalrs.runs.shards import Shard, merge_predictions, score_shard, with_merged_values
from evalrs.runs.sharing import parts_of
from evalrs.splits.challenge import private_frames
from evalrs.splits.fold import Fold
from evalrs.suites.challenge import CHALLENGE_TESTS
from evalrs.suites.evidence import Evidence

Copies = Packed | Unpacked


@dataclass(frozen=True)
class Finished:
    fold: FoldRecord
    model_name: str
    versions: dict[str, str] = field(default_factory=versions)


class _GlobalRandomness:
    """A model may seed these generators in `train` and draw from them in `predict`, in another process."""

    def __init__(self) -> None:
        self._python, self._numpy = random.getstate(), np.random.get_state()
        self._torch = sys.modules["torch"].get_rng_state().tolist() if "torch" in sys.modules else None

    def restore(self) -> None:
        random.setstate(self._python)
        np.random.set_state(self._numpy)
        if self._torch and (torch := sys.modules.get("torch")):
            torch.set_rng_state(torch.ByteTensor(self._torch))


@dataclass(frozen=True)
class Trained:
    model: Copies
    randomness: _GlobalRandomness
    truth: Truth
    vectors: ItemVectors | None  # if they were trained for this fold
    seconds: float
    model_name: str
    choices: dict[str, Any]
    versions: dict[str, str] = field(default_factory=versions)


def whole_fold(dataset: Dataset, recipe: Copies, number: int, say: Callable[[str], None]) -> Finished:
    """`recipe` gives the plan and the untrained model or its builder, anew each time."""
    plan, model = recipe.copy(parts_of(dataset))
    get_model, get_spare = partial(_built, model, dataset), partial(_spare, recipe, dataset)
    fold = plan.split.fold(dataset, number, plan.seed)
    return Finished(*run_fold(plan, fold, get_model, get_spare=get_spare, say=say))


def train_for_shards(dataset: Dataset, recipe: Copies, number: int, say: Callable[[str], None]) -> Trained:
    plan, model = recipe.copy(parts_of(dataset))
    fold = plan.split.fold(dataset, number, plan.seed)
    truth = truth_of(fold, plan.limit)
    with private_frames(dataset):
        model, seconds = train_model(plan, fold, partial(_built, model, dataset), say)
    randomness = _GlobalRandomness()
    try:
        copies = Unpacked(model) if isinstance(recipe, Unpacked) else pack(model, parts_of(dataset))
        if isinstance(copies, Unpacked):
            copies.copy(parts_of(dataset))
    except (TypeError, pickle.PicklingError) as error:
        raise ModelError(
            f"{plan.place(number)}: each shard needs a copy of the trained model, which cannot be copied "
            f"({error}). Run without shards."
        ) from error
    vectors = _trained_vectors(fold, truth, plan.seed)
    return Trained(copies, randomness, truth, vectors, seconds, type(model).__name__, choices_of(model))


def one_shard(dataset: Dataset, trained: Trained, bounds: tuple[int, int], seed: int, place: str) -> Shard:
    vectors = trained.vectors or dataset.shared_vectors
    model = trained.model.copy(parts_of(dataset))
    trained.randomness.restore()
    with private_frames(dataset):
        return score_shard(
            model,
            dataset,
            trained.truth,
            bounds,
            vectors=vectors if vectors and len(vectors.matrix) else None,
            seed=seed,
            place=place,
        )


def merge_shards(
    dataset: Dataset, recipe: Copies, trained: Trained, number: int, shards: Sequence[Shard]
) -> Finished:
    plan: Plan = recipe.copy(parts_of(dataset))[0]
    # The challenge's own tests never look at the model.
    model = trained.model.copy(parts_of(dataset)) if len(plan.tests) > len(CHALLENGE_TESTS) else None
    with private_frames(dataset):
        record = assess(
            plan.split.fold(dataset, number, plan.seed),
            trained.truth,
            merge_predictions(shards, len(dataset.tables.item_ids), plan.place(number)),
            with_merged_values(plan.tests, shards),
            seed=plan.seed,
            model=model,
            retrain=partial(train_spare, plan, partial(_spare, recipe, dataset)),
        )
    record.train_seconds, record.choices = trained.seconds, trained.choices
    record.predict_seconds = sum(shard.predict_seconds for shard in shards)
    return Finished(record, trained.model_name, {**versions(), **trained.versions})


def _built(model: Any, dataset: Dataset) -> Any:
    return model() if ModelSource(model, dataset).builds else model


def _spare(recipe: Copies, dataset: Dataset) -> Any:
    return _built(recipe.copy(parts_of(dataset))[1], dataset)


def _trained_vectors(fold: Fold, truth: Truth, seed: int) -> ItemVectors | None:
    """Here once, and not in each shard."""
    if fold.dataset.shared_vectors is None:
        no_lists = Predictions(np.empty((0, 0), np.int32), np.empty(0))
        with suppress(MissingInput):
            return Evidence(truth, no_lists, fold.dataset.tables.item_ids.values, seed, fold).vectors
    return None
