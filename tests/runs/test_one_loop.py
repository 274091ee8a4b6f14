"""What `evaluate`, `evaluate_many` and `experiment` share: seeds, copies, the store, warnings and privacy."""

import contextlib
import functools
import itertools
import json
import os
import pty
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
import pytest

import evalrs
from evalrs.compat.runner import EvalRSRunner
from evalrs.io import progress
from evalrs.io.settings import is_secret
from evalrs.models import Popular
from tests.support import run_cli
from tests.support.experiments import events
from tests.support.tables import refusal

MODEL = """
from pathlib import Path
import pandas as pd

class Mine:
    def __init__(self, size=10, api_key="", mode="", share=1.0):
        self.size, self.api_key, self.mode, self.share = size, api_key, mode, share

    def train(self, train_df):
        if self.mode == "failing":
            raise OSError(f"the service refused {self.api_key}")
        self.first = int(Path("config").read_text())

    def predict(self, user_ids):
        users = user_ids["user_id"][: round(self.share * len(user_ids))]
        return pd.DataFrame([range(self.first, self.first + self.size)] * len(users), index=users)
"""
KEY = "sk-0123456789abcdef"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("mine.py").write_text(MODEL)
    Path("config").write_text("0")
    events().to_csv("log.csv", index=False)


def data():
    return evalrs.Dataset.read(events())


def challenge(**options):
    return evalrs.ChallengeDataset(source="synthetic:tiny", **options)


def evaluate(model, dataset=None, **options):
    return evalrs.evaluate(model, dataset or data(), **{"split": "kfold:folds=2", "verbose": False} | options)


def experiment(line, code=0):
    run = run_cli("experiment", *line.split())
    assert run.returncode == code, run
    return run


def headline(line):
    return json.loads(experiment(f"--json {line}").stdout)["table"][0]["value"]


class Remembers(Popular):
    """It would list the targets of one fold that it had in the train rows of another."""

    def train(self, train_df):
        self.n_trainings = getattr(self, "n_trainings", 0) + 1
        super().train(train_df)


def test_the_default_seed_is_42_and_0_is_a_seed(monkeypatch):
    assert [evaluate(Popular(), seed=seed).seed for seed in (None, 0)] == [42, 0]
    assert evalrs.experiment([Popular()], data(), seed=0, seeds=1, verbose=False).results[0].seed == 0
    assert (
        run_cli(
            "evaluate", "--model", "popular", "--data", "log.csv", "--seed", "0", "-o", "r.json"
        ).returncode
        == 0
    )
    assert evalrs.Result.load("r.json").seed == 0
    monkeypatch.setenv("EVALRS_SEED", "0")
    assert evaluate(Popular()).seed == 0
    assert len({challenge(seed=0).seed, challenge().seed, 0, 42}) == 4  # the challenge's own rule


def test_the_three_calls_give_the_same_values():
    options = {"split": "kfold:folds=2", "verbose": False}
    [many] = evalrs.evaluate_many(Popular(), data(), **options)
    [of_study] = evalrs.experiment(Popular(), data(), seeds=1, **options).results
    assert evaluate(Popular()).values == many.values == of_study.values


def test_seeds_do_not_share_folds_in_silence():
    message = refusal(evalrs.evaluate_many, Popular(), challenge(), seeds=[1, 2])
    assert "share 3 of 4 folds" in message and "[100, 200]" in message
    for split, noted in (("last", True), ("random", False)):
        results = evalrs.evaluate_many(Popular(), data(), split=split, seeds=[1, 2], verbose=False)
        assert ("same_folds" in [note.code for note in results[0].remarks]) == noted


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"shards": 2}, {"executor": "processes:1"}], ids=str)
def test_only_copies_are_trained_and_they_come_back_on_request(options):
    model = Remembers()
    result = evaluate(model, keep_models=True, **options)
    assert [trained.n_trainings for trained in result.trained_models] == [1, 1]
    assert not hasattr(model, "n_trainings") and evaluate(model).trained_models == []
    users = pd.DataFrame({"user_id": result.lists(1).index})
    assert result.trained_models[1].predict(users).iloc[:, 0].tolist() == result.lists(1).iloc[:, 0].tolist()


class Wrapper:
    def __init__(self, inner):
        self.inner = inner

    def train(self, train_df):
        self.inner.train(train_df)
        self.n_trainings = self.inner.n_trainings

    def predict(self, user_ids):
        return self.inner.predict(user_ids)


@pytest.mark.parametrize("form", ["itself", "in a dict", "wrapped", "partial", "cached"])
def test_a_function_cannot_hand_one_object_to_two_folds(form):
    model = Remembers()
    held = {"mine": model}
    builder = {
        "itself": lambda: model,
        "in a dict": lambda: held["mine"],
        "wrapped": lambda: Wrapper(model),
        "partial": functools.partial(Wrapper, model),
        "cached": functools.cache(lambda: Remembers()),
    }[form]
    for _ in range(2):
        assert [trained.n_trainings for trained in evaluate(builder, keep_models=True).trained_models] == [
            1,
            1,
        ]
    assert not hasattr(model, "n_trainings")


def test_an_object_that_a_function_hands_out_twice_by_a_hidden_way_is_refused():
    models = itertools.repeat(Remembers())
    with pytest.raises(evalrs.EvalRSError, match="an earlier fold trained"):
        evaluate(lambda: next(models))


def locked():
    model = Remembers()
    model.lock = threading.Lock()
    return model


def test_an_object_that_cannot_be_copied_is_refused_and_its_builder_is_not():
    assert "Pass its class, Remembers" in refusal(evaluate, locked())
    assert evaluate(locked).values == evaluate(Popular()).values


def test_the_2022_runner_trains_the_participants_own_object_and_says_what_that_risks():
    def codes(model):
        result = EvalRSRunner(challenge(seed=1, num_folds=2)).evaluate(model, upload=False)
        return {note.code for note in result.remarks} & {"model_reused", "model_trained_before"}

    model = Remembers()
    assert codes(model) == set() and model.n_trainings == 1
    assert codes(model) == {"model_trained_before"}
    assert codes(locked()) == {"model_reused"}


@pytest.mark.slow
def test_a_users_model_is_trained_again_unless_the_user_resumes():
    line = "--data log.csv --split last --seeds 1 --model mine.py:Mine --model popular -o study"
    first = headline(line)
    Path("config").write_text("20")
    assert headline(f"{line} --resume") == headline("study") == first
    second = headline(line)
    assert second < first and headline("study") == second
    assert "Kept from an earlier run: 1 trained fold." in experiment(line).stderr  # the baseline
    assert len(list(Path("study").rglob("mine-*.json"))) == 1


def test_a_resume_after_a_change_of_code_is_refused_and_loses_nothing():
    first = headline("--data log.csv --split last --seeds 1 --model mine.py:Mine -o study")
    Path("mine.py").write_text(MODEL.replace("range(self.first,", "range(5 + self.first,"))
    assert "cannot be resumed: the code or the settings of Mine" in experiment("study", code=2).stderr
    assert evalrs.Experiment.load("study").table()["value"][0] == first
    assert headline("study/recipe.toml") < first


@pytest.mark.parametrize(
    "held", ["np.array([SHIFT])", "[SHIFT, (step for step in ())]"], ids=["array", "generator"]
)
def test_a_resume_after_a_change_of_a_global_is_refused(held):
    source = f"import numpy as np\nHELD = {held}\n" + MODEL.replace("int(Path", "HELD[0] + int(Path")
    Path("mine.py").write_text(source.replace("SHIFT", "0"))
    first = headline("--data log.csv --split last --seeds 1 --model mine.py:Mine -o study")
    assert headline("study") == first
    Path("mine.py").write_text(source.replace("SHIFT", "15"))
    assert "cannot be resumed" in experiment("study", code=2).stderr


def test_a_text_choice_of_a_users_model_is_stored_by_its_place():
    pytest.importorskip("optuna")

    def build(api_key):
        if api_key == KEY:
            raise OSError(f"the service refused {api_key}")
        return Popular()

    result = evaluate(evalrs.Tuned(build, {"api_key": [KEY, f"other-{KEY}"]}, trials=6))
    assert [fold.choices["params"] for fold in result.folds] == [{"api_key": "choice 2"}] * 2
    assert KEY not in json.dumps([fold.choices for fold in result.folds])


def test_a_baseline_is_trained_again_under_a_users_test():
    @evalrs.rec_test
    def configured(fold):
        return int(Path("config").read_text())

    for value in (1, 2):
        Path("config").write_text(str(value))
        study = evalrs.experiment(
            Popular(), data(), "last", tests=[configured], seeds=1, folder="s", verbose=False
        )
        assert study.results[0]["configured"] == value


def test_column_roles_count_as_part_of_the_data():
    log = events().sort_values("timestamp")
    log = log.assign(a=log.timestamp // 120, b=log.timestamp // 240)
    log.to_csv("log.csv", index=False)
    line = "--data log.csv --split next-item:at=240 --seeds 1 --model markov --column session="
    values = [headline(f"{line}{name} -o {folder}") for name, folder in ("as", "bs", "bt")]
    assert values[0] != values[1] == values[2]


def test_a_warning_stands_above_an_experiments_table():
    line = "--data log.csv --split last --seeds 1 --model popular --model some=mine.py:Mine:share=0.6"
    text = " ".join(experiment(line).stdout.split())
    assert 0 < text.index("Warning: some: 24 test users got no list") < text.index("nDCG@10")
    assert "Warning: some: 24 test users got no list" in experiment(f"{line} --json").stderr


def test_text_settings_of_a_users_model_are_in_no_name_and_no_file():
    done = run_cli(
        "evaluate", *f"--data log.csv --model mine.py:Mine --param api_key={KEY} --param size=5".split()
    )
    [saved] = Path().glob("*.json")
    assert evalrs.Result.load(saved).model == "Mine(size=5)"
    models = (
        f"--model mine.py:Mine:api_key={KEY},mode=plain --model bad=mine.py:Mine:api_key={KEY},mode=failing"
    )
    ran = experiment(f"--data log.csv --seeds 1 {models} --model knn:similarity=jaccard -o study", code=1)
    assert evalrs.Experiment.load("study").settings[0].models == [
        "Mine",
        "ItemKNN(similarity='jaccard')",
        "bad",
    ]
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert not [path for path in files if KEY.encode() in path.read_bytes() + path.name.encode()]
    assert KEY not in done.stdout + ran.stdout and "mode='plain'" in Path("study/recipe.toml").read_text()
    assert "does not hold the setting api_key" in experiment("study", code=2).stderr


def test_a_secret_that_its_user_wrote_into_the_folders_recipe_stays_there():
    experiment("--data log.csv --seeds 1 --model mine.py:Mine:size=7 -o study")
    recipe = Path("study/recipe.toml")
    recipe.write_text(recipe.read_text().replace("size=7", f"api_key={KEY}"))
    experiment("study --model popular")
    assert KEY in recipe.read_text() and "popular" in recipe.read_text()


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("apiKey", "x", True),
        ("hf_token", "x", True),
        ("url", "postgresql://ann:pw@db/items", True),
        ("headers", {"Authorization": "x"}, True),
        ("max_tokens", 5, False),
        ("tokenizer", "bpe", False),
        ("use_auth", True, False),
    ],
)
def test_what_looks_like_a_secret(name, value, secret):
    assert is_secret(name, value) == secret


def test_a_log_gets_no_line_for_each_fold_but_one_now_and_then(capsys, monkeypatch):
    evaluate(Popular(), verbose=True)
    assert "Fold 1" not in capsys.readouterr().err
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    evaluate(Popular(), verbose=True)
    assert "s. Fold 2 of 2: predicting, 30 of 30" in capsys.readouterr().err


def test_a_terminal_gets_a_bar():
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "evalrs", "evaluate", "--model", "popular", "--data", "log.csv"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(command, stderr=theirs, stdout=subprocess.DEVNULL, env=environment) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # the end of a terminal's output
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert process.returncode == 0 and "━" in shown.decode() and "Fold 4 of 4: predicting" in shown.decode()


@pytest.mark.parametrize(("model", "width"), [(Popular, 150), (Popular(), 150), (Popular(k=7), 7)], ids=str)
def test_a_baselines_lists_are_as_long_as_the_tests_look(model, width):
    assert evaluate(model, challenge(seed=1), tests=["HR@150"]).lists(0).shape[1] == width
