"""Popular, kNN and ALS on three weekly folds of synthetic events, beside RecTools' `cross_validate`.

    uv venv peers/rectools && uv pip install --compile-bytecode -p peers/rectools 'rectools==0.19.*' 'pyarrow<22'
    python benchmarks/experiment.py --peer peers/rectools

Each side is a process of its own, with all cores, that starts from the same Parquet file. All of its time counts,
from start to exit, but for that in the models' `fit`. evalrs starts with an empty cache, and computes intervals too.

RecTools' kNN keeps the neighbours of each history item, and ours those of each candidate. So ours is timed, and the
recalls are checked by a further run, with implicit's model in our wrapper.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial, wraps
from pathlib import Path

import numpy as np
import pandas as pd
from challenge import run_timed

EVENTS = 2_700_000
USERS = 60_000
ITEMS = 20_000
TASTES = 50
DAYS = 140
FOLDS = 3
K = 10
NEIGHBOURS = 100
FACTORS = 64
REGULARIZATION = 30.0
ALPHA = 10.0
EPOCHS = 5
MODELS = ("popular", "knn", "als")
TOLERANCE = 1e-4  # the two sides break ties in other ways
SPENT = defaultdict(float)


def write_events(options):
    """Distinct pairs. Items and users have long tails, and two events in three follow the user's taste."""
    random, n_users, n_events = np.random.default_rng(0), *(int(n * options.size) for n in (USERS, EVENTS))
    activity = random.lognormal(sigma=0.8, size=n_users)
    users = random.choice(n_users, n_events * 3 // 2, p=activity / activity.sum())
    own, other = ((TASTES * random.random(n) ** 1.5).astype(int) for n in (n_users, len(users)))
    tastes = np.where(random.random(len(users)) < 2 / 3, own[users], other)
    items = (ITEMS // TASTES * random.random(len(users)) ** 3).astype(int) * TASTES + tastes
    # Ids ascend as they first appear, so that both sides number them alike, and ALS starts from the same factors.
    events = pd.DataFrame({"user_id": pd.factorize(users)[0], "item_id": pd.factorize(items)[0]})
    # Both sides' weeks then end at midnight.
    seconds = np.linspace(0, DAYS * 86_400 - 1, n_events).astype(int)
    events = events.drop_duplicates().head(n_events)
    events.assign(datetime=pd.to_datetime(seconds, unit="s", origin="2024-01-01")).to_parquet(
        options.events, index=False
    )


def clock(kind, method, step):
    """Adds the time in a method to `SPENT[step]`."""
    inner = getattr(kind, method)

    @wraps(inner)
    def timed(*arguments, **options):
        started = time.perf_counter()
        found = inner(*arguments, **options)
        SPENT[step] += time.perf_counter() - started
        return found

    setattr(kind, method, timed)


def our_models(length):
    from evalrs.models import ALS, ItemKNN, Popular

    als = ALS(k=length, factors=FACTORS, regularization=REGULARIZATION, alpha=ALPHA, epochs=EPOCHS)
    return Popular(k=length), ItemKNN(k=length, neighbours=NEIGHBOURS, shrink=0), als


def run_evalrs(options):
    models = dict(zip(MODELS, our_models(options.length), strict=True))
    for name, model in models.items():
        clock(type(model), "fit", "fit")  # not `train`, so making the matrix counts against us
        clock(type(model), "predict", name)
    return {"spent": SPENT, "recalls": our_recalls(models, options)}


def run_their_knn(options):
    from implicit.nearest_neighbours import CosineRecommender

    from evalrs.models import Implicit

    return our_recalls({"knn": Implicit(CosineRecommender(K=NEIGHBOURS + 1), k=K)}, options)


def our_recalls(models, options):
    import evalrs

    study = evalrs.experiment(
        models,
        evalrs.Dataset.read(options.events),
        split=evalrs.splits.RollingWindows(folds=FOLDS, window="7d", cold_users=False),
        suite=evalrs.Suite([f"{name}@{K}" for name in ("R", "P", "nDCG", "MAP", "MRR")]),
        seeds=1,
        verbose=False,
    )
    print(study, file=sys.stderr)  # the table, with its intervals and verdicts
    return [fold.results[f"R@{K}"] for result in study.results for fold in result.folds]


def run_rectools(options):
    from implicit.cpu.als import AlternatingLeastSquares
    from implicit.nearest_neighbours import CosineRecommender
    from rectools import metrics, models
    from rectools.dataset import Dataset
    from rectools.model_selection import TimeRangeSplitter, cross_validate
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")  # as implicit asks: its own threads take all cores
    als = AlternatingLeastSquares(FACTORS, REGULARIZATION, ALPHA, iterations=EPOCHS, random_state=0)
    theirs = (
        models.PopularModel(),
        models.ImplicitItemKNNWrapperModel(CosineRecommender(K=NEIGHBOURS + 1)),  # it counts the item itself
        models.ImplicitALSWrapperModel(als),
    )
    for name, model in zip(MODELS, theirs, strict=True):
        clock(type(model), "fit", "fit")
        clock(type(model), "recommend", name)
    found = cross_validate(
        Dataset.construct(pd.read_parquet(options.events).assign(weight=1.0)),
        TimeRangeSplitter("7D", FOLDS, filter_cold_items=False),
        {name: getattr(metrics, name)(k=K) for name in ("Recall", "Precision", "NDCG", "MAP", "MRR")},
        dict(zip(MODELS, theirs, strict=True)),
        k=K,
        filter_viewed=True,
    )["metrics"]
    return {
        "spent": SPENT,
        "recalls": [figures["Recall"] for name in MODELS for figures in found if figures["model"] == name],
    }


def run_product(options):
    """The least seconds of ALS's `predict` for all users, and of the bare product in its best size of block."""
    events = pd.read_parquet(options.events)
    als = our_models(K)[-1]
    als.train(events)
    asked = events[["user_id"]].drop_duplicates()
    users = als.model.user_factors
    items = als.model.item_factors
    even = items / np.linalg.norm(items, axis=1, keepdims=True)  # no item can then be passed over

    def product(size):
        scores = np.empty((size, len(items)), dtype=items.dtype)
        for block in np.split(users, range(size, len(users), size)):
            np.matmul(block, items.T, out=scores[: len(block)])

    def predict(length, vectors):
        als.k = length
        als.model.item_factors = vectors
        als.predict(asked)

    cases = [("product", partial(product, size)) for size in (128, 512, 2048)] + [
        (f"lists of {K}", partial(predict, K, items)),
        (f"lists of {K}, item vectors all of one length", partial(predict, K, even)),
        ("lists of 100", partial(predict, 100, items)),
    ]
    seconds = defaultdict(list)
    for name, step in cases * 3:
        started = time.perf_counter()
        step()
        seconds[name].append(time.perf_counter() - started)
    return {name: min(times) for name, times in seconds.items()}


SIDES = {
    "events": write_events,
    "evalrs": run_evalrs,
    "their-knn": run_their_knn,
    "rectools": run_rectools,
    "product": run_product,
}


def run(side, options, python=sys.executable, checkout=Path(__file__).parents[1]):
    """In a child, since a process's peak memory passes to those that it starts."""
    settings = [f"--{name}={getattr(options, name)}" for name in ("events", "size", "length")]
    with tempfile.TemporaryDirectory() as cache:
        return run_timed([python, __file__, "--side", side, *settings], cache, checkout)


def compare(options):
    sides = {
        "RecTools": ("rectools", options, options.peer / "bin" / "python"),
        "evalrs": ("evalrs", options),
    }
    runs = defaultdict(list)
    recalls = {}
    for name, arguments in [*sides.items()] * options.rounds:
        wall, _, peak, found = run(*arguments)
        spent = found["spent"]
        recalls[name] = np.reshape(found["recalls"], (len(MODELS), FOLDS))
        steps = {f"Lists of {model}": spent[model] for model in MODELS}
        runs[name].append({"Fit": spent["fit"], "Outside it": wall - spent["fit"], **steps, "Peak MiB": peak})
    medians = pd.DataFrame({name: pd.DataFrame(rounds).median() for name, rounds in runs.items()}).T
    print(f"Synthetic data, wall seconds\n{medians.round(1).to_string()}")
    ratios = [theirs["Outside it"] / ours["Outside it"] for theirs, ours in zip(*runs.values(), strict=True)]
    print(
        f"Outside fit: {statistics.median(ratios):.1f} times as fast ({min(ratios):.1f} to {max(ratios):.1f}), "
        f"in {medians['Peak MiB']['evalrs'] / medians['Peak MiB']['RecTools']:.2f} of the memory"
    )
    knn = MODELS.index("knn")
    print(f"Recall@{K} of our own kNN: {recalls['evalrs'][knn].mean():.5f}")
    recalls["evalrs"][knn] = run("their-knn", options)[-1]
    gaps = abs(recalls["evalrs"] - recalls["RecTools"]).max(axis=1)
    for model, ours, gap in zip(MODELS, recalls["evalrs"], gaps, strict=True):
        print(f"Recall@{K} of {model}: {ours.mean():.5f}, and in each fold within {gap:.0e} of RecTools'")
    if gaps.max() > TOLERANCE / options.size:
        sys.exit("the two sides disagree")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--peer", type=Path, help="RecTools' environment; without it, only the product is timed"
    )
    parser.add_argument("--size", type=float, default=1, help="a share of the users and the events")
    parser.add_argument("--length", type=int, default=K, help="of our lists; RecTools' stay at 10")
    parser.add_argument("--rounds", type=int, default=1, help="of both sides in turn; medians are shown")
    parser.add_argument("--side", choices=SIDES, help=argparse.SUPPRESS)
    parser.add_argument("--events", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        print(json.dumps(SIDES[options.side](options)))
        return
    with tempfile.TemporaryDirectory() as scratch:
        options.events = Path(scratch, "events.parquet")
        run("events", options)
        if options.peer:
            compare(options)
        seconds = run("product", options)[-1]
    print(f"The bare product of ALS's factors: {(bare := seconds.pop('product')):.2f} s")
    for case, taken in seconds.items():
        print(f"Its predict, {case}: {taken:.2f} s, {taken / bare:.2f} times that")


if __name__ == "__main__":
    main()
