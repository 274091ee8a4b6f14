"""Which split a run uses: the one that its user named, or the one that suits the data."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from evalrs.data.dataset import Dataset
from evalrs.data.role_columns import column_of, has_column
from evalrs.data.tables import IS_TEST, USER
from evalrs.errors import InputError
from evalrs.io.hints import column_option, option
from evalrs.io.wording import count, listed, plural
from evalrs.notes import Note, info
from evalrs.splits.bootstrap import Bootstrap
from evalrs.splits.built_in import BuiltIn
from evalrs.splits.by_time import LeaveLastN, RollingWindows, TimeCut, has_times
from evalrs.splits.by_user import RandomHoldout, UserKFold, testable_users
from evalrs.splits.given import Given
from evalrs.splits.impressions import Impressions
from evalrs.splits.registry import as_split, parse_split
from evalrs.splits.split import EmptyFold, Split

ENOUGH_USERS = 1000  # with fewer returning users after one cut, the intervals are too wide to choose a model
# These splits ignore given test rows.
_POOLING = (Bootstrap, LeaveLastN, RandomHoldout, RollingWindows, TimeCut, UserKFold)


@dataclass(frozen=True)
class Choice:
    """A split, why it is that one, and the data's notes as they stand under it."""

    split: Split
    reason: str
    notes: list[Note]


def choose_split(named: Any, dataset: Dataset, *, one_fold: bool = False, with_times: str = "") -> Choice:
    """Return the split that a user `named`, or else the default.

    Args:
        one_fold: Whether the default must have a single fold in time.
        with_times: A split that replaces the default of events with times.
    """
    if split := as_split(named):
        taken = [f"{name!r} as the {role}" for role, name in _columns_taken(split, dataset).items() if name]
        reason = f"as asked, with {listed(taken)}" if taken else "as asked"
        return Choice(split, reason, [*dataset.notes, *_unused_test_rows(split, dataset)])
    if isinstance(dataset.split, Split):
        return Choice(dataset.split, "the data's own", list(dataset.notes))
    split, reason = _default(dataset, one_fold, with_times)
    notes = list(dataset.notes)
    if _session_column(dataset) and not isinstance(split, Impressions):
        text = (
            f"{dataset.name} has sessions or baskets, and the default split asks only what each user wants. "
            f"To ask what comes next in one, use {option('split', 'next-item')} or {option('split', 'next-basket')}."
        )
        notes.append(info("has_sessions", text))
    return Choice(split, reason, notes)


def _unused_test_rows(split: Split, dataset: Dataset) -> list[Note]:
    """Note that a split pools the train and test rows that came with the data."""
    if IS_TEST not in dataset.tables.values or not isinstance(split, _POOLING):
        return []
    text = (
        f"{dataset.name} comes with its own test rows, which this split pools with the others. "
        f"To keep them, use {option('split', 'given')}."
    )
    return [info("test_rows_pooled", text)]


def _default(dataset: Dataset, one_fold: bool, with_times: str) -> tuple[Split, str]:
    """Return the default split for the data, and the reason for it."""
    if dataset.columns.totals:
        return Bootstrap(), "since each row sums up a user and an item"
    if has_column("impression", dataset.tables) or has_column("propensity", dataset.tables):
        return _for_a_log_of_impressions(dataset)
    if IS_TEST in dataset.tables.values:
        marks = dataset.schemas[0].roles.get("split") if dataset.schemas else None
        return Given(), f"since {marks!r} marks the test rows" if marks else "since test rows were given"
    if has_times(dataset) and with_times:
        return parse_split(with_times), "the recipe's split for events with times"
    if has_times(dataset):
        return _by_time(dataset, one_fold)
    if dataset.columns.order:
        return LeaveLastN(), "each user's last new items, since the events have an order and no times"
    lack = "all have one time" if dataset.columns.time else "have no time column"
    folds = max(1, min(UserKFold.folds, len(testable_users(dataset))))
    return UserKFold(folds=folds), f"a random item of each user, since the events {lack}"


def _for_a_log_of_impressions(dataset: Dataset) -> tuple[Split, str]:
    """Return `Impressions` if it fits. A split by user would take what was shown for what users chose."""
    role = "impression" if has_column("impression", dataset.tables) else "propensity"
    relevance = dataset.columns.relevance
    if role == "impression" and relevance:
        clicks = dataset.tables.values[relevance]
        if clicks.min() <= 0 < clicks.max():
            return Impressions(), "since the rows are impressions, and say which items were clicked"
    ways = []
    if role == "impression":
        naming_the_click = "" if relevance else f", with {column_option('relevance')} for the click"
        ways.append(f"To judge a ranker, use {option('split', 'impressions')}{naming_the_click}.")
    if has_column("propensity", dataset.tables):
        ways.append("To estimate what a model would earn, use `evalrs estimate`.")
    raise InputError(
        f"{dataset.name} has a column of {plural(role)}, so it is a log of what another recommender chose to show, "
        f"which a split by user would take for users' own choices. {' '.join(ways)} If that is wanted, name the "
        f"split, as in {option('split', 'time')}; if it is no such log, pass {column_option(role, None)}."
    )


def _by_time(dataset: Dataset, one_fold: bool) -> tuple[Split, str]:
    """Return a split that never trains on the future, and that tests enough returning users if any can."""
    single_cut = TimeCut(), "the last 20% of the events, since they have times"
    returning = _fewest_test_users(TimeCut(), dataset)
    if returning >= ENOUGH_USERS:
        return single_cut
    if _session_column(dataset) == USER:  # those that "return" merely straddle the cut
        raise InputError(
            f"{dataset.name} has sessions and no users, so nobody returns after a cut in time. Use "
            f"{option('split', 'next-item')} to ask what comes next in a session, or name the user with "
            f"{column_option('user')}."
        )
    too_few = f"since the last 20% have {count(returning, 'returning user')}"
    for folds in () if one_fold else (4, 3, 2):
        rolling = RollingWindows(folds=folds, fraction=0.5)
        if _fewest_test_users(rolling, dataset):
            return rolling, f"{folds} windows over the last half of the events, {too_few}"
    if returning:
        return single_cut
    if _fewest_test_users(half := TimeCut(fraction=0.5), dataset):
        return half, f"the last half of the events, {too_few}"
    raise InputError(
        f"No user of {dataset.name} returns for a new item after a cut in time, so the default split has nobody "
        f"to test. Name a split that fits: {option('split', 'last')} holds out each user's last items, "
        f"{option('split', 'time:repeats=true')} counts items that a user had before, "
        f"{option('split', 'time:cold_users=true')} tests new users, and {option('split', 'kfold')} ignores time."
    )


def _fewest_test_users(split: Split, dataset: Dataset) -> int:
    """Return the test users of the split's smallest fold. A split by time draws nothing, so any seed will do."""
    try:
        folds = (split.fold(dataset, number, seed=0) for number in range(split.n_folds))
        return min(len(np.unique(dataset.tables.user_codes[fold.test_rows])) for fold in folds)
    except EmptyFold:
        return 0


def _session_column(dataset: Dataset) -> str | None:
    with suppress(InputError):
        return column_of("session", dataset.tables)
    return "one of several"


def _columns_taken(split: Split, dataset: Dataset) -> dict[str, str | None]:
    """Return the columns that the split gives a role, which reading left without one."""
    if not isinstance(split, BuiltIn):
        return {}
    roles = [*split._roles, "event"] if split.targets else split._roles
    taken = {role: column_of(role, dataset.tables, baskets=split._baskets) for role in roles}
    return {role: dataset.tables.user_name if name == USER else name for role, name in taken.items()}
