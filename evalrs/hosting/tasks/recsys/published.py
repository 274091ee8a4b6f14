"""The files that teams get. Nothing in them, in no value, order or gap, comes from the held-out events."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from evalrs.data.candidates import Candidates
from evalrs.data.codes import ABSENT
from evalrs.data.dataset import Dataset
from evalrs.data.tables import ROUND, USER
from evalrs.hosting.tasks.recsys.new_ids import Key, other_ids
from evalrs.ingest.side_tables import slice_labels
from evalrs.lists.outcomes import owners_of
from evalrs.lists.queries import Queries
from evalrs.runs.fold_files import queries_table, rows_for, train_table
from evalrs.splits.split import Fold

Files = dict[str, pd.DataFrame | pa.Table]


@dataclass(frozen=True)
class TeamFiles:
    """What a hidden split publishes."""

    files: Files  # by name
    items: np.ndarray  # the codes of the rows of items.parquet
    key: Key | None  # if teams get new ids
    renumbered: list[str]  # the other columns that got new ids


def files_for_teams(fold: Fold, items: np.ndarray, *, new_ids: bool) -> TeamFiles:
    """Return the files of a fold. `items` are the codes of those to publish."""
    dataset = fold.dataset
    columns = dataset.columns
    queries = fold.test_queries
    by_user = queries.key == "user"
    users = _known_users(fold, by_user)
    item_table = dataset.items() if by_user else dataset.shared_items
    tables = {
        "users": _user_table(fold, users, by_user),
        "items": rows_for(item_table, dataset.tables.item_ids.values[items]),
    }
    key = Key.drawn(dataset, queries, users, items) if new_ids else None
    shown = key.for_dataset(dataset) if key else dataset
    tables["train"] = train_table(replace(fold, dataset=shown))
    renumbered: list[str] = []
    if key:
        tables["users"][USER] = key.users[users]
        tables["items"][columns.item] = key.items[items]
        queries = key.for_queries(queries, len(dataset.tables.item_ids))
        queries, renumbered = _with_other_ids(dataset, key, tables, queries)

    # Sorted, so that no gap shows where a held-out row stood. Under a split that asks queries, train is all
    # before the cut, and its own order settles ties in a session: that stays.
    order = [USER, columns.time, columns.item] if by_user else [USER, columns.time] if key else []
    orders = {"train": [name for name in order if name], "users": [USER], "items": [columns.item]}
    files: Files = {
        f"{name}.parquet": table.sort_values(orders[name], kind="stable") for name, table in tables.items()
    }
    if by_user:
        files["test_users.csv"] = pd.DataFrame({USER: queries.ids})
    if not queries.plain:
        among = queries.candidates and _in_order_of_id(queries.candidates, shown.tables.item_ids.values)
        files["queries.parquet"] = queries_table(replace(queries, candidates=among), shown).drop([ROUND])
    return TeamFiles(files, items, key, renumbered)


def _with_other_ids(
    dataset: Dataset, key: Key, tables: dict[str, pd.DataFrame], queries: Queries
) -> tuple[Queries, list[str]]:
    """Renumber the other columns of ids in `tables`, the context and the features. Returns their names too."""
    candidates = queries.candidates
    context = pd.DataFrame(dict(queries.columns))
    features = pd.DataFrame(dict(candidates.features) if candidates else {})
    all_tables = {**tables, "context": context, "features": features}
    new_values = other_ids(dataset, key, all_tables)
    _renumber(all_tables, new_values)
    if candidates:
        candidates = replace(candidates, features={name: features[name].array for name in features})
    queries = replace(queries, columns={name: context[name].array for name in context}, candidates=candidates)
    return queries, list(new_values)


def _labels_of_events(fold: Fold) -> list[str]:
    """The columns that reading copied from the events to the user table, with a row for each of their users."""
    return [name for name in ("country", "gender") if name in fold.dataset.tables.values]


def _known_users(fold: Fold, by_user: bool) -> np.ndarray:
    tables = fold.dataset.tables
    asking = fold.test_queries.users
    users = np.union1d(fold.train_segments.users, asking[asking != ABSENT])
    if by_user and tables.load_users and not _labels_of_events(fold):
        return np.union1d(users, tables.user_ids.codes(fold.dataset.shared_users.index))
    return users


def _user_table(fold: Fold, users: np.ndarray, by_user: bool) -> pd.DataFrame:
    dataset = fold.dataset
    labels = _labels_of_events(fold)
    table = dataset.users() if by_user else dataset.shared_users
    table = rows_for(table.drop(columns=labels), dataset.tables.user_ids.values[users])
    for name in labels if by_user else ():
        of_train = pd.Series(dataset.column(name, fold.train_rows)).groupby(fold.train_user_codes).first()
        spelt = slice_labels(pa.array(of_train.reindex(users), from_pandas=True), name)
        table[name] = spelt.to_numpy(zero_copy_only=False)
    return table


def _renumber(tables: dict[str, pd.DataFrame], new: dict[str, pd.Series]) -> None:
    for table in tables.values():
        for name in new.keys() & set(table):
            values = table[name].map(new[name])
            table[name] = values.astype("Int64" if values.isna().any() else np.int64)


def _in_order_of_id(candidates: Candidates, catalogue: np.ndarray) -> Candidates:
    """Sort each list, and its features with it. Its shuffle has a fixed seed, and undone could show the targets."""
    ids = np.concatenate([catalogue, candidates.unknown_ids]) if len(candidates.unknown_ids) else catalogue
    ranks = np.argsort(np.argsort(ids))
    order = np.argsort(owners_of(candidates.starts).astype(np.int64) * len(ids) + ranks[candidates.items])
    features = {name: values[order] for name, values in candidates.features.items()}
    return replace(candidates, items=candidates.items[order], features=features)
