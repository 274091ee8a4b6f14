import json

import pytest

from evalrs.challenge.dataset import open_data
from tests.support import run_cli
from tests.support.tables import saved

ROWS = "".join(
    f"{user},{user + day},2024-01-{day + 13},{day % 2},web\n" for user in range(4) for day in range(6)
)
LOG = f"buyer,sku,placed,clicked,channel\n{ROWS}"
ROLES = {"user": "buyer", "item": "sku", "time": "placed", "relevance": "clicked"}


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path, LOG, "log.csv")


def test_it_shows_the_columns_the_counts_the_time_span_and_the_split():
    shown = run_cli("inspect", "--data", "log.csv", "--column", "user=buyer", "--split", "last").stdout
    lines = [" ".join(line.split()) for line in shown.splitlines()]
    assert {"buyer user 0, 1, 2", "clicked relevance 0, 1", "channel web"} <= set(lines)
    assert "log.csv has 24 events, 4 users, 9 items." in lines
    assert "Time: 2024-01-13 00:00:00 to 2024-01-18 00:00:00." in lines
    assert "Split: last (as asked)." in lines


def test_the_saved_decisions_read_the_same_data(tmp_path):
    first = run_cli("inspect", "--data", "log.csv", "--column", "user=buyer", "--json", "-o", "out/data.toml")
    assert json.loads(first.stdout) == {
        "events": 24,
        "users": 4,
        "items": 9,
        "roles": ROLES,
        "split": "rolling",
    }
    assert run_cli("inspect", "--data", "out/data.toml", "--json").stdout == first.stdout
    assert (
        open_data("out/data.toml").content_hash
        == open_data("log.csv", columns={"user": "buyer"}).content_hash
    )
    changed = run_cli("inspect", "--data", "out/data.toml", "--json", "--column", "relevance=")
    assert set(json.loads(changed.stdout)["roles"]) == {"user", "item", "time"}


def test_a_refusal_shows_the_columns_and_gives_a_flag_or_an_argument_but_never_both(tmp_path):
    done = run_cli("inspect", "--data", "log.csv")
    assert done.returncode == 2 and "--column user=NAME" in done.stderr and "columns=" not in done.stderr
    assert "sku item 0, 1, 2" in " ".join(done.stderr.split())
    with pytest.raises(ValueError, match=r'columns=\{"user": "NAME"\}') as caught:
        open_data("log.csv")
    assert "--column" not in str(caught.value) and caught.value.preview in done.stderr


def test_names_gives_the_columns_of_a_file_with_no_header(tmp_path):
    saved(tmp_path, ROWS, "rows.csv")
    assert "--names user_id,item_id" in run_cli("inspect", "--data", "rows.csv").stderr
    done = run_cli("inspect", "--data", "rows.csv", "--names", "user,item,time,clicked,channel", "--json")
    assert json.loads(done.stdout)["events"] == 24


def test_data_that_no_default_split_suits_is_still_shown(tmp_path):
    saved(tmp_path, "user,item,time\n1,5,1\n2,6,2\n", "once.csv")
    done = run_cli("inspect", "--data", "once.csv", "--json")
    assert json.loads(done.stdout)["split"] is None and "Name a split that fits" in done.stderr
