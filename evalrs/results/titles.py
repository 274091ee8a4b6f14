"""Items by name, so that a page can show anyone's list without the data."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from evalrs.data.dataset import Dataset
from evalrs.io.roles import name_key
from evalrs.lists.ranked import Lists
from evalrs.results.result import Result

SHOWN_ITEMS = 10  # of a list, a history or a user's targets
MAX_TITLES = 20_000

_TITLE_COLUMNS = ("track", "title", "name", "item_name", "movie_title", "product_name", "product_title")


def titles_of(dataset: Dataset, catalogue: np.ndarray, codes: np.ndarray) -> dict[int, str]:
    """Return the title of each item in `codes` that the item table has words for."""
    codes = codes[codes < len(catalogue)]
    items, title = _titled_items(dataset, catalogue[codes])
    names = [title, "artist"]
    if not items.columns.isin(names).any():
        return {}
    ids = catalogue[codes]
    rows = items.index.get_indexer(ids.astype(np.int64) if items.index.dtype == np.int64 else ids)
    codes, ids, rows = (array[rows >= 0] for array in (codes, ids, rows))
    titles, artists = (
        items[name].iloc[rows].to_numpy(object, na_value=None) if name in items else [None] * len(rows)
        for name in names
    )
    return {
        code: f"{item if title is None else title}{'' if artist is None else f' — {artist}'}"
        for code, item, title, artist in zip(codes.tolist(), ids, titles, artists, strict=True)
    }


def _titled_items(dataset: Dataset, ids: np.ndarray) -> tuple[pd.DataFrame, str]:
    """Return a table by item id, and its column of titles. One that the user named may be among the events."""
    items = dataset.shared_items
    tables = dataset.tables
    if "title" not in tables.roles:
        return items, next((name for name in _TITLE_COLUMNS if name in items.columns), "")
    wanted = name_key(tables.roles["title"] or "")
    if in_table := [name for name in items.columns if name_key(name) == wanted]:
        return items, in_table[0]
    for name, values in tables.values.items():
        if name_key(name) == wanted:
            rows = np.flatnonzero(np.isin(tables.item_codes, tables.item_ids.codes(ids)))
            titles = pd.Series(values[rows], index=dataset.column(dataset.columns.item, rows)).dropna()
            return titles[~titles.index.duplicated()].to_frame(name), name
    return items, ""


def add_titles(result: Result, dataset: Dataset | None) -> None:
    """Store the titles of the items that are most often a target or among the first recommendations."""
    folds = [fold for fold in result.folds if fold.predictions is not None and fold.targets is not None]
    if dataset is None or result.catalogue is None or not folds:
        return
    parts = [
        (fold.targets, fold.predictions.codes[:, :SHOWN_ITEMS].ravel()) for fold in folds if fold.predictions
    ]
    shown = [fold.steps.last_shown for fold in folds if fold.steps]
    codes = np.concatenate([*(part for both in parts for part in both), *shown])
    commonest = pd.Series(codes[codes >= 0]).value_counts().index[:MAX_TITLES]
    result.titles = titles_of(dataset, result.catalogue, np.sort(commonest))


def item_names(
    codes: np.ndarray, titles: Mapping[int, str], catalogue: np.ndarray, lists: Lists, *, whole: bool
) -> list[str]:
    """An item without a title goes by its id. `whole` says that an id outside the catalogue is a fault."""
    return [
        titles.get(code, str(catalogue[code]))
        if code < len(catalogue)
        else f"{lists.unknown_ids[code - len(catalogue)]}{' (not in the catalogue)' if whole else ''}"
        for code in codes.tolist()
    ]
