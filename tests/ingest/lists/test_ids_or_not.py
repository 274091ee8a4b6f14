"""Cells of several ids, and numbers that are no ids."""

import numpy as np
import pandas as pd
import pytest

from evalrs.data.codes import Ids
from evalrs.errors import InputError
from evalrs.ingest.lists.answers import align
from evalrs.runs.scoring import ScoreWarning, score
from tests.support.saved_lists import FILE_FORMS, written
from tests.support.tables import saved, use_small_blocks

pytestmark = pytest.mark.filterwarnings("error::evalrs.runs.scoring.ScoreWarning")
forms = pytest.mark.parametrize("form", FILE_FORMS)


def value(truth, lists, metric="MRR", **options):
    return score(truth, lists, metric, **options)[metric].value


def cells(values, name="labels"):
    return pd.DataFrame({"user_id": range(len(values)), name: values})


def word(number):
    return "".join("abcdefghij"[int(digit)] for digit in str(number))


@forms
@pytest.mark.parametrize(("spell", "mark"), [(str, " "), (str, "|"), ("i{}".format, ","), (word, " ")])
def test_lists_after_many_single_ids(spell, mark, form, tmp_path, monkeypatch):
    use_small_blocks(monkeypatch, 8192)
    targets = [[n] for n in range(1100)] + [[n, n + 1] for n in range(100)]
    truth, lists = (
        written(cells([mark.join(map(spell, row)) for row in rows]), form, tmp_path / side)
        for side, rows in {"truth": targets, "lists": [[9001, *row] for row in targets]}.items()
    )
    assert value(truth, lists, "R@2") == pytest.approx((1100 + 100 / 2) / 1200)


def test_lists_among_single_ids_in_one_column():
    assert value(cells(["a", ["b", "c"]]), {0: ["a"], 1: ["c"]}, "R@1") == 0.75


def test_the_other_table_is_evidence():
    assert value({0: ["a"], 1: ["b"]}, cells(["x a y", "b z w"])) == 0.75
    assert value(cells(["a b", "c d"]), {0: ["a", "b"], 1: ["c"]}, "R@2") == 0.75
    scores = score({0: ["a"], 1: ["b"]}, cells(["x a y", "b z w"]), "MRR")
    assert scores.to_result()["MRR"] == 0.75
    assert "read as lists" in scores.notes[0]


@pytest.mark.parametrize("name", ["item_id", "title", "film"])
def test_titles_are_not_split(name):
    titles = ["Toy Story", "Toy", "Story"]
    assert value(cells(titles, name), {0: ["Toy", "Toy Story"], 1: ["Toy"], 2: ["Toy"]}) == 1 / 2
    assert value(dict(enumerate(titles)), cells(["Toy Story", "Toy Story", "Story"], name)) == 2 / 3


def test_a_column_named_as_one_item_is_not_split_but_refused():
    truth = cells(["a", "b", "a b"], "item_id")
    lists = {key: ["a"] for key in range(3)}
    with pytest.raises(InputError, match="such as 'a b' may be lists"):
        value(truth, lists)
    with pytest.warns(ScoreWarning, match="read as one id each"):
        assert value(truth, lists, columns={"item": "item_id"}) == 1 / 3
    with pytest.raises(InputError, match="may be lists"):
        value(cells(["1"] * 1000 + ["1 2"], "item_id"), {key: [1] for key in range(1001)})


def test_codes_with_no_evidence_are_refused():
    with pytest.raises(InputError, match="may be lists"):
        value(cells(["a1 b1", "c1 d1"]), cells(["a1 b1", "c1 x1"]))


def test_thousands_are_no_lists():
    ids = ["1", "234", "1,234"]
    with pytest.raises(InputError, match="may be lists"):
        value(cells(ids), cells(["1", "1", "1,234"]))
    with pytest.warns(ScoreWarning, match="read as one id each"):
        assert value(cells(ids), cells(["1", "1", "1,234"]), columns={"item": "labels"}) == 2 / 3


@pytest.mark.parametrize("name", ["items", "films"])
def test_a_title_alone_among_lists_of_titles(name):
    truth = cells(["Toy Story|Big Fish", "Toy Story", "Big Fish"], name)
    assert value(truth, {key: ["Toy Story"] for key in range(3)}, "R@1") == 1 / 2


def test_one_title_from_predict_stays_whole():
    items = Ids(np.array(["Story", "Toy", "Toy Story"], dtype=object))
    answer = pd.DataFrame({"best": ["Toy Story", "Toy", "Story"]})
    assert align(answer, np.arange(3), items).codes.tolist() == [[2], [1], [0]]


def matrix(rows, names=None):
    frame = pd.DataFrame(rows, columns=names).rename(columns=str)
    return frame.rename_axis("user_id").reset_index()


HOT = [[0, 0, 1, 0], [0, 1, 0, 1]]
RANKED = {0: [3, 2, 1, 0], 1: [3, 2, 1, 0]}


@forms
@pytest.mark.parametrize(
    "truth",
    [
        matrix(HOT),
        matrix(np.array(HOT, dtype=bool)),
        matrix(np.array(HOT, dtype=float)),
        matrix([[1, 1, 1, 0], [1, 1, 0, 1]]),
        matrix(HOT, ["item_1", "item_2", "item_3", "item_4"]),
        matrix(HOT, [10, 20, 30, 40]),
        matrix(HOT, ["apple", "pear", "plum", "fig"]),
        matrix([[0, 0, 5, 0], [0, 4, 0, 4]]),
        matrix([[None, None, 5, None], [None, 4, None, 4]]),
        matrix([[0, 0, 4.5, 0], [0, 4, 0, 0]]),
        cells(HOT),
        cells([[0, 0, 1], [0, 1, 0, 0, 0]], "targets"),
    ],
)
def test_a_matrix_is_no_truth(truth, form, tmp_path):
    with pytest.raises(InputError, match="matrix"):
        value(written(truth, form, tmp_path), RANKED)


@pytest.mark.parametrize("rows", [HOT, [[None, None, 5, None], [None, 4, None, 4]]])
@pytest.mark.parametrize("user", ["user_id", "customer"])
@pytest.mark.parametrize("in_index", [False, True])
def test_the_cure_for_a_matrix_works_as_printed(rows, user, in_index):
    frame = matrix(rows).rename(columns={"user_id": user})
    frame = frame.set_index(user) if in_index else frame
    with pytest.raises(InputError) as refusal:
        value(frame, RANKED)
    hint = refusal.value.message.rpartition(", as ")[2].removesuffix(" does.")
    assert value(eval(hint, {"frame": frame}), RANKED) == 0.75


@pytest.mark.parametrize("n_items", [40, 1500])
@pytest.mark.parametrize("highest", [6, 100_000])
def test_a_matrix_from_predict_gets_a_remark(n_items, highest):
    random, users, items = np.random.default_rng(0), np.arange(30), Ids(np.arange(n_items))
    assert align(random.integers(0, highest, (30, n_items)), users, items).faults["matrix"] == 1
    ranking = np.array([random.permutation(n_items) for _ in users])
    for lists in (ranking, np.where(np.arange(n_items) < 9, ranking, 0), random.integers(0, 6, (30, 10))):
        assert "matrix" not in align(lists, users, items).faults


def test_0_and_1_are_still_ids():
    assert value(matrix([[0, 1, -1], [1, 2, 3]]), RANKED) == (1 / 3 + 1) / 2
    assert value(cells([0, 1], "item_id"), RANKED) == (1 / 4 + 1 / 3) / 2
    with pytest.raises(InputError, match="Pad rows with -1"):
        value(matrix([[70, 0, 0], [80, 90, 0]]), {0: [70], 1: [80]})


@forms
@pytest.mark.parametrize("kind", ["stars", "counts", "hot", "fractions"])
def test_a_matrix_of_scores_is_no_table_of_lists(kind, form, tmp_path):
    random = np.random.default_rng(0)
    scores = {
        "stars": random.integers(1, 6, (20, 30)),
        "counts": random.poisson(0.5, (20, 30)),
        "hot": random.integers(0, 2, (20, 30)),
        "fractions": random.integers(0, 5, (20, 30)) / 4,
    }[kind]
    truth = dict(enumerate(range(20)))
    for lists in (written(matrix(scores), form, tmp_path), scores):
        with pytest.raises(InputError, match="matrix"):
            value(truth, lists)


def test_scores_that_could_be_ids_are_named():
    with pytest.warns(ScoreWarning, match="matrix"):
        value({0: [1], 1: [2]}, matrix([[10, 90, 1], [30, 20, 70]]))
    with pytest.warns(ScoreWarning, match="matrix"):
        value({0: [1], 1: [2]}, cells([[1, 5, 1, 2], [3, 3, 4, 1]], "items"))


def test_a_ranking_of_the_whole_catalogue_is_no_matrix():
    assert value({0: [2], 1: [3]}, matrix(list(RANKED.values()))) == 0.75


@forms
@pytest.mark.parametrize("name", ["rank", "position"])
@pytest.mark.parametrize("numbers", [[0.9, 0.1], [1, 0.5], [4.7, 3.2]])
def test_fractions_under_the_name_rank(name, numbers, form, tmp_path):
    lists = written(pd.DataFrame({"user_id": 1, "item_id": [11, 19], name: numbers}), form, tmp_path)
    with pytest.raises(InputError, match=f'"score": "{name}"'):
        value({1: [11]}, lists)
    assert value({1: [11]}, lists, columns={"score": name}) == 1
    assert value({1: [11]}, lists, columns={"rank": name}) == 1 / 2


def test_shared_ranks_are_ranks(tmp_path):
    assert value({1: [7]}, saved(tmp_path, "user,item,rank\n1,5,1.5\n1,6,1.5\n1,7,3.0\n")) == 1 / 3
