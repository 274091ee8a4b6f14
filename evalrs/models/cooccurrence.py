"""People who took this also took that."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from evalrs.models.item_weights import ItemWeights
from evalrs.models.model import SearchSpace
from evalrs.models.neighbours import SetIndex
from evalrs.models.session_items import Sessions

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


@dataclass(kw_only=True, eq=False)
class Cooccurrence(ItemWeights):
    """Scores an item by the share of the shown item's train sessions that hold it too.

    The shares are summed over the distinct items that a query shows, or else over those of its user.

    Args:
        neighbours: How many other items each item keeps.

    Examples:
        >>> model = evalrs.models.Cooccurrence(k=2)
        >>> model.train(pd.DataFrame({"user_id": [1, 1, 1, 2, 2, 3], "item_id": list("abccab")}))
        >>> model.predict(pd.DataFrame({"query_id": [0], "items": [["a"]]})).to_numpy().tolist()
        [['c', 'b']]
    """

    search_space: ClassVar[SearchSpace] = {"neighbours": (5, 1000, "log")}

    neighbours: int = 200

    def item_weights(self, train_df: pd.DataFrame) -> "csr_matrix":
        sessions_of_item = Sessions.of(train_df, self.history).counts().T.tocsr()
        items = np.arange(sessions_of_item.shape[0])
        index = SetIndex(sessions_of_item, _share, self.history.popular_rank)
        return index.nearest(sessions_of_item, self.neighbours, items, self._threads)


def _share(shared: np.ndarray, own: np.ndarray, other: np.ndarray) -> np.ndarray:
    return shared / own
