"""The bytes of a table: a file, a member of a zip, or an upload; compressed or not."""

import bz2
import gzip
import io
import lzma
import os
import re
import stat
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, Any, TypeVar

from evalrs.errors import InputError
from evalrs.io.archive import is_clutter
from evalrs.io.files import StrPath
from evalrs.io.table_logs import DELTA_LOG, SPARK_LOG, has_log, logged_files, refuse_versioned_files
from evalrs.io.workbook import OLD_EXCEL, is_workbook, sheet_as_csv

MAX_BYTES = 256 << 30
MAX_IN_MEMORY = 1 << 30  # for what cannot be streamed: a pipe, a JSON array

_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_COMPRESSED: dict[tuple[bytes, ...], Any] = {
    (b"\x1f\x8b",): gzip.open,
    tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)): bz2.open,
    (b"\xfd7zXZ\x00",): lzma.open,
}
_DAMAGED = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, NotImplementedError)
_NOT_TABLES = (".md", ".html", ".crc", "_$folder$", "._copying_")
_PARTITION = re.compile(r"[^=]+=.*")
# As Spark, Dask, Hive and Athena name the files of one table.
_PART_FILE = re.compile(r"part[-_.]?(?:[mr]-)?\d.*|\d+\.part|\d{6,}_\d.*")

Part = TypeVar("Part")


@dataclass(frozen=True)
class Source:
    """Can be opened any number of times. With `content`, `path` is only the name that messages use."""

    path: Path
    member: str | None = None
    content: bytes | None = field(default=None, repr=False)
    limit: int = MAX_BYTES  # after unpacking
    label: str = ""  # what messages call it, if not by its path
    root: Path | None = field(default=None, compare=False)  # the path that was named, at or above this one

    @classmethod
    def of(cls, path: StrPath, *, limit: int = MAX_BYTES) -> "Source":
        """The file at `path`. A zip's member or a workbook's sheet is named as if in a folder: `data.zip/a.csv`."""
        path = Path(os.path.expanduser(path))
        try:
            archive = next((parent for parent in path.parents if parent.is_file()), None)
            if archive is not None and (zipfile.is_zipfile(archive) or cls(archive).is_workbook):
                return cls(archive, path.relative_to(archive).as_posix(), limit=limit, root=path)
            if stat.S_ISFIFO(path.stat().st_mode):
                with path.open("rb") as pipe:
                    return cls(path, content=_at_most(pipe, min(limit, MAX_IN_MEMORY), path), limit=limit)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"Cannot read {path}: {reason}. Check the path.") from error
        if path.is_dir():
            refuse_versioned_files(path)
        return cls(path, limit=limit, root=path)

    def __str__(self) -> str:
        return self.label or (str(self.path) if self.member is None else f"{self.path}/{self.member}")

    @property
    def file_name(self) -> str:
        """Return the file's name in lower case, without the suffix of any compression."""
        name = PurePosixPath(self.member or self.path.name).name.lower()
        return name.removesuffix(".gz").removesuffix(".bz2").removesuffix(".xz").removesuffix(".zip")

    @property
    def short_name(self) -> str:
        """Return the name without the folders above it, since results are shared."""
        return Path(os.path.abspath(str(self))).name

    @property
    def partitions(self) -> list[str]:
        """The folders named key=value between the path that was named and this file."""
        above = (self.path / (self.member or "")).parts[len((self.root or self.path).parts) : -1]
        return list(filter(_PARTITION.fullmatch, above))

    @property
    def is_part(self) -> bool:
        """Whether its name or its place shows that other files hold more rows of its table."""
        return bool(_PART_FILE.fullmatch(self.file_name) or self.partitions)

    def parts(self) -> list["Source"] | None:
        """The files of a folder or zip, without hidden files, read-me's and empty parts. None for a plain file."""
        if self._is_folder and has_log(self.path):
            return [replace(self, path=path, root=self.root or self.path) for path in logged_files(self.path)]
        if self._is_folder:
            files: list[Source] | None = [file for file in self._entries() if file.path.is_file()]
        else:
            files = self._members()
        return files and [file for file in files if not file._is_empty_part]

    def folders(self, *, partitions: bool = False) -> list["Source"]:
        """The folders inside that may each hold a table; or else those named key=value."""
        if self._is_folder and has_log(self.path):
            return []
        if self._is_folder:
            inside = [entry for entry in self._entries() if entry.path.is_dir()]
        else:
            above = (PurePosixPath(str(file.member)).parents[:-1] for file in self._members() or ())
            inside = [replace(self, member=str(path)) for path in sorted(set().union(*above))]
            inside = [folder for folder in inside if not f"{self.member}/".startswith(f"{folder.member}/")]
        return [folder for folder in inside if bool(_PARTITION.fullmatch(folder.file_name)) == partitions]

    def table_files(self) -> list["Source"]:
        """The file itself; or `parts`, and then the files of the partitions, in their order."""
        files = self.parts()
        if files is not None and self._is_folder:
            files += [file for folder in self.folders(partitions=True) for file in folder.table_files()]
        return [self] if files is None else sorted(files, key=_partition_order)

    def unread_folders(self) -> list["Source"]:
        """The folders that hold files, and that `table_files` passes over since they are no partitions."""
        if not self._is_folder:
            return []
        plain = [folder for folder in self.folders() if folder.table_files() or folder.unread_folders()]
        return plain + [
            inner for folder in self.folders(partitions=True) for inner in folder.unread_folders()
        ]

    @cached_property
    def is_workbook(self) -> bool:
        if self._is_folder:
            return False
        with self._explaining(), self._outer() as file:
            start = file.read(4)
            return start == OLD_EXCEL or (start in _ZIP and is_workbook(zipfile.ZipFile(file).namelist()))

    @cached_property
    def _sheet(self) -> bytes:
        limit = min(self.limit, MAX_IN_MEMORY)
        with self._outer() as file:
            members = zipfile.ZipFile(file).infolist() if zipfile.is_zipfile(file) else []
            if sum(member.file_size for member in members) > limit:
                raise _too_large(self, limit)
            file.seek(0)
            return sheet_as_csv(_at_most(file, limit, self), str(self.path), self.member)

    @property
    def _is_empty_part(self) -> bool:
        """A task with no rows leaves one. An empty Parquet file, though, is damaged."""
        return self.is_part and not self.file_name.endswith(".parquet") and not self.head(1)

    @property
    def _is_folder(self) -> bool:
        return self.member is None and self.content is None and self.path.is_dir()

    def _entries(self) -> list["Source"]:
        with self._explaining():
            paths = sorted(
                path for path in self.path.iterdir() if _is_data(path.name, is_folder=path.is_dir())
            )
        return [replace(self, path=path, root=self.root or self.path) for path in paths]

    def _members(self) -> list["Source"] | None:
        with self._explaining(), self._outer() as file:
            if not file.read(4).startswith(_ZIP) or self.is_workbook:
                return None
            names = sorted(zipfile.ZipFile(file).namelist())
        if self.member is not None:
            names = [name for name in names if name.startswith(f"{self.member}/")]
            if not names:
                return None
        if any({DELTA_LOG, SPARK_LOG} & set(name.split("/")) for name in names):
            raise InputError(
                f"{self} holds a Delta or Spark table, whose log is read only in a folder. Unpack it."
            )
        return [replace(self, member=name) for name in names if _is_data(name)]

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the content as a stream of bytes, decompressed."""
        with self._explaining(), ExitStack() as stack:
            file = stack.enter_context(self._outer())
            if self.is_workbook:
                file = io.BytesIO(self._sheet)
            elif self.member is not None:
                file = stack.enter_context(self._open_member(zipfile.ZipFile(file), self.member))
            elif file.seek(0, os.SEEK_END) > self.limit:
                raise _too_large(self, self.limit)
            file.seek(0)
            start = file.read(10)
            file.seek(0)
            for marks, decompress in _COMPRESSED.items():
                if start.startswith(marks):
                    file = stack.enter_context(decompress(file))
            yield file

    def blocks(self, size: int) -> Iterator[bytes]:
        total = 0
        with self.open() as file:
            while block := file.read(size):
                if (total := total + len(block)) > self.limit:
                    raise _too_large(self, self.limit)
                yield block

    def head(self, size: int) -> bytes:
        with self.open() as file:
            return file.read(size)

    def whole(self) -> bytes:
        with self.open() as file:
            return _at_most(file, min(self.limit, MAX_IN_MEMORY), self)

    def _outer(self) -> IO[bytes]:
        return self.path.open("rb") if self.content is None else io.BytesIO(self.content)

    def _open_member(self, archive: zipfile.ZipFile, member: str) -> IO[bytes]:
        if member not in archive.namelist():
            raise InputError(f"{self.path} holds no {member}. Name one of {archive.namelist()[:10]}.")
        info = archive.getinfo(member)
        if info.flag_bits & 1:
            raise InputError(f"{self} needs a password. Unpack it first.")
        if info.file_size > self.limit:
            raise _too_large(self, self.limit)
        return archive.open(info)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGED as error:
            if reason := getattr(error, "strerror", None):
                raise InputError(f"Cannot read {self}: {reason}. Check the path.") from error
            raise InputError(f"{self} is damaged or cut short ({error}). Copy or export it again.") from error


def _is_data(name: str, *, is_folder: bool = False) -> bool:
    """Return whether a path is neither hidden, nor a document, nor what a job leaves beside its output."""
    last = name.rpartition("/")[2].lower()
    if not last or last.startswith((".", "~$")) or is_clutter(name) or "_temporary" in name.split("/"):
        return False
    if is_folder and _PARTITION.fullmatch(last):  # such as site=shop.md or _dt=1
        return True
    return not last.startswith(("_", "readme", "license", "licence")) and not last.endswith(_NOT_TABLES)


def _partition_order(file: Source) -> list[object]:
    """day=2 before day=10."""
    pieces = re.split(r"([0-9]+)", "/".join(file.partitions))
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]


def _at_most(file: IO[bytes], limit: int, name: object) -> bytes:
    content = io.BytesIO()
    while block := file.read(1 << 20):
        content.write(block)
        if content.tell() > limit:
            raise _too_large(name, limit)
    return content.getvalue()


def _too_large(name: object, limit: int) -> InputError:
    size = f"{limit / 2**30:g} GiB" if limit >= 2**30 else f"{limit / 2**20:g} MiB"
    return InputError(f"{name} is over the limit of {size}, unpacked. Check the file, or use a sample of it.")


def read_ahead(parts: Iterable[Part]) -> Iterator[Part]:
    """Yield `parts`, making the next one on a thread while this one is used. No part may be None."""
    source = iter(parts)
    thread = ThreadPoolExecutor(1)
    try:
        following = thread.submit(next, source, None)
        while (part := following.result()) is not None:
            following = thread.submit(next, source, None)
            yield part
    finally:
        # The garbage collector may end this on any thread, even one that holds a lock that a join needs.
        thread.shutdown(wait=False)
