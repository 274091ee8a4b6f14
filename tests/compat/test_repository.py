"""`evalrs run` on a repository in the style of 2022, written for this test."""

import json

import pytest

from evalrs.challenge.export import write_synthetic
from tests.support import free_port, run_cli, run_python

FILES = {
    "submission.py": """
import sys
if __name__ == "__main__":
    from evaluation.EvalRSRunner import ChallengeDataset, EvalRSRunner
    from submission.MyModel import MyModel
    dataset = ChallengeDataset(force_download=True)
    runner = EvalRSRunner(dataset=dataset, email="old@example.org", participant_id=None, bucket_name=None)
    model = MyModel(dataset.df_tracks)
    runner.evaluate(model=model, upload="--no" not in sys.argv, shift=0)
    print("trained on", model.rows, "with", sys.argv[1:])
""",
    "submission/MyModel.py": """
import numpy as np, pandas as pd
from reclist.abstractions import RecModel
from reclist.utils.train_w2v import train_embeddings
class MyModel(RecModel):
    def __init__(self, items, top_k=100, **kwargs):
        self.top_k = top_k
    def train(self, train_df, shift):
        self.rows = len(train_df)
        self.top = train_df["track_id"].value_counts().index[shift : shift + self.top_k]
    def predict(self, user_ids):
        table = np.hstack([user_ids[["user_id"]].values, np.tile(self.top, (len(user_ids), 1))]).astype(float)
        return pd.DataFrame(table, columns=["user_id", *map(str, range(self.top_k))]).set_index("user_id")
""",
    "evaluation/__init__.py": "",
    "evaluation/EvalRSRunner.py": "raise SystemExit('the copied runner ran')",
    "evaluation/utils.py": "TOP_K_CHALLENGE = 100\nSHORT_K = 10\n",
    "evaluation/EvalRSRecList.py": """
from reclist.abstractions import RecDataset, RecList, rec_test
from evaluation.utils import SHORT_K, TOP_K_CHALLENGE
class EvalRSRecList(RecList):
    @rec_test("HIT_RATE")
    def hit_rate_at_100(self):
        raise SystemExit("the copied test ran")
    @rec_test(test_type="HITS_BY_HAND")
    def own_test(self):
        from reclist.metrics.standard_metrics import hit_rate_at_k
        lists = self.rec_model.predict(self._x_test)
        return {k: hit_rate_at_k(lists, self._y_test, k=k) for k in (SHORT_K, TOP_K_CHALLENGE)}
class EvalRSDataset(RecDataset):
    pass
""",
}
DATA = {"EVALRS_DATASET": "synthetic:tiny", "EVALRS_SEED": 7}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def saved(folder):
    return json.loads(next(folder.glob("old_example.org_*.json")).read_text())


@pytest.mark.slow
def test_its_own_tests_run_and_its_copy_of_the_kit_does_not(tmp_path):
    write(tmp_path, FILES)
    run = run_python(
        "-m", "evalrs", "run", "--no-upload", tmp_path / "submission.py", "--epochs", "3", env=DATA
    )
    assert run.returncode == 0, run.stderr
    document = saved(tmp_path)
    first = {entry["test_name"]: entry["test_result"] for entry in document["reclist_reports"][0]["data"]}
    assert "HIT_RATE (custom)" not in first
    assert 0 < first["HITS_BY_HAND"]["10"] < first["HITS_BY_HAND"]["100"] == pytest.approx(first["HIT_RATE"])
    assert f"trained on {document['folds'][3]['train_rows']} with ['--epochs', '3']" in run.stdout


@pytest.mark.slow
def test_a_test_file_that_cannot_be_imported_fails_alone(tmp_path):
    write(tmp_path, {**FILES, "evaluation/EvalRSRecList.py": "import long_gone"})
    run = run_python("-m", "evalrs", "run", tmp_path, "--no", env=DATA)
    assert run.returncode == 0, run.stderr
    assert "long_gone" in saved(tmp_path)["folds"][0]["failed"]["evaluation/EvalRSRecList.py"]


@pytest.mark.slow
def test_without_a_copy_of_the_kit_plain_python_runs_it(tmp_path):
    files = {name: text for name, text in FILES.items() if not name.startswith("evaluation")}
    write(tmp_path, {**files, "submission/__init__.py": ""})
    run = run_python("submission.py", "--no", cwd=tmp_path, env=DATA)
    assert run.returncode == 0, run.stderr
    assert saved(tmp_path)["results"]["HIT_RATE"] > 0


def test_a_missing_script_is_named(tmp_path):
    run = run_cli("run", tmp_path / "submission.py")
    assert run.returncode == 2 and "There is no" in run.stderr


@pytest.mark.slow
def test_relative_paths_star_imports_and_a_copied_decorator(tmp_path):
    write_synthetic(tmp_path / "data", "tiny")
    (tmp_path / "entry").mkdir()
    tests = """
from reclist.abstractions import RecList, rec_test
from evaluation.EvalRSRunner import *
from evaluation.utils import *
class EvalRSRecList(RecList):
    @rec_test("MRED_GENDER")
    def mred_age(self):
        return SHORT_K + PhaseOne.HR_THRESHOLD
"""
    own = {"evaluation/EvalRSRecList.py": tests, "evaluation/EvalRSRunner.py": "import long_gone"}
    write(tmp_path / "entry", {**FILES, **own})
    env = {"EVALRS_DATASET": "data", "EVALRS_CACHE": "cache", "UPLOAD": 0}
    run = run_python("-m", "evalrs", "run", "entry", cwd=tmp_path, env=env)
    assert run.returncode == 0, run.stderr
    assert saved(tmp_path / "entry")["values"]["MRED_GENDER (custom)"] == pytest.approx(10.015)
    assert (tmp_path / "cache").is_dir() and not (tmp_path / "entry" / "cache").exists()


@pytest.mark.slow
def test_no_upload_holds_for_every_route(tmp_path):
    (write_synthetic(tmp_path / "data", "tiny") / "SYNTHETIC.txt").unlink()
    script = """
import glob, evalrs
from evaluation.utils import upload_submission
evalrs.submit(evalrs.models.Popular(), evalrs.ChallengeDataset(source="data"))
upload_submission(glob.glob("result_*.json")[0], "key", "secret", "team", "bucket")
"""
    keys = "PARTICIPANT_ID=team\nBUCKET_NAME=bucket\nAWS_ACCESS_KEY=key\nAWS_SECRET_KEY=secret\nUPLOAD=1\n"
    write(tmp_path, {"submission.py": script, "upload.env": keys})
    closed = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}"}
    run = run_python("-m", "evalrs", "run", "--no-upload", tmp_path, env=closed)
    assert run.returncode == 0, run.stderr
    assert "Not uploaded: --no-upload" in run.stdout


POOLED = """
import multiprocessing, subprocess, sys
if __name__ == "__main__":
    from evaluation.utils import TOP_K_CHALLENGE
    from submission.work import CHECK, look
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print("pool", pool.apply_async(look).get(60))
    subprocess.run([sys.executable, "-c", CHECK], check=True)
"""
WORK = """
import os
from reclist.abstractions import RecModel
CHECK = "from submission.work import look; print('child', look())"
def look():
    from evaluation.EvalRSRunner import PhaseOne
    return PhaseOne.HR_THRESHOLD, os.environ.pop("THEIR_STARTUP", None)
"""


@pytest.mark.slow
@pytest.mark.parametrize("launched", [True, False])
def test_a_child_interpreter_sees_what_its_parent_sees(tmp_path, launched):
    startup = "import os; os.environ['THEIR_STARTUP'] = str('EVALRS_ALIASES' in os.environ)"
    files = {"submission.py": POOLED, "submission/work.py": WORK, "site/sitecustomize.py": startup}
    write(tmp_path, {**FILES, **files} if launched else {**files, "submission/__init__.py": ""})
    command = ("-m", "evalrs", "run", ".") if launched else ("submission.py",)
    run = run_python(*command, cwd=tmp_path, env={"PYTHONPATH": tmp_path / "site"})
    assert run.returncode == 0, run.stderr
    assert sorted(run.stdout.splitlines()) == ["child (0.015, 'True')", "pool (0.015, 'True')"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "line", ["assert EMAIL != '' and EMAIL is not None", "assert email, 'mail'", "os.environ['EMAIL']"]
)
def test_a_missing_email_is_named(tmp_path, line):
    write(
        tmp_path, {"submission.py": f"import os\nEMAIL = email = os.getenv('EMAIL')\n{line}\nassert 1 == 2"}
    )
    run = run_python("-m", "evalrs", "run", tmp_path)
    assert run.returncode == 2 and "Traceback" not in run.stderr
    assert "line 3, needs EMAIL" in run.stderr and "upload.env" in run.stderr
    run = run_python("-m", "evalrs", "run", tmp_path, env={"EMAIL": "a@example.org"})
    assert run.returncode == 1 and "assert 1 == 2" in run.stderr
