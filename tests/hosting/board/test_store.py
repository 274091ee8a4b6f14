"""What must hold on SQLite and on PostgreSQL alike."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from evalrs.errors import InputError
from tests.support import run_cli
from tests.support.board import Host, edit_config, need_server
from tests.support.board_parts import Toy, toy

need_server()

import sqlalchemy as sa  # noqa: E402
from alembic import command  # noqa: E402
from alembic.autogenerate import compare_metadata  # noqa: E402
from alembic.migration import MigrationContext  # noqa: E402

from evalrs.hosting.board.backup import back_up  # noqa: E402
from evalrs.hosting.board.config import sqlite_url  # noqa: E402
from evalrs.hosting.board.store.database import Database, alembic_settings  # noqa: E402
from evalrs.hosting.board.store.schema import metadata  # noqa: E402
from evalrs.hosting.board.uploads import receive  # noqa: E402


def standing(host, phase=None, **query):
    return [(row["rank"], row["team"], row["score"], row["entries"]) for row in host.rows(phase, **query)]


def test_the_migrations_build_the_schema_and_a_newer_one_is_refused(start_on_each):
    database = start_on_each().board.database
    with database.writing() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer evalrs"):
        database.migrate()


def move_first_tables(folder, url):
    """From the folder's SQLite file to PostgreSQL, under the first release's schema."""
    old, source, target = sa.MetaData(), Database(sqlite_url(folder)), Database(url)
    with source.reading() as reading, target.writing() as writing:
        command.upgrade(alembic_settings(writing), "0001")
        old.reflect(writing)
        for table in (it for it in old.sorted_tables if it.name != "alembic_version"):
            for row in reading.execute(table.select()).mappings():
                writing.execute(table.insert(), dict(row))
            if table.autoincrement_column is not None:
                sequence = sa.func.pg_get_serial_sequence(table.name, "id")
                writing.execute(sa.select(sa.func.setval(sequence, sa.func.max(table.c.id))))
    source.close()
    target.close()


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_board_of_the_first_release_keeps_its_ranks_tokens_and_verdicts(
    tmp_path, kind, request, monkeypatch
):
    """Never write these files again: if this fails, add a migration."""
    frozen = Path(__file__).parents[2] / "release" / "733d378"
    shutil.copy(frozen / "challenge.toml", tmp_path)
    with closing(sqlite3.connect(tmp_path / "board.sqlite3")) as connection:
        connection.executescript((frozen / "board.sql").read_text(encoding="utf-8"))
    if kind == "postgresql":
        move_first_tables(tmp_path, url := request.getfixturevalue("postgres").new_database())
        monkeypatch.setenv("EVALRS_BOARD_DATABASE", url)
    host = Host(tmp_path)
    with host.board, host.http:
        with host.board.database.reading() as connection:
            assert connection.dialect.name == kind
            assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        assert host.scorer.drain() == 0  # scoring again would drop the verdicts
        assert standing(host) == [(1, "Bees", -57.90344145117, 1), (2, "Ants", -76.21718378038149, 1)]
        assert standing(host, view="reruns") == [(1, "Ants", -75.0, 1), (None, "Bees", None, 1)]
        assert "MRED_COUNTRY" in host.page("/entries/1")
        own = host.http.get(
            "/api/v1/teams/ants/entries/1", headers={"Authorization": "Bearer evalrs_example"}
        )
        assert own.json()["arrived_at"] == "2026-01-02T03:04:05Z"
        assert (
            host.board.shows_private() and host.board.options("one")["accept_2022"]
        )  # the released defaults
        host.organizer.set_principal(host.organizer.find("Ants"), "arn:aws:iam::1:user/ants")
        assert len(host.organizer.log()) == 6


def test_a_board_of_the_second_release_learns_which_failures_were_its_own(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[2] / "release" / "b3d8ede" / "stored.zip", tmp_path)
    old_words = "The board could not score this entry, and the fault may be the board's. Tell the organizer."
    with closing(sqlite3.connect(tmp_path / "board" / "board.sqlite3")) as connection, connection:
        connection.execute("UPDATE entries SET status = 'failed', fault = ? WHERE id = 3", [old_words])
    host = Host(tmp_path / "board")
    with host.board, host.http:
        found = [
            (entry.id, entry.status, entry.label, bool(entry.cause)) for entry in host.organizer.entries()
        ]
        assert found == [(3, "failed", "", True), (2, "failed", "", False), (1, "scored", "", False)]
        assert host.board.config.contact is None and "ids of users and items are new" in host.page("/guide")


@pytest.mark.parametrize(
    ("setup", "user", "reason"),
    [
        ("CREATE TABLE teams (colour text)", "board", "already exists"),
        ("REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE ROLE guest LOGIN", "guest", "permission denied"),
    ],
)
def test_a_database_that_cannot_take_the_tables_is_refused(postgres, tmp_path, setup, user, reason):
    import psycopg

    url = postgres.new_database()
    with psycopg.connect(url) as connection:
        connection.execute(setup)
    run_cli("board", "init", tmp_path, "--task", "miniplaces")
    edit_config(tmp_path, {'database = ""': f'database = "{url.replace("board@", user + "@")}"'})
    done = run_cli("board", "log", tmp_path)
    assert done.returncode == 2 and reason in done.stderr and "that this user owns" in done.stderr


def test_ranks_use_unrounded_values_and_skip_failed_entries(start_on_each):
    host = start_on_each()
    a, b, c, d = (host.team(name) for name in "ABCD")
    for team, score in [(a, 0.5), (b, 0.5 + 1e-13), (c, 0.5), (a, 0.1)]:
        host.upload(team, toy(score))
    failed = host.upload(d, toy(9, fault="Row 3 is wrong."))
    assert (failed["status"], failed["fault"], failed["rank"]) == ("failed", "Row 3 is wrong.", None)
    assert host.upload(d, toy(float("nan")))["status"] == "failed"
    assert standing(host) == [(1, "B", 0.5 + 1e-13, 1), (2, "A", 0.5, 2), (2, "C", 0.5, 1)]


def test_best_last_and_chosen(start_on_each):
    host = start_on_each(lower_is_better=True)
    team = host.team("A")
    first, *_ = (host.upload(team, toy(score)) for score in (3, 1, 2))
    choice = f"/api/v1/teams/{team.id}/choice/{first['id']}"
    assert standing(host) == [(1, "A", 1, 3)]
    assert host.http.put(choice, headers=team.headers).status_code == 409
    host.edit('counts = "best"', 'counts = "last"')
    assert standing(host) == [(1, "A", 2, 3)]
    host.edit('counts = "last"', 'counts = "chosen"')
    assert standing(host) == [(1, "A", 1, 3)]
    assert host.http.put(choice, headers=team.headers).status_code == 204
    assert standing(host) == [(1, "A", 3, 3)]
    host.close_phase("main")
    assert host.http.put(choice, headers=team.headers).status_code == 403


def test_the_quota_holds_under_concurrent_uploads(start_on_each):
    host = start_on_each(quota_per_day=3)
    team = host.team("A")
    host.time = host.board.now()
    with ThreadPoolExecutor(12) as pool:
        receipts = list(pool.map(lambda n: receive(host.board, team, toy(n), "a.json"), range(24)))
    assert sorted(receipt.entry.status for receipt in receipts) == ["failed"] * 21 + ["queued"] * 3


def test_concurrent_retries_count_once(start_on_each):
    host = start_on_each(quota_per_day=1)
    team = host.team("A")
    with ThreadPoolExecutor(12) as pool:
        receipts = list(pool.map(lambda _: receive(host.board, team, toy(1), "a.json"), range(24)))
    assert {(receipt.entry.id, receipt.refusal) for receipt in receipts} == {(1, None)}
    assert sum(not receipt.repeated for receipt in receipts) == 1
    host.close_phase("main")
    assert host.send(team, toy(1)).json()["id"] == 1  # a retry that comes after the close
    assert host.send(team, toy(2)).status_code == 403


def test_the_quota_counts_by_the_day_of_arrival_in_the_stated_zone(start_on_each):
    edits = {'"UTC"': '"Europe/Rome"', "opens = ": "# opens = ", "closes = ": "# closes = "}
    host = start_on_each(edits, quota_per_day=1)
    team = host.team("A")
    host.time = datetime(2030, 10, 26, 22, 0, tzinfo=timezone.utc)  # midnight in Rome; this day has 25 hours
    assert host.upload(team, b"junk")["status"] == host.upload(team, toy(fault="No."))["status"] == "failed"
    assert host.send(team, toy(1)).status_code == 202
    host.time += timedelta(hours=25, seconds=-1)
    refused = host.send(team, toy(2))
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
    assert "2030-10-28 00:00 Europe/Rome" in refused.json()["detail"]
    host.time += timedelta(seconds=1)
    assert host.upload(team, toy(2))["arrived_at"] == "2030-10-27T23:00:00Z"


def test_where_the_last_counts_an_older_file_can_be_sent_again(start_on_each):
    host = start_on_each(counts="last")
    team = host.team("A")
    assert [host.upload(team, toy(score))["id"] for score in (1, 2, 1, 1)] == [1, 2, 3, 3]
    assert standing(host) == [(1, "A", 1, 3)]


def test_a_new_rule_rescores_every_entry(start_on_each):
    host = start_on_each(options={"bonus": 0})
    host.upload(host.team("A"), toy(1))
    host.edit("bonus = 0", "bonus = 10")
    assert standing(host) == [(1, "A", 11, 1)]
    assert "1 entries are queued again" in host.organizer.log()[-1]["action"]


def test_an_offline_phase_rescores_each_counted_entry_once(start_on_each):
    phases = [{"name": "online"}, {"name": "offline", "rescores": "online", "options": {"bonus": 100}}]
    host = start_on_each(counts="last", phases=phases)
    a, b = host.team("A"), host.team("B")
    for team, score in [(a, 5), (b, 3)]:
        host.upload(team, toy(score))
    last = host.send(a, toy(2)).json()["id"]  # in time, but not yet scored at the close
    assert standing(host, "offline") == []
    host.close_phase("online")
    assert standing(host) == [(1, "B", 103, 1), (2, "A", 102, 1)]
    assert host.scorer.drain() == 0
    host.organizer.withdraw(last, "against the rules")
    host.scorer.drain()
    assert standing(host, "offline") == [(1, "A", 105, 1), (2, "B", 103, 1)]


def test_withdrawing_and_banning_can_be_undone(start_on_each):
    host = start_on_each()
    team = host.team("A")
    _, best = (host.upload(team, toy(score))["id"] for score in (1, 2))
    host.organizer.withdraw(best, "edited")
    assert standing(host) == [(1, "A", 1, 2)]
    assert host.upload(team, toy(2))["status"] == "withdrawn"
    host.organizer.set_banned(team, True)
    assert standing(host) == [] and host.send(team, toy(3)).status_code == 403
    assert host.http.get("/entries/1").status_code == host.http.get("/api/v1/entries/1").status_code == 404
    host.organizer.set_banned(team, False)
    host.organizer.withdraw(best, "it was fine", undo=True)
    host.scorer.drain()
    assert standing(host) == [(1, "A", 2, 2)]


def test_odd_text_and_numbers_reach_no_query(start_on_each):
    host = start_on_each()
    team = host.team("Robert'); DROP TABLE teams;--")
    assert host.upload(team, toy(1, label="\0"), name="a\0\r\n.json")["rank"] == 1
    assert host.upload(team, toy(fault="a\0b\x1b[2J"))["fault"] == "a b [2J"
    for path in ("/teams/a%00", f"/entries/{2**70}", "/entries/-1", "/phases/%00", "/phases/main?sort=%00"):
        assert host.http.get(path).status_code == 404


def test_a_backup_taken_during_uploads_is_a_whole_board(start_on_each, tmp_path):
    host = start_on_each()
    team = host.team("A")
    host.upload(team, toy(0))
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(lambda: [receive(host.board, team, toy(n), "a.json") for n in range(1, 30)])
        back_up(host.board, tmp_path / "copy")
        sending.result()
    assert "postgresql://board" not in (tmp_path / "copy" / "challenge.toml").read_text()
    copy = Host(tmp_path / "copy", Toy())
    with copy.board:
        count = 1 + copy.scorer.drain()
        assert standing(copy) == [(1, "A", count - 1, count)]
        assert copy.upload(team, toy(99))["id"] == count + 1
    with pytest.raises(InputError, match="exists"):
        back_up(host.board, tmp_path / "copy")


def test_a_backup_restores_into_postgresql(start, postgres, tmp_path, monkeypatch):
    host, url = start(), postgres.new_database()
    team = host.team("A")
    host.upload(team, toy(1))
    back_up(host.board, tmp_path / "moved", database=url)
    with pytest.raises(InputError, match="already holds a board"):
        back_up(host.board, tmp_path / "again", database=url)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["board", "moved"]
    monkeypatch.setenv("EVALRS_BOARD_DATABASE", url)
    moved = Host(tmp_path / "moved", Toy())
    with moved.board:
        assert moved.upload(team, toy(2))["id"] == 2
        assert (moved.board.database.engine.name, standing(moved)) == ("postgresql", [(1, "A", 2, 2)])


def test_a_missing_database_is_one_message_without_its_password(postgres, tmp_path, monkeypatch):
    run_cli("board", "init", tmp_path, "--task", "miniplaces")
    monkeypatch.setenv("EVALRS_BOARD_DATABASE", postgres.url("absent").replace("board@", "board:hunter2@"))
    done = run_cli("board", "team", "list", tmp_path)
    assert done.returncode == 2 and "Cannot use the database" in done.stderr and "hunter2" not in done.stderr
