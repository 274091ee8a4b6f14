import itertools

import numpy as np
import pandas as pd
import pytest

import evalrs
from evalrs.lists.matching import outcomes_of
from evalrs.lists.outcomes import Outcomes
from evalrs.lists.truth import Truth
from evalrs.metrics import reference_scores as formulas
from evalrs.metrics.accuracy import FAMILIES, Metric
from evalrs.models import Popular, Random
from evalrs.results.protocol import reference_scores
from tests.support.shop import TARGETS, TRAIN

TESTS = [f"{family}@{k}" for family, k in zip(FAMILIES, (5, 20, 3, 10, 7, 2, 10), strict=True)]
SUITE = evalrs.Suite(TESTS)


def events(n=700):
    random = np.random.default_rng(5)
    table = pd.DataFrame({"session_id": np.sort(random.integers(140, size=n)), "timestamp": np.arange(n)})
    items = (random.random(n) ** 2 * (25 + np.arange(n) / 25)).astype(int)  # new ones keep coming
    return table.assign(
        user_id=random.integers(30, size=140)[table.session_id],
        item_id=[f"i{it}" for it in items],
        event_type=random.choice(["view", "buy"], n),
    )


OPTIONS = {
    "plain": lambda table: {"events": table},
    "graded": lambda table: {"events": table.assign(relevance=np.arange(len(table)) % 4)},
    "one list": lambda table: {"events": table, "candidates": ["a", "i45x", *table.item_id.unique()[-25:]]},
    "own lists": lambda table: {"events": table, "candidates": table[["user_id", "item_id"]].iloc[::2]},
    "no users": lambda table: {"events": table.drop(columns="user_id")},
}
SPLITS = [
    *("last:n=2", "last:repeats=true", "kfold:folds=2,cold=true", "rolling:folds=2,repeats=true"),
    *(
        "time:negatives=6",
        "last:targets=buy",
        "next-item",
        "next-item:repeats=false",
        "next-item:targets=buy",
    ),
    *("next-basket:repeats=false", "complete-basket:n=2", "similar-items"),
]
CASES = [(kind, split) for kind in ("plain", "graded") for split in SPLITS]
CASES += itertools.product(("one list", "own lists", "no users"), ("time", "next-item:repeats=false"))


@pytest.mark.parametrize(("kind", "split"), CASES)
def test_popular_is_what_the_model_scores(kind, split, monkeypatch):
    monkeypatch.setattr(formulas, "_BLOCK_CELLS", 300)
    data = evalrs.Dataset.read(**OPTIONS[kind](events()))
    result = evalrs.evaluate(Popular(), data, suite=SUITE, split=split, seed=1, limit=25, verbose=False)
    assert {test: reference_scores(result, test).popular for test in TESTS} == pytest.approx(
        result.values, abs=1e-12
    )
    assert result["MRR@20"] > 0
    assert all(result[test] <= reference_scores(result, test).best + 1e-12 for test in TESTS)


def test_the_challenge_has_one_and_its_file_keeps_it(tmp_path):
    data = evalrs.ChallengeDataset(source="synthetic:tiny", seed=3, num_folds=2)
    result = evalrs.evaluate(Popular(), data, verbose=False)
    found = reference_scores(evalrs.Result.load(result.save(tmp_path / "r.json")))
    assert (found.test, found.popular) == ("HIT_RATE", pytest.approx(result["HIT_RATE"]))
    assert 0 < found.random < found.popular < found.best <= 1


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("k", [1, 3, 9])
def test_random_is_the_mean_over_all_orders(family, k):
    cases = [
        (5, [0, 1, 7], [3, 1, 2]),
        (4, [2], [2]),
        (3, [0, 1, 2], [1, 2, 2]),
        (1, [0], [1]),
        (0, [4], [1]),
    ]
    metric, expected = Metric(family, k), []
    for size, items, gains in cases:
        orders = np.array([[*it, -1] for it in itertools.permutations(range(size))])
        users = np.repeat(np.arange(len(orders)), len(items))
        truth = Truth.of_targets(users, np.tile(items, len(orders)), np.tile(gains, len(orders)))
        expected.append(metric.per_user(outcomes_of(truth, orders)).mean())
    sizes, items, gains = zip(*cases, strict=True)
    starts = np.cumsum([0, *map(len, items)])
    truth = Outcomes(starts, np.zeros(starts[-1], int), np.concatenate(gains).astype(float))
    allowed = np.concatenate(items) < np.array(sizes)[truth.owners]
    assert formulas.expected_by_chance(metric, truth, allowed, np.array(sizes)) == pytest.approx(expected)


@pytest.mark.parametrize("split", ["time:repeats=true", "next-item:repeats=false", "last:negatives=12"])
def test_random_is_what_the_model_scores_on_average(split):
    data = evalrs.Dataset.read(events())
    fold = evalrs.splits.registry.parse_split(split).fold(data, 0, 1)
    asked, truth, values = fold.asked(), evalrs.runs.fold.truth_of(fold), []
    for seed in range(60):
        model = Random(k=10, seed=seed)
        model.train(fold.train())
        lists = data.tables.item_ids.codes(model.predict(asked).to_numpy())
        values.append(Metric("R", 10).per_user(outcomes_of(truth, lists)).mean())
    result = evalrs.evaluate(Popular(), data, suite=SUITE, split=split, seed=1, verbose=False)
    assert abs(reference_scores(result, "R@10").random - np.mean(values)) < 3.5 * np.std(values) / 60**0.5


def test_saved_lists_have_one_only_with_train_rows():
    """a, b, c, d is the popular order. u1, u2 and u3 find their target first; e and f are not in train."""
    train = pd.DataFrame([row[:2] for row in TRAIN], columns=["user_id", "item_id"])
    truth = {user: [item] for user, item in TARGETS}
    found = reference_scores(evalrs.score(truth, truth, ["HR@1"], train=train).to_result())
    assert (found.popular, found.random, found.best) == pytest.approx((0.6, (1 + 1 / 2 + 1 / 3) / 5, 0.6))
    assert reference_scores(evalrs.score(truth, truth, ["HR@1"]).to_result()).popular is None


def test_a_headline_that_is_not_accuracy_has_none():
    suite = evalrs.Suite(["Coverage@10", "HR@10"])
    result = evalrs.evaluate(Popular(), evalrs.Dataset.read(events()), suite=suite, verbose=False)
    assert reference_scores(result).random is None and reference_scores(result, "hit_rate@10").random > 0
