"""Runs of items in order: the sessions of a train frame, or what a batch of queries shows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from evalrs.data.codes import ranges
from evalrs.data.role_columns import SESSION
from evalrs.data.tables import USER, Columns
from evalrs.lists.outcomes import owners_of
from evalrs.models.history import History, liked_rows

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


@dataclass(frozen=True, eq=False)
class Sessions:
    """Session s is of the user `users[s]` and holds `items[starts[s]:starts[s + 1]]`, oldest first.

    Both are codes of a `History`, and a user whom it lacks is -1.
    """

    users: np.ndarray
    starts: np.ndarray
    items: np.ndarray
    n_items: int

    @classmethod
    def of(cls, train_df: pd.DataFrame, history: History) -> "Sessions":
        """The liked rows. The session that began first comes first; of two at one time, that with the lower id.

        With no session column a user's rows are one session. A row whose session is missing stands alone.
        """
        columns = Columns.of(train_df.columns)
        liked = np.flatnonzero(liked_rows(train_df))
        users = history.users.codes(train_df[USER])[liked]
        by_time = columns.time and not columns.order  # with an order column, the rows are sorted by both
        times = train_df[columns.time].to_numpy()[liked] if by_time else liked
        names = np.zeros(len(liked), dtype=np.intp)
        if SESSION in train_df:
            names = pd.factorize(train_df[SESSION], sort=True)[0][liked]
            names = np.where(names < 0, len(train_df) + liked, names)
        order = np.lexsort((times, users, names))
        firsts = np.flatnonzero(np.diff(users[order], prepend=-1) | np.diff(names[order], prepend=-1))
        items = history.items.codes(train_df[columns.item])[liked[order]]
        by_id = cls(users[order[firsts]], np.append(firsts, len(order)), items, len(history.items))
        return by_id[np.argsort(times[order[firsts]], kind="stable")]

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, rows: np.ndarray) -> "Sessions":
        lengths = self.lengths[rows]
        items = self.items[ranges(self.starts[:-1][rows], lengths)]
        return Sessions(self.users[rows], np.append(0, np.cumsum(lengths)), items, self.n_items)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def owners(self) -> np.ndarray:
        """The session of each of `items`."""
        return owners_of(self.starts)

    @property
    def last_items(self) -> np.ndarray:
        return self.items[self.starts[1:] - 1]

    def counts(self) -> "csr_matrix":
        """Sessions by items: how often each holds each."""
        return self._counts(np.float64)

    def strengths(self) -> "csr_matrix":
        """The same as rows of `History.liked`: 1 + ln(the count)."""
        matrix = self._counts(np.float32)
        matrix.data = 1 + np.log(matrix.data)
        return matrix

    def _counts(self, dtype: type) -> "csr_matrix":
        from scipy.sparse import csr_matrix

        ones: np.ndarray = np.ones(len(self.items), dtype)
        cells = (ones, self.items, self.starts)
        matrix = csr_matrix(cells, shape=(len(self), self.n_items), copy=True)  # summing sorts in place
        matrix.sum_duplicates()
        return matrix
