"""A wrapped model gives the lists that its own library gives on the same rows."""

import numpy as np
import pandas as pd
import pytest

import evalrs
from evalrs.errors import InputError
from evalrs.models import EASE, LensKit, RecTools, rectools_model
from tests.models.support import asked, picks
from tests.models.test_baselines import lists, tastes, trained
from tests.support import need_module

pytestmark = pytest.mark.peers


@pytest.fixture(autouse=True)
def libraries(monkeypatch):
    need_module("rectools")
    need_module("lenskit")
    monkeypatch.setenv("TORCH_COMPILE_DISABLE", "1")  # FlexMF would spend a minute on it
    monkeypatch.setenv("LK_NUM_THREADS", "1")
    monkeypatch.setenv("LK_NUM_BACKEND_THREADS", "1")
    monkeypatch.setattr(rectools_model, "_CELLS_PER_CALL", 500)


def rectools(name, seed=None):
    from implicit.als import AlternatingLeastSquares
    from implicit.bpr import BayesianPersonalizedRanking
    from implicit.nearest_neighbours import BM25Recommender
    from rectools import models

    settings = {"factors": 4, "iterations": 5, "random_state": seed}
    return {
        "ease": lambda: models.EASEModel(regularization=20),
        "svd": lambda: models.PureSVDModel(factors=4),
        "knn": lambda: models.ImplicitItemKNNWrapperModel(BM25Recommender(K=20)),
        "als": lambda: models.ImplicitALSWrapperModel(AlternatingLeastSquares(**settings)),
        "bpr": lambda: models.ImplicitBPRWrapperModel(BayesianPersonalizedRanking(**settings, num_threads=1)),
        "lightest lately": lambda: models.PopularModel("sum_weight", pd.Timedelta(days=20), inverse=True),
    }[name]()


def lenskit(name):
    from lenskit import als, flexmf, knn

    return {
        "als": lambda: als.ImplicitMFScorer(embedding_size=4, epochs=3),
        "ratings": lambda: als.BiasedMFScorer(embedding_size=4, epochs=3),
        "knn": lambda: knn.ItemKNNScorer(feedback="implicit"),
        "flexmf": lambda: flexmf.FlexMFImplicitScorer(embedding_size=4, epochs=30, learning_rate=0.1),
    }[name]()


@pytest.fixture
def train():
    """Shuffled, with ids that are no codes, weights, and a row an hour."""
    rows = tastes().sample(frac=1, random_state=0, ignore_index=True) * 7 + 100
    weights = np.random.default_rng(0).uniform(1, 5, len(rows))
    return rows.assign(weight=weights, timestamp=1_700_000_000 + 3600 * rows.index)


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("name", ["ease", "knn", "als", "bpr", "lightest lately"])
def test_rectools_gives_its_own_lists(train, name, repeats):
    from rectools.dataset import Dataset

    dataset = Dataset.construct(train.assign(datetime=pd.to_datetime(train["timestamp"], unit="s")))
    users = np.unique(train["user_id"])
    own = rectools(name, seed=3).fit(dataset).recommend(users, dataset, 5, filter_viewed=not repeats)
    model = trained(RecTools(rectools(name), k=5, seed=3, repeats=repeats), train)
    assert lists(model, users) == own.groupby("user_id")["item_id"].agg(list).tolist()
    assert model.model.is_fitted and not model.unfitted.is_fitted


@pytest.mark.parametrize("name", ["als", "ratings", "knn", "flexmf"])
def test_lenskit_gives_its_own_lists(train, name):
    from lenskit import recommend, score, topn_pipeline
    from lenskit.data import from_interactions_df
    from lenskit.training import TrainingOptions

    pipeline, users = topn_pipeline(lenskit(name)), np.unique(train["user_id"]).tolist()
    pipeline.train(from_interactions_df(train.rename(columns={"weight": "rating"})), TrainingOptions(rng=3))
    for user, found in zip(
        users, lists(trained(LensKit(lenskit(name), k=5, seed=3), train), users), strict=True
    ):
        expected = recommend(pipeline, user, 5).scores()  # by score, since each breaks ties its own way
        np.testing.assert_allclose(score(pipeline, user, found).scores(), expected, 1e-4)


def test_rectools_learns_our_ease_and_ranks_by_its_transpose():
    theirs = trained(RecTools(rectools("ease"), k=5, repeats=True), tastes())
    ours, order = (
        trained(EASE(regularization=20), tastes()),
        np.argsort(theirs.dataset.item_id_map.external_ids),
    )
    liked, weights = ours.history.liked, theirs.model.weight[np.ix_(order, order)]
    np.testing.assert_allclose(ours.scores(np.arange(120)), liked @ weights, atol=1e-5)
    assert lists(theirs, range(120)) == np.argsort(-liked @ weights.T)[:, :5].tolist()


WRAPPED = {
    "rectools ease": lambda **settings: RecTools(rectools("ease"), **settings),
    "rectools knn": lambda **settings: RecTools(rectools("knn"), **settings),
    "rectools svd": lambda **settings: RecTools(rectools("svd"), **settings),
    "rectools als": lambda **settings: RecTools(rectools("als"), **settings),
    "lenskit knn": lambda **settings: LensKit(lenskit("knn"), **settings),
    "lenskit als": lambda **settings: LensKit(lenskit("als"), **settings),
    "lenskit flexmf": lambda **settings: LensKit(lenskit("flexmf"), **settings),
}


@pytest.mark.parametrize("name", WRAPPED)
def test_a_query_is_answered_from_its_items_and_candidates(name):
    model = trained(WRAPPED[name](k=3), tastes())
    shown = [[41, 42, 43, 44], [1, 2, 3, 4], [21, 22, 23, 24, 999]]
    assert (np.array(picks(model, asked(shown))) // 20 == [[2], [0], [1]]).all()
    (found,) = picks(model, asked(shown[:1]).assign(candidates=[[5, 50, 999]]))
    assert found == [50, 5, 999]


@pytest.mark.parametrize("name", ["rectools ease", "rectools knn", "lenskit knn"])
def test_showing_a_users_items_gives_that_users_list(name):
    model, own = trained(WRAPPED[name](k=3), tastes()), tastes().groupby("user_id")["item_id"].agg(list)[::-1]
    by_user = pd.DataFrame({"user_id": own.index, "candidates": [range(60)] * len(own)})
    assert picks(model, asked(own.tolist())) == picks(model, by_user)


@pytest.mark.parametrize("name", WRAPPED)
def test_text_ids_repeated_rows_dislikes_and_cold_users(name):
    rows = pd.concat([tastes(), tastes().head(30)]).assign(relevance=1)
    dislikes = [(0, 99, 0), (500, 98, 0), (0, min(set(range(20)) - set(rows.head(10)["item_id"])), 0)]
    rows = pd.concat([rows, pd.DataFrame(dislikes, columns=rows.columns)], ignore_index=True)
    rows[["user_id", "item_id"]] = rows[["user_id", "item_id"]].astype(str)
    model, popular = trained(WRAPPED[name](k=5), rows), trained(evalrs.models.Popular(k=5), rows)
    (found,) = lists(model, ["0"])
    assert len(found) == 5 and set(found) <= set(map(str, range(20))) - set(
        rows["item_id"][rows["user_id"] == "0"]
    )
    assert lists(model, ["500", "new"]) == lists(popular, ["500", "new"])
    assert picks(model, asked([["98"]])) == lists(popular, ["new"])


@pytest.mark.parametrize("name", ["rectools als", "lenskit als"])
def test_the_contract_holds_and_the_seed_reaches_the_model(name):
    contract = type("Contract", (evalrs.ModelContract,), {"make_model": lambda self: WRAPPED[name]()})
    for test in (it for it in dir(contract) if it.startswith("test_")):
        getattr(contract(), test)()
    first, again, other = (lists(trained(WRAPPED[name](seed=seed), tastes()), [0, 1]) for seed in (1, 1, 2))
    assert first == again != other


def test_what_cannot_be_wrapped_is_refused():
    from lenskit import topn_pipeline
    from rectools.models import ImplicitALSWrapperModel

    fitted = trained(WRAPPED["rectools als"](), tastes()).model
    for wrapped in (fitted, ImplicitALSWrapperModel(fitted.model)):
        with pytest.raises(InputError, match="may have seen the targets"):
            RecTools(wrapped)
    with pytest.raises(InputError, match="a model object"):
        RecTools(type(fitted))
    with pytest.raises(InputError, match="pass the scorer"):
        LensKit(topn_pipeline(lenskit("knn")))


def test_a_trained_scorer_forgets(train):
    used = trained(WRAPPED["lenskit als"](), train).model
    assert lists(trained(LensKit(used), tastes()), [0]) == lists(
        trained(WRAPPED["lenskit als"](), tastes()), [0]
    )


@pytest.mark.parametrize(("column", "expected"), [("weight", 51), ("relevance", 1)])
def test_lenskit_gets_the_sum_of_a_pairs_plays_but_its_last_rating(column, expected):
    from lenskit.basic import BiasScorer

    rows = pd.DataFrame({"user_id": 1, "item_id": 7, column: [1, 50], "timestamp": [2000, 1000]})
    assert trained(LensKit(BiasScorer()), rows).model.model_.global_bias == expected
