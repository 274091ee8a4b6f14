import json

import pytest

from evalrs import Result
from tests.support import run_cli
from tests.support.tables import saved


@pytest.fixture
def files(tmp_path):
    truth = saved(tmp_path, "user_id,item_id\nann,a\nbob,b\n\x1b[2Jeve,c\ndan,d\n", "truth.csv")
    lists = saved(tmp_path, "user_id,item_id,p\nann,a,2\nbob,b,1\nbob,x,2\ndan,x,1\n", "lists.csv")
    return "score", "--truth", truth, "--predictions", lists, "--column", "score=p"


def test_json_has_the_names_as_typed_and_nothing_else(files):
    finished = run_cli(*files, "--metric", "hit_rate@100", "--metric", "MRR", "--json")
    printed = json.loads(finished.stdout)
    assert {name: found["value"] for name, found in printed.items()} == {"hit_rate@100": 0.5, "MRR": 0.375}
    for found in printed.values():
        assert list(found) == ["value", "low", "high"]
        assert 0 < found["low"] < found["value"] < found["high"] < 1
    assert finished.stderr.count("1 of 4 users have no list") == 1
    assert "\x1b" not in finished.stderr


def test_table(files):
    assert run_cli(*files, "--metric", "HR@1", "--no-intervals").stdout == (
        "metric  value\n----------------\nHR@1    0.250000\n- Means over 4 user(s).\n"
    )
    assert "HR@10    0.500000  0.122754 to 0.877246" in run_cli(*files).stdout  # Beta(2.5, 2.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--metric", "F1@3"], "no test named 'F1@3'"),
        (["--truth", "absent.csv"], "absent.csv"),
        (["--column", "user"], "key=value"),
        (["--executor", "spark"], "spark"),
    ],
)
def test_faults(files, arguments, message):
    finished = run_cli(*files, "--json", *arguments)
    assert (finished.returncode, finished.stdout) == (2, "")
    assert message in finished.stderr


def test_what_was_read_is_said_and_kept(tmp_path):
    truth = saved(tmp_path, "user,item,clicked,page\n1,a,1,x\n1,b,0,x\n2,a,1,y\n3,c,1,y\n", "truth.csv")
    saved(tmp_path, "user,0,1,note\n1,a,b,\n9,a,b,\n", "lists/a.csv")
    saved(tmp_path, "user,0,1,note\n2,a,b,\n", "lists/b.csv")
    lines = [
        "truth.csv (4 rows, 3 users, 3 targets among 2 items): user = 'user', item = 'item', "
        "relevance = 'clicked'; not used: 'page'.",
        "lists (3 rows in 2 files, with lists for 2 of those users): user = 'user', first place = '0', "
        "last place = '1'; not used: 'note'.",
    ]
    output = tmp_path / "result.json"
    finished = run_cli("score", "--truth", truth, "--predictions", tmp_path / "lists", "--json", "-o", output)
    assert json.loads(finished.stdout)["HR@10"]["value"] == pytest.approx(2 / 3)
    assert [line[6:] for line in finished.stderr.splitlines() if line.startswith("read: ")] == lines
    assert Result.load(output).reading == lines
