"""How the lines of a text table divide into fields, and finding its separator and header.

A field is quoted only if its quotes close properly. So a stray quote, as in `12" single`, is plain text, and
cannot swallow the rows below it. Where lines are not standard CSV, a backslash may escape a quote.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.io.roles import name_key
from evalrs.io.table import MAX_COLUMNS, PADDING, ReadOptions, bytes_of, is_text, matches
from evalrs.io.text import Lines, last_record_end

_STAND_IN = "\x1f"

# On a tie the earlier one wins: a comma or a space is the likeliest to be part of a value.
SEPARATORS = ("\t", "\x01", "::", ";", ",", "|", " ")  # \x01 is Hive's
MAX_TITLE_ROWS = 30
_SAMPLE_ROWS = 100
_SAMPLE_LETTERS = 10_000  # of a field
_ID_NAMES = ("userid", "itemid")
_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?")

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Dialect:
    """The separator and the quoting rule of a text table."""

    separator: str
    plain_quotes: bool = False  # whether every quote is a letter like any other

    @property
    def delimiter(self) -> str:
        """The one character between the fields of `prepared` lines."""
        return self.separator if len(self.separator.encode()) == 1 else _STAND_IN

    @property
    def quotes(self) -> bool:
        return self.delimiter != _STAND_IN and not self.plain_quotes

    def prepared(self, lines: Lines) -> Lines:
        data = lines.data
        if self.delimiter != self.separator:
            data = data.replace(self.separator.encode(), _STAND_IN.encode())
        elif self.separator == " " and _has_odd_spaces(data):
            data = data.replace(b"\t", b" ")
            while b"  " in data:
                data = data.replace(b"  ", b" ")
            data = data.replace(b" \n", b"\n").replace(b"\n ", b"\n").removeprefix(b" ")
        return Lines(self._doubled(data) if self._may_escape(data) else data, lines.first)

    def last_record_end(self, data: bytes) -> int:
        standard = last_record_end(data)
        if b'"' not in data or b'\\"' not in data:
            return standard
        escaped = last_record_end(data.replace(b"\\\\", b"__").replace(b'\\"', b"__"))
        if escaped <= standard and data.count(b'"', 0, escaped) % 2 == 0:
            return escaped  # it suits both, whichever the lines below turn out to be
        lines = data[: max(standard, escaped)]
        closed = lines + b'"\n' * (lines.count(b'"') % 2)  # the last value may go on
        return escaped if self._may_escape(closed) else standard

    def is_regular(self, data: bytes) -> bool:
        """Whether pyarrow would see the quotes of `data` as `records` does."""
        if not self.quotes or b'"' not in data:
            return True
        return self._all_fields(
            data, f'{self._quoted()}|{self._padding}(?:[^" {self._ends}][^{self._ends}]*)?'
        )

    def joined_rows(self, columns: Sequence[pa.Array]) -> Iterator[tuple[int, int]]:
        """The row and column of each value that runs on to the end of a row, and into a later one like it."""
        for place, column in enumerate(columns if len(columns) > 1 else ()):
            if is_text(column.type) and (bytes_of(column)[0] == ord("\n")).any():
                fields = [self._like(other) for other in columns]
                piece = f"[^{self._ends}]*"
                first = self._gap.join([piece, *fields[place + 1 :]])
                last = self._gap.join([*fields[:place], piece])
                rows = np.flatnonzero(matches(column, f"{first}\\n(?:.*\\n)*{last}"))
                yield from ((row, place) for row in rows.tolist())

    def records(self, lines: Lines) -> Iterator[tuple[int, list[str]]]:
        """The line number and the fields of each row of `prepared` lines, but for empty lines."""
        text = lines.data.decode()
        line = lines.first
        at = 0
        padding = self._padding
        ends = self._ends
        field = re.compile(f"(?:{padding}({self._quoted()}){padding}|([^{ends}]*))([{ends}])")
        while at < len(text):
            start = at
            end = text.index("\n", at)
            if not self.quotes or text.find('"', at, end) < 0:
                fields = text[at:end].split(self.delimiter)
                at = end + 1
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

    @property
    def _gap(self) -> str:
        return f"\\x{ord(self.delimiter):02x}"

    @property
    def _ends(self) -> str:
        return f"{self._gap}\\n"

    @property
    def _padding(self) -> str:
        return "" if self.separator == " " else " *"

    def _all_fields(self, data: bytes, field: str) -> bool:
        pattern = f"\\A(?:(?:{field})[{self._ends}])*\\z"
        return bool(pc.match_substring_regex(pa.array([data], pa.large_binary()), pattern)[0].as_py())

    def _may_escape(self, data: bytes) -> bool:
        """Whether `data` has a backslash before a quote, and is not standard CSV."""
        if not self.quotes or b'"' not in data or b'\\"' not in data:
            return False
        return not self._all_fields(
            data, f'{self._padding}(?:{self._quoted()}){self._padding}|[^"{self._ends}]*'
        )

    def _doubled(self, data: bytes) -> bytes:
        """Replace each escaped quote with the standard's two, in the fields that then close properly."""

        def doubled(field: re.Match[bytes]) -> bytes:
            if b"\\" not in field[0]:
                return field[0]
            return b"\\\\".join(part.replace(b'\\"', b'""') for part in field[0].split(b"\\\\"))

        end = f"[{self._ends}]"
        text = r'[^"\\]*'
        clean = f'{text}"(?:{end}"{text}")*'  # many fields at once, for speed
        escaped = rf'{text}(?:(?:\\.|""){text})*"'
        pattern = f'(?s)"(?<![^ {self._ends}]")(?:{clean}|{escaped})(?={self._padding}{end})'
        return re.sub(pattern.encode(), doubled, data)

    def _like(self, column: pa.Array) -> str:
        """A pattern that the fields of `column` fit, and the clauses of a sentence seldom do."""
        top = column[:_SAMPLE_ROWS].cast(pa.string())
        if matches(top, r" *-?\d*").all():
            return r" *-?\d*"
        return f"[^{self._ends}]*" if matches(top, " .*").any() else f"(?:[^ {self._ends}][^{self._ends}]*)?"

    def _quoted(self) -> str:
        if self.separator == "\t":
            # Many TSV files quote nothing: two quotes with tabs and line ends between them are not a pair.
            return '"[^"\\n]*(?:""[^"\\n]*)*"|"[^"\\t]*(?:""[^"\\t]*)*"'
        return '"[^"]*(?:""[^"]*)*"'


def _has_odd_spaces(data: bytes) -> bool:
    blank = np.frombuffer(data, np.uint8) <= ord(" ")
    return b"\t" in data or bool(blank[:1].any() or (blank[1:] & blank[:-1]).any())


def is_remark(fields: list[str]) -> bool:
    """A comment, or the code fence around text that was copied from a page."""
    return fields[0].lstrip().startswith(("# ", "##", "// ", "```")) or fields == ["#"]


@dataclass(frozen=True)
class Layout:
    """A text table's dialect, its header, and the line where its rows begin."""

    dialect: Dialect
    header: list[str] | None  # as written; None if the file has none
    width: int
    first_line: int  # of the data
    title_lines: int = 0


def sniff(sample: Lines, options: ReadOptions, known: Collection[str]) -> Layout | None:
    """The layout that fits `sample` best, or None if it has no rows. `known` holds keys of likely names."""
    separators = SEPARATORS if options.separator is None else (options.separator,)
    if declared := re.match(rb'"?sep=([ -~\t])"?[,;\t]*\n', sample.data, re.IGNORECASE):
        separators = (options.separator or declared[1].decode(),)
        sample = Lines(sample.data[declared.end() :], sample.first + 1)
    dialects = [Dialect(separator, plain_quotes=options.quotes is False) for separator in separators]
    fits = [fit for dialect in dialects if (fit := _fit(dialect, sample, options, known))]
    return max(fits, key=lambda fit: fit[0])[1] if fits else None


def _fit(
    dialect: Dialect, sample: Lines, options: ReadOptions, known: Collection[str]
) -> tuple[tuple[float, ...], Layout] | None:
    """Rate how well a dialect fits a sample, and return the layout that it gives."""
    records = islice(dialect.records(dialect.prepared(sample)), _SAMPLE_ROWS)
    trimmed = [
        (line, [field[:_SAMPLE_LETTERS].strip(PADDING) for field in fields[: MAX_COLUMNS + 1]])
        for line, fields in records
    ]
    rows = [row for row in trimmed if any(row[1]) and not row[1][0].startswith("```")]
    if not rows:
        return None
    headless = options.header is not None and options.header is not True
    start = _first_row(rows, () if headless else known, headless)
    (line, first) = rows[start]
    below = [fields for _, fields in rows[start + 1 :]]
    has_header = not headless and (options.header is True or _is_header(first, below, known))
    if isinstance(options.header, list | tuple):  # the names replace a header that is plainly one
        has_header = _count_known(first, {*known, *map(name_key, options.header)}) > 1 and not any(
            map(_NUMBER.fullmatch, first)
        )
    widths = Counter(len(fields) for fields in [first, *below])
    if has_header:
        layout = Layout(dialect, first, len(first), line + 1 + sum(name.count("\n") for name in first), start)
    else:
        filled = max(place for fields in [first, *below] for place, field in enumerate(fields, 1) if field)
        layout = Layout(dialect, None, filled, line, start)
    # Spaces divide the words of any header, so they come last unless nothing else divides the rows.
    divides = len(first) > 1 and sum(n for width, n in widths.items() if width > 1) >= widths.total() / 2
    names = _count_known(first, known) if has_header else 0
    steady = widths[len(first)] / widths.total()
    return (divides, names > 1, dialect.separator != " ", names, steady), layout


def _first_row(rows: list[Row], known: Collection[str], headless: bool) -> int:
    """The position of the header, or of the first data row: past any title and comments."""
    top = [fields for _, fields in rows[:MAX_TITLE_ROWS]]
    width = Counter(len(fields) for _, fields in rows[::-1]).most_common(1)[0][0]
    for position, fields in enumerate(top):
        if _starts_like(fields, top[position + 1 :]) or (
            len(fields) > 1 and _NUMBER.fullmatch(fields[0]) and fields[1]
        ):
            break  # the data has begun, and may hold items called Time or Game
        names_ids = bool(known) and len(fields) == width and all(fields) and name_key(fields[0]) in _ID_NAMES
        if names_ids or (_count_known(fields, known) > 1 and (len(fields) >= width or not is_remark(fields))):
            return position
    for position, fields in enumerate(top):
        alone = sum(map(bool, fields)) == 1 and width > 1 and not _NUMBER.fullmatch(max(fields))
        title = alone and (not headless or " " in max(fields))
        below = top[position + 1] if position + 1 < len(top) else []
        groups = (
            fields[0]
            and not all(fields)
            and all(below)
            and _count_known(below, known) > _count_known(fields, known)
        )
        if not (is_remark(fields) or title or groups):
            return position
    return 0


def _count_known(fields: list[str], known: Collection[str]) -> int:
    return len({key for field in fields if (key := name_key(field)) in known})


def _is_header(first: list[str], below: list[list[str]], known: Collection[str]) -> bool:
    """Return whether the first row is a header, by its names and by the rows below it."""
    if _starts_like(first, below):
        return False
    if _count_known(first, known):
        return True
    places = [str(place) for place in range(len(first))]
    if len(first) > 1 and not _NUMBER.fullmatch(first[0]) and first[1:] in (places[:-1], places[1:]):
        return not below or first[0] not in (fields[0] for fields in below)  # a wide table's ranks
    if any(_NUMBER.fullmatch(field) for field in first):
        return False
    for column, field in enumerate(first):
        cells = [fields[column] for fields in below if column < len(fields)]
        if field and (field in cells or (cells and "9" in _shape(field) == _shape(cells[0]))):
            return False
    return True


def _starts_like(fields: list[str], below: list[list[str]]) -> bool:
    """Whether this row and the next start with ids of one pattern, such as u17 and u18."""
    return len(fields) > 1 and bool(below) and "9" in _shape(fields[0]) == _shape(below[0][0])


def _shape(text: str) -> str:
    return re.sub(r"\d+", "9", text)
