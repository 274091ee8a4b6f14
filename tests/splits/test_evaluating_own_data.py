import numpy as np
import pandas as pd
import pytest

import evalrs
from evalrs.splits import LeaveLastN, RollingWindows, UserKFold

RANDOM, ROWS = np.random.default_rng(0), 1500
EVENTS = pd.DataFrame(
    {
        "user": [f"{user:03}" for user in RANDOM.integers(0, 200, ROWS)],
        "item": [f"i{item}" for item in RANDOM.integers(0, 60, ROWS)],
        "time": 17 * 10**8 + RANDOM.integers(0, 10**7, ROWS),
        "relevance": RANDOM.integers(0, 4, ROWS),
    }
)
PICKS = [f"i{item}" for item in range(10)]


class SameForAll(evalrs.RecModel):
    def predict(self, user_ids):
        assert set(user_ids.user_id) <= set(EVENTS.user)
        return pd.DataFrame([PICKS] * len(user_ids), index=user_ids.user_id)


@pytest.mark.parametrize(
    "split", [LeaveLastN(n=2), UserKFold(folds=2, cold=True), RollingWindows(folds=2)], ids=repr
)
def test_string_ids_several_targets_and_cold_users(split):
    data = evalrs.Dataset.read(EVENTS, train_vectors=False)
    tests = [split.fold(data, number, 1).test() for number in range(split.n_folds)]
    expected = np.mean([test.item_id.isin(PICKS).groupby(test.user_id).any().mean() for test in tests])
    result = evalrs.evaluate(SameForAll(), data, split=split, suite="challenge", seed=1)
    assert result["HIT_RATE"] == pytest.approx(expected)
    assert "no item vectors" in result.skipped["BEING_LESS_WRONG"]


@pytest.mark.wheels
def test_runs_on_the_same_folds_have_the_same_vectors_whatever_their_seeds():
    data = evalrs.Dataset.read(EVENTS)
    one, other = (
        evalrs.evaluate(SameForAll(), data, split=LeaveLastN(), suite="challenge", seed=seed)
        for seed in (1, 2)
    )
    assert one["LATENT_DIVERSITY"] is not None and one.values == other.values


def test_runs_with_the_same_targets_but_other_train_rows_are_not_paired():
    data = evalrs.Dataset.read(EVENTS, train_vectors=False)
    splits = [RollingWindows(folds=1, cold_users=True, history=history) for history in (None, "10d")]
    with pytest.raises(evalrs.EvalRSError, match=r"fold 1 has other train rows\. They differ in split"):
        evalrs.compare(*(evalrs.evaluate(SameForAll(), data, split=split, seed=1) for split in splits))
