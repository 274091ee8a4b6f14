"""The column of a truth that grades its rows, or says which of them are targets."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from evalrs.ingest import outcome_columns
from evalrs.ingest.lists.list_schema import ListSchema
from evalrs.ingest.lists.text_lists import entries_of
from evalrs.ingest.split_column import refuse_several_parts, refuse_train_rows
from evalrs.io.flags import FLAGS
from evalrs.io.hints import column_option
from evalrs.io.roles import is_negative_kind, names_a_kind, names_a_quantity, names_an_outcome
from evalrs.io.table import Cells
from evalrs.notes import info


def with_relevance(schemas: Sequence[ListSchema]) -> list[ListSchema]:
    """Judge all the files of the truth together, since one of them may hold only clicks."""
    first = schemas[0]
    refuse_several_parts([schema.table.short_name for schema in schemas], first.part.columns)
    if first.trec:
        return list(schemas)
    others = list(dict.fromkeys([*first.unused, *first.part.partitions]))
    folds = outcome_columns.fold_columns(others, first.part.columns)
    outcome_columns.refuse_several_folds(first.table, _values(schemas, folds, outcome_columns.has_one_value))
    refuse_train_rows(first.table, [name for name in first.unused if name not in folds], first.part.columns)
    grades = first.numbers.get("relevance")
    if "relevance" in first.part.columns:
        values = _values(schemas, [grades] if grades else [], lambda name, some: some <= FLAGS)
        gaps = any({""} <= some <= FLAGS for some in values.values())
        return [replace(schema, blank_is_no=gaps) for schema in schemas]
    if not grades:
        for schema in schemas:
            _refuse_negative_rows(schema)
    names = [name for name in others if outcome_columns.may_be_relevance(name, in_truth=True)]
    values = _values(schemas, names, outcome_columns.leaves_relevance_open)
    found = outcome_columns.infer_relevance(first.table, values, grades, in_truth=True, item=first.item)
    if found is None:
        _note_unused_grades(first, [*names, *first.parallel])
    if found is None or found == grades:
        return list(schemas)
    if first.item is None or not all(found in schema.unused for schema in schemas):
        raise first.refusal(
            f"{found!r} says which rows are targets, but cannot grade this form of table. Give only the rows or the "
            f"folder of the targets. To count every row, pass {column_option('relevance', None)}."
        )
    outcome_columns.note_relevance(first.table, found)
    return [
        replace(schema, numbers={"relevance": found}, blank_is_no=names_an_outcome(found))
        for schema in schemas
    ]


def _note_unused_grades(schema: ListSchema, names: Sequence[str]) -> None:
    for name in names:
        if not names_an_outcome(name):
            text = (
                f"{name!r} is not used. To grade the targets by it, pass {column_option('relevance', name)}."
            )
            schema.table.note(info("unused_grades", f"{schema.table}: {text}"))


def _refuse_negative_rows(schema: ListSchema) -> None:
    """A return, or a removal from the cart, would count as a target."""
    names = [name for name in schema.unused if names_a_kind(name) or names_a_quantity(name)]
    names = [name for name in names if schema.item and name not in schema.parallel]
    for batch in schema.table.batches(names) if names else ():
        for name in names:
            if pa.types.is_nested(batch[name].values.type):
                continue
            text = batch[name].text()
            if names_a_kind(name):
                kinds = [kind for kind in text.unique().drop_null().to_pylist() if is_negative_kind(kind)]
                is_negative = pc.is_in(text, pa.array(kinds, text.type))
            else:
                is_negative = pc.match_substring_regex(text, r"^-[0.,]*[1-9]").fill_null(False)
            batch[name].refuse(
                is_negative,
                ", which takes something back and is no target. Delete such rows from the truth, or pass "
                f"{column_option('relevance', None)} to count every row.",
            )


def _values(
    schemas: Sequence[ListSchema], names: list[str], is_open: outcome_columns.IsOpen
) -> dict[str, set[str]]:
    """Return some values of each column, or of the partitions of that name."""

    def entries(cells: Cells) -> Cells:
        return entries_of(cells)[1] if cells.name in schemas[0].parallel else cells

    values = outcome_columns.some_values([schema.table for schema in schemas], names, is_open, entries)
    for schema in schemas:
        for name in schema.part.partitions.keys() & values.keys():
            values[name].add(schema.part.partitions[name].lower())
    return values
