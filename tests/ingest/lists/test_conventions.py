"""Cases that well-known libraries have got wrong, each worked by hand."""

from math import log2

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from evalrs.errors import InputError
from evalrs.runs.scoring import ScoreWarning, score
from tests.support.saved_lists import ranked_frame, wide_frame

pytestmark = pytest.mark.filterwarnings("ignore::evalrs.runs.scoring.ScoreWarning")


def rows(columns, *data):
    return pd.DataFrame(data, columns=["user_id", "item_id", *columns.split()])


def one_user(targets, picks, metric):
    return score({"u": targets}, picks, metric)[metric].value


def long_with_repeats(lists):
    return rows(
        "score", *((user, item, -place) for user, row in lists.items() for place, item in enumerate(row))
    )


@pytest.mark.parametrize("form", [dict, wide_frame, long_with_repeats])
@pytest.mark.parametrize(
    ("targets", "picks", "expected"),
    [
        ("abc", "ab", {"nDCG@2": 1}),
        ("a", "axy", {"nDCG@1": 1, "P@1": 1}),
        ({"a": 3, "b": 1}, "ba", {"nDCG@2": 0.7967}),
        ("abcd", "axb", {"AP@3": 5 / 12, "AP_capped@3": 5 / 9}),
        ("a", "axyz", {"P@4": 0.25}),
        ("aab", "axy", {"P@3": 1 / 3, "R@3": 1 / 2, "AP@3": 1 / 2}),
        ("a", "xaa", {"nDCG@3": 0.6309, "R@3": 1, "MRR": 1 / 2, "P@3": 1 / 3}),
        ("a", "xxa", {"HR@2": 0, "MRR": 1 / 3}),  # the cut comes before repeats are dropped
        ("a", "a", {"P@10": 0.1}),
    ],
)
def test_one_list(form, targets, picks, expected):
    truth = {"u": targets} if isinstance(targets, dict) else rows("", *(("u", item) for item in targets))
    scores = score(truth, form({"u": list(picks)}), expected)
    assert {name: found.value for name, found in scores.items()} == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize("form", [dict, wide_frame, ranked_frame])
@pytest.mark.parametrize("lists", [{1: ["a"]}, {1: ["a"], 2: []}, {1: ["a"], 3: ["b"]}])
def test_a_user_with_no_list_is_a_miss(form, lists):
    assert score({1: ["a"], 2: ["b"]}, form(lists), "HR@1")["HR@1"].value == 0.5


def test_missing_and_surplus_users_are_reported():
    with pytest.warns(ScoreWarning, match="2 of 3 users have no list"):
        scores = score({1: "a", 5: "b", 2: "b"}, {1: ["a"], 9: ["b"]})
    assert (scores.n_users, scores.missing_users.tolist()) == (3, [2, 5])
    assert "1 row(s) of users who are not in the truth" in repr(scores)


@pytest.mark.parametrize(("items", "first"), [(["b", "a"], "a"), ([10, 9], 9), (["x", "10", "9"], "9")])
@pytest.mark.parametrize("column", ["score", "rank"])
def test_ties_go_by_item_id_and_never_by_input_order(items, first, column):
    for order in (items, items[::-1]):
        scores = score({"u": [first]}, rows(column, *(("u", item, 1) for item in order)), "HR@1")
        assert scores["HR@1"].value == 1
        assert "ordered by item id" in scores.notes[0]


def test_rank_beats_score_and_score_settles_tied_ranks():
    assert one_user("b", rows("rank score", ("u", "a", 2, 9), ("u", "b", 1, 0)), "MRR") == 1
    assert one_user("b", rows("rank score", ("u", "a", 0, 1), ("u", "b", 0, 2)), "MRR") == 1


@pytest.mark.parametrize(("ranks", "noted"), [((0, 1, 2), False), ((1, 2, 3), False), ((10, 20, 30), True)])
def test_ranks_only_order_a_list(ranks, noted):
    picks = rows("rank", *zip("uuu", "xay", ranks, strict=True)).iloc[[1, 2, 0]]
    scores = score({"u": "a"}, picks, "MRR")
    assert scores["MRR"].value == 1 / 2
    assert any("gaps" in note for note in scores.notes) == noted


def test_a_file_saved_twice_over_scores_the_same():
    picks = ranked_frame({"u": list("xya"), "v": list("xa")})
    scores = score({"u": "a", "v": "a"}, pd.concat([picks, picks]), "MRR")
    assert scores["MRR"].value == pytest.approx((1 / 3 + 1 / 2) / 2)
    assert scores.notes == ["A row that only repeats another counts once (2 users)."]


def test_an_empty_place_is_still_a_place():
    assert one_user("a", {"u": [None, "a"]}, "MRR") == 1 / 2
    assert one_user("a", rows("rank", ("u", None, 1), ("u", "a", 2), ("u", None, None)), "MRR") == 1 / 2


def test_relevance():
    truth = rows("relevance", ("u", "a", 1), ("u", "a", 3), ("u", "b", 1), ("u", "x", 0), ("v", "x", -1))
    scores = score(truth, {"u": list("xba"), "v": ["x"]}, ["nDCG", "MRR"], without_targets="zero")
    expected = (1 / log2(3) + 3 / 2) / (3 + 1 / log2(3))
    assert scores.per_user().to_numpy() == pytest.approx(np.array([[expected, 1 / 2], [0, 0]]))
    assert "no relevant item scores 0" in scores.notes[0]


def test_a_rating_is_not_taken_for_relevance_but_one_of_0_is_refused():
    scores = score(rows("rating", ("u", "a", 5), ("u", "b", 1)), {"u": ["b", "a"]}, "nDCG")
    assert scores["nDCG"].value == 1
    assert "'rating' is not used" in scores.notes[0]
    truth = rows("rating", ("u", "a", 5), ("u", "b", 0))
    with pytest.raises(InputError, match="'rating' holds 0"):
        score(truth, {"u": ["b", "a"]}, "MRR")
    assert score(truth, {"u": ["b", "a"]}, "MRR", columns={"relevance": "rating"})["MRR"].value == 1 / 2
    assert score(truth, {"u": ["b", "a"]}, "MRR", columns={"relevance": None})["MRR"].value == 1


@pytest.mark.parametrize(
    ("target", "picks", "rank"),
    [
        (7, ["007", "x", "7"], 3),
        ("007", [7, "007"], 2),
        ("7", [8, 7], 2),
        (7, [8.0, 7.0], 2),
        ("NA", [None, "NA"], 2),
        (2**53 + 1, [2**53, 2**53 + 1], 2),
        (2**63 + 1, [1, 2**63 + 1], 2),
        ("é", ["e", " e\u0301 "], 2),
    ],
)
def test_ids_match_by_their_spelling(target, picks, rank):
    assert one_user([target], {"u": picks}, "MRR") == 1 / rank


def test_an_id_does_not_wrap_round_in_a_narrow_type():
    lists = np.array([[5, 6], [5, 6]], dtype=np.uint8)
    assert score(np.array([256 + 5, 6]), lists, "MRR").per_user()["MRR"].tolist() == [0, 1 / 2]


def test_ids_that_do_not_overlap_are_never_a_silent_zero():
    with pytest.raises(InputError, match=r"no user of the truth.*'u1'.* 1\."):
        score({1: "a"}, {"u1": ["a"]})
    with pytest.warns(ScoreWarning, match=r"Every score is 0.*'track_5'.* 5\."):
        assert one_user([5], {"u": ["track_5"]}, "MRR") == 0


def test_the_interval_of_a_hit_rate_is_jeffreys(monkeypatch):
    monkeypatch.setattr("evalrs.runs.scores._BLOCK_TARGETS", 16)
    truth, lists = np.arange(100) // 30, np.zeros((100, 1), dtype=int)
    found = score(truth, lists, "HR@1")["HR@1"]
    assert (found.value, found.low, found.high) == pytest.approx(
        (0.3, *stats.beta(30.5, 70.5).interval(0.95))
    )
    assert score(truth, lists, "HR@1", intervals=False).to_dict() == {
        "HR@1": {"value": 0.3, "low": None, "high": None}
    }
