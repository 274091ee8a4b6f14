import json
import signal
import sys
from pathlib import Path

import pytest

import evalrs
from evalrs.runs.command import parse_model
from tests.support import need_module, run_cli, run_python
from tests.support.experiments import events, trained

MODEL = """
import os, signal
from pathlib import Path
import numpy as np, pandas as pd

class Mine:
    def __init__(self, seed=1, size=10):
        self.seed, self.size = seed, size

    def train(self, train_df):
        print("training")
        with open("trained", "a") as log:
            log.write(f"{self.seed}\\n")
        if Path("stop").exists() and len(Path("trained").read_text().split()) == 4:
            os.kill(os.getpid(), signal.SIGKILL)
        self.items = np.random.default_rng(self.seed).permutation(30)[: self.size]

    def predict(self, user_ids):
        return pd.DataFrame([self.items] * len(user_ids), index=user_ids["user_id"])

class Broken(Mine):
    def predict(self, user_ids):
        raise RuntimeError("no lists today")
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("mine.py").write_text(MODEL)
    events().to_csv("log.csv", index=False)


def printed(line, code=0):
    run = run_cli("experiment", "--json", *line.split())
    assert run.returncode == code, run
    return json.loads(run.stdout)


@pytest.mark.slow
def test_a_run_that_is_killed_halfway_finishes_with_the_same_table():
    line = "--data log.csv --split kfold:folds=2 --model popular --model mine.py:Mine -o"
    Path("stop").touch()
    assert run_python("-m", "evalrs", "experiment", *line.split(), "a").returncode == -signal.SIGKILL
    with pytest.raises(evalrs.EvalRSError, match="has not finished"):
        evalrs.Experiment.load("a")
    resumed = json.loads(run_python("-m", "evalrs", "experiment", "--json", "a").stdout)
    assert trained() == ["1", "2", "3", "1", "1", "2", "3"]  # only the one that was cut short comes twice
    assert resumed == printed(f"{line} b") and len(resumed["pairs"]) > 1
    assert "Mine" in Path("a/report.html").read_text("utf-8")


def test_on_resuming_only_an_added_or_mended_model_is_trained_and_one_that_fails_spares_the_others():
    first = printed("--data log.csv --split last --model mine.py:Mine --seeds 1")
    more = printed("study-log --model five=mine.py:Mine:seed=5 --model mine.py:Broken:seed=9", code=1)
    assert trained() == ["1", "5", "9"]
    assert [row for row in more["table"] if row["model"] == "Mine"] == first["table"]
    assert {row["model"] for row in more["table"] if not row["seeds"]} >= {"Broken(seed=9)"}
    assert evalrs.Experiment.load("study-log").settings[0].failed == {
        "Broken(seed=9)": "RuntimeError: no lists today (mine.py, line 23)"
    }
    Path("mine.py").write_text(
        MODEL.replace('raise RuntimeError("no lists today")', "return super().predict(user_ids)")
    )
    printed("study-log")
    assert trained()[3:] == ["9"]


@pytest.mark.slow
def test_a_recipe_gives_settings_spaces_data_sets_and_splits(tmp_path, monkeypatch):
    need_module("optuna")
    Path("study.toml").write_text(
        """
        seeds = 1
        tune = 2
        tests = ["HR@5"]
        split = { latest = "last", any = "random" }
        [[data]]
        events = "log.csv"
        [[data]]
        name = "dense"
        events = "log.csv"
        core = 6
        [[models]]
        model = "popular"
        [[models]]
        name = "mine"
        model = "mine.py:Mine"
        params = { seed = 4 }
        space = { size = { low = 2, high = 9, log = true } }
        """
    )
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    table = printed("../study.toml")["table"]
    assert [(it["data"], it["split"]) for it in table if (it["model"], it["test"]) == ("mine", "HR@5")] == [
        (data, split) for data in ("log.csv", "dense") for split in ("latest", "any")
    ]
    study = evalrs.Experiment.load("../study")
    assert (
        study.settings[0].tuned == {"mine": 2}
        and 2 <= study.results[1].folds[0].choices["params"]["size"] <= 9
    )
    assert study.results[1].training_seed == 4 and list(study.results[-1].data.filters) == ["core=6"]


TOP = 'data = "log.csv"\n'


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (TOP + 'models = ["popular"]\nseedz = 2', "study.toml: there is no key 'seedz'. Did you mean 'seed"),
        (TOP + 'models = ["popular"]\nseeds = "3"', "seeds is '3'. Give a whole number"),
        (TOP + 'models = ["popular"]\nseeds = 0', "study.toml: seeds is 0"),
        (TOP + 'models = ["popular", "eaze"]', "study.toml, model 2: There is no model called 'eaze'"),
        (TOP + 'models = ["knn:neighbors=3"]', "model 1: Cannot build ItemKNN"),
        (
            TOP + '[[models]]\nmodel = "als"\nseeds = 2',
            "model 1: there is no key 'seeds'. It belongs at the top",
        ),
        (TOP + '[[models]]\nmodel = "als"\nfactors = 2', "settings go in params"),
        (TOP + '[[models]]\nname = "als"', "model 1: it needs a line such as model ="),
        (TOP + '[[models]]\nmodel = "als"\nspace = { factors = [2] }', "nothing searches it"),
        (
            TOP + 'tune = 2\n[[models]]\nmodel = "als"\nspace = { alpha = [1, 9, "log"] }',
            "or a range such as",
        ),
        (
            TOP + 'tune = 2\n[[models]]\nmodel = "als:alpha=1"\nspace = { alpha = [1] }',
            "alpha is given twice",
        ),
        (
            TOP + 'models = [{ name = "a", model = "als" }, { name = "a", model = "knn" }]',
            "have the name 'a'",
        ),
        (
            TOP + 'models = ["popular"]\nsplit = ["last", "last:m=1"]',
            "split 2: LeaveLastN has no setting 'm'",
        ),
        (TOP + "version = 3", "Upgrade evalrs"),
        (TOP, "names no models"),
        ('models = ["popular"]', "names no data"),
        ('models = ["popular"]\ndata = "lost.csv"', "study.toml, data 1: "),
        ("models = [popular]", "not valid TOML"),
    ],
)
def test_a_bad_recipe_gets_one_message_and_leaves_nothing(recipe, message):
    Path("study.toml").write_text(recipe)
    run = run_cli("experiment", "study.toml")
    assert run.returncode == 2 and message in run.stderr, run
    assert not Path("study").exists()


def test_a_folder_of_the_users_is_not_written_over():
    Path("report.html").write_text("mine")
    run = run_cli("experiment", "--data", "log.csv", "--model", "popular", "-o", ".")
    assert run.returncode == 2 and "would be lost" in run.stderr and Path("report.html").read_text() == "mine"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ease", ("ease", {})),
        ("C:/a (old)/m.py:M", ("C:/a (old)/m.py:M", {})),
        ("knn:similarity=jaccard,shrink=3", ("knn", {"similarity": "jaccard", "shrink": 3})),
        ("ALS(alpha=1e-5, seed=None)", ("ALS", {"alpha": 1e-5, "seed": None})),
        (
            "m.py:M:layers=[8,4],note='a,b=c',path=/a:b",
            ("m.py:M", {"layers": [8, 4], "note": "a,b=c", "path": "/a:b"}),
        ),
    ],
)
def test_a_models_settings_are_read_from_its_text(text, expected):
    assert parse_model(text) == expected
