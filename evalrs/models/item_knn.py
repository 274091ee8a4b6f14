"""Item-based nearest neighbours."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from evalrs.errors import InputError
from evalrs.models.item_weights import ItemWeights
from evalrs.models.model import SearchSpace
from evalrs.models.neighbours import SetIndex, Similarity, cosine, jaccard

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_SIMILARITIES = ["cosine", "jaccard", "asymmetric"]


@dataclass(kw_only=True, eq=False)
class ItemKNN(ItemWeights):
    """Scores an item j by its summed similarity to those of the user's items i that are among its nearest.

    The definitions are those of Ferrari Dacrema et al. (TOIS 2021). With n an item's users and s those that two share:

    | `similarity` | Of i and j |
    |---|---|
    | `cosine` | s / (sqrt(nᵢ nⱼ) + shrink) |
    | `jaccard` | s / (nᵢ + nⱼ − s + shrink) |
    | `asymmetric` | s / (nᵢ^(1 − α) nⱼ^α + shrink), after Aiolli (RecSys 2013) |

    Each i counts by its strength. An item is also similar to itself, which matters only where repeats are listed.

    Args:
        neighbours: How many other items each candidate j keeps.
        shrink: Keeps two rare items from looking alike by chance.
        similarity: One of the three.
        alpha: Only for `asymmetric`, from 0 to 2. The higher, the more a popular item is marked down.
    """

    search_space: ClassVar[SearchSpace] = {
        "neighbours": (5, 1000, "log"),
        "shrink": (0.1, 1000.0, "log"),
        "similarity": _SIMILARITIES,
        "alpha": (0.0, 1.0),
    }

    neighbours: int = 100
    shrink: float = 10.0
    similarity: str = "cosine"
    alpha: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.similarity not in _SIMILARITIES:
            raise InputError(
                f"ItemKNN's similarity is {self.similarity!r}. Give one of {', '.join(_SIMILARITIES)}."
            )
        if self.similarity == "asymmetric" and self.alpha > 2:
            raise InputError(f"ItemKNN's alpha is {self.alpha!r}. Give a number from 0 to 2.")

    def item_weights(self, train_df: pd.DataFrame) -> "csr_matrix":
        from scipy.sparse import diags

        similarity = self._similarity()
        users_of_item = self.history.liked.T.tocsr()
        items = np.arange(users_of_item.shape[0])
        index = SetIndex(users_of_item, similarity, self.history.popular_rank)
        weights = index.nearest(users_of_item, self.neighbours, items, self._threads).T.tocsr()
        sizes = self.history.listeners.clip(min=1).astype(float)
        return weights + diags(similarity(sizes, sizes, sizes).astype(np.float32))

    def profiles(self, strengths: "csr_matrix") -> "csr_matrix":
        return strengths

    def _similarity(self) -> Similarity:
        if self.similarity == "jaccard":
            return partial(jaccard, shrink=self.shrink)
        return partial(
            cosine, shrink=self.shrink, alpha=self.alpha if self.similarity == "asymmetric" else 0.5
        )
