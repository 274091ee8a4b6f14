"""The evaluation loop."""

import numbers
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.executors.base import Executor
from evalrs.executors.choice import choose_executor
from evalrs.executors.resources import whole_number
from evalrs.io.files import StrPath, working_in
from evalrs.io.wording import escape_unprintable
from evalrs.metrics.suite import Suite, select
from evalrs.models.base import Model
from evalrs.models.copying import TRAINED_BEFORE, ModelSource, is_model, model_name
from evalrs.results.finishing import finish
from evalrs.results.further_tests import evidence_of
from evalrs.results.result import Result
from evalrs.runs.fold import Plan, Stage, run_fold
from evalrs.runs.progress import Checkpoints, Progress, Run
from evalrs.runs.provenance import new_result, versions
from evalrs.runs.spread import spread_folds
from evalrs.seeds import resolve_seed
from evalrs.splits.registry import choose_split, notes_under
from evalrs.splits.split import Fold, Split


def evaluate(
    model: Model | Callable[[], Model],
    data: Dataset,
    *,
    suite: Suite | str | None = None,
    tests: Any = (),
    split: Split | str | None = None,
    seed: int | None = None,
    limit: int = 0,
    name: str | None = None,
    train_options: Mapping[str, Any] | None = None,
    resume: StrPath | None = None,
    executor: Executor | str | None = None,
    shards: int = 1,
    save: Callable[[Result], object] | None = None,
    verbose: bool = True,
) -> Result:
    """Train and test `model` on each fold of `data`.

    Args:
        model: An untrained `Model`, which is copied for each fold and is itself trained by the last; or a class or
            function that builds one.
        data: From `Dataset.read` or `ChallengeDataset`.
        suite: "ranking", "challenge" or your own `Suite`. By default the data's. If that has none, `ranking` is
            shown, and `challenge` is computed and stored too.
        tests: Those to run beside the suite's: names such as "nDCG@20", `rec_test` functions, `RecList` classes.
        split: How folds are made. By default, the one that suits the data.
        seed: Fixes the folds. By default the data's, else `EVALRS_SEED`, else a new one.
        limit: Test only this many users of each fold.
        name: What the result calls the model. By default, its class.
        train_options: Keyword arguments for `train`.
        resume: The folder that a failed run printed (else `EVALRS_RESUME`), whose finished folds are not repeated.
        executor: "serial" (the default), "processes", "ray", "ray:HOST:PORT", or one of `evalrs.executors`.
            Workers train copies, so your own object then stays untrained, as it does with shards.
        shards: Ask for each fold's lists in this many tasks.
        save: Such as `lambda result: result.save("als.json")`. The folds are kept for `resume` until it has returned.
        verbose: Print progress, and the table at the end.

    Raises:
        ModelError: If the model raises, or its lists cannot be read. A test that raises is only reported.

    Examples:
        >>> result = evalrs.evaluate(evalrs.models.Popular(), data, suite="ranking", verbose=False)
        >>> result.suite.headline, "recall@10" in result
        ('nDCG@10', True)
    """
    check_run(data, limit)
    executor, shards = choose_executor(executor), whole_number("shards", shards, least=1)
    source = ModelSource(model, data)
    checkpoints = Checkpoints(resume or os.environ.get("EVALRS_RESUME"))
    seed = _seed(seed, data, checkpoints)
    notes, (split, why) = notes_under(split, data), choose_split(split, data)
    suite, info, tests = select(suite, tests, data, split)
    plan = Plan(split, seed, tests, int(limit), dict(train_options or {}), info.depth, why=why, notes=notes)
    record = new_result(plan, info, data, model=name or ("" if source.builds else type(model).__name__))
    run = Run(plan, source, record)
    return _evaluate(
        [run], suite, data, checkpoints, executor, shards, verbose=verbose, trains_original=True, save=save
    )[0]


def evaluate_many(
    models: Model | Callable[[], Model] | Sequence[Any] | Mapping[str, Any],
    data: Dataset,
    *,
    seeds: Iterable[int] | None = None,
    suite: Suite | str | None = None,
    tests: Any = (),
    split: Split | str | None = None,
    limit: int = 0,
    train_options: Mapping[str, Any] | None = None,
    resume: StrPath | None = None,
    executor: Executor | str | None = None,
    shards: int = 1,
    verbose: bool = True,
) -> list[Result]:
    """`evaluate` each model under each seed, with all their folds as tasks of one pool.

    The other arguments are those of `evaluate`. The results are in the order of the models, then of the seeds.

    Args:
        models: One, a list, or a dict from names to models. Your own objects stay untrained.
        seeds: They fix the folds, which the models share. By default one, chosen as in `evaluate`.

    Examples:
        >>> results = evalrs.evaluate_many({"top": evalrs.models.Popular()}, data, seeds=[1, 2], verbose=False)
        >>> [(result.model, result.seed) for result in results]
        [('top', 1), ('top', 2)]
    """
    check_run(data, limit)
    executor, shards = choose_executor(executor), whole_number("shards", shards, least=1)
    sources = {name: ModelSource(model, data) for name, model in named_models(models).items()}
    checkpoints = Checkpoints(resume or os.environ.get("EVALRS_RESUME"))
    seeds = [_seed(None, data, checkpoints)] if seeds is None else _seeds(seeds)
    notes, (split, why), runs = notes_under(split, data), choose_split(split, data), []
    suite, info, tests = select(suite, tests, data, split)
    for name, source in sources.items():
        for seed in seeds:
            title = f"{name}, seed {seed}" if len(seeds) > 1 else name
            plan = Plan(
                split, seed, tests, int(limit), dict(train_options or {}), info.depth, title, why, notes
            )
            runs.append(Run(plan, source, new_result(plan, info, data, model=name)))
    return _evaluate(runs, suite, data, checkpoints, executor, shards, verbose=verbose, trains_original=False)


def _evaluate(
    runs: list[Run],
    suite: Suite,
    data: Dataset,
    checkpoints: Checkpoints,
    executor: Executor,
    shards: int,
    *,
    verbose: bool,
    trains_original: bool,
    save: Callable[[Result], object] | None = None,
) -> list[Result]:
    progress = Progress(runs, checkpoints, verbose=verbose)
    seeds = ", ".join(dict.fromkeys(str(run.plan.seed) for run in runs))
    progress.say(
        f"Evaluating on {data.name}{' (synthetic data)' * data.synthetic}: {len(data):,} events, seed {seeds}"
    )
    for line in runs[0].record.reading:
        progress.say(line)
    results = []
    with progress.advising():
        run_folds(progress, data, executor, shards, trains_original=trains_original)
        for run in runs:
            results.append(result_of(run, data, suite))
            if verbose:
                escape_unprintable()
                print(results[-1])
            if save:
                save(results[-1])
    return results


def run_folds(
    progress: Progress, data: Dataset, executor: Executor, shards: int = 1, *, trains_original: bool = False
) -> None:
    """Each fold is made once, for all the runs that have its seed."""
    several = progress.folds_left > 1
    with working_in(os.curdir):
        if not executor.inline or shards > 1:
            spread_folds(progress, data, executor, shards)
        while due := progress.due():  # again only for a model whose seed first showed in a later fold
            _run_here(progress, data, list(due), trains_original=trains_original)
    for run in progress.runs:
        if run.source.reuse_note and several:
            run.record.notes.append(run.source.reuse_note)


def result_of(run: Run, data: Dataset, suite: Suite) -> Result:
    if run.source.trained_before:
        run.record.notes.append(TRAINED_BEFORE)
    run.record.folds.sort(key=lambda fold: fold.number)
    run.record.versions = {**versions(), **run.worker_versions}
    for fold in run.record.folds:
        resumed = fold.query_facts is None  # its file keeps no facts of queries
        if resumed and (fold.unit or "context" in run.record.split):
            fold.query_facts = evidence_of(run.record, fold, data, run.plan.split).query_facts
    return finish(run.record, data, run.plan.split, suite)


def _run_here(
    progress: Progress, data: Dataset, due: list[tuple[int, int]], *, trains_original: bool
) -> None:
    shared, began = progress.runs[0].plan, time.monotonic()
    with FoldsAhead(shared.split, data, list(due)) as folds:
        for (seed, number), fold in zip(due, folds, strict=True):
            stage, runs = Stage(fold, shared.limit), [run for run in progress.runs if run.plan.seed == seed]
            for run in (run for run in runs if number in run.left):
                source, get_model = run.source, run.source.fresh
                if trains_original and progress.folds_left == 1:
                    needed = any(test.needs_model for test in run.plan.tests)
                    get_model = partial(source.for_last_fold, keep_untrained=needed)
                with progress.sparing(run):
                    ended = run_fold(
                        run.plan_for(number),
                        stage,
                        get_model,
                        get_spare=source.spare,
                        say=progress.say,
                        on_lists=folds.start_next if run is runs[-1] else lambda: None,
                    )
                    run.worked_for(time.monotonic() - began)
                    progress.add(run, *ended)
                began = time.monotonic()
            del stage


def check_run(data: Any, limit: Any) -> None:
    if not isinstance(data, Dataset):
        raise InputError(
            f"data is a {type(data).__name__}. Pass evalrs.Dataset.read(your_events), or evalrs.ChallengeDataset()."
        )
    if not isinstance(limit, numbers.Integral) or limit < 0:
        raise InputError(f"limit is {limit!r}. Give a number of test users, or 0 for all.")


def named_models(models: Any) -> dict[str, Any]:
    if is_model(models) or not isinstance(models, Mapping | Sequence) or isinstance(models, str):
        models = [models]
    if not models:
        raise InputError("models is empty. Pass a model, a list of models, or a dict from names to models.")
    if isinstance(models, Mapping):
        return {str(name): model for name, model in models.items()}
    return numbered((model_name(model).replace("<lambda>", "model"), model) for model in models)


def numbered(entries: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A name that comes again gets a number."""
    named: dict[str, Any] = {}
    for name, entry in entries:
        choices = (name, *(f"{name} ({number})" for number in range(2, len(named) + 2)))
        named[next(choice for choice in choices if choice not in named)] = entry
    return named


def _seeds(seeds: Any) -> list[int]:
    given = list(seeds) if isinstance(seeds, Iterable) and not isinstance(seeds, str) else []
    checked = [resolve_seed(whole_number("A seed", seed, least=1)) for seed in given]
    if not checked or len(set(checked)) < len(checked):
        raise InputError(f"seeds is {seeds!r}. Give a list of different seeds, such as [100, 200, 300].")
    return checked


def _seed(seed: int | None, data: Dataset, checkpoints: Checkpoints) -> int:
    if not seed and data.seed and not (checkpoints.seed and data._seed_was_picked):
        return data.seed
    return resolve_seed(seed or checkpoints.seed)


class FoldsAhead:
    """The thread works only from `start_next` until that fold is taken, so never beside a model that is timed."""

    def __init__(self, split: Split, dataset: Dataset, folds: list[tuple[int, int]]) -> None:
        self._split, self._dataset, self._folds = split, dataset, folds  # a seed and a number for each
        self._thread = ThreadPoolExecutor(1)
        self._next: Future[Fold] | None = None

    def __enter__(self) -> "FoldsAhead":
        return self

    def __exit__(self, *error: object) -> None:
        self._thread.shutdown()

    def __iter__(self) -> Iterator[Fold]:
        if self._folds:
            self.start_next()
            _load_what_the_tests_need(self._dataset)
        while self._next:
            started, self._next = self._next, None
            yield started.result()
            self.start_next()

    def start_next(self) -> None:
        if self._folds and not self._next:
            self._next = self._thread.submit(self._make, *self._folds.pop(0))

    def _make(self, seed: int, number: int) -> Fold:
        fold = self._split.fold(self._dataset, number, seed)
        fold._make_train_ahead()
        return fold


def _load_what_the_tests_need(dataset: Dataset) -> None:
    import scipy.special  # noqa: F401 (for the intervals)

    _ = dataset.shared_users, dataset.shared_vectors, dataset.shared_items.index.is_unique
