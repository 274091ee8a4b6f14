"""Whose a list of candidates is: a user's, a session's or an item's."""

import numpy as np
import pandas as pd
import pyarrow as pa

from evalrs.data.codes import ABSENT, Ids
from evalrs.data.role_columns import column_of
from evalrs.data.tables import QUERY, USER, Tables
from evalrs.io.roles import name_key, names_of
from evalrs.io.table import array_of
from evalrs.lists.ranked import codes_of

SESSION_KEYS = names_of("session")


def session_among(names: list[str], tables: Tables) -> tuple[str | None, str | None]:
    """Return the candidates' column of sessions, and the data's column that goes with it."""
    keys = [*SESSION_KEYS, name_key(tables.roles.get("session") or "")]
    ours = {name_key(name): name for name in tables.values} | {name_key(tables.user_name): USER}
    theirs = sorted(
        (name for name in names if name_key(name) in keys), key=lambda name: name_key(name) not in ours
    )
    if not theirs:
        return None, None
    return theirs[0], ours.get(name_key(theirs[0])) or _session_column(tables)


def _session_column(tables: Tables) -> str | None:
    return column_of("session", tables)


def by_key(keys: pa.Array, tables: Tables, name: str | None, *, bare: bool) -> dict[str, np.ndarray]:
    """Bare ids are users, unless more of them are sessions. For a split that asks about items, they are items."""
    found = {"user": by_id(keys, tables.user_ids)}
    if bare and (column := _session_column(tables)) not in (None, USER):
        sessions = by_session(keys, tables, str(column))
        if in_use(sessions, len(keys)) > in_use(found["user"], len(keys)):
            found = {"session": sessions}
    if bare or name_key(str(name)) == name_key(QUERY):
        found["item"] = by_id(keys, tables.item_ids)
    return found


def by_id(keys: pa.Array, ids: Ids) -> np.ndarray:
    """Return the place among `keys` of each code of `ids`, or the number of keys where it has none."""
    places = np.full(len(ids) + 1, len(keys), dtype=np.int32)
    places[codes_of(keys, ids)] = np.arange(len(keys))
    return places[:-1]


def by_session(keys: pa.Array, tables: Tables, column: str) -> np.ndarray:
    """The same, for each event."""
    codes, sessions = pd.factorize(tables.values[column])
    if sessions.dtype.kind == "f" and (sessions % 1 == 0).all():  # integers with gaps
        sessions = sessions.astype(np.int64)
    places = codes_of(array_of(sessions.tolist()), Ids(keys.to_numpy(zero_copy_only=False)))
    return np.append(np.where(places == ABSENT, len(keys), places), [len(keys)]).astype(np.int32)[codes]


def in_use(lists: np.ndarray, n_lists: int) -> int:
    return int(np.count_nonzero(np.bincount(lists)[:n_lists]))
