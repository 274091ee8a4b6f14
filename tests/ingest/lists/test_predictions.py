import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalrs.data.codes import Ids
from evalrs.errors import InputError
from evalrs.ingest.lists.answers import align
from evalrs.lists.faults import count_list_faults, count_seen

USERS = np.array([5, 9])
ITEMS = Ids(np.array([10, 20, 30]))
CLEAN = pd.DataFrame([[20, 10], [30, -1]], index=USERS)


@pytest.mark.parametrize(
    "frame",
    [
        CLEAN,
        CLEAN.iloc[::-1],
        CLEAN.to_numpy(),
        CLEAN.set_axis(["best", "next"], axis=1),
        CLEAN.set_axis(["track_id", "track_id"], axis=1),
        CLEAN.set_axis([7, 3], axis=1),
        CLEAN.assign(score=[3, 10]),
        CLEAN.assign(score_0=0.5, score_1=0.25).iloc[:, [0, 2, 1, 3]],
        pd.DataFrame({"picks": [[20, 10], [30]]}, index=USERS),
        pd.DataFrame({"user_id": [9, 5, 5], "track_id": [30, 10, 20], "score": [1, 10, 20]}),
        pd.DataFrame({"item_id": [30, 10, 20], "rank": [1, 2, 1]}, index=[9, 5, 5]),
        {9: [30], 5: [20, 10]},
        {9: {30: 0.1}, 5: {10: 0.2, 20: 0.3}},
        CLEAN.astype(float).set_axis(USERS.astype(float)),
        CLEAN.astype(str).set_axis(USERS.astype(str)).rename(columns=str),
        CLEAN.replace(-1, np.nan),
        CLEAN.replace(-1, 0).astype("float32"),
        CLEAN.astype("Int64").mask(CLEAN < 0),
        CLEAN.astype(object).where(CLEAN > 0, None),
        CLEAN.astype("category"),
        CLEAN.rename_axis("user_id").reset_index(),
        CLEAN.set_axis(pd.MultiIndex.from_arrays([USERS])),
        CLEAN.set_axis(pd.Index([(5,), (9,)], tupleize_cols=False)),
    ],
)
def test_each_habit_gives_the_same_lists(frame):
    assert align(frame, USERS, ITEMS).ids(ITEMS.values).tolist() == [[20, 10], [30, -1]]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (None, "is a NoneType"),
        (CLEAN.to_numpy()[:1], "has users such as 0"),
        (CLEAN.iloc[:0], "0 rows"),
        (CLEAN.reset_index(drop=True), r"indexed by \[0, 1\]"),
        (pd.concat([CLEAN, CLEAN]), "user 5 has several rows"),
        (CLEAN / 7, "a score, not an id"),
        (CLEAN * np.inf, "too large to be an exact id"),
        (CLEAN.assign(more=[[10, 20], [30]]), "where one id belongs"),
        (pd.DataFrame([["Help!"], ["Yesterday"]], index=USERS), "other than ids"),
    ],
)
def test_a_wrong_shape_is_named_with_its_cure(frame, message):
    with pytest.raises(InputError, match=f"{message}.*Return a DataFrame indexed by user id"):
        align(frame, USERS, ITEMS)


def test_row_numbers_that_match_some_users_by_chance_are_refused():
    with pytest.raises(InputError, match="indexed by"):
        align(pd.DataFrame([[10], [20], [30]]), np.array([1, 2, 7]), ITEMS)


def test_floats_that_cannot_hold_the_ids_are_refused():
    items = Ids(np.array([2**24, 2**24 + 1]))
    with pytest.raises(InputError, match="too large to be an exact id"):
        align(pd.DataFrame([[2**24 + 1]] * 2, index=USERS, dtype="float32"), USERS, items)


def test_text_ids_stay_text():
    items, users = Ids(np.array(["007", "7", "NA"], dtype=object)), np.array(["a", "b"], dtype=object)
    predictions = align(pd.DataFrame([["007", "NA", "x"], [7, None, -1]], index=users), users, items)
    assert predictions.ids(items.values).tolist() == [["007", "NA", "x"], ["7", None, None]]


def test_zero_is_an_item_where_the_catalogue_has_it_and_a_run_of_it_is_reported():
    predictions = align(pd.DataFrame([[1, 0, 0], [1, 2, 0]], index=USERS), USERS, Ids(np.arange(3)))
    assert predictions.codes.tolist() == [[1, 0, 0], [1, 2, 0]]
    assert count_list_faults(predictions.codes, depth=100, zero_code=0)["zero_padded_lists"] == 1


@given(st.integers(0, 1000))
def test_heard_picks_are_those_that_a_set_finds(seed):
    rng = np.random.default_rng(seed)
    lists, train = rng.integers(-1, 12, (4, 6)), rng.integers(0, 9, (2, 1 + seed % 30))
    users, heard = np.array([0, 2, 3, 8]), set(zip(*train.tolist(), strict=True))
    expected = sum((user, pick) in heard for user, row in zip(users, lists, strict=True) for pick in row)
    assert count_seen(lists, users, *train) == expected
