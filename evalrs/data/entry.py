"""One converted dataset on disk: sealing it, telling whether it is whole, and mapping it."""

import os
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from evalrs.data.codes import Ids
from evalrs.data.convert import ROW_INDEX
from evalrs.data.schema import Schema
from evalrs.data.sequences import marks_of
from evalrs.data.tables import USER, ItemVectors, Tables, release
from evalrs.io.files import file_digest, read_record, write_record
from evalrs.notes import restored

FORMAT = 1
MANIFEST = "manifest.json"


def seal(folder: Path, description: dict[str, Any]) -> None:
    """Flush the files, and record what they are."""
    digests = description.pop("known_digests", {})
    # Dated back, so that a write shows even within the same tick of the file system's clock.
    sealed = (int(time.time()) - 4) * 10**9

    def seal_file(path: Path) -> tuple[str, list[object]]:
        with path.open("rb+") as file:
            os.fsync(file.fileno())
        os.utime(path, ns=(sealed, sealed))
        status = path.stat()
        return path.name, [status.st_size, status.st_mtime_ns, digests.get(path.name) or file_digest(path)]

    with ThreadPoolExecutor(4) as threads:  # most of them wait for the disk
        files = dict(threads.map(seal_file, sorted(folder.iterdir())))
    write_record(folder / MANIFEST, {**description, "files": files})


def whole_manifest(folder: Path) -> dict[str, Any] | None:
    """The entry's manifest, unless a file is missing or changed. Only a file with a new date is read."""
    manifest = read_record(folder / MANIFEST)
    if manifest is None:
        return None
    try:
        for name, (size, modified, digest) in manifest["files"].items():
            status = (folder / name).stat()
            if status.st_size != size or (
                status.st_mtime_ns != modified and file_digest(folder / name) != digest
            ):
                return None
    except OSError:
        return None
    return manifest


def open_entry(folder: Path, about: Mapping[str, Any], *, name: str) -> Tables | None:
    """The entry as memory-mapped tables; None if it is not whole. `about` is `Content.about`, of any release."""
    manifest = whole_manifest(folder)
    if manifest is None:
        return None
    arrays = {}
    ids = {}
    for column, stored in manifest["columns"].items():
        path = folder / stored["file"]
        arrays[column] = _mapped(path, stored["dtype"])
        if path.with_suffix(".ids").name in manifest["files"]:
            ids[column] = _read_table(path.with_suffix(".ids")).column(0).to_numpy()
            ids[column].flags.writeable = False
    item = manifest["item"]
    files = manifest["files"]
    row_index = arrays.pop(ROW_INDEX, None)
    values = {
        column: _texts(ids[column], array) if column in ids else array
        for column, array in arrays.items()
        if column not in (USER, item)
    }
    return Tables(
        column_names=tuple(arrays),
        user_ids=Ids(ids[USER]),
        item_ids=Ids(ids[item]),
        user_codes=arrays[USER],
        item_codes=arrays[item],
        values=values,
        row_index=row_index,
        content_hash=manifest["content_hash"],
        name=name,
        synthetic=about["synthetic"],
        load_users=partial(_load_frame, folder / "users.arrow") if "users.arrow" in files else None,
        load_items=partial(_load_frame, folder / "items.arrow") if "items.arrow" in files else None,
        load_vectors=partial(_load_vectors, folder, len(ids[item])) if "vectors.bin" in files else None,
        sequences={
            side: marks_of(pa.ipc.open_file(pa.memory_map(str(folder / f"{side}.arrow"))).schema)
            for side in ("users", "items")
            if f"{side}.arrow" in files
        },
        trains_vectors="vectors.bin" not in files,
        folder=folder,
        notes=tuple(restored(about["notes"], about.get("note_details", {}))),
        reading=tuple(about.get("reading", ())),
        schemas=tuple(Schema(**schema) for schema in about.get("schemas", ())),
    )


def stored_vectors(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """The item codes, and the matrix that has a row for each."""
    codes = _mapped(folder / "vector_codes.bin", "<i4")
    return codes, _mapped(folder / "vectors.bin", "<f4").reshape(len(codes), -1)


def _mapped(path: Path, dtype: str) -> np.ndarray:
    return np.asarray(np.memmap(path, dtype=dtype, mode="r"))


def _texts(distinct: np.ndarray, codes: np.ndarray) -> np.ndarray:
    texts = np.append(distinct.astype(object), np.nan).take(codes)
    texts.flags.writeable = False
    return texts


def _read_table(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


def _load_frame(path: Path) -> pd.DataFrame:
    table = _read_table(path)
    frame = table.to_pandas(use_threads=False)
    for name in table.column_names:
        if frame[name].dtype == object and table.column(name).null_count:
            frame[name] = frame[name].where(frame[name].notna(), np.nan)  # Arrow gives None, read_csv NaN
    return frame.set_index(table.column_names[0])


def _load_vectors(folder: Path, n_items: int) -> ItemVectors:
    codes, matrix = stored_vectors(folder)
    vectors = ItemVectors.of(matrix, codes, n_items)
    release(matrix)
    return vectors
