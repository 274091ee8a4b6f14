"""Your own tests. A final entry needs at least one new one; list it in submission.py."""

import pandas as pd

import evalrs


@evalrs.rec_test("NEW_ARTIST_SHARE")
def new_artist_share(fold: evalrs.FoldView) -> pd.Series:
    """The share of the first 10 picks that are by an artist whom the user has not heard."""
    picks = fold.picks.iloc[:, :10].stack().rename("track_id").reset_index("user_id")
    picks = picks.join(fold.items["artist_id"], on="track_id", how="inner")
    picked = picks[["user_id", "artist_id"]].drop_duplicates()
    heard = fold.train[["user_id", "artist_id"]].merge(picked).drop_duplicates().assign(heard=True)
    picks = picks.merge(heard, how="left")
    # A value for each user earns the test an interval, slices and comparisons.
    return picks["heard"].isna().groupby(picks["user_id"]).mean()
