"""The columns that say which rows are positive, and those that tell folds apart. A log and a truth share the rules."""

from collections.abc import Callable, Mapping, Sequence

from evalrs.errors import InputError
from evalrs.io.flags import FLAGS, NO, YES, few_values
from evalrs.io.hints import column_option
from evalrs.io.numbers import number_text
from evalrs.io.roles import (
    ColumnMap,
    name_key,
    names_a_quantity,
    names_an_outcome,
    names_of,
    run_role,
    words_of,
)
from evalrs.io.table import Cells, Table, first_rows, matches
from evalrs.io.wording import listed
from evalrs.notes import info

Values = Mapping[str, set[str]]
_ZEROS = NO - {"-1"}
_RATING_WORDS = {"rating", "ratings", "stars", "score"}
_DOCUMENT_NAMES = ("corpusid", "docid", "docno", "documentid")
_SUMMARY_WORDS = {"avg", "average", "mean", "pred", "predicted", "model"}

IsOpen = Callable[[str, set[str]], bool]


def some_values(
    tables: Sequence[Table],
    names: Sequence[str],
    is_open: IsOpen,
    entries: Callable[[Cells], Cells] = lambda cells: cells,
) -> dict[str, set[str]]:
    """Return some values of each column, gathered for as long as `is_open` says that more could tell."""
    values = {name: set[str]() for name in names}

    def still_open(table: Table) -> list[str]:
        return [name for name in names if name in table.names and is_open(name, values[name])]

    for table in tables:
        if top := first_rows(table, still_open(table)):
            for name in top.arrays:
                values[name] |= _values_of(entries(top[name]))
        wanted = still_open(table)
        for batch in table.batches(wanted) if wanted else ():
            for name in still_open(table):
                values[name] |= _values_of(entries(batch[name]))
            if not still_open(table):
                break
    return values


def may_be_relevance(name: str, *, in_truth: bool) -> bool:
    return names_an_outcome(name) or (in_truth and _names_a_rating(name))


def leaves_relevance_open(name: str, values: set[str]) -> bool:
    """Return whether more values of a column could change what `infer_relevance` makes of it."""
    if values <= FLAGS and names_an_outcome(name):
        return not _sets_rows_apart(values)
    return not values & _ZEROS and (_names_a_rating(name) or _names_a_count(name))


def infer_relevance(
    table: Table, values: Values, grades: str | None, *, in_truth: bool, item: str | None
) -> str | None:
    """Return the column that says which rows are positive, if there is one.

    Args:
        values: Some values of each column that `may_be_relevance`.
        grades: The column that has a usual name for relevance, such as `label`.
        item: The column of the items, if a `score` beside it may be their grade.
    """
    if grades and name_key(grades) == "relevance":
        return grades
    flags = [name for name, some in values.items() if names_an_outcome(name) and _sets_rows_apart(some)]
    candidates = [grades, *flags] if grades else flags
    if len(candidates) > 1:
        choices = listed([column_option("relevance", name) for name in candidates], conjunction="or")
        raise InputError(
            f"{table}: {listed([repr(name) for name in candidates])} could each say which rows are positive. "
            f"Choose one with {choices}. To count every row, pass {column_option('relevance', None)}."
        )
    if candidates:
        return candidates[0]
    for name, some in values.items():
        if item and name_key(name) == "score":
            return _score_as_grade(table, name, item, some)
    for name, some in values.items():
        if in_truth and names_an_outcome(name) and some and some <= NO:  # and so it has no target
            return name
        if some & _ZEROS and (_names_a_rating(name) or _names_a_count(name)):
            raise InputError(
                f"{table}: {name!r} holds 0, and a row of 0 may be no target. To grade the rows by it, pass "
                f"{column_option('relevance', name)}. To count every row, pass {column_option('relevance', None)}."
            )
    return None


def _score_as_grade(table: Table, name: str, item: str, values: set[str]) -> str:
    """Return the held-out rows' column `score`, under which BEIR and ranx keep the grade. A model's are fractions."""
    if name_key(item) not in _DOCUMENT_NAMES and not all(value.lstrip("-").isdigit() for value in values):
        raise InputError(
            f"{table}: {name!r} may grade the targets, or be a model's. To grade by it, pass "
            f"{column_option('relevance', name)}. To count every row alike, pass {column_option('relevance', None)}."
        )
    return name


def note_relevance(table: Table, name: str) -> None:
    text = (
        f"{table.short_name}: read {name!r} as relevance, so a row of 0 or false is no target. To count every row, pass "
        f"{column_option('relevance', None)}."
    )
    table.note(info("relevance_column", text))


def fold_columns(names: Sequence[str], given: ColumnMap) -> list[str]:
    """Return those of `names` that would tell folds apart."""
    if "fold" in given:
        return [name for name in names if name_key(name) == name_key(given["fold"] or "")]
    return [name for name in names if run_role(name) == "fold"]


def has_one_value(name: str, values: set[str]) -> bool:
    return len(values) < 2


def refuse_several_folds(table: Table, values: Values) -> None:
    """Refuse a table that holds several folds. `values` has some of each of the `fold_columns`."""
    for name, some in values.items():
        if len(some) > 1:
            raise InputError(
                f"{table} holds the rows of several values of {name!r} ({listed(sorted(some), 4)}), and a model "
                f"is trained for one. Keep the rows of one. If they are no folds, pass {column_option('fold', None)}."
            )


def _sets_rows_apart(values: set[str]) -> bool:
    """An empty cell is a no."""
    return values <= FLAGS and bool(values & YES) and bool(values & (NO | {""}))


def _names_a_rating(name: str) -> bool:
    keys = {name_key(name), name_key(name).removesuffix("s")}
    words = set(words_of(name))
    is_rating = bool(words & _RATING_WORDS) and not words & _SUMMARY_WORDS
    return is_rating or (not keys.isdisjoint(names_of("weight")) and not names_a_quantity(name))


def _names_a_count(name: str) -> bool:
    """Return whether a 0 says that nothing happened, even among other values. Under `y` it may be a place."""
    return names_an_outcome(name) and name_key(name) not in ("y", "target", "response", "outcome")


def _values_of(cells: Cells) -> set[str]:
    """Return some distinct values, with 0 among them if any cell is 0."""
    values = few_values(cells)
    if len(values) > len(FLAGS) and matches(number_text(cells), r"-?0+(?:[.,]0*)?").any():
        values.add("0")
    return values
