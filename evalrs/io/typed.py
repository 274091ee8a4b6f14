"""Tables whose columns already have types: frames and Parquet."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from evalrs.errors import InputError
from evalrs.io.source import Source
from evalrs.io.table import Batch, ReadOptions, Table, array_of

PANDAS_INDEX = "__index_level_0__"  # no column of a table, but a Parquet file may be asked for it
BATCH_CELLS = 2_000_000


class FrameTable(Table):
    """A pandas or Arrow table. A named index counts as a column."""

    def __init__(self, frame: pd.DataFrame | pa.Table, name: str, options: ReadOptions) -> None:
        super().__init__(name, options)
        self._frame = frame
        self._rows = len(frame)
        self.keeps_types = True
        if isinstance(frame, pa.Table):
            names = list(frame.column_names)
        else:
            self._levels = [level for level in frame.index.names if level is not None and level not in frame]
            names = [*self._levels, *frame.columns]
            self.has_header = names != list(range(len(names)))
        if (
            isinstance(options.header, list | tuple)
            and not self.has_header
            and len(options.header) == len(names)
        ):
            names = list(options.header)
            self.has_header = True
        self.set_names(names if self.has_header else [""] * len(names))

    def batches(self, names: Sequence[str] | None = None) -> Iterator[Batch]:
        wanted = self.names if names is None else names
        places = {name: at for at, name in enumerate(self.names)}
        columns = {name: self._column(places[name]) for name in wanted}
        step = self.batch_rows or max(1, BATCH_CELLS // 8 // max(1, len(wanted)))  # text is copied often
        for start in range(0, self._rows, step):
            arrays = {name: _array(columns[name][start : start + step]) for name in wanted}
            yield Batch(self, arrays, partial(_row_place, self.name, start))

    def _column(self, place: int) -> Any:
        if isinstance(frame := self._frame, pa.Table):
            return frame.column(place)
        if place < len(self._levels):
            return frame.index.get_level_values(self._levels[place])
        return frame.iloc[:, place - len(self._levels)].array


class ParquetTable(Table):
    """A table in a Parquet file."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        super().__init__(str(source), options)
        self._source = source
        self.keeps_types = True
        with opened_parquet(source) as file:
            stored = [
                name for name in file.schema_arrow.names if not re.fullmatch(r"__index_level_\d+__", name)
            ]
            fields = [*_range_indexes(file), *stored]
            self.has_row_index = PANDAS_INDEX in file.schema_arrow.names
        self.set_names(fields)
        self._fields = dict(zip(self.names, fields, strict=True))

    def batches(self, names: Sequence[str] | None = None) -> Iterator[Batch]:
        fields = {name: self._fields.get(name, name) for name in (self.names if names is None else names)}
        with opened_parquet(self._source) as file:
            ranges = _range_indexes(file)
            start = 0
            stored = [field for field in fields.values() if field not in ranges]
            size = self.batch_rows or max(1, BATCH_CELLS // len(fields))
            for rows in file.iter_batches(size, columns=stored or None):
                places = np.arange(start, start + len(rows))
                made = {key: pa.array(at + step * places) for key, (at, step) in ranges.items()}
                arrays = {name: made[f] if f in made else rows.column(f) for name, f in fields.items()}
                if len(rows):
                    yield Batch(self, arrays, partial(_row_place, self.name, start))
                start += len(rows)


@contextmanager
def opened_parquet(source: Source, **options: Any) -> Iterator[Any]:
    """Open a Parquet file, and turn a failure into a clear error."""
    from pyarrow import parquet

    with source.open() as file, ExitStack() as stack:
        if source.member is not None or not type(file).__module__.endswith("io"):
            file = stack.enter_context(tempfile.TemporaryFile())  # Parquet is read from its end
            file.writelines(source.blocks(1 << 20))
        try:
            # In nanoseconds, Spark's times overflow before 1677 and after 2262.
            yield parquet.ParquetFile(file, buffer_size=1 << 20, coerce_int96_timestamp_unit="us", **options)
        except pa.ArrowNotImplementedError as error:
            raise InputError(
                f"{source} has a type that pyarrow cannot read ({error}). Save integers of 128 bits as Int64 or "
                "as text."
            ) from error
        except pa.ArrowException as error:
            raise InputError(
                f"{source} is damaged or cut short ({error}). Copy or export it again."
            ) from error


def _range_indexes(file: Any) -> dict[str, tuple[int, int]]:
    """pandas stores an index that counts 0, 1, 2, ... as its start and step only, even if it holds ids."""
    schema = file.schema_arrow
    return {
        index["name"]: (index["start"], index["step"])
        for index in (schema.pandas_metadata or {}).get("index_columns", [])
        if isinstance(index, dict)
        and isinstance(index.get("name"), str)
        and index["name"] not in schema.names
        and len(range(index["start"], index["stop"], index["step"])) == file.metadata.num_rows
    }


def _row_place(name: str, start: int, row: int) -> str:
    return f"{name}, row {start + row + 1}"


def _array(column: Any) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        series = pd.Series(column, dtype=object if str(column.dtype) == "object" else None)
        if isinstance(getattr(series.dtype, "categories", series).dtype, pd.IntervalDtype | pd.PeriodDtype):
            series = series.astype(object).map(str, na_action="ignore")  # such as the bins of `pd.cut`
        try:
            mixed = series.dtype == object and pd.api.types.infer_dtype(series).startswith("mixed-")
            column = None if mixed else pa.array(series, from_pandas=True)
        except (pa.ArrowException, OverflowError, UnicodeError, TypeError):
            column = None
        if column is None:
            column = array_of(series.astype(object).where(series.notna(), None).tolist())
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    return column.cast(pa.large_string()) if str(column.type) == "string_view" else column
