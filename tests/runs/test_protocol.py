import math
import re

import pandas as pd
import pytest

import evalrs
from evalrs.models import Popular
from evalrs.results.protocol import period_of, protocol_facts
from evalrs.runs import protocol_shares
from evalrs.runs.fold import Plan, PreparedFold, run_fold
from evalrs.splits import Given, LeaveLastN

COLUMNS = ["user", "item", "time"]
TRAIN = pd.DataFrame(
    [(1, "a", 1), (1, "b", 5), (1, "d", 9), (2, "a", 2), (2, "c", 7), (3, "a", 3)], columns=COLUMNS
)
TEST = pd.DataFrame(
    [
        (1, "c", 7),  # only the user's own event is later
        (1, "x", 5),  # cold, tied with b, and before user 2's c
        (2, "a", 10),  # a repeat
        (3, "b", 8),  # before user 1's d
        (4, "a", 9),  # a cold user, and nothing is later
    ],
    columns=COLUMNS,
)


def run(data, split, **options):
    return evalrs.evaluate(
        Popular(), data, suite=evalrs.Suite(["nDCG@10"]), split=split, verbose=False, **options
    )


def facts(result):
    return {fact.name: fact.value for fact in protocol_facts(result)}


def test_each_share_by_hand(tmp_path):
    result = run(evalrs.Dataset.read(TRAIN, test=TEST), Given(overlap="keep"))
    result = evalrs.Result.load(result.save(tmp_path / "r.json"))
    shares = {"later_events": 0.4, "repeats": 0.2, "cold_users": 0.2, "cold_items": 0.2, "tied_times": 0.2}
    best = (1 / (1 + 1 / math.log2(3)) + 3) / 4
    assert facts(result) == pytest.approx({**shares, "dropped": 0, "best": best})
    assert period_of(result) == (5, 10)
    page = result.report(tmp_path / "r.html").read_text()
    words = " ".join(re.sub("<[^>]*>", " ", page).split())
    assert "40.0% Targets for which train holds later events" in words and "0.9033 The best nDCG@10" in words


@pytest.mark.parametrize("limit", [0, 1])
def test_what_was_dropped_is_a_share_of_all_whatever_the_limit(limit):
    split = Given(overlap="drop", cold_users=False)
    assert facts(run(evalrs.Dataset.read(TRAIN, test=TEST), split, limit=limit))["dropped"] == 2 / 5


def test_folds_count_by_their_targets():
    events = [(1, "a", 0), (2, "b", 0), (1, "x", 10), (1, "b", 20), (2, "a", 20), (3, "a", 21), (1, "a", 29)]
    result = run(
        evalrs.Dataset.read(pd.DataFrame(events, columns=COLUMNS)),
        "rolling:folds=2,window=10,cold_users=true",
    )
    shares = {"later_events": 0, "repeats": 0, "cold_users": 1 / 4, "cold_items": 1 / 4, "tied_times": 0}
    assert facts(result) == pytest.approx({**shares, "dropped": 1 / 5, "best": (0 + 1) / 2})
    assert period_of(result) == (10, 21)


@pytest.mark.parametrize(
    ("train", "test"),
    [
        (TRAIN, TEST[["user", "item"]]),
        (TRAIN[["user", "item"]], TEST),
        (TRAIN.assign(time=1), TEST.assign(time=1)),
    ],
)
def test_without_times_nothing_is_said_of_them(train, test):
    result = run(evalrs.Dataset.read(train, test=test), Given(overlap="keep"))
    assert set(facts(result)) == {"repeats", "cold_users", "cold_items", "dropped", "best"}
    assert period_of(result) is None


@pytest.mark.filterwarnings("ignore:3 of 4 users")
def test_saved_lists_know_only_what_their_train_rows_tell():
    truth = TEST[["user", "item"]]
    assert facts(evalrs.score(truth, {1: ["c"]}, ["HR@10"]).to_result()) == {}
    found = facts(evalrs.score(truth, {1: ["c"]}, ["HR@10"], train=TRAIN).to_result())
    assert found == {"repeats": 0.2, "cold_users": 0.2, "cold_items": 0.2, "dropped": 0, "best": 1}


def test_sessions_repeat_and_tie_with_what_they_show():
    events = pd.DataFrame(
        {"session_id": [1, 1, 2, 2, 2, 2], "item": list("ababax"), "time": [0, 1, 5, 5, 6, 7]}
    )
    found = facts(run(evalrs.Dataset.read(events), "next-item:at=5"))
    third = dict.fromkeys(("repeats", "cold_items", "tied_times"), 1 / 3)
    assert found == pytest.approx({**third, "later_events": 0, "dropped": 0, "best": 2 / 3})


def test_models_on_one_fold_share_the_work(monkeypatch):
    calls, real = [], protocol_shares.reference_scores_of
    monkeypatch.setattr(
        protocol_shares, "reference_scores_of", lambda *given: calls.append(1) or real(*given)
    )
    fold = LeaveLastN().fold(evalrs.Dataset.read(pd.concat([TRAIN, TEST])), 0, 1)
    tests = [evalrs.metrics.catalogue.find_test("HR@10")]
    prepared_folds = {limit: PreparedFold(fold, limit) for limit in (0, 1)}
    records = [
        run_fold(Plan(LeaveLastN(), 1, tests, limit, {}), prepared_folds[limit], Popular, get_spare=Popular)[
            0
        ]
        for limit in (0, 0, 1)
    ]
    assert len(calls) == 2 and records[0].yardsticks == records[1].yardsticks != records[2].yardsticks


def test_an_experiment_works_them_out_once_for_each_fold(monkeypatch):
    calls, real = [], protocol_shares.reference_scores_of
    monkeypatch.setattr(
        protocol_shares, "reference_scores_of", lambda *given: calls.append(1) or real(*given)
    )
    data, models = evalrs.Dataset.read(pd.concat([TRAIN, TEST])), [Popular(), evalrs.models.Random()]
    study = evalrs.experiment(models, data, split="last", suite=evalrs.Suite(["HR@10"]), seeds=2)
    assert len(calls) == 1 and len(study.results) == 4
    assert all(facts(it) == facts(study.results[0]) != {} for it in study.results)
