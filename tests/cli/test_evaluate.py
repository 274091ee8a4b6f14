import sys

import pandas as pd
import pytest

import evalrs
from tests.support import ROOT, run_cli
from tests.support.runs import golden_data, tiny_data

MODEL = """
from pathlib import Path
import pandas as pd

class Fixed:
    def __init__(self, picks=(1,), label="", fail_after=None):
        assert isinstance(label, str)
        self.picks, self.fail_after = picks, fail_after

    def train(self, train_df):
        with Path("trained").open("a") as log:
            log.write("x")
        if len(Path("trained").read_text()) - 1 == self.fail_after:
            raise RuntimeError("out of luck")

    def predict(self, user_ids):
        return pd.DataFrame([self.picks] * len(user_ids), index=user_ids["user_id"])

ready = Fixed(picks=[9])
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "fixed_model.py").write_text(MODEL)
    yield tmp_path
    sys.modules.pop("fixed_model", None)


def evaluate(line, data="synthetic:tiny"):
    return run_cli("evaluate", "--data", data, *line.split())


def saved(line, **options):
    run = evaluate(line, **options)
    assert run.returncode == 0, run
    return evalrs.Result.load(run.stdout.splitlines()[-1].removeprefix("Saved "))


def test_three_commands_compare_two_baselines_on_a_plain_csv(folder):
    events = golden_data().events()[["user_id", "track_id"]]
    events[events["user_id"].isin(events["user_id"].unique()[:1000])].to_csv("plays.csv", index=False)
    popular, als = (saved(f"--model {name} --split random", data="plays.csv") for name in ("popular", "als"))
    run = run_cli("report", "popular.json", "als.json", "--output", "report.html")
    assert run.returncode == 0, run
    page = (folder / "report.html").read_text()
    assert all(text in page for text in ("Popular", "ALS", "plays.csv", "better"))
    assert f"{als['nDCG@10']:.4f}" in page
    hit_rate = next(row for row in evalrs.compare(popular, als).differences if row.test == "HR@10")
    assert hit_rate.verdict == "better"


def test_the_command_agrees_with_python():
    result = saved("--model Item-KNN --param neighbours=5 --test nDCG@10 --test R@5 --limit 40 --seed 3")
    model = evalrs.models.ItemKNN(neighbours=5)
    expected = evalrs.evaluate(model, tiny_data(seed=3), tests=["nDCG@10", "R@5"], limit=40, verbose=False)
    assert result.values == expected.values
    assert result.model == "ItemKNN(neighbours=5)"


def test_the_seed_is_fixed_and_an_earlier_result_is_kept(folder, monkeypatch):
    assert saved("--model popular").seed == 42
    monkeypatch.setenv("EVALRS_SEED", "5")
    assert saved("--model popular").seed == 5
    assert saved("--model popular --seed 6 --name mine -o out/a.json").seed == 6
    assert [evalrs.Result.load(name).seed for name in ("popular.json", "popular-2.json")] == [42, 5]
    assert evalrs.Result.load("out/a.json").model == "mine"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "picks"),
    [
        ("fixed_model:Fixed --param picks=[3,4] --param label=007", [3, 4]),
        ("./fixed_model.py:Fixed", [1]),
        ("fixed_model.py:ready", [9]),
        ("fixed_model.py:Fixed --param picks=[5] --executor processes --workers 2 --cpus-per-task 1", [5]),
    ],
)
def test_your_own_model(line, picks):
    assert saved(f"--model {line}").lists(0).iloc[0].tolist() == picks


def test_a_model_that_asks_for_the_item_table_gets_it():
    run = run_cli("evaluate", "--data", "synthetic:tiny", "--model", f"{ROOT}/submission/MyModel.py:MyModel")
    assert run.returncode == 0, run
    assert evalrs.Result.load("mymodel.json")["HIT_RATE"] > 0.1


def test_a_copy_of_a_baseline_works(folder):
    (folder / "mine.py").write_text((ROOT / "evalrs/models/als.py").read_text())
    assert (
        saved("--model mine.py:ALS --param epochs=2").values == saved("--model als --param epochs=2").values
    )


def test_reading_options_reach_the_reader(folder):
    (folder / "train.txt").write_text("a|b\n007|x\n007|y\n7|x\n8|z\n8|y\n8|x\n")
    (folder / "test.txt").write_text("a|b\n007|z\n7|z\n")
    (folder / "users.txt").write_text("a|gender\n007|f\n7|m\n")
    flags = "--test-file test.txt --users users.txt --column user=a --column item=b --separator | --header"
    result = saved(f"--model popular {flags} --suite challenge --no-train-vectors", data="train.txt")
    assert result["MRR"] == (1 + 1 / 2) / 2
    assert pd.notna(result["MRED_GENDER"]) and "LATENT_DIVERSITY" in result.skipped


def test_a_failed_run_resumes_with_its_seed(folder):
    line = "--model fixed_model:Fixed --param fail_after=2"
    run = evaluate(f"{line} --seed 9")
    assert run.returncode == 2 and "out of luck" in run.stderr
    kept = run.stderr.partition("EVALRS_RESUME=")[2].split()[0]
    result = saved(f"{line} --resume {kept}")
    assert (result.seed, len(result.folds), (folder / "trained").read_text()) == (9, 4, "x" * 5)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--model svd", "One of random, popular"),
        ("--model absent:Model", "no module absent"),
        ("--model absent.py:Model", "no file absent.py"),
        ("--model fixed_model:Other", "The models in it: Fixed, ready"),
        ("--model broken.py:Model", "line 1"),
        ("--model fixed_model:ready --param picks=1", "the model named is an object"),
        ("--model als --param rank=3", "It takes k, seed, repeats, factors"),
        ("--model als --param factors", "key=value"),
        ("--model als --param factors=many", "factors is 'many'"),
        ("--model als --param k=1 --param k=2", "twice"),
        ("--model als --split halves", "no split called"),
        ("--model als --seed -1", "seed is -1"),
        ("--model als --output .", "is a folder"),
        ("--model als --output plays.csv", "one of the inputs"),
        ("--model als --output plays.csv/a.json", "Cannot write"),
        ("--model als --executor cloud", "cloud"),
    ],
)
def test_a_bad_flag_is_refused_before_the_data_is_read(folder, line, message):
    (folder / "broken.py").write_text("import absent\n")
    (folder / "plays.csv").write_text("")
    run = evaluate(line, data="plays.csv")
    assert run.returncode == 2 and message in run.stderr, run
