"""Folds that each draw some of the users. A seed gives the same folds as it did in the 2022 kit."""

from dataclasses import dataclass

import numpy as np

from evalrs.data.codes import Segments
from evalrs.data.dataset import Dataset
from evalrs.data.filters import core_of
from evalrs.data.tables import gather
from evalrs.errors import InputError
from evalrs.splits.built_in import BuiltIn
from evalrs.splits.by_user import RandomHoldout
from evalrs.splits.split import Fold, Split, check_count, is_relevant

MAX_CORE_ROUNDS = 10
_STEP = 1 << 16


@dataclass(frozen=True, kw_only=True)
class Bootstrap(BuiltIn):
    """Each fold draws a `fraction` of the users, keeps their `core`-core and holds out one row of each.

    Args:
        folds: How many. Fold i draws its users with the seed + i, so a user may be in several.
        fraction: The share of the users in a fold.
        core: Users and items with fewer rows are dropped, again and again. A fold with none left is an error.

    Examples:
        >>> evalrs.splits.Bootstrap().fold(data, 0, seed=7).test().user_id.is_unique
        True
    """

    folds: int = 4
    fraction: float = 0.25
    core: int = 10

    _short_name = "bootstrap"
    _is_random = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self, "folds", high=1000)
        check_count(self, "core", high=1000)
        if not isinstance(self.fraction, int | float) or not 0 < self.fraction <= 1:
            raise InputError(f"fraction is {self.fraction!r}. Give a number above 0 and at most 1.")

    @property
    def n_folds(self) -> int:
        return self.folds

    def _fold_of(self, dataset: Dataset, number: int, seed: int) -> Fold:
        tables = dataset.tables
        drawn = self._draw_users(dataset, seed + number)
        rows = drawn.positions()
        items = gather(tables.item_codes, rows)
        packed = Segments.packed(drawn.users, drawn.lengths)
        alive, lengths = core_of(packed, items, len(tables.item_ids), self.core, MAX_CORE_ROUNDS)
        rows = _compacted(rows, alive)
        segments = Segments.packed(drawn.users, lengths)[lengths > 0]
        if not len(rows):
            raise InputError(
                f"Fold {number + 1} of {dataset.name} is empty: among {self.fraction:.0%} of its users, no group has "
                f"{self.core} events for each user and each item (the {self.core}-core). Use more data, or a split "
                "such as evalrs.splits.Bootstrap(fraction=1.0, core=2)."
            )
        if dataset.columns.relevance:
            candidates = np.flatnonzero(is_relevant(dataset, rows))
            held_out = candidates[_one_row_per_user(segments.among(candidates), seed)]
        else:
            held_out = _one_row_per_user(segments, seed)
        test = rows[held_out]
        in_train = np.ones(len(rows), dtype=bool)
        in_train[held_out] = False
        if not dataset.columns.totals:  # a twin in train would give the target away
            items = _compacted(items, alive)
            target = np.full(len(tables.user_ids), -1)
            target[segments.users_at(held_out)] = items[held_out]
            in_train &= items != np.repeat(target[segments.users], segments.lengths)
        why = f"their users have too few events for the {self.core}-core"
        dropped = {why: len(np.unique(drawn.users)) - len(held_out)}
        return Fold(dataset, number, _in_index_order(dataset, _compacted(rows, in_train)), test, dropped)

    def _inner(self, fold: Fold) -> Split:
        return RandomHoldout(**self._options)

    def _draw_users(self, dataset: Dataset, seed: int) -> Segments:
        segments = dataset.tables._segments
        users = segments.by_first_appearance()
        order = np.random.RandomState(seed).permutation(len(users))
        drawn = np.zeros(len(dataset.tables.user_ids), dtype=bool)
        drawn[users[order[: round(self.fraction * len(users))]]] = True
        return segments[drawn[segments.users]]


def _compacted(values: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Write `values[kept]` over `values`, since fresh memory for so many rows would cost more than moving them."""
    end = 0
    for start in range(0, len(values), _STEP):
        part = values[start : start + _STEP].compress(kept[start : start + _STEP])
        values[end : end + len(part)] = part
        end += len(part)
    return values[:end]


def _one_row_per_user(segments: Segments, seed: int) -> np.ndarray:
    """A position for each user, users ascending."""
    by_user = segments[np.argsort(segments.users, kind="stable")]
    grouped = Segments.packed(by_user.users, by_user.lengths)
    begins = grouped.starts[Segments.of(grouped.users).starts]
    sizes = np.diff(begins, append=grouped.lengths.sum()).tolist()
    # pandas shuffles each user's rows in turn from one stream, so this cannot be vectorised.
    shuffle = np.random.RandomState(seed).shuffle
    places = np.arange(max(sizes, default=0))
    firsts = []
    for size in sizes:
        shuffle(order := places[:size].copy())
        firsts.append(order[0])
    draws = begins + np.array(firsts, dtype=np.intp)
    segment = np.searchsorted(grouped.starts, draws, side="right") - 1
    return by_user.starts[segment] + draws - grouped.starts[segment]


def _in_index_order(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    index = dataset.tables.row_index
    if index is None or dataset.tables._in_index_order:
        return rows
    return rows[np.argsort(gather(index, rows), kind="stable")]
