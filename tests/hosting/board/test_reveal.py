"""When the private ranking shows."""

from datetime import timedelta

import pytest

from evalrs.hosting.board.entities import Conflict
from tests.support import run_cli
from tests.support.board import edit_config, need_server
from tests.support.board_parts import toy

need_server()

ON_COMMAND = {'private_ranking = "at_close"': 'private_ranking = "on_command"'}
SECRET = 0.77777


def shown(host, team, phase="main"):
    """Whether any page or route holds the private score."""
    paths = ["/", "/entries/1", f"/teams/{team.id}", "/api/v1/entries/1", f"/api/v1/teams/{team.id}/entries"]
    paths += [f"{root}/phases/{phase}{view}" for root in ("", "/api/v1") for view in ("", "?view=private")]
    paths += [f"/api/v1/teams/{team.id}/entries/1"]
    return any(str(SECRET) in host.http.get(path, headers=team.headers).text for path in paths)


@pytest.mark.parametrize("strict", [False, True])
def test_a_close_mistyped_into_the_past_publishes_nothing_on_a_strict_board(start, strict):
    host = start({"opens = ": "# opens = "}, strict=strict)
    team = host.team("A")
    host.upload(team, toy(1, private=SECRET))
    assert not shown(host, team)
    host.edit("\ncloses = 2", "\ncloses = 1")
    assert shown(host, team) == (not strict)


def test_reveal_shows_the_private_ranking_for_that_close_alone(start_on_each):
    host = start_on_each(ON_COMMAND)
    team = host.team("A")
    host.upload(team, toy(1, private=SECRET))
    with pytest.raises(Conflict, match="can still send"):
        host.organizer.reveal()
    host.close_phase("main")
    assert host.rows()[0]["score"] == 1
    host.organizer.reveal()
    assert host.rows()[0]["score"] == SECRET and "revealed" in host.organizer.log()[-1]["action"]
    host.organizer.reveal(undo=True)
    assert not shown(host, team)
    host.organizer.reveal()
    last_day = (host.time - timedelta(days=1)).date()
    host.edit(f"closes = {last_day}", f"closes = {last_day + timedelta(days=7)}")
    host.close_phase("main")
    assert not shown(host, team)


def test_the_command_reveals_only_where_the_board_waits_for_it(tmp_path):
    run_cli("board", "init", tmp_path, "--task", "evalrs/hidden", "--no-strict")
    edit_config(tmp_path, {"opens = ": "# opens = ", "\ncloses = 2": "\ncloses = 1"})
    assert "shows its private ranking at the close" in run_cli("board", "reveal", tmp_path).stderr
    edit_config(tmp_path, ON_COMMAND)
    assert run_cli("board", "reveal", tmp_path).stdout == "The private ranking is public.\n"
    assert run_cli("board", "reveal", tmp_path, "--undo").stdout == "The private ranking is hidden.\n"


def test_a_phase_that_rescores_the_last_one_waits_for_reveal_too(start):
    phases = [{"name": "online"}, {"name": "offline", "rescores": "online", "options": {"bonus": 0.5}}]
    host = start(ON_COMMAND, phases=phases)
    team = host.team("A")
    host.upload(team, toy(SECRET - 0.5))
    host.close_phase("online")
    assert not shown(host, team, "offline")
    host.organizer.reveal()
    host.scorer.drain()
    assert shown(host, team, "offline")
    with pytest.raises(Conflict, match="cannot be hidden again"):
        host.organizer.reveal(undo=True)
