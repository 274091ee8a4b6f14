from datetime import datetime, timedelta, timezone

import pytest

from evalrs.errors import InputError
from evalrs.hosting.board.config import read_config
from evalrs.hosting.board.create import create_board
from evalrs.hosting.tasks.registry import discover
from tests.support import run_cli

HEAD = 'task = "evalrs"\n'
ONE = '[[phases]]\nname = "one"\n'


def config_of(folder, text, encoding="utf-8"):
    (folder / "challenge.toml").write_text(text, encoding=encoding)
    return read_config(folder)


@pytest.mark.parametrize(
    "closes", ["2030-06-30", '"2030-06-30"', "2030-07-01T00:00:00", "2030-06-30T22:00:00Z"]
)
def test_a_phase_is_open_through_its_last_day_in_the_stated_zone(tmp_path, closes):
    text = f'{HEAD}time_zone = "Europe/Rome"\n{ONE}closes = {closes}\n[[phases]]\nname = "two"\n'
    config = config_of(tmp_path, text, "utf-8-sig")
    midnight = datetime(2030, 6, 30, 22, tzinfo=timezone.utc)
    assert config.open_phase(midnight - timedelta(microseconds=1)).name == "one"
    assert config.open_phase(midnight).name == "two"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD, "phases: Field required"),
        (f"{HEAD}qouta = 3\n{ONE}", "qouta: no such setting"),
        (f'{HEAD}counts = "top"\n{ONE}', "counts: Input should be 'best'"),
        (f'{HEAD}time_zone = "Rome"\n{ONE}', "'Rome' is not a time zone"),
        (f"{HEAD}{ONE}closes = 2030\n", "phases.1.closes: write a date"),
        (f'{HEAD}{ONE}closes = "01/02/2030"\n', "phases.1.closes"),
        (f"{HEAD}{ONE}opens = 2030-02-01\ncloses = 2030-01-01\n", "closes before it opens"),
        (f"{HEAD}{ONE}{ONE}", "two phases are named"),
        (f'{HEAD}{ONE}[[phases]]\nname = "two"\n', "overlap"),
        (f'{HEAD}{ONE}rescores = "one"\n', "must rescore an earlier phase"),
    ],
)
def test_a_fault_names_the_file_and_the_setting(tmp_path, text, message):
    with pytest.raises(InputError, match=f"challenge.toml: .*{message}"):
        config_of(tmp_path, text)


def test_init_writes_a_board_that_is_open_now_for_every_task(tmp_path):
    for number, task in enumerate(discover()[0].values()):
        create_board(tmp_path / str(number), task, title='A "B" \\ {c} 🐝')
        config = read_config(tmp_path / str(number))
        assert (config.task, config.title) == (task.name, 'A "B" \\ {c} 🐝')
        assert config.open_phase(datetime.now(timezone.utc)) == config.phases[0]
        assert config.server.host == "127.0.0.1" and config.counts == task.board_defaults.get(
            "counts", "best"
        )


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "challenge.toml").write_text("mine")
    done = run_cli("board", "init", tmp_path, "--data", "synthetic:tiny")
    assert done.returncode == 2 and "exists" in done.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("challenge.toml", "mine")]


def test_a_newer_format_is_refused_as_such(tmp_path):
    with pytest.raises(InputError, match="format 2, from a newer evalrs"):
        config_of(tmp_path, f"format = 2\n{HEAD}{ONE}")
