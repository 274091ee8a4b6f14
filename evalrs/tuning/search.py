"""Asking Optuna for settings, a batch at a time."""

import math
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from evalrs.executors.base import Executor
from evalrs.extras import require
from evalrs.tuning.space import suggest
from evalrs.tuning.trials import Bench, Outcome, run_trial

# Fixed, and not the number of workers, so that every executor tries the same settings.
BATCH = 4
RANDOM_TRIALS = 8


@dataclass(frozen=True)
class Trial:
    params: dict[str, Any]
    outcome: Outcome


def import_optuna() -> Any:
    with warnings.catch_warnings():  # in a notebook, of a progress bar that we never show
        warnings.filterwarnings("ignore", "IProgress not found")
        return require("optuna", extra="tune")


def search(
    bench: Bench, space: Mapping[str, Any], *, trials: int, deadline: float, executor: Executor
) -> Iterator[Trial]:
    """The trials that ran, in the order in which they were asked for. Settings that come again run once."""
    optuna = import_optuna()
    study = _study(optuna, bench)
    known: dict[tuple[Any, ...], Outcome | None] = {}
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


def _run(bench: Bench, task: tuple[dict[str, Any], float]) -> Outcome | None:
    return run_trial(bench, *task)


def _study(optuna: Any, bench: Bench) -> Any:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        return optuna.create_study(
            direction="maximize" if bench.objective.higher_is_better else "minimize",
            sampler=optuna.samplers.TPESampler(seed=bench.seed, n_startup_trials=RANDOM_TRIALS),
        )
    finally:
        optuna.logging.set_verbosity(verbosity)
