"""The floor that a model of baskets must clear."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from evalrs.data.role_columns import SESSION
from evalrs.errors import InputError
from evalrs.lists.outcomes import owners_of
from evalrs.models.baseline import Baseline
from evalrs.models.history import rows_of
from evalrs.models.model import SearchSpace
from evalrs.models.session_items import Sessions

_TIES = ["popular", "first"]


@dataclass(kw_only=True, eq=False)
class Frequent(Baseline):
    """The user's own items, by how many of the user's baskets hold each, then popular ones.

    Each item that a query shows counts once more. With no session column, the order is that of the pairs' strengths.
    Where repeats are not listed, it is `Popular`.

    Args:
        ties: Of a user's equally frequent items, `popular` puts first the one with more users, and `first` the one
            that the user took first, as next-basket papers do. Short histories have many ties, so this can
            decide a comparison.

    Examples:
        >>> model = evalrs.models.Frequent(k=3, repeats=True)
        >>> model.train(pd.DataFrame({"user_id": [1, 1, 1, 2], "session_id": [1, 1, 2, 3], "item_id": list("bcca")}))
        >>> model.predict(pd.DataFrame({"user_id": [1]})).to_numpy().tolist()
        [['c', 'b', 'a']]
    """

    search_space: ClassVar[SearchSpace] = {"ties": _TIES}

    ties: str = "popular"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ties not in _TIES:
            raise InputError(f"Frequent's ties is {self.ties!r}. Give popular or first.")

    def fit(self, train_df: pd.DataFrame) -> None:
        from scipy.sparse import csr_matrix

        self.counts = self.history.liked
        if SESSION not in train_df and self.ties == "popular":
            return
        baskets = Sessions.of(train_df, self.history)
        if SESSION in train_df:
            held = baskets.counts().sign().tocoo()
            self.counts = csr_matrix((held.data, (baskets.users[held.row], held.col)), self.counts.shape)
        if self.ties == "first":
            owners = baskets.users[baskets.owners]
            self.earliness = _earliness(owners, baskets.items, self.counts.shape)
            self.earliness.data += 1  # a train row comes before all that a query shows

    def scores(self, users: np.ndarray) -> Any:
        counts = self.counts[users]
        return counts if self.ties == "popular" else _untied(counts, self.earliness[users])

    def fold_in(self, shown: Sessions) -> Any:
        counts = rows_of(self.counts, shown.users) + shown.counts()
        if self.ties == "popular":
            return counts
        shown_earliness = _earliness(shown.owners, shown.items, counts.shape)
        return _untied(counts, rows_of(self.earliness, shown.users).maximum(shown_earliness))

    @property
    def _scores_per_query(self) -> float:
        return self.history.mean_length


def _earliness(owners: np.ndarray, items: np.ndarray, shape: tuple[int, int]) -> Any:
    """Return owners by items, with a number above 0 and at most 1 that is larger the earlier the pair first comes."""
    from scipy.sparse import csr_matrix

    firsts = np.flatnonzero(~pd.Index(owners.astype(np.int64) * shape[1] + items).duplicated())
    return csr_matrix((1 - firsts / len(items), (owners[firsts], items[firsts])), shape)


def _untied(counts: Any, earliness: Any) -> Any:
    """Return scores that rank each row by count, and then by earliness. Both store the same cells."""
    counts.sort_indices()
    earliness.sort_indices()
    order = np.lexsort((earliness.data, counts.data, owners_of(counts.indptr)))
    scores = counts.astype(np.float64)
    scores.data[order] = np.arange(1, len(order) + 1)
    return scores
