"""What other programs write is read as it is."""

import gzip
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from evalrs.data.codes import Ids
from evalrs.errors import InputError
from evalrs.ingest.lists.answers import align
from evalrs.runs.scoring import score
from tests.support.saved_lists import FILE_FORMS, written
from tests.support.tables import saved, use_small_blocks

pytestmark = pytest.mark.filterwarnings("error::evalrs.runs.scoring.ScoreWarning")
TRUTH = {1: [11], 2: [12]}
LISTS = {1: [11, 19], 2: [19, 12]}


def mrr(truth, lists, **options):
    return score(truth, lists, "MRR", **options)["MRR"].value


def structs(item="movieId", number="rating", column="recommendations"):
    rows = [[{item: pick, number: 1 / rank} for rank, pick in enumerate(row, 1)] for row in LISTS.values()]
    return pd.DataFrame({"userId": [1, 2, 3], column: [*rows, []]})


@pytest.mark.parametrize("form", FILE_FORMS)
@pytest.mark.parametrize(
    "lists",
    [structs(), structs("item", "score", "top"), structs("dish_code", "rating"), structs("id", "score")],
)
def test_lists_of_structs(lists, form, tmp_path):
    assert mrr(TRUTH, written(lists, form, tmp_path)) == 0.75
    assert align(lists, np.array([1, 2]), Ids(np.arange(20))).codes.tolist() == list(LISTS.values())


@pytest.mark.parametrize("form", ["parquet", "jsonl"])
def test_a_folder_of_structs_as_spark_writes_it(form, tmp_path):
    saved(tmp_path, "", "_SUCCESS")
    for number in range(3):
        written(structs()[number : number + 1], form, tmp_path, f"part-{2 - number}")
    assert mrr(TRUTH, tmp_path) == 0.75


def test_fields_can_be_named():
    assert mrr(TRUTH, structs("a", "b"), columns={"item": "a", "score": "b"}) == 0.75
    with pytest.raises(InputError, match="no item column among 'userId', 'a', 'b'"):
        mrr(TRUTH, structs("a", "b"))


@pytest.mark.parametrize("lists", [{"items": list(LISTS.values())}, {"0": [11, 19], "1": [19, 12]}])
def test_structs_beside_the_items_are_not_the_items(lists):
    assert mrr(TRUTH, pd.DataFrame({"user": [1, 2], **lists, "why": [[{"item": 5}]] * 2})) == 0.75


def test_a_map_of_scores(tmp_path):
    scores = pa.array([[(11, 0.9), (19, 0.1)], [(19, 0.9), (12, 0.1)]], pa.map_(pa.int64(), pa.float64()))
    parquet.write_table(pa.table({"user": [1, 2], "recs": scores}), tmp_path / "t.parquet")
    assert mrr(TRUTH, tmp_path / "t.parquet") == 0.75


def test_structs_as_truth():
    shown = {user: [{"item": item, "clicked": item < 19} for item in row] for user, row in LISTS.items()}
    assert mrr(shown, LISTS) == 0.75


@pytest.mark.parametrize("indent", [None, 0, 2])
@pytest.mark.parametrize(
    ("truth", "lists"),
    [
        ({1: {11: 1}, 2: {12: 2, 19: 0}}, {1: {19: 0.1, 11: 2}, 2: {12: -2, 19: -1}}),
        (TRUTH, LISTS),
        ({1: 11, 2: 12}, {**LISTS, 3: None}),
        ({"ann": {"a": True}, "bob": {"b": True}}, {"ann": ["a"], "bob": ["a", "b"]}),
        ({"ann": "a", "bob": "b"}, {"ann": [{"id": "a"}], "bob": [{"id": "a"}, {"id": "b"}]}),
        ({"time": {"song": 1}, "q2": {"b": 1}}, {"time": {"song": 1, "b": 0}, "q2": {"song": 1, "b": 0}}),
    ],
)
def test_nested_json(truth, lists, indent, tmp_path):
    qrels = saved(tmp_path, json.dumps(truth, indent=indent), "qrels.json")
    run = saved(tmp_path, gzip.compress(json.dumps(lists, indent=indent).encode()), "run.json.gz")
    assert mrr(qrels, run) == 0.75


@pytest.mark.parametrize("orient", ["columns", "index"])
def test_a_frame_saved_as_one_object(orient, tmp_path):
    rows = pd.DataFrame({"user_id": [1, 2, 2], "item_id": [11, 12, 19], "rank": [1, 2, 1]})
    assert mrr(TRUTH, saved(tmp_path, rows.to_json(orient=orient))) == 0.75


@pytest.mark.parametrize(
    "line",
    ['{"user_id": 2, "items": [19, 12]}', '{"key": 2, "0": 19, "1": 12}', '{"key": 2, "recs": [9, 12]}'],
)
def test_one_line_of_json_is_still_a_row(line, tmp_path):
    assert mrr({2: [12]}, saved(tmp_path, line)) == 1 / 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"1": {"11": 1}, "1": {"12": 1}}', "key '1' twice"),
        ('{\n"1": {"11": 1},\n"2": {"12"', "not a valid JSON object"),
        ('{"1": {"11": 1}, "2": [12]}', "Use one form"),
        ('{"run": {"1": {"11": 1}}}', "not a number"),
    ],
)
def test_faults_in_nested_json(content, message, tmp_path):
    with pytest.raises(InputError, match=rf"t\.csv.*{message}"):
        mrr(TRUTH, saved(tmp_path, content))


@pytest.mark.parametrize("form", FILE_FORMS)
def test_beirs_score_is_a_grade(form, tmp_path):
    qrels = pd.DataFrame({"query-id": [1, 2, 2], "corpus-id": [11, 12, 19], "score": [1, 2, 0]})
    assert mrr(written(qrels, form, tmp_path), LISTS) == 0.75


@pytest.mark.parametrize("gap", [" ", "\t"])
@pytest.mark.parametrize(
    ("above", "between", "first", "rest"),
    [
        ("# judged in spring\n", "# a b c\n# a b c d e\n", "", ""),
        ("#qid iter doc rel\n\n", "#2 0 19 1\n  # it's \"odd\n", "", ""),
        ("", "#2 Q0 12 1 9 s\n", "", ""),
        ("", "", "", " and more"),
        ("", "", " one, two; three", ""),
        ("", "", " x y", " x y"),
        ("", "", " 0.5", " 7"),
        ("", "", " # why", " # why not"),
    ],
)
def test_trec_with_comments_or_extra_fields(above, between, first, rest, gap, tmp_path):
    qrels = f"{above}1 0 11 1{first}\n{between}2 0 12 1{rest}\n2 0 19 0{rest}\n"
    run = f"{above}1 Q0 11 1 2 s{first}\n{between}2 Q0 19 1 2 s{rest}\n2 Q0 12 2 1 s{rest}\n"
    assert (
        mrr(saved(tmp_path, qrels.replace(" ", gap), "t"), saved(tmp_path, run.replace(" ", gap), "p"))
        == 0.75
    )


def test_a_fault_below_comments_keeps_its_line(tmp_path, monkeypatch):
    use_small_blocks(monkeypatch)
    with pytest.raises(InputError, match="line 5: 'score'"):
        mrr(TRUTH, saved(tmp_path, "#a\n1 Q0 11 1 2 s\n\n#b\n2 Q0 12 1 high s\n"))


@pytest.mark.parametrize(
    "team", ["team_info,my team,main,me@example.org", "team_info, Ants", "Ants 2,Ann,ann@example.org"]
)
@pytest.mark.parametrize("header", ["", "pid,track_1,track_2,track_3\n"])
@pytest.mark.parametrize(
    "ids", [("0", "1", "spotify:track:1a", "spotify:track:2b"), ("ann", "bob", "a", "b")]
)
def test_lists_under_a_line_about_the_team(team, header, ids, tmp_path):
    first, second, a, b = ids
    content = f"# Our entry, v2\n\n{team}\n\n{header}#note, a, b\n{first}, {a}\n\n{second},{a}, {b}, c\n"
    scores = score({first: [a], second: [b]}, saved(tmp_path, content), "MRR")
    assert scores["MRR"].value == 0.75
    assert "line 3: skipped a line about the team" in scores.notes[0]


def test_users_who_are_addresses_or_teams(tmp_path):
    assert mrr({"a@example.org": [11]}, saved(tmp_path, "a@example.org,9,11\nb@example.org,9,11\n")) == 1 / 2
    assert mrr({"x": [11]}, saved(tmp_path, "team,0,1\nx,9,11\n")) == 1 / 2
