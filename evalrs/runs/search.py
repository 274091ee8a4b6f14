"""Searching for a model's settings: the space, one trial, and asking Optuna for a batch at a time."""

import functools
import inspect
import math
import numbers
import time
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from evalrs.errors import InputError, ModelError
from evalrs.executors.executor import Executor
from evalrs.extras import require
from evalrs.metrics.catalogue import find_test
from evalrs.metrics.rectest import RecTest
from evalrs.metrics.suite import function_test
from evalrs.models.copying import build, is_builder
from evalrs.runs.fold import Failure, Plan, PreparedFold, run_fold

_FORMS = 'Give a list of choices, a range (low, high), or (low, high, "log").'

# Fixed, and not the number of workers, so that every executor tries the same settings.
BATCH = 4
RANDOM_TRIALS = 8


def check_space(space: Any) -> None:
    if not isinstance(space, Mapping) or not space or not all(isinstance(name, str) for name in space):
        raise InputError(
            f'space is {space!r}. Give a dict such as {{"factors": [32, 64], "alpha": (1.0, 50.0)}}.'
        )
    for name, entry in space.items():
        if not (_is_range(entry) or (isinstance(entry, list | range) and len(entry))):
            raise InputError(
                f"space[{name!r}] is {entry!r}. {_FORMS} A range rises, and a log range is above 0."
            )


def suggest(trial: Any, space: Mapping[str, Any]) -> dict[str, Any]:
    """Settings from an Optuna trial."""
    return {name: _suggested(trial, name, entry) for name, entry in space.items()}


def _suggested(trial: Any, name: str, entry: Any) -> Any:
    if not isinstance(entry, tuple):  # by position, so that a choice may be any object
        return entry[trial.suggest_categorical(name, list(range(len(entry))))]
    low, high, *log = entry
    return (trial.suggest_int if _is_whole_range(entry) else trial.suggest_float)(
        name, low, high, log=bool(log)
    )


def default_trial(model: Any, space: Mapping[str, Any]) -> dict[str, Any]:
    """Return the model's own settings as Optuna's parameters, without those that lie outside the space."""
    params = {}
    for name, default in _defaults(model, space).items():
        entry = space[name]
        if isinstance(entry, tuple):
            kind: Any = numbers.Integral if _is_whole_range(entry) else numbers.Real
            if isinstance(default, kind) and entry[0] <= default <= entry[1]:
                params[name] = int(default) if _is_whole_range(entry) else float(default)
        elif places := [place for place, choice in enumerate(entry) if _is_same(choice, default)]:
            params[name] = places[0]
    return params


def _defaults(model: Any, names: Collection[str]) -> dict[str, Any]:
    if not is_builder(model):
        return {name: getattr(model, name) for name in names}
    arguments = inspect.signature(model).parameters
    return {name: arguments[name].default for name in names if name in arguments}


def _is_same(choice: Any, default: Any) -> bool:
    """Compare two settings. Only numbers are asked with ==, which an array would answer with an array."""
    if isinstance(choice, numbers.Real) and isinstance(default, numbers.Real):
        return bool(choice == default)
    return repr(choice) == repr(default)


def _is_whole_range(entry: tuple[Any, ...]) -> bool:
    return all(isinstance(end, numbers.Integral) for end in entry[:2])


def _is_range(entry: Any) -> bool:
    if not isinstance(entry, tuple) or len(entry) < 2 or entry[2:] not in ((), ("log",)):
        return False
    if not all(isinstance(end, numbers.Real) and math.isfinite(end) for end in entry[:2]):
        return False
    return entry[0] < entry[1] and (len(entry) == 2 or entry[0] > 0)


def objective_test(objective: Any) -> RecTest:
    if isinstance(objective, str):
        test = find_test(objective)
    elif isinstance(objective, RecTest):
        test = objective
    elif callable(objective) and not inspect.isclass(objective):
        test = function_test(objective, getattr(objective, "__name__", "objective"))
    else:
        raise InputError(f"objective is {objective!r}. Give a test's name, such as 'nDCG@10', or a function.")
    if test.info.higher_is_better is None:
        raise InputError(f"Neither more nor less of {test.name} is better, so it cannot be an objective.")
    return test


@dataclass(frozen=True)
class TrialOutcome:
    """The validation score of one trial, or its error."""

    value: float | None = None
    error: str | None = None  # one line, with no folder in it, since results are shared
    trace: str = ""


@dataclass(frozen=True)
class SearchSetup:
    """What all the trials of a search share."""

    model: Any
    prepared_folds: list[PreparedFold]
    plan: Plan  # its one test is the objective

    @property
    def objective(self) -> RecTest:
        return self.plan.tests[0]


def run_trial(bench: SearchSetup, params: Mapping[str, Any], deadline: float) -> TrialOutcome | None:
    """Train and score one set of settings. Return None if the time is up before it starts."""
    if time.time() >= deadline:
        return None
    name = bench.objective.name
    get_model = functools.partial(build, bench.model, params)
    values = []
    for prepared in bench.prepared_folds:
        try:
            record = run_fold(bench.plan, prepared, get_model, get_spare=get_model)[0]
        except ModelError as error:
            failure = Failure.of(error)
            return TrialOutcome(error=failure.line, trace=failure.trace)
        if name in record.skipped:
            return TrialOutcome(
                error=f"{name} needs more than train rows, which are all that a search has: {record.skipped[name]}"
            )
        if name in record.failed or (value := record.measures[name].value) is None:
            no_value = f"{name} has no finite value. Return a number, or one for each user."
            return TrialOutcome(error=record.failed.get(name, no_value))
        values.append(value)
    return TrialOutcome(math.fsum(values) / len(values))


@dataclass(frozen=True)
class Trial:
    """One set of a model's settings, and its outcome."""

    params: dict[str, Any]
    outcome: TrialOutcome


def import_optuna() -> Any:
    with warnings.catch_warnings():  # in a notebook, of a progress bar that we never show
        warnings.filterwarnings("ignore", "IProgress not found")
        return require("optuna", extra="tune")


def search(
    bench: SearchSetup, space: Mapping[str, Any], *, trials: int, deadline: float, executor: Executor
) -> Iterator[Trial]:
    """Yield the trials that ran, in the order in which they were asked for.

    The model's own settings go first, so that a search cannot choose worse ones. Settings that come again run once.
    """
    optuna = import_optuna()
    study = _study(optuna, bench)
    study.enqueue_trial(default_trial(bench.model, space))
    known: dict[tuple[Any, ...], TrialOutcome | None] = {}
    with executor, ExitStack() as stack:
        shared = executor.share(bench)
        stack.callback(executor.release, shared)
        for start in range(0, trials, BATCH):
            if known and time.time() >= deadline:
                return
            asked = [study.ask() for _ in range(min(BATCH, trials - start))]
            settings = [suggest(trial, space) for trial in asked]
            keys = [tuple(trial.params.values()) for trial in asked]
            new = {key: params for key, params in zip(keys, settings, strict=True) if key not in known}
            tasks = [(params, deadline) for params in new.values()]
            if not known:
                tasks[0] = (settings[0], math.inf)  # however short the budget, there is a model to refit
            outcomes = executor.map(
                _run, tasks, shared=(shared,), label=lambda task: f"The trial of {task[0]}"
            )
            for key, outcome in zip(new, outcomes, strict=True):
                known[key] = outcome
                if outcome is not None:
                    yield Trial(new[key], outcome)
            for trial, key in zip(asked, keys, strict=True):
                value = getattr(known[key], "value", None)
                # The sampler ignores a failed trial and would try its like again; a pruned one counts as bad.
                study.tell(trial, value, state=optuna.trial.TrialState.PRUNED if value is None else None)


def _run(bench: SearchSetup, task: tuple[dict[str, Any], float]) -> TrialOutcome | None:
    return run_trial(bench, *task)


def _study(optuna: Any, bench: SearchSetup) -> Any:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        return optuna.create_study(
            direction="maximize" if bench.objective.info.higher_is_better else "minimize",
            sampler=optuna.samplers.TPESampler(seed=bench.plan.seed, n_startup_trials=RANDOM_TRIALS),
        )
    finally:
        optuna.logging.set_verbosity(verbosity)
