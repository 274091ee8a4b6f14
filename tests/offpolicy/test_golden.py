"""The values that Open Bandit Pipeline and a separate numpy script give on real logs, and a known truth."""

import json

import pytest

import evalrs
from tests.support import run_cli, shared

BANDIT = shared("bandit")
SLATES = shared("slates")
CASES = json.loads((BANDIT / "expected.json").read_text())


@pytest.mark.parametrize("name", CASES)
def test_real_logs(name):
    case = CASES[name]
    found = evalrs.estimate(*(BANDIT / case[key] for key in ("log", "policy", "predictions"))).to_dict()
    expected = case["obp"] | case["numpy"]
    del expected["mean_weight_interval"]
    for prefix in ("", "logged_", "difference_"):
        expected[f"{prefix}low"], expected[f"{prefix}high"] = expected.pop(f"{prefix}interval")
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=1e-9, abs=1e-12)
    assert found["value"] == found["snips"] and found["verdict"] == "unclear"


def test_three_positions_with_repeated_users():
    expected = json.loads((SLATES / "expected.json").read_text())["per row"]
    done = run_cli(
        "estimate", "--log", SLATES / "log.parquet", "--predictions", SLATES / "lists.csv", "--json"
    )
    found = json.loads(done.stdout)
    for key in ("logged", "ips", "snips", "rips"):
        assert found[key] == pytest.approx(expected[key], rel=1e-9)
    truth = expected["truth of the lists"]
    assert found["low"] < truth < found["high"] and found["rips_low"] < truth < found["rips_high"]
    assert found["difference_low"] < truth - expected["truth of the logger"] < found["difference_high"]
    assert (found["verdict"], found["unit"], found["units"]) == ("better", "user", 400)


def test_a_slice_gets_no_verdict_from_one_click():
    slices = evalrs.estimate(BANDIT / "all_random.parquet", BANDIT / "all_policy_bts.csv").slices()
    lucky = slices.set_index("slice").loc["user_feature_3 = g0"]
    assert lucky.logged * lucky.rows == pytest.approx(1) and lucky.value > 10 * lucky.logged
    assert not slices.verdict.isin(["better", "worse"]).any()
