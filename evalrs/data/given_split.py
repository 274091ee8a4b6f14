"""A column that marks the train rows and the test rows."""

import re

import numpy as np
import pandas as pd

from evalrs.errors import InputError
from evalrs.io.flags import NO, YES
from evalrs.io.roles import name_key

TRAIN_WORDS = frozenset({"train", "training"})
VALIDATION_WORDS = frozenset({"valid", "validation", "val", "dev", "eval", "evaluation"})
TEST_WORDS = frozenset({"test", "testing", "holdout", "heldout"})


def plain_mark(mark: str) -> str:
    """Return `Test_set` as "test", and `1.0` as "1"."""
    return re.sub(r"(?<=[a-z]{3})[ _-]?(set|data)$|\.0$", "", mark.strip().lower())


def held_out(marks: np.ndarray, name: str, where: str) -> np.ndarray:
    """Return whether each row is a test row. Validation rows train, unless no row is marked as a test row."""
    codes, labels = pd.factorize(marks)
    words = [plain_mark(str(label)) for label in labels]
    if codes.min() < 0 and set(words) <= YES | NO:
        words.append("no")  # the code -1 takes the last
    testing = TEST_WORDS if TEST_WORDS.intersection(words) else VALIDATION_WORDS
    testing |= NO if "train" in name_key(name) and "test" not in name_key(name) else YES
    odd = [
        word for word in words if word not in TRAIN_WORDS | VALIDATION_WORDS | TEST_WORDS | YES | NO - {"-1"}
    ]
    if odd or (codes.min() < 0 and len(words) == len(labels)):
        found = repr(odd[0]) if odd else "empty cells"
        raise InputError(f"The column {name!r} of {where} holds {found}. Use train and test, or 0 and 1.")
    return np.array([word in testing for word in words])[codes]
