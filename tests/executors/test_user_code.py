import sys

import pytest

from evalrs.executors import Processes
from tests.support import need_module, run_python
from tests.support.executors import write_files

_MODEL = """
    import multiprocessing, pickle
    import pandas as pd
    from . import settings

    def double(number):
        return 2 * number

    class MyModel:
        def train(self, train_df):
            from submission.late import most_played

            self.top = most_played(train_df)[: settings.LENGTH]
            assert pickle.loads(pickle.dumps(self)).top == self.top
            with multiprocessing.get_context("fork").Pool(1) as pool:
                assert pool.map(double, [2]) == [4]

        def predict(self, user_ids):
            return pd.DataFrame([self.top] * len(user_ids), index=user_ids["user_id"])
"""
_SCRIPT = """
    import os, sys, types
    import evalrs

    print("started")
    sys.modules["submission"] = package = types.ModuleType("submission")
    package.__path__ = [os.path.abspath("submission")]
    from submission import settings
    from submission.MyModel import MyModel

    settings.LENGTH = 7

    class Mine(MyModel):
        pass

    @evalrs.rec_test
    def length(fold):
        return len(fold.model.top)

    data = evalrs.ChallengeDataset(1, seed=7, source="synthetic:tiny")
    result = evalrs.evaluate(Mine(), data, tests=[length], executor="processes", verbose=False)
    print(result.model, result["length"], result.lists(0).shape[1])
"""


@pytest.mark.slow
def test_a_script_with_no_guard_beside_a_package_of_its_name(tmp_path):
    files = {
        "submission.py": _SCRIPT,
        "submission/MyModel.py": _MODEL,
        "submission/settings.py": "LENGTH = 100",
        "submission/late.py": "def most_played(rows): return list(rows.track_id.value_counts().index)",
    }
    write_files(tmp_path, files)
    finished = run_python("submission.py", cwd=tmp_path)
    assert finished.stdout == "started\nMine 7.0 7\n", finished.stderr
    assert "started" not in finished.stderr


def test_a_module_whose_globals_cannot_be_pickled_is_imported(tmp_path, monkeypatch):
    source = (
        "import threading\nLOCK = threading.Lock()\ndef task(item):\n    with LOCK:\n        return -item"
    )
    write_files(tmp_path, {"locking_module.py": source})
    monkeypatch.syspath_prepend(tmp_path)
    try:
        assert list(Processes(1).map(__import__("locking_module").task, [1])) == [-1]
    finally:
        del sys.modules["locking_module"]


_CELL = """
import evalrs, pandas as pd
from evalrs.executors import Processes

class FromCell:
    def __init__(self, length):
        self.length = length
    def train(self, train_df):
        self.top = train_df.track_id.unique()[: 100 // self.length]
    def predict(self, user_ids):
        return pd.DataFrame([self.top] * len(user_ids), index=user_ids.user_id)

data = evalrs.ChallengeDataset(1, seed=7, source="synthetic:tiny")
with Processes(1) as executor:
    print(evalrs.evaluate(FromCell(20), data, executor=executor, verbose=False).lists(0).shape[1])
    try:
        evalrs.evaluate(FromCell(0), data, executor=executor, verbose=False)
    except evalrs.EvalRSError as error:
        print(error)
"""


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_model_from_a_notebook_runs_and_its_error_shows_the_cells_line(tmp_path):
    need_module("nbclient")
    import nbclient
    import nbformat

    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(_CELL)])
    nbclient.NotebookClient(
        notebook, startup_timeout=200, resources={"metadata": {"path": tmp_path}}
    ).execute()
    printed = "".join(output.text for output in notebook.cells[0].outputs if output.get("name") == "stdout")
    assert printed.startswith("5\nFold 1 of 1: the model's train raised ZeroDivisionError")
    assert "[: 100 // self.length]" in printed
