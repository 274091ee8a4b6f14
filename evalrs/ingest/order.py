"""The role `order`: a column that orders the events that have no time, or share one."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from evalrs.data.role_columns import kept_column
from evalrs.data.tables import IS_TEST, ORDER, Columns, Tables
from evalrs.errors import InputError
from evalrs.io.files import digest_of
from evalrs.io.hints import columns_option
from evalrs.io.roles import ColumnMap
from evalrs.io.times import date_seconds
from evalrs.io.wording import listed


def in_order(tables: Tables, columns: ColumnMap) -> Tables:
    """Return the events sorted by time and then by the order column, which is copied to `event_order`.

    Sorting them here lets every model, the user's too, rely on the order of its train rows.
    """
    wanted = columns.get("order", ORDER if ORDER in tables.values else None)
    name = _column_named(wanted, tables) if wanted else None
    if name is None and ORDER not in tables.values:
        return tables
    own = ORDER if name == ORDER else f"{ORDER}_original"
    names = [own if column == ORDER else column for column in tables.column_names]
    values = {own if column == ORDER else column: cells for column, cells in tables.values.items()}
    if name is None:
        return replace(tables, column_names=tuple(names), values=values)

    values[ORDER] = _numbers(tables.values[name], name, tables.name)
    keys = [ORDER, Columns.of(names).time, IS_TEST]  # the last key is the most significant
    rows = np.lexsort([values[key] for key in keys if key in values])

    def ordered(cells: np.ndarray) -> np.ndarray:
        cells = cells[rows]
        cells.flags.writeable = False
        return cells

    return replace(
        tables,
        column_names=tuple(dict.fromkeys([*names, ORDER])),
        user_codes=ordered(tables.user_codes),
        item_codes=ordered(tables.item_codes),
        values={column: ordered(cells) for column, cells in values.items()},
        row_index=None if tables.row_index is None else ordered(tables.row_index),
        content_hash=digest_of(f"{tables.content_hash} in the order of {name}".encode()),
        reading=(*tables.reading, f"Events that no time tells apart are in the order of {wanted!r}."),
        folder=None,
    )


def _column_named(wanted: str, tables: Tables) -> str:
    if name := kept_column(tables, wanted):
        return name
    others = listed([repr(name) for name in tables.values if name != IS_TEST]) or "none"
    raise InputError(
        f"{columns_option()} gives {wanted!r} as the order, but the events of {tables.name} have no such column. "
        f"Their further columns are {others}. Name one of those."
    )


def _numbers(cells: np.ndarray, name: str, where: str) -> np.ndarray:
    numbers = np.asarray(pd.to_numeric(cells, errors="coerce"))
    if cells.dtype == object and pd.isna(numbers).all() and pd.notna(cells).all():
        numbers = date_seconds(pa.array(cells, pa.string()), day_first=True)  # reading has put the year first
    odd = np.flatnonzero(pd.isna(numbers))
    if len(odd):
        cell = cells[odd[0]]
        found = "nothing" if pd.isna(cell) else repr(str(cell)[:40])
        raise InputError(
            f"{name!r} orders the events of {where}, but event {odd[0] + 1:,} has {found} there. "
            "Give each event a number or a date, or name another column as the order."
        )
    return numbers
