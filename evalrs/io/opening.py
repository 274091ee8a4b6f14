"""Opening a table, by what it holds and not by what it is called."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa

from evalrs.errors import InputError
from evalrs.io.delimited import DelimitedTable
from evalrs.io.json_lines import JsonLinesTable, json_kind, read_json_array
from evalrs.io.partitioned import joined_files
from evalrs.io.roles import known_keys
from evalrs.io.source import Source
from evalrs.io.table import ReadOptions, Table
from evalrs.io.text import text_blocks
from evalrs.io.typed import FrameTable, ParquetTable
from evalrs.notes import Note

_PARQUET = b"PAR1"
_RATINGS = ("user_id", "item_id", "rating", "timestamp")
_GENRES = (
    "unknown action adventure animation children comedy crime documentary drama fantasy film_noir horror "
    "musical mystery romance sci_fi thriller war western"
)
# MovieLens files have no header. Their names and separators tell their columns.
_MOVIELENS = {
    ("u.data", "\t"): _RATINGS,
    **{(f"u{part}.{side}", "\t"): _RATINGS for part in "12345ab" for side in ("base", "test")},
    ("u.user", "|"): ("user_id", "age", "gender", "occupation", "zip_code"),
    ("u.item", "|"): ("item_id", "title", "release_date", "video_release_date", "url", *_GENRES.split()),
    ("ratings.dat", "::"): _RATINGS,
    ("users.dat", "::"): ("user_id", "gender", "age", "occupation", "zip_code"),
    ("movies.dat", "::"): ("item_id", "title", "genres"),
}


def open_table(
    source: Any,
    *,
    options: ReadOptions | None = None,
    known: Iterable[str | None] = (),
    ragged: bool = False,
    name: str = "the frame",
) -> Table:
    """Open a path, a `Source`, or what `is_frame`, which messages call `name`.

    `known` adds to the column names that mark a row as the header. With `ragged`, a row may end early.
    """
    options = options or ReadOptions()
    if isinstance(source, str | os.PathLike):
        source = Source.of(source)
    if isinstance(source, Source):
        return _open_source(source, options, known_keys(known), ragged)
    frame = as_frame(source)
    if not isinstance(frame, pd.DataFrame | pa.Table):
        raise InputError(f"{name} is a {type(source).__name__}. Give a path or a pandas DataFrame.")
    return FrameTable(frame, name, options)


def is_frame(given: Any) -> bool:
    """Whether it is a pandas, Arrow, Polars or Spark table, lazy or not."""
    marks = ("to_arrow", "sink_parquet", "toArrow", "toPandas")
    return isinstance(given, pd.DataFrame | pa.Table) or any(hasattr(type(given), mark) for mark in marks)


def as_frame(given: Any) -> Any:
    """A frame as a pandas or Arrow table; anything else as it is. A lazy one is computed, so call this once."""
    kind = type(given)
    if hasattr(kind, "sink_parquet"):
        given = given.collect()
    if hasattr(type(given), "to_arrow"):
        return _without_int128(given).to_arrow()
    if hasattr(kind, "toArrow"):
        return given.toArrow()
    if hasattr(kind, "toPandas"):  # Spark 3
        frame = given.toPandas()
        for name in frame.columns[frame.dtypes == "object"]:
            frame[name] = frame[name].map(_without_rows)
        return frame
    return given


def _without_int128(frame: Any) -> Any:
    """Arrow has no such type. Polars' 128-bit integers become 64-bit ones where they fit, and else text."""
    if not hasattr(frame, "with_columns"):
        return frame
    import polars

    for name, kind in frame.schema.items():
        if "Int128" not in str(kind):
            continue
        values = frame[name]
        is_list = isinstance(kind, polars.List | polars.Array)
        if "Struct" in str(kind):
            raise InputError(
                f"{name!r} holds 128-bit integers inside objects. Cast those to Int64 or String."
            )
        try:
            values = values.cast(polars.List(polars.Int64) if is_list else polars.Int64)
        except polars.exceptions.PolarsError:
            values = values.cast(polars.List(polars.String) if is_list else polars.String)
        frame = frame.with_columns(values)
    return frame


def _without_rows(cell: Any) -> Any:
    """Spark's structs are tuples, which would lose the names of their fields."""
    if isinstance(cell, list):
        return [_without_rows(value) for value in cell]
    return cell.asDict(recursive=True) if hasattr(cell, "asDict") else cell


def _open_source(source: Source, options: ReadOptions, known: frozenset[str], ragged: bool) -> Table:
    """Open a file or a folder as one table."""
    files = source.table_files()
    open_file = partial(_open_file, known=known, ragged=ragged)
    if not files:
        inside = source.folders()
        hint = f"Name one of its folders, such as {inside[0]}" if inside else "Check the path"
        raise InputError(f"{source} holds no table. {hint}.")
    if len(files) > 1 and not all(file.is_part or file.head(4) == _PARQUET for file in files):
        raise InputError(f"{source} holds {len(files)} files. Name the one to read, such as {files[0]}.")
    if unread := source.unread_folders():
        raise InputError(
            f"{source} holds both files and the folder {unread[0]}, which is no partition. Move its files up, "
            "name it like key=value, or name the one file or folder to read."
        )
    return joined_files(files, str(source), options, open_file)


def _open_file(source: Source, options: ReadOptions, known: frozenset[str], ragged: bool) -> Table:
    if source.is_workbook:
        return _open_text(source, replace(options, separator=",", quotes=True), known, ragged)
    if source.head(4) == _PARQUET:
        return ParquetTable(source, options)
    if kind := json_kind(source):
        if kind == "{":
            return JsonLinesTable(source, options)
        notes: list[Note] = []
        table = FrameTable(read_json_array(source, options.encoding, notes.append), str(source), options)
        table.notes += notes
        table.keeps_types = False  # many exports quote every number
        return table
    return _open_text(source, options, known, ragged)


def _open_text(source: Source, options: ReadOptions, known: frozenset[str], ragged: bool) -> Table:
    """Open a text file as JSON lines or as a delimited table."""
    sample = next(text_blocks(source, options.encoding, lambda _: None, size=1 << 18), None)
    if sample is None:
        raise InputError(f"{source} is empty. Export it again.")
    if len(re.findall(rb"[\x00\x02-\x08\x0e-\x19]", head := sample.data[:4096])) > 2 + len(head) / 20:
        raise InputError(f"{source} is not a table. Give CSV, TSV, Parquet, JSON lines or a workbook.")
    if sample.data.lstrip()[:14].lower().startswith((b"<!doctype", b"<html", b"<?xml")):
        raise InputError(f"{source} is a web page or XML, not a table. Download or export it again.")
    if sample.data.startswith(b"version https://git-lfs"):
        raise InputError(f"{source} is only a Git LFS pointer. Run `git lfs pull` to get the data.")
    if re.match(rb"\s*\[?\{u?'", sample.data):
        raise InputError(
            f"{source} holds Python dicts, which are not JSON. Write each line again, as with "
            "json.dumps(ast.literal_eval(line))."
        )
    table = DelimitedTable(source, sample, options, known, ragged)
    if not table.has_header:
        for (file_name, separator), names in _MOVIELENS.items():
            named = file_name == source.file_name and (separator == "|" or len(names) == len(table.names))
            if named or (
                names == _RATINGS and separator == table.separator == "::" and len(table.names) == 4
            ):
                separator = separator if separator.encode() in sample.data else str(table.separator)
                options = replace(options, header=names, separator=options.separator or separator)
                return DelimitedTable(source, sample, options, known, ragged)
    return table
