"""Teams, tokens and the log of what organizers did."""

import hashlib
import secrets
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from evalrs.hosting.board.entities import Conflict, NotFound, Team
from evalrs.hosting.board.store.schema import audit, principals, teams, tokens
from evalrs.hosting.board.text import TEAM_ID, name_key
from evalrs.io.wording import excerpt


def add(connection: sa.Connection, team: Team, email: str, now: datetime) -> None:
    row = {"id": team.id, "name": team.name, "name_key": name_key(team.name), "email": email}
    try:
        connection.execute(teams.insert(), {**row, "created_at": now})
    except sa.exc.IntegrityError as error:
        raise Conflict("Another team has this name or id. Choose another.") from error


def get(connection: sa.Connection, team_id: str) -> Team:
    """A team that is not banned."""
    query = sa.select(teams.c.id, teams.c.name).where(teams.c.id == team_id, ~teams.c.banned)
    row = connection.execute(query).first() if TEAM_ID.fullmatch(team_id) else None
    if row is None:
        raise NotFound(f"There is no team {team_id[:64]!r}. Check the id.")
    return Team(*row)


def find(connection: sa.Connection, id_or_name: str) -> Team:
    """Find a team by its id or name, even if it is banned."""
    text = excerpt(id_or_name)
    for match in (teams.c.id == text, teams.c.name_key == name_key(text)):
        if row := connection.execute(sa.select(teams.c.id, teams.c.name).where(match)).first():
            return Team(*row)
    raise NotFound(f"There is no team {id_or_name[:64]!r}. List them with: evalrs board team list DIR")


def lock(connection: sa.Connection, team_id: str) -> None:
    """Hold back other writers of this team's rows until the transaction ends. SQLite does so anyway."""
    if connection.dialect.name != "sqlite":
        connection.execute(sa.select(teams.c.id).where(teams.c.id == team_id).with_for_update(key_share=True))


def with_addresses(connection: sa.Connection) -> list[dict[str, Any]]:
    live = sa.select(sa.func.count()).where(tokens.c.team_id == teams.c.id).scalar_subquery()
    query = sa.select(teams.c.id, teams.c.name, teams.c.email, teams.c.banned, live.label("tokens"))
    rows = connection.execute(query.order_by(teams.c.created_at)).mappings()
    return [{**row, "waits_for_token": not (row["tokens"] or row["banned"])} for row in rows]


def at_address(connection: sa.Connection, email: str) -> list[Team]:
    query = sa.select(teams.c.id, teams.c.name).where(teams.c.email == email, ~teams.c.banned)
    return [Team(*row) for row in connection.execute(query.order_by(teams.c.created_at.desc()))]


def address_of(connection: sa.Connection, team_id: str) -> str:
    return connection.scalar(sa.select(teams.c.email).where(teams.c.id == team_id)) or ""


def set_address(connection: sa.Connection, team_id: str, email: str) -> None:
    connection.execute(teams.update().where(teams.c.id == team_id).values(email=email))


def is_banned(connection: sa.Connection, team_id: str) -> bool:
    return bool(connection.scalar(sa.select(teams.c.banned).where(teams.c.id == team_id)))


def set_banned(connection: sa.Connection, team_id: str, banned: bool) -> None:
    connection.execute(teams.update().where(teams.c.id == team_id).values(banned=banned))


def put_principal(connection: sa.Connection, team_id: str, arn: str) -> None:
    connection.execute(principals.delete().where(principals.c.team_id == team_id))
    connection.execute(principals.insert(), {"team_id": team_id, "arn": arn})


def with_principals(connection: sa.Connection) -> dict[Team, str | None]:
    """Every team that is not banned."""
    query = sa.select(teams.c.id, teams.c.name, principals.c.arn).outerjoin_from(teams, principals)
    rows = connection.execute(query.where(~teams.c.banned).order_by(teams.c.created_at, teams.c.id))
    return {Team(row.id, row.name): row.arn for row in rows}


def _digest(token: str) -> str:
    """A token has 256 random bits, so a fast hash is as safe as a slow one."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def issue_token(connection: sa.Connection, team_id: str | None, now: datetime) -> str:
    """A new token for a team, or with None for the organizer. Only its hash is kept."""
    token = f"evalrs_{secrets.token_hex(32)}"
    connection.execute(tokens.insert(), {"digest": _digest(token), "team_id": team_id, "created_at": now})
    return token


def revoke_tokens(connection: sa.Connection, team_id: str | None) -> int:
    return connection.execute(tokens.delete().where(tokens.c.team_id == team_id)).rowcount


def revoke_token(connection: sa.Connection, token: str) -> None:
    connection.execute(tokens.delete().where(tokens.c.digest == _digest(token)))


def holder_of(connection: sa.Connection, token: str) -> Team | None:
    """The team that has this token, even if it is banned."""
    query = sa.select(teams.c.id, teams.c.name).join(tokens)
    row = connection.execute(query.where(tokens.c.digest == _digest(token))).first()
    return Team(*row) if row else None


def organizer_of(connection: sa.Connection, token: str) -> str | None:
    """How the log names the holder of an organizer's token."""
    query = sa.select(tokens.c.digest).where(tokens.c.digest == _digest(token), tokens.c.team_id.is_(None))
    digest = connection.scalar(query)
    return digest and f"organizer token {digest[:8]}"


def log(connection: sa.Connection, actor: str, action: str, now: datetime) -> None:
    connection.execute(
        audit.insert(), {"at": now, "actor": actor, "action": " ".join(excerpt(action).split())}
    )


def logged(connection: sa.Connection) -> list[dict[str, Any]]:
    query = sa.select(audit.c.at, audit.c.actor, audit.c.action).order_by(audit.c.id)
    return [dict(row) for row in connection.execute(query).mappings()]
