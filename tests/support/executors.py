"""Comparing results, and scripts and models that misbehave on cue."""

import json
import os
import subprocess
import sys
import textwrap
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from evalrs.results.saving import encode_result


def content(result):
    """All that a result's file holds, lists and intervals included, but for clocks and library versions."""
    folds = [replace(fold, train_seconds=0.0, predict_seconds=0.0) for fold in result.folds]
    return json.loads(encode_result(replace(result, folds=folds, seconds=0.0, created=0.0, versions={})))


class Seeded:
    """Random, but fixed by its seed and the train rows. A second training of one object changes its lists."""

    def __init__(self, seed=3):
        self.random = np.random.default_rng(seed)

    def train(self, train_df):
        counts = train_df["item_id" if "item_id" in train_df else "track_id"].value_counts().sort_index()
        self.items = counts.index.to_numpy()[np.argsort(-counts.to_numpy() * self.random.random(len(counts)))]
        self.users = pd.Index(np.unique(train_df["user_id"]))

    def predict(self, user_ids):
        offsets = self.users.get_indexer(user_ids["user_id"]) % 7
        return pd.DataFrame(self.items[offsets[:, None] + np.arange(20)], index=user_ids["user_id"])


def first_time(folder, name):
    """True for exactly one caller, among all processes."""
    try:
        Path(folder, name).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def hang(folder):
    """Say which process this is, and wait to be killed."""
    Path(folder, f"{os.getpid()}.pid").touch()
    time.sleep(600)


def hanging_pids(folder, count):
    wait_until(lambda: len(list(Path(folder).glob("*.pid"))) >= count)
    return [int(path.stem) for path in Path(folder).glob("*.pid")]


def wait_until(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def alive(process):
    try:
        process = psutil.Process(process) if isinstance(process, int) else process
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))


_HANGING_SCRIPT = """
    import os, pathlib, signal, subprocess, sys
    from evalrs.executors.selection import choose_executor

    def task(folder):
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        pathlib.Path(folder, f"{os.getpid()}.pid").touch()
        sum(range(10**13))  # holds the interpreter's lock, as native code may

    signal.signal(signal.SIGINT, signal.default_int_handler)
    list(choose_executor(sys.argv[1], workers=1).map(task, [os.getcwd()]))
"""


def stop_a_driver(folder, executor, signal):
    """Signal a script's process group in mid-task, as a terminal does. Returns its processes and scratch folder."""
    write_files(folder, {"script.py": _HANGING_SCRIPT})
    with (folder / "stderr").open("w") as stderr:
        driver = subprocess.Popen(
            [sys.executable, "script.py", executor], cwd=folder, stderr=stderr, start_new_session=True
        )
    try:
        wait_until(lambda: list(folder.glob("*.pid")) or driver.poll() is not None)
        assert driver.poll() is None, (folder / "stderr").read_text()
        family = psutil.Process(driver.pid).children(recursive=True)
        keeper = next(process for process in family if "children.keep" in " ".join(process.cmdline()))
        scratch = Path(keeper.cmdline()[-2])
        assert scratch.is_dir()
        os.killpg(driver.pid, signal)
        driver.wait(60)
    finally:
        driver.kill()
    return family, scratch
