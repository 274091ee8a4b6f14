"""A first-order Markov chain (Ludewig and Jannach, 2018)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evalrs.models.sequential_rules import followers
from evalrs.models.session_baseline import SessionBaseline
from evalrs.models.session_items import Sessions


@dataclass(kw_only=True, eq=False)
class Markov(SessionBaseline):
    """The items that most often came straight after the query's last item in train sessions, then popular ones.

    Examples:
        >>> model = evalrs.models.Markov(k=2)
        >>> model.train(pd.DataFrame({"user_id": [1, 1, 2, 2, 3, 3], "item_id": list("acabac")}))
        >>> model.predict(pd.DataFrame({"query_id": [0], "items": [["a"]]})).to_numpy().tolist()
        [['c', 'b']]
    """

    def fit(self, train_df: pd.DataFrame) -> None:
        super().fit(train_df)
        self.successors = followers(self.sessions, 1)

    def fold_in(self, shown: Sessions) -> Any:
        return self.successors[shown.last_items]

    @property
    def _scores_per_query(self) -> float:
        return np.diff(self.successors.indptr).max()
