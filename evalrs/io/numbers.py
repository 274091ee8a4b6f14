"""Cells as numbers, with a decimal point or a decimal comma."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.io.hints import option
from evalrs.io.table import Cells, map_distinct, matches, to_mask

MISSING = r"(?i:n/?a|nan|null|none|#n/a|<na>|\\n|-|\?)"
_GAP = "[ '’]"


def _spelling(decimal: str, thousands: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:(?:\{thousands}|{_GAP})\d{{3}})+)"
    return rf"[-+]?(?:(?:{whole}(?:\{decimal}\d*)?|\{decimal}\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity))"


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}


def to_numbers(cells: Cells, *, missing_ok: bool = False, infinite_ok: bool = False) -> np.ndarray:
    """A float64 array, with NaN for an empty cell, `n/a` and the like if `missing_ok`."""
    kind = cells.values.type
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_floating(kind):
        numbers = cells.values.to_numpy(zero_copy_only=False).astype(np.float64, copy=False)
    elif (plain := _plain(cells)) is not None:
        numbers = plain
    else:
        numbers = _spelled(cells)
    if not np.isfinite(numbers).all():
        if not missing_ok:
            cells.refuse(np.isnan(numbers), ", but must be a number. Fill it in, or delete the row.")
        if not infinite_ok:
            cells.refuse(np.isinf(numbers), ", but must be finite. Correct it, or delete the row.")
    return numbers


def are_numbers(cells: Cells) -> bool:
    """Whether every cell is a number in some spelling, or missing."""
    text = number_text(cells)
    either = matches(text, "|".join(_SPELLINGS.values()))
    return bool((either | to_mask(text.is_null())).all())


def number_text(cells: Cells) -> pa.Array:
    """The cells in ASCII digits, signs and spaces; null where a value is missing."""
    text = cells.text()
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = map_distinct(text, lambda value: unicodedata.normalize("NFKC", value).replace("−", "-"))
    return pc.if_else(pa.array(matches(text, MISSING)), pa.scalar(None, text.type), text)


def _plain(cells: Cells) -> np.ndarray | None:
    """Convert cells that are plain numbers, or return None if any is spelt otherwise."""
    table = cells.table
    key = (cells.name, "decimal")
    decimal = table.options.decimal or table.decided.get(key)
    # Where fields end at semicolons, 1.234 is as likely to be a thousand and more.
    if not cells.are_text or decimal == "," or (decimal is None and table.separator == ";"):
        return None
    try:
        cells.values.slice(0, 16).cast(pa.float64())  # a cast that fails is slow, so fail early
        numbers = cells.values.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    if decimal is None and pc.any(pc.match_substring(cells.values, ".")).as_py():
        table.decided[key] = "."
    return numbers


def _spelled(cells: Cells) -> np.ndarray:
    """Convert numbers that have a decimal comma, thousands marks or other decoration."""
    text = number_text(cells)
    present = ~to_mask(text.is_null())
    if not cells.are_text or matches(text, "(?i:true|false)")[present].all():
        text = pc.replace_substring_regex(
            pc.replace_substring_regex(text, "(?i)^true$", "1"), "(?i)^false$", "0"
        )
    fits = {mark: matches(text, pattern) for mark, pattern in _SPELLINGS.items()}
    cells.refuse(present & ~fits["."] & ~fits[","], ", which is not a number. Correct it, or delete the row.")
    decimal = _decimal(cells, matches(text, ".*[.,].*")) if cells.are_text else "."
    cells.refuse(
        present & ~fits[decimal],
        f", but this column is read with {decimal!r} as its decimal mark. Write all its numbers one way, or "
        f"pass {option('decimal', ',' if decimal == '.' else '.')}.",
    )
    text = pc.replace_substring_regex(text, rf"^\+|{_GAP}|\{',' if decimal == '.' else '.'}", "")
    return pc.replace_substring(text, ",", ".").cast(pa.float64()).to_numpy(zero_copy_only=False)


def _decimal(cells: Cells, marked: np.ndarray) -> str:
    """Return the column's decimal mark, or refuse a column where it is ambiguous."""
    table = cells.table
    key = (cells.name, "decimal")
    if decimal := table.options.decimal or table.decided.get(key):
        return decimal
    if not marked.any():
        return "."
    decimal = _shown_by(cells) or next(filter(None, map(_shown_by, cells.whole_column())), None)
    if decimal is None and (table.separator == ";" or pc.any(pc.match_substring(cells.values, ",")).as_py()):
        raise cells.error(
            int(marked.argmax()),
            ", where the mark could part decimals or thousands. "
            f"Pass {option('decimal', '.')} or {option('decimal', ',')}.",
        )
    table.decided[key] = decimal or "."
    return decimal or "."


def _shown_by(cells: Cells) -> str | None:
    """The decimal mark of the first number that can be read only one way."""
    text = number_text(cells)
    point, comma = (matches(text, _SPELLINGS[mark]) for mark in ".,")
    telling = point != comma
    return ("." if point[telling.argmax()] else ",") if telling.any() else None
