"""Reading the challenge's files from a folder or a zip."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evalrs.data.archive import Archive
from evalrs.data.cache import scratch_folder
from evalrs.data.convert import Content
from evalrs.data.layout import (
    EVENTS,
    SYNTHETIC_MARKER,
    TRACKS,
    USERS,
    VECTORS,
    Folder,
    dataset_folder,
    table_name,
)
from evalrs.data.layout_tables import TRACK_COLUMNS, USER_COLUMNS, read_events, read_side_table
from evalrs.data.progress import say
from evalrs.data.read_ahead import read_ahead
from evalrs.data.table.source import Source
from evalrs.data.word_vectors import read_word_vectors

_SLOW_FROM_BYTES = 100 << 20


@dataclass(frozen=True)
class _File(Source):
    """Is called `label` in messages, wherever it lies, and is unpacked while it is parsed."""

    label: str = ""

    def __str__(self) -> str:
        return self.label

    def blocks(self, size: int) -> Iterator[bytes]:
        return read_ahead(super().blocks(size))


def read_layout(files: Folder | Archive) -> Content:
    """Read the tables and the vectors, and open the events as a stream."""
    folder, notes = dataset_folder(files), list[str]()
    events, tracks, users = (table_name(files, folder, stem, notes) for stem in (EVENTS, TRACKS, USERS))
    if files.size(events) >= _SLOW_FROM_BYTES:
        say(f"Converting {files.name} into the cache. This is done once.")
    vectors, on_tracks = None, list[str]()
    with ThreadPoolExecutor(1) as thread:
        track_table = thread.submit(read_side_table, _source(files, tracks), TRACK_COLUMNS, on_tracks)
        user_table = read_side_table(_source(files, users), USER_COLUMNS, notes)
        if (name := folder + VECTORS) in files.names:
            vectors = read_word_vectors(lambda suffix: files.open(name + suffix), name=_label(files, name))
    notes += on_tracks
    if name not in files.names:
        notes.append(f"The data has no {VECTORS}, so track vectors are trained on each fold's train rows.")
    return Content(
        events=_events(files, events, notes),
        item="track_id",
        users=user_table,
        items=track_table.result(),
        vectors=vectors,
        synthetic=folder + SYNTHETIC_MARKER in files.names,
        notes=notes,
    )


def _events(files: Folder | Archive, name: str, notes: list[str]) -> Iterator[dict[str, np.ndarray]]:
    if isinstance(files, Folder) or not name.lower().endswith(".parquet"):
        yield from read_ahead(read_events(_source(files, name), notes))
        return
    # Parquet is read from its end, which within a zip would take memory for all of it.
    with scratch_folder(hashlib.sha256(ascii(files.path).encode()).hexdigest()[:24] + "-events") as scratch:
        with files.open(name) as packed, (scratch / "events").open("wb") as file:
            shutil.copyfileobj(packed, file, 1 << 20)
        yield from read_ahead(read_events(_File(scratch / "events", label=_label(files, name)), notes))


def _source(files: Folder | Archive, name: str) -> Source:
    if isinstance(files, Folder):
        return _File(Path(files.name, name), label=_label(files, name))
    return _File(Path(str(files.path)), files.stored_name(name), label=_label(files, name))


def _label(files: Folder | Archive, name: str) -> str:
    return os.path.join(files.name, name)
