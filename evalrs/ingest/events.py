"""A table of events as a stream of batches with the canonical column names."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.data.tables import IS_TEST, ITEM, USER, Columns
from evalrs.errors import InputError
from evalrs.ingest.anonymous_users import without_users
from evalrs.ingest.dates import note_dates, spread
from evalrs.ingest.inputs import Inputs
from evalrs.ingest.item_rows import FIRST, REST, REST_CURE, ItemRows, check_names, has_item_rows
from evalrs.ingest.outcomes import note_folds, note_outcome, outcome_of
from evalrs.ingest.session_ids import names_a_session, note_respelt, to_named_sessions
from evalrs.ingest.values import exact_numpy, narrowest, other_columns, to_text, to_values
from evalrs.io.delimited import DelimitedTable
from evalrs.io.flags import to_grades
from evalrs.io.ids import to_ids
from evalrs.io.numbers import to_numbers
from evalrs.io.opening import open_table
from evalrs.io.roles import find_roles, known_keys, name_key, names_an_outcome
from evalrs.io.table import Batch, Cells, Table, as_text, is_text, matches
from evalrs.io.times import to_times
from evalrs.io.wording import listed
from evalrs.notes import info, warning

TIME, ARTIST = "timestamp", "artist_id"
CANONICAL = {"user": USER, "item": ITEM, "time": TIME, "weight": "weight", "relevance": "relevance"}
CANONICAL |= {"artist": ARTIST, "country": "country", "gender": "gender"}
_RESERVED = {*CANONICAL.values(), "user_track_count"}
_MAX_GRADES = 10
_NO_USER = '. Fill it in, or drop the rows that have no user, with --drop-user="" or drop_users=[""].'


class TextAfterNumbers(Exception):
    """A column that began with numbers has turned out to be text, so the reading must start again."""


@dataclass(frozen=True)
class EventTable:
    table: Table
    sources: dict[str, str]  # from each kept name to the table's own
    clock: str | None = None  # the time of day, where it is apart from the date
    session: str | None = None  # if the caller named it

    @classmethod
    def open(cls, source: Any, inputs: Inputs, name: str) -> "EventTable":
        table = _open(source, inputs, name)
        columns, clock = dict(inputs.columns), None
        if isinstance(table, ItemRows):
            columns |= {"user": FIRST, "item": REST}
        elif not table.has_header and not {"user", "item"} & set(columns):
            columns |= _by_position(table)
        if "time" not in columns and (apart := _date_and_clock(table)):
            columns["time"], clock = apart
        # A mapping serves every file, and only the train events must have all that it names.
        optional = ["time", "weight", "relevance", "artist", "country", "gender"]
        keys = {name_key(name) for name in table.names}
        ids = ["user", "item"] if inputs.test is not None else []
        for role in ids + (optional if source is inputs.test else optional[2:]):
            if (wanted := columns.get(role)) and name_key(wanted) not in keys:
                del columns[role]
        if table.partition_names and "time" not in columns:  # date=2024-01-31 yields to the files' own time
            stored = [name for name in table.names if name not in table.partition_names]
            columns |= find_roles(stored, required=[], optional=["time"], where=table)
        if columns.get("session") and not find_roles(
            table.names, required=[], optional=["user"], columns=columns, where=table
        ):
            columns["user"] = columns["session"]
        roles = find_roles(
            table.names, required=["user", "item"], optional=optional, columns=columns, where=table
        )
        guess = roles.get("relevance", "relevance")
        if "relevance" not in columns and name_key(guess) != "relevance":
            if _holds_names(table, guess):  # a record label, say
                del roles["relevance"]
                table.note(
                    info("not_relevance", f"{table}: {guess!r} holds names, so it is not read as relevance.")
                )
            else:
                table.note(
                    info(
                        "relevance_column",
                        f"{table}: read {guess!r} as relevance, so rows of 0 are never targets.",
                    )
                )
        unused, is_test = [it for it in table.names if it not in roles.values()], source is inputs.test
        if is_test:
            note_folds(table, unused)
        undecided = "relevance" not in roles and "relevance" not in inputs.columns
        if undecided and (outcome := outcome_of(table, unused, is_test=is_test)):
            roles["relevance"] = outcome
        sources = {kept: roles[role] for role, kept in CANONICAL.items() if role in roles}
        reserved = _RESERVED | ({IS_TEST} if inputs.test is not None else set())
        sources |= other_columns(table, [*roles.values(), clock or ""], reserved)
        return cls(table, sources, clock, columns.get("session"))

    @property
    def columns(self) -> list[str]:
        """Those of the table that are read."""
        return list(dict.fromkeys([*self.sources.values(), *filter(None, [self.clock])]))

    @property
    def roles(self) -> dict[str, str]:
        """The table's column for each role that has one."""
        found = Columns.of(self.sources)
        kept = CANONICAL | {"item": found.item, "weight": found.weight or ""}
        roles = {role: self.sources[name] for role, name in kept.items() if name and name in self.sources}
        return roles | ({"time of day": self.clock} if self.clock else {})

    def convert(self, batch: Batch, name: str, *, text: bool) -> pa.Array:
        cells = batch[self.sources[name]]
        if name in (USER, ITEM, ARTIST):
            ids = to_ids(cells, missing_ok=name != ITEM)
            if name == USER and ids.null_count:
                cells.refuse(ids.is_null(), _NO_USER)
            if name == ITEM:
                padding = pc.equal(ids, "-1" if is_text(ids.type) else -1)
                cells.refuse(
                    padding, ", which pads short lists. Give the item another id, or delete its rows."
                )
            return as_text(ids) if text or (cells.are_text and self.table.keeps_types) else ids
        if name == TIME:
            return narrowest(to_times(self._with_clock(batch, cells)))
        if name in ("weight", "relevance"):
            try:
                return narrowest((to_numbers if name == "weight" else to_grades)(cells))
            except InputError as error:
                raise InputError(f'{error} To use no {name}, pass columns={{"{name}": ""}}.') from None
        if self.session and name_key(cells.name) == name_key(self.session):
            return to_named_sessions(cells, text=text)
        values = to_text(cells) if text else to_values(cells)
        if not self.session and names_a_session(name):
            note_respelt(cells, values)
        return values

    def _with_clock(self, batch: Batch, dates: Cells) -> Cells:
        if self.clock is None:
            return dates
        days, clocks = (text.cast(pa.string()) for text in (to_text(dates), batch[self.clock].text()))
        return replace(dates, values=pc.binary_join_element_wise(days, clocks, " "))


class EventStream:
    """The events, then the test rows if there are any. It can be read again after `TextAfterNumbers`."""

    def __init__(self, inputs: Inputs, open_events: Callable[[Any, Inputs, str], EventTable]) -> None:
        given, self.train = inputs, open_events(inputs.events, inputs, "the events frame")
        if isinstance(self.train.table, ItemRows) and inputs.test is not None:
            inputs = replace(
                inputs, columns=inputs.columns | {"item": REST}
            )  # its lines may all be of one length
        self._inputs = inputs
        self.test = None if inputs.test is None else open_events(inputs.test, inputs, "the test frame")
        if outcome := self._outcome_in_both():
            named = replace(inputs, columns=given.columns | {"relevance": outcome})
            self.train = open_events(inputs.events, named, "the events frame")
            note_outcome(self.train.table, outcome)
        self.tables = [table for table in (self.train, self.test) if table]
        self.text_columns: set[str] = set()
        # Of what only the test rows have, only relevance is kept: the rest would be invented for train.
        self.names = list(self.train.sources)
        if self.test and "relevance" in self.test.sources and "relevance" not in self.names:
            self.names.append("relevance")
        if self.test and TIME in self.names and TIME not in self.test.sources:
            self.test.table.note(
                info(
                    "test_without_times",
                    f"{self.test.table} has no times, so its rows get the last time of train.",
                )
            )

    def _outcome_in_both(self) -> str | None:
        """Train's column of the name that the test rows' relevance has, if it is not train's relevance yet."""
        if not self.test or "relevance" not in self.test.sources or "relevance" in self.train.sources:
            return None
        key = name_key(self.test.sources["relevance"])
        return next(
            (it for it in self.train.table.names if name_key(it) == key and names_an_outcome(it)), None
        )

    def __iter__(self) -> Iterator[dict[str, np.ndarray]]:
        numeric: set[str] = set()
        fill: dict[str, float] = {"weight": 1, "relevance": 1}
        inputs, met = self._inputs, set[str]()
        # With test rows given, there is no default split for a time to change.
        undated = not (TIME in self.names or "time" in inputs.columns or self.test)
        samples = {name: list[np.ndarray]() for name in self.names if undated and name not in _RESERVED}
        for events in self.tables:
            rows, batches = 0, events.table.batches(events.columns)
            if inputs.drop_users:
                batches = without_users(events.table, batches, events.sources[USER], inputs.drop_users, met)
            for batch in batches:
                arrays = {name: self._column(events, batch, name, fill, numeric) for name in self.names}
                for name, some in samples.items():
                    some.append(spread(arrays[name]))
                if self.test and TIME in events.sources and TIME in arrays:
                    fill[TIME] = max(arrays[TIME].max(), fill.get(TIME, -np.inf))
                if self.test:
                    arrays[IS_TEST] = np.full(len(batch), events is self.test, dtype=np.int32)
                rows += len(batch)
                yield arrays
            if not rows:
                left = " but those of drop_users" * bool(met)
                raise InputError(
                    f"{events.table} has no rows{left}. Check that it is the right file, and whole."
                )
        table = self.train.table
        note_dates(
            table, {name: spread(np.concatenate(it)) for name, it in samples.items()}, self.train.sources
        )
        if absent := [repr(user) for user in inputs.drop_users if user not in met]:
            table.note(
                warning(
                    "absent_drop_user",
                    f"{table} has no user {listed(absent)} to drop. Check the spelling.",
                    shareable=f"{table} lacks a user of drop_users. Check the spelling.",
                )
            )

    def _column(
        self, events: EventTable, batch: Batch, name: str, fill: dict[str, float], numeric: set[str]
    ) -> np.ndarray:
        text = name in self.text_columns
        if name not in events.sources:
            return np.full(len(batch), None if text else fill.get(name, np.nan))
        converted = events.convert(batch, name, text=text)
        values = exact_numpy(converted)
        if values is None or is_text(converted.type):
            self.text_columns.add(name)
            if values is None or name in numeric:
                raise TextAfterNumbers
        else:
            numeric.add(name)
        return values


def _open(source: Any, inputs: Inputs, name: str) -> Table:
    def opened(**options: Any) -> Table:
        known = [column for column in inputs.columns.values() if column != REST]
        return open_table(source, options=replace(inputs.options, **options), known=known, name=name)

    table = opened()
    if not isinstance(table, DelimitedTable):
        return table
    if inputs.columns.get("item") == REST and REST not in table.names:
        is_header = table.has_header and known_keys() & {name_key(name) for name in table.names}
        if is_header and source is inputs.test:
            return table
        if table.has_header and not is_header and inputs.options.header is None:
            top, table = table.names, cast(DelimitedTable, opened(header=False))
            table.note(
                warning(
                    "header_as_ids",
                    f"{table}: read {' '.join(top)[:60]!r} as ids. If it is a header, pass header=True.",
                    shareable=f"{table}: read the first line as ids. If it is a header, pass header=True.",
                )
            )
        elif table.has_header:
            check_names(table)
    elif table.has_header or {"user", "item"} & set(inputs.columns) or not has_item_rows(table):
        return table
    table.note(info("item_rows", f"{table}: read each line as a user and then that user's items."))
    return ItemRows(table)


def _by_position(table: Table) -> dict[str, str]:
    if len(table.names) != 2:
        raise InputError(
            f"{table} has no header, and {len(table.names)} column(s). Name them in order, as in "
            'header=["user_id", "item_id", "rating", "timestamp"]. If each line is a user and then that '
            f"user's items, pass {REST_CURE}."
        )
    table.note(
        info(
            "no_header",
            f"{table} has no header. Read its first column as the user and its second as the item.",
        )
    )
    return dict(zip(("user", "item"), table.names, strict=True))


def _holds_names(table: Table, name: str) -> bool:
    """Whether the column is names. A few words, such as like and dislike, could still be grades."""
    batch = next(table.batches([name]), None)
    if batch is None or not batch[name].are_text:
        return False
    distinct = pc.unique(batch[name].text().drop_null())
    return len(distinct) > _MAX_GRADES and bool(matches(distinct, r"\pL.*").mean() > 0.5)


def _date_and_clock(table: Table) -> tuple[str, str] | None:
    names = {name_key(name): name for name in table.names}
    if "timestamp" in names or "date" not in names or "time" not in names:
        return None
    batch = next(table.batches([names["time"]]), None)
    first = batch[names["time"]].text()[0].as_py() if batch else None
    return (names["date"], names["time"]) if re.match(r"\d\d?:\d\d", first or "") else None
