"""A fold is row positions; a split is the recipe that makes folds from a seed. And what our splits share."""

import numbers
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.codes import Segments
from evalrs.data.dataset import Dataset
from evalrs.data.tables import TIME, USER, gather
from evalrs.errors import InputError
from evalrs.io.files import plain
from evalrs.io.wording import count, percent
from evalrs.lists.queries import Queries
from evalrs.lists.truth import Truth, as_positions
from evalrs.notes import INFO, WARNING, Note, info
from evalrs.splits.query_candidates import given_candidates

REPEATS = "they are repeats of an item that the user had before ({} keeps them)"
NEW_USERS = "their users are cold, with no train rows (cold_users=true tests them)"
TOO_FEW = "their users have too few events, and one item must stay in train"


class EmptyFold(InputError):
    """A split left a fold with no targets, or with no train rows."""


@dataclass(frozen=True, eq=False)
class Fold:
    """Which of a dataset's events train, and which are targets.

    Args:
        dataset: The data.
        number: From 0.
        train_rows: Positions in its events, in the order that the model sees; or true or false for each event.
        test_rows: The same. A user with a relevant one is a test user. Nothing checks that they are not in train.
        dropped: How many targets the split left out, for each reason, in words that the result can show.
        queries: What the model is asked. By default, a query for each test user.
        truth: What each of `queries` should get. By default, each user's test rows.

    The other fields are for the splits of evalrs.
    """

    dataset: Dataset
    number: int  # from 0
    train_rows: np.ndarray
    test_rows: np.ndarray
    dropped: Mapping[str, int] = field(default_factory=dict)
    _: KW_ONLY
    queries: Queries | None = None
    truth: Truth | None = None
    held_out_rows: np.ndarray | None = (
        None  # where `test_rows` has one row for each target, those and the others
    )
    cut: float | None = None  # where the test period is the same for all
    notes: Sequence[Note] = ()
    new_users: int = 0  # who had targets and no train rows, and are not tested
    attrs: Mapping[str, Any] = field(default_factory=dict)  # for the frame of the default queries
    _made_ahead: list[pd.DataFrame] = field(default_factory=list, init=False, repr=False)

    def __post_init__(self) -> None:
        for name in ("train_rows", "test_rows"):
            object.__setattr__(self, name, as_positions(getattr(self, name), len(self.dataset), name))
        object.__setattr__(self, "dropped", {str(why): int(n) for why, n in self.dropped.items() if n})

    def train(self) -> pd.DataFrame:
        """A private, writable copy of the train rows."""
        return self._made_ahead.pop() if self._made_ahead else self.dataset.events(self.train_rows)

    def _make_train_ahead(self) -> None:
        self._made_ahead.append(self.dataset.events(self.train_rows))

    def test(self) -> pd.DataFrame:
        """The held-out rows, with every column."""
        return self.dataset.events(self.test_rows)

    def asked(self) -> pd.DataFrame:
        """The rows of all calls of `predict`, in one frame. It is for you, and not for a model: see `NextItem`."""
        return self.test_queries.only(self.test_truth.ids).frame(self.dataset.tables)

    @cached_property
    def test_truth(self) -> Truth:
        """The fold's truth, whether the split gave one or not."""
        if self.truth is not None:
            return self.truth
        rows = self.test_rows
        if self.held_out_rows is not None:
            others = np.setdiff1d(self.held_out_rows, rows)
            rows = np.append(rows, others[~unseen_in(self.dataset, others, rows)])
        return Truth.of(self.dataset, rows, self.dataset.column(USER, rows))

    @cached_property
    def test_queries(self) -> Queries:
        """The fold's queries, whether the split gave them or not, with any candidates that came with the data."""
        tables = self.dataset.tables
        if self.queries is not None:
            queries = self.queries
            _check_all_are_asked(queries, self.test_truth)
        elif tables.candidates is not None:
            queries = self._timed_user_queries()
        else:
            queries = Queries.of_users(tables, self.test_truth.ids, attrs=self.attrs)
        if tables.candidates is None:
            return queries
        return replace(
            queries, candidates=given_candidates(self.dataset, queries, self.test_truth, self.test_rows)
        )

    def _timed_user_queries(self) -> Queries:
        """Return a query for each test user, with the time of the cut, or else of the user's last train row."""
        queries = Queries.of_users(self.dataset.tables, self.test_truth.ids, attrs=self.attrs)
        times = self.dataset.shared_times
        if self.cut is not None:
            return replace(queries, columns={TIME: np.full(len(queries), self.cut)})
        if times is None:
            return queries
        rows = self.train_rows[np.argsort(times[self.train_rows], kind="stable")]
        last = np.full(len(self.dataset.tables.user_ids), -1)
        last[self.dataset.tables.user_codes[rows]] = rows
        return replace(queries, columns={TIME: values_at(times, last[queries.users])})

    @cached_property
    def train_user_codes(self) -> np.ndarray:
        return np.repeat(self.train_segments.users, self.train_segments.lengths)

    @cached_property
    def train_segments(self) -> Segments:
        rows = self.train_rows
        tables = self.dataset.tables
        if 16 * len(tables._segments.users) < len(rows) and (rows[1:] >= rows[:-1]).all():
            return tables._segments.among(rows)
        return Segments.of(gather(tables.user_codes, rows))

    @cached_property
    def train_item_codes(self) -> np.ndarray:
        return gather(self.dataset.tables.item_codes, self.train_rows)


def _check_all_are_asked(queries: Queries, truth: Truth) -> None:
    is_asked = pd.Index(truth.ids).isin(queries.ids)
    if not is_asked.all():
        raise InputError(
            f"The fold has targets for {truth.ids[~is_asked].tolist()[0]!r}, which is not among its queries. "
            "Give it a truth with the same ids: Fold(..., truth=evalrs.Truth.of(data, rows, query_ids))."
        )


class Split(ABC):
    """The recipe that makes folds from a seed. Subclass it with `n_folds` and `fold`.

    The same data, number and seed must give the same fold. A result stores `describe()`.

    Examples:
        >>> class EveryTenth(evalrs.splits.Split):
        ...     n_folds = 1
        ...     def fold(self, dataset, number, seed):
        ...         tested = np.arange(len(dataset)) % 10 == 0
        ...         return evalrs.splits.Fold(dataset, number, ~tested, tested)
        >>> evalrs.evaluate(evalrs.models.Popular(), data, split=EveryTenth(), verbose=False).split
        {'kind': 'EveryTenth'}
    """

    _suite = ""  # the default suite of its runs, if it is not the data's

    @property
    @abstractmethod
    def n_folds(self) -> int:
        """How many folds it makes."""

    @abstractmethod
    def fold(self, dataset: Dataset, number: int, seed: int) -> Fold:
        """Make one fold, without making the others."""

    def describe(self) -> dict[str, Any]:
        """The class's name and its settings, as plain JSON: a dataclass's fields, or else the public attributes."""
        names = [setting.name for setting in fields(self)] if is_dataclass(self) else [*vars(self)]
        return {
            "kind": type(self).__name__,
            **{name: _setting(getattr(self, name)) for name in names if name[0] != "_"},
        }

    def _inner(self, fold: Fold) -> "Split | None":
        """A split that sets the same task within the train rows of `fold`. None leaves that to `inner_split`."""
        return None

    def __repr__(self) -> str:
        settings = self.describe()
        return f"{settings.pop('kind')}({', '.join(f'{name}={value!r}' for name, value in settings.items())})"


def _setting(value: Any) -> Any:
    if isinstance(value, Split):
        return value.describe()
    # The text of a function holds its address, which would differ in a run that resumes this one.
    return getattr(value, "__name__", type(value).__name__) if callable(value) else plain(value)


def check_count(split: Split, name: str, *, low: int = 1, high: int = 1_000_000) -> None:
    value = getattr(split, name)
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} is {value!r}. Give a whole number from {low} to {high:,}.")
    object.__setattr__(split, name, int(value))


def check_share(split: Split, name: str) -> None:
    value = getattr(split, name)
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} is {value!r}. Give a number between 0 and 1, such as 0.2.")
    object.__setattr__(split, name, float(value))


def check_flags(split: Split, *names: str) -> None:
    for name in names:
        if not isinstance(value := getattr(split, name), bool | np.bool_):
            raise InputError(f"{name} is {value!r}. Give true or false.")
        object.__setattr__(split, name, bool(value))


def check_choice(split: Split, name: str, *choices: str) -> None:
    if (value := getattr(split, name)) not in choices:
        raise InputError(f"{name} is {value!r}. Give one of {', '.join(choices)}.")


def check_one_of(split: Split, first: str, second: str) -> None:
    if getattr(split, first) is not None and getattr(split, second) is not None:
        raise InputError(f"{type(split).__name__} has both {first} and {second}. Give only one.")


def check_number(split: Split, number: int) -> None:
    if not 0 <= number < split.n_folds:
        raise InputError(f"There is no fold {number}. {split} has folds 0 to {split.n_folds - 1}.")


@dataclass(frozen=True)
class UserItemPairs:
    """The distinct pairs among some rows, in ascending order of user."""

    users: np.ndarray
    first: np.ndarray  # the position, among the rows, of each pair's first one
    best: np.ndarray  # the row that stands for the pair as a target: its most relevant, else its first
    relevant: np.ndarray
    of_row: np.ndarray

    @classmethod
    def among(cls, dataset: Dataset, rows: np.ndarray) -> "UserItemPairs":
        _, first, of_row = np.unique(pair_keys(dataset, rows), return_index=True, return_inverse=True)
        best = rows[first]
        if relevance := dataset.columns.relevance:
            order = np.lexsort((-dataset.column(relevance, rows), of_row))
            best = rows[order[np.searchsorted(of_row[order], np.arange(len(first)))]]
        return cls(dataset.tables.user_codes.take(best), first, best, is_relevant(dataset, best), of_row)


def pair_keys(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    tables = dataset.tables
    return tables.user_codes.take(rows).astype(np.int64) * len(tables.item_ids) + tables.item_codes.take(rows)


def is_relevant(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    relevance = dataset.columns.relevance
    return dataset.column(relevance, rows) > 0 if relevance else np.ones(len(rows), dtype=bool)


def targets_among(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    """One row for each relevant pair of `rows`, users ascending."""
    pairs = UserItemPairs.among(dataset, rows)
    return pairs.best[pairs.relevant]


def unseen_in(dataset: Dataset, rows: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Which of `rows` have a pair that `train` lacks."""
    seen = np.sort(pair_keys(dataset, train))
    keys = pair_keys(dataset, rows)
    return seen.take(np.searchsorted(seen, keys), mode="clip") != keys if len(seen) else keys >= 0


def without_new_users(fold: Fold) -> Fold:
    """Return the fold without the targets of users who have no train rows, and with a count of both."""
    tables = fold.dataset.tables
    is_known = np.zeros(len(tables.user_ids), dtype=bool)
    is_known[fold.train_segments.users] = True
    users = tables.user_codes.take(fold.test_rows)
    kept = is_known[users]
    return replace(
        fold,
        test_rows=fold.test_rows[kept],
        dropped={**fold.dropped, NEW_USERS: int((~kept).sum())},
        new_users=len(np.unique(users[~kept])),
    )


def holds_out_repeats(fold: Fold) -> bool:
    """Return whether some target is an item that its user has in train."""
    targets = targets_among(fold.dataset, fold.test_rows)
    return not unseen_in(fold.dataset, targets, fold.train_rows).all()


def values_at(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Missing at a row of -1."""
    return pd.api.extensions.take(np.asarray(values), rows, allow_fill=True)


def places(users: np.ndarray) -> np.ndarray:
    """0, 1, 2, ... within each user of an ascending array."""
    counts = np.bincount(users)
    return np.arange(len(users)) - (np.cumsum(counts) - counts)[users]


def checked(fold: Fold, hint: str) -> Fold:
    """Return the fold, unless it is empty. `hint` says what to change then."""
    n_targets = len(fold.test_rows if fold.truth is None else fold.truth.items)
    for size, what in ((n_targets, "no targets"), (len(fold.train_rows), "no train rows")):
        if not size:
            problem = f"Fold {fold.number + 1} of {fold.dataset.name} has {what}."
            raise EmptyFold(" ".join([problem, *describe_dropped(fold.dropped), hint]))
    return fold


def describe_dropped(
    dropped: Mapping[str, int], kept: int = 0, *, new_users: int = 0, test_users: int = 0
) -> list[Note]:
    """Return a note for each reason for which a split left targets out.

    `kept` counts the targets that stayed and `test_users` their users. Each is 0 where it is not known.
    """
    total = sum(dropped.values()) + kept
    notes = []
    for why, n in dropped.items():
        if why == NEW_USERS and new_users:
            notes.append(_new_users_note(new_users, test_users))
        else:
            share = f" ({percent(n / total)})" if kept else ""
            notes.append(info("targets_left_out", f"The split left out {count(n, 'target')}{share}: {why}."))
    return notes


def _new_users_note(new_users: int, test_users: int) -> Note:
    everyone = new_users + test_users
    share = f", {percent(new_users / everyone)} of the {everyone:,} with targets" if test_users else ""
    text = (
        f"Only returning users are measured. The split left out {count(new_users, 'new user')} with no train "
        f"rows{share} (cold_users=true tests them too)."
    )
    describes_a_minority = 0 < test_users < new_users
    return Note(text, "new_users_left_out", WARNING if describes_a_minority else INFO)
