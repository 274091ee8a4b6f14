"""The columns beside a truth's items that say, or may say, which of its rows are targets."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from evalrs.ingest.lists.schema import ListSchema, first_rows
from evalrs.ingest.lists.text_lists import entries_of
from evalrs.io.flags import FLAGS, NO, YES, few_values
from evalrs.io.roles import (
    ROLE_NAMES,
    is_negative_kind,
    name_key,
    names_a_kind,
    names_a_quantity,
    names_a_run,
    names_an_outcome,
    names_relevance,
)
from evalrs.io.table import Cells
from evalrs.notes import info


def with_relevance(schemas: Sequence[ListSchema]) -> list[ListSchema]:
    """Judged by all the files of the truth together, since one of them may hold only clicks."""
    first = schemas[0]
    values = _few_values(schemas)
    for name, some in values.items():
        if names_a_run(name) and len(some) > 1:
            first.warn(
                f"pooled {name}",
                f"the rows of every {name!r} are taken together. Keep those that the lists were made for.",
            )
    grades = first.numbers.get("relevance")
    if "relevance" in first.part.columns:
        gaps = grades is not None and {""} <= values[grades] <= FLAGS
        return [replace(schema, blank_is_no=gaps) for schema in schemas]
    if not grades:
        for schema in schemas:
            _refuse_negative_rows(schema)
    flags = [name for name, some in values.items() if _is_flag(name, some)]
    found = None if grades else _relevance(first, flags, values)
    if found and all(found in it.unused for it in schemas):
        first.table.note(
            info(
                "relevance_column",
                f"{first.table}: {found!r} is read as relevance, so a row of 0 or false is no target. To count "
                "every row, pass --column relevance=.",
            )
        )
        return [replace(schema, numbers={"relevance": found}) for schema in schemas]
    for name in flags:
        cure = f"pass --column relevance={name}" if name in first.unused else "give only the folder of those"
        text = (
            f"{grades!r} grades the targets, and {name!r} is not used. If that says which rows are targets"
            if grades
            else f"{name!r} is not used, so every item is a target. If it says which are"
        )
        first.warn(f"flag {name}", f"{text}, {cure}.")
    for name in first.unused if first.item and not grades else ():
        if name not in flags:
            _name_grades(first, name, values.get(name, set()))
    return list(schemas)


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
                "--column relevance= to count every row.",
            )


def _is_flag(name: str, values: set[str]) -> bool:
    """Whether a column of yes and no sets some rows apart."""
    if not values <= FLAGS or values <= YES or names_a_run(name):
        return False
    return bool(values & YES or (names_an_outcome(name) and values & NO))


def _relevance(schema: ListSchema, flags: list[str], values: dict[str, set[str]]) -> str | None:
    keys = {name_key(name): name for name in schema.unused}
    if name_key(schema.item or "") == "corpusid" and "score" in keys:  # BEIR's qrels
        return keys["score"]
    outcomes = [name for name in values if names_an_outcome(name) and values[name] <= FLAGS]
    # Beside `clicked`, a second such column, or a gap, leaves open what is meant.
    if schema.item and len(outcomes) == 1 and outcomes[0] in flags and names_relevance(outcomes[0]):
        some = values[outcomes[0]]
        return outcomes[0] if some <= NO | YES and some & YES else None
    return None


def _name_grades(schema: ListSchema, name: str, values: set[str]) -> None:
    """A rating is no grade unless the user says so. It matters most where it is 0."""
    keys = {name_key(name), name_key(name).removesuffix("s")}
    roles = {role for role, groups in ROLE_NAMES.items() if not keys.isdisjoint(" ".join(groups).split())}
    listed = name in schema.parallel and not roles & {"time", "rank"}
    graded = roles & {"weight", "score"} or any(map(names_an_outcome, keys))
    text = f"{name!r} is not used. To grade the targets by it, pass --column relevance={name}."
    if listed or (graded and "0" in values):
        schema.warn(f"grades {name}", text)
    elif graded or "rank" in roles:
        schema.table.note(info("unused_grades", f"{schema.table}: {text}"))


def _few_values(schemas: Sequence[ListSchema]) -> dict[str, set[str]]:
    """The values of each column in question, until they show it to be neither a flag nor one fold."""
    values: dict[str, set[str]] = defaultdict(set)

    def is_open(name: str) -> bool:
        return len(values[name]) < 2 if names_a_run(name) else values[name] <= FLAGS

    for schema in schemas:
        for name, value in schema.part.partitions.items():
            values[name].add(value.lower())
        names = schema.unused
        if "relevance" in schema.part.columns:
            names = [*schema.run_labels, *schema.numbers.values()]
        names = [] if schema.trec else list(filter(is_open, names))
        if top := first_rows(schema.table, names):
            for name in names:
                values[name] |= _distinct(top[name], schema)
        names = list(filter(is_open, names))
        for batch in schema.table.batches(names) if names else ():
            for name in filter(is_open, names):
                values[name] |= _distinct(batch[name], schema)
    return values


def _distinct(cells: Cells, schema: ListSchema) -> set[str]:
    return few_values(entries_of(cells)[1] if cells.name in schema.parallel else cells)
