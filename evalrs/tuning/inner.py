"""A train frame as a dataset of its own, which holds nothing else."""

import numpy as np
import pandas as pd

from evalrs.data.arrays import Tables
from evalrs.data.columns import USER, Columns
from evalrs.data.dataset import Dataset
from evalrs.data.ids import Ids
from evalrs.splits.by_time import has_times
from evalrs.splits.by_user import RandomHoldout
from evalrs.splits.fold import Split
from evalrs.splits.leave_last import LeaveLastN


def inner_dataset(train_df: pd.DataFrame) -> Dataset:
    """Its frames have the columns and the index of `train_df`, so a model sees in a trial what it will later."""
    item = Columns.of(train_df.columns).item
    values: dict[str, np.ndarray] = {name: train_df[name].to_numpy() for name in train_df.columns}
    users, items = values.pop(USER), values.pop(item)
    user_ids, item_ids = Ids.of(users), Ids.of(items)
    tables = Tables(
        column_names=tuple(train_df.columns),
        user_ids=user_ids,
        item_ids=item_ids,
        user_codes=user_ids.codes(users),
        item_codes=item_ids.codes(items),
        values=values,
        content_hash="",
        name="the train rows",
        row_index=train_df.index.to_numpy() if train_df.index.dtype.kind == "i" else None,
    )
    return Dataset(tables)


def inner_split(dataset: Dataset) -> Split:
    """One target for each user, chosen as the data's default outer split chooses it."""
    return LeaveLastN() if dataset.columns.item != "track_id" and has_times(dataset) else RandomHoldout()
