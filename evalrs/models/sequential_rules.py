"""Sequential rules (Ludewig and Jannach, 2018)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from evalrs.models.history import strongest
from evalrs.models.model import SearchSpace
from evalrs.models.session_baseline import SessionBaseline
from evalrs.models.session_items import Sessions


@dataclass(kw_only=True, eq=False)
class SequentialRules(SessionBaseline):
    """Scores an item by 1/d for each time that it came d steps after the query's last item in a train session.

    Args:
        steps: The largest d.
        max_rules: Each item keeps only so many of its strongest rules, as in the authors' code.

    Examples:
        >>> model = evalrs.models.SequentialRules(k=2)
        >>> model.train(pd.DataFrame({"user_id": 1, "session_id": [1, 1, 1, 2], "item_id": list("adcb")}))
        >>> model.predict(pd.DataFrame({"query_id": [0], "items": [["a"]]})).to_numpy().tolist()
        [['d', 'c']]
    """

    search_space: ClassVar[SearchSpace] = {"steps": (1, 30, "log"), "max_rules": (10, 500, "log")}

    steps: int = 10
    max_rules: int = 20

    def fit(self, train_df: pd.DataFrame) -> None:
        super().fit(train_df)
        steps = min(self.steps, self.sessions.lengths.max(initial=1))
        rules: Any = sum(followers(self.sessions, step) / step for step in range(1, steps + 1))
        rules.data = rules.data.round(9)  # 1/2 + 1/3 + 1/6 must tie with 1
        self.rules = strongest(rules, self.max_rules, self.history.popular_rank)

    def fold_in(self, shown: Sessions) -> Any:
        return self.rules[shown.last_items]

    @property
    def _scores_per_query(self) -> float:
        return self.max_rules


def followers(sessions: Sessions, step: int) -> Any:
    """Items by items: how often the second came `step` steps after the first."""
    from scipy.sparse import csr_matrix

    owners = sessions.owners
    items = sessions.items
    firsts = np.flatnonzero(owners[:-step] == owners[step:])
    cells = (items[firsts], items[firsts + step])
    return csr_matrix((np.ones(len(firsts)), cells), shape=(sessions.n_items, sessions.n_items))
