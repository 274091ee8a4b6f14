"""Lists keyed by query: from `evalrs queries`, through a model outside, to `score`."""

import json
import shlex
import warnings

import numpy as np
import pandas as pd
import pytest

import evalrs
from evalrs.errors import InputError
from tests.support import run_cli, shared
from tests.support.visits import visits

TRUTH = pd.DataFrame({"query_id": [11, 12, 13, 14], "user_id": list("aabc"), "item_id": list("wxyz")})
LISTS = {11: ["w", "x"], 12: ["w", "x"], 13: ["w", "x"], 14: ["z", "y"]}
MRR = (1 + 1 / 2 + 0 + 1) / 4


def picks(train, asked):
    """The last items shown, then popular ones."""
    top = train.groupby("item_id").size().sort_values(ascending=False, kind="stable").index[:12].tolist()
    shown = asked["items"] if "items" in asked else [[]] * len(asked)
    return [list(dict.fromkeys([*items[::-1][:2], *top])) for items in shown]


class Recent:
    def train(self, rows):
        self.rows = rows

    def predict(self, asked):
        return dict(zip(asked.iloc[:, 0], picks(self.rows, asked), strict=True))


def read(path):
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    table = pd.read_csv(path, dtype={"item_id": str, "query_id": str})
    return table.assign(items=table["items"].map(json.loads)) if "items" in table else table


@pytest.mark.slow
@pytest.mark.parametrize(
    ("split", "users", "form"),
    [
        ("next-item:context=device,prefixes=all", True, "parquet"),
        ("next-item:context=device,prefixes=all", False, "csv"),
        ("next-item:prefixes=last,folds=2,negatives=9", False, "parquet"),
        ("next-basket", True, "csv"),
        ("complete-basket", True, "parquet"),
        ("similar-items", False, "csv"),
        ("last", True, "csv"),
        ("time:context=device,negatives=9", True, "csv"),
    ],
)
def test_a_model_outside_gets_the_values_and_intervals_of_evaluate(split, users, form, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    events = visits(users=users)
    events.to_csv("log.csv", index=False)
    random, ids = np.random.default_rng(1), sorted(set(events.item_id))
    pd.DataFrame({"item_id": ids[3:], "price": range(3, len(ids))}).to_csv("items.csv", index=False)
    pd.DataFrame(random.normal(size=(len(ids), 3)), pd.Index(ids, name="item_id")).add_prefix("v").to_csv(
        "v.csv"
    )
    last = 2 if "folds" in split else 1
    flags = f"--items items.csv --vectors v.csv --split {split} --fold {last} --format {form}"
    done = run_cli("queries", "--data", "log.csv", *flags.split(), "-o", "my fold")
    assert done.returncode == 0, done
    assert ("longer prefix" in done.stdout) == (split == "next-item:context=device,prefixes=all")

    train, asked = (read(tmp_path / "my fold" / f"{name}.{form}") for name in ("train", "queries"))
    assert asked["round"].is_monotonic_increasing
    lists = asked.assign(best=picks(train, asked))  # beside what each query shows
    lists.to_parquet("lists.parquet") if form == "parquet" else lists.to_csv("lists.csv", index=False)
    more = ["HR@3", *["MRED(query.device)@5"] * ("device" in split)]
    command = shlex.split(done.stdout.splitlines()[-1])[1:]
    done = run_cli(*command, *(f"--test={name}" for name in more), "--json", "-o", "saved.json")
    assert done.returncode == 0, done

    data = evalrs.Dataset.read("log.csv", items="items.csv", vectors="v.csv")
    suite = command[-1]
    run = evalrs.evaluate(Recent(), data, split=split, suite=suite, tests=more, seed=42, verbose=False)
    run.folds = run.folds[last - 1 :]
    expected = run.intervals()[["value", "low", "high"]].drop(
        ["ShuffleOverlap@10", "ShuffleOverlap@20"], errors="ignore"
    )
    saved = evalrs.Result.load("saved.json")
    for found in (pd.DataFrame(json.loads(done.stdout)).T, saved.intervals()):
        assert set(found.index) == set(expected.index)
        np.testing.assert_allclose(
            found.loc[expected.index, expected.columns].astype(float), expected, atol=1e-9
        )
    assert saved.folds[0].candidates == run.folds[0].candidates
    assert saved.folds[0].unit == run.folds[0].unit or split.startswith("time")
    assert np.array_equal(saved.folds[0].units, run.folds[0].units)


def test_the_golden_sessions_are_scored_from_their_export(tmp_path):
    folder = shared("sessions")
    files = ["--data", folder / "train.tsv", "--test-file", folder / "test.tsv"]
    assert run_cli("queries", *files, "--split", "next-item:prefixes=all", "-o", tmp_path).returncode == 0
    train, asked = (pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("train", "queries"))
    train = train.sort_values(["session_id", "timestamp"], kind="stable")
    pairs = train.assign(last=train.groupby("session_id").item_id.shift()).groupby(["last", "item_id"]).size()
    best = (
        pairs.sort_values(ascending=False, kind="stable")
        .reset_index()
        .groupby("last")
        .item_id.agg(list)
        .to_dict()
    )
    lists = {
        query: best.get(items[-1], [])[:20]
        for query, items in zip(asked.query_id, asked["items"], strict=True)
    }
    names = ["HR@20", "MRR@20", "RepeatRecall@20", "ExploreRecall@20"]
    scores = evalrs.score(tmp_path / "truth.parquet", lists, names, queries=asked, train=train)
    golden = json.loads((folder / "expected.json").read_text())["all"]
    assert {name: scores[name].value for name in names} == pytest.approx(
        {it: golden[it] for it in names}, abs=1e-9
    )
    error = (scores["HR@20"].high - scores["HR@20"].low) / 3.92
    assert error == pytest.approx(golden["standard error of HR@20, by session"], rel=0.08)
    assert "10,152 queries; intervals resample 3,416 sessions" in scores.to_text()


def forms():
    cells = pd.DataFrame({"query_id": list(LISTS), "items": list(LISTS.values())})
    wide = pd.DataFrame(list(LISTS.values()), index=list(LISTS))
    long = wide.rename_axis("query_id").melt(ignore_index=False, var_name="rank", value_name="item_id")
    asked = TRUTH[["query_id", "user_id"]].assign(items=[["y"]] * 4, timestamp=5)
    trec = "".join(
        f"{query} Q0 {item} 0 {-at} run\n" for query, row in LISTS.items() for at, item in enumerate(row)
    )
    return {
        "dict": LISTS,
        "series": pd.Series(LISTS),
        "cells": cells,
        "cells and user": cells.assign(user_id=TRUTH.user_id),
        "unnamed index": wide,
        "index called user_id": wide.rename_axis("user_id"),
        "long": long,
        "long with user and session": long.reset_index()
        .merge(asked[["query_id", "user_id"]])
        .assign(session_id=1),
        "queries and places": asked.join(wide, on="query_id"),
        "queries and a column of any name": asked.assign(best=cells["items"]),
        "queries.csv": asked.assign(best=cells["items"]).to_csv(index=False),
        "object.json": json.dumps(LISTS),
        "pandas.json": wide.rename_axis("query_id").reset_index().to_json(),
        "run.txt": trec,
    }


@pytest.mark.parametrize("form", forms())
def test_lists_by_query_are_read_in_every_form(form, tmp_path):
    lists = forms()[form]
    if isinstance(lists, str):
        (tmp_path / form).write_text(lists)
        lists = tmp_path / form
    scores = evalrs.score(TRUTH, lists, "MRR@2")
    assert scores["MRR@2"].value == scores.to_result()["MRR@2"] == MRR
    assert scores.per_user().index.name == "query_id" and not scores.notes
    assert scores.to_result().outcomes()["user_id"].tolist() == list("aabc")


def test_copies_of_each_query_do_not_narrow_the_interval_and_results_are_compared_by_user(tmp_path):
    users = np.repeat(np.arange(300), 8)
    truth = pd.DataFrame({"query_id": 1000 + np.arange(len(users)), "session_id": users, "item_id": 1})
    lists = {name: pd.DataFrame({"0": users % n}, truth.query_id) for name, n in (("old", 3), ("new", 2))}
    scores = {name: evalrs.score(truth, it, "HR@1", name=name) for name, it in lists.items()}
    found = scores["new"]["HR@1"]
    assert (found.high - found.low) / 3.92 == pytest.approx((0.25 / 300) ** 0.5, rel=0.1)
    paths = [it.to_result().save(tmp_path / f"{name}.json") for name, it in scores.items()]
    assert evalrs.Result.load(paths[1]).intervals().loc["HR@1", ["low", "high"]].tolist() == [
        found.low,
        found.high,
    ]
    (tmp_path / "rules.toml").write_text('[[rule]]\ntest = "HR@1"\nmax_regression = 0\n')
    assert "resampling sessions" in run_cli("compare", *paths).stdout
    assert (
        run_cli("check", paths[0], "--rules", tmp_path / "rules.toml", "--against", paths[1]).returncode == 1
    )
    assert run_cli("report", *paths, "-o", tmp_path / "report.html").returncode == 0


def test_unknown_and_unanswered_queries_are_counted_and_shown():
    with pytest.warns(UserWarning, match="1 of 4 queries have no list and count as misses, such as 14"):
        scores = evalrs.score(TRUTH, {11: ["w"], 12: ["x"], 13: ["x"], 98: ["z"], 99: ["z"]}, "HR@1")
    assert "2 row(s) of queries that are not in the truth are left out, such as 98, 99." in scores.notes
    assert scores["HR@1"].value == 0.5 and scores.missing_users.tolist() == [14]


def test_lists_by_user_keep_their_meaning():
    by_user = {"a": ["x"], "b": ["y"], "c": ["w"]}
    with pytest.raises(InputError, match="Key the lists by query_id"):
        evalrs.score(TRUTH, by_user, "R@1")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert (
            evalrs.score(TRUTH, by_user, "R@1", columns={"query": None})["R@1"].value == (1 / 2 + 1 + 0) / 3
        )
        # One query each, under ids that the two tables do not share.
        lists = pd.DataFrame(
            {"user_id": list(by_user), "query_id": [3, 2, 1], "items": list(by_user.values())}
        )
        for given in (lists, by_user):
            assert evalrs.score(TRUTH[1:], given, "HR@1").per_user()["HR@1"].to_dict() == {
                "a": 1,
                "b": 1,
                "c": 0,
            }
        # Columns that only some rows have.
        assert evalrs.score(TRUTH.assign(query_id=[1, None, 2, None]), by_user, "R@1")["R@1"].value == 0.5
        orders = TRUTH.drop(columns="user_id").assign(order_id=[7, None, None, 7])
        assert evalrs.score(orders, LISTS, "MRR@2")["MRR@2"].value == MRR
        # The text of a search is nobody's id.
        searches = TRUTH.rename(columns={"user_id": "query"})
        assert evalrs.score(searches, LISTS, "MRR@2").to_text().endswith("4 user(s).")


def test_keys_that_could_be_users_or_queries_must_match_one_exactly():
    truth = TRUTH.assign(query_id=[0, 1, 2, 3], user_id=[0, 0, 1, 2])
    assert evalrs.score(truth, np.array(list(LISTS.values())), "MRR@2")["MRR@2"].value == MRR
    three = dict(enumerate(list(LISTS.values())[:3]))
    with pytest.raises(InputError, match="keyed by user"):
        evalrs.score(truth, three, "HR@1")
    with pytest.warns(UserWarning, match="1 of 4 queries"):
        assert evalrs.score(truth, three, "HR@1", columns={"query": "query_id"}).n_users == 4
    with pytest.raises(InputError, match="match both 'query_id' and 'user_id'"):
        evalrs.score(truth, {**three, 3: ["z"], 4: ["z"]}, "HR@1")


def test_what_a_query_shows_is_never_taken_to_be_nothing():
    train = pd.DataFrame({"user_id": list("ab"), "item_id": list("wz")})
    asked = TRUTH.drop(columns="item_id").assign(items=[["new"], ["new", "x"], ["y"], []])
    with pytest.raises(InputError, match="pass queries="):
        evalrs.score(TRUTH, LISTS, "RepeatRecall@1", train=train)
    blind = evalrs.score(TRUTH, LISTS, suite="session", train=train)
    assert "RepeatRecall@20" not in blind and any("queries=" in note for note in blind.notes)
    assert "queries=" in blind.to_result().with_tests(["RepeatShare@1"]).skipped["RepeatShare@1"]
    # The repeats are w from train, and x and y as shown. Only w is first.
    result = evalrs.score(
        TRUTH.drop(columns="user_id"), LISTS, "RepeatRecall@1", train=train, queries=asked
    ).to_result()
    assert result["RepeatRecall@1"] == pytest.approx(1 / 3) and "new" in result.catalogue
    assert result.with_tests(["ExploreRecall@1"])["ExploreRecall@1"] == 1
    by_length = evalrs.score(TRUTH, LISTS, "WorstSlice(length:2)@2", queries=asked).to_result().slices()
    assert by_length.hit_rate.tolist() == pytest.approx([2 / 3, 1])
    users = pd.DataFrame({"user_id": list("abc"), "plan": ["free", "free", "paid"]})
    by_plan = evalrs.score(TRUTH, LISTS, "WorstSlice(user.plan)@2", users=users).to_result().slices()
    assert by_plan.hit_rate.tolist() == pytest.approx([2 / 3, 1])


def test_only_picks_among_the_candidates_count():
    asked = ASKED.assign(timestamp=1, candidates=[["w", "x"], ["x", "q"], ["x", "y"], ["y"]])
    scores = evalrs.score(TRUTH, LISTS, "MRR", queries=asked)
    assert scores["MRR"].value == (1 + 1 + 0 + 0) / 4
    for says in ("among 1 to 2 candidates", "1 targets are not among", "3 recommendations are not among"):
        assert any(says in note for note in scores.notes)
    scored = asked.assign(scores=[[0.1, 0.9], [0.5, 0.2], [0.3, 0.4], [0.5]])
    assert evalrs.score(TRUTH, scored, "MRR", queries=asked)["MRR"].value == (1 / 2 + 1 + 1 + 0) / 4
    with pytest.raises(InputError, match="'items' or 'candidates' could hold the lists"):
        evalrs.score(TRUTH, asked)


ASKED = TRUTH.drop(columns="item_id").assign(items=[["w"]] * 4)


@pytest.mark.parametrize(
    ("truth", "lists", "queries", "says"),
    [
        (TRUTH, {"a": ["w"]}, ASKED, "Key the lists by query_id"),
        (TRUTH.rename(columns={"user_id": "session_id"}), {"a": ["w"]}, None, "Key the lists by query_id"),
        (TRUTH, ASKED.assign(round=0, best="w x"), None, "'items' or 'best' could hold the lists"),
        (TRUTH, {1: ["w"]}, None, "has no query of the truth"),
        (TRUTH, pd.concat([ASKED, ASKED]), None, "query 11 has several rows"),
        (TRUTH.assign(user_id=["a", "a", None, "c"]), LISTS, None, "row 3.*Say who asks"),
        (TRUTH.assign(query_id=[1, 2, 1, 1]), ASKED.assign(query_id=[1, 2, 1, 1]), None, "an id of its own"),
        (TRUTH, LISTS, ASKED[1:], "lack 1 of the truth's, such as 11"),
        (TRUTH, LISTS, pd.concat([ASKED, ASKED]), "row 5.*earlier row"),
        (TRUTH, LISTS, TRUTH, "no table of queries"),
    ],
)
def test_what_cannot_be_scored_by_query_is_refused(truth, lists, queries, says):
    with pytest.raises(InputError, match=says):
        evalrs.score(truth, lists, queries=queries)


def test_an_export_replaces_only_an_export_and_is_whole_or_absent(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    visits().to_csv("train.csv", index=False)

    def export(*flags):
        return run_cli("queries", "--data", "train.csv", "--split", "next-item", *flags)

    for flags, says in {
        ("-o", ".", "--format", "csv"): "one of the inputs",
        ("-o", "out", "--fold", "2"): "no fold 2",
        ("-o", "out", "--format", "xml"): "parquet or csv",
        ("-o", "train.csv"): "Cannot write",
    }.items():
        done = export(*flags)
        assert done.returncode == 2 and says in done.stderr, done
    (tmp_path / "items.parquet").write_text("mine")
    assert "not from an earlier export" in export("-o", ".").stderr
    assert export("-o", "out").returncode == export("-o", "out").returncode == 0

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(
        "pyarrow.parquet.write_table", lambda table, path, **_: "round" in table.schema.names and full()
    )
    assert "No space" in export("-o", "other").stderr and not list((tmp_path / "other").iterdir())
