"""Revenue and business rules, and a gate on them."""

import json

import pandas as pd
import pytest

import evalrs
from evalrs.errors import InputError
from evalrs.results.gate import check
from evalrs.splits import NextBasket
from tests.metrics.test_queries import OwnProducts
from tests.support import run_cli, shared

ITEMS = pd.DataFrame(
    {"item_id": list("abcdef"), "brand": ["x", "x", "x|y", "y", None, None], "banned": [False] * 5 + [True]}
)
LISTS = {1: ["f", "a", "b", "c"], 2: ["nowhere", "d"], 3: ["e", "f"]}
TRUTH = pd.DataFrame(
    {"user_id": [1, 1, 1, 2, 3, 4], "item_id": list("aacdea"), "paid": [1.0, 2, 4, 8, 16, 32]}
)


class Fixed:
    def train(self, train_df):
        pass

    def predict(self, queries):
        return LISTS


def run(*tests, **options):
    users = pd.DataFrame({"user_id": [1, 2, 3, 4], "plan": ["pro", "free", "free", "free"]})
    train = pd.DataFrame({"user_id": [1, 2, 3, 4], "item_id": "b", "paid": 0.0})
    data = evalrs.Dataset.read(train, test=TRUTH, items=ITEMS, users=users, **options)
    return evalrs.evaluate(Fixed(), data, suite=evalrs.Suite(tests), verbose=False)


BY_HAND = {
    "Revenue(paid)@3": (3 + 8 + 16 + 0) / 4,
    "Share(item.brand=x)@4": (3 / 4 + 0 + 0) / 3,
    "Share(item.brand=Y)@4": (1 / 4 + 1 / 2 + 0) / 3,
    "Share(item.banned=true)@2": (1 / 2 + 0 + 1 / 2) / 3,
    "MaxSame(item.brand)@4": (3 + 1 + 0) / 3,
    "Invalid@4": (0 + 1 / 2 + 0) / 3,
    "NoList": 1 / 4,
}


def test_by_hand_in_a_run_and_for_saved_lists():
    assert run(*BY_HAND).values == pytest.approx(BY_HAND)
    with pytest.warns(UserWarning):
        scores = evalrs.score(TRUTH, LISTS, list(BY_HAND), items=ITEMS)
    assert {name: score.value for name, score in scores.items()} == pytest.approx(BY_HAND)


def test_rules_see_the_items_that_are_no_candidates(tmp_path):
    @evalrs.rec_test
    def starts_with_f(fold):
        assert not (fold.picks == "f").any().any()
        return fold.returned[0] == "f"

    result = run("MRR@4", "Invalid@4", starts_with_f, candidates=list("abcde"))
    assert result.values == pytest.approx(
        {"MRR@4": 3 / 4, "Invalid@4": (1 / 4 + 1) / 3, "starts_with_f": 1 / 4}
    )
    loaded = evalrs.Result.load(result.save(tmp_path / "result.json"))
    again = loaded.with_tests(["Share(item.banned=true)@2"], data=result._dataset)
    with pytest.raises(AssertionError, match="banned"):
        evalrs.assert_passes(again, {"rule": [{"test": "Share(item.banned=true)@2", "max": 0}]})


def test_a_misspelt_value_fails_its_test():
    assert "Its values are x and y" in run("NoList", "Share(item.brand=z)@4").failed["Share(item.brand=z)@4"]


def test_a_rule_can_bound_the_worst_list():
    result = run("MaxSame(item.brand)@4", "Coverage@4", "WorstSlice(user.plan)@4")

    def outcome(**rule):
        (found,) = check(result, {"rule": [{"test": "MaxSame(item.brand)@4", **rule}]})
        return found.passed, found.detail

    assert outcome(max=2)[0]
    assert outcome(max=2, every=True) == (False, "broken by 1 of 3 lists; the worst, of user 1, has 3")
    assert outcome(max=3, every=True) == (True, "the worst of 3 lists has 3")
    assert outcome(min=1, every=True) == (False, "broken by 1 of 3 lists; the worst, of user 3, has 0")
    assert outcome(max=2, every=True, slice="plan = free") == (True, "the worst of 2 lists has 1")
    assert not outcome(test="Coverage@4", min=0, every=True)[0]
    with pytest.raises(InputError, match="every applies to min and max"):
        outcome(max_regression=0, every=True)


def test_an_exported_truth_keeps_the_column_of_revenue(tmp_path):
    orders = pd.concat([TRUTH.assign(item_id="b", timestamp=1), TRUTH.assign(timestamp=2)])
    orders.to_csv(tmp_path / "orders.csv", index=False)
    done = run_cli(
        "queries", "--data", tmp_path / "orders.csv", "--split", "time:at=2", "--keep", "paid", "-o", tmp_path
    )
    assert done.returncode == 0, done
    assert (
        evalrs.score(tmp_path / "truth.parquet", LISTS | {4: ["b"]}, "Revenue(paid)@3")[
            "Revenue(paid)@3"
        ].value
        == 27 / 4
    )


def test_golden_rules():
    expected = json.loads(shared("shop", "expected_rules.json").read_text())
    data = evalrs.Dataset.read(
        shared("shop", "transactions.parquet"), items=shared("shop", "products.parquet")
    )
    suite = evalrs.Suite(list(expected))
    result = evalrs.evaluate(
        OwnProducts(), data, split=NextBasket(at="2017-12-01"), suite=suite, verbose=False
    )
    assert result.values == pytest.approx(expected, abs=1e-9)
