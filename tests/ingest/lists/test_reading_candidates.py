"""The forms in which candidates are given, and whose they are."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import evalrs
from evalrs.errors import InputError
from evalrs.splits import Given, NextBasket, NextItem, SimilarItems, TimeCut
from tests.support.candidates import candidates_of

TRAIN = pd.DataFrame({"user_id": [10, 10, 20, 20, 30, 30], "item_id": [1, 2, 3, 4, 5, 6]})
TEST = pd.DataFrame({"user_id": [10, 20, 30], "item_id": [3, 5, 1]})
LISTS = {10: [3, 4, 6], 20: [1, 2, 5], 30: [1, 3, 4]}
LONG = pd.DataFrame([(user, item) for user in LISTS for item in LISTS[user]], columns=["user_id", "item_id"])


def read(candidates, **more):
    return evalrs.Dataset.read(TRAIN, test=TEST, candidates=candidates, **more)


def found(data, split=None):
    return candidates_of((split or Given()).fold(data, 0, 1))


FORMS = {
    "dict": LISTS,
    "sets": {user: set(items) for user, items in LISTS.items()},
    "text ids": {str(user): [*map(str, items)] for user, items in LISTS.items()},
    "series": pd.Series(LISTS),
    "series of sets": pd.Series(LISTS).map(set),
    "long series": LONG.set_index("user_id")["item_id"],
    "long": LONG.sample(frac=1, random_state=0),
    "twice": pd.concat([LONG, LONG]),
    "labelled": LONG.assign(label=[1, 0, 0] * 3),
    "scored": LONG.assign(score=np.arange(9) / 9),
    "wide": pd.DataFrame.from_dict(LISTS, orient="index"),
    "padded": pd.DataFrame.from_dict(LISTS, orient="index").assign(**{"3": -1}),
    "column": pd.DataFrame({"user": [*LISTS], "city": "Oslo", "candidates": [*LISTS.values()]}),
    "arrow": pa.table({"user_id": [*LISTS], "items": [*LISTS.values()]}),
    "a.csv": LONG.to_csv(index=False),
    "b.csv": "user_id;items\n10;6 4 3\n20;5 1 2\n30;1 3 4\n",
    "c.csv": "10,3,4,6\n20,1,2,5\n30,1,3,4\n",
    "d.json": json.dumps(LISTS),
}


def written(tmp_path, name, given):
    if isinstance(given, str):
        (tmp_path / name).write_text(given)
    return tmp_path / name if isinstance(given, str) else given


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_same_lists_in_the_same_order(name, tmp_path):
    data, usual = read(written(tmp_path, name, FORMS[name])), read(LISTS)
    assert found(data) == LISTS
    assert Given().fold(data, 0, 1).asked().equals(Given().fold(usual, 0, 1).asked())
    assert data.content_hash == usual.content_hash


ONE_LIST = {
    "list": [5, 1, 3, 3],
    "set": {1, 3, 5},
    "range": range(1, 6, 2),
    "array": np.array([1, 3, 5]),
    "series": pd.Series([1, 3, 5], index=[10, 20, 30], name="sku"),
    "index": pd.Index([1, 3, 5]),
    "frame": pd.DataFrame({"in_stock": [1, 3, 5]}),
    "arrow": pa.array([1, 3, 5]),
    "a.csv": "item_id\n1\n3\n5\n",
    "b.txt": "1\n3\n5\n",
    "c.csv": "in stock\n1\n3\n\n5\n",
    "d.json": "[1, 3, 5]",
    "e.csv": pd.Series([1, 3, 5], name="item_id").to_csv(),
    "f.csv": "item_id,\n1,\n3,\n5,\n",
}


@pytest.mark.parametrize("name", ONE_LIST)
def test_one_list_for_all_is_one_object(name, tmp_path):
    cells = Given().fold(read(written(tmp_path, name, ONE_LIST[name])), 0, 1).asked()["candidates"]
    assert sorted(cells[0]) == [1, 3, 5]
    assert cells[0] is cells[1] is cells[2]


@pytest.mark.parametrize("top", ["", "sku\n", "in stock\n"])
def test_a_column_of_text_ids_keeps_its_first_row_and_loses_its_header(top, tmp_path):
    names = dict(enumerate([None, "item", "kiwi", "007", "pear", "plum", "fig"]))
    train, test = (it.assign(item_id=it.item_id.map(names)) for it in (TRAIN, TEST))
    stock = written(tmp_path, "stock.txt", f"{top}item\n007\nfig\n")
    assert found(evalrs.Dataset.read(train, test=test, candidates=stock))[10] == ["007", "fig", "item"]


def test_the_hash_follows_the_candidates():
    others = [None, LISTS, {**LISTS, 30: [1]}, dict(zip([20, 10, 30], LISTS.values(), strict=True)), [1, 3]]
    assert len({read(it).content_hash for it in others}) == 5


def test_a_list_may_be_long_and_keeps_the_items_that_the_catalogue_lacks():
    data = read({10: range(1, 3001), 20: [5], 40: [1]})
    assert found(data) == {10: [*range(1, 3001)], 20: [5], 30: []}
    assert data.notes[-2:] == (
        "the candidates: ignored 1 list whose user is not in the data.",
        "the candidates: the catalogue lacks 2,994 items, such as 7. They stay candidates.",
    )


def test_the_place_of_the_target_in_the_file_is_lost():
    users = np.arange(2000)
    train = pd.DataFrame({"user_id": users, "item_id": 4})
    for target, lists in ((0, [0, 1, 2, 3]), (8, [5, 6, 7, 8])):
        data = evalrs.Dataset.read(
            train, test=train.assign(item_id=target), candidates=dict.fromkeys(users.tolist(), lists)
        )
        places = [cell.index(target) for cell in Given().fold(data, 0, 1).asked()["candidates"]]
        assert np.bincount(places) / len(places) == pytest.approx([0.25] * 4, abs=0.04)


VISITS = pd.DataFrame(
    {
        "user_id": [1, 1, 1, 1, 1, 1, 2, 2],
        "visit_id": [70, 70, 71, 71, 72, 72, 71, 71],
        "item_id": [1, 2, 3, 4, 5, 6, 7, 8],
        "timestamp": range(8),
    }
)


def by_first_item(candidates, events=VISITS):
    frame = NextItem(at=2).fold(evalrs.Dataset.read(events, candidates=candidates), 0, 1).asked()
    return {shown[0]: sorted(cell) for shown, cell in zip(frame["items"], frame["candidates"], strict=True)}


def test_lists_by_user_by_session_and_by_both():
    assert by_first_item({1: [4, 6], 2: [8]}) == {3: [4, 6], 5: [4, 6], 7: [8]}
    by_visit = pd.Series({71: [4, 8], 72: [6]})
    for given in (by_visit.to_dict(), by_visit.rename_axis("visit_id"), by_visit.rename_axis("session_id")):
        assert by_first_item(given) == {3: [4, 8], 5: [6], 7: [4, 8]}
    both = pd.DataFrame({"user_id": [1, 2, 1], "visit_id": [71, 71, 71], "item_id": [4, 8, 1]})
    assert by_first_item(both) == {3: [1, 4], 5: [], 7: [8]}
    assert by_first_item(both.groupby(["user_id", "visit_id"]).item_id.agg(list)) == by_first_item(both)


def test_sessions_that_are_the_users_and_baskets():
    clicks = VISITS.drop(columns="user_id").rename(columns={"visit_id": "session_id"})[:6]
    assert by_first_item(pd.Series({71: [4], 72: [6]}).rename_axis("session_id"), clicks) == {3: [4], 5: [6]}
    data = evalrs.Dataset.read(VISITS, candidates={71: [3], 72: [6]})
    assert found(data, NextBasket(at=2)) == {1: [3], 2: [3]}
    with pytest.raises(InputError, match="asks user 1 once for several sessions"):
        found(data, TimeCut(at=2))


def test_lists_by_the_item_that_is_asked_about():
    asked = found(evalrs.Dataset.read(VISITS, candidates={3: [4, 5], 7: [1]}), SimilarItems(at=2))
    assert asked == {3: [4, 5], 4: [], 5: [], 6: [], 7: [1], 8: []}
    table = pd.DataFrame({"item_id": [3, 7], "candidates": [[4, 5], [1]]})
    assert found(evalrs.Dataset.read(VISITS, candidates=table), SimilarItems(at=2)) == asked
    by_user = pd.DataFrame({"user_id": [1], "item_id": [4]})
    with pytest.raises(InputError, match=r"No test item .* by user.* as query_id"):
        found(evalrs.Dataset.read(VISITS, candidates=by_user), SimilarItems(at=2))


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ([], "the candidates has no items"),
        (7, "the candidates is a int"),
        ("absent.csv", "Cannot read absent.csv"),
        ([0.5, 0.25], "the candidates"),
        ([77, 88], r"items such as \[77, 88\], but"),
        (["1", "kiwi"], "something other than ids, such as 'kiwi'"),
        (["1", "007"], "plain integers"),
        ({77: [1]}, "has no such user"),
        ({10: []}, "has no items"),
        ([[1, 2], [3, 4], [5, 6]], "not its row numbers"),
        (pd.DataFrame({"session_id": [10], "item_id": [1]}), "has no session column"),
        (pd.DataFrame({"item_id": [1], "quantity": [10]}), "no user.*single column"),
    ],
)
def test_what_cannot_be_read_is_refused_at_once(given, says):
    with pytest.raises(InputError, match=says):
        read(given)
