"""The columns that a query hands to the model, and the checks that keep the answer out of them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evalrs.data.dataset import Dataset
from evalrs.data.role_columns import OWN_NAMES
from evalrs.data.tables import CANDIDATES, IS_TEST, ITEMS, QUERY, TIME
from evalrs.errors import InputError
from evalrs.io.roles import name_key, plain_name
from evalrs.io.wording import listed
from evalrs.seeds import generator
from evalrs.splits.split import values_at

ALMOST_PERFECT_AUC = 0.95
_MOST_ROWS = 500_000  # the checks look at no more
# Cohen's kappa. A price still names its item where many rows have a discount.
_FOLLOWS_THE_ITEM = 0.5
_FOLLOWS_THE_CLOCK = 0.9
_BY_CHANCE = 0.001
_FEWEST_GROUPS = 8  # fewer could be ranked perfectly by chance
_FEW_VALUES = 20


@dataclass(frozen=True)
class NamedColumn:
    """A column of the events that a split's `context` or `features` names."""

    setting: str
    name: str  # in the frame that the model gets
    column: str  # in the data
    is_trusted: bool

    def refusal(self, reason: str) -> InputError:
        return InputError(
            f"{self.setting} names {self.name!r}, but {reason}, so it is likely to leak the answer. Leave it out. "
            f"If a live system knows it before it answers, give the split trust={self.name}."
        )


def named_columns(
    dataset: Dataset, setting: str, names: Sequence[str] | None, trusted: Collection[str] | None
) -> list[NamedColumn]:
    """Return the columns that `names` mean, whatever their spelling. Every query has the time already."""
    tables = dataset.tables
    known = {
        name_key(str(tables.roles.get(role))): own for role, own in OWN_NAMES.items() if own in tables.values
    }
    known |= {
        name_key(name): name for name in tables.values if name not in (IS_TEST, QUERY, ITEMS, CANDIDATES)
    }
    if tables.schemas:  # the file's own names of columns that have a role
        in_file = tables.schemas[0].columns.items()
        known = {name_key(name): kept for kept, name in in_file if kept in known.values()} | known
    trusted_keys = {name_key(name) for name in trusted or ()}
    found = []
    for name in names or ():
        key = name_key(name)
        if key not in known:
            others = listed([*dict.fromkeys(known.values())]) or "none"
            raise InputError(
                f"{setting} names {name!r}, but the other columns of {dataset.name} are {others}. Use those."
            )
        column = known[key]
        if column != TIME:
            found.append(
                NamedColumn(
                    setting,
                    column if name_key(column) == key else plain_name(name),
                    column,
                    key in trusted_keys,
                )
            )
    return found


def context_at(dataset: Dataset, columns: Sequence[NamedColumn], rows: np.ndarray) -> dict[str, np.ndarray]:
    """Return the time and the context of the events at `rows`."""
    context = {TIME: dataset.column(TIME, rows)} if dataset.columns.time else {}
    return context | {named.name: values_at(dataset.tables.values[named.column], rows) for named in columns}


def refuse_leaking_context(
    dataset: Dataset, columns: Sequence[NamedColumn], rows: np.ndarray, groups: np.ndarray, noun: str
) -> None:
    """Refuse context that describes the held-out `rows` and not their request.

    Args:
        groups: For each of `rows`, the request that it belongs to.
        noun: What a request is called, such as "basket".
    """
    for named in columns:
        if named.is_trusted:
            continue
        if named.column in (dataset.columns.relevance, dataset.columns.weight, OWN_NAMES["event"]):
            raise named.refusal("it says how the user took the item")
        if (row := varying_row(dataset, named, rows, groups)) is not None:
            user = dataset.column("user_id", np.array([row])).tolist()[0]
            raise named.refusal(f"it is not constant within one {noun} of user {user!r}")
        if _follows_the_item(dataset, named.column):
            raise named.refusal("it is mostly a function of the item, as a price is")


def varying_row(dataset: Dataset, named: NamedColumn, rows: np.ndarray, groups: np.ndarray) -> int | None:
    """Return one of `rows` whose value is not that of its whole group, if there is one."""
    codes = pd.factorize(dataset.column(named.column, rows))[0]
    of_group = np.zeros(int(groups.max(initial=0)) + 1, dtype=codes.dtype)
    of_group[groups] = codes
    differs = of_group[groups] != codes
    return int(rows[differs.argmax()]) if differs.any() else None


def _follows_the_item(dataset: Dataset, column: str) -> bool:
    """Return whether two users' rows of one item mostly have the same value.

    A column that follows the clock does not count, though the week is almost a function of a news item.
    """
    rows = np.arange(max(0, len(dataset) - _MOST_ROWS), len(dataset))
    rows = generator(1, "context").permutation(rows)
    values = pd.factorize(dataset.column(column, rows))[0] + 1
    users = dataset.tables.user_codes[rows]
    items = dataset.tables.item_codes[rows]

    def neighbours_agree(order: np.ndarray, *, same_item: bool) -> bool:
        is_pair = (np.diff(users[order]) != 0) & ((np.diff(items[order]) == 0) == same_item)
        agree = np.diff(values[order])[is_pair] == 0
        chance = float(((np.bincount(values) / len(values)) ** 2).sum())
        if chance ** int(agree.sum()) > _BY_CHANCE:
            return False
        return bool(
            (agree.mean() - chance) / (1 - chance) >= (_FOLLOWS_THE_ITEM if same_item else _FOLLOWS_THE_CLOCK)
        )

    if not neighbours_agree(np.argsort(items, kind="stable"), same_item=True):
        return False
    times = dataset.shared_times
    return times is None or not neighbours_agree(np.argsort(times[rows], kind="stable"), same_item=False)


def refuse_leaking_features(
    dataset: Dataset,
    columns: Sequence[NamedColumn],
    rows: np.ndarray,
    impressions: np.ndarray,
    clicked: np.ndarray,
) -> None:
    """Refuse a feature that alone ranks the impressions of `rows` almost perfectly, or is the same within each."""
    for named in columns:
        if varying_row(dataset, named, rows, impressions) is None and len(rows) > impressions.max() + 1:
            raise InputError(
                f"features names {named.name!r}, which is the same for all items of an impression. "
                f"If a live system knows it before it answers, name it in context."
            )
        if named.is_trusted:
            continue
        if named.column == dataset.columns.relevance:
            raise named.refusal("it is the click itself")
        sample = slice(_MOST_ROWS)
        auc = _best_auc(dataset.column(named.column, rows[sample]), impressions[sample], clicked[sample])
        if auc >= ALMOST_PERFECT_AUC:
            raise named.refusal(f"it alone ranks the held-out impressions with an AUC of {auc:.3f}")


def refuse_context_of_clicks(
    dataset: Dataset, columns: Sequence[NamedColumn], first_rows: np.ndarray, has_click: np.ndarray
) -> None:
    """Refuse context that alone tells which impressions got a click, as the time spent on the next page does."""
    for named in columns:
        if not named.is_trusted:
            values = dataset.column(named.column, first_rows[:_MOST_ROWS])
            auc = _best_auc(values, np.zeros(len(values), dtype=np.intp), has_click[:_MOST_ROWS])
            if auc >= ALMOST_PERFECT_AUC:
                raise named.refusal(f"it alone tells which impressions got a click, with an AUC of {auc:.3f}")


def _best_auc(values: np.ndarray, groups: np.ndarray, clicked: np.ndarray) -> float:
    """Return the highest mean AUC within groups that any simple reading of a column reaches."""
    column = pd.Series(values)
    readings = [column.notna() & (column != "")]
    if pd.api.types.is_numeric_dtype(column):
        readings += [column.astype(float).fillna(end) for end in (-np.inf, np.inf)]
    codes, distinct = pd.factorize(column)
    if len(distinct) <= min(_FEW_VALUES, len(column) / 10):
        readings.append(pd.Series(clicked).groupby(codes).transform("mean"))

    clicks = np.bincount(groups, clicked)
    others = np.bincount(groups) - clicks
    has_both = (clicks > 0) & (others > 0)
    if np.minimum(clicks, others).sum() < _FEWEST_GROUPS:
        return 0.5
    best = 0.5
    for reading in readings:
        ranks = reading.astype(float).groupby(groups).rank().to_numpy()
        pairs_won = np.bincount(groups, ranks * clicked) - clicks * (clicks + 1) / 2
        auc = float((pairs_won[has_both] / (clicks * others)[has_both]).mean())
        best = max(best, auc, 1 - auc)
    return best
