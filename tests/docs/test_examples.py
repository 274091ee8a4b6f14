"""The examples in the methods, the reference and the docstrings, on synthetic files.

Blocks under `<!-- not run: why -->` are left out. Of a shell block, the `evalrs` commands run, but for `serve`.
"""

import doctest
import inspect
import re
import shlex
import shutil
from importlib import import_module

import numpy as np
import pandas as pd
import pytest

import evalrs
from evalrs.challenge.export import write_synthetic
from evalrs.models import ItemKNN, Popular
from evalrs.splits import LeaveLastN
from tests.docs.guides import BLOCK, GUIDES
from tests.support import ROOT, need_module, run_cli
from tests.support.board import need_server

PAGES = [ROOT / "evaluation/README.md", *sorted(set(ROOT.glob("docs/**/*.md")) - set(GUIDES))]
PUBLIC = {
    f"{module}.{name}": getattr(import_module(module), name)
    for module in ("evalrs", "evalrs.models", "evalrs.splits", "evalrs.executors", "evalrs.tasks")
    for name in import_module(module).__all__
    if callable(getattr(import_module(module), name))
}


def blocks(page):
    return [(kind, code) for left_out, kind, code in BLOCK.findall(page.read_text("utf-8")) if not left_out]


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """The files that the pages name."""
    folder, tiny = tmp_path_factory.mktemp("samples"), evalrs.ChallengeDataset(source="synthetic:tiny")
    shutil.make_archive(folder / "evalrs_dataset", "zip", write_synthetic(folder / "data", "tiny"))
    plays = tiny.df_events[["user_id", "track_id", "timestamp"]].head(6000)
    plays.to_csv(folder / "plays.csv", index=False)
    plays.assign(session_id=plays.index // 5, timestamp=plays.index).to_csv(
        folder / "visits.csv", index=False
    )
    plays.set_axis(["buyer", "item", "rating"], axis=1).to_csv(folder / "orders.csv", index=False)
    users = tiny.df_users.loc[plays.user_id.unique(), []].assign(
        country=lambda it: ["DE", "US"] * (len(it) // 2) + ["US"] * (len(it) % 2)
    )
    users.to_csv(folder / "users.csv")
    data = evalrs.Dataset.read(plays, users=users)
    fold = LeaveLastN().fold(data, 0, 1)
    fold.train().to_csv(folder / "train.csv", index=False)
    fold.test().to_csv(folder / "test.csv", index=False)
    fold.test().to_parquet(folder / "truth.parquet")
    for name, model in {"old": Popular(), "new": ItemKNN()}.items():
        result = evalrs.evaluate(model, data, suite="ranking", seed=1, verbose=False)
        result.save(folder / f"{name}.json")
        result.lists(0).to_csv(folder / f"{name}.csv")
    (folder / "lists").mkdir()
    result.lists(0).to_parquet(folder / "lists" / "part-0.parquet")
    evalrs.evaluate(Popular(), tiny, verbose=False).save(folder / "results" / "Ants" / "entry.json")
    shown = (
        result.lists(0).index.to_frame(index=False).merge(pd.DataFrame({"position": [1, 2, 3]}), how="cross")
    )
    random = np.random.default_rng(0)
    top = plays.track_id.value_counts().index[:10]
    shown["item_id"] = random.choice(top, len(shown))
    shown.assign(
        propensity=0.1, click=random.random(len(shown)) < 0.2, timestamp=shown.index // 3
    ).to_parquet(folder / "impressions.parquet")
    (folder / "rules.toml").write_text('[[rule]]\ntest = "nDCG@10"\nmax_regression = 0\n')
    (folder / "val.txt").write_text("val/00000001.jpg 81\nval/00000002.jpg 3\n")
    (folder / "guesses.txt").write_text("val/00000001.jpg 81 90 12 91 63\nval/00000002.jpg 1 2 3 4 5\n")
    return folder


def run_command(line):
    line = line.replace("--data official", "--data evalrs_dataset.zip")  # no test downloads it
    words = shlex.split(line.replace("$EVALRS_DATASET", "synthetic:tiny"), comments=True)
    if words[:1] != ["evalrs"] or "serve" in words:
        return ""
    if "board" in words:
        need_server()
    done = run_cli(*words[1:])
    assert done.returncode == 0, f"{line}\n{done}"
    return done.stdout + done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: str(page.relative_to(ROOT))
)
def test_a_pages_examples_run(page, samples, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(samples, tmp_path / "work"))
    monkeypatch.setenv("EVALRS_DATASET", "synthetic:tiny")
    names = {"__name__": "example", "evalrs": evalrs}
    for kind, code in blocks(page):
        if re.search("Tuned|--tune|tune =", code):
            need_module("optuna")
        if kind == "toml" and (named := re.match(r"# (rules.toml|study.toml)\n", code)):
            (tmp_path / "work" / named[1]).write_text(code)
        elif kind == "python":
            exec(compile(code, str(page), "exec"), names)
        elif kind == "sh":
            for line in code.splitlines():
                run_command(line)
        elif kind == "console":
            for command, printed in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", code, re.MULTILINE):
                if command.startswith("cat "):
                    (tmp_path / "work" / command[4:]).write_text(printed)
                else:
                    assert run_command(command) == printed


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_is_in_the_reference_and_its_examples_hold(name, tmp_path, monkeypatch):
    reference = ROOT / "docs/reference/api.md"
    listed = re.findall(r"^::: (.*)", reference.read_text("utf-8"), re.MULTILINE)
    assert PUBLIC[name] in [PUBLIC[entry] for entry in listed] and inspect.getdoc(PUBLIC[name])
    if name == "evalrs.Tuned":
        need_module("optuna")
    if name == "evalrs.models.SASRec":
        need_module("torch")
    monkeypatch.chdir(tmp_path)
    exec(blocks(reference)[0][1], names := {})
    for example in doctest.DocTestFinder().find(PUBLIC[name], name, globs=names):
        assert not doctest.DocTestRunner().run(example).failed
