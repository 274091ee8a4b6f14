"""Items by name, so that a page can show anyone's list without the data."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from evalrs.data.dataset import Dataset
from evalrs.lists.predictions import Predictions
from evalrs.results.result import Result

SHOWN_ITEMS = 10  # of a list, a history or a user's targets
MAX_TITLES = 20_000

_TITLE_COLUMNS = ("track", "title", "name", "item_name", "movie_title")


def titles_of(dataset: Dataset, catalogue: np.ndarray, codes: np.ndarray) -> dict[int, str]:
    """By item code, for those of `codes` that the item table has words for."""
    items, codes = dataset.shared_items, codes[codes < len(catalogue)]
    names = [next((it for it in _TITLE_COLUMNS if it in items.columns), ""), "artist"]
    if not items.columns.isin(names).any():
        return {}
    ids = catalogue[codes]
    rows = items.index.get_indexer(ids.astype(np.int64) if items.index.dtype == np.int64 else ids)
    codes, ids, rows = (it[rows >= 0] for it in (codes, ids, rows))
    titles, artists = (
        items[name].iloc[rows].to_numpy(object, na_value=None) if name in items else [None] * len(rows)
        for name in names
    )
    return {
        code: f"{item if title is None else title}{'' if artist is None else f' — {artist}'}"
        for code, item, title, artist in zip(codes.tolist(), ids, titles, artists, strict=True)
    }


def add_titles(record: Result, dataset: Dataset | None) -> None:
    """Of the items that are most often a target or among the first picks."""
    folds = [it for it in record.folds if it.predictions is not None and it.targets is not None]
    if dataset is None or record.catalogue is None or not folds:
        return
    parts = [(it.targets, it.predictions.codes[:, :SHOWN_ITEMS].ravel()) for it in folds if it.predictions]
    codes = np.concatenate([part for both in parts for part in both])
    commonest = pd.Series(codes[codes >= 0]).value_counts().index[:MAX_TITLES]
    record.titles = titles_of(dataset, record.catalogue, np.sort(commonest))


def item_names(
    codes: np.ndarray, titles: Mapping[int, str], catalogue: np.ndarray, lists: Predictions, *, whole: bool
) -> list[str]:
    """An item without a title goes by its id. `whole` says that an id outside the catalogue is a fault."""
    return [
        titles.get(code, str(catalogue[code]))
        if code < len(catalogue)
        else f"{lists.unknown_ids[code - len(catalogue)]}{' (not in the catalogue)' * whole}"
        for code in codes.tolist()
    ]
