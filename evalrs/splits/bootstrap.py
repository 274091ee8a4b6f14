"""The challenge's folds. A seed gives the same folds as it did in the 2022 kit."""

from dataclasses import dataclass

import numpy as np

from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.splits.fold import Fold, Split
from evalrs.splits.pairs import is_relevant

MAX_CORE_ROUNDS = 10

# numpy widens int32 indices before it uses them. In blocks, that copy stays in the processor's cache.
_BLOCK = 1 << 17


@dataclass(frozen=True, kw_only=True)
class Bootstrap(Split):
    """Each fold draws a `fraction` of the users, keeps their `core`-core and holds out one row of each."""

    folds: int = 4
    fraction: float = 0.25
    core: int = 10

    def __post_init__(self) -> None:
        for name, value in (("folds", self.folds), ("core", self.core)):
            if not isinstance(value, int) or not 1 <= value <= 1000:
                raise InputError(f"{name} is {value!r}. Give a whole number from 1 to 1000.")
        if not isinstance(self.fraction, int | float) or not 0 < self.fraction <= 1:
            raise InputError(f"fraction is {self.fraction!r}. Give a number above 0 and at most 1.")

    @property
    def n_folds(self) -> int:
        return self.folds

    def fold(self, dataset: Dataset, number: int, seed: int) -> Fold:
        tables = dataset.tables
        rows = _rows_where(self._draw_users(dataset, seed + number), tables.user_codes)
        rows, users = self._core(dataset, rows)
        if not len(rows):
            raise InputError(
                f"Fold {number + 1} of {dataset.name} is empty: among {self.fraction:.0%} of its users, no group has "
                f"{self.core} events for each user and each item (the {self.core}-core). Use more data, or a split "
                "such as evalrs.splits.Bootstrap(fraction=1.0, core=2)."
            )
        if dataset.columns.relevance:
            relevant = np.flatnonzero(is_relevant(dataset, rows))
            held_out = relevant[_one_row_per_user(users[relevant], seed)] if len(relevant) else relevant
        else:
            held_out = _one_row_per_user(users, seed)
        in_train = np.ones(len(rows), dtype=bool)
        in_train[held_out] = False
        if dataset.columns.item != "track_id":
            # Only the challenge's layout promises one row per pair. A twin in train would give the target away.
            items = tables.item_codes.take(rows)
            target = np.full(len(tables.user_ids), -1, dtype=items.dtype)
            target[users[held_out]] = items[held_out]
            in_train &= items != target.take(users)
        return Fold(dataset, number, _in_index_order(dataset, rows[in_train]), rows[held_out])

    def _draw_users(self, dataset: Dataset, seed: int) -> np.ndarray:
        users = users_by_first_appearance(dataset)
        drawn = np.zeros(len(dataset.tables.user_ids), dtype=bool)
        drawn[
            users[np.random.RandomState(seed).permutation(len(users))[: round(self.fraction * len(users))]]
        ] = True
        return drawn

    def _core(self, dataset: Dataset, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Drop rare items, then rare users, until nothing changes. Returns the rows left and their users."""
        tables = dataset.tables
        sides = (tables.item_codes.take(rows), tables.user_codes.take(rows))
        counts = [np.bincount(codes) for codes in sides]
        alive = np.ones(len(rows), dtype=bool)
        for side in (0, 1) * MAX_CORE_ROUNDS:
            rare = (counts[side] > 0) & (counts[side] < self.core)
            if rare.any():
                dropped = _rows_where(rare, sides[side])
                dropped = dropped[alive[dropped]]
                alive[dropped] = False
                for count, codes in zip(counts, sides, strict=True):
                    count -= np.bincount(codes.take(dropped), minlength=len(count))
        return rows[alive], sides[1][alive]


def users_by_first_appearance(dataset: Dataset) -> np.ndarray:
    codes = dataset.tables.user_codes
    heads = codes[_run_starts(codes)]
    return heads[np.sort(np.unique(heads, return_index=True)[1])]


def _run_starts(codes: np.ndarray) -> np.ndarray:
    """Where each run of equal codes begins. Files are mostly grouped by user, so runs are few."""
    changes = np.ones(len(codes), dtype=bool)
    np.not_equal(codes[1:], codes[:-1], out=changes[1:])
    return np.flatnonzero(changes)


def _rows_where(wanted: np.ndarray, codes: np.ndarray) -> np.ndarray:
    found = np.empty(len(codes), dtype=bool)
    for start in range(0, len(codes), _BLOCK):
        wanted.take(codes[start : start + _BLOCK], out=found[start : start + _BLOCK], mode="clip")
    return np.flatnonzero(found)


def _one_row_per_user(users: np.ndarray, seed: int) -> np.ndarray:
    """A position in `users` for each user, users ascending."""
    starts = _run_starts(users)
    lengths = np.diff(starts, append=len(users))
    order = np.argsort(users[starts], kind="stable")
    starts, lengths = starts[order], lengths[order]
    ends = np.cumsum(lengths)
    user_begins = (ends - lengths)[_run_starts(users[starts])]
    # pandas shuffles each user's rows in turn from one stream, so this cannot be vectorised.
    permutation = np.random.RandomState(seed).permutation
    draws = user_begins + [permutation(size)[0] for size in np.diff(user_begins, append=len(users)).tolist()]
    run = np.searchsorted(ends, draws, side="right")
    return starts[run] + draws - (ends - lengths)[run]


def _in_index_order(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    if dataset.tables.row_index is None:
        return rows
    index = dataset.tables.row_index.take(rows)
    return rows if (index[1:] >= index[:-1]).all() else rows[np.argsort(index, kind="stable")]
