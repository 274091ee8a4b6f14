"""A log of what was shown, as arrays with a row for each item of each impression."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.data.codes import Ids
from evalrs.errors import InputError
from evalrs.ingest.dates import infer_time
from evalrs.ingest.logged.columns import KEYS, infer_log_roles
from evalrs.ingest.values import other_columns, to_values
from evalrs.io.flags import to_grades
from evalrs.io.hints import column_option
from evalrs.io.nested import flattened
from evalrs.io.numbers import to_numbers
from evalrs.io.opening import open_table
from evalrs.io.roles import ColumnMap, named_column, names_of
from evalrs.io.table import Cells, ReadOptions, Table, is_text
from evalrs.io.times import to_times
from evalrs.lists.comparable_ids import joined, read_ids

MAX_POSITION = 10_000
LEAST_PROPENSITY = 1e-50  # the square of a weight must not overflow
_SPARSEST = 4  # integer ids that span more than so many times the rows are hashed


@dataclass(frozen=True, eq=False)
class Coded:
    """A column of ids: row i has `ids.values[codes[i]]`. Each id occurs."""

    codes: np.ndarray
    ids: Ids

    @classmethod
    def of(cls, values: pa.Array) -> "Coded":
        if pa.types.is_integer(values.type):
            numbers = values.to_numpy()
            least = int(numbers.min())
            span = int(numbers.max()) - least + 1
            if span <= _SPARSEST * len(numbers):
                codes, present = _renumbered(numbers - least if least else numbers, span)
                return cls(codes, Ids(present + least))
        encoded = values.dictionary_encode()
        order = pc.array_sort_indices(encoded.dictionary).to_numpy()
        ranks = np.empty(len(order), dtype=np.int32)
        ranks[order] = np.arange(len(order))
        distinct = encoded.dictionary.take(order).to_numpy(zero_copy_only=False)
        return cls(ranks.take(encoded.indices.to_numpy()), Ids(distinct))

    def take(self, rows: np.ndarray) -> "Coded":
        codes, present = _renumbered(self.codes[rows], len(self.ids))
        return Coded(codes, Ids(self.ids.values[present]))

    def name(self, code: int) -> str:
        """Return an id as a message quotes it."""
        return repr(self.ids.values[code : code + 1].tolist()[0])


@dataclass(frozen=True, eq=False)
class Log:
    """What was shown, with which probability, and what it earned.

    Attributes:
        roles: The table's column for each role.
        keys: The "impression" and the "user" of each row, where the log has them.
        places: Each row's position, counted from 0.
        first_position: What the log calls the place 0.
        rows: The table's rows that these are, if not all.
    """

    table: Table
    roles: dict[str, str]
    items: Coded
    keys: dict[str, Coded]
    places: np.ndarray
    first_position: int
    rewards: np.ndarray
    propensities: np.ndarray
    prefix_propensities: np.ndarray | None
    rows: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.rewards)

    @cached_property
    def n_places(self) -> int:
        return int(self.places.max()) + 1

    @cached_property
    def logged_places(self) -> np.ndarray:
        return np.flatnonzero(np.bincount(self.places))

    @property
    def unit(self) -> str:
        """What the log holds independent copies of."""
        return next((key for key in reversed(KEYS) if key in self.keys), "row")

    def slots(self, key: str) -> np.ndarray:
        """Return each row's slot in a `SlotTable` that has this key."""
        if not key:
            return self.places
        slots = self.keys[key].codes * np.int64(self.n_places)
        slots += self.places
        return slots

    def slot_name(self, key: str, slot: int) -> str:
        """Return a slot in words, such as "position 2 of user 'ann'"."""
        owner, place = divmod(int(slot), self.n_places)
        position = f"position {place + self.first_position}"
        return f"{position} of {key} {self.keys[key].name(owner)}" if key else position

    def take(self, rows: np.ndarray) -> "Log":
        """Return the log of these rows."""
        return replace(
            self,
            items=self.items.take(rows),
            keys={key: coded.take(rows) for key, coded in self.keys.items()},
            places=self.places[rows],
            rewards=self.rewards[rows],
            propensities=self.propensities[rows],
            prefix_propensities=None if self.prefix_propensities is None else self.prefix_propensities[rows],
            rows=rows if self.rows is None else self.rows[rows],
        )

    def content_hash(self) -> str:
        """Return what is the same for two logs just if estimates on them can be paired row by row."""
        digest = hashlib.sha256()
        units = [self.keys[self.unit].codes] if self.unit in self.keys else []
        for column in (self.items.codes, self.places, self.rewards, self.propensities, *units):
            digest.update(np.ascontiguousarray(column).data)
        return digest.hexdigest()

    def times(self, given: ColumnMap) -> np.ndarray:
        """Read the time of each row, in seconds."""
        if name := given.get("time"):
            name = named_column(self.table.names, "time", name, self.table)
        elif "time" not in given:
            ids = [self.roles[role] for role in ("user", "item") if role in self.roles]
            name = infer_time(self.table, list(self.other_columns.values()), ids, is_needed=True).get("time")
        if not name:
            raise InputError(
                f"{self.table} has no time, so it cannot be cut into an earlier and a later part. Name the column "
                f"that orders its rows, as in {column_option('time')}."
            )
        times = np.concatenate([to_times(batch[name]) for batch in self.table.batches([name])])
        return times if self.rows is None else times[self.rows]

    @property
    def other_columns(self) -> dict[str, str]:
        """Map a plain name to the table's own, for each column that has no role."""
        return other_columns(self.table, self.roles.values(), ["position"])

    def column(self, name: str) -> pd.Series:
        """Read one of the `other_columns`."""
        values = to_values(self.table.read([self.other_columns[name]])[self.other_columns[name]])
        values = values if self.rows is None else values.take(self.rows)
        return (values.dictionary_encode() if is_text(values.type) else values).to_pandas().rename(name)


def open_log(source: Any, given: ColumnMap, options: ReadOptions) -> Table:
    known = [*given.values(), *names_of("propensity"), *names_of("impression")]
    return flattened(open_table(source, options=options, known=known, name="the log"))


def read_log(table: Table, given: ColumnMap) -> Log:
    """Read a log of what was shown, with its rewards and propensities."""
    roles = infer_log_roles(table, given)
    parts: dict[str, list[Any]] = {role: [] for role in roles}
    for batch in table.batches(list(dict.fromkeys(roles.values()))):
        for role, name in roles.items():
            parts[role].append(_READERS.get(role, read_ids)(batch[name]))
    if not parts["item"]:
        raise InputError(f"{table} has no rows. Export it again.")

    def whole(role: str) -> np.ndarray:
        return np.concatenate(parts.pop(role))

    rewards = _without_blanks(whole("reward"), table, roles["reward"])
    positions = whole("position") if "position" in roles else np.ones(len(rewards), dtype=np.int16)
    first_position = min(int(positions.min()), 1)
    log = Log(
        table,
        roles,
        Coded.of(joined(parts.pop("item"))),
        {key: Coded.of(joined(parts.pop(key))) for key in KEYS if key in roles},
        positions - first_position,
        first_position,
        rewards,
        whole("propensity"),
        whole("propensity_prefix") if "propensity_prefix" in roles else None,
    )
    pa.default_memory_pool().release_unused()  # the raw columns, which Arrow would keep for later use
    if "position" not in roles and "impression" in roles and len(log.keys["impression"].ids) < len(log):
        raise InputError(
            f"{table} has several rows for one {roles['impression']!r}, and no position. Add the position at which "
            f"each item was shown, or name its column with {column_option('position')}."
        )
    return log


def to_positions(cells: Cells) -> np.ndarray:
    positions = to_numbers(cells)
    is_odd = (positions < 0) | (positions > MAX_POSITION) | (positions != np.floor(positions))
    cells.refuse(
        is_odd, f", but a position is a whole number from 0 to {MAX_POSITION:,}. Count from the top."
    )
    return positions.astype(np.int16)


def _to_propensities(cells: Cells) -> np.ndarray:
    propensities = to_numbers(cells)
    cells.refuse(
        (propensities <= 0) | (propensities > 1),
        ", but a propensity is a probability, above 0 and at most 1. Log it in full: not rounded, not in percent "
        "and not as its inverse.",
    )
    return propensities


def _to_item_propensities(cells: Cells) -> np.ndarray:
    propensities = _to_propensities(cells)
    cells.refuse(
        propensities < LEAST_PROPENSITY,
        ", too small for an item that was shown. Log the probability of that one item at that position.",
    )
    return propensities


def _to_rewards(cells: Cells) -> np.ndarray:
    return to_grades(cells, missing_ok=True)


_READERS: dict[str, Any] = {
    "reward": _to_rewards,
    "position": to_positions,
    "propensity": _to_item_propensities,
    "propensity_prefix": _to_propensities,
}


def _without_blanks(rewards: np.ndarray, table: Table, name: str) -> np.ndarray:
    """A blank is 0 if no cell says 0, as after a join with the clicks. Beside zeros it may mean "not known"."""
    is_blank = np.isnan(rewards)
    if not is_blank.any():
        return rewards
    if is_blank.all() or (rewards == 0).any():
        for batch in table.batches([name]):
            cells = batch[name]
            cells.refuse(
                np.isnan(_to_rewards(cells)), ", but must be a reward. Write 0 if the row earned nothing."
            )
    return np.where(is_blank, 0.0, rewards)


def _renumbered(numbers: np.ndarray, span: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a code for each of `numbers`, which are under `span`, and the number of each code."""
    occurs = np.zeros(span, dtype=bool)
    occurs[numbers] = True
    if occurs.all():
        return numbers.astype(np.int32), np.arange(span)
    return (np.cumsum(occurs, dtype=np.int32) - 1).take(numbers), np.flatnonzero(occurs)
