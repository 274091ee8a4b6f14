"""Your model. This one recommends what the listeners most like you have heard, and you have not."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from evalrs import RecModel


class MyModel(RecModel):
    def __init__(self, items: pd.DataFrame, top_k: int = 100, neighbours: int = 100, **kwargs: Any) -> None:
        self.items = items  # the track table, indexed by track_id; this model has no use for it yet
        self.top_k = top_k
        self.neighbours = neighbours

    def train(self, train_df: pd.DataFrame, **kwargs: Any) -> None:
        """Called once for each fold, on a fresh copy of the model."""
        rows, self.users = pd.factorize(train_df["user_id"])
        columns, self.tracks = pd.factorize(train_df["track_id"])
        self.heard = sparse.csr_matrix((np.ones(len(rows), dtype=np.float32), (rows, columns)))

    def predict(self, user_ids: pd.DataFrame) -> pd.DataFrame:
        """A row for each user, indexed by user id, with the best track first. -1 pads a short list."""
        rows = self.users.get_indexer(user_ids["user_id"])
        rows = rows[rows >= 0]  # a user with no history gets no list, which counts as a miss
        # Dividing by the square root of a history's length makes the overlap a cosine.
        listeners = (sparse.diags(self.heard.getnnz(axis=1) ** -0.5) @ self.heard).T.tocsr()
        lists = [self._recommend(rows[start : start + 100], listeners) for start in range(0, len(rows), 100)]
        return pd.DataFrame(np.vstack(lists), index=self.users[rows]).rename(columns=str)

    def _recommend(self, rows: np.ndarray, listeners: sparse.csr_matrix) -> np.ndarray:
        likeness = (self.heard[rows] @ listeners).toarray()
        likeness[np.arange(len(rows)), rows] = 0
        least = np.sort(likeness, axis=1)[:, -self.neighbours :][:, :1]
        scores = sparse.csr_matrix(likeness * (likeness >= least)) @ self.heard
        unheard = (scores - scores.multiply(self.heard[rows])).tocoo()
        picks = pd.DataFrame({"row": unheard.row, "track": self.tracks[unheard.col], "score": unheard.data})
        picks = picks.sort_values("score", ascending=False, kind="stable").groupby("row").head(self.top_k)
        lists = np.full((len(rows), self.top_k), -1)
        lists[picks["row"], picks.groupby("row").cumcount()] = picks["track"]
        return lists
