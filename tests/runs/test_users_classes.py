"""Models and measures that are the user's own."""

from collections import defaultdict
from functools import partial

import numpy as np
import pandas as pd
import pytest

import evalrs
from evalrs import models
from evalrs.metrics.measures import Mean
from tests.release.observe import shop

WAYS = {
    "closure": (lambda self: lambda: self.top, lambda held: held()),
    "default": (lambda self: lambda me=self: me.top, lambda held: held()),
    "keyword": (lambda self: lambda *, me=self: me.top, lambda held: held()),
    "tuple": (lambda self: (1, lambda: self.top), lambda held: held[1]()),
    "partial": (lambda self: partial(lambda n: self.top[:n], 10), lambda held: held()),
    "nested": (lambda self: (lambda inner: lambda: inner())(lambda: self.top), lambda held: held()),
    "factory": (lambda self: defaultdict(lambda: self.top), lambda held: held["any"]),
}


class Holds:
    __slots__ = ("held", "top", "way")

    def __init__(self, way):
        self.top, self.way, self.held = [-1], way, WAYS[way][0](self)

    def train(self, train_df):
        self.top = train_df.groupby("item_id").size().nlargest(10).index.tolist()

    def predict(self, user_ids):
        return dict.fromkeys(user_ids["user_id"], WAYS[self.way][1](self.held))


class HoldsInItsDict(Holds):
    def __init__(self, way):
        self.top, self.way, self.other = [-1], way, WAYS[way][0](self)

    def predict(self, user_ids):
        return dict.fromkeys(user_ids["user_id"], WAYS[self.way][1](self.other))


def run(model, **options):
    options = {
        "suite": evalrs.Suite(["HR@10"]),
        "split": "kfold:folds=2",
        "seed": 1,
        "verbose": False,
        **options,
    }
    return evalrs.evaluate(model, shop(), **options)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [Holds, HoldsInItsDict])
@pytest.mark.parametrize("way", WAYS)
def test_code_that_reads_self_reads_the_copy(kind, way):
    uncopied = run(partial(kind, way))["HR@10"]
    assert run(kind(way))["HR@10"] == run(kind(way), shards=2)["HR@10"] == uncopied > 0


class Named(Mean):
    pass


class RootMean(Mean):
    def reduce(self, sums):
        return np.sqrt(super().reduce(sums))


class Median(Mean):
    value = property(lambda self: float(np.median(self.values)))


class WorstFold(Mean):
    def combine(self, fold_values):
        return fold_values.min(axis=-1)


def test_subclasses_of_a_mean_keep_their_values_in_a_file(tmp_path):
    tests = [
        evalrs.rec_test(kind.__name__)(lambda fold, kind=kind: kind(fold.hit.to_numpy(dtype=float)))
        for kind in (Mean, Named, RootMean, Median, WorstFold)
    ]
    result = run(models.Popular(), tests=tests, split="random")
    loaded = evalrs.Result.load(result.save(tmp_path / "a.json"))
    rate, rows = loaded["Mean"], loaded.intervals()
    assert loaded.values == result.values
    assert (loaded["RootMean"], loaded["Median"]) == (pytest.approx(rate**0.5), round(rate))
    assert rows.loc["Named"].equals(rows.loc["Mean"]) and "Named" in loaded.outcomes()
    assert rows.loc["RootMean", ["low", "high"]].tolist() == pytest.approx(
        rows.loc["Mean", ["low", "high"]] ** 0.5, rel=0.03
    )
    assert "combines folds in its own way" in loaded.failed["WorstFold"]


def test_outcomes_keep_a_tests_weights():
    result = run(models.Popular(), tests=["InvPopRecall"], split="kfold:folds=2,n=2")
    table = result.outcomes()
    assert np.average(table["InvPopRecall"], weights=table["InvPopRecall weight"]) == pytest.approx(
        result["InvPopRecall"]
    )


def contract_of(make):
    return type("Contract", (evalrs.ModelContract,), {"make_model": lambda self: make()})


TestPopular, TestRandom, TestKNN, TestALS = map(
    contract_of, (models.Popular, models.Random, models.ItemKNN, models.ALS)
)


class Faulty(models.Popular):
    def __init__(self, fault):
        super().__init__(k=5)
        self.fault = fault

    def predict(self, user_ids):
        return self.fault(super().predict(user_ids), self)


@pytest.mark.parametrize(
    ("test", "fault"),
    [
        ("test_it_lists_catalogue_items_once_each", lambda lists, model: lists + 1),
        ("test_it_lists_catalogue_items_once_each", lambda lists, model: lists.iloc[:, [0, 0]]),
        (
            "test_a_list_does_not_depend_on_who_else_is_asked",
            lambda lists, model: lists.set_axis(lists.index.sort_values()),
        ),
        (
            "test_it_answers_when_a_user_has_no_train_rows",
            lambda lists, model: lists.assign(x=pd.Series(5, model.history.users.values)[lists.index]),
        ),
        (
            "test_a_copy_of_it_gives_the_same_lists",
            lambda lists, model: lists.sample(frac=1).set_axis(lists.index),
        ),
    ],
)
def test_the_contract_catches_each_fault(test, fault):
    with pytest.raises((AssertionError, KeyError)):
        getattr(contract_of(partial(Faulty, fault))(), test)()
