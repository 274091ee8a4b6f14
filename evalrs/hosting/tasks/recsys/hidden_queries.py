"""What a board may publish of a fold of queries, and how it keeps the rest."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.codes import ranges
from evalrs.data.dataset import Dataset
from evalrs.lists.outcomes import owners_of
from evalrs.lists.queries import Queries
from evalrs.lists.truth import Truth
from evalrs.splits.split import Fold

_ARRAYS = ("ids", "users", "starts", "stops", "shown")


def publishable(fold: Fold) -> Fold:
    """With queries that can all be shown at once. Those that have no target are not scored."""
    assert fold.queries is not None
    return _about_every_item(fold, fold.queries) if fold.queries.unit == "item" else fold


def _about_every_item(fold: Fold, queries: Queries) -> Fold:
    """Each item with targets is also one, so the set of those would be a short list of the answers."""
    codes = items_to_publish(fold, queries[:0])
    ids, starts = fold.dataset.tables.item_ids.values[codes], np.arange(len(codes))
    every = queries[np.zeros(len(codes), dtype=np.intp)]
    every = replace(every, ids=ids, units=ids, starts=starts, stops=starts + 1, shown=codes)
    truth = fold.test_truth.where(pd.Index(fold.test_truth.ids).isin(ids))
    return replace(fold, test_rows=fold.test_rows[:0], queries=every, truth=truth)


def known_items(fold: Fold, queries: Queries) -> np.ndarray:
    """The codes of those in train, in the queries or in the item table. Any other is a held-out one."""
    tables = fold.dataset.tables
    listed = tables.item_ids.codes(fold.dataset.shared_items.index) if tables.load_items else np.empty(0)
    return np.union1d(seen_items(fold, queries), listed).astype(np.int32)


def items_to_publish(fold: Fold, queries: Queries) -> np.ndarray:
    """The known items; or only the seen ones, if all others are held out, as in a table made from the log."""
    known = known_items(fold, queries)
    seen = seen_items(fold, queries).astype(np.int32)
    held_out = fold.dataset.tables.item_codes[fold.test_rows if fold.truth is None else slice(None)]
    return seen if np.isin(np.setdiff1d(known, seen), held_out).all() else known


def seen_items(fold: Fold, queries: Queries) -> np.ndarray:
    return np.union1d(
        pd.unique(fold.train_item_codes), queries.shown[ranges(queries.starts, queries.lengths)]
    )


def as_arrays(fold: Fold, queries: Queries) -> dict[str, np.ndarray]:
    """They are stored, and not drawn again, so that no later version can score other queries."""
    truth = fold.test_truth
    arrays = {name: getattr(queries, name) for name in _ARRAYS}
    arrays["ids"] = queries.ids.astype(str) if queries.ids.dtype == object else queries.ids
    positions = np.searchsorted(queries.ids, truth.ids)
    if truth.rows is not None:
        targets = fold.dataset.tables.item_codes[truth.rows]
        return arrays | {"test": truth.rows, "owners": positions[truth.row_owners], "targets": targets}
    arrays |= {"test": fold.test_rows, "owners": positions[owners_of(truth.starts)], "targets": truth.items}
    return arrays if truth.gains is None else arrays | {"gains": truth.gains}


def from_arrays(stored: Mapping[str, Any], unit: str, dataset: Dataset) -> Fold:
    ids, users, starts, stops, shown = (stored[name] for name in _ARRAYS)
    ids = ids.astype(object) if ids.dtype.kind == "U" else ids
    units = ids if unit == "item" else dataset.tables.user_ids.values[users]
    queries = Queries(ids, users, units, starts, stops, np.zeros_like(starts), shown, unit)
    if len(stored["test"]):
        truth = Truth.of(dataset, stored["test"], ids[stored["owners"]])
    else:
        truth = Truth.of_targets(ids[stored["owners"]], stored["targets"], stored.get("gains"))
    return Fold(dataset, 0, stored["train"], stored["test"], queries=queries, truth=truth)
