"""The challenge's nine tests, and `stats`."""

import numpy as np
import pandas as pd

from evalrs.metrics import accuracy, behaviour
from evalrs.metrics.labels import NO_SLICE, Labels
from evalrs.metrics.measures import Fixed, Mean, Sliced
from evalrs.suites.evidence import Evidence
from evalrs.suites.rectest import RecTest

K = 100
COUNTRIES = ("US", "RU", "DE", "UK", "PL", "BR", "FI", "NL", "ES", "SE", "UA", "CA", "FR")
ACTIVITY_EDGES = (1, 100, 1000)
TRACK_EDGES = (1, 10, 100, 1000)
ARTIST_EDGES = (1, 100, 1000, 10000)


def stats(evidence: Evidence) -> Fixed:
    """The number of test users, and the most and fewest held-out items of one."""
    sizes = evidence.outcomes.n_targets
    return Fixed({"num_users": len(sizes), "max_items": int(sizes.max()), "min_items": int(sizes.min())})


def hit_rate_at_100(evidence: Evidence) -> Mean:
    """The share of users with a held-out item among their first 100 picks."""
    return Mean(accuracy.hit_rate(evidence.outcomes, K))


def mrr_at_100(evidence: Evidence) -> Mean:
    """The mean of 1 / the rank of the first hit; a miss is 0."""
    return Mean(accuracy.reciprocal_rank(evidence.outcomes, K))


def mred_country(evidence: Evidence) -> Sliced:
    """The gap in miss rate among 13 countries and the users who gave none."""
    country = evidence.user_column("country")
    listed = country.isin(_countries(evidence))
    counted = (listed | country.isna()).to_numpy()
    labels = Labels.of(country.where(listed), missing="NaN")
    misses = np.where(counted, _user_misses(evidence), np.nan)
    return Sliced(misses, Labels(np.where(counted, labels.codes, NO_SLICE), labels.names))


def mred_user_activity(evidence: Evidence) -> Sliced:
    """The gap in miss rate among users with few, some and many plays."""
    return Sliced(_user_misses(evidence), Labels.binned(evidence.user_plays, ACTIVITY_EDGES))


def mred_track_popularity(evidence: Evidence) -> Sliced:
    """The gap in miss rate among rarely and often played held-out tracks."""
    plays = evidence.plays(evidence.fold.train_item_codes, len(evidence.catalogue))
    return by_target(evidence, Labels.binned(plays[evidence.truth.items], TRACK_EDGES))


def mred_artist_popularity(evidence: Evidence) -> Sliced:
    """The gap in miss rate among held-out tracks by rarely and often played artists."""
    return by_target(
        evidence, Labels.binned(_artist_plays(evidence, _target_artists(evidence)), ARTIST_EDGES)
    )


def mred_gender(evidence: Evidence) -> Sliced:
    """The gap in miss rate among genders. Users who gave none count only in the overall rate."""
    return Sliced(_user_misses(evidence), Labels.of(evidence.user_column("gender"), missing=None))


def being_less_wrong(evidence: Evidence) -> Mean:
    """Over the users with a miss, the mean cosine of the held-out item and the first pick."""
    cosines = behaviour.first_pick_cosine(
        evidence.vectors, evidence.lists, evidence.truth.items, evidence.outcomes
    )
    return Mean(np.where(evidence.outcomes.hit(K), np.nan, cosines))


def latent_diversity(evidence: Evidence) -> Mean:
    """How spread out the first 20 picks are, less how far their centre is from the held-out item."""
    return Mean(
        behaviour.latent_diversity(evidence.vectors, evidence.lists, evidence.truth.items, evidence.outcomes)
    )


def by_target(evidence: Evidence, labels: Labels) -> Sliced:
    """Slices of held-out items. Where a user has several, each is found or missed on its own."""
    outcomes = evidence.outcomes
    one_each = (outcomes.n_targets == 1).all()
    return Sliced(1.0 - outcomes.found(K), labels, starts=None if one_each else outcomes.starts)


def _countries(evidence: Evidence) -> list[object]:
    """The challenge's own list, or for other data its commonest countries, however it spells them."""
    if evidence.dataset.columns.item == "track_id":
        return list(COUNTRIES)
    counts = (
        evidence.dataset.shared_users["country"]
        .value_counts()
        .sort_index(key=lambda index: index.astype(str))
    )
    return counts.sort_values(ascending=False, kind="stable").index[: len(COUNTRIES)].tolist()


def _user_misses(evidence: Evidence) -> np.ndarray:
    return 1.0 - evidence.outcomes.hit(K)


def _artist_plays(evidence: Evidence, wanted: pd.Series) -> np.ndarray:
    """The plays of each of the artists `wanted`; NaN for a blank."""
    dataset, fold = evidence.dataset, evidence.fold
    if dataset.columns.creator is None:
        by_item = evidence.item_column("artist_id", np.arange(len(evidence.catalogue))).to_numpy()
        artists = by_item[fold.train_item_codes]
    else:
        artists = dataset.column(dataset.columns.creator, fold.train_rows)
    if artists.dtype.kind == "i" and len(artists) and 0 <= artists.min() <= artists.max() <= len(artists):
        plays = pd.Series(
            evidence.plays(artists, 0)
        )  # small ids are their own codes, which spares hashing them
    else:
        codes, ids = pd.factorize(artists)
        plays = pd.Series(evidence.plays(codes + 1, len(ids) + 1)[1:], index=ids)  # -1 is no artist
    return np.where(wanted.isna(), np.nan, plays.reindex(wanted).fillna(0))


def _target_artists(evidence: Evidence) -> pd.Series:
    """By the item table, else by the held-out rows."""
    dataset, targets = evidence.dataset, evidence.truth.items
    known = (
        evidence.item_column("artist_id", targets) if "artist_id" in dataset.shared_items.columns else None
    )
    if dataset.columns.creator is None or (known is not None and known.notna().all()):
        return evidence.item_column("artist_id", targets) if known is None else known
    rows = evidence.fold.test_rows
    by_item = (
        pd.Series(dataset.column("artist_id", rows)).groupby(dataset.tables.item_codes.take(rows)).first()
    )
    from_rows = by_item.reindex(targets)
    return from_rows if known is None else pd.Series(np.where(known.notna(), known, from_rows))


CHALLENGE_TESTS = tuple(
    RecTest(name, function, function.__doc__ or "", None if function is stats else True, function.__name__)
    for name, function in {
        "stats": stats,
        "HIT_RATE": hit_rate_at_100,
        "MRR": mrr_at_100,
        "MRED_COUNTRY": mred_country,
        "MRED_USER_ACTIVITY": mred_user_activity,
        "MRED_TRACK_POPULARITY": mred_track_popularity,
        "MRED_ARTIST_POPULARITY": mred_artist_popularity,
        "MRED_GENDER": mred_gender,
        "BEING_LESS_WRONG": being_less_wrong,
        "LATENT_DIVERSITY": latent_diversity,
    }.items()
)
