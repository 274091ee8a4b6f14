"""Context at the time of the request, new items, and a split of one's own."""

import numpy as np
import pandas as pd
import pytest

import evalrs
from evalrs.errors import InputError
from evalrs.models import Popular
from evalrs.splits import ColdItems, CompleteBasket, Fold, LeaveLastN, NextBasket, NextItem, Split, TimeCut
from tests.support import shared

ORDERS = pd.DataFrame(
    [
        ("ann", 1, "a", 1, "north", 2.0),
        ("bob", 2, "b", 2, "north", 3.0),
        ("ann", 3, "b", 12, "south", 3.0),
        ("ann", 3, "c", 13, "south", 5.0),
        ("ann", 3, "c", 14, "south", 4.0),
        ("ann", 4, "d", 20, "east", 7.0),
    ],
    columns=["user_id", "basket_id", "item_id", "timestamp", "store", "paid"],
)


@pytest.mark.parametrize("kind", [NextBasket, CompleteBasket, TimeCut])
def test_the_time_and_the_context_are_those_of_the_request(kind):
    data = evalrs.Dataset.read(ORDERS)
    asked = kind(at=10, context="store").fold(data, 0, 1).asked()
    assert asked[["user_id", "timestamp", "store"]].values.tolist() == [["ann", 12, "south"]]
    with pytest.raises(InputError, match=r"'paid', but it is not constant within one .* of user 'ann'"):
        kind(at=10, context="paid").fold(data, 0, 1)
    assert kind(at=10, context="paid", trust="paid").fold(data, 0, 1).asked()["paid"].tolist() == [3.0]


def test_under_next_item_they_are_those_of_the_last_event_shown():
    asked = NextItem(at=10, context="paid").fold(evalrs.Dataset.read(ORDERS), 0, 1).asked()
    assert sorted(asked[["timestamp", "paid"]].values.tolist()) == [[12, 3], [13, 5]]


def short_lived_items():
    random = np.random.default_rng(0)
    days = np.arange(2000) // 200
    items = 10 * days + random.integers(10, size=2000)
    events = {"user_id": random.integers(100, size=2000), "item_id": items, "timestamp": np.arange(2000)}
    return pd.DataFrame(events).assign(
        day=days,
        price=(items + 1) * np.where(random.random(2000) < 0.2, 0.8, 1),
        rating=random.integers(1, 6, 2000),
    )


@pytest.mark.parametrize(
    ("column", "words"), [("price", "a function of the item"), ("rating", "how the user took")]
)
def test_a_column_that_describes_the_answer_is_refused(column, words):
    with pytest.raises(InputError, match=words):
        LeaveLastN(context=column).fold(evalrs.Dataset.read(short_lived_items()), 0, 1)


def test_a_column_that_follows_the_clock_is_context_even_where_items_do_too():
    asked = LeaveLastN(context="day").fold(evalrs.Dataset.read(short_lived_items()), 0, 1).asked()
    assert (asked.day == asked.timestamp // 200).all()


def test_each_grocery_query_has_the_store_and_the_week_of_its_basket():
    data = evalrs.Dataset.read(shared("shop", "transactions.parquet"))
    fold = NextBasket(at="2017-12-01", context=["store_id", "week"]).fold(data, 0, 1)
    baskets = fold.test().groupby("user_id")[["store_id", "week", "timestamp"]].min()
    assert fold.asked().set_index("user_id")[baskets.columns].equals(baskets)


class Remembers:
    def __init__(self, lists):
        self.lists = lists

    def train(self, train_df):
        pass

    def predict(self, queries):
        return {
            query: self.lists[user] for query, user in zip(queries.iloc[:, 0], queries.user_id, strict=True)
        }


@pytest.mark.parametrize(
    ("split", "expected"), [(NextBasket(at=10), 9), (TimeCut(at=10), 16), (LeaveLastN(n=2), 16)]
)
def test_revenue_sums_every_held_out_row_but_returns(split, expected):
    returned = pd.DataFrame([("ann", 3, "c", 15, "south", -4.0)], columns=ORDERS.columns).assign(quantity=-1)
    data = evalrs.Dataset.read(pd.concat([returned, ORDERS.assign(quantity=1)]))

    @evalrs.rec_test
    def spent_on_c_and_d(fold):
        return fold.test[fold.test.item_id > "b"].paid.groupby(level=0).sum()

    tests = ["Revenue(paid)@2", "Revenue(tax)@2", spent_on_c_and_d]
    result = evalrs.evaluate(
        Remembers({"ann": ["c", "d", "b"]}), data, split=split, tests=tests, verbose=False
    )
    assert result["Revenue(paid)@2"] == result["spent_on_c_and_d"] == expected
    assert "no column 'tax'" in result.skipped["Revenue(tax)@2"]


def test_cold_items_are_the_newest_and_only_they_are_ranked():
    events = short_lived_items()
    fold = ColdItems(fraction=0.2).fold(evalrs.Dataset.read(events), 0, 1)
    assert set(fold.train().item_id) == set(range(80))
    assert {frozenset(items) for items in fold.asked().candidates} == {frozenset(range(80, 100))}
    untimed = evalrs.Dataset.read(events[["user_id", "item_id"]])
    drawn = [set(ColdItems().fold(untimed, 0, seed).test().item_id) for seed in (1, 1, 2)]
    assert drawn[0] == drawn[1] != drawn[2] and len(drawn[0]) == 10


class EachBasket(Split):
    """A query for each later basket, which shows its first item and ranks three with their margins."""

    n_folds = 1

    def fold(self, dataset, number, seed):
        events = dataset.events()
        later = events[events.timestamp > 10]
        firsts = later.drop_duplicates("basket_id")
        held_out = later.drop(firsts.index)
        asked = pd.DataFrame({"query_id": "b" + firsts.basket_id.astype(str), "user_id": firsts.user_id})
        asked["items"] = [[item] for item in firsts.item_id]
        asked["store"] = firsts.store
        asked["candidates"] = [["a", "c", "d"]] * len(asked)
        asked["margin"] = [[0.9, 0.5, 0.1]] * len(asked)
        queries = evalrs.Queries.of(dataset, asked)
        truth = evalrs.Truth.of(dataset, held_out.index, "b" + held_out.basket_id.astype(str))
        return Fold(dataset, number, events.timestamp <= 10, held_out.index, queries=queries, truth=truth)


class ByMargin(Remembers):
    def predict(self, queries):
        assert queries[["query_id", "items", "store"]].values.tolist() == [["b3", ["b"], "south"]]
        return queries.assign(scores=queries.margin)


def test_a_query_split_of_ones_own(tmp_path):
    data = evalrs.Dataset.read(ORDERS)
    suite = evalrs.Suite(["MRR@5", "AUC", "Revenue(paid)@2"])
    result = evalrs.evaluate(ByMargin({}), data, split=EachBasket(), suite=suite, verbose=False)
    loaded = evalrs.Result.load(result.save(tmp_path / "own.json"))
    assert loaded.values == {"MRR@5": 0.5, "AUC": 0.5, "Revenue(paid)@2": 9}
    assert isinstance(loaded.folds[0].predictions, evalrs.Lists)
    assert loaded.folds[0].predictions.score_matrix().tolist() == [[0.9, 0.5, 0.1]]
    assert evalrs.evaluate(Popular(), data, split=EachBasket(), verbose=False).lists(0).index.tolist() == [
        "b3"
    ]


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"query_id": [1, 1], "user_id": "ann"}, "several rows"),
        ({"query_id": [1], "user_id": "zoe"}, "'zoe', which the data lacks"),
        ({"query_id": [1]}, "no column 'user_id'"),
        ({"query_id": [1.5], "user_id": "ann"}, "whole numbers or text"),
        ({"query_id": [1], "user_id": "ann", "items": "a"}, "must hold a list"),
        (
            {"query_id": [1], "user_id": "ann", "candidates": [["a"]], "margin": [[1, 2]]},
            "one value for each",
        ),
    ],
)
def test_faulty_queries_are_named(columns, words):
    with pytest.raises(InputError, match=words):
        evalrs.Queries.of(evalrs.Dataset.read(ORDERS), pd.DataFrame(columns))


def test_a_truth_of_other_queries_is_refused():
    data = evalrs.Dataset.read(ORDERS)
    queries = evalrs.Queries.of(data, pd.DataFrame({"query_id": [1], "user_id": "ann"}))
    with pytest.raises(InputError, match="not among its queries"):
        Fold(data, 0, [0], [2], queries=queries).asked()
