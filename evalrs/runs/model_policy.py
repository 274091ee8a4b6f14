"""A model as a policy: it trains on the earlier part of a log, and is judged on the rest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from evalrs.data.codes import Ids
from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.ingest.logged.log import Coded, Log
from evalrs.ingest.logged.policy import PolicyReader
from evalrs.io.hints import option
from evalrs.lists.outcomes import PAD
from evalrs.lists.queries import Queries
from evalrs.lists.ranked import codes_of
from evalrs.lists.slots import SlotTable
from evalrs.models.copying import ModelSource, is_builder, is_model
from evalrs.runs.fold import Plan, ask_for_lists, train_model
from evalrs.seeds import DEFAULT_SEED
from evalrs.splits.given import Given

DEFAULT_TRAIN_SHARE = 0.5
_SPLIT = Given(overlap="keep")


@dataclass(frozen=True)
class FromData:
    """A model that is known only once its data is, as a command's `--model` is."""

    build: Callable[[Dataset], Any]


def is_trainable(policy: Any) -> bool:
    return isinstance(policy, FromData) or is_model(policy) or is_builder(policy)


def cut(log: Log, times: np.ndarray, train_share: float) -> tuple[pd.DataFrame, Log]:
    """Return the events that earned a reward before the cut, and the log from the cut on. No impression is split."""
    starts = times
    if "impression" in log.keys:
        starts = pd.Series(times).groupby(log.keys["impression"].codes).transform("min").to_numpy()
    is_later = starts >= np.quantile(starts, train_share, method="higher")
    if is_later.all():
        raise InputError(
            f"{log.table} has no rows before the cut. Raise it, as in {option('train_share', 0.8)}."
        )
    # An impression that begins before the cut may end after it.
    rows = np.flatnonzero(~is_later & (times < times[is_later].min()) & (log.rewards > 0))
    events = _events(log, rows).assign(timestamp=times[rows])
    return events, log.take(np.flatnonzero(is_later))


def with_key(log: Log) -> Log:
    """Return the log with something to ask a model about: each row is a new user if nothing else is known."""
    if log.keys:
        return log
    return replace(log, keys={"row": Coded(np.arange(len(log)), Ids(np.arange(len(log))))})


def lists_of(model: Any, train: pd.DataFrame, reader: PolicyReader) -> tuple[SlotTable, str]:
    """Train the model, and return its list for each user of the reader's log, and its name."""
    log = reader.log
    if train.empty:
        raise InputError(f"{log.table} has no reward before the cut, so a model has nothing to learn from.")
    later = _events(log, np.arange(len(log))).drop_duplicates().assign(timestamp=train.timestamp.max() + 1)
    data = Dataset.read(train, test=later, name="the log")
    fold = _SPLIT.fold(data, 0, DEFAULT_SEED)
    # A log offers an item again whether or not it was clicked, so a model may too.
    fold = replace(fold, attrs={"repeats": True})
    plan = Plan(_SPLIT, DEFAULT_SEED, [], 0, {})
    model = model.build(data) if isinstance(model, FromData) else model
    trained, fitted = train_model(plan, fold, ModelSource(model, data).fresh)
    users = log.keys[log.unit].ids
    asked = data.tables.user_ids.values[np.sort(codes_of(pa.array(users.values), data.tables.user_ids))]
    lists, _ = ask_for_lists(
        trained, Queries.of_users(data.tables, asked, attrs=fold.attrs), data, plan.place(0)
    )

    catalogue = [data.tables.item_ids.values, lists.unknown_ids]
    recode = [*(reader.item_codes(pa.array(ids)) for ids in catalogue if len(ids)), np.array([PAD])]
    codes = np.concatenate(recode)[lists.codes[:, : log.n_places]]
    in_order = np.argsort(codes_of(pa.array(asked), users))
    if (codes == PAD).all():
        raise InputError(f"{fitted.name} recommends nothing to any {log.unit} of the log.")
    return reader.of_lists(log.unit, codes[in_order], log.n_places), fitted.name


def _events(log: Log, rows: np.ndarray) -> pd.DataFrame:
    users = log.keys[log.unit]
    return pd.DataFrame(
        {
            "user_id": users.ids.values[users.codes[rows]],
            "item_id": log.items.ids.values[log.items.codes[rows]],
        }
    )
