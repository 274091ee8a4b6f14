"""The floor that a personalised model must clear."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evalrs.models.baseline import Baseline
from evalrs.models.history import completed, popular_unseen
from evalrs.models.query_batches import QueryBatch


@dataclass(kw_only=True, eq=False)
class Popular(Baseline):
    """The items with the most users, less those that the user has seen."""

    def scores(self, users: np.ndarray) -> np.ndarray:
        return np.tile(self.history.listeners.astype(np.float32), (len(users), 1))

    @property
    def _scores_per_query(self) -> float:
        return self.history.mean_length

    def _lists(self, ids: np.ndarray, users: np.ndarray, seen: Any) -> np.ndarray:
        return popular_unseen(seen, self.history, self.k)

    def _answer(self, asked: QueryBatch) -> np.ndarray:
        if asked.candidates is None:
            return self._lists(asked.ids, asked.shown.users, asked.barred)
        lists = asked.popular_candidates()
        return completed(lists, asked.barred, self.history, asked.k, fill=lists[:, :0])
