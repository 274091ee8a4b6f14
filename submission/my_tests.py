"""Your own tests. A final entry needs at least one new one; list it in submission.py."""

import pandas as pd

import evalrs


@evalrs.rec_test("NEW_ARTIST_SHARE")
def new_artist_share(fold: evalrs.FoldView) -> pd.Series:
    """The share of the first 10 recommendations that are by an artist whom the user has not heard."""
    recommended = fold.picks.iloc[:, :10].stack().rename("track_id").reset_index("user_id")
    recommended = recommended.join(fold.items["artist_id"], on="track_id", how="inner")
    picked = recommended[["user_id", "artist_id"]].drop_duplicates()
    seen = fold.train[["user_id", "artist_id"]].merge(picked).drop_duplicates().assign(heard=True)
    recommended = recommended.merge(seen, how="left")
    # A value for each user earns the test an interval, slices and comparisons.
    return recommended["heard"].isna().groupby(recommended["user_id"]).mean()
