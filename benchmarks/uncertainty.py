"""How often the intervals cover the truth, and how often the tests cry wolf, on simulated runs.

Run from the repository's root: python -m benchmarks.uncertainty [--runs 1000] [--only coverage]
"""

import argparse
from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

from evalrs.challenge import scores
from evalrs.metrics.measures import SUMMARIES, mean_of_defined
from evalrs.metrics.suite import SuiteInfo
from evalrs.results.comparison import compare
from evalrs.results.estimates import StoredScore
from evalrs.results.gate import check
from evalrs.results.intervals import estimate
from evalrs.results.result import resampled
from evalrs.results.weak_slices import weak_slices
from evalrs.stats.means import rate_interval
from tests.support.simulated import (
    COSINE,
    DIVERSITY,
    MEAN_RECIPROCAL_RANK,
    Baskets,
    Lottery,
    Revenue,
    Sessions,
    Spending,
    World,
    difference,
    run_of,
    standings_of,
    with_attributes,
    with_cold_users,
)

COUNTRIES = (30, 14, 9, 8, 8, 8, 5, 4, 3, 3, 3, 2, 2, 1)
WAVE = np.array([0, 1, -1, 0.5, -0.5, 1, -1, 0, 2, -2, 1, -1, 0.5, -0.5])
SCENARIOS = {
    "14 slices, no gap": World(4000, COUNTRIES, (0.3,) * 14),
    "14 slices, gaps under the noise": World(4000, COUNTRIES, tuple(0.3 + 0.03 * WAVE)),
    "14 slices, wide gaps": World(4000, COUNTRIES, tuple(0.3 + 0.12 * WAVE)),
    "14 slices, one weak": World(4000, COUNTRIES, (0.3, 0.3, 0.1, *(0.3,) * 11)),
    "14 slices, hit rate 0.02": World(8000, COUNTRIES, (0.02,) * 14),
    "2 slices, no gap": World(4000, (85, 15), (0.3, 0.3)),
    "2 slices, a slight gap": World(4000, (85, 15), (0.3, 0.27)),
    "4 slices, steep": World(4000, (20, 50, 25, 5), (0.05, 0.2, 0.5, 0.8)),
    "a slice of 5 users, no gap": World(4000, (700, 295, 5), (0.3,) * 3),
    "a slice of 5 users, weak": World(4000, (700, 295, 5), (0.3, 0.35, 0.1)),
    "one fold of 300 users": World(300, (60, 30, 10), (0.35, 0.3, 0.2), folds=1, share=1),
    "all users in all folds": World(1000, (60, 30, 10), (0.3,) * 3, share=1, correlation=0.8),
}


def truths(world):
    misses = 1 - np.array(world.rates)
    overall = np.array(1 - world.hit_rate)
    summaries = {name: float(summary(overall, misses)) for name, summary in SUMMARIES.items()}
    tests = {
        "HIT_RATE": world.hit_rate,
        "MRR": world.hit_rate * MEAN_RECIPROCAL_RANK,
        "MRED_COUNTRY": summaries["mred"],
        "BEING_LESS_WRONG": COSINE,
        "LATENT_DIVERSITY": DIVERSITY,
    }
    terms = {
        **tests,
        "MRED_COUNTRY": scores.equity(overall, misses),
        "BEING_LESS_WRONG": world.hit_rate + overall * (1 + COSINE) / 2,
    }
    return {**tests, **summaries, "rounded": scores.combine(terms), "phase_two": scores.phase_two(tests)}


def covers(low, high, truth):
    return low - 1e-12 <= truth <= high + 1e-12


def one_run(world, truth, random):
    (record,) = world.sample(random)
    for fold in record.folds:
        fold.measures["worst"] = replace(fold.measures["MRED_COUNTRY"], summary="worst")
    run = resampled(record)
    found = estimate(run)
    both = {**found.tests, **{score.key: found.scores[score.name] for score in run.scores}}
    mred = found.tests["MRED_COUNTRY"]
    measures = run.measures["MRED_COUNTRY"]
    resamples = zip(measures, run.resampler.resampled(measures), strict=True)
    plain = mean_of_defined(np.stack([measure.reduce(sums) for measure, sums in resamples], axis=-1))

    def covered(name):
        return covers(both[name].low, both[name].high, truth[name])

    return {
        "hit rate": covered("HIT_RATE"),
        "MRR": covered("MRR"),
        "cosine": covered("BEING_LESS_WRONG"),
        "slices": np.mean(
            [covers(part.low, part.high, world.rates[int(part.name[1:])]) for part in mred.slices]
        ),
        "MRED": covered("MRED_COUNTRY"),
        "MRED, plain bootstrap": covers(*np.quantile(plain, (0.025, 0.975)), truth["mred"]),
        "worst slice": covered("worst"),
        "rounded": covered("rounded"),
        "phase two": covered("phase_two"),
        "p < 0.05": mred.p_value < 0.05,
    }


def coverage(runs, random):
    for name, world in SCENARIOS.items():
        truth = truths(world)
        yield name, [one_run(world, truth, random) for _ in range(runs)]


def comparisons(runs, random):
    even = SCENARIOS["14 slices, no gap"]
    rare = SCENARIOS["14 slices, hit rate 0.02"]
    cases = {
        "alike, 14 slices": (even, even.rates),
        "alike, hit rate 0.02": (rare, rare.rates),
        "alike, all users in all folds": (SCENARIOS["all users in all folds"], (0.3,) * 3),
        "hit rate 0.30 to 0.33": (even, (0.33,) * 14),
        "hit rate 0.30 to 0.05, both even": (even, (0.05,) * 14),
        "one slice falls from 0.30 to 0.15": (even, (0.3, 0.3, 0.15, *(0.3,) * 11)),
    }
    for name, (world, rates) in cases.items():
        yield name, [one_comparison(world, rates, random) for _ in range(runs)]


def one_comparison(world, rates, random):
    before = truths(world)
    after = truths(replace(world, rates=rates))
    keys = {"rounded score": "rounded", "phase-two score": "phase_two"}
    baseline, other = world.sample(random, rates)
    alarms = {"headline": [], "other tests": [], "slices": []}
    findings = []
    covered = []
    for row in compare(baseline, other).differences:
        if row.verdict != "untested" and row.test != "phase-one score":
            family = "slices" if row.slice else "headline" if row.test == "HIT_RATE" else "other tests"
            key = keys.get(row.test, row.test)
            place = int(row.slice[1:]) if row.slice else None
            truth = after[key] - before[key] if place is None else rates[place] - world.rates[place]
            (alarms[family] if abs(truth) < 1e-12 else findings).append(row.verdict != "unclear")
            covered.append(covers(row.low, row.high, truth))
    return {
        **{f"false alarm: {family}": any(found) for family, found in alarms.items()},
        "intervals that cover": np.mean(covered),
        "a true change found": any(findings),
    }


def cold(runs, random):
    for counts in ((3, 10, 60), (1, 0, 9)):
        name = f"{', '.join(map(str, counts))} cold users"
        yield name, [one_cold(*with_cold_users(random, counts)) for _ in range(runs)]


def one_cold(record, alike):
    found = estimate(resampled(record)).tests["cold"]
    alone = SuiteInfo("cold", "cold")
    row = difference(replace(record, suite=alone), replace(alike, suite=alone), "cold")
    return {"covered": covers(found.low, found.high, 0.3), "alike: false alarm": row.verdict != "unclear"}


def tails(runs, random):
    cases = {
        "lognormal, σ = 2": Revenue(),
        "σ = 0.5": Revenue(0.5),
        "σ = 1": Revenue(1),
        "σ = 1.5": Revenue(1.5),
        "σ = 2.5": Revenue(2.5),
        "50 users": Revenue(users=50),
        "3,000 users": Revenue(users=3000),
        "90% spend nothing": Revenue(share=0.1),
        "97% spend nothing": Revenue(share=0.03),
        "20% are refunds": Revenue(refunds=0.2),
        "all are losses": Revenue(refunds=1),
        "weighted users": Revenue(weighted=True),
        "four folds": Revenue(folds=4),
    }
    for name, revenue in cases.items():
        yield name, [one_revenue(revenue, random) for _ in range(runs)]


def one_revenue(revenue, random):
    record, alike, doubled = revenue.sample(random, 1, 2)
    score = StoredScore.of("score", lambda values: 3 * values["revenue"], resampled(record), {})
    found = estimate(resampled(replace(record, stored_scores=[score]))).both
    means = record.measures("revenue")
    values = np.mean([mean.values for mean in means], axis=0)
    weights = means[0].terms()[:, 1]
    value = found["revenue"].value
    error = stats.sem((values - value) * weights / weights.mean()) or np.nan
    plain = stats.t.interval(0.95, revenue.users - 1, value, error)
    same = difference(record, alike, "revenue")
    more = difference(record, doubled, "revenue")
    return {
        "Student's t": covers(*plain, revenue.mean),
        "evalrs": covers(found["revenue"].low, found["revenue"].high, revenue.mean),
        "over twice as wide": found["revenue"].high - found["revenue"].low > 2 * (plain[1] - plain[0]),
        "a score of it": found["score"].low is not None
        and covers(found["score"].low, found["score"].high, 3 * revenue.mean),
        "alike: false alarm": same.verdict != "unclear",
        "doubled: covered": covers(more.low, more.high, revenue.mean),
        "doubled: found": more.verdict != "unclear",
    }


def shapes(runs, random):
    cases = {
        "sparse (3%, σ = 2) and steady (50%, σ = 0.5), 300 users": (
            Spending(0.03, 2),
            Spending(0.5, 0.5),
            300,
        ),
        "the same, 3,000 users": (Spending(0.03, 2), Spending(0.5, 0.5), 3000),
        "rare large (0.3%) and frequent small (30%), 1,000 users": (
            Spending(0.003, 0),
            Spending(0.3, 0),
            1000,
        ),
        "the same, with σ = 0.5": (Spending(0.003, 0.5), Spending(0.3, 0.5), 1000),
        "all spend, σ = 2 and σ = 0.5, 300 users": (Spending(1, 2), Spending(1, 0.5), 300),
        "10% and 50% spend, σ = 1, 300 users": (Spending(0.1, 1), Spending(0.5, 1), 300),
    }
    for name, (sparse, steady, users) in cases.items():
        yield (
            name,
            [one_of_shapes(sparse.sample(random, users), steady.sample(random, users)) for _ in range(runs)],
        )


def one_of_shapes(sparse, steady):
    rules = {"rule": [{"test": "revenue", "max_regression": 0}]}
    return {
        "called different": difference(steady, sparse, "revenue").is_clear,
        "the gate fails the first": check(sparse, rules, against=steady).outcome == "fail",
    }


def small(runs, random):
    for users in (5, 10, 20, 50):
        yield f"{users} users", [one_small(users, random) for _ in range(runs)]


def one_small(users, random):
    def run():
        record = run_of(np.where(random.random(users) < 0.4, random.integers(1, 11, users), 0))
        return [replace(record, suite=SuiteInfo(test, test)) for test in ("HIT_RATE", "MRR")]

    pairs = zip(("HIT_RATE", "MRR"), run(), run(), strict=True)
    return {f"called different, by {test}": difference(old, new, test).is_clear for test, old, new in pairs}


def searches(runs, random):
    cases = {
        "no weak group": ({}, None),
        "no weak group, hit rate 0.03": ({"rate": 0.03}, None),
        "a weak value (0.24 against 0.30)": (
            {"weak": lambda users, genre: users[0] == 1, "weak_rate": 0.24},
            "c0 = s1",
        ),
        "a weak pair (0.10 against 0.30)": (
            {"weak": lambda users, genre: (users[0] == 1) & (genre == 2)},
            "c0 = s1 and genre = s2",
        ),
    }
    for name, (options, planted) in cases.items():
        records = (with_attributes(random, **options) for _ in range(runs))
        tables = [(weak_slices(record), weak_slices(record, "MRR")) for record in records]
        yield (
            name,
            [
                {
                    "finds any": len(hits) > 0,
                    "finds any, by MRR": len(mrr) > 0,
                    "planted one first": [planted] == list(hits.group[:1]),
                }
                for hits, mrr in tables
            ],
        )


def categories(runs, random):
    cases = {
        "no weak genre": Baskets(),
        "no weak genre, hit rate 0.03": Baskets(rate=0.03, weak_rate=0.03),
        "no weak genre, a few users have most targets": Baskets(spread=1.7),
        "no weak genre, 100 users": Baskets(users=100),
        "a weak genre (0.20 against 0.30)": Baskets(weak_rate=0.2),
    }
    for name, baskets in cases.items():
        yield name, [one_of_baskets(baskets, random) for _ in range(runs)]


def one_of_baskets(baskets, random):
    record = baskets.sample(random)
    recall = weak_slices(record, "R@100")
    ndcg = weak_slices(record, "nDCG@100")
    mred = estimate(resampled(record)).tests["MRED(item.genre)"]
    return {
        "finds any, by R": len(recall) > 0,
        "finds any, by nDCG": len(ndcg) > 0,
        "finds the genre": "genre = s0" in set(recall.group),
        "MRED covered": covers(mred.low, mred.high, baskets.mred),
        "MRED's p < 0.05": mred.p_value < 0.05,
    }


def sessions(runs, random):
    cases = {
        "1,000 sessions": Sessions(),
        "200 sessions": Sessions(200),
        "σ = 1.6": Sessions(spread=1.6),
        "hit rate 0.05": Sessions(rate=0.05),
        "correlation 0.3": Sessions(correlation=0.3),
    }
    for name, world in cases.items():
        yield name, [one_of_sessions(world, random) for _ in range(runs)]


def one_of_sessions(world, random):
    record, alike = world.sample(random, world.rate)
    found = estimate(resampled(record)).tests
    (fold,) = record.folds
    hits = found["HIT_RATE"]
    sliced = [found["by length"], found["by device"]]
    means = [
        replace(run, folds=[replace(run.folds[0], measures={"HIT_RATE": run.folds[0].measures["HIT_RATE"]})])
        for run in (record, alike)
    ]
    row = difference(*means, "HIT_RATE")
    return {
        "hit rate": covers(hits.low, hits.high, world.rate),
        "as if independent": covers(*rate_interval(hits.value, fold.test_users), world.rate),
        "MRR": covers(found["MRR"].low, found["MRR"].high, world.rate * MEAN_RECIPROCAL_RANK),
        "unbounded mean": covers(found["luck"].low, found["luck"].high, 5),
        "slices": np.mean(
            [covers(part.low, part.high, world.rate) for test in sliced for part in test.slices]
        ),
        "MRED's p < 0.05": np.mean([estimate.p_value < 0.05 for estimate in sliced]),
        "alike: false alarm": row.verdict != "unclear",
        "finds a weak slice": len(weak_slices(record)) > 0,
    }


def trainings(runs, random):
    cases = {
        "5 seeds": (Lottery(), 2),
        "3 seeds": (Lottery(0.08, seeds=3), 2),
        "2 seeds": (Lottery(0.06, seeds=2), 2),
        "3 seeds, little seed variance": (Lottery(0.035, seeds=3), 2),
        "3 seeds, no seed variance": (Lottery(0, seeds=3), 2),
        "3 seeds, 4 models": (Lottery(0.08, seeds=3), 4),
        "1 seed": (Lottery(0.05, seeds=1), 2),
    }
    for name, (lottery, models) in cases.items():
        error = lottery.error(random)
        of_users = replace(lottery, luck=0).error(random)
        ratio = lottery.luck * (2 / lottery.seeds) ** 0.5 / of_users
        yield f"{name} ({ratio:.1f})", [one_experiment(lottery, models, error, random) for _ in range(runs)]


def one_experiment(lottery, models, error, random):
    equal = standings_of(lottery.sample(random, *([0.5] * models)))["HIT_RATE"]
    rates = 0.5 - 2.5 * error, 0.5 + 2.5 * error, *[0.5] * (models - 2)
    apart = standings_of(lottery.sample(random, *rates))["HIT_RATE"].pairs[frozenset("01")]
    found = equal.estimate("0")
    gap = equal.pairs[frozenset("01")].gap
    return {
        "value covered": covers(found.low, found.high, 0.5),
        "equal: called different": any(pair.verdict != "unclear" for pair in equal.pairs.values()),
        "by users alone": replace(gap, seed_variances=()).p_value < 0.05,
        "gap covered": covers(apart.low, apart.high, 5 * error),
        "gap found": apart.verdict == "better",
    }


def show(cases):
    for place, (name, outcomes) in enumerate(cases):
        columns = defaultdict(list)
        for outcome in outcomes:
            for key, value in outcome.items():
                columns[key].append(value)
        if not place:
            print(f"\n| % of {len(outcomes):,} runs | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
        print(
            f"| {name} | {' | '.join(f'{100 * np.mean(column):.1f}' for column in columns.values())} |",
            flush=True,
        )


def run_parts(description, *functions):
    parts = {part.__name__: part for part in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    with threadpool_limits(1):
        for name, part in parts.items():
            if options.only in (None, name):
                show(part(options.runs, np.random.default_rng(2022)))


if __name__ == "__main__":
    run_parts(
        __doc__, coverage, comparisons, small, cold, tails, shapes, searches, categories, sessions, trainings
    )
