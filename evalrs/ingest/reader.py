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
from evalrs.data.convert import Content, convert
from evalrs.data.entry import open_entry, seal
from evalrs.data.tables import ITEM, USER, Tables
from evalrs.errors import InputError
from evalrs.ingest.anonymous_users import stand_in_notes
from evalrs.ingest.events import EventStream, EventTable, TextAfterNumbers
from evalrs.ingest.inputs import Inputs
from evalrs.ingest.item_cells import list_notes
from evalrs.ingest.joins import checked_joins, with_labels_of_events
from evalrs.ingest.order import in_order
from evalrs.ingest.side_tables import SideTable, read_side_table
from evalrs.ingest.vector_files import GivenVectors, read_vectors
from evalrs.io.files import explained
from evalrs.io.roles import SPLIT_ROLES, find_roles, name_key, roles_line
from evalrs.io.source import Source, read_ahead
from evalrs.io.wording import count
from evalrs.notes import Note

RULES = 5  # raise it when the same file would be read differently
CACHE_FROM_BYTES = 8 << 20


def read_tables(given: Inputs, *, name: str | None, train_vectors: bool) -> Tables:
    if not isinstance(name, str | None):
        raise InputError(f"name is {name!r}. Give text, or leave it out.")
    if not isinstance(train_vectors, bool):
        raise InputError(f"train_vectors is {train_vectors!r}. Give true or false.")
    name = name or _short_name(given.events, "frame")
    inputs = given.unbundled()
    reading = Reading(inputs)
    store = _store(inputs, name)
    tables: Tables | None = None
    while tables is None:
        with suppress(TextAfterNumbers):  # the stream then knows one more column to be text
            tables = store(reading.content)
    trains = train_vectors and inputs.vectors is None
    of_lists = list_notes(tables, inputs, lambda: EventStream(inputs, EventTable.open))
    notes = (*tables.notes, *stand_in_notes(tables), *of_lists)
    timeless = inputs.columns.get("time", "") is None
    roles = {role: column for role, column in inputs.columns.items() if role in (*SPLIT_ROLES, "title")}
    if inputs.columns.get("weight", "") is None:
        roles["weight"] = None
    tables = replace(tables, trains_vectors=trains, notes=notes, timeless=timeless, roles=roles)
    return in_order(with_labels_of_events(checked_joins(tables, inputs)), inputs.columns)


class Schema:
    """Which columns the parts of a data set have, and of what types. This one works them out from the files."""

    item = ITEM

    def events(self, source: Any, inputs: Inputs, name: str) -> EventTable:
        return EventTable.open(source, inputs, name)

    def side_table(self, source: Any, role: str, inputs: Inputs, events: EventTable) -> SideTable:
        return read_side_table(source, role, inputs, events)

    def vectors(self, inputs: Inputs, events: EventTable) -> GivenVectors:
        return read_vectors(inputs, events)


class Reading:
    """The one reader of data sets. It opens nothing until the content is wanted, since the cache may have it."""

    def __init__(self, inputs: Inputs, schema: Schema | None = None) -> None:
        self._inputs, self._schema = inputs, schema or Schema()
        self._stream: EventStream | None = None

    def content(self) -> Content:
        stream = self._stream = self._stream or self._open()
        events = iter(stream)
        first = next(events)  # shows whether the ids are text, which the other parts must match
        notes: list[Note] = []

        def batches() -> Iterator[dict[str, np.ndarray]]:
            yield first
            yield from read_ahead(events)
            notes.extend(note for table in self._tables for note in table.notes)

        sides = {role: side.matching(stream.text_columns) for role, side in self._sides.items()}
        return Content(
            events=batches(),
            item=self._schema.item,
            users=sides.get("user"),
            items=sides.get("item"),
            vectors=self._vectors.matching(ITEM in stream.text_columns) if self._vectors else None,
            notes=notes,
            reading=tuple(self._lines(stream)),
            user_name=stream.train.sources[USER],
        )

    def _lines(self, stream: EventStream) -> Iterator[str]:
        """For each file, the column taken for each role."""
        inputs = self._inputs
        files = [(inputs.events, stream.train.table, stream.train.roles)]
        if test := stream.test:  # it has no use for a role that train lacks, but for relevance
            roles = {
                role: it for role, it in test.roles.items() if role in (*stream.train.roles, "relevance")
            }
            files.append((inputs.test, test.table, roles))
        for role, side in self._sides.items():
            files.append((getattr(inputs, f"{role}s"), side.origin, {role: side.key, **side.roles}))
        for source, table, roles in files:
            unused = [name for name in table.names if name not in roles.values()]
            rest = "other columns" if {"user", "item"} <= set(roles) else "for slices and tests"
            yield roles_line(_short_name(source, table.name), roles, unused, rest)
        if self._vectors:
            rows, width = self._vectors.matrix.shape
            yield f"{_short_name(inputs.vectors, 'vectors')}: {count(rows, 'vector')} of {count(width, 'number')}."

    def _open(self) -> EventStream:
        inputs, stream = self._inputs, EventStream(self._inputs, self._schema.events)
        given = {"user": inputs.users, "item": inputs.items}
        with ThreadPoolExecutor(2) as threads:
            sides = {
                role: threads.submit(self._schema.side_table, source, role, inputs, stream.train)
                for role, source in given.items()
                if source is not None
            }
            self._vectors = None if inputs.vectors is None else self._schema.vectors(inputs, stream.train)
        self._sides = {role: side.result() for role, side in sides.items()}
        tables = [*(part.table for part in stream.tables), *(side.origin for side in self._sides.values())]
        self._tables = tables
        # Each name in the mapping must be in one file at least.
        names = list(dict.fromkeys(name for table in tables for name in table.names))
        for role, wanted in inputs.columns.items():
            if wanted and name_key(wanted) not in map(name_key, names):
                find_roles(names, required=[role], columns=inputs.columns, where=tables[0])
        stream.text_columns.update(*(side.text_ids for side in self._sides.values()))
        return stream


def _short_name(part: Any, otherwise: str) -> str:
    return part.short_name if isinstance(part, Source) else otherwise


def _store(inputs: Inputs, name: str) -> Callable[[Callable[[], Content]], Tables]:
    files = _files(inputs.events)
    if sum(os.path.getsize(file) for file in files if os.path.exists(file)) < CACHE_FROM_BYTES:
        return partial(_in_memory, name=name)
    places = [[os.path.realpath(str(part))] if _files(part) else part is not None for part in inputs.parts]
    key = ascii(["own", places, sorted(inputs.columns.items()), inputs.options, *inputs.drop_users])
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


def _in_memory(content: Callable[[], Content], *, name: str) -> Tables:
    """Converted just as for the cache, so that the tables and their hash are the same either way."""
    with (
        explained(f"write to {tempfile.gettempdir()}", "Free some space, or set TMPDIR to another folder."),
        tempfile.TemporaryDirectory(prefix="evalrs-", ignore_cleanup_errors=True) as scratch,
    ):
        made, folder = content(), Path(scratch)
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
