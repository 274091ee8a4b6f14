"""Mail that has yet to be sent. A mail is queued in the transaction of the event that it reports."""

from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from evalrs.hosting.board.store.schema import outbox, teams
from evalrs.hosting.board.store.teams import address_of


def add(connection: sa.Connection, team_id: str, subject: str, body: str | None, now: datetime) -> None:
    if not address_of(connection, team_id):
        return  # the organizer added this team without one
    row = {"team_id": team_id, "subject": subject, "body": body, "created_at": now, "due_at": now}
    connection.execute(outbox.insert(), row)


def due(connection: sa.Connection, now: datetime, *, limit: int) -> list[sa.Row[Any]]:
    query = sa.select(outbox, teams.c.email, teams.c.name).join(teams).where(outbox.c.due_at <= now)
    return list(connection.execute(query.order_by(outbox.c.due_at, outbox.c.id).limit(limit)))


def mark_sent(connection: sa.Connection, mail_id: int) -> None:
    connection.execute(outbox.update().where(outbox.c.id == mail_id).values(due_at=None, error=None))


def postpone(connection: sa.Connection, mail_id: int, until: datetime | None, error: str) -> None:
    """Put off an e-mail that could not be sent. With no `until`, give it up."""
    changes = {"due_at": until, "error": error, "attempts": outbox.c.attempts + 1}
    connection.execute(outbox.update().where(outbox.c.id == mail_id).values(**changes))


def pending(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(outbox.c.due_at.is_not(None))) or 0


def undelivered(connection: sa.Connection) -> list[dict[str, Any]]:
    """The mails that wait, and those that were refused for good, which have no `due_at`. Newest first."""
    columns = (teams.c.name.label("team"), outbox.c.subject, outbox.c.created_at, outbox.c.due_at)
    query = sa.select(*columns, outbox.c.error).join_from(outbox, teams)
    query = query.where(outbox.c.due_at.is_not(None) | outbox.c.error.is_not(None))
    return [dict(row) for row in connection.execute(query.order_by(outbox.c.id.desc())).mappings()]


def recent_tokens(connection: sa.Connection, email: str, now: datetime) -> int:
    """How many mails with a token this address was sent, or is due, from the last hour."""
    recent = (teams.c.email == email, outbox.c.body.is_(None), outbox.c.created_at > now - timedelta(hours=1))
    return connection.scalar(sa.select(sa.func.count()).select_from(outbox.join(teams)).where(*recent)) or 0
