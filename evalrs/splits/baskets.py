"""Splits that ask about baskets: what goes into the next one, and what is missing from one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from evalrs.data.dataset import Dataset
from evalrs.data.event_order import moments_of
from evalrs.data.tables import IS_TEST
from evalrs.errors import InputError
from evalrs.io.hints import column_option, option
from evalrs.seeds import generator
from evalrs.splits.by_time import event_times
from evalrs.splits.sessions import BySession, Period, session_keys
from evalrs.splits.split import (
    REPEATS,
    Fold,
    Split,
    check_count,
    check_flags,
    is_relevant,
    places,
)

_REPEATS = REPEATS.format("repeats=true")
_ONLY_BASKET = "their users have no earlier basket"


@dataclass(frozen=True, kw_only=True)
class NextBasket(BySession):
    """What goes into the next basket? A query for each user with a basket in the test period, cold or not.

    It shows nothing. Its targets are the distinct items of the first such basket; of two at one time, that with the
    lower id. Its time and `context` are those of that basket's first row. The period and the other arguments
    are as for `NextItem`.

    Args:
        last: Hold out each user's last basket, as most papers do, in place of a test period. Train then has what
            other users did later.
        trust: Context columns to hand over though they vary within a basket, or follow the item.

    Examples:
        >>> events = pd.DataFrame({"user": 1, "order_id": [7, 8, 8, 9], "item": list("abcd"), "time": [1, 2, 2, 3]})
        >>> evalrs.splits.NextBasket(at=2).fold(evalrs.Dataset.read(events), 0, seed=1).test()["item_id"].tolist()
        ['b', 'c']
    """

    last: bool = False

    _short_name = "next-basket"
    _suite = "basket"
    _baskets = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_flags(self, "last")
        if self.last and self._names_a_period:
            raise InputError(
                "NextBasket with last has no test period. Leave out at, fraction, window and folds."
            )

    def _inner(self, fold: Fold) -> Split:
        return self if self.last else super()._inner(fold)

    def _period(self, dataset: Dataset, graded: Dataset, number: int) -> Period:
        if self.last:
            return _last_baskets(dataset, graded)
        if dataset.columns.order and IS_TEST not in dataset.tables.values:
            event_times(
                dataset,
                f"To hold out each user's last basket, use {option('split', 'next-basket:last=true')}.",
            )
        return super()._period(dataset, graded, number)

    def _ask(self, period: Period, number: int, seed: int) -> Fold:
        dataset = period.dataset
        sessions = period.sessions
        targets = period.distinct()
        targets = targets[is_relevant(period.graded, period.rows[targets])]
        begins = period.rows[np.searchsorted(sessions, baskets := np.unique(sessions[targets]))]
        users = dataset.tables.user_codes[begins]
        moments = moments_of(dataset)
        order = np.lexsort([users] if moments is None else [moments[begins], users])
        firsts = baskets[order[places(users[order]) == 0]]
        targets = self._without_repeats(period, targets[np.isin(sessions[targets], firsts)])
        asked, owners = np.unique(sessions[targets], return_inverse=True)
        nothing = np.zeros(len(asked), dtype=np.intp)
        return self._fold(period, number, targets, owners, targets[:0], nothing, nothing)


def _last_baskets(dataset: Dataset, graded: Dataset) -> Period:
    """Hold out each user's last basket that has a target. Of two that begin together, the higher id is the later."""
    moments = moments_of(dataset)
    if moments is None:
        moments = event_times(
            dataset, f"If a column orders each user's baskets, use {column_option('order')}."
        )
    keys, is_named = session_keys(dataset)
    events = pd.DataFrame(
        {
            "basket": keys,
            "user": dataset.tables.user_codes,
            "moment": moments,
            "relevant": is_relevant(graded, np.arange(len(dataset))),
        }
    )
    by_basket = events[is_named].groupby("basket")
    baskets = by_basket.agg(user=("user", "first"), begins=("moment", "min"), targets=("relevant", "sum"))
    baskets = baskets.sort_values(["user", "begins", "basket"])
    baskets["place"] = baskets.groupby("user").cumcount()
    last = baskets[baskets["targets"] > 0].drop_duplicates("user", keep="last")
    held_out = last[last["place"] > 0]

    of_test_user = held_out.set_index("user").reindex(events["user"])
    place = baskets["place"].reindex(keys).to_numpy()
    is_earlier = np.where(
        is_named, place < of_test_user["place"].to_numpy(), moments < of_test_user["begins"].to_numpy()
    )
    train = np.flatnonzero(is_earlier | of_test_user["place"].isna().to_numpy())
    rows = np.flatnonzero(np.isin(keys, held_out.index))
    rows = rows[np.lexsort([moments[rows], keys[rows]])]
    sessions = pd.factorize(keys[rows])[0]
    dropped = {_ONLY_BASKET: int(last["targets"].sum() - held_out["targets"].sum())}
    return Period(dataset, graded, train, rows, sessions, None, dropped)


@dataclass(frozen=True, kw_only=True)
class CompleteBasket(BySession):
    """What is missing from this basket? A query for each test basket with more than `n` distinct items.

    `n` of them, drawn by the seed, are its targets, and it shows the others once each. The period and the other
    arguments are as for `NextItem`.

    Examples:
        >>> events = pd.DataFrame({"user": 1, "order_id": [7, 8, 8, 8], "item": list("abcd"), "time": [1, 2, 2, 2]})
        >>> fold = evalrs.splits.CompleteBasket(at=2).fold(evalrs.Dataset.read(events), 0, seed=1)
        >>> sorted([*fold.asked()["items"][0], *fold.test()["item_id"]])
        ['b', 'c', 'd']
    """

    n: int = 1

    _short_name = "complete-basket"
    _suite = "basket"
    _is_random = True
    _baskets = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self, "n")

    def _ask(self, period: Period, number: int, seed: int) -> Fold:
        sessions = period.sessions
        items = period.distinct()
        due = items[is_relevant(period.graded, period.rows[items])]
        large = np.bincount(sessions[items])[sessions[due]] > self.n
        period.dropped[f"their baskets have no more than {self.n} item(s)"] = int((~large).sum())
        drawn = generator(seed, "held-out items", number).permutation(due[large])
        drawn = drawn[np.argsort(sessions[drawn], kind="stable")]
        if not self.repeats:
            new = period.are_new(drawn)
            period.dropped[_REPEATS] = int((places(sessions[drawn]) < self.n).sum())
            drawn = drawn[new]
            period.dropped[_REPEATS] -= int((places(sessions[drawn]) < self.n).sum())
        targets = np.sort(drawn[places(sessions[drawn]) < self.n])
        shown = np.setdiff1d(items, targets, assume_unique=True)
        asked, owners = np.unique(sessions[targets], return_inverse=True)
        ends = (np.searchsorted(sessions[shown], asked, side=side) for side in ("left", "right"))
        return self._fold(period, number, targets, owners, shown, *ends)
