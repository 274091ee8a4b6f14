"""What the baselines share that learn a sparse matrix of items by items."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from evalrs.models.baseline import Baseline
from evalrs.models.history import in_order, made_up, rows_of
from evalrs.models.neighbours import largest_products
from evalrs.models.session_items import Sessions

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


@dataclass(kw_only=True, eq=False)
class ItemWeights(Baseline):
    """Scores an item j by the sum of `weights[i, j]` over the user's items i. Subclass it with `item_weights`."""

    def fit(self, train_df: pd.DataFrame) -> None:
        self.weights = self.item_weights(train_df)

    def item_weights(self, train_df: pd.DataFrame) -> "csr_matrix":
        """Return the weights, as a sparse float32 matrix of items by items with no negative cell."""
        raise NotImplementedError(f"{type(self).__name__} needs an item_weights(train_df) method.")

    def profiles(self, strengths: "csr_matrix") -> "csr_matrix":
        """Return how much each of a user's items counts. By default, each counts once."""
        return strengths.sign()

    def scores(self, users: np.ndarray) -> Any:
        return self.profiles(self.history.liked[users]) @ self.weights

    def fold_in(self, shown: Sessions) -> Any:
        return self.profiles(shown.strengths()) @ self.weights

    @property
    def _scores_per_query(self) -> float:
        return self.history.mean_length * self.weights.nnz / self.weights.shape[0]

    def _lists(self, ids: np.ndarray, users: np.ndarray, seen: "csr_matrix") -> np.ndarray:
        profiles = self.profiles(rows_of(self.history.liked, users))
        ranks = self.history.popular_rank
        best = largest_products(profiles, self.weights, self.k, ranks, barred=seen)
        lists = in_order(best.indptr, best.indices, best.data, self.k, ranks)
        return made_up(lists, seen, self.history)
