"""The queries that saved lists answer: from a table of them, or else only who asked."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.data.candidates import Candidates
from evalrs.data.codes import ABSENT
from evalrs.data.tables import CANDIDATES, ITEMS, ROUND, Tables
from evalrs.errors import InputError
from evalrs.ingest.lists.keys import QueryOwners, rows_of
from evalrs.ingest.lists.parts import ListSource
from evalrs.ingest.lists.text_lists import entries_of
from evalrs.ingest.values import to_values
from evalrs.io.roles import plain_name
from evalrs.io.table import Cells, is_list, matches
from evalrs.lists.comparable_ids import read_ids
from evalrs.lists.outcomes import owners_of
from evalrs.lists.queries import Queries
from evalrs.lists.ranked import coded_ids, codes_of, merged
from evalrs.lists.targets import Targets
from evalrs.lists.truth import Truth
from evalrs.splits.split import Fold, unseen_in


@dataclass(frozen=True, eq=False)
class SavedQueries:
    """Query `ids[q]` shows `items[starts[q]:starts[q + 1]]`."""

    ids: pa.Array
    starts: np.ndarray
    items: pa.Array
    query_owners: QueryOwners
    columns: dict[str, np.ndarray]
    candidates: tuple[np.ndarray, pa.Array] | None  # their starts and items

    @classmethod
    def read(cls, given: Any, truth: ListSource) -> "SavedQueries | None":
        """Read a table of queries. Return None for a table of plain users, which adds nothing to the truth."""
        part = replace(truth, content=given, name="the queries")
        table = part.open()
        key = part.query_column(table.names)
        names = {plain_name(name): name for name in table.names}
        if key is None and ITEMS not in names and part.query_owners(table.names):
            return None
        query_owners = QueryOwners.read(part, [table], key) if key and ITEMS in names else None
        if key is None or query_owners is None:
            raise InputError(
                f"{table} is no table of queries. Give a row for each, with query_id, user_id and items, as "
                "`evalrs queries` writes."
            )
        rows = table.read()
        ids = read_ids(rows[key])
        again = pc.index_in(ids, ids).to_numpy() != np.arange(len(ids))
        rows[key].refuse(again, ", as in an earlier row. Give each query one row.")
        others = names.keys() - {plain_name(key), plain_name(query_owners.column), ITEMS, CANDIDATES, ROUND}
        if CANDIDATES in names:
            others -= {name for name in others if _are_features(rows[names[name]])}
        columns = {
            name: to_values(rows[names[name]]).to_numpy(zero_copy_only=False) for name in sorted(others)
        }
        candidates = _lists(rows[names[CANDIDATES]]) if CANDIDATES in names else None
        return cls(ids, *_lists(rows[names[ITEMS]]), query_owners, columns, candidates)

    def added_to(self, queries: Queries, tables: Tables) -> Queries:
        rows = rows_of(pa.array(queries.ids), self.ids)
        if self.candidates:
            found = merged([coded_ids(self.candidates[1], tables.item_ids)], len(tables.item_ids))
            among = Candidates(rows, self.candidates[0], found.codes[:, 0], found.unknown_ids)
            queries = replace(queries, candidates=among)
        return replace(
            queries,
            starts=self.starts[rows],
            stops=self.starts[rows + 1],
            shown=codes_of(self.items, tables.item_ids),
            columns={name: values[rows] for name, values in self.columns.items()},
            unseen=False,
        )


def _are_features(cells: Cells) -> bool:
    return is_list(cells.values.type) or (cells.are_text and bool(matches(cells.text(), r"(?s)\[.*\]").all()))


def _lists(cells: Cells) -> tuple[np.ndarray, pa.Array]:
    starts, entries = entries_of(cells, ordered=True)
    return starts, read_ids(entries) if starts[-1] else pa.array([], pa.int64())


def with_queries(fold: Fold, truth: Targets, table: SavedQueries | None) -> Fold:
    """The fold of a data set that has the truth's units as users, and all the items that the queries show."""
    tables = fold.dataset.tables
    ids = truth.users.to_numpy(zero_copy_only=False)
    users = codes_of(truth.units, tables.user_ids)
    order = np.argsort(ids)
    zeros = np.zeros(len(ids), dtype=np.int32)
    nobody = truth.unit == "item"
    units = ids if nobody else tables.user_ids.values[users]
    users = np.full(len(ids), ABSENT) if nobody else users
    queries = Queries(ids, users, units, zeros, zeros, zeros, zeros[:0], truth.unit, unseen=True)[order]
    queries = table.added_to(queries, tables) if table else queries
    # No split says whether repeats are targets. Where they may be, picking one is no fault.
    repeats = (
        queries.unseen
        or len(queries.shown)
        or not unseen_in(fold.dataset, fold.test_rows, fold.train_rows).all()
    )
    empty = np.flatnonzero(np.diff(truth.starts) == 0)
    gains = np.ones(len(truth.items)) if truth.gains is None else truth.gains
    targets = Truth.of_targets(
        ids[np.append(owners_of(truth.starts), empty)],
        np.append(codes_of(truth.items, tables.item_ids), zeros[: len(empty)]),
        None if (gains == 1).all() and not len(empty) else np.append(gains, zeros[: len(empty)]),
        keep_empty=True,
    )
    return replace(fold, queries=replace(queries, attrs={"repeats": bool(repeats)}), truth=targets)
