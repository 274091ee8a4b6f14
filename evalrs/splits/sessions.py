"""What the splits by session share, and the split that asks what comes next in one."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.dataset import Dataset
from evalrs.data.event_order import moments_of
from evalrs.data.event_roles import without_targets
from evalrs.data.filters import rows_filled_in
from evalrs.data.role_columns import SESSION
from evalrs.data.tables import TIME
from evalrs.errors import InputError
from evalrs.io.hints import column_option, option
from evalrs.io.wording import percent
from evalrs.lists.queries import Queries
from evalrs.lists.truth import Truth
from evalrs.notes import info
from evalrs.seeds import generator
from evalrs.splits.by_time import event_times
from evalrs.splits.context import context_at, refuse_leaking_context
from evalrs.splits.periods import WithPeriod, new_query_ids
from evalrs.splits.split import (
    REPEATS,
    Fold,
    check_choice,
    check_count,
    check_flags,
    check_number,
    checked,
    is_relevant,
    pair_keys,
    places,
    unseen_in,
)

_REPEATS = REPEATS.format("repeats=true")
_STRADDLES = "their sessions began before the cut, and train with their earlier part"
_NO_SESSION = "their rows name no session"
_TOO_SHORT = "their sessions have too few events"


@dataclass(frozen=True, eq=False)
class Period:
    """A fold's train rows, and the `rows` of the sessions that start in its test period.

    Those are by session, then by time, then by row. `sessions` numbers them from 0, by user and then by their id.
    """

    dataset: Dataset
    graded: Dataset  # the same, as targets are chosen: see `with_targets`
    train: np.ndarray
    rows: np.ndarray
    sessions: np.ndarray
    cut: float | None
    dropped: dict[str, int]

    @property
    def sessions_are_users(self) -> bool:
        return self.dataset.tables.roles.get("session") == self.dataset.tables.user_name

    def are_new(self, positions: np.ndarray) -> np.ndarray:
        """Whether the user lacks, in train, the item at each of these positions in `rows`."""
        return unseen_in(self.graded, self.rows[positions], self.train)

    def first_rows(self, positions: np.ndarray) -> np.ndarray:
        """Return the first event of the session at each of these positions in `rows`."""
        return self.rows[np.searchsorted(self.sessions, self.sessions[positions])]

    def with_repeated_rows(self, targets: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return every relevant event that has the session and item of one of `targets`, and that target's owner."""
        keys = (self.sessions.astype(np.int64) << 32) + self.dataset.tables.item_codes[self.rows]
        which = pd.Index(keys[targets]).get_indexer(keys)
        kept = (which >= 0) & is_relevant(self.graded, self.rows)
        return self.rows[kept], owners[which[kept]]

    def distinct(self) -> np.ndarray:
        """A position in `rows` for each item of each session: its most relevant, else its first."""
        items = self.dataset.tables.item_codes[self.rows]
        relevance = self.graded.columns.relevance
        grades = [-self.graded.column(relevance, self.rows)] if relevance else []
        order = np.lexsort((*grades, items, self.sessions))
        first = np.append(True, (np.diff(items[order]) != 0) | (np.diff(self.sessions[order]) != 0))
        return np.sort(order[first[: len(order)]])


@dataclass(frozen=True, kw_only=True)
class BySession(WithPeriod):
    """A split whose queries come from the sessions that start in its test period."""

    repeats: bool = True
    max_items: int = 1000

    _roles = ("session",)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_flags(self, "repeats")
        check_count(self, "max_items", high=10**9)

    def _fold_of(self, dataset: Dataset, number: int, seed: int) -> Fold:
        check_number(self, number)
        return self._ask(self._period(without_targets(dataset), dataset, number), number, seed)

    @abstractmethod
    def _ask(self, period: Period, number: int, seed: int) -> Fold: ...

    def _period(self, dataset: Dataset, graded: Dataset, number: int) -> Period:
        """Return the train and test rows of one fold."""
        times = dataset.shared_times
        sessions, is_named = session_keys(dataset)
        bounds = self._bounds(dataset, number, lambda: sessions, is_in_order=bool(dataset.columns.order))
        before = bounds.before
        later = np.flatnonzero(~before)
        rows = later[np.lexsort([sessions[later]] if times is None else [times[later], sessions[later]])]
        first = np.diff(sessions[rows], prepend=-1) != 0
        owners = np.cumsum(first) - 1
        due = (
            np.ones(len(rows), dtype=bool)
            if bounds.end == math.inf
            else event_times(dataset)[rows] < bounds.end
        )
        nameless = ~is_named[rows]
        straddle = pd.Series(sessions[rows[first]]).isin(sessions[before]).to_numpy()[owners] & ~nameless
        relevant = due & is_relevant(graded, rows)
        dropped = {
            _STRADDLES: int((straddle & relevant).sum()),
            _NO_SESSION: int((nameless & relevant).sum()),
        }
        kept = due[first][owners] & ~straddle & ~nameless
        return Period(
            dataset,
            graded,
            np.flatnonzero(before),
            rows[kept],
            np.cumsum(first[kept]) - 1,
            bounds.cut,
            dropped,
        )

    def _fold(
        self,
        period: Period,
        number: int,
        targets: np.ndarray,
        owners: np.ndarray,
        shown: np.ndarray,
        starts: np.ndarray,
        stops: np.ndarray,
        *,
        rounds: np.ndarray | None = None,
    ) -> Fold:
        """Query q shows `shown[starts[q]:stops[q]]`, and has the `targets` whose owner is q.

        `targets` and `shown` are positions in the period's rows, and `owners` ascend. Queries with `rounds`
        are the steps of a visit. Any other is one request for a whole basket.
        """
        dataset = period.dataset
        rows = period.rows[targets]
        tables = dataset.tables
        hint = "Choose another test period, or check the session column."
        fold = checked(Fold(dataset, number, period.train, rows, period.dropped, cut=period.cut), hint)
        users = tables.user_codes[rows[np.searchsorted(owners, np.arange(len(starts)))]]
        ids = (
            tables.user_ids.values[users]
            if (np.diff(users) > 0).all()
            else new_query_ids(len(users), tables.user_ids)
        )
        shown = period.rows[shown]
        context = self._context(dataset)
        if rounds is None:
            refuse_leaking_context(dataset, context, period.rows, period.sessions, "basket")
            requests = period.first_rows(targets[np.searchsorted(owners, np.arange(len(starts)))])
            held_out, held_out_owners = period.with_repeated_rows(targets, owners)
        else:
            requests = shown[stops - 1]
            held_out = rows
            held_out_owners = owners
        queries = Queries(
            ids,
            users,
            tables.user_ids.values[users],
            np.maximum(starts, stops - self.max_items),
            stops,
            np.zeros(len(ids), dtype=np.int32) if rounds is None else rounds,
            tables.item_codes[shown],
            unit="session" if period.sessions_are_users else "user",
            columns=context_at(dataset, context, requests),
            attrs={
                "repeats": self.repeats,
                "shown_repeats": rounds is not None and bool(self.repeats or self.targets),
                **({"targets": list(self.targets)} if self.targets else {}),
            },
        )
        cut_short = int((stops - starts > self.max_items).sum())
        text = (
            f"A query shows its last {self.max_items:,} items at most (max_items), which cuts {cut_short:,}."
        )
        return replace(
            fold,
            queries=queries[np.argsort(ids, kind="stable")],
            truth=Truth.of(dataset, held_out, ids[held_out_owners]),
            notes=[info("max_items", text)] if cut_short else (),
        )

    def _without_repeats(self, period: Period, targets: np.ndarray, seen: Any = False) -> np.ndarray:
        if self.repeats:
            return targets
        kept = targets[period.are_new(targets) & ~np.asarray(seen)]
        period.dropped[_REPEATS] = len(targets) - len(kept)
        return kept


def session_keys(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Return a key for each event's session, and whether the event names one. Ids may count from 1 for each user."""
    named, ids = pd.factorize(dataset.tables.values[SESSION], sort=True)
    keys = dataset.tables.user_codes.astype(np.int64) * (len(ids) + 1) + named + 1
    return keys, named >= 0


@dataclass(frozen=True, kw_only=True)
class NextItem(BySession):
    """What comes next in this visit? A query for each prefix of each session that starts in the test period.

    The test period is that of `Dataset.read(train, test=...)`; or from `at`, or the last `fraction` of the events
    (0.2); or with `folds` and `window`, rolling. A session that straddles the cut trains with its earlier part.

    Args:
        prefixes: "all"; or only one of each session, the "last" or a "random" one.
        ties: If most targets have the time of the event before, nothing says what came next, and the split is
            refused. With "row", the order of the rows does.
        repeats: Whether an item that the user had in train, or that the query shows, can be a target.
        max_items: A query shows its last items, so many at most.
        targets: The kind of event that is a target, such as "purchase". Rows of every kind train and are shown.
        context: Columns whose value at the last event shown goes to the model.
        negatives: Rank each query's targets among only so many other items, drawn at random.

    Examples:
        >>> events = pd.DataFrame({"session_id": [1, 1, 2, 2, 2], "item_id": list("ababc"), "timestamp": range(5)})
        >>> fold = evalrs.splits.NextItem(at=2).fold(evalrs.Dataset.read(events), 0, seed=1)
        >>> sorted(fold.asked()["items"]), fold.test()["item_id"].tolist()
        ([['a'], ['a', 'b']], ['b', 'c'])
    """

    prefixes: str = "all"
    ties: str = "refuse"

    _short_name = "next-item"
    _suite = "session"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self, "prefixes", "all", "last", "random")
        check_choice(self, "ties", "refuse", "row")
        object.__setattr__(self, "_is_random", self.prefixes == "random")

    def _ask(self, period: Period, number: int, seed: int) -> Fold:
        sessions = period.sessions
        place = places(period.sessions)
        last = np.diff(sessions, append=-1) != 0
        relevant = is_relevant(period.graded, period.rows)
        if self.ties == "refuse":
            _refuse_ties(period, np.flatnonzero(relevant & (place > 0)))
        due = relevant & (last | (self.prefixes != "last"))
        period.dropped[_TOO_SHORT] = int((due & last & (place == 0)).sum())
        targets = np.flatnonzero(due & (place > 0))
        if not self.repeats:
            again = pd.DataFrame(
                {"session": sessions, "pair": pair_keys(period.graded, period.rows)}
            ).duplicated()
            targets = self._without_repeats(period, targets, again.to_numpy()[targets])
        if self.prefixes == "random":
            drawn = generator(seed, "prefixes", number).permutation(targets)
            _, first_of_each = np.unique(sessions[drawn], return_index=True)
            targets = drawn[first_of_each]
        return self._fold(
            period,
            number,
            targets,
            np.arange(len(targets)),
            np.arange(len(sessions)),
            targets - place[targets],
            targets,
            rounds=places(sessions[targets]),
        )


def _refuse_ties(period: Period, targets: np.ndarray) -> None:
    """Refuse if most `targets` share a moment with the event before. With no times, the rows have the order."""
    dataset = period.dataset
    moments = moments_of(dataset)
    if moments is None or not len(targets):
        return
    if dataset.columns.time and rows_filled_in(dataset.tables, TIME)[period.rows].any():
        return
    tied = moments[period.rows[targets]] == moments[period.rows[targets - 1]]
    if tied.mean() > 0.5:
        raise InputError(
            f"In {dataset.name}, {percent(tied.mean())} of the next-item targets have the same time"
            f"{' and order' if dataset.columns.order else ''} as the event before, so nothing says which came "
            f"next. Name the column that orders them, with {column_option('order')}. "
            f"If the rows are in the order of the events, use {option('split', 'next-item:ties=row')}."
        )
