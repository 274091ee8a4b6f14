"""No interval leaves the values that its test or score can take."""

import numpy as np
import pytest

import evalrs
from evalrs.challenge.scores import phase_one, phase_two
from evalrs.hosting.tasks.recsys.summary import scored_from
from evalrs.hosting.verify.judge import FoldScores, judge
from evalrs.metrics.measures import Fixed
from evalrs.results.intervals import estimates_of
from tests.support.shop import Says, run
from tests.support.simulated import run_of

RANGES = {
    "Coverage@3": (0, 1),
    "Gini@1": (0, 1),
    "Novelty@1": (0, np.inf),
    "MeanPopularity@1": (0, np.inf),
    "ILD@3": (0, 2),
    "TargetSimilarity@3": (-1, 1),
    "Miscalibration(item.genre)@1": (0, np.log2(100)),
    "TaxonomyDistance(item.path)": (0, np.inf),
    "Ratio(item.price)": (0, np.inf),
    "BEING_LESS_WRONG": (-1, 1),
    "LATENT_DIVERSITY": (-1.4, 0.6),
    "phase-one score": (-7.4 / 9, 3.6 / 9),
}


@pytest.mark.parametrize("seed", range(4))
def test_tests_and_their_differences_on_five_users(seed):
    random = np.random.default_rng(seed)
    lists = [{f"u{user}": random.permutation([*"abcdef"])[:3] for user in range(1, 6)} for _ in range(2)]
    first, second = (run(list(RANGES)[:-1], Says(it), "challenge") for it in lists)
    table, changes = first.intervals(), evalrs.compare(first, second).table()
    for name, (lowest, highest) in RANGES.items():
        assert not table.low[name] < lowest - 1e-9, name
        assert not table.high[name] > highest + 1e-9, name
        assert not (changes[changes.test == name][["low", "high"]].abs() > highest - lowest + 1e-9).any(
            axis=None
        )
    assert changes[changes.slice.notna()][["low", "high"]].abs().max().max() <= 1


def test_the_scores_of_2022():
    poor, good = (estimates_of(run_of(ranks)).scores for ranks in ([1] + [0] * 9, [1] * 9 + [0]))
    assert (poor["phase-one score"].low, good["phase-one score"].high) == (0, 1)
    assert good["phase-two score"].high == pytest.approx(phase_two({"HIT_RATE": 1, "MRR": 1}))


def test_a_score_of_ones_own_keeps_to_what_its_formula_can_give(tmp_path):
    scores = {"percent": lambda values: 100 * values["HR@1"], "inverse": lambda values: 1 / values["HR@3"]}
    result = run([], suite=evalrs.Suite(["HR@1", "HR@3"], scores=scores))
    table = evalrs.Result.load(result.save(tmp_path / "run.json")).intervals()
    assert (table.low["percent"], table.value["percent"]) == (0, 20)
    assert table.low["inverse"] < 5 / 3 < table.high["inverse"]


@pytest.mark.parametrize("rule", ["mean", "MRR", "rounded"])
def test_the_boards_score_of_a_file_that_keeps_only_its_folds(rule):
    folds = [(None, {"HIT_RATE": Fixed(rate), "MRR": Fixed(rate)}) for rate in (0.1, 0.9)]
    assert scored_from(folds, {"rule": rule}).intervals["SCORE"] == (0, 1)


def test_the_score_of_re_runs():
    runs = [[FoldScores({"HIT_RATE": rate, "MRED_GENDER": -rate / 2}, users=100) for rate in (0.1, 0.9)]]
    lines = judge({"HIT_RATE": 0.5, "MRED_GENDER": -0.25}, runs, phase_one).lines
    assert {it.name: it.interval for it in lines} == {
        "HIT_RATE": (0, 1),
        "MRED_GENDER": (-1, 0),
        "SCORE": (-0.5, 0.5),
    }
