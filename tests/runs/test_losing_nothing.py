"""A finished run reaches its file, whatever the model, the disk or another run does."""

import errno
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import evalrs
from evalrs.io.files import save_as_new, write_atomic
from evalrs.models import Popular
from tests.support import run_cli
from tests.support.runs import tiny_data

MODELS = """
import os, sys
from pathlib import Path
import evalrs

HERE = Path(__file__).parent

class Counted(evalrs.models.Popular):
    def train(self, train_df):
        with (HERE / "trained").open("a") as log:
            log.write("x")
        super().train(train_df)

class Wanders(Counted):
    def train(self, train_df):
        os.chdir("away")
        super().train(train_df)

    def predict(self, user_ids):
        assert Path.cwd().name == "away"
        return super().predict(user_ids)

class Quits(Counted):
    def __init__(self, step):
        super().__init__()
        if step == "build":
            sys.exit(0)
        setattr(self, step, lambda frame: sys.exit(0))
"""
EVALUATE = ("evaluate", "--data", "events.csv", "--suite", "ranking")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("EVALRS_CACHE", str(tmp_path / "cache"))
    (tmp_path / "away").mkdir()
    (tmp_path / "models.py").write_text(MODELS)
    rows = "".join(f"{user},{(user + step) % 9}\n" for user in range(20) for step in range(3))
    (tmp_path / "events.csv").write_text(f"user_id,item_id\n{rows}")
    return tmp_path


def test_runs_that_end_together_get_a_name_each(folder):
    together = threading.Barrier(8)

    def end(number):
        def save(path):
            together.wait(10)  # all have chosen, and none has written
            return write_atomic(path, str(number))

        return save_as_new(Path("als"), save)

    with ThreadPoolExecutor(8) as threads:
        paths = list(threads.map(end, range(8)))
    assert [path.read_text() for path in paths] == list("01234567")
    assert {path.name for path in paths} == {"als.json", *(f"als-{number}.json" for number in range(2, 9))}


def fill(monkeypatch, is_full):
    write = Path.write_bytes

    def write_bytes(path, content):
        if is_full(path.absolute()):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", write_bytes)


@pytest.mark.slow
@pytest.mark.parametrize(("cache_is_full_too", "kept"), [(False, 4), (True, 3)])
@pytest.mark.parametrize("flags", [(), ("--shards", "2")])
def test_a_failed_save_keeps_the_folds_and_says_how_to_finish(folder, cache_is_full_too, kept, flags):
    command = (*EVALUATE, "--model", "models.py:Counted", *flags)
    with pytest.MonkeyPatch.context() as patch:
        fill(patch, lambda path: path.parent == folder or (cache_is_full_too and path.name.startswith(".4-")))
        failed = run_cli(*command)
    assert failed.returncode == 2 and "No space" in failed.stderr and f"{kept} finished" in failed.stderr
    assert not list(folder.glob("*.json"))
    resume = re.search(r"EVALRS_RESUME=(\S+)", failed.stderr)[1]
    assert run_cli(*command, "--resume", resume).returncode == 0
    assert len((folder / "trained").read_text()) == 8 - kept and not Path(resume).exists()
    run_cli(*command)
    assert evalrs.Result.load("counted.json").values == evalrs.Result.load("counted-2.json").values


def test_a_participants_failed_save_can_be_finished(folder, monkeypatch):
    data = tiny_data()
    with (
        pytest.MonkeyPatch.context() as patch,
        pytest.raises(evalrs.EvalRSError, match="4 finished") as caught,
    ):
        fill(patch, lambda path: path.parent == folder)
        evalrs.submit(Popular(), data, verbose=False)
    monkeypatch.setenv("EVALRS_RESUME", re.search(r"EVALRS_RESUME=(\S+)", str(caught.value))[1])
    result = evalrs.submit(Popular(), data, verbose=False)
    (saved,) = folder.glob("result_*.json")
    assert evalrs.Result.load(saved).values == result.values and result.notes[-1].code == "resumed"


@pytest.mark.parametrize("output", [(), ("-o", "wanders.json")])
def test_a_model_that_changes_the_folder_moves_no_file(folder, monkeypatch, output):
    monkeypatch.setenv("EVALRS_CACHE", f"cache{len(output)}")
    done = run_cli("evaluate", "--data", "events.csv", "--model", "models.py:Wanders", *output)
    assert done.returncode == 0, done
    assert (
        (folder / "wanders.json").exists() and not list((folder / "away").iterdir()) and Path.cwd() == folder
    )


def test_a_module_that_changes_the_folder_as_it_is_imported_keeps_its_own(folder):
    moves = (
        'os.chdir("away")\nclass Stays(Counted):\n    def fit(self, rows): assert Path.cwd().name == "away"\n'
    )
    (folder / "models.py").write_text(MODELS + moves)
    done = run_cli(*EVALUATE, "--model", "models.py:Stays")
    assert done.returncode == 0 and (folder / "stays.json").exists() and not list((folder / "away").iterdir())


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [
        "step=build",
        "step=train",
        "step=predict",
        "step=predict --shards 2",
        "step=train --executor processes",
    ],
)
def test_a_model_that_exits_with_0_is_a_failed_run(flags):
    done = run_cli(*EVALUATE, "--model", "models.py:Quits", "--param", *flags.split())
    assert done.returncode == 2 and "raised SystemExit" in done.stderr and "sys.exit(0)" in done.stderr, done


def test_so_is_a_module_that_exits_as_it_is_imported(folder):
    (folder / "models.py").write_text("import sys\nsys.exit()\n")
    done = run_cli(*EVALUATE, "--model", "models.py:Any")
    assert done.returncode == 2 and "Importing models.py failed" in done.stderr


def test_a_command_says_what_it_read_and_the_result_keeps_it():
    done = run_cli(*EVALUATE, "--model", "popular")
    reading = evalrs.Result.load("popular.json").reading
    assert reading[0] == "Read events.csv: 60 events, 20 users, 9 items."
    assert reading[-1].startswith("Split by kfold") and "no time column" in reading[-1]
    assert all(line in done.stderr and line not in done.stdout for line in reading)


def test_a_reader_that_leaves_early_costs_no_result():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-u", "-m", "evalrs", *EVALUATE, "--model", "popular", "-o", "kept.json"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert done.returncode == 0, done.stderr
    assert evalrs.Result.load("kept.json").model == "Popular"


def test_a_link_is_written_through_and_a_pipe_is_not_replaced(folder):
    (folder / "latest.json").symlink_to("away/real.json")
    assert run_cli(*EVALUATE, "--model", "popular", "-o", "latest.json").returncode == 0
    assert (folder / "latest.json").is_symlink() and evalrs.Result.load("away/real.json").model == "Popular"
    os.mkfifo("pipe")
    done = run_cli(*EVALUATE, "--model", "models.py:Counted", "-o", "pipe")
    assert done.returncode == 2 and "a device or a pipe" in done.stderr and not (folder / "trained").exists()
    with pytest.raises(evalrs.EvalRSError, match="a device or a pipe"):
        evalrs.Result.load("latest.json").save("pipe")
    assert (folder / "pipe").is_fifo()
