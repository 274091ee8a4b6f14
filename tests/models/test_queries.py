"""What every baseline does with queries: shown items, repeats and candidates."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

import evalrs
from evalrs import models, splits
from evalrs.errors import InputError
from evalrs.models import baseline
from tests.models.support import asked, picks, sasrec
from tests.models.test_baselines import ALL, PERSONAL, Barring, Table, frame, tastes, trained


class TwoSteps(models.Baseline):
    def scores(self, users):
        return (self.history.liked[users] @ self.history.liked.T @ self.history.liked).toarray()


class Wrapped:
    """Has only what `Implicit` asks for."""

    def fit(self, liked, show_progress):
        self.inner = ALL["als"]()
        self.inner.train(pd.DataFrame(np.transpose(liked.nonzero()), columns=["user_id", "item_id"]))

    def recommend(self, *arguments, **options):
        return self.inner.model.recommend(*arguments, **options)


LEARNERS = PERSONAL | {
    "own": TwoSteps,
    "wrapped": lambda **settings: models.Implicit(Wrapped(), **settings),
    "markov": models.Markov,
    "rules": models.SequentialRules,
    "vsknn": models.VSKNN,
    "sasrec": sasrec,
    "tifuknn": lambda **settings: models.TIFUKNN(neighbours=10, **settings),
    "cooccurrence": models.Cooccurrence,
}
EVERY = ALL | LEARNERS | {"frequent": models.Frequent}
NEW = [name for name in EVERY if name not in (*ALL, "own", "wrapped")]


@pytest.fixture(scope="module", params=EVERY)
def model(request):
    return trained(EVERY[request.param](k=70), tastes())


def random_queries(seed, **attrs):
    """Users from 120 and items from 60 are not in the train rows."""
    random = np.random.default_rng(seed)
    shown = [random.integers(64, size=random.integers(4)).tolist() for _ in range(40)]
    return asked(shown, random.integers(160, size=40), **attrs)


@pytest.mark.slow
@pytest.mark.parametrize(("repeats", "shown_repeats"), [(True, True), (True, False), (False, False)])
def test_a_list_holds_all_that_can_be_a_target(model, repeats, shown_repeats):
    queries = random_queries(1, repeats=repeats, shown_repeats=shown_repeats)
    heard = tastes().groupby("user_id")["item_id"].agg(set)
    for user, shown, found in zip(queries["user_id"], queries["items"], picks(model, queries), strict=True):
        barred = (set() if repeats else heard.get(user, set())) | set([] if shown_repeats else shown)
        assert sorted(found) == sorted(set(range(60)) - barred)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("k", [3, 70])
def test_candidates_keep_their_order_in_the_full_list_and_unknown_ones_go_last(model, shared, k, monkeypatch):
    queries, random = random_queries(2, repeats=False), np.random.default_rng(3)
    whole = picks(model, queries)
    pools = [
        [2**40, *random.integers(64, size=size).tolist()][:size] for size in random.integers(30, size=40)
    ]
    queries["candidates"] = pools = [max(pools, key=len)] * 40 if shared else pools
    monkeypatch.setattr(model, "k", k)
    for found, full, pool, shown in zip(picks(model, queries), whole, pools, queries["items"], strict=True):
        expected = [it for it in full if it in pool] + sorted({it for it in pool if it >= 60} - set(shown))
        if isinstance(model, models.Random):
            assert len(set(found) & set(expected)) == len(found) == len(expected[:k])
        else:
            assert found == expected[:k]


def test_a_list_depends_on_neither_threads_batches_pickling_nor_who_else_is_asked(model, monkeypatch):
    queries = random_queries(4, repeats=True)
    with threadpool_limits(1):
        expected = [row[:10] for row in picks(model, queries)]
    monkeypatch.setattr(baseline, "_USERS_PER_BATCH", 7)
    assert [row[:10] for row in picks(pickle.loads(pickle.dumps(model)), queries[::-2])] == expected[::-2]
    assert picks(model, queries[:0]) == []


def test_with_nothing_known_shown_the_users_rows_answer_and_then_popularity(model):
    users = [3, 4, 500]
    queries = asked([[], [999], [999]], users, repeats=False).assign(query_id=users)
    plain = [row[:5] for row in picks(model, pd.DataFrame({"user_id": users}))]
    assert [row[:5] for row in picks(model, queries)] == plain
    popular = picks(trained(models.Popular(k=5), tastes()), queries)
    assert isinstance(model, models.Random) or plain[2] == popular[2]


def test_the_setting_lists_repeats_unless_the_frame_says_otherwise(model, monkeypatch):
    users = pd.DataFrame({"user_id": [3]})
    assert len(picks(model, users)[0]) == 50
    monkeypatch.setattr(model, "repeats", True)
    assert len(picks(model, users)[0]) == 60
    assert len(picks(model, asked([[]], [3], repeats=False))[0]) == 50


def test_what_is_shown_decides_and_not_who_asks(model):
    if isinstance(model, models.Random | models.Popular | models.Frequent):
        return
    users = None if isinstance(model, models.TIFUKNN) else [1] * 30
    shown = [[group * 20 + (at + step) % 20 for step in range(4)] for group in range(3) for at in range(10)]
    found = np.array([row[:5] for row in picks(model, asked(shown, users, repeats=True))])
    assert np.mean(found // 20 == np.arange(30)[:, None] // 10) > 0.8


@pytest.mark.parametrize("name", EVERY)
def test_text_ids_and_disliked_items(name):
    model = trained(EVERY[name](), frame("ax ay by bz cx", relevance=[1, 0, 1, 1, 0]))
    queries = asked([["z"], ["new"], []], ["a", None, "c"], repeats=False).assign(query_id=["p", "q", "r"])
    assert list(map(sorted, picks(model, queries))) == [[], ["x", "y", "z"], ["y", "z"]]
    queries["candidates"] = [["new", "y"], ["w", "new", "y"], []]
    assert picks(model, queries) == [["new"], ["y", "w"], []]


@pytest.mark.parametrize("name", NEW)
@pytest.mark.parametrize("relevance", [0, 1])
def test_one_row_is_enough(name, relevance):
    model = trained(EVERY[name](), frame("ax", relevance=relevance, session_id=1))
    assert picks(model, asked([["x"], [], []], ["a", "a", "b"], repeats=True)) == [["x"]] * 3


def test_a_subclass_is_folded_in_through_the_nearest_users():
    table = np.array([[0, 0, 10, 0], [0, 0, 0, 11], [0, 0, 0, 99.0]])
    model = trained(Table(table=table), frame("aw bw bx cy cz"))
    # To [w], a has the cosine 1 and b 0.71, so y has 10 and z 7.8. To [x], only b is near.
    assert picks(model, asked([["w"], ["x"]])) == [["y", "z", "x"], ["z", "w", "y"]]


def test_a_barred_item_is_never_listed_for_a_query():
    pairs = [(10, 3), (10, 9), (11, 1), (11, 4), (11, 9), (13, 1), (13, 2), (13, 9)]
    model = trained(Barring(), pd.DataFrame(pairs, columns=["user_id", "item_id"]))
    queries = asked([[4], [3], [3]], [10, 11, 99], repeats=True)
    # 10 stands in for the last two, whom its own bars on 2 and 3 do not bind. All have heard 9.
    assert list(map(sorted, picks(model, queries))) == [[4], [2, 3], [2, 3, 4, 9]]
    assert picks(model, queries.assign(candidates=[[1, 2]] * 3)) == [[], [2], [2]]


@pytest.mark.parametrize("low", [0, -2])
def test_sparse_scores_rank_as_dense_ones(low):
    random = np.random.default_rng(5)
    table = random.integers(low, 4, size=(120, 60)) * (random.random((120, 60)) < 0.3)
    table = np.where(table == -2, -np.inf, table)
    dense, sparse = (trained(Table(table=it, k=12), tastes()) for it in (table, csr_matrix(table)))
    queries = random_queries(6)
    assert picks(sparse, queries) == picks(dense, queries)


def test_als_folds_in_by_least_squares():
    model = trained(ALL["als"](k=60), tastes())
    items, shown = model.model.item_factors.astype(float), [3, 25, 25]
    liked = np.isin(np.arange(60), shown)
    confidence = np.where(liked, model.alpha * (1 + np.log(np.bincount(shown, minlength=60).clip(1))), 1)
    gram = items.T * confidence @ items + model.regularization * np.eye(4)
    scores = items @ np.linalg.solve(gram, items.T @ (confidence * liked))
    found = picks(model, asked([shown], repeats=True))[0]
    np.testing.assert_allclose(scores[found], -np.sort(-scores), atol=1e-5)


@pytest.mark.parametrize("name", ["knn", "jaccard", "rp3beta", "ease", "bm25", "cbow", "two-tower"])
def test_showing_a_users_items_gives_that_users_list(name):
    model, own = trained(ALL[name](k=3), tastes()), tastes().groupby("user_id")["item_id"].agg(list)
    same = np.equal(picks(model, asked(own.tolist())), picks(model, pd.DataFrame({"user_id": own.index})))
    assert same.mean() > 0.98  # implicit breaks ties its own way


def test_repeats_is_true_or_false():
    with pytest.raises(InputError, match="Popular's repeats is 'yes'"):
        models.Popular(repeats="yes")


@pytest.mark.slow
@pytest.mark.parametrize("name", NEW)
def test_the_contract_holds(name):
    own = {
        "frequent": splits.NextBasket,
        "tifuknn": splits.CompleteBasket,
        "cooccurrence": splits.SimilarItems,
    }

    class Contract(evalrs.ModelContract):
        def make_model(self):
            return EVERY[name](k=10, **({"epochs": 1} if name == "sasrec" else {}))

        def make_split(self):
            return own.get(name, splits.NextItem)()

    for test in (it for it in dir(Contract) if it.startswith("test_")):
        getattr(Contract(), test)()


def test_the_contract_asks_a_splits_queries():
    class ByPlace(models.Markov):
        def predict(self, queries):
            assert queries["items"].map(len).min() > 0
            return super().predict(queries).set_axis(np.sort(queries["query_id"]))

    hooks = {"make_model": lambda self: ByPlace(k=5), "make_split": lambda self: splits.NextItem()}
    with pytest.raises(AssertionError, match="follow the order"):
        type("Contract", (evalrs.ModelContract,), hooks)().test_a_list_does_not_depend_on_who_else_is_asked()
