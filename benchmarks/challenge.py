"""A whole run of the challenge on synthetic data, beside plain pandas: time, peak memory, and agreement.

python benchmarks/challenge.py --size official

Each side is a process of its own, timed from start to exit, with the same popularity model. evalrs also
computes its intervals and saves its result file. The last side is the starter project: all of `submission.py`,
with its own model and test, on a warm cache.
"""

import argparse
import contextlib
import json
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

SEED = 42


class Popular:
    def train(self, train_df):
        tracks, counts = np.unique(train_df["track_id"].to_numpy(), return_counts=True)
        self.top = tracks[np.argsort(-counts, kind="stable")[:100]]

    def predict(self, user_ids):
        return pd.DataFrame(np.tile(self.top, (len(user_ids), 1)), index=user_ids["user_id"])


def run_starter(folder, scratch):
    submission = Path(os.environ["PYTHONPATH"], "submission.py").resolve()
    os.environ.update(EVALRS_DATASET=str(Path(folder).resolve()), EVALRS_SEED=str(SEED), UPLOAD="0")
    os.chdir(scratch)  # it saves its result in the working folder
    with contextlib.redirect_stdout(sys.stderr):
        runpy.run_path(str(submission), run_name="__main__")
    print("null")


def run_side(side, folder, scratch):
    if side == "starter":
        run_starter(folder, scratch)
        return
    if side == "pandas":
        import plain_pandas

        folds = plain_pandas.run(folder, Popular, SEED)
    else:
        import evalrs

        result = evalrs.evaluate(Popular(), evalrs.ChallengeDataset(seed=SEED, source=folder), verbose=False)
        result.save(Path(scratch, "result.json"))
        folds = [fold.results for fold in result.folds]
    values = [value for fold in folds for name, value in fold.items() if name != "stats"]
    print(json.dumps([value["mred"] if isinstance(value, dict) else value for value in values]))


def measure(side, folder, scratch, checkout):
    """Wall seconds, CPU seconds, peak MiB (mapped pages included), and the 36 values."""
    command = [sys.executable, __file__, "--side", side, "--folder", str(folder), "--scratch", scratch]
    return run_timed(command, scratch, checkout)


def run_timed(command, cache, checkout):
    """A process's wall seconds, CPU seconds and peak MiB, and the JSON that it prints."""
    start = time.perf_counter()
    with subprocess.Popen(
        command,
        env={**os.environ, "EVALRS_CACHE": cache, "PYTHONPATH": str(Path(checkout).resolve())},
        stdout=subprocess.PIPE,
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(map(str, command))} failed")
    mebibytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, mebibytes, json.loads(output)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", default="official", help="a synthetic size")
    parser.add_argument("--folder", type=Path, help="keep the CSV files here, and reuse them")
    parser.add_argument("--rounds", type=int, default=3, help="of all sides in turn; medians are shown")
    parser.add_argument("--against", type=Path, help="another checkout of evalrs, to run too")
    parser.add_argument("--side", help=argparse.SUPPRESS)
    parser.add_argument("--scratch", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        run_side(options.side, options.folder, options.scratch)
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch, "data")
        if not (folder / "evalrs_events.csv").exists():
            # In a child, since a process's peak memory passes to those that it starts.
            write = "import sys, evalrs.challenge.export as it; it.write_synthetic(*sys.argv[1:])"
            subprocess.run([sys.executable, "-c", write, str(folder), options.size], check=True)
        checkouts = {"evalrs": Path(__file__).parents[1]} | (
            {"other": options.against} if options.against else {}
        )
        runs = defaultdict(list)
        for _ in range(options.rounds):
            runs["plain pandas"].append(measure("pandas", folder, scratch, checkouts["evalrs"]))
            for name, checkout in checkouts.items():
                with tempfile.TemporaryDirectory(dir=scratch) as cache:
                    for state in ("cold", "warm"):
                        runs[f"{name}, {state} cache"].append(measure("evalrs", folder, cache, checkout))
                    if name == "evalrs":
                        runs["starter, warm cache"].append(measure("starter", folder, cache, checkout))
    theirs = runs["plain pandas"]
    their_peak = statistics.median(run[2] for run in theirs)
    expected = theirs[0][3]
    for label, repeats in runs.items():
        wall, cpu, peak = (statistics.median(run[figure] for run in repeats) for figure in range(3))
        ratios = [plain[0] / run[0] for plain, run in zip(theirs, repeats, strict=True)]
        print(
            f"{label:<19} {wall:5.1f} s wall {cpu:5.1f} s CPU {peak:5.0f} MiB | "
            f"{statistics.median(ratios):4.1f}x as fast ({min(ratios):.1f} to {max(ratios):.1f}), "
            f"{peak / their_peak:.2f} of the memory"
        )
        if repeats[0][3] is None:  # another model has other values
            continue
        gap = max(abs(ours - plain) for run in repeats for ours, plain in zip(run[3], expected, strict=True))
        print(f"{'':<19} values within {gap:.0e}")
        if gap > 1e-5:
            sys.exit("the two sides disagree")


if __name__ == "__main__":
    main()
