"""Wall time of four folds of a single-threaded model on each executor, as a share of the serial time.

python benchmarks/executors.py [--data synthetic:small] [--epochs 200] [--ray]

Each time covers all of `evaluate`: starting the workers, the folds, the tests and the intervals. Run it on an
idle machine. It exits with 1 if the results differ, or if processes take more than 0.6 of the serial time.
"""

import argparse
import os
import time

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import evalrs
from evalrs.executors.resources import usable_cpus

TARGET = 0.6


class Bpr:
    """Matrix factorisation by minibatch SGD on pairs."""

    def __init__(self, epochs):
        self.epochs = epochs

    def train(self, train_df):
        users, self.user_ids = pd.factorize(train_df["user_id"])
        items, self.item_ids = pd.factorize(train_df["track_id"])
        random = np.random.default_rng(0)
        self.users, self.items = (
            random.normal(0, 0.1, (len(ids), 32)).astype(np.float32) for ids in (self.user_ids, self.item_ids)
        )
        for _ in range(self.epochs):
            for rows in np.array_split(random.permutation(len(users)), max(1, len(users) // 256)):
                self.step(users[rows], items[rows], random.integers(len(self.items), size=len(rows)))

    def step(self, users, liked, others):
        tastes = self.users[users]
        gaps = self.items[liked] - self.items[others]
        rates = 0.05 / (1 + np.exp((tastes * gaps).sum(axis=1, keepdims=True)))
        self.users[users] += rates * gaps - 0.001 * tastes
        self.items[liked] += rates * tastes
        self.items[others] -= rates * tastes

    def predict(self, user_ids):
        rows = self.user_ids.get_indexer(user_ids["user_id"])
        blocks = np.array_split(rows, max(1, len(rows) // 256))
        best = np.vstack([self.best(self.users[block] @ self.items.T) for block in blocks])
        return pd.DataFrame(self.item_ids.to_numpy()[best], index=user_ids["user_id"])

    @staticmethod
    def best(scores):
        top = np.argpartition(-scores, 100, axis=1)[:, :100]
        return np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, axis=1), axis=1), axis=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", default="synthetic:small")
    parser.add_argument("--epochs", type=int, default=200)
    parser.add_argument("--ray", action="store_true", help="also time a private Ray, its start included")
    arguments = parser.parse_args()
    data = evalrs.ChallengeDataset(seed=42, source=arguments.data)
    evalrs.evaluate(Bpr(0), data, limit=50, verbose=False)  # so that the serial run pays for no imports
    print(f"{data.name}: {len(data):,} events, {arguments.epochs} epochs, {usable_cpus()} CPUs")
    seconds = {}
    values = {}
    for executor in ["serial", "processes", *(["ray"] if arguments.ray else [])]:
        with threadpool_limits(1):
            started = time.perf_counter()
            cpu = sum(os.times()[:4])
            result = evalrs.evaluate(Bpr(arguments.epochs), data, executor=executor, verbose=False)
            seconds[executor] = time.perf_counter() - started
            values[executor] = result.values
        share = seconds[executor] / seconds["serial"]
        # Ray's workers are not children of this process, so their CPU time is not known here.
        work = "" if executor == "ray" else f"  {sum(os.times()[:4]) - cpu:.1f} CPU s"
        print(f"{executor:<10} {seconds[executor]:6.1f} s  {share:.2f} x serial{work}")
    if any(found != values["serial"] for found in values.values()):
        raise SystemExit(f"The results differ: {values}")
    print(f"Every test has the same value on each (hit rate {result['HIT_RATE']:.4f}).")
    if seconds["processes"] > TARGET * seconds["serial"]:
        raise SystemExit(f"Processes took more than {TARGET} of the serial time.")


if __name__ == "__main__":
    main()
