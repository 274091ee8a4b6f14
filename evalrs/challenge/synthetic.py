"""Synthetic listening data in the challenge's layout.

Tracks lie on a circle, grouped by artist and by genre, each on an arc as long as it is popular. A user has a
few homes on the circle and a few favourite spots near each, and listens at a spot, around a home, or
anywhere. So users have tastes, while the long tail stays as it was laid out.

Only `RandomState`, whose stream is frozen, and exactly rounded arithmetic are used: no power, logarithm or
unstable tie. The data is then the same on every version of numpy.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.data.convert import ROW_INDEX, SourceContent
from evalrs.errors import InputError

# Raise this with any change to what is generated, so that cached copies are made again.
VERSION = 1

COUNTRIES = {None: 541, "US": 84, "RU": 41, "DE": 39, "UK": 38, "PL": 35, "BR": 32, "FI": 14, "NL": 13}
COUNTRIES |= {"ES": 12, "SE": 12, "UA": 11, "CA": 10, "FR": 10, "IT": 28, "JP": 28, "MX": 26, "AU": 26}
GENDERS = {"n": 533, "m": 331, "f": 134, None: 2}

_HOMES = 3
_SPOTS = 4
_USERS_PER_BATCH = 2_000
_DAY = 86_400
_FIRST_DAY = 12_784
_LAST_DAY = 16_300  # January 2005 to August 2014


@dataclass(frozen=True)
class Size:
    """The dimensions of one synthetic data set."""

    users: int
    tracks: int
    artists: int
    genres: int
    history: tuple[int, int]  # the fewest and the most tracks of a user
    head: int  # about how many tracks share the top of the charts
    dimensions: int


SIZES = {
    "tiny": Size(1_200, 700, 90, 6, (16, 56), 30, 16),
    "small": Size(4_000, 4_000, 400, 12, (20, 110), 40, 24),
    "default": Size(12_000, 16_000, 1_400, 24, (20, 150), 60, 32),
    "medium": Size(30_000, 100_000, 8_000, 40, (30, 280), 120, 32),
    "official": Size(119_555, 820_998, 62_943, 80, (40, 500), 400, 48),
}


def size_named(name: str) -> Size:
    if name not in SIZES:
        raise InputError(f"There is no synthetic size {name!r}. Choose one of: {', '.join(SIZES)}.")
    return SIZES[name]


def generate(size: Size, *, seed: int = 0) -> SourceContent:
    """The events are made as they are read, a batch of users at a time."""
    catalogue = _Catalogue(size, np.random.RandomState([seed, 0]))
    listeners = _Listeners(size, np.random.RandomState([seed, 1]))
    return SourceContent(
        events=_events(size, catalogue, listeners, np.random.RandomState([seed, 2])),
        item="track_id",
        users=listeners.table,
        items=catalogue.table(),
        vectors=(catalogue.track_ids, catalogue.vectors(size, np.random.RandomState([seed, 3]))),
        synthetic=True,
    )


class _Catalogue:
    """Arrays with one entry per track, in the order of the circle."""

    def __init__(self, size: Size, random: np.random.RandomState) -> None:
        starts = np.zeros(size.tracks, np.int64)
        starts[1 + random.permutation(size.tracks - 1)[: size.artists - 1]] = 1
        self.artists = np.cumsum(starts)
        self.track_ids = _sparse_ids(size.tracks, random)
        self.artist_ids = _sparse_ids(size.artists, random)[self.artists]
        albums = np.cumsum(starts | (random.random_sample(size.tracks) < 0.1))
        self.album_ids = _sparse_ids(albums[-1] + 1, random)[albums]

        fame = random.random_sample(size.artists)[self.artists] + random.random_sample(size.tracks)
        rank = np.argsort(np.argsort(fame, kind="stable"), kind="stable") + float(size.head)
        eighth_root = np.sqrt(np.sqrt(np.sqrt(rank)))
        weights = eighth_root / rank
        arcs = np.rint(6 * weights / weights.min()).astype(np.int64)
        self.circle = np.repeat(np.arange(size.tracks, dtype=np.int32), arcs)
        artist_starts = (np.cumsum(arcs) - arcs)[np.searchsorted(self.artists, self.artists)]
        self.genres = artist_starts * size.genres // len(self.circle)

    def table(self) -> pa.Table:
        def text(before: str, ids: np.ndarray, after: str = "") -> pa.Array:
            return pc.binary_join_element_wise(before, pa.array(ids).cast(pa.string()), after, "")

        columns = {
            "track_id": self.track_ids,
            "track": text("Synthetic track ", self.track_ids),
            "artist_id": self.artist_ids,
            "artist": text("Synthetic artist ", self.artist_ids),
            "albums_id": text("[", self.album_ids, "]"),
            "albums": text("['Synthetic album ", self.album_ids, "']"),
        }
        return pa.table(columns).take(np.argsort(self.track_ids))

    def vectors(self, size: Size, random: np.random.RandomState) -> np.ndarray:
        def noise(rows: int, reach: int) -> np.ndarray:
            return random.randint(-reach, reach + 1, (rows, size.dimensions), dtype=np.int16)

        total = noise(size.tracks, 400) + noise(1, 400)
        total += noise(size.genres, 800)[self.genres]
        total += noise(size.artists, 600)[self.artists]
        return np.divide(total, 1024, dtype=np.float32)


class _Listeners:
    """Arrays with one entry per user, in the order of the events."""

    def __init__(self, size: Size, random: np.random.RandomState) -> None:
        count = size.users
        (fewest, most) = size.history
        self.ids = _sparse_ids(count, random)
        share = random.random_sample(count)
        self.lengths = fewest + np.rint((most - fewest) * (share + np.sqrt(share) * 1.6) / 2.6).astype(
            np.int64
        )
        self.zeal = 0.2 + 6 * random.random_sample(count) * random.random_sample(count)
        self.curiosity = 0.05 + 0.3 * random.random_sample(count)
        self.hours = (19 + random.randint(-7, 8, count, dtype=np.int64)) % 24
        self.first_days = random.randint(_FIRST_DAY, _LAST_DAY - 365, count, dtype=np.int64)
        countries = _draw(COUNTRIES, count, random)
        genders = _draw(GENDERS, count, random)
        ages = 15 + (45 * random.random_sample(count) * random.random_sample(count)).astype(np.int64)

        self.homes = random.random_sample((count, _HOMES))
        local = (countries > 0) & (random.random_sample(count) < 0.5)  # a country has a scene of its own
        self.homes[local, 0] = (countries[local] + self.homes[local, 0]) / len(COUNTRIES)
        nearby = (random.random_sample((count, _HOMES * _SPOTS)) - 0.5) / size.genres
        self.spots = np.tile(self.homes, _SPOTS) + nearby

        columns = {
            "user_id": self.ids,
            "country": pa.array(list(COUNTRIES)).take(countries),
            "age": np.where(random.random_sample(count) < 0.6, -1, ages),
            "gender": pa.array(list(GENDERS)).take(genders),
            "playcount": (self.lengths * (1 + 3 * self.zeal)).astype(np.int64),
            "registered_unixtime": self.first_days * _DAY,
            "country_id": countries - 1,
            "gender_id": np.where(genders == 3, -1, genders),
        }
        for hour in range(24):  # the chance of each sum of two draws in `timestamps`
            distance = np.abs((hour - self.hours + 12) % 24 - 12)
            columns[f"relative_le_per_hour{hour}"] = np.maximum(8 - distance, 0) / 64
        self.table = pa.table(columns).take(np.argsort(self.ids))

    def timestamps(self, users: np.ndarray, random: np.random.RandomState) -> np.ndarray:
        first = self.first_days[users]
        days = first + (random.random_sample(len(users)) * (_LAST_DAY - first)).astype(np.int64)
        draws = random.randint(0, 64 * 3600, len(users), dtype=np.int32)
        hours = (self.hours[users] + (draws & 7) - (draws >> 3 & 7)) % 24
        return days * _DAY + hours * 3600 + (draws >> 6)


def _events(
    size: Size, catalogue: _Catalogue, listeners: _Listeners, random: np.random.RandomState
) -> Iterator[dict[str, np.ndarray]]:
    """Yield the synthetic listening events, some users at a time."""
    next_row = 0
    for start in range(0, size.users, _USERS_PER_BATCH):
        batch = np.arange(start, min(start + _USERS_PER_BATCH, size.users))
        places = _places(size, listeners, batch, random)
        seen = catalogue.circle.take((places * len(catalogue.circle)).astype(np.int64), mode="wrap")
        rows, tracks = _first_distinct(seen, listeners.lengths[batch])
        users = batch[rows]
        index = next_row + np.cumsum(random.randint(1, 4, len(users), dtype=np.int32), dtype=np.int64)
        next_row = index[-1]
        tail = 1 / np.sqrt(random.random_sample(len(users)) + 1e-5) - 1
        yield {
            ROW_INDEX: index,
            "user_id": listeners.ids[users],
            "artist_id": catalogue.artist_ids[tracks],
            "album_id": catalogue.album_ids[tracks],
            "track_id": catalogue.track_ids[tracks],
            "timestamp": listeners.timestamps(users, random),
            "user_track_count": 1 + (listeners.zeal[users] * tail).astype(np.int64),
        }


def _places(
    size: Size, listeners: _Listeners, batch: np.ndarray, random: np.random.RandomState
) -> np.ndarray:
    """Where on the circle each user listens, with draws to spare for the repeats."""
    shape = len(batch), size.history[1] * 3 // 2
    kind = random.random_sample(shape)
    offset = random.random_sample(shape) - 0.5
    spot = random.randint(0, _HOMES * _SPOTS, shape, dtype=np.int8)
    at_spot = listeners.spots[batch[:, None], spot] + offset * (2 / size.artists)
    at_home = listeners.homes[batch[:, None], spot % _HOMES] + offset / size.genres
    return np.where(kind < listeners.curiosity[batch, None], offset, np.where(kind < 0.6, at_home, at_spot))


def _first_distinct(draws: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row and the value of the first `lengths[row]` distinct values of each row."""
    width = draws.shape[1]
    keys = np.sort(draws.astype(np.int64) << 16 | np.arange(width), axis=1)
    first = np.zeros(draws.shape, bool)
    np.put_along_axis(first, keys & 0xFFFF, np.diff(keys >> 16, axis=1, prepend=-1) != 0, axis=1)
    kept = first & (np.cumsum(first, axis=1, dtype=np.int32) <= lengths[:, None])
    return np.nonzero(kept)[0], draws[kept]


def _sparse_ids(count: int, random: np.random.RandomState) -> np.ndarray:
    return random.permutation(np.cumsum(random.randint(1, 40, count, dtype=np.int64)))


def _draw(shares: dict[str | None, int], count: int, random: np.random.RandomState) -> np.ndarray:
    """Positions in `shares`, in its proportions, so that even a small set has the rare ones."""
    edges = np.cumsum(list(shares.values()))
    return np.searchsorted(edges, random.permutation(count) * edges[-1] // count, side="right")
