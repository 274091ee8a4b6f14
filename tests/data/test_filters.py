import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalrs
from evalrs import Dataset
from evalrs.cli.reading import ReadingFlags
from evalrs.errors import InputError
from evalrs.models import ItemKNN, Popular


def plain_core(events, k):
    while True:
        pairs = events.drop_duplicates(["user_id", "item_id"])
        kept = (events.user_id.map(pairs.user_id.value_counts()) >= k) & (
            events.item_id.map(pairs.item_id.value_counts()) >= k
        )
        if kept.all():
            return events
        events = events[kept]


def ratings(n=900):
    random = np.random.default_rng(3)
    return pd.DataFrame(
        {
            "user_id": random.integers(60, size=n),
            "item_id": [f"i{it}" for it in (90 * random.random(n) ** 3).astype(int)],
            "rating": random.integers(1, 6, size=n),
            "timestamp": np.arange(n),
            "session_id": np.arange(n) // 300,
        }
    )


@pytest.mark.slow
@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), min_size=12, max_size=60), st.integers(1, 4))
def test_the_core_is_that_of_plain_pandas(pairs, k):
    events = pd.DataFrame(pairs, columns=["user_id", "item_id"])
    data, expected = Dataset.read(events), plain_core(events, k)
    if expected.empty:
        with pytest.raises(InputError, match=f"The {k}-core of frame is empty"):
            data.core(k)
    else:
        assert data.core(k).events().to_numpy().tolist() == expected.to_numpy().tolist()


def test_a_long_tail_is_peeled_to_its_end():
    square = [(0, 0), (0, 1), (1, 0), (1, 1)]
    tail = [(user, user - step) for user in range(2, 40) for step in (0, 1)]
    data = Dataset.read(pd.DataFrame(square + tail, columns=["user", "item"])).core(2)
    assert data.events().to_numpy().tolist() == [list(it) for it in square]
    assert data.tables.reading[-1] == (
        "Kept the 2-core, which left out 76 of 80 events, 38 of 40 users and 38 of 40 items."
    )


@pytest.mark.parametrize("by", [None, "all", "user_id", "session_id"])
@pytest.mark.wheels
def test_a_run_is_as_on_a_file_that_never_held_the_rest(by):
    events = ratings()
    kept = plain_core(events[events.rating >= 3], 4)
    ids = events.item_id.unique()
    items = pd.DataFrame({"item_id": ids, "genre": np.arange(len(ids)) % 3})
    vectors = dict(zip(ids, np.random.default_rng(0).random((len(ids), 3)), strict=True))
    lists = {None: None, "all": [*ids[::2], "new"]}.get(by, events)
    lists = events[[by, "item_id"]].iloc[::2] if lists is events else lists
    users = pd.DataFrame({"user_id": range(60), "plan": ["a", "b"] * 30})
    filtered = Dataset.read(
        events, items=items, users=users, vectors=vectors, candidates=lists, min_rating=3, core=4
    )
    direct = Dataset.read(
        kept,
        items=items[items.item_id.isin(kept.item_id)],
        users=users[users.user_id.isin(kept.user_id)],
        vectors={it: vectors[it] for it in kept.item_id},
        candidates=lists,
    )
    assert filtered.items().equals(direct.items()) and filtered.users().equals(direct.users())
    split = "next-item:fraction=0.5" if by == "session_id" else "last"
    ours, theirs = (
        evalrs.evaluate(ItemKNN(), it, suite="ranking", tests=["ILD@10"], split=split, seed=1, verbose=False)
        for it in (pickle.loads(pickle.dumps(filtered)), direct)
    )
    assert ours.values == pytest.approx(theirs.values) and ours["nDCG@10"] > 0
    assert ours.lists(0).equals(theirs.lists(0))


def test_a_result_records_it_and_has_other_data(tmp_path):
    data = Dataset.read(ratings())
    hashes = [it.content_hash for it in (data, data.core(4), data.core(5), data.rated_at_least(4))]
    assert len(set(hashes)) == 4 and data.core(1).content_hash == data.content_hash
    ratings().to_csv(tmp_path / "r.csv", index=False)
    opened = ReadingFlags(min_rating=3, core=4).open(str(tmp_path / "r.csv"), None)
    result = evalrs.evaluate(Popular(), opened, suite="ranking", verbose=False)
    loaded = evalrs.Result.load(result.save(tmp_path / "r.json"))
    assert loaded.data.filters == ("min_rating=3", "core=4")
    low = (ratings().rating < 3).sum()
    assert f"'rating' is 3 or more, which left out {low} of 900 events" in " ".join(loaded.reading)
    with pytest.raises(InputError, match="other content"):
        loaded.with_tests(["Gini@10"], data=data)


@pytest.mark.parametrize(
    ("more", "columns"),
    [
        ({"stars": [5, 1], "plays": [1, 9]}, None),
        ({"stars": [5, 1], "label": [1, 9]}, None),
        ({"stars": [5, 1], "plays": [1, 9]}, {"relevance": "stars"}),
        ({"mark": [5, 1]}, {"weight": "mark"}),
    ],
)
def test_the_rating_is_found_whatever_its_role(more, columns):
    events = pd.DataFrame({"user": 1, "item": [7, 8], **more})
    assert Dataset.read(events, columns=columns, min_rating=4).events().item_id.tolist() == [7]


@pytest.mark.parametrize("rated", [True, False])
def test_test_rows_with_no_rating_stay(rated):
    train = pd.DataFrame({"user": [1, 1, 2], "item": [7, 8, 7], "rating": [5, 1, 2]})
    test = pd.DataFrame({"user": [1, 2], "item": [9, 8], **({"rating": [1, 4]} if rated else {})})
    data = Dataset.read(train, test=test, min_rating=4)
    assert data.events().item_id.tolist() == ([7, 8] if rated else [7, 9, 8])
    assert sum(f"1 of the {2 - rated} test users have no train rows" in it for it in data.notes) == 1


@pytest.mark.parametrize(
    ("more", "options", "says"),
    [
        ({}, {"min_rating": 4}, "has no rating column. Name it"),
        ({"quantity": 5}, {"min_rating": 4}, "no rating column among 'quantity'"),
        ({"rating": 3}, {"min_rating": 4}, "the highest is 3"),
        ({"rating": 3}, {"min_rating": "4"}, "Give a number"),
        ({"rating": "good", "plays": 1}, {"min_rating": 4}, "holds text"),
        ({}, {"core": 0}, "whole number of at least 1"),
        ({}, {"core": 10**30}, "is empty"),
        (
            {"rating": 5},
            {"min_rating": 4, "test": pd.DataFrame({"user": [1], "item": [9], "rating": [1]})},
            "leaves frame no test rows",
        ),
    ],
)
def test_refusals(more, options, says):
    with pytest.raises(InputError, match=says):
        Dataset.read(pd.DataFrame({"user": 1, "item": [7, 8], **more}), **options)


def test_the_note_counts_the_items_that_lost_their_events():
    events = pd.DataFrame({"user": [1, 1, 2, 2], "item": [1, 2, 1, 3], "rating": [5, 1, 4, 5]})
    data = Dataset.read(events, items=pd.DataFrame({"item": range(1, 9)}), min_rating=4)
    assert data.tables.reading[-1].endswith("1 of 4 events, 0 of 2 users and 1 of 3 items.")
