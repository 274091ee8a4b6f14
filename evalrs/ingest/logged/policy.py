"""A policy, a reward model or the log's candidates, as a table in the log's own codes."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa

from evalrs.data.codes import ABSENT
from evalrs.errors import InputError
from evalrs.ingest.lists.coding import coded
from evalrs.ingest.lists.forms import infer_list_schema
from evalrs.ingest.lists.parts import PREDICTIONS, ListSource, from_json_object, parts_of
from evalrs.ingest.logged.columns import KEYS, roles_in
from evalrs.ingest.logged.log import Log, to_positions
from evalrs.ingest.preview import showing_columns
from evalrs.io.hints import column_option, option
from evalrs.io.nested import flattened
from evalrs.io.numbers import to_numbers
from evalrs.io.roles import ColumnMap, name_key, roles_line
from evalrs.io.table import Cells, ReadOptions, Table, as_text
from evalrs.lists.comparable_ids import examples, read_ids
from evalrs.lists.outcomes import PAD
from evalrs.lists.ranked import Lists, codes_of, refuse_other_than_ids
from evalrs.lists.slots import SlotTable
from evalrs.notes import Note, warning

_ROUNDING = 0.005  # how far from 1 the probabilities of a slot may sum
_QUERY_KEYS = ("queryid", "qid")
_LIST_ROLES = ("user", "item", "rank", "score")


@dataclass(frozen=True)
class Opened:
    """The files or the frame of one input, and the table of the first."""

    parts: list[ListSource]
    table: Table
    name: str

    @classmethod
    def of(cls, source: Any, label: str, given: ColumnMap, options: ReadOptions) -> "Opened":
        if isinstance(source, list | tuple):  # one list for all
            source = pd.DataFrame({"item_id": list(source), "position": np.arange(len(source)) + 1})
        columns = {role: name for role, name in given.items() if role in _LIST_ROLES}
        parts = parts_of(source, PREDICTIONS, columns=columns, options=options, label=label)
        name = Path(source).name if isinstance(source, str | Path) else label
        return cls(parts, _table_of(parts[0]), name)


class PolicyReader:
    """Reads what is joined to one log. An item that the log lacks gets a code after the log's own.

    Attributes:
        reading: Which column was taken for what.
    """

    def __init__(self, log: Log, given: ColumnMap) -> None:
        self.log = log
        self.notes: list[Note] = []
        self.reading: list[str] = []
        self._given = given
        self._more_items: dict[str, int] = {}

    def policy(self, source: Opened) -> SlotTable:
        """Read saved lists, or the probability of each item at each position."""
        roles = self._roles(source.table, "probability")
        is_keyed = any(key in roles for key in KEYS)
        is_ranked = name_key(roles.get("position", "")) == "rank" and not self._given.get("probability")
        if is_ranked or self._given.get("score"):  # a probability is then the model's score
            roles.pop("probability", None)
        is_for_all = "item" in roles and not is_keyed and self._has_no_key(source, roles)
        if is_for_all and set(roles) == {"item"}:
            raise InputError(
                f"{source.table} has items, but no user, position or probability. Add a user_id for each list, or a "
                "position for each item of one list for all."
            )
        if "probability" not in roles and not is_for_all:
            policy = self._lists(source, roles, self.log.n_places)
        elif "item" not in roles:
            _refuse_without(source.table, "item", self._given)
        else:
            policy = self._rows(source, roles, "probability", _to_probabilities)
            self._refuse_other_sums(policy, source, roles)
        self.refuse_gaps(policy, source.name)
        return policy

    def reward_model(self, source: Opened) -> SlotTable:
        """Read the predicted reward of each item at each position."""
        roles = self._roles(source.table, "prediction")
        for role in ("item", "prediction"):
            if role not in roles:
                _refuse_without(source.table, role, self._given)
        return self._rows(source, roles, "prediction", to_numbers)

    def candidates(self, source: Opened) -> SlotTable:
        """Read the items that the logging policy could show at any position. The table has one place."""
        roles = self._roles(source.table, "probability")
        if "item" in roles and not any(key in roles for key in KEYS) and self._has_no_key(source, roles):
            name = roles["item"]
            items = np.concatenate(
                [self.item_codes(read_ids(batch[name])) for batch in source.table.batches([name])]
            )
            items = np.unique(items)
            return SlotTable.of("", 1, np.zeros(len(items), dtype=np.int64), items, np.ones(len(items)))
        lists = self._lists(source, roles, sys.maxsize)
        cells = np.unique(lists.slots // lists.n_places * lists.n_items + lists.items)
        return SlotTable(lists.key, 1, lists.n_items, cells, np.ones(len(cells)))

    def of_lists(self, key: str, codes: np.ndarray, n_places: int) -> SlotTable:
        """Return the policy that shows row k of the item `codes` to the key k."""
        is_shown = codes != PAD
        slots = np.arange(len(codes))[:, None] * n_places + np.arange(codes.shape[1])
        items = codes[is_shown]
        return SlotTable.of(key, n_places, slots[is_shown], items, np.ones(len(items)))

    def item_codes(self, ids: pa.Array) -> np.ndarray:
        codes = codes_of(ids, self.log.items.ids)
        unknown = np.flatnonzero(codes == ABSENT)
        if len(unknown):
            names = as_text(ids.take(unknown)).dictionary_encode()
            more = [
                self._more_items.setdefault(name, len(self._more_items))
                for name in names.dictionary.to_pylist()
            ]
            codes[unknown] = len(self.log.items.ids) + np.array(more)[names.indices.to_numpy()]
        return codes

    def item_name(self, code: int) -> str:
        beyond = code - len(self.log.items.ids)
        return self.log.items.name(code) if beyond < 0 else repr(list(self._more_items)[beyond])

    def refuse_gaps(self, policy: SlotTable, where: str) -> None:
        """Refuse a policy that says nothing of some of the log's keys, items or positions."""
        log = self.log
        owners, places = np.divmod(policy.filled, log.n_places)
        if policy.key:
            keys = log.keys[policy.key]
            lacking = np.flatnonzero(np.bincount(owners, minlength=len(keys.ids)) == 0)
            if len(lacking):
                raise InputError(
                    f"{where} has nothing for {len(lacking):,} of the {len(keys.ids):,} {policy.key}s of the log, "
                    f"such as {keys.name(lacking[0])}. Add what they would be shown, or take their rows out of the log."
                )
        if self._more_items and policy.items.min() >= len(log.items.ids):
            raise InputError(
                f"{where} shows none of the log's items. It has ids such as {self.item_name(policy.items[0])}, and "
                f"the log such as {examples(pa.array(log.items.ids.values[:3]))}. Use the same ids in both."
            )
        unfilled = np.setdiff1d(log.logged_places, np.flatnonzero(np.bincount(places)))
        if len(unfilled):
            place = int(unfilled[0])
            cut = f", or judge only the positions above it with {option('positions', place)}" if place else ""
            raise InputError(
                f"{where} shows nothing at {log.slot_name('', place)}, which the log has. Give it that position{cut}."
            )

    def _roles(self, table: Table, number: str) -> dict[str, str]:
        roles = (*KEYS, "item", "position", number)
        with showing_columns(table, roles, self._given):
            return roles_in(table, roles, self._given) if table.has_header else {}

    def _has_no_key(self, source: Opened, roles: dict[str, str]) -> bool:
        """Return whether it is one list for all, and not lists under a key of an unknown name."""
        others = [name for name in source.table.names if name not in roles.values()]
        return all(name_key(name) in ("column1", "unnamed0", "score", "title") for name in others)

    def _key(self, table: Table, roles: dict[str, str]) -> tuple[str, str]:
        """Return which of the log's keys the table is by, and its column. Both are empty if it has none."""
        log = self.log
        named = [key for key in KEYS if key in roles]
        if not named:
            return "", ""
        key = next((key for key in named if key in log.keys), named[0])
        column = roles[key]
        if name_key(column) != name_key(log.roles.get(key, "")):
            if name_key(column) in _QUERY_KEYS and "impression" in log.keys:
                return "impression", column
            if name_key(column) in map(name_key, log.table.names):
                raise InputError(
                    f"{table} is keyed by {column!r}, which is not the log's user or impression. Make it one, as in "
                    f"{column_option('user', column)}."
                )
        if key not in log.keys:
            raise InputError(
                f"{table} is keyed by {column!r}, but {log.table} has no {key} column. Name that with "
                f"{column_option(key)}, or give one policy for all, as rows of item_id, position and probability."
            )
        return key, column

    def _lists(self, source: Opened, roles: dict[str, str], depth: int) -> SlotTable:
        """Read a deterministic policy, given as ranked lists."""
        log = self.log
        key, column = self._key(source.table, roles)
        key = key or log.unit
        if key not in log.keys:
            raise InputError(
                f"{source.table} is read as a list for each user, but {log.table} has no user and no impression. Name "
                f"one with {column_option('user')}, or give one policy for all, as rows of item_id, position and "
                "probability."
            )
        named: dict[str, str | None] = {"user": column} if column else {}
        if self._given.get("position") and "position" in roles and "rank" not in self._given:
            named["rank"] = roles["position"]
        schemas = [infer_list_schema(replace(part, columns=part.columns | named)) for part in source.parts]
        lists = coded(schemas, log.keys[key].ids.values, log.items.ids, depth=depth)
        refuse_other_than_ids(lists, log.items.ids, source.table)
        self.reading.append(schemas[0].described(source.name, key_role=key))
        for schema in schemas:
            self.notes += schema.table.notes
            self.notes += [warning(code, text) for code, text in schema.seen.warnings.items()]
        return self.of_lists(key, self._recoded(lists), min(depth, max(lists.codes.shape[1], log.n_places)))

    def _recoded(self, lists: Lists) -> np.ndarray:
        if not len(lists.unknown_ids):
            return lists.codes
        more = self.item_codes(pa.array(lists.unknown_ids))
        return np.concatenate([np.arange(len(self.log.items.ids)), more, [PAD]]).astype(np.int32)[lists.codes]

    def _rows(
        self, source: Opened, roles: dict[str, str], number: str, to_values: Callable[[Cells], np.ndarray]
    ) -> SlotTable:
        """Read rows of an item, a position and a number. With no position, a row holds at each."""
        log = self.log
        key, key_column = self._key(source.table, roles)
        used = {role: name for role, name in roles.items() if role not in KEYS}
        used |= {key: key_column} if key else {}
        owners = []
        positions = []
        items = []
        values = []
        for table in [source.table, *map(_table_of, source.parts[1:])]:
            if lacking := [name for name in used.values() if name not in table.names]:
                raise InputError(f"{table} has no column {lacking[0]!r}. Save all the files one way.")
            for batch in table.batches(list(used.values())):
                ones = np.ones(len(batch), dtype=np.int16)
                owners.append(codes_of(read_ids(batch[key_column]), log.keys[key].ids) if key else 0 * ones)
                positions.append(to_positions(batch[used["position"]]) if "position" in used else ones)
                items.append(self.item_codes(read_ids(batch[used["item"]])))
                values.append(to_values(batch[used[number]]) if number in used else ones.astype(np.float64))
            self.notes += table.notes
        if not items:
            raise InputError(f"{source.table} has no rows. Export it again.")
        unused = [name for name in source.table.names if name not in used.values()]
        self.reading.append(roles_line(source.name, used, unused))
        columns = [_drained(parts) for parts in (owners, positions, items, values)]
        if "position" in used:
            columns[1] -= self._first_position(columns[1], source, is_list=number not in used)
        else:
            places = np.tile(log.logged_places, len(columns[0]))
            columns = [np.repeat(column, len(log.logged_places)) for column in columns]
            columns[1] = places
        return self._table(key, columns, source)

    def _first_position(self, positions: np.ndarray, source: Opened, *, is_list: bool) -> int:
        """Return the position of the top. A list has its own, and other rows must count as the log does."""
        log = self.log
        first = min(int(positions.min()), 1)
        if "position" not in log.roles and not is_list and positions.max() > first:
            raise InputError(
                f"{source.table} has several positions, and {log.table} has none. Name the log's with "
                f"{column_option('position')}, or keep the rows of one position."
            )
        if first != log.first_position and "position" in log.roles and not is_list:
            raise InputError(
                f"{source.table} counts positions from {first}, and {log.table} from {log.first_position}. "
                "Count them alike in both."
            )
        return first

    def _table(self, key: str, columns: list[np.ndarray], source: Opened) -> SlotTable:
        """Build a policy's table. `columns` are the owners, places, items and values. Rows of keys and places that the
        log lacks are dropped.
        """
        log = self.log
        is_wanted = (columns[0] != ABSENT) & (columns[1] < log.n_places)
        if not is_wanted.any():
            raise InputError(
                f"{source.table} has none of the log's {key or 'position'}s. Use the same in both."
            )
        if not is_wanted.all():
            columns[:] = [column[is_wanted] for column in columns]
        slots = columns.pop(0) * np.int64(log.n_places)
        slots = slots.astype(np.int64, copy=False)
        slots += columns.pop(0)
        table = SlotTable.of(key, log.n_places, slots, columns.pop(0), columns.pop(0))
        is_repeat = table.cells[1:] == table.cells[:-1]
        if is_repeat.any():
            slot, item = divmod(int(table.cells[is_repeat.argmax()]), table.n_items)
            keyed = "" if key else f" If the rows are by user, name that column with {column_option('user')}."
            raise InputError(
                f"{source.table} has the item {self.item_name(item)} twice at {log.slot_name(key, slot)}. "
                f"Keep one of the rows.{keyed}"
            )
        return table

    def _refuse_other_sums(self, policy: SlotTable, source: Opened, roles: dict[str, str]) -> None:
        """Refuse a policy whose probabilities in a slot do not sum to 1."""
        totals = policy.totals(policy.values)
        is_odd = np.abs(totals - 1) > _ROUNDING
        if not is_odd.any():
            return
        first = int(is_odd.argmax())
        slot = self.log.slot_name(policy.key, policy.filled[first])
        if "probability" not in roles:
            raise InputError(
                f"{source.table} has several items at {slot}. Add a probability, or a user, for each."
            )
        hint = "Give each item that the policy can show there its probability of being shown."
        if policy.key:
            hint += f" If these are scores that order a list, pass {column_option('score', roles['probability'])}."
        raise InputError(
            f"{source.table}: the probabilities at {slot} sum to {totals[first]:.4g}, not to 1. {hint}"
        )


def _table_of(part: ListSource) -> Table:
    return flattened(from_json_object(part, lambda note: None).open())


def _to_probabilities(cells: Cells) -> np.ndarray:
    probabilities = to_numbers(cells)
    cells.refuse(
        (probabilities < 0) | (probabilities > 1), ", but a probability lies from 0 to 1. Correct it."
    )
    return probabilities


def _drained(parts: list[np.ndarray]) -> np.ndarray:
    """Return the parts as one array, and free them."""
    whole = np.concatenate(parts)
    parts.clear()
    pa.default_memory_pool().release_unused()
    return whole


def _refuse_without(table: Table, role: str, given: ColumnMap) -> NoReturn:
    roles = (*KEYS, "item", "position", "probability", "prediction")
    with showing_columns(table, roles, given):
        raise InputError(f"{table}: found no {role} column. Name it, as in {column_option(role)}.")
