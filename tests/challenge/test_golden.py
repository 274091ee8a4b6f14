"""The numbers of the 2022 kit itself."""

import json

import pandas as pd
import pytest

import evalrs
from tests.support import shared
from tests.support.runs import golden_data, golden_result

VECTOR_TESTS = ("BEING_LESS_WRONG", "LATENT_DIVERSITY")
DATA = pytest.mark.parametrize("name", ["lfm2b", "synthetic"])


def golden(name, file):
    return json.loads(shared(name, "golden", file).read_text())


def close(expected, test):
    return pytest.approx(expected, rel=0, abs=1e-5 if test in VECTOR_TESTS else 1e-9)


@DATA
def test_folds(name):
    data, expected = golden_data(name), pd.read_csv(shared(name, "golden", "test.csv"))
    for number in range(4):
        fold = data.split.fold(data, number, 42)
        held_out = expected[expected["fold"] == number][["user_id", "track_id"]]
        assert fold.test()[["user_id", "track_id"]].to_numpy().tolist() == held_out.to_numpy().tolist()
        assert len(fold.train()) == golden(name, "results.json")["train_rows"][number]


@pytest.mark.slow
@DATA
@pytest.mark.parametrize("model", ["popular", "knn", "padded"])
def test_every_value(name, model):
    result, expected = golden_result(name, model), golden(name, "results.json")["models"][model]
    for fold, values in zip(result.folds, expected["folds"], strict=True):
        assert list(fold.results) == list(values)
        for test, value in values.items():
            assert fold.results[test] == close(value, test), test
            if isinstance(value, dict):
                assert list(fold.results[test]) == list(value)
    for test, value in expected["results"].items():
        assert result[test] == close(value, test)
    assert result.phase_one_score == pytest.approx(expected["phase_one_score"], abs=1e-4)
    assert result.phase_two_score == pytest.approx(expected["SCORE"], abs=1e-4)


def assert_holds(ours, theirs):
    """`ours` has all the keys of `theirs`, with values of the same type."""
    assert type(ours) is type(theirs)
    if isinstance(theirs, dict):
        for key in theirs:
            assert_holds(ours[key], theirs[key])
    elif isinstance(theirs, list):
        for pair in zip(ours, theirs, strict=True):
            assert_holds(*pair)


@DATA
def test_our_file_is_a_superset_of_the_2022_one(name, tmp_path):
    ours = json.loads(golden_result(name).save(tmp_path / "r.json").read_text())
    theirs = golden(name, "result_file_2022.json")
    assert_holds(ours, theirs)
    assert (
        ours["reclist_reports"][0]["metadata"]["tests"] == theirs["reclist_reports"][0]["metadata"]["tests"]
    )
    assert ours["SCORE"] == pytest.approx(theirs["SCORE"], abs=1e-4)


@DATA
def test_a_2022_file_opens(name):
    result, stated = (
        evalrs.Result.load(shared(name, "golden", "result_file_2022.json")),
        golden(name, "result_file_2022.json"),
    )
    assert result.values == pytest.approx(stated["results"], abs=1e-9)
    assert result.phase_two_score == pytest.approx(stated["SCORE"], abs=1e-9)
    assert result.data.hash is None
