"""Writing files whole or not at all, and reading small configuration files."""

import hashlib
import itertools
import json
import math
import os
import secrets
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evalrs.errors import InputError
from evalrs.io.wording import say
from evalrs.notes import Note, warning

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

StrPath = str | os.PathLike[str]

MAX_CONFIG_BYTES = 1 << 20
_RECORD_FORMAT = 1
_UNICODE = ["utf_8", "utf_16", "utf_32"]
_UNMARKED = ["utf_16_le", "utf_16_be"]
# With the other Latin code pages among them, Windows-1252 is often taken for 1250.
_CODE_PAGES = ["cp1252", "cp1251", "cp1253", "cp932", "cp949", "gb18030", "big5"]


@contextmanager
def explained(action: str, hint: str = "Free some space, or choose another place.") -> Iterator[None]:
    """Turns a fault of the system into "Cannot ACTION: its reason. CURE"."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot {action}: {error.strerror or error}. {hint}") from error


@contextmanager
def atomic_path(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block ends well."""
    target = Path(path)
    _refuse_other_than_a_file(target)
    scratch = target.parent / f".{target.name[:100]}.{secrets.token_hex(4)}.part"
    with explained(f"write {target}"):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def _refuse_other_than_a_file(path: Path) -> None:
    if os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path):
        raise InputError(f"{path} is a device or a pipe, which saving would replace. Name a file.")


def write_output(path: StrPath, content: str | bytes) -> Path:
    """Write atomically to a path that the user named, following a link."""
    write_atomic(os.path.realpath(path) if os.path.islink(path) else path, content)
    return Path(path)


def write_atomic(path: StrPath, content: str | bytes) -> Path:
    with atomic_path(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(path)


def save_as_new(stem: Path, save: Callable[[Path], Path]) -> Path:
    """Save as STEM.json, or else STEM-2.json and so on. The name is claimed first, so two runs never share one."""
    for number in itertools.count(1):
        path = stem.with_name(f"{stem.name}{f'-{number}' if number > 1 else ''}.json")
        with explained(f"write {path}"), suppress(FileExistsError):
            path.touch(exist_ok=False)
            break
    try:
        return save(path)
    except BaseException:
        path.unlink(missing_ok=True)
        raise


@contextmanager
def working_in(folder: StrPath) -> Iterator[None]:
    """Afterwards the working folder is what it was, wherever a model has taken it."""
    before = os.getcwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)


def read_bytes(path: StrPath, *, limit: int) -> bytes:
    """The whole of a file of at most `limit` bytes."""
    with explained(f"read {path}", "Check the path."), open(path, "rb") as file:
        content = b"" if (size := os.fstat(file.fileno()).st_size) > limit else file.read(size or limit + 1)
    if max(size, len(content)) > limit:
        raise InputError(
            f"{path} is over the limit of {limit / 2**20:g} MiB. Check that it is the right file."
        )
    return content


def encoding_of(
    content: bytes,
    name: object,
    note: Callable[[Note], None] | None,
    *,
    line: int = 1,
    code_pages: Sequence[str] = _CODE_PAGES,
) -> str:
    """UTF-8 is never a guess: asked about it, the library garbles some. A code page needs a `note` to tell of it."""
    try:
        if "\0" not in content.decode():
            return "utf-8"
    except UnicodeDecodeError as error:
        line += content.count(b"\n", 0, error.start)
    from charset_normalizer import from_bytes

    wide = b"\0" in content
    if not wide:  # it samples what it is given, and most lines of a table are ASCII
        content = b"\n".join(
            line for at, line in enumerate(content.split(b"\n")) if not at or not line.isascii()
        )
    among = [*_UNICODE, *_UNMARKED * wide, *(code_pages if note else ())]
    found = from_bytes(content, cp_isolation=among, threshold=1.0, preemptive_behaviour=False)
    # On a tie it takes a word with one accent for Japanese.
    best = min(
        found, key=lambda match: (match.chaos, match.encoding not in ("utf_8", "cp1252")), default=None
    )
    if best is None:
        raise InputError(
            f"{name}, line {line}: this is not UTF-8 text. Check the file, and save it as UTF-8."
        )
    if note and not best.bom and best.encoding != "utf_8":
        guess = f"not UTF-8, so read as {best.encoding}, which is a guess"
        hint = "If its letters look wrong, name its encoding or save it as UTF-8."
        text = f"{name}, line {line}: {guess}. {hint}"
        note(warning("guessed_encoding", text, fields={"encoding": best.encoding}))
    return best.encoding


def decode_text(
    content: bytes, *, name: object, note: Callable[[Note], None] | None = None, **options: Any
) -> str:
    return content.decode(encoding_of(content, name, note, **options)).removeprefix("\ufeff")


def read_text(path: StrPath, *, limit: int = MAX_CONFIG_BYTES) -> str:
    return decode_text(read_bytes(path, limit=limit), name=path, note=say)


def read_toml(path: StrPath) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from error


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 18):
            digest.update(block)
    return digest.hexdigest()


def write_record(path: Path, record: dict[str, Any]) -> None:
    write_atomic(
        path, json.dumps({"format": _RECORD_FORMAT, "record": record, "check": _check(record)}, indent=1)
    )


def read_record(path: Path) -> dict[str, Any] | None:
    """What `write_record` wrote; None if it is absent, damaged or of another format."""
    try:
        stored = json.loads(path.read_bytes())
        whole = stored["format"] == _RECORD_FORMAT and stored["check"] == _check(stored["record"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return stored["record"] if whole else None


def _check(record: object) -> str:
    return digest_of(json.dumps(record).encode())[:16]


def plain(value: Any) -> Any:
    """Return `value` as strict JSON: NaN and infinity become null, and an unknown object its text."""
    if isinstance(value, pd.Series | pd.DataFrame):
        value = value.to_dict()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple | set):
        return [plain(entry) for entry in (sorted(value, key=str) if isinstance(value, set) else value)]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def check_output(output: Path | None, *, inputs: Iterable[Any] = ()) -> None:
    """Find out before the run, and not after it, that the output cannot be saved."""
    folder = Path()
    if output is not None:
        _refuse_other_than_a_file(output)
        if os.path.isdir(output):
            raise InputError(f"{output} is a folder. Name a file, such as {output / 'result.json'}.")
        given = [os.path.expanduser(path) for path in inputs if path]
        if os.path.exists(output) and any(os.path.exists(path) and output.samefile(path) for path in given):
            raise InputError(f"{output} is one of the inputs, and would be lost. Name another file.")
        folder = next(parent for parent in output.absolute().parents if os.path.exists(parent))
    with explained(f"write in {folder.absolute()}", "Run from another folder, or name another place."):
        tempfile.TemporaryFile(dir=folder).close()
