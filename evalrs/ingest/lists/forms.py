"""Which form a table of lists or of targets has, and what each column is."""

import re
from collections.abc import Sequence, Set
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from evalrs.data.tables import CANDIDATES
from evalrs.errors import InputError
from evalrs.ingest.lists.aligned_columns import (
    DOUBTFUL_ORDER,
    LIST_ROLES,
    contradict_their_order,
    may_be_scores,
    parallel_columns,
    refuse_other_orders,
)
from evalrs.ingest.lists.list_schema import NOT_ITEMS, NUMBERED, ListSchema
from evalrs.ingest.lists.parts import LIST_NAMES, PREDICTIONS, TRUTH, ListSource, from_json_object
from evalrs.ingest.lists.query_columns import ROUND, without_the_queries
from evalrs.ingest.lists.trec import open_trec
from evalrs.ingest.outcome_columns import note_relevance
from evalrs.ingest.preview import showing_columns
from evalrs.io.delimited import DelimitedTable
from evalrs.io.dialect import MAX_TITLE_ROWS
from evalrs.io.hints import column_option
from evalrs.io.nested import flattened
from evalrs.io.numbers import are_numbers, to_numbers
from evalrs.io.roles import known_keys, name_key
from evalrs.io.table import Batch, Cells, Table, first_rows
from evalrs.notes import Note, info

_NUMBERS = {TRUTH: ("relevance",), PREDICTIONS: ("rank", "score")}
_SCORES = re.compile("score|prob|conf", re.IGNORECASE)
_ROW_INDEX = ("column 1", "Unnamed: 0", "index")
_TEAM = re.compile(rb'"?team[ _-]?info\b', re.IGNORECASE)
_ADDRESS = re.compile(rb"[,;\s][^,;\s@]+@[^,;\s@]+\.\w")
_FORMS = {
    TRUTH: "Give the columns user_id and item_id, and relevance if there are grades.",
    PREDICTIONS: "Give the columns user_id, item_id and rank (or score); or user_id and a column for each place.",
}


def matrix_hint(schema: ListSchema) -> str:
    frame = schema.part.content
    user = schema.user
    in_index = user not in map(str, frame.columns) if isinstance(frame, pd.DataFrame) else user == "column 1"
    start = 'rename_axis("user_id").melt(ignore_index=False' if in_index else f'melt("{user}"'
    return (
        "If it is a matrix with a column for each item, give a row for each user and item instead, as "
        f'frame.{start}, var_name="item_id", value_name="{_NUMBERS[schema.side][-1]}").dropna() does.'
    )


def infer_list_schema(part: ListSource) -> ListSchema:
    """Find out in which form a file holds its lists, and which column plays which part."""
    given = part
    notes = list[Note]()
    row_numbers = False
    part = from_json_object(part, notes.append)
    if isinstance(part.content, pd.DataFrame):
        content, row_numbers = _with_users(part.content, part)
        part = replace(part, content=content, names_its_keys=part.names_its_keys and content is part.content)
    table = part.open()
    if table.partition_names and not _uses_partitions(part, table):
        part = replace(part, content=replace(part.content, root=Path(str(part.content))))  # as if named alone
        table = part.open()
    if isinstance(table, DelimitedTable):
        part, table = _below_the_team(part, table, notes)
    if not table.names:
        raise InputError(f"{table} has no columns. {_FORMS[part.side]}")
    if trec := open_trec(part, table):
        number = _NUMBERS[part.side][-1]
        return ListSchema(given, trec, "user_id", "item_id", {number: number}, trec=True)
    table.keeps_types &= not part.name  # JSON's keys are all text
    with showing_list_columns(part, table):
        schema = _named(part, table) if table.has_header else _unnamed(part, table)
    if schema.places and isinstance(table, DelimitedTable):
        notes = notes + table.notes
        table = part.open(ragged=True)
        schema = replace(
            schema, table=table, places=schema.places if table.has_header else (*table.names[1:],)
        )
    for note in notes:
        schema.table.note(note)
    frame = part.content if isinstance(part.content, pd.DataFrame) and schema.table is table else None
    if frame is not None and part.side == PREDICTIONS and schema.item in frame.columns:
        _refuse_sets(frame[schema.item])
    row_numbers |= schema.users_are_row_numbers
    named = part.names_its_keys and name_key(schema.user) in known_keys(part.known)
    return replace(schema, part=given, frame=frame, users_are_row_numbers=row_numbers, names_its_keys=named)


def showing_list_columns(part: ListSource, table: Table) -> AbstractContextManager[None]:
    return showing_columns(table, ["user", "item", *_NUMBERS[part.side]], part.columns)


def _uses_partitions(part: ListSource, table: Table) -> bool:
    """Return whether partition columns are read. In a table that is not long, a column such as shard would hide which
    one holds the lists.
    """
    roles = part.roles(table.names, ["user", "item", *_NUMBERS[part.side]], table)
    return {"user", "item"} <= set(roles) or not set(roles.values()).isdisjoint(table.partition_names)


def _below_the_team(part: ListSource, table: Table, notes: list[Note]) -> tuple[ListSource, Table]:
    """A challenge's submission starts with a line about the team, such as `team_info, Ants, ants@example.org`."""
    rows = [(at, line) for at, line in enumerate(part.first_lines(), 1) if line and not line.startswith(b"#")]
    team = [at for at, line in rows[:MAX_TITLE_ROWS] if _TEAM.match(line)]
    if len(rows) > 1 and _ADDRESS.search(rows[0][1]) and not any(b"@" in line for _, line in rows[1:]):
        team.append(rows[0][0])
    if not team:
        return part, table
    notes.append(info("team_line", f"{part.content}, line {team[0]}: skipped a line about the team."))
    part = replace(part, options=replace(part.options, skip_lines=team[0], comments=True))
    table = part.open()
    known = known_keys(part.known)
    named = any(name_key(name) in known for name in table.names)
    if table.has_header and not named and not all(map(NUMBERED.fullmatch, table.names[1:])):
        part = replace(part, options=replace(part.options, header=False))
        table = part.open()
    return part, table


def _refuse_sets(lists: pd.Series) -> None:
    if lists.dtype == object and any(isinstance(cell, Set) for cell in lists.iloc[:100]):
        raise InputError(f"{PREDICTIONS}: {lists.name!r} holds sets, which have no order. Give lists.")


def _with_users(frame: pd.DataFrame, part: ListSource) -> tuple[pd.DataFrame, bool]:
    """A frame with no column that could be the user has its users in its index."""
    names = [str(name) for name in frame.columns]
    if frame.index.nlevels > 1 or frame.index.name is not None or part.roles(names, ["user"], part.side):
        return frame, False
    known = known_keys(part.known)
    if not all(
        NUMBERED.fullmatch(name) or name_key(name) in known or _list_role(part, name) for name in names
    ):
        return frame, False
    row_numbers = frame.index.equals(pd.RangeIndex(len(frame)))
    if row_numbers and len(names) > 1 and all(name.isdigit() for name in names):
        counts_rows = len(frame) > 2 and np.array_equal(frame.iloc[:, 0].to_numpy(), frame.index)
        if part.side == TRUTH or counts_rows:
            raise InputError(
                f"{part.label or part.side}: the first column could hold users or items. Name the column, or else the "
                "index, user_id."
            )
    frame = frame.copy(deep=False)
    frame.index = frame.index.rename("user_id")
    return frame, row_numbers


def _unnamed(part: ListSource, table: Table) -> ListSchema:
    user, *others = table.names
    if len(others) == 1:
        return ListSchema(part, table, user, others[0])
    if not others or part.side == TRUTH:
        raise InputError(f"{table} has {len(table.names)} column(s) and no header. {_FORMS[part.side]}")
    table.note(
        info("no_header", f"{table} has no header. Each row is read as a user and then that user's items.")
    )
    return ListSchema(part, table, user, places=tuple(others))


def _named(part: ListSource, table: Table) -> ListSchema:
    """Infer the layout of a table of lists from its columns' names."""
    numbered = {name for name in table.names if NUMBERED.fullmatch(name)}
    top = first_rows(table, [name for name in table.names if len(numbered) < 2 or name not in numbered])
    if top and (fields := _with_fields(part, top, table)) is not table:
        table = fields
        top = first_rows(fields, fields.names)
    names = table.names
    roles = part.roles(names, ["user", "item", *_NUMBERS[part.side]], table)
    user = roles.pop("user", None)
    item = roles.pop("item", None)
    if part.columns.get("score") and "score" in roles and "rank" not in part.columns:
        roles.pop("rank", None)
    first_is_spare = user is None or names[0] in _ROW_INDEX
    others = [name for name in names[first_is_spare:] if name != user]
    if part.by_query and user and user == part.query_column(names):
        others = without_the_queries(part, top, others, item) or others
    elif len(others) == 2 and ROUND in others and not item:  # lists that were added to an export's users
        others.remove(ROUND)
    item = item or _beside_its_numbers(part, table, top, others)
    is_place = names[0] not in _ROW_INDEX and names[0] in numbered
    if user is None and (is_place or names[0] in (item, *roles.values()) or name_key(names[0]) in LIST_NAMES):
        raise _no_column("user", table)
    schema = ListSchema(part, table, user or names[0], users_are_row_numbers=not user and _counts_rows(table))
    places = () if item else _places(others, schema)
    lists = [name for name in others if name_key(name) in LIST_NAMES]
    column = item or (lists[0] if len(lists) == 1 else None)
    spare = [name for name in others if name != column]
    parallel = parallel_columns(top, column, spare) if top and column in top.arrays else ()
    if user is None and set(others) - {*places, *lists, item, *parallel}:  # the header may be a row of data
        raise _no_column("user", table)
    if column is not None and (parallel or item is None):
        return _with_lists(replace(schema, item=column, parallel=parallel), roles, top)
    if item is not None:
        if part.side == PREDICTIONS and spare and not roles:
            table.note(
                info(
                    "unused_columns",
                    f"{table}: with no rank or score column, the others, such as {spare[0]!r}, are not used.",
                )
            )
        return replace(schema, item=item, numbers=roles)
    if len(others) == 1 and others[0] not in roles.values():
        return replace(schema, item=others[0])
    if len(places) < 1 + bool(roles):
        raise _no_column("item", table, matrix_hint(schema) * (len(others) > 2))
    if part.side == PREDICTIONS and part.is_ranked and "score" not in part.columns:
        _check_scores_of_places(schema, score_columns(others))
    return replace(schema, places=places)


def score_columns(names: Sequence[str]) -> list[str]:
    """Return the columns such as `score_1` and `score_2`, by their numbers."""
    found = [match for name in names if (match := NUMBERED.fullmatch(name)) and _SCORES.search(name)]
    is_one_series = len({(match[1], match[3]) for match in found}) == 1
    return [match[0] for match in sorted(found, key=lambda match: int(match[2]))] if is_one_series else []


def _check_scores_of_places(schema: ListSchema, names: list[str]) -> None:
    top = first_rows(schema.table, names)
    if top is None or not all(are_numbers(top[name]) for name in names):
        return
    scores = [to_numbers(top[name], missing_ok=True, infinite_ok=True) for name in names]
    if contradict_their_order(np.column_stack(scores)):
        raise schema.refusal(
            f"{names[0]!r} and the scores after it disagree with the order of the places, or tie. To go by them, give "
            f"the columns user_id, item_id and score. To keep the order, pass {column_option('score', None)}."
        )


def _with_fields(part: ListSource, top: Batch, table: Table) -> Table:
    """Return the table with the fields of its objects as columns, each under its own name where that is clear."""
    known = known_keys([*part.known, "id"])

    def flat(names: list[str]) -> Table:
        some = Batch(top.table, {name: top.arrays[name] for name in names}, top.place)
        return flattened(table, some, as_lists=True, is_dotted=lambda name: name_key(name) in known)

    names = [name for name, values in top.arrays.items() if not _is_keyed_by_ids(values.type, known)]
    fields = flat(names)
    if fields.list_fields and _has_items_beside(part, fields):
        return flat([name for name in names if pa.types.is_struct(top.arrays[name].type)])
    return fields


def _is_keyed_by_ids(kind: pa.DataType, known: Set[str]) -> bool:
    """Return whether it is an object such as {"7": 0.9}, whose keys name no columns."""
    return pa.types.is_struct(kind) and not any(
        name_key(field.name) in known or pa.types.is_nested(field.type) for field in kind
    )


def _has_items_beside(part: ListSource, table: Table) -> bool:
    """Objects beside the items say something else, such as why each was picked."""
    names = [name for name in table.names if name not in table.list_fields]
    listed = any(name_key(name) in LIST_NAMES or NUMBERED.fullmatch(name) for name in names)
    return listed or "item" in part.roles(names, ["user", "item"], table)


def _beside_its_numbers(part: ListSource, table: Table, top: Batch | None, others: list[str]) -> str | None:
    """The items, under a name that we do not know: all that is left when their grades or scores are taken."""
    if table.list_fields:
        others = table.list_fields
    elif top is None or len(others) < 2 or any(name_key(name) in LIST_NAMES for name in others):
        return None
    rest = [name for name in others if not _list_role(part, name)]
    rest = [name for name in rest if name_key(name) == "id"] or rest
    if len(rest) != 1:
        return None
    if table.list_fields:
        return rest[0]
    assert top is not None
    numbers = [name for name in others if name != rest[0]]
    return rest[0] if rest[0] in top.arrays and parallel_columns(top, rest[0], numbers) else None


def _list_role(part: ListSource, name: str) -> str | None:
    """The role of a list of numbers that is called `name`."""
    for role in _NUMBERS[part.side]:
        given = part.columns.get(role)
        if name_key(given) == name_key(name) if given else LIST_ROLES[role].fullmatch(name_key(name)):
            return role
    return None


def _with_lists(schema: ListSchema, roles: dict[str, str], top: Batch | None) -> ListSchema:
    """A list is ordered by the ranks or else the scores beside it, and a truth's is graded."""
    part = schema.part
    doubtful = [name for name in schema.parallel if top and _is_doubtful(schema, top[name])]
    found = {role: name for role, name in roles.items() if name in schema.parallel and name not in doubtful}
    for name in schema.unused:
        role = _list_role(part, name)
        if role is None or name in doubtful or part.columns.get(role, name) is None:
            continue
        if name in schema.parallel or (
            role == "relevance" and (role in part.columns or name_key(name) == role)
        ):
            found.setdefault(role, name)
        else:
            schema.warn("unfit_numbers", f"{name!r} is not used, as it is not a number for each item.")
    if (name := found.get("relevance", "")) and "relevance" not in roles:
        note_relevance(schema.table, name)
    settled = found or None in (part.columns.get("rank", ""), part.columns.get("score", ""))
    if top and part.side == PREDICTIONS and part.is_ranked and not settled:
        refuse_other_orders(schema, top)
    by_choice = sorted(found, key=lambda role: (not part.columns.get(role), role))
    return replace(schema, numbers={role: found[role] for role in by_choice[:1]})


def _is_doubtful(schema: ListSchema, cells: Cells) -> bool:
    """A list has an order of its own, which only numbers that are plainly its ranks or scores overrule."""
    key = name_key(cells.name)
    if schema.side == TRUTH or key in (name_key(name or "") for name in schema.part.columns.values()):
        return False
    if LIST_ROLES["rank"].fullmatch(key) and may_be_scores(cells):
        return True
    in_structs = cells.name in schema.table.list_fields
    return bool(DOUBTFUL_ORDER.fullmatch(key)) and not in_structs and schema.item != CANDIDATES


def _counts_rows(table: Table) -> bool:
    """Whether the first column is the index that pandas saves for a frame that was given none."""
    if table.names[0] not in _ROW_INDEX:
        return False
    try:
        first = table.top(table.names[:1])
    except InputError:
        return False  # short rows, which pandas does not write
    top = first[table.names[0]].text()[:100].to_pylist() if first else []
    return len(top) > 1 and top == [str(row) for row in range(len(top))]


def _no_column(role: str, table: Table, hint: str = "") -> InputError:
    shown = ", ".join(repr(name[:40]) for name in table.names[:8])
    return InputError(
        f"{table}: found no {role} column among {shown}{', ...' if len(table.names) > 8 else ''}. Call a column "
        f"{role}_id in the header, or say which it is with {column_option(role)}." + f" {hint}".rstrip()
    )


def _places(names: list[str], schema: ListSchema) -> tuple[str, ...]:
    """The numbered columns, by number: a sorted header puts 10 before 2."""
    table = schema.table
    while names and names[-1].startswith("column "):  # what a trailing separator leaves
        names = names[:-1]
    series: dict[tuple[str, str], list[tuple[int, str]]] = {}
    for name in names:
        if (found := NUMBERED.fullmatch(name)) and not NOT_ITEMS.search(name):
            series.setdefault((name_key(found[1]), name_key(found[3])), []).append((int(found[2]), name))
    if len(series) > 1:
        first, second, *_ = (numbered[0][1] for numbered in series.values())
        raise InputError(
            f"{table}: both {first!r} and {second!r} could start a list. Keep the columns of one."
        )
    numbered = sorted(next(iter(series.values()), []))
    hint = matrix_hint(schema)
    if numbered and numbered[0][0] > 1:
        raise InputError(f"{table}: the places start at {numbered[0][1]!r}. Number them from 0 or 1. {hint}")
    for (number, name), (following, other) in pairwise(numbered):
        if following != number + 1:
            raise InputError(
                f"{table}: the place {other!r} does not follow from {name!r}. Give each user a list of items, "
                f"in columns numbered one by one. {hint}"
            )
    places = tuple(name for _, name in numbered)
    if places and (unused := sorted(set(names) - set(places))):
        table.note(
            info(
                "unused_columns",
                f"{table}: {len(unused)} column(s) such as {unused[0]!r} are not places, and are not used.",
            )
        )
    return places
