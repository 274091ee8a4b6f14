"""Lists of structs, such as Spark's `{item, score}`, as a column of lists for each field."""

import json
from ast import literal_eval
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.ingest.lists.text_lists import is_list
from evalrs.io.table import Batch, Cells, Table, array_of, matches
from evalrs.lists.comparable_ids import starts_of

_MAX_FIELDS = 100
_PRINTED = r"""(?s)\[\s*\{\s*["'].*"""


class Unpacked(Table):
    """`table`, with the `fields` of its column `packed` in the place of that column."""

    def __init__(self, table: Table, packed: str, fields: Sequence[str]) -> None:
        super().__init__(table.name, table.options)
        self._table, self._packed = table, packed
        self.notes, self.keeps_types = table.notes, table.keeps_types
        others = [name for name in table.names if name != packed]
        self.fields = {f"{packed}.{field}" if field in others else field: field for field in fields}
        self.names = [*others, *self.fields]

    def batches(self, names: Sequence[str] | None = None) -> Iterator[Batch]:
        wanted, table = self.names if names is None else names, copy(self._table)
        table.batch_rows = self.batch_rows
        for batch in table.batches([*(name for name in wanted if name not in self.fields), self._packed]):
            lists = _fields(batch[self._packed])
            empty = pa.nulls(len(batch), pa.list_(pa.null()))
            arrays = batch.arrays | {name: lists.get(field, empty) for name, field in self.fields.items()}
            yield Batch(self, {name: arrays[name] for name in wanted}, batch.place)


def unpacked(table: Table, top: Batch) -> Unpacked | None:
    """If the first rows, `top`, have one column of structs."""
    packed = [name for name in top.arrays if _holds_structs(top[name])]
    fields = list(_fields(top[packed[0]])) if len(packed) == 1 else []
    return Unpacked(table, packed[0], fields) if fields else None


def _holds_structs(cells: Cells) -> bool:
    kind = cells.values.type
    if cells.are_text:
        return bool(matches(cells.values, _PRINTED).any())
    return bool(pa.types.is_map(kind) or (is_list(kind) and pa.types.is_struct(kind.value_type)))


def _fields(cells: Cells) -> dict[str, pa.Array]:
    values = cells.values
    if cells.are_text:
        return _parsed(cells)
    if pa.types.is_map(values.type):
        pair = pa.struct([("item", values.type.key_type), ("score", values.type.item_type)])
        values = pa.array(values.to_pylist(), pa.list_(pair))
    if not is_list(values.type) or not pa.types.is_struct(values.type.value_type):
        nothing = values.flatten() if is_list(values.type) else values
        if nothing.null_count < len(nothing):
            raise cells.error(0, ", but the rows above hold lists of structs. Write all rows one way.")
        return {}
    starts, entries = starts_of(pc.list_value_length(values).fill_null(0).to_numpy()), values.flatten()
    return {
        field.name: pa.LargeListArray.from_arrays(starts, column)
        for field, column in zip(entries.type, entries.flatten(), strict=True)
    }


def _parsed(cells: Cells) -> dict[str, pa.Array]:
    """From JSON, or from what Python prints."""
    rows = []
    for row, text in enumerate(cells.text().fill_null("[]").to_pylist()):
        try:
            entries = literal_eval(text) if text.startswith("[{'") else json.loads(text)
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            entries = None
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise cells.error(row, ', which is no list such as [{"item": 7, "score": 0.5}]. Correct it.')
        rows.append(entries)
    starts, flat = starts_of(np.array([len(row) for row in rows])), [entry for row in rows for entry in row]
    return {
        str(key): pa.LargeListArray.from_arrays(starts, array_of([entry.get(key) for entry in flat]))
        for key in islice(dict.fromkeys(key for entry in flat for key in entry), _MAX_FIELDS)
    }
