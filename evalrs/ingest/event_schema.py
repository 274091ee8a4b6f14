"""Inferring the schema of a table of events."""

from dataclasses import replace
from typing import Any, cast

import pyarrow.compute as pc

from evalrs.data.schema import Schema
from evalrs.data.tables import CANONICAL, IS_TEST
from evalrs.errors import InputError
from evalrs.ingest import outcome_columns
from evalrs.ingest.dates import infer_time
from evalrs.ingest.impression_rows import MIND_HEADER, is_mind_without_header, with_a_row_for_each_item_shown
from evalrs.ingest.inputs import Inputs, short_name
from evalrs.ingest.item_rows import FIRST, REST, ItemRows, check_names, has_item_rows
from evalrs.ingest.list_rows import with_a_row_for_each_item
from evalrs.ingest.preview import showing_columns
from evalrs.ingest.side_tables import key_of
from evalrs.ingest.split_column import infer_split, refuse_train_rows
from evalrs.ingest.values import other_columns
from evalrs.io.delimited import DelimitedTable
from evalrs.io.hints import column_option, option
from evalrs.io.nested import flattened
from evalrs.io.opening import open_table
from evalrs.io.roles import ROLE_NAMES, find_roles, known_keys, name_key, named_column, names_of
from evalrs.io.table import Table, matches
from evalrs.notes import info, warning

_BY_NAME = ("weight", "relevance", "artist", "country", "gender")
EVENT_ROLES = ("user", "item", "time", *_BY_NAME)
_SECOND_ROLES = (
    "session",
    "event",
    "impression",
    "position",
    "propensity",
    "order",
    "split",
)  # their column is kept under its own name
_RESERVED = {*CANONICAL.values(), "user_track_count"}
_LIST_NAMES = (
    "history",
    "sequence",
    "seq",
    "itemlist",
    "itemseq",
    "itemidlist",
    "shown",
    "itemsshown",
    "inview",
)
_MAX_GRADES = 10

Roles = dict[str, str]
Given = dict[str, str | None]


def infer_events(inputs: Inputs, part: str, train: Schema | None = None) -> tuple[Table, Schema]:
    """Open the events, the validation rows or the test rows, and decide what each column is.

    Args:
        train: The schema of the events. Where another part has a column of the same name, it has the same role.
    """
    source = getattr(inputs, part)
    table = flattened(_open(source, inputs, f"the {part} frame"))
    given = _given(table, inputs, train)
    with showing_columns(table, EVENT_ROLES, given):
        if not table.has_header and not {"user", "item"} & set(given):
            given |= _by_position(table)
        if not isinstance(table, ItemRows) and (shown := with_a_row_for_each_item_shown(table, given)):
            table = shown
            given |= {"item": shown.shown, "relevance": shown.label}
        table, roles = _ids(table, inputs, given)
    with showing_columns(table, EVENT_ROLES, given | roles):
        roles = _other_roles(table, inputs, part, given | roles, train)
    columns = {kept: roles[role] for role, kept in CANONICAL.items() if role in roles}
    second = {name_key(name) for role in _SECOND_ROLES if (name := given.get(role) or roles.get(role))}
    used = [name for role, name in roles.items() if role in ("user", "item") or name_key(name) not in second]
    is_taken = inputs.test is not None or (
        "split" in given | roles and name_key(roles.get("split", "")) != "istest"
    )
    columns |= other_columns(table, used, _RESERVED | {IS_TEST} if is_taken else _RESERVED)
    return table, Schema(part, short_name(source, table.name), roles, columns)


def _given(table: Table, inputs: Inputs, train: Schema | None) -> Given:
    """Return the roles that are settled. One mapping serves every file, so a file may lack what it names."""
    keys = {name_key(name) for name in table.names}
    given = dict(inputs.columns)
    if train and train.roles.get("item") != REST:
        shared = {
            role: name for role, name in train.roles.items() if role in EVENT_ROLES and table.has_header
        }
        if "time of day" in train.roles:
            del shared["time"]
        given = {role: name for role, name in shared.items() if name_key(name) in keys} | given
    may_lack = ["relevance", "artist", "country", "gender"]
    if inputs.test is not None:
        may_lack += ["user", "item"]
    if train:
        may_lack += ["time", "weight"]
    for role in may_lack:
        if (name := given.get(role)) and name_key(name) not in keys:
            del given[role]
    return given | {"user": FIRST, "item": REST} if isinstance(table, ItemRows) else given


def _ids(table: Table, inputs: Inputs, given: Given) -> tuple[Table, Roles]:
    """Return the columns of the user and the item, and the table with one item in each row."""

    def found(role: str) -> str | None:
        roles = find_roles(
            table.names, required=[], optional=[role], columns=given, where=table, nested=table.leaves
        )
        return roles.get(role)

    given = _keys_of_side_tables(table, inputs, given) | given
    if not found("user") and (stand_in := given.get("session") or found("impression")):
        given["user"] = stand_in
    if "item" not in given and isinstance(table, DelimitedTable) and not found("item"):
        table = flattened(table, as_lists=True)
    if "item" not in given and not found("item"):
        lists = [name for name in table.names if _names_a_list(table.leaves.get(name, name))]
        given |= {"item": lists[0]} if len(lists) == 1 else {}
    if isinstance(table, DelimitedTable) and "." in (given.get("item") or ""):
        table = flattened(table, as_lists=True)
    roles = find_roles(
        table.names, required=["user", "item"], columns=given, where=table, nested=table.leaves
    )
    return table if isinstance(table, ItemRows) else with_a_row_for_each_item(table, roles["item"]), roles


def _keys_of_side_tables(table: Table, inputs: Inputs, given: Given) -> Given:
    """Choose between two columns that could be the item or the user, by the key of the side table."""
    chosen: Given = {}
    for role, source in (("user", inputs.users), ("item", inputs.items)):
        usual = " ".join(ROLE_NAMES[role][1:3]).split()
        rivals = {name_key(name): name for name in table.names if name_key(name) in usual}
        is_plain = ROLE_NAMES[role][0] in map(name_key, table.names)
        if source is not None and role not in given and len(rivals) > 1 and not is_plain:
            key = name_key(key_of(source, role, inputs) or "")
            chosen |= {role: rivals[key]} if key in rivals else {}
    return chosen


def _names_a_list(name: str) -> bool:
    return name_key(name) in _LIST_NAMES or name_key(name).removesuffix("s") in names_of("item")


def _other_roles(table: Table, inputs: Inputs, part: str, given: Given, train: Schema | None) -> Roles:
    """Infer the roles beside the user and the item: time, weight, relevance and the split."""
    by_name = ["time", *_BY_NAME] if "time" in given or inputs.as_saved else _BY_NAME
    beside_the_item = str(given["item"]).partition(".")[0] + "."
    roles = find_roles(
        table.names,
        required=["user", "item"],
        optional=by_name,
        columns=given,
        where=table,
        nested=[name for name in table.leaves if name.startswith(beside_the_item)],
    )

    if "time" not in by_name:
        ids = [roles["user"], roles["item"]]
        roles |= infer_time(table, _free(table, roles), ids, is_needed=inputs.test is None)
    if "relevance" not in given:
        grades = roles.pop("relevance", None)
        # A score that train has too is a rating, and no grade.
        takes_score = train is not None and "score" not in train.columns
        names = (
            [] if inputs.as_saved else [name for name in table.names if name not in (roles["item"], grades)]
        )
        graded = roles["item"] if takes_score else None
        relevance = _relevance(table, names, grades, in_truth=part == "test", item=graded)
        if relevance:
            roles["relevance"] = relevance
    if split := _split(table, _free(table, roles), inputs, given):
        roles["split"] = split
    if part == "test" or split:
        folds = outcome_columns.fold_columns(_free(table, roles), given)
        outcome_columns.refuse_several_folds(
            table, outcome_columns.some_values([table], folds, outcome_columns.has_one_value)
        )
    if part == "test":
        refuse_train_rows(table, _free(table, roles), given)
    if part == "events" and (order := given.get("order")):
        roles["order"] = named_column(table.names, "order", order, table)
    return {role: roles[role] for role in [*CANONICAL, "time of day", "order", "split"] if role in roles}


def _free(table: Table, roles: Roles) -> list[str]:
    return [name for name in table.names if name not in roles.values()]


def _split(table: Table, names: list[str], inputs: Inputs, given: Given) -> str | None:
    """Return the column that marks the test rows, if there is one."""
    if named := given.get("split"):
        if inputs.test is not None:
            raise InputError(f"{table}: both a column and a file give the test rows. Leave one of them out.")
        return named_column(table.names, "split", named, table)
    if "split" in given or inputs.test is not None or inputs.as_saved:
        return None
    return infer_split(table, names)


def _relevance(
    table: Table, names: list[str], grades: str | None, *, in_truth: bool, item: str | None
) -> str | None:
    """Return the column that says which rows are positive. `grades` is one with a usual name for that."""
    if grades and name_key(grades) == "relevance":
        return grades
    if grades and _holds_names(table, grades):  # a record label, say
        table.note(info("not_relevance", f"{table}: {grades!r} holds names, so it is not read as relevance."))
        grades = None
    names = [name for name in names if outcome_columns.may_be_relevance(name, in_truth=in_truth)]
    values = outcome_columns.some_values([table], names, outcome_columns.leaves_relevance_open)
    if relevance := outcome_columns.infer_relevance(table, values, grades, in_truth=in_truth, item=item):
        outcome_columns.note_relevance(table, relevance)
    return relevance


def _open(source: Any, inputs: Inputs, name: str) -> Table:
    """Open a table of events, as a row for each user and item whatever its layout."""

    def opened(**options: Any) -> Table:
        known = [column for column in inputs.columns.values() if column != REST]
        return open_table(source, options=replace(inputs.options, **options), known=known, name=name)

    table = opened()
    if not isinstance(table, DelimitedTable):
        return table
    if not inputs.columns and is_mind_without_header(table):
        return opened(header=list(MIND_HEADER))
    if inputs.columns.get("item") == REST and REST not in table.names:
        is_header = table.has_header and known_keys() & {name_key(name) for name in table.names}
        if is_header and source is not inputs.events:
            return table
        if table.has_header and not is_header and inputs.options.header is None:
            top = table.names
            table = cast(DelimitedTable, opened(header=False))
            hint = f"If it is a header, pass {option('header', True)}."
            table.note(
                warning(
                    "header_as_ids",
                    f"{table}: read {' '.join(top)[:60]!r} as ids. {hint}",
                    shareable=f"{table}: read the first line as ids. {hint}",
                )
            )
        elif table.has_header:
            check_names(table)
    elif table.has_header or {"user", "item"} & set(inputs.columns) or not has_item_rows(table):
        return table
    table.note(info("item_rows", f"{table}: read each line as a user and then that user's items."))
    return ItemRows(table)


def _by_position(table: Table) -> Given:
    if len(table.names) != 2:
        raise InputError(
            f"{table} has no header, and {len(table.names)} column(s). Name them in order, as in "
            f"{option('header', ['user_id', 'item_id', 'rating', 'timestamp'])}. If each line is a user and "
            f"then that user's items, pass {column_option('item', REST)}."
        )
    table.note(
        info(
            "no_header",
            f"{table} has no header. Read its first column as the user and its second as the item.",
        )
    )
    return dict(zip(("user", "item"), table.names, strict=True))


def _holds_names(table: Table, name: str) -> bool:
    """Whether the column is names. A few words, such as like and dislike, could still be grades."""
    batch = next(table.batches([name]), None)
    if batch is None or not batch[name].are_text:
        return False
    distinct = pc.unique(batch[name].text().drop_null())
    return len(distinct) > _MAX_GRADES and bool(matches(distinct, r"\pL.*").mean() > 0.5)
