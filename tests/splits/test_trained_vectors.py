import numpy as np
import pandas as pd
import pytest

from evalrs.data.dataset import Dataset
from evalrs.splits import Fold, trained_vectors
from evalrs.splits.trained_vectors import train_item_vectors
from tests.support import run_python

RANDOM = np.random.default_rng(0)
# Even users keep to the items a0 to a19, and odd users to b0 to b19.
EVENTS = pd.DataFrame(
    [(user, f"{'ab'[user % 2]}{item}") for user in range(200) for item in RANDOM.permutation(20)[:8]],
    columns=["user", "item"],
)
TRAIN = np.arange(len(EVENTS))


def trained(held_out, seed=1):
    dataset = Dataset.read(pd.concat([EVENTS, pd.DataFrame(held_out, columns=EVENTS.columns)]))
    return train_item_vectors(Fold(dataset, 0, TRAIN, np.arange(len(EVENTS), len(dataset))), seed)


@pytest.mark.wheels
def test_vectors_learn_tastes_from_train_rows_only():
    vectors = trained([(0, "b1"), (0, "new")])
    assert vectors.rows[-1] == -1
    assert np.array_equal(vectors.matrix, trained([(1, "a5"), (3, "a7")]).matrix)
    unit = vectors.matrix / np.linalg.norm(vectors.matrix, axis=1, keepdims=True)
    assert (unit[:20] @ unit[:20].T).min() > (unit[:20] @ unit[20:].T).max()
    assert not np.array_equal(vectors.matrix, trained([(0, "b1"), (0, "new")], seed=2).matrix)


@pytest.mark.slow
@pytest.mark.wheels
def test_another_process_trains_the_same_bits(tmp_path):
    EVENTS.to_csv(tmp_path / "e.csv", index=False)
    script = """
import numpy as np
from evalrs.data.dataset import Dataset
from evalrs.splits import Fold
from evalrs.splits.trained_vectors import train_item_vectors
data = Dataset.read("e.csv")
np.save("v.npy", train_item_vectors(Fold(data, 0, np.arange(len(data)), np.arange(0)), 1).matrix)
"""
    run = run_python("-c", script, cwd=tmp_path, env={"EVALRS_CACHE": tmp_path, "PYTHONHASHSEED": 99})
    assert run.returncode == 0, run.stderr
    assert np.array_equal(np.load(tmp_path / "v.npy"), trained([(0, "b1")]).matrix)


@pytest.mark.wheels
def test_the_cache_is_used_and_may_be_damaged_or_unwritable(tmp_path, monkeypatch):
    monkeypatch.setenv("EVALRS_CACHE", str(tmp_path))
    first = trained([(0, "b1")]).matrix
    with monkeypatch.context() as patch:
        patch.setattr(trained_vectors, "_train", None)
        assert np.array_equal(trained([(0, "b1")]).matrix, first)
    [path] = tmp_path.rglob("*.npz")
    content = path.read_bytes()
    path.write_bytes(content[:1000] + bytes(8) + content[1008:])
    assert np.array_equal(trained([(0, "b1")]).matrix, first)
    monkeypatch.setenv("EVALRS_CACHE", str(path))
    assert np.array_equal(trained([(0, "b1")]).matrix, first)
