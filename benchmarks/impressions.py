"""AUC, MRR and nDCG over a synthetic log of impressions, beside a loop of scikit-learn's `roc_auc_score`.

Each size is a process of its own that runs all of `evalrs.evaluate`, with the data already in the cache. The model's
own time is left out. The loop computes AUC alone, and is timed on a sample.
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

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import evalrs
from evalrs.splits import Impressions

SHOWN = 37
ITEMS = 50_000
TRAIN_IMPRESSIONS = 10_000
SAMPLE = 3_000
STEP = 50_000


def appeal(items: np.ndarray) -> np.ndarray:
    return (items * 7919 % 1000) / 1000


class Scorer:
    """Scores each candidate by its true appeal, which has ties."""

    def train(self, train_df: pd.DataFrame) -> None:
        pass

    def predict(self, queries: pd.DataFrame) -> pd.DataFrame:
        return queries.assign(scores=list(appeal(np.array(queries["candidates"].tolist()))))


def impressions(first: int, stop: int, n_users: int) -> pa.Table:
    random = np.random.default_rng(first)
    numbers = np.arange(first, stop)
    steps = random.integers(1, ITEMS // SHOWN, size=(len(numbers), SHOWN))
    items = ((random.integers(ITEMS, size=(len(numbers), 1)) + steps.cumsum(axis=1)) % ITEMS).ravel()
    columns = {
        "impression_id": numbers.repeat(SHOWN),
        "user_id": random.integers(n_users, size=len(numbers)).repeat(SHOWN),
        "timestamp": numbers.repeat(SHOWN),
        "item_id": items,
        "clicked": (random.random(len(items)) < 0.1 * appeal(items)).astype(np.int8),
    }
    return pa.table(columns)


def write_log(path: str, size: int) -> None:
    total = TRAIN_IMPRESSIONS + size
    with pq.ParquetWriter(path, impressions(0, 1, 1).schema) as writer:
        for first in range(0, total, STEP):
            writer.write_table(impressions(first, min(first + STEP, total), n_users=size // 3))
    evalrs.Dataset.read(path)


def measure(path: str) -> None:
    data = evalrs.Dataset.read(path)
    started = time.perf_counter()
    result = evalrs.evaluate(Scorer(), data, split=Impressions(at=TRAIN_IMPRESSIONS), verbose=False)
    seconds = time.perf_counter() - started - result.folds[0].predict_seconds
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    print(json.dumps([seconds, peak, result["AUC"]]))


def loop_seconds_per_impression() -> tuple[float, float]:
    from sklearn.metrics import roc_auc_score

    sample = impressions(0, SAMPLE, 1)
    clicks = sample["clicked"].to_numpy().reshape(-1, SHOWN)
    scores = appeal(sample["item_id"].to_numpy()).reshape(-1, SHOWN)
    started = time.perf_counter()
    values = [roc_auc_score(labels, own) for labels, own in zip(clicks, scores, strict=True) if labels.any()]
    return (time.perf_counter() - started) / SAMPLE, float(np.mean(values))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--impressions", type=int, default=2_000_000)
    parser.add_argument("--write", help=argparse.SUPPRESS)
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write:
        write_log(options.write, options.impressions)
        return
    if options.measure:
        measure(options.measure)
        return

    per_impression, sample_auc = loop_seconds_per_impression()
    print(
        f"The loop takes {per_impression * 1000:.2f} ms for each impression. Its AUC on the sample is {sample_auc:.3f}."
    )
    print("| Impressions | Wall | Peak | AUC | Times as fast as the loop |\n|--:|--:|--:|--:|--:|")
    times = []
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "EVALRS_CACHE": folder}
        for size in (options.impressions // 10, options.impressions):
            path = str(Path(folder, f"{size}.parquet"))
            child = [sys.executable, __file__, "--impressions", str(size)]
            subprocess.check_call([*child, "--write", path], env=environment)
            seconds, peak, auc = json.loads(
                subprocess.check_output([*child, "--measure", path], env=environment)
            )
            times.append(seconds)
            print(
                f"| {size:,} | {seconds:.1f} s | {peak:.2f} GiB | {auc:.3f} | {per_impression * size / seconds:.0f} |"
            )
    print(f"Ten times the impressions took {times[1] / times[0]:.1f} times as long.")


if __name__ == "__main__":
    main()
