"""Content, against scikit-learn and hand calculation, and in each kind of run."""

import pickle

import numpy as np
import pandas as pd
import pytest

import evalrs
from evalrs.errors import InputError, ModelError
from evalrs.models import Content
from evalrs.runs.command import find_model, with_params
from tests.models.support import asked, picks
from tests.models.test_baselines import frame, lists, tastes, trained
from tests.support import need_module

FILMS = pd.DataFrame(
    {
        "item_id": list("abcdef"),
        "title": [
            "The Long War",
            "War and more war",
            "A Long Laugh",
            None,
            "The Last Laugh",
            "Peace at last",
        ],
        "genres": ["Drama|War", "War", "Comedy", "Comedy|Drama", "Comedy", "Drama|War"],
    }
)
COLD = [group * 20 + place for group in range(3) for place in (0, 1)]


def content(train, items=None, vectors=None, **settings):
    return trained(Content(data=evalrs.Dataset.read(train, items=items, vectors=vectors), **settings), train)


def cold_data():
    """Each user likes one of three shelves, and each shelf has two items with no train rows."""
    events = tastes()
    is_cold = events["item_id"].isin(COLD)
    items = pd.DataFrame({"item_id": range(60), "shelf": np.repeat(["x", "y", "z"], 20)})
    return evalrs.Dataset.read(events[~is_cold], test=events[is_cold], items=items, candidates=COLD)


@pytest.mark.parametrize("idf", [True, False])
def test_scores_are_scikit_learns_cosines(idf):
    need_module("sklearn")
    from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
    from sklearn.metrics.pairwise import cosine_similarity
    from sklearn.preprocessing import normalize

    blocks = []
    for name in ("title", "genres"):
        counts = CountVectorizer().fit_transform(FILMS[name].fillna("")).toarray()
        weights = TfidfTransformer().fit(counts).idf_ if idf else 1
        blocks.append(normalize(counts) * weights)
    features = normalize(np.hstack(blocks))
    profiles = [(1 + np.log(2)) * features[0] + features[2], features[3]]
    model = content(frame("ua ua uc vd"), FILMS, idf=idf)
    np.testing.assert_allclose(model.scores(np.arange(2)), cosine_similarity(profiles, features), atol=1e-6)


def test_shown_items_replace_the_users_and_may_be_new_themselves():
    model = content(frame("ua vc vb wc"), FILMS, columns="genres", idf=False)
    # To Drama|War, f has the cosine 1, b 0.71 and d 0.5. To Comedy, c has 1 and d 0.71.
    queries = asked([[], ["e"], []], ["u", "u", "nobody"], repeats=False)
    assert picks(model, queries) == [list("fbdce"), list("cdbf"), list("cabdef")]
    queries["candidates"] = [["z", "d", "e", "f"]] * 3
    assert picks(model, queries) == [list("fdez"), list("dfz"), list("defz")]


def test_rows_of_no_relevance_are_not_in_the_profile():
    model = content(frame("ua uc", relevance=[0, 1]), FILMS, columns=["genres"])
    assert lists(model, ["u"]) == [list("edbf")]


def test_vectors_are_used_unless_columns_are_named_and_an_item_without_one_goes_last():
    vectors = pd.DataFrame({"item_id": list("abcde"), "x": [1.0, -1, 30, 1, 0], "y": [0.0, 0, 30, 0.1, 1]})
    train = frame("ua vf")
    model = content(train, FILMS, vectors)
    assert model.choices_ == {"content": "vectors"}
    assert lists(model, ["u", "v"]) == [list("dcebf"), list("abcde")]
    assert lists(content(train, FILMS, vectors, columns=["genres"]), ["u"]) == [list("fbdce")]


def test_near_numbers_are_alike_whatever_the_outliers():
    prices = [*np.arange(1, 99) + 0.5, 1e12, np.nan]
    items = pd.DataFrame({"item_id": range(100), "price": prices})
    found = lists(content(pd.DataFrame({"user_id": [1], "item_id": [50]}), items), [1])[0]
    assert all(abs(item - 50) <= 5 for item in found[:6])
    assert found[-1] == 99


def test_ids_codes_and_constants_are_left_out_unless_named():
    items = FILMS.assign(
        imdbId=[1, 2, 3, 4, 5, 5],
        maker_id=[1, 1, 2, 2, 3, 3],
        barcode=range(100, 106),
        url=[f"films/{name}" for name in "abcdef"],
        medium="film",
        year=[1990, 1990, 2001, 2005, 2005, 2020],
        paid=[True, False] * 3,
        cast=["Ann Lee|Bo Ek", "Bo Ek|Cy Ho", "Di Wu|Ed Li", "Cy Ho|Di Wu", "Ann Lee", "Ed Li|Bo Ek"],
        plot=["a war", "two wars", "a joke", "no joke", "one more joke", "no war"],
    )
    kinds = content(frame("ua"), items).choices_["columns"]
    assert kinds.pop("paid") != "text"
    assert kinds == {
        "title": "text",
        "genres": "categories",
        "year": "numbers",
        "cast": "categories",
        "plot": "text",
    }
    named = content(frame("ua"), items, columns=["maker_id", "imdbId"])
    assert named.choices_["columns"] == {"maker_id": "categories", "imdbid": "categories"}


def test_cells_that_are_lists_are_read_as_bars_are():
    as_lists = FILMS.assign(genres=FILMS["genres"].str.split("|"))
    assert lists(content(frame("ua"), as_lists), ["u"]) == lists(content(frame("ua"), FILMS), ["u"])


def test_other_events_change_nothing():
    train = frame("ua vc")
    more = frame("ua vc ue ve wz")
    model = trained(Content(data=evalrs.Dataset.read(more, items=FILMS)), train)
    assert lists(model, ["u", "v", "w"]) == lists(content(train, FILMS), ["u", "v", "w"])


@pytest.mark.parametrize(
    ("items", "settings", "message"),
    [
        (None, {}, "has neither"),
        (FILMS, {"columns": ["genre"]}, "no column 'genre'.* title, genres"),
        (FILMS, {"columns": []}, "Give a list of names"),
        (FILMS, {"columns": 3}, "Give a list of names"),
        (FILMS[["item_id"]].assign(code=range(6)), {}, "only ids, codes and constants: code"),
        (FILMS.assign(title=[None, *"bcdef"]), {"columns": "title"}, "no item of the train rows, such as a"),
    ],
)
def test_bad_input_names_the_fix(items, settings, message):
    with pytest.raises(InputError, match=message):
        content(frame("ua"), items, **settings)


def test_outside_a_run_it_needs_the_data():
    with pytest.raises(InputError, match=r"Content\(data=data\)"):
        Content().train(frame("ua"))
    with pytest.raises(InputError, match="Give a Dataset"):
        Content(data=FILMS)


def test_a_run_does_not_lend_its_items_to_the_next():
    evalrs.evaluate(Content(), cold_data(), verbose=False)
    with pytest.raises(ModelError, match="has neither"):
        evalrs.evaluate(Content(), evalrs.Dataset.read(tastes()), verbose=False)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["object", "name", "tuned", "processes"])
def test_a_run_hands_it_the_items_and_it_finds_the_cold_ones(how):
    data = cold_data()
    model = Content()
    if how == "name":
        model = with_params(find_model("content"), {"columns": ["shelf"]})(data)
    if how == "tuned":
        need_module("optuna")
        model = evalrs.Tuned(Content, Content.search_space, trials=2)
    executor = "processes" if how == "processes" else None
    result = evalrs.evaluate(model, data, tests=["recall@2"], executor=executor, verbose=False)
    assert result["recall@2"] == 1


def test_a_model_that_a_run_trained_needs_its_data_no_more():
    result = evalrs.evaluate(Content(k=2), cold_data(), keep_models=True, verbose=False)
    model = pickle.loads(pickle.dumps(result.trained_models[0]))
    assert picks(model, asked([[]], [1]).assign(candidates=[COLD])) == [[20, 21]]
