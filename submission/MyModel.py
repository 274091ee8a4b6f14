"""Your model. This one recommends the hits of the artists that you listen to most, then everyone's hits."""

from collections import Counter
from typing import Any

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
        self.artist_hits = hits.groupby("artist_id")["track_id"].agg(list).to_dict()
        self.overall_hits = chart["track_id"].head(5 * self.top_k).tolist()
        self.rows_of_user = train_df.groupby("user_id").indices
        self.tracks = train_df["track_id"].to_numpy()
        self.artists = train_df["artist_id"].to_numpy()

    def predict(self, user_ids: pd.DataFrame) -> pd.DataFrame:
        """Return a row for each user, indexed by user id, with the best track first."""
        lists = [self.recommend(user) for user in user_ids["user_id"]]
        return pd.DataFrame(lists, index=user_ids["user_id"]).rename(columns=str)

    def recommend(self, user: int) -> list[int]:
        """Return `top_k` tracks that are new to the user. -1 pads a short list."""
        rows = self.rows_of_user.get(user, [])
        heard = set(self.tracks[rows].tolist())
        favourites = Counter(self.artists[rows].tolist()).most_common(30)
        candidates = [track for artist, _ in favourites for track in self.artist_hits.get(artist, [])]
        new = [track for track in dict.fromkeys(candidates + self.overall_hits) if track not in heard]
        return (new + [-1] * self.top_k)[: self.top_k]
