"""Each expected value is worked out from the table in tests/support/shop.py."""

import pickle
from math import log2, sqrt

import pytest

import evalrs
from evalrs.errors import InputError
from evalrs.metrics.catalogue import CATALOGUE, find_test
from tests.support import ROOT, run_cli
from tests.support.shop import ITEMS, TARGETS, Says, run, shop

EXAMPLES = [family.example for families in CATALOGUE.values() for family in families]
SECOND = 1 / log2(3)  # the discount at rank 2


def kl(*pairs):
    return sum(p * log2(p / (0.99 * q + 0.01 * p)) for p, q in pairs)


BY_HAND = {
    "HR@2": 2 / 5,
    "MRR@3": (1 + 1 / 2 + 1 / 3) / 5,
    "P@4": 3 / 4 / 5,
    "R@1": 1 / 5,
    "AP@2": (1 + 1 / 2) / 5,
    "AP_capped@2": (1 + 1 / 2) / 5,
    "nDCG@3": (1 + SECOND + 1 / 2) / 5,
    # u5 has no history, so k is 1 and the hit at rank 3 is too late.
    "HR@history": 2 / 5,
    "MRR@history": (1 + 1 / 2) / 5,
    # The targets d c b f e weigh 1, 1, 1/2, 1, 1 by users, and 1, 1/5, 1/2, 1, 1 by plays.
    "InvPopRecall@2": 2 / 4.5,
    "InvFreqMissRate@2": 2.5 / 3.7,
    "Coverage@1": 3 / 6,
    "Coverage@2": 5 / 6,
    # Exposure at 2: a b c d 1 each, e 3 (u3's repeat counts once), f 0. Pairs differ by 4×2 + 4×1 + 3.
    "Gini@2": 15 / (6 * 7),
    # Of 4 train users: a 0 bits, b 1, the rest 2.
    "Novelty@2": (2 + 2 + 2 + 0.5) / 4,
    "MeanPopularity@2": (0.5 + 0.5 + 0 + 3) / 4,
    "LongTail@2": (1 + 1 + 1 + 0.5) / 4,
    # u1: d-e. u2: e-c, e-d, c-d. u3 has one vector. u5: a-b, a-e, b-e.
    "ILD@3": (1 + 2 / 3 + 4 / 3) / 3,
    # Miss rates: overall 2/5; p 0, f 1, no plan 1/2.
    "MRED(user.plan)": -(0.4 + 0.6 + 0.1) / 3,
    "WorstSlice(user.plan)": 0,
    "CV(user.plan)": sqrt(1 / 6) / 0.5,
    "SliceGini(user.plan)": 2 / (3 * 1.5),
    "MRED(user.plan)@1": -(0.3 + 0.2 + 0.2) / 3,
    # Under 18: 0. From 18: 1/3. The age -1 is unknown: 1.
    "MRED(user.age:18)": -(0.4 + 1 / 15 + 0.6) / 3,
    # Targets under 30: d b, 1/2. From 30: c e, 0. No price: f, 1.
    "MRED(item.price:30)": -(0.1 + 0.4 + 0.6) / 3,
    # 9 o'clock: u1, and u2 by the earlier of a tie. 22: u3 u4. None: u5.
    "MRED(hour)": -(0.4 + 0.6 + 0.4) / 3,
    "WorstSlice(activity:1/3)": 1 / 3,
    # Popularity 0 (f e) misses 1/2, popularity 1 (d c) 0, popularity 2 (b) 1.
    "PopularityGini": 2 / (3 * 1.5),
    "ColdUserHR": 1,
    "ColdUserHR(2)@2": 1 / 4,
    "ColdItemHR": 1 / 2,
    "ColdItemHR(1)": 3 / 4,
    # Impurity of u1 u2 u3: histories 4/9, 0, 0; lists 1/2, 2/3, 0. Centred, that is (2, -1, -1) and (2, 5, -7).
    "VarietyAgreement@3": 6 / sqrt(6 * 78),
    # u1 (1, 0), u2 (0, 1), u3 (-1, and -1 for the repeat), u5 (-1, -1). u4's target has no vector.
    "TargetSimilarity@2": (1 - 1 - 1) / 4,
    "TargetSimilarity@1": (1 + 0 - 1 - 1) / 4,
    "Miscalibration(item.genre)@2": (kl((5 / 6, 0), (1 / 6, 1 / 2)) + kl((1, 1 / 4)) + 2 * log2(100)) / 4,
    # First pick to target: d-d, e-c, e-b, a-e.
    "TaxonomyDistance(item.path)": (0 + 3 + 4 + 4) / 4,
    "TaxonomyDistance(item.genre/item.artist_id)": (0 + 4 + 4 + 4) / 4,
    "Ratio(item.price)": (1 + 2 + 4 + 1 / 8) / 4,
    "LogRatio(item.price)": (0 + 1 + 2 - 3) / 4 + 0.0,
}


@pytest.fixture(scope="module")
def result():
    return run(list(BY_HAND))


@pytest.mark.parametrize("name", BY_HAND)
def test_by_hand(result, name):
    assert result[name] == pytest.approx(BY_HAND[name], abs=1e-9)


def test_values_survive_saving(result, tmp_path):
    assert evalrs.Result.load(result.save(tmp_path / "r.json")).values == result.values


def test_a_saved_run_takes_the_same_tests_later(result, tmp_path):
    saved = evalrs.Result.load(run([]).save(tmp_path / "r.json"))
    assert saved.with_tests(list(BY_HAND), data=shop()).values == result.values
    bare = saved.with_tests(["nDCG@3", "Coverage@2", "Novelty@2", "OrderInvariance", "PerturbationOverlap"])
    assert (bare["nDCG@3"], bare["Coverage@2"]) == (result["nDCG@3"], result["Coverage@2"])
    assert "data=" in bare.skipped["Novelty@2"]
    assert {"OrderInvariance", "PerturbationOverlap"} < set(bare.skipped)


def test_several_targets():
    names = [
        "AP@2",
        "AP_capped@2",
        "InvPopRecall@2",
        "ColdItemHR@2",
        "MRED(item.price:30)@2",
        "Ratio(item.price)",
    ]
    result = run(names, targets=[("u1", "d"), ("u1", "e"), ("u1", "f"), ("u2", "c")])
    assert [result[name] for name in names] == pytest.approx(
        [(2 / 3 + 1 / 2) / 2, (1 + 1 / 2) / 2, 3 / 4, 1 / 2, -(1 / 4 + 1 / 4 + 3 / 4) / 3, (9 / 16 + 2) / 2]
    )


def test_a_tree_shares_only_the_start_of_two_paths():
    # a and d both end in x, but below different genres.
    result = run(["TaxonomyDistance(item.path)"], Says({"u1": "a", "u2": "a"}), targets=TARGETS[:2])
    assert result["TaxonomyDistance(item.path)"] == (4 + 1) / 2


def test_the_first_place_weighs_most():
    result = run(["TargetSimilarity@2"], targets=TARGETS[:1])
    assert result["TargetSimilarity@2"] == pytest.approx(1 / (1 + SECOND))


def test_ids_outside_the_catalogue_earn_nothing():
    names = ["Coverage@3", "Novelty@3", "LongTail@3", "Ratio(item.price)"]
    result = run(names, Says({"u1": "?!a"}))
    assert [result[name] for name in names] == [1 / 6, 0, 0, None]


def test_absent_input_skips_and_wrong_input_fails():
    names = ["MRED(user.height)", "Ratio(item.genre)", "MRED(item.genre:q2)", "Miscalibration(item.mood)"]
    result = run(names, items={**ITEMS, "mood": [None] * 6})
    assert "no user column 'height'" in result.skipped[names[0]]
    assert all("must hold numbers" in result.failed[name] for name in names[1:3])
    assert "mood" in result.skipped[names[3]]


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_example_is_listed_documented_and_picklable(name):
    assert pickle.loads(pickle.dumps(find_test(name))).name == name
    assert f"  {name}" in run_cli("tests").stdout
    assert f"`{name}`" in (ROOT / "docs" / "reference" / "tests.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("typed", "standard"),
    [
        (" ndcg@10 ", "nDCG@10"),
        ("MAP@5", "AP@5"),
        ("recall", "R@100"),
        ("hr@History", "HR@history"),
        ("long_tail @ 05", "LongTail@5"),
        ("mred( user.age : 18.0/2.5e1 )", "MRED(user.age:18/25)"),
        ("MRED(user.genre:token)", "MRED(user.genre:token)"),
        ("cv(Activity:Q4)@10", "CV(activity:q4)@10"),
        ("consistency(ndcg@10)", "Consistency(nDCG@10)"),
    ],
)
def test_spellings(typed, standard):
    assert find_test(typed).name == standard


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("nDGC@10", "Did you mean nDCG@10"),
        ("Coverag", "Did you mean Coverage@10"),
        ("mred_gendre", "Did you mean MRED_GENDER"),
        ("", "evalrs tests"),
        ("nDCG@1001", "from 1 to 1000"),
        ("Coverage@0", "from 1 to 1000"),
        ("Coverage(user.age)", "nothing in brackets"),
        ("Ratio(item.price)@5", "no cut-off"),
        ("Ratio", "item.COLUMN"),
        ("MRED(age)", "user.COLUMN"),
        ("MRED(user.age:30/20)", "rising edges"),
        ("MRED(user.age:q1)", "rising edges"),
        ("MRED(user.age:1//2)", "rising edges"),
        ("ColdUserHR(-1)", "whole number"),
        ("Consistency(Coverage@10)", "not a mean over users"),
        ("Consistency(" * 1000, "at most 500"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_name_is_refused_with_its_hint(name, hint):
    with pytest.raises(InputError, match=hint):
        find_test(name)
