"""The evaluation loop."""

import numbers
import os
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from evalrs.data.dataset import Dataset
from evalrs.errors import InputError, ModelError
from evalrs.files import StrPath
from evalrs.results.record import Record
from evalrs.runs.checkpoints import Checkpoints
from evalrs.runs.finish import finish
from evalrs.runs.fold_run import Plan, run_fold
from evalrs.runs.fresh import ModelSource
from evalrs.runs.provenance import new_record, versions
from evalrs.runs.result import Result
from evalrs.seeds import resolve_seed
from evalrs.splits.challenge import ChallengeDataset
from evalrs.splits.fold import Split
from evalrs.suites.challenge import CHALLENGE_TESTS
from evalrs.suites.selection import select_tests


def evaluate(
    model: Any,
    data: Dataset,
    *,
    tests: Any = (),
    split: Split | str | None = None,
    seed: int | None = None,
    limit: int = 0,
    name: str | None = None,
    train_options: Mapping[str, Any] | None = None,
    resume: StrPath | None = None,
    verbose: bool = True,
) -> Result:
    """Train and test `model` on each fold of `data`.

    model: an untrained object with `train(train_df)` and `predict(user_ids)`, which is copied for each fold
        and is itself trained by the last; or a class or function that builds one.
    tests: those to run beside the challenge's nine: names such as "nDCG@10", `rec_test` functions,
        `RecList` classes.
    split: how folds are made. By default, the one that suits the data.
    seed: fixes the folds. By default the dataset's, else `EVALRS_SEED`, else a new one.
    limit: test only this many users of each fold.
    name: what the result calls the model. By default, its class.
    train_options: keyword arguments for `train`.
    resume: the folder that a failed run printed (else `EVALRS_RESUME`), whose finished folds are not repeated.
    verbose: print progress, and the table at the end.
    """
    if not isinstance(data, Dataset):
        raise InputError(
            f"data is a {type(data).__name__}. Pass evalrs.ChallengeDataset() or evalrs.Dataset.read(your_events)."
        )
    if not isinstance(limit, numbers.Integral) or limit < 0:
        raise InputError(f"limit is {limit!r}. Give a number of test users, or 0 for all.")
    source = ModelSource(model, data)
    checkpoints = Checkpoints(resume or os.environ.get("EVALRS_RESUME"))
    seed = _seed(seed, data, checkpoints)
    plan = Plan(_split(split, data), seed, select_tests(tests), int(limit), dict(train_options or {}))
    record = new_record(plan, data, model=name or ("" if source.builds else type(model).__name__))
    say = _say if verbose else lambda line: None
    say(f"Evaluating on {data.name}{' (synthetic data)' * data.synthetic}: {len(data):,} events, seed {seed}")
    _run_folds(plan, data, source, record, checkpoints, say)
    result = Result.of(finish(record, data), data)
    checkpoints.clear()
    if verbose:
        print(result)
    return result


def _run_folds(
    plan: Plan,
    data: Dataset,
    source: ModelSource,
    record: Record,
    checkpoints: Checkpoints,
    say: Callable[[str], None],
) -> None:
    record.folds = checkpoints.finished(record)
    if record.folds:
        record.notes.append(
            f"{len(record.folds)} fold(s) were resumed from an earlier run, with its model code."
        )
    left = sorted(set(range(plan.split.n_folds)) - {fold.number for fold in record.folds})
    started = time.monotonic() - max((earlier.seconds for earlier in checkpoints.earlier), default=0.0)
    last_model = partial(source.for_last_fold, keep_untrained=len(plan.tests) > len(CHALLENGE_TESTS))
    try:
        for number in left:
            last = number == left[-1]
            fold, model_name = run_fold(
                plan, data, number, last_model if last else source.fresh, get_spare=source.spare, say=say
            )
            record.model = record.model or model_name
            record.folds.append(fold)
            record.seconds = time.monotonic() - started
            if not last:
                _keep(checkpoints, record)
    except ModelError as error:
        error.args = (f"{error}\n{checkpoints.advice()}".rstrip(),)
        raise
    except BaseException:
        if advice := checkpoints.advice():
            _say(advice)
        raise
    record.folds.sort(key=lambda fold: fold.number)
    record.versions = versions()
    if source.reuse_note and len(left) > 1:
        record.notes.append(source.reuse_note)


def _keep(checkpoints: Checkpoints, record: Record) -> None:
    try:
        checkpoints.keep(record, record.folds[-1])
    except InputError as error:  # a full disk should not end a run that can finish in memory
        _say(f"This fold could not be kept for resuming. {error}")


def _seed(seed: int | None, data: Dataset, checkpoints: Checkpoints) -> int:
    if (
        not seed
        and isinstance(data, ChallengeDataset)
        and not (checkpoints.earlier and data._seed_was_picked)
    ):
        return data.seed
    if not seed and checkpoints.earlier:
        seed = checkpoints.earlier[0].seed
    return resolve_seed(seed)


def _split(split: Split | str | None, data: Dataset) -> Split:
    if isinstance(split, Split):
        return split
    if split is None and isinstance(data, ChallengeDataset):
        return data.split
    from evalrs.splits.registry import default_split, parse_split

    if split is not None and not isinstance(split, str):
        raise InputError(f"split is {split!r}. Pass one of evalrs.splits, such as Bootstrap(folds=4).")
    return default_split(data) if split is None else parse_split(split)


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
