"""Whether saved lists answer users or queries, and who asks each query."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.errors import InputError
from evalrs.ingest.lists.forms import infer_list_schema
from evalrs.ingest.lists.list_schema import ListSchema
from evalrs.ingest.lists.parts import ListSource
from evalrs.io.hints import column_option
from evalrs.io.roles import known_keys, name_key
from evalrs.io.table import Batch, Table, as_text, first_rows, to_mask
from evalrs.lists.comparable_ids import are_equal, joined, like, read_ids
from evalrs.lists.targets import Targets


@dataclass(frozen=True, eq=False)
class QueryOwners:
    """The distinct pairs of a query and the user or session that asks it."""

    unit: str  # "user" or "session"; or "item" where nobody asks, and each query is its own
    column: str
    queries: pa.Array
    units: pa.Array

    @classmethod
    def read(cls, part: ListSource, tables: Sequence[Table], key: str) -> "QueryOwners | None":
        """Read each query's user or session from tables whose column `key` has the queries."""
        columns = part.query_owners([name for name in tables[0].names if name != key])
        batches = []
        for unit, column in columns.items():
            if lacking := [table for table in tables if not {key, column} <= set(table.names)]:
                raise InputError(f"{lacking[0]} lacks {key!r} or {column!r}. Save all the files one way.")
            batches = [batch for table in tables for batch in table.batches([key, column])]
            gaps = sum(batch[column].text().null_count for batch in batches)
            if gaps and name_key(column) not in known_keys(part.known):
                return None  # an order_id, say, that only purchases have
            if gaps < sum(map(len, batches)):
                return cls(unit, column, *_pairs(batches, key, column))
        return cls("item", key, *_pairs(batches, key, key)) if batches else None

    @property
    def have_several(self) -> bool:
        return len(self.units.unique()) < len(self.units)

    @property
    def share_queries(self) -> bool:
        return len(self.queries.unique()) < len(self.queries)

    @property
    def are_the_ids(self) -> bool:
        return bool(are_equal(like(self.units, self.queries), self.queries).all())

    def added_to(self, truth: Targets) -> Targets:
        return replace(truth, unit=self.unit, units=self.units.take(rows_of(truth.users, self.queries)))


def rows_of(wanted: pa.Array, queries: pa.Array) -> np.ndarray:
    """Where each of the truth's queries is in a table of them."""
    rows = pc.index_in(like(wanted, queries).cast(queries.type), queries)
    if rows.null_count:
        raise InputError(
            f"The queries lack {rows.null_count:,} of the truth's, such as {wanted.filter(rows.is_null())[0].as_py()!r}. "
            "Give the truth and the queries of one fold."
        )
    return rows.to_numpy()


def _pairs(batches: Sequence[Batch], key: str, column: str) -> list[pa.Array]:
    units = []
    for cells in (batch[column] for batch in batches):
        ids = read_ids(cells, missing_ok=True)
        cells.refuse(
            ids.is_null(), ". Say who asks each query; where the user is unknown, give the session's id."
        )
        # As a data set keeps them, since their order decides the resamples.
        units.append(as_text(ids) if cells.are_text and cells.table.keeps_types else ids)
    pairs = pa.table({"query": joined([read_ids(batch[key]) for batch in batches]), "unit": joined(units)})
    pairs = pairs.group_by(["query", "unit"]).aggregate([])
    return [pairs[name].combine_chunks() for name in ("query", "unit")]


@dataclass(frozen=True)
class KeyedTables:
    """The truth and the lists under one key."""

    truth: list[ListSchema]
    lists: Sequence[ListSource]
    first: ListSchema  # of the lists
    query_owners: QueryOwners | None = None  # if a row is a query


def open_keyed(
    truth: Sequence[ListSource], lists: Sequence[ListSource], given: QueryOwners | None
) -> KeyedTables:
    """Open the truth and the lists under one key. `given` are the owners that a table of the queries names."""
    schemas = [infer_list_schema(replace(part, by_query=True)) for part in truth]
    first = schemas[0]
    keyed = [replace(part, by_query=True) for part in lists]
    if not (first.names_queries or given):
        return KeyedTables(schemas, lists, infer_list_schema(lists[0]))
    schema = infer_list_schema(keyed[0])
    query_owners = given
    if (
        not (given or schema.names_queries)
        and "user" in first.part.query_owners(first.unused)
        and _lack_keys(schemas)
    ):
        return KeyedTables([infer_list_schema(part) for part in truth], lists, infer_list_schema(lists[0]))
    if first.names_queries and name_key(first.part.columns.get("user") or "") != name_key(first.user):
        query_owners = QueryOwners.read(first.part, [schema.table for schema in schemas], first.user) or given
    if query_owners is None:
        return KeyedTables(schemas, keyed, schema)
    if query_owners.unit == "user" and not given and _each_user_has_one(schema, query_owners):
        if query_owners.are_the_ids:
            return KeyedTables(schemas, lists, infer_list_schema(lists[0]), query_owners)
    elif _by_query(schema, keyed, query_owners, first.user):
        if not query_owners.share_queries:
            return KeyedTables(schemas, keyed, schema, query_owners)
        if schema.part.query_owners(schema.unused):
            raise InputError(
                f"{first.table}: a {first.user!r} has several values of {query_owners.column!r}. "
                "Give each query an id of "
                "its own, in both tables."
            )
        first.warn(
            "shared",
            f"a query has several values of {query_owners.column!r}, so queries are resampled alone.",
        )
        return KeyedTables(schemas, keyed, schema)
    elif given or query_owners.have_several:
        pooling = f" To take all of a user's targets together, pass {column_option('query', None)}."
        raise InputError(
            f"{schema.table} is keyed by {query_owners.unit}, but a "
            f"{query_owners.unit} may have several queries here. Key the "
            f"lists by query_id.{pooling if query_owners.unit == 'user' and not given else ''}"
        )
    schemas = [
        infer_list_schema(replace(part, columns={**part.columns, "user": query_owners.column}))
        for part in truth
    ]
    return KeyedTables(schemas, lists, replace(infer_list_schema(lists[0]), seen=schema.seen))


def _lack_keys(truth: Sequence[ListSchema]) -> bool:
    """Return whether some rows have no key, as in a log where only searches have a query_id."""
    return any(
        batch[schema.user].text().null_count
        for schema in truth
        for batch in schema.table.batches([schema.user])
    )


def _each_user_has_one(lists: ListSchema, truth: QueryOwners) -> bool:
    """Whether both tables name users and queries, and the users are key enough."""
    column = lists.part.query_owners(lists.unused).get("user")
    if not column or not lists.names_queries or truth.have_several or lists.part.columns.get("query"):
        return False
    top = first_rows(lists.table, [lists.user, column])
    return top is None or len(top[column].text().unique()) >= len(top[lists.user].text().unique())


def _by_query(first: ListSchema, lists: Sequence[ListSource], query_owners: QueryOwners, key: str) -> bool:
    """Lists with no query column, such as a dict, are judged by their keys."""
    if first.names_queries or first.part.columns.get("query"):
        return True
    if query_owners.are_the_ids:
        if query_owners.unit == "item" and first.names_its_keys:
            raise first.refusal(
                f"the lists are keyed by {first.user!r}, but these queries are items, and no user asks them. If the "
                f"lists are for the queries, name the column {key}."
            )
        return True
    some = [
        read_ids(batch[schema.user]).unique()
        for schema in map(infer_list_schema, lists)
        for batch in schema.table.batches([schema.user])
    ]
    keys = joined(some).unique() if some else query_owners.queries
    of_queries, of_units = (
        _overlap(keys, ids.unique()) for ids in (query_owners.queries, query_owners.units)
    )
    if not (of_queries and of_units):
        return not of_units
    if first.names_its_keys:
        return query_owners.unit != "user" and name_key(first.user) != name_key(query_owners.column)
    found = query_owners.unit != "user" or of_queries > max(of_units, 0.5)
    taken, other = (of_queries, of_units) if found else (of_units, of_queries)
    if taken < 1 or other == 1:
        raise first.refusal(
            f"the keys match both {key!r} and {query_owners.column!r}. If they are queries, pass "
            f"{column_option('query', key)}; if not, {column_option('query', None)}."
        )
    return found


def _overlap(keys: pa.Array, ids: pa.Array) -> float:
    """Jaccard's index."""
    both = int(to_mask(pc.is_in(like(keys, ids).cast(ids.type), ids)).sum())
    return both / (len(keys) + len(ids) - both)
