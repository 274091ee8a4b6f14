"""The default split, tied times, the order column, repeats and returns."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalrs
from evalrs import Dataset
from evalrs.models import Frequent, Markov, Popular
from evalrs.splits import Fold, LeaveLastN, NextBasket, NextItem, RollingWindows, Split, TimeCut
from evalrs.splits.choice import choose_split
from evalrs.splits.split import EmptyFold
from tests.support import run_cli, shared
from tests.support.tables import refusal
from tests.support.visits import visits


def read(rows, names="user item timestamp", **options):
    return Dataset.read(pd.DataFrame(rows, columns=names.split()), **options)


def pairs(frame):
    return sorted(zip(frame["user_id"], frame["item_id"], strict=True))


def run(model, data, split=None, **options):
    return evalrs.evaluate(model, data, split=split, verbose=False, **options)


def taking_turns(users):
    return read(
        [(user, (user + turn) % 50, turn * users + user) for user in range(users) for turn in range(10)]
    )


def test_enough_returning_users_get_one_cut_and_fewer_get_four_windows():
    assert choose_split(None, taking_turns(1000)).split == TimeCut(fraction=0.2)
    assert choose_split(None, taking_turns(999)).split == RollingWindows(folds=4, fraction=0.5)
    assert choose_split(None, taking_turns(999), one_fold=True).split == TimeCut(fraction=0.2)


def test_with_no_returning_users_the_refusal_names_splits_that_fit():
    data = read([(user, item, 10 * user + item) for user in range(40) for item in range(3)])
    message = refusal(choose_split, None, data)
    for split in ("last", "time:cold_users=true", "kfold"):
        assert f'split="{split}" ' in message and run(Popular(), data, split).folds
    sessions = Dataset.read(visits(users=False))
    assert 'split="next-item"' in refusal(choose_split, None, sessions)


def test_on_movielens_the_default_never_trains_on_the_future_and_noise_scores_nothing():
    data = Dataset.read(shared("movielens", "ratings.csv"))
    result = run(Popular(), data)
    assert (result.split["kind"], len(result.folds), result.seed) == ("RollingWindows", 4, 42)
    assert [fold.protocol["later_events"] for fold in result.folds] == [0] * 4

    class Noise(evalrs.models.Baseline):
        def scores(self, users):
            return np.random.default_rng(0).random((len(users), len(self.history.items)))

    returning, everyone = (run(Noise(), data, split) for split in ("time", "time:cold_users=true"))
    assert returning["nDCG@10"] < 0.05 and (returning.folds[0].test_users, everyone.folds[0].test_users) == (
        28,
        116,
    )
    [note] = [note for note in returning.remarks if note.code == "new_users_left_out"]
    assert "88 new users" in note and note.level == "warning"
    assert everyone["nDCG@10 (returning users)"] < 0.05 < 0.4 < everyone["nDCG@10 (new users)"]


def test_new_and_returning_users_are_shown_apart_only_where_both_are_tested(tmp_path):
    data = read(
        [(1, "a", 0), (2, "a", 1), (2, "b", 2), (1, "x", 10), (3, "a", 11), (4, "a", 12), (5, "y", 13)]
    )
    suite = evalrs.Suite(["HR@1"])
    both = evalrs.Result.load(
        run(Popular(), data, "time:at=10,cold_users=true", suite=suite).save(tmp_path / "r")
    )
    assert both.values == pytest.approx(
        {"HR@1": 2 / 4, "HR@1 (new users)": 2 / 3, "HR@1 (returning users)": 0}
    )
    assert run(Popular(), data, "time:at=10", suite=suite).values == {"HR@1": 0}


LOGS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 6), st.integers(0, 4)), min_size=2, max_size=25)


@given(LOGS.filter(lambda rows: len({time for *_, time in rows}) > 1), st.integers(1, 2), st.randoms())
def test_last_holds_out_whole_moments_in_any_order_of_rows(rows, n, random):
    train, test = [], []
    for user in {user for user, *_ in rows}:
        own = [(time, item) for who, item, time in rows if who == user]
        firsts = {item: time for time, item in sorted(own, reverse=True)}
        cuts = [time for time in sorted(firsts.values())[-n:] if time > min(own)[0]]
        cut = min(cuts, default=99)
        train += [(user, item) for time, item in own if time < cut]
        test += [(user, item) for item, time in firsts.items() if time >= cut]
    random.shuffle(rows)
    if not test:
        with pytest.raises(EmptyFold, match="ties=row"):
            LeaveLastN(n=n).fold(read(rows), 0, 1)
        return
    fold = LeaveLastN(n=n).fold(read(rows), 0, 1)
    assert (pairs(fold.train()), pairs(fold.test())) == (sorted(train), sorted(test))


BASKET = [(1, "a", 0, 1), (1, "c", 5, 2), (1, "b", 5, 1)]


def test_ties_by_row_or_an_order_column_part_a_moment():
    names = "user item timestamp step"
    assert pairs(LeaveLastN().fold(read(BASKET, names), 0, 1).test()) == [(1, "b"), (1, "c")]
    assert pairs(LeaveLastN(ties="row").fold(read(BASKET, names), 0, 1).test()) == [(1, "b")]
    ordered = read(BASKET, names, columns={"order": "step"})
    assert pairs(LeaveLastN().fold(ordered, 0, 1).test()) == [(1, "c")]
    assert ordered.events()["item_id"].tolist() == ["a", "b", "c"]
    assert ordered.content_hash != read(BASKET, names).content_hash


def test_an_order_with_no_time_gets_the_last_items_by_default():
    data = read([(1, "c", 30), (1, "a", 4), (1, "b", 10)], "user item Step", columns={"order": "step"})
    split = choose_split(None, data).split
    assert split == LeaveLastN() and pairs(split.fold(data, 0, 1).test()) == [(1, "c")]


@pytest.mark.parametrize(
    ("cell", "name", "words"),
    [("third", "step", "event 2 has 'third'"), (None, "step", "event 2 has nothing"), (2, "stop", "'stop'")],
)
def test_an_order_that_orders_nothing_is_refused(cell, name, words):
    rows = [(1, "a", "1"), (1, "b", cell and str(cell))]
    assert words in refusal(read, rows, "user item step", columns={"order": name})


def test_next_item_refuses_tied_times_and_follows_the_order_column():
    clicks = [(session, item, session, item) for session in range(20) for item in (2, 0, 3, 1)]
    names = "session_id item timestamp step"
    message = refusal(NextItem().fold, read(clicks, names), 0, 1)
    assert '{"order": "NAME"}' in message and "ties=row" in message
    assert NextItem(ties="row").fold(read(clicks, names), 0, 1).test()["item_id"].tolist()[:3] == [0, 3, 1]
    for columns in ({"order": "step"}, {"order": "step", "time": None}):
        data = read(clicks, names, columns=columns)
        assert NextItem().fold(data, 0, 1).test()["item_id"].tolist() == [1, 2, 3] * 4
        assert run(Markov(), data, "next-item")["MRR@20"] == 1


def test_next_basket_can_hold_out_each_users_last_basket():
    rows = [(1, 9, "a", 1), (1, 5, "b", 2), (1, 7, "a", 3), (1, 7, "c", 3), (2, 4, "a", 9), (3, 1, "b", 0)]
    rows.append((3, 2, "d", 1))
    by_time = read(rows, "user order_id item timestamp")
    by_number = read(rows, "user order_id item order_number", columns={"order": "order_number"})
    for data in (by_time, by_number):
        fold = NextBasket(last=True).fold(data, 0, 1)
        assert pairs(fold.test()) == [(1, "a"), (1, "c"), (3, "d")]
        assert pairs(fold.train()) == [(1, "a"), (1, "b"), (2, "a"), (3, "b")]
        assert list(fold.dropped.values()) == [1]
    assert "last=true" in refusal(NextBasket().fold, by_number, 0, 1)
    assert "no test period" in refusal(NextBasket, last=True, fraction=0.1)


def test_baselines_follow_the_splits_repeats_on_the_shop():
    columns = {"user": "household_id", "time": "transaction_timestamp"}
    data = Dataset.read(shared("shop", "transactions.parquet"), columns=columns)
    result = run(Frequent(), data, "time:repeats=true,cold_users=true", suite=evalrs.Suite(["nDCG@10"]))
    assert result["nDCG@10"] == pytest.approx(0.42456, abs=1e-5)  # what 0.1.0 gave Frequent(repeats=True)


class LastRow(Split):
    n_folds = 1

    def fold(self, dataset, number, seed):
        tested = dataset.events()["timestamp"].to_numpy() >= 8
        return Fold(dataset, number, ~tested, tested)


@pytest.mark.parametrize("split", ["time:at=8,repeats=true", "last:repeats=true", LastRow()], ids=str)
def test_a_baseline_lists_what_was_had_where_that_can_be_a_target(split):
    data = read([(1, "a", 0), (1, "b", 1), (1, "a", 2), (1, "a", 8)])
    result = run(Frequent(), data, split, suite=evalrs.Suite(["HR@1"]))
    assert result["HR@1"] == result.folds[0].yardsticks["HR@1"]["popular"] == 1


RETURNS = [(1, "a", 0, 1, "cart"), (1, "r", 1, -1, "Remove_From_Cart"), (1, "b", 8, 2, "cart")]
RETURNS += [(1, "s", 9, -3, "Remove_From_Cart")]


@pytest.mark.parametrize("split", ["last", "time:at=8", LastRow()], ids=str)
@pytest.mark.parametrize("column", ["quantity", "event_type"])
def test_a_negative_row_is_no_target_and_no_train_row(split, column):
    events = pd.DataFrame(RETURNS, columns=["user", "item", "timestamp", "quantity", "event_type"])
    data = Dataset.read(events[["user", "item", "timestamp", column]])
    result = run(Popular(), data, split, keep_models=True)
    assert result.trained_models[0].history.items.values.tolist() == ["a"]
    assert result.catalogue[result.folds[0].targets].tolist() == ["b"]
    assert ["2 rows" in note for note in result.remarks if note.code == "negative_rows"] == [True]
    assert result.with_tests(["Novelty@3"], data=data, split=split).folds[0].train_rows == 1


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        ("qty", 1, -1),
        ("type", "Order Completed", "Order Refunded"),
        ("behavior", "return_visit", "deleteFromCart"),
        ("event", "skip_intro", "order_cancelled"),
    ],
)
def test_negative_rows_are_found_beside_a_rating_and_refused_in_a_truth(column, good, bad):
    rows = [(1, "a", 1, 5, good), (1, "b", 2, 5, good), (1, "c", 3, 5, bad)]
    events = pd.DataFrame(rows, columns=["user", "item", "timestamp", "rating", column])
    assert pairs(LeaveLastN().fold(Dataset.read(events), 0, 0).test()) == [(1, "b")]
    kept = Dataset.read(events, columns={"weight": None, "event": None})
    assert pairs(LeaveLastN().fold(kept, 0, 0).test()) == [(1, "c")]

    truth = events[["user", "item", column]]
    assert "takes something back" in refusal(evalrs.score, truth, {1: ["c"]}, "HR@1")
    assert evalrs.score(truth, {1: ["c"]}, "HR@1", columns={"relevance": None})["HR@1"].value == 1
    assert evalrs.score(truth[:2], {1: ["c"]}, "HR@1")["HR@1"].value == 0


def test_the_default_split_takes_the_only_column_of_dates_and_refuses_two():
    events = taking_turns(30).events()
    events["placed"] = pd.to_datetime(events.pop("timestamp"), unit="D", origin="2020-01-01")
    choice = choose_split(None, Dataset.read(events))
    assert choice.split == RollingWindows(folds=4, fraction=0.5)
    assert [note.code for note in choice.notes] == ["time_column"]
    assert "could each be the time" in refusal(
        Dataset.read, events.assign(shipped=events["placed"] + pd.Timedelta(days=3))
    )


def test_a_negative_kind_is_a_target_if_it_is_asked_for():
    data = read(RETURNS, "user item timestamp quantity event_type")
    assert pairs(TimeCut(at=8, targets="remove_from_cart").fold(data, 0, 1).test()) == [(1, "s")]


def test_a_stored_result_that_counted_returns_takes_further_tests(tmp_path):
    data = read(RETURNS, "user item timestamp quantity event_type")
    as_it_was = evalrs.data.event_roles.changed(data, keeps_negative_rows=True)
    stored = evalrs.Result.load(run(Popular(), as_it_was, "last").save(tmp_path / "r.json"))
    assert stored.with_tests(["Novelty@3"], data=data).folds[0].train_rows == 3


def test_exported_queries_give_no_target_away_unless_all_prefixes_are_asked_for(tmp_path):
    visits(users=False).to_csv(tmp_path / "log.csv", index=False)
    per_session = {}
    for split in ("next-item", "next-item:prefixes=all"):
        assert (
            run_cli(
                "queries", "--data", tmp_path / "log.csv", "--split", split, "-o", tmp_path / "q"
            ).returncode
            == 0
        )
        per_session[split] = pd.read_parquet(tmp_path / "q" / "truth.parquet")["session_id"].value_counts()
    one, every = per_session.values()
    assert one.max() == 1 < every.max() and set(one.index) == set(every.index)


@pytest.mark.parametrize(("split", "is_noted"), [("random", True), ("given", False)])
def test_a_split_that_pools_given_test_rows_says_so(split, is_noted):
    train = pd.DataFrame({"user": [1, 1, 2, 2], "item": [1, 2, 2, 3]})
    data = evalrs.Dataset.read(train, test=pd.DataFrame({"user": [1, 2], "item": [3, 1]}))
    result = evalrs.evaluate(evalrs.models.Popular(), data, split=split, verbose=False)
    assert any("which this split pools" in remark for remark in result.remarks) == is_noted
