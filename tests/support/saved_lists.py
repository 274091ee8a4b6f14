"""Random saved lists in every form, and what trec_eval makes of them."""

import numpy as np
import pandas as pd

from evalrs.ingest.lists import rows, shards
from evalrs.runs import scores

TREC_NAMES = {
    "HR@1": "success_1",
    "HR@5": "success_5",
    "MRR": "recip_rank",
    "P@5": "P_5",
    "P@20": "P_20",
    "R@5": "recall_5",
    "AP@5": "map_cut_5",
    "AP": "map",
    "nDCG@3": "ndcg_cut_3",
    "nDCG": "ndcg",
}
SPELLINGS = {
    "integers": lambda n: n * 7,
    "large integers": lambda n: (n << 52) - 2**62,
    "names": lambda n: f"id-{n}" + "-and-a-longer-tail" * (n % 3),
    "mixed": lambda n: (str(n), f"0{n - 1}", f"é {n}")[n % 3],
}


def random_case(seed, spelling="integers", most_targets=6, n_users=30):
    """{user: {item: grade}} and {user: [item]}. Some users have no list, some no target, some only a list."""
    random, spell = np.random.default_rng(seed), SPELLINGS[spelling]

    def some_items(least, most):
        return [spell(int(n)) for n in random.permutation(25)[: random.integers(least, most + 1)]]

    users = [spell(int(n)) for n in random.permutation(n_users + 5)]
    truth = {
        user: {item: int(random.integers(4)) for item in some_items(1, most_targets)} for user in users[:-5]
    }
    return truth, {user: some_items(0, 12) for user in users[3:]}


def by_trec_eval(truth, run):
    """A row for each user of the truth, and a column for each of `TREC_NAMES`."""
    import pytrec_eval

    def as_text(nested):
        return {str(user): {str(item): n for item, n in row.items()} for user, row in nested.items() if row}

    measures = {"success.1,5", "recip_rank", "P.5,20", "recall.5", "map_cut.5", "map", "ndcg_cut.3", "ndcg"}
    found = pytrec_eval.RelevanceEvaluator(as_text(truth), measures).evaluate(as_text(run))
    rows = {str(user): found.get(str(user), dict.fromkeys(TREC_NAMES.values(), 0.0)) for user in truth}
    return pd.DataFrame(rows).T[list(TREC_NAMES.values())].set_axis(list(TREC_NAMES), axis=1).sort_index()


def scored(lists):
    return {user: {item: 50.0 - 2.5 * place for place, item in enumerate(row)} for user, row in lists.items()}


def long_frame(nested, name):
    rows = [(user, item, number) for user, row in nested.items() for item, number in row.items()]
    return pd.DataFrame(rows, columns=["user_id", "item_id", name])


def ranked_frame(lists):
    return long_frame(
        {user: {item: n for n, item in enumerate(row, 1)} for user, row in lists.items()}, "rank"
    )


def wide_frame(lists, padding=None):
    width = max(map(len, lists.values()))
    rows = [row + [padding] * (width - len(row)) for row in lists.values()]
    return pd.DataFrame(rows, index=list(lists), dtype=object if padding is None else None)


def use_tiny_blocks(monkeypatch):
    """So that lists straddle batches, blocks and buckets, as they do in large files."""
    monkeypatch.setattr("evalrs.io.typed.BATCH_CELLS", 65)
    monkeypatch.setattr(rows, "BLOCK_CELLS", 30)
    monkeypatch.setattr(shards, "BUCKET_ROWS", 50)
    monkeypatch.setattr(scores, "_BLOCK_TARGETS", 7)


FILE_FORMS = ("frame", "csv", "parquet", "jsonl")


def written(frame, form, folder, name="t"):
    """The frame itself, or the path of a file that holds it."""
    if form == "frame":
        return frame
    folder.mkdir(exist_ok=True)
    path = folder / f"{name}.{form}"
    if form == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, f"to_{form}")(path, index=False)
    return path
