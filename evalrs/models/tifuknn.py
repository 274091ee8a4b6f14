"""Temporal item frequency with user kNN (Hu, He, Gao and Zhang, 2020)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from evalrs.data.codes import ABSENT, ranges
from evalrs.errors import InputError
from evalrs.lists.outcomes import owners_of
from evalrs.models.baseline import Baseline
from evalrs.models.history import strongest
from evalrs.models.model import SearchSpace
from evalrs.models.session_items import Sessions

_DISTANCES_PER_BATCH = 2**22


@dataclass(kw_only=True, eq=False)
class TIFUKNN(Baseline):
    """Mixes a user's decayed item frequencies with the mean of those of the nearest users, by Euclidean distance.

    The decay follows the authors' code, so that their settings carry over. Baskets decay over the whole history, and
    are then cut in time order into groups, of which the latest hold one more if they do not divide evenly. A group is
    the mean of its baskets, and the user the mean of the decayed groups. Group g, counted from 1, weighs
    `group_decay ** (groups - g)`, even if the user has fewer groups. What a query shows is its user's newest basket.

    Args:
        neighbours: How many other users are averaged.
        groups: How many groups; a user with fewer baskets has one for each.
        basket_decay: A basket weighs so much of the next.
        group_decay: A group weighs so much of the next.
        alpha: The weight of the user's own frequencies, from 0 to 1.

    Examples:
        >>> model = evalrs.models.TIFUKNN(k=3, repeats=True)
        >>> model.train(pd.DataFrame({"user_id": [1, 1, 2], "session_id": [1, 2, 3], "item_id": list("abc")}))
        >>> model.predict(pd.DataFrame({"user_id": [1]})).to_numpy().tolist()
        [['b', 'a', 'c']]
    """

    search_space: ClassVar[SearchSpace] = {
        "neighbours": (50, 1300, "log"),
        "groups": (2, 23),
        "basket_decay": (0.1, 1.0),
        "group_decay": (0.1, 1.0),
        "alpha": (0.0, 1.0),
    }

    neighbours: int = 300
    groups: int = 7
    basket_decay: float = 0.9
    group_decay: float = 0.7
    alpha: float = 0.7

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("basket_decay", "group_decay", "alpha"):
            if getattr(self, name) > 1:
                raise InputError(f"TIFUKNN's {name} is {getattr(self, name)!r}. Give a number from 0 to 1.")

    def fit(self, train_df: pd.DataFrame) -> None:
        sessions = Sessions.of(train_df, self.history)
        self.baskets = sessions.counts().sign()[np.argsort(sessions.users, kind="stable")]
        self.sizes = np.bincount(sessions.users, minlength=len(self.history.users))
        self.first_baskets = np.cumsum(self.sizes) - self.sizes
        self.vectors = self._vectors(np.arange(len(self.sizes)))
        self.by_item = self.vectors.T.tocsr()
        self.squares = self.vectors.power(2).sum(axis=1).A1
        # Of the users who share no item with a query, those with the shortest vectors are the nearest.
        active = np.flatnonzero(self.sizes)
        self.shortest = active[np.argsort(self.squares[active], kind="stable")[: self.neighbours + 1]]
        overlaps = self.history.listeners.astype(float) @ self.history.listeners / len(self.sizes)
        self._overlaps_per_user = min(overlaps, len(self.sizes))

    def scores(self, users: np.ndarray) -> Any:
        return self._mixed(self.vectors[users], users)

    def fold_in(self, shown: Sessions) -> Any:
        from scipy.sparse import diags

        sizes = np.where(shown.users == ABSENT, 0, self.sizes[shown.users])
        newest = diags(self._weights(sizes, sizes + 1)) @ shown.counts().sign()
        return self._mixed(self._vectors(shown.users, later=1) + newest, shown.users)

    @property
    def _batch_size(self) -> int:
        return min(super()._batch_size, self._sparse_batch_size)

    @property
    def _scores_per_query(self) -> float:
        return self.neighbours * self.history.mean_length

    @property
    def _sparse_batch_size(self) -> int:
        return min(
            super()._sparse_batch_size, max(1, int(_DISTANCES_PER_BATCH / (1 + self._overlaps_per_user)))
        )

    def _weights(self, places: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Return the weight of the basket at each place, counted from 0, among so many."""
        groups = np.minimum(self.groups, sizes)
        small_size, large_groups = np.divmod(sizes, groups)
        small_groups = groups - large_groups
        is_in_large = places >= small_groups * small_size
        group_size = small_size + is_in_large
        group = (places + small_groups * is_in_large) // group_size
        basket_weight = self.basket_decay ** (sizes - 1 - places) / group_size
        return basket_weight * self.group_decay ** (self.groups - 1 - group) / groups

    def _vectors(self, users: np.ndarray, later: int = 0) -> Any:
        """What the users' train baskets add up to, if so many `later` ones follow."""
        from scipy.sparse import csr_matrix

        sizes = np.where(users == ABSENT, 0, self.sizes[users])
        starts = np.append(0, np.cumsum(sizes))
        weights = self._weights(ranges(0 * sizes, sizes), sizes[owners_of(starts)] + later)
        baskets = ranges(self.first_baskets[users], sizes)
        return csr_matrix((weights, baskets, starts), (len(users), self.baskets.shape[0])) @ self.baskets

    def _mixed(self, vectors: Any, users: np.ndarray) -> Any:
        vectors.sort_indices()  # the order of a sum decides its rounding
        nearest = self._nearest(vectors, users)
        counts = np.diff(nearest.indptr)
        nearest.data = (1 - self.alpha) / np.repeat(counts, counts)
        return self.alpha * vectors + nearest @ self.vectors

    def _nearest(self, vectors: Any, users: np.ndarray) -> Any:
        """Return queries by users, with a stored cell for each of a query's nearest other users."""
        from scipy.sparse import csr_matrix

        starts = np.arange(len(users) + 1) * len(self.shortest)
        marks = np.full(starts[-1], np.finfo(float).tiny)  # stores a cell, and changes no distance
        shortest = csr_matrix(
            (marks, np.tile(self.shortest, len(users)), starts), (len(users), len(self.sizes))
        )
        closeness = vectors @ self.by_item + shortest
        # This is minus the squared distance, but for the query's own square.
        closeness.data = 2 * closeness.data - self.squares[closeness.indices]
        closeness.data[closeness.indices == users[owners_of(closeness.indptr)]] = -np.inf
        nearest = strongest(closeness, self.neighbours)
        nearest.data = np.isfinite(nearest.data)
        nearest.eliminate_zeros()
        return nearest
