"""What intervals, a comparison and the slice search cost at the challenge's size, on simulated outcomes.

Run from the repository's root: python -m benchmarks.interval_cost [--users 120000] [--columns 50]
"""

import argparse
import time
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd

from evalrs.challenge.scores import GROUPS
from evalrs.metrics.measures import Sliced
from evalrs.results.comparison import compare
from evalrs.results.finishing import finish
from evalrs.results.weak_slices import weak_slices
from tests.support.simulated import World, labels

ITEMS = 820_000


def tables(users, user_columns, random):
    columns = {f"number {place}": random.random(users) for place in range(user_columns - 2)}
    columns.update(country=random.zipf(1.5, users).astype(str), gender=random.choice(["f", "m", None], users))
    artists = random.integers(60_000, size=ITEMS)
    names = np.arange(ITEMS).astype(str)
    items = {
        "track": names,
        "artist_id": artists,
        "artist": names[artists],
        "albums_id": names,
        "albums": names,
    }
    return SimpleNamespace(
        shared_users=pd.DataFrame(columns), shared_items=pd.DataFrame(items, index=random.permutation(ITEMS))
    )


def runs(users, random):
    records = World(users, tuple(range(1, 15)), (0.2,) * 14).sample(random, (0.21,) * 14)
    for folds in zip(*(record.folds for record in records), strict=True):
        size = folds[0].test_users
        slicings = {name: labels(random.integers(4, size=size)) for name in GROUPS["fairness"][1:]}
        targets = random.zipf(1.2, size) % ITEMS
        for fold in folds:
            misses = fold.measures["MRED_COUNTRY"].misses
            fold.measures.update({name: Sliced(misses, slicing) for name, slicing in slicings.items()})
            fold.targets = targets
            fold.target_popularity = ITEMS // (targets + 1)
            fold.history_lengths = targets % 500
    for record in records:
        record.catalogue = np.arange(ITEMS)
        record.tests = dict.fromkeys(record.folds[0].measures, record.tests["HIT_RATE"])
    return records


def timed(title, work):
    wall = time.perf_counter()
    cpu = time.process_time()
    work()
    print(f"{title}: {time.perf_counter() - wall:.2f} s, {time.process_time() - cpu:.2f} s of CPU")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=120_000, help="each of four folds tests a quarter")
    parser.add_argument("--columns", type=int, default=50, help="of the user table")
    options = parser.parse_args()
    random = np.random.default_rng(0)
    data = tables(options.users, options.columns, random)
    first, second = runs(options.users, random)
    timed("intervals, chance levels and the labels for the search", lambda: finish(first, data, None))
    timed("compare", lambda: compare(first, second))
    timed("weak slices", lambda: weak_slices(first))
    tracemalloc.start()
    finish(second, data, None)
    print(f"peak memory of the first: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
