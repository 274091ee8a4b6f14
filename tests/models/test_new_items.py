"""Items that the train rows lack, short lists of candidates, and what a call of predict costs."""

import sys
from collections import Counter
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import ThreadpoolController, threadpool_limits

from evalrs import models
from evalrs.errors import InputError
from evalrs.models import blas
from tests.models.support import asked, picks
from tests.models.test_baselines import ALL, frame, lists, tastes, trained


def highest_id(extra):
    class HighestId(models.Baseline):
        def extra_items(self):
            return extra

        def scores(self, users):
            return np.tile(np.arange(len(self.history.items)), (len(users), 1))

    return HighestId()


def test_extra_items_get_a_column_and_are_listed():
    train = pd.DataFrame({"user_id": [1, 2, 2], "item_id": [5, 5, 7]}, dtype=np.int16)
    model = trained(highest_id([2**40, 6, 7, 6]), train)
    assert model.history.items.values.tolist() == [5, 6, 7, 2**40]
    assert model.history.listeners.tolist() == [2, 0, 1, 0]
    assert lists(model, [1, 9]) == [[2**40, 7, 6], [5, 7, 6, 2**40]]
    assert picks(model, asked([[]], [1]).assign(candidates=[[6, 3, 2**40]])) == [[2**40, 6, 3]]
    assert lists(trained(highest_id(["a", "z"]), frame("ux vy")), ["u"]) == [["z", "y", "a"]]


@pytest.mark.parametrize("extra", [["7"], [7, None], [7.5], [[7]], 7])
def test_extra_items_of_another_type_are_refused(extra):
    with pytest.raises(InputError, match="ids of the same type"):
        highest_id(extra).train(tastes())


@pytest.mark.parametrize("k", [1, 4])
def test_random_puts_each_candidate_first_as_often_whether_new_or_not(k):
    queries = asked([[]] * 2000, 1, repeats=False).assign(candidates=[[1, 2, 3, 4, 8, 9]] * 2000)
    train = pd.DataFrame({"user_id": [1, 1, 2, 2], "item_id": [1, 2, 3, 4]})
    firsts = Counter(row[0] for row in picks(trained(models.Random(k=k), train), queries))
    assert firsts.keys() == {3, 4, 8, 9}
    assert all(420 < count < 580 for count in firsts.values())  # 500, give or take four deviations


def test_randoms_order_of_new_items_depends_on_the_seed_and_the_query_alone():
    pools = [list(range(50, 80)), list(range(100, 120)), list(range(300))]
    queries = asked([[]] * 3, [1, 2, 3], repeats=True).assign(candidates=pools)
    model = trained(models.Random(), tastes())
    found = picks(model, queries)
    assert sorted(found[1]) == pools[1] != found[1]
    assert [picks(model, queries[row : row + 1])[0] for row in range(3)] == found
    assert picks(model, queries.assign(candidates=[pool[::-1] for pool in pools])) == found
    assert picks(trained(models.Random(seed=1), tastes()), queries)[1] != found[1]


@pytest.mark.parametrize("name", ["random", "popular", "knn", "ease", "als"])
def test_an_impressions_answer_lists_all_its_candidates_and_is_no_wider(name):
    train = tastes().assign(relevance=lambda rows: (rows.index % 4 > 0) & (rows["user_id"] != 1))
    model = trained(ALL[name](k=1000), train)
    pools = [[0, 1, 2, 30, 99], [20, 21, 22, 23, 24, 25, 77], [5]]
    queries = asked([[]] * 3, [0, 1, 500], repeats=True).assign(candidates=pools)
    assert model.predict(queries).shape == (3, 7)
    assert list(map(sorted, picks(model, queries))) == pools
    assert picks(model, queries.assign(candidates=[[]] * 3)) == [[]] * 3


def test_popular_counts_clicks_and_not_impressions():
    model = trained(models.Popular(), frame("ax bx cx ay", relevance=[0, 0, 0, 1]))
    assert picks(model, asked([[]], ["a"], repeats=True).assign(candidates=[["x", "y"]])) == [["y", "x"]]


def test_predict_searches_for_blas_only_after_an_import(monkeypatch):
    model = trained(models.Popular(), tastes())
    for _ in range(2):  # the first call may import
        lists(model, [1])
    searches = []
    monkeypatch.setattr(blas, "ThreadpoolController", lambda: searches.append(1) or ThreadpoolController())
    lists(model, [1])
    assert not searches
    monkeypatch.setitem(sys.modules, "imported_later", ModuleType("imported_later"))
    lists(model, [1])
    assert len(searches) == 1


def test_the_thread_limit_is_read_anew_and_put_back():
    model = trained(models.Popular(), tastes())
    for threads in (1, 3):
        with threadpool_limits(threads, "blas"):
            lists(model, [1])
            assert blas.thread_limit(blas.loaded_blas()) == threads
