"""Times one scorer on one saved case. `scorer.py` runs this in that scorer's own environment.

Each scorer starts from the same two pandas frames and ends with mean HR, MRR and nDCG at 100.
"""

import json
import sys
import time
import warnings
from itertools import pairwise

import numpy as np
import pandas as pd

K = 100


def with_evalrs(truth, lists):
    from evalrs import score

    scores = score(truth, lists, [f"HR@{K}", f"MRR@{K}", f"nDCG@{K}"], intervals=False)
    return [found.value for found in scores.values()]


def with_numpy(truth, lists):
    """No checks: it trusts that both frames have the same users in the same order, and that nothing repeats."""
    items = lists.to_numpy()
    targets = truth["item_id"].to_numpy().reshape(len(lists), -1)
    found = items == targets[:, :1]
    for column in range(1, targets.shape[1]):
        found |= items == targets[:, column, None]
    hit = found.any(axis=1)
    first = found.argmax(axis=1)
    discounts = 1 / np.log2(np.arange(K) + 2)
    gained = hit * discounts[first] if targets.shape[1] == 1 else found @ discounts
    return hit.mean(), (hit / (first + 1)).mean(), gained.mean() / discounts[: targets.shape[1]].sum()


def as_long(lists):
    if "rank" in lists:
        return lists
    users = np.repeat(lists.index.to_numpy(), K)
    ranks = np.tile(np.arange(1, K + 1), len(lists))
    return pd.DataFrame({"user_id": users, "item_id": lists.to_numpy().ravel(), "rank": ranks})


def as_dicts(frame):
    """{user: {item: score}} with ids as text. Rows are grouped by user, so that no groupby is needed."""
    if "item_id" not in frame:
        scores = [float(K - place) for place in range(K)]
        rows = zip(frame.index.tolist(), frame.to_numpy().tolist(), strict=True)
        return {str(user): dict(zip(map(str, items), scores, strict=True)) for user, items in rows}
    users = frame["user_id"].to_numpy()
    items = list(map(str, frame["item_id"].tolist()))
    values = (K + 1.0 - frame["rank"]).tolist() if "rank" in frame else [1] * len(frame)
    cuts = [0, *(np.flatnonzero(users[1:] != users[:-1]) + 1).tolist(), len(frame)]
    spans = pairwise(cuts)
    return {str(users[a]): dict(zip(items[a:b], values[a:b], strict=True)) for a, b in spans}


def with_rectools(truth, lists):
    from rectools.metrics import MRR, NDCG, HitRate, calc_metrics

    metrics = {"HR": HitRate(k=K), "MRR": MRR(k=K), "nDCG": NDCG(k=K, divide_by_achievable=True)}
    values = calc_metrics(metrics, reco=as_long(lists), interactions=truth)
    return [values[name] for name in metrics]


def with_pytrec_eval(truth, lists):
    import pytrec_eval

    evaluator = pytrec_eval.RelevanceEvaluator(
        as_dicts(truth), {f"success.{K}", "recip_rank", f"ndcg_cut.{K}"}
    )
    users = evaluator.evaluate(as_dicts(lists)).values()
    return [
        np.mean([user[name] for user in users]) for name in (f"success_{K}", "recip_rank", f"ndcg_cut_{K}")
    ]


def with_ranx(truth, lists):
    from ranx import Qrels, Run, evaluate

    names = [f"hit_rate@{K}", f"mrr@{K}", f"ndcg@{K}"]
    values = evaluate(Qrels(as_dicts(truth)), Run(as_dicts(lists)), names)
    return [values[name] for name in names]


def with_lenskit(truth, lists):
    from lenskit.data import ItemListCollection
    from lenskit.metrics import NDCG, Hit, RecipRank, RunAnalysis
    from lenskit.metrics.ranking import LogRankWeight

    analysis = RunAnalysis()
    analysis.add_metric(Hit(n=K), "HR")
    analysis.add_metric(RecipRank(n=K), "MRR")
    analysis.add_metric(NDCG(n=K, weight=LogRankWeight(offset=1)), "nDCG")  # log2(1 + rank), as the others
    run, test = (ItemListCollection.from_df(frame, "user_id") for frame in (as_long(lists), truth))
    return analysis.measure(run, test).list_metrics()[["HR", "MRR", "nDCG"]].mean().tolist()


def timed(scorer, folder, repeats):
    """The least CPU time of all threads. A first, small run pays for imports and compiling."""
    truth = pd.read_parquet(f"{folder}/truth.parquet")
    lists = pd.read_parquet(f"{folder}/lists.parquet")
    few = lists.iloc[: 20 * K] if "rank" in lists else lists.iloc[:20]
    scorer(truth[truth["user_id"].isin(few["user_id"] if "rank" in lists else few.index)], few)
    times = []
    for _ in range(repeats):
        start = time.process_time()
        values = scorer(truth, lists)
        times.append(time.process_time() - start)
    return {"seconds": min(times), "values": [float(value) for value in values]}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    name, repeats, *folders = sys.argv[1:]
    print(json.dumps([timed(globals()[f"with_{name}"], folder, int(repeats)) for folder in folders]))
