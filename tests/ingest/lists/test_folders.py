"""A folder of lists, here and on workers."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from evalrs.errors import InputError
from evalrs.executors import Processes, Ray
from evalrs.runs.scoring import score
from tests.support import saved_lists as cases
from tests.support.ray_cluster import ray_cluster  # noqa: F401
from tests.support.tables import saved

pytestmark = pytest.mark.filterwarnings("ignore::evalrs.runs.scoring.ScoreWarning")


def agrees_with_one_frame(executor, folder, monkeypatch):
    truth, lists = cases.random_case(0, "names")
    frame = cases.ranked_frame(lists)
    for start in range(0, len(frame), 50):
        frame[start : start + 50].to_parquet(folder / f"{start}.parquet")
    assert any(frame.user_id[start - 1] == frame.user_id[start] for start in range(50, len(frame), 50))
    monkeypatch.chdir(folder)
    whole, parts = (
        score(truth, frame, cases.TREC_NAMES),
        score(truth, ".", cases.TREC_NAMES, executor=executor),
    )
    assert whole["nDCG"].value > 0
    assert (parts.to_dict(), parts.notes) == (whole.to_dict(), whole.notes)


def test_on_processes(tmp_path, monkeypatch):
    agrees_with_one_frame(Processes(1), tmp_path, monkeypatch)


@pytest.mark.slow
def test_on_ray(ray_cluster, tmp_path, monkeypatch):  # noqa: F811
    agrees_with_one_frame(Ray(ray_cluster.address), tmp_path, monkeypatch)


def test_a_hit_in_one_file_is_pushed_down_by_another(tmp_path):
    saved(tmp_path, "user_id,item_id,rank\n1,10,3\n2,20,1\n", "a.csv")
    saved(tmp_path, "user_id,item_id,rank\n", "b.csv")
    saved(tmp_path, "item_id,user_id,rank\nx,1,1\n11,1,2\n", "c.csv")
    scores = score({1: 10, 2: 20}, tmp_path, "MRR")
    assert scores.per_user()["MRR"].tolist() == [1 / 3, 1]
    assert scores.notes == []  # the gap in a.csv is none


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("user_id,0,1\n1,5,10\n", r"a\.csv and .*b\.csv: user 1 has several rows"),
        ("user_id,item_id,score\n2,5,1\n", r"b\.csv has a score column, but .*a\.csv"),
    ],
)
def test_files_that_disagree_are_refused(second, message, tmp_path):
    saved(tmp_path, "user_id,0,1\n1,10,11\n", "a.csv")
    saved(tmp_path, second, "b.csv")
    with pytest.raises(InputError, match=message):
        score({1: 10, 2: 20}, tmp_path)


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no table"):
        score({1: 10}, tmp_path)


def test_memory_does_not_grow_with_the_length_of_the_lists(monkeypatch):
    monkeypatch.setattr("evalrs.ingest.lists.rows.BLOCK_CELLS", 10_000)
    truth = pd.DataFrame({"user_id": np.arange(10_000) // 2, "item_id": np.arange(10_000)})
    monkeypatch.setattr("evalrs.runs.scoring._FEW_USERS", 1000)
    peaks = []
    for length in (100, 100, 1000):
        lists = pd.DataFrame(np.ones((5000, length), dtype=np.int64), columns=map(str, range(length)))
        tracemalloc.start()
        score(truth, lists, "MRR", intervals=False)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 4_000_000  # the lists grow by 36 MB
