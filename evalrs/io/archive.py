"""Reading zip files that somebody else made."""

import io
import os
import posixpath
import re
import shutil
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from evalrs.errors import InputError
from evalrs.io.files import StrPath, atomic_path

_CLUTTER = {"__MACOSX", "__pycache__", ".DS_Store", ".ipynb_checkpoints", "Thumbs.db", "desktop.ini"}
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OSError)

# Small files of repeated text reach any ratio, and do no harm.
_RATIO_APPLIES_FROM = 16 << 20


@dataclass(frozen=True, kw_only=True)
class ArchiveLimits:
    """The most that an archive may hold: unpacked bytes, entries, and unpacked bytes per packed byte."""

    max_bytes: int = 64 << 30
    max_files: int = 10_000
    max_ratio: float = 200


DEFAULT_LIMITS = ArchiveLimits()


class Archive:
    """A zip file whose entries are plain files with harmless names, within `limits`.

    `names` leaves out folders and what file managers add. Folders that wrap all the files are dropped from
    the names, unless `keep_wrapper` is set. Messages call the archive `name`.
    """

    def __init__(
        self,
        file: StrPath | IO[bytes],
        *,
        limits: ArchiveLimits = DEFAULT_LIMITS,
        name: str | None = None,
        keep_wrapper: bool = False,
    ) -> None:
        self.path = os.fspath(file) if isinstance(file, str | os.PathLike) else None
        self.name = name or self.path or "The archive"
        with _reading(self.name):
            self._zip = zipfile.ZipFile(file)
        try:
            self._check_size(limits)
            members = self._list_files()
        except BaseException:
            self.close()
            raise
        self._members = members if keep_wrapper else _unwrapped(members)
        self.names = sorted(self._members)

    def __enter__(self) -> "Archive":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._zip.close()

    def size(self, name: str) -> int:
        return self._member(name).file_size

    def stored_name(self, name: str) -> str:
        """What the zip itself calls the file."""
        return self._member(name).filename

    def open(self, name: str) -> IO[bytes]:
        """A stream of at most `size(name)` bytes, whose checksum is tested at its end."""
        member = self._member(name)
        label = f"{self.name} ({name})"
        with _reading(label):
            return io.BufferedReader(_Member(self._zip.open(member), label))

    def read(self, name: str) -> bytes:
        with self.open(name) as stream:
            return b"".join(iter(lambda: stream.read(1 << 20), b""))

    def unpack(self, folder: StrPath) -> Path:
        """Write the files under `folder`, each whole or not at all. Owners and modes are not kept."""
        root = Path(folder).resolve()
        for name in self.names:
            if not (root / name).parent.resolve().is_relative_to(root):
                raise InputError(f"A link in {folder} leads {name!r} out of it. Unpack into an empty folder.")
        for name in self.names:
            with self.open(name) as stream, atomic_path(root / name) as scratch, scratch.open("wb") as file:
                shutil.copyfileobj(stream, file, 1 << 20)
        return Path(folder)

    def _member(self, name: str) -> zipfile.ZipInfo:
        if name not in self._members:
            raise self._refusal(f"has no file {name!r}", "Add it")
        return self._members[name]

    def _check_size(self, limits: ArchiveLimits) -> None:
        """Refuse a zip that would unpack to more than the limits allow."""
        entries = self._zip.infolist()
        size = sum(entry.file_size for entry in entries)
        if len(entries) > limits.max_files:
            problem = f"has {len(entries):,} entries, over the limit of {limits.max_files:,}"
        elif size > limits.max_bytes:
            problem = (
                f"unpacks to {size / 2**20:,.1f} MiB, over the limit of {limits.max_bytes / 2**20:g} MiB"
            )
        # The entries end where the directory starts. Their own stated sizes could overlap, or lie.
        elif size > max(_RATIO_APPLIES_FROM, limits.max_ratio * self._zip.start_dir):
            problem = f"unpacks to over {limits.max_ratio:g} times its size, which is the limit"
        else:
            return
        raise self._refusal(problem, "Leave out what is not needed")

    def _list_files(self) -> dict[str, zipfile.ZipInfo]:
        members: dict[str, zipfile.ZipInfo] = {}
        for entry in self._zip.infolist():
            path = entry.filename.replace("\\", "/")
            parts = [part for part in path.split("/") if part not in ("", ".")]
            self._check_entry(entry, path, parts)
            if path.endswith("/") or not parts or is_clutter(path):
                continue
            if members.setdefault("/".join(parts), entry) is not entry:
                raise self._refusal(f"holds {path!r} twice", "Keep one")
        return members

    def _check_entry(self, entry: zipfile.ZipInfo, path: str, parts: list[str]) -> None:
        if path.startswith("/") or ".." in parts or any(re.match("[A-Za-z]:", part) for part in parts):
            raise self._refusal(f"holds {path!r}, which points outside it", "Use relative paths")
        if re.search(r"[\x00-\x1f\x7f]", path):
            raise self._refusal(f"holds {path!r}, with a control character in its name", "Rename it")
        if stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR, stat.S_IFIFO):
            # `zip` marks what it read from a pipe as a FIFO; that is still plain content.
            raise self._refusal(f"holds {path!r}, a link or a special file", "Put the file itself there")
        if entry.flag_bits & 1:
            raise self._refusal("is encrypted", "Leave out the password")
        # Python unpacks the other methods with no bound on one read, whatever size the entry states.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise self._refusal(f"packs {path!r} by an unusual method", "Choose the standard one, Deflate")

    def _refusal(self, problem: str, hint: str) -> InputError:
        return InputError(f"{self.name} {problem}. {hint}, and make the zip again.")


def is_clutter(path: str, *, hidden: bool = False) -> bool:
    """Whether a file manager or a tool put this in a folder or a zip. With `hidden`, any name with a dot first."""
    return any(part in _CLUTTER or part.startswith("." if hidden else "._") for part in path.split("/"))


def unpack(
    file: StrPath | IO[bytes],
    folder: StrPath,
    *,
    limits: ArchiveLimits = DEFAULT_LIMITS,
    keep_wrapper: bool = False,
) -> Path:
    """Unpack a zip file under `folder`. An archive that `Archive` refuses writes nothing."""
    with Archive(file, limits=limits, keep_wrapper=keep_wrapper) as archive:
        return archive.unpack(folder)


def _unwrapped(members: dict[str, zipfile.ZipInfo]) -> dict[str, zipfile.ZipInfo]:
    wrapper = posixpath.commonpath([posixpath.dirname(name) for name in members] or [""])
    start = len(wrapper) + 1 if wrapper else 0
    return {name[start:]: entry for name, entry in members.items()}


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from error
    except _DAMAGE as error:
        raise InputError(
            f"{name} is damaged, or is not a zip file ({error}). Make or download it again."
        ) from error


class _Member(io.RawIOBase):
    """A stream over one member of a zip file, which reports damage as bad input."""

    def __init__(self, stream: IO[bytes], label: str) -> None:
        self._stream = stream
        self._label = label

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _reading(self._label):
            block = self._stream.read(len(buffer))
        memoryview(buffer).cast("B")[: len(block)] = block
        return len(block)

    def close(self) -> None:
        self._stream.close()
        super().close()
