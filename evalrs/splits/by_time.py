"""Splits by time: at moments that are the same for all users, or before each user's last items."""

import datetime
import math
import numbers
import re
from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from evalrs.data.dataset import Dataset
from evalrs.data.event_order import moments_of
from evalrs.errors import InputError
from evalrs.io.hints import column_option, option
from evalrs.io.wording import time_text
from evalrs.splits.built_in import BuiltIn
from evalrs.splits.split import (
    REPEATS,
    TOO_FEW,
    Fold,
    Split,
    UserItemPairs,
    check_choice,
    check_count,
    check_flags,
    check_number,
    check_one_of,
    check_share,
    checked,
    is_relevant,
    places,
    targets_among,
    unseen_in,
    without_new_users,
)

DEFAULT_FRACTION = 0.2
_REPEATS = REPEATS.format("repeats=true")
_SECONDS = {"s": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hour": 3600}
_SECONDS |= {"d": 86_400, "day": 86_400, "w": 604_800, "week": 604_800}


@dataclass(frozen=True, kw_only=True)
class _ByTime(BuiltIn):
    """The base class of the splits that cut at the same moments for all users."""

    fraction: float | None = None  # of all events, the latest, to test on
    cold_users: bool = False  # test users who have no train rows
    repeats: bool = False  # count an item that the user had before the cut as a target

    def _check(self, instead: str) -> None:
        super().__post_init__()
        check_flags(self, "cold_users", "repeats")
        check_one_of(self, instead, "fraction")
        if getattr(self, instead) is None:
            object.__setattr__(self, "fraction", DEFAULT_FRACTION if self.fraction is None else self.fraction)
            check_share(self, "fraction")

    @abstractmethod
    def _bounds(self, dataset: Dataset, number: int) -> tuple[float, float, float]:
        """Where the train rows begin, where the test period begins, and where that ends."""

    def _fold_of(self, dataset: Dataset, number: int, seed: int) -> Fold:
        check_number(self, number)
        (start, cut, end) = self._bounds(dataset, number)
        times = event_times(dataset)
        train = np.flatnonzero((times >= start) & (times < cut))
        held_out = np.flatnonzero((times >= cut) & (times < end))
        test = targets_among(dataset, held_out)
        dropped = {}
        if not self.repeats:
            unseen = unseen_in(dataset, test, np.flatnonzero(times < cut))
            test = test[unseen]
            dropped[_REPEATS] = int((~unseen).sum())
        fold = Fold(
            dataset, number, train, test, dropped, held_out_rows=held_out, cut=cut, attrs=_attrs(self.repeats)
        )
        hint = (
            f"It cuts at {time_text(cut)}, and the events run from {time_text(times.min())} to "
            f"{time_text(times.max())}. Choose another cut, or fewer or longer windows."
        )
        return checked(fold if self.cold_users else without_new_users(fold), hint)


@dataclass(frozen=True, kw_only=True)
class TimeCut(_ByTime):
    """Train on what happened before `at`, or before the last `fraction` of the events; test on the rest.

    `at` is a date such as "2024-06-01" (UTC unless it has a zone), or a number in seconds.

    Args:
        fraction: Of all events, the latest, to test on. By default 0.2.
        cold_users: Whether to test new users too, who have no train rows.
        repeats: Whether an item that the user had before the cut can be a target.

    Examples:
        >>> fold = evalrs.splits.TimeCut(at="2013-01-01").fold(data, 0, seed=1)
        >>> bool(fold.train().timestamp.max() < fold.test().timestamp.min())
        True
    """

    at: str | float | datetime.date | None = None

    _short_name = "time"

    def __post_init__(self) -> None:
        self._check("at")
        if isinstance(self.at, datetime.date | np.datetime64):
            object.__setattr__(self, "at", pd.Timestamp(self.at).isoformat())
        if self.at is not None:
            seconds = to_seconds(self.at, "at")
            object.__setattr__(self, "at", self.at if isinstance(self.at, str) else seconds)

    @property
    def n_folds(self) -> int:
        return 1

    def _bounds(self, dataset: Dataset, number: int) -> tuple[float, float, float]:
        cut = _cuts(event_times(dataset), self.fraction, 1)[0] if self.fraction else to_seconds(self.at, "at")
        return -math.inf, cut, math.inf

    def _inner(self, fold: Fold) -> Split:
        return self if self.fraction else replace(self, at=None, fraction=share_tested(fold))


@dataclass(frozen=True, kw_only=True)
class RollingWindows(_ByTime):
    """Test on each of the last `folds` windows in turn, training on what came before it.

    The windows last `window` each, such as "7d", or else share the last `fraction` of the events equally.
    `history`, such as "90d", limits train to that long before the window.

    Args:
        fraction: Of all events, the latest, to test on. By default 0.2.
        cold_users: Whether to test new users too, who have no train rows.
        repeats: Whether an item that the user had before the cut can be a target.

    Examples:
        >>> evalrs.splits.RollingWindows(folds=3, window="30d").n_folds
        3
    """

    folds: int = 4
    window: str | float | datetime.timedelta | None = None
    history: str | float | datetime.timedelta | None = None

    _short_name = "rolling"

    def __post_init__(self) -> None:
        self._check("window")
        check_count(self, "folds", high=1000)
        for name in ("window", "history"):
            if (value := getattr(self, name)) is not None:
                seconds = _duration(value, name)
                object.__setattr__(self, name, value if isinstance(value, str) else seconds)

    @property
    def n_folds(self) -> int:
        return self.folds

    def _bounds(self, dataset: Dataset, number: int) -> tuple[float, float, float]:
        times = event_times(dataset)
        if self.fraction:
            cuts = _cuts(times, self.fraction, self.folds)
        else:
            # Just past the last event, so that each window is as long as the next.
            end = float(times.max()) + (1 if times.dtype.kind == "i" else 1e-6)
            cuts = [end - left * _duration(self.window, "window") for left in range(self.folds, 0, -1)]
        cut, end = [*cuts, math.inf][number : number + 2]
        start = -math.inf if self.history is None else cut - _duration(self.history, "history")
        return start, cut, end

    def _inner(self, fold: Fold) -> Split:
        span = np.ptp(event_times(fold.dataset)[fold.train_rows])
        if self.window is not None and 2 * _duration(self.window, "window") <= span:
            return replace(self, folds=1)
        return replace(self, folds=1, window=None, fraction=share_tested(fold))


def _attrs(repeats: bool) -> dict[str, bool]:
    """Return what the frame of test users says. Where it is silent, a baseline's own `repeats` holds."""
    return {"repeats": True} if repeats else {}


def share_tested(fold: Fold) -> float:
    """Return the share of events after the train rows, among those from a fold's first train row to its last target. It
    is at most half.
    """
    times = event_times(fold.dataset)
    later = int(((times > times[fold.train_rows].max()) & (times <= times[fold.test_rows].max())).sum())
    later = max(later, len(fold.test_rows))
    return min(0.5, later / (later + len(fold.train_rows)))


def has_times(dataset: Dataset) -> bool:
    """Whether the events have times, and these are not all the same."""
    time = dataset.columns.time
    return time is not None and bool(dataset.tables.values[time].min() < dataset.tables.values[time].max())


def event_times(
    dataset: Dataset, hint: str = "Use a split that needs none, such as UserKFold()."
) -> np.ndarray:
    times = dataset.shared_times
    if times is None:
        raise InputError(
            f"This split needs times, but {dataset.name} has no time column. Name it when you read the data, "
            f"as in {column_option('time')}. {hint}"
        )
    if times.min() == times.max():
        raise InputError(
            f"This split needs times, but all events of {dataset.name} have the same one. {hint}"
        )
    return times


def _cuts(times: np.ndarray, fraction: float, windows: int) -> list[float]:
    """Where the windows begin. Tied events stay together: on the later side, unless that empties train."""
    tested = [max(1, round(len(times) * fraction * left / windows)) for left in range(windows, 0, -1)]
    positions = [len(times) - count for count in tested]
    second = times[times > times.min()].min()
    return np.maximum(np.partition(times, positions)[positions], second).tolist()


def to_seconds(value: object, name: str) -> float:
    """Return the moment that a setting gives as a date or in seconds. A date is in UTC unless it has a zone."""
    if isinstance(value, datetime.date):
        return float(pd.Timestamp(value).timestamp())
    if isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value):
        return float(value)
    try:
        if isinstance(value, str) and re.match(r"\d{4}-\d\d", value):
            return float(pd.Timestamp(value).timestamp())
    except ValueError:
        pass
    raise InputError(
        f'{name} is {value!r}. Give a date such as "2024-06-01" or "2024-06-01T12:00", or seconds.'
    )


def _duration(value: object, name: str) -> float:
    seconds = math.nan
    if isinstance(value, datetime.timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, numbers.Real) and not isinstance(value, bool):
        seconds = float(value)
    elif parts := re.fullmatch(
        rf"(\d+(?:\.\d+)?) ?({'|'.join(_SECONDS)})(?:(?<=\w{{3}})s)?", str(value).lower()
    ):
        seconds = float(parts[1]) * _SECONDS[parts[2]]
    if not 0 < seconds < math.inf:
        raise InputError(f'{name} is {value!r}. Give a length of time such as "30min", "12h", "7d" or "2w".')
    return seconds


@dataclass(frozen=True, kw_only=True)
class LeaveLastN(BuiltIn):
    """The targets are each user's last `n` new items. Train has only what that user did before them.

    Events at the same moment are held out together, so a user whose last basket has five new items has five
    targets. What a user did first always stays in train.

    Args:
        n: The least number of targets, for a user who has that many.
        by: "time" goes by the time and the order column; "row" by the order of the rows alone.
        repeats: Whether to hold out the last events even if their items are not new to the user.
        ties: "together"; or "row", which takes events of one moment in the order of their rows. That is the
            leave-one-out of most papers.

    Examples:
        >>> evalrs.splits.LeaveLastN(n=2).fold(data, 0, seed=1).test().groupby("user_id").size().unique().tolist()
        [2]
    """

    n: int = 1
    by: str = "time"
    repeats: bool = False
    ties: str = "together"

    _short_name = "last"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self, "n")
        check_choice(self, "by", "time", "row")
        check_choice(self, "ties", "together", "row")
        check_flags(self, "repeats")

    @property
    def n_folds(self) -> int:
        return 1

    def _fold_of(self, dataset: Dataset, number: int, seed: int) -> Fold:
        check_number(self, number)
        rows, moment_starts = self._histories(dataset)
        users = dataset.tables.user_codes[rows]
        if self.repeats:
            eligible = np.flatnonzero(is_relevant(dataset, rows))
            target_rows = rows
        else:
            pairs = UserItemPairs.among(dataset, rows)
            eligible = np.sort(pairs.first[pairs.relevant])
            target_rows = pairs.best[pairs.of_row]

        owners = users[eligible]
        last = eligible[np.bincount(owners)[owners] - places(owners) <= self.n]
        has_a_past = places(users)[moment_starts[last]] > 0
        cuts = np.full(len(dataset.tables.user_ids), len(rows))
        np.minimum.at(cuts, users[last[has_a_past]], moment_starts[last[has_a_past]])
        in_train = np.arange(len(rows)) < cuts[users]

        dropped = {TOO_FEW: int((~has_a_past).sum())}
        if not self.repeats:
            later = pairs.of_row[~in_train & is_relevant(dataset, rows)]
            dropped[_REPEATS] = len(np.unique(later[in_train[pairs.first[later]]]))
        test = targets_among(dataset, target_rows[eligible[~in_train[eligible]]])
        fold = Fold(dataset, number, np.sort(rows[in_train]), test, dropped, attrs=_attrs(self.repeats))
        hint = "A test user needs two different items, the later one relevant. Use more data."
        if self.ties == "together" and self.by == "time":
            hint += f" To order events that share a time, use {column_option('order')} or ties=row."
        return checked(fold, hint)

    def _histories(self, dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows by user, oldest first; and for each, the position among them where its moment begins."""
        codes = dataset.tables.user_codes
        positions = np.arange(len(dataset))
        if self.by == "row":
            return np.argsort(codes, kind="stable"), positions
        moments = moments_of(dataset)
        if moments is None:
            hint = (
                f"If a column orders its events, use {column_option('order')}; if its rows do, "
                f"{option('split', 'last:by=row')}."
            )
            moments = event_times(dataset, hint)
        rows = np.lexsort([moments, codes])
        if self.ties == "row":
            return rows, positions
        begins = np.append(True, (np.diff(codes[rows]) != 0) | (np.diff(moments[rows]) != 0))
        return rows, np.maximum.accumulate(np.where(begins, positions, 0))

    def _inner(self, fold: Fold) -> Split:
        return self
