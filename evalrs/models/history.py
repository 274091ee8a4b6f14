"""A train frame as a sparse matrix of users by items, and from a batch of scores to lists of unseen items."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from pandas.api.types import infer_dtype

from evalrs.data.codes import ABSENT, Ids, ranges
from evalrs.data.tables import USER, Columns
from evalrs.errors import InputError
from evalrs.lists.outcomes import PAD, owners_of

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

Cells = tuple[np.ndarray, np.ndarray, np.ndarray]  # where each row starts, and the columns and values

_SLACK = 4  # the least groups in a dense row, for each cell that is wanted


@dataclass(frozen=True, eq=False)
class History:
    """Rows and columns are codes: positions in `users` and `items`, which are sorted by id.

    A pair's strength is 1 + ln(its total weight), and at least 1; with no weight column each row weighs 1.
    A pair that has no row among `liked_rows` is seen but not liked.
    """

    users: Ids
    items: Ids
    seen: "csr_matrix"  # the strength of every pair, with a stored 0 for those not liked
    liked: "csr_matrix"  # the same without the zeros
    listeners: np.ndarray  # how many users like each item
    popular: np.ndarray  # the items, most listeners first
    popular_rank: np.ndarray  # each item's position in `popular`

    @classmethod
    def of(cls, train_df: pd.DataFrame, extra_items: ArrayLike = ()) -> "History":
        """Code a train frame. Each of `extra_items` gets a column too, which is empty if it has no rows."""
        from scipy.sparse import csr_matrix

        columns = Columns.of(train_df.columns)
        if train_df.empty:
            raise InputError("The train frame has no rows.")
        (users, rows) = _coded(train_df[USER])
        (items, cells) = _coded(train_df[columns.item])
        if np.size(extra_items):
            in_train = items.values
            items = _widened(items, extra_items)
            cells = items.codes(in_train).take(cells)
        weights = np.ones(len(train_df), dtype=np.float32)
        if columns.weight:
            np.fmax(train_df[columns.weight].to_numpy(dtype=np.float32, na_value=1), 1e-9, out=weights)
        weights *= liked_rows(train_df)
        seen = csr_matrix((weights, (rows, cells)), shape=(len(users), len(items)))
        is_liked = seen.data > 0
        strengths = seen.data
        np.log(np.maximum(strengths, 1, out=strengths), out=strengths)
        strengths += is_liked
        liked = seen
        if not is_liked.all():
            liked = seen.copy()
            liked.eliminate_zeros()
        listeners = np.bincount(liked.indices, minlength=len(items))
        popular = np.argsort(-listeners, kind="stable").astype(np.int32)
        return cls(users, items, seen, liked, listeners, popular, np.argsort(popular).astype(np.int32))

    @property
    def mean_length(self) -> float:
        """How many items a user likes, on average."""
        return self.liked.nnz / self.liked.shape[0]

    @cached_property
    def padded_ids(self) -> np.ndarray:
        """The id of each item code, and last what pads a list: -1, or None if that could be an id."""
        ids = self.items.values
        if ids.dtype.kind == "i" and PAD not in ids:
            return np.append(ids, ids.dtype.type(PAD))
        return np.append(ids.astype(object), np.array([None]))

    def like_any(self, users: np.ndarray) -> np.ndarray:
        starts = self.liked.indptr
        return (users != ABSENT) & (starts[users + 1] > starts[users])

    def mean_vectors(self, item_vectors: np.ndarray) -> np.ndarray:
        """Return each user's mean of the vectors of the liked items."""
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


def _widened(items: Ids, extra_items: ArrayLike) -> Ids:
    """Return the ids of both, which must be of one kind."""
    extra = np.asarray(extra_items, dtype=object)
    kind = infer_dtype(items.values)
    extra_kind = infer_dtype(extra, skipna=False)
    if extra.ndim != 1 or extra_kind != kind:
        raise InputError(
            f"The train frame's item ids are of the type {kind}, but the model's extra items are {extra_kind}. "
            "Give a flat list of ids of the same type, with none missing."
        )
    if items.are_integers:  # an extra id may need more bits
        wide = np.uint64 if items.values.dtype == np.uint64 else np.int64
        return Ids.of(items.values.astype(wide), extra.astype(wide))
    return Ids.of(items.values, extra)


def row_means(matrix: "csr_matrix", vectors: np.ndarray) -> np.ndarray:
    """Return each row's mean of the vectors of its columns."""
    counts = np.maximum(np.diff(matrix.indptr), 1).astype(np.float32)
    return (matrix.sign() @ vectors) / counts[:, None]


def rows_of(matrix: "csr_matrix", users: np.ndarray) -> "csr_matrix":
    """A row for each user, which is empty for a cold one."""
    known = users != ABSENT
    if not known.any():
        starts = np.zeros(len(users) + 1, dtype=matrix.indptr.dtype)
        empty = (np.empty(0, matrix.dtype), np.empty(0, matrix.indices.dtype), starts)
        return type(matrix)(empty, shape=(len(users), matrix.shape[1]))
    rows = matrix[users[known]]
    if known.all():
        return rows
    starts = rows.indptr[np.append(0, np.cumsum(known))]
    return type(rows)((rows.data, rows.indices, starts), shape=(len(users), rows.shape[1]))


def strongest(matrix: "csr_matrix", n: int, tie_ranks: np.ndarray | None = None) -> "csr_matrix":
    """Keep the n largest stored cells of each row. Ties go to the lower rank, else to the lower column."""
    starts, columns, values = largest_cells(matrix.indptr, matrix.indices, matrix.data, n, tie_ranks)
    return type(matrix)((values, columns, starts), shape=matrix.shape)


def largest_cells(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, n: int, tie_ranks: np.ndarray | None
) -> Cells:
    """Keep the n largest cells of each row, in the order in which they are stored."""
    lengths = np.diff(starts)
    if lengths.max(initial=0) <= n:
        return starts, columns, values
    floors = _nth_largest(starts, values, n)
    cells = np.flatnonzero(values >= np.repeat(floors, lengths))
    starts = np.searchsorted(cells, starts)
    lengths = np.diff(starts)
    surplus = np.maximum(lengths - n, 0)
    if surplus.any():  # of the cells that tie with the n-th largest, those with the highest ranks go
        tied = np.flatnonzero(values.take(cells) == np.repeat(floors, lengths))
        tied_starts = np.searchsorted(tied, starts)
        tied_columns = columns.take(cells.take(tied))
        ranks = tied_columns if tie_ranks is None else tie_ranks.take(tied_columns)
        by_rank = np.argsort((owners_of(tied_starts) << 32) + ranks)
        cells = np.delete(cells, tied[by_rank[ranges(tied_starts[1:] - surplus, surplus)]])
        starts = np.append(0, np.cumsum(lengths - surplus))
    return starts, columns.take(cells), values.take(cells)


def _nth_largest(starts: np.ndarray, values: np.ndarray, n: int) -> np.ndarray:
    """Return the n-th largest value of each row that has more than n, and -inf for the other rows."""
    lengths = np.diff(starts)
    floors = np.full(len(lengths), -np.inf, dtype=np.result_type(values.dtype, np.float32))
    # Rows of about one length share a table, so that one long row cannot widen all the others.
    size_classes = np.where(lengths > n, np.frexp(lengths)[1], 0)
    padded = np.concatenate([values, np.zeros(lengths.max(), dtype=floors.dtype)], dtype=floors.dtype)
    for size_class in np.unique(size_classes[size_classes > 0]):
        rows = np.flatnonzero(size_classes == size_class)
        table = _table(padded, starts[rows], lengths[rows], -np.inf)
        table.partition(-n, axis=1)
        floors[rows] = table[:, -n]
    return floors


def _table(padded: np.ndarray, starts: np.ndarray, lengths: np.ndarray, filler: float) -> np.ndarray:
    """Copy stretches of an array into the rows of a table. The array must reach one row past the last start."""
    width = lengths.max()
    table = sliding_window_view(padded, width)[starts]
    np.copyto(table, filler, where=np.arange(width, dtype=np.int32) >= lengths.astype(np.int32)[:, None])
    return table


def dense_shortlist(scores: np.ndarray, n: int, least: float | None = None) -> Cells:
    """Return some cells, among them the n largest of each row and all that tie with those.

    None is -inf, or below `least`. The n-th largest of many groups' maxima is a floor under the n-th largest
    cell, and costs one quick pass. Only the groups that reach the floor are read again.
    """
    size, width = scores.shape
    depth = max(1, math.isqrt(width // (_SLACK * n)))  # balances the partition against the second reading
    groups, rest = divmod(width, depth)
    maxima = scores[:, : width - rest].reshape(size, depth, groups).max(axis=1)
    np.maximum(maxima[:, :rest], scores[:, width - rest :], out=maxima[:, :rest])
    best = np.partition(maxima, place := max(groups - n, 0), axis=1)[:, place:]
    if np.isnan(best).any():  # NaN counts as the largest
        raise FloatingPointError("Some scores are NaN. If training diverged, lower the learning rate.")
    floors = np.maximum(best[:, 0], np.finfo(scores.dtype).min if least is None else least)
    rows, reached = np.divmod(np.flatnonzero(maxima >= floors[:, None]), groups)
    cells = (rows * width + reached)[:, None] + groups * np.arange(depth + 1)
    values = scores.take(cells, mode="clip")
    values[reached >= rest, -1] = -np.inf  # only the first groups have one more
    kept = np.flatnonzero(values >= floors[rows, None])
    cells = cells.take(kept)
    return np.searchsorted(cells, np.arange(size + 1) * width), cells % width, values.take(kept)


def in_order(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, k: int, tie_ranks: np.ndarray
) -> np.ndarray:
    """Return the columns of each row's k largest cells, largest first, and padded. Ties go to the lower rank."""
    if np.diff(starts).max(initial=0) > 2 * k:
        starts, columns, values = largest_cells(starts, columns, values, k, tie_ranks)
    lengths = np.diff(starts)
    lists = np.full((len(lengths), k), PAD, dtype=np.int32)
    if not len(values):
        return lists
    # Sorting each row of a table by one key is many times as quick as sorting all cells by three.
    padded = np.concatenate([-values, np.zeros(lengths.max(), dtype=np.float32)])
    keys = _table(padded, starts[:-1], lengths, np.inf)
    order = np.argsort(keys, axis=1)
    keys.sort(axis=1)
    order += starts[:-1, None]
    ordered = columns.take(order, mode="clip")
    is_step = keys[:, 1:] != keys[:, :-1]
    tied = np.flatnonzero((~is_step & (keys[:, 1:] < np.inf))[:, :k].any(axis=1))
    if len(tied):
        levels = np.zeros((len(tied), keys.shape[1]), dtype=np.int64)
        np.cumsum(is_step[tied], axis=1, out=levels[:, 1:])
        by_rank = np.argsort((levels << 32) + tie_ranks.take(ordered[tied]), axis=1)
        ordered[tied] = np.take_along_axis(ordered[tied], by_rank, axis=1)
    np.copyto(lists[:, : keys.shape[1]], ordered[:, :k], where=keys[:, :k] < np.inf, casting="same_kind")
    return lists


def without(scores: "csr_matrix", barred: "csr_matrix") -> "csr_matrix":
    """Return the cells of `scores` that are above 0, other than those that `barred` stores. It may change `scores`."""
    if barred.nnz or not scores.has_canonical_format:
        bars = np.full(barred.nnz, -np.inf, dtype=scores.dtype)
        scores = scores + type(barred)((bars, barred.indices, barred.indptr), shape=barred.shape)
    np.maximum(scores.data, 0, out=scores.data)
    scores.eliminate_zeros()
    return scores


def best_stored(scores: "csr_matrix", seen: "csr_matrix", tie_ranks: np.ndarray, k: int) -> np.ndarray:
    """Return the best unseen items, as `best_unseen` does, among those whose score is above 0."""
    scores = without(scores, seen)
    return in_order(scores.indptr, scores.indices, scores.data, k, tie_ranks)


def best_unseen(scores: np.ndarray, seen: "csr_matrix", tie_ranks: np.ndarray, k: int) -> np.ndarray:
    """The k best items of each row, ties going to the lower rank. Overwrites the seen items' scores."""
    scores[owners_of(seen.indptr), seen.indices] = -np.inf
    return in_order(*dense_shortlist(scores, k), k, tie_ranks)


def popular_unseen(seen: "csr_matrix", history: History, k: int) -> np.ndarray:
    """Return each user's k most popular items among those not seen."""
    users = seen.shape[0]
    width = len(history.popular)
    rows = owners_of(seen.indptr)
    ranks = history.popular_rank.take(seen.indices)
    if not len(ranks):
        lists = np.full((users, k), PAD, dtype=np.int32)
        lists[:, :width] = history.popular[:k]
        return lists
    for _ in range(3):  # a list ends within k places and its seen items, and those further down do not count
        width = min(width, k + int(np.bincount(rows, minlength=1).max()))
        near = np.flatnonzero(ranks < width)
        rows = rows[near]
        ranks = ranks[near]
    is_seen = np.zeros((users, width), dtype=bool)
    is_seen[rows, ranks] = True
    places = np.argsort(is_seen, axis=1, kind="stable")[:, :k]
    lists = np.full((users, k), PAD, dtype=np.int32)
    lists[:, :width] = np.where(np.take_along_axis(is_seen, places, axis=1), PAD, history.popular[places])
    return lists


def made_up(
    lists: np.ndarray, seen: "csr_matrix", history: History, fill: np.ndarray | None = None
) -> np.ndarray:
    """Fill the gaps of `lists` in place, as `completed` does for lists that may have other faults."""
    short = (lists == PAD).any(axis=1)
    if short.all():
        lists[:] = completed(lists, seen, history, lists.shape[1], fill)
    elif short.any():
        fill = None if fill is None else fill[short]
        lists[short] = completed(lists[short], seen[short], history, lists.shape[1], fill)
    return lists


def completed(
    lists: np.ndarray, seen: "csr_matrix", history: History, k: int, fill: np.ndarray | None = None
) -> np.ndarray:
    """Return `lists` without seen or repeated items, filled up to k from `fill` or else with popular ones."""
    recommended = np.hstack([lists, popular_unseen(seen, history, k) if fill is None else fill])
    rows, places = np.nonzero(recommended != PAD)
    items = recommended[rows, places]
    size = np.int64(seen.shape[1])
    # Seen pairs come first, so a recommendation is kept only if it is the first of its pair.
    pairs = np.concatenate([owners_of(seen.indptr) * size + seen.indices, rows * size + items])
    kept = np.sort(np.unique(pairs, return_index=True)[1])[seen.nnz :] - seen.nnz
    return _padded(np.searchsorted(rows[kept], np.arange(len(lists) + 1)), items[kept], k)


def _padded(starts: np.ndarray, items: np.ndarray, k: int) -> np.ndarray:
    """The first k `items` of each row."""
    return np.where(
        np.arange(k) < np.diff(starts)[:, None],
        np.append(items, [PAD]).take(starts[:-1, None] + np.arange(k), mode="clip"),
        PAD,
    ).astype(np.int32)
