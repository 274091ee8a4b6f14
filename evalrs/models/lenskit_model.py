"""Any scorer of the LensKit library."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.tables import Columns
from evalrs.errors import InputError
from evalrs.extras import require
from evalrs.models.copying import deep_copy
from evalrs.models.session_items import Sessions
from evalrs.models.wrapping import UNSCORED, Wrapper


@dataclass(eq=False)
class LensKit(Wrapper):
    """Wraps a scorer, as in `LensKit(lenskit.als.ImplicitMFScorer(embedding_size=32))`.

    Each `train` trains a copy afresh with `seed`, which is then `.model`. A user's rating of an item is the
    sum of their rows' weights, or else the relevance of their last row.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.unfitted, require("lenskit.pipeline", extra="lenskit").Component):
            raise InputError(
                f"LensKit wraps a scorer object such as ImplicitMFScorer(), not {self.unfitted!r}. "
                "Of a pipeline, pass the scorer."
            )

    def fit(self, train_df: pd.DataFrame) -> None:
        from lenskit.data import from_interactions_df
        from lenskit.pipeline import topn_pipeline
        from lenskit.training import TrainingOptions

        events = self._events(train_df).rename(columns={"weight": "rating"})
        pair = ["user_id", "item_id"]
        if Columns.of(train_df.columns).weight:  # plays add up, whereas a new rating replaces the old
            events["rating"] = events.groupby(pair)["rating"].transform("sum")
        if "timestamp" in events:
            events["timestamp"] = pd.to_datetime(events["timestamp"], unit="s")
            events = events.sort_values("timestamp", kind="stable")
        events = events.drop_duplicates(pair, keep="last", ignore_index=True)
        self.top_rating = events["rating"].max() if "rating" in events else None
        self.fitted = deep_copy(self.unfitted)
        self.pipeline = topn_pipeline(self.fitted)
        self.pipeline.train(from_interactions_df(events), TrainingOptions(retrain=True, rng=self.seed))

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self._scores(users.tolist())

    def fold_in(self, shown: Sessions) -> np.ndarray:
        from lenskit.data import ItemList, RecQuery

        queries = []
        for row in np.split(shown.items, shown.starts[1:-1]):
            items = pd.unique(row[self.history.listeners[row] > 0]).astype(np.int64)
            ratings = {} if self.top_rating is None else {"rating": np.full(len(items), self.top_rating)}
            queries.append(RecQuery(history_items=ItemList(items, **ratings)))
        scores = self._scores(queries)
        if len(unanswered := np.flatnonzero((scores == UNSCORED).all(axis=1))):  # it knows only train users
            scores[unanswered] = super().fold_in(shown[unanswered])
        return scores

    def _scores(self, queries: list[Any]) -> np.ndarray:
        from lenskit import score
        from lenskit.data import ItemList

        items = ItemList(np.flatnonzero(self.history.listeners))
        scores = np.full((len(queries), len(self.history.items)), UNSCORED)
        for row, query in zip(scores, queries, strict=True):
            found = score(self.pipeline, query, items)
            row[found.ids()] = np.fmax(found.scores(), UNSCORED)  # NaN is its word for no score
        return scores
