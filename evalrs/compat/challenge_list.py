"""The 2022 `EvalRSRecList`: the base class of entries' custom tests."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evalrs.challenge.nine import CHALLENGE_TESTS, K
from evalrs.compat.standard_metrics import hits_at_k, rr_at_k
from evalrs.data.dataset import Dataset
from evalrs.data.tables import USER, ItemVectors, Tables
from evalrs.errors import InputError
from evalrs.ingest.lists.answers import align
from evalrs.lists.truth import Truth
from evalrs.metrics.metric_context import MetricContext
from evalrs.metrics.reclist import RecDataset, RecList
from evalrs.metrics.rectest import RecTest, rec_test
from evalrs.splits.split import Fold

__all__ = ["EvalRSDataset", "EvalRSRecList"]

ITEM = "track_id"


class EvalRSDataset(RecDataset):
    """The data that a 2022 list of tests is given."""


class SliceHelpers:
    """The 2022 kit's methods for tests of slices. `slice_info` lines up by position."""

    def miss_rate_at_k_slice(
        self, y_preds: pd.DataFrame, y_test: pd.DataFrame, slice_info: Any, slice_key: str
    ) -> pd.Series:
        return _by_slice(_misses(y_preds, y_test), slice_info, slice_key, name="mr")

    def miss_rate_equality_difference(
        self, y_preds: pd.DataFrame, y_test: pd.DataFrame, slice_info: Any, slice_key: str
    ) -> dict[Any, float]:
        overall = float(_misses(y_preds, y_test).mean())
        slices = self.miss_rate_at_k_slice(y_preds, y_test, slice_info, slice_key)
        return {"mred": -float((slices - overall).abs().mean()), "mr": overall, **slices.to_dict()}

    def mrr_at_k_slice(
        self, y_preds: pd.DataFrame, y_test: pd.DataFrame, slice_info: Any, slice_key: str
    ) -> str:
        return _by_slice(rr_at_k(y_preds, y_test, K), slice_info, slice_key, name="rr").to_json()

    def cosine_sim(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        u = np.asarray(u)
        v = np.asarray(v)
        return (u * v).sum(axis=-1) / (np.linalg.norm(u, axis=-1) * np.linalg.norm(v, axis=-1))


class EvalRSRecList(SliceHelpers, RecList):
    """Has each of the challenge's tests as a method."""


def _misses(y_preds: pd.DataFrame, y_test: pd.DataFrame) -> np.ndarray:
    return np.where(hits_at_k(y_preds, y_test, K).any(axis=(1, 2)), 0.0, 1.0)


def _by_slice(values: np.ndarray, slice_info: Any, slice_key: str, *, name: str) -> pd.Series:
    labels = np.asarray(slice_info if isinstance(slice_info, pd.Series) else slice_info[slice_key])
    if len(labels) != len(values):
        raise InputError(
            f"slice_info has {len(labels)} rows and y_test {len(values)}. Give one for each, in its order."
        )
    return pd.Series(values, name=name).groupby(labels).mean().rename_axis(slice_key)


def as_method(test: RecTest) -> Any:
    def method(self: Any) -> Any:
        return test.run(context_of(self)).report()

    method.__name__ = test.info.method
    method.__doc__ = test.info.description
    marked = rec_test(test.name)(method)
    marked.is_built_in = True  # an evaluation has run it already
    return marked


for _test in CHALLENGE_TESTS:
    setattr(EvalRSRecList, _test.info.method, as_method(_test))


def context_of(suite: Any) -> MetricContext:
    """Return the tests' context from the frames as they are now, since a test may have changed them."""
    further = [suite._y_test[name] for name in suite._y_test if re.fullmatch(rf"{ITEM}_\d+", str(name))]
    targets = pd.concat([suite._y_test[ITEM], *(column[column != -1] for column in further)])
    known = suite.rec_dataset._context
    keyed = vars(suite).get("_dense_repr")
    same_train = known is not None and suite._x_train is suite.rec_dataset._x_train and keyed is None
    fold = (
        known.fold
        if known is not None and same_train
        else _fold(suite, targets, getattr(suite, "_dense_repr", None) if known else keyed)
    )
    items = fold.dataset.tables.item_ids
    truth = Truth.of_targets(targets.index.to_numpy(), items.codes(targets.to_numpy()))
    return MetricContext.of(fold, truth, align(suite._y_preds, truth.ids, items), known.seed if known else 1)


def _fold(suite: RecList, targets: pd.Series, keyed: Any) -> Fold:
    tables = suite.product_data or {}
    users = tables.get("users")
    items = tables.get("items")
    held_out = pd.DataFrame({USER: targets.index, ITEM: targets.to_numpy()})
    events = pd.concat([suite._x_train, held_out])
    keys = np.array(keyed.index_to_key if keyed else [], dtype=np.int64)
    built = Tables.of(
        events,
        name="frames",
        items=keys,
        load_users=None if users is None else users.copy,
        load_items=None if items is None else items.copy,
    )
    if keyed:
        item_ids = built.item_ids
        built = replace(
            built, load_vectors=lambda: ItemVectors.of(keyed.vectors, item_ids.codes(keys), len(item_ids))
        )
    in_train = np.arange(len(events)) < len(events) - len(held_out)
    return Fold(Dataset(built), 0, in_train, ~in_train)
