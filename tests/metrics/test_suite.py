import math
import pickle
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import evalrs
from evalrs import Suite
from evalrs.models import ItemKNN, Popular
from tests.release.observe import shop
from tests.support import run_cli, run_python, shared

SIX = ["nDCG@10", "HR@10", "R@10", "MRR@10", "Coverage@10", "Novelty@10"]
MUSIC = "(?i)track|artist|phase|listen|MRED_|HIT_RATE|vector"


def run(model=None, data=None, **options):
    return evalrs.evaluate(model or Popular(), data or shop(), **{"seed": 3, "verbose": False, **options})


@pytest.fixture(scope="module")
def both_suites():
    return run(suite="challenge", tests=Suite.named("ranking").tests)


def test_ranking_has_its_tests_and_slices_by_columns_of_few_values():
    result = run(suite="ranking")
    slicings = ["activity:q4", "popularity:q4", "user.country", "user.gender", "user.plan"]
    assert list(result.values) == [*SIX, *(f"WorstSlice({it})@10" for it in slicings)]
    assert (result.suite.headline, result.scores) == ("nDCG@10", {})
    assert not re.search(MUSIC, str(result)) and not hasattr(result, "phase_two_score")


def test_with_no_suite_own_data_runs_ranking_alone():
    unnamed, ranking = run(), run(suite="ranking")
    assert (unnamed.values, unnamed.scores) == (ranking.values, {})
    assert "HIT_RATE" not in unnamed.tests


@pytest.mark.slow
def test_a_test_of_the_challenge_can_be_added_to_any_suite():
    assert "MRED_GENDER" in str(run(tests=["MRED_GENDER"]))
    assert "MRED_GENDER" in str(run().with_tests("mred_gender"))
    assert run(tests=["HIT_RATE"])["HIT_RATE"] == run(suite="challenge")["HIT_RATE"]


def test_a_users_test_gives_way_to_the_suites_test_of_its_name():
    own = evalrs.rec_test("HR@10")(lambda fold: 7)
    result = run(tests=[own])
    assert result["HR@10 (custom)"] == 7 and result["HR@10"] < 1


def test_the_challenges_data_defaults_to_its_suite():
    data = evalrs.ChallengeDataset(source="synthetic:tiny", seed=7, num_folds=1)
    assert (run(data=data).suite.name, len(run(data=data).values)) == ("challenge", 9)
    assert not re.search(MUSIC, str(run(data=data, suite="ranking")))


@pytest.mark.slow
def test_ranking_on_movielens_never_imports_gensim(tmp_path):
    script = "import sys, evalrs.cli.main as cli\ntry: cli.main()\nfinally: print('gensim' in sys.modules)"
    done = run_python(
        "-c",
        script,
        "evaluate",
        "--model",
        "popular",
        "--suite",
        "ranking",
        "--split",
        "last:ties=row",
        "--data",
        shared("movielens"),
        cwd=tmp_path,
    )
    assert done.stdout.endswith("False\n") and not re.search(MUSIC, done.stdout + done.stderr)
    ratings = pd.read_csv(shared("movielens", "ratings.csv")).sort_values("timestamp", kind="stable")
    last = ratings.groupby("userId").tail(1)
    train = ratings.drop(last.index)
    top = train.groupby("movieId").size().sort_values(ascending=False, kind="stable").index
    seen = train.groupby("userId").movieId.agg(set)
    lists = ([item for item in top[:3000] if item not in seen[user]][:10] for user in last.userId)
    gains = [
        1 / math.log2(picks.index(item) + 2) if item in picks else 0
        for picks, item in zip(lists, last.movieId, strict=True)
    ]
    assert re.search(rf"nDCG@10 +{np.mean(gains):.5f}", done.stdout)


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        *[
            ("ndcg_cut_10", "nDCG@10"),
            ("recall_at_10", "R@10"),
            ("coverage @ 10", "Coverage@10"),
            ("mrr", "MRR"),
        ],
        *[("MRR@100", "MRR"), ("success_100", "HIT_RATE"), ("mred-gender", "MRED_GENDER")],
        ("worstslice(user.plan)@10", "WorstSlice(user.plan)@10"),
        ("phase_one_score", "phase-one score"),
    ],
)
def test_a_name_is_looked_up_one_way_everywhere(both_suites, spelling, name):
    value = (both_suites.values | both_suites.scores)[name]
    assert spelling in both_suites and both_suites[spelling] == value
    evalrs.assert_passes(both_suites, {"rule": [{"test": spelling, "min": value, "max": value}]})
    if name in ("nDCG@10", "MRR", "HIT_RATE"):
        pd.testing.assert_frame_equal(both_suites.weak_slices(spelling), both_suites.weak_slices(name))


def test_what_a_result_lacks_is_not_in_it():
    result = run(suite=Suite([evalrs.rec_test("hit_rate")(lambda fold: 7), "Gini"]))
    assert [name in result for name in ("HR@100", "MRR", "P", "", 3, None, "Gini@100")] == [False] * 6 + [
        True
    ]


@pytest.mark.wheels
def test_a_score_has_the_interval_of_its_formula_and_outlives_its_code(tmp_path):
    suite = Suite(
        ["HR@10", "MRR@10"],
        "mrr_10",
        {"double": lambda values: 2 * values["hit_rate@10"] if values["MRR@10"] > 0 else 0},
    )
    first, second = run(suite=suite, tests="P@5"), run(ItemKNN(), suite=suite)
    first = evalrs.Result.load(pickle.loads(pickle.dumps(first)).with_tests("R@5").save(tmp_path / "a.json"))
    assert (list(first.values), first.suite.headline) == (["HR@10", "MRR@10", "P@5", "R@5"], "MRR@10")
    rows, changes = first.intervals(), evalrs.compare(first, second).table().set_index("test")
    assert first["double"] == 2 * first["HR@10"]
    assert rows.high["double"] - rows.low["double"] == pytest.approx(
        2 * (rows.high - rows.low)["HR@10"], rel=0.15
    )
    assert changes.difference["double"] == pytest.approx(2 * changes.difference["HR@10"])
    assert changes.low["double"] < changes.difference["double"] < changes.high["double"]


def test_a_faulty_score_costs_no_test():
    result = run(
        suite=Suite(
            ["HR@10"], scores={"absent": lambda values: values["P@3"], "raises": lambda values: 1 / 0}
        )
    )
    assert result.scores == {"absent": None, "raises": None} and result["HR@10"] > 0
    assert "P@3 has no value" in str(result) and "ZeroDivisionError" in str(result)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: "rankng", "no suite named 'rankng'"),
        (lambda: ["HR@10"], "or an evalrs.Suite"),
        (lambda: Suite([]), "needs tests"),
        (lambda: Suite(["HR@10"], headline="P@3"), "not among the suite's tests"),
        (lambda: Suite(["HR@10"], scores={"x": 3}), "as functions"),
        (lambda: Suite(["HR@10"], scores={"HR@10": len}), "both a test and a score"),
        (lambda: replace(Suite.named("ranking"), headline="HR@10"), "that of a built-in suite"),
    ],
)
def test_a_bad_suite_is_refused_before_training(make, words):
    with pytest.raises(evalrs.EvalRSError, match=words):
        run(evalrs.RecModel(), suite=make())


def test_the_command_takes_a_suite_of_the_users_own(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import evalrs\nSUITE = evalrs.Suite(['P@3'], scores={'triple': lambda v: 3 * v['P@3']})"
    )
    options = ("--model", "popular", "--data", "synthetic:tiny", "-o", tmp_path / "a.json")
    assert run_cli("evaluate", *options, "--suite", f"{tmp_path / 'mine.py'}:SUITE").returncode == 0
    result = evalrs.Result.load(tmp_path / "a.json")
    assert result["triple"] == 3 * result["P@3"] > 0
    assert run_cli("report", tmp_path / "a.json", "-o", tmp_path / "a.html").returncode == 0
    refused = run_cli("verify", tmp_path, "--claim", tmp_path / "a.json", "--data", "synthetic:tiny")
    assert refused.returncode == 2 and "with the suite challenge" in refused.stderr
