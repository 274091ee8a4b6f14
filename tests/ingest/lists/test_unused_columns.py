"""A column that could change the answer is used or named."""

import warnings
from math import log2

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalrs.data.codes import Ids
from evalrs.errors import InputError
from evalrs.ingest.lists.answers import align
from evalrs.lists.faults import describe_faults
from evalrs.runs.scoring import ScoreWarning, score
from tests.support.saved_lists import FILE_FORMS, written
from tests.support.tables import saved, use_small_blocks

pytestmark = pytest.mark.filterwarnings("error::evalrs.runs.scoring.ScoreWarning")
SHOWN = pd.DataFrame({"user_id": [1, 1, 2, 2], "item_id": [41, 42, 43, 44]})
LISTS = {1: [41, 42], 2: [43, 44]}
TRUTH = {1: [11], 2: [12]}
forms = pytest.mark.parametrize("form", FILE_FORMS)


def mrr(truth, lists, **options):
    return score(truth, lists, "MRR", **options)["MRR"].value


@forms
@pytest.mark.parametrize(
    ("name", "no", "yes"),
    [("clicked", 0, 1), ("is_click", False, True), ("Clicked", "no", "yes"), ("relevant", "0.0", "1e+00")],
)
def test_clicked_and_its_like_are_relevance(name, no, yes, form, tmp_path):
    truth = written(SHOWN.assign(**{name: [no, yes, yes, no]}), form, tmp_path)
    assert mrr(truth, LISTS) == 0.75
    assert mrr(truth, LISTS, columns={"relevance": None}) == 1


@forms
@pytest.mark.parametrize(
    "flags",
    [[0, 1, 1, 0], [False, True, True, False], list("ftTF"), [None, 1, 1, None], [None, "yes", "yes", "no"]],
)
def test_a_flag_of_an_unknown_name_counts_only_if_named(flags, form, tmp_path):
    truth = written(SHOWN.assign(kept=flags), form, tmp_path)
    assert mrr(truth, LISTS) == 1
    assert mrr(truth, LISTS, columns={"relevance": "kept"}) == 0.75


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"clicked": [0, 1, 1, 0], "bought": [0, 1, 0, 0]}, "could each say"),
        ({"clicked": [0, 1, 1, 0], "label": 1}, "could each say"),
        ({"clicked": 0}, "has no target"),
        ({"clicks": [0, 3, 1, 0]}, "holds 0"),
        ({"score": [0.1, 2, 1, 0.5]}, "or be a model's"),
    ],
)
def test_a_column_in_doubt_is_refused(columns, words):
    with pytest.raises(InputError, match=words):
        mrr(SHOWN.assign(**columns), LISTS)
    assert mrr(SHOWN.assign(**columns), LISTS, columns={"relevance": None}) == 1


@pytest.mark.parametrize("name", ["liked", "like", "watched", "purchased", "ordered", "positive", "score"])
def test_any_outcome_is_the_relevance(name):
    assert mrr(SHOWN.assign(**{name: [0, 1, 1, 0]}), LISTS) == 0.75


def test_a_gap_in_an_outcome_is_a_no():
    assert mrr(SHOWN.assign(clicked=[None, 1, 1, None]), LISTS) == 0.75


def test_a_blank_is_no_only_among_flags(tmp_path):
    named = {"relevance": "clicked"}
    late = "user_id,item_id,clicked\n" + "1,41,\n" * 200 + "1,42,yes\n"
    assert mrr(saved(tmp_path, late), LISTS, columns=named) == 1 / 2
    listed = pd.DataFrame({"user_id": [1], "items": [[41, 42]], "clicked": [[None, 1]]})
    assert mrr(listed, LISTS, columns=named) == 1 / 2
    with pytest.raises(InputError, match="row 1: 'clicked' is empty"):
        mrr(SHOWN.assign(clicked=[None, 1, 3, 0]), LISTS, columns=named)


def test_ordinary_columns_raise_no_alarm():
    truth = SHOWN.assign(timestamp=0, plays=1, fold=0, title=list("abcd"), purchased="2024-01-02", n=range(4))
    assert mrr(truth, LISTS) == 1


def test_columns_of_extension_types_are_passed_over(tmp_path):
    month = pd.Period("2024-01")
    SHOWN.assign(relevance=[0, 1, 1, 0], month=month).to_parquet(tmp_path / "truth.parquet")
    SHOWN.assign(score=[2, 1, 2, 1], month=month).iloc[[0, 2, 1, 3]].to_parquet(tmp_path / "lists.parquet")
    assert mrr(tmp_path / "truth.parquet", tmp_path / "lists.parquet") == 0.75


def test_a_flag_is_judged_by_all_rows_of_all_files(tmp_path, monkeypatch):
    use_small_blocks(monkeypatch, 4096)
    many = "user_id,item_id,clicked\n" + "1,42,1\n" * 1500
    assert mrr(saved(tmp_path, many + "1,41,0\n"), LISTS) == 1 / 2
    saved(tmp_path, many, "truth/a.csv")
    saved(tmp_path, "user_id,item_id,clicked\n1,41,0\n", "truth/b.csv")
    assert mrr(tmp_path / "truth", LISTS) == 1 / 2
    assert mrr(saved(tmp_path, many.replace("clicked", "n") + "1,41,0\n" * 900 + "1,41,2\n"), LISTS) == 1


def test_a_truth_of_several_folds_is_refused(tmp_path):
    for fold in (0, 1):
        saved(tmp_path, SHOWN[fold::2].to_csv(index=False), f"fold={fold}/part.csv")
    for truth in (SHOWN.assign(fold=[0, 1, 0, 1]), tmp_path):
        with pytest.raises(InputError, match="several values of 'fold'"):
            mrr(truth, LISTS)
        assert mrr(truth, LISTS, columns={"fold": None}) == 1


def two_models(name, number="rank", second=(9, 7, 9, 7)):
    rows = pd.DataFrame({"user_id": [1, 1, 2, 2] * 2, "item_id": [11, 18, 12, 18, *second]})
    numbers = [1, 2] * 4 if number == "rank" else [0.9, 0.8] * 2 + [0.95, 0.7] * 2
    return rows.assign(**{number: numbers, name: list("AAAABBBB")})


@forms
@pytest.mark.parametrize("name", ["Algorithm", "fold", "whatever"])
@pytest.mark.parametrize("number", ["rank", "score"])
def test_two_runs_in_one_table_are_refused_by_name(name, number, form, tmp_path):
    rows = two_models(name, number, (18, 7, 18, 7)).assign(made="today")
    for lists in (rows, rows.sort_values(["user_id", number], ascending=number == "rank")):
        with pytest.raises(InputError, match=rf"told apart by '{name}' \('[AB]' and '[AB]'\)"):
            mrr(TRUTH, written(lists, form, tmp_path))


@pytest.mark.parametrize(
    ("lists", "name"),
    [
        (two_models("model").assign(score=-np.arange(8) / 8), "'model'"),
        (two_models("model").query("rank == 1"), "'model'"),
        (pd.concat([two_models("a").assign(b=0), two_models("a").assign(b=1, item_id=5)]), "'a' and 'b'"),
        (pd.DataFrame({"user_id": 1, "which": ["a", "b"], "0": [11, 9], "1": [9, 11]}), "'which'"),
        (pd.DataFrame({"user_id": 1, "which": ["a", "b"], "items": [[11, 9], [9, 11]]}), "'which'"),
        (pd.DataFrame({"user_id": 1, "seed": [1, 2], "item_id": [11, 9]}), "'seed'"),
    ],
)
def test_other_shapes_of_two_runs(lists, name):
    with pytest.raises(InputError, match=f"told apart by {name}"):
        mrr(TRUTH, lists)


@pytest.mark.parametrize("number", ["rank", "score"])
@pytest.mark.parametrize(("path", "name"), [("model={}/part-0.csv", "'model'"), ("{}.csv", "their file")])
def test_a_folder_of_two_runs(path, name, number, tmp_path):
    for model, rows in two_models("model", number, (18, 7, 18, 7)).groupby("model"):
        saved(tmp_path, rows.drop(columns="model").to_csv(index=False), path.format(model))
    with pytest.raises(InputError, match=f"told apart by {name}"):
        mrr(TRUTH, tmp_path)


def test_a_folder_of_two_trec_runs(tmp_path):
    saved(tmp_path, "1 Q0 11 1 0.5 a\n", "a.run")
    saved(tmp_path, "1 Q0 12 1 0.7 b\n", "b.run")
    with pytest.raises(InputError, match="told apart by 'run'"):
        mrr(TRUTH, tmp_path)


def test_one_list_may_blend_two_models():
    assert mrr(TRUTH, two_models("model").assign(rank=[1, 2, 1, 2, 3, 4, 3, 4])) == 1


@pytest.mark.slow
@forms
@pytest.mark.parametrize("name", ["model", "fold", "exp", "run_date"])
@pytest.mark.parametrize("scores", [[0.9, 0.8] * 2 + [0.95, 0.7] * 2, [2, 1] * 4])
def test_pairs_that_are_scored_once_may_be_two_runs(name, scores, form, tmp_path):
    rows = two_models(name, "score").assign(score=scores)
    for lists in (rows, rows.sort_values("user_id")):
        with pytest.raises(InputError, match=f"differ in '{name}'"):
            mrr(TRUTH, written(lists, form, tmp_path))
        assert mrr(TRUTH, written(lists, form, tmp_path), columns={"model": None}) == 1 / 2


def test_uneven_columns_beside_scores_raise_no_alarm():
    random = np.random.default_rng(0)
    lists = pd.DataFrame({"user_id": np.arange(600) // 6, "item_id": np.arange(600) % 6})
    lists = lists.assign(score=-lists.item_id, genre=random.integers(0, 2, 600), day="monday")
    for rows in (lists, lists.sample(frac=1, random_state=0)):
        assert mrr({user: [1] for user in range(100)}, rows) == 1 / 2


@pytest.mark.parametrize("genres", [["ab", "a", "b"], ["ab", "a", "a"], ["ab", "ab", "a"]])
@pytest.mark.parametrize(("number", "values"), [("rank", [1, 2, 3]), ("score", [9, 8, 7])])
def test_lists_joined_to_their_genres_are_one_run(genres, number, values):
    one = pd.DataFrame({"item_id": [9, 11, 12], number: values, "genre": map(list, genres)}).explode("genre")
    assert mrr(TRUTH, pd.concat([one.assign(user_id=user) for user in TRUTH])) == (1 / 2 + 1 / 3) / 2


def test_a_join_with_a_tie_may_be_two_runs():
    one = pd.DataFrame({"item_id": [9, 9, 11, 12], "rank": [1, 1, 2, 3], "genre": list("abab")})
    lists = pd.concat([one.assign(user_id=1), one.assign(user_id=2, rank=[1, 1, 2, 2])])
    with pytest.raises(InputError, match="differ in 'genre'"):
        mrr(TRUTH, lists)
    assert mrr(TRUTH, lists, columns={"model": None}) == (1 / 2 + 1 / 3) / 2


@pytest.mark.parametrize("number", ["rank", "score"])
def test_folds_of_other_users_and_copies_are_one_run(number):
    assert mrr(TRUTH, two_models("fold", number)[:4].assign(fold=[0, 0, 1, 1])) == 1
    copies = two_models("fold", number)[:4]
    assert mrr(TRUTH, pd.concat([copies, copies.assign(fold="B")])) == 1


def test_true_ties_are_kept_whatever_stands_beside_them():
    random = np.random.default_rng(0)
    lists = pd.DataFrame({"user_id": np.arange(600) // 20, "item_id": np.arange(600) % 20})
    ranks = pd.Series(random.integers(0, 9, 600)).groupby(lists.user_id).rank(method="min")
    lists, truth = lists.assign(rank=ranks), {user: [user % 20] for user in range(30)}
    beside = {
        "genre": lists.item_id % 3,
        "title": lists.item_id.map("t{}".format),
        "model": lists.item_id % 2,
    }
    assert mrr(truth, lists.assign(**beside)) == mrr(truth, lists)


def test_predict_is_read_by_the_same_rules():
    users, items = np.array([1, 2]), Ids(np.arange(20))
    found = align(two_models("model"), users, items)
    assert found.codes.tolist() == [[9, 11, 7, 18], [9, 12, 7, 18]]
    assert "several models" in describe_faults(found.faults)[0]
    assert not describe_faults(align(two_models("model")[:4], users, items).faults)
    with pytest.raises(InputError, match="'sims' disagree"):
        align(pd.DataFrame({"user_id": [1], "items": [[3, 4]], "sims": [[0.1, 0.2]]}), users, items)
    with pytest.raises(InputError, match="does not count from the top"):
        align(pd.DataFrame({"user_id": 1, "item_id": [3, 4], "rank": [950, 120]}), users, items)
    lists = pd.DataFrame({"user_id": [1, 2], "picks": [[3, 4], [6, 5]], "scores": [[0.1, 0.2], [0.1, 0.1]]})
    found = align(lists, users, items)
    assert found.codes.tolist() == [[4, 3], [5, 6]]
    assert found.faults["reordered_lists"] == 1
    with pytest.raises(InputError, match="not one number for each item"):
        align(lists.assign(scores=[[0.1, 0.2], [0.1]]), users, items)


@forms
@pytest.mark.parametrize(
    ("items", "grades"),
    [("items", "relevance"), ("item_id", "grades"), ("films", "labels"), ("items", "scores")],
)
def test_grades_beside_a_list(items, grades, form, tmp_path):
    truth = pd.DataFrame({"user_id": [1, 2], items: [[11, 12, 13, -1], []], grades: [[3, 1, 0, 5], []]})
    scores = score(
        written(truth, form, tmp_path), {1: [12, 11, 13], 2: [5]}, ["nDCG", "P@3"], without_targets="zero"
    ).per_user()
    assert scores.loc[1].tolist() == pytest.approx([(1 + 3 / log2(3)) / (3 + 1 / log2(3)), 2 / 3])
    assert scores.loc[2].tolist() == [0, 0]


@pytest.mark.parametrize(
    "content",
    [
        "user_id,items,clicked\n1,41 42,0 1\n2,43 44,1 0\n",
        "user_id,item_id,relevance\n1,41|42,0|1\n2,43,1\n",
        'user_id,items,clicked\n1,"[41, 42]","[False, True]"\n2,[43],[True]\n',
        "user_id,items,relevance\n1,41 7,0\n1,42 8,1\n2,43 44,1\n",
    ],
)
def test_grades_in_text(content, tmp_path):
    assert mrr(saved(tmp_path, content), LISTS) == 0.75


def test_grades_that_do_not_fit_or_have_an_unknown_name():
    truth = pd.DataFrame({"user_id": [1, 2], "items": [[41, 42], [43]]})
    with pytest.raises(InputError, match=r"row 2: 'relevance'.*one grade for each item"):
        mrr(truth.assign(relevance=[[0, 1], [1, 1]]), LISTS)
    assert "'dwell' is not used" in score(truth.assign(dwell=[[0, 7], [2]]), LISTS).notes[0]
    assert mrr(truth.assign(dwell=[[0, 7], [2]]), LISTS, columns={"relevance": "dwell"}) == 0.75


@forms
@pytest.mark.parametrize(
    ("name", "numbers"), [("scores", [0.1, 0.9]), ("score", [-3, -2]), ("ranks", [2, 1])]
)
def test_scores_beside_a_list(name, numbers, form, tmp_path):
    lists = pd.DataFrame({"user_id": [1, 2], "items": [[9, 11], [12, 9]], name: [numbers, numbers[::-1]]})
    lists = written(lists, form, tmp_path)
    assert mrr(TRUTH, lists) == 1
    assert f"order of '{name}'" in score(TRUTH, lists).notes[0]
    assert mrr(TRUTH, lists, columns={name.removesuffix("s"): None}) == 0.75


@forms
@pytest.mark.parametrize(
    ("name", "numbers", "cured"),
    [
        ("rank", [0.9, 0.1], 1 / 2),
        ("ranks", [0.1, 0.9], 1),
        ("positions", [7, 2], 1 / 2),
        *((name, [3.9, 4.5], 1) for name in ("ratings", "y_pred", "relevance", "score_list")),
    ],
)
def test_numbers_that_disagree_with_the_order_of_a_list_are_refused(name, numbers, cured, form, tmp_path):
    lists = pd.DataFrame({"user_id": [1, 2], "items": [[9, 11], [9, 12]], name: [numbers] * 2})
    lists = written(lists, form, tmp_path)
    with pytest.raises(InputError, match=f'disagree with the order.*"score": "{name}"'):
        mrr(TRUTH, lists)
    assert mrr(TRUTH, lists, columns={"score": None}) == 1 / 2
    assert mrr(TRUTH, lists, columns={"score": name}) == cured
    assert mrr(TRUTH, lists, columns={"rank": name}) == 3 / 2 - cured


def test_an_unknown_field_of_structs_is_named():
    lists = {user: [{"item": 9, "sims": 0.1}, {"item": 10 + user, "sims": 0.9}] for user in TRUTH}
    with pytest.raises(InputError, match='"score": "sims"'):
        mrr(TRUTH, lists)
    assert mrr(TRUTH, lists, columns={"score": "sims"}) == 1


@pytest.mark.parametrize(
    "beside",
    [{"sims": [2, 1]}, {"distances": [1, 2]}, {"artist_ids": [1, 2]}, {"ratings": [1, 2], "scores": [2, 1]}],
)
def test_numbers_that_agree_with_a_list_raise_no_alarm(beside):
    lists = pd.DataFrame([{"user_id": user, "items": [9, 10 + user], **beside} for user in TRUTH])
    assert mrr(TRUTH, lists) == 1 / 2


def test_tied_scores_go_by_id_and_padding_stays_last():
    lists = pa.table({"user": [1, 2], "items": [[19, 11], [12, -1]], "scores": [[1.0, 1.0], [-1.0, 0.0]]})
    assert mrr(TRUTH, lists) == 1


@pytest.mark.slow
@settings(max_examples=30, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([int, "i{}".format]), st.booleans())
def test_lists_with_their_numbers_score_as_their_rows_do(seed, spell, as_structs):
    random = np.random.default_rng(seed)

    def rows(name, numbers):
        pairs = random.choice(60, 30, replace=False)
        return pd.DataFrame({"user": pairs // 12, "item": map(spell, pairs % 12), name: numbers})

    def lists(long):
        if as_structs:
            return {user: some.drop(columns="user").to_dict("records") for user, some in long.groupby("user")}
        return long.groupby("user").agg(list)

    truth, picks = rows("relevance", np.r_[1, random.integers(0, 4, 29)]), rows("score", random.random(30))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ScoreWarning)
        found = score(lists(truth), lists(picks), ["nDCG@3", "AP"])
        assert found.to_dict() == score(truth, picks, ["nDCG@3", "AP"]).to_dict()
        assert found.to_result()["AP"] == pytest.approx(found["AP"].value)
