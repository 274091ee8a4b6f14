"""One fold, from its rows to its record."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.dataset import Dataset
from evalrs.data.role_columns import SESSION
from evalrs.errors import EvalRSError, InputError, ModelError, their_traceback
from evalrs.ingest.lists.asking import lists_for
from evalrs.io.files import plain, working_in
from evalrs.io.progress import RunProgress, counting_queries
from evalrs.lists.faults import count_candidate_faults, count_list_faults, count_seen
from evalrs.lists.queries import Queries
from evalrs.lists.ranked import Lists
from evalrs.lists.truth import Truth
from evalrs.metrics.accuracy import DEFAULT_K
from evalrs.metrics.metric_context import MetricContext
from evalrs.metrics.rankers import count_tied_targets
from evalrs.metrics.rectest import RecTest, one_line, run_tests
from evalrs.models.fold_context import FoldContext, current_fold, training_on
from evalrs.notes import Note
from evalrs.results.record import FoldRecord, Steps
from evalrs.results.titles import SHOWN_ITEMS, item_names, titles_of
from evalrs.runs.protocol_shares import add_protocol, start_of_test_period
from evalrs.runs.training import Training
from evalrs.seeds import generator
from evalrs.splits.registry import inner_split
from evalrs.splits.split import Fold, Split

USERS_PER_FOLD = 4
_UNSEEN = RunProgress()


@dataclass(frozen=True)
class Plan:
    """What is the same in each fold of a run."""

    split: Split
    seed: int
    tests: list[RecTest]
    limit: int
    train_options: Mapping[str, Any]
    depth: int = DEFAULT_K  # a list with fewer recommendations is short
    title: str = ""  # tells this run from others that are evaluated with it
    why: str = ""  # it is this split
    notes: Sequence[Note] | None = None  # in place of the data's
    training: Training | None = None  # in an experiment

    def place(self, number: int) -> str:
        fold = f"{number + 1} of {self.split.n_folds}"
        return f"{self.title}, fold {fold}" if self.title else f"Fold {fold}"


class PreparedFold:
    """A fold, with all that is worked out once for the models that are tested on it. No model gets any of it."""

    def __init__(self, fold: Fold, limit: int) -> None:
        self.fold = fold
        self.truth = truth_of(fold, limit)
        self.queries = fold.test_queries.only(
            self.truth.ids
        )  # what is wrong with them shows before the training
        self.shared: dict[Any, Any] = {"queries": self.queries}


@dataclass(frozen=True)
class Fitted:
    """What is known of a model once it is trained."""

    name: str
    seconds: float
    seed: int | None = None
    choices: dict[str, Any] = field(default_factory=dict)


def run_fold(
    plan: Plan,
    prepared: PreparedFold,
    get_model: Callable[[], Any],
    *,
    get_spare: Callable[[], Any],
    progress: RunProgress = _UNSEEN,
    on_lists: Callable[[], None] = lambda: None,
) -> tuple[FoldRecord, Fitted, Any]:
    """Train, predict and assess. Returns the trained model too. `get_spare` gives untrained models to tests that retrain.

    With shards, these same three steps are tasks of their own.
    """
    fold = prepared.fold
    place = plan.place(fold.number)
    with fold.dataset._guarded(), working_in(os.curdir):
        progress.step(f"{place}: training")
        model, fitted = train_model(plan, fold, get_model)
        with progress.predicting(f"{place}: predicting", len(prepared.queries)) as show:
            predictions, predict_seconds = ask_for_lists(
                model, prepared.queries, fold.dataset, place, show, on_lists=on_lists
            )
        progress.step(f"{place}: testing")
        record = assess_model(plan, prepared, predictions, model, get_spare)
    record.train_seconds = fitted.seconds
    record.predict_seconds = predict_seconds
    record.choices = choices_of(model)
    return record, fitted, model


def train_model(plan: Plan, fold: Fold, get_model: Callable[[], Any]) -> tuple[Any, Fitted]:
    place = plan.place(fold.number)
    with _blaming_the_model(place, "building the model"):
        model, seed = _seeded(get_model, plan.training)
    train = fold.train()
    started = time.perf_counter()
    with _blaming_the_model(place, "the model's train"):
        _train(model, train, plan, fold)
    return model, Fitted(type(model).__name__, time.perf_counter() - started, seed, choices_of(model))


def _seeded(get_model: Callable[[], Any], training: Training | None) -> tuple[Any, int | None]:
    if training is None:
        return get_model(), None
    training.seed_globals()
    model = get_model()
    return model, training.reseed(model)


def _train(model: Any, rows: pd.DataFrame, plan: Plan, fold: Fold) -> Any:
    content = fold.dataset
    outer = current_fold()
    if outer and not (content.tables.load_items or content.tables.load_vectors):
        content = outer.content  # the inner folds of `Tuned` are made of train rows alone
    context = FoldContext(
        content,
        inner_split=partial(inner_split, plan.split, fold),
        test_start=partial(start_of_test_period, fold),
        n_queries=lambda: len(truth_of(fold, plan.limit).ids),
    )
    with training_on(context):
        model.train(rows, **plan.train_options)
    return model


def ask_for_lists(
    model: Any,
    queries: Queries,
    dataset: Dataset,
    place: str,
    show: Callable[[int], None] = lambda answered: None,
    **options: Any,
) -> tuple[Lists, float]:
    """The model's lists, and the seconds that `predict` took. `options` are those of `lists_for`."""
    seconds = []
    answered = 0

    def predict(frame: pd.DataFrame) -> Any:
        nonlocal answered
        n_asked = len(frame)
        started = time.perf_counter()
        with _blaming_the_model(place, "the model's predict"), counting_queries(show, answered):
            answer = model.predict(frame)
        seconds.append(time.perf_counter() - started)
        answered += n_asked
        show(answered)
        return answer

    try:
        return lists_for(predict, queries, dataset.tables, **options), sum(seconds)
    except InputError as error:
        raise ModelError(f"{place}: {error}") from None


def assess_model(
    plan: Plan, prepared: PreparedFold, predictions: Lists, model: Any, get_spare: Callable[[], Any]
) -> FoldRecord:
    def retrain(train: pd.DataFrame) -> Any:
        return _train(_seeded(get_spare, plan.training)[0], train, plan, prepared.fold)

    context = MetricContext.of(
        prepared.fold,
        prepared.truth,
        predictions,
        plan.seed,
        trained=model,
        retrain=retrain,
        shared=prepared.shared,
    )
    return assess(context, plan.tests, plan.depth)


def choices_of(model: Any) -> dict[str, Any]:
    choices = getattr(model, "choices_", None)
    return plain(choices) if isinstance(choices, Mapping) else {}


@dataclass(frozen=True)
class Failure:
    """A model's error, for a run that goes on without the model."""

    line: str  # with no folder in it, since results are shared
    trace: str

    @classmethod
    def of(cls, error: EvalRSError) -> "Failure":
        return cls(one_line(error.__cause__ or error), str(error))


@contextmanager
def _blaming_the_model(place: str, step: str) -> Iterator[None]:
    try:
        yield
    except EvalRSError as error:
        raise ModelError(f"{place}: {step} failed. {error}") from error
    except (Exception, SystemExit) as error:  # sys.exit(0) would pass for a run that ended well
        raise ModelError(
            f"{place}: {step} raised {type(error).__name__}. Mend the line below, and run again.\n"
            f"Traceback (most recent call last):\n{their_traceback(error, __file__)}"
        ) from error


def truth_of(fold: Fold, limit: int = 0) -> Truth:
    """The fold's targets. A `limit` keeps whole users: those that pandas' `sample(n=limit, random_state=0)` would."""
    truth = fold.test_truth
    if limit:
        distinct, units = np.unique(fold.test_queries.units_of(truth.ids), return_inverse=True)
        truth = truth.where(np.isin(units, np.random.RandomState(0).permutation(len(distinct))[:limit]))
    if not len(truth.items):
        raise InputError(
            f"Fold {fold.number + 1} of {fold.dataset.name} holds out nothing relevant. Choose another split."
        )
    return truth


def assess(context: MetricContext, tests: Sequence[RecTest], depth: int) -> FoldRecord:
    """Run the tests on one fold's lists and return its record. Neither a model nor train rows are needed."""
    fold = context.source
    truth = context.truth
    measures, failed, skipped = run_tests(tests, context)
    record = FoldRecord(
        number=fold.number if fold else 0,
        test_users=len(truth.ids),
        measures=measures,
        failed=failed,
        skipped=skipped,
        faults=_faults(context, depth),
        key=context.key,
        unit=context.unit,
        users=truth.ids,
        units=context.units,
        outcomes=context.outcomes,
        targets=truth.items,
        predictions=context.predictions,
        samples=sample_users(context),
    )
    if fold:
        queries = context.queries
        record.train_rows = len(fold.train_rows)
        record.notes = list(fold.notes)
        record.history_lengths = queries.lengths + (0 if queries.unit == "item" else context.history_lengths)
        record.query_facts = context.query_facts
        if among := queries.candidates:
            record.candidates = among.extremes
            record.candidates_hash = among.digest
        record.target_popularity = context.target_popularity
        record.dropped = dict(fold.dropped)
        record.new_users_left_out = fold.new_users
        record.steps = _steps(fold, queries)
        add_protocol(record, context, tests)
    context.memo.clear()  # a RecList in it points back at the context, and holds a copy of the train rows
    return record


def _steps(fold: Fold, queries: Queries) -> Steps | None:
    """Return None unless the queries are prefixes of sessions, each with the one row that comes next."""
    truth = fold.test_truth
    if truth.rows is None or not queries.rounds.any() or SESSION not in fold.dataset.tables.values:
        return None
    if not queries.lengths.all():
        return None
    first_rows = pd.Series(truth.rows, index=truth.ids[truth.row_owners]).groupby(level=0).first()
    rows = first_rows[queries.ids].to_numpy()
    sessions = fold.dataset.column(SESSION, rows)
    if sessions.dtype.kind != "i":  # a column with gaps holds its whole numbers as floats
        sessions = np.array([str(session).removesuffix(".0") for session in sessions], dtype=object)
    return Steps(sessions, queries.rounds, queries.last_shown)


def _faults(context: MetricContext, depth: int) -> dict[str, int]:
    """Count the faults of a fold's lists, by kind."""
    lists = context.lists[:, :DEFAULT_K]
    items = context.dataset.tables.item_ids
    zero_code = int(items.codes(np.zeros(1, dtype=np.int64))[0]) if items.are_integers else -1
    faults = (
        context.predictions.faults
        | context.faults
        | count_list_faults(lists, depth=depth, zero_code=zero_code)
    )
    faults["short_lists"] -= (missing := faults.get("missing_users", 0))
    if context.source and (among := context.queries.candidates):
        faults |= count_candidate_faults(lists, context.truth, among, depth=depth, missing=missing)
        faults["tied_targets"] = count_tied_targets(context)
        faults["tied_targets"] = count_tied_targets(context)
    fold = context.source
    if fold and context.queries.unit != "item" and not context.queries.may_repeat:
        faults["heard_items"] = count_seen(
            lists, context.user_codes, fold.train_user_codes, fold.train_item_codes
        )
    if not context.whole_catalogue:
        faults["unknown_items"] = 0
    return {name: count for name, count in faults.items() if count}


def sample_users(context: MetricContext) -> list[dict[str, Any]]:
    """The draw does not depend on the model, so that runs on the same folds show the same users."""
    fold = context.source
    truth = context.truth
    drawn = generator(context.seed, "samples", fold.number if fold else 0).permutation(len(truth.ids))[
        :USERS_PER_FOLD
    ]
    samples = []
    for user in np.sort(drawn):
        history = _history(fold, context.queries[[user]]) if fold else truth.items[:0]
        recommended = context.lists[user, :SHOWN_ITEMS]
        samples.append(
            {
                "user": str(context.queries.units[user]),
                **({"shown": True} if fold and context.queries.lengths[user] else {}),
                "history_length": len(history),
                "n_targets": int(context.outcomes.n_targets[user]),
                "history": _names(context, history[:SHOWN_ITEMS]),
                "targets": _names(
                    context, truth.items[truth.starts[user] : truth.starts[user + 1]][:SHOWN_ITEMS]
                ),
                "picks": _names(context, recommended[recommended >= 0]),
                "rank": int(context.outcomes.first_rank[user]),
            }
        )
    return samples


def _history(fold: Fold, query: Queries) -> np.ndarray:
    """Item codes. Those that the query shows, the latest first; or else its user's: the weightiest, or the latest."""
    if query.lengths[0]:
        return query.shown[query.starts[0] : query.stops[0]][::-1]
    rows = fold.train_segments[fold.train_segments.users == query.users[0]].positions()
    if telling := fold.dataset.columns.weight or fold.dataset.columns.time:
        rows = rows[np.argsort(fold.dataset.column(telling, fold.train_rows[rows]), kind="stable")[::-1]]
    return fold.train_item_codes[rows]


def _names(context: MetricContext, codes: np.ndarray) -> list[str]:
    titles = titles_of(context.dataset, context.catalogue, codes)
    return item_names(codes, titles, context.catalogue, context.predictions, whole=context.whole_catalogue)
