from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import evalrs
from evalrs.metrics.measures import Mean
from evalrs.results.estimates import Resampled, StoredScore
from evalrs.results.intervals import estimate
from evalrs.results.result import Result, resampled
from evalrs.results.weak_slices import weak_slices
from tests.support.simulated import Revenue, Spending, difference, labels, run_of


def interval_of(*means):
    found = estimate(Resampled([(np.arange(len(it.values)), {"it": it}) for it in means])).tests["it"]
    return found.low, found.high


def coverage(intervals, truth):
    return np.mean([low <= truth <= high for low, high in intervals])


@pytest.mark.slow
@pytest.mark.parametrize(
    "revenue",
    [Revenue(), Revenue(share=0.1), Revenue(refunds=1), Revenue(weighted=True), Revenue(folds=3)],
    ids=["plain", "mostly zero", "losses", "weighted", "three folds"],
)
def test_the_interval_of_revenue_covers_its_mean(revenue):
    random = np.random.default_rng(0)
    runs = (revenue.sample(random)[0].measures("revenue") for _ in range(200))
    assert 0.9 <= coverage([interval_of(*means) for means in runs], revenue.mean) <= 0.99


def test_a_rate_whose_weights_have_a_heavy_tail():
    random = np.random.default_rng(0)
    means = (Mean(1.0 * (random.random(300) < 0.05), random.lognormal(0, 2, 300)) for _ in range(200))
    assert coverage(map(interval_of, means), 0.05) >= 0.9


@pytest.mark.parametrize("law", ["normal", "uniform", "exponential", "poisson"])
def test_ordinary_values_keep_students_interval(law):
    for values in 3 + 10.0 * getattr(np.random.default_rng(0), law)(size=(20, 500)):
        expected = stats.t.interval(0.95, 499, values.mean(), stats.sem(values))
        assert interval_of(Mean(values)) == pytest.approx(expected)


def test_the_interval_follows_the_unit_and_the_sign_and_spares_the_near_end():
    values = np.append(np.random.default_rng(0).lognormal(0, 2, 299), 1e5)
    low, high = interval_of(Mean(values))
    assert 0 <= low < values.mean() < 3 * values.mean() < high
    assert interval_of(Mean(-1e80 * values)) == pytest.approx((-1e80 * high, -1e80 * low))


def test_the_table_names_the_test_and_a_score_of_it_reaches_as_far(tmp_path):
    (record,) = Revenue().sample(np.random.default_rng(1))
    score = StoredScore.of("cost", lambda values: -2 * values["revenue"], resampled(record), {})
    result = Result.load(replace(record, stored_scores=[score]).save(tmp_path / "run.json"))
    table = result.intervals()
    assert table.low["cost"] == pytest.approx(-2 * table.high["revenue"], rel=0.1)
    assert "revenue, cost: heavy-tailed" in str(result)


@pytest.mark.slow
def test_a_difference_is_covered_and_equal_means_raise_no_alarm():
    revenue, random, rows, alarms = Revenue(), np.random.default_rng(0), [], []
    for _ in range(150):
        record, doubled = revenue.sample(random, 2)
        flat = {"revenue": Mean(random.normal(revenue.mean, 1, 300))}
        steady = replace(record, folds=[replace(record.folds[0], measures=flat)])
        for other, found in ((doubled, rows), (steady, alarms)):
            found.append(difference(record, other, "revenue"))
    assert coverage([(row.low, row.high) for row in rows], revenue.mean) >= 0.9
    assert np.mean([row.verdict == "better" for row in rows]) > 0.6
    assert np.mean([row.verdict != "unclear" for row in alarms]) <= 0.1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sparse", "steady", "users"),
    [(Spending(0.03, 2), Spending(0.5, 0.5), 300), (Spending(0.003, 0), Spending(0.3, 0), 1000)],
)
def test_equal_means_of_unequal_shapes_raise_no_alarm(sparse, steady, users):
    random = np.random.default_rng(2022)
    pairs = ((steady.sample(random, users), sparse.sample(random, users)) for _ in range(300))
    assert np.mean([difference(*pair, "revenue").is_clear for pair in pairs]) <= 0.06


def test_the_gate_is_not_sure_of_a_ceiling_that_the_tail_may_pass():
    (record,) = Revenue().sample(np.random.default_rng(1))
    values = record.measures("revenue")[0].values
    rule = {"test": "revenue", "max": values.mean() + 2.5 * stats.sem(values), "sure": True}
    with pytest.raises(AssertionError, match="heavy-tailed"):
        evalrs.assert_passes(record, {"rule": [rule]})


def test_the_gap_of_a_weak_group_is_covered():
    random, group, gaps = np.random.default_rng(0), np.arange(2000) % 2, []
    for _ in range(100):
        record = run_of(group, revenue=Mean(random.lognormal(0, 2, 2000) * np.where(group, 1, 0.01)))
        record.folds[0].user_attributes = {"plan": labels(group)}
        gaps += weak_slices(record, "revenue")[["low", "high"]].to_numpy().tolist()
    assert len(gaps) > 80
    assert coverage(gaps, -0.99 * np.exp(2)) >= 0.9
