"""Entries, from arrival to score."""

from collections.abc import Collection
from dataclasses import fields
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from evalrs.hosting.board.entities import Entry, NotFound, Part, Status, Summary
from evalrs.hosting.board.scored import summarize
from evalrs.hosting.board.store.schema import entries, scores, standings, verdicts
from evalrs.hosting.tasks.base import Scored

ENTRY_COLUMNS = [entries.c[field.name] for field in fields(Entry)]
NEWEST_FIRST = (entries.c.arrived_at.desc(), entries.c.id.desc())
MAX_ID = 2**31 - 1
_ENTRIES = sa.select(*ENTRY_COLUMNS)


def _first(connection: sa.Connection, query: Any) -> Entry | None:
    row = connection.execute(query.limit(1)).first()
    return Entry(*row) if row else None


def add(connection: sa.Connection, **values: Any) -> Entry:
    return Entry(*connection.execute(entries.insert().returning(*ENTRY_COLUMNS), values).one())


def get(connection: sa.Connection, entry_id: int) -> Entry:
    entry = _first(connection, _ENTRIES.where(entries.c.id == entry_id)) if 0 < entry_id <= MAX_ID else None
    if entry is None:
        raise NotFound(f"There is no entry {entry_id}. Check the number.")
    return entry


def update(connection: sa.Connection, entry_id: int, **values: Any) -> None:
    connection.execute(entries.update().where(entries.c.id == entry_id).values(**values))


def of_file(connection: sa.Connection, team_id: str, digest: str) -> list[Entry]:
    """The team's uploads of this very content, newest first."""
    query = _ENTRIES.where(entries.c.team_id == team_id, entries.c.digest == digest)
    query = query.where(entries.c.origin_id.is_(None)).order_by(*NEWEST_FIRST)
    return [Entry(*row) for row in connection.execute(query)]


def _standing(team_id: str, phase: str) -> list[sa.ColumnElement[bool]]:
    return [entries.c.team_id == team_id, entries.c.phase == phase, entries.c.status != "failed"]


def latest(connection: sa.Connection, team_id: str, phase: str) -> Entry | None:
    """The team's last entry that has not failed."""
    return _first(connection, _ENTRIES.where(*_standing(team_id, phase)).order_by(*NEWEST_FIRST))


def used(connection: sa.Connection, team_id: str, phase: str, day: tuple[datetime, datetime]) -> int:
    """How much of a day's quota is taken."""
    arrived = (entries.c.arrived_at >= day[0], entries.c.arrived_at < day[1])
    return connection.scalar(sa.select(sa.func.count()).where(*_standing(team_id, phase), *arrived)) or 0


def waiting(connection: sa.Connection, phase: str) -> int:
    queued = (entries.c.status == "queued", entries.c.phase == phase)
    return connection.scalar(sa.select(sa.func.count()).where(*queued)) or 0


def count(connection: sa.Connection, status: Status) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(entries.c.status == status)) or 0


def next_of_each(connection: sa.Connection, phases: Collection[str]) -> dict[str, int]:
    """Return the oldest queued entry of each team that waits, the longest wait first."""
    oldest = sa.func.min(entries.c.id)
    query = sa.select(entries.c.team_id, oldest).where(
        entries.c.status == "queued", entries.c.phase.in_(phases)
    )
    return {row[0]: row[1] for row in connection.execute(query.group_by(entries.c.team_id).order_by(oldest))}


def start(connection: sa.Connection, entry_id: int) -> tuple[Entry, int]:
    """The entry, and how many tries at it were cut short."""
    attempts = connection.scalar(sa.select(entries.c.attempts).where(entries.c.id == entry_id)) or 0
    update(connection, entry_id, attempts=attempts + 1)
    return get(connection, entry_id), attempts


def carried_over(connection: sa.Connection, phase: str) -> dict[int | None, Entry]:
    """The entries of a phase that rescores another, by the entry that each repeats."""
    return {
        row.origin_id: Entry(*row) for row in connection.execute(_ENTRIES.where(entries.c.phase == phase))
    }


def remove(connection: sa.Connection, entry_id: int) -> None:
    for table in (scores, standings, verdicts):
        connection.execute(table.delete().where(table.c.entry_id == entry_id))
    connection.execute(entries.delete().where(entries.c.id == entry_id))


def put_score(connection: sa.Connection, entry_id: int, scored: Scored | None) -> None:
    connection.execute(scores.delete().where(scores.c.entry_id == entry_id))
    for part, own_scores in (("public", scored), ("private", scored and scored.private)):
        if own_scores is not None:
            connection.execute(scores.insert(), score_row(entry_id, part, own_scores))


def score_row(entry_id: int, part: str, scored: Scored) -> dict[str, Any]:
    return {
        "entry_id": entry_id,
        "part": part,
        "summary": {name: getattr(scored, name) for name in ("metrics", "intervals", "marks", "model")},
        "draws": summarize(scored).draws,
        "details": {
            name: getattr(scored, name) for name in ("not_computed", "notes", "tables", "figures", "terms")
        },
    }


def summary_from(stored: dict[str, Any], draws: bytes = b"") -> Summary:
    intervals = {name: (low, high) for name, (low, high) in stored["intervals"].items()}
    return Summary(stored["metrics"], intervals, stored["marks"], draws, stored.get("model", ""))


def get_score(connection: sa.Connection, entry_id: int, part: Part) -> Scored | None:
    query = sa.select(scores.c.summary, scores.c.details)
    row = connection.execute(query.where(scores.c.entry_id == entry_id, scores.c.part == part)).first()
    if row is None:
        return None
    summary = summary_from(row.summary)
    return Scored(summary.metrics, summary.intervals, marks=summary.marks, model=summary.model, **row.details)


def with_summaries(
    connection: sa.Connection, *, offset: int = 0, limit: int | None = None, **match: object
) -> list[tuple[Entry, Summary | None]]:
    """The entries whose columns equal `match`, newest first."""
    public = (
        (scores.c.entry_id == entries.c.id) & (scores.c.part == "public") & (entries.c.status == "scored")
    )
    query = sa.select(*ENTRY_COLUMNS, scores.c.summary).outerjoin_from(entries, scores, public)
    query = query.where(*(entries.c[name] == value for name, value in match.items()))
    rows = connection.execute(query.order_by(*NEWEST_FIRST).offset(offset).limit(limit))
    return [(Entry(*row[:-1]), row.summary and summary_from(row.summary)) for row in rows]
