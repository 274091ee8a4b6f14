"""A random walk of three steps, with popular items marked down (Paudel et al., TiiS 2017)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from evalrs.models.history import strongest
from evalrs.models.item_weights import ItemWeights
from evalrs.models.model import SearchSpace
from evalrs.models.neighbours import largest_products

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


@dataclass(kw_only=True, eq=False)
class RP3Beta(ItemWeights):
    """Walks from the user's items to those who like them, and on to their items (Paudel et al., TiiS 2017).

    With n the users of an item and d the items of a user, the weight of item i for another item j is
    Σᵤ (nᵢ dᵤ)^−α / nⱼ^β, summed over the users who like both. As in the code of Ferrari Dacrema et al. (TOIS 2021),
    each i keeps its largest weights, these are scaled to sum to 1, and then each j keeps its largest.
    With `beta=0` it is P³α (Cooper et al., 2014).

    Args:
        neighbours: How many weights are kept in each of the two cuts.
        alpha: The power of each step's probability.
        beta: How much a popular item is marked down.
        normalize: Whether the weights are scaled between the cuts.

    Examples:
        >>> model = evalrs.models.RP3Beta(k=1)
        >>> model.train(pd.DataFrame({"user_id": [1, 1, 1, 2, 3], "item_id": list("abcab")}))
        >>> model.predict(pd.DataFrame({"user_id": [2]})).to_numpy().tolist()
        [['c']]
    """

    search_space: ClassVar[SearchSpace] = {
        "neighbours": (5, 1000, "log"),
        "alpha": (0.0, 2.0),
        "beta": (0.0, 1.0),
    }

    neighbours: int = 200
    alpha: float = 1.0
    beta: float = 0.5
    normalize: bool = True

    def item_weights(self, train_df: pd.DataFrame) -> "csr_matrix":
        from scipy.sparse import identity

        liked = self.history.liked
        ranks = self.history.popular_rank
        listeners = self.history.listeners
        to_users = liked.T.tocsr()
        to_users.data = _power(np.diff(liked.indptr), -self.alpha)[to_users.indices]
        to_items = liked.copy()
        to_items.data = _power(listeners, -self.beta)[to_items.indices]
        diagonal = identity(len(ranks), dtype=bool, format="csr")
        walks = largest_products(to_users, to_items, self.neighbours, ranks, diagonal, self._threads)
        # nᵢ^−α is the same all along a row, so it can wait until here, and scaling to 1 cancels it.
        divisors = walks.sum(axis=1).A1 if self.normalize else _power(listeners, self.alpha)
        walks.data /= np.repeat(divisors, np.diff(walks.indptr))
        walks = walks.T.tocsr()
        return strongest(walks, self.neighbours, ranks).T.tocsr()


def _power(counts: np.ndarray, exponent: float) -> np.ndarray:
    return (np.maximum(counts, 1.0) ** exponent).astype(np.float32)
