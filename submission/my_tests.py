"""Your own tests. A final entry needs at least one new one; list it in submission.py."""

import pandas as pd

import evalrs


@evalrs.rec_test("NEW_ARTIST_SHARE")
def new_artist_share(fold: evalrs.FoldView) -> pd.Series:
    """The share of the first 10 recommendations that are by an artist whom the user has not played."""
    recommended = fold.picks.iloc[:, :10].stack().rename("track_id").reset_index("user_id")
    recommended = recommended.join(fold.items["artist_id"], on="track_id", how="inner")
    pairs = recommended[["user_id", "artist_id"]].drop_duplicates()
    seen = fold.train[["user_id", "artist_id"]].merge(pairs).drop_duplicates().assign(played=True)
    recommended = recommended.merge(seen, how="left")
    # A value for each user earns the test an interval, slices and comparisons.
    return recommended["played"].isna().groupby(recommended["user_id"]).mean()
