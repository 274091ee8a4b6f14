"""Means over only some of a fold's users or targets."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import evalrs
from evalrs.metrics.measures import Mean
from evalrs.results.intervals import estimates_of
from tests.support.shop import Says
from tests.support.simulated import fold_of, record_of

# Day 1 has 1 cold user and day 2 has 9. Each wants an item that is cold too, and nine warm users want neither.
COLD = {"c0": 1, **{f"c{user}": 2 for user in range(1, 10)}}
TESTS = ["ColdUserHR", "ColdItemHR", "HR@100"]


class ByDay(evalrs.splits.Split):
    n_folds = 2

    def fold(self, dataset, number, seed):
        day = dataset.column("timestamp", np.arange(len(dataset))) // 86_400 - 15_000
        return evalrs.splits.Fold(dataset, number, day == 0, day == number + 1)


@evalrs.rec_test
def of_newcomers(fold):
    return fold.hit.where(fold.hit.index.str.startswith("c")).astype(float)


def run(*found):
    rows = [(f"w{user}", item, day) for user in range(9) for day, item in enumerate("abb")] + [("x", "b", 0)]
    events = pd.DataFrame(
        [*rows, *((user, "z", day) for user, day in COLD.items())], columns=["user", "item", "day"]
    )
    data = evalrs.Dataset.read(events.assign(timestamp=(15_000 + events.pop("day")) * 86_400))
    model = Says({"w0": "a", **dict.fromkeys(found, "z")})
    return evalrs.evaluate(
        model, data, split=ByDay(), suite=evalrs.Suite([*TESTS, of_newcomers]), verbose=False
    )


def test_each_cold_user_counts_alike_and_so_does_each_fold_of_a_whole_mean(tmp_path):
    result = evalrs.Result.load(run("c0", "c1").save(tmp_path / "run.json"))
    whole = (1 / 10 + 1 / 18) / 2
    assert result.values == pytest.approx(
        {"ColdUserHR": 0.2, "ColdItemHR": 0.2, "of_newcomers": 0.2, "HR@100": whole}
    )
    found = result.intervals().loc["ColdUserHR"]
    assert (found.low, found.high) == pytest.approx(stats.beta(2.5, 8.5).ppf([0.025, 0.975]))
    table = result.outcomes().fillna(0)
    assert np.average(table["ColdItemHR"], weights=table["ColdItemHR weight"]) == pytest.approx(0.2)


def test_the_comparison_and_the_gate_see_the_pooled_value():
    one, three = run("c0"), run("c1", "c2", "c3")  # by folds, 0.5 against 0.17
    row = evalrs.compare(one, three).table().set_index("test").loc["ColdUserHR"]
    assert (row.difference, row.verdict) == (pytest.approx(0.2), "unclear")
    assert row.p_value == pytest.approx(
        10 / 16 - 4 / 16, abs=0.05
    )  # the mid-p of 3 : 1 among four who differ
    rules = {"rule": [{"test": "ColdUserHR", "min": 0.25}]}
    evalrs.assert_passes(three, rules)
    with pytest.raises(AssertionError, match=r"0\.10000"):
        evalrs.assert_passes(one, rules)


def folds_with(name, *parts):
    return record_of(
        *(
            fold_of(np.arange(len(it)), np.ones(len(it)), n, **{name: Mean(np.array(it))})
            for n, it in enumerate(parts)
        )
    )


@pytest.mark.parametrize(("name", "value"), [("BEING_LESS_WRONG", 0.5), ("own", 0.25)])
def test_the_challenge_keeps_its_mean_of_folds(name, value):
    assert estimates_of(folds_with(name, [1.0, np.nan], [0.0, 0, 0])).tests[name].value == value


def test_where_one_run_is_pooled_both_are():
    whole, partial = (folds_with("own", [8.0], [2.0] * 8 + [last]) for last in (2.0, np.nan))
    row = evalrs.compare(whole, partial).table().set_index("test").loc["own"]
    assert (whole.values["own"], row.baseline, row.value) == pytest.approx((5, 26 / 10, 24 / 9))
