"""Any text file as blocks of whole lines, in UTF-8 with LF line ends."""

import codecs
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from evalrs.errors import InputError
from evalrs.io.files import encoding_of
from evalrs.io.hints import option
from evalrs.io.source import Source
from evalrs.notes import Note

BLOCK_BYTES = 4 << 20
MAX_LINE_BYTES = 8 << 20


@dataclass(frozen=True)
class Lines:
    """A block of whole lines, and the number of the first."""

    data: bytes  # ends with a line feed
    first: int  # the number of its first line, from 1


def text_blocks(
    source: Source,
    encoding: str | None,
    note: Callable[[Note], None],
    *,
    size: int | None = None,
    end: Callable[[bytes], int] | None = None,
) -> Iterator[Lines]:
    """The file in blocks of about `size` bytes. No block ends inside a quoted value, as `end` sees them."""
    head = source.head(4096)
    raw = source.blocks(size or BLOCK_BYTES)
    if head.startswith(codecs.BOM_UTF8):
        encoding = "utf-8"
    elif b"\0" in head and not _is_wide(encoding) and _is_wide(found := encoding_of(head, source, note)):
        encoding = found
    if encoding and _is_wide(encoding):  # its lines cannot be found before it is decoded
        raw = _narrowed(raw, encoding, source)
        encoding = "utf-8"
    is_first = True
    for lines in _whole_lines(raw, source, end or last_record_end):
        data = lines.data
        if not data.isascii():
            if is_first and encoding and _is_utf8(data):  # one option serves files of both kinds
                encoding = "utf-8"
            is_first = False
            encoding = encoding or encoding_of(data.replace(b"\0", b""), source, note, line=lines.first)
            # Files joined with `cat` have a mark at the start of each.
            data = _to_utf8(lines, encoding, source).replace(codecs.BOM_UTF8, b"")
        yield Lines(data, lines.first)


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _is_wide(encoding: str | None) -> bool:
    return encoding is not None and codecs.lookup(encoding).name.startswith(("utf-16", "utf-32"))


def _narrowed(blocks: Iterator[bytes], encoding: str, source: Source) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(blocks, encoding):
            yield text.encode()
    except UnicodeError as error:
        raise InputError(f"{source} is not valid {encoding} ({error}). Save it again, as UTF-8.") from error


def _whole_lines(blocks: Iterator[bytes], source: Source, end: Callable[[bytes], int]) -> Iterator[Lines]:
    """Regroup blocks of bytes so that each ends with a whole line."""
    rest = b""
    line = 1
    after_return = False
    for block in blocks:
        if after_return:
            block = block.removeprefix(b"\n")
        after_return = block.endswith(b"\r")
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        data = rest + block
        # A block is under the limit, so only the line that began before it can be over.
        start = rest.rfind(b"\n") + 1
        if len(data) - start > MAX_LINE_BYTES and data.find(b"\n", start, start + MAX_LINE_BYTES + 1) < 0:
            raise _too_long(source, line + rest.count(b"\n"))
        cut = end(data)
        rest = data[cut:]
        data = data[:cut]
        if data:
            yield Lines(data, line)
            line += int(np.count_nonzero(np.frombuffer(data, np.uint8) == 10))  # far quicker than bytes.count
        if len(rest) > MAX_LINE_BYTES:
            raise _too_long(source, line)
    if rest:
        yield Lines(rest if rest.endswith(b"\n") else rest + b"\n", line)


def _too_long(source: Source, line: int) -> InputError:
    return InputError(
        f"{source}, line {line}: over the limit of {MAX_LINE_BYTES >> 20} MiB for a line. "
        "Put each row on a line of its own."
    )


def last_record_end(data: bytes) -> int:
    """Return the position after the last line feed with an even number of quotes before it, if one is near the end."""
    last = cut = data.rfind(b"\n") + 1
    quotes = data.count(b'"', 0, cut) if b'"' in data else 0
    for _ in range(1000):
        if quotes % 2 == 0:
            return cut
        earlier = data.rfind(b"\n", 0, cut - 1) + 1
        quotes = quotes - data.count(b'"', earlier, cut)
        cut = earlier
    return last


def _to_utf8(lines: Lines, encoding: str, source: Source) -> bytes:
    try:
        text = lines.data.decode(encoding)
    except UnicodeDecodeError as error:
        line = lines.first + lines.data.count(b"\n", 0, error.start)
        raise InputError(
            f"{source}, line {line}: this is not {encoding} text. "
            f"Save the file as UTF-8, or name its encoding, as in {option('encoding', 'cp1252')}."
        ) from error
    return lines.data if encoding == "utf-8" else text.encode()
