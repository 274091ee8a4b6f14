"""Vector multiplication session-based kNN (Ludewig and Jannach, 2018)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from evalrs.lists.outcomes import owners_of
from evalrs.models.history import strongest
from evalrs.models.model import SearchSpace
from evalrs.models.session_baseline import SessionBaseline
from evalrs.models.session_items import Sessions


@dataclass(kw_only=True, eq=False)
class VSKNN(SessionBaseline):
    """Scores an item by the summed votes of the nearest train sessions that hold it.

    The p-th of a query's n items weighs p/n, and a repeated one counts at its last place. A session's similarity is
    the weight of the items that it shares. Ties go to the session that began later. As in the authors' code, a
    session's vote is its similarity divided by the steps back to the last item that it shares: 1 for the query's last.

    Args:
        neighbours: How many sessions vote.
        sample: They are sought among so many of the latest sessions that share an item.

    Examples:
        >>> model = evalrs.models.VSKNN(k=2)
        >>> model.train(pd.DataFrame({"user_id": [1, 1, 2, 2], "item_id": list("acbd")}))
        >>> model.predict(pd.DataFrame({"query_id": [0], "items": [["a", "b"]]})).to_numpy().tolist()
        [['d', 'c']]
    """

    search_space: ClassVar[SearchSpace] = {"neighbours": (50, 1500, "log"), "sample": (500, 10_000, "log")}

    neighbours: int = 100
    sample: int = 1000

    def fit(self, train_df: pd.DataFrame) -> None:
        super().fit(train_df)
        self.holds = self.sessions.counts().sign()[::-1]  # the latest first
        # A session among a query's latest is among the latest of each item that it shares.
        self.held_by = _first_columns(self.holds.T.tocsr(), self.sample)

    def fold_in(self, shown: Sessions) -> Any:
        from scipy.sparse import csr_matrix

        owners = shown.owners
        last = np.flatnonzero(~pd.Index(owners * shown.n_items + shown.items).duplicated(keep="last"))
        # Dividing by n would change no order, and whole numbers tie exactly.
        places = last - shown.starts[owners[last]] + 1.0
        weights = csr_matrix((places, (owners[last], shown.items[last])), shape=(len(shown), shown.n_items))
        nearest = strongest(_first_columns(weights @ self.held_by, self.sample), self.neighbours)
        queries = owners_of(nearest.indptr)
        shared_places = self.holds[nearest.indices].multiply(weights[queries])
        last_shared = np.maximum.reduceat(shared_places.data, shared_places.indptr[:-1])
        nearest.data /= shown.lengths[queries] - last_shared + 1
        return nearest @ self.holds

    @property
    def _scores_per_query(self) -> float:
        return max(self.neighbours, self.sample // 4) * self.holds.nnz / max(self.holds.shape[0], 1)


def _first_columns(matrix: Any, n: int) -> Any:
    """Keep only the first n stored cells of each row."""
    matrix.sort_indices()
    matrix.data[np.arange(matrix.nnz) - np.repeat(matrix.indptr[:-1], np.diff(matrix.indptr)) >= n] = 0
    matrix.eliminate_zeros()
    return matrix
