"""User ids that stand for "nobody", such as guest: refusing them, and dropping the rows of unwanted ids."""

import numbers
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.data.codes import totals
from evalrs.data.tables import Tables, release
from evalrs.errors import InputError
from evalrs.io.hints import option
from evalrs.io.numbers import MISSING
from evalrs.io.table import PADDING, Batch, Table, python_text, to_mask
from evalrs.io.wording import count, listed, percent
from evalrs.notes import Note, info, warning

_NOBODY = re.compile(
    rf"{MISSING}|-1|-9+|0[0-]{{4,}}"
    r"|\W*(?i:(?:guest|anon|anonymous|unknown|undefined|nobody|nil|missing|default|not[ _-]?set|logged[ _-]?out)"
    r"(?:[ _-]?(?:user|customer|visitor))?)\W*"
)
# A share is outsized from these on.
_LEAST_SHARE = 0.01
_LEAST_ROWS = 10
_TIMES = 3
_BLOCK = 1 << 20


def check_anonymous_users(tables: Tables, kept: Collection[str], *, refuses: bool = True) -> list[Note]:
    """Refuse an id that spells "nobody" and has an outsized share. Return a note on any other user far above all."""
    ids = tables.user_ids.values
    rows = _rows_of_each_user(tables)
    large = np.flatnonzero(rows >= max(_LEAST_ROWS, _LEAST_SHARE * rows.sum()))
    spelt = [code for code in large if _NOBODY.fullmatch(str(ids[code]))]
    others = np.delete(rows, spelt)
    usual = np.median(others) if len(others) else 0
    following = np.partition(others, -2)[-2] if len(others) > 1 else np.inf
    notes = []
    for code, user in zip(large, ids[large].tolist(), strict=True):
        is_nobody = code in spelt and rows[code] >= _TIMES * usual
        if str(user) in kept or not (
            is_nobody or rows[code] >= _TIMES * max(following, _LEAST_SHARE * rows.sum())
        ):
            continue
        share = percent(rows[code] / rows.sum()).replace(".0%", "%")
        size = f"has {share} of the events ({rows[code]:,} of {rows.sum():,}), where the median user has {usual:,.0f}"
        text = (
            f"{tables.name}: the user {user!r} {size}. If that id stands for nobody, drop its rows with "
            f"{option('drop_users', [user])}. If it is one person, pass {option('keep_users', [user])}."
        )
        if is_nobody and refuses:
            raise InputError(text)
        notes.append(
            warning("outsized_user", text, shareable=f"One user {size}. That id may stand for nobody.")
        )
    return notes


def _rows_of_each_user(tables: Tables) -> np.ndarray:
    codes = tables.user_codes
    rows = np.zeros(len(tables.user_ids), np.int64)
    step = max(_BLOCK, len(rows))
    for start in range(0, len(codes), step):
        rows += totals(codes[start : start + step], len(rows))
        release(codes)
    return rows


def ids_as_text(given: Any, argument: str) -> tuple[str, ...]:
    """Return the ids of an argument as text, which compares exactly. "" stands for an empty cell."""
    several = isinstance(given, Iterable) and not isinstance(given, str)
    ids = [] if given is None else list(given) if several else [given]
    if not all(isinstance(entry, str | numbers.Real | None) and not isinstance(entry, bool) for entry in ids):
        raise InputError(f'{argument} is {given!r}. Give a list of ids, such as ["guest", 0].')
    return tuple(sorted({(python_text(entry) or "").strip(PADDING) for entry in ids}))


class DroppedIds:
    """The users or items whose rows go before ids are typed, so that the rest read as if they had never been there."""

    def __init__(self, role: str, ids: Collection[str]) -> None:
        self.role = role
        self.met: set[str] = set()
        self._ids = ids

    def left_out(self, batches: Iterator[Batch], table: Table, column: str) -> Iterator[Batch]:
        """Yield the batches without the rows of the dropped users."""
        if not self._ids:
            yield from batches
            return
        dropped = 0
        for batch in batches:
            ids = pc.replace_substring_regex(batch[column].text().fill_null(""), r"^(-?\d+)\.0+$", r"\1")
            unwanted = to_mask(pc.is_in(ids, pa.array(self._ids, ids.type)))
            if unwanted.any():
                self.met.update(ids.filter(pa.array(unwanted)).unique().to_pylist())
                dropped += int(unwanted.sum())
                batch = batch.take(np.flatnonzero(~unwanted))
            if len(batch):
                yield batch
        if dropped:
            text = f"{table}: dropped {count(dropped, 'row')} of the {self.role}s that were named."
            table.note(info(f"dropped_{self.role}s", text))

    def note_absent(self, table: Table) -> None:
        if absent := [repr(entry) for entry in self._ids if entry not in self.met]:
            text = f"{table} has no {self.role} {listed(absent)} to drop. Check the spelling."
            shareable = f"{table} lacks an id that was to be dropped. Check the spelling."
            table.note(warning(f"absent_drop_{self.role}", text, shareable=shareable))
