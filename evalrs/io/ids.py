"""Cells as ids. `007` is not `7`, `NA` is a name, and no integer passes through a float.

Ids are integers only if writing each integer gives the same text back. So turning integer ids into text
is always exact, and that is how a file of integer ids joins one that has others too.
"""

import re
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.io.hints import option
from evalrs.io.table import Cells, as_text, bytes_of, is_text, map_distinct, matches, to_mask

_INTEGER = r"0|-?[1-9]\d*"
_SCIENTIFIC = r"-?\d(?:\.(\d+))?[eE]\+(\d\d)"
_ROUNDED = ", a float too large to be an exact id. Export the ids again, as integers or text."


def to_ids(cells: Cells, *, missing_ok: bool = False) -> pa.Array:
    """An int64 array if every cell is a plain integer, else a string array. An empty cell is null."""
    values = cells.values
    if pa.types.is_nested(values.type):
        cells.refuse(values.is_valid(), ", where one id belongs. Give each id a row of its own.")
    if pa.types.is_floating(values.type):
        ids = _from_floats(cells)
    elif (ids := exact_integers(values)) is None:
        ids = _from_text(cells)
    if ids.null_count and not missing_ok:
        cells.refuse(ids.is_null(), ". Fill it in, or delete the row if it holds no data.")
    return ids


def refuse_guessed_letters(cells: Cells, ids: pa.Array) -> None:
    """Refuse ids that must match another table's, if their letters rest on a guess of the encoding."""
    guesses = [note.fields["encoding"] for note in cells.table.notes if note.code == "guessed_encoding"]
    if guesses and is_text(ids.type) and not guesses[0].startswith("utf"):
        cells.refuse(
            pc.invert(pc.string_is_ascii(ids)),
            f" if the encoding is {guesses[0]}, which is a guess. Under a wrong one, it would not match the id in "
            f"the other file. Save the file as UTF-8, or name its encoding, as in {option('encoding', guesses[0])}.",
        )


def exact_integers(values: pa.Array) -> pa.Array | None:
    """Return `values` as int64, or None if that would change the spelling of any."""
    if not (is_text(values.type) or pa.types.is_integer(values.type) or pa.types.is_null(values.type)):
        return None
    try:
        values.slice(0, 16).cast(pa.int64())  # a cast that fails is slow, so fail early
        integers = values.cast(pa.int64())
    except pa.ArrowInvalid:
        return None
    if is_text(values.type) and values.null_count < len(values):
        # Of all that the cast accepts, only these starts mark another spelling: 007, 0x7, +7, -0, -07.
        present = values.drop_null() if values.null_count else values
        letters, ends = bytes_of(present)
        ends = ends - ends[0]
        odd = np.flatnonzero(letters.take(ends[:-1]) < ord("1"))
        odd = odd[ends[odd + 1] - ends[odd] > 1]
        if ((letters[ends[odd]] != ord("-")) | (letters[ends[odd] + 1] == ord("0"))).any():
            return None
    return integers


def same_kind(arrays: Sequence[pa.Array]) -> list[pa.Array]:
    """Arrays from `to_ids`, made fit to compare: all int64, or else all strings."""
    if all(pa.types.is_integer(array.type) for array in arrays):
        return list(arrays)
    return [array.cast(pa.large_string()) for array in arrays]


def _from_floats(cells: Cells) -> pa.Array:
    numbers = cells.values.to_numpy(zero_copy_only=False)
    missing = np.isnan(numbers)
    cells.refuse(np.abs(numbers) >= 2.0 ** (np.finfo(numbers.dtype).nmant + 1), _ROUNDED)
    whole = np.where(missing, 0, numbers).astype(np.int64)
    return pa.array(whole, mask=missing) if (missing | (whole == numbers)).all() else as_text(cells.values)


def _from_text(cells: Cells) -> pa.Array:
    """Convert cells of text to ids, reading 12.0 as 12 where the whole column is written so."""
    text = cells.text()
    if (integers := exact_integers(text)) is not None:
        return integers
    decided = cells.table.decided
    key = (cells.name, "ids are floats")
    if not decided.get(key) and not matches(text, r"(?s).*[.+\n].*").any():
        decided[key] = False
        return text
    cells.refuse(pc.match_substring(text, "\n"), ", an id that spans lines. Look for an unclosed quote.")
    # pandas writes 12 as 12.0 in a column that has gaps, and numpy as 1.200e+01.
    scientific = matches(text, _SCIENTIFIC)
    floats = map_distinct(text, _written_out) if scientific.any() else text
    cells.refuse(scientific & to_mask(floats.is_null()), _ROUNDED)
    whole = matches(floats, rf"(?:{_INTEGER})(?:\.0+)?") | to_mask(text.is_null())
    if not decided.setdefault(key, bool(whole.all())):
        return text
    cells.refuse(~whole, ", but the ids above it are numbers like 12.0. Write those without the .0.")
    cells.refuse(matches(floats, r"-?(?:\d{17,}|9\d{15})\.0+"), _ROUNDED)
    text = pc.replace_substring_regex(floats, r"\.0+$", "")
    return text if (integers := exact_integers(text)) is None else integers


def _written_out(text: str) -> str | None:
    """Write `1.2e+01` as `12.0`. Return None if a program may have cut digits off, as spreadsheets do past the sixth."""
    parts = re.fullmatch(_SCIENTIFIC, text)
    if parts is None:
        return text
    decimals = len(parts[1] or "")
    exponent = int(parts[2])
    if exponent > max(decimals, 5 if decimals else 10):
        return None
    return f"{Decimal(text):.{max(1, decimals - exponent)}f}"
