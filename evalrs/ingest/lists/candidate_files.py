"""The candidates that a user gives: lists in any form, for each user or session; or one list for all."""

import json
import os
import re
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.data.candidates import Candidates, GivenCandidates, shuffled
from evalrs.data.codes import ABSENT, Ids
from evalrs.data.tables import CANDIDATES, IS_TEST, USER, Tables
from evalrs.errors import InputError
from evalrs.ingest.inputs import Inputs
from evalrs.ingest.lists.candidate_keys import SESSION_KEYS, by_id, by_key, by_session, in_use, session_among
from evalrs.ingest.lists.forms import infer_list_schema
from evalrs.ingest.lists.list_schema import ListSchema
from evalrs.ingest.lists.parts import PREDICTIONS, ListSource, from_json_object, parts_of
from evalrs.ingest.lists.rows import read_alike
from evalrs.io.delimited import DelimitedTable
from evalrs.io.files import digest_of
from evalrs.io.hints import column_option
from evalrs.io.ids import exact_integers
from evalrs.io.json_lines import json_kind
from evalrs.io.opening import as_frame, is_frame
from evalrs.io.roles import name_key
from evalrs.io.source import Source
from evalrs.io.table import ReadOptions, Table, first_rows
from evalrs.io.wording import count
from evalrs.lists.blocks import RowBlock, as_ragged
from evalrs.lists.comparable_ids import examples, joined, read_ids
from evalrs.lists.ranked import Lists, coded_ids, codes_of, merged, refuse_other_than_ids
from evalrs.notes import Note, info
from evalrs.seeds import generator

_NAME = "the candidates"
_HINT = "Give a list of items for each user or session, or one list for all as a single column."


def with_candidates(tables: Tables, given: Any, inputs: Inputs, *, adds_targets: bool) -> Tables:
    """Add given candidates to the tables. They are part of the content, so a run is resumed, extended or compared only
    with the same.
    """
    label = "the negatives" if adds_targets else _NAME
    where = os.path.basename(os.path.abspath(given)) if isinstance(given, str | os.PathLike) else label
    notes: list[Note] = []
    options = ReadOptions(encoding=inputs.options.encoding)
    parts = parts_of(_as_lists(given), PREDICTIONS, columns=inputs.columns, options=options, label=label)
    parts = [replace(from_json_object(_past_pairs(part), notes.append), is_ranked=False) for part in parts]
    found = _read(tables, parts, where, notes, bare=isinstance(given, Mapping) or bool(parts[0].name))
    lists = (
        f"a list for each {found.by}" if found.by else f"one list of {count(len(found.all.items), 'item')}"
    )
    content = f"{tables.content_hash} {found.all.digest} {found.by} {found.keys}"
    if adds_targets:
        content += " negatives"
        lists += ", to which the targets are added"
    return replace(
        tables,
        candidates=replace(found, adds_targets=adds_targets),
        content_hash=digest_of(content.encode()),
        notes=(*tables.notes, *dict.fromkeys(notes)),
        reading=(*tables.reading, f"{where}: {lists}."),
    )


def _as_lists(given: Any) -> Any:
    """What the reader of lists takes. Candidates have no order, so sets will do."""

    def listed(cell: Any) -> Any:
        return list(cell) if isinstance(cell, Set) else cell

    if isinstance(given, str | os.PathLike):
        given = Source.of(given)
        if given.file_name.endswith(".json") and given.parts() is None and not json_kind(given):
            with suppress(ValueError):  # an array of ids, which is no table
                given = json.loads(given.whole())
    if isinstance(given, Mapping):
        return {key: listed(cell) for key, cell in given.items()}
    if isinstance(given, pa.Array | pa.ChunkedArray) or (is_frame(given) and hasattr(given, "to_list")):
        given = given.to_list() if is_frame(given) else given.to_pylist()
    if isinstance(given, Sequence | Set | pd.Index | pd.api.extensions.ExtensionArray) and not isinstance(
        given, str | bytes
    ):
        given = pd.Series(list(given), dtype=object)
    if isinstance(given, pd.Series) and given.dtype == object:
        return pd.Series([listed(cell) for cell in given], given.index, dtype=object, name=given.name)
    if isinstance(given, pd.DataFrame) and given.columns.is_unique:
        given = given.copy(deep=False)
        for name in given.columns[given.dtypes == "object"]:
            if len(given) and isinstance(given[name].iloc[0], Set):
                given[name] = given[name].map(listed)
    return as_frame(given)


def _read(
    tables: Tables, parts: list[ListSource], where: str, notes: list[Note], *, bare: bool
) -> GivenCandidates:
    """Read the candidates' files. `bare` keys come with no name that says what they are the ids of."""
    catalogue = tables.item_ids
    table = parts[0].open()
    if _is_one_list(parts[0], table):
        ids = joined([_one_list(part, catalogue, notes) for part in parts])
        return _for_all(coded_ids(ids, catalogue), tables, where, notes)
    session, ours = session_among(table.names, tables)
    user = parts[0].roles([name for name in table.names if name != session], ["user"], table).get("user")
    if session and not ours and not user:
        raise InputError(
            f"{where} is by {session!r}, but {tables.name} has no session column. Name it, as in "
            f"{column_option('session')}, or give candidates for each user."
        )
    schemas = _schemas(parts, table.names, session if ours else user, catalogue)
    keys, owners, recommended = _entries(schemas, catalogue, where)
    keys, owners = _users_of_pairs(keys, owners, tables, where)
    notes += [note for schema in schemas for note in schema.table.notes]
    saved_with_index = not (user or ours) and table.names == [schemas[0].user, schemas[0].item]
    if saved_with_index and (by_id(keys, Ids(np.arange(len(owners)))) < len(keys)).all():
        return _for_all(recommended, tables, where, notes)
    if schemas[0].users_are_row_numbers and (by_id(keys, tables.user_ids) == len(keys)).any():
        raise InputError(f"{where} has no user ids, and the users are not its row numbers. {_HINT}")
    n_lists = len(keys)
    if ours in (None, USER):
        found = by_key(keys, tables, user, bare=bare or not (user or ours))
    else:
        found = {"session": by_session(keys, tables, str(ours))}
        if user:  # a session's id may count from 1 for each user
            users, whose, _ = _entries([replace(schema, user=user) for schema in schemas], catalogue, where)
            pairs, owners = np.unique((owners << 32) + whose, return_inverse=True)
            wanted = (found["session"].astype(np.int64) << 32) + by_id(users, tables.user_ids)[
                tables.user_codes
            ]
            n_lists = len(pairs)
            places = pd.Index(pairs).get_indexer(wanted)
            found["session"] = np.where(places == ABSENT, n_lists, places).astype(np.int32)
    used = {by: in_use(lists, n_lists) for by, lists in found.items()}
    if not (by := next((by for by in found if used[by]), "")):
        raise InputError(
            f"{where} has lists for ids such as {examples(keys)}, and {tables.name} has no such "
            f"{next(iter(found))}. {_HINT}"
        )
    if surplus := n_lists - max(used.values()):
        notes.append(
            info(
                "surplus_candidates",
                f"{where}: ignored {count(surplus, 'list')} whose {by} is not in the data.",
            )
        )
    digest = digest_of(
        str(keys.to_pylist()).encode() + found.get("session", owners[:0]).astype("<i4").tobytes()
    )
    every = _lists(owners, n_lists, recommended, tables, where, notes)
    return GivenCandidates(every, found.get("user"), found.get("session"), found.get("item"), by, digest)


def _past_pairs(part: ListSource) -> ListSource:
    """Find the separator of lines that start with `(user,target)`. It is what follows the pair, and not the pair's
    comma.
    """
    start = (
        re.match(rb"\([^(),]+,[^(),]+\)([\t ])", part.content.head(200))
        if isinstance(part.content, Source)
        else None
    )
    return (
        replace(part, options=replace(part.options, separator=start[1].decode(), header=False))
        if start
        else part
    )


def _users_of_pairs(
    keys: pa.Array, owners: np.ndarray, tables: Tables, where: str
) -> tuple[pa.Array, np.ndarray]:
    """Return the keys as users, if they are written `(user,target)` as in the files of neural collaborative filtering."""
    pairs = pc.extract_regex(keys, r"^\(\s*(?P<user>[^,]*?)\s*,\s*(?P<item>[^,]*?)\s*\)$")
    if pairs.null_count:
        return keys, owners
    users, items = pairs.flatten()
    rows = tables.values[IS_TEST] == 1 if IS_TEST in tables.values else slice(None)
    events = (tables.user_codes[rows].astype(np.int64) << 32) + tables.item_codes[rows]
    user_codes = codes_of(users, tables.user_ids).astype(np.int64)
    is_event = np.isin((user_codes << 32) + codes_of(items, tables.item_ids), events)
    if (unknown := np.flatnonzero(~is_event & (user_codes != ABSENT))).size:
        raise InputError(
            f"{where} has a list for {keys[int(unknown[0])].as_py()!r}, which is no held-out pair of {tables.name}. "
            "Give the lists that were drawn for this split."
        )
    places, distinct = pd.factorize(users.to_numpy(zero_copy_only=False), sort=True)
    return pa.array(distinct, pa.string()), places.astype(np.int64)[owners]


def _for_all(recommended: Lists, tables: Tables, where: str, notes: list[Note]) -> GivenCandidates:
    return GivenCandidates(
        _lists(np.zeros(len(recommended.codes), np.int64), 1, recommended, tables, where, notes)
    )


def _schemas(parts: list[ListSource], names: list[str], key: str | None, catalogue: Ids) -> list[ListSchema]:
    """Infer the layout of each file of candidates."""
    listed = [name for name in names if name_key(name) in (CANDIDATES, "candidate")]
    if listed and not key:  # for each item that is asked about
        key = parts[0].roles(names, ["item"], _NAME).get("item")
    columns = {"user": key, "item": listed[0] if listed else parts[0].columns.get("item")}
    given: dict[str, str | None] = {role: name for role, name in columns.items() if name}
    negatives = [name for name in names if name_key(name).startswith("neg")]
    if negatives and not listed:  # an item beside them is the target
        given["item"] = negatives[0] if len(negatives) == 1 else None
    try:
        schemas = [infer_list_schema(replace(part, columns=given)) for part in parts]
    except InputError as error:
        error.args = (f"{error.message} For one list for all, give a single column.",)
        raise
    return [replace(schema, other_ids=lambda: pa.array(catalogue.values)) for schema in schemas]


def _is_one_list(part: ListSource, table: Table) -> bool:
    """A single column of single ids, with no users in its index."""
    if isinstance(frame := part.content, pd.DataFrame) and frame.shape[1] == frame.index.nlevels == 1:
        index = name_key(str(frame.index.name))
        keyed = index in SESSION_KEYS or part.roles([str(frame.index.name)], ["user"], table)
        return not keyed and not (len(frame) and pd.api.types.is_list_like(frame.iat[0, 0]))
    if table.names[1:] not in (
        [],
        ["column 2"] if table.has_header else [],
    ):  # what a trailing separator leaves
        return False
    top = first_rows(table, table.names[:1])
    return top is None or not pa.types.is_nested(top.arrays[table.names[0]].type)


def _one_list(part: ListSource, catalogue: Ids, notes: list[Note]) -> pa.Array:
    table = part.open()
    # With one column, nothing but the catalogue tells a header from an id.
    if isinstance(table, DelimitedTable) and codes_of(pa.array(table.names), catalogue)[0] != ABSENT:
        table = part.open(header=False)
    name = table.names[-isinstance(part.content, pd.DataFrame)]  # a frame's index comes first
    ids = [read_ids(batch[name], missing_ok=True) for batch in table.batches([name])]
    notes += table.notes
    return joined(ids) if ids else pa.array([], pa.int64())


def _entries(schemas: list[ListSchema], catalogue: Ids, where: str) -> tuple[pa.Array, np.ndarray, Lists]:
    """The distinct keys, sorted as text in any form of file; and each candidate's place among them, and its code."""
    keys = []
    lengths = []
    recommended = []
    for block in read_alike(schemas, None):
        rows = block if isinstance(block, RowBlock) else as_ragged(block)
        keys.append(rows.users)
        lengths.append(rows.lengths)
        recommended.append(coded_ids(rows.items, catalogue))
    if not keys:
        raise InputError(f"{where} has no rows. {_HINT}")
    places, distinct = pd.factorize(joined(keys).cast(pa.string()).to_numpy(zero_copy_only=False), sort=True)
    owners = np.repeat(places.astype(np.int64), np.concatenate(lengths))
    return pa.array(distinct, pa.string()), owners, merged(recommended, len(catalogue))


def _lists(
    owners: np.ndarray, n_lists: int, recommended: Lists, tables: Tables, where: str, notes: list[Note]
) -> Candidates:
    """Sorted and then shuffled, so that nothing is left of the order in which they came."""
    catalogue = tables.item_ids
    recommended = merged([recommended], len(tables.item_ids))
    refuse_other_than_ids(recommended, catalogue, where)
    codes = recommended.codes[:, 0]
    unknown = recommended.unknown_ids
    if not ((codes >= 0) & (codes < len(catalogue))).any():
        theirs = f"items such as {unknown[:3].tolist()}" if len(unknown) else "no items"
        raise InputError(
            f"{where} has {theirs}, but those of {tables.name} are such as {catalogue.values[:3].tolist()}. {_HINT}"
        )
    if len(unknown) and catalogue.are_integers:
        if (exact := exact_integers(pa.array(unknown))) is None:
            raise InputError(
                f"{where} has ids such as {unknown[:3].tolist()}, but those of {tables.name} are plain integers. "
                "Write them alike."
            )
        unknown = exact.to_numpy()
    if len(unknown):
        notes.append(
            info(
                "unknown_candidates",
                f"{where}: the catalogue lacks {count(len(unknown), 'item')}, such as {unknown[:1].tolist()[0]!r}. "
                "They stay candidates.",
            )
        )
    pairs = np.sort(((owners << 32) + codes)[codes >= 0])
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    owners = pairs >> 32
    starts = np.searchsorted(pairs, np.arange(n_lists + 2, dtype=np.int64) << 32)
    items = shuffled(owners, pairs & 0xFFFFFFFF, generator(1, "order of candidates"))
    return Candidates(np.arange(n_lists + 1), starts, items, unknown)
