"""Which entry counts for each team, and what became of its re-run."""

import secrets
from dataclasses import asdict, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from evalrs.hosting.board.config import Phase
from evalrs.hosting.board.entities import Entry, Part, Standing, Team, Verdict
from evalrs.hosting.board.store.entries import ENTRY_COLUMNS, NEWEST_FIRST, summary_from
from evalrs.hosting.board.store.schema import (
    entries,
    finals,
    reveals,
    rules,
    scores,
    standings,
    teams,
    verdicts,
)
from evalrs.hosting.board.store.teams import lock

_BEST_FIRST = (entries.c.merit.desc(), entries.c.arrived_at, entries.c.id)
_ORDER = {"best": _BEST_FIRST, "last": NEWEST_FIRST, "chosen": (entries.c.chosen.desc(), *_BEST_FIRST)}


def refresh(connection: sa.Connection, team_id: str, phase: Phase) -> None:
    """Call after any change to the team's entries, holding its lock. Only public scores pick the entry."""
    scored = (entries.c.team_id == team_id, entries.c.phase == phase.name, entries.c.merit.is_not(None))
    counted = sa.select(entries.c.id).where(*scored, entries.c.status != "withdrawn")
    entry_id = connection.scalar(counted.order_by(*_ORDER[phase.counts or "best"]).limit(1))
    connection.execute(
        standings.delete().where(standings.c.phase == phase.name, standings.c.team_id == team_id)
    )
    if entry_id is not None:
        count = connection.scalar(sa.select(sa.func.count()).where(*scored))
        row = {"phase": phase.name, "team_id": team_id, "entry_id": entry_id, "entries": count}
        connection.execute(standings.insert(), {**row, "stamp": secrets.token_hex(8)})


def refresh_all(connection: sa.Connection, phase: Phase) -> None:
    for team_id in _lock_all(connection):
        refresh(connection, team_id, phase)


def _lock_all(connection: sa.Connection) -> list[str]:
    team_ids = list(connection.scalars(sa.select(teams.c.id).order_by(teams.c.id)))
    for team_id in team_ids:
        lock(connection, team_id)
    return team_ids


def choose(connection: sa.Connection, entry: Entry, phase: Phase) -> None:
    lock(connection, entry.team_id)
    own = entries.update().where(entries.c.team_id == entry.team_id, entries.c.phase == entry.phase)
    connection.execute(own.values(chosen=entries.c.id == entry.id))
    refresh(connection, entry.team_id, phase)


def requeue(connection: sa.Connection, phase: Phase, *, failed_only: bool = False) -> int:
    """Take a phase's scores off the board, to be computed again."""
    _lock_all(connection)
    statuses = ["failed"] if failed_only else ["failed", "scored"]
    again = (entries.c.phase == phase.name, entries.c.kept, entries.c.status.in_(statuses))
    reset = entries.update().where(*again, ~_was_sent_again())
    reset = reset.values(status="queued", attempts=0, merit=None, fault=None, cause=None)
    if not failed_only:
        connection.execute(standings.delete().where(standings.c.phase == phase.name))
    return connection.execute(reset).rowcount


def _was_sent_again() -> sa.ColumnElement[bool]:
    """Whether an entry failed and a later one holds its file. Scoring both would count the file twice."""
    later = entries.alias("later")
    same_file = [later.c[name] == entries.c[name] for name in ("team_id", "phase", "digest")]
    resent = sa.exists().where(*same_file, later.c.kept, later.c.id > entries.c.id).correlate(entries)
    return (entries.c.status == "failed") & resent


def stored_rules(connection: sa.Connection) -> dict[str, tuple[str, str]]:
    return {row.phase: (row.digest, row.counts) for row in connection.execute(rules.select())}


def put_rules(connection: sa.Connection, phase: Phase, digest: str) -> None:
    connection.execute(rules.delete().where(rules.c.phase == phase.name))
    connection.execute(rules.insert(), {"phase": phase.name, "digest": digest, "counts": phase.counts})


def revealed_close(connection: sa.Connection) -> datetime | None:
    return connection.scalar(sa.select(reveals.c.closed_at))


def put_revealed_close(connection: sa.Connection, closed_at: datetime | None) -> None:
    connection.execute(reveals.delete())
    if closed_at:
        connection.execute(reveals.insert(), {"closed_at": closed_at})


def phases_with_entries(connection: sa.Connection) -> list[str]:
    return list(connection.scalars(sa.select(entries.c.phase).where(entries.c.kept).distinct()))


Known = dict[str, Standing | None]


def of_phase(
    connection: sa.Connection, phase: str, part: Part, known: Known | None = None
) -> tuple[list[Standing], Known]:
    """A phase's standings. Hand back the second value next time, and only rows that changed are decoded."""
    query = sa.select(standings.c.stamp, verdicts.c.verdict).join_from(standings, teams)
    query = query.outerjoin(verdicts, verdicts.c.entry_id == standings.c.entry_id)
    current = connection.execute(query.where(standings.c.phase == phase, ~teams.c.banned)).all()
    known = known or {}
    unknown = [stamp for stamp, _ in current if stamp not in known]
    decoded = _decoded(connection, phase, part, unknown) if unknown else {}
    known = {stamp: known.get(stamp) or decoded.get(stamp) for stamp, _ in current}
    found = [(known[stamp], verdict) for stamp, verdict in current]
    return [
        replace(entry, verdict=_verdict(verdict)) if verdict else entry for entry, verdict in found if entry
    ], known


def _decoded(connection: sa.Connection, phase: str, part: Part, stamps: list[str]) -> dict[str, Standing]:
    others = (standings.c.stamp, teams.c.name, standings.c.entries, scores.c.summary, scores.c.draws)
    query = (
        sa.select(*ENTRY_COLUMNS, *others)
        .join_from(standings, entries, entries.c.id == standings.c.entry_id)
        .join(teams, teams.c.id == standings.c.team_id)
        .join(scores, (scores.c.entry_id == standings.c.entry_id) & (scores.c.part == part))
        .where(standings.c.phase == phase, standings.c.stamp.in_(stamps) if len(stamps) < 500 else sa.true())
    )
    found = {}
    for *columns, stamp, name, count, summary, draws in connection.execute(query):
        entry = Entry(*columns)
        found[stamp] = Standing(Team(entry.team_id, name), entry, summary_from(summary, draws), count)
    return found


def of_team(connection: sa.Connection, team_id: str) -> dict[int, Verdict | None]:
    query = sa.select(standings.c.entry_id, verdicts.c.verdict).where(standings.c.team_id == team_id)
    query = query.outerjoin_from(standings, verdicts, verdicts.c.entry_id == standings.c.entry_id)
    return {entry_id: verdict and _verdict(verdict) for entry_id, verdict in connection.execute(query)}


def _verdict(stored: dict[str, Any]) -> Verdict:
    interval = stored["rerun_interval"]
    return Verdict(**{**stored, "rerun_interval": interval and tuple(interval)})


def final_of(connection: sa.Connection, team_id: str) -> sa.Row[Any] | None:
    query = finals.select().where(finals.c.team_id == team_id).order_by(finals.c.id.desc()).limit(1)
    return connection.execute(query).first()


def latest_finals(connection: sa.Connection) -> list[sa.Row[Any]]:
    """Each team's current final entry, with the team's name, in the order of arrival."""
    latest = sa.select(sa.func.max(finals.c.id)).group_by(finals.c.team_id)
    query = sa.select(finals, teams.c.name).join(teams).where(finals.c.id.in_(latest))
    return list(connection.execute(query.order_by(finals.c.id)))


def put_verdict(
    connection: sa.Connection,
    entry_id: int,
    final_id: int | None,
    verdict: Verdict,
    report: Any,
    now: datetime,
) -> None:
    connection.execute(verdicts.delete().where(verdicts.c.entry_id == entry_id))
    row = {"entry_id": entry_id, "final_id": final_id, "verdict": asdict(verdict), "report": report}
    connection.execute(verdicts.insert(), {**row, "created_at": now})


def drop_verdicts(connection: sa.Connection, **match: str) -> None:
    """Forget the verdicts on the entries whose columns equal `match`."""
    ids = sa.select(entries.c.id).where(*(entries.c[name] == value for name, value in match.items()))
    connection.execute(verdicts.delete().where(verdicts.c.entry_id.in_(ids)))


def outcomes_of(connection: sa.Connection, team_id: str) -> set[str]:
    query = sa.select(verdicts.c.verdict).join(entries).where(entries.c.team_id == team_id)
    return {verdict["outcome"] for verdict in connection.scalars(query)}
