"""From a batch of scores to lists of item codes."""

from typing import TYPE_CHECKING

import numpy as np

from evalrs.models.history import History, rows_of

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

PAD = -1


def best_unheard(scores: np.ndarray, heard: "csr_matrix", history: History, k: int) -> np.ndarray:
    """The k best items of each row, ties going to the more popular. Overwrites the heard items' scores."""
    scores[rows_of(heard), heard.indices] = -np.inf
    # The k-th best of many groups' maxima is a floor under the k-th best score, and costs one quick pass.
    groups = min(scores.shape[1], 16 * k)
    whole = scores.shape[1] // groups * groups
    maxima = scores[:, :whole].reshape(len(scores), -1, groups).max(axis=1)
    if np.isnan(maxima).any() or np.isnan(scores[:, whole:]).any():
        raise FloatingPointError("Some scores are NaN. If training diverged, lower the learning rate.")
    place = max(groups - k, 0)
    floor = np.maximum(np.partition(maxima, place, axis=1)[:, place], np.finfo(scores.dtype).min)
    rows, items = np.divmod(np.flatnonzero(scores >= floor[:, None]), scores.shape[1])
    order = np.lexsort((history.popular_rank[items], -scores[rows, items], rows))
    return _first_of_each(rows[order], items[order], len(scores), k)


def popular_unheard(heard: "csr_matrix", history: History, k: int) -> np.ndarray:
    users = heard.shape[0]
    width = min(len(history.popular), k + int(np.diff(heard.indptr).max()))
    is_heard = np.zeros((users, width), dtype=bool)
    ranks = history.popular_rank.take(heard.indices)
    near = np.flatnonzero(ranks < width)
    is_heard[np.searchsorted(heard.indptr, near, side="right") - 1, ranks[near]] = True
    places = np.argsort(is_heard, axis=1, kind="stable")[:, :k]
    lists = np.full((users, k), PAD, dtype=np.int32)
    lists[:, :width] = np.where(np.take_along_axis(is_heard, places, axis=1), PAD, history.popular[places])
    return lists


def completed(lists: np.ndarray, heard: "csr_matrix", history: History, k: int) -> np.ndarray:
    """`lists` without heard or repeated items, and made up to k with popular ones."""
    picks = np.hstack([lists, popular_unheard(heard, history, k)])
    rows, places = np.nonzero(picks != PAD)
    items, size = picks[rows, places], np.int64(heard.shape[1])
    # Heard pairs come first, so a pick is kept only if it is the first of its pair.
    pairs = np.concatenate([rows_of(heard).astype(np.int64) * size + heard.indices, rows * size + items])
    kept = np.sort(np.unique(pairs, return_index=True)[1])[heard.nnz :] - heard.nnz
    return _first_of_each(rows[kept], items[kept], len(lists), k)


def _first_of_each(rows: np.ndarray, items: np.ndarray, size: int, k: int) -> np.ndarray:
    """The first k of `items` in each of the ascending `rows`."""
    places = np.arange(len(rows)) - np.searchsorted(rows, np.arange(size))[rows]
    lists = np.full((size, k), PAD, dtype=np.int32)
    kept = places < k
    lists[rows[kept], places[kept]] = items[kept]
    return lists
