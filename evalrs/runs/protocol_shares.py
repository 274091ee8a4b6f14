"""What a split does to the answer, whatever the model. `results/protocol.py` reads it back."""

from collections.abc import Iterable
from contextlib import suppress
from copy import deepcopy

import numpy as np
import pandas as pd

from evalrs.data.filters import rows_filled_in
from evalrs.data.tables import TIME, gather
from evalrs.errors import InputError, MissingInput
from evalrs.lists.ranked import MAX_K
from evalrs.metrics.accuracy import find_metric
from evalrs.metrics.metric_context import MetricContext
from evalrs.metrics.rectest import RecTest
from evalrs.metrics.reference_scores import reference_scores_of
from evalrs.results.record import FoldRecord
from evalrs.splits.split import Fold, is_relevant

Period = tuple[float, float] | None


def add_protocol(record: FoldRecord, context: MetricContext, tests: Iterable[RecTest]) -> None:
    """The work is done once for all the models that are tested on this fold."""
    named = (find_metric(test.info.key) for test in tests if 0 < (test.info.k or 0) <= MAX_K)
    metrics = tuple(dict.fromkeys(filter(None, named)))
    known = context.shared
    key = ("protocol", metrics)
    if key not in known:
        # Rows that each sum up a user and an item have no order and no repeats to tell of.
        shares, period = ({}, None) if context.fold.dataset.columns.totals else _shares(context)
        known[key] = shares, period, reference_scores_of(context, metrics)
    record.protocol, record.period, record.yardsticks = deepcopy(known[key])


def _shares(context: MetricContext) -> tuple[dict[str, float], Period]:
    """Shares of the targets, with their number before any limit; and when the first and the last test row were."""
    fold = context.fold
    owners = context.outcomes.owners
    unit = context.queries.unit
    if not len(owners):
        return {}, None
    marks = {"cold_items": context.target_popularity == 0}
    if unit == "user":
        marks["cold_users"] = context.history_lengths[owners] == 0
    times = _times(fold)
    if unit != "item":
        with suppress(MissingInput):
            marks["repeats"] = context.repeated_targets
        if times is not None:
            marks |= _by_time(context, times)
    dropped = sum(fold.dropped.values())
    size = len(fold.test_truth.items)
    shares = {name: float(marked.mean()) for name, marked in marks.items()}
    shares |= {"dropped": dropped / (dropped + size), "targets": float(size)}
    if times is None:
        return shares, None
    test_times = gather(times, fold.test_rows)
    return shares, (float(test_times.min()), float(test_times.max()))


def start_of_test_period(fold: Fold) -> float | None:
    """Return the time of the first event that a model must not know. None if the fold is no cut in time."""
    times = _times(fold)
    if times is None:
        return None
    rows = fold.test_rows if fold.held_out_rows is None else fold.held_out_rows
    if fold.cut is not None:  # the period starts before its first target
        rows = np.setdiff1d(np.flatnonzero(times >= fold.cut), fold.train_rows)
    start = float(times[rows].min())
    return start if (times[fold.train_rows] <= start).all() else None


def _times(fold: Fold) -> np.ndarray | None:
    """Return the times of all events, or None if the test rows have none of their own."""
    dataset = fold.dataset
    try:
        times = dataset.shared_times
    except InputError:  # columns of dates that nothing in this run has to choose among
        return None
    if times is None or not len(fold.test_rows) or not times.min() < times.max():
        return None
    return (
        None if dataset.columns.time and rows_filled_in(dataset.tables, TIME)[fold.test_rows].any() else times
    )


def _by_time(context: MetricContext, times: np.ndarray) -> dict[str, np.ndarray]:
    """Return the facts that depend on time, such as whether training saw events after a target."""
    fold = context.fold
    queries = context.queries
    owners = context.outcomes.owners
    if not len(fold.train_rows) or context.truth.rows is None:
        return {}
    due = _target_times(context, times)
    users = queries.users[owners]
    train = gather(times, fold.train_rows)
    train_users = fold.train_user_codes
    late = train >= due.min()  # under a cut in time, none
    train = train[late].astype(np.float64)
    train_users = train_users[late]
    last_user = train_users[train.argmax()] if len(train) else -1
    last = train.max(initial=-np.inf)
    of_others = train.max(initial=-np.inf, where=train_users != last_user)
    codes, moments = pd.factorize(due)
    same = pd.Index(moments).get_indexer(train)
    had = (train_users[same >= 0].astype(np.int64) << 32) + same[same >= 0]
    tied = pd.Index((users.astype(np.int64) << 32) + codes).isin(had)
    if TIME in queries.columns:  # that of the last item shown
        tied |= (queries.lengths[owners] > 0) & (queries.columns[TIME][owners] == due)
    return {"later_events": np.where(users == last_user, of_others, last) > due, "tied_times": tied}


def _target_times(context: MetricContext, times: np.ndarray) -> np.ndarray:
    """Return each target's time, in the order of the truth. A target with several rows has the time of the first."""
    dataset = context.fold.dataset
    truth = context.truth
    assert truth.rows is not None and truth.row_owners is not None
    counted = is_relevant(dataset, truth.rows)
    rows = truth.rows[counted]
    keys = (truth.row_owners[counted].astype(np.int64) << 32) + dataset.tables.item_codes[rows]
    return pd.Series(times[rows]).groupby(keys).min().to_numpy(np.float64)
