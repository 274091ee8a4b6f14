"""Time and peak memory of each baseline on one synthetic fold, each in a process of its own.

    python benchmarks/baseline_memory.py                             # the official size
    python benchmarks/baseline_memory.py --items 1000000 --limit 5000
    python benchmarks/baseline_memory.py --models knn --against OTHER_CHECKOUT --rounds 3

Models that have epochs get one: more take longer, but no more memory.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from challenge import run_timed

HERE = Path(__file__).parents[1]
EVENTS_PER_ITEM = 2
EVENTS_PER_USER = 10
MEASURED = {"train": 0.0, "predict": 0.0, "wall": 0.0}


class Timed:
    """A model that adds the time of its two steps to `MEASURED`."""

    def __init__(self, model):
        self.model = model

    def train(self, train_df):
        self._timed("train", train_df)
        users, items = self.model.history.liked.shape
        MEASURED["fold"] = f"{len(train_df):,} rows, {users:,} users, {items:,} items"

    def predict(self, user_ids):
        return self._timed("predict", user_ids)

    def _timed(self, step, frame):
        wall = time.perf_counter()
        cpu = time.process_time()
        answer = getattr(self.model, step)(frame)
        MEASURED[step] += time.process_time() - cpu
        MEASURED["wall"] += time.perf_counter() - wall
        return answer


def sparse_events(items):
    """Return a large catalogue in which few pairs of items meet."""
    import numpy as np
    import pandas as pd

    rows = np.arange(items * EVENTS_PER_ITEM)
    shuffled = np.random.default_rng(0).permutation(rows)
    return pd.DataFrame({"user_id": rows // EVENTS_PER_USER, "item_id": shuffled // EVENTS_PER_ITEM})


def measure(options):
    import scipy.sparse  # noqa: F401 (so that importing it is not timed)

    import evalrs
    from evalrs.runs.command import find_model
    from evalrs.splits import Bootstrap

    kind = find_model(options.child)
    settings = {"epochs": 1} if hasattr(kind, "epochs") else {}
    if options.neighbours and hasattr(kind, "neighbours"):
        settings["neighbours"] = options.neighbours
    timed = Timed(kind(**settings))
    if options.items:
        data = evalrs.Dataset.read(sparse_events(options.items), train_vectors=False)
        protocol = {"split": Bootstrap(folds=1, fraction=1.0, core=1), "suite": evalrs.Suite(["HR@100"])}
    else:
        data = evalrs.ChallengeDataset(seed=42, source=f"synthetic:{options.size}")
        protocol = {"split": Bootstrap(folds=1)}
    try:
        evalrs.evaluate(timed, data, limit=options.limit, verbose=False, **protocol)
    except evalrs.EvalRSError as error:
        return {"refusal": str(error)}
    return MEASURED


def run_child(name, options, cache, checkout):
    settings = [f"--{key}={getattr(options, key)}" for key in ("size", "items", "limit", "neighbours")]
    _, _, mebibytes, found = run_timed(
        [sys.executable, __file__, "--child", name, *settings], cache, checkout
    )
    return found | {"peak": mebibytes / 1024}


def print_row(label, runs):
    if "refusal" in runs[0]:
        print(f"| {label} | refused: {runs[0]['refusal']} |", flush=True)
        return
    peak, train, predict, wall = (
        statistics.median(run[figure] for run in runs) for figure in ("peak", "train", "predict", "wall")
    )
    print(
        f"| {label} | {peak:.2f} | {train:.1f} | {predict:.1f} | {wall:.1f} | {runs[0]['fold']} |", flush=True
    )


def compare(options, scratch):
    checkouts = [HERE, options.against] if options.against else [HERE]
    caches = [tempfile.mkdtemp(dir=scratch) for _ in checkouts]
    if not options.items:  # generating the data must not count towards the first model's peak
        for cache, checkout in zip(caches, checkouts, strict=True):
            run_child("popular", options, cache, checkout)
    print("| Model | Peak GiB | Train, CPU s | Predict, CPU s | Both, wall s | Fold |\n" + "|---" * 6 + "|")
    for name in options.models:
        rounds = [
            [run_child(name, options, *place) for place in zip(caches, checkouts, strict=True)]
            for _ in range(options.rounds)
        ]
        print_row(f"`{name}`", [runs[0] for runs in rounds])
        if options.against:
            print_row(f"`{name}`, other", [runs[1] for runs in rounds])
            ratios = [other["wall"] / ours["wall"] for ours, other in rounds if "wall" in ours.keys() & other]
            if ratios:
                print(
                    f"{statistics.median(ratios):.1f} times as fast ({min(ratios):.1f} to {max(ratios):.1f})"
                )


def baseline_names():
    """Ask a child, since a process's peak memory passes to those that it starts."""
    listing = "from evalrs.runs.command import BASELINES; print(*BASELINES)"
    return subprocess.check_output([sys.executable, "-c", listing], text=True).split()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", default="official", help="tiny, small, default, medium or official")
    parser.add_argument(
        "--items", type=int, default=0, help="in place of --size: so many, with 2 events each"
    )
    parser.add_argument("--models", nargs="+", help="by default, all")
    parser.add_argument("--neighbours", type=int, default=0, help="for the models that have them")
    parser.add_argument("--limit", type=int, default=0, help="test only so many users")
    parser.add_argument("--against", type=Path, help="another checkout of evalrs, to run too")
    parser.add_argument("--rounds", type=int, default=1, help="medians are shown")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(json.dumps(measure(options)))
        return
    options.models = options.models or baseline_names()
    with tempfile.TemporaryDirectory() as scratch:
        compare(options, scratch)


if __name__ == "__main__":
    main()
