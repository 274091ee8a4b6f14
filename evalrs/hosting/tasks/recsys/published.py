"""The files that teams get. Nothing in them, in no value, order or gap, comes from the held-out events."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from evalrs.data.candidates import Candidates
from evalrs.data.codes import ABSENT
from evalrs.data.tables import USER
from evalrs.hosting.tasks.recsys.new_ids import Key, other_ids
from evalrs.ingest.side_tables import slice_labels
from evalrs.lists.outcomes import owners_of
from evalrs.lists.queries import ROUND, Queries
from evalrs.runs.fold_files import queries_table, rows_for, train_table
from evalrs.splits.split import Fold

Files = dict[str, pd.DataFrame | pa.Table]


@dataclass(frozen=True)
class TeamFiles:
    files: Files  # by name
    key: Key | None  # if teams get new ids
    renumbered: list[str]  # the other columns that got new ids


def files_for_teams(fold: Fold, queries: Queries, items: np.ndarray, *, new_ids: bool) -> TeamFiles:
    """`items` are the codes of those to publish."""
    dataset, columns, of_users = fold.dataset, fold.dataset.columns, fold.truth is None
    users = _known_users(fold, queries)
    tables = {"users": _user_table(fold, users), "items": _item_table(fold, items)}
    key = Key.drawn(dataset, queries, users, items) if new_ids else None
    shown = key.for_dataset(dataset) if key else dataset
    tables["train"] = train_table(replace(fold, dataset=shown))
    others: dict[str, pd.Series] = {}
    if key:
        queries = key.for_queries(queries, len(dataset.tables.item_ids))
        tables["users"][USER], tables["items"][columns.item] = key.users[users], key.items[items]
        tables["context"] = pd.DataFrame(dict(queries.columns))
        others = other_ids(dataset, key, tables)
        _renumber(tables, others)
        context = tables.pop("context")
        queries = replace(queries, columns={name: context[name].array for name in context})
    # Sorted, so that no gap shows where a held-out row stood. Under a split that asks queries, train is all
    # before the cut, and its own order settles ties in a session: that stays.
    order = [USER, columns.time, columns.item] if of_users else [USER, columns.time] if key else []
    orders = {"train": [name for name in order if name], "users": [USER], "items": [columns.item]}
    files: Files = {
        f"{name}.parquet": table.sort_values(orders[name], kind="stable") for name, table in tables.items()
    }
    if of_users:
        files["test_users.csv"] = pd.DataFrame({USER: queries.ids})
    if not queries.plain:
        among = queries.candidates and _in_order_of_id(queries.candidates, shown.tables.item_ids.values)
        files["queries.parquet"] = queries_table(replace(queries, candidates=among), shown).drop([ROUND])
    return TeamFiles(files, key, list(others))


def _labels_of_events(fold: Fold) -> list[str]:
    """The columns that reading copied from the events to the user table, with a row for each of their users."""
    return [name for name in ("country", "gender") if name in fold.dataset.tables.values]


def _known_users(fold: Fold, queries: Queries) -> np.ndarray:
    tables = fold.dataset.tables
    users = np.union1d(fold.train_segments.users, queries.users[queries.users != ABSENT])
    if fold.truth is None and tables.load_users and not _labels_of_events(fold):
        return np.union1d(users, tables.user_ids.codes(fold.dataset.shared_users.index))
    return users


def _user_table(fold: Fold, users: np.ndarray) -> pd.DataFrame:
    dataset, labels = fold.dataset, _labels_of_events(fold)
    table = dataset.users() if fold.truth is None else dataset.shared_users
    table = rows_for(table.drop(columns=labels), dataset.tables.user_ids.values[users])
    for name in labels if fold.truth is None else ():
        of_train = pd.Series(dataset.column(name, fold.train_rows)).groupby(fold.train_user_codes).first()
        spelt = slice_labels(pa.array(of_train.reindex(users), from_pandas=True), name)
        table[name] = spelt.to_numpy(zero_copy_only=False)
    return table


def _item_table(fold: Fold, items: np.ndarray) -> pd.DataFrame:
    table = fold.dataset.items() if fold.truth is None else fold.dataset.shared_items
    return rows_for(table, fold.dataset.tables.item_ids.values[items])


def _renumber(tables: dict[str, pd.DataFrame], new: dict[str, pd.Series]) -> None:
    for table in tables.values():
        for name in new.keys() & set(table):
            values = table[name].map(new[name])
            table[name] = values.astype("Int64" if values.isna().any() else np.int64)


def _in_order_of_id(candidates: Candidates, catalogue: np.ndarray) -> Candidates:
    """Their shuffle has a fixed seed. Undone, it would show which of them the held-out events have."""
    ids = np.concatenate([catalogue, *[candidates.unknown_ids] * bool(len(candidates.unknown_ids))])
    order = np.argsort(ids)
    keys = owners_of(candidates.starts).astype(np.int64) * len(ids) + np.argsort(order)[candidates.items]
    return replace(candidates, items=order[np.sort(keys) % len(ids)].astype(np.int32))
