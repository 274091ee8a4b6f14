import os
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import evalrs
from tests.support.runs import Popular, tiny_data


def evaluate(model, data=None, **options):
    return evalrs.evaluate(model, tiny_data() if data is None else data, verbose=False, **options)


@pytest.fixture(scope="module")
def plain():
    return evaluate(Popular())


def test_the_result_records_how_it_was_made(plain):
    assert (plain.seed, plain.data.hash, plain.data.synthetic) == (7, tiny_data().content_hash, True)
    assert plain.versions["pandas"] == pd.__version__
    assert all(fold.train_seconds > 0 and fold.predict_seconds > 0 for fold in plain.folds)
    assert "synthetic" in str(plain) and "official data" in " ".join(str(plain).split())


def test_the_seed_comes_from_the_environment_or_is_picked_and_printed(monkeypatch, capsys):
    picked = evalrs.evaluate(Popular(), tiny_data(seed=0))
    assert f"seed {picked.seed}" in capsys.readouterr().err
    monkeypatch.setenv("EVALRS_SEED", str(picked.seed))
    assert evaluate(Popular(), tiny_data(seed=None)).values == picked.values
    monkeypatch.setenv("EVALRS_SEED", "soon")
    with pytest.raises(evalrs.EvalRSError, match="EVALRS_SEED is 'soon'"):
        tiny_data(seed=None)


def test_what_a_model_does_to_its_frames_reaches_neither_tests_nor_later_folds(plain):
    data = tiny_data()
    before = data.df_users.copy()

    class Vandal(Popular):
        def __init__(self, users):
            self.users = users

        def train(self, train_df):
            super().train(train_df)
            for users in (self.users, data.df_users):
                assert (users["gender"] != "x").all()
            for users in (self.users, data.df_users):
                users.loc[:, "gender"] = "x"
            train_df.loc[:, "user_track_count"] = 0
            train_df.iloc[0, 0] = -5

        def predict(self, user_ids):
            lists = super().predict(user_ids.copy())
            user_ids.loc[:, "user_id"] = 0
            return lists

    assert evaluate(Vandal(data.df_users.copy()), data).values == plain.values
    pd.testing.assert_frame_equal(data.df_users, before)


def test_a_copys_lambdas_read_the_copy(plain):
    class Indirect(Popular):
        def __init__(self):
            self.steps = {"predict": [lambda user_ids: Popular.predict(self, user_ids)]}

        def predict(self, user_ids):
            return self.steps["predict"][0](user_ids)

    result = evaluate(Indirect())
    assert (result.values, result.notes) == (plain.values, [])


@pytest.mark.parametrize("builder", [Popular, lambda: Popular()])
def test_a_class_or_a_function_builds_the_model(builder, plain):
    result = evaluate(builder)
    assert (result.model, result.values) == ("Popular", plain.values)


def test_something_that_is_no_model_is_refused():
    with pytest.raises(evalrs.EvalRSError, match="lacks train"):
        evaluate("als")


class Fragile(Popular):
    """It counts its trainings, and fails in one, by the environment: to mend it changes no code."""

    def train(self, train_df):
        os.environ["TRAININGS"] += "."
        if len(os.environ["TRAININGS"]) == 3:
            raise ZeroDivisionError("no luck")
        super().train(train_df)


@pytest.fixture(autouse=True)
def no_trainings_yet(monkeypatch):
    monkeypatch.setenv("TRAININGS", "")


def fail_in_third_fold(data):
    with pytest.raises(evalrs.EvalRSError) as caught:
        evaluate(Fragile(), data)
    return str(caught.value), re.search(r"EVALRS_RESUME=(\S+)", str(caught.value))[1]


def test_a_models_error_names_the_fold_and_finished_folds_are_resumed(plain):
    message, folder = fail_in_third_fold(tiny_data())
    assert "Fold 3 of 4" in message and 'raise ZeroDivisionError("no luck")' in message
    mended = Fragile()
    result = evaluate(mended, resume=folder)
    assert (len(os.environ["TRAININGS"]), result.values) == (3 + 2, plain.values)
    assert any("resumed" in line for line in result.remarks)
    with pytest.raises(evalrs.EvalRSError, match="no finished folds"):
        evaluate(mended, resume=folder)


def test_resuming_keeps_a_seed_that_was_picked(monkeypatch):
    first = tiny_data(seed=None)
    monkeypatch.setenv("EVALRS_RESUME", fail_in_third_fold(first)[1])
    assert evaluate(Fragile(), tiny_data(seed=None)).seed == first.seed


def test_folds_of_another_seed_or_model_are_not_resumed():
    folder = fail_in_third_fold(tiny_data())[1]
    with pytest.raises(evalrs.EvalRSError, match="the seed 7, and this one has 8"):
        evaluate(Fragile(), tiny_data(seed=8), resume=folder)
    with pytest.raises(evalrs.EvalRSError, match="the model Fragile"):
        evaluate(Popular(), resume=folder)


def test_a_wrong_shape_names_the_fold_and_the_cure():
    class Bare(Popular):
        def predict(self, user_ids):
            return super().predict(user_ids).to_numpy().tolist()

    with pytest.raises(
        evalrs.EvalRSError,
        match=r"Fold 1 of 4: What predict returned cannot be read.* a list.*indexed by user id",
    ):
        evaluate(Bare())


def test_a_custom_test_that_raises_loses_nothing_else(plain):
    @evalrs.rec_test
    def broken(fold):
        fold.rank[:] = 1
        return fold.users["shoe_size"]

    @evalrs.rec_test
    def hits(fold):
        return fold.rank > 0

    result = evaluate(Popular(), tests=[broken, hits])
    assert re.fullmatch(r"KeyError: 'shoe_size' \(test_loop.py, line \d+\)", result.failed["broken"])
    assert result.values == {**plain.values, "hits": plain["HIT_RATE"]}
    assert "broken failed" in str(result)


def test_a_run_over_the_budget_says_so(plain):
    assert "budget" not in str(plain)
    late = replace(plain, seconds=3660)
    assert late.over_budget and "61.0 minutes: over the 60-minute budget" in str(late)


def test_a_limit_samples_the_users_that_pandas_would(plain):
    for fold, whole in zip(evaluate(Popular(), limit=25).folds, plain.folds, strict=True):
        assert np.array_equal(fold.users, np.sort(pd.Series(whole.users).sample(n=25, random_state=0)))


def test_a_cut_off_past_the_end_of_the_lists_is_noted():
    tests = ["HR@100", "HR@150"]
    assert "HR@150: the lists end at 100 recommendations" in "\n".join(
        evaluate(Popular(), tests=tests).remarks
    )
    assert "lists end at" not in "\n".join(evaluate(evalrs.models.Popular(k=150), tests=tests).remarks)


def test_a_test_with_no_value_says_why():
    by_dict = evalrs.rec_test("by_dict")(lambda fold: fold.hit.to_dict())
    remarks = "\n".join(evaluate(Popular(), tests=[by_dict, "ColdUserHR"]).remarks)
    assert "by_dict: neither a number nor a Series" in remarks
    assert "ColdUserHR: nothing to measure" in remarks


def test_users_who_are_in_several_folds_are_counted_as_cases(plain):
    assert f"{len(plain.outcomes()):,} test cases" in " ".join(str(plain).split())
