"""Telling ranks from scores that were saved under the name `rank`."""

from collections.abc import Iterable

import numpy as np

from evalrs.errors import InputError
from evalrs.ingest.lists.aligned_columns import are_fractions
from evalrs.ingest.lists.list_schema import ListSchema
from evalrs.io.hints import column_option
from evalrs.io.numbers import to_numbers
from evalrs.io.table import as_text, first_rows
from evalrs.lists.comparable_ids import are_equal

_USUAL_LENGTH = 100  # of a list


def check_ranks(first: ListSchema, schemas: Iterable[ListSchema]) -> None:
    """Refuse a long table whose ranks may be scores. `schemas` are those of all its files."""
    name = first.numbers.get("rank")
    if not (name and first.is_long) or first.part.columns.get("rank"):
        return
    top = first_rows(first.table, [first.user, *first.numbers.values()])
    if top is None:
        return
    try:
        numbers = {
            role: to_numbers(top[column], missing_ok=True, infinite_ok=True)
            for role, column in first.numbers.items()
        }
    except InputError:  # which reading reports
        return
    if not np.isfinite(numbers["rank"]).any():
        return
    users = as_text(top[first.user].values)
    in_one_list = are_equal(users[1:], users[:-1])
    with np.errstate(invalid="ignore"):
        steps = {role: np.diff(values)[in_one_list] for role, values in numbers.items()}
        rise_together = (
            len(steps["rank"]) > 1 and "score" in steps and (steps["rank"] * steps["score"] > 0).all()
        )
    if rise_together:
        raise first.refusal(
            f"the highest {first.numbers['score']!r} has the last {name!r}, so the two disagree. To go by the rank, "
            f"pass {column_option('rank', name)}; by the score, {column_option('score', first.numbers['score'])}."
        )
    if not _are_ranks(numbers["rank"], steps["rank"], schemas):
        some = ", ".join(f"{rank:g}" for rank in numbers["rank"][:3])
        raise _may_be_scores(first, f"does not count from the top of each list, as in {some}")


def refuse_fractions(ranks: np.ndarray, schema: ListSchema) -> None:
    if schema.part.is_ranked and not schema.part.columns.get("rank") and (odd := are_fractions(ranks)).any():
        raise _may_be_scores(schema, f"holds fractions, such as {ranks[odd.argmax()]:g}")


def _are_ranks(ranks: np.ndarray, steps: np.ndarray, schemas: Iterable[ListSchema]) -> bool:
    """Return whether a column holds ranks. `steps` lead from each of the first rows to the next of its list."""
    distinct = np.unique(ranks[np.isfinite(ranks)])
    if distinct[0] >= 0 and distinct[-1] <= len(distinct):  # they count 1, 2, 3
        return True
    if distinct[0] < 0 or (
        len(steps) and (steps <= 0).all() and steps.any()
    ):  # they are written as scores are
        return False
    is_ladder = np.array_equal(distinct, distinct[0] * np.arange(1, len(distinct) + 1))  # 10, 20, 30
    agrees_with_the_rows = distinct[0] <= _USUAL_LENGTH and (steps >= 0).all()
    if distinct[0] <= 1 or is_ladder or agrees_with_the_rows:
        return True
    return any(map(_has_a_first_place, schemas))


def _has_a_first_place(schema: ListSchema) -> bool:
    name = schema.numbers.get("rank")
    batches = schema.table.batches([name]) if name else ()
    return any((to_numbers(batch[str(name)], missing_ok=True) <= 1).any() for batch in batches)


def _may_be_scores(schema: ListSchema, why: str) -> InputError:
    name = schema.numbers["rank"]
    return schema.refusal(
        f"{name!r} {why}. If the highest is best, pass {column_option('score', name)}; if the lowest, "
        f"{column_option('rank', name)}."
    )
