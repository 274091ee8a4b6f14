"""Tuning sets the outer split's task within train, also for impressions and cold items."""

from functools import partial

import numpy as np
import pandas as pd

import evalrs
from evalrs.models import Content, Random
from evalrs.splits import Impressions
from tests.splits.test_impressions import ByAppeal, log_of, run
from tests.support import need_module


def test_a_ranker_is_tuned_on_impressions():
    need_module("optuna")
    tuned = evalrs.Tuned(ByAppeal, {"power": [-1, 1]}, trials=4, objective="AUC")
    choices = run(tuned, log_of(size=900), Impressions(features="appeal", fraction=0.3)).folds[0].choices
    assert choices["params"] == {"power": 1} and choices["inner_split"]["kind"] == "Impressions"


def test_content_ranks_cold_items_and_can_be_tuned_on_them():
    need_module("optuna")
    random = np.random.default_rng(0)
    users = random.integers(60, size=3000)
    events = pd.DataFrame({"user_id": users, "item_id": 4 * random.integers(50, size=3000) + users % 4})
    items = pd.DataFrame({"item_id": range(200), "genre": list("wxyz") * 50})
    evaluate = partial(
        evalrs.evaluate, data=evalrs.Dataset.read(events, items=items), split="cold-items", verbose=False
    )
    tuned = evaluate(evalrs.Tuned(Content, {"idf": [True, False]}, trials=2))
    assert tuned["nDCG@10"] > 2 * evaluate(Random())["nDCG@10"]
    assert tuned.folds[0].choices["inner_split"]["kind"] == "ColdItems"
