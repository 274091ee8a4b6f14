"""User ids that stand for "nobody", such as guest: telling of them, and dropping their rows."""

import numbers
import re
import shlex
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.data.codes import totals
from evalrs.data.tables import Tables, release
from evalrs.errors import InputError
from evalrs.io.numbers import MISSING
from evalrs.io.table import PADDING, Batch, Table, python_text, to_mask
from evalrs.io.wording import count, percent
from evalrs.notes import Note, info, warning

_NOBODY = re.compile(
    rf"{MISSING}|-1|-9+|0[0-]{{4,}}|\W*(?i:guest|anon|anonymous|unknown|undefined|nobody|nil|not set)\W*"
)
# A user is out of proportion from this share of the rows, with this many times the rows of the next.
_OUT_OF_PROPORTION = ((0.1, 3), (0.01, 10))
_LEAST_SHARE, _LEAST_ROWS, _TIMES = 0.01, 10, 3
_BLOCK = 1 << 20


def stand_in_notes(tables: Tables) -> list[Note]:
    """An id that spells "nobody" needs only to be far above the usual user, and any other far above all."""
    codes, ids = tables.user_codes, tables.user_ids.values
    rows, step = np.zeros(len(ids), np.int64), max(_BLOCK, len(ids))
    for start in range(0, len(codes), step):
        rows += totals(codes[start : start + step], len(ids))
        release(codes)
    large = np.flatnonzero(rows >= max(_LEAST_ROWS, _LEAST_SHARE * len(codes)))
    named = [code for code in large if _NOBODY.fullmatch(str(ids[code]))]
    others = np.delete(rows, named)
    usual = np.median(others) if len(others) else 0
    found = [code for code in named if rows[code] >= _TIMES * usual]
    if len(large) > len(named) and len(others) > 1:
        top = max(set(large) - set(named), key=lambda code: rows[code])
        limits = [(_LEAST_SHARE, _TIMES)] if str(ids[top]) == "0" else _OUT_OF_PROPORTION
        following = np.partition(others, -2)[-2]
        if any(rows[top] >= max(share * len(codes), times * following) for share, times in limits):
            found.append(top)
    notes = []
    for code, user in zip(found, ids[found].tolist(), strict=True):
        share = percent(rows[code] / len(codes)).replace(".0%", "%")
        size = f"has {share} of the events ({rows[code]:,} of {len(codes):,}), where the median user has {usual:,.0f}"
        text = (
            f"The user {user!r} {size}. If that id stands for nobody, delete its rows, or drop them with "
            f"--drop-user={shlex.quote(str(user))} or drop_users=[{user!r}]."
        )
        notes.append(
            warning("outsized_user", text, shareable=f"One user {size}. That id may stand for nobody.")
        )
    return notes


def users_to_drop(given: Any) -> tuple[str, ...]:
    """As text, since ids that are compared as text are compared exactly. "" stands for an empty cell."""
    several = isinstance(given, Iterable) and not isinstance(given, str)
    users = [] if given is None else list(given) if several else [given]
    if not all(isinstance(user, str | numbers.Real | None) and not isinstance(user, bool) for user in users):
        raise InputError(f'drop_users is {given!r}. Give a list of user ids, such as ["guest", 0].')
    return tuple(sorted({(python_text(user) or "").strip(PADDING) for user in users}))


def without_users(
    table: Table, batches: Iterable[Batch], column: str, users: Collection[str], met: set[str]
) -> Iterator[Batch]:
    """The rows go before ids are typed, so the rest read as if the file never had them. Adds to `met`."""
    dropped = 0
    for batch in batches:
        ids = pc.replace_substring_regex(batch[column].text().fill_null(""), r"^(-?\d+)\.0+$", r"\1")
        if (unwanted := to_mask(pc.is_in(ids, pa.array(users, ids.type)))).any():
            met.update(ids.filter(pa.array(unwanted)).unique().to_pylist())
            dropped += int(unwanted.sum())
            batch = batch.take(np.flatnonzero(~unwanted))
        if len(batch):
            yield batch
    if dropped:
        table.note(
            info("dropped_users", f"{table}: dropped {count(dropped, 'row')} of the users in drop_users.")
        )
