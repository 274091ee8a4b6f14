"""What a split leaves out is counted, and the result says so."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalrs
from evalrs.errors import InputError
from evalrs.models import Popular
from evalrs.splits import Bootstrap, Given, LeaveLastN, RandomHoldout, RollingWindows, TimeCut, UserKFold
from tests.support.runs import dataset_of

# Ann buys 1 again at the end, Bob only ever buys 1, and Cy comes after the cut at 10.
ROWS = [(1, 1, 1), (1, 2, 2), (1, 3, 11), (1, 1, 12), (2, 1, 3), (2, 1, 13), (3, 4, 14), (3, 5, 15)]


def data_of(rows):
    events = pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp"])
    return dataset_of(events.assign(is_test=(events.timestamp >= 10).astype(int)))


def by_cause(fold):
    return {
        next(word for word in ("repeats", "cold", "few") if word in why): n for why, n in fold.dropped.items()
    }


@pytest.mark.parametrize(
    ("split", "targets", "dropped"),
    [
        (TimeCut(at=10, cold_users=True), 3, {"repeats": 2}),
        (TimeCut(at=10, repeats=True, cold_users=True), 5, {}),
        (TimeCut(at=10), 1, {"repeats": 2, "cold": 2}),
        (RollingWindows(folds=1, window=6, cold_users=True), 3, {"repeats": 2}),
        (Given(overlap="drop", cold_users=False), 1, {"repeats": 2, "cold": 2}),
        (Given(overlap="keep"), 5, {}),
        (LeaveLastN(), 2, {"few": 1, "repeats": 1}),
        (LeaveLastN(n=2), 3, {"few": 2, "repeats": 1}),
        (LeaveLastN(repeats=True), 3, {}),
        (RandomHoldout(n=2), 3, {"few": 2}),
        (UserKFold(folds=1), 2, {"few": 1}),
        (UserKFold(folds=1, n=2), 3, {"few": 2}),
    ],
    ids=repr,
)
def test_each_split_counts_what_it_leaves_out(split, targets, dropped):
    fold = split.fold(data_of(ROWS), 0, 1)
    assert (len(fold.test_rows), by_cause(fold)) == (targets, dropped)


def test_the_core_of_a_bootstrap_counts_the_users_that_it_loses():
    rows = [(user, item, 0) for user in (1, 2, 3) for item in (1, 2, 3)] + [(4, 1, 0), (5, 8, 0), (5, 9, 0)]
    assert by_cause(Bootstrap(fraction=1.0, core=2).fold(data_of(rows), 0, 1)) == {"few": 2}


@given(st.lists(st.tuples(st.integers(1, 5), st.integers(1, 6), st.integers(0, 20))), st.booleans())
def test_every_pair_after_a_cut_is_a_target_or_is_counted(rows, cold_users):
    rows = [*rows, (1, 7, 0), (1, 8, 20)]
    fold = TimeCut(at=10, cold_users=cold_users).fold(data_of(rows), 0, 1)
    assert len(fold.test_rows) + sum(fold.dropped.values()) == len({row[:2] for row in rows if row[2] >= 10})


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 4), st.just(0))))
def test_over_all_folds_every_user_is_tested_or_counted_once(rows):
    rows = [*rows, (1, 7, 0), (1, 8, 0), (2, 7, 0), (2, 8, 0)]
    folds = [UserKFold(folds=2).fold(data_of(rows), number, 1) for number in range(2)]
    assert sum(len(it.test_rows) + sum(it.dropped.values()) for it in folds) == len({row[0] for row in rows})


def remarks(split, tmp_path):
    result = evalrs.evaluate(Popular(), data_of(ROWS), split=split, suite="ranking", verbose=False)
    return " ".join(evalrs.Result.load(result.save(tmp_path / "a.json")).remarks)


def test_a_saved_result_says_how_many_went_and_why(tmp_path):
    said = remarks(TimeCut(at=10, cold_users=False), tmp_path)
    assert "2 targets (40.0%): they are repeats" in said and "repeats=true" in said
    assert "left out 1 new user with no train rows, 50.0% of the 2" in said and "fallback" not in said
    assert "left out" not in remarks(TimeCut(at=10, repeats=True, cold_users=True), tmp_path)


@pytest.mark.parametrize("split", [TimeCut(at=14, cold_users=True), UserKFold(folds=3, cold=True)], ids=repr)
def test_only_cold_users_measure_only_the_fallback(split, tmp_path):
    assert "the model's fallback is all that was measured" in remarks(split, tmp_path)


def test_an_empty_fold_says_where_its_targets_went():
    with pytest.raises(InputError, match=r"no targets. The split left out 1 target: they are repeats"):
        TimeCut(at=10).fold(data_of([(1, 1, 1), (1, 1, 11)]), 0, 1)
