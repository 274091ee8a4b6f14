import csv
import io
from dataclasses import replace

import pytest

from evalrs.errors import InputError
from evalrs.hosting.board.entities import Verdict
from tests.support.board import code_zip, need_server
from tests.support.board_parts import toy

need_server()

from evalrs.hosting.board.export import export_site  # noqa: E402
from evalrs.hosting.board.finals import finalists, record_verdict  # noqa: E402
from evalrs.hosting.board.web.limits import Rate  # noqa: E402


def everything_public(host, tmp_path):
    """The text of every page and answer that needs no token."""
    export_site(host.board, tmp_path / "site")
    paths = ["/", "/phases/main/board.csv", "/api/v1/challenge", "/api/v1/phases/main"]
    for row in host.rows():
        for prefix in ("", "/api/v1"):
            paths.append(f"{prefix}/teams/{row['team_id']}")
            history = host.http.get(f"/api/v1/teams/{row['team_id']}").json()["entries"]
            paths += [f"{prefix}/entries/{entry['id']}" for entry in history]
    return "".join([*map(host.page, paths), *(path.read_text() for path in (tmp_path / "site").iterdir())])


def test_no_address_fault_or_private_score_is_public(start, tmp_path):
    host = start()
    team = host.team("A", "secret.person@example.org")
    host.upload(team, toy(1, private=0.987654), name="secret.person_example.org_17981767586740.json")
    assert "my-password" in host.upload(team, b"my-password")["fault"]
    text = everything_public(host, tmp_path)
    assert "1.0000" in text
    assert not [word for word in ("secret.person", "my-password", "0.987", team.token) if word in text]
    assert host.http.get("/phases/main?view=private").status_code == 404


def test_the_private_part_ranks_after_the_close_but_never_picks_the_entry(start):
    host = start(phases=[{"name": "one"}, {"name": "two"}])
    a, b = host.team("A"), host.team("B")
    for team, public, private in [(a, 9, 1), (a, 2, 8), (b, 5, 4)]:
        host.upload(team, toy(public, private=private))
    host.close_phase("one")
    assert (
        host.http.get("/api/v1/phases/one?view=private").status_code == 404
    )  # phase two still takes uploads
    host.close_phase("two")
    assert [(row["team"], row["score"]) for row in host.rows("one")] == [("B", 4), ("A", 1)]
    assert [(row["team"], row["score"]) for row in host.rows("one", view="public")] == [("A", 9), ("B", 5)]
    assert "Private part" in host.page("/entries/1")


def test_a_team_reads_only_its_own_files(start):
    host = start()
    a, b = host.team("A"), host.team("B")
    host.upload(a, toy(1))
    assert host.http.get(f"/api/v1/teams/{a.id}/entries/1/file", headers=a.headers).content == toy(1)
    for end in ("", "/file"):
        assert host.http.get(f"/api/v1/teams/{a.id}/entries/1{end}").status_code == 401
        assert host.http.get(f"/api/v1/teams/{a.id}/entries/1{end}", headers=b.headers).status_code == 401
        assert host.http.get(f"/api/v1/teams/{b.id}/entries/1{end}", headers=b.headers).status_code == 404
    assert host.send(replace(b, id=a.id), toy(2)).status_code == 401


def test_only_the_public_folder_is_served(start):
    host = start()
    (host.folder / "public").mkdir()
    (host.folder / "public" / "train rows.csv").write_text("user_id\n")
    assert "/data/train%20rows.csv" in host.page("/") and host.page("/data/train%20rows.csv") == "user_id\n"
    for path in ("/data/..%2Fchallenge.toml", "/data/challenge.toml", "/challenge.toml", "/board.sqlite3"):
        assert host.http.get(path).status_code == 404


def test_every_organizer_route_needs_its_own_token_and_actions_are_logged(start):
    host = start()
    team = host.team("A")
    organizer = {"Authorization": f"Bearer {host.organizer.issue_token(None)}"}
    routes = host.http.get("/api/v1/openapi.json").json()["paths"]
    guarded = [(method, path) for path in routes if "/organizer/" in path for method in routes[path]]
    assert len(guarded) == 10
    for method, path in guarded:
        for headers in ({}, team.headers):
            answer = host.http.request(method, path.format(team_id=team.id, entry_id=1), headers=headers)
            assert answer.status_code == 401
    assert host.http.post(f"/api/v1/teams/{team.id}/entries", headers=organizer).status_code == 401
    tokens = f"/api/v1/organizer/teams/{team.id}/tokens"
    assert host.http.delete(tokens, headers=organizer).json() == {"revoked": 1}
    assert host.send(team, toy()).status_code == 401
    renewed = replace(team, token=host.http.post(tokens, headers=organizer).json()["token"])
    assert host.send(renewed, toy()).status_code == 202
    revoked = host.http.get("/api/v1/organizer/log", headers=organizer).json()[-2]
    assert revoked["actor"].startswith("organizer token") and revoked["action"].startswith("revoked")
    stored = b"".join(path.read_bytes() for path in host.folder.glob("board.sqlite3*"))
    assert team.id.encode() in stored and renewed.token.encode() not in stored
    host.organizer.revoke_tokens(None)
    assert host.http.get("/api/v1/organizer/log", headers=organizer).status_code == 401


def test_size_limits_hold_with_or_without_a_declared_length(start):
    host = start()
    team, large = host.team("A"), b"{" * (1 << 16) + b"{"
    assert host.send(team, large[:-1]).status_code == 202
    assert host.send(team, large).status_code == 413
    chunked = {"content": iter([large]), "headers": team.headers}
    assert host.http.post(f"/api/v1/teams/{team.id}/entries", **chunked).status_code == 413
    as_json = {"Content-Type": "application/json"}
    for body in (large, iter([large])):
        assert host.http.post("/api/v1/teams", content=body, headers=as_json).status_code == 413
    assert host.http.post("/api/v1/teams", content=b"[" * 16000, headers=as_json).status_code in (400, 422)
    for content in (large, large * 2):
        form = {"data": {"token": team.token}, "files": {"file": content}}
        assert host.http.post("/submit/entry", **form).status_code == 413
    assert "empty" in host.send(team, b"").json()["detail"]


def test_rate_limits(start):
    host = start({"uploads_per_minute = 20": "uploads_per_minute = 1", "per_hour = 20": "per_hour = 1"})
    a, b = host.team("A"), host.team("B")
    assert [host.send(team, toy()).status_code for team in (a, a, b)] == [202, 429, 202]
    forms = [{"name": name, "email": "a@example.org"} for name in "CD"]
    assert [host.http.post("/register", data=form).status_code for form in forms] == [200, 429]
    host.edit("requests_per_minute = 600", "requests_per_minute = 1")
    refused = [host.http.get("/") for _ in range(2)][-1]
    assert refused.status_code == 429 and int(refused.headers["Retry-After"]) > 0


def test_a_rate_refills_evenly():
    now = [0.0]
    rate = Rate("things a minute", 60, lambda: now[0])
    for _ in range(3):
        rate.spend("a", 3)
    with pytest.raises(InputError, match="Wait 20 s"):
        rate.spend("a", 3)
    now[0] = 20
    rate.spend("a", 3)
    with pytest.raises(InputError):
        rate.spend("a", 3)


@pytest.mark.parametrize(
    ("name", "email", "status"),
    [
        ("ＡＮＴ s", "b@example.org", 409),
        ("a\u202eb", "b@example.org", 422),
        ("x" * 61, "b@example.org", 422),
        ("B", "b@example.org\r\nBcc: c@example.org", 422),
        ("B", "b@example.org, c@example.org", 422),
        ("Čebele 🐝", " B+x@Example.org ", 201),
    ],
)
def test_registration_checks_names_and_addresses(start, name, email, status):
    host = start()
    host.team("Ants")
    assert host.http.post("/api/v1/teams", json={"name": name, "email": email}).status_code == status


def test_csv_keeps_names_as_text_and_numbers_as_numbers(start):
    host = start()
    host.upload(host.team('=SUM(1,"č")'), toy(-0.1234567890123, width=1))
    [row] = csv.DictReader(io.StringIO(host.http.get("/phases/main/board.csv").content.decode("utf-8-sig")))
    assert (row["team"], row["SCORE"], row["COST low"]) == ('\'=SUM(1,"č")', "-0.1234567890123", "")


def test_sorting_and_paging_keep_each_teams_place(start, monkeypatch):
    host = start()
    for name, score, cost in [("Ants", 3, 5), ("Bees", 2, 9), ("Crabs", 1, 1)]:
        host.upload(host.team(name), toy(score, cost=cost, width=0.8))
    found = [(row["rank"], row["not_apart_from"]) for row in host.rows(sort="COST")]
    assert found == [(3, [2]), (1, [2]), (2, [1, 3])]
    monkeypatch.setattr("evalrs.hosting.board.pages.render.PAGE_ROWS", 2)
    second = host.page("/phases/main?sort=COST&page=2")
    assert "Bees" in second and "Ants" not in second and "Previous" in second and "Next" not in second


def test_final_entries_verdicts_and_the_table_by_reruns(start):
    host = start({'name = "main"': 'name = "main"\nranked_by = "reruns"'})
    a, b, c = (host.team(name) for name in "ABC")
    for team, score in [(a, 8), (a, 9), (b, 5), (c, 4)]:
        host.upload(team, toy(score))

    def send_url(url):
        return host.http.put(
            f"/api/v1/teams/{a.id}/final/url", json={"url": url}, headers=a.headers
        ).status_code

    for url in ("/srv/x", "file:///srv/x", "-oX", "https://127.0.0.1/x", "https://u:p@example.org/x"):
        assert send_url(url) == 422
    assert send_url("https://example.org/old") == 204
    stale = finalists(host.board)[0]
    assert send_url("https://example.org/a.git") == 204
    with pytest.raises(InputError, match="new final entry"):
        record_verdict(host.board, stale, Verdict("plausible"))
    packed = code_zip()
    for content, status in [(b"no zip", 422), (packed, 204)]:
        sent = host.http.put(f"/api/v1/teams/{b.id}/final/zip", content=content, headers=b.headers)
        assert sent.status_code == status

    first, second = finalists(host.board, top=2)
    assert (first.source, first.attempts, first.claim.read_bytes()) == (
        "https://example.org/a.git",
        2,
        toy(9),
    )
    assert second.source.read_bytes() == packed
    record_verdict(
        host.board, first, Verdict("implausible", 6.0, (5.0, 7.0), 3), {"log": "for the organizer"}
    )
    record_verdict(host.board, second, Verdict("plausible", 4.5, (4.0, 5.0), 3))
    ranked = [(row["rank"], row["team"], row["score"]) for row in host.rows()]
    assert ranked == [(1, "B", 4.5), (None, "A", None), (None, "C", None)]
    assert "✗ implausible" in host.page("/phases/main?view=public") and "✓ plausible" in host.page("/")
    assert "for the organizer" not in host.page(f"/entries/{first.entry_id}")
    assert send_url("https://example.org/other") == 409
    host.upload(b, toy(6))  # the verdict was on another claim
    assert [it.verdict and it.verdict.outcome for it in finalists(host.board)] == ["implausible", None, None]


def test_the_forms_do_what_the_api_does(start):
    host = start(counts="chosen")
    team = host.team("A")

    def post(action, file=None, **fields):
        return host.http.post(
            f"/submit/{action}", data={"token": team.token, **fields}, files=file and {"file": file}
        )

    assert "waits to be scored" in post("entry", toy(1)).text
    host.upload(team, toy(2))
    host.upload(team, toy(fault="Line 7 is short."))
    assert "Line 7 is short." in post("status", entry_id=3).text
    assert post("choice", entry_id=1).status_code == 200 and host.rows()[0]["score"] == 1
    assert [post("final", url=url).status_code for url in ("", "https://example.org/a")] == [422, 200]
    assert post("status", entry_id=3, token="wrong").status_code == 401
