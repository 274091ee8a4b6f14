"""Any text file as blocks of whole lines, in UTF-8 with LF line ends."""

import codecs
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from evalrs.data.table.source import Source
from evalrs.errors import InputError

BLOCK_BYTES = 4 << 20
MAX_LINE_BYTES = 8 << 20

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_LEGACY = ["cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp932", "cp949", "gb18030", "big5", "mac_roman"]
# With less text than this outside ASCII, a statistical guess is little better than chance.
_BYTES_TO_GUESS = 200


@dataclass(frozen=True)
class Lines:
    data: bytes  # ends with a line feed
    first: int  # the number of its first line, from 1


def text_blocks(
    source: Source, encoding: str | None, note: Callable[[str], None], *, size: int | None = None
) -> Iterator[Lines]:
    """The file in blocks of about `size` bytes. No block ends inside a quoted value."""
    encoding = marked_encoding(source) or encoding
    wide = encoding is not None and codecs.lookup(encoding).name.startswith(("utf-16", "utf-32"))
    raw = source.blocks(size or BLOCK_BYTES)
    if encoding is not None and wide:
        raw, encoding = _narrowed(raw, encoding, source), "utf-8"
    for lines in _whole_lines(raw, source):
        data = lines.data
        if not data.isascii():
            if encoding is None:
                encoding = _guess_encoding(lines, source, note)
            # Files joined with `cat` have a mark at the start of each.
            data = _to_utf8(lines, encoding, source).replace(codecs.BOM_UTF8, b"")
        yield Lines(data, lines.first)


def marked_encoding(source: Source) -> str | None:
    """The encoding that the first bytes show. Refuses what is not text."""
    head = source.head(4096)
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) <= len(head) / 40:
        return "utf-16-le" if odd > even else "utf-16-be"
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{source} is a spreadsheet or a document. Save the table as CSV.")
    if len(re.findall(rb"[\x00-\x08\x0e-\x19]", head)) > 2 + len(head) / 20:
        raise InputError(f"{source} is not a table. Give CSV, TSV, Parquet or JSON lines.")
    return None


def _narrowed(blocks: Iterator[bytes], encoding: str, source: Source) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(blocks, encoding):
            yield text.encode()
    except UnicodeError as error:
        raise InputError(f"{source} is not valid {encoding} ({error}). Save it again, as UTF-8.") from error


def _whole_lines(blocks: Iterator[bytes], source: Source) -> Iterator[Lines]:
    rest, line, after_return = b"", 1, False
    for block in blocks:
        if after_return:
            block = block.removeprefix(b"\n")
        after_return = block.endswith(b"\r")
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        data = rest + block
        cut = _last_record_end(data)
        data, rest = data[:cut], data[cut:]
        if data:
            yield Lines(data, line)
            line += int(np.count_nonzero(np.frombuffer(data, np.uint8) == 10))  # far quicker than bytes.count
        if len(rest) > MAX_LINE_BYTES:
            raise InputError(
                f"{source}, line {line}: over the limit of {MAX_LINE_BYTES >> 20} MiB for a line. "
                "Put each row on a line of its own."
            )
    if rest:
        yield Lines(rest if rest.endswith(b"\n") else rest + b"\n", line)


def _last_record_end(data: bytes) -> int:
    """After the last line feed with an even number of quotes before it, if one is near the end."""
    last = cut = data.rfind(b"\n") + 1
    quotes = data.count(b'"', 0, cut) if b'"' in data else 0
    for _ in range(1000):
        if quotes % 2 == 0:
            return cut
        earlier = data.rfind(b"\n", 0, cut - 1) + 1
        quotes, cut = quotes - data.count(b'"', earlier, cut), earlier
    return last


def _to_utf8(lines: Lines, encoding: str, source: Source) -> bytes:
    try:
        text = lines.data.decode(encoding)
    except UnicodeDecodeError as error:
        line = lines.first + lines.data.count(b"\n", 0, error.start)
        raise InputError(
            f"{source}, line {line}: this is not {encoding} text. "
            'Save the file as UTF-8, or name its encoding, as in encoding="cp1252".'
        ) from error
    return lines.data if encoding == "utf-8" else text.encode()


def _guess_encoding(lines: Lines, source: Source, note: Callable[[str], None]) -> str:
    try:
        lines.data.decode()
    except UnicodeDecodeError as error:
        start = error.start
    else:
        return "utf-8"
    if len(re.findall(rb"[\xc2-\xc5][\x80-\xbf]", lines.data)) > lines.data.decode(errors="replace").count(
        "\ufffd"
    ):
        return "utf-8"  # with a damaged line, which `_to_utf8` will name
    where = f"{source}, line {lines.first + lines.data.count(10, 0, start)}"
    sample = b"\n".join([line for line in lines.data.split(b"\n") if not line.isascii()][:2000])
    guess = _western(sample) or _most_likely(sample)
    if guess is None:
        raise InputError(
            f"{where}: this is not UTF-8, and there is too little text to tell its encoding. Save the file "
            'as UTF-8, or pass encoding="cp1251" (Cyrillic), "gb18030" (Chinese), "cp932" (Japanese), '
            '"cp949" (Korean) or another.'
        )
    note(f"{where}: not UTF-8, so read as {guess}. If its letters look wrong, pass encoding=.")
    return guess


def _western(sample: bytes) -> str | None:
    """cp1252, if that gives what Western text has: the odd accent, among ASCII letters."""
    try:
        text = sample.decode("cp1252")
    except UnicodeDecodeError:
        return None
    foreign = len(re.findall(r"[^\x00-\x7f]", text))
    odd = re.findall(r"[^\x00-\x7f]{3,}|(?<=[a-z])[ƒ†‡ˆ‰‹›˜¡-³µ-¿ŠŽŒŸ](?=[a-z])|[ƒ†‡ˆ‰˜]", text)
    return "cp1252" if sum(map(len, odd)) <= foreign / 10 else None


def _most_likely(sample: bytes) -> str | None:
    from charset_normalizer import from_bytes

    if sum(byte > 127 for byte in sample) < _BYTES_TO_GUESS:
        return None
    best = from_bytes(sample, cp_isolation=_LEGACY).best()
    return best.encoding if best else None
