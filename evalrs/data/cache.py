"""The cache: entries named by their content, and for each source a record of the entry that it became."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs
import pyarrow as pa

from evalrs.data.convert import SourceContent, convert
from evalrs.data.entry import FORMAT, open_entry, seal, whole_manifest
from evalrs.data.tables import Tables
from evalrs.errors import InputError
from evalrs.io.files import StrPath, explained, read_record, write_record
from evalrs.io.wording import say

# A run that started before its source changed may still be reading the old entry.
_KEEP_UNUSED_SECONDS = 2 * 24 * 3600


def cache_directory() -> Path:
    """Return `EVALRS_CACHE`, or else the user's cache folder for the app name `evalrs`."""
    named = os.environ.get("EVALRS_CACHE", "").strip()
    return _pinned(os.path.expanduser(named or platformdirs.user_cache_dir("evalrs")))


@cache
def _pinned(folder: str) -> Path:
    """A relative one stays where it first was, though a model may change the working folder."""
    return Path(os.path.abspath(folder))


def cache_path(*parts: str) -> Path:
    return cache_directory().joinpath(f"v{FORMAT}", *parts)


def stamp_of(paths: Iterable[StrPath]) -> str:
    """Changes whenever one of the files does, even if its size and date are put back."""
    stamps = []
    for path in paths:
        with explained(f"read {path}", "Check the path."):
            status = os.stat(path)
        stamps.append((os.fspath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return ascii(stamps)


def cached(key: str, stamp: str, content: Callable[[], SourceContent], *, name: str) -> Tables:
    """The tables of the source `key`, converted from `content()` unless that was done at this `stamp`."""
    slot = Slot(key, name=name)
    if tables := slot.open(stamp):
        return tables
    with slot.locked():
        tables = slot.open(stamp) or slot.fill(content(), stamp)
    pa.default_memory_pool().release_unused()  # or the run's peak would include the conversion's
    return tables


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Hold a lock that ends with its process, and explain any failure to write the cache."""
    import filelock

    with explained(
        f"write to the cache {cache_directory()}", "Free some space, or set EVALRS_CACHE to another folder."
    ):
        cache_path("locks").mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(cache_path("locks", f"{name}.lock"))
        try:
            lock.acquire(timeout=2)
        except filelock.Timeout:
            say("Waiting for another process that is preparing this data.")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()


@contextmanager
def scratch_folder(name: str) -> Iterator[Path]:
    """An empty folder for the holder of the lock `name`. What a killed process left there is removed."""
    folder = cache_path("scratch", name)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


class Slot:
    """The place of one source in the cache."""

    def __init__(self, key: str, *, name: str) -> None:
        self.id = hashlib.sha256(ascii(key).encode()).hexdigest()[:24]
        self.name = name
        self._path = cache_path("sources", f"{self.id}.json")

    def locked(self) -> Any:
        return locked(self.id)

    def open(self, stamp: str | None = None) -> Tables | None:
        """The cached tables, if they are whole and were made at `stamp` (at any, if it is None)."""
        record = read_record(self._path)
        if record is None or stamp not in (None, record["stamp"]):
            return None
        return open_entry(cache_path("entries", record["entry"]), record, name=self.name)

    def fill(self, content: SourceContent, stamp: str) -> Tables:
        """Convert `content`, with the lock held. Until that has succeeded, the old entry stays in use."""
        with scratch_folder(self.id) as scratch:
            description = convert(content, scratch, name=self.name)
            entry = _entry_name(description)
            seal(scratch, description)
            with locked("entries"):
                _publish(scratch, cache_path("entries", entry))
                self._point_to(entry, stamp, content)
                _prune()
        tables = self.open(stamp)
        if tables is None:
            raise InputError(f"The cache {cache_directory()} changed while it was being written. Try again.")
        return tables

    def _point_to(self, entry: str, stamp: str, content: SourceContent) -> None:
        if (old := read_record(self._path)) and (folder := cache_path("entries", old["entry"])).is_dir():
            os.utime(folder)  # starts its time as an unused entry
        write_record(self._path, {"name": self.name, "stamp": stamp, "entry": entry, **content.about})


def _entry_name(description: dict[str, Any]) -> str:
    # The content hash ignores the order of the columns, which an entry keeps.
    order = hashlib.sha256(ascii([list(description["columns"]), description["tables"]]).encode()).hexdigest()
    return f"{description['content_hash'][:24]}-{order[:6]}"


def _publish(scratch: Path, folder: Path) -> None:
    if whole_manifest(folder) is None:
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.mkdir(exist_ok=True)
        scratch.rename(folder)


def _prune() -> None:
    records = map(read_record, cache_path("sources").glob("*.json"))
    used = {record["entry"] for record in records if record}
    for folder in cache_path("entries").iterdir():
        if folder.name not in used and time.time() - folder.stat().st_mtime > _KEEP_UNUSED_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)
            for files in cache_path("files").glob(f"{folder.name}*"):
                shutil.rmtree(files, ignore_errors=True)
