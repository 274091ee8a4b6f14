"""An opened table, its options, and its rows as raw values that still know where they came from."""

import codecs
import json
import unicodedata
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import accumulate
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.errors import InputError
from evalrs.notes import Note

TIME_UNITS = ("s", "ms", "us", "ns", "excel")

MAX_COLUMNS = 10_000
FIRST_ROWS = 1000

PADDING = " \t\n\x00\x1a\u00a0\u200b\u3000\ufeff"


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Each is worked out from the file when left as None."""

    separator: str | None = None  # " " stands for any run of spaces and tabs
    encoding: str | None = None
    header: bool | Sequence[str] | None = None  # whether there is one, or the names of a file that has none
    decimal: str | None = None
    date_format: str | None = None  # "day-first", "month-first" or a strptime pattern
    time_unit: str | None = None  # of times written as numbers
    quotes: bool | None = None  # whether a quote can open a value that holds separators and line ends
    item_lists: bool | None = None  # whether a cell of text in the item column is a list of items
    skip_lines: int = 0  # at the top of a text file
    comments: bool = False  # whether every line that starts with # is one
    extra_fields: bool = False  # whether to pass over the fields that `header` has no name for

    def __post_init__(self) -> None:
        if self.separator in ("\\t", "tab"):
            object.__setattr__(self, "separator", "\t")
        for name, (valid, hint) in self._checks().items():
            if getattr(self, name) is not None and not valid:
                raise InputError(f"{name} is {getattr(self, name)!r}. Give {hint}, or leave it out.")

    def _checks(self) -> dict[str, tuple[bool, str]]:
        """Return, for each option, whether it is valid and what it should be."""
        separator = self.separator
        header = self.header
        dates = self.date_format
        return {
            "separator": (
                isinstance(separator, str) and separator != "" and not set(separator) & set('"\r\n'),
                'the text between fields, such as ";"',
            ),
            "encoding": (_is_text_encoding(self.encoding), 'an encoding, such as "utf-8" or "cp1252"'),
            "header": (
                isinstance(header, bool)
                or (isinstance(header, list | tuple) and all(isinstance(name, str) for name in header)),
                'true, false or a list of names, such as ["user_id", "item_id"]',
            ),
            "quotes": (isinstance(self.quotes, bool), "true or false"),
            "item_lists": (isinstance(self.item_lists, bool), "true or false"),
            "decimal": (self.decimal in (".", ","), '"." or ","'),
            "date_format": (
                dates in ("day-first", "month-first") or (isinstance(dates, str) and "%" in dates),
                '"day-first", "month-first" or a pattern such as "%d/%m/%Y %H:%M"',
            ),
            "time_unit": (self.time_unit in TIME_UNITS, f"one of {', '.join(TIME_UNITS)}"),
        }


def _is_text_encoding(name: object) -> bool:
    try:
        return isinstance(name, str) and isinstance("a".encode(codecs.lookup(name).name), bytes)
    except (LookupError, ValueError):
        return False


class Table(ABC):
    """An opened table. It can be read any number of times."""

    def __init__(self, name: str, options: ReadOptions) -> None:
        self.name = name
        self.options = options
        self.names: list[str] = []
        self.has_header = True  # without one, the names are "column 1", "column 2", ...
        self.keeps_types = False  # whether "7" and 7 are told apart
        self.separator: str | None = None
        self.has_row_index = False  # pandas' own, which is not among the names
        self.partition_names: list[str] = []  # the columns that come from the names of folders
        self.leaves: dict[str, str] = {}  # of the columns that are fields of objects, the fields' own names
        self.list_fields: list[str] = []  # those of them whose objects are in lists
        self.null_spelling = ""  # how the file writes NULL, if its first rows show that
        self.integer_columns: set[str] = set()  # a hint for speed, at the price of reading 007 as 7
        self.verbatim: set[str] = set()  # columns whose text is ids as it stands, with nothing to clean
        self.batch_rows: int | None = None  # makes a look at the top of a typed table cheap
        self.notes: list[Note] = []  # what reading had to decide or drop
        self.decided: dict[tuple[str, str], Any] = {}  # by column and question, so that all batches agree

    def __str__(self) -> str:
        return self.name

    @property
    def short_name(self) -> str:
        """The name without the folders above it, for notes, since results are shared."""
        return PurePath(self.name).name

    @abstractmethod
    def batches(self, names: Sequence[str] | None = None) -> Iterator["Batch"]:
        """The rows, some megabytes at a time, with the columns `names` or all. No batch is empty."""

    def _take_form_of(self, other: "Table") -> None:
        """Start as a view of `other`, with the same form and the same notes."""
        self.has_header = other.has_header
        self.keeps_types = other.keeps_types
        self.separator = other.separator
        self.has_row_index = other.has_row_index
        self.partition_names = other.partition_names
        self.leaves = other.leaves
        self.null_spelling = other.null_spelling
        self.notes = other.notes

    def top(self, names: Sequence[str] | None = None) -> "Batch | None":
        """The first rows, for a look at what a column holds."""
        return next(self.batches(names), None)

    def read(self, names: Sequence[str] | None = None) -> "Batch":
        """All the rows as one batch."""
        batches = list(self.batches(names))
        if len(batches) == 1:
            return batches[0]
        starts = [0, *accumulate(len(batch) for batch in batches)]
        places = [batch.place for batch in batches]

        def place(row: int) -> str:
            number = bisect_right(starts, row) - 1
            return places[number](row - starts[number])

        wanted = self.names if names is None else names
        return Batch(self, {name: _joined([b.arrays[name] for b in batches]) for name in wanted}, place)

    def note(self, note: Note) -> None:
        if note not in self.notes and len(self.notes) < 100:
            self.notes.append(note)

    def set_names(self, names: Sequence[object]) -> None:
        """Name the columns. One with no name is called by its place; two may not share a name."""
        if len(names) > MAX_COLUMNS:
            raise InputError(
                f"{self} has at least {len(names):,} columns, over the limit of {MAX_COLUMNS:,}. "
                "Use a long table, with one row for each user and item."
            )
        self.names = [str(name).strip(PADDING) or f"column {n}" for n, name in enumerate(names, 1)]
        if len(set(self.names)) < len(self.names):
            twice = next(name for name in self.names if self.names.count(name) > 1)
            raise InputError(f"{self} has two columns named {twice!r}. Rename or remove one.")


@dataclass(frozen=True)
class Batch:
    """Text files give strings; Parquet, JSON and frames keep their own types."""

    table: Table
    arrays: dict[str, pa.Array]
    place: Callable[[int], str]  # from a row's position here to "plays.csv, line 12"

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def __getitem__(self, name: str) -> "Cells":
        values = self.arrays[name]
        return Cells(
            self, name, values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
        )

    def take(self, rows: np.ndarray) -> "Batch":
        arrays = {name: array.take(rows) for name, array in self.arrays.items()}
        return Batch(self.table, arrays, lambda row: self.place(int(rows[row])))


@dataclass(frozen=True)
class Cells:
    """One column of one batch."""

    batch: Batch
    name: str
    values: pa.Array

    @property
    def table(self) -> Table:
        return self.batch.table

    @property
    def are_text(self) -> bool:
        return is_text(self.values.type)

    def text(self) -> pa.Array:
        """Return the cells as strings without padding, in Unicode's composed form. An empty cell is null."""
        text = pc.utf8_trim(as_text(self.values), PADDING)
        if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
            text = map_distinct(text, lambda value: unicodedata.normalize("NFC", value))
        return pc.if_else(pc.equal(text, ""), pa.scalar(None, text.type), text)

    def whole_column(self) -> Iterator["Cells"]:
        """Yield this column through the whole table, for what one batch cannot tell."""
        return (batch[self.name] for batch in self.table.batches([self.name]))

    def error(self, row: int, problem: str) -> InputError:
        value = as_text(self.values.slice(row, 1))[0].as_py()
        shown = repr(value[:60]) if value and value.strip(PADDING) else "empty"
        if value is None and self.table.null_spelling:
            shown = f"empty ({self.table.null_spelling})"
        return InputError(f"{self.batch.place(row)}: {self.name!r} is {shown}{problem}")

    def refuse(self, bad: Any, problem: str) -> None:
        """Raise for the first row that the mask `bad` marks, if any."""
        bad = bad if isinstance(bad, np.ndarray) else to_mask(bad)
        if bad.any():
            raise self.error(int(bad.argmax()), problem)


def first_rows(table: Table, names: Sequence[str], rows: int = FIRST_ROWS) -> Batch | None:
    """Return the first rows, for a cheap look that decides nothing. A fault in them is left for reading to report."""
    table = copy(table)
    table.batch_rows = rows
    table.decided = {}
    table.notes = []
    try:
        top = table.top(names) if names else None
    except InputError:
        return None
    return top and Batch(table, {name: array[:rows] for name, array in top.arrays.items()}, top.place)


def derived(cells: Cells, values: pa.Array, row_of: Callable[[int], int]) -> Cells:
    """Return `values`, drawn from `cells`, as cells whose messages name the rows that they came from."""
    place = cells.batch.place
    return Batch(cells.table, {cells.name: values}, lambda position: place(row_of(position)))[cells.name]


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def to_mask(flags: pa.Array) -> np.ndarray:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    """Which values match `pattern` as a whole."""
    return to_mask(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def map_distinct(text: pa.Array, change: Callable[[str], str | None]) -> pa.Array:
    encoded = text.dictionary_encode()
    return pa.array([change(value) for value in encoded.dictionary.to_pylist()], text.type).take(
        encoded.indices
    )


def as_text(values: pa.Array) -> pa.Array:
    if is_text(values.type):
        return values
    if pa.types.is_floating(values.type):
        values = pa.array(values.to_numpy(zero_copy_only=False), from_pandas=True)  # NaN is missing
    elif not isinstance(values, pa.ExtensionArray):
        try:
            return values.cast(pa.string())
        except pa.ArrowException:
            pass
    return pa.array([python_text(value) for value in values.to_pylist()], pa.string())


def python_text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value.hex() if isinstance(value, bytes) else str(value)


def array_of(values: Sequence[Any]) -> pa.Array:
    """Python values as an array: typed if they are of one type, else as text, which loses no digit."""
    kinds = {type(value) for value in values} - {type(None)}
    if len(kinds) <= 1 or (kinds == {int, float} and all(abs(value or 0) < 2**53 for value in values)):
        try:
            return pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError, UnicodeError):
            pass
    texts = (python_text(value) for value in values)
    return pa.array([text and text.encode(errors="replace").decode() for text in texts], pa.string())


def _joined(arrays: list[pa.Array]) -> pa.Array:
    arrays = [array.dictionary_decode() if pa.types.is_dictionary(array.type) else array for array in arrays]
    if not arrays:
        return pa.array([], pa.string())
    if len({array.type for array in arrays}) > 1:
        arrays = [as_text(array).cast(pa.large_string()) for array in arrays]
    elif is_text(arrays[0].type) and sum(array.nbytes for array in arrays) >= 2**31 - 1:
        arrays = [array.cast(pa.large_string()) for array in arrays]
    return pa.concat_arrays(arrays)


def bytes_of(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The strings' bytes end to end, and where each starts and the last ends, from any origin."""
    _, offsets, data = text.buffers()
    kind = np.int32 if pa.types.is_string(text.type) else np.int64
    bounds = np.frombuffer(offsets, kind, len(text) + 1, text.offset * np.dtype(kind).itemsize)
    return np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], bounds
