"""Which items a model's lists expose and how evenly, and whole lists by item vectors."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from evalrs.data.codes import totals
from evalrs.data.tables import NO_VECTOR, ItemVectors
from evalrs.lists.outcomes import PAD, Outcomes, owners_of
from evalrs.metrics.measures import Pooled, jackknifed, ratio

HEAD_SHARE = 0.2

# Good and Toulmin's series f1 − f2 + f3 − ..., with term i damped by P(Binomial(4, 2/3) ≥ i).
_SERIES = np.array([80, -72, 48, -16]) / 81

_BLOCK_FLOATS = 1 << 19


def distinct_items(lists: np.ndarray, k: int) -> np.ndarray:
    """The first k places of each list, with `PAD` wherever an item comes again."""
    recommended = lists[:, :k]
    order = np.argsort(recommended, axis=1, kind="stable")
    ordered = np.take_along_axis(recommended, order, axis=1)
    ordered[:, 1:][ordered[:, 1:] == ordered[:, :-1]] = PAD
    distinct = np.empty_like(ordered)
    np.put_along_axis(distinct, order, ordered, axis=1)
    return distinct


def as_matrix(recommended: np.ndarray, n_items: int) -> sparse.csr_matrix:
    """Lists by items, true for each recommendation in the catalogue."""
    known = in_catalogue(recommended, n_items)
    starts = np.concatenate([[0], np.cumsum(known.sum(axis=1))])
    return sparse.csr_matrix(
        (np.ones(starts[-1], bool), recommended[known], starts), shape=(len(recommended), n_items)
    )


def coverage(recommended: np.ndarray, n_items: int, units: np.ndarray | None = None) -> Pooled:
    """The share of the catalogue that is in at least one list.

    `units` numbers the user or session of each list. An item that only one of them gets is lost with it, however many
    of its lists have the item.
    """
    theirs = as_matrix(recommended, n_items) if units is None else _by_unit(recommended, n_items, units, bool)
    exposure = totals(theirs.indices, n_items)
    only_theirs = theirs @ (exposure == 1).astype(np.int32)
    covered = np.count_nonzero(exposure)
    plain = jackknifed(covered / n_items, (covered - only_theirs) / n_items)
    # The jackknife takes each item seen once for a whole unit of variance, which is up to three times too much.
    # Whether items are seen has the variance Σ p(1 − p), which the series estimates from how many are seen i times.
    seen = np.bincount(np.minimum(exposure, 5), minlength=6)[1:5]
    spread = len(only_theirs) * only_theirs.var()
    kept = np.clip(1 - (seen[0] - _SERIES @ seen) / spread, 1 / 3, 1) if spread else 1.0
    return _by_list(Pooled(plain.estimate, plain.influence * np.sqrt(kept)), units)


def exposure_gini(recommended: np.ndarray, n_items: int, units: np.ndarray | None = None) -> Pooled:
    """Σ over pairs of items of |difference in exposure| / (items × total exposure). Unpicked items count.

    0 when all are picked equally often, 1 − 1/items when only one is picked; undefined with no recommendations.
    """
    exposure = _exposure(recommended, n_items)
    ordered = np.sort(exposure)
    total = exposure.sum()
    gaps = float(ordered @ (2.0 * np.arange(n_items) - n_items + 1))
    # An item that loses a recommendation nears those below it and leaves the rest, but for its equals in the same list.
    steps = n_items - 1 - 2 * np.searchsorted(ordered, np.arange(ordered[-1] + 1))
    if units is None:
        theirs = _of_recommended(exposure, recommended)
        change = _of_recommended(steps[exposure], recommended).sum(axis=1) - 2 * _equal_pairs(theirs)
        lost = np.count_nonzero(theirs, axis=1)
    else:  # each item goes down step by step as if alone, and the pairs within the unit are then put right
        counts = _by_unit(recommended, n_items, units, np.int32)
        climb = np.cumsum(steps + 1)
        owners = owners_of(counts.indptr)
        before = exposure[counts.indices]
        after = before - counts.data
        size = counts.shape[0]
        change = np.bincount(owners, climb[before] - climb[after], size)
        change = change + 2 * (_gaps_within(owners, before, size) + _gaps_within(owners, after, size))
        change -= _gaps_within(np.tile(owners, 2), np.append(before, after), size)
        lost = np.bincount(owners, counts.data, size)
    without_each = ratio(gaps + change, n_items * (total - lost))
    return _by_list(jackknifed(float(ratio(gaps, n_items * total)), without_each), units)


def _gaps_within(owners: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """Return the sum of the absolute differences between all pairs of values, for each of `size` owners."""
    span = int(values.max(initial=0)) + 1
    counts = np.bincount(owners, minlength=size)
    owners, values = np.divmod(np.sort(owners * span + values), span)
    middles = np.cumsum(counts) - (counts + 1) / 2
    return np.bincount(owners, 2 * (np.arange(len(values)) - middles[owners]) * values, size)


def _by_unit(recommended: np.ndarray, n_items: int, units: np.ndarray, kind: type) -> sparse.csr_matrix:
    """Units by items: whether, or how often, each is recommended."""
    members = sparse.csr_matrix((np.ones(len(units), kind), (units, np.arange(len(units)))))
    return members @ as_matrix(recommended, n_items)


def _by_list(of_units: Pooled, units: np.ndarray | None) -> Pooled:
    """Each unit's influence, shared among its lists."""
    if units is None:
        return of_units
    sizes = np.bincount(units)
    return Pooled(of_units.estimate, (of_units.influence * sizes.mean() / sizes)[units])


def mean_over_lists(per_item: np.ndarray, recommended: np.ndarray) -> np.ndarray:
    """Return each user's mean over the recommendations that are in the catalogue, or NaN where there is none."""
    return ratio(
        _of_recommended(per_item, recommended).sum(axis=1),
        in_catalogue(recommended, len(per_item)).sum(axis=1),
    )


def self_information(popularity: np.ndarray, n_users: int) -> np.ndarray:
    """−log2 of the share of users who have each item. An item that nobody has counts as having one user.

    Its mean over a list is the novelty of Zhou et al., PNAS 2010.
    """
    return -np.log2(np.maximum(popularity, 1) / max(n_users, 1))


def is_long_tail(popularity: np.ndarray) -> np.ndarray:
    """Whether each item is less popular than the top fifth of the items that anybody has. Ties join the head."""
    seen = np.sort(popularity[popularity > 0])
    if not len(seen):
        return np.ones(len(popularity), dtype=bool)
    return popularity < seen[-int(np.ceil(HEAD_SHARE * len(seen) - 1e-9))]


def overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return each user's Jaccard index of two lists without repeats, or NaN where both are empty."""
    both = np.sort(np.hstack([first, second]), axis=1)
    shared = ((both[:, 1:] == both[:, :-1]) & (both[:, 1:] != PAD)).sum(axis=1)
    return ratio(shared, (both != PAD).sum(axis=1) - shared)


def in_catalogue(recommended: np.ndarray, n_items: int) -> np.ndarray:
    return (recommended >= 0) & (recommended < n_items)


def _exposure(recommended: np.ndarray, n_items: int) -> np.ndarray:
    return np.bincount(recommended[in_catalogue(recommended, n_items)], minlength=n_items)


def _of_recommended(per_item: np.ndarray, recommended: np.ndarray) -> np.ndarray:
    """0 for padding and for ids outside the catalogue."""
    return np.where(in_catalogue(recommended, len(per_item)), per_item.take(recommended, mode="clip"), 0)


def _equal_pairs(counts: np.ndarray) -> np.ndarray:
    """Count each row's pairs of entries that are equal and not 0."""
    ordered = np.sort(counts, axis=1)
    places = np.arange(counts.shape[1])
    starts_run = np.diff(ordered, axis=1, prepend=-1) != 0
    earlier_equals = places - np.maximum.accumulate(np.where(starts_run, places, 0), axis=1)
    return (earlier_equals * (ordered > 0)).sum(axis=1)


def intra_list_diversity(vectors: ItemVectors, recommended: np.ndarray) -> np.ndarray:
    """Return each user's mean of 1 − cosine over the pairs of recommendations with a vector, or NaN with no such pair."""
    rows = vectors.rows_of(recommended)
    count = (rows != NO_VECTOR).sum(axis=1)
    sums = _sums_of_directions(vectors.matrix, rows, np.ones(recommended.shape[1]))
    # The squared length of a sum of unit vectors is their number plus the cosine of each ordered pair.
    return np.clip(1 - ratio(np.einsum("ud,ud->u", sums, sums) - count, count * (count - 1)), 0, 2)


def target_similarity(
    vectors: ItemVectors, recommended: np.ndarray, targets: np.ndarray, outcomes: Outcomes, k: int
) -> np.ndarray:
    """Return each target's mean cosine with the first k recommendations, weighted by 1 / log2(1 + rank).

    A place without a vector scores −1, so a short list never gains. A target with no vector gets NaN.
    """
    rows = vectors.rows_of(recommended)
    wanted = vectors.rows_of(targets)
    weights = 1 / np.log2(np.arange(k) + 2.0)
    weights = (weights / weights.sum())[: recommended.shape[1]]
    empty = 1 - (rows != NO_VECTOR) @ weights
    sums = _sums_of_directions(vectors.matrix, rows, weights)[outcomes.owners]
    cosines = np.einsum("td,td->t", sums, _sums_of_directions(vectors.matrix, wanted[:, None], np.ones(1)))
    return np.where(wanted == NO_VECTOR, np.nan, cosines) - empty[outcomes.owners]


def _sums_of_directions(matrix: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the sum of each row's unit vectors, each times its place's weight."""
    sums = np.empty((len(rows), matrix.shape[1]))
    for block in _blocks(len(rows), rows.shape[1] * matrix.shape[1]):
        present = rows[block] != NO_VECTOR
        taken = matrix.take(rows[block], axis=0).astype(np.float64)
        taken[~present] = 0
        lengths = np.sqrt(np.einsum("upd,upd->up", taken, taken))
        sums[block] = np.einsum("upd,up->ud", taken, weights / np.where(present, lengths, 1))
    return sums


def _blocks(n_rows: int, row_size: int) -> Iterator[slice]:
    step = max(1, _BLOCK_FLOATS // row_size)
    return (slice(start, start + step) for start in range(0, n_rows, step))
