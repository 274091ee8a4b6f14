import copy
import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from evalrs.errors import InputError
from evalrs.hosting.tasks.recsys.offered import ResultFiles
from evalrs.metrics.measures import Fixed, Mean
from evalrs.results.intervals import estimates_of
from evalrs.results.saving import encode_result
from tests.support import shared
from tests.support.runs import golden_result


@pytest.fixture
def score(tmp_path):
    def score(content, **options):
        path, task = tmp_path / "result.json", ResultFiles()
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return task.score(tmp_path, path, task.resolve_options(options, tmp_path))

    return score


@pytest.fixture
def old():
    return json.loads(shared("lfm2b", "golden", "result_file_2022.json").read_text())


def upload(**changes):
    return encode_result(replace(golden_result(), **changes), lists=False)


def test_a_2022_file_is_scored_from_its_folds_and_marked(score, old):
    stated = copy.deepcopy(old)
    old.update(SCORE=99.0, phase_one_score=99.0, results=dict.fromkeys(old["results"], 1.0))
    scored = score(old, data_hash="abc")
    assert scored.metrics["SCORE"] == pytest.approx(stated["phase_one_score"], abs=1e-9)
    assert score(old, rule="anchored").metrics["SCORE"] == pytest.approx(stated["SCORE"], abs=1e-9)
    assert scored.marks == ["no data hash"]
    rates = [fold["data"][1]["test_result"] for fold in old["reclist_reports"]]
    assert scored.intervals["HIT_RATE"] == pytest.approx(
        stats.t.interval(0.95, 3, np.mean(rates), stats.sem(rates))
    )
    assert list(scored.tables["Folds"][0].values()) == ["HIT_RATE", *rates]
    with pytest.raises(InputError, match="no data hash"):
        score(old, accept_2022=False)


def test_our_file_of_the_same_run_gets_the_same_score(score, old):
    scored = score(upload(), data_hash=golden_result().data.hash)
    assert scored.metrics["SCORE"] == pytest.approx(old["phase_one_score"], abs=1e-5)
    assert scored.marks == scored.draws == []  # teams run on their own seeds, so they are not paired
    low, high = scored.intervals["HIT_RATE"]
    users = sum(fold.test_users for fold in golden_result().folds)
    assert (high - low) / 2 == pytest.approx(1.96 * (0.6244 * 0.3756 / users) ** 0.5, rel=0.15)


@pytest.mark.parametrize(
    ("position", "value", "message"),
    [
        (1, float("nan"), "HIT_RATE"),
        (1, 1.5, "between 0 and 1"),
        (1, True, "finite number"),
        (1, 0.9, "but the hit rate is 0.9"),
        (2, 0.9, "no lists of 100 give an MRR"),
        (2, 1e-9, "no lists of 100 give an MRR"),
        (3, -0.01, "must hold mred, mr"),
        (7, {"mred": 0.01, "mr": 0.5, "f": 0.5}, "between -1 and 0"),
        (3, {"mred": -0.01, "mr": 0.5, "US": 0.7}, "its slices give -0.2"),
        (8, None, "no value for BEING_LESS_WRONG"),
        (8, "0.3", "finite number"),
        (9, float("inf"), "finite number"),
        (9, 10**400, "finite number|damaged"),
    ],
)
def test_impossible_values_are_refused(score, old, position, value, message):
    old["reclist_reports"][0]["data"][position]["test_result"] = value
    with pytest.raises(InputError, match=message):
        score(old)


def test_other_data_and_other_protocols_are_refused(score):
    result = golden_result()
    for content, message in [
        (upload(data=replace(result.data, hash="other")), "other data"),
        (upload(data=replace(result.data, hash="other", synthetic=True)), "synthetic"),
        (upload(folds=result.folds[:3]), "has 3 folds"),
        (upload(folds=[result.folds[0]] * 4), "the challenge's folds"),
        (upload(split={**result.split, "core": 50}), "the challenge's folds"),
        (upload(limit=10), "only 10 users"),
        (b"[" * 100_000, "nested too deeply"),
        (b"{}", "not a result file"),
    ]:
        with pytest.raises(InputError, match=message):
            score(content, data_hash=result.data.hash)


def test_values_that_do_not_follow_from_the_ranks_are_refused(score):
    edited = json.loads(upload())
    edited["reclist_reports"][0]["data"][2]["test_result"] += 0.01
    with pytest.raises(InputError, match="MRR is not what"):
        score(edited)
    first, *rest = golden_result().folds
    for measure in (Fixed(0.2), Mean(first.measures["HIT_RATE"].values)):
        with pytest.raises(InputError, match="MRR cannot come from its ranks"):
            score(upload(folds=[replace(first, measures={**first.measures, "MRR": measure}), *rest]))


def test_near_the_gate_the_interval_reaches_the_gated_score(score, old, tmp_path):
    names = list(golden_result().values)
    for gate, gated in [(0.62, False), (0.63, True)]:  # the hit rate is 0.6244
        anchors = {"baseline": dict.fromkeys(names, 0), "best": dict.fromkeys(names, 1), "gate": gate}
        (tmp_path / "anchors.json").write_text(json.dumps(anchors))
        for content in (upload(), old):
            scored = score(content, rule="anchored", anchors="anchors.json")
            assert (scored.metrics["SCORE"] == -100) == gated
            assert scored.intervals["SCORE"][0] == -100 < scored.intervals["SCORE"][1]


@pytest.mark.parametrize("options", [{"rule": "best"}, {"folds": "4"}, {"folds": 0}, {"hash": "x"}])
def test_a_wrong_option_is_named(options, tmp_path):
    with pytest.raises(InputError, match=next(iter(options))):
        ResultFiles().resolve_options(options, tmp_path)


@pytest.mark.parametrize(
    ("rule", "name"),
    [("mean", "phase-one score"), ("anchored", "phase-two score"), ("rounded", "rounded score")],
)
def test_the_board_shows_what_the_team_saw(score, old, rule, name):
    seen, scored = estimates_of(golden_result()).scores[name], score(upload(), rule=rule)
    assert (scored.metrics["SCORE"], *scored.intervals["SCORE"]) == pytest.approx(
        (seen.value, seen.low, seen.high)
    )
    assert score(old, rule=rule).metrics["SCORE"] == pytest.approx(seen.value, abs=1e-4)
