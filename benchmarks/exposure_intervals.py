"""How often the 95% intervals of Coverage and Gini hold their mean over samples of users, on simulated lists.

Run from the repository's root: python -m benchmarks.exposure_intervals [--runs 1000]
"""

import argparse

import numpy as np

from evalrs.metrics.beyond_accuracy import coverage, distinct_items, exposure_gini

K = 10
# Items, users, and how a user's recommendations hang together.
CASES = [
    (2000, 300, "independent"),
    (300, 300, "independent"),
    (20_000, 300, "independent"),
    (2000, 2000, "independent"),
    (2000, 300, "nearby"),
    (4000, 1000, "in a row"),
]


def draw_lists(random, n_items, n_users, kind):
    weights = 1 / np.arange(1, n_items + 1)
    firsts = random.choice(n_items, (n_users, K if kind == "independent" else 1), p=weights / weights.sum())
    steps = {"independent": 0, "nearby": random.integers(0, 40, (n_users, K)), "in a row": np.arange(K)}
    return distinct_items((firsts + steps[kind]) % n_items, K)


def share_covered(measures):
    values = np.array([measure.value for measure in measures])
    errors = np.array([measure.influence.std() / np.sqrt(len(measure.influence)) for measure in measures])
    return np.mean(np.abs(values - values.mean()) < 1.96 * errors)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    random = np.random.default_rng(0)
    for n_items, n_users, kind in CASES:
        samples = [draw_lists(random, n_items, n_users, kind) for _ in range(runs)]
        shares = [
            share_covered([test(lists, n_items) for lists in samples]) for test in (coverage, exposure_gini)
        ]
        print(f"{n_items:6} items {n_users:5} users {kind:12} Coverage {shares[0]:.1%}  Gini {shares[1]:.1%}")


if __name__ == "__main__":
    main()
