"""From what `Dataset.read` was given to `Tables`: in memory, or through the cache for a large file."""

import hashlib
import os
import pickle
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from evalrs.data.cache import cached, stamp_of
from evalrs.data.codes import Ids
from evalrs.data.convert import SourceContent, convert
from evalrs.data.entry import open_entry, seal
from evalrs.data.given_split import held_out
from evalrs.data.schema import EVENT_PARTS, Schema
from evalrs.data.tables import IS_TEST, ITEM, Tables
from evalrs.errors import InputError
from evalrs.ingest.anonymous_users import check_anonymous_users
from evalrs.ingest.event_schema import EVENT_ROLES
from evalrs.ingest.events import EventStream, EventTable, TextAfterNumbers
from evalrs.ingest.inputs import Inputs, short_name
from evalrs.ingest.item_cells import refuse_lists_as_items
from evalrs.ingest.joins import checked_joins, with_labels_of_events
from evalrs.ingest.order import in_order
from evalrs.ingest.preview import showing_columns
from evalrs.ingest.side_tables import SideTable, read_side_table
from evalrs.ingest.vector_files import GivenVectors, read_vectors
from evalrs.io.files import explained
from evalrs.io.roles import IMPRESSION_ROLES, SPLIT_ROLES, name_key, named_column, roles_line
from evalrs.io.source import Source, read_ahead
from evalrs.io.wording import count
from evalrs.notes import Note

RULES = 7  # raise it when the same file would be read differently
CACHE_FROM_BYTES = 8 << 20


def read_tables(given: Inputs, *, name: str | None, train_vectors: bool) -> Tables:
    """Read a user's files or frames into the tables of a data set."""
    if not isinstance(name, str | None):
        raise InputError(f"name is {name!r}. Give text, or leave it out.")
    if not isinstance(train_vectors, bool):
        raise InputError(f"train_vectors is {train_vectors!r}. Give true or false.")
    name = name or short_name(given.events, "frame")
    inputs = given.unbundled()
    reading = DatasetReader(inputs)
    store = _store(inputs, name)
    tables: Tables | None = None
    while tables is None:
        with suppress(TextAfterNumbers):  # the stream then knows one more column to be text
            tables = store(reading.content)
    trains = train_vectors and inputs.vectors is None
    notes = (*tables.notes, *inputs.notes(), *_checks_of_ids(tables, inputs))
    later_roles = (*SPLIT_ROLES, *IMPRESSION_ROLES, "title")
    roles = {role: column for role, column in inputs.columns.items() if role in later_roles}
    if inputs.columns.get("weight", "") is None:
        roles["weight"] = None
    tables = replace(tables, trains_vectors=trains, notes=notes, roles=roles)
    tables = with_labels_of_events(checked_joins(tables, inputs))
    return in_order(_with_test_rows_marked(tables), inputs.columns)


def _checks_of_ids(tables: Tables, inputs: Inputs) -> list[Note]:
    try:
        refuse_lists_as_items(tables, inputs)
        return check_anonymous_users(tables, inputs.keep_users, refuses=not inputs.as_saved)
    except InputError:
        # The cache may have had the events, so only now are they opened to show their columns.
        with showing_columns(
            EventTable.open(inputs, "events", None).table, EVENT_ROLES, tables.schemas[0].roles
        ):
            raise


def _with_test_rows_marked(tables: Tables) -> Tables:
    """Give the column of the role `split` the meaning that a file of test rows has."""
    schema = tables.schemas[0]
    name = schema.kept_name(schema.roles.get("split", ""))
    if name is None:
        return tables
    marks = held_out(tables.values[name], name, tables.name).astype(np.int32)
    marks.flags.writeable = False
    names = tuple(dict.fromkeys([*tables.column_names, IS_TEST]))
    return replace(tables, column_names=names, values={**tables.values, IS_TEST: marks})


class PartOpener:
    """Opens the parts of a data set, and infers their schemas. The challenge's layout has one of its own."""

    item = ITEM

    def events(self, inputs: Inputs, part: str, train: Schema | None) -> EventTable:
        return EventTable.open(inputs, part, train)

    def side_table(self, source: Any, role: str, inputs: Inputs, events: EventTable) -> SideTable:
        return read_side_table(source, role, inputs, events.schema)

    def vectors(self, inputs: Inputs, events: EventTable) -> GivenVectors:
        return read_vectors(inputs, events)


class DatasetReader:
    """The one reader of data sets. It opens nothing until the content is wanted, since the cache may have it."""

    def __init__(self, inputs: Inputs, opener: PartOpener | None = None) -> None:
        self._inputs = inputs
        self._opener = opener or PartOpener()
        self._stream: EventStream | None = None

    def content(self) -> SourceContent:
        """Open the events, the side tables and the vectors."""
        stream = self._stream = self._stream or self._open()
        events = iter(stream)
        first = next(events)  # shows whether the ids are text, which the other parts must match
        notes: list[Note] = []

        def batches() -> Iterator[dict[str, np.ndarray]]:
            yield first
            yield from read_ahead(events)
            notes.extend(note for table in self._tables for note in table.notes)

        schemas = tuple(self._schemas(stream))
        sides = {role: side.matching(stream.text_columns) for role, side in self._sides.items()}
        return SourceContent(
            events=batches(),
            item=self._opener.item,
            users=sides.get("user"),
            items=sides.get("item"),
            vectors=self._vectors.matching(ITEM in stream.text_columns) if self._vectors else None,
            notes=notes,
            reading=tuple(self._lines(schemas)),
            schemas=schemas,
        )

    def _schemas(self, stream: EventStream) -> Iterator[Schema]:
        train = stream.train.schema
        for events in stream.tables:
            # A later file has no use for a role that train lacks, but for relevance.
            roles = {
                role: name
                for role, name in events.schema.roles.items()
                if role in (*train.roles, "relevance")
            }
            yield replace(events.schema, roles=roles)
        for role, side in self._sides.items():
            file = short_name(getattr(self._inputs, f"{role}s"), side.origin.name)
            yield Schema(f"{role}s", file, {role: side.key, **side.roles}, side.columns)

    def _lines(self, schemas: tuple[Schema, ...]) -> Iterator[str]:
        """Yield for each file the column taken for each role."""
        inputs = self._inputs
        for schema, table in zip(schemas, self._tables, strict=True):
            unused = [name for name in table.names if name not in schema.roles.values()]
            rest = "other columns" if schema.part in EVENT_PARTS else "for slices and tests"
            yield roles_line(schema.file, schema.roles, unused, rest)
        if self._vectors:
            rows, width = self._vectors.matrix.shape
            yield f"{short_name(inputs.vectors, 'vectors')}: {count(rows, 'vector')} of {count(width, 'number')}."

    def _open(self) -> EventStream:
        """Open the events as a stream of converted batches."""
        inputs = self._inputs
        stream = EventStream(self._inputs, self._opener.events)
        given = {"user": inputs.users, "item": inputs.items}
        with ThreadPoolExecutor(2) as threads:
            sides = {
                role: threads.submit(self._opener.side_table, source, role, inputs, stream.train)
                for role, source in given.items()
                if source is not None
            }
            self._vectors = None if inputs.vectors is None else self._opener.vectors(inputs, stream.train)
        self._sides = {role: side.result() for role, side in sides.items()}
        tables = [*(part.table for part in stream.tables), *(side.origin for side in self._sides.values())]
        self._tables = tables
        # Each name in the mapping must be in one file at least.
        names = list(dict.fromkeys(name for table in tables for name in table.names))
        for role, wanted in inputs.columns.items():
            if wanted and name_key(wanted) not in map(name_key, names):
                with showing_columns(tables[0], EVENT_ROLES, stream.train.schema.roles):
                    named_column(names, role, wanted, tables[0])
        stream.text_columns.update(*(side.text_ids for side in self._sides.values()))
        return stream


def _store(inputs: Inputs, name: str) -> Callable[[Callable[[], SourceContent]], Tables]:
    files = _files(inputs.events)
    if sum(os.path.getsize(file) for file in files if os.path.exists(file)) < CACHE_FROM_BYTES:
        return partial(_in_memory, name=name)
    places = [[os.path.realpath(str(part))] if _files(part) else part is not None for part in inputs.parts]
    settings = [inputs.drop_users, inputs.drop_items, inputs.has_candidates, inputs.as_saved]
    key = ascii(["own", places, sorted(inputs.columns.items()), inputs.options, settings])
    stamp = ascii(
        [RULES, [stamp_of(_files(part)) if _files(part) else _digest(part) for part in inputs.parts]]
    )
    return partial(cached, key, stamp, name=name)


def _files(part: Any) -> list[str]:
    if not isinstance(part, Source) or part.content is not None:
        return []
    return sorted({os.path.realpath(file.path) for file in part.table_files() or [part]})


def _digest(part: Any) -> str:
    return hashlib.sha256(pickle.dumps(part)).hexdigest()


def _in_memory(content: Callable[[], SourceContent], *, name: str) -> Tables:
    """Converted just as for the cache, so that the tables and their hash are the same either way."""
    with (
        explained(f"write to {tempfile.gettempdir()}", "Free some space, or set TMPDIR to another folder."),
        tempfile.TemporaryDirectory(prefix="evalrs-", ignore_cleanup_errors=True) as scratch,
    ):
        made = content()
        folder = Path(scratch)
        seal(folder, convert(made, folder, name=name))
        tables = open_entry(folder, made.about, name=name)
        assert tables is not None
        return _detached(tables)


def _detached(tables: Tables) -> Tables:
    def own(array: np.ndarray) -> np.ndarray:
        array = np.array(array)
        array.flags.writeable = False
        return array

    def held(load: Callable[[], Any] | None) -> Callable[[], Any] | None:
        return load and partial(pickle.loads, pickle.dumps(load()))

    return replace(
        tables,
        user_ids=Ids(own(tables.user_ids.values)),
        item_ids=Ids(own(tables.item_ids.values)),
        user_codes=own(tables.user_codes),
        item_codes=own(tables.item_codes),
        values={name: own(values) for name, values in tables.values.items()},
        load_users=held(tables.load_users),
        load_items=held(tables.load_items),
        load_vectors=held(tables.load_vectors),
        folder=None,
    )
