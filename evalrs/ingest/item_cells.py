"""Under a header, a cell is one item. Tell of the cells that look like several."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.data.tables import IS_TEST, ITEM, Tables
from evalrs.ingest.events import EventStream, EventTable
from evalrs.ingest.inputs import Inputs
from evalrs.ingest.item_rows import ID_LIST, REST_CURE
from evalrs.io.delimited import DelimitedTable
from evalrs.io.table import matches, to_mask
from evalrs.io.wording import count
from evalrs.notes import Note, warning

_GAPS, _WRAPPING = "|;,\t ", "[]'\""
_LIST_NAME = re.compile(r"s$|basket|cart|list|history|seq", re.IGNORECASE)


def list_notes(tables: Tables, inputs: Inputs, opened: Callable[[], EventStream]) -> list[Note]:
    """The files are opened only if there is something to say of them."""
    if tables.item_ids.are_integers:
        return []
    ids = pa.array(tables.item_ids.values, pa.large_string())
    places, marks = _lists_among(ids, named_as_list=bool(_LIST_NAME.search(inputs.columns.get("item") or "")))
    if not len(places) or not len(rows := np.flatnonzero(np.isin(tables.item_codes, places))):
        return []
    stream, notes = opened(), []
    in_test = tables.values[IS_TEST][rows] == 1 if stream.test else np.zeros(len(rows), dtype=bool)
    for events, own in ((stream.train, rows[~in_test]), (stream.test, rows[in_test])):
        if events is None or not len(own):
            continue
        name, lists = events.sources[ITEM], tables.item_ids.values[np.unique(tables.item_codes[own])]
        pattern = f"[^{re.escape(marks)}]+".replace("\\ ", " ")
        rest = f" Or pass {REST_CURE}." * (_suits_rest(events, inputs) and all(map(_rest_splits, lists)))
        notes.append(
            warning(
                "lists_as_items",
                f"{events.table}: in {count(len(own), 'row')}, the cells of {name!r} look like lists, such as "
                f"{lists[0][:40]!r}, but each counts as one item. Give each item a row of its own, as with "
                f"df[{name!r}] = df[{name!r}].astype(str).str.findall({pattern!r}); df = df.explode({name!r}).{rest}",
                shareable=f"{events.table}: cells of {name!r} look like lists, but each counts as one item.",
            )
        )
    return notes


def _lists_among(ids: pa.Array, *, named_as_list: bool) -> tuple[np.ndarray, str]:
    """The places of the ids that look like lists, and the characters that are no part of their items."""
    places = np.flatnonzero(to_mask(pc.match_substring_regex(ids, f"[{_GAPS}]")))
    cells = ids.take(places)
    bare = pc.utf8_trim(pc.replace_substring_regex(cells, "['\"]", ""), "[] ")
    if (coded := matches(bare, ID_LIST.pattern)).sum() > len(places) / 2:
        alone = _alone(pc.split_pattern_regex(bare.filter(pa.array(coded)), f"[{_GAPS}]+"), ids)
        if alone.mean() >= 0.5 or coded.sum() > len(ids) / 2:
            used = (it for it in _GAPS + _WRAPPING if pc.any(pc.match_substring(cells, it)).as_py())
            return places[coded], "".join(used)
    # Many words of titles are titles too, so words need more evidence, unless the column's name gives it.
    for mark in _GAPS:
        has_mark = to_mask(pc.match_substring(cells, mark))
        parts = pc.split_pattern(cells.filter(pa.array(has_mark)), mark)
        enough = has_mark.sum() > (0 if named_as_list else len(places) / 2)
        if enough and _alone(parts, ids).mean() > (0.5 if named_as_list else 0.95):
            return places[has_mark], mark
    return places[:0], ""


def _alone(lists: pa.Array, ids: pa.Array) -> np.ndarray:
    return to_mask(pc.is_in(pc.utf8_trim_whitespace(lists.flatten()), ids))


def _suits_rest(events: EventTable, inputs: Inputs) -> bool:
    """Whether it is a text file of a user and then items, whose column names nothing else relies on."""
    return (
        isinstance(events.table, DelimitedTable)
        and events.table.names[1:] == [events.sources[ITEM]]
        and "user" not in inputs.columns
        and all(part is None for part in inputs.parts[1:])
    )


def _rest_splits(cell: str) -> bool:
    return bool(ID_LIST.fullmatch(cell.strip("[]")))
