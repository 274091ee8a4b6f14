"""Turning a stream of events, two tables and vectors into the files of a cache entry, in bounded memory."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.data.codes import Ids
from evalrs.data.schema import Schema
from evalrs.data.tables import USER
from evalrs.errors import InputError
from evalrs.io.files import file_digest
from evalrs.notes import Note, details_of, info

BLOCK = 1 << 20

_INT32 = np.iinfo(np.int32)
_MAX_FLAGS = 1 << 26

ROW_INDEX = ""

_VECTOR_FILES = ("vectors.bin", "vector_codes.bin")


def narrowed(values: np.ndarray) -> np.ndarray:
    """Integers as int32 if they all fit, else as int64. Other values as they are."""
    if values.dtype.kind not in "iu" or values.dtype == np.int32:
        return values
    low, high = (int(values.min()), int(values.max())) if len(values) else (0, 0)
    if low >= _INT32.min and high <= _INT32.max:
        return values.astype(np.int32)
    return values.astype(np.int64, copy=False) if high < 1 << 63 else values


class Spool:
    """A file of raw values. Its type widens when a batch needs that."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.dtype = np.dtype(np.int32)
        self.length = 0

    def append(self, values: np.ndarray) -> None:
        values = narrowed(values)
        dtype = np.promote_types(self.dtype, values.dtype) if self.length else values.dtype
        if self.length and dtype != self.dtype:
            self.rewrite(lambda block: block.astype(dtype))
        self.dtype = dtype
        with self.path.open("ab") as file:
            file.write(np.ascontiguousarray(values, dtype).view(np.uint8).data)
        self.length += len(values)

    def blocks(self) -> Iterator[np.ndarray]:
        with self.path.open("rb") as file:
            while block := file.read(BLOCK * self.dtype.itemsize):
                yield np.frombuffer(block, self.dtype)

    def rewrite(self, change: Callable[[np.ndarray], np.ndarray]) -> None:
        scratch = self.path.with_suffix(".new")
        dtype = self.dtype
        with scratch.open("wb") as file:
            for block in map(change, self.blocks()):
                file.write(block.view(np.uint8).data)
                dtype = block.dtype
        scratch.replace(self.path)
        self.dtype = dtype


class IdSpool(Spool):
    """Ids, all integers or all text, which become codes once every id is known."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._texts: dict[str, int] = {}

    def append(self, values: np.ndarray) -> None:
        if values.dtype.kind in "OU":
            codes, distinct = pd.factorize(values)
            numbers = [self._texts.setdefault(text, len(self._texts)) for text in distinct]
            values = np.array([*numbers, -1], np.int32)[codes]  # a missing text has the code -1
        super().append(values)

    def distinct(self) -> np.ndarray:
        if self._texts:
            return np.array(list(self._texts), dtype=object)
        seen = np.zeros(_MAX_FLAGS, bool)  # untouched pages take no memory
        top = 0
        others = [np.empty(0, self.dtype)]
        for block in self.blocks():
            if block.min() >= 0 and (high := int(block.max())) < _MAX_FLAGS:
                seen[block] = True
                top = max(top, high)
                continue
            others.append(pd.unique(block))
            if sum(map(len, others)) > 2 * len(others[0]):
                others = [pd.unique(np.concatenate(others))]
        return pd.unique(np.concatenate([np.flatnonzero(seen[: top + 1]).astype(self.dtype), *others]))

    def encode(self, ids: Ids) -> None:
        """Replace each id by its code in `ids`."""
        if self._texts:
            self.rewrite(np.append(ids.codes(self.distinct()), np.int32(-1)).take)
        else:
            self.rewrite(ids.codes)


@dataclass(frozen=True, kw_only=True)
class SourceContent:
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
    notes: list[Note] = field(default_factory=list)
    reading: tuple[str, ...] = ()
    schemas: tuple[Schema, ...] = ()

    @property
    def about(self) -> dict[str, Any]:
        """What `Tables` keeps of the source, beside the converted entry."""
        return {
            "synthetic": self.synthetic,
            "notes": self.notes,
            "note_details": details_of(self.notes),
            "reading": self.reading,
            "schemas": [asdict(schema) for schema in self.schemas],
        }


def convert(content: SourceContent, folder: Path, *, name: str) -> dict[str, Any]:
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
        "tables": [[_described(f) for f in t.schema] for t in (content.users, content.items) if t],
        "known_digests": digests,
    }


def _described(column: pa.Field) -> str:
    return f"{column.name}: {column.type}{column.metadata or ''}"


def _finish_column(spool: Spool, ids: Ids | None) -> list[str]:
    if ids is not None and isinstance(spool, IdSpool):
        spool.encode(ids)
    return [spool.dtype.str, file_digest(spool.path)]


def _spool_events(content: SourceContent, folder: Path) -> dict[str, Spool]:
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


def _ids(spool: IdSpool, content: SourceContent, column: str) -> Ids:
    """Return the distinct users or items of the events and their side table."""
    known = [spool.distinct()]
    table = {USER: content.users, content.item: content.items}.get(column)
    if table is not None and (absent := (Ids.of(table.column(0).to_numpy()).codes(known[0]) < 0).sum()):
        content.notes.append(
            info(
                "ids_without_row",
                f"{absent:,} of the {len(known[0]):,} values of {column} in the events have no row in their "
                "table, so all that it would say of them counts as missing.",
            )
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
    """Hash a column by its values, whatever its storage type."""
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
