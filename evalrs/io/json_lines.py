"""JSON lines, one JSON array of objects, or one object."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
from pyarrow import json as arrow_json

from evalrs.errors import InputError
from evalrs.io.files import encoding_of
from evalrs.io.source import MAX_IN_MEMORY, Source
from evalrs.io.table import Batch, ReadOptions, Table, array_of
from evalrs.io.text import MAX_LINE_BYTES, Lines, text_blocks
from evalrs.notes import Note

_REMARK = r"[ \t]*(?://|#|```)[^\n]*"
_START = re.compile(rf"(?:\s|{_REMARK}(?![^\n]))*(?:(\{{)\s*[\"}}]|(\[)\s*[{{\]])")
_TWO_OBJECTS = re.compile(r"\s*\{[^\n]*(?<![\[:])\n\s*\{")
_SIMPLE = (pa.int64(), pa.float64(), pa.string(), pa.bool_())

Record = dict[str, Any]


def json_kind(source: Source) -> str | None:
    """The bracket that the file opens with, if it is JSON."""
    start = _START.match(_ascii_head(source, 4096))
    return start and (start[1] or start[2])


def _ascii_head(source: Source, size: int) -> str:
    """The same in any encoding."""
    return source.head(size).decode("ascii", errors="ignore").replace("\0", "").replace("\r", "\n")


class JsonLinesTable(Table):
    """The columns are the keys met in the first megabyte."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        super().__init__(str(source), options)
        self._source = source
        sample = next(text_blocks(source, options.encoding, self.note, size=1 << 20))
        records = [record for _, record in self._records(sample)]
        self._keys = _keys(records)
        self.set_names(self._keys)
        kinds = [array_of([record.get(key) for record in records]).type for key in self._keys]
        simple = all(kind in _SIMPLE for kind in kinds)
        self._schema = pa.schema(list(zip(self._keys, kinds, strict=True))) if simple else None

    def batches(self, names: Sequence[str] | None = None) -> Iterator[Batch]:
        for lines in text_blocks(self._source, self.options.encoding, self.note):
            arrays = dict(zip(self.names, self._parse_typed(lines) or self._parse(lines), strict=True))
            wanted = self.names if names is None else names
            batch = Batch(self, {name: arrays[name] for name in wanted}, partial(self._place, lines))
            if len(batch):
                yield batch

    def _place(self, lines: Lines, row: int) -> str:
        return f"{self}, line {next(islice(self._records(lines), row, None))[0]}"

    def _parse_typed(self, lines: Lines) -> list[pa.Array] | None:
        # With the types stated, pyarrow neither takes an id for a date nor rounds a large one.
        if self._schema is None:
            return None
        try:
            parsed = arrow_json.read_json(
                pa.BufferReader(lines.data),
                arrow_json.ReadOptions(use_threads=False, block_size=len(lines.data) + 1),
                arrow_json.ParseOptions(explicit_schema=self._schema, unexpected_field_behavior="error"),
            )
        except pa.ArrowInvalid:
            return None
        one_a_line = len(parsed) == lines.data.count(b"\n")
        return [column.combine_chunks() for column in parsed.columns] if one_a_line else None

    def _parse(self, lines: Lines) -> list[pa.Array]:
        records = [record for _, record in self._records(lines)]
        if late := [key for key in _keys(records) if key not in self._keys]:
            raise InputError(
                f"{self}: the key {late[0]!r} first appears after line {lines.first}, too late to become a "
                "column. Add it to the first record, with the value null."
            )
        return [array_of([record.get(key) for record in records]) for key in self._keys]

    def _records(self, lines: Lines) -> Iterator[tuple[int, Record]]:
        for number, line in enumerate(lines.data.decode().split("\n"), lines.first):
            line = line.strip()
            if not line or line.startswith(("//", "#", "```")):
                continue
            try:
                record = json.loads(re.sub(r",\s*}$", "}", line.rstrip(",")) if "," in line[-4:] else line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise InputError(
                    f"{self}, line {number}: {line[:60]!r} is not a whole JSON object. Write one object a "
                    'line, such as {"user_id": 1, "item_id": 2}.'
                )
            if record:
                yield number, record


def read_json_object(source: Source, encoding: str | None, note: Callable[[Note], None]) -> Record | None:
    """The one object that a file holds. None if it has one on each of several lines, or is of another form."""
    if json_kind(source) != "{":
        return None
    for size in (1 << 16, MAX_LINE_BYTES):
        if _TWO_OBJECTS.match(re.sub(f"(?m)^{_REMARK}", "", _ascii_head(source, size))):
            return None

    def each_once(pairs: list[tuple[str, Any]]) -> Record:
        if len(record := dict(pairs)) < len(pairs):
            twice = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise ValueError(f"one object has the key {twice!r} twice")
        return record

    return _document(source, encoding, note, "object", each_once)


def _document(
    source: Source, encoding: str | None, note: Callable[[Note], None], kind: str, hook: Any
) -> Any:
    content = source.whole()
    try:
        text = content.decode(encoding or encoding_of(content, source, note)).lstrip("\ufeff")
        text = re.sub(f"(?m)^{_REMARK}", "", text).rstrip().removesuffix(",")
        text = text[:-1].rstrip().removesuffix(",") + text[-1:]
        return json.loads(text, object_pairs_hook=hook)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{source} is not a valid JSON {kind} of up to {MAX_IN_MEMORY >> 30} GiB ({error}). "
            "Correct it, or write one object a line."
        ) from error


def read_json_array(source: Source, encoding: str | None, note: Callable[[Note], None]) -> pa.Table:
    records = _document(source, encoding, note, "array", None)
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(f"{source}, row {number} is not a JSON object. Write each row as an object.")
    return pa.table({key: array_of([record.get(key) for record in records]) for key in _keys(records)})


def _keys(records: list[Record]) -> list[str]:
    return list(dict.fromkeys(key for record in records for key in record))
