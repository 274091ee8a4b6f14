"""Taking a private copy of an entry: a folder, a zip or a git repository."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from evalrs.errors import InputError
from evalrs.executors.children import kill_tree
from evalrs.hosting.sandbox.limits import GIB
from evalrs.io.archive import ArchiveLimits, is_clutter, unpack
from evalrs.io.files import StrPath, file_digest
from evalrs.io.wording import printable, without_passwords

MAX_BYTES = GIB
MAX_FILES = 20_000
CLONE_SECONDS = 600

_GIT_URL = re.compile(r"(https?|ssh|file)://|[\w.-]+@[\w.-]+:", re.IGNORECASE)
# Keys, history, environments and leftovers. None of them is part of an entry.
_LEFT_OUT = {".git", "upload.env", ".env"}
_RESULT_FILE = re.compile(r".*_\d{14}\.json")  # it holds the targets of its own seed


class FetchFailed(InputError):
    """The fault lies with the entry or its host."""


@dataclass(frozen=True)
class Entry:
    """A private copy of an entry, and where it came from."""

    folder: Path
    source: str  # fit to be shown: no password
    digest: str  # of every file's name and content
    commit: str | None = None


def fetch(source: StrPath, folder: Path, *, leave_out: Collection[Path] = ()) -> Entry:
    """Copy the entry into the new `folder`. A git URL may end in `#BRANCH`, `#TAG` or `#COMMIT`."""
    text = os.fspath(source)
    shown = printable(without_passwords(text))
    commit = None
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        origin = Path(scratch, "origin")
        if isinstance(source, str) and _GIT_URL.match(text):
            commit = _clone(text, shown, origin)
        elif os.path.isdir(text):
            origin = Path(text)
        elif os.path.isfile(text):
            origin.mkdir()
            try:
                unpack(text, origin, limits=ArchiveLimits(max_bytes=MAX_BYTES, max_files=MAX_FILES))
            except InputError as error:
                raise FetchFailed(str(error)) from error
        else:
            raise FetchFailed(f"There is no entry at {shown}. Give a folder, a zip file or a git URL.")
        return Entry(folder, shown, _copy(origin, folder, shown, leave_out), commit)


def _copy(origin: Path, folder: Path, shown: str, leave_out: Collection[Path]) -> str:
    """Copy an entry's plain files, and return their hash."""
    files = []
    size = 0
    digest = hashlib.sha256()
    try:
        for path in _plain_files(origin, skip={path.resolve() for path in (folder.parent, *leave_out)}):
            files.append(path)
            size += path.stat().st_size
            if len(files) > MAX_FILES or size > MAX_BYTES:
                raise FetchFailed(
                    f"{shown} is over the limit of {MAX_FILES:,} files and {MAX_BYTES / GIB:g} GiB. "
                    "Leave out data, checkpoints and environments."
                )
        folder.mkdir()
        for path in sorted(files):
            name = path.relative_to(origin)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / name)
            (folder / name).chmod(0o755 if path.stat().st_mode & 0o100 else 0o644)
            digest.update(os.fsencode(name) + b"\0" + file_digest(folder / name).encode())
    except OSError as error:
        raise FetchFailed(f"Cannot copy {shown}: {printable(str(error))}. Check its files.") from error
    for parent, _, _ in os.walk(folder):
        os.chmod(parent, 0o755)
    return digest.hexdigest()


def _plain_files(origin: Path, *, skip: Collection[Path]) -> Iterator[Path]:
    """Links are left out, since one could point at the organizer's own files."""
    for parent, folders, names in os.walk(origin):
        folders[:] = [
            name
            for name in folders
            if name not in _LEFT_OUT
            and not is_clutter(name)
            and not Path(parent, name, "pyvenv.cfg").exists()
            and Path(parent, name).resolve() not in skip
        ]
        paths = (
            Path(parent, name)
            for name in set(names) - _LEFT_OUT
            if not (is_clutter(name) or _RESULT_FILE.fullmatch(name))
        )
        yield from (
            path for path in paths if not path.is_symlink() and path.is_file() and path.resolve() not in skip
        )


def _clone(text: str, shown: str, folder: Path) -> str:
    url, _, revision = text.partition("#")
    if revision and not re.fullmatch(r"\w[\w./-]*", revision):
        raise FetchFailed(f"{shown} does not end in a branch, a tag or a commit. Correct the part after #.")
    if shutil.which("git") is None:
        raise InputError(f"Fetching {shown} needs git. Install it, or give the entry as a zip file.")
    folder.mkdir()
    _git(folder, shown, "init", "--quiet", "--template=")
    _git(folder, shown, "fetch", "--quiet", "--depth=1", "--no-tags", "--", url, revision or "HEAD")
    _git(folder, shown, "checkout", "--quiet", "--detach", "FETCH_HEAD")
    return _git(folder, shown, "rev-parse", "HEAD")


def _git(folder: Path, shown: str, *arguments: str) -> str:
    """Git with none of the organizer's settings: no stored passwords, hooks or filters."""
    passed_on = re.compile(r"PATH|SSH_AUTH_SOCK|SSL_CERT_\w+|GIT_SSL_CA\w+|(https?|no)_proxy", re.IGNORECASE)
    environment = {name: value for name, value in os.environ.items() if passed_on.fullmatch(name)} | {
        "HOME": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_ALLOW_PROTOCOL": "https:http:ssh:file",
    }
    settings = ["-c", "core.symlinks=false", "-c", "fetch.fsckObjects=true"]
    deadline = time.monotonic() + CLONE_SECONDS
    with subprocess.Popen(
        ["git", *settings, *arguments],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as git:
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    said = git.communicate(timeout=0.5)[0].decode(errors="replace").strip()
                    break
                if time.monotonic() > deadline or _is_too_large(folder):
                    raise FetchFailed(
                        f"{shown} is too large or too slow to fetch. Give the entry as a zip file."
                    )
        finally:
            if git.poll() is None:
                kill_tree(git.pid)
    if git.returncode:
        said = printable(without_passwords(said))[:300]
        raise FetchFailed(f"Cannot fetch {shown}: {said} Check the address, and that it is public.")
    return said


def _is_too_large(folder: Path) -> bool:
    sizes = []
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                sizes.append(os.lstat(os.path.join(parent, name)).st_size)
    return len(sizes) > 2 * MAX_FILES or sum(sizes) > 2 * MAX_BYTES
