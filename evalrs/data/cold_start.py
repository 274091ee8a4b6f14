"""The users and items of given test rows that have no train rows."""

from dataclasses import replace

import numpy as np

from evalrs.data.codes import Ids
from evalrs.data.tables import IS_TEST, Tables
from evalrs.io.roles import find_roles
from evalrs.notes import Note, info, warning

_BLOCK = 1 << 20


def with_cold_notes(tables: Tables) -> Tables:
    """Return the tables with fresh notes on cold users and items, in place of those that they have."""
    others = [note for note in tables.notes if note.code not in ("cold_users", "cold_items")]
    return replace(tables, notes=(*others, *_cold_notes(tables)))


def _cold_notes(tables: Tables) -> list[Note]:
    """Note the test rows whose user or item has no train row."""
    start = int(np.searchsorted(tables.values[IS_TEST], 1))
    notes = []
    for what, ids, codes in (
        ("users", tables.user_ids, tables.user_codes),
        ("items", tables.item_ids, tables.item_codes),
    ):
        if what == "users" and find_roles([tables.user_name], required=[], optional=["session"], where=""):
            continue  # a test session is new as a rule
        tested = occurring(codes[start:], ids)
        if cold := int((tested & ~occurring(codes[:start], ids)).sum()):
            text = f"{cold:,} of the {tested.sum():,} test {what} have no train rows."
            if cold < tested.sum():
                notes.append(info(f"cold_{what}", text))
            else:
                notes.append(warning(f"cold_{what}", f"{text} Check that both files write ids alike."))
    return notes


def occurring(codes: np.ndarray, ids: Ids) -> np.ndarray:
    marked = np.zeros(len(ids) + 1, dtype=bool)  # the last is for absent ids
    for start in range(0, len(codes), _BLOCK):
        marked[codes[start : start + _BLOCK]] = True
    return marked[:-1]
