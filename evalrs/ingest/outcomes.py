"""The columns beside the events or the test rows that say, or may say, which rows are targets."""

from collections.abc import Callable

from evalrs.io.flags import FLAGS, NO, YES, few_values
from evalrs.io.roles import names_a_run, names_an_outcome, names_relevance
from evalrs.io.table import Table
from evalrs.notes import info, warning


def outcome_of(table: Table, unused: list[str], *, is_test: bool) -> str | None:
    """The test rows' only column of yes and no that is named as `clicked` is, as for the truth of `score`.

    Any other such column gets a note. In a log, only one of such a name does.
    """
    names = [name for name in unused if names_an_outcome(name) or (is_test and not names_a_run(name))]
    values = _values(table, names, lambda some: some <= FLAGS and (is_test or not _has_both(some)))
    values = {name: some for name, some in values.items() if some <= FLAGS}
    flags = [name for name, some in values.items() if _has_both(some)]
    outcomes = list(filter(names_an_outcome, values))
    sure = len(outcomes) == 1 and names_relevance(outcomes[0])
    if is_test and sure and outcomes[0] in flags and values[outcomes[0]] <= NO | YES:
        note_outcome(table, outcomes[0])
        return outcomes[0]
    for name in flags:
        table.note(
            warning(
                "unused_outcome",
                f"{table}: {name!r} is not used, so any row can be a target. If it says which can, pass "
                f"--column relevance={name}; if not, --column relevance= ends this note.",
            )
        )
    return None


def note_outcome(table: Table, name: str) -> None:
    table.note(
        info(
            "relevance_column",
            f"{table}: read {name!r} as relevance, so rows of 0 are never targets. To count every row, pass "
            "--column relevance=.",
        )
    )


def note_folds(test: Table, unused: list[str]) -> None:
    for name, some in _values(test, list(filter(names_a_run, unused)), lambda some: len(some) < 2).items():
        if len(some) > 1:
            test.note(
                warning(
                    "pooled_folds",
                    f"{test}: the rows of every {name!r} are pooled into one test set. If they are folds, read one "
                    "at a time, with its own train rows.",
                )
            )


def _has_both(values: set[str]) -> bool:
    return bool(values & NO and values & YES)


def _values(table: Table, names: list[str], is_open: Callable[[set[str]], bool]) -> dict[str, set[str]]:
    """Some values of each column, gathered until they settle the question."""
    values = {name: set[str]() for name in names}
    for batch in table.batches(names) if names else ():
        for name in names:
            values[name] |= few_values(batch[name])
        if not (names := [name for name in names if is_open(values[name])]):
            break
    return values
