"""Item vectors that the user gives: an object in memory, a table, or a word2vec file."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.data.keyed_vectors import read_keyed_vectors
from evalrs.errors import InputError
from evalrs.extras import require_wheel
from evalrs.ingest.events import EventTable
from evalrs.ingest.inputs import Inputs
from evalrs.ingest.side_tables import id_column, open_side_table
from evalrs.ingest.values import other_columns
from evalrs.io.files import write_atomic
from evalrs.io.ids import refuse_guessed_letters, to_ids
from evalrs.io.numbers import to_numbers
from evalrs.io.opening import open_table
from evalrs.io.source import Source
from evalrs.io.table import Cells, as_text, is_text, matches
from evalrs.io.text import text_blocks
from evalrs.notes import Note

_SIZES = re.compile(rb"(?:\xef\xbb\xbf)?\s*(\d+)[ \t]+(\d+)[ \t]*[\r\n]+([^\r\n]*)")


@dataclass(frozen=True)
class GivenVectors:
    """Item vectors with their ids, before they are matched to the catalogue."""

    name: str
    ids: pa.Array
    matrix: np.ndarray

    def matching(self, text: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return the vectors with ids of the kind that the events have. A key such as `</s>` is no item among integer
        ids.
        """
        ids = as_text(self.ids) if text else self.ids
        matrix = self.matrix
        if is_text(ids.type) and not text:
            integers = matches(ids, r"0|-?[1-9]\d{0,17}")
            ids = ids.filter(pa.array(integers)).cast(pa.int64())
            matrix = matrix[integers]
        if not len(ids):
            raise InputError(f"{self.name} has no id that is an item of the events. Key it by item id.")
        return ids.to_numpy(zero_copy_only=False), matrix


def read_vectors(inputs: Inputs, events: EventTable) -> GivenVectors:
    """Read item vectors from an object, a table or a word2vec file."""
    given = inputs.vectors
    name = str(given) if isinstance(given, Source) else "vectors"
    if (
        keyed := _from_file(given, inputs, events.table.notes)
        if isinstance(given, Source)
        else _from_object(given)
    ) is None:
        return _checked(name, *_from_table(given, inputs, events))
    keys, rows = keyed
    try:
        matrix = np.asarray(rows, dtype=np.float32)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name}: the vectors must be numbers, and all of one length ({error}).") from error
    ids = open_table(pd.DataFrame({"id": pd.Series(list(keys), dtype=object)}), name=name).read()["id"]
    return _checked(name, ids, matrix)


def _checked(name: str, cells: Cells, matrix: np.ndarray) -> GivenVectors:
    ids = to_ids(cells)
    refuse_guessed_letters(cells, ids)
    if matrix.ndim != 2 or not matrix.size or len(matrix) != len(ids):
        raise InputError(
            f"{name} has {len(ids):,} ids and numbers in the shape {matrix.shape}. Give a vector for each id."
        )
    cells.refuse(pd.Index(ids.to_numpy(zero_copy_only=False)).duplicated(), " again. Keep one vector for it.")
    cells.refuse(~np.isfinite(matrix).all(axis=1), ", whose vector is not finite. Correct or remove it.")
    return GivenVectors(name, ids, matrix)


def _from_object(given: Any) -> tuple[Sequence[Any], Any] | None:
    given = given if isinstance(given, pd.DataFrame) else getattr(given, "wv", given)
    if not isinstance(given, pd.DataFrame) and hasattr(given, "index_to_key"):
        return given.index_to_key, given.vectors
    if isinstance(given, Mapping | pd.Series):
        return list(given.keys()), [vector for _, vector in given.items()]
    if isinstance(given, tuple) and len(given) == 2:
        return given
    if isinstance(given, np.ndarray | list):
        raise InputError("vectors has no ids. Give a pair (ids, matrix), or a frame indexed by item id.")
    return None


def _from_file(source: Source, inputs: Inputs, notes: list[Note]) -> tuple[Sequence[Any], Any] | None:
    if source.parts() is not None:
        return None
    head = source.head(1 << 16)
    if head.startswith(b"\x80"):
        return read_keyed_vectors(source)
    sizes = _SIZES.match(head)
    if sizes is None:
        return None
    count = int(sizes[1])
    width = int(sizes[2])
    is_word2vec = source.file_name.endswith(".bin") or len(sizes[3].split()) > 2 or width == 1
    return _word2vec(source, count, width, inputs, notes) if is_word2vec else None


def _word2vec(
    source: Source, count: int, width: int, inputs: Inputs, notes: list[Note]
) -> tuple[list[str], Any]:
    """Read the keys and the matrix of a word2vec file."""
    load = require_wheel("gensim.models", f"The word2vec file {source}").KeyedVectors.load_word2vec_format
    binary = source.file_name.endswith(".bin")
    try:
        if binary:
            content = source.whole()
        else:
            blocks = text_blocks(source, inputs.options.encoding, notes.append)
            text = b"".join(lines.data for lines in blocks).split(b"\n")
            _, *rows = ((number, row) for number, line in enumerate(text, 1) if (row := line.split()))
            # gensim would notice neither fault, and wants one space between fields and none in an id.
            if short := [number for number, row in rows if len(row) <= width]:
                raise ValueError(f"line {short[0]} is short")
            if len(rows) != count:
                raise ValueError(f"it has {len(rows):,}")
            lines = (b" ".join([b"\0".join(row[:-width]), *row[-width:]]) for _, row in rows)
            content = b"\n".join([b"%d %d" % (count, width), *lines])
        with tempfile.TemporaryDirectory(prefix="evalrs-") as folder:  # it opens only paths, and some as URLs
            keyed = load(write_atomic(Path(folder, "vectors"), content), binary=binary)
        if len(keyed.key_to_index) < count:
            raise ValueError("an id comes twice")
    except (ValueError, EOFError, MemoryError, OverflowError) as error:
        raise InputError(
            f"{source} says it has {count:,} vectors of {width} numbers, but {error}. Export it again."
        ) from error
    return [key.replace("\0", " ") for key in keyed.index_to_key], keyed.vectors


def _from_table(given: Any, inputs: Inputs, events: EventTable) -> tuple[Cells, np.ndarray]:
    if isinstance(given, pd.DataFrame) and given.index.names == [None] and _only_floats(given):
        given = given.rename_axis("item_id")
    table = open_side_table(given, "item", inputs, "the vectors frame")
    key = id_column(table, "item", events.schema)
    batch = table.read()
    others = [batch[name] for name in other_columns(table, [key], ()).values()]
    parts = [_numbers(cells) for cells in others if not _is_label(cells)]
    return batch[key], np.column_stack(parts) if parts and len(batch) else np.empty((len(batch), 0))


def _is_label(cells: Cells) -> bool:
    """Whether a column holds words, such as titles, and no part of the vectors."""
    return cells.are_text and matches(cells.text(), r"(?s)[-+\d.,eE\s\[\]]+").sum() <= len(cells.values) / 2


def _only_floats(frame: pd.DataFrame) -> bool:
    return all(kind.kind == "f" for kind in frame.dtypes) and not any("id" in str(n).lower() for n in frame)


def _numbers(cells: Cells) -> np.ndarray:
    """One number a row; or a whole vector a row, as a list or as text such as "0.1 0.2" or "[0.1, 0.2]"."""
    values = cells.values
    if cells.are_text and matches(cells.text()[:1], r"(?s)\[.*|\S+\s+\S.*").any():
        values = pc.split_pattern_regex(pc.utf8_trim(cells.text(), "[] "), r"[\s,]+")
    if not pa.types.is_nested(values.type):
        return to_numbers(cells).astype(np.float32)
    try:
        lengths = pc.list_value_length(values).fill_null(0).to_numpy()
        cells.refuse(lengths != lengths[0], f", but the first vector has {lengths[0]} numbers. Correct it.")
        return values.flatten().cast(pa.float32()).to_numpy(zero_copy_only=False).reshape(len(values), -1)
    except pa.ArrowException as error:
        raise InputError(f"{cells.table}: {cells.name!r} must hold numbers ({error}). Correct it.") from error
