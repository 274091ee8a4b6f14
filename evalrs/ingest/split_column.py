"""Finding the column that marks train rows and test rows."""

from collections.abc import Sequence

from evalrs.data.given_split import TEST_WORDS, TRAIN_WORDS, VALIDATION_WORDS
from evalrs.errors import InputError
from evalrs.ingest.outcomes import some_values
from evalrs.io.flags import NO, YES, few_values
from evalrs.io.hints import column_option
from evalrs.io.roles import name_key
from evalrs.io.table import Table, first_rows
from evalrs.io.wording import listed

_WORDS = TRAIN_WORDS | VALIDATION_WORDS | TEST_WORDS
_FLAG_NAMES = ("istest", "intest", "istrain", "intrain", "train", "holdout", "isholdout", "heldout")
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
        if name_key(name) in (*_FLAG_NAMES, *_DOUBTFUL_NAMES)
        or (top[name].are_text and few_values(top[name]) & _WORDS)
    ]
    values = some_values([table], likely, lambda name, some: len(some) <= _MAX_MARKS)
    found = [name for name, some in values.items() if _marks_the_split(table, name, some)]
    if len(found) > 1 and not all(name_key(name) in _FLAG_NAMES for name in found):
        raise InputError(
            f"{table}: {listed([repr(name) for name in found])} could each mark the test rows. Choose one, as in "
            f"{column_option('split', found[0])}, or none with {column_option('split', None)}."
        )
    return min(found, key=lambda name: "train" in name_key(name), default=None)


def _marks_the_split(table: Table, name: str, values: set[str]) -> bool:
    if not 1 < len(values) <= _MAX_MARKS:
        return False
    if values & TRAIN_WORDS and values & (TEST_WORDS | VALIDATION_WORDS):
        if values <= _WORDS:
            return True
    elif name_key(name) in _FLAG_NAMES:
        return values <= YES | NO
    elif name_key(name) not in _DOUBTFUL_NAMES:
        return False
    raise InputError(
        f"{table}: {name!r} may mark the train and test rows, but holds {listed(sorted(map(repr, values)))}. Write "
        f"train and test there. If 1 marks the test rows, pass {column_option('split', name)}; to make a split "
        f"anew, {column_option('split', None)}."
    )
