"""One trial: a model with some settings, trained and scored on the inner folds."""

import copy
import dataclasses
import functools
import inspect
import math
import numbers
import time
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from evalrs.data.columns import USER
from evalrs.errors import EvalRSError, InputError, MissingInput
from evalrs.metrics.outcomes import Truth
from evalrs.metrics.predictions import align
from evalrs.splits.fold import Fold
from evalrs.suites.challenge import CHALLENGE_TESTS
from evalrs.suites.evidence import Evidence
from evalrs.suites.rectest import RecTest
from evalrs.suites.selection import run_function, select_tests


def is_builder(model: Any) -> bool:
    return inspect.isclass(model) or (callable(model) and not hasattr(model, "train"))


def build(model: Any, params: Mapping[str, Any]) -> Any:
    """A new model: from a class or a function, or a dataclass object with these fields changed."""
    params = copy.deepcopy(dict(params))
    if is_builder(model):
        return model(**params)
    return dataclasses.replace(copy.deepcopy(model), **params)


def objective_test(objective: Any) -> RecTest:
    if isinstance(objective, str):
        nine = {test.name: test for test in CHALLENGE_TESTS}
        test = nine.get(objective.strip().upper()) or select_tests([objective])[-1]
    elif isinstance(objective, RecTest):
        test = objective
    elif callable(objective) and not inspect.isclass(objective):
        name = getattr(objective, "test_type", getattr(objective, "__name__", "objective"))
        direction = getattr(objective, "higher_is_better", True)
        test = RecTest(name, functools.partial(run_function, objective), higher_is_better=direction)
    else:
        raise InputError(f"objective is {objective!r}. Give a test's name, such as 'nDCG@10', or a function.")
    if test.higher_is_better is None:
        raise InputError(f"Neither more nor less of {test.name} is better, so it cannot be an objective.")
    return test


@dataclass(frozen=True)
class Outcome:
    value: float | None = None
    error: str | None = None  # one line, with no folder in it, since results are shared
    trace: str = ""


@dataclass(frozen=True)
class Bench:
    """What all the trials of a search share."""

    model: Any
    folds: list[tuple[Fold, Truth]]
    objective: RecTest
    seed: int
    train_options: Mapping[str, Any]


def run_trial(bench: Bench, params: Mapping[str, Any], deadline: float) -> Outcome | None:
    """None if the time is up before it starts."""
    if time.time() >= deadline:
        return None
    try:
        values = [_fold_value(bench, fold, truth, params) for fold, truth in bench.folds]
    except MissingInput as reason:
        return Outcome(
            error=f"{bench.objective.name} needs more than train rows, which are all that a search has: {reason}"
        )
    except EvalRSError as error:
        return Outcome(error=str(error))
    except Exception as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        place = f"({Path(last.filename).name}, line {last.lineno})"
        return Outcome(error=f"{type(error).__name__}: {error} {place}", trace=traceback.format_exc())
    return Outcome(math.fsum(values) / len(values))


def _fold_value(bench: Bench, fold: Fold, truth: Truth, params: Mapping[str, Any]) -> float:
    def trained(train: pd.DataFrame) -> Any:
        model = build(bench.model, params)
        model.train(train, **bench.train_options)
        return model

    model, items = trained(fold.train()), fold.dataset.tables.item_ids
    predictions = align(model.predict(pd.DataFrame({USER: truth.users.copy()})), truth.users, items)
    value = bench.objective.run(
        Evidence(truth, predictions, items.values, bench.seed, fold, model, trained)
    ).value
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise InputError(
            f"{bench.objective.name} has no finite value. Return a number, or one for each user."
        )
    return float(value)
