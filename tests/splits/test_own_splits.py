import datetime
import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalrs.data.codes import Ids
from evalrs.data.dataset import Dataset
from evalrs.data.tables import Tables
from evalrs.errors import InputError
from evalrs.splits import Bootstrap, Given, LeaveLastN, RandomHoldout, RollingWindows, TimeCut, UserKFold
from evalrs.splits.choice import choose_split
from evalrs.splits.registry import parse_split, split_from_description
from tests.support.tables import refusal

NAMES = ("user_id", "item_id", "timestamp", "relevance")


def dataset_of(rows):
    """From (user, item[, time[, relevance]]) tuples."""
    users, items, *others = map(np.array, zip(*rows, strict=True))
    user_ids, item_ids = Ids.of(users), Ids.of(items)
    names = NAMES[: 2 + len(others)]
    values = dict(zip(names[2:], others, strict=True))
    return Dataset(
        Tables(names, user_ids, item_ids, user_ids.codes(users), item_ids.codes(items), values, "", "t")
    )


def folds_of(split, rows, seed=1):
    """The train tuples and the test tuples of each fold that is not refused as empty."""
    dataset = dataset_of(rows)
    for number in range(split.n_folds):
        try:
            fold = split.fold(dataset, number, seed)
        except InputError:
            continue
        assert not set(fold.train_rows) & set(fold.test_rows)
        yield [rows[row] for row in fold.train_rows], [rows[row] for row in fold.test_rows]


def pairs(rows):
    return {row[:2] for row in rows}


# So few values that repeated pairs and tied times are the rule.
EVENTS = st.lists(
    st.tuples(st.integers(0, 4), st.integers(0, 6), st.integers(0, 9), st.integers(0, 3)),
    min_size=12,
    max_size=40,
)
BY_TIME = [
    TimeCut(),
    TimeCut(at=5, cold_users=False),
    RollingWindows(folds=2),
    RollingWindows(window=2, history=3),
]
SPLITS = [
    *BY_TIME,
    LeaveLastN(n=2),
    LeaveLastN(by="row"),
    UserKFold(folds=2, n=2),
    UserKFold(folds=2, cold=True),
    RandomHoldout(folds=2, fraction=0.5),
]


@pytest.mark.parametrize("split", SPLITS, ids=repr)
@given(rows=EVENTS)
def test_train_and_test_share_no_pair(split, rows):
    for train, test in folds_of(split, rows):
        assert not pairs(train) & pairs(test)
        assert len(pairs(test)) == len(test) and all(relevance > 0 for *_, relevance in test)


@pytest.mark.parametrize("split", [*BY_TIME, TimeCut(repeats=True)], ids=repr)
@given(rows=EVENTS)
def test_a_time_split_shows_no_future(split, rows):
    for train, test in folds_of(split, rows):
        assert max(row[2] for row in train) < min(row[2] for row in test)


@given(rows=EVENTS, n=st.integers(1, 3))
def test_leave_last_agrees_with_a_loop(rows, n):
    train, targets = [], set()
    for user in {row[0] for row in rows}:
        own = sorted((row for row in rows if row[0] == user), key=lambda row: row[2])
        items = [row[1] for row in own]
        last = [item for item in list(dict.fromkeys(items))[1:] if any(r[1] == item and r[3] for r in own)][
            -n:
        ]
        train += own[: items.index(last[0])] if last else own
        targets |= {(user, item) for item in last}
    found = [(Counter(seen), pairs(test)) for seen, test in folds_of(LeaveLastN(n=n, ties="row"), rows)]
    assert found == ([(Counter(train), targets)] if targets and len({row[2] for row in rows}) > 1 else [])


@given(rows=EVENTS)
def test_k_fold_tests_each_user_once_and_loses_no_other_row(rows):
    tested = []
    for train, test in folds_of(UserKFold(folds=3), rows):
        assert train == [row for row in rows if row[:2] not in pairs(test)]
        assert {row[0] for row in test} <= {row[0] for row in train}
        tested += [row[0] for row in test]
    items = Counter(user for user, _ in pairs(rows))
    assert sorted(tested) == sorted({row[0] for row in rows if row[3] and items[row[0]] > 1})


GRID = [(user, item) for user in range(8) for item in range(10)]


def test_random_splits_follow_the_seed_and_the_sizes():
    split = RandomHoldout(folds=2, fraction=0.25)
    first, again, other = (list(folds_of(split, GRID, seed)) for seed in (1, 1, 2))
    assert first == again != other and first[0] != first[1]
    assert Counter(user for user, _ in first[0][1]) == dict.fromkeys(range(8), 3)
    assert [len(test) for _, test in folds_of(UserKFold(n=50), GRID)] == [18] * 4
    cold = list(folds_of(UserKFold(cold=True), GRID))
    assert [(len(train), len(test), len(dict(test))) for train, test in cold] == [(60, 20, 2)] * 4


def test_a_target_has_its_highest_relevance():
    rows = [(1, 1, 0, 1), (1, 2, 5, 1), (1, 2, 6, 3), (1, 3, 7, 0)]
    for split in (TimeCut(at=5), LeaveLastN()):
        assert list(folds_of(split, rows)) == [([rows[0]], [rows[2]])]


def test_repeats_and_cold_users():
    rows = [(1, 1, 0), (1, 2, 5), (1, 1, 6), (2, 1, 7)]

    def targets(split):
        return pairs(next(folds_of(split, rows))[1])

    assert targets(TimeCut(at=5, cold_users=True)) == {(1, 2), (2, 1)}
    assert targets(TimeCut(at=5)) == targets(LeaveLastN()) == {(1, 2)}
    assert targets(TimeCut(at=5, repeats=True)) == {(1, 1), (1, 2)}
    assert targets(LeaveLastN(repeats=True)) == {(1, 1)}


def test_cuts_and_windows_by_hand():
    days = [(1, day, 1_704_067_200 + day * 86_400) for day in range(10)]  # from 1 January 2024

    def items(split):
        return [tuple([row[1] for row in part] for part in fold) for fold in folds_of(split, days)]

    expected = [(list(range(8)), [8, 9])]
    for split in (TimeCut(), TimeCut(at="2024-01-09"), TimeCut(at=datetime.date(2024, 1, 9))):
        assert items(split) == expected
    assert items(RollingWindows(folds=2, window="2d", history="3 days")) == [
        ([3, 4, 5], [6, 7]),
        ([5, 6, 7], [8, 9]),
    ]
    assert [test for _, test in items(RollingWindows(folds=3, fraction=0.6))] == [[4, 5], [6, 7], [8, 9]]
    assert "run from 2024-01-01" in refusal(TimeCut(at="2030-01-01").fold, dataset_of(days), 0, 1)


@pytest.mark.parametrize("split", [TimeCut(), RollingWindows(), LeaveLastN()])
def test_a_time_split_needs_real_times(split):
    assert "no time column" in refusal(split.fold, dataset_of(GRID), 0, 1)
    assert "the same one" in refusal(split.fold, dataset_of([(*row, 0) for row in GRID]), 0, 1)


def test_given_files_are_checked_for_overlap():
    train = pd.DataFrame({"user": ["a", "a"], "item": [1, 2]})
    dataset = Dataset.read(train, test=pd.DataFrame({"user": ["a", "a", "b"], "item": [2, 3, 1]}))
    message = refusal(choose_split(None, dataset).split.fold, dataset, 0, 1)
    assert "1 of the 3 targets" in message and "user 'a' with item 2" in message
    for settings, rows in [
        ({"overlap": "keep"}, [2, 3, 4]),
        ({"overlap": "drop"}, [3, 4]),
        ({"overlap": "drop", "cold_users": False}, [3]),
    ]:
        fold = Given(**settings).fold(dataset, 0, 1)
        assert (fold.train_rows.tolist(), fold.test_rows.tolist()) == ([0, 1], rows)


def test_a_column_can_give_the_split():
    frame = pd.DataFrame({"user": 1, "item": [1, 2], "part": ["Test", "train"], "stage": ["train", "spare"]})
    dataset = Dataset.read(frame, columns={"split": None})
    assert Given(column="part").fold(dataset, 0, 1).test_rows.tolist() == [0]
    assert "holds 'spare'" in refusal(Given(column="stage").fold, dataset, 0, 1)
    assert "test=" in refusal(Given().fold, dataset, 0, 1)


def test_the_default_split_suits_the_data():
    assert choose_split(None, dataset_of(GRID)).split == UserKFold(folds=4)
    sparse = [(user, user, 0) for user in range(50)] + [(0, 1, 0), (1, 2, 0)]
    assert [len(test) for _, test in folds_of(choose_split(None, dataset_of(sparse)).split, sparse)] == [1, 1]


@pytest.mark.parametrize(
    "split",
    [
        *SPLITS,
        Bootstrap(core=2),
        Given(overlap="drop"),
        TimeCut(at=pd.Timestamp("2024-01-01 12:00")),
        RollingWindows(folds=np.int64(2), window=datetime.timedelta(days=1)),
    ],
    ids=repr,
)
def test_a_split_is_made_again_from_its_description(split):
    assert (
        split_from_description(json.loads(json.dumps(split.describe()))) == split == parse_split(repr(split))
    )


def test_the_split_flag():
    assert parse_split("KFold: folds=5, fraction=.2") == UserKFold(folds=5, fraction=0.2)
    assert parse_split("time:at=2024-06-01T12:00,cold-users=False") == TimeCut(
        at="2024-06-01T12:00", cold_users=False
    )
    assert parse_split("leave-last-n") == parse_split("last") == LeaveLastN()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("best", "no split called 'best'"),
        ("last:2", "key=value"),
        ("last:k=2", "no setting 'k'"),
        ("last:n=0", "n is 0"),
        ("kfold:n=1,fraction=0.5", "both n and fraction"),
        ("kfold:cold=true,n=2", "Leave out n"),
        ("time:fraction=1", "between 0 and 1"),
        ("time:at=01/02/2024", "2024-06-01"),
        ("rolling:window=7ms", "length of time"),
        ("given:cold_users=maybe", "true or false"),
    ],
)
def test_a_bad_split_is_explained(text, words):
    assert words in refusal(parse_split, text)
