"""Estimators in the real sandbox."""

import json
import socket

import pytest

from evalrs.errors import InputError
from evalrs.hosting.tasks.bundle import BrokenReference
from evalrs.hosting.tasks.registry import get_task
from tests.support import run_cli, shared
from tests.support.sandbox import need_sandbox
from tests.support.tasks import EXAMPLE_ESTIMATOR, fixed_rate, score_files, trace, write_zip

need_sandbox()
SIMULATED = "Simulated network score (of 70)"
LINK = trace({"duration": 1000, "capacity": 4000})


def run(tmp_path, source, traces=LINK, files=None, **options):
    files = {"BandwidthEstimator.py": source, **(files or {})}
    return score_files(tmp_path, "opennetlab", traces, files, **{"call_seconds": 2, **options})


@pytest.mark.slow
def test_the_example_beats_a_fixed_low_and_a_fixed_high_rate(tmp_path):
    traces = shared("siblings", "opennetlab")
    entries = [
        write_zip(tmp_path / f"{rate}.zip", {"BandwidthEstimator.py": fixed_rate(rate)})
        for rate in (1e5, 2e6)
    ]
    example, low, high = (
        get_task("opennetlab").score(traces, entry, {}) for entry in (EXAMPLE_ESTIMATOR, *entries)
    )
    assert example.metrics[SIMULATED] > max(low.metrics[SIMULATED], high.metrics[SIMULATED]) + 1
    assert len(example.tables["Scenarios"]) == 8
    for ours, fixed in zip(example.tables["Scenarios"], low.tables["Scenarios"], strict=True):
        assert ours[SIMULATED] > fixed[SIMULATED] - 0.5, ours["Scenario"]
    assert "Simulated and network-only, out of 70" in example.notes[0]


def test_an_estimator_gets_the_documented_stats_and_may_print_and_read_its_own_files(tmp_path):
    prelude = "import numpy, helper\nprint('1e9')\nRATE = numpy.float32(open('model/rate').read())"
    source = fixed_rate("helper.checked(self.stats, RATE)", prelude)
    helper = (
        "def checked(stats, rate):\n"
        "    assert sorted(stats) == ['arrival_time_ms', 'header_length', 'padding_length', 'payload_size',\n"
        "                             'payload_type', 'send_time_ms', 'sequence_number', 'ssrc']\n"
        "    assert all(type(value) is int for value in stats.values())\n"
        "    return rate\n"
    )
    scored = run(tmp_path, source, files={"helper.py": helper, "model/rate": "2040000"}, call_seconds=60)
    assert scored.metrics["Rate score"] == pytest.approx(50, abs=0.2)  # 2 Mbit/s of payload, of the ideal 4
    assert scored.metrics["Loss score"] == 100


def test_the_trace_the_simulator_and_the_network_are_out_of_reach(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        prelude = (
            "import os, socket, sys\n"
            f"assert not os.path.exists({str(tmp_path / 'reference.zip')!r})\n"
            "assert not [name for name in sys.modules if name.startswith('evalrs')]\n"
            f"assert socket.socket().connect_ex({server.getsockname()!r}) != 0\n"
        )
        tampering = fixed_rate("self.stats.update(payload_size=10**6, arrival_time_ms=0) or 1e6", prelude)
        assert run(tmp_path, tampering).metrics == run(tmp_path, fixed_rate(1e6)).metrics


def test_traces_inside_the_submission_are_refused(tmp_path):
    (tmp_path / "BandwidthEstimator.py").write_text(fixed_rate(1e6))
    (tmp_path / "trace.json").write_text(LINK)
    with pytest.raises(BrokenReference, match=r"could read trace\.json"):
        get_task("opennetlab").score(tmp_path / "trace.json", tmp_path, {})


def test_each_call_starts_afresh_and_repeats_exactly(tmp_path):
    prelude = "import os, random\nassert not os.path.exists('/tmp/seen')\nopen('/tmp/seen', 'w').close()"
    scored = run(tmp_path, fixed_rate("random.random() * 8e6", prelude), {"a.json": LINK, "b.json": LINK})
    first, second = scored.tables["Scenarios"]
    assert first[SIMULATED] == second[SIMULATED]


def test_the_online_stage_runs_the_named_scenario(tmp_path):
    traces = {"a.json": LINK, "b.json": trace({"duration": 1000, "capacity": 4000, "loss": 0.5})}
    assert run(tmp_path, fixed_rate(1e6), traces, stage="online", scenario="b").metrics["Loss score"] < 65
    with pytest.raises(BrokenReference, match="names none of its files"):
        run(tmp_path, fixed_rate(1e6), traces, stage="online", scenario="c")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (fixed_rate("1 / 0"), "BandwidthEstimator.py, line 6: ZeroDivisionError"),
        (fixed_rate("float('nan')"), "returned nan"),
        (fixed_rate("'5'"), "returned '5'"),
        (fixed_rate(-1), "returned -1"),
        (fixed_rate(1, "import no_such_library"), "line 1: ModuleNotFoundError"),
        (fixed_rate(1, "raise ValueError('\\x1b[2J')"), r"ValueError:  \[2J"),
        (fixed_rate("os._exit(3)", "import os"), "ended with exit code 3"),
        ("class Estimator(", "line 1: this is not valid Python"),
        ("x = 1", "no class Estimator"),
    ],
)
def test_a_faulty_estimator_is_told_why(tmp_path, source, message):
    with pytest.raises(InputError, match=message):
        run(tmp_path, source)


def test_a_stuck_estimator_is_stopped(tmp_path):
    with pytest.raises(InputError, match="longer than its limit of 1 s"):
        run(tmp_path, fixed_rate("time.sleep(60)", "import time"), time_limit=1)


def test_without_a_sandbox_code_runs_only_when_allowed(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "link.json").write_text(LINK)
    command = ["task", "score", "opennetlab", tmp_path / "link.json", EXAMPLE_ESTIMATOR]
    assert "There is no sandbox" in json.loads(run_cli(*command).stdout)["error_report"]
    allowed = run_cli(*command, "--allow-unconfined")
    assert allowed.returncode == 0
    assert "ran with no sandbox" in allowed.stderr
