"""What evalrs itself spends on queries, model time aside, beside as many users under `LeaveLastN`. Synthetic data.

Each case is a process of its own, with the data already in the cache.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import evalrs
from evalrs.splits import LeaveLastN, NextItem

LENGTH = 10
ITEMS = 50_000
K = 20
CASES = {
    "users, LeaveLastN": (LeaveLastN(), "ranking"),
    "queries, last prefixes": (NextItem(at=1, prefixes="last"), None),
    "queries, all prefixes": (NextItem(fraction=1 / (LENGTH - 1)), None),
}


class Same:
    """The same items for all."""

    def train(self, train_df: pd.DataFrame) -> None:
        pass

    def predict(self, queries: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(np.tile(np.arange(K), (len(queries), 1)), index=queries.iloc[:, 0])


def write_events(path: str, queries: int) -> None:
    random = np.random.default_rng(1)
    sessions = np.repeat(np.arange(queries), LENGTH)
    items = (ITEMS * random.random(len(sessions)) ** 3).astype(int)
    times = np.arange(len(sessions)) - 100 * LENGTH  # a hundred sessions come before the cut at 1
    pd.DataFrame({"session_id": sessions, "item_id": items, "timestamp": times}).to_parquet(path)
    evalrs.Dataset.read(path)


def measure(path: str, case: str) -> None:
    data = evalrs.Dataset.read(path)
    (split, suite) = CASES[case]
    started = time.perf_counter()
    (fold,) = evalrs.evaluate(Same(), data, split=split, suite=suite, seed=1, verbose=False).folds
    seconds = time.perf_counter() - started - fold.train_seconds - fold.predict_seconds
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(json.dumps([fold.test_users, len(data), seconds, peak]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=1_000_000)
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        path, case = options.child
        write_events(path, int(case)) if case.isdigit() else measure(path, case)
        return
    found: dict[tuple[str, int], Any] = {}
    with tempfile.TemporaryDirectory() as folder:
        for size in (options.queries // 10, options.queries):
            child = [sys.executable, __file__, "--child", str(Path(folder, f"{size}.parquet"))]
            for case in (str(size), *CASES):
                printed = subprocess.check_output([*child, case], env={**os.environ, "EVALRS_CACHE": folder})
                found[case, size] = printed and json.loads(printed)
    print(
        "| Case | Rows | Events | Wall | Peak | Of the users' time, memory | Of a tenth's time |\n|---|"
        + "--:|" * 6
    )
    *_, base_seconds, base_peak = found[next(iter(CASES)), options.queries]
    for case in CASES:
        rows, events, seconds, peak = found[case, options.queries]
        growth = seconds / found[case, options.queries // 10][2]
        ratios = f"{seconds / base_seconds:.2f}, {peak / base_peak:.2f} | {growth:.1f}"
        print(f"| {case} | {rows:,} | {events:,} | {seconds:.1f} s | {peak:,.0f} MiB | {ratios} |")


if __name__ == "__main__":
    main()
