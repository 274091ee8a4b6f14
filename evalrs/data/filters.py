"""Fewer events: those rated well enough, and the k-core."""

import itertools
import math
import numbers
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from evalrs.data.candidates import GivenCandidates
from evalrs.data.codes import Ids, Segments, totals
from evalrs.data.cold_start import with_cold_notes
from evalrs.data.schema import EVENT_PARTS
from evalrs.data.tables import IS_TEST, ItemVectors, Tables, gather
from evalrs.errors import InputError
from evalrs.io.files import digest_of
from evalrs.io.hints import column_option
from evalrs.io.roles import RATING_NAMES, ROLE_NAMES, name_key
from evalrs.io.wording import count, listed
from evalrs.notes import info


def core_of(
    segments: Segments, items: np.ndarray, n_items: int, k: int, rounds: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are left after dropping rare items, then rare users, again and again; and each segment's count."""
    alive = np.ones(len(items), dtype=bool)
    left = segments.lengths.copy()
    item_rows = totals(items, n_items)
    for round_number in itertools.islice(itertools.count(), rounds if len(items) else 0):
        rare_items = (item_rows > 0) & (item_rows < k)
        item_rows[rare_items] = 0
        if not round_number:  # it may drop a good part of the rows, and the later rounds drop few
            alive = gather(~rare_items, items)
            left = np.add.reduceat(alive.view(np.uint8), segments.starts, dtype=np.uint32).astype(np.int64)
        elif rare_items.any():
            lost = np.flatnonzero(gather(rare_items, items))
            lost = lost[alive[lost]]
            alive[lost] = False
            left -= np.diff(np.searchsorted(lost, segments.starts), append=len(lost))
        rare = (np.bincount(segments.users, left) < k)[segments.users] & (left > 0)
        dropped = segments[rare].positions()
        if not len(dropped):
            break  # only the loss of a user can make another item rare
        dropped = dropped[alive[dropped]]
        alive[dropped] = False
        left[rare] = 0
        item_rows -= np.bincount(items[dropped], minlength=len(item_rows))
    return alive, left


def k_core(tables: Tables, k: int) -> Tables:
    """Drop users and items with fewer than k interactions, until none is left to drop."""
    if isinstance(k, bool) or not isinstance(k, numbers.Integral) or k < 1:
        raise InputError(f"core is {k!r}. Give a whole number of at least 1, such as 5.")
    n_users = len(tables.user_ids)
    n_items = len(tables.item_ids)
    pairs = tables.user_codes.astype(np.int64) * n_items + tables.item_codes
    pairs.sort()
    users, items = np.divmod(pairs[np.diff(pairs, prepend=-1) != 0], n_items)
    alive, _ = core_of(Segments.of(users), items, n_items, min(k, len(items) + 1))
    if not alive.any():
        raise InputError(
            f"The {k}-core of {tables.name} is empty: no group is left in which each user has {k} different items "
            f"and each item {k} different users. Give a lower core."
        )
    users = totals(users[alive], n_users) > 0
    items = totals(items[alive], n_items) > 0
    kept = users[tables.user_codes] & items[tables.item_codes]
    return _only(tables, kept, items, f"core={k}", f"the {k}-core")


def rated_at_least(tables: Tables, rating: float) -> Tables:
    """Keep the rows whose rating is at least `rating`."""
    if isinstance(rating, bool) or not isinstance(rating, numbers.Real) or not math.isfinite(rating):
        raise InputError(f"min_rating is {rating!r}. Give a number, such as 4.")
    name, heading = _rating_column(tables)
    ratings = tables.values[name]
    unrated = rows_filled_in(tables, name)
    if ratings.dtype.kind not in "iuf":
        raise InputError(
            f"min_rating needs numbers, but {heading!r} of {tables.name} holds text. Write each rating as a number."
        )
    good = (ratings >= rating) & ~unrated
    if not good.any():
        highest = np.nan_to_num(ratings[~unrated].astype(np.float64), nan=-np.inf).max()
        raise InputError(
            f"No event of {tables.name} has a {heading!r} of {rating:g} or more; the highest is {highest:g}. "
            "Give a lower min_rating."
        )
    kept = good | unrated
    items = totals(tables.item_codes[kept], len(tables.item_ids)) > 0
    if tables.load_items:  # an item that nobody liked is still on offer
        items[tables.item_ids.codes(tables.load_items().index.to_numpy())] = True
    if tables.load_vectors:
        items |= tables.load_vectors().rows >= 0
    what = f"the events whose {heading!r} is {rating:g} or more{', and the file that has none' if unrated.any() else ''}"
    return _only(tables, kept, items, f"min_rating={rating:g}", what)


def _rating_column(tables: Tables) -> tuple[str, str]:
    """Return the rating column's name here and in the file. It is the one named as a rating, or else a weight or
    relevance that is no count of plays.
    """
    parts = [schema for schema in tables.schemas[::-1] if schema.part in EVENT_PARTS]
    taken = {name: own for schema in parts for name, own in schema.columns.items()}
    headings = {name: taken.get(name, name) for name in tables.values}
    counts = " ".join(ROLE_NAMES["weight"][1:]).split()
    named = [name for name, heading in headings.items() if name_key(heading) in RATING_NAMES.split()]
    named += [
        role
        for role in ("weight", "relevance")
        if role in headings and name_key(headings[role]) not in counts
    ]
    if not named:
        others = listed([repr(heading) for name, heading in headings.items() if name != IS_TEST])
        raise InputError(
            f"min_rating needs ratings, but {tables.name} has no rating column{f' among {others}' if headings else ''}. "
            f"Name it as the weight, with {column_option('weight')}."
        )
    return named[0], headings[named[0]]


def rows_filled_in(tables: Tables, name: str) -> np.ndarray:
    """Return the rows whose value in a column was made up by reading, because their file (train or test) lacks it."""
    filled = np.zeros(len(tables.user_codes), dtype=bool)
    if _has_test_file(tables):
        for is_test, part in enumerate(("events", "test")):
            schema = tables.schema(part)
            if schema and name not in schema.columns:
                filled |= tables.values[IS_TEST] == is_test
    return filled


def _has_test_file(tables: Tables) -> bool:
    return tables.schema("test") is not None


def _only(tables: Tables, kept: np.ndarray, items: np.ndarray, setting: str, what: str) -> Tables:
    """The events and the catalogue's items that are marked."""
    rows = np.flatnonzero(kept)
    users = totals(gather(tables.user_codes, rows), len(tables.user_ids)) > 0
    # Only items with events are counted, since the catalogue may hold others.
    had_events = totals(tables.item_codes, len(tables.item_ids)) > 0
    have_events = totals(gather(tables.item_codes, rows), len(tables.item_ids)) > 0
    lost = [
        f"{len(marks) - np.count_nonzero(marks):,} of {count(len(marks), noun)}"
        for noun, marks in (("event", kept), ("user", users), ("item", have_events[had_events]))
    ]
    note = info("filtered", f"Kept {what}, which left out {listed(lost)}.")
    tables = replace(
        tables,
        notes=(*tables.notes, note),
        reading=(*tables.reading, str(note)),
        filters=(*tables.filters, setting),
    )
    if kept.all() and items.all():
        return tables
    if _has_test_file(tables) and np.ptp(sides := tables.values[IS_TEST][rows]) == 0:
        raise InputError(
            f"{setting} leaves {tables.name} no {'train' if sides[0] else 'test'} rows. Give a lower value."
        )
    marks = np.packbits(np.append(kept, items)).tobytes()
    tables = replace(
        tables,
        user_ids=Ids(_frozen(tables.user_ids.values[users])),
        item_ids=Ids(_frozen(tables.item_ids.values[items])),
        user_codes=_frozen(gather(tables.user_codes, rows, _new_codes(users))),
        item_codes=_frozen(gather(tables.item_codes, rows, _new_codes(items))),
        values={name: _frozen(gather(values, rows)) for name, values in tables.values.items()},
        row_index=None if tables.row_index is None else _frozen(gather(tables.row_index, rows)),
        content_hash=digest_of(tables.content_hash.encode() + marks),
        load_users=tables.load_users and partial(_without, tables.load_users, tables.user_ids.values[~users]),
        load_items=tables.load_items and partial(_without, tables.load_items, tables.item_ids.values[~items]),
        load_vectors=tables.load_vectors and partial(_vectors_of, tables.load_vectors, items),
        candidates=tables.candidates and _candidates(tables.candidates, tables.item_ids, rows, users, items),
        folder=None,
    )
    return with_cold_notes(tables) if _has_test_file(tables) else tables


def _frozen(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def _new_codes(kept: np.ndarray) -> np.ndarray:
    return np.cumsum(kept, dtype=np.int32) - np.int32(1)


def _without(load: Callable[[], pd.DataFrame], ids: np.ndarray) -> pd.DataFrame:
    table = load()
    return table[~table.index.isin(ids)].copy()


def _vectors_of(load: Callable[[], ItemVectors], items: np.ndarray) -> ItemVectors:
    vectors = load()
    return replace(vectors, rows=vectors.rows[items])


def _candidates(
    given: GivenCandidates, catalogue: Ids, rows: np.ndarray, users: np.ndarray, items: np.ndarray
) -> GivenCandidates:
    """An item that leaves the catalogue stays a candidate, as any that it lacks does."""
    lists = given.all
    ids = np.concatenate([catalogue.values, *([lists.unknown_ids] if len(lists.unknown_ids) else [])])
    known = np.append(items, np.zeros(len(lists.unknown_ids), dtype=bool))
    unknown = Ids.of(ids[~known & (totals(lists.items, len(ids)) > 0)])
    outside = unknown.codes(ids)
    codes = np.where(known, _new_codes(known), np.count_nonzero(items) + outside).astype(np.int32)
    return replace(
        given,
        all=replace(lists, items=codes[lists.items], unknown_ids=unknown.values),
        of_user=None if given.of_user is None else given.of_user[users],
        of_event=None if given.of_event is None else given.of_event[rows],
        of_item=None if given.of_item is None else given.of_item[items],
    )
