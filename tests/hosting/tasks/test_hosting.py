"""Each challenge, from an upload to a row on the board."""

import pytest

from tests.support.board import hosted
from tests.support.sandbox import need_sandbox
from tests.support.tasks import EXAMPLE_ESTIMATOR, fixed_rate, log_line, need_slobench, trace, write_zip

SIMULATED = "Simulated network score (of 70)"


def test_slobench(tmp_path):
    need_slobench()
    reference = write_zip(tmp_path / "truth.zip", {"si-nli.txt": "neutral\nentailment\n" * 5})
    with hosted(tmp_path, "slobench/sequence_pair_classification", reference=reference) as host:
        team = host.team("Čebele")
        short = host.upload(team, write_zip(tmp_path / "a.zip", {"submission.txt": "neutral\n" * 9}))
        assert "example 10 is missing" in short["fault"]
        assert host.rows() == []
        host.upload(team, write_zip(tmp_path / "b.zip", {"submission.txt": "neutral\n" * 10}))
        (row,) = host.rows()
    assert (row["rank"], row["metrics"]["Accuracy"]) == (1, 0.5)
    assert row["intervals"]["Accuracy"] == pytest.approx([0.2366, 0.7634], abs=1e-4)  # Wilson, 5 of 10


def test_miniplaces_ranks_the_lowest_top_5_error_first(tmp_path):
    reference = tmp_path / "truth.txt"
    reference.write_text("a.jpg 1\nb.jpg 2\n")
    with hosted(tmp_path, "miniplaces", reference=reference) as host:
        host.upload(host.team("Bold"), b"a.jpg 1\nb.jpg 1\n")
        entry = host.upload(host.team("Broad"), b"a.jpg 9 8 7 6 1\nb.jpg 9 2\n")
        host.close_phase("main")
        rows, page = host.rows(), host.page(f"/entries/{entry['id']}")
    assert [(row["team"], row["metrics"]["Top-5 error"]) for row in rows] == [("Broad", 0), ("Bold", 0.5)]
    assert "Error by category" in page and "Error against guesses" in page


def test_opennetlab_online_then_offline(tmp_path):
    need_sandbox()
    traces = tmp_path / "traces"
    traces.mkdir()
    (traces / "a_wide.json").write_text(trace({"duration": 1000, "capacity": 5000}))
    (traces / "b_narrow.json").write_text(trace({"duration": 1000, "capacity": 400}))

    def entry(source):
        return write_zip(tmp_path / "entry.zip", {"BandwidthEstimator.py": source})

    with hosted(tmp_path, "opennetlab", reference=traces, options={"call_seconds": 20}) as host:
        greedy, careful, fickle = (host.team(name) for name in ("Greedy", "Careful", "Fickle"))
        forged = (log_line(1, 0, 0, 0, 1000) + log_line(1, 1, 1, 1, 1000)).encode()
        assert "no BandwidthEstimator.py" in host.upload(greedy, forged, "webrtc.log")["fault"]
        scored = host.upload(greedy, entry(fixed_rate(4.5e6)))
        host.upload(careful, EXAMPLE_ESTIMATOR / "BandwidthEstimator.py")
        for rate in (4.5e6, 2e6, 1e5):
            assert host.upload(fickle, entry(fixed_rate(rate)))["status"] == "scored"
        assert host.send(fickle, entry(fixed_rate(4.5e6))).status_code == 429

        online = host.rows("online")
        assert [row["team"] for row in online] == ["Greedy", "Careful", "Fickle"]  # Fickle's last, not best
        assert online[0]["metrics"][SIMULATED] == pytest.approx(70, abs=0.2)
        assert "network-only" in host.page("/")
        assert "a_wide" not in host.page(f"/entries/{scored['id']}")

        host.close_phase("online")
        offline = host.rows("offline")
    assert [row["team"] for row in offline] == ["Careful", "Fickle", "Greedy"]
    assert SIMULATED in offline[0]["intervals"]
