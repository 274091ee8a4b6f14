"""How near a list comes to the held-out item, and how varied it is, by item vectors."""

import numpy as np

from evalrs.data.vectors import NO_VECTOR, ItemVectors
from evalrs.metrics.outcomes import Outcomes

DIVERSITY_PICKS = 20
SPREAD_WEIGHT, BIAS_WEIGHT = 0.3, 0.7
LOWEST_DIVERSITY = -2 * BIAS_WEIGHT

_BLOCK_FLOATS = 1 << 19


def first_pick_cosine(
    vectors: ItemVectors, lists: np.ndarray, targets: np.ndarray, outcomes: Outcomes
) -> np.ndarray:
    """For each user, the cosine of the first pick and the target (the mean, over several targets).

    A first pick without a vector scores −1. A user with no target that has a vector gets NaN.
    """
    picks, wanted = vectors.rows_of(lists[:, 0])[outcomes.owners], vectors.rows_of(targets)
    cosines = np.where(picks == NO_VECTOR, -1.0, _cosine(vectors.matrix[picks], vectors.matrix[wanted]))
    return outcomes.mean_by_user(np.where(wanted == NO_VECTOR, np.nan, cosines))


def latent_diversity(
    vectors: ItemVectors, lists: np.ndarray, targets: np.ndarray, outcomes: Outcomes
) -> np.ndarray:
    """For each user, 0.3 × the picks' mean cosine distance to c − 0.7 × the target's cosine distance to c.

    c is the mean vector of those of the first 20 picks that have one. With none, the value is the lowest
    possible, −1.4. A user with no target that has a vector gets NaN.
    """
    rows = vectors.rows_of(lists[:, :DIVERSITY_PICKS])
    centres, spread = _centres_and_spread(vectors.matrix, rows)
    wanted = vectors.rows_of(targets)
    distance = 1 - _cosine(centres[outcomes.owners], vectors.matrix[wanted])
    bias = outcomes.mean_by_user(np.where(wanted == NO_VECTOR, np.nan, distance))
    no_vectors = (rows == NO_VECTOR).all(axis=1) & ~np.isnan(bias)
    return np.where(no_vectors, LOWEST_DIVERSITY, SPREAD_WEIGHT * spread - BIAS_WEIGHT * bias)


def count_missing_vectors(vectors: ItemVectors, lists: np.ndarray, targets: np.ndarray) -> dict[str, int]:
    picks = lists[:, :DIVERSITY_PICKS]
    without = vectors.rows_of(picks) == NO_VECTOR
    return {
        "picks_without_vector": int((without & (picks >= 0)).sum()),
        "first_picks_without_vector": int(without[:, 0].sum()),
        "lists_without_vector": int(without.all(axis=1).sum()),
        "targets_without_vector": int((vectors.rows_of(targets) == NO_VECTOR).sum()),
    }


def _centres_and_spread(matrix: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centres = np.empty((len(rows), matrix.shape[1]), dtype=np.float32)
    spread = np.empty(len(rows))
    step = max(1, _BLOCK_FLOATS // (rows.shape[1] * matrix.shape[1]))
    for start in range(0, len(rows), step):
        block = slice(start, start + step)
        present = rows[block] != NO_VECTOR
        picks = matrix.take(rows[block], axis=0)
        picks[~present] = 0
        centres[block] = np.einsum("upd->ud", picks)  # a sum points the same way as a mean
        distances = 1 - _cosine(picks, centres[block, None, :])
        spread[block] = (distances * present).sum(axis=1) / np.maximum(present.sum(axis=1), 1)
    return centres, spread


def _cosine(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Along the last axis; 0 where a vector has no length."""

    def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.einsum("...d,...d->...", a, b).astype(np.float64)

    lengths = np.sqrt(dot(first, first) * dot(second, second))
    return np.clip(dot(first, second) / np.where(lengths > 0, lengths, 1), -1, 1)
