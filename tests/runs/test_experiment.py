import functools
import json
import random
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evalrs
from evalrs.errors import InputError, ModelError
from evalrs.models import ItemKNN, Popular, Random
from evalrs.runs.fingerprint import fingerprint
from evalrs.splits import UserKFold
from tests.support import need_module, run_cli
from tests.support.experiments import events, logged, trained

SUITE = evalrs.Suite(["HR@10", "nDCG@10"], name="small")
DATA = functools.cache(lambda: evalrs.Dataset.read(events(), name="shop"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(models, data=None, split="last", **options):
    return evalrs.experiment(models, data or DATA(), split, **{"suite": SUITE, "verbose": False} | options)


class Drawn:
    """Its lists come from its `seed` attribute."""

    def __init__(self, seed=7):
        self.seed = seed

    def draw(self):
        return self.seed

    def train(self, train_df):
        logged(f"{type(self).__name__} {(drawn := self.draw())}")
        self.items = np.random.default_rng(drawn).permutation(train_df["item_id"].unique())[:10]

    def predict(self, user_ids):
        return pd.DataFrame([self.items] * len(user_ids), index=user_ids["user_id"])


class Steady(Drawn):
    def draw(self):
        return 0


class FromNumpy(Drawn):
    def draw(self):
        return np.random.randint(10**6)


class FromPython(Drawn):
    def draw(self):
        return random.randrange(10**6)


class Wrapper:
    def __init__(self, inner):
        self.inner = inner

    def train(self, train_df):
        self.inner.train(train_df)

    def predict(self, user_ids):
        return self.inner.predict(user_ids)


class BreaksAtSeed8(Drawn):
    def draw(self):
        return 1 // (self.seed - 8) + 2


@pytest.mark.parametrize(
    ("model", "seeds"),
    [
        (Drawn(seed=100), [100, 101, 102]),
        (Drawn(seed=None), [42, 43, 44]),
        (Drawn, [7, 8, 9]),
        (functools.partial(Drawn, seed=5), [5, 6, 7]),
        (lambda seed: Drawn(seed * 2), [84, 86, 88]),
        (lambda: Drawn(30), [30, 31, 32]),
        (Wrapper(Drawn(20)), [20, 21, 22]),
    ],
)
def test_a_seed_reaches_a_model_and_counts_up_from_its_own(model, seeds):
    run([model])
    assert trained() == [f"Drawn {seed}" for seed in seeds]
    assert not hasattr(model, "items")


def test_global_generators_are_seeded_and_then_put_back():
    np.random.seed(1)
    run([FromNumpy(seed=3), FromPython(seed=None)])
    assert np.random.rand() == np.random.RandomState(1).rand()
    expected = [f"FromNumpy {np.random.RandomState(seed).randint(10**6)}" for seed in (3, 4, 5)]
    expected += [f"FromPython {random.Random(it).randrange(10**6)}" for it in (42, 43, 44)]
    assert sorted(trained()) == sorted(expected)


@pytest.mark.slow
def test_torch_is_seeded():
    need_module("torch")
    import torch

    class FromTorch(Drawn):
        def draw(self):
            return int(torch.randint(10**6, (1,)))

    run([FromTorch(seed=3)], seeds=2)
    drawn = [torch.randint(10**6, (1,), generator=torch.Generator().manual_seed(it)) for it in (3, 4)]
    assert trained() == [f"FromTorch {int(it)}" for it in drawn]


def test_each_training_equals_a_plain_evaluation_and_a_steady_model_stops_at_two():
    split = UserKFold(folds=2)
    study = run({"steady": Steady(), "drawn": Drawn()}, split=split, seeds=4, seed=5)
    assert sum(line.startswith("Steady") for line in trained()) == 2 * 2
    assert study.settings[0].steady == {"steady"} and "did not change with the seed" in str(study)
    alone = [
        evalrs.evaluate(Drawn(it), DATA(), suite=SUITE, split=split, seed=5, verbose=False)
        for it in range(7, 11)
    ]
    assert [(it.training_seed, it.values) for it in study.results[2:]] == [
        (seed, it.values) for seed, it in enumerate(alone, 7)
    ]
    row = study.table().set_index(["model", "test"]).loc["drawn", "HR@10"]
    assert (row.value, row.seeds) == (pytest.approx(np.mean([it["HR@10"] for it in alone])), 4)


def test_each_fold_is_made_once_and_no_model_spoils_it_for_the_next():
    made = []

    @dataclass(frozen=True, kw_only=True)
    class Counted(UserKFold):
        def fold(self, dataset, number, seed):
            made.append(number)
            return super().fold(dataset, number, seed)

    class Vandal(Drawn):
        def train(self, train_df):
            super().train(train_df)
            train_df.loc[:, "item_id"] = train_df["item_id"].iloc[0]

        def predict(self, user_ids):
            lists = super().predict(user_ids.copy())
            user_ids.iloc[:, 0] = user_ids.iloc[0, 0]
            return lists

    study = run([Vandal, Popular], split=Counted(folds=2), suite="ranking")
    assert made == [0, 1]
    alone = evalrs.evaluate(
        Popular, DATA(), suite="ranking", split=UserKFold(folds=2), seed=42, verbose=False
    )
    assert study.results[-1].values == alone.values


def test_a_model_that_fails_in_any_training_is_failed_and_workers_give_the_same_table():
    models = [BreaksAtSeed8, Drawn, Steady]
    study = run(models)
    assert list(study.settings[0].failed) == ["BreaksAtSeed8"] and "ZeroDivisionError" in str(study)
    assert study.table().groupby("model").seeds.max().to_dict() == {
        "BreaksAtSeed8": 0,
        "Drawn": 3,
        "Steady": 2,
    }
    pd.testing.assert_frame_equal(run(models, executor="processes").table(), study.table())
    with pytest.raises(ModelError, match="Every model failed"):
        run([BreaksAtSeed8])


def test_a_resumed_folder_trains_only_what_is_new():
    def newly(models, **options):
        before = len(trained())
        study = run(models, **{"seeds": 1, "folder": "study", "resume": True} | options)
        assert evalrs.Experiment.load("study").as_json() == study.as_json()
        return trained()[before:]

    assert newly({"a": Drawn(1)}) == ["Drawn 1"]
    assert newly({"b": Steady(), "a": Drawn(1)}) == ["Steady 0"]
    with pytest.raises(evalrs.EvalRSError, match="cannot be resumed: the code or the settings of a,"):
        newly({"a": Drawn(2)})
    assert newly({"a": Drawn(1)}, seeds=2) == ["Drawn 2"]
    users = pd.DataFrame({"user": range(60), "country": "DE"})
    for change in (
        {"data": evalrs.Dataset.read(events(seed=1), name="shop")},
        {"data": evalrs.Dataset.read(events(), users=users, name="shop")},
        {"data": evalrs.Dataset.read(events(), users=users.assign(country="US"), name="shop")},
        {"data": evalrs.Dataset.read(events(), candidates=pd.DataFrame({"item": range(20)}), name="shop")},
        {"split": "last:n=2"},
        {"seed": 3},
        {"limit": 20},
        {"tests": ["MRR@5"]},
    ):
        assert newly({"a": Drawn(1)}, **change) == ["Drawn 1"], change
    assert newly({"b": Steady(), "a": Drawn(1)}) == []


def test_a_fingerprint_follows_code_and_values_but_not_their_place():
    def model(source):
        exec(source, names := {"__name__": "notebook_cell"})
        return fingerprint(names["M"]())

    source = "K = 3\ndef helper(): return K\nclass M:\n    size = {'a', 'b'}\n    def train(self): return helper()\n"
    assert model(source) == model("\n# a comment\nOTHER = 1\n" + source)
    changes = [("K = 3", "K = 4"), ("return K", "return -K"), ("'b'", "'c'"), ("return helper()", "helper()")]
    assert len({model(source), *(model(source.replace(*it)) for it in changes)}) == 5
    some, others = Wrapper(np.arange(3)), Wrapper(np.arange(1, 4))
    assert fingerprint(some) == fingerprint(others) != fingerprint(Wrapper(np.arange(4)))
    assert fingerprint(some, with_arrays=True) != fingerprint(others, with_arrays=True)
    assert fingerprint(Wrapper(np.random.default_rng())) == fingerprint(Wrapper(np.random.default_rng()))
    assert fingerprint(Wrapper(threading.local())) is None


def test_tuning_gives_each_model_the_same_trials_and_searches_once():
    need_module("optuna")

    class Searched(Drawn):
        search_space = {"width": [1, 2, 3], "depth": (1, 9)}  # noqa: RUF012

        def __init__(self, seed=7, width=0, depth=0):
            self.seed, self.width, self.depth = seed, width, depth

    study = run(
        {"mine": functools.partial(Searched, width=5), "knn": ItemKNN(shrink=3), "top": Popular}, tune=2
    )
    assert study.settings[0].tuned == {"mine": 2, "knn": 2} and "Not tuned: top" in str(study)
    mine, knn = (
        [it.folds[0].choices for it in study.settings[0].trainings[name]] for name in ("mine", "knn")
    )
    assert set(mine[0]["params"]) == {"depth"} and "shrink" not in knn[0]["params"]
    assert mine[0] == mine[2] and mine[0]["objective"] == "HR@10"
    assert trained() == ["Searched 7"] * len(mine[0]["trials"]) + ["Searched 7", "Searched 8", "Searched 9"]


@pytest.mark.slow
def test_the_saved_recipe_repeats_a_call_from_python(tmp_path, monkeypatch):
    events().rename(columns={"user": "who"}).to_csv("log.csv", index=False)
    data = evalrs.Dataset.read("log.csv", columns={"user": "who", "weight": None}).core(3)
    models = {'a "b"': ItemKNN(neighbours=5), "mine": Drawn(3), "r": Random}
    study = run(models, data, ["last:n=2", "random"], suite="ranking", tests=["HR@5"], seeds=1, seed=9)
    evalrs.Experiment.load(study.save("first")).save("deep/second")
    monkeypatch.chdir(tmp_path / "deep")
    again = run_cli("experiment", "second", "--json", "-o", "third")
    assert json.loads(again.stdout) == study.as_json(), again
    assert [(it.model, it.split["kind"]) for it in study.results[2:4]] == [
        ("r", "LeaveLastN"),
        ('a "b"', "RandomHoldout"),
    ]


def test_a_recipe_names_what_only_python_could_give():
    events().to_csv("log.csv", index=False)
    changed = Drawn()
    changed.extra = 1
    for name, (model, data, place) in {
        "frame": (Popular, DATA(), "data 1"),
        "function": (lambda: Popular(), evalrs.Dataset.read("log.csv"), "model 1"),
        "changed": (changed, evalrs.Dataset.read("log.csv"), "model 1"),
    }.items():
        run([model], data, suite="ranking", seeds=1).save(name)
        refused = run_cli("experiment", name)
        assert refused.returncode == 2 and f"{place}: the recipe does not hold" in refused.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": 0}, "seeds is 0"),
        ({"seeds": [1, 2]}, "how often to train"),
        ({"data": {"a": "log.csv"}}, "data is a str"),
        ({"tests": ["nDGC@10"]}, "nDGC"),
        ({"split": ["last", "lost"]}, "no split called 'lost'"),
    ],
)
def test_a_bad_argument_is_refused_before_any_training(options, message):
    with pytest.raises(InputError, match=message):
        run([Drawn], **options)
    assert trained() == []


@pytest.mark.slow
def test_a_fingerprint_follows_an_installed_package_and_a_file_that_is_imported_late(tmp_path):
    package = tmp_path / "site-packages" / "theirs"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("class M: pass")
    Path("mine.py").write_text("def build():\n    import late\n")
    code = (
        "import sys, theirs, mine; from evalrs.runs.fingerprint import _library, fingerprint\n"
        "for path in ('', 'site-packages/theirs/layers.py', 'late.py'):\n"
        "    path and open(path, 'w').close(); _library.cache_clear()\n"
        "    print(fingerprint([theirs.M, mine.build]), fingerprint([theirs.M, mine.build]))"
    )
    command = [sys.executable, "-c", f"import sys; sys.path.append('site-packages')\n{code}"]
    digests = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert digests[::2] == digests[1::2] and len(set(digests) - {"None"}) == 3
