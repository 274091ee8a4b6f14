"""Columns with no set meaning: whole numbers, numbers or text, whatever form the file has."""

import re
from collections.abc import Collection, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.errors import InputError
from evalrs.io.ids import exact_integers
from evalrs.io.numbers import are_numbers, number_text, to_numbers
from evalrs.io.roles import plain_name
from evalrs.io.table import Cells, Table, as_text, matches, to_mask
from evalrs.io.times import date_seconds, from_dates
from evalrs.notes import warning

_NAMELESS = re.compile(r"column \d+|unnamed: \d+", re.IGNORECASE)
_EXACT = 2**53
_BARE = r"[-+]?[\d.,]*\d"
_AMOUNT = rf"\s*[$€£¥]? ?{_BARE} ?(?:[$€£¥%]|[a-zA-Z]{{1,3}})?\s*"


def other_columns(table: Table, used: Iterable[str], reserved: Collection[str]) -> dict[str, str]:
    """Map the name under which each further column is kept to its name in `table`.

    Where the others have names, a column with none is a row index or a stray separator, and is left out.
    """
    kept: dict[str, str] = {}
    used = set(used)
    for name in table.names:
        if name not in used and not (table.has_header and _NAMELESS.fullmatch(name)):
            plain = plain_name(name) or name
            while plain in reserved or plain in kept:
                plain += "_original"
            kept[plain] = name
    return kept


def to_values(cells: Cells) -> pa.Array:
    """int64, float64 or strings. Text stays text unless it is in a text file and all of it is numbers."""
    values = cells.values
    kind = cells.values.type
    if cells.are_text and cells.table.keeps_types:
        return cells.text()
    if (integers := exact_integers(values)) is not None:
        return integers
    if (
        pa.types.is_floating(kind)
        or pa.types.is_boolean(kind)
        or pa.types.is_decimal(kind)
        or _numeric(cells)
    ):
        try:
            return narrowest(to_numbers(cells, missing_ok=True, infinite_ok=True))
        except InputError as error:
            cells.table.note(
                warning(
                    "kept_as_text",
                    f"{error} Until then, that column is kept as text.",
                    shareable=f"{cells.table}: {cells.name!r} is kept as text, for a cell that is no clear number.",
                )
            )
    _note_near_numbers(cells)
    return to_text(cells)


def to_text(cells: Cells) -> pa.Array:
    """Dates come out as 2024-01-31 or 2024-01-31 12:00:00, however the file spells them."""
    if pa.types.is_timestamp(cells.values.type):
        return _iso_text(cells.values)
    text = cells.text()
    present = text.drop_null()
    if cells.table.keeps_types or not len(present) or not _all_dates(present[:16]) or not _all_dates(present):
        return text
    try:
        seconds = from_dates(cells, text.fill_null(present[0]))
    except InputError as error:
        cells.table.note(
            warning(
                "kept_as_text",
                f"{error} Until then, that column is kept as it is written.",
                shareable=f"{cells.table}: {cells.name!r} is kept as text, for a cell that is no clear date.",
            )
        )
        return text
    micro = pa.array(np.round(seconds * 1e6).astype(np.int64), mask=to_mask(text.is_null()))
    return _iso_text(micro.cast(pa.timestamp("us")))


def narrowest(numbers: np.ndarray) -> pa.Array:
    """Return the numbers as integers if they are all whole, so that 4.0 in one file is 4 in another. NaN is null."""
    missing = np.isnan(numbers)
    filled = np.where(missing, 0, numbers)
    whole = ((np.abs(filled) < _EXACT) & (filled == np.floor(filled))).all()
    return pa.array(filled.astype(np.int64) if whole else numbers, mask=missing)


def exact_numpy(values: pa.Array) -> np.ndarray | None:
    """Return the values as numpy, where gaps make integers floats, or None if that would round any."""
    if pa.types.is_integer(values.type) and 0 < values.null_count < len(values):
        present = values.drop_null().to_numpy()
        if present.max() >= _EXACT or present.min() <= -_EXACT:
            return None
    return values.to_numpy(zero_copy_only=False)


def _iso_text(stamps: pa.Array) -> pa.Array:
    in_utc = stamps.cast(pa.timestamp(stamps.type.unit))
    return pc.replace_substring_regex(as_text(in_utc), r"( 00:00:00)?(\.0+)?$", "")


def _all_dates(text: pa.Array) -> bool:
    if not matches(text, r".*(?:19|20)\d\d.*").all():  # 1.2.10 is more likely a version
        return False
    return not (np.isnan(date_seconds(text, True)) & np.isnan(date_seconds(text, False))).any()


def _note_near_numbers(cells: Cells) -> None:
    """Warn of a column that only a currency sign, or the odd word, keeps from being numbers."""
    table = cells.table
    key = (cells.name, "nearly numbers")
    if not cells.are_text or table.decided.get(key) or matches(cells.values[:100], _AMOUNT).mean() <= 0.5:
        return
    text = number_text(cells)
    if (odd := ~matches(text, _BARE) & ~to_mask(text.is_null())).any():
        table.decided[key] = True
        table.note(
            warning(
                "kept_as_text",
                str(cells.error(int(odd.argmax()), ", not a plain number, so that column is kept as text.")),
                shareable=f"{cells.table}: {cells.name!r} is kept as text, for a cell that is no plain number.",
            )
        )


def _numeric(cells: Cells) -> bool:
    if not cells.are_text or not _could_be_numbers(Cells(cells.batch, cells.name, cells.values.slice(0, 16))):
        return False
    text = number_text(cells)
    only_words = text.null_count == len(text) and cells.text().null_count < len(text)  # NA is also Namibia
    # A zero or a plus in front, or more digits than a float holds, make a code and not an amount.
    codes = matches(text, r"[-+]?0\d.*|\+\d+|-?\d{16,}").any()
    return not only_words and not codes and _could_be_numbers(cells)


def _could_be_numbers(cells: Cells) -> bool:
    text = cells.text()
    return are_numbers(cells) or bool((matches(text, "(?i:true|false)") | to_mask(text.is_null())).all())
