"""What the pages tell a visitor."""

import html
import re
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import pytest

from evalrs.hosting.board.export import export_site
from evalrs.results.saving import encode_result
from tests.support import shared
from tests.support.board import hosted, need_server
from tests.support.board_parts import toy
from tests.support.runs import golden_result

need_server()

from evalrs.hosting.board import mail  # noqa: E402
from evalrs.hosting.board.config import Config  # noqa: E402
from evalrs.hosting.board.text import local_deadline  # noqa: E402


def words(page):
    body = re.sub(r"<style>.*?</style>|</?(a|bdi|strong|code|wbr)\b[^>]*>", "", page, flags=re.S)
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", body)).split())


def by_form(host, team, content, name="mine.json"):
    return host.http.post("/submit/entry", data={"token": team.token}, files={"file": (name, content)})


def test_the_organizers_text_is_markdown_with_html_off(start, tmp_path):
    text = "**Prizes** <script>x</script> [a](javascript:x) ![b](https://example.org/b.png) [c](https://example.org/c)"
    host = start({'about = ""': f'about = "{text}"', 'instructions = ""': f'instructions = "{text}"'})
    export_site(host.board, tmp_path / "site")
    for page in (host.page("/"), host.page("/guide"), (tmp_path / "site" / "guide.html").read_text()):
        assert "<strong>Prizes</strong> &lt;script&gt;" in page and 'href="https://example.org/c"' in page
        assert not re.search('<script|<img|href="javascript', page)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_entry_and_its_team_give_the_place_and_the_gap(start, sign):
    host = start(lower_is_better=sign < 0)
    a, b, c, d = (host.team(name) for name in "ABCD")
    for team, score in [(a, 9), (b, 7), (c, 4.5), (c, 1), (d, 4.5)]:
        host.upload(team, toy(sign * score))
    assert re.search("Place 1 of 4.* 2.00000 ahead of B, in place 2", words(host.page("/entries/1")))
    for path in ("/entries/3", "/entries/5", f"/teams/{c.id}"):
        assert re.search("Place 3 of 4.* 2.50000 behind B, in place 2", words(host.page(path)))
    expected = (
        "the team has place 3 of 4 with entry 3, since a team's best entry counts, by its public score. "
        "It would have place 4. That is 3.50000 behind D."
    )
    assert expected in words(host.page("/entries/4"))


def test_no_private_place_shows_before_the_reveal_and_then_each_part_is_labelled(start):
    host = start({'private_ranking = "at_close"': 'private_ranking = "on_command"'})
    a, b = host.team("A"), host.team("B")
    host.upload(a, toy(9, private=1.25))
    host.upload(b, toy(5, private=4.5))
    host.close_phase("main")
    for path in ("/entries/1", f"/teams/{a.id}"):
        assert not re.search("Place 2|1.25|3.25|[Pp]rivate part", words(host.page(path)))
    host.edit('"on_command"', '"at_close"')
    page = words(host.page(f"/teams/{a.id}"))
    assert "private part Place 2 of 2, with SCORE 1.25000. That is 3.25000 behind B" in page
    assert "public part Place 1 of 2" in page and "scores on the public part" in page


def test_an_entry_says_that_it_waits_is_a_repeat_or_was_withdrawn(start):
    host = start()
    team = host.team("A")
    first = by_form(host, team, toy(1)).text
    assert 'http-equiv="refresh"' in first and "already" not in first
    host.scorer.drain()
    second = by_form(host, team, toy(1)).text
    assert 'http-equiv="refresh"' not in second and "had this file already" in second
    host.organizer.withdraw(1, "<b>Leak</b>")
    for path in ("/entries/1", f"/teams/{team.id}"):
        assert "&lt;b&gt;Leak" in host.page(path)


def test_a_fault_in_a_form_is_in_plain_words_above_that_form(start):
    host = start()
    team = host.team("A")
    for response, status, expected in [
        (by_form(host, team, b"x", "my <run>.json"), 422, "my <run>.json starts with x"),
        (by_form(host, team, b"y", r"\1"), 422, r"\1 starts with y"),
        (by_form(host, replace(team, token="wrong"), toy()), 401, "does not know this token"),
        (host.http.post("/submit/entry", data={"token": team.token}), 422, "Choose a file."),
        (host.http.post("/submit/status", data={"token": team.token, "entry_id": "x"}), 422, "in digits"),
    ]:
        assert response.status_code == status and expected in words(response.text)
        assert 'action="/submit/entry"' in response.text and "<run>" not in response.text
    assert "my &lt;run" not in host.http.get("/entries/1").text


def test_a_wrong_address_leads_on(start):
    host = start()
    for path in ("/registr", "/entries/one", "/phases/main?view=secret"):
        page = host.http.get(path).text
        assert "no page at this address" in page and 'href="/guide"' in page
    assert host.http.get("/submit/entry").url.path == "/submit"
    assert "path.entry_id" in host.http.get("/api/v1/entries/one").json()["detail"]


def test_a_mistyped_mail_address_can_be_corrected_only_by_who_registered(start, mailbox):
    host = start(mailbox.settings)
    mailbox.start()

    def last_token():
        mail.deliver(host.board)
        return replace(
            host.team(f"T{len(mailbox.messages)}"), token=re.search(r"evalrs_\w+", mailbox.texts()[-1])[0]
        )

    def correct(path, email):
        return host.http.post(path, data={"email": email})

    page = host.http.post("/register", data={"name": "Ants", "email": "typo@example.org"})
    path, stranger = page.url.path, last_token()
    assert "typo@example.org" in host.page(path)
    assert correct("/registered/guess", "thief@example.org").status_code == 404
    assert "ants@example.org" in correct(path, "ants@example.org").text
    ants = last_token()
    assert mailbox.messages[-1].recipients == ["ants@example.org"]
    assert [by_form(host, it, toy()).status_code for it in (stranger, ants)] == [401, 200]
    assert correct(path, "late@example.org").status_code == 409
    host.time = datetime.now(timezone.utc) + timedelta(hours=1)
    assert correct(path, "late@example.org").status_code == host.http.get(path).status_code == 404


def test_a_closed_board_invites_nobody(start):
    host = start()
    invitations = 'action="/register"|action="/submit/entry"|href="/register"|how to take part'
    for closed in (False, True):
        for path in ("/", "/guide", "/register", "/submit"):
            page = host.page(path)
            assert bool(re.search(invitations, page)) != closed == ("challenge has closed" in page)
        host.close_phase("main")
    assert 'action="/submit/final"' in page


@pytest.mark.parametrize(
    ("closes", "shown"),
    [("2030-03-31", "the end of 2030-03-31"), ("2030-03-31T18:00:00", "2030-03-31 18:00")],
)
def test_a_closing_date_shows_as_it_was_written(closes, shown):
    config = Config(task="toy", time_zone="Europe/Rome", phases=[{"name": "a", "closes": closes}])
    assert local_deadline(config.closes, config.zone) == shown


def test_the_api_page_has_every_route_and_needs_no_other_host(start):
    host = start()
    page = host.page("/api")
    for path, methods in host.http.get("/api/v1/openapi.json").json()["paths"].items():
        for method in methods:
            assert f"{method.upper()} {path}<" in page
    assert set(re.findall('href="#(\\w+)"', page)) <= set(re.findall('id="(\\w+)"', page))
    assert not re.search('(src|href)="(https?:)?//', page)


def test_a_board_of_results(tmp_path):
    saved = encode_result(golden_result())
    limit = (len(saved) + len(encode_result(golden_result(), lists=False))) / 2 / 2**20
    with hosted(tmp_path, "evalrs", edits={"upload_mib = 16": f"upload_mib = {limit}"}) as host:
        a, b = host.team("A"), host.team("B")
        assert host.send(a, saved).status_code == 413 and by_form(host, a, saved).status_code == 200
        host.upload(b, shared("lfm2b", "golden", "result_file_2022.json"))
        page = words(host.page(f"/teams/{a.id}"))
        assert golden_result().model in page
        assert re.search(r"HIT_RATE 0.624\d+ \+0.06938", page)  # 0.6244 / 9
        assert "Share of the gap" in page
        fault = words(by_form(host, a, host.http.get("/sample").content, "try.json").text)
        assert "try.json is a result on synthetic data" in fault and "EVALRS_" not in fault
        plot = host.page("/phases/one/board.svg")
        assert "Accuracy (hit rate)" in plot and "MEAN_MRED" not in plot
        assert all("could have been typed in" in host.page(path) for path in ("/", "/guide"))
        host.edit("accept_2022 = true", "accept_2022 = false")
        assert "typed in" not in host.page("/")
