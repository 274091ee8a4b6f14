import os

import pytest

from evalrs.errors import InputError
from tests.support.board import Host, edit_config, need_server
from tests.support.board_parts import Toy, toy

need_server()

from evalrs.hosting.board.scorer import MAX_ATTEMPTS, OUR_FAULT, Scorer  # noqa: E402
from evalrs.hosting.board.scoring_process import ScoringProcess, ScoringTimedOut  # noqa: E402


def test_a_crash_an_exit_or_a_hang_costs_only_that_entry(start, caplog):
    host, process = start(), ScoringProcess()
    host.scorer, team = Scorer(host.board, process), host.team("A")
    try:
        assert host.upload(team, toy(crash=1))["fault"] == OUR_FAULT and "the truth is 42" in caplog.text
        assert host.board.entry(1).cause == "RuntimeError: the truth is 42"
        assert host.upload(team, toy(fault="Row 3."))["fault"] == "Row 3."
        assert process(os.getpid, 60) != os.getpid()
        host.edit("scoring_minutes = 30", "scoring_minutes = 0.005")
        assert "limit of 0.005 minutes" in host.upload(team, toy(sleep=60))["fault"]
        host.edit("scoring_minutes = 0.005", "scoring_minutes = 30")
        assert host.upload(team, toy(exit=1))["fault"] == OUR_FAULT
        assert host.upload(team, toy(1))["rank"] == 1
    finally:
        process.close()


def killed(job, seconds):
    raise KeyboardInterrupt


@pytest.mark.parametrize(("kills", "status"), [(MAX_ATTEMPTS - 1, "scored"), (MAX_ATTEMPTS, "failed")])
def test_scoring_that_was_cut_short_is_tried_again_but_not_for_ever(start, kills, status):
    host = start()
    host.send(host.team("A"), toy(1))
    for _ in range(kills):
        with pytest.raises(KeyboardInterrupt):
            Scorer(host.board, killed).drain()
    host.scorer.drain()
    assert host.board.entry(1).status == status
    assert host.organizer.rescore(None, failed_only=True) == (status == "failed")
    host.scorer.drain()
    assert host.board.entry(1).status == "scored"


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [('name = "main"', 'name = "other"', "has entries"), ("format = 1", "format =", "not valid TOML")],
)
def test_a_bad_edit_leaves_the_running_board_as_it_was(start, caplog, old, new, complaint):
    host = start()
    team = host.team("A")
    host.upload(team, toy(1))
    host.edit(old, new)
    assert host.upload(team, toy(2))["rank"] == 1 and caplog.text.count(complaint) == 1


def test_a_changed_reference_rescores_and_a_public_one_is_refused(start):
    folder, task = start().folder, Toy()
    task.needs_reference = True
    with pytest.raises(InputError, match="does not exist"):
        Host(folder, task)
    (folder / "reference").write_text("1")
    host = Host(folder, task)
    with host.board:
        host.upload(host.team("A"), toy(1))
        (folder / "reference").write_text("1")
        assert host.scorer.drain() == 0
        (folder / "reference").write_text("22")
        assert host.scorer.drain() == 1
    (folder / "public").mkdir()
    edit_config(folder, {"format = 1": 'format = 1\nreference = "public"'})
    with pytest.raises(InputError, match="anyone may download"):
        Host(folder, task)


def test_teams_take_turns_so_a_backlog_holds_up_only_its_own_team(start_on_each):
    host, order = start_on_each(), []
    a, b, c = (host.team(name) for name in "ABC")
    for team, score in [(a, 1), (a, 2), (a, 3), (a, 4), (b, 11), (b, 12)]:
        host.send(team, toy(score))

    def run(job, seconds):
        scored = job()
        order.append(scored.metrics["SCORE"])
        if order[-1] == 11:
            host.send(c, toy(21))
        return scored

    Scorer(host.board, run).drain()
    assert order == [1, 11, 2, 21, 12, 3, 4]


@pytest.mark.parametrize(
    ("error", "cause"),
    [(OSError("No space left"), "OSError: No space left"), (ScoringTimedOut("Too slow."), "scoring_minutes")],
)
def test_a_file_that_failed_through_the_boards_fault_is_scored_when_sent_again(start_on_each, error, cause):
    host = start_on_each(quota_per_day=1)
    team = host.team("A")

    def broken(job, seconds):
        raise error

    host.send(team, toy(1))
    Scorer(host.board, broken).drain()
    assert cause in host.board.entry(1).cause
    again = host.upload(team, toy(1))
    assert (again["id"], again["status"]) == (2, "scored") and host.send(team, toy(1)).json()["id"] == 2
    assert host.organizer.rescore(None) == host.scorer.drain() == host.rows()[0]["entries"] == 1
