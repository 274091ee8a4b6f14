"""Input that is easy to misread into a number that looks right."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from evalrs.errors import InputError
from evalrs.runs.scoring import score
from tests.support.tables import saved

TRUTH = {1: [10], 2: [20, 21]}
LISTS = {1: [11, 10], 2: [20]}
EXPECTED = {"MRR": {1: 1 / 2, 2: 1}, "R@5": {1: 1, 2: 1 / 2}}


def values(truth, predictions, **options):
    return score(truth, predictions, EXPECTED, **options).per_user().to_dict()


def in_cells(tmp_path, *cells, name="items"):
    return saved(tmp_path, pd.DataFrame({"user_id": [1, 2], name: cells}).to_csv(index=False))


@pytest.mark.parametrize("name", ["items", "item_id", "my_picks"])
@pytest.mark.parametrize(
    "cells",
    [
        ("11 10", "20"),
        ("11,10", "20"),
        ("{11,10}", "{20}"),
        ("[11. 10.]", "[20. nan]"),
        ("[11.0, 10.0]", "[20.0, nan]"),
        ("[tensor(11), tensor(10)]", "[np.str_('20')]"),
        ("tensor([11, 10], device='cuda:0')", "array([20], dtype=int32)"),
    ],
)
def test_lists_as_programs_print_them(cells, name, tmp_path):
    assert values(TRUTH, in_cells(tmp_path, *cells, name=name)) == EXPECTED


@pytest.mark.parametrize(
    ("cell", "item"),
    [
        ('["a", "caf\\u00e9"]', "café"),
        ("['a', 'it\\'s \"b\"']", 'it\'s "b"'),
        ("['(a, b)', '[c]: d']", "[c]: d"),
        ("Heat (1995)|Toy Story (1995)", "Toy Story (1995)"),
        ("Big Fish|Summer of '42", "Summer of '42"),
        ("a|'b|c'", "b|c"),
        ("[REC]|Ocean's Eleven", "Ocean's Eleven"),
    ],
)
def test_titles_in_a_list_stay_whole(cell, item, tmp_path):
    assert values({1: [item]}, in_cells(tmp_path, cell, ""))["MRR"] == {1: 1 / 2}


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("[(11, 0.9), (10, 0.1)]", "pairs"),
        ("[('a', np.float32(0.9))]", "pairs"),
        ("[[11, 0.9], [10, 0.1]]", "pairs"),
        ("(11, 0.9) (10, 0.1)", "pairs"),
        ("{11: 0.9, 10: 0.1}", "a dict"),
        ("{10, 11}", "no order"),
    ],
)
def test_cells_that_are_no_list_of_ids(cell, message, tmp_path):
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        score(TRUTH, in_cells(tmp_path, "[10]", cell))


@pytest.mark.parametrize(
    "content",
    [
        'user_id,items\n1,{10}\n2,"{20, 21}"\n',
        "user_id,ground_truth\n1,10\n2,20 21\n",
        "user_id,0,1\n1,10.0,nan\n2,20.0,21.0\n",
        "1\t0 10 1\n2\t0 20 1\n2\t0 21 1\n",
        "1 0 10\t1\n2 0 20\t1\n2 0 21\t1\n",
    ],
)
def test_files_of_targets(content, tmp_path):
    assert values(saved(tmp_path, content), LISTS) == EXPECTED


def test_na_pads_integer_targets_but_is_a_name_among_others(tmp_path):
    scores = score(saved(tmp_path, "user_id,0,1\n1,10,NA\n2,20,21\n"), LISTS, EXPECTED)
    assert scores.per_user().to_dict() == EXPECTED
    assert "'NA' among integer ids is read as padding" in scores.notes[0]
    assert values(saved(tmp_path, "user_id,0,1\n1,EU,NA\n"), {1: ["NA"]})["R@5"] == {1: 1 / 2}
    assert values({1: ["7", "NA"]}, {1: ["NA"]})["R@5"] == {1: 1 / 2}


def test_nan_in_a_column_of_floats_is_a_gap(tmp_path):
    assert values(TRUTH, saved(tmp_path, "user_id,0,1\n1,11.0,10.0\n2,20.0,nan\n")) == EXPECTED


@pytest.mark.parametrize("gap", [np.nan, pd.NA])
def test_a_gap_in_a_dict_is_no_target(gap):
    assert values({1: ["10", gap], 2: ["20", "21"]}, LISTS) == EXPECTED


@pytest.mark.parametrize("item", [10, "a"])
def test_padding_does_not_hit_a_target_of_minus_one(item):
    truth = pd.DataFrame({"user_id": [1, 2], "item_id": [item, -1]})
    wide = pd.DataFrame({"user_id": [1, 2], "0": [item, 5], "1": [-1, -1]})
    assert values(truth, wide)["MRR"] == {1: 1, 2: 0}
    assert values(truth, truth.assign(rank=1))["MRR"] == {1: 1, 2: 1}


def test_the_first_line_of_qrels_is_no_header(tmp_path):
    assert values(saved(tmp_path, "q 0 1 2\nr 0 5 1\n"), {"q": [1], "r": [5]})["MRR"] == {"q": 1, "r": 1}


def test_a_run_whose_ids_hold_commas(tmp_path):
    run = saved(tmp_path, "1 Q0 Paris,_Texas 1 0.9 r\n1 Q0 Rome,_Georgia 2 0.4 r\n")
    assert values({1: ["Rome,_Georgia"]}, run)["MRR"] == {1: 1 / 2}


def test_a_series_of_ranks_is_no_series_of_scores():
    long = pd.DataFrame({"user": [1, 1, 2], "item": [11, 10, 20], "rank": [1, 2, 1]})
    assert values(TRUTH, long.set_index(["user", "item"])["rank"]) == EXPECTED
    assert values(TRUTH, long.set_index(["user", "rank"])["item"]) == EXPECTED


def test_a_user_with_an_empty_dict_of_targets_counts_only_if_asked():
    truth = {1: {10: 1}, 2: {}}
    lists = {1: [10], 2: [10]}
    assert score(truth, lists, "MRR").per_user()["MRR"].to_dict() == {1: 1}
    assert score(truth, lists, "MRR", without_targets="zero").per_user()["MRR"].to_dict() == {1: 1, 2: 0}


def test_an_unused_column_of_a_wide_file_is_noted(tmp_path):
    notes = score(TRUTH, saved(tmp_path, "user_id,first,1,2\n1,11,10,3\n2,20,4,5\n")).notes
    assert "'first' are not places" in notes[0]


def test_integers_of_the_other_byte_order():
    lists = np.array([[0, 0], [11, 10], [20, -1]], dtype=np.dtype("i4").newbyteorder())
    assert values(TRUTH, lists) == EXPECTED


@pytest.mark.parametrize(
    ("truth", "lists", "columns", "message"),
    [
        (np.eye(3), {0: [0]}, None, "mostly 0"),
        (TRUTH, pd.DataFrame({"user": [1], "items": [{11, 10}]}), None, "no order"),
        (TRUTH, pa.table({}), None, "no columns"),
        (TRUTH, pa.table({"items": [[10]]}), None, "no user column"),
        (pa.table({"user": [1], "item": [10], "g": [2]}), LISTS, {"score": "g"}, "not in the predictions"),
    ],
)
def test_refusals(truth, lists, columns, message):
    with pytest.raises(InputError, match=message):
        score(truth, lists, columns=columns)


def test_lists_by_user_for_queries_that_are_items_are_refused():
    truth = pd.DataFrame({"query_id": [1, 2], "user_id": None, "item_id": [2, 3]})
    lists = pd.DataFrame({"user_id": [1, 2], "items": [[2, 3], [2, 3]]})
    with pytest.raises(InputError, match=r"keyed by 'user_id'.*name the column query_id"):
        score(truth, lists, "MRR")
    for keyed in (lists.rename(columns={"user_id": "query_id"}), {1: [2, 3], 2: [2, 3]}):
        assert not score(truth, keyed, "MRR").notes
