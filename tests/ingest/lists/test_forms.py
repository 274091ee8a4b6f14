"""The ways that lists are saved, and the ones that are refused."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from evalrs.data.codes import Ids
from evalrs.errors import InputError
from evalrs.ingest.lists.answers import align
from evalrs.ingest.lists.coding import coded
from evalrs.ingest.lists.forms import infer_list_schema
from evalrs.ingest.lists.parts import PREDICTIONS, parts_of
from evalrs.runs.scoring import score
from tests.support.tables import saved

TRUTH = {1: [10], 2: [20, 21]}
LONG = "user_id,item_id,rank\n1,11,1\n1,10,2\n2,20,1\n"
LISTS = {
    "long": LONG,
    "scores": "Customer ID;Product;Score\r\n1;10;0,25\r\n1;11;0,5\r\n2;20;-1\r\n",
    "row index": ",user_id,item_id,rank\n0,1,11,1\n1,1,10,2\n2,2,20,1\n",
    "wide": "user_id,0,1\n1,11,10\n2,20,\n",
    "wide, short rows": "user_id,item_1,item_2\n1,11,10\n2,20\n",
    "wide, floats": ",0,1\n1,11,10.0\n2,20,\n",
    "wide, row index": ",user_id,0,1\n0,1,11,10\n1,2,20,\n",
    "wide, out of order": "user_id,rank_2,rank_1\n1,10,11\n2,,20\n",
    "wide, with scores": "user,model,item_1,score_1,item_2,score_2\n1,m,11,10,10,9\n2,m,20,5,,\n",
    "wide, no header": "1 11 10\n2 20\n",
    "brackets": 'user_id,item_id\n1,"[11, 10]"\n2,[20]\n',
    "numpy's brackets": "user_id,recs\n1,\"[np.int64(11), np.int64(10)]\"\n2,['20']\n",
    "spaces": "customer_id,prediction\n1,11 10\n2,20\n",
    "JSON lines": '{"user_id": 1, "items": [11, 10]}\n{"user_id": 2, "items": [20]}\n',
    "TREC": "1 Q0 10 1 0.2 run\n1\tQ0\t11  2 0.9 run\n2 Q0 20 1 1e-3 run\n",
}
EXPECTED = {"MRR": {1: 1 / 2, 2: 1}, "R@5": {1: 1, 2: 1 / 2}}


def values(truth, predictions, **options):
    return score(truth, predictions, EXPECTED, **options).per_user().to_dict()


@pytest.mark.parametrize("form", LISTS)
def test_files_of_lists(form, tmp_path):
    path = saved(tmp_path, LISTS[form])
    assert values(TRUTH, path) == EXPECTED
    codes = align(path, np.array([1, 2]), Ids(np.array([10, 11, 20]))).codes
    assert codes.tolist() == [[1, 0], [2, -1]]


@pytest.mark.parametrize(
    "content",
    [
        "user_id,item_id\n2,20\n1,10\n2,21\n",
        "1\t10\n2\t20\n2\t21\n",
        "user_id,0,1\n1,10,-1\n2,20,21\n",
        'user_id,items\n1,[10]\n2,"[20, 21]"\n',
        "1 0 10 1\n1 0 11 0\n2 0 20 2\n2 0 21 1\n",
    ],
)
def test_files_of_targets(content, tmp_path):
    assert values(saved(tmp_path, content), {1: [11, 10], 2: [20]}) == EXPECTED


@pytest.mark.parametrize(
    "truth",
    [
        pd.Series([10, 20, 21], index=[1, 2, 2]),
        pd.Series({1: [10], 2: [20, 21]}),
        pd.DataFrame({"track_id": [10, 20, 21]}, index=[1, 2, 2]),
        pa.table({"user": ["1", "2", "2"], "item": pa.array(["10", "20", "21"]).dictionary_encode()}),
        sparse.csr_matrix(([1, 1, 1], ([1, 2, 2], [10, 20, 21]))),
        {1: 10, 2: {20, 21}},
    ],
)
def test_targets_in_memory(truth):
    assert values(truth, pd.DataFrame({"user_id": [2, 1], "1": [20, 11], "2": [-1, 10]})) == EXPECTED


def test_a_wide_table_with_item_0_on_top_is_no_trec_run(tmp_path):
    assert values(TRUTH, saved(tmp_path, "1 0 10 3 4 5\n2 0 10 3 4 5\n"))["MRR"] == {1: 1 / 2, 2: 0}


def test_a_named_score_column_beats_rank():
    lists = pd.DataFrame({"user": [1, 1, 2], "item": [10, 11, 20], "rank": [1, 2, 1], "rerank": [0, 1, 1]})
    assert values(TRUTH, lists, columns={"score": "rerank"}) == EXPECTED


def test_unusual_names_in_one_table_or_both():
    lists = pd.DataFrame({"who": [1, 1, 2], "what": [11, 10, 20], "p": [2, 1, 1]}, index=[2, 1, 1])
    columns = {"user": "who", "item": "what", "score": "p"}
    assert values(TRUTH, lists, columns=columns) == EXPECTED
    with pytest.raises(InputError, match="no user column"):
        values(TRUTH, lists)
    with pytest.raises(InputError, match="'grde' as the relevance"):
        values(TRUTH, lists, columns={**columns, "relevance": "grde"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("user_id,item_id\n1,11\n1,10\n", "user 1 has several rows"),
        ("user_id,0,1\n2,11,10\n2,20,21\n", "user 2 has several rows"),
        ("1,11,1\n1,10,2\n", "user 1 has several rows"),
        ("user_id,item_id,rank\n", "has no rows"),
        ("user_id,thing,rank\n1,10,1\n", "no item column"),
        ("user_id,item_id,score\n1,10,0.5\n1,11,nan\n", "line 3: 'score'"),
        ("user_id,item_id,rank\n1,10,1\n1,11,first\n", "line 3: 'rank' is 'first'"),
        ("user_id,item_id,rank\n1,10,1\n1,11,2\n,11,1\n", "line 4: 'user_id' is empty"),
        ("user_id,item_1,artist_1\n1,10,5\n", "both 'item_1' and 'artist_1'"),
        ("user_id,,1,2\n1,11,10,5\n", "both 'column 2' and '1'"),
        ("user_id,10,20,21\n1,0.5,0.2,0.1\n", "the places start at '10'"),
        ("user_id,1,3\n1,11,10\n", "'3' does not follow from '1'"),
        ("item_1,item_2\n1,10\n2,20\n", "no user column"),
        (",0,1\n0,11,10\n1,20,21\n", "row numbers leave out users"),
        ("user_id,items\n1,[1 2 3 ... 8 9 10]\n", "cut short"),
        ("1 Q0 10 1 0.2 a\n1 Q0 10 1 0.2 b\n", "line 2: 'tag' is 'b'"),
        ("1 0 10 1\n2 0 20 1\n", "Swap the two files"),
    ],
)
def test_refused_lists(content, message, tmp_path):
    with pytest.raises(InputError, match=message) as raised:
        score(TRUTH, saved(tmp_path, content))
    assert "t.csv" in str(raised.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("user_id,item_id\n", "has no rows"),
        ("user_id,item_id\n1,10\n2,\n", "line 3: 'item_id' is empty"),
        ("ann,apple\nbob,pear\n", "no user column"),  # taken for a header, Ann would be lost
        ("1,10,5\n2,20,3\n", "no header"),
        ("user_id,item_id,relevance\n1,10,0\n", "has no target"),
        (LISTS["TREC"], "Swap the two files"),
    ],
)
def test_refused_targets(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        score(saved(tmp_path, content), {1: [10]})


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        (np.array([[11, 10], [20, 21]]), "row numbers leave out users"),  # row 1 is not user 1's
        (pd.DataFrame([[0, 5], [1, 10], [2, 20]]), "could hold users or items"),
        (pd.DataFrame({"user": [1.0, np.nan], "item": ["a", "b"], "rank": 1}), "row 2: 'user' is empty"),
        (pd.DataFrame({"user": 1, "item": [10, 11], "score": [1, np.nan]}), "row 2: 'score' is empty"),
        ({1: {10, 11}}, "has no order"),
        ([[10], [20]], "is a list"),
    ],
)
def test_refused_objects(predictions, message):
    with pytest.raises(InputError, match=message):
        score(TRUTH, predictions)


def test_reading_lists_has_a_limit(tmp_path):
    schemas = [infer_list_schema(part) for part in parts_of(saved(tmp_path, LONG), PREDICTIONS)]
    users, items = np.array([1, 2]), Ids(np.array([10, 11, 20]))
    assert coded(schemas, users, items, depth=1).ids(items.values).tolist() == [[11], [20]]
    with pytest.raises(InputError, match="over 2 recommendations"):
        coded(schemas, users, items, max_recommendations=2)
