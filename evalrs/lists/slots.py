"""A number for some items in each slot, such as a policy's probabilities. It is joined to a log, and never dense."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

_STEP = 1 << 19  # rows that are looked up at once


@dataclass(frozen=True, eq=False)
class SlotTable:
    """A slot is one place in the list of one key, such as a user: key × `n_places` + place. Items are codes.

    Attributes:
        key: What the keys are: "user", "impression" or "row". It is empty if all share the key 0.
        cells: Slot × `n_items` + item for each entry, ascending.
        values: The number of each entry.
    """

    key: str
    n_places: int
    n_items: int
    cells: np.ndarray
    values: np.ndarray

    @classmethod
    def of(
        cls, key: str, n_places: int, slots: np.ndarray, items: np.ndarray, values: np.ndarray
    ) -> "SlotTable":
        """Return the table of these entries. To save memory, it takes over the int64 array `slots`."""
        n_items = int(items.max(initial=0)) + 1
        cells = slots
        cells *= n_items
        cells += items
        if (cells[1:] < cells[:-1]).any():
            values = values[np.argsort(cells, kind="stable")]
            cells.sort(kind="stable")
        return cls(key, n_places, n_items, cells, values)

    @property
    def items(self) -> np.ndarray:
        return self.cells % self.n_items

    @property
    def slots(self) -> np.ndarray:
        return self.cells // self.n_items

    @cached_property
    def starts(self) -> np.ndarray:
        """The first entry of each slot that has any."""
        is_first = np.ones(len(self.cells), dtype=bool)
        for start in range(0, len(self.cells), _STEP):  # in steps, so as not to hold a copy of the table
            slots = self.cells[start : start + _STEP + 1] // self.n_items
            is_first[start + 1 : start + len(slots)] = slots[1:] != slots[:-1]
        return np.flatnonzero(is_first)

    @cached_property
    def filled(self) -> np.ndarray:
        """The slots that have any entry, ascending."""
        return self.cells[self.starts] // self.n_items

    def totals(self, by_entry: np.ndarray) -> np.ndarray:
        """Return the sum of a number for each entry, in each of the `filled` slots."""
        return np.add.reduceat(by_entry, self.starts)

    def totals_at(self, by_entry: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """Return that sum in each of `slots`. It is 0 in one with no entry."""
        return _look_up(self.filled, self.totals(by_entry), slots, 0.0)

    def values_at(self, slots: np.ndarray, items: np.ndarray, missing: float = 0.0) -> np.ndarray:
        """Return the number of each item in the slot beside it."""
        if len(self.filled) == len(self.cells):  # lists, whose one item in each slot needs no search
            rows = np.flatnonzero(_look_up(self.filled, self.items, slots, -1) == items)
            found = np.full(len(slots), missing)
            found[rows] = _look_up(self.filled, self.values, slots[rows], missing)
            return found
        cells = slots.astype(np.int64)
        cells *= self.n_items
        cells += items
        cells[items >= self.n_items] = -1
        return _look_up(self.cells, self.values, cells, missing)


def _look_up(keys: np.ndarray, values: np.ndarray, wanted: np.ndarray, missing: float) -> np.ndarray:
    """Return the value of each of `wanted`, where `keys` ascend from 0 or more."""
    if keys[-1] == len(keys) - 1:  # each key is its own position
        found = values.take(wanted, mode="clip").astype(np.float64, copy=False)
        found[(wanted < 0) | (wanted >= len(keys))] = missing
        return found
    found = np.empty(len(wanted))
    for start in range(0, len(wanted), _STEP):
        # A search for keys in order stays in the processor's cache, which more than repays the sort.
        order = np.argsort(wanted[start : start + _STEP]) + start
        ordered = wanted[order]
        positions = np.searchsorted(keys, ordered)
        is_there = keys.take(positions, mode="clip") == ordered
        found[order] = np.where(is_there, values.take(positions, mode="clip"), missing)
    return found
