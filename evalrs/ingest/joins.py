"""How well the user table, the item table, the vectors and the test rows fit the events."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.data.codes import Ids
from evalrs.data.cold_start import occurring, with_cold_notes
from evalrs.data.tables import ARTIST, USER, Tables
from evalrs.errors import InputError
from evalrs.ingest.inputs import Inputs
from evalrs.ingest.side_tables import slice_labels
from evalrs.io.source import Source
from evalrs.io.table import matches
from evalrs.notes import Note, info, warning

_MAX_COMPARED = 2_000_000


def checked_joins(tables: Tables, inputs: Inputs) -> Tables:
    """Refuse a part that shares no id with the events."""
    item_table = tables.load_items() if tables.load_items else pd.DataFrame()
    notes = [*tables.notes, *_look_alike_notes(tables, _artists(tables, item_table))]

    def check(part: Any, label: str, ids: Ids, wanted: np.ndarray, known: np.ndarray, what: str) -> None:
        name = str(part) if isinstance(part, Source) else f"the {label} frame"
        if not (wanted & known).any():
            example = ids.values[wanted][:1].tolist()[0]
            raise InputError(
                f"{name} has none of the {what} of the events, such as {example!r}. Check that both use the "
                "same ids, written the same way: 007 is not 7."
            )

    users = tables.user_ids
    items = tables.item_ids
    if tables.load_users:
        user_table = tables.load_users()
        notes += _label_notes(user_table)
        known = occurring(users.codes(user_table.index.to_numpy()), users)
        check(inputs.users, "users", users, np.ones(len(users), dtype=bool), known, "users")
    if tables.load_items:
        known = occurring(items.codes(item_table.index.to_numpy()), items)
        check(inputs.items, "items", items, occurring(tables.item_codes, items), known, "items")
    if tables.load_vectors:
        wanted = occurring(tables.item_codes, items)
        known = tables.load_vectors().rows >= 0
        check(inputs.vectors, "vectors", items, wanted, known, "items")
        if lacking := int((wanted & ~known).sum()):
            notes.append(
                info(
                    "items_without_vector",
                    f"{lacking:,} of the {wanted.sum():,} items of the events have no vector.",
                )
            )
    tables = replace(tables, notes=tuple(notes))
    return tables if inputs.test is None else with_cold_notes(tables)


def with_labels_of_events(tables: Tables) -> Tables:
    """A flat file has country and gender on each event. The tests look for them in the user table."""
    names = [name for name in ("country", "gender") if name in tables.values]
    if not names:
        return tables
    labels = pd.DataFrame(index=pd.Index(tables.user_ids.values, name=USER))
    for name in names:
        first = pd.Series(tables.values[name]).groupby(tables.user_codes).first()
        labels[name] = slice_labels(pa.array(first, from_pandas=True), name).to_numpy(zero_copy_only=False)
    return replace(
        tables, load_users=partial(_joined, tables.load_users, labels.where(labels.notna(), np.nan))
    )


def _joined(load_users: Callable[[], pd.DataFrame] | None, labels: pd.DataFrame) -> pd.DataFrame:
    if load_users is None:
        return labels.copy()
    users = load_users()
    lacking = [name for name in labels if name not in users]
    return users.join(labels[lacking], how="outer") if lacking else users


def _artists(tables: Tables, item_table: pd.DataFrame) -> Ids:
    names = item_table[ARTIST].to_numpy() if ARTIST in item_table else tables.values.get(ARTIST)
    distinct = pd.unique(names) if names is not None and names.dtype == object else np.empty(0, int)
    return Ids.of(distinct[pd.notna(distinct)])


def _look_alike_notes(tables: Tables, artists: Ids) -> list[Note]:
    """Warn of ids that look like a slip of the keyboard. They are still taken as written."""
    notes = []
    for what, ids in (("user", tables.user_ids), ("item", tables.item_ids), ("artist", artists)):
        if ids.are_integers or not 0 < len(ids) <= _MAX_COMPARED:
            continue
        text = pa.array(ids.values, pa.large_string())
        if alike := _alike(text):
            notes.append(
                warning(
                    "look_alike_ids",
                    f"The {what} ids {alike} look alike, but count as two {what}s.",
                    shareable=f"Some {what} ids look alike, but count as different {what}s.",
                )
            )
        elif 0 < (odd := ~matches(text, r"-?\d+")).sum() < len(ids) / 2:
            notes.append(
                warning(
                    "text_ids",
                    f"The {what} ids are text and not integers, because of {ids.values[odd][0]!r}.",
                    shareable=f"The {what} ids are text and not integers, because of a few of them.",
                )
            )
    return notes


def _label_notes(users: pd.DataFrame) -> list[Note]:
    labels = {name: users[name].dropna().unique() for name in ("country", "gender") if name in users}
    return [
        warning("look_alike_labels", f"The {name} labels {alike} look alike, but count as two slices.")
        for name, distinct in labels.items()
        if len(distinct) and (alike := _alike(pa.array(list(map(str, distinct)))))
    ]


def _alike(distinct: pa.Array) -> str | None:
    """Name two ids that differ only in case, in width or by a full stop, if there are any."""
    plain = pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(distinct, "NFKD")), ".")
    codes = plain.dictionary_encode().indices.to_numpy()
    twins = distinct.filter(pa.array(codes == np.bincount(codes).argmax()))[:2].to_pylist()
    return " and ".join(map(repr, twins)) if len(twins) > 1 else None
