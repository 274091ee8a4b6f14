"""The arrays and tables behind a dataset."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from evalrs.data.ids import Ids
from evalrs.data.vectors import ItemVectors


@dataclass(frozen=True, eq=False)
class Tables:
    """What a dataset holds. Arrays are read-only, and memory-mapped when they come from the cache.

    `user_codes`, `item_codes`, `row_index` and each array of `values` have one entry per event, in the order
    of the source. `values` holds every column but the user and the item. `item_ids` is the catalogue: the
    items of the events, of the item table and of the vectors. The `load_*` functions are called at most once,
    on first use, and can be pickled.
    """

    column_names: tuple[str, ...]
    user_ids: Ids
    item_ids: Ids
    user_codes: np.ndarray
    item_codes: np.ndarray
    values: Mapping[str, np.ndarray]
    content_hash: str
    name: str
    row_index: np.ndarray | None = None  # None stands for 0, 1, 2, ...
    synthetic: bool = False
    load_users: Callable[[], pd.DataFrame] | None = None  # indexed by user_id
    load_items: Callable[[], pd.DataFrame] | None = None  # indexed by the item column
    load_vectors: Callable[[], ItemVectors] | None = None
    trains_vectors: bool = False  # with no vectors given, train them on each fold's train rows
    folder: Path | None = None  # the cache entry that the arrays are mapped from
    notes: tuple[str, ...] = field(default=())  # what reading had to decide or drop
