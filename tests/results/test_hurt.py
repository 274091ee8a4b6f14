from dataclasses import replace

import numpy as np
import pytest

import evalrs
from evalrs.errors import InputError
from evalrs.metrics.labels import Labels
from evalrs.metrics.measures import Mean
from evalrs.metrics.rectest import RecTestInfo
from evalrs.results.gate import check
from evalrs.results.weak_slices import hurt_groups, weak_slices
from tests.support.simulated import Plans, labels, run_of, study_of

PLAN = np.repeat([0, 1, 2], [100, 450, 450])


def run(hits, names=("pro", "free", "team"), model="model", **measures):
    """Each plan's first `hits` users have a hit. The region cuts evenly across plans and hits."""
    ranks = np.concatenate([np.arange(size) < it for size, it in zip(np.bincount(PLAN), hits, strict=True)])
    record = run_of(ranks, model=model, **measures)
    record.folds[0].user_attributes = {"plan": Labels(PLAN, names), "region": labels(np.arange(1000) % 2)}
    return record


OLD, NEW = run((68, 200, 200), model="old"), run((16, 226, 226), model="new")
STORY = "hurt plan = pro (100 users): HIT_RATE fell there from 68.0% to 16.0%, and changed by +5.8 points elsewhere."


def test_a_flat_change_that_hurts_one_plan_names_it_and_no_other():
    comparison = evalrs.compare(OLD, NEW)
    assert comparison.differences[0].difference == 0
    table = comparison.weak_slices()
    assert list(table.columns) == list(weak_slices(OLD).columns)
    ((_, found),) = table.iterrows()
    assert (found.group, found.users) == ("plan = pro", 100)
    assert [found.value, found.rest, found.gap] == pytest.approx([-0.52, 52 / 900, -0.52 - 52 / 900])
    # Welch's margin is 1.96 * sqrt(0.52 * 0.48 / 100 + 0.0578 * 0.9422 / 900).
    assert (found.high - found.low) / 2 == pytest.approx(0.099, abs=0.005)
    assert comparison.who_was_hurt() == f"new {STORY}"
    assert STORY in " ".join(str(comparison).split())


def test_the_gate_names_the_group_and_a_rule_that_fails_on_it():
    checks = check(NEW, {"rule": [{"test": "HIT_RATE", "max_regression": 0}]}, against=OLD)
    assert all(it.passed for it in checks)
    assert STORY in checks.notes[0]
    assert 'test = "HIT_RATE", slice = "plan = pro" and max_regression = 0' in checks.notes[1]
    rule = {"test": "HIT_RATE", "slice": "plan = pro", "max_regression": 0}
    with pytest.raises(
        AssertionError, match=r"FAIL  HIT_RATE \[plan = pro\] does not regress: 0.68000 to 0.16000"
    ):
        evalrs.assert_passes(NEW, {"rule": [rule]}, against=OLD)


@pytest.mark.parametrize(
    ("before", "after", "groups"),
    [
        ((90, 200, 200), (50, 200, 200), ["plan = pro"]),  # though it is still the best served
        ((10, 200, 200), (10, 400, 400), []),  # it only gained less
        ((60, 270, 270), (30, 135, 135), []),  # all lost alike
        ((60, 270, 270), (60, 270, 270), []),
    ],
)
def test_hurt_is_below_zero_and_below_the_rest(before, after, groups):
    assert evalrs.compare(run(before), run(after)).weak_slices().group.tolist() == groups


def test_where_lower_is_better_a_rise_hurts():
    noise = np.random.default_rng(0).normal(0, 0.1, (2, 1000))
    runs = [
        run((9, 9, 9), cost=Mean(5 + it + by * np.array([1, 0, -1])[PLAN])) for by, it in enumerate(noise)
    ]
    for it in runs:
        it.tests["cost"] = RecTestInfo(higher_is_better=False)
    comparison = evalrs.compare(*runs, test="cost")
    assert comparison.weak_slices().group[0] == "plan = pro"
    assert "plan = team" not in set(comparison.weak_slices().group)
    assert "cost rose there from" in comparison.who_was_hurt()
    assert set(comparison.users().query("user_id < 100").change) == {"lost"}


def test_several_models_share_the_error():
    comparison = evalrs.compare(OLD, NEW, replace(OLD, model="same"))
    table = comparison.weak_slices()
    assert table[["model", "group"]].to_numpy().tolist() == [["new", "plan = pro"]]
    assert table.p_adjusted[0] / evalrs.compare(OLD, NEW).weak_slices().p_adjusted[0] == pytest.approx(2)
    assert comparison.weak_slices(model="same").empty
    assert comparison.who_was_hurt("same").startswith("No group was clearly hurt in HIT_RATE")
    with pytest.raises(InputError, match="Name one of new and same"):
        comparison.weak_slices(model="old")


def test_a_groups_name_stays_text():
    names = ("<b>|\x1b[2J", "free", "team")
    comparison = evalrs.compare(run((68, 200, 200), names), run((16, 226, 226), names))
    assert r"plan = \<b\>\|" in comparison.to_markdown()
    assert "\x1b" not in str(comparison) + comparison.to_latex()


def test_results_without_columns_are_compared_but_not_searched():
    comparison = evalrs.compare(run_of([1, 0] * 50), run_of([0, 1] * 50))
    assert "hurt" not in str(comparison)
    with pytest.raises(InputError, match="no user or item columns"):
        comparison.weak_slices()


def test_equal_models_seldom_hurt_anyone():
    random, plans = np.random.default_rng(0), Plans(folds=2)
    assert (
        sum(bool(hurt_groups(*plans.sample(random, None, None), "HIT_RATE").groups) for _ in range(100)) <= 6
    )


def test_the_luck_of_training_in_a_group_is_not_taken_for_harm():
    random, plans = np.random.default_rng(0), Plans(plan_luck=0.08)
    pairs = [plans.sample(random, None, None, trainings=4) for _ in range(30)]
    assert sum(bool(hurt_groups(old[:1], new[:1], "HIT_RATE").groups) for old, new in pairs) >= 12
    assert sum(bool(hurt_groups(old, new, "HIT_RATE").groups) for old, new in pairs) <= 2
    old, new = plans.sample(random, None, plans.flat(0.16), trainings=6)
    assert evalrs.compare(study_of(old=old, new=new)).weak_slices().group.tolist() == ["plan = s0"]
