"""The 2023 edition's names and data, on scripts written for this test."""

import json
import pickle
import shutil
from pathlib import Path

import pandas as pd
import pytest

from evalrs.challenge.export import write_synthetic
from evalrs.compat import dataset as of_2022
from evalrs.compat.dataset_2023 import ChallengeDataset
from evalrs.errors import InputError
from tests.support import need_reclist, run_python, shared
from tests.support.challenge_files import cache, serving, write_2023  # noqa: F401

SCRIPT = """
import sys
import pandas as pd
from {prefix}EvalRSRunner import ChallengeDataset
from {prefix}EvalRSReclist import EvalRSReclist, EvalRSSimpleModel
from gensim.models import KeyedVectors
from reclist.logs import LOGGER
from reclist.metadata import METADATA_STORE
from reclist.reclist import RecList, rec_test

class Mine(EvalRSReclist):
    @rec_test("BY_HAND")
    def by_hand(self):
        genders = self.product_data["users"].loc[self._y_test.index, ["gender"]].fillna("n")
        return self.miss_rate_equality_difference(self._y_preds, self._y_test, genders, "gender")["mr"]

data = ChallengeDataset()
users = data._get_test_set(fold=0)[["user_id"]]
lists = EvalRSSimpleModel(data.df_tracks).predict(users)
assert lists.shape == (len(users), 10) and lists.isin(data.df_tracks.index).all(axis=None)
lists = pd.read_parquet(sys.argv[1]).iloc[::-1]
vectors = {{"similarity_model": KeyedVectors.load(data.path_to_dataset + "/song2vec.wv")}} if "{prefix}" else {{}}
suite = Mine(data, lists, "knn", LOGGER.LOCAL, METADATA_STORE.LOCAL, **vectors)
assert isinstance(suite, RecList)
suite(verbose=True)
"""


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("2023")
    return write_2023(folder, write_synthetic(folder / "csv", "tiny"))


@pytest.mark.parametrize("where", ["folder", "zip", "url", "cache", "out path"])
def test_its_defaults_frames_and_paths(archive, cache, tmp_path, where):  # noqa: F811
    with serving(archive.read_bytes()) as host:
        if where in ("cache", "out path"):
            cache.mkdir(exist_ok=True)
            shutil.copy(archive, cache)
        source = {"folder": archive.parent / "evalrs_dataset_KDD_2023", "zip": archive, "url": host.url}.get(
            where
        )
        data = ChallengeDataset(
            source=source, dataset_out_path=tmp_path / "out" if where == "out path" else None
        )
    data = pickle.loads(pickle.dumps(data))
    same = of_2022.ChallengeDataset(seed=42, source=archive.parent / "csv")
    assert (data.num_folds, data.seed, same.num_folds) == (1, 42, 4)
    pd.testing.assert_frame_equal(data._get_test_set(0), same._get_test_set(0))
    frames = (data.df_topics, data.df_song_embeddings, data.df_emotion_tags, data.df_social_tags)
    assert [it.index.name for it in frames] == ["urlSong", "urlSong", "lastfm_id", "lastfm_id"]
    assert data.df_social_tags.loc["b", "social_tags"] == [1.5]
    assert len(pd.read_parquet(data.path_to_events)) == len(same)
    assert Path(data.path_to_dataset, "song2vec.wv").is_file()
    assert Path(data.path_to_dataset).is_relative_to(tmp_path / "out") == (where == "out path")


def test_the_2022_zip_is_not_taken_for_it(archive, cache):  # noqa: F811
    cache.mkdir(exist_ok=True)
    shutil.make_archive(str(cache / "evalrs_dataset"), "zip", archive.parent / "csv")
    with pytest.raises(InputError, match=r"The 2023 data is not in .* Set EVALRS_DATASET"):
        ChallengeDataset()
    with pytest.raises(InputError, match="Only the 2023 data has df_topics"):
        _ = ChallengeDataset(source=cache / "evalrs_dataset.zip").df_topics


def test_the_single_split_is_that_of_plain_pandas(archive, tmp_path):
    folder = shutil.copytree(archive.parent / "evalrs_dataset_KDD_2023", tmp_path / "data")
    events = pd.read_parquet(folder / "evalrs_events.parquet")
    events["timestamp"] //= 10**7  # so that times tie
    events.to_parquet(folder / "evalrs_events.parquet")
    data = ChallengeDataset(1, 7, False, None, False, 0.5, 3, source=folder)
    users = events[["user_id"]].drop_duplicates().sample(frac=0.5, random_state=42)
    rows = events[events.user_id.isin(users.user_id)]
    for key in ("track_id", "user_id") * 10:
        rows = rows[rows.groupby(key)[key].transform("size") >= 3]
    latest = rows.timestamp == rows.groupby("user_id").timestamp.transform("max")
    test = data._get_test_set(subset_of_cols_to_return=["user_id", "track_id", "timestamp"])
    assert not test.user_id.is_unique
    assert sorted(map(tuple, test.to_numpy())) == sorted(map(tuple, rows[latest][test.columns].to_numpy()))
    assert sorted(data._get_train_set().index) == sorted(rows.index[~latest])


@pytest.mark.slow
@pytest.mark.parametrize("prefix", ["", "evaluation."])
def test_a_script_gets_the_2023_dataset_and_not_its_copy(archive, tmp_path, prefix):
    (tmp_path / "evaluation").mkdir()
    for name in ("EvalRSRunner", "EvalRSReclist", "utils"):
        (tmp_path / "evaluation" / f"{name}.py").write_text("raise SystemExit('the copy ran')")
    script = tmp_path / ("" if prefix else "evaluation") / "eval.py"
    script.write_text(
        f"from {prefix}EvalRSRunner import ChallengeDataset\nfrom {prefix}utils import TOP_K_CHALLENGE\n"
        "print(ChallengeDataset().num_folds, TOP_K_CHALLENGE)\nimport reclist.long_gone"
    )
    run = run_python("-m", "evalrs", "run", script, env={"EVALRS_DATASET": archive})
    assert run.stdout == "1 100\n", run.stderr
    assert "'reclist' extra" in run.stderr or "long_gone" in run.stderr


@pytest.mark.reclist
@pytest.mark.parametrize("prefix", ["", "evaluation."])
def test_its_reclist_gives_the_values_of_the_2022_kit(tmp_path, prefix):
    need_reclist()
    golden = shared("synthetic", "golden")
    shutil.unpack_archive(golden.parent / "evalrs_dataset.zip", tmp_path / "csv")
    archive = write_2023(tmp_path / "data", next((tmp_path / "csv").rglob("song2vec.wv")).parent)
    lists = pd.read_parquet(golden / "predictions_knn.parquet")
    lists = lists[lists.pop("fold") == 0]
    (lists.set_index("user_id") if "user_id" in lists else lists).to_parquet(tmp_path / "lists.parquet")
    (tmp_path / "eval.py").write_text(SCRIPT.format(prefix=prefix))
    run = run_python(
        "-m", "evalrs", "run", tmp_path / "eval.py", "lists.parquet", env={"EVALRS_DATASET": archive}
    )
    assert run.returncode == 0, run.stderr
    report = json.loads(next(tmp_path.glob(".reclist/Mine/knn/*/results/report.json")).read_text())
    found = {it["name"]: it["result"] for it in report["data"]}
    expected = json.loads((golden / "results.json").read_text())["models"]["knn"]["folds"][0]
    assert found.pop("BY_HAND") == pytest.approx(1 - expected["HIT_RATE"])
    assert set(found) == set(expected) - {"LATENT_DIVERSITY"}
    for name, value in found.items():
        assert value == pytest.approx(expected[name], abs=1e-6), name
