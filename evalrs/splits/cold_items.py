"""The split that holds out whole items."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from evalrs.data.candidates import Candidates
from evalrs.data.codes import totals
from evalrs.data.dataset import Dataset
from evalrs.data.event_roles import without_targets
from evalrs.errors import InputError
from evalrs.lists.queries import Queries
from evalrs.seeds import generator
from evalrs.splits.built_in import BuiltIn
from evalrs.splits.by_time import event_times, has_times
from evalrs.splits.split import (
    Fold,
    Split,
    check_flags,
    check_number,
    check_share,
    checked,
    targets_among,
    without_new_users,
)


@dataclass(frozen=True, kw_only=True)
class ColdItems(BuiltIn):
    """Which new items will each user want? All rows of some items are held out, and only those items are ranked.

    They are the items whose first event is the latest. With no times, the seed draws them. Train has all rows of the
    other items, even later ones, so this tests what a model makes of an item's content and is no cut in time.

    Args:
        fraction: The share of the items with events that is held out.
        cold_users: Whether to test users who have no train rows too.

    Examples:
        >>> fold = evalrs.splits.ColdItems(fraction=0.1).fold(data, 0, seed=1)
        >>> set(fold.test().track_id) & set(fold.train().track_id)
        set()
    """

    fraction: float = 0.1
    cold_users: bool = False

    _short_name = "cold-items"
    _is_random = True
    _has_candidates = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_share(self, "fraction")
        check_flags(self, "cold_users")

    @property
    def n_folds(self) -> int:
        return 1

    def _fold_of(self, dataset: Dataset, number: int, seed: int) -> Fold:
        check_number(self, number)
        ungraded = without_targets(dataset)
        is_held_out = np.isin(ungraded.tables.item_codes, self._cold_items(ungraded, seed))
        fold = Fold(dataset, number, ~is_held_out, targets_among(dataset, np.flatnonzero(is_held_out)))
        return checked(fold if self.cold_users else without_new_users(fold), "Choose another fraction.")

    def _cold_items(self, dataset: Dataset, seed: int) -> np.ndarray:
        codes = dataset.tables.item_codes
        items = np.flatnonzero(totals(codes, len(dataset.tables.item_ids)))
        n_cold = round(self.fraction * len(items))
        if n_cold < 2:
            raise InputError(
                f"A fraction of {self.fraction:g} of the {len(items):,} items of {dataset.name} leaves nothing to "
                "rank. Give a larger one."
            )
        if not has_times(dataset) or dataset.columns.totals:
            return generator(seed, "cold items").choice(items, n_cold, replace=False)
        first_times = pd.Series(event_times(dataset)).groupby(codes).min().to_numpy()
        ties = generator(1, "cold items").random(len(items))
        return items[np.lexsort((ties, first_times))[-n_cold:]]

    def _user_queries(self, fold: Fold) -> Queries:
        queries = super()._user_queries(fold)
        assert queries is not None
        # Even an item that nobody liked is offered, or being a candidate would say that someone did.
        cold = np.setdiff1d(fold.dataset.tables.item_codes, fold.train_item_codes)
        cold = generator(1, "order of candidates").permutation(cold)
        one_list = np.zeros(len(queries), dtype=np.int32)
        no_ids = fold.dataset.tables.item_ids.values[:0]
        return replace(queries, candidates=Candidates(one_list, np.array([0, len(cold)]), cold, no_ids))

    def _inner(self, fold: Fold) -> Split:
        return self
