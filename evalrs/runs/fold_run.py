"""One fold, from its rows to its record."""

import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.columns import USER
from evalrs.data.dataset import Dataset
from evalrs.errors import EvalRSError, InputError, ModelError
from evalrs.metrics.predictions import Predictions, align
from evalrs.results.record import FoldRecord
from evalrs.runs.assess import assess, truth_of
from evalrs.splits.challenge import private_frames
from evalrs.splits.fold import Fold, Split
from evalrs.suites.rectest import RecTest
from evalrs.suites.view import plain


@dataclass(frozen=True)
class Plan:
    """What is the same in each fold of a run."""

    split: Split
    seed: int
    tests: list[RecTest]
    limit: int
    train_options: Mapping[str, Any]
    title: str = ""  # tells this run from others that are evaluated with it

    def place(self, number: int) -> str:
        fold = f"{number + 1} of {self.split.n_folds}"
        return f"{self.title}, fold {fold}" if self.title else f"Fold {fold}"


def run_fold(
    plan: Plan,
    fold: Fold,
    get_model: Callable[[], Any],
    *,
    get_spare: Callable[[], Any],
    say: Callable[[str], None],
    on_lists: Callable[[], None] = lambda: None,
) -> tuple[FoldRecord, str]:
    """The fold's record and the model's name. `get_spare` gives untrained models to tests that retrain."""
    place, dataset = plan.place(fold.number), fold.dataset
    truth = truth_of(fold, plan.limit)
    with private_frames(dataset):
        model, train_seconds = train_model(plan, fold, get_model, say)
        lists, predict_seconds = ask_for_lists(model, truth.users, place)
        on_lists()
        predictions = aligned(lists, truth.users, dataset, place)
        del lists
        retrain = partial(train_spare, plan, get_spare)
        record = assess(fold, truth, predictions, plan.tests, seed=plan.seed, model=model, retrain=retrain)
    record.train_seconds, record.predict_seconds = train_seconds, predict_seconds
    record.choices = choices_of(model)
    return record, type(model).__name__


def train_model(
    plan: Plan, fold: Fold, get_model: Callable[[], Any], say: Callable[[str], None]
) -> tuple[Any, float]:
    """The trained model, and the seconds that took."""
    place = plan.place(fold.number)
    with _blaming_the_model(place, "building the model"):
        model = get_model()
    say(f"{place}: training on {len(fold.train_rows):,} rows")
    train = fold.train()
    started = time.perf_counter()
    with _blaming_the_model(place, "the model's train"):
        model.train(train, **plan.train_options)
    return model, time.perf_counter() - started


def train_spare(plan: Plan, get_spare: Callable[[], Any], train: pd.DataFrame) -> Any:
    spare = get_spare()
    spare.train(train, **plan.train_options)
    return spare


def ask_for_lists(model: Any, users: np.ndarray, place: str) -> tuple[Any, float]:
    """What `predict` returned, and the seconds that took."""
    started = time.perf_counter()
    with _blaming_the_model(place, "the model's predict"):
        lists = model.predict(pd.DataFrame({USER: users.copy()}))
    return lists, time.perf_counter() - started


def aligned(lists: Any, users: np.ndarray, dataset: Dataset, place: str) -> Predictions:
    try:
        return align(lists, users, dataset.tables.item_ids)
    except InputError as error:
        raise ModelError(f"{place}: {error}") from None


def choices_of(model: Any) -> dict[str, Any]:
    choices = getattr(model, "choices_", None)
    return plain(choices) if isinstance(choices, Mapping) else {}


def say_aloud(line: str) -> None:
    sys.stderr.write(f"{line}\n")  # in one piece, since workers share the stream
    sys.stderr.flush()


def keep_quiet(line: str) -> None:
    pass


@contextmanager
def _blaming_the_model(place: str, step: str) -> Iterator[None]:
    try:
        yield
    except EvalRSError as error:
        raise ModelError(f"{place}: {step} failed. {error}") from error
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
        lines = [*traceback.format_list(frames), *traceback.format_exception_only(type(error), error)]
        raise ModelError(
            f"{place}: {step} raised {type(error).__name__}. Mend the line below, and run again.\n"
            f"Traceback (most recent call last):\n{''.join(lines).rstrip()}"
        ) from error
