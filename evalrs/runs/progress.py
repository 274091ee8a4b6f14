"""The runs under way: which folds are left, and keeping each fold that ends."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from evalrs.errors import EvalRSError, InputError
from evalrs.results.record import FoldRecord, Record
from evalrs.runs.checkpoints import Checkpoints
from evalrs.runs.fold_run import Plan, keep_quiet, say_aloud
from evalrs.runs.fresh import ModelSource


@dataclass(eq=False)
class Run:
    """One model under one seed."""

    plan: Plan
    source: ModelSource
    record: Record
    resumed_seconds: float = 0.0
    began: float = float("inf")  # by time.monotonic
    worker_versions: dict[str, str] = field(default_factory=dict)

    @property
    def left(self) -> list[int]:
        return sorted(set(range(self.plan.split.n_folds)) - {fold.number for fold in self.record.folds})

    def worked_for(self, seconds: float) -> None:
        """A run's clock starts with its first task, and not while it waits behind other runs."""
        self.began = min(self.began, time.monotonic() - seconds)


class Progress:
    def __init__(self, runs: list[Run], checkpoints: Checkpoints, *, verbose: bool) -> None:
        self.runs = runs
        self.say: Callable[[str], None] = say_aloud if verbose else keep_quiet
        self._checkpoints = checkpoints
        for index, run in enumerate(runs):
            if earlier := checkpoints.finished(run.record, index):
                run.record.folds = [fold for record in earlier for fold in record.folds]
                run.record.model = run.record.model or earlier[0].model
                run.record.seconds = run.resumed_seconds = max(record.seconds for record in earlier)
                run.worker_versions = dict(earlier[0].versions)
                run.record.notes.append(
                    f"{len(run.record.folds)} fold(s) were resumed from an earlier run, with its model code."
                )

    @property
    def folds_left(self) -> int:
        return sum(len(run.left) for run in self.runs)

    def add(self, run: Run, fold: FoldRecord, model_name: str) -> None:
        record = run.record
        record.model = record.model or model_name
        record.folds.append(fold)
        record.seconds = run.resumed_seconds + time.monotonic() - run.began
        if self.folds_left:
            try:
                self._checkpoints.keep(record, self.runs.index(run), fold)
            except InputError as error:  # a full disk should not end a run that can finish in memory
                say_aloud(f"This fold could not be kept for resuming. {error}")
        self.say(
            f"{run.plan.place(fold.number)}: hit rate {fold.measures['HIT_RATE'].value:.4f} for "
            f"{fold.test_users:,} users (train {fold.train_seconds:.1f} s, predict {fold.predict_seconds:.1f} s)"
        )

    @contextmanager
    def advising(self) -> Iterator[None]:
        """Whatever stops the runs, say how to go on from their finished folds."""
        try:
            yield
        except EvalRSError as error:
            error.args = (f"{error}\n{self._checkpoints.advice()}".rstrip(),)
            raise
        except BaseException:
            if advice := self._checkpoints.advice():
                say_aloud(advice)
            raise
