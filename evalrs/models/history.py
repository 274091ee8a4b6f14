"""A train frame as a sparse matrix of users by items, and from a batch of scores to lists of unheard items."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from evalrs.data.codes import ABSENT, Ids
from evalrs.data.tables import USER, Columns
from evalrs.errors import InputError
from evalrs.lists.outcomes import PAD, owners_of

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

Cells = tuple[np.ndarray, np.ndarray, np.ndarray]  # where each row starts, and the columns and values

_SLACK = 4  # the least groups in a row, and the most cells that are sorted, for each that is wanted


@dataclass(frozen=True, eq=False)
class History:
    """Rows and columns are codes: positions in `users` and `items`, which are sorted by id.

    A pair's strength is 1 + ln(its total weight), and at least 1; with no weight column each row weighs 1.
    A pair that has no row among `liked_rows` is heard but not liked.
    """

    users: Ids
    items: Ids
    heard: "csr_matrix"  # the strength of every pair, with a stored 0 for those not liked
    liked: "csr_matrix"  # the same without the zeros
    listeners: np.ndarray  # how many users like each item
    popular: np.ndarray  # the items, most listeners first
    popular_rank: np.ndarray  # each item's position in `popular`

    @classmethod
    def of(cls, train_df: pd.DataFrame) -> "History":
        from scipy.sparse import csr_matrix

        columns = Columns.of(train_df.columns)
        if train_df.empty:
            raise InputError("The train frame has no rows.")
        (users, rows), (items, cells) = _coded(train_df[USER]), _coded(train_df[columns.item])
        weights = np.ones(len(train_df), dtype=np.float32)
        if columns.weight:
            np.fmax(train_df[columns.weight].to_numpy(dtype=np.float32, na_value=1), 1e-9, out=weights)
        weights *= liked_rows(train_df)
        heard = csr_matrix((weights, (rows, cells)), shape=(len(users), len(items)))
        is_liked, strengths = heard.data > 0, heard.data
        np.log(np.maximum(strengths, 1, out=strengths), out=strengths)
        strengths += is_liked
        liked = heard
        if not is_liked.all():
            liked = heard.copy()
            liked.eliminate_zeros()
        listeners = np.bincount(liked.indices, minlength=len(items))
        popular = np.argsort(-listeners, kind="stable").astype(np.int32)
        return cls(users, items, heard, liked, listeners, popular, np.argsort(popular).astype(np.int32))

    def like_any(self, users: np.ndarray) -> np.ndarray:
        starts = self.liked.indptr
        return (users != ABSENT) & (starts[users + 1] > starts[users])

    def mean_vectors(self, item_vectors: np.ndarray) -> np.ndarray:
        """For each user, the mean of the vectors of the liked items."""
        return row_means(self.liked, item_vectors)


def liked_rows(train_df: pd.DataFrame) -> np.ndarray:
    """Mark the rows that a model learns as likes: all but those of no relevance, or with a negative weight."""
    columns = Columns.of(train_df.columns)
    liked = np.ones(len(train_df), dtype=bool)
    if columns.relevance:
        liked &= train_df[columns.relevance].to_numpy(dtype=float, na_value=0) > 0
    if columns.weight and not columns.totals:
        liked &= train_df[columns.weight].to_numpy(dtype=np.float32, na_value=1) >= 0
    return liked


def _coded(column: pd.Series) -> tuple[Ids, np.ndarray]:
    # pandas may hold text in Arrow, from where `to_numpy` would make an object for each row.
    values = column.array if isinstance(column.dtype, pd.StringDtype) else column.to_numpy()
    if values.dtype.kind == "i" and values.min() >= 0 and values.max() < 4 * len(values):
        present = np.zeros(int(values.max()) + 1, dtype=bool)  # twice as quick as hashing
        present[values] = True
        ids = Ids(np.flatnonzero(present).astype(values.dtype))
        table = np.empty(len(present), dtype=np.int32)
        table[ids.values] = np.arange(len(ids))
        return ids, table.take(values)
    codes, distinct = pd.factorize(values)
    if codes.min() < 0:
        raise InputError(f"The train frame has rows with no {column.name}. Drop them.")
    order = np.argsort(distinct := np.asarray(distinct))
    return Ids(distinct[order]), np.argsort(order).astype(np.int32).take(codes)


def row_means(matrix: "csr_matrix", vectors: np.ndarray) -> np.ndarray:
    """For each row, the mean of the vectors of its columns."""
    counts = np.maximum(np.diff(matrix.indptr), 1).astype(np.float32)
    return (matrix.sign() @ vectors) / counts[:, None]


def rows_of(matrix: "csr_matrix", users: np.ndarray) -> "csr_matrix":
    """A row for each user, which is empty for a cold one."""
    known = users != ABSENT
    rows = matrix[users[known]]
    starts = rows.indptr[np.append(0, np.cumsum(known))]
    return type(rows)((rows.data, rows.indices, starts), shape=(len(users), rows.shape[1]))


def strongest(matrix: "csr_matrix", n: int, tie_ranks: np.ndarray | None = None) -> "csr_matrix":
    """The n largest stored cells of each row, stored largest first. Ties go to the lower rank, else column."""
    starts, columns, values = _best_cells(*_stored_shortlist(matrix, n), n, tie_ranks)
    return type(matrix)((values, columns, starts), shape=matrix.shape)


def _stored_shortlist(matrix: "csr_matrix", n: int) -> Cells:
    """Some cells, among them the n largest of each row and all that tie with those.

    The n-th largest of many groups' maxima is a floor under the n-th largest cell, and costs one quick pass.
    """
    starts, lengths, groups = matrix.indptr, np.diff(matrix.indptr), _SLACK * n
    long = np.flatnonzero(lengths > groups)
    if not len(long):
        return starts, matrix.indices, matrix.data
    edges = starts[long, None] + lengths[long, None] * np.arange(groups + 1) // groups
    maxima = np.maximum.reduceat(matrix.data[: edges[-1, -1]], edges.ravel()[:-1])
    floors = np.full(len(lengths), matrix.data.min())
    floors[long] = np.partition(np.append(maxima, 0).reshape(len(long), -1)[:, :-1], -n, axis=1)[:, -n]
    kept = np.flatnonzero(matrix.data >= np.repeat(floors, lengths))
    return np.searchsorted(kept, starts), matrix.indices[kept], matrix.data[kept]


def _dense_shortlist(scores: np.ndarray, n: int) -> Cells:
    """As `_stored_shortlist`, without -inf. Only the groups that reach the floor are read again."""
    size, width = scores.shape
    depth = max(1, math.isqrt(width // (_SLACK * n)))  # balances the partition against the second reading
    groups, rest = divmod(width, depth)
    maxima = scores[:, : width - rest].reshape(size, depth, groups).max(axis=1)
    np.maximum(maxima[:, :rest], scores[:, width - rest :], out=maxima[:, :rest])
    best = np.partition(maxima, place := max(groups - n, 0), axis=1)[:, place:]
    if np.isnan(best).any():  # NaN counts as the largest
        raise FloatingPointError("Some scores are NaN. If training diverged, lower the learning rate.")
    floors = np.maximum(best[:, 0], np.finfo(scores.dtype).min)
    rows, reached = np.divmod(np.flatnonzero(maxima >= floors[:, None]), groups)
    cells = (rows * width + reached)[:, None] + groups * np.arange(depth + 1)
    values = scores.take(cells, mode="clip")
    values[reached >= rest, -1] = -np.inf  # only the first groups have one more
    kept = np.flatnonzero(values >= floors[rows, None])
    cells = cells.take(kept)
    return np.searchsorted(cells, np.arange(size + 1) * width), cells % width, values.take(kept)


def _best_cells(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, n: int, tie_ranks: np.ndarray | None
) -> Cells:
    """The n largest of each row of a shortlist, in order."""
    ranks, lengths = columns if tie_ranks is None else tie_ranks[columns], np.diff(starts)
    cells, long = np.arange(len(values)), np.flatnonzero(lengths > _SLACK * n)
    if len(long):  # with many ties, they would widen the table below
        kept = np.ones(len(values), dtype=bool)
        for row in (slice(starts[it], starts[it + 1]) for it in long):
            kept[row] = largest(values[row], ranks[row], n)
        cells, lengths[long] = cells[kept], n
    # Sorting each row of a table by one key is many times as quick as sorting all cells by three.
    filled = np.arange(lengths.max(initial=0)) < lengths[:, None]
    keys = np.full(filled.shape, np.inf, dtype=np.result_type(values.dtype, np.float32))
    keys[filled] = -values[cells]
    order = np.argsort(keys, axis=1)
    firsts = np.sort(keys, axis=1)[:, : n + 1]
    tied = ((firsts[:, 1:] == firsts[:, :-1]) & filled[:, : n + 1][:, 1:]).any(axis=1)
    offsets = (np.cumsum(lengths) - lengths)[:, None]
    if tied.any():
        places = cells.take(offsets[tied] + np.arange(filled.shape[1]), mode="clip")
        order[tied] = np.lexsort((ranks[places], keys[tied]))
    best = cells[(offsets + order[:, :n])[filled[:, :n]]]
    return np.append(0, np.cumsum(np.minimum(lengths, n))), columns[best], values[best]


def largest(values: np.ndarray, tie_ranks: np.ndarray, n: int) -> np.ndarray:
    """Marks n of at least as many values. Ties go to the lower of the distinct ranks."""
    floor = np.partition(values, -n)[-n]
    marks, tied = values > floor, np.flatnonzero(values == floor)
    room = n - np.count_nonzero(marks)
    marks[tied[np.argpartition(tie_ranks[tied], room - 1)[:room]]] = True
    return marks


def best_stored(scores: "csr_matrix", heard: "csr_matrix", tie_ranks: np.ndarray, k: int) -> np.ndarray:
    """As `best_unheard`, among the items whose score is above 0."""
    bars = np.full(heard.nnz, -np.inf, dtype=scores.dtype)
    scores = scores + type(heard)(
        (bars, heard.indices, heard.indptr), shape=heard.shape
    )  # a sum has no zeros
    starts, items, values = _stored_shortlist(scores, k)
    kept = np.flatnonzero(values > 0)
    starts, items, _ = _best_cells(np.searchsorted(kept, starts), items[kept], values[kept], k, tie_ranks)
    return _padded(starts, items, k)


def best_unheard(scores: np.ndarray, heard: "csr_matrix", tie_ranks: np.ndarray, k: int) -> np.ndarray:
    """The k best items of each row, ties going to the lower rank. Overwrites the heard items' scores."""
    scores[owners_of(heard.indptr), heard.indices] = -np.inf
    starts, items, _ = _best_cells(*_dense_shortlist(scores, k), k, tie_ranks)
    return _padded(starts, items, k)


def popular_unheard(heard: "csr_matrix", history: History, k: int) -> np.ndarray:
    users, width = heard.shape[0], len(history.popular)
    rows, ranks = owners_of(heard.indptr), history.popular_rank.take(heard.indices)
    for _ in range(3):  # a list ends within k places and its heard items, and those further down do not count
        width = min(width, k + int(np.bincount(rows, minlength=1).max()))
        near = np.flatnonzero(ranks < width)
        rows, ranks = rows[near], ranks[near]
    is_heard = np.zeros((users, width), dtype=bool)
    is_heard[rows, ranks] = True
    places = np.argsort(is_heard, axis=1, kind="stable")[:, :k]
    lists = np.full((users, k), PAD, dtype=np.int32)
    lists[:, :width] = np.where(np.take_along_axis(is_heard, places, axis=1), PAD, history.popular[places])
    return lists


def made_up(
    lists: np.ndarray, heard: "csr_matrix", history: History, fill: np.ndarray | None = None
) -> np.ndarray:
    """As `completed`, in place, for `lists` whose only fault can be gaps."""
    short = (lists == PAD).any(axis=1)
    if short.any():
        fill = None if fill is None else fill[short]
        lists[short] = completed(lists[short], heard[short], history, lists.shape[1], fill)
    return lists


def completed(
    lists: np.ndarray, heard: "csr_matrix", history: History, k: int, fill: np.ndarray | None = None
) -> np.ndarray:
    """`lists` without heard or repeated items, and made up to k from `fill`, or else with popular ones."""
    picks = np.hstack([lists, popular_unheard(heard, history, k) if fill is None else fill])
    rows, places = np.nonzero(picks != PAD)
    items, size = picks[rows, places], np.int64(heard.shape[1])
    # Heard pairs come first, so a pick is kept only if it is the first of its pair.
    pairs = np.concatenate([owners_of(heard.indptr) * size + heard.indices, rows * size + items])
    kept = np.sort(np.unique(pairs, return_index=True)[1])[heard.nnz :] - heard.nnz
    return _padded(np.searchsorted(rows[kept], np.arange(len(lists) + 1)), items[kept], k)


def _padded(starts: np.ndarray, items: np.ndarray, k: int) -> np.ndarray:
    """The first k `items` of each row."""
    return np.where(
        np.arange(k) < np.diff(starts)[:, None],
        np.append(items, [PAD]).take(starts[:-1, None] + np.arange(k), mode="clip"),
        PAD,
    ).astype(np.int32)
