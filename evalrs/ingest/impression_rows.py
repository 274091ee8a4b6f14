"""Logs with a row for each impression, as EB-NeRD and MIND are published. Each item shown gets a row."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.data.role_columns import IMPRESSION
from evalrs.ingest.list_rows import ListRows, holds_lists, runs_beside
from evalrs.ingest.lists.text_lists import entries_of
from evalrs.io.roles import ColumnMap, name_key, names_of
from evalrs.io.table import Batch, Cells, Table, as_text, first_rows, matches
from evalrs.lists.outcomes import owners_of
from evalrs.notes import info

MIND_HEADER = ("impression_id", "user_id", "time", "history", "impressions")
_CLICKED = "clicked"
_SHOWN_NAME = re.compile(r".*(inview|shown|displayed|impressions|impresseditems)(items|ids|itemids)?|slate")
_CLICKED_NAME = re.compile(r".*(clicked|clicks)(items|ids|itemids)?")
_LABELLED = r"\S+-[01](?: +\S+-[01])*"


@dataclass(frozen=True)
class ImpressionColumns:
    """The column that lists the items shown, and that of the items clicked. Without one, the ids hold the labels."""

    shown: str
    clicked: str | None


class ImpressionRows(ListRows):
    """A view of `table` with a row for each item shown and a 0 or 1 for its click.

    Impressions with no id are numbered.
    """

    def __init__(
        self, table: Table, columns: ImpressionColumns, aligned: Sequence[str], *, has_ids: bool
    ) -> None:
        super().__init__(table, columns.shown, aligned)
        self.shown = columns.shown
        self.label = columns.clicked or _CLICKED
        self._clicked = columns.clicked
        self._numbered = None if has_ids else IMPRESSION
        self.names = list(dict.fromkeys([*table.names, self.label, *filter(None, [self._numbered])]))

    def batches(self, names: Sequence[str] | None = None) -> Iterator[Batch]:
        names = self.names if names is None else names
        in_file = [name for name in (*names, self.shown, self._clicked) if name in self._table.names]
        n_before = 0
        for batch in self._list_batches(in_file):
            starts, items = entries_of(batch[self.shown])
            owners = owners_of(starts)
            if len(owners):
                made = self._items_and_labels(batch, items, owners)
                if self._numbered:
                    made[self._numbered] = pa.array(owners + n_before)
                yield self._spread(batch, names, starts, made)
            n_before += len(batch)

    def _items_and_labels(self, batch: Batch, items: Cells, owners: np.ndarray) -> dict[str, pa.Array]:
        """Return the item and the click of each entry in a batch of impressions."""
        if self._clicked is None:
            text = items.text()
            items.refuse(
                ~matches(text, _LABELLED), ", but must be an id with its label, such as N18-1 or N22-0."
            )
            labels = pc.ends_with(text, "1").cast(pa.int64())
            return {self.shown: pc.utf8_slice_codeunits(text, 0, -2), self.label: labels}

        starts, clicked = entries_of(batch[self._clicked])
        both = pa.concat_arrays([as_text(cells.values).cast(pa.string()) for cells in (items, clicked)])
        codes = both.dictionary_encode().indices.fill_null(-1).to_numpy() + 1
        keys = (np.append(owners, owners_of(starts)).astype(np.int64) << 32) + codes
        shown_keys, clicked_keys = np.split(keys, [len(owners)])
        clicked.refuse(
            ~np.isin(clicked_keys, shown_keys), f", which is not among {self.shown!r}. Add it there."
        )
        return {
            self.shown: items.values,
            self.label: pa.array(np.isin(shown_keys, clicked_keys).astype(np.int64)),
        }


def with_a_row_for_each_item_shown(table: Table, given: ColumnMap) -> ImpressionRows | None:
    """Return None unless each row of the table is an impression."""
    columns = _find_columns(table, given)
    top = first_rows(table, table.names) if columns else None
    if columns is None or top is None:
        return None
    lengths = np.diff(entries_of(top[columns.shown])[0])
    others = [name for name in table.names if name not in (columns.shown, columns.clicked)]
    aligned = [name for name in others if runs_beside(top[name], lengths)]
    has_ids = bool(given.get("impression")) or any(
        name_key(name) in names_of("impression") for name in others
    )
    how = f"those of {columns.clicked!r}" if columns.clicked else "those that end in -1"
    text = f"{table.short_name}: gave each item of {columns.shown!r} a row of its own, and read {how} as clicked."
    table.note(info("impression_rows", text))
    return ImpressionRows(table, columns, aligned, has_ids=has_ids)


def is_mind_without_header(table: Table) -> bool:
    if table.has_header or len(table.names) != len(MIND_HEADER):
        return False
    top = first_rows(table, table.names[-1:])
    return top is not None and _has_labels(top[table.names[-1]])


def _find_columns(table: Table, given: ColumnMap) -> ImpressionColumns | None:
    """Return the columns of a log with one row for each impression, or None if the table is not one."""

    def named(role: str, usual: re.Pattern[str]) -> list[str]:
        if role in given:
            return [name for name in table.names if name_key(name) == name_key(given[role] or "")]
        return [name for name in table.names if usual.fullmatch(name_key(name))]

    shown = named("item", _SHOWN_NAME)
    clicked = named("relevance", _CLICKED_NAME)
    top = first_rows(table, [*shown, *clicked]) if len(shown) == 1 else None
    if top is None:
        return None
    items = top[shown[0]]
    if _has_labels(items):
        return ImpressionColumns(shown[0], None)
    is_named_so = bool(_SHOWN_NAME.fullmatch(name_key(shown[0])))
    is_listed = holds_lists(items) or (
        is_named_so and items.are_text and matches(items.text(), r"\S+[ |;]\S.*").any()
    )
    if not is_listed or len(clicked) != 1:
        return None
    if not (is_named_so or _CLICKED_NAME.fullmatch(name_key(clicked[0]))) or _are_flags(top[clicked[0]]):
        return None
    return ImpressionColumns(shown[0], clicked[0])


def _has_labels(cells: Cells) -> bool:
    """Return whether most cells list several ids that end in -0 or -1, as no product code does by chance."""
    if not (cells.are_text or holds_lists(cells)):
        return False
    if cells.are_text and matches(cells.text(), rf"\S+-[01] +{_LABELLED}").mean() <= 0.5:
        return False
    entries = entries_of(cells)[1]
    return entries.are_text and bool(matches(entries.text(), r"\S+-[01]").mean() > 0.9)


def _are_flags(cells: Cells) -> bool:
    """Return whether a column holds a 0 or 1 for each item, and not the ids of those clicked."""
    entries = entries_of(cells)[1]
    text = replace(entries, values=as_text(entries.values)).text().drop_null()
    return bool(len(text)) and bool(matches(text, r"(?i)[01](\.0)?|true|false").all())
