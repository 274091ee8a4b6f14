import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import evalrs
from evalrs.challenge.scores import OFFICIAL_ANCHORS
from evalrs.challenge.suite import PhaseTwo
from evalrs.metrics.measures import Consistency, Correlation, Fixed, Mean, Pooled, Sliced
from evalrs.results.estimates import Resampled
from evalrs.results.intervals import estimate, estimates_of
from evalrs.results.loading import parse_result
from evalrs.results.saving import encode_result
from tests.support import shared
from tests.support.runs import golden_result
from tests.support.simulated import World, fold_of, labels, record_of, run_of


def width(found):
    return found.high - found.low


def hits(count, users):
    return (np.arange(users) < count).astype(int)


def test_one_fold_gets_jeffreys_interval():
    found = estimates_of(run_of(hits(30, 100))).tests["HIT_RATE"]
    assert (found.low, found.high) == pytest.approx(stats.beta(30.5, 70.5).ppf([0.025, 0.975]))


def test_the_same_users_in_four_folds_say_no_more_than_in_one():
    ranks, slices = hits(120, 400), np.arange(400) % 2
    one = estimates_of(run_of(ranks, slices)).tests
    same, other = (
        estimates_of(
            record_of(*(fold_of(np.arange(400) + n * step, ranks, n, slices) for n in range(4)))
        ).tests
        for step in (0, 400)
    )
    for tests, share in ((same, 1), (other, 0.5)):
        assert width(tests["HIT_RATE"]) == pytest.approx(share * width(one["HIT_RATE"]), rel=0.1)
    assert width(same["MRED_COUNTRY"].slices[0]) == pytest.approx(width(one["MRED_COUNTRY"].slices[0]))
    assert width(other["MRED_COUNTRY"].slices[0]) == pytest.approx(
        width(same["MRED_COUNTRY"].slices[0]) / 2, rel=0.02
    )


def test_many_targets_of_one_user_that_go_together_count_once():
    misses, codes = 1.0 - hits(120, 400), np.arange(400) % 4
    each = Sliced(np.repeat(misses, 5), labels(np.repeat(codes, 5)), np.arange(401) * 5)
    tests = estimates_of(run_of(hits(120, 400), codes, each=each)).tests
    assert tests["each"].chance == pytest.approx(tests["MRED_COUNTRY"].chance, rel=0.05)


def test_chance_level_and_p_value_agree_with_shuffling_the_labels():
    random = np.random.default_rng(3)
    codes = np.repeat(np.arange(5), [300, 100, 40, 15, 5])
    ranks = (random.random(460) < 0.3).astype(int)
    found = estimates_of(run_of(ranks, codes)).tests["MRED_COUNTRY"]
    shuffled = np.array([Sliced(1.0 - ranks, labels(random.permutation(codes))).value for _ in range(2000)])
    assert found.chance == pytest.approx(shuffled.mean(), rel=0.06)
    assert found.p_value == pytest.approx((shuffled <= found.value).mean(), abs=0.06)


@pytest.mark.slow
@pytest.mark.parametrize("rates", [(0.3,) * 6, (0.3, 0.4, 0.2, 0.3, 0.1, 0.5)])
def test_the_interval_covers_the_true_gap(rates):
    world, random = World(500, (40, 30, 15, 10, 4, 1), rates, folds=2, share=0.7), np.random.default_rng(1)
    truth = -np.abs(np.array(rates) - world.hit_rate).mean()
    runs = (world.sample(random)[0].folds for _ in range(60))
    found = [
        estimate(Resampled([(it.users, {"gap": it.measures["MRED_COUNTRY"]}) for it in folds])).tests["gap"]
        for folds in runs
    ]
    assert np.mean([it.low <= truth + 1e-12 and truth - 1e-12 <= it.high for it in found]) >= 0.87
    assert np.mean([width(it) for it in found]) < 0.15
    alarms = np.mean([it.p_value < 0.05 for it in found])
    assert alarms <= 0.13 if len(set(rates)) == 1 else alarms > 0.3


@pytest.mark.parametrize("count", [0, 1, 49, 50])
@pytest.mark.parametrize("summary", ["mred", "worst", "gini"])
def test_all_misses_or_all_hits_do_not_look_certain(count, summary):
    ranks = hits(count, 50)
    sliced = Sliced(1.0 - ranks, labels(np.arange(50) // 20, 4), summary=summary)
    found = estimates_of(run_of(ranks, MRED_COUNTRY=sliced))
    parts = found.tests["MRED_COUNTRY"].slices
    assert [part.size for part in parts] == [20, 20, 10]
    for it in (*found.tests.values(), *parts, found.scores["rounded score"]):
        assert width(it) > 0.005
    json.dumps(found.as_json(), allow_nan=False)


def test_one_user():
    found = estimates_of(run_of([1], [0], own=Mean(np.array([4.0]))))
    assert found.tests["HIT_RATE"].low < 0.2
    assert found.tests["own"].low is None
    json.dumps(found.as_json(), allow_nan=False)


def test_each_kind_of_measure():
    random = np.random.default_rng(0)
    x, noise = random.standard_normal((2, 2000))
    measures = {
        "r": Correlation(x, x + noise),
        "pooled": Pooled(0.5, x),
        "huge": Mean(1e60 * x),
        "weighted": Mean(x, np.arange(2000) % 2 * 3.0),
        "constant": Mean(np.full(2000, 0.1)),
        "fixed": Fixed(3),
        "empty": Mean(np.full(2000, np.nan)),
        "steady": Consistency(x),
    }
    tests = estimates_of(run_of(hits(500, 2000), **measures)).tests
    error = 2000**-0.5
    for name, expected in {
        "r": error / 2,
        "pooled": error,
        "huge": 1e60 * error,
        "weighted": 1000**-0.5,
    }.items():
        assert width(tests[name]) == pytest.approx(2 * 1.96 * expected, rel=0.12), name
    assert [tests[name].low for name in ("constant", "fixed", "empty", "steady")] == [None] * 4
    assert "nothing is kept by user" in tests["fixed"].note
    assert "did not vary" in tests["constant"].note


def test_the_gate_of_phase_two_shows_in_its_interval():
    under, near, over = (estimates_of(run_of(hits(n, 2000))).scores["phase-two score"] for n in (5, 31, 200))
    assert (under.low, under.high) == (-100, -100)
    assert near.low == -100 < near.value < near.high
    assert "either side of the gate" in near.note
    assert over.low > 0
    assert over.note == "over 2 of the 9 tests"


def test_other_anchors_rescale_the_interval():
    folds, official = [(it.users, it.measures) for it in run_of(hits(200, 1000)).folds], OFFICIAL_ANCHORS
    wider = replace(
        official, best={name: 2 * it - official.baseline[name] for name, it in official.best.items()}
    )
    first, second = (
        estimate(Resampled(folds, [PhaseTwo(it)])).scores["phase-two score"] for it in (official, wider)
    )
    assert (second.low, second.high) == pytest.approx((first.low / 2, first.high / 2))


def test_a_run_has_intervals_by_default_and_a_file_cannot_forge_them():
    result = golden_result()
    table = result.intervals()
    assert len(table) == 12
    assert ((table.low <= table.value) & (table.value <= table.high) & (table.low < table.high)).all()
    assert table.chance.notna().sum() == 5
    assert table.p_value["MRED_TRACK_POPULARITY"] < 0.01 < table.p_value["MRED_GENDER"]
    assert result.slices().query("test == 'MRED_GENDER'")["size"].sum() == 4416
    document = json.loads(encode_result(result, lists=False))
    assert document["estimates"]["tests"]["MRR"]["low"] == table.low["MRR"]
    document["estimates"]["tests"]["MRR"]["low"] = 0.9
    assert estimates_of(parse_result(json.dumps(document).encode(), name="upload")) == estimates_of(result)


def test_the_table_fits_80_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    text = str(golden_result())
    assert max(map(len, text.splitlines())) <= 80
    for part in ("95% interval", "by chance", "rounded score", "seed variance", "MRED_ARTIST_POPULARITY"):
        assert part in text


def test_a_2022_file_says_that_it_has_no_intervals():
    table = evalrs.Result.load(shared("lfm2b", "golden", "result_file_2022.json")).intervals()
    assert table.low.isna().all()
    assert table.note.str.contains("nothing is kept by user").all()


def test_too_many_slices_are_not_resampled():
    folds = (fold_of([0, 1], [1, 0], number, labels([0, 1], 1000)) for number in range(11))
    found = estimates_of(record_of(*folds)).tests["MRED_COUNTRY"]
    assert (found.value, found.low, found.note) == (-0.5, None, "no interval: folds × slices is over 10,000")


def test_one_slice_has_no_gap_to_be_sure_of():
    first, second = (run_of(hits(count, 300), [0] * 300) for count in (101, 206))
    assert "one slice" in estimates_of(first).tests["MRED_COUNTRY"].note
    gap = next(row for row in evalrs.compare(first, second).differences if row.test == "MRED_COUNTRY")
    assert (gap.low, gap.high, gap.verdict) == (0, 0, "unclear")
