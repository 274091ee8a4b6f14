"""What a release offers and gives, seen through its public names alone. All data here is synthetic."""

import json
import re

import numpy as np
import pandas as pd
import typer

import evalrs
from evalrs import models, splits
from tests.support import run_cli

# As the release had them, and as the changelog says to spell them now.
SPLITS = {
    "last": "last:ties=row",
    "kfold:folds=2,n=2": "kfold:folds=2,n=2",
    "random:fraction=0.3": "random:fraction=0.3",
    "time": "time:cold_users=true",
    "rolling:folds=2": "rolling:folds=2,cold_users=true",
    "bootstrap:fraction=1,core=2": "bootstrap:fraction=1,core=2",
}
TESTS = [
    *("nDCG", "ndcg_cut_5", "P@3", "R@20", "AP@10", "AP_capped@10", "HR@history", "MRR@history", "InvPopRecall"),
    *("Coverage", "Gini@10", "Novelty@5", "MeanPopularity@10", "LongTail@10", "ILD@10", "TargetSimilarity@10"),
    *("MRED(user.age:30/50)", "WorstSlice(hour)", "CV(activity:q4)", "SliceGini(user.plan)@5", "PopularityGini"),
    *("InvFreqMissRate", "ColdUserHR(9)", "ColdItemHR(9)", "VarietyAgreement@20", "Miscalibration(item.genre)@20"),
    *("TaxonomyDistance(item.genre/item.artist_id)", "Ratio(item.price)", "LogRatio(item.price)"),
    *("Consistency(nDCG@10)", "OrderInvariance", "BatchInvariance", "PerturbationOverlap@10"),
]  # fmt: skip
URL = "http://127.0.0.1:47613/evalrs_dataset.zip"


def returned_objects():
    data = shop()
    result = evalrs.evaluate(models.Popular(), data, seed=1, verbose=False)
    scores = evalrs.score({1: [2]}, {1: [2]})
    return {
        "a dataset": data,
        "an experiment": evalrs.experiment([models.Popular()], data, seeds=1, verbose=False),
        "the challenge's data": evalrs.ChallengeDataset(source="synthetic:tiny"),
        "a result": result,
        "its data": result.data,
        "its fold": result.folds[0],
        "a comparison": evalrs.compare(result, result),
        "scores": scores,
        "a score": scores["HR@10"],
    }


def commands():
    """Each command's flags."""
    from evalrs.cli.main import app

    def walk(command, path):
        yield (
            " ".join(path),
            {flag for param in command.params for flag in (*param.opts, *param.secondary_opts)},
        )
        for name in command.list_commands(None) if hasattr(command, "list_commands") else ():
            yield from walk(command.get_command(None, name), [*path, name])

    return dict(walk(typer.main.get_command(app), ["evalrs"]))


def routes(host):
    """The API's routes with their parameters, and the pages that answer."""
    paths = host.http.app.openapi()["paths"]
    found = {
        f"{method.upper()} {path}": sorted(it["name"] for it in operation.get("parameters", []))
        for path, methods in paths.items()
        for method, operation in methods.items()
    }

    def walk(routes):
        for route in routes:
            inner = getattr(route, "original_router", None)
            yield from walk(inner.routes) if inner else [route]

    for route in walk(host.http.app.routes):
        found |= {key: found.get(key, []) for method in route.methods for key in [f"{method} {route.path}"]}
    return found


def shop_tables():
    random = np.random.RandomState(3)  # a stream that numpy never changes
    users = np.repeat(np.arange(240), random.randint(4, 20, 240))
    items = (400 * random.random_sample(len(users)) ** 2).astype(int)
    items = np.where((users % 3 == 0) & (random.random_sample(len(users)) < 0.9), 399 - items // 2, items)
    events = pd.DataFrame(
        {"user_id": users, "item_id": items, "timestamp": 10**9 + random.permutation(len(users)) * 977}
    )
    people = pd.DataFrame({"user_id": range(240), "age": random.randint(18, 70, 240)})
    people = people.assign(
        plan=np.where(people.user_id % 3, "free", "paid"),
        country=random.choice(["DE", "FR", "US"], 240),
        gender=random.choice(["f", "m"], 240),
    )
    things = pd.DataFrame({"item_id": range(400), "price": random.randint(1, 90, 400)})
    things = things.assign(artist_id=things.item_id // 8, genre=random.choice(["a", "b", "c|a"], 400))
    return events, people, things, (list(range(400)), random.random_sample((400, 6)) - 0.4)


def shop():
    events, users, items, vectors = shop_tables()
    return evalrs.Dataset.read(events, users=users, items=items, vectors=vectors, name="synthetic shop")


def numbers_of(result):
    intervals = result.intervals()[["value", "low", "high", "chance"]]
    return {
        "values": result.values,
        "scores": [result.phase_one_score, result.phase_two_score, result.rounded_score],
        "intervals": table(intervals),
        "hash": result.data.hash,
        "split": result.split,
        "users": [fold.test_users for fold in result.folds],
    }


def table(frame):
    return json.loads(frame.to_json(orient="index", double_precision=15))


def released_knn():
    """Return the cosine kNN as the release defined it, so that the comparisons have the lists that they had."""
    from implicit.nearest_neighbours import ItemItemRecommender

    class ShrunkCosine(ItemItemRecommender):
        def fit(self, liked, **options):
            liked.data = 1 / np.sqrt(liked.getnnz(axis=0)[liked.indices] + 10)
            super().fit(liked, **options)

    class ItemKNN(models.Implicit):
        pass

    return ItemKNN(ShrunkCosine(K=101))


def values():
    data, quiet = shop(), {"seed": 5, "suite": "challenge", "verbose": False}
    challenge = evalrs.ChallengeDataset(source="synthetic:tiny", seed=7)
    popular, knn = (
        evalrs.evaluate(model, data, split=SPLITS["last"], **quiet)
        for model in (models.Popular(), released_knn())
    )
    found = {
        "challenge": numbers_of(evalrs.evaluate(models.Popular(), challenge, verbose=False)),
        "catalogue": numbers_of(
            evalrs.evaluate(
                models.Popular(), data, split=splits.UserKFold(folds=2, n=3), tests=TESTS, **quiet
            )
        ),
        "slices": table(popular.slices().set_index(["test", "slice"])),
        "weak slices": table(popular.weak_slices().set_index("group")),
        "outcomes": table(popular.outcomes().head(12)),
        "lists": popular.lists(0).head(3).to_numpy().tolist(),
        "comparison": table(evalrs.compare(popular, knn).table().set_index(["test", "slice"])),
        "movers": table(evalrs.compare(popular, knn).users()),
    }
    for name, split in SPLITS.items():
        found[name] = numbers_of(evalrs.evaluate(models.Popular(), data, split=split, **quiet))
    truth = {"ann": {"a": 3, "b": 1}, "bob": {"c": 0}, "cy": {"d": 1}}
    lists = {"ann": ["b", "x", "a"], "bob": ["c"], "cy": [*map(str, range(150)), "d"]}
    # The changelog's upgrade steps: a cut-off that no list reaches, and zero for users without targets.
    names = {
        "nDCG": "nDCG@1000",
        "ndcg_cut_2": "ndcg_cut_2",
        "MRR": "MRR@1000",
        "P.5": "P.5",
        "map": "map@1000",
    }
    scores = evalrs.score(truth, lists, names.values(), without_targets="zero").to_dict()
    found["score"] = {name: scores[spelling] for name, spelling in names.items()}
    return found


def stored_values(folder):
    """What comes of opening each stored file. The cache must be the one that `EVALRS_CACHE` names."""
    cached = evalrs.ChallengeDataset(source=URL)
    shop_result = evalrs.Result.load(folder / "shop_result.json")
    gate = run_cli(
        "check",
        folder / "shop_result.json",
        "--rules",
        folder / "rules.toml",
        "--against",
        folder / "shop_baseline.json",
    )
    hidden = run_cli(
        "task", "score", "evalrs/hidden", folder / "hidden_split.npz", folder / "hidden_lists.csv"
    )
    assert hidden.returncode == 0, hidden
    return {
        "cache": [
            cached.content_hash,
            len(cached),
            table(cached.df_events.tail(3)),
            table(cached.df_users.tail(2)),
        ],
        "challenge result": numbers_of(evalrs.Result.load(folder / "challenge_result.json")),
        "shop result": numbers_of(shop_result),
        "its lists": shop_result.lists(1).tail(2).to_numpy().tolist(),
        "further tests": shop_result.with_tests(["Novelty@3", "HR@7"], data=shop()).values,
        "gate": [gate.returncode, re.findall(r"^(?:pass|FAIL)  [^:]*", gate.stdout, re.MULTILINE)],
        "hidden split": json.loads(hidden.stdout)["metrics"],
    }


def verification(folder):
    """The report on an honest entry whose lists depend on its fold alone."""
    from tests.support.entries import DATA, claim_of, write_entry

    entry = write_entry(folder / "entry")
    done = run_cli(
        "verify", entry, "--claim", claim_of(entry, folder / "team"), "--data", DATA, "--json", "--runs", 2
    )
    return {**json.loads(done.stdout), "entry": "entry"}
