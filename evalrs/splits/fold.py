"""A fold is row positions; a split is the recipe that makes folds from a seed."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.dataset import Dataset
from evalrs.data.mapped import gather
from evalrs.splits.stretches import Stretches


@dataclass(frozen=True, eq=False)
class Fold:
    """Positions in a dataset's events. `train_rows` is in the order that the model sees."""

    dataset: Dataset
    number: int  # from 0
    train_rows: np.ndarray
    test_rows: np.ndarray
    _made_ahead: list[pd.DataFrame] = field(default_factory=list, init=False, repr=False)

    def train(self) -> pd.DataFrame:
        """A private, writable copy of the train rows."""
        return self._made_ahead.pop() if self._made_ahead else self.dataset.events(self.train_rows)

    def _make_train_ahead(self) -> None:
        self._made_ahead.append(self.dataset.events(self.train_rows))

    def test(self) -> pd.DataFrame:
        """The held-out rows, with every column."""
        return self.dataset.events(self.test_rows)

    @cached_property
    def train_user_codes(self) -> np.ndarray:
        return gather(self.dataset.tables.user_codes, self.train_rows)

    @cached_property
    def train_stretches(self) -> Stretches:
        return Stretches.of(self.train_user_codes)

    @cached_property
    def train_item_codes(self) -> np.ndarray:
        return gather(self.dataset.tables.item_codes, self.train_rows)


@dataclass(frozen=True)
class Split(ABC):
    """A frozen dataclass of plain values, so that a result can store it and make the same folds again."""

    @property
    @abstractmethod
    def n_folds(self) -> int: ...

    @abstractmethod
    def fold(self, dataset: Dataset, number: int, seed: int) -> Fold:
        """Make one fold, without making the others."""

    def describe(self) -> dict[str, Any]:
        return {"kind": type(self).__name__, **asdict(self)}
