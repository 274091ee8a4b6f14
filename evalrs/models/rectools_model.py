"""Any model of the RecTools library."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evalrs.errors import InputError
from evalrs.extras import require
from evalrs.lists.outcomes import PAD
from evalrs.models.copying import deep_copy
from evalrs.models.history import completed
from evalrs.models.neural import repeatable_torch
from evalrs.models.session_items import Sessions
from evalrs.models.wrapping import UNSCORED, Wrapper

_CELLS_PER_CALL = 2**21  # RecTools gives a row of a frame for each


@dataclass(eq=False)
class RecTools(Wrapper):
    """Wraps an unfitted model, as in `RecTools(rectools.models.PureSVDModel(factors=32))`.

    Each `train` fits a copy, which is then `.model`. It takes `seed` if it has no `random_state`.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        wrapped = self.unfitted
        if not isinstance(wrapped, require("rectools.models.base", extra="rectools").ModelBase):
            raise InputError(f"RecTools wraps a model object such as PureSVDModel(), not {wrapped!r}.")
        if wrapped.is_fitted or getattr(getattr(wrapped, "_model", None), "item_factors", None) is not None:
            raise InputError("This RecTools model is fitted, and may have seen the targets. Wrap a new one.")

    def fit(self, train_df: pd.DataFrame) -> None:
        from rectools.dataset import Dataset

        self.dataset = Dataset.construct(_interactions(self._events(train_df)))
        self.fitted = self._seeded()
        if hasattr(self.fitted, "deterministic"):  # its networks draw from PyTorch's global generator
            with repeatable_torch(self.seed):
                self.fitted.fit(self.dataset)
        else:
            self.fitted.fit(self.dataset)

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self._ranks(users, self.dataset)

    def fold_in(self, shown: Sessions) -> Any:
        from rectools.dataset import Dataset, IdMap, Interactions
        from rectools.models import EASEModel, ImplicitItemKNNWrapperModel

        is_transformer = hasattr(self.fitted, "data_preparator")
        if not is_transformer and not isinstance(self.fitted, EASEModel | ImplicitItemKNNWrapperModel):
            return super().fold_in(shown)  # the others would take a query for the train user of its number
        events = pd.DataFrame({"user_id": shown.owners, "item_id": shown.items}, dtype=np.int64)
        events = events[self.history.listeners[shown.items] > 0].copy()
        items = self.dataset.item_id_map
        # Its matrix ends at the last item that anyone has, so one more user has the very last.
        events.loc[len(shown.items)] = len(shown), items.external_ids[-1]
        maps = IdMap.from_values(events["user_id"]), items
        dataset = Dataset(*maps, Interactions.from_raw(_interactions(events), *maps))
        return self._ranks(np.arange(len(shown)), dataset)

    def _lists(self, ids: np.ndarray, users: np.ndarray, seen: Any) -> np.ndarray:
        liked = np.asarray((seen != 0).sum(axis=1)).ravel()
        width = self.k + int((np.diff(seen.indptr) - liked).max())  # it knows nothing of the disliked
        return completed(self._recommend(users, self.dataset, width, unseen=True), seen, self.history, self.k)

    def _ranks(self, users: np.ndarray, dataset: Any) -> np.ndarray:
        """Scores from the order of whole lists, since a model's own need not descend."""
        size = len(self.history.items)
        scores = np.full((len(users), size), UNSCORED)
        step = max(1, _CELLS_PER_CALL // size)
        for start in range(0, len(users), step):
            recommended = self._recommend(users[start : start + step], dataset, size, unseen=False)
            rows, places = np.nonzero(recommended != PAD)
            scores[start + rows, recommended[rows, places]] = -places
        return np.maximum(scores, -size, out=scores)  # so that a mean of them stays finite

    def _recommend(self, users: np.ndarray, dataset: Any, k: int, *, unseen: bool) -> np.ndarray:
        distinct, rows = np.unique(users, return_inverse=True)
        recommended = np.full((len(distinct), k), PAD, dtype=np.int32)
        if len(known := distinct[np.isin(distinct, dataset.user_id_map.external_ids)]):
            n = min(k, dataset.item_id_map.size)
            found = self.fitted.recommend(known, dataset, n, unseen, on_unsupported_targets="ignore")
            recommended[np.searchsorted(distinct, found["user_id"]), found["rank"] - 1] = found["item_id"]
        return recommended[rows]

    def _seeded(self) -> Any:
        """Return a copy of the model that has this training's seed."""
        from rectools.models import ImplicitBPRWrapperModel, PureSVDModel

        model = deep_copy(self.unfitted)
        if not type(model).__module__.startswith("rectools."):  # a subclass may hold more than its params
            return model
        if isinstance(model, PureSVDModel):  # it needs no seed, and scipy 1.17 on numpy 1 fails on one
            return model
        try:
            params = model.get_params()
        except NotImplementedError:
            return model
        changes = {
            key: self.seed for key in ("random_state", "model.random_state") if params.get(key, 0) is None
        }
        if isinstance(model, ImplicitBPRWrapperModel):
            changes["model.num_threads"] = 1  # its threads race, so the result would differ from run to run
        return model.from_params(params | changes) if changes else model


def _interactions(events: pd.DataFrame) -> pd.DataFrame:
    """Return the events in RecTools' columns. With no times, the rows are a second apart."""
    seconds = events.get("timestamp", np.arange(len(events)))
    times = pd.to_datetime(seconds, unit="s")
    return events[["user_id", "item_id"]].assign(weight=events.get("weight", 1.0), datetime=times)
