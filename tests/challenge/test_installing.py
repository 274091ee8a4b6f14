"""Where gensim or implicit is absent, and where pyarrow does not suit numpy."""

import sys

import pandas as pd
import pytest

import evalrs
from evalrs.challenge.export import write_synthetic
from evalrs.extras import NO_WHEEL_FROM
from tests.support import ROOT, run_cli, run_python


@pytest.fixture
def without_wheels(monkeypatch):
    for name in ("gensim", "gensim.models", "implicit"):
        monkeypatch.setitem(sys.modules, name, None)


def test_the_challenge_writes_reads_and_scores_its_vectors_without_gensim(without_wheels, tmp_path):
    sources = (write_synthetic(tmp_path, "tiny"), "synthetic:tiny")
    read, generated = (
        evalrs.evaluate(evalrs.models.Popular(), evalrs.ChallengeDataset(1, 3, source=it), verbose=False)
        for it in sources
    )
    assert read["BEING_LESS_WRONG"] == pytest.approx(generated["BEING_LESS_WRONG"])


@pytest.mark.parametrize(("model", "library"), [("cbow", "gensim"), ("als", "implicit")])
def test_a_model_that_needs_one_says_why_it_is_absent(without_wheels, model, library):
    run = run_cli("evaluate", "--data", "synthetic:tiny", "--model", model)
    assert run.returncode == 2 and "Traceback" not in run.stderr
    assert f"no wheel from Python {NO_WHEEL_FROM[library]} on" in run.stderr


def test_item_knn_needs_neither(without_wheels, tmp_path):
    run = run_cli("evaluate", "--data", "synthetic:tiny", "--model", "knn", "-o", tmp_path / "knn.json")
    assert run.returncode == 0


def test_a_test_that_would_train_vectors_is_skipped_with_the_reason(without_wheels):
    data = evalrs.Dataset.read(pd.DataFrame({"user_id": [*range(20)] * 3, "item_id": [*range(6)] * 10}))
    result = evalrs.evaluate(evalrs.models.Popular(), data, tests=["ILD@2"], verbose=False)
    with pytest.raises(KeyError, match=r"ILD@2 has no value: .* needs gensim"):
        result["ILD@2"]


@pytest.mark.parametrize("library", NO_WHEEL_FROM)
def test_the_messages_and_the_markers_name_the_same_python(library):
    (line,) = (
        it for it in (ROOT / "pyproject.toml").read_text().splitlines() if f'"{library}' in it and ";" in it
    )
    assert f"python_version < '{NO_WHEEL_FROM[library]}'" in line


@pytest.mark.parametrize(
    ("numpy", "arrow", "hint"),
    [("1.26.4", "26.0.0", "pyarrow<26"), ("2.0.0", "14.0.2", "pyarrow>=16"), ("1.26.4", "25.0.1", None)],
)
def test_a_pyarrow_that_does_not_suit_numpy_is_one_message(tmp_path, numpy, arrow, hint):
    for name, version in (("numpy", numpy), ("pyarrow", arrow)):
        (folder := tmp_path / f"{name}-{version}.dist-info").mkdir()
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    run = run_python("-m", "evalrs", "--version", env={"PYTHONPATH": tmp_path})
    assert bool(run.returncode) == bool(hint)
    if hint:
        (line,) = run.stderr.splitlines()
        assert line.endswith(f'pip install "{hint}"')
