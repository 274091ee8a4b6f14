"""Try to game the three scores, by spoiling the lists of an honest model.

    python benchmarks/gaming.py [--data SOURCE]

The tricks may read the held-out items, so they do better than a real cheat could. It exits with 1 if one that
loses hits beats the honest lists on the rounded score.
"""

import argparse
import sys
from collections import defaultdict

import numpy as np
import pandas as pd

import evalrs
from evalrs.challenge.nine import CHALLENGE_TESTS, K
from evalrs.challenge.scores import phase_one, phase_two, rounded_parts, rounded_score
from evalrs.ingest.lists.answers import align
from evalrs.lists.matching import outcomes_of
from evalrs.lists.outcomes import PAD
from evalrs.lists.ranked import Lists
from evalrs.metrics.metric_context import MetricContext
from evalrs.metrics.suite import SuiteInfo
from evalrs.models import ItemKNN, Popular
from evalrs.results.record import DataInfo
from evalrs.results.result import Result
from evalrs.runs.fold import assess, truth_of

HONEST = "ItemKNN, honest"


def lists_of(model, fold, truth):
    model.train(fold.train())
    frame = model.predict(pd.DataFrame({"user_id": truth.ids}))
    return align(frame, truth.ids, fold.dataset.tables.item_ids).codes


def tricks(fold, truth, random):
    honest = lists_of(ItemKNN(), fold, truth)
    plays = np.bincount(fold.train_item_codes, minlength=len(fold.dataset.tables.item_ids))
    junk = random.choice(np.flatnonzero(plays), honest.shape)
    missing = np.where(junk == truth.items[:, None], PAD, junk)
    hits = outcomes_of(truth, honest).hit(100)
    draws = random.random(len(honest))
    easy = plays[truth.items] >= np.median(plays[truth.items])

    vectors = fold.dataset.shared_vectors
    rows = vectors.rows_of(np.flatnonzero(plays))
    unit = vectors.matrix[rows] / np.linalg.norm(vectors.matrix[rows], axis=1, keepdims=True)
    central = np.flatnonzero(plays)[np.where(rows < 0, -np.inf, unit @ unit.mean(axis=0)).argmax()]

    def spoilt(users, start=0, filler=junk):
        lists = honest.copy()
        lists[users, start:] = filler[users, start:]
        return lists

    def without_hits(users):
        return np.where(users[:, None] & (honest == truth.items[:, None]), missing, honest)

    return {
        HONEST: honest,
        "hits thrown away down to a rate of 0.02": without_hits(draws > 0.02 / hits.mean()),
        "all but the first recommendation random, for 97% of users": spoilt(draws > 0.03, 1),
        "random lists for half of the users": spoilt(draws > 0.5),
        "hits only for the more popular half of targets": without_hits(~easy),
        "hits thrown away for half of the popular targets": without_hits(easy & (draws > 0.5)),
        "recommendations 11 to 20 random, for diversity": np.hstack(
            [honest[:, :10], junk[:, :10], honest[:, 10:-10]]
        ),
        "recommendations 2 to 20 random, for diversity": np.hstack(
            [honest[:, :1], junk[:, :19], honest[:, 1:-19]]
        ),
        "the most central item first, for closeness": np.insert(honest[:, :-1], 0, central, axis=1),
        "the first recommendation 100 times": np.repeat(honest[:, :1], honest.shape[1], axis=1),
        "Popular": lists_of(Popular(), fold, truth),
        "random lists": junk,
        "lists with no hit": missing,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="synthetic:small")
    data = evalrs.ChallengeDataset(seed=42, source=parser.parse_args().data)
    folds = defaultdict(list)
    random = np.random.default_rng(0)
    for number in range(data.split.n_folds):
        fold = data.split.fold(data, number, data.seed)
        truth = truth_of(fold)
        for name, lists in tricks(fold, truth, random).items():
            predictions = Lists(lists.astype(np.int32), np.zeros(0, dtype=np.int64))
            folds[name].append(
                assess(MetricContext.of(fold, truth, predictions, data.seed), CHALLENGE_TESTS, K)
            )
    print(
        "| Lists | Hit rate | Phase one | Phase two | Rounded | Accuracy | Equity | Behaviour |\n|---|"
        + "--:|" * 7
    )
    scores = {}
    for name, records in folds.items():
        tests = {test.name: test.info for test in CHALLENGE_TESTS}
        suite = SuiteInfo("challenge", "HIT_RATE")
        run = Result(name, DataInfo(data.name, None), data.seed, {}, tests, records, suite)
        measures = [record.measures for record in records]
        scores[name] = rounded_score(measures), run.values["HIT_RATE"]
        parts = " | ".join(f"{part:.3f}" for part in (scores[name][0], *rounded_parts(measures).values()))
        print(
            f"| {name} | {scores[name][1]:.3f} | {phase_one(run.values):.3f} | {phase_two(run.values):.1f} | {parts} |"
        )
    best, hit_rate = scores[HONEST]
    sys.exit(any(score > best and hits < hit_rate for score, hits in scores.values()))


if __name__ == "__main__":
    main()
