"""What the organizer sees and does: by command, by API, and on the pages in a real browser."""

import json
from datetime import timedelta
from pathlib import Path

import pytest

from tests.support import run_cli
from tests.support.board import code_zip, hosted, need_server
from tests.support.board_parts import follow, listening, rows_of, toy

need_server()

from starlette.applications import Starlette  # noqa: E402
from starlette.responses import HTMLResponse  # noqa: E402
from starlette.routing import Route  # noqa: E402

from evalrs.hosting.board.scorer import Scorer  # noqa: E402
from evalrs.hosting.board.web import organizer_site  # noqa: E402

NAME = "<b>Ants</b>"
RIGHT, HALF, SHORT, JUNK = b"a.jpg 1\nb.jpg 2\n", b"a.jpg 1\nb.jpg 1\n", b"a.jpg 1\n", b"a.jpg cat\n"


@pytest.fixture
def host(tmp_path):
    """A strict MiniPlaces board. Its entries are, in order: scored, failed, refused, failed by the board, queued."""
    (tmp_path / "truth.txt").write_bytes(RIGHT)

    def full_disk(job, seconds):
        raise OSError("No space left")

    with hosted(tmp_path, "miniplaces", reference=tmp_path / "truth.txt", strict=True) as host:
        host.ants = host.team(NAME, "ant@example.org")
        host.upload(host.ants, HALF, "half.txt", label="first try")
        host.upload(host.ants, SHORT, "short.txt")
        host.upload(host.ants, JUNK, "<i>junk.txt")
        host.send(host.ants, RIGHT, "right.txt")
        Scorer(host.board, full_disk).drain()
        host.send(host.ants, b"a.jpg 9\nb.jpg 9\n", "waits.txt")
        host.http.post("/register", data={"name": "Bees", "email": "bee@example.org"})
        yield host


def sign_in(page, token):
    page.goto("/organizer")
    page.get_by_label("Organizer's token").fill(token)
    follow(page.get_by_role("button", name="Sign in"))


@pytest.fixture
def page(host, open_page):
    page = open_page(host)
    sign_in(page, host.organizer.issue_token(None))
    return page


def go_to(page, tab):
    follow(page.get_by_label("Organizer").get_by_role("link", name=tab, exact=True))


def press(within, button):
    follow(within.get_by_role("button", name=button, exact=True))


def test_the_command_lists_every_entry_with_its_fault(host):
    _, *lines = run_cli("board", "entries", host.folder).stdout.splitlines()
    expected = [
        ("scored", "0.50000", "first try"),
        ("failed", "image 'b.jpg' is missing"),
        ("failed", "'cat' is not a label"),
        ("failed", "The board's fault: OSError: No space left"),
        ("queued", "waits.txt"),
    ]
    for line, words in zip(lines, expected, strict=True):
        assert NAME in line and all(word in line for word in words), line
    failed = json.loads(run_cli("board", "entries", host.folder, "--status", "failed", "--json").stdout)
    assert [entry["id"] for entry in failed] == [2, 3, 4]
    assert run_cli("board", "entries", host.folder, "--team", "bees").stdout == "There is no such entry.\n"
    assert "no phase 'two'" in run_cli("board", "entries", host.folder, "--phase", "two").stderr
    log = run_cli("board", "log", host.folder).stdout
    assert "Failed entries: 3" in log and "Teams without a token: 1" in log and "--status failed" in log


def test_the_cause_of_a_failure_is_for_the_organizer_alone(host):
    headers = {"Authorization": f"Bearer {host.organizer.issue_token(None)}"}
    listed = host.http.get("/api/v1/organizer/entries?status=failed&limit=1", headers=headers).json()
    assert [entry["cause"] for entry in listed] == ["OSError: No space left"]
    own = host.http.get(f"/api/v1/teams/{host.ants.id}/entries/4", headers=host.ants.headers)
    by_form = host.http.post("/submit/entries", data={"token": host.ants.token})
    for text in (own.text, by_form.text, host.page("/entries/4")):
        assert "may be the board" in text and "No space" not in text


@pytest.mark.slow
def test_the_pages_show_the_queue_the_failures_and_who_waits_for_a_token(host, page):
    assert [row[:2] for row in rows_of(page, "#queue")] == [["5", NAME]]
    follow(page.get_by_role("link", name="Failed entries"))
    ours, refused, theirs = rows_of(page, "#entries")
    assert ours[4] == "failed the board's fault OSError: No space left"
    assert refused[2] == "<i>junk.txt" and refused[4].startswith("refused") and "is missing" in theirs[4]
    go_to(page, "Teams")
    states = [row[1:3] for row in rows_of(page, "#teams")]
    assert states == [["bee@example.org", "waits for a token"], ["ant@example.org", "has a token"]]
    assert page.locator("b, i, script").count() == 0
    press(page.locator("tr", has_text="Bees"), "Issue a token")
    settings = dict(line.split("=", 1) for line in page.inner_text("pre").splitlines())
    sent = host.http.post(
        "/submit/entry", data={"token": settings["LEADERBOARD_TOKEN"]}, files={"file": RIGHT}
    )
    assert sent.status_code == 200 and settings["EMAIL"] == "bee@example.org"


@pytest.mark.slow
def test_withdraw_ban_rescore_and_reveal(host, page):
    def errors():
        host.scorer.drain()
        return [row["score"] for row in host.rows()]

    go_to(page, "Entries")
    page.get_by_label("Reason to withdraw entry 1").fill("Hand-made")
    press(page.locator("tr", has_text="half.txt"), "Withdraw")
    assert page.get_by_role("status").inner_text() == "Entry 1 is withdrawn."
    assert errors() == [1] and "Hand-made" in host.page("/entries/1")
    press(page, "Restore")
    assert errors() == [0.5]

    go_to(page, "Teams")
    press(page.locator("tr", has_text="Ants"), "Ban")
    assert errors() == []
    press(page, "Readmit")

    go_to(page, "Overview")
    press(page, "Rescore the failed")
    assert page.get_by_role("status").inner_text() == "Entries queued: 2." and errors() == [0]
    press(page, "Rescore all")
    assert page.get_by_role("status").inner_text() == "Entries queued: 4."

    assert page.get_by_role("button", name="Reveal").count() == 0
    host.edit("opens = ", "# opens = ")
    host.edit("\ncloses = 2", "\ncloses = 1")
    page.reload()
    page.get_by_label("is the one that I meant").check()
    press(page, "Reveal")
    assert host.board.shows_private()
    press(page, "Hide again")
    assert not host.board.shows_private()
    _, who, what = rows_of(page, "#log")[0]
    assert who.startswith("organizer token") and what == "hid the private ranking"


def test_the_organizer_fetches_final_entries(host, page, tmp_path):
    code, bees = code_zip(), host.organizer.find("Bees")
    for content in (code_zip("an older one"), code):
        host.http.post("/submit/final", data={"token": host.ants.token}, files={"file": ("a.zip", content)})
    url = "https://example.org/bees"
    host.http.post("/submit/final", data={"token": host.organizer.issue_token(bees), "url": url})
    go_to(page, "Final entries")
    assert [(row[0], row[2]) for row in rows_of(page, "#finals")] == [
        (NAME, "Download the zip"),
        ("Bees", url),
    ]
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the zip").click()
    assert Path(download.value.path()).read_bytes() == code

    assert url in run_cli("board", "finals", host.folder, "-o", tmp_path / "code").stdout
    assert (tmp_path / "code" / f"{host.ants.id}.zip").read_bytes() == code
    headers = {"Authorization": f"Bearer {host.organizer.issue_token(None)}"}
    assert host.http.get(f"/api/v1/organizer/finals/{host.ants.id}/zip", headers=headers).content == code
    assert host.http.get(f"/api/v1/organizer/finals/{bees.id}/zip", headers=headers).status_code == 404


@pytest.mark.slow
@pytest.mark.parametrize("other_host", ["localhost", "127.0.0.1"])  # another site; another port of this one
def test_a_form_on_another_site_does_nothing(host, page, other_host):
    key = page.locator("[name=form_key]").first.input_value()  # it fails even if the key has got out
    form = (
        f'<form method="post" action="{page.url}/teams/{host.ants.id}/ban">'
        f'<input name="form_key" value="{key}"><button>Win</button></form>'
    )
    with listening(Starlette(routes=[Route("/", lambda request: HTMLResponse(form))])) as url:
        page.goto(url.replace("127.0.0.1", other_host))
        press(page, "Win")
    assert page.get_by_role("alert").count() == 1 and len(host.rows()) == 1


def test_every_page_needs_a_session_and_every_action_its_form_key(host):
    routes = [
        (method, route.path.format(team_id=host.ants.id, entry_id=1))
        for route in organizer_site.router.routes
        for method in route.methods
        if route.path not in ("/organizer", "/organizer/sign-in")
    ]
    assert len(routes) == 10
    assert host.http.post("/organizer/sign-in", data={"token": host.ants.token}).status_code == 401
    fields = {"phase": "main", "reason": "None."}
    for method, path in routes:
        answer = host.http.request(method, path, data=fields)
        assert answer.status_code == 401 and "Sign in" in answer.text and "Ants" not in answer.text
    host.http.post("/organizer/sign-in", data={"token": host.organizer.issue_token(None)})
    logged = host.organizer.log()
    for path in (path for method, path in routes if method == "POST"):
        for key in ({}, {"form_key": "č"}):
            assert host.http.post(path, data=fields | key).status_code == 403
    assert host.organizer.log() == logged


def test_the_cookie_is_for_the_organizers_pages_alone(host, page):
    [cookie] = page.context.cookies()
    assert (cookie["path"], cookie["httpOnly"], cookie["sameSite"]) == ("/organizer", True, "Strict")
    assert not cookie["value"].startswith("evalrs_")


def test_behind_a_proxy_the_cookie_is_secure_and_under_its_path(start):
    host = start({'public_url = ""': 'public_url = "https://example.org/contest"'})
    form = {"token": host.organizer.issue_token(None)}
    headers = host.http.post("/organizer/sign-in", data=form, follow_redirects=False).headers
    assert {"Secure", "Path=/contest/organizer"} <= set(headers["set-cookie"].split("; "))
    assert headers["location"] == "/contest/organizer"


@pytest.mark.slow
@pytest.mark.parametrize("end", ["signing out", "revoking", "waiting"])
def test_a_session_ends(host, page, end):
    cookies = page.context.cookies()
    if end == "signing out":
        press(page, "Sign out")
        page.context.add_cookies(cookies)
    elif end == "revoking":
        host.organizer.revoke_tokens(None)
    else:
        host.time = host.board.now() + timedelta(hours=12)
    assert page.goto("/organizer/teams").status == 401


def test_long_lists_have_pages(start, open_page, monkeypatch):
    monkeypatch.setattr(organizer_site, "PAGE_ROWS", 2)
    host = start()
    ants, bees = host.team("Ants"), host.team("Bees")
    for team, score in [(ants, 1), (bees, 2), (ants, 3), (ants, 4)]:
        host.upload(team, toy(score))
    page = open_page(host)
    sign_in(page, host.organizer.issue_token(None))
    go_to(page, "Teams")
    follow(page.get_by_role("link", name="Ants"))
    assert [row[3] for row in rows_of(page, "#entries")] == ["4.00000", "3.00000"]
    follow(page.get_by_role("link", name="Next"))
    assert [row[3] for row in rows_of(page, "#entries")] == ["1.00000"]
