import json
import sys

import pytest

from tests.support import run_cli


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "truth.txt").write_text("a 1\nb 2\n")
    (tmp_path / "categories.txt").write_text("/a/abbey 1\n=cmd 2\n")
    (tmp_path / "good.txt").write_text("a 1\nb 3 2\n")
    (tmp_path / "bad.txt").write_text("a 1\nb 100\n")
    return tmp_path


def test_score_prints_the_result_object_and_writes_the_details(files):
    done = run_cli("task", "score", "miniplaces", "truth.txt", "good.txt", "--details", "out")
    result = json.loads(done.stdout)
    assert list(result) == ["status", "metrics", "evaluation_time", "error_report"]
    assert (done.returncode, result["status"], result["error_report"]) == (0, "S", "")
    assert list(result["metrics"].values()) == [0.5, 0, 0, 0, 0]
    assert len(json.loads((files / "out/details.json").read_text())["intervals"]) == 5
    assert (files / "out/error-by-category.csv").read_text().splitlines()[
        2
    ] == "2,'=cmd,1,1.0,0.0,0.0,0.0,0.0"
    assert (files / "out/error-against-guesses.svg").read_text().startswith("<svg")


@pytest.mark.parametrize(
    ("arguments", "report"),
    [
        (["truth.txt", "bad.txt"], "bad.txt, line 2: '100' is not a label"),
        (["truth.txt", "absent.txt"], "Cannot read absent.txt"),
        (["bad.txt", "good.txt"], "The reference cannot be used. bad.txt, line 2: (not shown)"),
        (["truth.txt", "good.txt", "--option", "image=2"], "no option 'image'. Choose from: images"),
        (["truth.txt", "good.txt", "--option", "images=many"], "The option images is 'many'"),
    ],
)
def test_a_failure_has_status_f_and_exits_1(files, arguments, report):
    done = run_cli("task", "score", "miniplaces", *arguments)
    result = json.loads(done.stdout)
    assert (done.returncode, result["status"], result["metrics"], done.stderr) == (1, "F", {}, "")
    assert report in result["error_report"]


def test_a_missing_extra_says_how_to_install_it(files, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.metrics", None)
    (files / "nli.txt").write_text("neutral")
    done = run_cli("task", "score", "slobench/sequence_pair_classification", "nli.txt", "nli.txt")
    assert 'pip install ".[slobench]"' in json.loads(done.stdout)["error_report"]


def test_check_needs_no_truth(files):
    assert run_cli("task", "check", "miniplaces", "good.txt").returncode == 0
    done = run_cli("task", "check", "miniplaces", "bad.txt")
    assert done.returncode == 1
    assert "bad.txt, line 2" in done.stderr


def test_a_wrong_command_exits_2(files):
    assert run_cli("task", "score", "places", "truth.txt", "good.txt").returncode == 2
    assert run_cli("task", "check", "miniplaces", "good.txt", "--option", "images").returncode == 2
