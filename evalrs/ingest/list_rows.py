"""Events whose item column holds lists. Each item gets a row, with its entry of the lists that run beside it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy

import numpy as np
import pyarrow as pa

from evalrs.errors import InputError
from evalrs.ingest.lists.list_cells import are_printed_lists
from evalrs.ingest.lists.text_lists import entries_of
from evalrs.io.numbers import are_numbers
from evalrs.io.table import Batch, Cells, Table, first_rows, is_list, matches
from evalrs.lists.outcomes import owners_of
from evalrs.notes import info

_BATCH_LISTS = 1 << 14


class ListRows(Table):
    """A view of `table` with a row for each entry of the column `item`."""

    def __init__(self, table: Table, item: str, aligned: Sequence[str]) -> None:
        super().__init__(table.name, table.options)
        self._take_form_of(table)
        self._table = table
        self._item = item
        self._aligned = aligned
        self.names = table.names

    def batches(self, names: Sequence[str] | None = None) -> Iterator[Batch]:
        names = self.names if names is None else names
        for batch in self._list_batches([*names, self._item]):
            starts, items = entries_of(batch[self._item])
            rows = self._spread(batch, names, starts, {self._item: items.values})
            if starts[-1]:
                yield rows

    def _list_batches(self, names: Sequence[str]) -> Iterator[Batch]:
        table = copy(self._table)
        table.batch_rows = self.batch_rows or _BATCH_LISTS
        return table.batches(list(dict.fromkeys(names)))

    def _spread(
        self, batch: Batch, names: Sequence[str], starts: np.ndarray, made: dict[str, pa.Array]
    ) -> Batch:
        """Return a row for each entry of the batch's lists. `made` are the columns that have one already."""
        entries = dict(made)
        for name in set(names) & set(self._aligned):
            own_starts, own = entries_of(batch[name])
            batch[name].refuse(
                np.diff(own_starts) != np.diff(starts),
                f", which is not one value for each of {self._item!r}. Make the two lists match.",
            )
            entries[name] = own.values
        single = {name: batch.arrays[name] for name in names if name not in entries}
        rows = Batch(self, single, batch.place).take(owners_of(starts))
        arrays = rows.arrays | entries
        return Batch(self, {name: arrays[name] for name in names}, rows.place)


def with_a_row_for_each_item(table: Table, item: str) -> Table:
    """Return the table as it is, unless the cells of `item` are lists."""
    items = first_rows(table, [item])
    if items is None or not holds_lists(items[item], isinstance(table, ListRows)):
        return table
    top = first_rows(table, table.names)
    if top is None:
        return table
    lengths = np.diff(entries_of(top[item])[0])
    aligned = [name for name in table.names if name != item and runs_beside(top[name], lengths)]
    table.note(
        info("list_rows", f"{table.short_name}: gave each entry of the lists in {item!r} a row of its own.")
    )
    return with_a_row_for_each_item(ListRows(table, item, aligned), item)


def holds_lists(cells: Cells, is_an_entry: bool = False) -> bool:
    if is_list(cells.values.type):
        return True
    if is_an_entry or not cells.are_text:
        return False
    chosen = cells.table.options.item_lists
    return are_printed_lists(cells) if chosen is None else chosen


def runs_beside(cells: Cells, lengths: np.ndarray) -> bool:
    """Return whether the column has a value for each item, in all rows but a few faulty ones."""
    telling = lengths > (-1 if is_list(cells.values.type) else 1)  # any text is a list of one
    if not telling.any():
        return cells.are_text and bool(lengths.any()) and are_printed_lists(cells)
    if is_list(cells.values.type) or cells.are_text:
        with suppress(InputError):  # text that is no list
            starts, entries = entries_of(cells)
            fits = np.diff(starts) == lengths
            # Three words, such as a date with its time, also fit where most lists have three items.
            is_prose = cells.are_text and matches(cells.text(), r"[^\[({|;,]* [^|;,]*").all()
            if is_prose and np.ptp(np.diff(starts)[telling]) == 0 and not are_numbers(entries):
                return False
            return bool(fits[telling].mean() >= 0.9)
    return False
