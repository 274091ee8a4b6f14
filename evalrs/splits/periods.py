"""What the splits with a test period of whole sessions, baskets or impressions share."""

import datetime
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from evalrs.data.codes import Ids
from evalrs.data.dataset import Dataset
from evalrs.data.tables import IS_TEST
from evalrs.errors import InputError
from evalrs.seeds import generator
from evalrs.splits.built_in import BuiltIn
from evalrs.splits.by_time import DEFAULT_FRACTION, RollingWindows, TimeCut, event_times, share_tested
from evalrs.splits.split import Fold, Split, check_count, check_one_of


@dataclass(frozen=True)
class Bounds:
    """Which events come before the test period; and, where times say, when it starts and ends."""

    before: np.ndarray
    cut: float | None = None
    end: float = math.inf


@dataclass(frozen=True, kw_only=True)
class WithPeriod(BuiltIn):
    """A split whose test period is given with the data, starts `at` a time, or is the last `fraction` of it."""

    at: str | float | datetime.date | None = None
    fraction: float | None = None
    folds: int = 1
    window: str | float | datetime.timedelta | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self, "folds", high=1000)
        check_one_of(self, "at", "window")
        if self.at is not None and self.folds > 1:
            raise InputError(
                f"{type(self).__name__} has both at and folds. To roll, give window or fraction."
            )
        periods = self._periods()
        for name in ("at", "fraction", "window"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, getattr(periods, name))

    @property
    def n_folds(self) -> int:
        return self.folds

    def _periods(self) -> TimeCut | RollingWindows:
        if self.folds > 1 or self.window is not None:
            return RollingWindows(folds=self.folds, window=self.window, fraction=self.fraction)
        return TimeCut(at=self.at, fraction=self.fraction)

    @property
    def _names_a_period(self) -> bool:
        return (self.at, self.fraction, self.window, self.folds) != (None, None, None, 1)

    def _inner(self, fold: Fold) -> Split:
        if not fold.dataset.columns.time:
            return self
        share = share_tested(fold) if len(fold.test_rows) else DEFAULT_FRACTION
        return replace(self, at=None, window=None, folds=1, fraction=share)

    def _bounds(
        self, dataset: Dataset, number: int, groups: Callable[[], np.ndarray], *, is_in_order: bool
    ) -> Bounds:
        """Return the bounds of a fold's test period.

        Args:
            groups: Gives the session or impression of each event.
            is_in_order: Whether the order of the rows can stand in for times that the data lacks.
        """
        values = dataset.tables.values
        times = dataset.shared_times
        if IS_TEST in values and not self._names_a_period:
            before = values[IS_TEST] == 0
            if before.all():  # a fold's train rows, as `Tuned` splits them, have only their order
                before = _first_groups(groups(), DEFAULT_FRACTION)
            return Bounds(before, times[before].max().item() if times is not None and before.any() else None)
        if times is None and is_in_order and isinstance(self._periods(), TimeCut) and not self.at:
            return Bounds(_first_groups(groups(), self.fraction or DEFAULT_FRACTION))
        _, cut, end = self._periods()._bounds(dataset, number)
        return Bounds(event_times(dataset) < cut, cut, end)


def _first_groups(groups: np.ndarray, fraction: float) -> np.ndarray:
    """Mark the events of all but the last `fraction` of the groups, in the order in which those first appear."""
    order = pd.factorize(groups)[0]
    return order < (1 - fraction) * order.max()


def new_query_ids(count: int, users: Ids) -> np.ndarray:
    """Return unordered query ids that are no user's id and no row number, so that lists keyed by those are not taken
    for these.
    """
    first = 10 ** len(str(count))
    taken = users.values if users.are_integers else pd.to_numeric(users.values, errors="coerce")
    while ((first <= taken) & (taken < first + count)).any():
        first *= 10
    return first + generator(1, "query ids").permutation(count)
