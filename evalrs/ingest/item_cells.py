"""Cells of the item column that are not plainly lists, and yet look like several items."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.data.tables import Tables
from evalrs.errors import InputError
from evalrs.ingest.inputs import Inputs
from evalrs.ingest.item_rows import ID_LIST
from evalrs.io.hints import option
from evalrs.io.table import matches, to_mask
from evalrs.io.wording import count

_GAPS = "|;,\t "
_LIST_NAME = re.compile(r"s$|basket|cart|list|history|seq", re.IGNORECASE)


def refuse_lists_as_items(tables: Tables, inputs: Inputs) -> None:
    """Refuse item ids that look like several, unless the user has said what they are."""
    if tables.item_ids.are_integers or inputs.options.item_lists is not None or inputs.as_saved:
        return
    name = tables.schemas[0].roles["item"]
    ids = pa.array(tables.item_ids.values, pa.large_string())
    places = _lists_among(ids, named_as_list=bool(_LIST_NAME.search(name)))
    rows = np.flatnonzero(np.isin(tables.item_codes, places)) if len(places) else places
    if len(rows):
        example = tables.item_ids.values[tables.item_codes[rows[0]]]
        raise InputError(
            f"{tables.name}: in {count(len(rows), 'row')}, the cells of {name!r} look like lists, such as "
            f"{example[:40]!r}. If they are, pass {option('item_lists', True)}. If each is one item, pass "
            f"{option('item_lists', False)}."
        )


def _lists_among(ids: pa.Array, *, named_as_list: bool) -> np.ndarray:
    """Return the places of the ids that look like lists."""
    places = np.flatnonzero(to_mask(pc.match_substring_regex(ids, f"[{_GAPS}]")))
    cells = ids.take(places)
    bare = pc.utf8_trim(pc.replace_substring_regex(cells, "['\"]", ""), "[] ")
    if (coded := matches(bare, ID_LIST.pattern)).sum() > len(places) / 2:
        alone = _alone(pc.split_pattern_regex(bare.filter(pa.array(coded)), f"[{_GAPS}]+"), ids)
        if alone.mean() >= 0.5 or coded.sum() > len(ids) / 2:
            return places[coded]
    # Many words of titles are titles too, so words need more evidence, unless the column's name gives it.
    for mark in _GAPS:
        has_mark = to_mask(pc.match_substring(cells, mark))
        parts = pc.split_pattern(cells.filter(pa.array(has_mark)), mark)
        enough = has_mark.sum() > (0 if named_as_list else len(places) / 2)
        if enough and _alone(parts, ids).mean() > (0.5 if named_as_list else 0.95):
            return places[has_mark]
    return places[:0]


def _alone(lists: pa.Array, ids: pa.Array) -> np.ndarray:
    return to_mask(pc.is_in(pc.utf8_trim_whitespace(lists.flatten()), ids))
