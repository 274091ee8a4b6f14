"""One training of one model on every fold, and which of its folds are left."""

import time
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from evalrs.models.copying import ModelSource
from evalrs.results.record import FoldRecord
from evalrs.results.result import Result
from evalrs.runs.fold import Failure, Plan
from evalrs.runs.training import Training


@dataclass(eq=False)
class Run:
    """One model under one seed."""

    plan: Plan
    source: ModelSource
    record: Result
    worker_versions: dict[str, str] = field(default_factory=dict)
    before: list["Run"] = field(default_factory=list)  # in an experiment, the model's earlier trainings
    follows: bool = False  # it takes the settings that the first of them chose
    failure: Failure | None = None
    file_name: str = ""  # in the store
    stored: Result | None = None  # the finished result, if the store had it
    trained_models: dict[int, Any] = field(default_factory=dict)  # by fold, if the user asked for them
    _spells: list[tuple[float, float]] = field(default_factory=list)  # of work, by time.monotonic
    _same_as_first: dict[int, bool] = field(default_factory=dict)

    @property
    def folds(self) -> dict[int, FoldRecord]:
        return {fold.number: fold for fold in self.record.folds}

    @property
    def unfinished(self) -> set[int]:
        return set() if self.failure else set(range(self.plan.split.n_folds)) - set(self.folds)

    @property
    def left(self) -> list[int]:
        """The folds that can start. A third training waits until the second has lists that the first has not."""
        if len(self.before) > 1 and not self.before[1].varies:
            return []
        return sorted(self.unfinished & set(self.before[0].folds) if self.follows else self.unfinished)

    @property
    def varies(self) -> bool:
        first = self.before[0].folds
        same = self._same_as_first
        for fold in self.record.folds:
            if fold.number in first and fold.number not in same:
                same[fold.number] = _same_lists(fold, first[fold.number])
        return not all(same.values())

    def training_for(self, number: int) -> Training | None:
        training = self.plan.training
        if training and self.follows:
            return replace(training, choices=self.before[0].folds[number].choices)
        return training

    def resume_from(self, earlier: list[Result]) -> None:
        """Take over the folds of results that were kept."""
        self.record.folds = [fold for result in earlier for fold in result.folds]
        self.record.model = self.record.model or earlier[0].model
        self.record.seconds += max(result.seconds for result in earlier)
        self.record.training_seed = earlier[0].training_seed
        self.worker_versions = dict(earlier[0].versions)

    def worked_for(self, seconds: float) -> None:
        """A run's clock goes only while it has a task, and not while it waits behind other runs."""
        now = time.monotonic()
        start = now - seconds
        while self._spells and self._spells[-1][1] > start:  # tasks that overlap count once
            earlier, stop = self._spells.pop()
            self.record.seconds -= stop - earlier
            start = min(start, earlier)
        self._spells.append((start, now))
        self.record.seconds += now - start


def _same_lists(one: FoldRecord, other: FoldRecord) -> bool:
    assert one.predictions and other.predictions
    return np.array_equal(one.predictions.codes, other.predictions.codes) and np.array_equal(
        one.predictions.unknown_ids, other.predictions.unknown_ids
    )
