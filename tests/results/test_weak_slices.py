from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import evalrs
from evalrs.errors import InputError
from evalrs.lists.outcomes import Outcomes
from evalrs.metrics.measures import Mean
from evalrs.metrics.rectest import RecTestInfo
from evalrs.results.finishing import finish
from evalrs.results.slice_attributes import label
from evalrs.results.weak_slices import weak_slices
from tests.support.runs import golden_result
from tests.support.simulated import labels, record_of, run_of, with_attributes


def test_a_planted_pair_of_a_user_column_and_an_item_column_comes_first():
    record = with_attributes(
        np.random.default_rng(0), weak=lambda users, genre: (users[0] == 1) & (genre == 2)
    )
    worst = weak_slices(record).iloc[0]
    assert worst.group == "c0 = s1 and genre = s2"
    assert worst.low < -0.2 < worst.high < 0
    chosen = [
        (fold, (fold.user_attributes["c0"].codes == 1) & (fold.target_attributes["genre"].codes == 2))
        for fold in record.folds
    ]
    assert worst.value == pytest.approx(
        np.concatenate([it.outcomes.ranks[rows] > 0 for it, rows in chosen]).mean()
    )
    assert worst.users == len(set(np.concatenate([it.users[rows] for it, rows in chosen])))


def test_a_weak_value_does_not_bring_all_its_pairs():
    record = with_attributes(np.random.default_rng(0), weak=lambda users, genre: users[3] == 0)
    assert weak_slices(record).group.tolist() == ["c3 = s0"]
    assert weak_slices(record, min_users=1000).empty


def test_none_is_found_where_there_is_none():
    random = np.random.default_rng(0)
    assert sum(not weak_slices(with_attributes(random, users=1000)).empty for _ in range(100)) <= 5


def test_repeating_a_fold_is_no_new_evidence():
    fold = with_attributes(np.random.default_rng(0)).folds[0]
    assert weak_slices(record_of(*[fold] * 8)).empty


def test_a_test_where_lower_is_better_and_some_users_have_no_value():
    random, codes = np.random.default_rng(0), np.arange(900) % 3
    cost = np.where(random.random(900) < 0.2, np.nan, random.normal(10 + 2 * (codes == 1)))
    record = run_of(np.arange(900) % 2, cost=Mean(cost))
    record.tests["cost"] = RecTestInfo(higher_is_better=False)
    record.folds[0].user_attributes = {"plan": labels(codes)}
    ((_, found),) = weak_slices(record, "cost").iterrows()
    assert found.group == "plan = s1"
    inside, outside = (cost[(codes == 1) == side] for side in (True, False))
    gap = np.nanmean(inside) - np.nanmean(outside)
    margin = 1.96 * np.hypot(*(stats.sem(side, nan_policy="omit") for side in (inside, outside)))
    assert (found.gap, found.low, found.high) == pytest.approx((gap, gap - margin, gap + margin), abs=0.002)


def test_with_several_targets_each_is_found_on_its_own():
    record = run_of([1] * 100)
    outcomes = Outcomes(np.arange(101) * 2, np.tile([1, 0], 100))
    attributes = {
        "user_attributes": {"kind": labels(np.arange(100) % 2)},
        "target_attributes": {"kind": labels(np.arange(200) % 2)},
    }
    table = weak_slices(record_of(replace(record.folds[0], outcomes=outcomes, **attributes)))
    assert table[["group", "users", "value", "rest"]].to_numpy().tolist() == [["item kind = s1", 100, 0, 1]]


def test_a_saved_run_is_searched_without_its_data(tmp_path):
    result = golden_result()
    loaded = evalrs.Result.load(result.save(tmp_path / "knn.json"))
    assert result.weak_slices().group[0].startswith("target popularity = ")
    pd.testing.assert_frame_equal(finish(loaded, None, None).weak_slices(), result.weak_slices())
    attributes = {**loaded.folds[0].user_attributes, **loaded.folds[0].target_attributes}
    assert {"country", "age", "history length", "artist"} <= set(attributes)
    assert not {"gender_id", "artist_id"} & set(attributes)


def test_what_cannot_be_searched_is_refused():
    with pytest.raises(InputError, match="no user or item columns"):
        weak_slices(run_of([1, 0]))
    with pytest.raises(InputError, match="Use one of: HIT_RATE, MRR"):
        weak_slices(with_attributes(np.random.default_rng(0), users=100), "nDCG")


@pytest.mark.parametrize(
    ("column", "names"),
    [
        (pd.Series([*range(20), np.nan]), ("0 to 3", "4 to 7", "8 to 11", "12 to 15", "16 to 19", "(blank)")),
        (pd.Series([0] * 80 + list(range(1, 21))), ("0", "1 to 20")),
        (pd.Series([3, 1, None, 2], dtype="Int64"), ("1", "2", "3", "(blank)")),
        (pd.Series(["a"] * 10 + ["b"] * 11 + ["c", None]), ("b", "a", "(other)", "(blank)")),
        (pd.Series(["a"] * 10 + ["b"] * 11, dtype="category"), ("b", "a")),
        (pd.Series([True] * 10 + [False] * 10), ("True", "False")),
        (pd.Series([7] * 10 + list(range(20, 40)), name="shop_id"), ("7", "(other)")),
        (pd.Series([np.nan] * 3), ("(blank)",)),
    ],
)
def test_labels_of_a_column(column, names):
    assert label(column).names == names


def test_labels_of_dates_close_numbers_and_lists():
    assert (
        label(pd.Series(pd.date_range("2020-01-01", periods=20, tz="UTC"))).names[0]
        == "2020-01-01 to 2020-01-04"
    )
    assert len(label(pd.Series(1000.5 + np.arange(20) / 1e4)).names) == 5
    assert label(pd.Series([[0.5, 0.1], [0.2, 0.3]] * 20)) is None
    assert label(pd.Series([[[1]], [[2]]])) is None


def weighted(random, weak_rate):
    """Heavy weights go with misses, as rare items do. The weak group is c0 = s1."""
    users = 3000
    group, heavy = random.integers(4, size=users), random.random(users) < 0.2
    found = random.random(users) < np.where(heavy, 0.2, 0.6) * np.where(group == 1, weak_rate, 1)
    weights = np.where(heavy, 1.0, 0.05)
    record = run_of(found, rare=Mean(found.astype(float), weights))
    record.folds[0].user_attributes = {
        "c0": labels(group, 4),
        "c1": labels(random.integers(4, size=users), 4),
    }
    return record, group, found, weights


def test_a_group_is_judged_by_the_tests_own_weights():
    record, group, found, weights = weighted(np.random.default_rng(0), 0.1)
    first = weak_slices(record, "rare").iloc[0]
    expected = [np.average(found[side], weights=weights[side]) for side in (group == 1, group != 1)]
    assert (first.group, [first.value, first.rest]) == ("c0 = s1", pytest.approx(expected))


def test_weights_raise_no_false_alarms():
    random = np.random.default_rng(1)
    assert np.mean([len(weak_slices(weighted(random, 1)[0], "rare")) > 0 for _ in range(150)]) <= 0.06


def test_of_many_columns_only_the_weakest_are_paired_and_the_correction_counts_all_pairs(monkeypatch):
    record = with_attributes(
        np.random.default_rng(0),
        columns=12,
        weak=lambda users, genre: (users[9] == 1) & (users[11] == 2),
        weak_rate=0,
    )
    whole = weak_slices(record)
    monkeypatch.setattr("evalrs.results.weak_slices.MOST_PAIRED", 4)
    bounded = weak_slices(record)
    assert whole.attrs["searched"] == 13 * 4 + 78 * 16
    assert bounded.attrs["searched"] == 13 * 4 + 6 * 16
    assert whole.attrs["unpaired"] == []
    assert len(bounded.attrs["unpaired"]) == 9
    assert bounded.group[0] == whole.group[0] == "c9 = s1 and c11 = s2"
    assert bounded.p_adjusted[0] == pytest.approx(whole.p_adjusted[0], rel=1e-9, abs=0)


def test_choosing_the_columns_to_pair_finds_none_where_there_is_none(monkeypatch):
    monkeypatch.setattr("evalrs.results.weak_slices.MOST_PAIRED", 4)
    random = np.random.default_rng(0)
    assert sum(not weak_slices(with_attributes(random, users=1000, columns=20)).empty for _ in range(60)) <= 3
