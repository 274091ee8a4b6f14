"""The files of a submission or a reference, be it a zip, a folder or one file, and errors that point into them."""

import json
import os
import re
import shutil
import tempfile
import unicodedata
from collections.abc import Collection, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalrs.errors import EvalRSError, InputError
from evalrs.io.archive import Archive, ArchiveLimits, is_clutter
from evalrs.io.files import decode_text, read_bytes
from evalrs.io.wording import say

_ONE_BYTE = ("cp1252", "cp866")  # which keep every ASCII letter, whatever stands before it
MAX_LINES = 2_000_000

TEXT_LIMITS = ArchiveLimits(max_bytes=128 << 20, max_files=50_000, max_ratio=200)


class BrokenReference(EvalRSError):
    """The organizer's fault, not the team's. The message gives the place, and never the content."""


@dataclass(frozen=True)
class Document:
    """One file of a submission or a reference."""

    name: str
    content: bytes
    hidden: bool = False

    def fault(self, problem: str, line: int | None = None) -> EvalRSError:
        place = f"{self.name}, line {line}" if line else self.name
        return refusal(f"{place}: {problem}", hidden=self.hidden)

    def quote(self, value: object) -> str:
        """A value of this file, for a message."""
        return "(not shown)" if self.hidden else shortened(value)

    def text(self, *, any_encoding: bool = False) -> str:
        r"""Return the text with `\n` line ends and composed letters. `any_encoding` suits files where only ASCII
        matters.
        """
        try:
            text = decode_text(
                self.content, name=self.name, note=say if any_encoding else None, code_pages=_ONE_BYTE
            )
        except InputError as error:
            raise refusal(str(error), hidden=self.hidden) from None
        if "\0" in text and not any_encoding:
            raise self.fault("this is not a text file. Save it as UTF-8 text.")
        text = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")
        return unicodedata.normalize("NFC", text)

    def lines(self, *, any_encoding: bool = False) -> list[str]:
        text = self.text(any_encoding=any_encoding)
        if text.count("\n") > MAX_LINES:
            raise self.fault(f"it has over {MAX_LINES:,} lines. Check that it is the right file.")
        return text.removesuffix("\n").split("\n") if text else []

    def filled_lines(self, *, any_encoding: bool = False) -> list[tuple[int, str]]:
        """The lines that are not blank, each with its number."""
        numbered = enumerate(self.lines(any_encoding=any_encoding), 1)
        filled = [(number, line) for number, line in numbered if line.strip()]
        if not filled:
            raise self.fault("it is empty. Check that it is the right file.")
        return filled

    def json_lines(self) -> Iterator[tuple[int, dict[str, Any]]]:
        for number, line in self.filled_lines():
            record = None if line.strip() == "[" else self.parse_json(line, number)
            if not isinstance(record, dict):
                raise self.fault("this is not a JSON object. Write one {...} a line, in no list.", number)
            yield number, record

    def parse_json(self, text: str, line: int | None = None) -> Any:
        try:
            return json.loads(text, object_pairs_hook=_without_repeats)
        except json.JSONDecodeError as error:
            hint = "Write one whole object a line." if line else "Correct it."
            problem = f"this is not valid JSON ({error.msg}, column {error.colno}). {hint}"
            raise self.fault(problem, line or error.lineno) from None
        except KeyError as error:
            raise self.fault(f"the key {self.quote(error.args[0])} is repeated. Keep one.", line) from None
        except (ValueError, RecursionError):
            raise self.fault(
                "this JSON is nested too deeply or has a huge number. Correct it.", line
            ) from None


def refusal(message: str, *, hidden: bool) -> EvalRSError:
    return BrokenReference(f"The reference cannot be used. {message}") if hidden else InputError(message)


def shortened(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def whole_number(value: object) -> int | None:
    """7, 7.0, "7" and "7.0" are all 7. Anything else is None."""
    digits = re.fullmatch(r"\s*\+?([0-9]{1,18})(\.0*)?\s*", str(value))
    return int(digits[1]) if digits else None


def require_same_examples(
    expected: Collection[Hashable], given: Collection[Hashable], *, place: str, noun: str
) -> None:
    """Refuse a submission that lacks an example or has one too many, naming the first few."""
    problems = []
    if missing := [key for key in expected if key not in given]:
        problems.append(f"{noun} {_first_few(missing)} missing")
    if surplus := [key for key in given if key not in expected]:
        problems.append(f"{noun} {_first_few(surplus)} not in the test set")
    if problems:
        raise InputError(f"{place}: {'; '.join(problems)}. Give each example of the test set exactly once.")


def _first_few(keys: list[Hashable]) -> str:
    named = ", ".join(shortened(key) for key in keys[:3])
    more = f" and {len(keys) - 3:,} more" if len(keys) > 3 else ""
    return f"{named}{more} {'is' if len(keys) == 1 else 'are'}"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for key, value in pairs:
        if key in record:
            raise KeyError(key)
        record[key] = value
    return record


class Bundle:
    """Use it in a `with` block. `hidden` marks a reference, whose faults are not the team's."""

    def __init__(self, source: Path, *, hidden: bool = False, limits: ArchiveLimits = TEXT_LIMITS) -> None:
        self.name = Path(os.path.abspath(source)).name
        self.hidden = hidden
        self._limits = limits
        self._stack = ExitStack()
        self._archive: Archive | None = None
        self._unpacked: Path | None = None
        self._files: dict[str, Path] = {}
        with self._blaming():
            if source.is_dir():
                self._files = _walk(source, limits)
            elif _is_zip(source):
                self._archive = self._stack.enter_context(Archive(source, limits=limits, name=self.name))
            else:
                self._files = {source.name: source}
        names = self._archive.names if self._archive else self._files
        self.names = sorted(name for name in names if not is_clutter(name, hidden=True))
        if source.is_file() and not self._archive:
            self.names = [source.name]

    def __enter__(self) -> "Bundle":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def fault(self, problem: str) -> EvalRSError:
        return refusal(f"{self.name}: {problem}", hidden=self.hidden)

    def ending_in(self, *suffixes: str) -> list[str]:
        return [name for name in self.names if name.lower().endswith(suffixes)]

    def document(self, name: str, *, limit: int = TEXT_LIMITS.max_bytes) -> Document:
        if name not in self.names:
            raise self.fault(f"it has no file {name}. Add it.")
        with self._blaming():
            if self._archive is None:
                return Document(name, read_bytes(self._files[name], limit=limit), self.hidden)
            if self._archive.size(name) > limit:
                raise InputError(
                    f"{name} is over the limit of {limit >> 20} MiB. Check that it is the right file."
                )
            return Document(name, self._archive.read(name), self.hidden)

    def only(self, *suffixes: str, besides: str = "") -> Document:
        """The one file there is, or else the one with such a suffix."""
        names = [name for name in self.names if name != besides]
        fitting = names if len(names) == 1 else [name for name in names if name.lower().endswith(suffixes)]
        if len(fitting) != 1:
            found = f"{len(names)} files, {shortened(names)}" if names else "no file"
            raise self.fault(f"it holds {found}. Put exactly one {suffixes[0]} file in it.")
        return self.document(fitting[0])

    def path(self, name: str) -> Path:
        """A file on disk, good until the block ends."""
        if self._archive is None:
            return self._files[name]
        if self._unpacked is None:
            folder = self._stack.enter_context(tempfile.TemporaryDirectory(prefix="evalrs-task-"))
            with self._blaming():
                self._unpacked = self._archive.unpack(folder)
        return self._unpacked / name

    def copy(self, name: str, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(self.path(name), target)

    @contextmanager
    def _blaming(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise refusal(str(error), hidden=self.hidden) from None
        except OSError as error:
            message = f"Cannot read {error.filename}: {error.strerror}. Check the path."
            raise refusal(message, hidden=self.hidden) from None


def _is_zip(path: Path) -> bool:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a pipe or a device. Save its content to a file first.")
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", b"PK\x05\x06") or path.suffix.lower() == ".zip"


def _walk(root: Path, limits: ArchiveLimits) -> dict[str, Path]:
    """List a folder's files by their relative path, within the limits."""
    files = {}
    size = 0
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if not is_clutter(name, hidden=True)]
        for path in (Path(folder, name) for name in names if not is_clutter(name, hidden=True)):
            if path.is_file():
                files[path.relative_to(root).as_posix()] = path
                size += path.stat().st_size
            if len(files) > limits.max_files or size > limits.max_bytes:
                raise InputError(
                    f"{root} holds over {limits.max_files:,} files or {limits.max_bytes >> 20:,} MiB. "
                    "Leave out what is not needed."
                )
    return files
