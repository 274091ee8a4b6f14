"""Reading events by their schema, as a stream of batches with the canonical column names."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.data.schema import EVENT_PARTS, Schema
from evalrs.data.tables import ARTIST, IS_TEST, ITEM, TIME, USER
from evalrs.errors import InputError
from evalrs.ingest.anonymous_users import DroppedIds
from evalrs.ingest.event_schema import infer_events
from evalrs.ingest.inputs import Inputs
from evalrs.ingest.item_rows import REST
from evalrs.ingest.session_ids import names_a_session, note_respelt, to_named_sessions
from evalrs.ingest.values import exact_numpy, narrowest, to_text, to_values
from evalrs.io.flags import to_grades
from evalrs.io.hints import column_option, option
from evalrs.io.ids import refuse_guessed_letters, to_ids
from evalrs.io.numbers import to_numbers
from evalrs.io.roles import name_key, names_an_outcome
from evalrs.io.table import Batch, Cells, Table, as_text, is_text
from evalrs.io.times import to_times
from evalrs.notes import info


class TextAfterNumbers(Exception):
    """A column that began with numbers has turned out to be text, so the reading must start again."""


@dataclass(frozen=True)
class EventTable:
    """An opened table of events, and how to convert each of its columns."""

    table: Table
    schema: Schema
    inputs: Inputs

    @classmethod
    def open(cls, inputs: Inputs, part: str, train: Schema | None) -> "EventTable":
        return cls(*infer_events(inputs, part, train), inputs)

    @property
    def columns(self) -> list[str]:
        """Return the table's columns that are read."""
        clock = self.schema.roles.get("time of day")
        return list(dict.fromkeys([*self.schema.columns.values(), *filter(None, [clock])]))

    def convert(self, batch: Batch, name: str, *, text: bool) -> pa.Array:
        """Convert one column of a batch as its role requires."""
        cells = batch[self.schema.columns[name]]
        if name in (USER, ITEM, ARTIST):
            ids = self._ids(cells, name)
            return as_text(ids) if text or (cells.are_text and self.table.keeps_types) else ids
        if name == TIME:
            return narrowest(to_times(self._with_clock(batch, cells)))
        if name in ("weight", "relevance"):
            try:
                return narrowest(_weights(cells) if name == "weight" else _grades(cells))
            except InputError as error:
                raise InputError(f"{error} To use no {name}, pass {column_option(name, None)}.") from None
        session = self.inputs.columns.get("session")
        if session and name_key(cells.name) == name_key(session):
            return to_named_sessions(cells, text=text)
        values = to_text(cells) if text else to_values(cells)
        if not session and names_a_session(name):
            note_respelt(cells, values)
        return values

    def _ids(self, cells: Cells, name: str) -> pa.Array:
        """Convert a column of ids, refusing gaps and the id that pads lists."""
        ids = to_ids(cells, missing_ok=True)
        if name == ARTIST:
            return ids
        role = "user" if name == USER else "item"
        if ids.null_count:
            hint = f"drop the rows that have no {role}, with {option(f'drop_{role}s', [''])}"
            cells.refuse(ids.is_null(), f". Fill it in, or {hint}.")
        if self.inputs.joins_by(role):
            refuse_guessed_letters(cells, ids)
        if name == ITEM and not self.inputs.as_saved:
            cells.refuse(
                pc.equal(ids, "-1" if is_text(ids.type) else -1),
                ", which pads short lists. Give the item another id, or drop its rows with "
                f"{option('drop_items', [-1])}.",
            )
        return ids

    def _with_clock(self, batch: Batch, dates: Cells) -> Cells:
        if (clock := self.schema.roles.get("time of day")) is None:
            return dates
        days = to_text(dates).cast(pa.string())
        clocks = batch[clock].text().cast(pa.string())
        return replace(dates, values=pc.binary_join_element_wise(days, clocks, " "))


def _weights(cells: Cells) -> np.ndarray:
    """An event without a weight, such as a view without a quantity, counts once."""
    return np.nan_to_num(to_numbers(cells, missing_ok=True), nan=1)


def _grades(cells: Cells) -> np.ndarray:
    return to_grades(cells, blank_is_no=names_an_outcome(cells.name))


Opener = Callable[[Inputs, str, Schema | None], EventTable]


class EventStream:
    """The events, the validation rows and the test rows in turn. It can be read again after `TextAfterNumbers`."""

    def __init__(self, inputs: Inputs, open_events: Opener) -> None:
        self._inputs = inputs
        self.train = open_events(inputs, "events", None)
        like_train = inputs
        if self.train.schema.roles["item"] == REST:  # the lines of the others may all be of one length
            like_train = replace(inputs, columns=inputs.columns | {"item": REST})
        others = [
            open_events(like_train, part, self.train.schema)
            for part in EVENT_PARTS[1:]
            if getattr(inputs, part) is not None
        ]
        self.test = None if inputs.test is None else others[-1]
        if outcome := self._outcome_in_both():
            named = replace(inputs, columns=inputs.columns | {"relevance": outcome})
            self.train = open_events(named, "events", None)
        self.tables = [self.train, *others]
        self.text_columns: set[str] = set()
        # Of what only the test rows have, only relevance is kept: the rest would be invented for train.
        self.names = list(self.train.schema.columns)
        if self.test and "relevance" in self.test.schema.columns and "relevance" not in self.names:
            self.names.append("relevance")
        for events in others:
            if TIME in self.names and TIME not in events.schema.columns:
                text = f"{events.table} has no times, so its rows get the last time of train."
                events.table.note(info("test_without_times", text))

    def _outcome_in_both(self) -> str | None:
        """Return train's column of the name that the test rows' relevance has, if it has no role yet."""
        relevance = self.test and self.test.schema.roles.get("relevance")
        if not relevance or not names_an_outcome(relevance) or "relevance" in self.train.schema.roles:
            return None
        return next((name for name in self.train.table.names if name_key(name) == name_key(relevance)), None)

    def __iter__(self) -> Iterator[dict[str, np.ndarray]]:
        numeric: set[str] = set()
        fill: dict[str, float] = {"weight": 1, "relevance": 1}
        dropped = [DroppedIds("user", self._inputs.drop_users), DroppedIds("item", self._inputs.drop_items)]
        for events in self.tables:
            rows = 0
            batches = events.table.batches(events.columns)
            for ids in dropped:
                batches = ids.left_out(batches, events.table, events.schema.roles[ids.role])
            for batch in batches:
                arrays = {name: self._column(events, batch, name, fill, numeric) for name in self.names}
                if len(self.tables) > 1 and TIME in events.schema.columns and TIME in arrays:
                    fill[TIME] = max(arrays[TIME].max(), fill.get(TIME, -np.inf))
                if self.test:
                    arrays[IS_TEST] = np.full(len(batch), events is self.test, dtype=np.int32)
                rows += len(batch)
                yield arrays
            if not rows:
                left = " but those that are dropped" if any(ids.met for ids in dropped) else ""
                raise InputError(
                    f"{events.table} has no rows{left}. Check that it is the right file, and whole."
                )
        for ids in dropped:
            ids.note_absent(self.train.table)

    def _column(
        self, events: EventTable, batch: Batch, name: str, fill: dict[str, float], numeric: set[str]
    ) -> np.ndarray:
        text = name in self.text_columns
        if name not in events.schema.columns:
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
