"""Where we differ from the 2022 kit on purpose, and the corner cases, on a fold small enough to work by hand."""

import json
import math
import socket
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import evalrs
from evalrs.splits.split import Fold, Split
from tests.support.runs import Popular, dataset_of, tiny_data

VECTORS = {1: [1, 0], 2: [0, 1], 3: [-1, 0], 4: [1, 1]}  # track 5 has none


@dataclass(frozen=True)
class LastThree(Split):
    n_folds = 1

    def fold(self, dataset, number, seed):
        rows = np.arange(len(dataset))
        return Fold(dataset, number, rows[:-3], rows[-3:])


class Gives:
    def __init__(self, frame):
        self.frame = frame

    def train(self, train_df):
        pass

    def predict(self, user_ids):
        return self.frame


def run(lists, *, targets=(1, 2, 3), **options):
    """Users 10, 20 and 30 have one target each. Track 3 and its artist have no train row."""
    rows = [
        (10, 2, 150),
        (20, 1, 5),
        (30, 4, 1),
        (30, 5, 1),
        *zip((10, 20, 30), targets, (1, 1, 1), strict=True),
    ]
    events = pd.DataFrame(rows, columns=["user_id", "track_id", "user_track_count"])
    events["artist_id"] = events["track_id"] * 100
    users = pd.DataFrame({"country": ["US", None, "IT"], "gender": ["f", "m", None]}, index=[10, 20, 30])
    frame = pd.DataFrame.from_dict(lists, orient="index") if isinstance(lists, dict) else lists
    data = dataset_of(events, users=users, vectors=VECTORS)
    return evalrs.evaluate(
        Gives(frame), data, suite="challenge", split=LastThree(), seed=1, verbose=False, **options
    )


def by_user(result, test):
    return result.outcomes()[test].tolist()


def test_it_works_offline(monkeypatch):
    def refuse(*arguments):
        raise AssertionError("it used the network")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    assert evalrs.evaluate(Popular(), tiny_data(), verbose=False)["HIT_RATE"] > 0


def test_lists_are_matched_by_user_and_a_missing_user_is_a_reported_miss():
    result = run({30: [4, 3], 10: [1, 4], 99: [1, 2]})
    assert by_user(result, "rank") == [1, 0, 2]
    assert (result["HIT_RATE"], result["MRR"]) == (2 / 3, 0.5)
    assert "1 test users got no list; each is a miss." in result.remarks
    assert result.folds[0].faults["surplus_users"] == 1


def test_a_repeat_ranks_at_its_first_place():
    result = run({10: [4, 1, 1], 20: [2, 4, 2], 30: [4, 4, 3]})
    assert by_user(result, "rank") == [2, 1, 3]
    assert result.folds[0].faults["repeats"] == 3


def test_an_id_without_a_vector_has_none():
    result = run({10: [5, 2], 20: [777, 5], 30: [2, 777]})
    assert by_user(result, "BEING_LESS_WRONG") == pytest.approx([-1, -1, 0])
    # One usable pick, at a right angle to the target: 0.3 × 0 − 0.7 × 1.
    assert by_user(result, "LATENT_DIVERSITY") == pytest.approx([-0.7, -1.4, -0.7])
    faults = result.folds[0].faults
    counts = [faults[f"{kind}_without_vector"] for kind in ("picks", "first_picks", "lists")]
    assert (counts, faults["unknown_items"]) == ([4, 2, 1], 2)
    assert sum("no vector" in line for line in result.remarks) == 3


def test_a_target_without_a_vector_is_left_out_of_the_vector_tests():
    result = run({10: [4], 20: [4], 30: [4]}, targets=(1, 5, 3))
    assert result["BEING_LESS_WRONG"] == pytest.approx(0, abs=1e-7)  # the mean of ±1/√2
    assert result.folds[0].faults["targets_without_vector"] == 1


@pytest.mark.parametrize("padding", [-1, np.nan, 0.0, None])
def test_diversity_uses_the_picks_that_are_there(padding):
    result = run({user: [1, 2, padding, padding] for user in (10, 20, 30)})
    near, far = 1 - math.sqrt(0.5), 1 + math.sqrt(0.5)  # distances from the centre, (1, 1)
    assert by_user(result, "LATENT_DIVERSITY") == pytest.approx(
        [-0.4 * near, -0.4 * near, 0.3 * near - 0.7 * far]
    )
    assert "unknown_items" not in result.folds[0].faults


def test_a_track_or_artist_with_no_train_row_is_in_the_lowest_bin():
    results = run({10: [1], 20: [2], 30: [4]}).folds[0].results
    expected = {"mred": -(1 / 6 + 1 / 3) / 2, "mr": 1 / 3, "1": 0.5, "100": 0.0}
    assert results["MRED_TRACK_POPULARITY"] == pytest.approx(expected)
    assert results["MRED_ARTIST_POPULARITY"] == pytest.approx(expected)


def test_who_counts_in_the_country_and_gender_gaps():
    results = run({10: [1], 20: [4], 30: [4]}).folds[0].results
    assert results["MRED_COUNTRY"] == {"mred": -0.5, "mr": 0.5, "NaN": 1.0, "US": 0.0}
    assert results["MRED_GENDER"] == pytest.approx({"mred": -0.5, "mr": 2 / 3, "f": 0.0, "m": 1.0})


class Remembers(Popular):
    def __init__(self):
        self.trainings = 0

    def train(self, train_df):
        super().train(train_df)
        self.trainings += 1
        self.choices_ = {"trainings": self.trainings}


def test_each_fold_trains_a_fresh_copy_and_never_the_users_own():
    model = Remembers()
    result = evalrs.evaluate(model, tiny_data(), verbose=False)
    assert [fold.choices for fold in result.folds] == [{"trainings": 1}] * 4
    assert model.trainings == 0


def test_a_custom_suite_cannot_redefine_the_nine():
    class Flattering(evalrs.RecList):
        @evalrs.rec_test("HIT_RATE")
        def hit_rate_at_100(self):
            return 1.0

    result = run({10: [1], 20: [4], 30: [4]}, tests=[Flattering])
    assert (result["HIT_RATE"], result["HIT_RATE (custom)"]) == (1 / 3, 1.0)


def test_there_are_intervals():
    assert "95%" in str(evalrs.evaluate(Popular(), tiny_data(), verbose=False))


def strict_json(path):
    return json.loads(path.read_text(), parse_constant=lambda word: pytest.fail(f"the file holds {word}"))


def test_a_fold_with_no_misses(tmp_path):
    result = run({10: [1], 20: [2], 30: [3]})
    assert (result["HIT_RATE"], result["MRED_GENDER"], result["BEING_LESS_WRONG"]) == (1, 0, None)
    assert result.phase_one_score == pytest.approx(2 / 8)
    assert "no misses" in str(result) and "8 of the 9" in " ".join(str(result).split())
    assert strict_json(result.save(tmp_path / "r.json"))["results"]["BEING_LESS_WRONG"] is None
    assert evalrs.Result.load(tmp_path / "r.json").values == result.values


def test_a_fold_with_no_hits(tmp_path):
    result = run({10: [4], 20: [4], 30: [4]})
    assert (result["HIT_RATE"], result["MRR"], result["MRED_COUNTRY"]) == (0, 0, 0)
    assert strict_json(result.save(tmp_path / "r.json"))["SCORE"] == -100


def test_heard_items_are_counted():
    assert run({10: [2, 1], 20: [2, 4], 30: [4, 5]}).folds[0].faults["heard_items"] == 3


def test_a_hit_beyond_100_is_a_miss():
    result = run({10: [4] * 100 + [1], 20: [4] * 99 + [2, 4], 30: [4] * 101})
    assert (result["HIT_RATE"], result["MRR"]) == (1 / 3, pytest.approx(0.01 / 3))


def test_own_data_is_sliced_by_its_own_commonest_countries():
    countries = [f"land {number:02}" for number in range(13)] * 2 + ["rare", None]
    events = pd.DataFrame({"user_id": np.repeat(range(28), 3), "item_id": [0, 1, 2] * 28})
    data = dataset_of(events, users=pd.DataFrame({"country": countries}))
    result = evalrs.evaluate(
        Popular(), data, split=evalrs.splits.Bootstrap(fraction=1, core=2), suite="challenge", verbose=False
    )
    assert list(result.folds[0].results["MRED_COUNTRY"]) == ["mred", "mr", "NaN", *countries[:13]]
