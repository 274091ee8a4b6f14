"""Writing files whole or not at all, and reading small configuration files."""

import codecs
import hashlib
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evalrs.errors import InputError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

StrPath = str | os.PathLike[str]

MAX_CONFIG_BYTES = 1 << 20


@contextmanager
def atomic_path(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block ends well."""
    target = Path(path)
    scratch = target.parent / f".{target.name[:100]}.{secrets.token_hex(4)}.part"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror or error}. Free some space, or choose another place."
        ) from error


def write_atomic(path: StrPath, content: str | bytes) -> Path:
    with atomic_path(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(path)


def read_bytes(path: StrPath, *, limit: int) -> bytes:
    """The whole of a file of at most `limit` bytes."""
    try:
        with open(path, "rb") as file:
            content = (
                b"" if (size := os.fstat(file.fileno()).st_size) > limit else file.read(size or limit + 1)
            )
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error
    if max(size, len(content)) > limit:
        raise InputError(
            f"{path} is over the limit of {limit / 2**20:g} MiB. Check that it is the right file."
        )
    return content


def decode_text(content: bytes, *, name: object) -> str:
    """Text as editors save it: UTF-8, or UTF-16 with its byte-order mark."""
    utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from error


def read_text(path: StrPath, *, limit: int = MAX_CONFIG_BYTES) -> str:
    return decode_text(read_bytes(path, limit=limit), name=path)


def read_toml(path: StrPath) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from error


def spreadsheet_text(text: str) -> str:
    """Keep a spreadsheet from running a user's text as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) or text[:1] in ("\t", "\r") else text


def file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 18):
            digest.update(block)
    return digest.hexdigest()
