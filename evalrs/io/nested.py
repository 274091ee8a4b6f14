"""Nested objects as dotted columns. A field of a list of objects is a column of lists."""

import json
from ast import literal_eval
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.io.table import Batch, Cells, Table, array_of, first_rows, is_list, matches

MAX_FIELDS = 100  # an object with more is a map, whose keys are data
_PRINTED = r"""(?s)\[\s*\{\s*["'].*"""

FieldPath = tuple[str, ...]


class NestedTable(Table):
    """A table in which each column of objects has given way to its fields."""

    def __init__(self, table: Table, paths: dict[str, FieldPath], in_lists: set[str]) -> None:
        super().__init__(table.name, table.options)
        self._take_form_of(table)
        self._table = table
        self._paths = paths
        self.names = list(paths)
        self.leaves = {name: path[-1] for name, path in paths.items() if len(path) > 1}
        self.list_fields = [name for name in paths if name in in_lists]

    def batches(self, names: Sequence[str] | None = None) -> Iterator[Batch]:
        paths = {name: self._paths[name] for name in (self.names if names is None else names)}
        table = copy(self._table)
        table.batch_rows = self.batch_rows
        nested = {path[0] for path in paths.values() if len(path) > 1}
        for batch in table.batches(list(dict.fromkeys(path[0] for path in paths.values()))):
            columns = batch.arrays | {name: _objects(batch[name]) for name in nested}
            arrays = {name: _field(columns[path[0]], path[1:]) for name, path in paths.items()}
            yield Batch(self, arrays, batch.place)


def flattened(
    table: Table,
    top: Batch | None = None,
    *,
    as_lists: bool = False,
    is_dotted: Callable[[str], bool] = lambda name: True,
) -> Table:
    """Return the table with the fields of its objects as columns.

    Args:
        top: The first rows of the columns to look at, if not all.
        as_lists: Whether maps, and lists of objects that are printed as text, count too.
        is_dotted: Whether a field goes by this dotted name. If not, it has its own, unless that is taken.
    """
    top = first_rows(table, table.names) if top is None else top
    paths: list[FieldPath] = []
    in_lists: set[FieldPath] = set()
    for name in table.names:
        fields = {}
        if top is not None and name in top.arrays and _holds_objects(top[name], as_lists):
            fields = dict(_fields_of(_objects(top[name]).type, (name,), in_list=False))
        if not 0 < len(fields) <= MAX_FIELDS:
            fields = {(name,): False}
        paths += fields
        in_lists |= {path for path, in_list in fields.items() if in_list}
    if all(len(path) == 1 for path in paths):
        return table
    leaves = [path[-1] for path in paths]
    named = {}
    for path in paths:
        dotted = ".".join(path)
        name = dotted if is_dotted(dotted) or leaves.count(path[-1]) > 1 else path[-1]
        named[name] = path
    return NestedTable(table, named, {name for name, path in named.items() if path in in_lists})


def _holds_objects(cells: Cells, as_lists: bool) -> bool:
    kind = cells.values.type
    if cells.are_text:
        return as_lists and bool(matches(cells.values, _PRINTED).any())
    if pa.types.is_map(kind):
        return as_lists
    while is_list(kind):
        kind = kind.value_type
    return pa.types.is_struct(kind)


def _fields_of(kind: pa.DataType, path: FieldPath, *, in_list: bool) -> Iterator[tuple[FieldPath, bool]]:
    """Yield the path of each value that is no object, and whether its object is in a list."""
    inner = kind
    while is_list(inner):
        inner = inner.value_type
    if not pa.types.is_struct(inner):
        yield path, in_list
        return
    for field in inner:
        yield from _fields_of(field.type, (*path, field.name), in_list=in_list or is_list(kind))


def _objects(cells: Cells) -> pa.Array:
    """Return the column as objects. It is text if it was printed, or if one field has values of several types."""
    values = cells.values
    if pa.types.is_map(values.type):
        pair = pa.struct([("item", values.type.key_type), ("score", values.type.item_type)])
        return pa.array(values.to_pylist(), pa.list_(pair))
    if not cells.are_text:
        return values
    rows = []
    for row, text in enumerate(cells.text().to_pylist()):
        try:
            value = text and (literal_eval(text) if text.startswith("[{'") else json.loads(text))
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            value = text
        entries = value if isinstance(value, list) else [value]
        if not all(isinstance(entry, dict | None) for entry in entries):
            raise cells.error(
                row, ', but other rows hold objects, such as [{"item": 7}]. Write all rows one way.'
            )
        rows.append(value)
    return _typed(rows)


def _typed(values: list[Any]) -> pa.Array:
    """Type each field on its own, so that ids that are both numbers and text stay readable."""
    present = [value for value in values if value is not None]
    if present and all(isinstance(value, list) for value in present):
        lengths = np.array([len(value or ()) for value in values])
        return _lists_of(lengths, _typed([entry for value in present for entry in value]))
    if any(present) and all(isinstance(value, dict) for value in present):
        keys = list(dict.fromkeys(key for value in present for key in value))[: MAX_FIELDS + 1]
        fields = [_typed([(value or {}).get(key) for value in values]) for key in keys]
        return pa.StructArray.from_arrays(fields, list(map(str, keys)))
    return array_of(values)


def _field(values: pa.Array, path: FieldPath) -> pa.Array:
    """Return the values at `path`, which are null in the rows that lack it."""
    if not path:
        return values
    if is_list(values.type):
        lengths = pc.list_value_length(values).fill_null(0).to_numpy()
        return _lists_of(lengths, _field(values.flatten(), path))
    place = values.type.get_field_index(path[0]) if pa.types.is_struct(values.type) else -1
    return pa.nulls(len(values)) if place < 0 else _field(values.flatten()[place], path[1:])


def _lists_of(lengths: np.ndarray, entries: pa.Array) -> pa.Array:
    return pa.LargeListArray.from_arrays(np.append(0, np.cumsum(lengths, dtype=np.int64)), entries)
