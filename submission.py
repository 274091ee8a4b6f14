"""Run the whole challenge: python submission.py

EVALRS_DATASET names other data (a folder, a zip, a URL or "synthetic"), and EVALRS_SEED fixes the folds.
To upload the result, copy local.env to upload.env and fill it in.
"""

import sys

import evalrs
from submission.my_tests import new_artist_share
from submission.MyModel import MyModel


def main() -> None:
    # With fallback, synthetic data stands in when the official host cannot be reached, and the run says so.
    data = evalrs.ChallengeDataset(fallback=True)
    model = MyModel(items=data.df_tracks, top_k=100)
    evalrs.submit(model, data, tests=[new_artist_share])


if __name__ == "__main__":
    try:
        main()
    except evalrs.EvalRSError as error:
        sys.exit(f"error: {error}")
