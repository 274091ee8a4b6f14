"""Finding the column that marks train rows and test rows, and refusing train rows among held-out ones."""

import re
from collections.abc import Sequence

from evalrs.data.given_split import TEST_WORDS, TRAIN_WORDS, VALIDATION_WORDS, plain_mark
from evalrs.errors import InputError
from evalrs.ingest.outcome_columns import some_values
from evalrs.io.flags import FLAGS, few_values
from evalrs.io.hints import column_option
from evalrs.io.roles import ColumnMap, name_key, words_of
from evalrs.io.table import Table, first_rows
from evalrs.io.wording import listed

_WORDS = TRAIN_WORDS | VALIDATION_WORDS | TEST_WORDS
_FLAG_NAME = re.compile(r"(is|in)?(test(ing)?|train(ing)?|holdout|heldout)(set|row|flag|mask)?")
_DOUBTFUL_NAMES = ("split", "test", "traintest")  # under these, numbers do not say which rows are held out
_MAX_MARKS = 5


def infer_split(table: Table, names: Sequence[str]) -> str | None:
    """Return the one of `names` that holds train and test, or yes and no under a name such as `is_test`."""
    top = first_rows(table, names)
    if top is None:
        return None
    likely = [
        name
        for name in names
        if _names_a_flag(name)
        or name_key(name) in _DOUBTFUL_NAMES
        or (top[name].are_text and not _WORDS.isdisjoint(map(plain_mark, few_values(top[name]))))
    ]
    values = some_values([table], likely, lambda name, some: len(some) <= _MAX_MARKS)
    found = [
        name for name, some in values.items() if _marks_the_split(table, name, set(map(plain_mark, some)))
    ]
    if len(found) > 1 and not all(map(_names_a_flag, found)):
        raise InputError(
            f"{table}: {listed([repr(name) for name in found])} could each mark the test rows. Choose one, as in "
            f"{column_option('split', found[0])}, or none with {column_option('split', None)}."
        )
    return min(found, key=lambda name: "train" in name_key(name), default=None)


def refuse_train_rows(held_out: Table, names: Sequence[str], given: ColumnMap) -> None:
    """Refuse held-out rows of which one of the columns `names` marks some as train rows."""
    if "split" not in given and "fold" not in given and (name := infer_split(held_out, names)):
        raise InputError(
            f"{held_out}: {name!r} marks both train rows and test rows, and all would be targets. Keep only the "
            f"test rows. If they all are, pass {column_option('split', None)}."
        )


def refuse_several_parts(file_names: Sequence[str], given: ColumnMap) -> None:
    """Refuse the files of one truth, if their names show train rows or several folds among them."""
    marks = {
        name: tuple(word for word in words_of(name) if word in _WORDS)
        + tuple(re.findall(r"fold\W?_?\d+", name))
        for name in file_names
    }
    if len(set(marks.values())) > 1 and "split" not in given and "fold" not in given:
        raise InputError(
            f"The truth has the files {listed(list(marks), 4)}, which are named as several parts of a split. Name the "
            f"one that holds the targets. If they all do, pass {column_option('split', None)}."
        )


def _names_a_flag(name: str) -> bool:
    return bool(_FLAG_NAME.fullmatch(name_key(name))) and name_key(name) not in _DOUBTFUL_NAMES


def _marks_the_split(table: Table, name: str, values: set[str]) -> bool:
    """Return whether a column marks the train and test rows. Refuse one that is ambiguous."""
    if not 1 < len(values) <= _MAX_MARKS:
        return False
    if values & TRAIN_WORDS and values & (TEST_WORDS | VALIDATION_WORDS):
        if values <= _WORDS:
            return True
    elif _names_a_flag(name):
        return values <= FLAGS
    elif name_key(name) not in _DOUBTFUL_NAMES:
        return False
    as_flag = f"If 1 marks the test rows, pass {column_option('split', name)}. " if values <= FLAGS else ""
    raise InputError(
        f"{table}: {name!r} may mark the train and test rows, but holds {listed(sorted(map(repr, values)))}. Write "
        f"train and test there. {as_flag}If it marks no split, pass {column_option('split', None)}."
    )
