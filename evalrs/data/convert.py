"""Turning a stream of events, two tables and vectors into the files of a cache entry."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.data.columns import USER
from evalrs.data.ids import Ids
from evalrs.data.spool import BLOCK, IdSpool, Spool, narrowed
from evalrs.errors import InputError
from evalrs.files import file_digest

ROW_INDEX = ""

_VECTOR_FILES = ("vectors.bin", "vector_codes.bin")


@dataclass(frozen=True, kw_only=True)
class Content:
    """What a source holds. `events` is read once; the column `ROW_INDEX` of a batch is optional.

    Text is an array of objects. `users` and `items` have their id in the first column. `vectors` is the ids
    and a matrix with a row for each. `notes` is read last, so the stream may add to it.
    """

    events: Iterable[Mapping[str, np.ndarray]]
    item: str
    users: pa.Table | None = None
    items: pa.Table | None = None
    vectors: tuple[np.ndarray, np.ndarray] | None = None
    synthetic: bool = False
    notes: list[str] = field(default_factory=list)


def convert(content: Content, folder: Path, *, name: str) -> dict[str, Any]:
    """Write `content` into `folder`, and return what is needed to read it back."""
    spools = _spool_events(content, folder)
    if not spools:
        raise InputError(f"{name} has no events. Check that it is the right file, and that it is whole.")
    if (index := spools.get(ROW_INDEX)) and _counts_from_zero(index):
        spools.pop(ROW_INDEX).path.unlink()
    tables = {
        part: table
        for part, table in (("users", content.users), ("items", content.items))
        if table is not None
    }
    coded = {column: spool for column, spool in spools.items() if isinstance(spool, IdSpool)}
    with ThreadPoolExecutor(2) as threads:  # hashing and file work leave the interpreter free
        jobs: dict[str, Future[Any]] = {
            f"events:{column}": threads.submit(_finish_column, spool, None)
            for column, spool in spools.items()
            if column not in coded
        }
        for part, table in tables.items():
            jobs[part] = threads.submit(_write_table, table, folder / f"{part}.arrow")
        ids = {column: _ids(spool, content, column) for column, spool in coded.items()}
        for column, known in ids.items():
            jobs[f"events:{column}"] = threads.submit(_finish_column, spools[column], known)
            path = spools[column].path.with_suffix(".ids")
            jobs[f"ids:{column}"] = threads.submit(_write_table, pa.table({"id": known.values}), path)
        if content.vectors:
            jobs["vectors"] = threads.submit(
                _write_vectors, *content.vectors, Ids(ids[content.item].values), folder
            )
        parts = {part: job.result() for part, job in jobs.items()}
    columns = {
        column: {"file": spool.path.name, "dtype": spool.dtype.str} for column, spool in spools.items()
    }
    digests = {spool.path.name: parts[f"events:{column}"][1] for column, spool in spools.items()}
    digests.update(zip(_VECTOR_FILES, parts.get("vectors", ()), strict=False))
    return {
        "content_hash": hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest(),
        "item": content.item,
        "columns": columns,
        "tables": [[f"{f.name}: {f.type}" for f in t.schema] for t in (content.users, content.items) if t],
        "known_digests": digests,
    }


def _finish_column(spool: Spool, ids: Ids | None) -> list[str]:
    if ids is not None and isinstance(spool, IdSpool):
        spool.encode(ids)
    return [spool.dtype.str, file_digest(spool.path)]


def _spool_events(content: Content, folder: Path) -> dict[str, Spool]:
    spools: dict[str, Spool] = {}
    for batch in content.events:
        if not len(batch[USER]):
            continue
        for number, (column, values) in enumerate(batch.items()):
            if column not in spools:
                coded = column in (USER, content.item) or values.dtype.kind in "OU"
                spools[column] = (IdSpool if coded else Spool)(folder / f"column{number}.bin")
            spools[column].append(values)
    return spools


def _counts_from_zero(index: Spool) -> bool:
    return all(
        np.array_equal(block, np.arange(len(block)) + number * BLOCK)
        for number, block in enumerate(index.blocks())
    )


def _ids(spool: IdSpool, content: Content, column: str) -> Ids:
    known = [spool.distinct()]
    table = {USER: content.users, content.item: content.items}.get(column)
    if table is not None and (absent := (Ids.of(table.column(0).to_numpy()).codes(known[0]) < 0).sum()):
        content.notes.append(
            f"{absent:,} of the {len(known[0]):,} values of {column} in the events have no row in their "
            "table, so all that it would say of them counts as missing."
        )
    if column == content.item and content.items is not None:
        known.append(content.items.column(0).to_numpy())
    if column == content.item and content.vectors:
        known.append(content.vectors[0])
    return Ids(narrowed(Ids.of(*known).values))


def _write_vectors(keys: np.ndarray, matrix: np.ndarray, ids: Ids, folder: Path) -> list[object]:
    codes = ids.codes(keys)
    order = np.argsort(codes, kind="stable")
    with (folder / "vectors.bin").open("wb") as file:
        for start in range(0, len(order), 1 << 16):
            file.write(matrix[order[start : start + (1 << 16)]].astype("<f4", order="C").data)
    (folder / "vector_codes.bin").write_bytes(codes[order].astype("<i4").tobytes())
    return [file_digest(folder / name) for name in _VECTOR_FILES]


def _write_table(table: pa.Table, path: Path) -> dict[str, str]:
    """Returns a digest of each column's values, since the bytes of the file depend on the library."""
    with path.open("wb") as file, pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table)
    return {name: _column_digest(table.column(name)) for name in table.column_names}


def _column_digest(column: pa.ChunkedArray) -> str:
    digest = hashlib.sha256(pc.is_null(column, nan_is_null=True).to_numpy().tobytes())
    present = column.filter(pc.invert(pc.is_null(column, nan_is_null=True)))
    if not len(present):
        return digest.hexdigest()
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        values = present.to_numpy()
        whole = values.dtype.kind != "f" or ((np.abs(values) < 2**53) & (values == np.floor(values))).all()
        digest.update(
            b"i" + values.astype("<i8").tobytes() if whole else b"f" + values.astype("<f8").tobytes()
        )
        return digest.hexdigest()
    text = pa.concat_arrays(present.cast(pa.large_string()).chunks)
    offsets = np.frombuffer(text.buffers()[1], np.int64)[text.offset : text.offset + len(text) + 1]
    digest.update(b"s" + np.diff(offsets).astype("<i8").tobytes())
    digest.update(memoryview(text.buffers()[2] or b"")[offsets[0] : offsets[-1]])
    return digest.hexdigest()
