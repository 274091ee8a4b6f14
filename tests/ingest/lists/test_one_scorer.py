"""Lists are read and matched once, and a result is made of what that found."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalrs import Result, score
from evalrs.data.codes import Ids
from evalrs.ingest.lists.answers import align
from tests.support import run_cli
from tests.support.saved_lists import use_tiny_blocks
from tests.support.tables import refusal, saved

TRUTH = {1: [5], 2: [6]}


@pytest.mark.parametrize("few_users", [0, 10])
def test_a_result_is_of_the_lists_as_they_were_scored(few_users, tmp_path, monkeypatch):
    monkeypatch.setattr("evalrs.runs.scoring._FEW_USERS", few_users)
    path = saved(tmp_path, "user_id,0,1\n1,9,5\n2,8,9\n")
    array = np.array([[0, 0], [9, 5], [8, 9]])
    from_file = score(TRUTH, path, "MRR@2")
    from_array = score(TRUTH, array, "MRR@2")
    saved(tmp_path, "user_id,0,1\n1,5,5\n2,6,6\n")
    array[1:] = [[5], [6]]
    for scores in (from_file, from_array):
        result = scores.to_result()
        assert result["MRR@2"] == scores["MRR@2"].value == 1 / 4
        assert (result.folds[0].predictions is not None) == bool(few_users)
        assert result.load(result.save(tmp_path / "result.json"))["MRR@2"] == 1 / 4
        assert result.report(tmp_path / "report.html").stat().st_size


def test_lists_whose_rows_lie_apart_are_kept_whole(monkeypatch):
    use_tiny_blocks(monkeypatch)
    lists = pd.DataFrame({"user_id": [1, 2] * 30, "item_id": range(2, 62), "rank": np.arange(60) // 2})
    result = score(TRUTH, lists, "MRR").to_result()
    kept = result.folds[0].predictions.ids(result.catalogue)
    assert kept.tolist() == [list(range(2, 62, 2)), list(range(3, 62, 2))]


def test_a_saved_result_takes_the_item_minus_one(tmp_path):
    truth = saved(tmp_path, "user_id,item_id\n1,-1\n2,-1\n", "truth.csv")
    for lists, hits in (("user_id,item_id,rank\n1,-1,1\n2,7,1\n", 0.5), ("user_id,0,1\n1,7,-1\n2,7,8\n", 0)):
        arguments = ["--truth", truth, "--predictions", saved(tmp_path, lists), "--metric", "HR@2"]
        assert run_cli("score", *arguments, "-o", tmp_path / "out.json").returncode == 0
        assert Result.load(tmp_path / "out.json")["HR@2"] == hits


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 2), min_size=6, max_size=6), st.permutations(range(6)), st.integers(0, 5))
def test_tied_scores_never_favour_the_order_in_which_they_were_written(scores, order, target):
    expected = 1 / (sorted(range(6), key=lambda item: (-scores[item], item)).index(target) + 1)
    side_by_side = pd.DataFrame(
        {"user_id": [1], "items": [order], "scores": [[scores[item] for item in order]]}
    )
    structs = {1: [{"item": item, "score": scores[item]} for item in order]}
    for lists in (side_by_side, structs, {1: {item: scores[item] for item in order}}):
        assert score({1: [target]}, lists, "MRR")["MRR"].value == expected


@pytest.mark.parametrize("ranks", [(950, 500, 120), (120, 500, 950), (57, 12, 1), (5, 4, 3), (-1, -2, -3)])
def test_whole_scores_under_the_name_rank_are_refused(ranks):
    lists = pd.DataFrame({"user_id": 1, "item_id": [5, 8, 9], "rank": ranks})
    message = refusal(score, {1: [5]}, lists)
    assert '{"score": "rank"}' in message and "--column" not in message and "item_id  item" in message
    assert score({1: [5]}, lists, "MRR", columns={"score": "rank"})["MRR"].value == (
        1 if ranks[0] > ranks[1] else 1 / 3
    )


def test_ranks_that_run_against_their_scores_are_refused():
    lists = pd.DataFrame({"user_id": 1, "item_id": [5, 8, 9], "rank": [1, 2, 3], "score": [0.1, 0.5, 0.9]})
    assert "the two disagree" in refusal(score, {1: [5]}, lists)
    assert score({1: [5]}, lists, "MRR", columns={"rank": "rank"})["MRR"].value == 1


def test_a_matrix_of_grades_is_refused():
    grades = pd.DataFrame(
        [[1, 0, 3, 0, 2], [2, 2, 0, 1, 0], [3, 0, 0, 3, 1]], columns=["user_id", 0, 1, 2, 3]
    )
    assert "matrix" in refusal(score, grades, {1: [1, 3], 2: [0, 2], 3: [2, 3]})


def test_beir_drops_the_query_itself_and_breaks_ties_as_trec_eval(tmp_path):
    qrels = saved(tmp_path, "query-id\tcorpus-id\tscore\nq1\td2\t1\n", "test.tsv")
    run = {"q1": {"q1": 1.0, "d1": 0.5, "d2": 0.5}}
    assert score(qrels, run, "MRR@10")["MRR@10"].value == 1
    assert score({"q1": ["d2"]}, run, "MRR@10")["MRR@10"].value == 1 / 3


def test_lists_nested_in_objects_can_be_named_by_their_dotted_names():
    rows = [{"input": {"userId": user}, "output": {"picks": [9, 4 + user], "other": ["x"]}} for user in TRUTH]
    for name in ("output.picks", "picks"):
        assert score(TRUTH, pd.DataFrame(rows), "MRR", columns={"item": name})["MRR"].value == 1 / 2


@pytest.mark.parametrize(
    "columns",
    [
        {"items": [[5, 8, 9]], "y_pred": [[0.5, 0.5, 0.5]]},
        {"items": [[5, 8, 9]], "ranks": [[950, 500, 120]]},
        {"item_1": 5, "score_1": 0.1, "item_2": 8, "score_2": 0.9},
        {"item_1": 5, "score_1": 0.5, "item_2": 8, "score_2": 0.5},
    ],
)
def test_other_numbers_that_tie_or_disagree_with_the_order_are_refused(columns):
    lists = pd.DataFrame({"user_id": [1], **columns})
    assert "disagree with the order" in refusal(score, {1: [5]}, lists)
    assert "disagree with the order" in refusal(align, lists, np.array([1]), Ids(np.arange(10)))
    assert score({1: [5]}, lists, "MRR", columns={"score": None})["MRR"].value == 1


def test_a_file_for_each_model_is_not_blended(tmp_path):
    saved(tmp_path, "user_id,item_id,score\n1,5,0.5\n2,6,0.5\n", "als.csv")
    saved(tmp_path, "user_id,item_id,score\n1,7,0.9\n2,8,0.9\n", "bpr.csv")
    assert "als.csv and bpr.csv" in refusal(score, TRUTH, tmp_path)
    assert score(TRUTH, tmp_path, "MRR", columns={"model": None})["MRR"].value == 1 / 2
