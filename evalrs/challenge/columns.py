"""The columns of the challenge's layout, for the reader of data sets."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.data.convert import ROW_INDEX
from evalrs.data.keyed_vectors import read_keyed_vectors
from evalrs.data.schema import Schema
from evalrs.errors import InputError
from evalrs.ingest.events import EventTable
from evalrs.ingest.inputs import Inputs
from evalrs.ingest.reader import PartOpener
from evalrs.ingest.side_tables import SideTable
from evalrs.ingest.vector_files import GivenVectors
from evalrs.io.ids import to_ids
from evalrs.io.numbers import are_numbers, to_numbers
from evalrs.io.opening import open_table
from evalrs.io.roles import name_key
from evalrs.io.table import Batch, Cells, Table, as_text, matches
from evalrs.io.times import to_times
from evalrs.io.typed import PANDAS_INDEX
from evalrs.notes import info

EVENT_COLUMNS = ("user_id", "artist_id", "album_id", "track_id", "timestamp", "user_track_count")
TRACK_COLUMNS = ("track_id", "track", "artist_id", "artist", "albums_id", "albums")
USER_COLUMNS = (
    "user_id",
    "country",
    "age",
    "gender",
    "playcount",
    "registered_unixtime",
    "country_id",
    "gender_id",
)

_ROLES = {
    "user": "user_id",
    "item": "track_id",
    "time": "timestamp",
    "weight": "user_track_count",
    "artist": "artist_id",
}
_NUMBERS = ("artist_id", "age", "playcount", "country_id", "gender_id")
_MILLISECONDS_FROM = 10**11  # as seconds, past the year 5000
_UNNAMED = re.compile(r"column (\d+)")
# What pandas 1.5 reads as missing, and so what the 2022 kit did. The country NA is among them.
_MISSING = "|#N/A|#N/A N/A|#NA|-1.#IND|-1.#QNAN|-NaN|-nan|1.#IND|1.#QNAN|<NA>|N/A|NA|NULL|NaN|n/a|nan|null"


class _Events(EventTable):
    """The challenge's table of listening events."""

    def convert(self, batch: Batch, name: str, *, text: bool) -> pa.Array:
        return pa.array(_event_column(batch[self.schema.columns[name]], name))


class ChallengeOpener(PartOpener):
    """The events are six columns of integers and a row index. The other tables are as `pandas.read_csv` types them."""

    item = "track_id"

    def events(self, inputs: Inputs, part: str, train: Schema | None) -> EventTable:
        table = open_table(inputs.events, known=EVENT_COLUMNS)
        found = _find(table, EVENT_COLUMNS, required=EVENT_COLUMNS)
        if index := _row_index(table):
            found = {ROW_INDEX: index} | found
        if others := [
            name for name in table.names if name not in found.values() and not _UNNAMED.fullmatch(name)
        ]:
            table.note(
                info(
                    "unused_columns", f"{table}: left out {others}, which the challenge's events do not have."
                )
            )
        table.integer_columns = set(found.values())
        roles = {role: found[column] for role, column in _ROLES.items()}
        return _Events(table, Schema(part, inputs.events.short_name, roles, found), inputs)

    def side_table(self, source: Any, role: str, inputs: Inputs, events: EventTable) -> SideTable:
        """Read the table of users or of tracks."""
        usual = USER_COLUMNS if role == "user" else TRACK_COLUMNS
        table = open_table(source, known=usual)
        found = _find(table, usual, required=usual[:1])
        names = {name: column for column, name in found.items()}

        def typed(batch: Batch) -> dict[str, pa.Array]:
            columns = {usual[0]: None}
            for name in table.names:
                column = names.get(name, name)
                values = _side_column(batch[name], column, usual[0])
                if not (unnamed := _UNNAMED.fullmatch(name)):
                    columns[column] = values
                elif values.null_count < len(values):
                    columns[f"Unnamed: {int(unnamed[1]) - 1}"] = values
            return columns

        return SideTable.of(table, found[usual[0]], typed, in_order_of_id=False)

    def vectors(self, inputs: Inputs, events: EventTable) -> GivenVectors:
        keys, matrix = read_keyed_vectors(inputs.vectors)
        hint = "Key each vector by its integer track id, once."
        try:
            ids = np.array(
                [key if type(key) is int else int(str(key).removesuffix(".0")) for key in keys], np.int64
            )
        except (ValueError, OverflowError) as error:
            raise InputError(
                f"{inputs.vectors} has a key that is not a track id ({error}). {hint}"
            ) from error
        if (np.diff(np.sort(ids)) == 0).any():
            raise InputError(f"{inputs.vectors} has two vectors for one track. {hint}")
        return GivenVectors(str(inputs.vectors), pa.array(ids), matrix)


def _row_index(table: Table) -> str | None:
    if getattr(table, "has_row_index", False):
        return PANDAS_INDEX
    for name in ("Unnamed: 0", "column 1", "index"):
        if name in table.names:
            return name
    # Columns may have been moved. Separators at the ends of the lines also make unnamed, but empty, ones.
    unnamed = [name for name in table.names if _UNNAMED.fullmatch(name)]
    batch = next(table.batches(unnamed), None) if unnamed else None
    return next((name for name in unnamed if batch and batch[name].text().null_count < len(batch)), None)


def _find(table: Table, columns: Sequence[str], *, required: Sequence[str]) -> dict[str, str]:
    """Each column's name as the file spells it."""
    by_key = {name_key(name): name for name in table.names}
    found = {column: column if column in table.names else by_key.get(name_key(column)) for column in columns}
    if missing := [column for column in required if not found[column]]:
        raise InputError(
            f"{table} has no column {', '.join(missing)}; its header is {table.names[:12]}. Add or rename "
            "the column. For data in another layout, use evalrs.Dataset.read."
        )
    return {column: name for column, name in found.items() if name}


def _event_column(cells: Cells, column: str) -> np.ndarray:
    """Convert one column of the events to the type that the challenge gives it."""
    kind = cells.values.type
    if column == "timestamp" and (
        pa.types.is_temporal(kind) or (cells.are_text and not _head_is_numeric(cells))
    ):
        return np.floor(to_times(cells)).astype(np.int64)
    values = _integers(cells)
    if column == "timestamp" and values.max() >= _MILLISECONDS_FROM:
        cells.table.note(
            info(
                "time_unit",
                f"{cells.table}: the timestamps are in a finer unit, so they were turned into seconds.",
            )
        )
        return np.floor(to_times(cells)).astype(np.int64)
    # -1 pads a list of tracks.
    if column in ("track_id", "user_track_count") and values.min() < 0:
        cells.refuse(values < 0, ", but cannot be negative. Correct it, or delete the row.")
    return values


def _integers(cells: Cells) -> np.ndarray:
    problem = ", but must be a whole number. Correct it, or delete the row."
    ids = cells.values if cells.values.type == pa.int32() and not cells.values.null_count else to_ids(cells)
    if pa.types.is_integer(ids.type):
        return ids.to_numpy()
    if matches(ids, r"-?\d{1,18}").all():
        return ids.cast(pa.int64()).to_numpy()
    cells.refuse(~matches(ids, r"[-+]?\d[\d.,' \x{a0}\x{202f}’]*"), problem)
    if cells.table.separator != ";":
        cells.refuse(matches(ids, r".*\.\d*[1-9]\d*"), problem)
    numbers = to_numbers(cells)
    cells.refuse((numbers != np.floor(numbers)) | (np.abs(numbers) >= 2**53), problem)
    return numbers.astype(np.int64)


def _head_is_numeric(cells: Cells) -> bool:
    return are_numbers(Cells(cells.batch, cells.name, cells.values.slice(0, 64)))


def _side_column(cells: Cells, column: str, key: str) -> pa.Array:
    """Convert one column of the users or the tracks."""
    if column == key:
        return pa.array(_event_column(cells, column))
    values = cells.values
    kind = cells.values.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return values.cast(pa.int64() if pa.types.is_integer(kind) else pa.float64(), safe=False)
    if pa.types.is_boolean(kind):
        return values
    if pa.types.is_nested(kind):
        return pa.array([None if value is None else str(value) for value in values.to_pylist()], pa.string())
    # A space beside a country or a gender would move the user to another slice.
    text = (cells.text() if column in ("country", "gender") else as_text(values)).cast(pa.string())
    text = pc.if_else(pc.is_in(text, pa.array(_MISSING.split("|"))), pa.scalar(None, pa.string()), text)
    if text.null_count == len(text):
        return pa.nulls(len(text), pa.float64())
    typed = text if cells.table.separator is None else _typed(Cells(cells.batch, cells.name, text))
    if column in _NUMBERS and pa.types.is_string(typed.type):
        return pa.array(to_numbers(cells, missing_ok=True), from_pandas=True)
    return typed


def _typed(cells: Cells) -> pa.Array:
    head = cells.values.drop_null().slice(0, 64)
    truths = "True|False|TRUE|FALSE|true|false"
    if matches(head, truths).all() and matches(cells.values.drop_null(), truths).all():
        return cells.values.cast(pa.bool_())
    if not are_numbers(Cells(cells.batch, cells.name, head)):
        return cells.values
    text = cells.text()
    # Only a file that is not divided by commas can have been saved with decimal commas.
    kinds = (pa.int64(), pa.float64()) if cells.table.separator == "," else (pa.int64(),)
    for kind in kinds:
        try:
            text.slice(0, 64).cast(kind)  # a cast that fails is slow, so fail early
            return text.cast(kind)
        except pa.ArrowInvalid:
            continue
    if cells.table.separator != "," and are_numbers(cells):
        return pa.array(to_numbers(cells, missing_ok=True, infinite_ok=True), from_pandas=True)
    return cells.values
