"""The split that asks what goes with an item."""

import os
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.codes import ABSENT, Ids
from evalrs.data.dataset import Dataset
from evalrs.data.tables import IS_TEST, TIME
from evalrs.errors import InputError
from evalrs.io.files import digest_of
from evalrs.io.ids import to_ids
from evalrs.io.numbers import to_numbers
from evalrs.io.opening import open_table
from evalrs.io.roles import find_roles
from evalrs.lists.queries import Queries
from evalrs.lists.truth import Truth
from evalrs.splits.by_time import event_times
from evalrs.splits.sessions import BySession, Period
from evalrs.splits.split import (
    Fold,
    Split,
    check_number,
    check_one_of,
    checked,
    is_relevant,
)

MAX_PAIRS = 200_000_000


@dataclass(frozen=True, kw_only=True)
class SimilarItems(BySession):
    """What goes with this item? A query for each item that shares a test session with another; those are its targets.

    A query has no user, its id is its item's, and items are what is resampled. The set of queries shows a model
    which items are active in the test period. That period is as for `NextItem`.

    Args:
        pairs: A table or file of your own, in place of the test sessions: the item that is asked about, an item that
            goes with it, and perhaps a `relevance`. Unless a test period is named or given, all events then train.

    Examples:
        >>> events = pd.DataFrame({"session_id": [1, 1, 2, 2], "item_id": list("abbc"), "timestamp": range(4)})
        >>> evalrs.splits.SimilarItems(at=2).fold(evalrs.Dataset.read(events), 0, seed=1).asked()["items"].tolist()
        [['b'], ['c']]
    """

    pairs: Any = field(default=None, compare=False)

    _short_name = "similar-items"
    _suite = "similar"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.context:
            raise InputError("A query of SimilarItems is no event, so it has no context. Leave that out.")
        if self.pairs is not None:
            check_one_of(self, "pairs", "targets")
            object.__setattr__(self, "_roles", ())
            object.__setattr__(self, "_table", _read_pairs(self.pairs))

    def describe(self) -> dict[str, Any]:
        if self.pairs is None:
            return super().describe()
        digest = digest_of(pd.util.hash_pandas_object(vars(self)["_table"], index=False).to_numpy().tobytes())
        return replace(self, pairs=None).describe() | {"pairs": f"a table ({digest[:12]})"}

    def _inner(self, fold: Fold) -> Split:
        return BySession._inner(replace(self, pairs=None), fold)  # the pairs are the outer targets

    def _fold_of(self, dataset: Dataset, number: int, seed: int) -> Fold:
        if self.pairs is None:
            return super()._fold_of(dataset, number, seed)
        check_number(self, number)
        tables = dataset.tables
        table = vars(self)["_table"]
        times = dataset.shared_times
        before = (
            tables.values[IS_TEST] == 0 if IS_TEST in tables.values else np.ones(len(dataset), dtype=bool)
        )
        cut = self._periods()._bounds(dataset, number)[1] if self._names_a_period else None
        before = before if cut is None else event_times(dataset) < cut
        cut = times[before].max().item() if cut is None and times is not None else cut
        asked, items = (_item_codes(table[name], tables.item_ids) for name in ("asked", "item"))
        gains = table["gain"].to_numpy()
        due = (gains > 0) & (table["asked"] != table["item"]).to_numpy()
        known = due & (asked != ABSENT) & (items != ABSENT)
        dropped = {"one of their two items is not in the catalogue": int((due & ~known).sum())}
        graded_pairs = None if (gains[known] == 1).all() else gains[known]
        fold = Fold(dataset, number, before, np.empty(0, dtype=np.intp), dropped)
        return self._about_items(fold, asked[known], items[known], graded_pairs, cut)

    def _ask(self, period: Period, number: int, seed: int) -> Fold:
        from scipy.sparse import csr_matrix

        dataset = period.dataset
        positions = period.distinct()
        sessions = period.sessions[positions]
        rows = period.rows[positions]
        if (pairs := int((np.bincount(sessions).astype(float) ** 2).sum())) > MAX_PAIRS:
            raise InputError(
                f"The test sessions of {dataset.name} hold {pairs:,} pairs of items, and the limit is {MAX_PAIRS:,}. "
                "Choose a shorter test period, or drop the longest sessions."
            )
        cells = (sessions, dataset.tables.item_codes[rows])
        shape = (len(rows) + 1, len(dataset.tables.item_ids))
        seen, wanted = (
            csr_matrix((marks, cells), shape=shape) for marks in (rows >= 0, is_relevant(period.graded, rows))
        )
        asked, items = (seen.T @ wanted).nonzero()
        fold = Fold(dataset, number, period.train, period.rows, period.dropped)
        return self._about_items(fold, asked[asked != items], items[asked != items], None, period.cut)

    def _about_items(
        self, fold: Fold, asked: np.ndarray, items: np.ndarray, gains: np.ndarray | None, cut: float | None
    ) -> Fold:
        """Make a fold whose queries are items, from pairs that go together."""
        hint = "It needs two items of the catalogue that go together. Check the test period, or the pairs."
        catalogue = fold.dataset.tables.item_ids.values
        codes = np.unique(asked)
        ids = catalogue[codes]
        starts = np.arange(len(codes))
        queries = Queries(
            ids,
            np.full(len(ids), ABSENT),
            ids,
            starts,
            starts + 1,
            np.zeros(len(ids), dtype=np.int32),
            codes,
            unit="item",
            columns={} if cut is None else {TIME: np.full(len(ids), cut)},
            attrs={"repeats": self.repeats, "shown_repeats": False},
        )
        truth = Truth.of_targets(catalogue[asked], items, gains)
        return checked(replace(fold, queries=queries, truth=truth, cut=cut), hint)


def _read_pairs(given: Any) -> pd.DataFrame:
    """Read the given pairs of similar items."""
    if isinstance(given, str) and given.startswith("a table (") and not os.path.exists(given):
        raise InputError("A result does not keep the pairs of SimilarItems. Pass the split again, as split=.")
    table = open_table(given, name="the pairs")
    grade = find_roles(table.names, required=[], optional=["relevance"], where=table).get("relevance")
    names = [name for name in table.names if name != grade]
    if len(names) != 2:
        raise InputError(
            f"{table} has {len(table.names)} column(s). Give the item that is asked about, an item that goes with it, "
            "and perhaps a relevance."
        )
    parts = [
        pd.DataFrame(
            {
                "asked": to_ids(batch[names[0]]).cast("string").to_numpy(zero_copy_only=False),
                "item": to_ids(batch[names[1]]).cast("string").to_numpy(zero_copy_only=False),
                "gain": to_numbers(batch[grade]) if grade else 1.0,
            }
        )
        for batch in table.batches()
    ]
    if not parts:
        raise InputError(f"{table} has no rows. Check that it is the right file.")
    return pd.concat(parts, ignore_index=True)


def _item_codes(texts: pd.Series, catalogue: Ids) -> np.ndarray:
    return Ids(catalogue.values.astype(str).astype(object)).codes(texts.to_numpy(dtype=object))
