"""Teams signing up, and proving who they are."""

import uuid

from evalrs.leaderboard.board import Board
from evalrs.leaderboard.entities import Team
from evalrs.leaderboard.faults import Closed, TooOften, Unauthorized
from evalrs.leaderboard.store import outbox, teams
from evalrs.leaderboard.text import email_address, team_name

TOKEN_MAILS_PER_HOUR = 3  # per address, so that the form cannot be used to flood someone
TOKEN_SUBJECT = "your id and token"


def register(board: Board, name: str, email: str) -> Team:
    """The token goes by mail and nowhere else, which proves the address."""
    if board.config.registration == "closed":
        raise Closed("Registration is closed. Ask the organizer.")
    team, address = Team(str(uuid.uuid4()), team_name(name)), email_address(email)
    with board.database.writing() as connection:
        teams.add(connection, team, address, board.now())
        if board.config.mail:
            if outbox.recent_tokens(connection, address, board.now()) >= TOKEN_MAILS_PER_HOUR:
                raise TooOften("That address has had several mails. Try again in an hour.", retry_after=3600)
            outbox.add(connection, team.id, TOKEN_SUBJECT, None, board.now())
    return team


def resend(board: Board, email: str) -> None:
    """Mail a further token. It says nothing of whether the address is known, and revokes nothing."""
    if board.config.mail is None:
        raise Closed("This board sends no mail. Ask the organizer for a token.")
    address = email_address(email)
    with board.database.writing() as connection:
        if outbox.recent_tokens(connection, address, board.now()) < TOKEN_MAILS_PER_HOUR:
            for team in teams.at_address(connection, address):
                outbox.add(connection, team.id, TOKEN_SUBJECT, None, board.now())


def authenticate(board: Board, token: str, team_id: str | None = None) -> Team:
    with board.database.reading() as connection:
        team = teams.holder_of(connection, token.strip())
    if team is None:
        raise Unauthorized("The board does not know this token. Copy it again, or ask for a new one.")
    if team_id is not None and team_id != team.id:
        raise Unauthorized("This token is not that team's. Copy PARTICIPANT_ID and the token from one mail.")
    return team
