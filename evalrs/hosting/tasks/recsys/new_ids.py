"""Random ids in place of the organizer's, whose order and gaps can give targets away."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.codes import Ids
from evalrs.data.dataset import Dataset
from evalrs.data.role_columns import column_of
from evalrs.data.tables import USER
from evalrs.io.roles import name_key, names_of
from evalrs.lists.queries import Queries

UNNAMED = 0  # what teams are never shown has no new id

_ID_NAME = re.compile(
    r"(?i:(?:.*[\W_])?(?:u?u?ids?|guid|idx|index|row|row[\W_]?(?:number|num|no))(?:_original|:token)?)"
    r"|(?i:unnamed.*|column \d+)"
    r"|.*[a-z](?:Ids?|IDs?)|(?i:(?:user|item|track|artist|album|session|order|event|basket|product)ids?)"
)
# The first digit, so that none is taken for another.
_KINDS = {"users": 1, "items": 2, "queries": 3, "others": 4}


@dataclass(frozen=True, eq=False)
class Key:
    """The new id of each user code, item code and query. Candidates outside the catalogue follow the items."""

    users: np.ndarray
    items: np.ndarray
    queries: np.ndarray

    @classmethod
    def drawn(cls, dataset: Dataset, queries: Queries, users: np.ndarray, items: np.ndarray) -> "Key":
        """Draw new ids for the codes that are published. Ids for any others would leave gaps."""
        tables = dataset.tables
        n_items = len(dataset.tables.item_ids)
        if queries.candidates:
            n_items += len(queries.candidates.unknown_ids)
            items = np.union1d(items, queries.candidates.distinct()[0])
        of_user = np.full(len(tables.user_ids), UNNAMED)
        of_item = np.full(n_items, UNNAMED)
        size = max(len(users), len(items), len(queries))
        of_user[users] = _shuffled(len(users), "users", size)
        of_item[items] = _shuffled(len(items), "items", size)
        if queries.unit == "item":
            return cls(of_user, of_item, of_item[queries.last_shown])
        alone = np.array_equal(queries.ids, queries.units)
        return cls(
            of_user, of_item, of_user[queries.users] if alone else _shuffled(len(queries), "queries", size)
        )

    @classmethod
    def stored_in(cls, stored: Mapping[str, Any]) -> "Key":
        return cls(stored["new_users"], stored["new_items"], stored["new_queries"])

    def as_arrays(self, dataset: Dataset) -> dict[str, np.ndarray]:
        """The old ids are for the organizer. Scoring goes by the codes."""
        old = {"old_users": dataset.tables.user_ids.values, "old_items": dataset.tables.item_ids.values}
        new = {"new_users": self.users, "new_items": self.items, "new_queries": self.queries}
        return new | {name: ids.astype(str) if ids.dtype == object else ids for name, ids in old.items()}

    def for_dataset(self, dataset: Dataset) -> Dataset:
        """Return the data set under the new ids. It serves only to write the events out, since the ids no longer ascend
        and so cannot be looked up.
        """
        items = self.items[: len(dataset.tables.item_ids)]
        return Dataset(replace(dataset.tables, user_ids=Ids(self.users), item_ids=Ids(items)))

    def for_queries(self, queries: Queries, n_items: int) -> Queries:
        """Return the queries under their new ids, in the order of those."""
        candidates = queries.candidates and replace(queries.candidates, unknown_ids=self.items[n_items:])
        return replace(queries, ids=self.queries, candidates=candidates)[np.argsort(self.queries)]


def _shuffled(count: int, kind: str, size: int) -> np.ndarray:
    """Return ids in an order drawn from the system's randomness, since a seed may be guessed or known."""
    return _KINDS[kind] * 10 ** len(str(size)) + np.random.default_rng().permutation(count)


def other_ids(dataset: Dataset, key: Key, tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.Series]:
    """Map the old values of each other column of ids to new ones. One name is one kind of id, in all `tables`.

    A column that names users or items gets their new ids, and a blank for one that teams are not shown.
    """
    own = {"user": (dataset.tables.user_ids, key.users), "item": (dataset.tables.item_ids, key.items)}
    names = dict.fromkeys(name for table in tables.values() for name in table)
    grouping = {column_of("session", dataset.tables), column_of("session", dataset.tables, baskets=True)}
    found = {}
    for name in (name for name in names if name not in (USER, dataset.columns.item, dataset.columns.time)):
        columns = [table[name] for table in tables.values() if name in table]
        named_so = bool(_ID_NAME.fullmatch(name))
        if not (
            named_so
            or name in grouping
            or _roles_in(name)
            or any(column.dtype.kind == "O" for column in columns)
        ):
            continue
        values = pd.Index(pd.concat([column.dropna().drop_duplicates() for column in columns]).unique())
        for role, (ids, new) in own.items():
            codes = pd.Index(ids.values).get_indexer(values)
            if _are_ids(values, codes, named=role in _roles_in(name), named_so=named_so):
                found[name] = pd.Series(new[codes], values)[(codes >= 0) & (new[codes] != UNNAMED)]
        if name not in found and (named_so or name in grouping):
            found[name] = pd.Series(_shuffled(len(values), "others", len(values)), values)
    return found


def _roles_in(name: str) -> list[str]:
    """Return the roles that a column's name mentions, as in next_item or referring_user_id. A bare artist_id or
    product_id beside the items' is another kind.
    """
    key = name_key(name)
    word = re.sub("ids?$", "", key)
    stems = {role: {name.removesuffix("id") for name in names_of(role)} for role in ("user", "item")}
    return [
        role
        for role, own in stems.items()
        if word.endswith(tuple(stem for stem in own if len(stem) > 2)) and (word == key or word not in own)
    ]


def _are_ids(values: pd.Index, codes: np.ndarray, *, named: bool, named_so: bool) -> bool:
    """Small numbers match ids by chance, so those count only under a name that says so."""
    if not len(values) or (codes >= 0).mean() <= 0.5:
        return False
    if values.dtype.kind != "O":
        return named and (named_so or len(values) > 20)
    return named or not values.astype(str).str.isdigit().all()
