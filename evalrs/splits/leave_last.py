"""Holding out what each user did last."""

from dataclasses import dataclass

import numpy as np

from evalrs.data.dataset import Dataset
from evalrs.splits.by_time import event_times
from evalrs.splits.checks import check_choice, check_count, check_flags, check_number
from evalrs.splits.fold import Fold, Split
from evalrs.splits.pairs import Pairs, checked_fold, is_relevant, places, targets_among


@dataclass(frozen=True, kw_only=True)
class LeaveLastN(Split):
    """The targets are each user's last `n` new items. Train has only what that user did before them.

    Events at the same time count in the order of their rows; `by="row"` uses that order alone. A user's first
    event always stays in train. With `repeats`, the last `n` events are held out, new to the user or not.
    """

    n: int = 1
    by: str = "time"
    repeats: bool = False

    def __post_init__(self) -> None:
        check_count(self, "n")
        check_choice(self, "by", "time", "row")
        check_flags(self, "repeats")

    @property
    def n_folds(self) -> int:
        return 1

    def fold(self, dataset: Dataset, number: int, seed: int) -> Fold:
        check_number(self, number)
        codes = dataset.tables.user_codes
        cure = 'If its rows are in time order, use LeaveLastN(by="row").'
        rows = np.lexsort([event_times(dataset, cure), codes] if self.by == "time" else [codes])
        users = codes[rows]
        if self.repeats:
            starts, targets = np.flatnonzero(is_relevant(dataset, rows)), rows
        else:
            pairs = Pairs.among(dataset, rows)
            starts, targets = np.sort(pairs.first[pairs.relevant]), pairs.best[pairs.of_row]
        starts = starts[places(users)[starts] > 0]
        owners = users[starts]
        starts = starts[np.bincount(owners)[owners] - places(owners) <= self.n]
        cut = np.full(len(dataset.tables.user_ids), len(rows))
        earliest = starts[places(users[starts]) == 0]
        cut[users[earliest]] = earliest
        train = np.sort(rows[np.arange(len(rows)) < cut[users]])
        cure = "A test user needs two different items, the later one relevant. Use more data."
        return checked_fold(dataset, number, train, targets_among(dataset, targets[starts]), cure)
