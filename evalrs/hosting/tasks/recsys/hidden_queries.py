"""What a board may publish of a fold of queries, and how it keeps the rest."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.codes import ranges
from evalrs.data.dataset import Dataset
from evalrs.data.event_roles import SESSION
from evalrs.data.tables import USER
from evalrs.seeds import generator
from evalrs.splits.queries import Queries, QueryTargets
from evalrs.splits.sessions import new_query_ids
from evalrs.splits.split import Fold

_ARRAYS = ("ids", "users", "starts", "stops", "shown")


def publishable(fold: Fold, seed: int) -> Fold:
    """With queries that can all be shown at once. Those that have no target are not scored."""
    assert fold.queries is not None
    if fold.queries.unit == "item":
        return _about_every_item(fold, fold.queries)
    return _one_prefix_each(fold, fold.queries, seed) if fold.queries.rounds.any() else fold


def _one_prefix_each(fold: Fold, queries: Queries, seed: int) -> Fold:
    """A longer prefix would show a shorter one's target. The ids are new, or their gaps would give lengths away."""
    drawn = generator(seed, "hidden prefixes").permutation(len(fold.test_rows))
    sessions = pd.DataFrame(
        {name: fold.dataset.column(name, fold.test_rows[drawn]) for name in (USER, SESSION)}
    )
    kept = np.sort(drawn[~sessions.duplicated().to_numpy()])
    targets = fold._targets()[kept]
    queries = queries[np.searchsorted(queries.ids, targets.queries)]
    alone = len(np.unique(queries.users)) == len(queries)
    ids = queries.units if alone else new_query_ids(len(queries), fold.dataset.tables.user_ids)
    queries = replace(queries, ids=ids, rounds=np.zeros_like(queries.rounds))[np.argsort(ids)]
    return replace(
        fold, test_rows=fold.test_rows[kept], queries=queries, targets=replace(targets, queries=ids)
    )


def _about_every_item(fold: Fold, queries: Queries) -> Fold:
    """Each item with targets is also one, so the set of those would be a short list of the answers."""
    codes, targets = items_to_publish(fold, queries[:0]), fold._targets()
    ids, starts = fold.dataset.tables.item_ids.values[codes], np.arange(len(codes))
    every = queries[np.zeros(len(codes), dtype=np.intp)]
    every = replace(every, ids=ids, units=ids, starts=starts, stops=starts + 1, shown=codes)
    targets = targets[pd.Index(targets.queries).isin(ids)]
    return replace(fold, test_rows=fold.test_rows[:0], queries=every, targets=targets)


def known_items(fold: Fold, queries: Queries) -> np.ndarray:
    """The codes of those in train, in the queries or in the item table. Any other is a held-out one."""
    tables = fold.dataset.tables
    listed = tables.item_ids.codes(fold.dataset.shared_items.index) if tables.load_items else np.empty(0)
    return np.union1d(seen_items(fold, queries), listed).astype(np.int32)


def items_to_publish(fold: Fold, queries: Queries) -> np.ndarray:
    """The known items; or only the seen ones, if all others are held out, as in a table made from the log."""
    known = known_items(fold, queries)
    seen = seen_items(fold, queries).astype(np.int32)
    held_out = fold.dataset.tables.item_codes[fold.test_rows if fold.targets is None else slice(None)]
    return seen if np.isin(np.setdiff1d(known, seen), held_out).all() else known


def seen_items(fold: Fold, queries: Queries) -> np.ndarray:
    return np.union1d(
        pd.unique(fold.train_item_codes), queries.shown[ranges(queries.starts, queries.lengths)]
    )


def as_arrays(fold: Fold, queries: Queries) -> dict[str, np.ndarray]:
    """They are stored, and not drawn again, so that no later version can score other queries."""
    targets = fold._targets()
    arrays = {"test": fold.test_rows, **{name: getattr(queries, name) for name in _ARRAYS}}
    arrays["ids"] = queries.ids.astype(str) if queries.ids.dtype == object else queries.ids
    arrays |= {"owners": np.searchsorted(queries.ids, targets.queries), "targets": targets.items}
    return arrays if targets.gains is None else arrays | {"gains": targets.gains}


def from_arrays(stored: Mapping[str, Any], unit: str, dataset: Dataset) -> Fold:
    ids, users, starts, stops, shown = (stored[name] for name in _ARRAYS)
    ids = ids.astype(object) if ids.dtype.kind == "U" else ids
    units = ids if unit == "item" else dataset.tables.user_ids.values[users]
    queries = Queries(ids, users, units, starts, stops, np.zeros_like(starts), shown, unit)
    targets = QueryTargets(ids[stored["owners"]], stored["targets"], stored.get("gains"))
    return Fold(dataset, 0, stored["train"], stored["test"], queries=queries, targets=targets)
