"""What stands between the brackets of a test's name. Each reader gives the standard spelling, and options."""

import re
from functools import partial
from typing import Any

from evalrs.errors import InputError
from evalrs.suites import slices

Read = tuple[str, dict[str, Any]]

_FACTS = {
    "activity": (slices.activity, False),
    "popularity": (slices.popularity, True),
    "hour": (slices.busiest_hour, False),
}
_BINNED = re.compile(r"(.+):\s*(?:[qQ](\d{1,9})|([-+.\d][-+.\deE/ ]*))", re.DOTALL)


def slicing(text: str) -> Read:
    bins: Any = None
    if parts := _BINNED.fullmatch(text):
        text, bins = parts[1].strip(), slices.checked_bins(int(parts[2]) if parts[2] else parts[3].split("/"))
    table, _, column = text.partition(".")
    values: Any
    if text.lower() in _FACTS:
        text = text.lower()
        values, of_items = _FACTS[text]
    elif table in ("user", "item") and column:
        of_items = table == "item"
        values = partial(slices.item_column if of_items else slices.user_column, name=column)
    else:
        raise InputError(
            f"Slice by user.COLUMN, item.COLUMN, {', '.join(_FACTS)}; bins are :18/25/35 or :q5."
        )
    return text + slices.bins_text(bins), {"slicing": slices.Slicing(values, of_items, bins)}


def item_column(text: str) -> Read:
    if not text.startswith("item.") or text == "item.":
        raise InputError("Name a column of the item table as item.COLUMN.")
    return text, {"column": text.removeprefix("item.")}


def item_columns(text: str) -> Read:
    levels = [item_column(level.strip()) for level in text.split("/")]
    return "/".join(level for level, _ in levels), {"columns": [found["column"] for _, found in levels]}


def count(text: str) -> Read:
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise InputError("Give the most that still counts as cold, as a whole number.")
    return str(int(text)), {"at_most": int(text)}
