"""A 2022 `RecList`'s frames as evidence, so that its nine tests are computed by ours."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.arrays import Tables
from evalrs.data.columns import USER
from evalrs.data.dataset import Dataset
from evalrs.data.ids import Ids
from evalrs.data.vectors import ItemVectors
from evalrs.metrics.outcomes import Truth
from evalrs.metrics.predictions import align
from evalrs.splits.fold import Fold
from evalrs.suites.evidence import Evidence
from evalrs.suites.reclist import RecList

ITEM = "track_id"


def evidence_of(suite: RecList) -> Evidence:
    """From the frames as they are now: a test may have changed them."""
    targets = suite._y_test[ITEM]
    known = suite.rec_dataset._evidence
    keyed = vars(suite).get("_dense_repr")
    same_train = known is not None and suite._x_train is suite.rec_dataset._x_train and keyed is None
    fold = (
        known.fold
        if known is not None and same_train
        else _fold(suite, targets, suite._dense_repr if known else keyed)
    )
    items = fold.dataset.tables.item_ids
    truth = Truth.from_rows(targets.index.to_numpy(), items.codes(targets.to_numpy()))
    return Evidence(
        truth, align(suite._y_preds, truth.users, items), items.values, known.seed if known else 1, fold
    )


def _fold(suite: RecList, targets: pd.Series, keyed: Any) -> Fold:
    tables = suite.product_data or {}
    users, items = tables.get("users"), tables.get("items")
    held_out = pd.DataFrame({USER: targets.index, ITEM: targets.to_numpy()})
    events = pd.concat([suite._x_train, held_out])
    keys = np.array(keyed.index_to_key if keyed else [], dtype=np.int64)
    user_ids, item_ids = Ids.of(events[USER]), Ids.of(events[ITEM], keys)
    built = Tables(
        column_names=tuple(events.columns),
        user_ids=user_ids,
        item_ids=item_ids,
        user_codes=user_ids.codes(events[USER]),
        item_codes=item_ids.codes(events[ITEM]),
        values={name: events[name].to_numpy() for name in events.columns if name not in (USER, ITEM)},
        content_hash="",
        name="frames",
        load_users=None if users is None else users.copy,
        load_items=None if items is None else items.copy,
    )
    if keyed:
        built = replace(
            built, load_vectors=lambda: ItemVectors.of(keyed.vectors, item_ids.codes(keys), len(item_ids))
        )
    return Fold(Dataset(built), 0, *np.split(np.arange(len(events)), [len(events) - len(held_out)]))
