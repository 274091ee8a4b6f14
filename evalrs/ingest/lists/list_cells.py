"""Whether a column of text holds one id in each cell, or several."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.ingest.lists.list_schema import ListSchema
from evalrs.ingest.lists.parts import LIST_NAMES, TRUTH
from evalrs.ingest.lists.text_lists import mark_between_titles
from evalrs.io.hints import column_option
from evalrs.io.roles import name_key, names_of
from evalrs.io.table import FIRST_ROWS, Cells, bytes_of, derived, first_rows, is_list, matches, to_mask
from evalrs.lists.comparable_ids import GAP
from evalrs.notes import info

_MARK = r"[\s,;|]|^\[.*\]$"
_BRACKETED = r"(?s)(?:array\(|tensor\()\[.*\)|\[.*\]|\{.*,.*\}|\{-?\d+\}|\{'.*'\}|set\(\)"
_QUOTED_IDS = r"""(?s)\[\s*["'].*["']\s*\]"""
_INTEGERS = r"-?\d+(?:[ ,]+-?\d+)*"
_ONE_NUMBER = r"-?\d+(?:,0+)?|-?\d{1,3}(?:,\d{3})+"
_THOUSANDS = r"-?\d{1,2},.*|.*,0.*"
_ONE_ITEM = re.compile("|".join([*names_of("item"), r"\w*(id|title|name)"]))
_CELLS_TO_WEIGH = 500  # of each batch


def holds_lists(cells: Cells, schema: ListSchema) -> bool:
    """Return whether one batch of the item column holds lists. All batches that could be read in two ways get one
    answer.
    """
    if is_list(cells.values.type) or schema.parallel:
        return True
    if not cells.are_text or (schema.numbers and (schema.side != TRUTH or names_one_item(cells.name))):
        return False
    if name_key(cells.name) in LIST_NAMES:
        return True
    key = (cells.name, "holds lists")
    decided = cells.table.decided
    if decided.get(key) is None and _may_hold_lists(cells.values):
        decided[key] = _as_one_item(cells, schema) if names_one_item(cells.name) else _judged(cells, schema)
    return bool(decided.get(key))


def names_one_item(name: str) -> bool:
    return bool(_ONE_ITEM.fullmatch(name_key(name)))


def are_printed_lists(cells: Cells) -> bool:
    """Whether the first rows are all in brackets, or all integers of which some cells have several."""
    top = derived(cells, cells.values[:FIRST_ROWS], int).text().drop_null()
    if matches(top, _BRACKETED).all():
        return bool(len(top))
    return bool(matches(top, _INTEGERS).all() and not matches(top, _ONE_NUMBER).all())


def undivided(text: pa.Array) -> pa.Array:
    return text.filter(pc.invert(pc.match_substring_regex(text, _MARK)))


def _may_hold_lists(text: pa.Array) -> bool:
    """False, and quickly, for a batch that is the same as ids and as lists of one."""
    letters, bounds = bytes_of(text)
    data = letters.tobytes()
    if text.null_count or (bounds[1:] == bounds[:-1]).any() or any(mark in data for mark in b" \t\n,;|[{("):
        return True
    return b"-1" in data and bool(pc.any(pc.equal(text, "-1")).as_py())


@dataclass(frozen=True)
class _Column:
    """What a sample of a column's cells looks like, whole and split at separators."""

    alone: pa.Array  # the distinct cells that have no mark in them
    divided: pa.Array  # some of the others, from all over
    printed: bool  # whether they are lists as programs write them, whatever the ids

    @classmethod
    def of(cls, batches: Iterable[Cells]) -> "_Column":
        """Sample a column from its batches."""
        alone = []
        divided = []
        cells = 0
        regular = 0
        lists = False
        quoted = False
        for batch in batches:
            lists |= is_list(batch.values.type)
            text = batch.text().drop_null().cast(pa.large_string())
            printed = matches(text, f"{_BRACKETED}|{_INTEGERS}")
            alone.append(undivided(text).unique())
            divided.append(_divided(text))
            cells = cells + len(text)
            regular = regular + int((printed | matches(text, GAP)).sum())
            lists = lists or bool((printed & ~matches(text, _ONE_NUMBER)).any())
            quoted = quoted or bool(matches(text, _QUOTED_IDS).any())
        return cls(
            pa.concat_arrays(alone), pa.concat_arrays(divided), quoted or (lists and regular >= 0.9 * cells)
        )


def _as_one_item(cells: Cells, schema: ListSchema) -> bool | None:
    """Return whether cells under such a name as item_id hold lists, or None if this batch does not show it. Words and
    late cells are never split there.
    """
    top = first_rows(cells.table, [cells.name])
    printed = top is not None and top[cells.name].are_text and are_printed_lists(top[cells.name])
    divided = _divided(cells.text())
    if not len(divided):
        return printed or None
    other = _other_ids(schema)
    if _are_ids(divided, other):
        return False
    if not printed:
        column = _Column.of([cells])
        if column.printed or _context(column, other, "", ordered=False) == "strong":
            _doubt(column.divided, schema)
    return printed


def _judged(cells: Cells, schema: ListSchema) -> bool:
    """Decide from the whole column whether its cells are lists."""
    column = _Column.of(cells.whole_column())
    if not len(column.divided):
        return column.printed
    other = _other_ids(schema)
    mark = "" if column.printed else mark_between_titles(cells)
    if mark:  # a title with no mark in it stands alone
        marked = pc.match_substring(column.divided, mark)
        alone = pa.concat_arrays([column.alone, column.divided.filter(pc.invert(marked))])
        column = replace(column, alone=alone, divided=column.divided.filter(marked))
    if not len(column.divided) or _are_ids(column.divided, other):
        return False
    if column.printed:
        return True
    context = _context(column, other, mark, ordered=schema.side != TRUTH)
    if context == "strong":
        cells.table.note(
            info(
                "cells_as_lists",
                f"{cells.table}: cells of {cells.name!r} such as {column.divided[0].as_py()[:40]!r} are read as "
                "lists, since their parts also occur as ids. If each is one id, name the column item_id.",
                shareable=f"{cells.table}: cells of {cells.name!r} are read as lists.",
            )
        )
    elif context:
        _doubt(column.divided, schema)
    return context == "strong"


def _divided(text: pa.Array) -> pa.Array:
    """Sample the cells that have a separator in them, from all over `text`."""
    rows = np.flatnonzero(to_mask(pc.match_substring_regex(text, _MARK)))
    return text.take(rows[:: len(rows) // _CELLS_TO_WEIGH + 1]).cast(pa.large_string())


def _other_ids(schema: ListSchema) -> pa.Array:
    return (schema.other_ids() if schema.other_ids else pa.nulls(0)).unique().cast(pa.large_string())


def _are_ids(cells: pa.Array, ids: pa.Array) -> bool:
    return bool(pc.any(pc.is_in(cells, ids)).as_py())


def _context(column: _Column, other: pa.Array, mark: str, *, ordered: bool) -> str | None:
    """Return the evidence that the divided cells are lists: "strong", "weak" or None. Some words of titles are titles
    too.
    """
    parts = pc.split_pattern_regex(column.divided, re.escape(mark) or r"[\s,;|]+").flatten()
    parts = pc.utf8_trim(parts, " []'\"")
    share = to_mask(pc.is_in(parts, pa.concat_arrays([column.alone, other]))).mean()
    codes = matches(parts, r"\S*\d\S*").all()
    if matches(column.divided, _ONE_NUMBER).all() and matches(column.divided, _THOUSANDS).any():
        return "weak" if share > 0.5 else None
    hopeless = ordered and len(other) and not len(_divided(other))  # as one id, no cell could hit
    if share > 0.5 or (share and (codes or hopeless or "|" in mark)):
        return "strong"
    wanted = len(other) and to_mask(pc.is_in(other, parts)).mean() > 0.5
    return "weak" if codes or wanted or share >= 1 / 3 else None


def _doubt(divided: pa.Array, schema: ListSchema) -> None:
    """Refuse cells that may be lists, unless the user has named their column as that of the items."""
    text = f"cells of {schema.item!r} such as {divided[0].as_py()[:40]!r}"
    if name_key(schema.part.columns.get("item") or "") != name_key(str(schema.item)):
        raise schema.refusal(
            f"{text} may be lists. If they are, name the column items. If each is one id, pass "
            f"{column_option('item', schema.item)}."
        )
    schema.warn("unsplit_cells", f"{text} are read as one id each. If they are lists, name the column items.")
