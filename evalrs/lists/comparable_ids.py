"""Ids as the scorer compares them: int64 or strings, where 7 and "7" are one id and "007" is another.

They are found by a 64-bit hash, which only proposes: the ids themselves decide.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.io.ids import exact_integers, refuse_guessed_letters, same_kind, to_ids
from evalrs.io.table import Cells, bytes_of, derived, matches, to_mask

PADDING_ID = pa.array([-1])
GAP = "nan|NaN|NA|<NA>|None|null|NULL"  # how programs write one among numbers

_MAYBE_A_NUMBER = re.compile(r"[-+.\deE]*")
_WHOLE_FLOAT = r"-?\d+\.0*|-?\d\.\d+[eE]\+\d\d"
_FLOAT_OR_GAP = re.compile(rf" *(?:{_WHOLE_FLOAT}|{GAP}) *")

MIXER = np.uint64(0x9E3779B97F4A7C15)
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], dtype=np.uint64)
_SHIFTS = np.arange(64, -1, -8).astype(np.uint64)
_MAX_BYTES = 512
_STEP = 1 << 15  # so that the temporary arrays stay in the processor's cache


def read_ids(cells: Cells, *, missing_ok: bool = False) -> pa.Array:
    """Return the ids of one of two tables that must match."""
    ids = _cleaned(cells, missing_ok)
    refuse_guessed_letters(cells, ids)
    return ids


def _cleaned(cells: Cells, missing_ok: bool) -> pa.Array:
    """Convert cells as `to_ids` does, skipping text that needs no cleaning."""
    if cells.are_text and cells.name in cells.table.verbatim:
        return cells.values
    if missing_ok and cells.are_text:
        top = (cell.as_py() for cell in cells.values[:100])
        if _FLOAT_OR_GAP.fullmatch(next(filter(None, top), "nan")):
            return _floats_with_gaps(cells)
    return cells.values if _is_clean_text(cells) else to_ids(cells, missing_ok=missing_ok)


def _floats_with_gaps(cells: Cells) -> pa.Array:
    """Read `nan` as a gap among ids such as `7.0` or numpy's `7.`. Anywhere else it is a name."""
    text = cells.text()
    if text.null_count == len(text):
        return to_ids(cells, missing_ok=True)
    gaps = matches(text, GAP) | to_mask(text.is_null())
    if gaps.all():
        return text  # which says nothing of the rows below
    if (gaps | matches(text, _WHOLE_FLOAT)).all():
        text = pc.if_else(pa.array(gaps), pa.scalar(None, text.type), text)
        cells = derived(cells, pc.replace_substring_regex(text, r"\.$", ".0"), int)
    return to_ids(cells, missing_ok=True)


def _is_clean_text(cells: Cells) -> bool:
    text = cells.values
    if not cells.are_text or not len(text) or text.null_count or cells.table.decided.get(_floats(cells)):
        return False
    letters, bounds = bytes_of(text)
    if _MAYBE_A_NUMBER.fullmatch(text[0].as_py()) or (bounds[1:] == bounds[:-1]).any():
        return False
    clean = bool(letters.view(np.int8).min() > ord(" "))  # as signed bytes, all beyond ASCII are negative
    if clean:
        cells.table.decided[_floats(cells)] = False
    return clean


def _floats(cells: Cells) -> tuple[str, str]:
    return cells.name, "ids are floats"


def joined(arrays: Sequence[pa.Array]) -> pa.Array:
    if len({array.type for array in arrays}) > 1:
        arrays = same_kind(arrays)
    elif sum(array.nbytes for array in arrays) >= 2**31 - 1:
        arrays = same_kind(arrays)  # past what 32-bit offsets can hold
    return arrays[0] if len(arrays) == 1 else pa.concat_arrays(arrays)


def like(ids: pa.Array, other: pa.Array) -> pa.Array:
    """Return `ids` in a type to compare with `other`. An id that has no such form becomes null."""
    if pa.types.is_integer(other.type):
        return ids if pa.types.is_integer(ids.type) else _as_integers(ids)
    return ids.cast(other.type) if pa.types.is_integer(ids.type) else ids


def _as_integers(text: pa.Array) -> pa.Array:
    if (integers := exact_integers(text)) is not None:
        return integers
    encoded = text.dictionary_encode()
    plain = np.flatnonzero(matches(encoded.dictionary, r"0|-?[1-9]\d{0,18}"))
    numbers: list[int | None] = [None] * len(encoded.dictionary)
    for position, number in zip(plain, map(int, encoded.dictionary.take(plain).to_pylist()), strict=True):
        numbers[position] = number if -(2**63) <= number < 2**63 else None
    return pa.array(numbers, pa.int64()).take(encoded.indices)


def tie_order(ids: pa.Array, *, trec: bool) -> np.ndarray:
    """Numbers that sort as tied `ids` do: integers by size, then text; or for trec_eval, as text in reverse."""
    if pa.types.is_integer(ids.type) and not trec:
        return ids.to_numpy()
    encoded = ids.dictionary_encode()
    text = encoded.dictionary.cast(pa.large_string())
    if trec:
        order = pc.array_sort_indices(text, order="descending")
    else:
        table = pa.table({"number": _as_integers(text), "text": text})
        order = pc.sort_indices(table, sort_keys=[("number", "ascending"), ("text", "ascending")])
    return np.argsort(order.to_numpy())[encoded.indices.to_numpy()]


def examples(ids: pa.Array) -> str:
    shown = ids.slice(0, 1000).drop_null().unique().slice(0, 3).to_pylist()
    return ", ".join(repr(value[:40] if isinstance(value, str) else value) for value in shown) or "nothing"


def hashes_of(ids: pa.Array, ends_only: bool = False) -> np.ndarray:
    """An integer's is itself; a string's is a hash, or its last 8 bytes. A null's is arbitrary."""
    if pa.types.is_integer(ids.type):
        return (ids.fill_null(-1) if ids.null_count else ids).to_numpy()
    hashes = np.empty(len(ids), dtype=np.int64)
    of = _ends if ends_only else _hashed
    for start in range(0, len(ids), _STEP):
        hashes[start : start + _STEP] = of(*bytes_of(ids.slice(start, _STEP))).view(np.int64)
    return hashes


def _ends(letters: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    padded = np.concatenate([np.zeros(8, np.uint8), letters])
    words = np.ndarray(len(letters) + 1, "<u8", padded, strides=(1,))  # one ends at every byte
    lengths = bounds[1:] - bounds[:-1]
    shortest = int(lengths.min())
    ends = (
        words[shortest::shortest].copy() if 0 < shortest == lengths.max() else words[bounds[1:] - bounds[0]]
    )
    if shortest < 8:
        ends >>= _SHIFTS.take(lengths, mode="clip")
    return ends


def _hashed(letters: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Hash each string of a buffer to 64 bits."""
    padded = np.concatenate([letters, np.zeros(8, np.uint8)])
    words = np.ndarray(len(letters) + 1, "V8", padded, strides=(1,))  # one starts at every byte
    starts = bounds[:-1] - bounds[0]
    lengths = np.diff(bounds)
    shortest = int(lengths.min())
    longest = int(lengths.max())
    hashes = np.zeros(len(starts), dtype=np.uint64)
    for done in range(0, min(longest, _MAX_BYTES), 8):
        if shortest == longest:
            word = words[done::longest][: len(starts)].view("<u8") & _LOW_BYTES[min(longest - done, 8)]
        else:
            word = words[np.minimum(starts + done, len(letters)) if done else starts].view("<u8")
            if shortest < done + 8:
                word &= _LOW_BYTES.take(lengths - done, mode="clip")
        if done:  # a word of zeros, past the end of a string, must change nothing
            word *= np.uint64(int(MIXER) * (done + 1) % 2**64)
            word ^= word >> np.uint64(29)
        hashes += word
    return hashes


def pair_keys(owners: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """A key for each (owner, id), which sorts by owner first. Owners are below 2**24."""
    mixed = hashes.astype(np.int64, copy=False).view(np.uint64) * MIXER
    return (mixed >> np.uint64(24)) | (owners.astype(np.uint64) << np.uint64(40))


def taken(ids: pa.Array, positions: np.ndarray) -> pa.Array:
    """Return `ids.take(positions)`, by numpy where it can, which is several times as quick."""
    if pa.types.is_integer(ids.type) and not ids.null_count:
        return pa.array(ids.to_numpy().take(positions))
    return ids.take(positions)


def are_equal(first: pa.Array, second: pa.Array) -> np.ndarray:
    return to_mask(pc.equal(first, second))


def join(
    ordered: np.ndarray, wanted: np.ndarray, same: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """Return, for each of `wanted`, the position of an equal key in `ordered` that `same` confirms, or -1."""
    found = np.full(len(wanted), -1, dtype=np.int64)
    asking = np.arange(len(wanted))
    at = np.searchsorted(ordered, wanted)
    while len(asking) and len(ordered):
        equal = np.flatnonzero((ordered.take(at, mode="clip") == wanted[asking]) & (at < len(ordered)))
        asking = asking[equal]
        at = at[equal]
        confirmed = same(at, asking)
        found[asking[confirmed]] = at[confirmed]
        asking = asking[~confirmed]
        at = at[~confirmed] + 1
    return found


def grouping(ids: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """An order that brings equal ids together, and whether each place in it is the first of its id."""
    hashes = hashes_of(ids)
    order = np.argsort(hashes)
    ordered = hashes[order]
    first = np.ones(len(ids), dtype=bool)
    first[1:] = ordered[1:] != ordered[:-1]
    if not pa.types.is_integer(ids.type):
        again = np.flatnonzero(~first)
        if not are_equal(ids.take(order[again]), ids.take(order[again - 1])).all():
            codes = ids.dictionary_encode().indices.to_numpy()
            order = np.lexsort((codes, hashes))
            first[1:] = np.diff(codes[order]) != 0
    return order, first


def starts_of(lengths: np.ndarray) -> np.ndarray:
    starts = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts
