import pytest
import requests

from evalrs.challenge import upload as client
from evalrs.errors import EvalRSError
from tests.support import free_port
from tests.support.board_parts import listening, toy


@pytest.fixture
def board(start, monkeypatch):
    host = start(quota_per_day=2)
    team = host.team("A")
    with listening(host.http.app) as url:

        class Time:
            monotonic = staticmethod(client.time.monotonic)
            sleep = staticmethod(lambda _: host.scorer.drain())

        def upload(content, **changes):
            settings = {"url": url + "/", "team_id": team.id, "token": team.token, **changes}
            return client.upload_over_http(content, file_name="a b.json", **settings)

        monkeypatch.setattr(client, "time", Time)
        yield host, upload


def test_it_prints_the_score_and_the_place(board):
    host, upload = board
    host.upload(host.team("B"), toy(2, width=1))
    assert upload(toy(1.5, width=1)).splitlines()[:4] == [
        "Uploaded as entry 2 of phase main.",
        "SCORE: 1.50000 (95%: 0.50000 to 2.50000)",
        "Your team is in place 2 of 2.",
        "There is no significant difference from place 1.",
    ]
    assert "place 2 of 2, with entry 2" in upload(toy(1))
    with pytest.raises(EvalRSError, match="quota of 2 a day"):
        upload(toy(3))


def test_an_answer_that_was_lost_is_asked_for_again_and_counts_once(board, monkeypatch):
    host, upload = board
    send, lost = requests.request, []

    def lose_the_first_answer(*arguments, **options):
        response = send(*arguments, **options)
        if not lost:
            lost.append(response)
            raise requests.ConnectionError
        return response

    monkeypatch.setattr(requests, "request", lose_the_first_answer)
    assert "already, as entry 1" in upload(toy(1))
    assert lost[0].status_code == 202 and host.rows()[0]["entries"] == 1


def test_each_fault_is_one_message(board):
    _, upload = board
    for content, changes, message in [
        (toy(fault="Row 3."), {}, "could not score entry 1: Row 3."),
        (b"x" * (20 << 20), {}, "limit of 0.0625 MiB"),
        (toy(), {"token": "wrong"}, "does not know this token"),
        (toy(), {"token": "a\nb"}, "stray characters"),
        (toy(), {"team_id": "other"}, "not that team's"),
        (toy(), {"url": "127.0.0.1"}, "must start with"),
        (toy(), {"url": f"http://127.0.0.1:{free_port()}"}, "does not answer"),
    ]:
        with pytest.raises(EvalRSError, match=message):
            upload(content, **changes)


def test_a_label_goes_with_the_file_and_a_token_may_come_with_its_name(board):
    host, upload = board
    team = host.team("B")
    upload(toy(1), label="Čebele & co", team_id=team.id, token=f"LEADERBOARD_TOKEN={team.token}")
    assert host.http.get("/api/v1/entries/1").json()["label"] == "Čebele & co"
    with pytest.raises(EvalRSError, match="up to 60 visible characters"):
        upload(toy(2), label="x" * 61)
