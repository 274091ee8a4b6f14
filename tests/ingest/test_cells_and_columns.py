"""Cells of several values, and columns beside the events that change the answer."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalrs
from evalrs.data.dataset import Dataset
from evalrs.ingest import reader
from evalrs.splits import Given, NextItem
from tests.support.tables import refusal, saved, use_small_blocks

EVENTS = pd.DataFrame({"user_id": np.repeat([1, 2, 3], 4), "item_id": np.arange(12) % 4})
GENRES = [["Film Noir", "War"], ["War"], ["Film Noir"], []]
FORMS = {
    "frame": lambda frame, *_: frame,
    "csv": lambda frame, folder, name="t.csv": saved(folder, frame.to_csv(index=False), name),
}


def with_column(cells, name="genres"):
    return Dataset.read(EVENTS, items=pd.DataFrame({"item_id": range(len(cells)), name: cells}))


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "write",
    [
        repr,
        json.dumps,
        lambda parts: repr(tuple(parts)),
        lambda parts: str(np.array(parts)),
        lambda parts: str(list(np.array(parts))),
        lambda parts: f"[{', '.join(parts)}]",
        lambda parts: "{" + ",".join(f'"{it}"' if " " in it else it for it in parts) + "}",
        ", ".join,
        ";".join,
    ],
)
def test_several_categories_however_they_are_written(form, write, tmp_path):
    items = FORMS[form](pd.DataFrame({"item_id": range(4), "genres": map(write, GENRES)}), tmp_path)
    genres = Dataset.read(EVENTS, items=items).shared_items["genres"]
    assert genres.fillna("").tolist() == ["Film Noir|War", "War", "Film Noir", ""]
    train, lists = (pd.DataFrame({"user_id": [1], "item_id": [item]}) for item in (0, 1))
    scores = evalrs.score(lists, lists, [test := "Miscalibration(item.genres)@1"], train=train, items=items)
    # The history is half of each genre, and the list all War.
    assert scores[test].value == pytest.approx(0.5 * np.log2(0.5 / 0.005) + 0.5 * np.log2(0.5 / 0.995))


@given(
    st.lists(st.lists(st.text("ab1. ,'\"\\[]é😀", min_size=1), min_size=1), min_size=1, max_size=4),
    st.sampled_from([repr, json.dumps]),
)
def test_a_written_list_is_the_list(lists, write):
    assert with_column(list(map(write, lists))).shared_items["genres"].tolist() == list(map("|".join, lists))


def test_written_lists_keep_the_hash_of_their_text():
    assert with_column(list(map(json.dumps, GENRES))).content_hash == with_column(GENRES).content_hash


@pytest.mark.parametrize(
    "cells",
    [
        ["Austen, Jane", "Hickam, Homer", "Homer", "Woolf, Virginia"],
        ["Matrix, The", "[REC]", "(500) Days of Summer", "Heat"],
        ["[0.5, 1.0]", "[1.0, 2.0]", "[1, 2]", "[0.0, 0.0]"],
        ["(0, 10]", "(10, 20]", "[20, 30)", "(30, 40)"],
        ["[{'id': 1}]", "[['A', 'B']]", "{'a': 1}", "[]"],
        ["A, B|C", "A", "B", "C"],
    ],
)
def test_other_cells_stay_whole(cells):
    data = with_column(cells, "about")
    assert (data.shared_items["about"].tolist(), data.notes) == (cells, ())


def test_categories_in_doubt_stay_whole_with_a_note():
    data = with_column(cells := ["A, B", "B", "C, A", "B"])
    assert data.shared_items["genres"].tolist() == cells and "'A, B' counts as one category" in data.notes[0]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("alone", "cell"),
    [
        (["1", "2"], "1 2"),
        (["B1", "B2"], "B1|B2"),
        (["B1", "B2"], "['B1', 'B2']"),
        (["tea", "jam"], "tea jam"),
        (["green tea", "jam"], "green tea, jam"),
    ],
)
def test_a_few_lists_of_items_get_a_cure_that_works(form, alone, cell, tmp_path):
    train = pd.DataFrame({"user_id": 1, "items": [*map(str, range(10, 500)), *alone], "timestamp": 7})
    late = pd.DataFrame({"user_id": [2], "items": cell, "timestamp": 8})
    events, columns = pd.concat([train, late]), {"item": "items"}
    source = FORMS[form](events, tmp_path)
    if cell != "1 2":  # which is plainly a list
        assert "item_lists=True" in refusal(Dataset.read, source, columns=columns)
    assert Dataset.read(source, columns=columns, item_lists=False).events().item_id.iloc[-1] == cell
    read = Dataset.read(source, columns=columns, item_lists=True).events().astype({"item_id": str})
    assert read[492:].values.tolist() == [[2, item, 8] for item in alone]


def test_titles_are_no_lists():
    titles = ["Love", "Song", "Love Song", "Toy Story 2", "2", "1", "1, 2", "Hello, Love", "Apollo 13"]
    assert Dataset.read(pd.DataFrame({"user_id": 1, "item_id": titles})).notes == ()


def test_the_rest_of_a_line_is_never_other_columns_in_silence(tmp_path):
    rest = {"item": "rest"}
    path = saved(tmp_path, "user_id,items,timestamp\n1,1 14 5,1700000000\n")
    assert "'items' and 'timestamp' as items" in refusal(Dataset.read, path, columns=rest)
    path = saved(tmp_path, "who,what,when\n1,14,1700000000\n")
    assert "'who what when' as ids" in Dataset.read(path, columns=rest).notes[0]
    assert "'what' and 'when' as items" in refusal(Dataset.read, path, columns=rest, header=True)
    assert len(Dataset.read(saved(tmp_path, "user,item1,item2\n1,14,5\n"), columns=rest)) == 2
    path = saved(tmp_path, "user_id,items\n1,1 14 5\n")
    assert Dataset.read(path).events().item_id.tolist() == [1, 14, 5]
    assert Dataset.read(path, columns=rest).events().item_id.tolist() == [1, 14, 5]


TEST = pd.DataFrame({"user_id": [1, 2, 3], "item_id": [7, 8, 9]})


def test_several_folds_of_test_rows_are_refused():
    assert "several values of 'fold'" in refusal(Dataset.read, EVENTS, test=TEST.assign(fold=[0, 1, 0]))
    assert len(Dataset.read(EVENTS, test=TEST.assign(fold=[0, 1, 0]), columns={"fold": None})) == 15
    assert len(Dataset.read(EVENTS, test=TEST.assign(fold=1))) == 15


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("in_train", [False, True])
@pytest.mark.parametrize("flags", [[1, 0, 1], [True, False, True], ["yes", "no", "yes"]])
def test_clicked_in_the_test_rows_is_as_label(form, in_train, flags, tmp_path):
    def read(name, **options):
        train = EVENTS.assign(**{name: flags * 4}) if in_train else EVENTS
        return Dataset.read(train, test=FORMS[form](TEST.assign(**{name: flags}), tmp_path), **options)

    data = read("Clicked")
    assert Given().fold(data, 0, 1).test().item_id.tolist() == [7, 9]
    assert data.content_hash == read("label").content_hash
    assert sum("read 'Clicked' as relevance" in note for note in data.notes) == 1
    assert "not used" not in " ".join(data.notes)
    assert "relevance" not in read("Clicked", columns={"relevance": ""}).events()


def test_two_outcomes_in_the_test_rows_are_refused():
    test = TEST.assign(clicked=[1, 0, 1], bought=[0, 0, 1])
    assert "'clicked' and 'bought' could each" in refusal(Dataset.read, EVENTS, test=test)
    assert "relevance" not in Dataset.read(EVENTS, test=TEST.assign(zz=[1, 0, 1])).events()


def sessions(folder, first, second):
    early = "1,1,z,0\n" * 30
    late = f"1,{first},a,10\n1,{first},b,11\n1,{second},c,20\n1,{second},d,21\n"
    return saved(folder, f"user_id,session_id,item_id,timestamp\n{early}{late}")


def shown(data):
    return sorted(NextItem(at=5).fold(data, 0, 1).asked()["items"])


@pytest.mark.parametrize(
    "ids", [("7.1", "7.10"), ("1234567890.1600000001", "1234567890.1600000002"), ("1e3", "1000")]
)
@pytest.mark.parametrize("large", [False, True])
def test_sessions_that_look_like_decimals(ids, large, tmp_path, monkeypatch):
    if large:
        use_small_blocks(monkeypatch)
        monkeypatch.setattr(reader, "CACHE_FROM_BYTES", 1)
    data = Dataset.read(path := sessions(tmp_path, *ids))
    assert data.events().session_id.dtype.kind in "if"
    assert '{"session": "session_id"}' in (data.notes[0] if "1e3" in ids else refusal(shown, data))
    named = Dataset.read(path, columns={"session": "session_id"})
    assert (shown(named), named.notes) == ([["a"], ["c"]], ())


def test_sessions_of_floats(tmp_path):
    named = {"session": "session_id"}
    path = sessions(tmp_path, "7.0", "NA")
    assert Dataset.read(path).content_hash == Dataset.read(path, columns=named).content_hash
    assert Dataset.read(path).notes == ()
    frame = pd.read_csv(sessions(tmp_path, 7.1, 7.2))
    data = Dataset.read(frame, columns=named)
    assert shown(data) == [["a"], ["c"]] and "holds floats" in data.notes[0]
    assert "read as numbers" in refusal(shown, Dataset.read(frame.assign(session_id=2.0**60)))
    assert "exact id" in refusal(Dataset.read, sessions(tmp_path, "1.23457E+11", 5), columns=named)
