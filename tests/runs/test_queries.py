"""Runs under the splits that ask queries: what a model sees, and what it may answer."""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import evalrs
from evalrs.errors import ModelError
from evalrs.splits import CompleteBasket, NextBasket, NextItem, SimilarItems
from tests.support import need_module, run_cli

CUT = 10_000


def visits(users=30, sessions=4, names=str):
    """Synthetic. In a visit each item is followed by the next in number, and no item is in two test visits."""
    random, rows = np.random.default_rng(1), []
    for session in range(users * sessions):
        start = (session // users >= sessions // 2) * CUT + 10 * session
        for step in range(random.integers(2, 7)):
            rows.append((names(session % users), session, 10 * session + step, start + step))
    return pd.DataFrame(rows, columns=["user_id", "session_id", "item_id", "timestamp"])


@pytest.fixture(scope="module")
def data():
    return evalrs.Dataset.read(visits(names=int))


class Model:
    def __init__(self, answer):
        self.predict = answer

    def train(self, train_df):
        pass


def following(queries):
    return {
        query: [items[-1] + 1] for query, items in zip(queries["query_id"], queries["items"], strict=True)
    }


def run(answer, data, split=None, **options):
    suite = evalrs.Suite(["HR@1", "HR@1000"])
    split = split or NextItem(at=CUT)
    return evalrs.evaluate(
        partial(Model, answer), data, split=split, suite=suite, seed=1, verbose=False, **options
    )


class Peeker:
    """Lists every item that it has met anywhere, in this call or an earlier one, but those of the query itself."""

    def train(self, train_df):
        self.met = set(train_df["item_id"])

    def predict(self, queries):
        self.met |= {item for items in queries["items"] for item in items}
        # Only the same visit's, so that the list is short enough to hold them all.
        return {
            query: [it for it in self.met if it // 10 == items[-1] // 10 and it not in items] or [0]
            for query, items in zip(queries["query_id"], queries["items"], strict=True)
        }


@pytest.mark.parametrize("options", [{}, {"shards": 3}, {"limit": 7}], ids=str)
@pytest.mark.parametrize(
    "split", [NextItem(at=CUT), NextItem(at=CUT, prefixes="last"), CompleteBasket(at=CUT)], ids=repr
)
def test_a_model_that_reads_other_rows_and_remembers_never_sees_its_target(data, split, options):
    assert (
        evalrs.evaluate(Peeker, data, split=split, tests=["HR@1000"], verbose=False, **options)["HR@1000"]
        == 0
    )


def test_that_model_would_find_its_targets_if_all_prefixes_came_at_once(data):
    fold, model = NextItem(at=CUT).fold(data, 0, 1), Peeker()
    model.train(fold.train())
    lists, wanted = model.predict(fold.asked()), following(fold.asked())
    assert np.mean([wanted[query][0] in picks for query, picks in lists.items()]) > 0.5


def test_no_call_holds_two_prefixes_of_a_session_and_the_shorter_come_first(data):
    calls = []
    run(lambda queries: calls.append(queries) or following(queries), data)
    assert [set(map(len, call["items"])) for call in calls] == [{1}, {2}, {3}, {4}, {5}]
    ids = pd.concat(calls)["query_id"]
    assert ids.is_unique and not ids.isin(data.events()["user_id"]).any()
    assert all(type(items) is list for items in calls[0]["items"])


def as_long(queries):
    return queries.assign(item_id=[items[-1] + 1 for items in queries["items"]], rank=1)


FORMS = {
    "dict": following,
    "wide": lambda it: pd.DataFrame(list(following(it).values()), index=it["query_id"]),
    "wide, unnamed index": lambda it: pd.DataFrame.from_dict(following(it), orient="index"),
    "wide, both keys": lambda it: as_long(it)[["user_id", "query_id", "item_id"]].rename(
        columns={"item_id": "0"}
    ),
    "long": lambda it: as_long(it)[["query_id", "item_id", "rank"]],
    "long, all that was asked": as_long,
    "long, two levels": lambda it: as_long(it).set_index(["user_id", "query_id"])[["item_id", "rank"]],
    "a column of lists": lambda it: it.assign(recommendations=list(following(it).values())),
    "items replaced": lambda it: it.assign(items=list(following(it).values())),
    "series": lambda it: pd.Series(following(it)),
    "array": lambda it: np.array(list(following(it).values())),
    "arrow": lambda it: pa.table(as_long(it)[["user_id", "query_id", "item_id", "rank"]]),
}


@pytest.mark.parametrize("form", FORMS)
def test_lists_come_back_in_any_form(data, form):
    assert run(FORMS[form], data)["HR@1"] == 1


def by_user(queries):
    return pd.DataFrame(
        [[items[-1] + 1 if items else 0] for items in queries["items"]], index=queries["user_id"]
    )


@pytest.mark.parametrize("names", [int, "user {}".format])
@pytest.mark.parametrize(
    "answer", [by_user, lambda it: dict(zip(it["user_id"], by_user(it).to_numpy(), strict=True))]
)
def test_lists_by_user_work_where_each_has_one_query_and_are_otherwise_told_what_to_change(names, answer):
    once = evalrs.Dataset.read(visits(sessions=2, names=names))
    assert run(answer, once, NextItem(at=CUT, prefixes="last"))["HR@1"] == 1
    assert run(answer, once, NextBasket(at=CUT)).folds[0].faults.get("missing_users") is None
    for split in (NextItem(at=CUT), SimilarItems(at=CUT)):
        with pytest.raises(ModelError, match="key the lists by query_id"):
            run(answer, once, split)


def test_lists_for_unknown_queries_and_queries_with_none_are_counted(data):
    def answer(queries):
        lists = following(queries)
        return {**lists, 5: [1]} if len(queries["items"].iloc[0]) < 5 else {}

    result = run(answer, data)
    lengths = NextItem(at=CUT).fold(data, 0, 1).asked()["items"].map(len)
    assert result["HR@1"] == pytest.approx((lengths < 5).mean())
    faults = result.folds[0].faults
    assert (faults["surplus_users"], faults["missing_users"]) == (4, (lengths == 5).sum())


def test_a_limit_and_shards_take_whole_users(data):
    whole, some = run(following, data).folds[0], run(following, data, limit=5).folds[0]
    assert (
        len(set(some.units)) == 5
        and some.users.tolist() == whole.users[np.isin(whole.units, some.units)].tolist()
    )
    owners = []

    class Shard(Model):
        def __init__(self):
            pass

        def predict(self, queries):
            owners.append((self, set(queries["user_id"])))
            return following(queries)

    evalrs.evaluate(
        Shard, data, split=NextItem(at=CUT), suite=evalrs.Suite(["HR@1"]), shards=3, verbose=False
    )
    shards = {}
    for model, users in owners:
        shards.setdefault(id(model), set()).update(users)
    assert sorted(map(len, shards.values())) == [10, 10, 10]


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"shards": 4}, {"executor": "processes", "shards": 2}], ids=str)
def test_shards_and_processes_give_the_same_result(data, options, tmp_path):
    def some_right(queries):
        return {query: [picks[0] + query % 3 // 2] for query, picks in following(queries).items()}

    serial, spread = (run(some_right, data, NextItem(folds=2, fraction=0.5), **it) for it in ({}, options))
    loaded = evalrs.Result.load(spread.save(tmp_path / "a.json"))
    assert 0.5 < serial["HR@1"] < 0.8 and serial.intervals().equals(loaded.intervals())
    assert all(serial.lists(fold).equals(loaded.lists(fold)) for fold in range(2))


class Step:
    def __init__(self, step=0):
        self.step = step

    def train(self, train_df):
        pass

    def predict(self, queries):
        return {query: [picks[0] - 1 + self.step] for query, picks in following(queries).items()}


@pytest.mark.parametrize(
    "split", [NextItem(at=CUT), NextItem(folds=2, window=300), SimilarItems(at=CUT)], ids=repr
)
def test_tuning_asks_the_same_kind_of_query(data, split):
    need_module("optuna")
    model = evalrs.Tuned(Step, {"step": [0, 1, 50]}, trials=8, objective="HR@1")
    choices = evalrs.evaluate(model, data, split=split, verbose=False).folds[0].choices
    assert choices["params"] == {"step": 1} and choices["inner_split"]["kind"] == type(split).__name__


def test_tuning_never_sees_the_pairs_that_it_is_tested_on(data):
    need_module("optuna")
    split = SimilarItems(pairs=pd.DataFrame({"a": [0, 10], "b": [50, 60]}))
    model = evalrs.Tuned(Step, {"step": [1, 50]}, trials=8, objective="HR@1")
    assert evalrs.evaluate(model, data, split=split, verbose=False).folds[0].choices["params"] == {"step": 1}


def test_a_log_with_sessions_and_no_split_is_pointed_to_these(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    visits().to_csv("visits.csv", index=False)
    visits().drop(columns="session_id").to_csv("plain.csv", index=False)

    def said(*flags):
        done = run_cli("evaluate", "--model", "popular", "--suite", "ranking", *flags)
        return " ".join((done.stdout + done.stderr).split())

    assert "--split next-item or --split next-basket" in said("--data", "visits.csv")
    assert "next-item" not in said("--data", "plain.csv") + said("--data", "visits.csv", "--split", "last")


def test_a_run_says_which_columns_its_split_took():
    log = visits().rename(columns={"session_id": "visit_id", "timestamp": "seen"})
    data = evalrs.Dataset.read(log.assign(seen=pd.to_datetime(1.7e9 + log["seen"], unit="s")))
    result = run(following, data, NextItem())
    assert result.reading[-1].endswith("with 'visit_id' as the session.")
    assert "time_column" in [note.code for note in result.remarks]


def test_a_baseline_lists_what_was_viewed_when_only_new_purchases_are_targets():
    log = pd.DataFrame(
        {"session_id": np.arange(200) // 2, "item_id": np.arange(200) // 2 % 10, "timestamp": range(200)}
    )
    data, split = (
        evalrs.Dataset.read(log.assign(event=["view", "buy"] * 100)),
        NextItem(targets="buy", repeats=False),
    )
    assert evalrs.evaluate(evalrs.models.Markov(), data, split=split, verbose=False)["MRR@20"] == 1


def test_lists_by_user_are_not_taken_for_lists_by_item(data):
    asked = SimilarItems(at=CUT).fold(data, 0, 1).asked()["query_id"]
    with pytest.raises(ModelError, match=r"have no user.*key the lists by query_id"):
        run(
            lambda it: pd.DataFrame({"user_id": asked, "items": [[1]] * len(asked)}),
            data,
            SimilarItems(at=CUT),
        )


@pytest.mark.parametrize("order", ["score", "rank"])
def test_context_may_have_the_name_of_the_models_order(order):
    def answer(queries):
        right, sign = as_long(queries).drop(columns="rank"), 1 if order == "score" else -1
        wrong = right.assign(item_id=0)
        return pd.concat([wrong.assign(**{order: 2 - sign}), right.assign(**{order: 2 + sign})])

    data = evalrs.Dataset.read(visits().assign(score=7))
    assert run(answer, data, NextItem(at=CUT, context="score"))["HR@1"] == 1


def test_tuning_keeps_the_session_that_was_named_and_needs_no_times():
    need_module("optuna")
    log = visits().assign(order_id=lambda it: it.index)
    train, test = (part.drop(columns="timestamp") for _, part in log.groupby(log["timestamp"] >= CUT))
    data = evalrs.Dataset.read(train, test=test, columns={"session": "session_id"})
    model = evalrs.Tuned(Step, {"step": [0, 1, 50]}, trials=8, objective="HR@1")
    result = evalrs.evaluate(model, data, split=CompleteBasket(), verbose=False)
    assert result.folds[0].choices["params"] == {"step": 1}


def test_an_export_says_that_repeats_are_targets(tmp_path):
    visits().to_csv(tmp_path / "visits.csv", index=False)
    done = run_cli(
        "queries", "--data", tmp_path / "visits.csv", "--split", "next-basket", "-o", tmp_path / "fold"
    )
    assert "An item that the user had in train can be a target." in done.stdout + done.stderr
    assert pd.read_parquet(tmp_path / "fold" / "queries.parquet").attrs["repeats"] is True


@pytest.mark.parametrize("form", ["array", "dict", "wide", "lists", "long"])
def test_the_small_answers_of_a_long_session_are_each_read_as_they_were_given(form):
    events = pd.DataFrame({"session_id": np.repeat([1, 2], 40), "item_id": np.tile(np.arange(1, 41), 2)})

    class Reuses:
        def train(self, train_df):
            self.items = [0, 0]
            self.array = np.zeros((1, 2), dtype=int)

        def predict(self, queries):
            (query,) = queries.query_id
            self.array[0] = self.items[:] = [queries["items"][0][-1], queries["items"][0][-1] + 1]
            return {
                "array": self.array,
                "dict": {query: self.items},
                "wide": pd.DataFrame(self.array, index=queries.query_id, copy=False),
                "lists": queries.assign(recs=[self.items]),
                "long": pd.DataFrame({"query_id": query, "item_id": self.items, "score": [0.9, 0.1]}),
            }[form]

    data = evalrs.Dataset.read(events.assign(timestamp=events.index))
    result = evalrs.evaluate(
        Reuses(), data, split="next-item:at=40", suite=evalrs.Suite(["MRR@2"]), verbose=False
    )
    assert result.outcomes()["MRR@2"].tolist() == [0.5] * 39
