"""Refusing, on arrival, a small file that unpacks to far more than the split asks for.

How well a file packs says nothing alone: the same list for every user packs a thousandfold. So a file may
unpack to what any of its size might, or else to what the lists of this split can need.
"""

import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.errors import InputError
from evalrs.io.source import Source
from evalrs.io.typed import opened_parquet

MAX_FILES = 1000  # in a zip, clutter included: its index is read again for each
USUAL_RATIO = 10
FEWEST_RECOMMENDATIONS = 100_000
# A recommendation may be a record of indented JSON, with two UUIDs, a rank and a score.
BYTES_PER_RECOMMENDATION = 160
VALUES_PER_RECOMMENDATION = 8

# By the byte before and the byte itself. White space ends a value too, but not as layout, as in indented JSON.
_ENDS_A_VALUE = np.zeros((256, 256), dtype=bool)
_ENDS_A_VALUE[:, list(b" \r\n")] = ~np.isin(np.arange(256), list(b" \r\n\t,;|:[{"))[:, None]
_ENDS_A_VALUE[:, list(b"\t,;|")] = True
_ENDS_A_VALUE[ord("\n"), list(b"\r\n")] = True


def refuse_workbook(source: Source) -> None:
    """Refuse a workbook. Two cells far apart would make the library that reads workbooks ask for any amount of memory."""
    if source.is_workbook:
        raise InputError(f"{source} is a spreadsheet or a document. Save the table as CSV.")


def refuse_many_files(path: Path) -> None:
    if path.is_file() and zipfile.is_zipfile(path):
        source = Source.of(path)
        refuse_workbook(source)
        with source.open() as file:
            if len(zipfile.ZipFile(file).infolist()) > MAX_FILES:
                raise InputError(f"{path} holds over {MAX_FILES:,} files. Join them into one table.")


def refuse_oversized(path: Path, files: Sequence[Source], recommended: int) -> None:
    """Refuse a file that is far larger than the split asks for. `recommended` is the number of recommendations that it
    asks for. This reads no further than the limit.
    """
    size = path.stat().st_size
    allowed = max(recommended, FEWEST_RECOMMENDATIONS)
    limits = np.array(
        [
            max(USUAL_RATIO * size, BYTES_PER_RECOMMENDATION * allowed),
            max(size, VALUES_PER_RECOMMENDATION * allowed),
        ]
    )
    found = np.zeros(2, dtype=np.int64)
    for file in files:
        for more in _sizes(file):
            found += more
            if (found > limits).any():
                over = f"{limits[0] / 2**20:.0f} MiB" if found[0] > limits[0] else f"{limits[1]:,} values"
                raise InputError(
                    f"{path} unpacks to over {over}, far more than the {recommended:,} "
                    "recommendations that this split asks for. "
                    "Send only the lists that it asks for, and no longer than it asks."
                )


def _sizes(file: Source) -> Iterator[tuple[int, int]]:
    """Bytes and values, a piece at a time."""
    is_parquet = file.head(4) == b"PAR1"
    for block in file.blocks(1 << 20):
        yield len(block), 0 if is_parquet else _values_in(block)
    if not is_parquet:
        return
    with opened_parquet(file) as table:
        for group in map(table.metadata.row_group, range(table.num_row_groups)):
            for column in map(group.column, range(group.num_columns)):
                yield column.total_uncompressed_size, column.num_values
        leaves = [table.schema.column(place) for place in range(table.metadata.num_columns)]
        texts = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
        yield from ((leaf.length * table.metadata.num_rows, 0) for leaf in leaves if leaf.length > 0)
    # A long text is stored once, however often it stands.
    with opened_parquet(file, read_dictionary=texts) as table:
        for group in range(table.num_row_groups if texts else 0):
            for column in table.read_row_group(group, columns=texts).columns:
                yield sum(map(_text_bytes, column.chunks)), 0


def _values_in(text: bytes) -> int:
    pairs = np.ndarray(len(text) - 1, ">u2", text, strides=1)
    return int(np.count_nonzero(_ENDS_A_VALUE.take(pairs)))


def _text_bytes(array: pa.Array) -> int:
    if pa.types.is_dictionary(array.type):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if pa.types.is_struct(array.type):
        return sum(map(_text_bytes, array.flatten()))
    return _text_bytes(array.values) if hasattr(array, "values") else array.nbytes
