"""The names that code written in 2022 uses."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evalrs
from benchmarks import plain_pandas
from evalrs.compat import standard_metrics
from evalrs.compat.train_w2v import train_embeddings
from evaluation import utils
from evaluation.EvalRSRecList import EvalRSDataset, EvalRSRecList
from evaluation.EvalRSRunner import ChallengeDataset, EvalRSRunner, PhaseOne
from tests.support.runs import Popular


@pytest.fixture(scope="module")
def data():
    return ChallengeDataset(num_folds=4, seed=7, force_download=True, source="synthetic:tiny")


@pytest.fixture(scope="module")
def result(data):
    return EvalRSRunner(data).evaluate(Popular(), upload=False)


@pytest.mark.wheels
def test_the_datasets_frames_are_those_of_its_files(data):
    events, tracks, users, _ = plain_pandas.load(data.path_to_dataset)
    pd.testing.assert_frame_equal(data.df_events, events, check_index_type=False)
    pd.testing.assert_frame_equal(data.df_tracks, tracks, check_dtype=False, check_index_type=False)
    pd.testing.assert_frame_equal(data.df_users, users, check_dtype=False, check_index_type=False)
    assert all(
        Path(path).is_file() for path in (data.path_to_events, data.path_to_tracks, data.path_to_users)
    )
    assert data.unique_user_ids_df["user_id"].tolist() == events["user_id"].unique().tolist()


def test_the_datasets_folds_survive_pickling(data):
    train, test = plain_pandas.make_fold(data.df_events, 1, data._random_state)
    again = pickle.loads(pickle.dumps(data))
    for ours, theirs in zip(again.get_sample_train_test(), (train, test), strict=True):
        pd.testing.assert_frame_equal(ours, theirs)
    pd.testing.assert_frame_equal(again._get_test_set(1, limit=5, seed=3), test.sample(n=5, random_state=3))
    assert again._train_set.query("fold == 1")["index"].tolist() == train.index.tolist()
    pd.testing.assert_frame_equal(again._test_set.query("fold == 1"), test.assign(fold=1))


def test_keywords_go_to_train_and_predict_is_called_once_a_fold(data):
    calls = []

    class Model(Popular):
        def train(self, train_df, **kwargs):
            calls.append(kwargs)
            super().train(train_df)

        def predict(self, user_ids):
            calls.append((list(user_ids), user_ids["user_id"].is_monotonic_increasing))
            return super().predict(user_ids)

    class Mine(EvalRSRecList):
        def __init__(self, model, dataset):
            super().__init__(model, dataset)

        @evalrs.rec_test("MINE")
        def mine(self):
            return self.hit_rate_at_100()

    result = EvalRSRunner(data).evaluate(Model(), 7, False, 30, Mine, False, epochs=2)
    assert calls == [{"epochs": 2}, (["user_id"], True)] * 4
    assert result["MINE"] == result["HIT_RATE"] and len(result.values) == 10


def test_an_upload_with_no_keys_is_refused_and_an_email_gives_a_file(data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(evalrs.EvalRSError, match="upload=False"):
        EvalRSRunner(data).evaluate(Popular())
    EvalRSRunner(data, email="a@b.c").evaluate(Popular(), upload=False)
    (saved,) = tmp_path.glob("a_b.c_*.json")
    assert f"LEADERBOARD SCORE : {json.loads(saved.read_text())['SCORE']}" in capsys.readouterr().out


@pytest.mark.wheels
def test_a_reclist_runs_on_its_own(data, result):
    train, test = data._get_train_set(0), data._get_test_set(0)
    frames, model = EvalRSDataset(), Popular()
    frames.load(
        x_train=train,
        x_test=test[["user_id"]],
        y_test=test.set_index("user_id"),
        users=data.df_users,
        items=data.df_tracks,
    )
    model.train(train)
    suite = EvalRSRecList(model=model, dataset=frames)
    suite.load_dense_repr(path_to_word_vectors=f"{data.path_to_dataset}/song2vec.wv")
    report = json.loads(Path(suite(verbose=False), "results", "report.json").read_text())
    assert {entry["test_name"]: entry["test_result"] for entry in report["data"]} == result.folds[0].results


@pytest.mark.wheels
def test_the_slice_helpers_and_vectors_in_a_custom_test(data):
    class Mine(EvalRSRecList):
        def arguments(self):
            return (
                self._y_preds,
                self._y_test,
                self.product_data["users"].loc[self._y_test.index, ["gender"]],
                "gender",
            )

        @evalrs.rec_test("GAP")
        def gap(self):
            return self.miss_rate_equality_difference(*self.arguments())

        @evalrs.rec_test("BY_GENDER")
        def by_gender(self):
            return self.mrr_at_k_slice(*self.arguments())

        @evalrs.rec_test("NEAR")
        def near(self):
            missed = standard_metrics.misses_at_k(self._y_preds, self._y_test, k=100).min(axis=2)[:, 0] == 1
            target, first = (
                self._dense_repr[frame.to_numpy()[missed, 0]] for frame in (self._y_test, self._y_preds)
            )
            return float(self.cosine_sim(target, first).mean())

    result = EvalRSRunner(data).evaluate(Popular(), upload=False, custom_RecList=Mine)
    results, table = result.folds[0].results, result.outcomes().query("fold == 0")
    assert results["GAP"] == pytest.approx(results["MRED_GENDER"])
    assert json.loads(results["BY_GENDER"]) == pytest.approx(
        table.groupby("MRED_GENDER")["MRR"].mean().to_dict()
    )
    assert result["NEAR"] == pytest.approx(result["BEING_LESS_WRONG"], abs=1e-6)


def test_standard_metrics_by_hand():
    truth = pd.DataFrame([[1, 2], [3, -1]], index=[10, 20])
    lists = pd.DataFrame([[-1, -1, 3], [9, 2, 2]], index=[20, 10])
    assert standard_metrics.hits_at_k(lists, truth, 2).tolist() == [[[0, 0], [0, 1]], [[0, 0], [0, 0]]]
    assert standard_metrics.misses_at_k(lists, truth, 3).min(axis=2).tolist() == [[1, 0], [0, 1]]
    assert standard_metrics.ranks_at_k(lists, truth, 3).tolist() == [[0, 2], [3, 0]]
    assert standard_metrics.rr_at_k(lists, truth, 3).tolist() == [1 / 2, 1 / 3]
    assert standard_metrics.hit_rate_at_k(lists, truth, 2) == 0.5
    assert standard_metrics.mrr_at_k(lists, truth, 2) == 0.25


@pytest.mark.wheels
def test_train_embeddings():
    vectors = train_embeddings([[1, 2, 3], [1, 2, 4]] * 2, size=5, iterations=1, is_debug=False)
    assert sorted(vectors.index_to_key) == [1, 2] and np.shape(vectors[1]) == (5,)


def test_constants_and_file_helpers(tmp_path):
    assert (PhaseOne().baseline["MRR"], PhaseOne.best["MRR"], PhaseOne.HR_THRESHOLD) == (
        0.001654,
        0.067493,
        0.015,
    )
    assert (utils.TOP_K_CHALLENGE, len(utils.LEADERBOARD_TESTS)) == (100, 9)
    assert Path(utils.get_cache_directory()).is_dir()
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("folder/a.txt", "a")
    utils.decompress_zipfile(str(tmp_path / "a.zip"), str(tmp_path))
    assert (tmp_path / "folder" / "a.txt").read_text() == "a"


@pytest.mark.slow
def test_upload_submission(s3, result, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.url)
    bucket, document = s3.new_bucket(), json.loads(result.save(tmp_path / "r.json").read_text())
    (tmp_path / "r.json").write_text(json.dumps({"reclist_reports": document["reclist_reports"]}))
    utils.upload_submission(str(tmp_path / "r.json"), s3.access_key, s3.secret_key, "team", bucket)
    assert (
        s3.client().get_object(Bucket=bucket, Key="team/r.json")["Body"].read()
        == (tmp_path / "r.json").read_bytes()
    )
