"""The user table and the item table."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.data.schema import Schema
from evalrs.data.tables import ARTIST, CANONICAL, ITEM, USER
from evalrs.errors import InputError
from evalrs.ingest.category_cells import is_token_seq, marked
from evalrs.ingest.inputs import Inputs
from evalrs.ingest.preview import showing_columns
from evalrs.ingest.values import exact_numpy, other_columns, to_text, to_values
from evalrs.io.ids import refuse_guessed_letters, to_ids
from evalrs.io.nested import flattened
from evalrs.io.opening import open_table
from evalrs.io.roles import ROLE_NAMES, find_roles, given_among, name_key
from evalrs.io.table import Batch, Table, as_text, is_text, map_distinct, matches
from evalrs.notes import info

_OTHER_ROLES = {"user": ["country", "gender"], "item": ["artist"]}


@dataclass(frozen=True)
class SideTable:
    """A table of users or of items. `rows` has the id in its first column, once each."""

    rows: pa.Table
    origin: Table
    key: str  # what `origin` calls the ids
    in_order_of_id: bool = True  # so that the order of the file changes no hash
    roles: dict[str, str] = field(default_factory=dict)  # those beside the id
    columns: dict[str, str] = field(default_factory=dict)  # as in a `Schema`

    @classmethod
    def of(
        cls, table: Table, key: str, typed: Callable[[Batch], dict[str, pa.Array] | pa.Table], **more: Any
    ) -> "SideTable":
        """Read a side table.

        `typed` gives the columns to keep, and first that of the ids, which the table calls `key`.
        """
        batch = table.read()
        if not len(batch):
            raise InputError(f"{table} has no rows. Check that it is the right file, and that it is whole.")
        rows = found if isinstance(found := typed(batch), pa.Table) else pa.table(found)
        if len(pc.unique(rows.column(0))) < len(rows):
            frame = rows.to_pandas()
            copies = frame.duplicated().to_numpy()
            clashes = frame.iloc[:, 0].duplicated().to_numpy() & ~copies
            batch[key].refuse(
                clashes, ", as in an earlier row that has other values. Keep one row for each id."
            )
            table.note(
                info(
                    "duplicate_rows", f"{table}: dropped {copies.sum():,} row(s) that repeat an earlier one."
                )
            )
            rows = rows.filter(pa.array(~copies))
        return cls(rows, table, key, **more)

    @property
    def text_ids(self) -> set[str]:
        """Return the id columns that are text. The events' columns of those names must be text too, to join them."""
        ids = [self.rows.column_names[0], *({ARTIST} & set(self.rows.column_names))]
        return {name for name in ids if is_text(self.rows[name].type)}

    def matching(self, text_columns: set[str]) -> pa.Table:
        """The rows, with ids of the kind that the events have."""
        rows = self.rows
        for place, name in enumerate(rows.column_names):
            if name in text_columns and (place == 0 or name == ARTIST):
                rows = rows.set_column(place, name, rows[name].cast(pa.string()))
        return rows.sort_by(rows.column_names[0]) if self.in_order_of_id else rows


def read_side_table(source: Any, role: str, inputs: Inputs, events: Schema) -> SideTable:
    """Read a table of users or of items, and find its column of ids."""
    table = open_side_table(source, role, inputs, f"the {role}s frame")
    keys = {name_key(name): name for name in table.names}
    columns = given_among(table.names, inputs.columns)
    with showing_columns(table, [role, *_OTHER_ROLES[role]], columns):
        columns[role] = id_column(table, role, events)
    if role == "item" and ARTIST in events.columns:
        # Ids in one file and names in the other would never join.
        columns["artist"] = keys.get(name_key(events.columns[ARTIST]))
    roles = find_roles(
        table.names, required=[role], optional=_OTHER_ROLES[role], columns=columns, where=table
    )
    sources = {CANONICAL[part]: roles[part] for part in (role, *_OTHER_ROLES[role]) if part in roles}
    with_role = set(sources)
    sources |= other_columns(table, roles.values(), {CANONICAL[part] for part in (role, *_OTHER_ROLES[role])})

    def typed(batch: Batch) -> pa.Table:
        arrays = {name: _column(batch, name, own, CANONICAL[role]) for name, own in sources.items()}
        fields = [
            marked(name, values, batch[sources[name]], has_role=name in with_role)
            for name, values in arrays.items()
        ]
        return pa.table(arrays, pa.schema(fields))

    return SideTable.of(table, roles.pop(role), typed, roles=roles, columns=sources)


def open_side_table(source: Any, role: str, inputs: Inputs, name: str) -> Table:
    if isinstance(source, pd.DataFrame) and source.index.names == [None]:
        usual = {*" ".join(ROLE_NAMES[role][:2]).split(), "id", name_key(inputs.columns.get(role) or "id")}
        counts_rows = source.index.equals(pd.RangeIndex(len(source)))
        if not counts_rows and not usual & {name_key(str(column)) for column in source.columns}:
            source = source.rename_axis(CANONICAL[role])
    options = replace(inputs.options, header=None, separator=None)
    return flattened(open_table(source, options=options, known=["id", *inputs.columns.values()], name=name))


def key_of(source: Any, role: str, inputs: Inputs) -> str | None:
    """Return the column of ids that the user table or the item table has, going by that table alone."""
    table = open_side_table(source, role, inputs, f"the {role}s frame")
    with suppress(InputError):  # it has several, or none
        return id_column(table, role, None)
    return None


def id_column(table: Table, role: str, events: Schema | None) -> str:
    """The column named as in the events, or as ids usually are; else a first column with no name."""
    keys = {name_key(name): name for name in table.names}
    in_events = events.roles[role] if events else ""
    is_nameless = re.fullmatch(r"column \d+|first|rest|", in_events)
    for key in (None if is_nameless else name_key(in_events), ROLE_NAMES[role][0]):
        if key in keys:
            return keys[key]
    if not set(keys) & set(ROLE_NAMES[role][1].split()):
        for name in (keys.get("id"), "column 1"):
            if name in table.names:
                return name
    return find_roles(table.names, required=[role], where=table, nested=table.leaves)[role]


def slice_labels(values: pa.Array, name: str) -> pa.Array:
    """One spelling for each country code and gender, so that `us` and `US` are one slice."""
    if name == "gender":
        return pc.utf8_lower(as_text(values))
    return map_distinct(as_text(values), lambda text: text.upper() if len(text) <= 3 else text)


def _column(batch: Batch, name: str, source: str, key: str) -> pa.Array:
    """Convert one column of a side table."""
    cells = batch[source]
    if name == key or (name, key) == (ARTIST, ITEM):
        values = to_ids(cells, missing_ok=name != key)
        if name == key:
            refuse_guessed_letters(cells, values)
    elif key == USER and name in _OTHER_ROLES["user"]:
        values = slice_labels(cells.text(), name)
    elif is_token_seq(source) and matches(cells.text(), r".*\d \d.*").any():
        values = cells.text()  # 1 234 is two tokens
    else:
        values = to_values(cells)
    if pa.types.is_integer(values.type) and exact_numpy(values) is None:
        values = to_text(cells)
    return values.cast(pa.string()) if is_text(values.type) else values
