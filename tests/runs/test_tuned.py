import time
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

import evalrs
from evalrs import Tuned
from evalrs.errors import InputError, ModelError
from evalrs.models import ALS, ItemKNN, Popular, RP3Beta
from evalrs.splits import Bootstrap, Given, LeaveLastN, RandomHoldout, RollingWindows, TimeCut, UserKFold
from tests.support import need_module
from tests.support.runs import tiny_data

need_module("optuna")


@pytest.fixture(scope="module")
def train():
    return tiny_data().get_sample_train_test()[0]


def pairs(frame):
    return set(zip(frame["user_id"], frame.get("item_id", frame.get("track_id")), strict=True))


class Dial:
    """Recommends nothing of use, and shows its setting to the objective."""

    def __init__(self, x=0.0, delay=0.0):
        self.x, self.delay = x, delay

    def train(self, train_df, **options):
        if self.x < 0:
            raise ValueError("x is negative")
        time.sleep(self.delay)
        self.rows, self.options = len(train_df), options

    def predict(self, user_ids):
        return pd.DataFrame({"0": -1}, index=user_ids["user_id"])


def near_three(fold):
    return -abs(fold.model.x - 3)


def tuned(train, *arguments, **options):
    model = Tuned(*arguments, **options)
    model.train(train)
    return model


def repeated_plays():
    random = np.random.default_rng(0)
    events = {"user": random.integers(60, size=1500), "item": random.integers(40, size=1500)}
    frame = pd.DataFrame(events).astype(str).add("x").assign(timestamp=1_600_000_000 + np.arange(1500))
    return evalrs.Dataset.read(frame, train_vectors=False)


class Spy(Popular):
    seen: ClassVar[list] = []

    def train(self, train_df):
        self.seen.append(("train", train_df.copy()))
        super().train(train_df)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("open_data", "split"),
    [(tiny_data, None), (repeated_plays, UserKFold(folds=3, n=2)), (repeated_plays, LeaveLastN(n=2))],
)
def test_no_outer_target_is_visible_to_the_search(open_data, split):
    data, seen = open_data(), Spy.seen
    split = split or data.split
    seen.clear()

    def objective(fold):
        seen.append(("objective", fold.train, fold.targets.rename("item_id").reset_index(), len(fold.items)))
        return fold.hit

    model = Tuned(Spy, {"k": (1, 1000)}, trials=2, objective=objective)
    evalrs.evaluate(model, data, split=split, seed=7, verbose=False)
    assert [event[0] for event in seen] == [
        "train",
        "objective",
        "train",
        "objective",
        "train",
    ] * split.n_folds
    for number in range(split.n_folds):
        outer = split.fold(data, number, 7)
        rows, targets = outer.train(), pairs(outer.test())
        *search, (_, refit) = seen[5 * number : 5 * number + 5]
        pd.testing.assert_frame_equal(refit, rows)
        for (_, given), (_, inner_train, inner_targets, items) in zip(search[::2], search[1::2], strict=True):
            pd.testing.assert_frame_equal(given, rows.loc[given.index])
            assert pairs(given) == pairs(inner_train)
            assert pairs(inner_targets) and pairs(inner_targets) <= pairs(rows) - pairs(given)
            assert targets and not targets & (pairs(given) | pairs(inner_targets))
            assert items == rows[data.columns.item].nunique()


def test_other_outer_targets_leave_the_search_as_it_was():
    events = repeated_plays().events()
    choices, values = [], []
    for item in ("1x", "new"):
        known = events[events["item_id"] != "1x"]
        known = pd.concat(
            [known, pd.DataFrame({"user_id": ["fan"], "item_id": "1x", "timestamp": 1_600_000_000})]
        )
        test = known[known["user_id"] != "fan"].drop_duplicates("user_id").assign(item_id=item)
        data = evalrs.Dataset.read(known, test=test, train_vectors=False)
        result = evalrs.evaluate(
            Tuned(ItemKNN, {"neighbours": (1, 30)}, trials=5), data, seed=1, tests=["HIT_RATE"], verbose=False
        )
        choices.append(result.folds[0].choices)
        values.append(result["HIT_RATE"])
    assert values == [1, 0]
    assert choices[0] == choices[1]


def test_the_choices_of_each_fold_are_saved(tmp_path):
    model = Tuned(ItemKNN(shrink=1.0), {"k": [1, 100]}, trials=8, objective="HIT_RATE")
    run = evalrs.evaluate(model, tiny_data(), keep_models=True, verbose=False)
    model = run.trained_models[-1]
    result = evalrs.Result.load(run.save(tmp_path / "r.json"))
    assert [fold.choices["params"] for fold in result.folds] == [{"k": 100}] * 4
    assert all(len(fold.choices["trials"]) == 2 for fold in result.folds)  # repeats are not run again
    assert len({fold.choices["inner_value"] for fold in result.folds}) > 1
    assert (model.model.k, model.model.shrink) == (100, 1.0)
    assert result["MRR"] == evalrs.evaluate(ItemKNN(shrink=1.0), tiny_data(), verbose=False)["MRR"]


def test_an_inner_value_is_what_evaluate_gives_on_the_same_split(train):
    split = RandomHoldout(folds=2)
    model = tuned(train, ItemKNN, {"neighbours": [7]}, objective="nDCG@10", split=split, seed=5, limit=50)
    data = evalrs.Dataset.read(train[["user_id", "track_id", "user_track_count"]], train_vectors=False)
    result = evalrs.evaluate(
        ItemKNN(neighbours=7), data, tests="nDCG@10", split=split, seed=5, limit=50, verbose=False
    )
    assert model.choices_["inner_value"] == pytest.approx(result["nDCG@10"])


def test_the_search_finds_the_peak_and_refits_on_all_rows(train):
    model = Tuned(Dial, {"x": (0.0, 10.0)}, trials=30, objective=near_three)
    model.train(train, speed=2)
    assert model.model.x == pytest.approx(3, abs=0.2)
    assert (model.model.rows, model.model.options) == (len(train), {"speed": 2})
    assert len(model.choices_["trials"]) == 30 and not model.choices_["out_of_time"]


def test_a_lower_objective_can_be_better(train):
    loss = evalrs.rec_test("LOSS", higher_is_better=False)(lambda fold: abs(fold.model.x - 3))
    assert tuned(train, Dial, {"x": (1, 5)}, trials=24, objective=loss).choices_["params"] == {"x": 3}


@pytest.mark.slow
def test_the_seed_fixes_the_trials_on_every_executor(train):
    def choices(**options):
        space = {"neighbours": (2, 50, "log"), "shrink": (0.0, 20.0)}
        return tuned(train, ItemKNN, space, trials=13, **options).choices_

    serial = choices()
    assert choices(executor="processes:2") == serial
    assert choices(seed=1)["params"] != serial["params"]


def test_no_trial_starts_after_the_budget(train):
    model = tuned(
        train, partial(Dial, delay=0.2), {"x": (0.0, 9.0)}, trials=500, seconds=0.1, objective=near_three
    )
    assert len(model.choices_["trials"]) == 1 and model.choices_["out_of_time"]
    assert model.model.rows == len(train)


def test_a_failing_trial_is_reported_and_never_chosen(train, capsys):
    choices = tuned(train, Dial, {"x": [-1, 9]}, trials=8, objective=near_three).choices_
    (failed,) = [trial for trial in choices["trials"] if trial["error"]]
    assert failed["error"].startswith("ValueError: x is negative (test_tuned.py, line")
    assert (failed["value"], choices["params"], choices["failed_trials"]) == (None, {"x": 9}, 1)
    assert "{'x': -1} failed. ValueError" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("x", "objective", "message"),
    [
        (-1, "MRR", "raise ValueError"),
        (1, lambda fold: np.nan, "no finite value"),
        (1, "MRED_GENDER", "train rows"),
    ],
)
def test_a_search_with_no_value_fails(train, x, objective, message):
    with pytest.raises(ModelError, match=message):
        tuned(train, Dial, {"x": [x]}, objective=objective)


@pytest.mark.parametrize(
    ("model", "space", "options", "message"),
    [
        (ALS, {}, {}, "space is"),
        (ALS, {"factors": (8, 16, 32)}, {}, "list of choices"),
        (ALS, {"alpha": (0, 1.0, "log")}, {}, "above 0"),
        (ALS, {"alpha": (2, 1)}, {}, "rises"),
        (ALS, {"rank": [8]}, {}, "rank.*It takes"),
        (ALS(), {"rank": [8]}, {}, "no setting 'rank'"),
        (Dial(), {"x": [8]}, {}, "Pass its class"),
        (ALS, {"factors": [8]}, {"trials": 0}, "trials is 0"),
        (ALS, {"factors": [8]}, {"seconds": -1}, "seconds is -1"),
        (ALS, {"factors": [8]}, {"objective": "best"}, "best"),
        (ALS, {"factors": [8]}, {"split": 3}, "split is 3"),
    ],
)
def test_bad_arguments_are_refused_at_once(model, space, options, message):
    with pytest.raises(InputError, match=message):
        Tuned(model, space, **options)


def shopping():
    """Each user buys three favourites again and again, and now and then something new."""
    random = np.random.default_rng(1)
    users, days = np.repeat(np.arange(60), 20), np.tile(np.arange(20), 60)
    items = np.where(random.random(1200) < 0.7, 100 + users + days % 3, random.integers(0, 12, 1200))
    events = pd.DataFrame({"user_id": users, "item_id": items, "timestamp": 1e9 + days * 86_400 + users})
    return events.assign(
        late=(days >= 16).astype(int),
        own_last=((days >= 18) & (users < 50)).astype(int),
        middle=(days == 9).astype(int),
        newcomer=(users % 4 == 0).astype(int),
    )


class Habits:
    """Lists what the user has bought, or else the popular items that they have not."""

    def __init__(self, again=False):
        self.again = again

    def train(self, train_df):
        self.own, self.popular = train_df.groupby("user_id")["item_id"].agg(list), Popular(k=5)
        self.popular.train(train_df)

    def predict(self, user_ids):
        if not self.again:
            return self.popular.predict(user_ids)
        return {user: [*dict.fromkeys(self.own.get(user, [0])[::-1])][:5] for user in user_ids["user_id"]}


def choices(split, wrap=lambda model: model):
    model = wrap(Tuned(Habits, {"again": [False, True]}, trials=8, objective="HR@5"))
    data = evalrs.Dataset.read(shopping())
    return evalrs.evaluate(model, data, split=split, suite="ranking", seed=1, verbose=False).folds[-1].choices


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("kind", [LeaveLastN, TimeCut, RollingWindows])
def test_it_tunes_for_the_task_that_it_is_tested_on(kind, repeats):
    assert choices(kind(repeats=repeats))["params"] == {"again": repeats}


@pytest.mark.parametrize(
    ("outer", "inner"),
    [
        (LeaveLastN(n=2, by="row"), LeaveLastN(n=2, by="row")),
        (UserKFold(folds=2, n=3), RandomHoldout(n=3)),
        (UserKFold(folds=2, cold=True), UserKFold(folds=2, cold=True)),
        (RandomHoldout(fraction=0.3), RandomHoldout(fraction=0.3)),
        (Bootstrap(folds=1, fraction=1.0, core=2), RandomHoldout()),
        (TimeCut(at=1e9 + 15 * 86_400, repeats=True), TimeCut(fraction=0.25, repeats=True)),
        (RollingWindows(folds=2, window="2d"), RollingWindows(folds=1, window="2d")),
        (RollingWindows(folds=2, repeats=True), RollingWindows(folds=1, fraction=0.1, repeats=True)),
        (Given(column="late", overlap="keep"), TimeCut(fraction=0.2, repeats=True, cold_users=False)),
        (Given(column="own_last", overlap="keep"), LeaveLastN(n=2, repeats=True)),
        (Given(column="middle", overlap="drop"), RandomHoldout()),
        (Given(column="newcomer"), UserKFold(cold=True)),
    ],
    ids=repr,
)
def test_the_inner_split_follows_the_outer(outer, inner):
    assert choices(outer)["inner_split"] == inner.describe()


def test_it_follows_the_outer_split_from_within_another_model():
    class Wrapper:
        def __init__(self, model):
            self.model, self.predict = model, model.predict

        def train(self, train_df):
            self.model.train(train_df)
            self.choices_ = self.model.choices_

    assert choices(LeaveLastN(repeats=True), Wrapper)["inner_split"]["repeats"] is True


@pytest.mark.parametrize(
    ("model", "space", "first"),
    [
        (RP3Beta, RP3Beta.search_space, {"neighbours": 200, "alpha": 1.0, "beta": 0.5}),
        (
            ItemKNN(shrink=3),
            {"shrink": (0.0, 9.0), "similarity": ["jaccard", "cosine"]},
            {"shrink": 3, "similarity": "cosine"},
        ),
        (
            partial(ItemKNN, shrink=4.0),
            {"shrink": [1, 2, 4], "neighbours": range(50, 200)},
            {"shrink": 4, "neighbours": 100},
        ),
    ],
    ids=["class", "object", "partial"],
)
def test_the_first_trial_has_the_models_own_settings(train, model, space, first):
    assert tuned(train, model, space, trials=2).choices_["trials"][0]["params"] == first


def test_a_default_outside_the_space_is_not_tried(train):
    model = tuned(train, Dial, {"x": (1.0, 5.0), "delay": (0.0, 0.001)}, trials=1, objective=near_three)
    assert 1 <= model.model.x <= 5
    assert model.model.delay == 0
