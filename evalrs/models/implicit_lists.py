"""Quicker ways to the lists that an `implicit` model's `recommend` gives, ties included."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from evalrs.lists.outcomes import PAD, owners_of
from evalrs.models.history import best_unseen

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

Listed = tuple[np.ndarray, np.ndarray]  # n items for each user, and their scores

PARTS = 4  # of a batch, in `by_factors`
_SCORES_IN_ONE_PART = 2**20
_PROBED = 10  # one item in so many
_LEAST_PROBED = 30  # items for each recommendation; with fewer the floor is too low to pay for itself
_DEPTH = 4  # probed items in a group, whose best stands for them all
_ALIKE = 0.8  # if most items have this share of the greatest length, too few are passed over
_TINY = 1e-12  # the square of a shorter length is inexact in float32
_ROUNDING = 1e-3  # far more than that of a product in float32


def way_of(model: Any) -> Callable[[Any, np.ndarray, "csr_matrix", int], Listed]:
    from implicit.cpu.matrix_factorization_base import MatrixFactorizationBase
    from implicit.nearest_neighbours import ItemItemRecommender

    ways = {MatrixFactorizationBase.recommend: by_factors, ItemItemRecommender.recommend: by_neighbours}
    return ways.get(getattr(model.recommend, "__func__", None), recommended)


def recommended(model: Any, users: np.ndarray, seen: "csr_matrix", n: int) -> Listed:
    return model.recommend(users, seen.astype(np.float64) if hasattr(model, "similarity") else seen, N=n)


def by_neighbours(model: Any, users: np.ndarray, seen: "csr_matrix", n: int) -> Listed:
    """implicit's sparse scorer, without the matrix that `recommend` builds for each user."""
    items = np.full((len(users), n), PAD)
    scores = np.zeros((len(users), n))
    strengths = seen.data.astype(np.float64)
    for row in range(len(users)):
        found, values = model.scorer.recommend(seen.indptr[row : row + 2], seen.indices, strengths, K=n)
        items[row, : len(found)] = found
        scores[row, : len(found)] = values
    return items, scores


def by_factors(model: Any, users: np.ndarray, seen: "csr_matrix", n: int) -> Listed:
    """Return each user's n best unseen items by the model's factors. No product exceeds that of the two lengths, so
    items whose vectors are too short are never scored.
    """
    vectors = model.user_factors[users]
    item_vectors = model.item_factors
    lengths = _lengths(item_vectors)
    needed = _least_lengths(vectors, item_vectors, lengths, seen, n)
    items = np.empty((len(users), n), dtype=np.int32)
    scores = np.empty((len(users), n), dtype=vectors.dtype)
    parts = min(PARTS, -(-len(users) * len(lengths) // _SCORES_IN_ONE_PART))
    for rows in filter(len, np.array_split(np.argsort(needed, kind="stable"), parts)):
        kept = np.flatnonzero(lengths >= needed[rows[0]])
        if 4 * len(kept) > 3 * len(lengths):  # copying them out would cost more than it saves
            items[rows], scores[rows] = _best(vectors[rows] @ item_vectors.T, seen[rows], n)
        else:
            places, scores[rows] = _best(vectors[rows] @ item_vectors[kept].T, seen[rows][:, kept], n)
            items[rows] = kept[places]
    return items, scores


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def _least_lengths(
    vectors: np.ndarray, item_vectors: np.ndarray, lengths: np.ndarray, seen: "csr_matrix", n: int
) -> np.ndarray:
    """Return, for each user, the length that an item needs to score as well as n unseen ones among the longest."""
    probed = len(lengths) // _PROBED // _DEPTH * _DEPTH
    if probed < _LEAST_PROBED * n or lengths.max() <= max(_TINY, np.median(lengths[::_PROBED]) / _ALIKE):
        return np.zeros(len(vectors))
    longest = np.argpartition(lengths, -probed)[-probed:]
    scores = vectors @ item_vectors[longest].T
    seen = seen[:, longest]
    scores[owners_of(seen.indptr), seen.indices] = -np.inf
    floors = np.partition(scores.reshape(len(scores), _DEPTH, -1).max(axis=1), -n, axis=1)[:, -n]
    own = _lengths(vectors)
    return np.divide(floors, own, out=np.zeros_like(own), where=own > _TINY) - _ROUNDING * lengths.max()


def _best(scores: np.ndarray, seen: "csr_matrix", n: int) -> Listed:
    """implicit's ties go to the higher code, among the first n items that are as good as its last recommendation."""
    items = best_unseen(scores, seen, np.arange(0, -scores.shape[1], -1), n + 1)
    found = np.where(items == PAD, np.nan, np.take_along_axis(scores, items, axis=1))
    for row in np.flatnonzero(found[:, n - 1] == found[:, n]):
        last = found[row, n]
        first = np.flatnonzero(scores[row] >= last)[:n]
        places = np.flatnonzero(found[row, :n] == last)
        items[row, places] = first[scores[row, first] == last][::-1][: len(places)]
    return items[:, :n], found[:, :n]
