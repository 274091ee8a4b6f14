"""The splits that ask queries, against hand-worked cases and plain Python."""

import json
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalrs import Dataset
from evalrs.errors import InputError
from evalrs.runs.fold import truth_of
from evalrs.splits import (
    Bootstrap,
    CompleteBasket,
    Given,
    LeaveLastN,
    NextBasket,
    NextItem,
    RandomHoldout,
    SimilarItems,
    TimeCut,
    UserKFold,
)
from evalrs.splits.registry import parse_split, split_from_description
from tests.support.runs import dataset_of
from tests.support.tables import refusal

NAMES = ["user_id", "session_id", "item_id", "timestamp", "event_type"]
# The cut is at 10. Ann's visit 2 straddles it, and Cy is cold.
LOG = pd.DataFrame(
    [
        ("ann", 1, "a", 1, "view"),
        ("ann", 1, "b", 2, "buy"),
        ("ann", 2, "c", 9, "view"),
        ("ann", 2, "d", 11, "view"),
        ("ann", 3, "a", 22, "buy"),
        ("ann", 3, "e", 20, "view"),
        ("ann", 3, "b", 22, "buy"),
        ("ann", 3, "e", 23, "buy"),
        ("ann", 4, "f", 30, "view"),
        ("cy", 5, "b", 15, "view"),
        ("cy", 5, "c", 16, "view"),
    ],
    columns=NAMES,
)


def questions(fold):
    """Each query as (user, what it shows, its targets), with the ids run together."""
    truth, items = truth_of(fold), fold.dataset.tables.item_ids.values
    targets = dict(zip(truth.ids, np.split(items[truth.items], truth.starts[1:-1]), strict=True))
    frame = fold.asked()
    assert list(targets) == frame["query_id"].tolist()
    rows = zip(frame["query_id"], frame["user_id"], frame["items"], strict=True)
    return sorted((user or "", "".join(shown), "".join(targets[query])) for query, user, shown in rows)


def fold_of(split, log=LOG, number=0, seed=1, **options):
    return split.fold(Dataset.read(log, **options), number, seed)


@pytest.mark.parametrize(
    ("split", "asked"),
    [
        (NextItem(at=10), [("ann", "e", "a"), ("ann", "ea", "b"), ("ann", "eab", "e"), ("cy", "b", "c")]),
        (NextItem(at=10, prefixes="last"), [("ann", "eab", "e"), ("cy", "b", "c")]),
        (NextItem(at=10, repeats=False), [("cy", "b", "c")]),
        (
            NextItem(at=10, max_items=1),
            [("ann", "a", "b"), ("ann", "b", "e"), ("ann", "e", "a"), ("cy", "b", "c")],
        ),
        (NextItem(at=10, targets="buy"), [("ann", "e", "a"), ("ann", "ea", "b"), ("ann", "eab", "e")]),
        (NextItem(at=10, targets="buy", repeats=False), [("ann", "e", "a"), ("ann", "eab", "e")]),
        (NextBasket(at=10), [("ann", "", "abe"), ("cy", "", "bc")]),
        (NextBasket(at=10, repeats=False), [("ann", "", "e"), ("cy", "", "bc")]),
        (NextBasket(at=10, targets="buy", repeats=False), [("ann", "", "ae")]),
        (SimilarItems(at=10), [("", "a", "be"), ("", "b", "ace"), ("", "c", "b"), ("", "e", "ab")]),
        (SimilarItems(at=10, targets="view"), [("", "a", "e"), ("", "b", "ce"), ("", "c", "b")]),
    ],
    ids=repr,
)
def test_hand_worked_queries(split, asked):
    fold = fold_of(split)
    assert questions(fold) == asked
    assert fold.train()["timestamp"].tolist() == [1, 2, 9] and set(fold.train()) == set(NAMES)


def test_what_is_left_out_is_counted():
    fold = fold_of(NextItem(at=10, repeats=False, max_items=1))
    assert {why.split()[-1]: n for why, n in fold.dropped.items()} == {"part": 1, "events": 1, "them)": 3}
    assert fold_of(NextItem(at=10, max_items=2)).notes == [
        "A query shows its last 2 items at most (max_items), which cuts 1."
    ]


def test_the_frame_holds_the_time_and_context_of_the_last_event_shown():
    frame = fold_of(NextItem(at=10, context=["Event Type"])).asked()
    assert list(frame) == ["query_id", "user_id", "items", "timestamp", "event_type"]
    found = sorted(zip(map("".join, frame["items"]), frame["timestamp"], frame["event_type"], strict=True))
    assert found == [("b", 15, "view"), ("e", 20, "view"), ("ea", 22, "buy"), ("eab", 22, "buy")]
    assert (
        frame.attrs["repeats"] is True
        and fold_of(NextItem(at=10, repeats=False)).asked().attrs["repeats"] is False
    )


def test_the_splits_by_user_ask_by_id_alone_and_describe_no_unset_option():
    assert list(fold_of(LeaveLastN()).asked()) == ["user_id"]
    assert repr(LeaveLastN()) == "LeaveLastN()"


@pytest.mark.parametrize(
    "split",
    [
        LeaveLastN,
        RandomHoldout,
        lambda **it: UserKFold(folds=1, **it),
        lambda **it: TimeCut(at=5, **it),
        Given,
    ],
)
def test_a_viewed_item_can_be_a_purchase_target_under_any_split(split):
    train = pd.DataFrame([(1, 5, 1, "view"), (1, 6, 2, "view")], columns=["user", "item", "time", "action"])
    test = pd.DataFrame([(1, 5, 6, "Purchase")], columns=train.columns)
    fold = split(targets="purchase").fold(Dataset.read(train, test=test), 0, 1)
    assert fold.test()["item_id"].tolist() == [5] and fold.train()["item_id"].tolist() == [5, 6]
    assert "relevance" not in fold.train() and fold.train()["event_type"].tolist() == ["view", "view"]


def test_a_bootstrap_holds_out_only_the_kind_asked_for():
    rows = [(user, item, kind) for user in range(4) for item in range(3) for kind in ("view", "buy")]
    data = Dataset.read(pd.DataFrame(rows, columns=["user", "item", "event"]))
    fold = Bootstrap(fraction=1.0, core=1, targets="buy").fold(data, 0, 1)
    assert fold.test()["event_type"].tolist() == ["buy"] * 4 and len(fold.train()) == 20


def test_of_two_baskets_at_one_time_the_lower_id_is_next():
    log = pd.DataFrame({"user": "ann", "order_id": [1, 30, 4], "item": list("abc"), "time": [1, 5, 5]})
    assert questions(fold_of(NextBasket(at=2), log)) == [("ann", "", "c")]


def test_a_basket_split_takes_the_order_and_a_session_split_the_visit():
    log = LOG.assign(order_id=np.arange(len(LOG)) // 6)
    assert fold_of(NextBasket(at=10), log).train()["session_id"].tolist() == [0, 0, 0]
    assert fold_of(NextItem(at=10), log).train()["session_id"].tolist() == [1, 1, 2]
    named = fold_of(NextItem(at=10), log, columns={"session": "Order ID"})
    assert named.train()["session_id"].tolist() == [0, 0, 0]


def test_only_a_session_stands_in_for_the_user_unless_another_is_named():
    assert fold_of(NextItem(at=10), LOG.drop(columns="user_id")).queries.unit == "session"
    orders = LOG.drop(columns="user_id").rename(columns={"session_id": "order_id"})
    assert "no user column" in refusal(Dataset.read, orders)
    assert fold_of(NextItem(at=10), orders, columns={"session": "order_id"}).queries.unit == "session"


def test_naming_a_session_changes_no_column_and_no_hash():
    plain, named = (
        Dataset.read(LOG),
        Dataset.read(LOG, columns={"session": "session_id", "event": "event_type"}),
    )
    assert plain.content_hash == named.content_hash and plain.events().equals(named.events())
    turned = Dataset.read(LOG.rename(columns={"session_id": "session"}), columns={"session": "user"})
    assert turned.events()["user_id"].tolist() == LOG["session_id"].tolist()


def test_the_cache_remembers_that_its_users_are_sessions(tmp_path, monkeypatch):
    monkeypatch.setattr("evalrs.ingest.reader.CACHE_FROM_BYTES", 0)
    LOG.drop(columns="user_id").to_csv(tmp_path / "log.csv", index=False)
    assert [fold_of(NextItem(at=10), tmp_path / "log.csv").queries.unit for _ in range(2)] == ["session"] * 2


def test_rows_with_no_session_only_train():
    log = LOG.assign(session_id=LOG["session_id"].where(~LOG["session_id"].isin([1, 3])))
    fold = fold_of(NextItem(at=10), log)
    assert questions(fold) == [("cy", "b", "c")] and len(fold.train()) == 3
    assert fold.dropped["their rows name no session"] == 4


def test_a_given_test_file_needs_no_times():
    train, test = (part.drop(columns="timestamp") for part in (LOG[:2], LOG[9:]))
    fold = fold_of(NextItem(), train, test=test)
    assert questions(fold) == [("cy", "b", "c")] and "timestamp" not in fold.asked()


def test_windows_roll_by_where_a_session_starts():
    split = NextItem(folds=2, window=9, prefixes="last")  # from 13 and from 22
    assert questions(fold_of(split)) == [("ann", "eab", "e"), ("cy", "b", "c")]
    assert "no targets" in refusal(fold_of, split, LOG, 1)


def test_pairs_of_your_own_are_the_targets(tmp_path):
    pairs = pd.DataFrame({"sku": list("aaabz"), "goes_with": list("cfaca"), "relevance": [2, 1, 1, 0, 1]})
    pairs.to_csv(tmp_path / "pairs.csv", index=False)
    for given_as in (pairs, tmp_path / "pairs.csv"):
        fold = fold_of(SimilarItems(pairs=given_as), LOG[["user_id", "item_id"]])
        assert questions(fold) == [("", "a", "cf")] and truth_of(fold).gains.tolist() == [2, 1]
        assert len(fold.train()) == len(LOG) and list(fold.dropped.values()) == [1]
    assert len(fold_of(SimilarItems(pairs=pairs, at=10)).train()) == 3
    described = SimilarItems(pairs=tmp_path / "pairs.csv").describe()
    assert described == SimilarItems(pairs=pairs).describe() != SimilarItems(pairs=pairs[1:]).describe()
    assert "Pass the split again" in refusal(split_from_description, described)


@pytest.mark.parametrize(
    ("split", "without", "words"),
    [
        (NextItem(), "session_id", "no session column"),
        (SimilarItems(), "session_id", 'columns={"session": "NAME"}'),
        (NextBasket(), "timestamp", "no time column"),
        (NextItem(targets="buy"), "event_type", "no event column"),
        (NextItem(targets="purchase"), [], "are buy and view"),
        (NextItem(at=10, context="device"), [], "context names 'device'"),
    ],
    ids=str,
)
def test_a_split_says_which_column_it_lacks(split, without, words):
    assert words in refusal(fold_of, split, LOG.drop(columns=without))


@pytest.mark.parametrize(
    "text",
    [
        "next-item:prefixes=some",
        "next-item:at=5,folds=2",
        "complete-basket:n=0",
        "similar-items:context=a",
        "last:negatives=0",
    ],
)
def test_bad_settings_are_refused(text):
    with pytest.raises(InputError):
        parse_split(text)


@pytest.mark.parametrize(
    "text",
    ["next-item:targets=buy+cart,context=device", "next-basket:at=2017-12-01", "complete-basket:n=2,folds=3"],
)
def test_a_description_makes_the_same_split(text):
    split = parse_split(text)
    assert split_from_description(json.loads(json.dumps(split.describe()))) == split


LOGS = st.lists(
    st.tuples(st.sampled_from("uvw"), st.integers(1, 3), st.sampled_from("abcde"), st.integers(5, 20)),
    max_size=30,
).map(lambda rows: [*rows, ("x", 1, "a", 1), ("x", 2, "a", 12), ("x", 2, "b", 13), ("x", 2, "c", 13)])


def sessions_of(rows):
    """Those that start from 10 on, as (user, start, id, items)."""
    found = defaultdict(list)
    for user, session, item, time in sorted(rows, key=lambda row: row[3]):
        found[user, session].append((time, item))
    whole = [
        (user, it[0][0], session, "".join(item for _, item in it)) for (user, session), it in found.items()
    ]
    return sorted(it for it in whole if it[1] >= 10)


def made(split, rows, seed=1):
    fold = split.fold(dataset_of(pd.DataFrame(rows, columns=NAMES[:4])), 0, seed)
    assert fold.train_rows.tolist() == [at for at, row in enumerate(rows) if row[3] < 10]
    return questions(fold)


@given(LOGS, st.booleans())
def test_next_item_against_plain_python(rows, repeats):
    had = {(user, item) for user, _, item, time in rows if time < 10}
    wanted = [
        (user, items[:at], items[at])
        for user, _, _, items in sessions_of(rows)
        for at in range(1, len(items))
        if repeats or not ((user, items[at]) in had or items[at] in items[:at])
    ]
    assert made(NextItem(at=10, repeats=repeats, ties="row"), rows) == sorted(wanted)


@given(LOGS)
def test_next_basket_against_plain_python(rows):
    firsts = {user: "".join(sorted(set(items))) for user, _, _, items in reversed(sessions_of(rows))}
    assert made(NextBasket(at=10), rows) == sorted((user, "", items) for user, items in firsts.items())


@given(LOGS, st.integers(1, 2), st.integers(1, 99))
def test_a_basket_is_parted_into_what_is_shown_and_n_targets(rows, n, seed):
    found = made(CompleteBasket(at=10, n=n), rows, seed)
    baskets = [(user, sorted(set(items))) for user, _, _, items in sessions_of(rows) if len(set(items)) > n]
    assert sorted((user, sorted(shown + targets)) for user, shown, targets in found) == sorted(baskets)
    assert {len(targets) for _, _, targets in found} == {n}


def test_the_seed_draws_every_item_of_a_basket_and_the_order_shown_gives_none_away():
    drawn = {tuple(questions(fold_of(CompleteBasket(at=10), seed=seed))[0][1:]) for seed in range(1, 30)}
    assert drawn == {("ab", "e"), ("ea", "b"), ("eb", "a")}


@given(LOGS)
def test_similar_items_against_plain_python(rows):
    partners = defaultdict(set)
    for *_, items in sessions_of(rows):
        for item in items:
            partners[item] |= set(items) - {item}
    wanted = [("", item, "".join(sorted(others))) for item, others in partners.items() if others]
    assert made(SimilarItems(at=10), rows) == sorted(wanted)


def test_a_long_session_costs_its_length_and_not_its_square():
    events = pd.DataFrame(
        {"user_id": 1, "session_id": np.arange(200_001) > 0, "item_id": np.arange(200_001) % 997}
    )
    queries = NextItem(at=1).fold(dataset_of(events.assign(timestamp=events.index)), 0, 1).queries
    assert (len(queries), len(queries.shown), queries.lengths.max()) == (199_999, 200_000, 1000)


def test_a_basket_hides_every_row_of_its_target():
    rows = [
        (2, "a", "view"),
        (2, "a", "buy"),
        (2, "b", "view"),
        (2, "a", "refund"),
        (3, "c", "view"),
        (3, "c", "buy"),
    ]
    log = pd.DataFrame([(1, "z", "view"), *rows], columns=["order_id", "item", "event"]).assign(
        user="ann", time=range(7)
    )
    fold = fold_of(CompleteBasket(at=1, targets="buy"), log)
    assert questions(fold) == [("ann", "b", "a")] and not fold.asked().attrs["shown_repeats"]


def test_context_goes_by_the_files_own_name_too():
    frame = fold_of(NextItem(at=10, context="action"), LOG.rename(columns={"event_type": "action"})).asked()
    assert sorted(frame["action"]) == ["buy", "buy", "view", "view"]


def test_no_query_has_the_id_of_a_user_even_as_text():
    log = LOG.assign(user_id=LOG["user_id"].replace("cy", "11"))
    assert "11" not in fold_of(NextItem(at=10), log).asked()["query_id"].astype(str).tolist()


def test_negatives_for_similar_items_come_with_a_warning():
    assert "each other's candidates" in " ".join(fold_of(SimilarItems(at=10, negatives=1)).notes)
