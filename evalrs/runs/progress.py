"""The runs under way: which folds are left, and keeping each finished fold on disk until its run ends well."""

import secrets
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from evalrs.data.cache import cache_directory
from evalrs.errors import EvalRSError, InputError, ModelError
from evalrs.io.files import StrPath, write_atomic
from evalrs.io.wording import count, number, say
from evalrs.models.copying import ModelSource
from evalrs.results.reading import load_result
from evalrs.results.record import FoldRecord
from evalrs.results.result import Result
from evalrs.results.words import row_of
from evalrs.results.writing import encode_result
from evalrs.runs.fold import Failure, Fitted, Plan, keep_quiet

_PATTERN = "fold-*.json"


class Keeper(Protocol):
    """Where finished folds wait. `index` is a run's place among those that are evaluated together."""

    note: str  # for a result that has folds from there

    def finished(self, run: Result, index: int) -> list[Result]: ...

    def keep(self, run: Result, index: int, fold: FoldRecord) -> None: ...

    def advice(self) -> str: ...

    def clear(self) -> None: ...


class Checkpoints:
    """Only a user who names the folder resumes from it: nothing else can tell that the model is the same."""

    note = "{} fold(s) were resumed from an earlier run, with its model code."

    def __init__(self, resume: StrPath | None) -> None:
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
        self.folder = Path(resume).expanduser().absolute() if resume else cache_directory() / "runs" / name
        self._earlier: dict[str, list[Result]] = {}
        for path in sorted(self.folder.glob(_PATTERN)):
            self._earlier.setdefault(path.stem.partition("-run-")[2], []).append(load_result(path))
        if resume and not self._earlier:
            raise InputError(
                f"{resume} holds no finished folds; a run that ends well removes them. "
                "Name the folder that the failed run printed, or start anew without resume or EVALRS_RESUME."
            )

    @property
    def seed(self) -> int | None:
        """The seed of a run that is resumed."""
        return next((records[0].seed for records in self._earlier.values()), None)

    def finished(self, run: Result, index: int) -> list[Result]:
        """The folds that `run` need not repeat."""
        records = self._earlier.get(str(index + 1) if index else "", [])
        for earlier in records:
            for what, then, now in (
                ("data", earlier.data.hash, run.data.hash),
                ("seed", earlier.seed, run.seed),
                ("split", earlier.split, run.split),
                ("limit", earlier.limit, run.limit),
                ("suite", earlier.suite.name, run.suite.name),
                ("tests", list(earlier.tests), list(run.tests)),
                ("model", earlier.model, run.model or earlier.model),
            ):
                if then != now:
                    raise InputError(
                        f"{self.folder} is from a run with the {what} {then}, and this one has {now}. "
                        "Use the same, or start anew without resume or EVALRS_RESUME."
                    )
        return records

    def keep(self, run: Result, index: int, fold: FoldRecord) -> None:
        name = f"fold-{fold.number + 1}{f'-run-{index + 1}' if index else ''}.json"
        write_atomic(self.folder / name, encode_result(replace(run, folds=[fold])))

    def advice(self) -> str:
        kept = len(list(self.folder.glob(_PATTERN)))
        if not kept:
            return ""
        return (
            f"{kept} finished fold(s) are kept. To go on from them, set EVALRS_RESUME={self.folder} "
            "(or pass it to evaluate as resume=) and run again."
        )

    def clear(self) -> None:
        with suppress(OSError):
            for path in self.folder.glob(_PATTERN):
                path.unlink()
            self.folder.rmdir()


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
        first, same = self.before[0].folds, self._same_as_first
        for fold in self.record.folds:
            if fold.number in first and fold.number not in same:
                same[fold.number] = _same_lists(fold, first[fold.number])
        return not all(same.values())

    def plan_for(self, number: int) -> Plan:
        if not (self.follows and self.plan.training):
            return self.plan
        choices = self.before[0].folds[number].choices
        return replace(self.plan, training=replace(self.plan.training, choices=choices))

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


class Progress:
    def __init__(self, runs: list[Run], checkpoints: Keeper, *, verbose: bool) -> None:
        self.runs = runs
        self.say: Callable[[str], None] = say if verbose else keep_quiet
        self._checkpoints = checkpoints
        self._unkept: list[tuple[Run, FoldRecord]] = []
        for index, run in enumerate(runs):
            if earlier := checkpoints.finished(run.record, index):
                run.record.folds = [fold for record in earlier for fold in record.folds]
                run.record.model = run.record.model or earlier[0].model
                run.record.seconds += max(record.seconds for record in earlier)
                run.worker_versions = dict(earlier[0].versions)
                run.record.training_seed = earlier[0].training_seed
                if checkpoints.note:
                    run.record.notes.append(checkpoints.note.format(len(run.record.folds)))

    @property
    def folds_left(self) -> int:
        return sum(len(run.left) for run in self.runs)

    def due(self) -> dict[tuple[int, int], list[Run]]:
        """For each seed and fold, in order, the runs that can start on it."""
        seeds = dict.fromkeys(run.plan.seed for run in self.runs)
        folds: dict[tuple[int, int], list[Run]] = {
            (seed, number): [] for seed in seeds for number in range(self.runs[0].plan.split.n_folds)
        }
        for run in self.runs:
            for fold in run.left:
                folds[run.plan.seed, fold].append(run)
        return {fold: runs for fold, runs in folds.items() if runs}

    def fail(self, run: Run, failure: Failure) -> None:
        """A mean over only the trainings that ended well would flatter the model, so all of them go."""
        if not run.failure:
            say(f"{run.record.model} failed, and the others go on.")
            print(failure.trace, file=sys.stderr, flush=True)
            for other in self.runs:
                if other.record.model == run.record.model:
                    other.failure = failure

    @contextmanager
    def sparing(self, run: Run, kind: type[EvalRSError] = ModelError) -> Iterator[None]:
        """In an experiment, a model's error is that model's end alone."""
        try:
            yield
        except kind as error:
            if run.plan.training is None:
                raise
            self.fail(run, Failure.of(error))

    def add(self, run: Run, fold: FoldRecord, fitted: Fitted) -> None:
        record = run.record
        record.model, record.training_seed = record.model or fitted.name, fitted.seed
        record.folds.append(fold)
        self._unkept.append((run, fold))
        if self.folds_left or run.plan.training:  # the last is kept only if what follows it fails
            self._keep()
        headline = fold.measures.get(record.suite.headline)
        self.say(
            f"{run.plan.place(fold.number)}: {record.suite.headline} {number(headline.value if headline else None)} for "
            f"{count(fold.test_users, row_of(record))} "
            f"(train {fold.train_seconds:.1f} s, predict {fold.predict_seconds:.1f} s)"
        )

    def _keep(self) -> None:
        try:
            while self._unkept:
                run, fold = self._unkept[0]
                self._checkpoints.keep(run.record, self.runs.index(run), fold)
                del self._unkept[0]
        except InputError as error:  # a full disk should not end a run that can finish in memory
            say(f"This fold could not be kept for resuming. {error}")

    @contextmanager
    def advising(self) -> Iterator[None]:
        """Whatever stops the runs or their saving, say how to go on from their finished folds."""
        try:
            yield
        except EvalRSError as error:
            self._keep()
            error.args = (f"{error}\n{self._checkpoints.advice()}".rstrip(),)
            raise
        except BaseException:
            self._keep()
            if advice := self._checkpoints.advice():
                say(advice)
            raise
        self._checkpoints.clear()
