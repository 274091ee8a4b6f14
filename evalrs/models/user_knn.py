"""User-based nearest neighbours."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from evalrs.data.codes import ABSENT
from evalrs.models.baseline import Baseline
from evalrs.models.model import SearchSpace
from evalrs.models.neighbours import SetIndex, cosine
from evalrs.models.session_items import Sessions


@dataclass(kw_only=True, eq=False)
class UserKNN(Baseline):
    """Scores an item by the summed similarity of the nearest other users who like it (Sarwar et al., EC 2000).

    The similarity of u and v is their shared items / (sqrt(items of u × items of v) + shrink). Ties go to the
    lower id. A query that shows items is taken as a new user with just those.

    Args:
        neighbours: How many users vote.
        shrink: Keeps two users with few items from looking alike by chance.

    Examples:
        >>> model = evalrs.models.UserKNN(k=1)
        >>> model.train(pd.DataFrame({"user_id": [1, 1, 2, 3, 4], "item_id": list("abacc")}))
        >>> model.predict(pd.DataFrame({"user_id": [2]})).to_numpy().tolist()
        [['b']]
    """

    search_space: ClassVar[SearchSpace] = {"neighbours": (5, 1000, "log"), "shrink": (0.1, 1000.0, "log")}

    neighbours: int = 100
    shrink: float = 10.0

    def fit(self, train_df: pd.DataFrame) -> None:
        self.liked = self.history.liked.sign()
        users = np.arange(self.liked.shape[0])
        self.index = SetIndex(self.liked, partial(cosine, shrink=self.shrink), tie_ranks=users)

    def scores(self, users: np.ndarray) -> Any:
        return self.index.nearest(self.liked[users], self.neighbours, users) @ self.liked

    def fold_in(self, shown: Sessions) -> Any:
        nobody = np.full(len(shown), ABSENT)
        return self.index.nearest(shown.counts(), self.neighbours, nobody) @ self.liked

    @property
    def _scores_per_query(self) -> float:
        return self.neighbours * self.history.mean_length
