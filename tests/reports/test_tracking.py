import json
import sys

import pytest

from evalrs.errors import MissingExtra
from evalrs.reports.tracking import metrics_of
from tests.support import need_module, run_python
from tests.support.simulated import scored

pytestmark = pytest.mark.slow

VALUES = [0.0, 0.5, 1.0, 0.25] * 5
NAMES = {
    "nDCG@10": "nDCG_at_10",
    "MRED(user.country)@10": "MRED_user_country_at_10",
    "ndcg at 10": "ndcg_at_10_2",
    "nDCG@10 low": "nDCG_at_10_low_2",
    "../größe": "größe",
    "%": "test",
    "x" * 300: "x" * 230,
}

# MLflow keeps its telemetry off under pytest and in CI, so this runs as a user's script, with no network.
SCRIPT = """
import json, os, sys

for name in ("PYTEST_CURRENT_TEST", "CI", "GITHUB_ACTIONS", "DO_NOT_TRACK", "MLFLOW_DISABLE_TELEMETRY"):
    os.environ.pop(name, None)
calls = []

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        calls.append(event)
        raise OSError("no network")

sys.addaudithook(refuse)
import evalrs

result = evalrs.Result.load("r.json")
first = result.to_mlflow()

import mlflow
from mlflow.telemetry import get_telemetry_client

assert mlflow.active_run() is None and get_telemetry_client() is None
with mlflow.start_run() as own:
    assert {result.to_mlflow(step=step, report=False) for step in (1, 2)} == {own.info.run_id}
    assert mlflow.active_run() is not None
client = mlflow.MlflowClient()
run = client.get_run(first)
assert run.info.status == "FINISHED" and not client.list_artifacts(own.info.run_id) and not calls
assert [it.step for it in client.get_metric_history(own.info.run_id, "nDCG_at_10")] == [1, 2]
print(json.dumps([run.data.metrics, run.data.tags]))
"""


@pytest.fixture
def result():
    return scored(**{name: [it / (1 + place) for it in VALUES] for place, name in enumerate(NAMES)})


def test_no_name_hides_another(result):
    metrics = metrics_of(result)
    assert len(metrics) == 3 * len(NAMES)
    assert {test: metrics[name] for test, name in NAMES.items()} == result.values


def test_a_real_store_gets_values_bounds_and_the_report_and_nothing_leaves(result, tmp_path):
    need_module("mlflow")
    result.save(tmp_path / "r.json")
    store = {"MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/mlflow.db"}
    done = run_python("-c", SCRIPT, cwd=tmp_path, env=store)
    assert done.returncode == 0, done.stderr
    metrics, tags = json.loads(done.stdout.splitlines()[-1])
    for test, row in result.intervals().iterrows():
        assert [metrics[NAMES[test] + end] for end in ("", "_low", "_high")] == [row.value, row.low, row.high]
    assert metrics["nDCG_at_10"] == 0.4375 and tags["evalrs.data"] == "simulated (synthetic)"
    (page,) = tmp_path.rglob("report.html")
    assert "nDCG@10" in page.read_text("utf-8")


def test_without_the_extra_it_says_how_to_install_it(result, monkeypatch):
    monkeypatch.setitem(sys.modules, "mlflow", None)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    with pytest.raises(MissingExtra, match=r"\.\[mlflow\]"):
        result.to_mlflow()
