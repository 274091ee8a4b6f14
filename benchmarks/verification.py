"""How often verification wrongs an honest entry, and how large an inflation it catches.

    python benchmarks/verification.py [--data SOURCE] [--pool 800] [--trials 4000]

Each model is trained and scored on a pool of real folds, so the trials keep the true shape of the nine tests'
noise and their correlation. A trial draws a claim (the best score of N runs) and the re-runs from that pool,
and asks the real judge. It exits with 1 if honest entries are called implausible over 1% of the time.
"""

import argparse
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
from scipy import sparse

from evalrs.challenge.dataset import ChallengeDataset
from evalrs.challenge.nine import CHALLENGE_TESTS, K
from evalrs.challenge.scores import LEADERBOARD_TESTS, OFFICIAL_ANCHORS, phase_two
from evalrs.hosting.verify.judge import SCORE, FoldScores, judge
from evalrs.hosting.verify.rerun import score_lists, secret_fold
from evalrs.lists.ranked import Lists

FOLDS = 4
RUNS = (3, 5, 10)
ATTEMPTS = (1, 255)
INFLATIONS = range(2, 11)
UNGATED = replace(OFFICIAL_ANCHORS, gate=0)


def rule(values):
    return phase_two(values, UNGATED)


def model_lists(fold, random):
    """Lists of item codes from three models that differ in how much their training varies."""
    users = np.unique(fold.train_user_codes, return_inverse=True)[1]
    items, columns = np.unique(fold.train_item_codes, return_inverse=True)
    seen = sparse.csr_matrix((np.ones(len(users), np.float32), (users, columns)))
    dense = seen.toarray()
    plays = dense.sum(axis=0)
    kept = seen[random.random(len(dense)) < random.uniform(0.3, 0.7)]
    scores = {
        "popular": np.broadcast_to(plays, dense.shape),
        "unsteady neighbours": (seen @ kept.T).toarray() ** 3 @ kept / np.sqrt(plays),
        "random": random.random(dense.shape, np.float32),
    }
    for name, score in scores.items():
        cost = np.where(dense > 0, np.inf, -score)
        top = np.argpartition(cost, min(K, len(items)) - 1, axis=1)[:, :K]
        order = np.take_along_axis(cost, top, axis=1).argsort(axis=1)
        yield name, items[np.take_along_axis(top, order, axis=1)].astype(np.int32)


def fold_pools(data, size, random):
    pools = {}
    for _ in range(size):
        fold, seed = secret_fold(data, random)
        for name, lists in model_lists(fold, random):
            values = score_lists(fold, seed, Lists(lists, np.empty(0, int)), CHALLENGE_TESTS[1:])
            pools.setdefault(name, []).append(FoldScores(values, len(lists)))
    return pools


def normal_pool(pool, random):
    """Made-up folds with the pool's means and spreads, whose tests are normal and independent."""
    table = as_table(pool)
    values = random.normal(np.nanmean(table, axis=0), np.nanstd(table, axis=0), (50_000, table.shape[1]))
    return [FoldScores(dict(zip(LEADERBOARD_TESTS, row, strict=True)), 10**9) for row in values.tolist()]


def as_table(pool):
    return np.array([[fold.values.get(name, np.nan) for name in LEADERBOARD_TESTS] for fold in pool])


def simulate(pool, attempts, trials, random):
    """By number of runs: the verdicts on honest claims, and the limits on the score and the hit rate."""
    table = as_table(pool)
    table = np.where(np.isnan(table), np.nanmean(table, axis=0), table)
    scores = np.array([rule(dict(zip(LEADERBOARD_TESTS, row, strict=True))) for row in table.tolist()])
    verdicts = {runs: Counter() for runs in RUNS}
    limits = {runs: [] for runs in RUNS}
    for _ in range(trials):
        tries = random.integers(len(pool), size=(attempts, FOLDS))
        best = table[tries[scores[tries].mean(axis=1).argmax()]].mean(axis=0)
        claim = dict(zip(LEADERBOARD_TESTS, best.tolist(), strict=True))
        reruns = [[pool[i] for i in run] for run in random.integers(len(pool), size=(max(RUNS), FOLDS))]
        for runs in RUNS:
            judged = judge(claim, reruns[:runs], rule, attempts=attempts)
            verdicts[runs][judged.outcome] += 1
            limit = {line.name: line.limit for line in judged.lines}
            limits[runs].append((limit[SCORE], limit["HIT_RATE"]))
    return verdicts, {runs: np.array(rows) for runs, rows in limits.items()}, scores, table[:, 0]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", default="synthetic:small")
    parser.add_argument("--pool", type=int, default=800, help="folds for each model")
    parser.add_argument("--trials", type=int, default=4000)
    options = parser.parse_args()
    random = np.random.default_rng(0)
    data = ChallengeDataset(source=options.data)
    pools = fold_pools(data, options.pool, random)
    model = pools["unsteady neighbours"]
    pools["normal noise"] = normal_pool(model, random)
    print(f"{data.name}, about {model[0].users:,} test users a fold, {options.trials:,} trials a cell")
    print(f"\nHonest entries: % implausible / % inconclusive\n{'':30}", *(f"{n:>9} runs" for n in RUNS))
    worst = 0.0
    power = []
    for name, pool in pools.items():
        for attempts in ATTEMPTS:
            verdicts, limits, scores, hits = simulate(pool, attempts, options.trials, random)
            shares = [
                [v[key] / options.trials for key in ("implausible", "inconclusive")]
                for v in verdicts.values()
            ]
            worst = max(worst, *(share for share, _ in shares))
            print(
                f"{name + f', best of {attempts}':34}",
                *(f"{100 * a:5.2f} / {100 * b:4.1f}  " for a, b in shares),
            )
            if pool is model:
                power += [(attempts, runs, limits[runs], scores, hits) for runs in RUNS]
    print_power(power)
    print(f"\nWorst share of honest entries called implausible: {worst:.2%}")
    return int(worst > 0.01)


def print_power(rows):
    print("\nUnsteady neighbours: % caught, by how far the claimed score lies above the model's true mean,")
    print("in standard deviations of a run; then the inflation that is caught 90% of the time")
    print("attempts runs", *(f"{size:4}" for size in INFLATIONS), "   score   hit rate")
    for attempts, runs, limits, scores, hits in rows:
        needed = (limits[:, 0] - scores.mean()) / (scores.std() / FOLDS**0.5)
        caught = (f"{100 * (needed < size).mean():4.0f}" for size in INFLATIONS)
        hit_rate = np.quantile(limits[:, 1], 0.9)
        print(
            f"{attempts:8} {runs:4}",
            *caught,
            f"{np.quantile(needed, 0.9):5.1f} sd   {hits.mean():.3f} -> {hit_rate:.3f}",
        )


if __name__ == "__main__":
    sys.exit(main())
