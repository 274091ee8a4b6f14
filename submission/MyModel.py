"""Your model. This one recommends the hits of the artists that you listen to most, then everyone's hits."""

from collections import Counter, defaultdict
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from evalrs import RecModel


class MyModel(RecModel):
    def __init__(self, items: pd.DataFrame, top_k: int = 100, per_artist: int = 10, **kwargs: Any) -> None:
        self.items = items  # the track table, indexed by track_id; this model has no use for it yet
        self.top_k = top_k
        self.per_artist = per_artist

    def train(self, train_df: pd.DataFrame, **kwargs: Any) -> None:
        """Learn from one fold's events. Each fold calls this once, on a fresh copy of the model."""
        chart = train_df.groupby("track_id")["artist_id"].agg(artist_id="first", listeners="size")
        chart = chart.sort_values("listeners", ascending=False, kind="stable").reset_index()
        hits = chart.groupby("artist_id").head(self.per_artist)
        self.artist_hits = defaultdict(list)
        for artist, track in zip(hits["artist_id"], hits["track_id"], strict=True):
            self.artist_hits[artist].append(track)
        self.overall_hits = chart["track_id"].tolist()
        self.rows_of_user = train_df.groupby("user_id").indices
        self.tracks = train_df["track_id"].to_numpy()
        self.artists = train_df["artist_id"].to_numpy()

    def predict(self, user_ids: pd.DataFrame) -> pd.DataFrame:
        """Return a row for each user, indexed by user id, with the best track first."""
        lists = [self.recommend(user) for user in user_ids["user_id"]]
        return pd.DataFrame(np.array(lists), index=user_ids["user_id"]).rename(columns=str)

    def recommend(self, user: int) -> list[int]:
        """Return `top_k` tracks that are new to the user. -1 pads a short list."""
        rows = self.rows_of_user.get(user, [])
        seen = set(self.tracks[rows].tolist())
        tracks_by_artist = Counter(self.artists[rows].tolist())
        favourites = sorted(tracks_by_artist, key=tracks_by_artist.get, reverse=True)
        their_hits = chain.from_iterable(self.artist_hits[artist] for artist in favourites)
        recommended = []
        for track in chain(their_hits, self.overall_hits):
            if track not in seen:
                recommended.append(track)
                seen.add(track)  # so that it is not picked twice
                if len(recommended) == self.top_k:
                    break
        return recommended + [-1] * (self.top_k - len(recommended))
