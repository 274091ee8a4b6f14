"""The suite of a hidden board, and the splits that have candidates or context of their own."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from evalrs.errors import EvalRSError, InputError
from evalrs.hosting.tasks.recsys.hidden import HiddenLists
from evalrs.hosting.tasks.recsys.hidden_split import open_split
from tests.support import run_cli, shared
from tests.support.board import Host, edit_config, need_server
from tests.support.visits import visits

OWN_SUITE = """\
import evalrs

@evalrs.rec_test
def length(fold):
    "How long a list is."
    return (fold.picks != -1).sum(axis=1)

@evalrs.rec_test
def of_the_model(fold):
    return fold.model.size

SUITE = evalrs.Suite(["HR@5", length, of_the_model], scores={"twice": lambda values: 2 * values["HR@5"]})
"""


def try_split(folder, *flags, strict=False, **tables):
    """Make a board and split `tables`, each a path or a frame. Returns what `board split` printed."""
    run_cli("board", "init", folder, "--task", "evalrs/hidden", "--strict" if strict else "--no-strict")
    lines = []
    for name, table in tables.items():
        path = table
        if isinstance(table, pd.DataFrame):
            path = folder / f"{name}.parquet"
            table.to_parquet(path)
        lines.append(f"{name} = {json.dumps(str(path))}\n")
    (folder / "data.toml").write_text("".join(lines))
    return run_cli("board", "split", folder, "--data", folder / "data.toml", "--seed", 7, *flags)


def published(folder, *flags, **options):
    done = try_split(folder, *flags, **options)
    assert done.returncode == 0, done
    return {path.stem: pd.read_parquet(path) for path in (folder / "public").glob("*.parquet")}


def task_of(folder):
    return HiddenLists()._for_reference(folder / "reference")


def score(folder, lists, **options):
    lists.to_parquet(folder / "lists.parquet")
    task = task_of(folder)
    return task.score(folder / "reference", folder / "lists.parquet", task.resolve_options(options, folder))


def over_both_parts(folder, scored, name, left_out=()):
    """The mean over all queries but those `left_out`, from the means of the two parts."""
    split = open_split(folder / "reference")
    sizes = [len(np.setdiff1d(part.test_truth.ids, left_out)) for part in (split.public, split.private)]
    return np.average([scored.metrics[name], scored.private.metrics[name]], weights=sizes)


def old_ids(folder, kind):
    with np.load(folder / "reference") as stored:
        return dict(zip(stored[f"new_{kind}"], stored[f"old_{kind}"], strict=True))


def impressions(size=6):
    """One impression for each of 120 users. Every fifth has no click, and a click is always the first row."""
    random = np.random.default_rng(0)
    rows = []
    for user in range(120):
        for place, item in enumerate(random.choice(400, size, replace=False)):
            rows.append((user, user, 1000 + user, item, int(place == 0 and user % 5 > 0), random.random()))
    log = pd.DataFrame(rows, columns=["impression_id", "user_id", "timestamp", "item_id", "clicked", "bid"])
    return log.assign(impression_id=log.impression_id + 500, seller_id=log.item_id % 7 + 900)


def popular_lists(files):
    top = files["train"].item_id.value_counts().index[:3].tolist()
    return files["users"][["user_id"]].assign(items=[top] * len(files["users"]))


@pytest.mark.parametrize("file", ["impressions.parquet", "behaviors.parquet"])
def test_the_two_parts_of_the_news_give_the_golden_values(file, tmp_path):
    split = "impressions:at=2023-02-28,context=device_type"
    files = published(tmp_path, "--split", split, events=shared("news", file))
    expected = json.loads(shared("news", "expected.json").read_text())
    assert len(files["queries"]) == expected["queries"] and len(files["train"]) == expected["train rows"]
    rows = files["queries"].explode("candidates").rename(columns={"candidates": "item_id"})
    rows = rows[["query_id", "item_id"]].astype(int)
    shown = rows.item_id.map(files["train"].item_id.value_counts()).fillna(0)
    scored = score(tmp_path, rows.assign(score=-shown))
    assert scored.metrics["SCORE"] == scored.metrics["AUC"]
    for name, golden in {"AUC": "AUC", "MRR": "MRR@100", "nDCG@5": "nDCG@5"}.items():
        assert over_both_parts(tmp_path, scored, name) == pytest.approx(expected[golden], abs=1e-9)


@pytest.mark.slow
def test_the_two_parts_of_the_shop_give_the_golden_values_under_new_ids(tmp_path):
    rules = json.loads(shared("shop", "expected_rules.json").read_text())
    flags = ["--split", "next-basket:at=2017-12-01,context=store_id+week"]
    flags += [word for name in rules for word in ("--test", name)]
    tables = {"events": shared("shop", "transactions.parquet"), "items": shared("shop", "products.parquet")}
    files = published(tmp_path, *flags, strict=True, **tables)
    baskets = files["train"].groupby(["user_id", "item_id"]).session_id.nunique().reset_index(name="baskets")
    baskets["old_id"] = baskets.item_id.map(old_ids(tmp_path, "items"))
    best = baskets.sort_values(["baskets", "old_id"], ascending=[False, True]).groupby("user_id").head(10)
    asked = files["queries"]
    lists = asked.assign(recs=asked.user_id.map(best.groupby("user_id").item_id.agg(list))).dropna()
    scored = score(tmp_path, lists[["query_id", "recs"]], rule="MaxSame(item.department)@10")

    with np.load(tmp_path / "reference") as stored:
        no_list = stored["query_ids"][~np.isin(stored["new_queries"], lists.query_id)]
    expected = json.loads(shared("shop", "expected.json").read_text()) | rules
    for name in ("R@10", "HR@10", "nDCG@10", *rules):
        left_out = no_list if name.startswith(("Share", "MaxSame")) else ()
        assert over_both_parts(tmp_path, scored, name, left_out) == pytest.approx(expected[name], abs=1e-9)
    low, high = scored.intervals["MaxSame(item.department)@10"]
    assert scored.metrics["SCORE"] == -scored.metrics["MaxSame(item.department)@10"]
    assert scored.intervals["SCORE"] == (-high, -low) and max(scored.draws) < 0
    with pytest.raises(InputError, match="neither way is better"):
        score(tmp_path, lists, rule="Share(item.brand=Private)@10")

    # A query has the time and the week of its own basket, and the new id that its store has in train.
    log = pd.read_parquet(tables["events"])
    log["timestamp"] = (log.transaction_timestamp - pd.Timestamp(0)).dt.total_seconds().astype(int)
    requests = log[["household_id", "timestamp", "store_id", "week"]].drop_duplicates()

    def with_requests(table):
        table = table.assign(household_id=table.user_id.map(old_ids(tmp_path, "users")))
        return table.merge(requests, on=["household_id", "timestamp", "week"], suffixes=("", "_old"))

    assert set(with_requests(asked).query_id) == set(asked.query_id)
    stores = pd.concat([with_requests(asked), with_requests(files["train"])])
    assert (stores.groupby("store_id_old").store_id.nunique() == 1).all()


@pytest.mark.parametrize("strict", [False, True])
def test_long_impressions_keep_their_features_and_score_as_in_scikit_learn(strict, tmp_path):
    log = impressions(size=150)
    flags = ["--split", "impressions:at=1060,features=bid+seller_id", "--test", "LogLoss"]
    files = published(tmp_path, *flags, strict=strict, events=log)
    asked = files["queries"]
    assert len(asked) == 60 and all((np.diff(items) > 0).all() for items in asked.candidates)
    rows = asked.explode(["candidates", "bid", "seller_id"]).rename(columns={"candidates": "item_id"})
    rows = rows.infer_objects().reset_index(drop=True)
    held_out = rows.merge(log, on="bid", suffixes=("", "_old"))
    items = held_out.item_id.map(old_ids(tmp_path, "items")) if strict else held_out.item_id
    assert len(held_out) == 60 * 150 and (items == held_out.item_id_old).all()
    assert pd.concat([rows, files["train"]]).groupby("item_id").seller_id.nunique().max() == 1

    held_out["score"] = held_out.bid.round(1).clip(0.1, 0.9)  # with many ties
    lists = held_out[["query_id", "item_id", "score"]]
    scored = score(tmp_path, lists)
    public_users = open_split(tmp_path / "reference").public.test().user_id
    is_public = held_out.user_id_old.isin(public_users)
    for found, part in ((scored, held_out[is_public]), (scored.private, held_out[~is_public])):
        groups = [group for _, group in part.groupby("query_id") if group.clicked.any()]
        auc = np.mean([roc_auc_score(group.clicked, group.score) for group in groups])
        assert found.metrics["AUC"] == pytest.approx(auc, abs=1e-12)
        assert found.metrics["LogLoss"] == pytest.approx(log_loss(part.clicked, part.score), abs=1e-6)

    # A score that only a private query lacks must not show which part that is in.
    partly = score(tmp_path, lists.drop(index=held_out.index[~is_public][0]))
    assert (
        partly.not_computed == partly.private.not_computed
        and "every candidate" in partly.not_computed["LogLoss"]
    )


def test_what_teams_get_of_impressions_does_not_depend_on_the_clicks(tmp_path):
    log = impressions()
    late = log.timestamp >= 1060
    other = log.assign(clicked=log.clicked.mask(late, np.roll(log.clicked, 8)))
    other = pd.concat(
        [other[~late], other[late].sort_values(["timestamp", "clicked"], ascending=[True, False])]
    )
    flags = ["--split", "impressions:at=1060,features=bid"]
    files = published(tmp_path / "a", *flags, events=log)
    others = published(tmp_path / "b", *flags, events=other)
    assert set(files["items"].item_id) == set(log.item_id)
    for name, table in files.items():
        pd.testing.assert_frame_equal(table, others[name])


@pytest.mark.parametrize("strict", [False, True])
def test_cold_items_are_published_with_their_rows_of_the_item_table(strict, tmp_path):
    events = visits()
    items = events[["item_id"]].drop_duplicates().assign(title=lambda table: "Film " + table.item_id)
    files = published(tmp_path, "--split", "cold-items", strict=strict, events=events, items=items)
    asked = files["queries"]
    titles = files["items"].set_index("item_id").title
    assert set(asked.candidates[0]) == set(titles.index) - set(files["train"].item_id)
    assert len(asked.candidates[0]) == round(len(items) / 10) and set(titles) == set(items.title)

    first = asked.candidates[0][0]
    fans = events.user_id[events.item_id == titles[first].removeprefix("Film ")].nunique()
    scored = score(tmp_path, asked[["query_id"]].assign(item_id=first))
    assert over_both_parts(tmp_path, scored, "HR@10") == pytest.approx(fans / len(asked))


def test_a_suite_of_the_organizers_own_gives_the_columns_and_must_not_change(tmp_path):
    (tmp_path / "mine.py").write_text(OWN_SUITE)
    files = published(
        tmp_path, "--split", "last:repeats=true", "--suite", f"{tmp_path}/mine.py:SUITE", events=visits()
    )
    task = task_of(tmp_path)
    assert [column.name for column in task.columns()] == ["SCORE", "HR@5", "length", "twice"]
    assert task.metric_help["length"] == "How long a list is."
    scored = score(tmp_path, popular_lists(files), rule="twice")
    assert scored.metrics["length"] == 3 and scored.metrics["SCORE"] == 2 * scored.metrics["HR@5"]
    assert "SCORE" in scored.intervals and scored.draws

    (tmp_path / "mine.py").write_text(OWN_SUITE.replace("2 *", "3 *"))
    with pytest.raises(EvalRSError, match=r"mine\.py has changed") as raised:
        score(tmp_path, popular_lists(files))
    assert not isinstance(raised.value, InputError)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--test", "OrderInvariance@10"], "cannot run OrderInvariance@10"),
        (["--test", "AUC"], "needs each query's candidates"),
        (["--test", "Revenue(price)@10"], "no column 'price'"),
        (["--test", "Revenue(device)@10"], "must hold numbers"),
        (["--suite", "films"], "no suite named 'films'"),
        (["--suite", "mine:SUITE"], "FILE.py:SUITE"),
    ],
)
def test_a_test_that_cannot_run_is_refused_before_anything_is_written(flags, words, tmp_path):
    done = try_split(tmp_path, "--split", "last", *flags, events=visits())
    assert done.returncode == 2 and words in done.stderr
    assert not (tmp_path / "reference").exists() and not (tmp_path / "public").exists()


def test_the_challenges_suite_takes_further_tests_and_any_accuracy_rule(tmp_path):
    files = published(
        tmp_path, "--split", "last:repeats=true", "--suite", "challenge", "--test", "NoList", events=visits()
    )
    names = [column.name for column in task_of(tmp_path).columns()]
    assert {"HIT_RATE", "NoList", "ROUNDED"} <= set(names) and "MRED_GENDER" not in names
    rounded = score(tmp_path, popular_lists(files))
    assert rounded.metrics["SCORE"] == rounded.metrics["ROUNDED"] and rounded.metrics["NoList"] == 0
    assert "gender" in rounded.not_computed["MRED_GENDER"]
    assert rounded.metrics["HIT_RATE"] > 0
    by_hits = score(tmp_path, popular_lists(files), rule="HR@4")
    assert by_hits.metrics["SCORE"] == rounded.metrics["HIT_RATE"]  # the lists have three items


def test_a_slice_by_the_target_waits_for_the_private_ranking(tmp_path):
    need_server()
    files = published(tmp_path, "--split", "last", "--test", "MeanPopularity@10", events=visits())
    host = Host(tmp_path)
    with host.board:
        entry = host.upload(host.team("Top"), popular_lists(files).to_parquet(), "lists.parquet")
        shown = [json.dumps(entry), json.dumps(host.rows()), host.page("/"), host.page("/entries/1")]
        assert not any("popularity:q4" in text or "of the target" in text for text in shown)
        assert "MeanPopularity@10" in host.page("/") and "lower is better" not in host.page("/")
        host.close_phase("main")
        assert "WorstSlice(popularity:q4)@10" in host.rows()[0]["metrics"]
        assert "by popularity of the target" in host.page("/entries/1")


def test_a_rule_that_does_not_suit_the_split_is_pointed_out(tmp_path):
    run_cli("board", "init", tmp_path, "--task", "evalrs/hidden", "--no-strict")
    edit_config(tmp_path, {"[options]": '[options]\nrule = "rounded"'})
    done = try_split(tmp_path, "--split", "last", events=visits())
    assert done.returncode == 0 and "Correct phase main" in done.stderr and "nDCG@10" in done.stderr
