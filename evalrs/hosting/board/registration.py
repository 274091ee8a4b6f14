"""Teams signing up, and proving who they are."""

import uuid
from typing import TYPE_CHECKING

from evalrs.hosting.board.board import Board
from evalrs.hosting.board.entities import Banned, Closed, Conflict, Team, Unauthorized
from evalrs.hosting.board.mail import ban_notice
from evalrs.hosting.board.store import entries, outbox, standings, teams
from evalrs.hosting.board.text import email_address, pasted_token, team_name

if TYPE_CHECKING:
    from sqlalchemy import Connection

TOKEN_MAILS_PER_HOUR = 3  # per address, so that the form cannot be used to flood someone


def register(board: Board, name: str, email: str) -> Team:
    """The token goes by mail and nowhere else, which proves the address."""
    if board.config.registration == "closed":
        raise Closed("Registration is closed. Ask the organizer.")
    team = Team(str(uuid.uuid4()), team_name(name))
    address = email_address(email)
    with board.database.writing() as connection:
        teams.add(connection, team, address, board.now())
        if board.config.mail:
            _mail_token(board, connection, team, address)
    return team


def correct_address(board: Board, team: Team, email: str) -> None:
    """Change the address of a team that has just registered. Whoever has the old address is left with no token."""
    address = email_address(email)
    with board.database.writing() as connection:
        teams.lock(connection, teams.get(connection, team.id).id)
        if entries.with_summaries(connection, team_id=team.id, limit=1) or standings.final_of(
            connection, team.id
        ):
            raise Conflict("Your team has sent an entry, so its address stays. Ask the organizer.")
        if address != teams.address_of(connection, team.id):
            teams.revoke_tokens(connection, team.id)
            teams.set_address(connection, team.id, address)
            if board.config.mail:
                _mail_token(board, connection, team, address)


def resend(board: Board, email: str) -> None:
    """Mail a further token. It says nothing of whether the address is known, and revokes nothing."""
    if board.config.mail is None:
        raise Closed("This board sends no mail. Ask the organizer for a token.")
    address = email_address(email)
    with board.database.writing() as connection:
        for team in teams.at_address(connection, address):
            _mail_token(board, connection, team, address)


def _mail_token(board: Board, connection: "Connection", team: Team, address: str) -> None:
    """Queue an e-mail with a new token. Over the limit it says nothing, or the refusal would show that the address is
    known.
    """
    if outbox.recent_tokens(connection, address, board.now()) < TOKEN_MAILS_PER_HOUR:
        outbox.add(connection, team.id, "your id and token", None, board.now())


def authenticate(board: Board, token: str, team_id: str | None = None) -> Team:
    with board.database.reading() as connection:
        team = teams.holder_of(connection, pasted_token(token))
        if team and teams.is_banned(connection, team.id):
            raise Banned(ban_notice(board.config))
    if team is None:
        raise Unauthorized("The board does not know this token. Copy it again, or ask for a new one.")
    if team_id is not None and team_id != team.id:
        raise Unauthorized("This token is not that team's. Copy PARTICIPANT_ID and the token from one mail.")
    return team
