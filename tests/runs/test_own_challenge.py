"""A small challenge of its own, on the public API alone."""

import ast
import datetime
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import evalrs
from evalrs.splits import Fold, Split
from tests.support import ROOT

# Readers 0 to 39 borrow book 0, and on two later days books 1 + reader % 2 and 3 + reader % 4.
LOANS = pd.DataFrame(
    [
        (reader, book, day)
        for reader in range(40)
        for day, book in enumerate((0, 1 + reader % 2, 3 + reader % 4))
    ],
    columns=["user_id", "item_id", "day"],
)


class Days(Split):
    def __init__(self, days):
        self.days, self.opened = days, datetime.date(2030, 1, 1)

    @property
    def n_folds(self):
        return len(self.days)

    def fold(self, dataset, number, seed):
        days = dataset.events()["day"]
        return Fold(
            dataset, number, days < self.days[number], list(np.flatnonzero(days == self.days[number]))
        )


@dataclass
class MutableDays(Days):
    days: list


@evalrs.rec_test
def odd_first(fold: evalrs.FoldView):
    return fold.picks[0] % 2


SUITE = evalrs.Suite(
    ["HR@2", odd_first],
    scores={"merit": lambda values: values["HR@2"] + values["odd_first"] / 10},
    name="library",
)


class Library(evalrs.Dataset):
    split, suite, seed = Days([1, 2]), SUITE, 5


class Lists:
    def __init__(self, books):
        self.books = books

    def train(self, train_df):
        pass

    def predict(self, user_ids):
        return dict.fromkeys(user_ids["user_id"], self.books)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{}, {"shards": 2}, {"executor": "processes"}, {"split": MutableDays([1, 2])}]
)
def test_it_runs_saves_compares_and_gates(tmp_path, options):
    data = Library(evalrs.Dataset.read(LOANS).tables)
    good, bad = (evalrs.evaluate(Lists(books), data, verbose=False, **options) for books in ([1, 3], [0, 6]))
    # Book 1 is half of the second day's loans, and book 3 a quarter of the third's.
    assert (good.values, good.scores, good.seed) == ({"HR@2": 0.375, "odd_first": 1}, {"merit": 0.475}, 5)
    saved = evalrs.Result.load(good.save(tmp_path / "good.json"))
    assert saved.split["days"] == [1, 2] and str(saved) == str(good)
    assert evalrs.compare(bad, saved).table().set_index("test").verdict["merit"] == "better"
    with pytest.raises(AssertionError, match="FAIL  merit does not regress"):
        evalrs.assert_passes(bad, {"rule": [{"test": "merit", "max_regression": 0}]}, against=saved)
    assert "Merit" in saved.report(tmp_path / "page.html").read_text()
    assert (
        good.with_tests("Novelty@2")["Novelty@2"]
        == saved.with_tests("Novelty@2", data=data, split=data.split)["Novelty@2"]
    )


def test_a_saved_run_asks_for_a_split_that_it_cannot_rebuild(tmp_path):
    data = Library(evalrs.Dataset.read(LOANS).tables)
    saved = evalrs.Result.load(evalrs.evaluate(Lists([1]), data, verbose=False).save(tmp_path / "a.json"))
    for split, words in (
        (None, "Pass it as split="),
        (Days([2, 2]), r"Days\(days=\[2, 2\].* gives other train rows"),
    ):
        with pytest.raises(evalrs.EvalRSError, match=words):
            saved.with_tests("Novelty@2", data=data, split=split)


@pytest.mark.parametrize("rows", [[-1], [120], [0.5], [[1]], [True]])
def test_rows_that_are_no_positions_are_refused(rows):
    with pytest.raises(evalrs.EvalRSError, match="test_rows must be positions from 0 to 119"):
        Fold(evalrs.Dataset.read(LOANS), 0, [0], rows)


def test_shipped_code_mocks_nothing():
    for path in (ROOT / "evalrs").rglob("*.py"):
        imports = [
            node
            for node in ast.walk(ast.parse(path.read_bytes()))
            if isinstance(node, ast.Import | ast.ImportFrom)
        ]
        assert not [node for node in imports if "mock" in ast.unparse(node)], path
