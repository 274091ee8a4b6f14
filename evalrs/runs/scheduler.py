"""Runs the folds of several runs as tasks of one pool, whichever executor that has."""

import os
import pickle
import sys
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

from evalrs.data.dataset import Dataset
from evalrs.data.tables import Tables
from evalrs.errors import InputError
from evalrs.executors.executor import Executor, Shared, Task, WorkerDied
from evalrs.executors.packing import STANDALONE, Unpacked, pack
from evalrs.io.files import working_in
from evalrs.io.progress import RunProgress
from evalrs.io.wording import say
from evalrs.models.private import without_private_text
from evalrs.runs import fold_tasks
from evalrs.runs.fold import Failure
from evalrs.runs.fold_tasks import (
    Finished,
    FoldOptions,
    Job,
    LocalJob,
    PackedJob,
    PreparedFolds,
    Shard,
    parts_of,
    shard_rows,
)
from evalrs.runs.run import Run
from evalrs.runs.store import Store

_LOADERS = ("load_users", "load_items", "load_vectors")
_FIRST = (-1, -1)  # the place of a shard's task, so that few trained models are held at once


@dataclass(frozen=True)
class Execution:
    """How the folds are run. None of it changes a number."""

    executor: Executor
    shards: int = 1
    keep_models: bool = False
    verbose: bool = True


@dataclass(frozen=True)
class _Tag:
    """The run and the fold that a task belongs to, and what to do with its outcome."""

    run: Run
    number: int
    place: tuple[int, int]  # in the queue: by seed and fold, so that a fold is seldom made twice
    then: Callable[[Any], None]  # what to do with the task's value


class Scheduler:
    """Trains the folds that its runs lack, and keeps each in the store as it ends. The runs share one split."""

    def __init__(self, runs: list[Run], dataset: Dataset, store: Store, execution: Execution) -> None:
        self._runs = runs
        self._prepared_folds = PreparedFolds(dataset)
        self._store = store
        self._execution = execution
        self._executor = execution.executor
        self._seeds = list(dict.fromkeys(run.plan.seed for run in runs))
        self._tasks: deque[Task] = deque()
        self._queued: set[tuple[Run, int]] = set()
        self._progress = RunProgress()
        self._cleanup = ExitStack()
        self._thread = ThreadPoolExecutor(1)

    def run(self) -> None:
        """Run every fold that is not yet finished."""
        jobs = self._jobs()  # a refusal comes before any worker starts
        if not self._folds_left():
            return
        self._progress = RunProgress.of(self._folds_left(), verbose=self._execution.verbose)
        with working_in(os.curdir), self._progress, self._thread, self._executor, self._cleanup:
            self._shared_folds = self._share(self._prepared_folds)
            self._shared_jobs = {run: self._share(jobs.pop(run)) for run in list(jobs)}
            self._queue_due_folds()
            if self._executor.inline:
                self._prepare_next_fold()
                _load_what_the_tests_need(self._prepared_folds.dataset)
            for task, value in self._cleanup.enter_context(closing(self._executor.run(self._tasks))):
                task.tag.run.worked_for(task.seconds)
                if isinstance(value, WorkerDied):
                    value = Failure.of(value)
                if isinstance(value, Failure):
                    self._fail(task.tag.run, value)
                else:
                    task.tag.then(value)
                self._queue_due_folds()

    def _jobs(self) -> dict[Run, Job]:
        jobs = {}
        for run in self._runs:
            if not run.unfinished:
                continue
            try:
                jobs[run] = self._job(run)
            except InputError as error:
                if run.plan.training is None:
                    raise
                self._fail(run, Failure.of(error))
        return jobs

    def _job(self, run: Run) -> Job:
        if self._executor.inline:
            run.source.check()
            return LocalJob(run.plan, run.source)
        try:
            return PackedJob(pack((run.plan, run.source.original), parts_of(self._prepared_folds.dataset)))
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(
                f"The model, a test or train_options cannot be copied for a task ({error}). Pass the model's "
                "class or a function that builds it; for a test or train_options, use the serial executor."
            ) from error

    def _share(self, value: Any) -> Shared:
        shared = self._executor.share(value)
        self._cleanup.callback(self._executor.release, shared)
        return shared

    def _folds_left(self) -> int:
        return sum(len(run.left) for run in self._runs)

    def _queue_due_folds(self) -> None:
        """Queue those that have become due, and drop those of models that have failed."""
        tasks = [task for task in self._tasks if not task.tag.run.failure]
        for run in self._runs:
            for number in run.left:
                if (run, number) not in self._queued:
                    self._queued.add((run, number))
                    tasks.append(self._fold_task(run, number))
        self._tasks.clear()
        self._tasks.extend(sorted(tasks, key=lambda task: task.tag.place))

    def _fold_task(self, run: Run, number: int) -> Task:
        """Return the task that trains one fold's model."""
        training = run.training_for(number)
        turn = FoldOptions(number, training, number == max(run.unfinished), self._execution.keep_models)
        if self._executor.inline:
            turn = replace(turn, progress=self._progress)
            if not any(later.plan.seed == run.plan.seed for later in self._runs[self._runs.index(run) + 1 :]):
                turn = replace(turn, on_lists=self._prepare_next_fold)
        function: Callable[..., Any] = fold_tasks.whole_fold
        then: Callable[[Any], None] = partial(self._finish, run)
        if self._execution.shards > 1:
            function = fold_tasks.train_for_shards
            then = partial(self._queue_shards, run, number)
        tag = _Tag(run, number, (self._seeds.index(run.plan.seed), number), then)
        arguments = (self._shared_folds, self._shared_jobs[run], turn)
        return Task(function, arguments, run.plan.place(number), tag, may_die=training is not None)

    def _prepare_next_fold(self) -> None:
        """Make the next task's fold while this one's tests run. No model is timed meanwhile."""
        if self._tasks:
            tag = self._tasks[0].tag
            self._prepared_folds.prepare(tag.run.plan, tag.number, self._thread)

    def _queue_shards(self, run: Run, number: int, trained: fold_tasks.TrainedModel) -> None:
        """Queue a task for each shard of a trained fold's queries."""
        model = self._share(trained)
        place = run.plan.place(number)
        parts = shard_rows(trained.queries, self._execution.shards)
        done: dict[int, Shard] = {}

        def finish(finished: Finished) -> None:
            self._executor.release(model)
            self._finish(run, replace(finished, model=trained.model if self._execution.keep_models else None))

        def collect(index: int, shard: Shard) -> None:
            done[index] = shard
            self._progress.step(f"{place}: predicting, {len(done)} of {len(parts)} shards")
            if len(done) == len(parts):
                shards = [done.pop(index) for index in sorted(done)]
                arguments = (self._shared_folds, self._shared_jobs[run], model, number, shards)
                tag = _Tag(run, number, _FIRST, finish)
                self._tasks.appendleft(Task(fold_tasks.merge_shards, arguments, place, tag))

        for index, rows in enumerate(parts):
            label = f"{place}, shard {index + 1} of {len(parts)}"
            tag = _Tag(run, number, _FIRST, partial(collect, index))
            self._tasks.append(
                Task(fold_tasks.one_shard, (self._shared_folds, model, rows, label), label, tag)
            )

    def _finish(self, run: Run, finished: Finished) -> None:
        run.worker_versions.update(finished.versions)
        run.record.model = run.record.model or finished.fitted.name
        run.record.training_seed = finished.fitted.seed
        run.record.folds.append(finished.fold)
        if isinstance(finished.model, Unpacked):
            run.trained_models[finished.fold.number] = finished.model.value
        elif finished.model:
            run.trained_models[finished.fold.number] = finished.model.copy(
                parts_of(self._prepared_folds.dataset)
            )
        left = self._folds_left()
        self._store.keep_fold(run, finished.fold, is_last=not left)
        self._progress.finished(left)

    def _fail(self, run: Run, failure: Failure) -> None:
        """End all trainings of the model, since a mean over those that ended well would flatter it."""
        if run.failure:
            return
        self._progress.interrupt()
        say(f"{run.record.model} failed, and the others go on.")
        print(failure.trace, file=sys.stderr, flush=True)
        failure = replace(failure, line=without_private_text(failure.line, run.source.original))
        for other in self._runs:
            if other.record.model == run.record.model:
                other.failure = failure


def _load_what_the_tests_need(dataset: Dataset) -> None:
    """Import the tests' libraries while the first fold is made."""
    import scipy.special  # noqa: F401 (for the intervals)

    _ = dataset.shared_users, dataset.shared_vectors, dataset.shared_items.index.is_unique


def _without_files(tables: Tables) -> tuple[Any, ...]:
    """Prepare the tables for workers on other machines, which have no cache folder of ours."""
    values = {field.name: getattr(tables, field.name) for field in fields(Tables)}
    loaded = {name: partial(_given, values[name]()) for name in _LOADERS if values[name]}
    return Tables, tuple({**values, **loaded, "folder": None}.values())


def _given(value: Any) -> Any:
    return value


STANDALONE[Tables] = _without_files
