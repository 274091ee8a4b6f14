"""Where a user or a session has many queries, it is resampled whole, and named for what it is."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import evalrs
from evalrs.metrics.beyond_accuracy import coverage, distinct_items, exposure_gini
from evalrs.metrics.measures import Mean, Sliced
from evalrs.metrics.suite import SuiteInfo
from evalrs.reports.chapters import Chapter
from evalrs.reports.charts import by_length
from evalrs.reports.page import write_report
from evalrs.results.estimates import Resampled
from evalrs.results.experiment import Setting
from evalrs.results.gate import check
from evalrs.results.intervals import estimate
from evalrs.results.result import resampled
from evalrs.results.weak_slices import weak_slices
from evalrs.splits import NextItem
from tests.support.simulated import Sessions, difference, fold_of, labels, record_of, run_of


def only(record, *names):
    folds = [replace(it, measures={name: it.measures[name] for name in names}) for it in record.folds]
    return replace(record, folds=folds, suite=SuiteInfo("simulated", names[0]))


def test_intervals_cover_and_equal_models_are_not_told_apart():
    random, covered, alarms = np.random.default_rng(1), [], []
    for _ in range(400):
        record, alike = (only(it, "HIT_RATE") for it in Sessions(150).sample(random, 0.3))
        found = estimate(resampled(record)).tests["HIT_RATE"]
        covered.append(found.low <= 0.3 <= found.high)
        alarms.append(difference(record, alike, "HIT_RATE").is_clear)
    assert 0.93 <= np.mean(covered) <= 0.97
    assert np.mean(alarms) <= 0.065


def test_the_search_finds_a_weak_device_and_seldom_anything_else():
    random = np.random.default_rng(2)
    assert sum(len(weak_slices(Sessions(300).sample(random)[0])) > 0 for _ in range(60)) <= 3
    assert weak_slices(Sessions(weak_rate=0.05).sample(random)[0]).group[0] == "device = s0"


def test_asking_each_query_ten_times_adds_no_certainty():
    random = np.random.default_rng(3)
    ranks, slices = random.integers(3, size=400) // 2, random.integers(3, size=400)
    picks = distinct_items((3000 * random.random((400, 5)) ** 2).astype(np.int32), 5)

    def widths(times):
        units = np.repeat(np.arange(400), times)
        exposure = {it.__name__: it(picks[units], 3000, units) for it in (coverage, exposure_gini)}
        fold = fold_of(np.arange(len(units)), ranks[units], slices=slices[units], **exposure)
        record = record_of(replace(fold, key="query", unit="session", units=units))
        tests = estimate(resampled(record)).tests
        (dots,) = by_length(Chapter(Setting("", "", {"model": [record]}), ["model"]).subjects).dots.values()
        found = [*tests.values(), *tests["MRED_COUNTRY"].slices, *(dot.lane for dot in dots)]
        return [*(it.high - it.low for it in found), tests["MRED_COUNTRY"].chance]

    assert widths(10) == pytest.approx(widths(1), rel=0.12)


def test_the_gini_of_exposure_leaves_out_whole_sessions():
    random = np.random.default_rng(4)
    units = random.permutation(np.repeat(np.arange(12), random.integers(1, 9, 12)))
    picks = distinct_items(random.integers(-1, 16, (len(units), 4)), 4)
    found = exposure_gini(picks, 15, units)
    change = found.value - np.array([exposure_gini(picks[units != it], 15).value for it in range(12)])
    assert np.bincount(units, found.influence) / len(units) == pytest.approx(
        11 / 12 * (change - change.mean())
    )
    assert exposure_gini(np.full_like(picks, -1), 15, units).value is None


def test_no_hit_in_a_few_long_sessions_proves_little():
    units = np.repeat(np.arange(101), [900, *[1] * 100])
    assert estimate(Resampled([(units, {"": Mean(np.zeros(1000))})])).tests[""].high > 0.5


def test_a_worst_slice_without_hits_is_bounded_by_its_size():
    codes = np.repeat(np.arange(4), 150)
    misses = 1.0 - ((codes == 3) & (np.arange(600) % 5 == 0))
    found = estimate(Resampled([(np.arange(600), {"": Sliced(misses, labels(codes), summary="worst")})]))
    # At this rate, one of the four slices has no hit in at most 5% of samples.
    assert (found.tests[""].low, found.tests[""].high) == pytest.approx((0, 1 - (0.05 / 4) ** (1 / 150)))


def test_a_hit_is_gained_as_far_down_as_the_suite_looks():
    runs = run_of([50, 0, 3], model="old"), run_of([5, 50, 3], model="new")
    assert evalrs.compare(*runs).users().user_id.tolist() == [1]
    comparison = evalrs.compare(*(replace(it, suite=SuiteInfo("ranking", "MRR", 10)) for it in runs))
    assert comparison.users().user_id.tolist() == [0]
    assert "1 gained a hit within 10 recommendations" in comparison.to_text()


class Echo:
    """The last item again, on one device or on both."""

    def __init__(self, devices=("app", "web")):
        self.devices = devices

    def train(self, rows):
        pass

    def predict(self, queries):
        return {it.query_id: it.items[-1:] * (it.device in self.devices) for it in queries.itertuples()}


def clicks():
    sessions = np.repeat(np.arange(200), 4)
    events = {"session_id": sessions, "item_id": sessions % 7, "timestamp": np.arange(800)}
    return evalrs.Dataset.read(pd.DataFrame({**events, "device": np.where(sessions % 2, "app", "web")}))


SPLIT = NextItem(folds=2, window=200, context="device")


def test_sessions_are_called_sessions(tmp_path, capsys):
    old, new = (evalrs.evaluate(Echo(it), clicks(), split=SPLIT, seed=1) for it in (["app"], ["app", "web"]))
    comparison, printed = evalrs.compare(old, new), capsys.readouterr()
    size = f"{len(old.outcomes())} queries of {old.outcomes().session_id.nunique()} sessions"
    assert size in printed.out
    assert list(comparison.users())[:4] == ["model", "fold", "query_id", "session_id"]
    assert old.weak_slices().group.tolist() == ["device = web"]
    rule = {"rule": [{"test": "WorstSlice(length:2/4/8)@20", "slice": "none", "min": 0}]}
    page = write_report([old, new], tmp_path / "r.html").read_text(encoding="utf-8")
    assert size in page and "Shown, latest first" in page and "gained a hit within 1 recommendation " in page
    for text in (printed.out, comparison.to_text(), check(old, rule)[0].detail, page, old._repr_html_()):
        assert "sessions" in text and " users" not in text


def test_a_resumed_run_has_the_same_tests_and_weak_slices(tmp_path, monkeypatch):
    def fail(result):
        raise evalrs.errors.InputError("The disk is full.")

    monkeypatch.setenv("EVALRS_CACHE", str(tmp_path))
    options = {"split": SPLIT, "seed": 1, "verbose": False}
    whole = evalrs.evaluate(Echo(["app"]), clicks(), **options)
    with pytest.raises(evalrs.errors.InputError, match="2 finished fold"):
        evalrs.evaluate(Echo(["app"]), clicks(), save=fail, **options)
    resumed = evalrs.evaluate(Echo(["app"]), clicks(), resume=next((tmp_path / "runs").iterdir()), **options)
    assert resumed.values == whole.values and resumed.weak_slices().equals(whole.weak_slices())
