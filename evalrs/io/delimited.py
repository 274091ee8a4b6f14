"""CSV and its kin. pyarrow parses each regular block; a plain parser takes the others, and finds lines."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from evalrs.errors import InputError
from evalrs.io.dialect import is_remark, sniff
from evalrs.io.hints import option
from evalrs.io.source import Source, read_ahead
from evalrs.io.table import PADDING, Batch, ReadOptions, Table, bytes_of, is_text, matches, to_mask
from evalrs.io.text import Lines, text_blocks
from evalrs.io.wording import count
from evalrs.notes import info, warning

Parsed = tuple[Lines, list[pa.Array], bool]
_PIECE_BYTES = 1 << 18
_NULL = "\\N"  # as Hive, MySQL and PostgreSQL write it
_UNIT = re.compile(r"|-+|\(\D*\)|\[\D*\]")
_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum):?", re.IGNORECASE)


class DelimitedTable(Table):
    """A table in a CSV or other delimited text file."""

    def __init__(
        self, source: Source, sample: Lines, options: ReadOptions, known: Collection[str], ragged: bool
    ) -> None:
        super().__init__(str(source), options)
        layout = sniff(self._visible(sample), options, known)
        if layout is None:
            raise InputError(f"{source} is empty. Export it again.")
        self._source = source
        self._layout = layout
        self._ragged = ragged
        self.null_spelling = _NULL if _NULL.encode() in sample.data else ""
        self._width = layout.width
        self.separator = layout.dialect.separator
        if isinstance(options.header, list | tuple):
            self._width = len(options.header)
            self.set_names(options.header)
        else:
            self.has_header = layout.header is not None
            if ragged and not self.has_header:
                self._width = max(len(fields) for lines in self._blocks() for _, fields in self._rows(lines))
            self.set_names(layout.header or [""] * self._width)
        self._integer_kinds = [pa.int32(), pa.int64()]
        self._filled = self._width
        while layout.header and self._filled > 1 and not layout.header[self._filled - 1]:
            self._filled -= 1
        if layout.title_lines:
            self.note(
                info(
                    "title_lines",
                    f"{source}: skipped the {layout.title_lines} line(s) of text above the table.",
                )
            )

    def batches(self, names: Sequence[str] | None = None) -> Iterator[Batch]:
        return self._batches(read_ahead(map(self._parsed, read_ahead(self._blocks()))), names)

    def top(self, names: Sequence[str] | None = None) -> Batch | None:
        return next(self._batches(map(self._parsed, self._blocks(_PIECE_BYTES)), names), None)

    def rows(self) -> Iterator[list[tuple[int, list[str]]]]:
        """The line and the fields of each row, however many it has, some rows at a time."""
        return (list(self._rows(lines)) for lines in self._blocks(_PIECE_BYTES))

    def _batches(self, blocks: Iterator[Parsed], names: Sequence[str] | None) -> Iterator[Batch]:
        above = list[str]()
        block = next(blocks, None)
        while block is not None:
            (lines, columns, all_data) = block
            following = next(blocks, None)
            kept = None
            if not all_data:
                columns = columns or self._parse_by_line(lines)
                kept = self._data_rows(columns, lines, above, last=following is None)
            self._refuse_swallowed_rows(columns, lines)
            arrays = dict(zip(self.names, columns, strict=True))
            arrays = {name: arrays[name] for name in (self.names if names is None else names)}
            if kept is not None:
                arrays = {name: array.take(kept) for name, array in arrays.items()}
            if b"\\" in lines.data and _NULL.encode() in lines.data:  # one byte is far quicker to find
                arrays = {name: self._with_nulls(array) for name, array in arrays.items()}
            batch = Batch(self, arrays, partial(self._place, lines, kept))
            if len(batch):
                above = _row(columns, -1 if kept is None else int(kept[-1]))
                yield batch
            block = following

    def _blocks(self, size: int | None = None) -> Iterator[Lines]:
        start = self._layout.first_line
        end = self._layout.dialect.last_record_end
        for lines in text_blocks(self._source, self.options.encoding, self.note, size=size, end=end):
            if lines.first < start:
                parts = lines.data.split(b"\n", start - lines.first)
                lines = Lines(parts[-1], start)
            if lines.data:
                yield self._layout.dialect.prepared(self._visible(lines))

    def _visible(self, lines: Lines) -> Lines:
        """Empty the lines that are passed over, so that the others keep their numbers."""
        data = lines.data
        if (skipped := self.options.skip_lines + 1 - lines.first) > 0:
            data = (b"\n" * skipped) + data.split(b"\n", skipped)[-1]
        if self.options.comments and b"#" in data:
            data = re.sub(rb"\n[ \t]*#.*", b"\n", b"\n" + data)[1:]
        return Lines(data, lines.first)

    def _rows(self, lines: Lines) -> Iterator[tuple[int, list[str]]]:
        for line, fields in self._layout.dialect.records(lines):
            if len(fields) == self._width > 1 or not is_remark(fields):
                yield line, fields

    def _place(self, lines: Lines, kept: np.ndarray | None, row: int) -> str:
        line, _ = next(islice(self._rows(lines), row if kept is None else int(kept[row]), None))
        return f"{self}, line {line}"

    def _refuse_swallowed_rows(self, columns: list[pa.Array], lines: Lines) -> None:
        """Refuse a value that holds whole rows, as happens between two stray quotes."""
        if self.options.quotes is not None or b'"' not in lines.data:
            return
        for row, column in self._layout.dialect.joined_rows(columns):
            lost = count(columns[column][row].as_py().count("\n"), "line")
            raise InputError(
                f"{self._place(lines, None, row)}: a quote in {self.names[column]!r} swallows what look like rows, "
                f"on the next {lost}. If it is a stray one, delete it, or pass {option('quotes', False)} to read "
                f"every quote as a letter. If those lines are one value, pass {option('quotes', True)}."
            )

    def _with_nulls(self, values: pa.Array) -> pa.Array:
        if not is_text(values.type):
            return values
        return pc.if_else(pc.equal(values, _NULL), pa.scalar(None, values.type), values)

    def _parsed(self, lines: Lines) -> Parsed:
        """The columns if pyarrow can tell them, and whether they are integers, and so hold nothing but data."""
        integers = self._parse_integers(lines) if self.integer_columns else None
        return lines, integers or self._parse_regular(lines) or [], integers is not None

    def _parse_integers(self, lines: Lines) -> list[pa.Array] | None:
        """Parse a block as int32, which is quicker, until a block needs int64."""
        for place, kind in enumerate(self._integer_kinds):
            if (columns := self._parse_regular(lines, kind)) is not None:
                del self._integer_kinds[:place]
                return columns
        return None

    def _parse_regular(self, lines: Lines, integer: pa.DataType | None = None) -> list[pa.Array] | None:
        """Parse a block with pyarrow, or return None if it needs the plain parser."""
        dialect = self._layout.dialect
        if self._width == 1 or not dialect.is_regular(lines.data):
            return None
        integers = self.integer_columns if integer else ()
        kinds = {name: integer if name in integers else pa.string() for name in self.names}
        # Plain numbers can be cut at any line feed, and so parsed on every core, in pieces that fit its cache.
        plain = bool(integers) and b'"' not in lines.data
        piece = _PIECE_BYTES if plain else len(lines.data) + 1
        try:
            parsed = csv.read_csv(
                pa.BufferReader(lines.data),
                csv.ReadOptions(column_names=self.names, use_threads=plain, block_size=piece),
                csv.ParseOptions(
                    delimiter=dialect.delimiter,
                    quote_char=not plain and dialect.quotes and '"',
                    newlines_in_values=not plain,
                ),
                csv.ConvertOptions(column_types=kinds, null_values=[], check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        return [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in parsed.columns]

    def _parse_by_line(self, lines: Lines) -> list[pa.Array]:
        rows = [
            fields if len(fields) == self._width else self._fitted(line, fields)
            for line, fields in self._rows(lines)
        ]
        return [pa.array([row[column] for row in rows], pa.string()) for column in range(self._width)]

    def _fitted(self, line: int, fields: list[str]) -> list[str]:
        too_long = not self.options.extra_fields and "".join(fields[self._width :]).strip(PADDING)
        too_short = len(fields) < self._filled and not self._ragged and "".join(fields).strip(PADDING)
        if too_long or too_short:
            hint = "Put quotes around a value that holds the separator" if too_long else "Complete the row"
            raise InputError(
                f"{self}, line {line}: {len(fields)} field(s) where the table has {self._filled}, in "
                f"{str(self.separator).join(fields)[:80]!r}. {hint}, or delete it. If {self.separator!r} is "
                f"not the separator, pass {option('separator', 'MARK')}."
            )
        return (fields + [""] * self._width)[: self._width]

    def _data_rows(
        self, columns: list[pa.Array], lines: Lines, above: list[str], last: bool
    ) -> np.ndarray | None:
        """The positions of the rows that hold data, or None if all do. `above` is the last one so far."""
        dropped = _rows_equal_to(columns, [""] * self._width)
        extra: dict[str, Sequence[int]] = {}
        if header := self._layout.header:
            extra["repeats the header"] = np.flatnonzero(_rows_equal_to(columns, header)).tolist()
        if not dropped.all():
            top = int(dropped.argmin())
            bottom = len(dropped) - 1 - int(dropped[::-1].argmin())
            if not above and header and _is_units(_row(columns, top), _row(columns, bottom)):
                extra["holds units"] = [top]
            above = _row(columns, top) if top < bottom else above
            labels = columns[0][top:bottom]
            if last and not self._ragged and _is_total(_row(columns, bottom), above, labels):
                extra["holds totals"] = [bottom]
        for reason, rows in extra.items():
            if rows:
                self.note(
                    warning(
                        "skipped_row", f"{self._place(lines, None, rows[0])}: skipped a row that {reason}."
                    )
                )
                dropped[rows] = True
        return np.flatnonzero(~dropped) if dropped.any() else None


def _row(columns: list[pa.Array], position: int) -> list[str]:
    return [str(column[position].as_py()).strip(PADDING) for column in columns]


def _rows_equal_to(columns: list[pa.Array], fields: Sequence[str]) -> np.ndarray:
    letters, bounds = bytes_of(columns[0])
    firsts = np.append(letters, np.uint8(0)).take(bounds[:-1] - bounds[0])  # these rule most rows out at once
    equal = (firsts <= ord(" ")) | (firsts == (fields[0].encode() or b" ")[0]) | (bounds[1:] == bounds[:-1])
    for column, field in zip(columns, fields, strict=True):
        if not equal.any():
            break
        equal &= to_mask(pc.equal(pc.ascii_trim(column, " \t\x00\x1a"), field))
    return equal


def _is_units(row: list[str], below: list[str]) -> bool:
    """Whether the first row has such as `(kg)`; or, with no id, such as `kg` over the numbers only."""
    if all(_UNIT.fullmatch(cell) for cell in row):
        return True
    cells = [(cell, under) for cell, under in zip(row, below, strict=True) if cell]
    return not row[0] and all(not re.search(r"\d", cell) and under[-1:].isdigit() for cell, under in cells)


def _is_total(row: list[str], above: list[str], labels: pa.Array) -> bool:
    """Whether the last row is a spreadsheet's totals, and not the row of somebody called Total."""
    if not above or not _TOTAL.fullmatch(row[0]):
        return False
    gaps = any(upper and not cell for upper, cell in zip(above, row, strict=True))
    return gaps or (above[0].isdigit() and bool(matches(labels, r"\s*\d*\s*").all()))
