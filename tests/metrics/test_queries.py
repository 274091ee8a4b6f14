"""The tests of queries, on a log that is small enough to work out by hand.

Ann has a and b in train, Bob a and c, and Cy is cold. The queries of the test period, by the items shown:

    ann   c -> a      c a -> d     c a d -> c
    bob   b -> e
    cy    d -> d
"""

import json
import sys
from math import log10

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalrs
from evalrs.lists.queries import Queries
from evalrs.metrics import perturbations
from evalrs.metrics.catalogue import CATALOGUE
from evalrs.splits import CompleteBasket, LeaveLastN, NextBasket, NextItem, SimilarItems
from tests.support import shared

VISITS = [
    ("ann", "ab", "web"),
    ("bob", "ac", "web"),
    ("dee", "adef", "app"),
    ("ann", "cadc", "app"),
    ("bob", "be", "web"),
    ("cy", "dd", "web"),
]
CUT = 8
ITEMS = pd.DataFrame(
    {"item_id": list("abcdef"), "price": [1, 10, 100, 10, 1, 5], "brand": ["x", "y", "x", "z", "y", None]}
)
VECTORS = list("abcde"), np.array([[1, 0], [0, 1], [-1, 0], [1, 0], [0, -1.0]])
LISTS = {"a": "dc", "b": "ae", "c": "ab", "d": "ed", "e": "af", "f": ""}
SPLIT = NextItem(at=CUT, context="device")


def log(users=True, **tables):
    rows = [(user, f"s{n}", item, device) for n, (user, items, device) in enumerate(VISITS) for item in items]
    events = pd.DataFrame(rows, columns=["user_id", "session_id", "item_id", "device"])
    events = events.assign(timestamp=range(len(rows))).drop(columns=[] if users else ["user_id"])
    return evalrs.Dataset.read(events, **tables)


def full_log():
    people = pd.DataFrame({"user_id": ["ann", "bob", "cy"], "plan": ["paid", "free", "free"]})
    events = log().events()
    return evalrs.Dataset.read(events, users=people, items=ITEMS, vectors=VECTORS)


class ByLastItem:
    trainings = 0

    def train(self, rows):
        self.trainings, self.frames = self.trainings + 1, []

    def predict(self, queries):
        self.frames.append(queries)
        shown = zip(queries.query_id, queries["items"], strict=True)
        return {query: list(LISTS[items[-1] if items else "c"]) for query, items in shown}


def run(tests=(), data=None, split=SPLIT, model=None, **options):
    data, model = data or full_log(), model or ByLastItem()
    return evalrs.evaluate(model, data, split=split, tests=tests, seed=1, verbose=False, **options)


# The lists, in the order of the table above: ab, dc, ed; ae; ed. The targets stand at 1, 1, none; 2; 2.
BY_HAND = {
    "HR@2": 4 / 5,
    # Repeats: Ann's a (train) and c (shown), and Cy's d (shown).
    "RepeatRecall@2": 2 / 3,
    "RepeatRecall@1": 1 / 3,
    "ExploreRecall@1": 1 / 2,
    "RepeatShare@2": (1 + 1 / 2 + 1 / 2 + 1 / 2 + 1 / 2) / 5,
    "RepeatShare@1": 2 / 5,
    # Misses at 1 by length: 2/3, 0, 1. By device: app 1/3, web 1. Overall 3/5.
    "MRED(length)@1": -(1 / 15 + 3 / 5 + 2 / 5) / 3,
    "MRED(query.device)@1": -(4 / 15 + 2 / 5) / 2,
    # a has three train users, and the other items one.
    "WorstSlice(query_popularity:2)@1": 1 / 4,
    "WorstSlice(user.plan)@2": 2 / 3,
    # Last item and first pick: c-a, a-d, d-e, b-a, d-e. Last item and target: c-a, a-d, d-c, b-e, d-d.
    "QueryDistance": (2 + 0 + 1 + 1 + 1) / 5,
    "QueryTargetDistance": (2 + 0 + 2 + 2 + 0) / 5,
    "PriceGap(item.price)": (0 + 0 + 2 + 0 + 1) / 5,
    # Bob's history is 2 rows and 1 shown. Cy's is 1 shown, so the hit at 2 is too late.
    "HR@history": 3 / 5,
    "ColdUserHR@2": 1,
    # c and a change places, and b gives way to e. Nothing has d's brand.
    "SwapOverlap(item.brand)@2": (0 + 0 + 1 / 3) / 3,
    "SwapOverlap(item.brand)@1": 1 / 3,
}


@pytest.fixture(scope="module")
def result():
    return run(list(BY_HAND))


@pytest.mark.parametrize("name", BY_HAND)
def test_by_hand(result, name):
    assert result[name] == pytest.approx(BY_HAND[name], abs=1e-9)


def test_a_history_includes_what_is_shown():
    # Cy has only d, of brand z, and gets e and d.
    table = run(["Miscalibration(item.brand)@2"]).outcomes().set_index("user_id")
    assert table["Miscalibration(item.brand)@2"]["cy"] == pytest.approx(-np.log2(0.99 / 2 + 0.01))


def test_repeats_under_a_split_of_users():
    class Same:
        def train(self, rows):
            pass

        def predict(self, users):
            return {user: ["a", "unknown"] for user in users.user_id}

    train = pd.DataFrame({"user_id": [1, 2], "item_id": ["a", "b"]})
    data = evalrs.Dataset.read(train, test=pd.DataFrame({"user_id": [1, 1, 2], "item_id": list("aca")}))
    names = ["RepeatRecall@2", "ExploreRecall@2", "RepeatShare@2"]
    found = run(names, data, evalrs.splits.Given(overlap="keep"), Same(), suite="ranking")
    assert [found[name] for name in names] == [1, 1 / 2, 1 / 4]


def test_a_price_gap_is_the_same_either_way():
    # The first pick is a at 1. The baskets' items cost 100, 1, 10; 10, 1; and 10.
    found = run(["PriceGap"], split=NextBasket(at=CUT))["PriceGap"]
    assert found == pytest.approx((log10(100 * 10) / 3 + 1 / 2 + 1) / 3)


def test_asking_again_changes_only_the_order_and_trains_nothing():
    result = run(["ShuffleOverlap@1", "ShuffleOverlap@2"], suite=evalrs.Suite(["HR@1"]), keep_models=True)
    [model] = result.trained_models
    first, again = (pd.concat(part).set_index("query_id") for part in (model.frames[:3], model.frames[3:]))
    assert model.trainings == 1
    assert [len(frame) for frame in model.frames[3:]] == [1, 1]  # in rounds, and once for every k
    for query, items in again["items"].items():
        assert items != first["items"][query] and sorted(items) == sorted(first["items"][query])


def test_a_model_that_ignores_order_keeps_its_lists():
    class BySet(ByLastItem):
        def predict(self, queries):
            return dict(zip(queries.query_id, map(sorted, queries["items"]), strict=True))

    assert run(model=BySet())["ShuffleOverlap@20"] == 1


def test_of_many_queries_all_models_are_asked_the_same_sample(monkeypatch):
    monkeypatch.setattr(perturbations, "MAX_ASKED", 2)
    asked = [run().outcomes()["SwapOverlap(item.brand)@20"].notna().tolist() for _ in range(2)]
    assert asked[0] == asked[1] and sum(asked[0]) == 2


def test_a_swapped_item_is_also_the_id_of_its_query():
    class ById(ByLastItem):
        def predict(self, queries):
            return {item: list(LISTS[item]) for item in queries.query_id}

    name, split = "SwapOverlap(item.brand)@10", SimilarItems(at=CUT)
    assert run(split=split, model=ById())[name] == run(split=split)[name] == pytest.approx(2 / 3 / 4)


def test_items_that_are_swapped_for_the_same_one_keep_their_own_candidates():
    class AllOfThem(ByLastItem):
        def predict(self, queries):
            assert queries.query_id.is_unique
            return dict(zip(queries.query_id, queries.candidates, strict=True))

    # Only a and b are in train, so c, d and e must share them.
    data = log(items=ITEMS.assign(brand="x"))
    found = run(data=data, split=SimilarItems(at=2, negatives=1), model=AllOfThem())
    assert found.outcomes()["SwapOverlap(item.brand)@10"].tolist() == [1] * 6


@given(st.lists(st.lists(st.integers(0, 5), max_size=6), min_size=1, max_size=6))
def test_what_a_query_shows(runs):
    stops = np.cumsum([len(it) for it in runs])
    rows, shown = np.arange(len(runs)), np.array([item for it in runs for item in it], dtype=np.int32)
    queries = Queries(rows, rows, rows, stops - [len(it) for it in runs], stops, 0 * rows, shown)
    expected = [[item in it for item in range(-1, 9)] for it in runs]
    assert queries.shows(rows[:, None], np.arange(-1, 9)).tolist() == expected


PLAIN = {"Coverage", "MeanPopularity", "HR", "MRR", "nDCG"}
OF_SHOWN = {
    "WorstSlice(query_popularity:q4)",
    "QueryDistance",
    "QueryTargetDistance",
    "SwapOverlap(item.brand)",
}
OF_PREFIXES = {"WorstSlice(length:2/4/8)", "ShuffleOverlap"}
REPEATS, PRICE = {"RepeatRecall", "ExploreRecall", "RepeatShare"}, "PriceGap(item.price)"


@pytest.mark.parametrize(
    ("data", "split", "more"),
    [
        (full_log, SPLIT, {*REPEATS, *OF_SHOWN, *OF_PREFIXES, PRICE}),
        (log, SPLIT, {*REPEATS, *OF_PREFIXES, "WorstSlice(query_popularity:q4)"}),
        (full_log, NextBasket(at=CUT), {"R", *REPEATS, "WorstSlice(activity:q4)", PRICE}),
        (lambda: log(users=False), NextBasket(at=CUT), {"R", "ExploreRecall", "RepeatShare"}),
        (full_log, SimilarItems(at=CUT), {"R", *OF_SHOWN, PRICE}),
    ],
)
def test_a_suite_has_only_what_can_be_measured(data, split, more, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim", None)
    found = run(data=data(), split=split)
    assert {name.partition("@")[0] for name in found.tests} == PLAIN | more
    assert not found.skipped and not found.failed and None not in found.values.values()


def test_a_test_that_is_asked_for_says_why_it_is_absent():
    found = run(
        ["ShuffleOverlap@10", "RepeatRecall@10", "MRED(activity)"], log(users=False), NextBasket(at=CUT)
    )
    assert "two different items" in found.skipped["ShuffleOverlap@10"]
    assert "no users" in found.skipped["MRED(activity)"]
    assert found["RepeatRecall@10"] is None


@pytest.mark.parametrize("users", [True, False])
@pytest.mark.parametrize("split", [NextItem, NextBasket, CompleteBasket, SimilarItems])
def test_no_test_of_the_catalogue_fails(split, users):
    items = ITEMS.assign(genre=ITEMS.brand, artist_id=range(6), brand=ITEMS.brand.replace("x", "Private"))
    names = [family.example for families in CATALOGUE.values() for family in families]
    found = run(names, log(users, items=items, vectors=VECTORS), split(at=CUT), suite="challenge")
    assert not found.failed
    if split is SimilarItems:
        assert all("no user" in found.skipped[name] for name in ("HR@history", "ColdUserHR(5)@100"))


def test_queries_are_needed_to_slice_by_them():
    names = ["MRED(length)", "MRED(query_popularity)", "MRED(query.device)", "QueryDistance"]
    found = run(names, split=LeaveLastN(), model=evalrs.models.Popular(), suite="ranking")
    assert list(found.skipped) == names and "context" in found.skipped[names[2]]


def test_a_users_own_tests():
    @evalrs.rec_test
    def shown(fold):
        assert fold.picks.index.name == fold.users.index.name == fold.targets.index.name == "query_id"
        return fold.queries["items"].str.len()

    @evalrs.rec_test
    def train_rows(fold):
        return fold.train.groupby("user_id").size()

    def device(fold):
        return fold.queries.device

    def plan(fold):
        return fold.users.plan

    def is_ann(fold):
        return pd.Series([True], pd.Index(["ann"], name="user_id"))

    class Mine(evalrs.RecList):
        @evalrs.rec_test("AGAIN")
        def again(self):
            asked = self._x_test.set_index("query_id")
            return asked["items"].str[-1] == self._y_test["item_id"]

    slicings = [evalrs.slice_test(it, of="queries", k=1) for it in (device, plan, is_ann)]
    found = run([shown, train_rows, Mine, *slicings])
    assert (found["shown"], found["train_rows"], found["AGAIN"]) == (8 / 5, 2, 1 / 5)
    assert [found[it.name] for it in slicings] == pytest.approx([BY_HAND["MRED(query.device)@1"]] * 3)


def test_a_loaded_result_takes_the_same_tests(result, tmp_path):
    saved = evalrs.Result.load(run(suite=evalrs.Suite(["HR@1"])).save(tmp_path / "r.json"))
    more = saved.with_tests(list(BY_HAND), data=full_log())
    assert all("trained model" in reason for reason in more.skipped.values()) and len(more.skipped) == 2
    assert all(more[name] == result[name] for name in BY_HAND if name not in more.skipped)
    bare = saved.with_tests(["Coverage@20", "RepeatRecall@2"])
    assert "data=" in bare.skipped["RepeatRecall@2"]
    assert bare.intervals().loc["Coverage@20"].equals(result.intervals().loc["Coverage@20"])
    assert bare.lists(0).index.name == "query_id"
    assert sorted(bare.outcomes().user_id) == ["ann", "ann", "ann", "bob", "cy"]


class Successors:
    def train(self, rows):
        rows = rows.sort_values(["session_id", "timestamp"], kind="stable")
        pairs = rows.assign(after=rows.groupby("session_id").item_id.shift(-1)).dropna()
        self.lists = commonest(pairs.astype({"after": int}), "item_id", "after", 20)

    def predict(self, queries):
        return {it.query_id: self.lists.get(it.items[-1], []) for it in queries.itertuples()}


class OwnProducts:
    def train(self, rows):
        self.lists = commonest(
            rows.drop_duplicates(["user_id", "session_id", "item_id"]), "user_id", "item_id", 10
        )

    def predict(self, queries):
        return {user: self.lists.get(user, []) for user in queries.user_id}


def commonest(rows, key, item, k):
    counts = rows.groupby([key, item]).size().sort_values(ascending=False, kind="stable").reset_index()
    return counts.groupby(key).head(k).groupby(key)[item].agg(list).to_dict()


@pytest.mark.parametrize("prefixes", ["all", "last"])
def test_golden_sessions(prefixes):
    folder = shared("sessions")
    expected = json.loads((folder / "expected.json").read_text())[prefixes]
    data = evalrs.Dataset.read(folder / "train.tsv", test=folder / "test.tsv")
    found = run(data=data, split=NextItem(prefixes=prefixes), model=Successors())
    table, interval = found.outcomes(), found.intervals().loc["HR@20"]
    error = expected.pop("standard error of HR@20, by session")
    assert (interval.high - interval.low) / 2 / 1.96 == pytest.approx(error, rel=0.05)
    values = found.values | {
        "queries": len(table),
        "sessions": table.session_id.nunique(),
        "share of targets that are repeats": table["RepeatRecall@20"].notna().mean(),
    }
    assert {name: values[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_golden_baskets():
    folder = shared("shop")
    expected = json.loads((folder / "expected.json").read_text())
    data = evalrs.Dataset.read(folder / "transactions.parquet", columns={"user": "household_id"})
    found = run(["ColdUserHR"], data, NextBasket(at="2017-12-01"), OwnProducts())
    table = found.outcomes()
    values = found.values | {
        "queries": len(table),
        "queries with no earlier basket": table.ColdUserHR.count(),
    }
    assert {name: values[name] for name in expected} == pytest.approx(expected, abs=1e-9)
