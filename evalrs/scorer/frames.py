"""Short cuts for frames, whose columns can often be scored where they lie."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from evalrs.data.table import typed
from evalrs.data.table.cells import Batch, is_text
from evalrs.scorer.layout import Layout


def batches(layout: Layout, names: Sequence[str]) -> Iterator[Batch]:
    """The table's batches, with nothing copied if each column holds plain numbers or Arrow's strings."""
    table, frame = layout.table, layout.frame
    columns = {} if frame is None else {name: _uncopied(_column(layout, frame, name)) for name in names}
    if frame is None or any(column is None for column in columns.values()):
        yield from table.batches(names)
        return
    step = max(1, typed.BATCH_CELLS // max(5, len(names)))  # more rows would outgrow the processor's cache
    for start in range(0, len(frame), step):
        arrays = {name: _cut(column, start, step) for name, column in columns.items()}
        yield Batch(table, arrays, partial(_place, str(table), start))


def integer_matrix(layout: Layout, places: tuple[str, ...]) -> pd.DataFrame | None:
    """The places of a frame, if they are plain integers side by side, which need no check."""
    if (frame := layout.frame) is None:
        return None
    names = layout.table.names[-frame.shape[1] :]
    first = names.index(places[0]) if places[0] in names else 0
    if tuple(names[first : first + len(places)]) != places:
        return None
    kinds = set(frame.dtypes.iloc[first : first + len(places)])
    if not all(isinstance(kind, np.dtype) and kind.kind in "iu" and kind != np.uint64 for kind in kinds):
        return None
    if not all(kind.isnative for kind in kinds):
        return None
    return frame if len(places) == len(names) else frame.iloc[:, first : first + len(places)]


def _place(name: str, start: int, row: int) -> str:
    return f"{name}, row {start + row + 1}"


def _column(layout: Layout, frame: pd.DataFrame, name: str) -> pd.Series | pd.Index | None:
    place = layout.table.names.index(name) - (len(layout.table.names) - frame.shape[1])
    if place >= 0:
        return frame.iloc[:, place]
    return frame.index if frame.index.nlevels == 1 else None


def _uncopied(column: pd.Series | pd.Index | None) -> np.ndarray | pa.ChunkedArray | None:
    if column is None:
        return None
    if isinstance(column.dtype, np.dtype):
        plain = column.dtype.isnative and (column.dtype.kind == "i" or column.dtype in ("f4", "f8"))
        return column.to_numpy() if plain else None
    if getattr(column.dtype, "storage", None) != "pyarrow":
        return None
    text = column.array.__arrow_array__()
    return text if is_text(text.type) else None


def _cut(column: np.ndarray | pa.ChunkedArray, start: int, length: int) -> pa.Array:
    if isinstance(column, np.ndarray):
        return pa.array(column[start : start + length])
    chunks = column.slice(start, length).chunks
    return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
