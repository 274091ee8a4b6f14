"""Any model of the `implicit` library."""

import warnings
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from evalrs.errors import InputError
from evalrs.extras import require_wheel
from evalrs.lists.outcomes import PAD
from evalrs.models.baseline import Baseline
from evalrs.models.copying import deep_copy
from evalrs.models.history import completed, made_up, row_means
from evalrs.models.implicit_lists import PARTS, by_factors, recommended, way_of
from evalrs.models.session_items import Sessions


@dataclass(kw_only=True, eq=False)
class ImplicitBaseline(Baseline):
    """The base class of baselines whose `fit` leaves a fitted `implicit` model in `self.fitted`."""

    @property
    def model(self) -> Any:
        return getattr(self, "fitted", None)

    def train(self, train_df: pd.DataFrame, **kwargs: Any) -> None:
        with warnings.catch_warnings():  # in a notebook, of a progress bar that we never show
            warnings.filterwarnings("ignore", "IProgress not found")
            require_wheel("implicit", type(self).__name__)
        super().train(train_df, **kwargs)

    def scores(self, users: np.ndarray) -> Any:
        model = self.model
        liked = self.history.liked[users]
        if hasattr(model, "similarity"):
            return liked @ model.similarity
        if self._has_factors:
            return model.user_factors[users] @ model.item_factors.T
        items, found = model.recommend(users, liked, N=liked.shape[1], filter_already_liked_items=False)
        scores = np.full(liked.shape, np.finfo(np.float32).min)
        scores[np.nonzero(items >= 0)[0], items[items >= 0]] = found[items >= 0]
        return scores

    def fold_in(self, shown: Sessions) -> Any:
        from implicit.cpu.als import AlternatingLeastSquares

        model = self.model
        rows = shown.strengths()
        if hasattr(model, "similarity"):
            return rows @ model.similarity
        if not self._has_factors:
            return super().fold_in(shown)
        if isinstance(model, AlternatingLeastSquares):
            return model.recalculate_user(np.arange(len(shown)), rows) @ model.item_factors.T
        # The others have no closed form, so an item stands for the mean of the users who like it.
        items = np.unique(rows.indices)
        likers = row_means(self.history.liked[:, items].T.tocsr(), model.user_factors)
        return row_means(rows[:, items], likers) @ model.item_factors.T

    @property
    def _has_factors(self) -> bool:
        return isinstance(getattr(self.model, "item_factors", None), np.ndarray)

    @property
    def _is_thread_safe(self) -> bool:
        return super()._is_thread_safe and way_of(self.model) is not recommended

    @property
    def _plain_batch_size(self) -> int:
        """Return the batch size. It is larger for `by_factors`, which makes its own batches of users who need about as
        many items.
        """
        return self._batch_size * (PARTS if way_of(self.model) is by_factors else 1)

    def _for_a_thread(self) -> Baseline:
        twin: Any = copy(self)
        twin.fitted = copy(self.model)  # shares the arrays, but a kNN gets its own scorer, which has a lock
        return twin

    def _lists(self, ids: np.ndarray, users: np.ndarray, seen: Any) -> np.ndarray:
        lists = np.full((len(users), self.k), PAD, dtype=np.int32)
        warm = self.history.like_any(users)
        if warm.any():
            way = way_of(self.model)
            n = min(self.k, seen.shape[1])
            items, scores = way(self.model, users[warm], seen if warm.all() else seen[warm], n)
            # implicit pads with the lowest float, and lists items that nothing speaks for at 0.
            lists[warm, :n] = np.where((scores > np.finfo(np.float32).min) & (scores != 0), items, PAD)
            if way is recommended:  # it may list what it was asked not to
                return completed(lists, seen, self.history, self.k)
        return made_up(lists, seen, self.history)


@dataclass(eq=False)
class Implicit(ImplicitBaseline):
    """Wraps an unfitted model, as in `Implicit(implicit.nearest_neighbours.BM25Recommender(K=200))`.

    Each `train` fits a copy, which is then `.model`. It takes `seed` if it has no `random_state`.
    """

    unfitted: Any = field()

    def __post_init__(self) -> None:
        super().__post_init__()
        wrapped = self.unfitted
        if isinstance(wrapped, type) or not all(hasattr(wrapped, name) for name in ("fit", "recommend")):
            raise InputError(f"Implicit wraps a model object such as BM25Recommender(), not {wrapped!r}.")
        if any(getattr(wrapped, name, None) is not None for name in ("item_factors", "similarity")):
            raise InputError("This implicit model is fitted, and may have seen the targets. Wrap a new one.")

    def fit(self, train_df: pd.DataFrame) -> None:
        from implicit.cpu.bpr import BayesianPersonalizedRanking
        from implicit.cpu.lmf import LogisticMatrixFactorization
        from implicit.nearest_neighbours import ItemItemRecommender

        self.fitted = model = deep_copy(self.unfitted)
        inner = getattr(model, "model", model)  # the approximate indexes hold a model of their own
        if getattr(inner, "random_state", 0) is None:
            inner.random_state = self.seed
        if isinstance(inner, BayesianPersonalizedRanking | LogisticMatrixFactorization):
            inner.num_threads = 1  # their threads race, so the result would differ from run to run
        precision = np.float64 if isinstance(model, ItemItemRecommender) else np.float32
        with warnings.catch_warnings():  # its own weighting makes the matrix that it then complains of
            warnings.filterwarnings("ignore", "Method expects CSR input")
            model.fit(self.history.liked.astype(precision), show_progress=False)
