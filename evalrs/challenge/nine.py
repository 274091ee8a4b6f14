"""The challenge's nine tests, and `stats`."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.dataset import Dataset
from evalrs.data.tables import NO_VECTOR, ItemVectors
from evalrs.lists.outcomes import Outcomes
from evalrs.metrics import accuracy
from evalrs.metrics.labels import NO_SLICE, Labels
from evalrs.metrics.measures import Fixed, Mean, Sliced
from evalrs.metrics.metric_context import MetricContext
from evalrs.metrics.rectest import STATS, RecTest, RecTestInfo
from evalrs.metrics.slicing import by_target

K = 100
TRACK = "track_id"
COUNTRIES = ("US", "RU", "DE", "UK", "PL", "BR", "FI", "NL", "ES", "SE", "UA", "CA", "FR")
ACTIVITY_EDGES = (1, 100, 1000)
TRACK_EDGES = (1, 10, 100, 1000)
ARTIST_EDGES = (1, 100, 1000, 10000)

DIVERSITY_DEPTH = 20
SPREAD_WEIGHT = 0.3
BIAS_WEIGHT = 0.7
LOWEST_DIVERSITY = -2 * BIAS_WEIGHT

# A cosine distance runs from 0 to 2.
BOUNDS = {
    **dict.fromkeys(("HIT_RATE", "MRR"), (0.0, 1.0)),
    **{
        f"MRED_{name}": (-1.0, 0.0)
        for name in ("COUNTRY", "USER_ACTIVITY", "TRACK_POPULARITY", "ARTIST_POPULARITY", "GENDER")
    },
    "BEING_LESS_WRONG": (-1.0, 1.0),
    "LATENT_DIVERSITY": (LOWEST_DIVERSITY, 2 * SPREAD_WEIGHT),
}

_BLOCK_FLOATS = 1 << 19


def is_in_layout(dataset: Dataset) -> bool:
    return dataset.columns.item == TRACK


def stats(context: MetricContext) -> Fixed:
    """The number of test users, and the most and fewest held-out items of one."""
    sizes = context.outcomes.n_targets
    return Fixed({"num_users": len(sizes), "max_items": int(sizes.max()), "min_items": int(sizes.min())})


def hit_rate_at_100(context: MetricContext) -> Mean:
    """The share of users with a held-out item among their first 100 recommendations."""
    return Mean(accuracy.Metric("HR", K).per_user(context.outcomes))


def mrr_at_100(context: MetricContext) -> Mean:
    """How early the first held-out item comes: first place counts in full, second place half, a miss nothing."""
    return Mean(accuracy.Metric("MRR", K).per_user(context.outcomes))


def mred_country(context: MetricContext) -> Sliced:
    """Minus the gap in miss rate among 13 countries and the users who gave none: 0 is no gap."""
    country = context.user_column("country")
    listed = country.isin(_countries(context))
    counted = (listed | country.isna()).to_numpy()
    labels = Labels.of(country.where(listed), missing="NaN")
    misses = np.where(counted, _user_misses(context), np.nan)
    return Sliced(misses, Labels(np.where(counted, labels.codes, NO_SLICE), labels.names))


def mred_user_activity(context: MetricContext) -> Sliced:
    """Minus the gap in miss rate among users with few, some and many plays: 0 is no gap."""
    return Sliced(_user_misses(context), Labels.binned(context.user_plays, ACTIVITY_EDGES))


def mred_track_popularity(context: MetricContext) -> Sliced:
    """Minus the gap in miss rate among rarely and often played held-out tracks: 0 is no gap."""
    plays = context.plays(context.fold.train_item_codes, len(context.catalogue))
    return by_target(context.outcomes, K, Labels.binned(plays[context.truth.items], TRACK_EDGES))


def mred_artist_popularity(context: MetricContext) -> Sliced:
    """Minus the gap in miss rate among held-out tracks by rarely and often played artists: 0 is no gap."""
    return by_target(
        context.outcomes, K, Labels.binned(_artist_plays(context, _target_artists(context)), ARTIST_EDGES)
    )


def mred_gender(context: MetricContext) -> Sliced:
    """Minus the gap in miss rate among genders: 0 is no gap. Users who gave none count only overall."""
    return Sliced(_user_misses(context), Labels.of(context.user_column("gender"), missing=None))


def being_less_wrong(context: MetricContext) -> Mean:
    """Measure how similar the first recommendation is to the held-out item, for the users with a miss."""
    outcomes = context.outcomes
    cosines = top_item_cosine(context.vectors, context.lists, context.truth.items, outcomes)
    mean = Mean(np.where(outcomes.hit(K), np.nan, outcomes.mean_by_user(cosines)))
    return mean.with_targets(outcomes, np.where(outcomes.found(K), np.nan, cosines))


def latent_diversity(context: MetricContext) -> Mean:
    """How spread out the first 20 recommendations are, less how far their centre is from the held-out item."""
    context.faults |= count_missing_vectors(context.vectors, context.lists, context.truth.items)
    values = diversity(context.vectors, context.lists, context.truth.items, context.outcomes)
    return Mean.of_targets(context.outcomes, values)


def _countries(context: MetricContext) -> list[object]:
    """The challenge's own list, or for other data its commonest countries, however it spells them."""
    if is_in_layout(context.dataset):
        return list(COUNTRIES)
    counts = (
        context.dataset.shared_users["country"].value_counts().sort_index(key=lambda index: index.astype(str))
    )
    return counts.sort_values(ascending=False, kind="stable").index[: len(COUNTRIES)].tolist()


def _user_misses(context: MetricContext) -> np.ndarray:
    return context.outcomes.where_defined(1.0 - context.outcomes.hit(K))


def _artist_plays(context: MetricContext, wanted: pd.Series) -> np.ndarray:
    """The plays of each of the artists `wanted`; NaN for a blank."""
    dataset = context.dataset
    fold = context.fold
    if dataset.columns.creator is None:
        by_item = context.item_column("artist_id", np.arange(len(context.catalogue))).to_numpy()
        artists = by_item[fold.train_item_codes]
    else:
        artists = dataset.column(dataset.columns.creator, fold.train_rows)
    if (
        artists.dtype.kind == "i"
        and len(artists)
        and 0 <= artists.min() <= (top := artists.max()) <= len(artists)
    ):
        plays = pd.Series(context.plays(artists, int(top) + 1))  # small ids are their own codes
    else:
        codes, ids = pd.factorize(artists)
        plays = pd.Series(context.plays(codes + 1, len(ids) + 1)[1:], index=ids)  # -1 is no artist
    return np.where(wanted.isna(), np.nan, plays.reindex(wanted).fillna(0))


def _target_artists(context: MetricContext) -> pd.Series:
    """Return each target's artist, from the item table or else from the held-out rows."""
    dataset = context.dataset
    targets = context.truth.items
    known = context.item_column("artist_id", targets) if "artist_id" in dataset.shared_items.columns else None
    if dataset.columns.creator is None or (known is not None and known.notna().all()):
        return context.item_column("artist_id", targets) if known is None else known
    rows = context.fold.test_rows
    by_item = (
        pd.Series(dataset.column("artist_id", rows)).groupby(dataset.tables.item_codes.take(rows)).first()
    )
    from_rows = by_item.reindex(targets)
    return from_rows if known is None else pd.Series(np.where(known.notna(), known, from_rows))


def _test(
    name: str, function: Any, key: str = "", slicing: str = "", edges: Sequence[int] = (), **titles: str
) -> RecTest:
    for low, high in pairwise((*edges, None)):
        span = (
            f"{low:,}+" if high is None else f"under {high:,}" if low == edges[0] else f"{low:,}–{high - 1:,}"
        )
        titles[str(low)] = f"{span} plays"
    direction = None if function is stats else True
    limits = BOUNDS.get(name, (None, None))
    # As in 2022, each fold counts alike, however few misses it has.
    info = RecTestInfo(
        function.__doc__, direction, function.__name__, key or name, slicing, titles, limits, pooled=False
    )
    return RecTest(name, function, info, needs_model=False, required=True)


CHALLENGE_TESTS = (
    _test(STATS, stats),
    _test("HIT_RATE", hit_rate_at_100, key=f"HR@{K}"),
    _test("MRR", mrr_at_100, key=f"MRR@{K}"),
    _test("MRED_COUNTRY", mred_country, slicing="country", NaN="not given"),
    _test("MRED_USER_ACTIVITY", mred_user_activity, slicing="user activity", edges=ACTIVITY_EDGES),
    _test("MRED_TRACK_POPULARITY", mred_track_popularity, slicing="item popularity", edges=TRACK_EDGES),
    _test("MRED_ARTIST_POPULARITY", mred_artist_popularity, slicing="artist popularity", edges=ARTIST_EDGES),
    _test("MRED_GENDER", mred_gender, slicing="gender"),
    _test("BEING_LESS_WRONG", being_less_wrong),
    _test("LATENT_DIVERSITY", latent_diversity),
)


def top_item_cosine(
    vectors: ItemVectors, lists: np.ndarray, targets: np.ndarray, outcomes: Outcomes
) -> np.ndarray:
    """Return each target's cosine with its user's first recommendation.

    A first recommendation without a vector scores −1. A target with no vector gets NaN.
    """
    recommended = vectors.rows_of(lists[:, 0])[outcomes.owners]
    wanted = vectors.rows_of(targets)
    cosines = np.where(
        recommended == NO_VECTOR, -1.0, _cosine(vectors.matrix[recommended], vectors.matrix[wanted])
    )
    return np.where(wanted == NO_VECTOR, np.nan, cosines)


def diversity(vectors: ItemVectors, lists: np.ndarray, targets: np.ndarray, outcomes: Outcomes) -> np.ndarray:
    """Return each target's latent diversity: 0.3 × the recommendations' mean cosine distance to c − 0.7 × the target's
    cosine distance to c.

    c is the mean vector of those of the first 20 recommendations that have one. With none, the value is the lowest
    possible, −1.4. A target with no vector gets NaN.
    """
    rows = vectors.rows_of(lists[:, :DIVERSITY_DEPTH])
    centres, spread = _centres_and_spread(vectors.matrix, rows)
    wanted = vectors.rows_of(targets)
    distance = 1 - _cosine(centres[outcomes.owners], vectors.matrix[wanted])
    values = SPREAD_WEIGHT * spread[outcomes.owners] - BIAS_WEIGHT * distance
    values[(rows == NO_VECTOR).all(axis=1)[outcomes.owners]] = LOWEST_DIVERSITY
    return np.where(wanted == NO_VECTOR, np.nan, values)


def count_missing_vectors(vectors: ItemVectors, lists: np.ndarray, targets: np.ndarray) -> dict[str, int]:
    recommended = lists[:, :DIVERSITY_DEPTH]
    without = vectors.rows_of(recommended) == NO_VECTOR
    return {
        "picks_without_vector": int((without & (recommended >= 0)).sum()),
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
        recommended = matrix.take(rows[block], axis=0)
        recommended[~present] = 0
        centres[block] = np.einsum("upd->ud", recommended)  # a sum points the same way as a mean
        distances = 1 - _cosine(recommended, centres[block, None, :])
        spread[block] = (distances * present).sum(axis=1) / np.maximum(present.sum(axis=1), 1)
    return centres, spread


def _cosine(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Along the last axis; 0 where a vector has no length."""

    def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.einsum("...d,...d->...", a, b).astype(np.float64)

    lengths = np.sqrt(dot(first, first) * dot(second, second))
    return np.clip(dot(first, second) / np.where(lengths > 0, lengths, 1), -1, 1)
