"""One fold, from its rows to its record."""

import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pandas as pd

from evalrs.data.columns import USER
from evalrs.data.dataset import Dataset
from evalrs.errors import EvalRSError, InputError, ModelError
from evalrs.metrics.predictions import align
from evalrs.results.record import FoldRecord
from evalrs.runs.assess import assess, truth_of
from evalrs.splits.challenge import private_frames
from evalrs.splits.fold import Split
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


def run_fold(
    plan: Plan,
    dataset: Dataset,
    number: int,
    get_model: Callable[[], Any],
    *,
    get_spare: Callable[[], Any],
    say: Callable[[str], None],
) -> tuple[FoldRecord, str]:
    """The fold's record and the model's name. `get_spare` gives untrained models to tests that retrain."""
    place = f"Fold {number + 1} of {plan.split.n_folds}"
    fold = plan.split.fold(dataset, number, plan.seed)
    truth = truth_of(fold, plan.limit)

    def retrain(train: pd.DataFrame) -> Any:
        spare = get_spare()
        spare.train(train, **plan.train_options)
        return spare

    with private_frames(dataset):
        with _blaming_the_model(place, "building the model"):
            model = get_model()
        say(f"{place}: training on {len(fold.train_rows):,} rows")
        train = fold.train()
        started = time.perf_counter()
        with _blaming_the_model(place, "the model's train"):
            model.train(train, **plan.train_options)
        trained = time.perf_counter()
        del train
        with _blaming_the_model(place, "the model's predict"):
            lists = model.predict(pd.DataFrame({USER: truth.users.copy()}))
        predicted = time.perf_counter()
        try:
            predictions = align(lists, truth.users, dataset.tables.item_ids)
        except InputError as error:
            raise ModelError(f"{place}: {error}") from None
        del lists
        record = assess(fold, truth, predictions, plan.tests, seed=plan.seed, model=model, retrain=retrain)
    record.train_seconds, record.predict_seconds = trained - started, predicted - trained
    if isinstance(choices := getattr(model, "choices_", None), Mapping):
        record.choices = plain(choices)
    say(
        f"{place}: hit rate {record.measures['HIT_RATE'].value:.4f} for {record.test_users:,} users "
        f"(train {record.train_seconds:.1f} s, predict {record.predict_seconds:.1f} s)"
    )
    return record, type(model).__name__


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
