import copy
import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

import evalrs
from evalrs.errors import InputError
from evalrs.models import ALS, BPR, CBOW, Baseline, Implicit, ItemKNN, Popular, Random, TwoTower, baseline
from evalrs.models.history import History
from tests.support import need_module
from tests.support.runs import golden_data


def bm25(**settings):
    from implicit.nearest_neighbours import BM25Recommender

    return Implicit(BM25Recommender(K=20), **settings)


def logistic(**settings):
    from implicit.cpu.lmf import LogisticMatrixFactorization

    return Implicit(LogisticMatrixFactorization(factors=4), **settings)


def two_tower(**settings):
    need_module("torch")
    return TwoTower(factors=8, epochs=8, negatives=16, batch_size=256, **settings)


PERSONAL = {
    "knn": ItemKNN,
    "jaccard": lambda **settings: ItemKNN(similarity="jaccard", **settings),
    "user-knn": evalrs.models.UserKNN,
    "rp3beta": evalrs.models.RP3Beta,
    "ease": evalrs.models.EASE,
    "als": lambda **settings: ALS(factors=4, epochs=5, **settings),
    "bpr": lambda **settings: BPR(factors=8, **settings),
    "cbow": lambda **settings: CBOW(factors=8, **settings),
    "two-tower": two_tower,
    "bm25": bm25,
    "logistic": logistic,
}
ALL = {"random": Random, "popular": Popular, **PERSONAL}
each_model = pytest.mark.parametrize("make", ALL.values(), ids=ALL)


def tastes():
    """120 users in three groups. Each has heard 10 of the group's 20 items."""
    random = np.random.default_rng(0)
    pairs = [(u, u % 3 * 20 + i) for u in range(120) for i in random.choice(20, 10, replace=False)]
    return pd.DataFrame(pairs, columns=["user_id", "item_id"])


def frame(text, **columns):
    return pd.DataFrame(map(list, text.split()), columns=["user_id", "item_id"]).assign(**columns)


def trained(model, train):
    model.train(train, unknown_option=1)
    return model


def lists(model, users):
    found = model.predict(pd.DataFrame({"user_id": users}))
    assert found.index.tolist() == list(users)
    return [[item for item in row if not pd.isna(item) and item != -1] for row in found.to_numpy().tolist()]


@each_model
def test_a_list_holds_every_unheard_item_once_and_then_padding(make):
    train = tastes()
    found = trained(make(), train).predict(pd.DataFrame({"user_id": range(120)}))
    assert found.shape == (120, 100)
    for user, heard in train.groupby("user_id")["item_id"]:
        assert sorted(found.loc[user].iloc[:50]) == sorted(set(range(60)) - set(heard))
        assert (found.loc[user].iloc[50:] == -1).all()


@pytest.mark.parametrize("make", PERSONAL.values(), ids=PERSONAL)
def test_tastes_are_learnt_and_cold_users_get_popular_items(make):
    train = tastes()
    model = trained(make(k=5), train)
    assert np.mean(np.array(lists(model, range(120))) // 20 == np.arange(120)[:, None] % 3) > 0.8
    counts = train["item_id"].value_counts()
    popular = sorted(counts.index, key=lambda item: (-counts[item], item))[:5]
    assert lists(model, [999, 3, -5]) == [popular, *lists(model, [3]), popular]
    assert lists(model, [999]) == [popular]
    assert lists(model, []) == []


@each_model
def test_lists_depend_on_neither_threads_row_order_earlier_training_nor_pickling(make):
    train, model = tastes(), make(k=20)
    with threadpool_limits(1):
        expected = lists(trained(copy.deepcopy(model), train), range(120))
    model.train(train.head(300))
    with threadpool_limits(3):
        model.train(train.sample(frac=1, random_state=1))
        assert lists(pickle.loads(pickle.dumps(model)), range(120)) == expected


@pytest.mark.parametrize("name", ["random", "als", "bpr", "cbow", "two-tower", "logistic"])
def test_the_seed_matters(name):
    one, two = (lists(trained(ALL[name](seed=seed), tastes()), range(120)) for seed in (1, 2))
    assert one != two


@each_model
def test_text_ids_stay_text_and_a_disliked_item_counts_as_heard(make):
    train = pd.DataFrame(
        {
            "user_id": ["007", "007", "7", "7", "NA"],
            "item_id": ["01", "1", "1", "-1", "01"],
            "relevance": [1, 0, 1, 2, 0],
        }
    )
    found = lists(trained(make(), train), ["007", "7", "NA", "new"])
    assert list(map(sorted, found)) == [["-1"], ["01"], ["-1", "1"], ["-1", "01", "1"]]


@each_model
def test_one_row_is_enough(make):
    assert lists(trained(make(), frame("ax")), ["a", "b"]) == [[], ["x"]]


def test_an_item_called_minus_one_is_not_padding():
    model = trained(Popular(k=2), pd.DataFrame({"user_id": [1, 2], "item_id": [-1, 5]}))
    assert model.predict(pd.DataFrame({"user_id": [1, 2]})).to_numpy().tolist() == [[5, None], [-1, None]]


def test_popular_counts_listeners_not_plays():
    model = trained(Popular(), frame("ax ax ax ax by cy bz cz dz"))
    assert lists(model, ["new", "d"]) == [["z", "y", "x"], ["y", "x"]]


def test_strengths():
    history = History.of(
        frame("ax ax ay az bx by", weight=[2, 3, 0.5, 9, np.nan, -4], relevance=[1, 1, 1, 0, 1, 1])
    )
    np.testing.assert_allclose(history.liked.toarray(), [[1 + np.log(5), 1, 0], [1, 0, 0]], rtol=1e-6)
    assert (history.seen.nnz, history.liked.nnz) == (5, 3)


def test_knn_weighs_a_users_items_by_their_strengths():
    # x and y are alike to p and q in the same way, and a has played y more.
    train = frame("ax ay bx bp cy cq", weight=[1, 5, 1, 1, 1, 1])
    assert lists(trained(ItemKNN(), train), ["a"]) == [["q", "p"]]
    assert lists(trained(ItemKNN(), train.assign(weight=1)), ["a"]) == [["p", "q"]]


def test_random_is_uniform_and_a_users_list_does_not_depend_on_who_else_is_asked():
    model = trained(Random(k=1), tastes())
    found = lists(model, range(1000, 4000))
    counts = np.bincount(np.ravel(found), minlength=60)
    assert ((counts - 50) ** 2 / 50).sum() < 98.3  # the 99.9th percentile of chi-squared(59)
    assert lists(model, [1500]) == [found[500]]


@dataclass(kw_only=True, eq=False)
class Table(Baseline):
    table: np.ndarray

    def scores(self, users):
        self.largest_batch = max(len(users), getattr(self, "largest_batch", 0))
        return self.table[users]


@given(seed=st.integers(0, 999), items=st.integers(1, 300), k=st.integers(1, 12), levels=st.integers(1, 500))
def test_ranking_agrees_with_a_full_sort(seed, items, k, levels):
    random = np.random.default_rng(seed)
    heard = random.random((6, items)) < random.random((6, 1))
    heard[0] = heard[:, 0] = True
    table = random.integers(levels, size=heard.shape) - levels // 2
    model = trained(Table(table=table, k=k), pd.DataFrame(np.argwhere(heard), columns=["user_id", "item_id"]))
    listeners = heard.sum(axis=0)
    assert lists(model, range(6)) == [
        sorted(np.flatnonzero(~row), key=lambda item: (-scores[item], -listeners[item], item))[:k]
        for row, scores in zip(heard, table, strict=True)
    ]


def test_scores_are_asked_for_in_batches(monkeypatch):
    model = trained(Table(table=np.random.default_rng(0).random((120, 60))), tastes())
    expected = lists(copy.deepcopy(model), range(120))
    monkeypatch.setattr(baseline, "_SCORES_PER_BATCH", 7 * 60)
    assert lists(model, range(120)) == expected
    assert model.largest_batch == 7


def test_scores_that_cannot_be_ranked_are_refused():
    with pytest.raises(FloatingPointError, match="NaN"):
        lists(trained(Table(table=np.full((120, 60), np.nan)), tastes()), [1])
    with pytest.raises(InputError, match=r"shape \(1, 5\)"):
        lists(trained(Table(table=np.ones((120, 5))), tastes()), [1])


@pytest.mark.parametrize(
    "settings",
    [{"factors": 0}, {"factors": 2.5}, {"alpha": "high"}, {"alpha": np.nan}, {"k": True}, {"seed": -1}],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=f"ALS's {next(iter(settings))} is"):
        ALS(**settings)


def test_misuse_is_explained():
    with pytest.raises(InputError, match="not trained"):
        lists(Popular(), [1])
    with pytest.raises(InputError, match="no rows"):
        Popular().train(tastes().head(0))
    with pytest.raises(InputError, match="wraps a model object"):
        Implicit(type(bm25().unfitted))
    with pytest.raises(InputError, match="is fitted"):
        Implicit(trained(bm25(), tastes()).model)


@pytest.mark.slow
@pytest.mark.parametrize("model", [ALS(), ItemKNN()], ids=["als", "knn"])
def test_als_and_knn_beat_popular_on_real_data(model):
    data = golden_data()
    ours, floor = (evalrs.evaluate(each, data, verbose=False) for each in (model, Popular()))
    assert ours["HIT_RATE"] > floor["HIT_RATE"] + 0.2
    assert ours["MRR"] > 2 * floor["MRR"]
    assert not any(fold.faults for fold in ours.folds)


class Barring(evalrs.models.Baseline):
    """Item 1 is out of stock, even users may not have item 2, and it bars what a user has heard itself."""

    def scores(self, users):
        ids = self.history.items.values
        scores = np.where(self.history.seen[users].toarray() > 0, -np.inf, -ids.astype(float))
        scores[:, ids == 1] = -np.inf
        scores[np.ix_(self.history.users.values[users] % 2 == 0, ids == 2)] = -np.inf
        return scores


def test_a_barred_item_is_never_listed():
    liked = [(10, 3), (10, 9), (11, 1), (11, 4), (11, 9), (13, 1), (13, 2), (13, 9)]
    train = pd.DataFrame(
        [*((*pair, 1) for pair in liked), (12, 4, 0)], columns=["user_id", "item_id", "relevance"]
    )
    model = Barring(k=4)
    model.train(train)
    lists = model.predict(pd.DataFrame({"user_id": [10, 11, 12, 99]})).to_numpy().tolist()
    # 12 likes nothing and 99 is new, so both get the popular items, 9 first.
    assert lists == [[4, -1, -1, -1], [2, 3, -1, -1], [9, 3, -1, -1], [9, 2, 3, 4]]


@pytest.mark.parametrize("seed", range(5))
def test_a_list_is_the_unheard_and_unbarred_items_by_score(seed):
    random = np.random.default_rng(seed)
    table = np.where(random.random((20, 30)) < 0.7, -np.inf, random.random((20, 30)))
    train = pd.DataFrame({"user_id": np.arange(60) % 20, "item_id": np.arange(60) % 30})

    class Table(evalrs.models.Baseline):
        def scores(self, users):
            return table[users]

    model = Table(k=30)
    model.train(train)
    table_unseen = table.copy()
    table_unseen[train.user_id, train.item_id] = -np.inf
    for row, picks in zip(table_unseen, model.predict(train[["user_id"]][:20]).to_numpy(), strict=True):
        assert picks[picks >= 0].tolist() == np.argsort(-row)[: np.isfinite(row).sum()].tolist()


@pytest.mark.parametrize("kind", [Popular, ItemKNN, ALS, BPR])
def test_a_subclass_of_any_baseline_can_bar_an_item(kind):
    class InStock(kind):
        def scores(self, users):
            scores = super().scores(users)
            scores = scores if isinstance(scores, np.ndarray) else scores.toarray()
            scores[:, self.history.items.values == 1] = -np.inf
            return scores

    model = InStock(k=9)
    model.train(pd.DataFrame({"user_id": np.arange(30) % 10, "item_id": np.arange(30) % 7}))
    lists = model.predict(pd.DataFrame({"user_id": range(11)})).to_numpy()
    assert 1 not in lists and (lists >= 0).sum(axis=1).min() >= 3
