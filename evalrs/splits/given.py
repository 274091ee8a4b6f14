"""The user's own division into train and test."""

from dataclasses import dataclass, replace

import numpy as np

from evalrs.data.dataset import Dataset
from evalrs.data.given_split import held_out
from evalrs.data.tables import IS_TEST, USER
from evalrs.errors import InputError
from evalrs.io.hints import column_option, option
from evalrs.splits.built_in import BuiltIn
from evalrs.splits.split import (
    REPEATS,
    Fold,
    check_choice,
    check_flags,
    check_number,
    checked,
    holds_out_repeats,
    targets_among,
    unseen_in,
    without_new_users,
)


@dataclass(frozen=True, kw_only=True)
class Given(BuiltIn):
    """The rows of `Dataset.read(train, test=...)`, or those that `column` marks as train or test.

    A target that is also in train is refused. With `overlap="drop"` it is no target; with "keep" it is one.

    Args:
        column: It holds train and test, or 0 and 1. Rows marked as validation train.
        overlap: "refuse", "drop" or "keep".
        cold_users: Whether to test users who have no train rows.

    Examples:
        >>> events = pd.DataFrame({"user": [1, 1], "item": [5, 6], "part": ["train", "test"]})
        >>> evalrs.splits.Given(column="part").fold(evalrs.Dataset.read(events), 0, seed=1).test_rows.tolist()
        [1]
    """

    column: str = IS_TEST
    overlap: str = "refuse"
    cold_users: bool = True

    _short_name = "given"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self, "overlap", "refuse", "drop", "keep")
        check_flags(self, "cold_users")

    @property
    def n_folds(self) -> int:
        return 1

    def _fold_of(self, dataset: Dataset, number: int, seed: int) -> Fold:
        check_number(self, number)
        in_test = self._in_test(dataset)
        train = np.flatnonzero(~in_test)
        test = targets_among(dataset, np.flatnonzero(in_test))
        dropped = {}
        if self.overlap != "keep":
            unseen = unseen_in(dataset, test, train)
            if self.overlap == "refuse" and not unseen.all():
                raise _overlap_error(dataset, test[~unseen], len(test))
            test = test[unseen]
            dropped[REPEATS.format("overlap=keep")] = int((~unseen).sum())
        fold = Fold(dataset, number, train, test, dropped)
        if not self.cold_users:
            fold = without_new_users(fold)
        if self.overlap == "keep" and holds_out_repeats(fold):
            fold = replace(fold, attrs={"repeats": True})
        return checked(fold, "Check the train and test rows.")

    def _in_test(self, dataset: Dataset) -> np.ndarray:
        if not isinstance(self.column, str) or self.column not in dataset.tables.values:
            raise InputError(
                f"{dataset.name} has no column {self.column!r} to tell test rows from train rows. "
                f"Give the test rows with {option('test', 'FILE')}, or name the column with {column_option('split')}."
            )
        return held_out(dataset.tables.values[self.column], self.column, dataset.name)


def _overlap_error(dataset: Dataset, rows: np.ndarray, total: int) -> InputError:
    user, item = (dataset.column(name, rows[:1]).tolist()[0] for name in (USER, dataset.columns.item))
    return InputError(
        f"{len(rows):,} of the {total:,} targets of {dataset.name} are also in train, such as user {user!r} "
        f"with item {item!r}. A model could score by repeating what it saw. Remove them, or use "
        f"{option('split', 'given:overlap=drop')}; if repeats are targets, {option('split', 'given:overlap=keep')}."
    )
