"""Which queries and items of a fold a board may show to teams."""

from dataclasses import replace

import numpy as np
import pandas as pd

from evalrs.data.codes import ranges
from evalrs.splits.split import Fold


def publishable(fold: Fold) -> Fold:
    """Return the fold with queries that can all be shown at once. Those that have no target are not scored."""
    queries = fold.test_queries
    if queries.unit != "item":
        return fold
    # Each item with targets is also one, so the set of those would be a short list of the answers.
    codes = items_to_publish(fold, np.unique(fold.train_item_codes))
    ids = fold.dataset.tables.item_ids.values[codes]
    starts = np.arange(len(codes))
    every = queries[np.zeros(len(codes), dtype=np.intp)]
    every = replace(every, ids=ids, units=ids, starts=starts, stops=starts + 1, shown=codes)
    truth = fold.test_truth.where(pd.Index(fold.test_truth.ids).isin(ids))
    return replace(fold, test_rows=fold.test_rows[:0], queries=every, truth=truth)


def has_own_candidates(fold: Fold) -> bool:
    """Return whether the split made the candidates, as from impressions or new items. Such do not mark targets."""
    return fold.test_queries.candidates is not None and fold.dataset.tables.candidates is None


def seen_items(fold: Fold) -> np.ndarray:
    """Return the codes of the items in train, in what the queries show, and among the split's own candidates."""
    queries = fold.test_queries
    seen = np.union1d(
        pd.unique(fold.train_item_codes), queries.shown[ranges(queries.starts, queries.lengths)]
    )
    if queries.candidates and has_own_candidates(fold):
        seen = np.union1d(seen, queries.candidates.distinct()[0])
    return seen.astype(np.int32)


def known_items(fold: Fold, seen: np.ndarray) -> np.ndarray:
    """Return the codes of the `seen` items and of those in the item table. Any other is a held-out one."""
    tables = fold.dataset.tables
    listed = tables.item_ids.codes(fold.dataset.shared_items.index) if tables.load_items else np.empty(0)
    return np.union1d(seen, listed).astype(np.int32)


def items_to_publish(fold: Fold, seen: np.ndarray) -> np.ndarray:
    """Return the known items; or only the `seen` ones, if all others are held out, as in a table made from the log."""
    known = known_items(fold, seen)
    held_out = fold.dataset.tables.item_codes
    if fold.test_queries.key == "user":
        held_out = held_out[fold.test_rows]
    return seen if np.isin(np.setdiff1d(known, seen), held_out).all() else known
