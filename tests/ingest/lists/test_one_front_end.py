"""`evaluate` and `score` read the same lists alike, and saved lists become a result."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evalrs
from evalrs.models import ItemKNN, Popular
from evalrs.splits import Given, LeaveLastN
from tests.release.observe import shop, shop_tables
from tests.support import run_cli

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
METRICS = ["nDCG@12", "HR@3", "MRR@20", "P@5", "R@11", "AP@20", "AP_capped@4"]


class Returns:
    def __init__(self, answer):
        self.answer = answer

    def train(self, train_df):
        pass

    def predict(self, user_ids):
        return self.answer


def evaluated(truth, answer, metrics):
    train = truth.head(1)[["user_id", "item_id"]]
    data = evalrs.Dataset.read(train, test=truth)
    return evalrs.evaluate(
        Returns(answer), data, suite=evalrs.Suite(metrics), split=Given(overlap="keep"), verbose=False
    )


def wide(lists):
    return pd.DataFrame(
        list(lists.values()), index=pd.Index(list(lists), name="user_id"), dtype=object
    ).rename(columns=str)


def long(lists):
    rows = [(user, item, rank) for user, items in lists.items() for rank, item in enumerate(items, 1)]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "rank"]).sample(frac=1, random_state=0)


FORMS = {
    "dict": lambda lists: lists,
    "wide": wide,
    "wide, sorted as text": lambda lists: wide(lists).sort_index(axis=1),
    "wide, with a score": lambda lists: wide(lists).assign(score=1),
    "lists in cells": lambda lists: pd.DataFrame({"user_id": list(lists), "items": list(lists.values())}),
    "ranks": long,
    "tied scores": lambda lists: long(lists).assign(score=lambda it: -(it.pop("rank") // 3)),
}


@pytest.mark.slow
@settings(max_examples=100)
@given(
    st.integers(0, 10**6),
    st.sampled_from(list(FORMS)),
    st.sampled_from([int, str, "{:03}".format, "id {}".format]),
)
def test_both_ways_in_give_each_user_the_same_values(seed, form, spell):
    random = np.random.default_rng(seed)
    users, items = np.repeat(np.arange(1, 9), 4), random.integers(1, 25, 32)
    relevance = np.r_[1, random.integers(4, size=31) * (random.random(31) < 0.5)]
    truth = pd.DataFrame({"user_id": map(spell, users), "item_id": map(spell, items), "relevance": relevance})
    listed = [1, *random.choice(np.arange(2, 12), 7, replace=False)]  # some are missing, and some are surplus
    lists = {spell(user): list(map(spell, random.integers(1, 30, random.integers(2, 15)))) for user in listed}
    scores = evalrs.score(truth, FORMS[form](lists), METRICS, without_targets="skip")
    for result in (evaluated(truth, FORMS[form](lists), METRICS), scores.to_result()):
        theirs = scores.per_user()
        ours = result.outcomes().set_index("user_id").rename(index=str).loc[theirs.index.astype(str), METRICS]
        assert len(theirs) == result.folds[0].test_users
        np.testing.assert_allclose(ours, theirs, atol=1e-12)


def test_each_way_in_has_the_same_conventions():
    truth = pd.DataFrame({"user_id": [1, 2], "item_id": [7, 8], "relevance": [1, 0]})
    scores = evalrs.score(truth, {1: [7], 2: [8]}, ["HR@1"])
    assert scores["HR@1"].value == scores.to_result()["HR@1"] == 1
    assert evaluated(truth, {1: [7], 2: [8]}, ["HR@1"])["HR@1"] == 1
    late = {1: [*range(100, 1600), 7]}
    bare = evalrs.score(truth.head(1), late, ["ndcg"])
    assert (list(bare), bare["ndcg"].value) == (["ndcg"], 0)
    assert bare.to_result().values == evaluated(truth, late, ["ndcg"]).values == {"nDCG@100": 0}
    swapped = pd.DataFrame({"item_2": [7], "item_1": [9]}, index=pd.Index([1], name="user_id"))
    assert evalrs.score(truth.head(1), swapped, "MRR@2")["MRR@2"].value == 1 / 2
    assert evaluated(truth.head(1), swapped, ["MRR@2"])["MRR@2"] == 1 / 2


def test_trec_files_keep_the_conventions_of_trec_eval(tmp_path):
    (tmp_path / "qrels").write_text("1 0 7 1\n2 0 8 0\n")
    run = "".join(f"1 Q0 {item} {rank} {-rank} run\n" for rank, item in enumerate([*range(100, 1600), 7]))
    (tmp_path / "run").write_text(run + "2 Q0 8 0 1 run\n")
    whole = evalrs.score(tmp_path / "qrels", tmp_path / "run", ["ndcg"])
    assert whole["nDCG"].value == pytest.approx(1 / math.log2(1502) / 2)
    assert whole.to_result().values == {"nDCG": pytest.approx(whole["ndcg"].value)}


@pytest.mark.parametrize(
    ("target", "pick", "hit"), [(7, "007", 0), ("007", 7, 0), (7, "7", 1), ("7", 7.0, 1)]
)
def test_both_tell_007_from_7(target, pick, hit):
    truth, lists = (
        pd.DataFrame({"user_id": [1], "item_id": [target]}),
        pd.DataFrame({"user_id": [1], "0": [pick]}),
    )
    assert (
        evalrs.score(truth, lists, "HR@1")["HR@1"].value == evaluated(truth, lists, ["HR@1"])["HR@1"] == hit
    )


def test_an_arrays_rows_are_the_users_in_the_order_asked():
    class Array(Popular):
        def predict(self, user_ids):
            return super().predict(user_ids).to_numpy()

    options = {
        "suite": evalrs.Suite(["MRR", "OrderInvariance", "BatchInvariance"]),
        "seed": 1,
        "verbose": False,
    }
    assert (
        evalrs.evaluate(Array(), shop(), shards=3, **options).values
        == evalrs.evaluate(Popular(), shop(), **options).values
    )


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A fold's files, two models' lists, and their runs."""
    folder, data = tmp_path_factory.mktemp("saved"), shop()
    fold = LeaveLastN(n=2).fold(data, 0, 1)
    tables = {
        "train": fold.train(),
        "truth": fold.test(),
        "users": shop_tables()[1],
        "items": shop_tables()[2],
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    tests = ["Miscalibration(item.genre)@5", "MRED(item.genre)", "Gini@3"]
    options = {"suite": "ranking", "tests": tests, "split": LeaveLastN(n=2), "verbose": False}
    runs = {
        name: evalrs.evaluate(model, data, **options)
        for name, model in {"popular": Popular(), "knn": ItemKNN()}.items()
    }
    for name, run in runs.items():
        run.lists(0).to_csv(folder / f"{name}.csv")
    return folder, runs, tests


def score_command(folder, model, *options):
    files = [folder / f"{it}.csv" if it in ("train", "users", "items") else it for it in options]
    return run_cli("score", "--truth", folder / "truth.csv", "--predictions", folder / f"{model}.csv", *files)


@pytest.mark.wheels
def test_saved_lists_with_their_tables_give_the_runs_values_and_intervals(saved):
    folder, runs, tests = saved
    options = ["--train", "train", "--users", "users", "--items", "items", "--suite", "ranking", "--json"]
    done = score_command(
        folder, "knn", *options, *(f"--metric={test}" for test in tests), "-o", folder / "whole.json"
    )
    pd.testing.assert_frame_equal(
        evalrs.Result.load(folder / "whole.json").intervals(), runs["knn"].intervals()
    )
    assert {name: it["value"] for name, it in json.loads(done.stdout).items()} == runs["knn"].values


@pytest.mark.wheels
def test_compare_check_and_report_take_saved_lists(saved):
    folder, runs, _ = saved
    for model in runs:
        assert score_command(folder, model, "-o", folder / f"{model}.json").returncode == 0
    paths = [folder / f"{model}.json" for model in runs]
    change = evalrs.compare(*paths).table().set_index("test").difference["nDCG@10"]
    assert change == pytest.approx(runs["knn"]["nDCG@10"] - runs["popular"]["nDCG@10"])
    (folder / "rules.toml").write_text('[[rule]]\ntest = "ndcg_cut_10"\nmin = 0.9\n')
    assert run_cli("check", paths[1], "--rules", folder / "rules.toml", "--against", paths[0]).returncode == 1
    assert run_cli("report", *paths, "-o", folder / "page.html").returncode == 0
    assert "Coverage@10" in evalrs.Result.load(paths[0]).with_tests("Coverage@10").skipped


def test_the_form_of_the_truth_does_not_part_two_results():
    first = evalrs.score({1: [5, 6], 2: [7]}, {1: [6], 2: [7]}).to_result()
    second = evalrs.score(
        pd.DataFrame({"user": [2, 1, 1, 1], "item": [7, 6, 5, 5]}), {1: [9], 2: [7]}
    ).to_result()
    assert evalrs.compare(first, second).table().set_index("test").difference["HR@10"] == -0.5


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--metric", "Coverage@10"], "needs the catalogue; pass --items or --train"),
        (["--metric", "Novelty@10", "--items", "items"], "needs the train rows"),
        (["--metric", "MRED(user.plan)"], "no user column 'plan'"),
        (["--metric", "OrderInvariance", "--train", "train"], "needs the trained model"),
        (["--train", "train", "-o", "train"], "is one of the inputs"),
    ],
)
@pytest.mark.wheels
def test_a_test_that_lacks_its_input_gives_no_number(saved, options, words):
    done = score_command(saved[0], "knn", *options)
    assert (done.returncode, done.stdout) == (2, "") and words in done.stderr
