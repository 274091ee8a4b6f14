"""Splits that hold out items of each test user at random."""

from dataclasses import dataclass

import numpy as np

from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.seeds import generator
from evalrs.splits.built_in import BuiltIn
from evalrs.splits.split import (
    TOO_FEW,
    Fold,
    Split,
    UserItemPairs,
    check_count,
    check_flags,
    check_number,
    check_one_of,
    check_share,
    checked,
    is_relevant,
    places,
    targets_among,
)

_HINT = "A test user needs two different items, one of them relevant. Use more data, or fewer folds."


@dataclass(frozen=True, kw_only=True)
class _Holdout(BuiltIn):
    """The base class of the splits that hold out random items of each test user."""

    folds: int = 4
    n: int | None = None  # targets per user; 1 if neither this nor `fraction` is given
    fraction: float | None = None  # of the user's relevant items, rounded, and at least one

    _is_random = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self, "folds", high=1000)
        check_one_of(self, "n", "fraction")
        if self.fraction is not None:
            check_share(self, "fraction")
        elif self.n is not None:
            check_count(self, "n")
        else:
            object.__setattr__(self, "n", 1)

    @property
    def n_folds(self) -> int:
        return self.folds

    def _inner(self, fold: Fold) -> Split:
        return RandomHoldout(n=self.n, fraction=self.fraction, **self._options)

    def _hold_out(
        self, dataset: Dataset, rows: np.ndarray, number: int, seed: int, untested: int = 0
    ) -> Fold:
        """Draw targets among `rows`, leaving each user an item to train on. `untested` users had only that one."""
        pairs = UserItemPairs.among(dataset, rows)
        drawn = generator(seed, "held-out items", number).permutation(np.flatnonzero(pairs.relevant))
        drawn = drawn[np.argsort(pairs.users[drawn], kind="stable")]
        users = pairs.users[drawn]
        wanted = self.n or np.maximum(1, np.floor(np.bincount(users)[users] * (self.fraction or 0) + 0.5))
        held = np.zeros(len(pairs.users), dtype=bool)
        due = places(users) < wanted
        held[drawn[due & (places(users) < np.bincount(pairs.users)[users] - 1)]] = True
        dropped = {TOO_FEW: int(due.sum() - held.sum()) + untested}
        in_train = np.ones(len(dataset), dtype=bool)
        in_train[rows[held[pairs.of_row]]] = False
        return checked(Fold(dataset, number, in_train, pairs.best[held], dropped), _HINT)


@dataclass(frozen=True, kw_only=True)
class RandomHoldout(_Holdout):
    """A split that holds out `n` random items, or a `fraction` of the items, of every user. Each fold is a new draw.

    Args:
        folds: How many.
        n: Targets for each user; 1 if neither this nor `fraction` is given. One item always stays in train.
        fraction: Of the user's relevant items, rounded, and at least one.

    Examples:
        >>> evalrs.splits.RandomHoldout(n=3).fold(data, 0, seed=1).test().shape[0] // len(data.users())
        3
    """

    folds: int = 1

    _short_name = "random"

    def _fold_of(self, dataset: Dataset, number: int, seed: int) -> Fold:
        check_number(self, number)
        return self._hold_out(dataset, np.arange(len(dataset)), number, seed)


@dataclass(frozen=True, kw_only=True)
class UserKFold(_Holdout):
    """Each user is tested in exactly one fold, on `n` items or a `fraction` of their items.

    With `cold`, all of a test user's items are targets, and the model has never seen that user.

    Args:
        folds: How many.
        n: Targets for each user; 1 if neither this nor `fraction` is given. One item always stays in train.
        fraction: Of the user's relevant items, rounded, and at least one.

    Examples:
        >>> evalrs.splits.UserKFold(folds=4).fold(data, 0, seed=1).test().shape[0] / len(data.users())
        0.25
    """

    cold: bool = False

    _short_name = "kfold"

    def __post_init__(self) -> None:
        check_flags(self, "cold")
        check_count(self, "folds", low=2 if self.cold else 1, high=1000)
        if not self.cold:
            super().__post_init__()
        elif self.n is not None or self.fraction is not None:
            raise InputError("UserKFold with cold holds out all of a user's items. Leave out n and fraction.")
        else:
            BuiltIn.__post_init__(self)

    def _fold_of(self, dataset: Dataset, number: int, seed: int) -> Fold:
        check_number(self, number)
        users = generator(seed, "user folds").permutation(testable_users(dataset, cold=self.cold))
        tested = np.zeros(len(dataset.tables.user_ids), dtype=bool)
        tested[users[number :: self.folds]] = True
        of_tested = tested[dataset.tables.user_codes]
        rows = np.flatnonzero(of_tested)
        if self.cold:
            train = np.flatnonzero(~of_tested)
            return checked(Fold(dataset, number, train, targets_among(dataset, rows)), "Use fewer folds.")
        # Users whom no fold can test are counted once, in the first.
        untested = 0 if number else len(testable_users(dataset, cold=True)) - len(users)
        return self._hold_out(dataset, rows, number, seed, untested)

    def _inner(self, fold: Fold) -> Split:
        return self if self.cold else super()._inner(fold)


def testable_users(dataset: Dataset, *, cold: bool = False) -> np.ndarray:
    """The codes of the users with a relevant item and, unless `cold`, another item to train on."""
    tables = dataset.tables
    users = tables.user_codes
    size = len(tables.user_ids)
    relevant = users[is_relevant(dataset, np.arange(len(dataset)))] if dataset.columns.relevance else users
    testable = np.bincount(relevant, minlength=size) > 0
    if not cold:
        some_item = np.zeros(size, dtype=tables.item_codes.dtype)
        some_item[users] = tables.item_codes
        testable &= np.bincount(users[tables.item_codes != some_item[users]], minlength=size) > 0
    return np.flatnonzero(testable)
