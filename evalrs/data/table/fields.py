"""How lines divide into fields.

A field is quoted only if its quotes close properly. So a stray quote, as in `12" single`, is plain text, and
cannot swallow the rows below it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from evalrs.data.table.text import Lines

PADDING = " \t\n\x00\x1a\u00a0\u200b\u3000\ufeff"
_STAND_IN = "\x1f"


@dataclass(frozen=True)
class Dialect:
    separator: str

    @property
    def delimiter(self) -> str:
        """The one character between the fields of `prepared` lines."""
        return self.separator if len(self.separator.encode()) == 1 else _STAND_IN

    @property
    def quotes(self) -> bool:
        return self.delimiter != _STAND_IN

    def prepared(self, lines: Lines) -> Lines:
        data = lines.data
        if self.delimiter != self.separator:
            data = data.replace(self.separator.encode(), _STAND_IN.encode())
        elif self.separator == " ":
            data = data.replace(b"\t", b" ")
            while b"  " in data:
                data = data.replace(b"  ", b" ")
            data = data.replace(b" \n", b"\n").replace(b"\n ", b"\n").removeprefix(b" ")
        return Lines(data, lines.first)

    def is_regular(self, data: bytes) -> bool:
        """Whether pyarrow would see the quotes of `data` as `records` does."""
        if not self.quotes or b'"' not in data:
            return True
        gap = f"\\x{ord(self.delimiter):02x}"
        padding = "" if self.separator == " " else " *"
        plain = f'{padding}(?:[^" {gap}\\n][^{gap}\\n]*)?'
        pattern = f"\\A(?:(?:{self._quoted()}|{plain})[{gap}\\n])*\\z"
        return bool(pc.match_substring_regex(pa.array([data], pa.large_binary()), pattern)[0].as_py())

    def records(self, lines: Lines) -> Iterator[tuple[int, list[str]]]:
        """The line number and the fields of each row of `prepared` lines, but for empty lines."""
        text, line, at = lines.data.decode(), lines.first, 0
        gap = re.escape(self.delimiter)
        padding = "" if self.separator == " " else " *"
        field = re.compile(f"(?:{padding}({self._quoted()}){padding}|([^{gap}\\n]*))([{gap}\\n])")
        while at < len(text):
            start, end = at, text.index("\n", at)
            if not self.quotes or text.find('"', at, end) < 0:
                fields, at = text[at:end].split(self.delimiter), end + 1
            else:
                fields = []
                for match in field.finditer(text, at):
                    fields.append(match[2] if match[1] is None else match[1][1:-1].replace('""', '"'))
                    if match[3] == "\n":
                        at = match.end()
                        break
            if end > start:
                yield line, fields
            line += text.count("\n", start, at)

    def _quoted(self) -> str:
        if self.separator == "\t":
            # Many TSV files quote nothing: two quotes with tabs and line ends between them are not a pair.
            return '"[^"\\n]*(?:""[^"\\n]*)*"|"[^"\\t]*(?:""[^"\\t]*)*"'
        return '"[^"]*(?:""[^"]*)*"'


def is_remark(fields: list[str]) -> bool:
    """A comment, or the code fence around text that was copied from a page."""
    return fields[0].lstrip().startswith(("# ", "##", "// ", "```")) or fields == ["#"]
