"""What only an organizer may do. Every action is logged in the transaction that performs it."""

import getpass
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalrs.errors import InputError
from evalrs.hosting.board.board import Board
from evalrs.hosting.board.config import CONFIG_NAME
from evalrs.hosting.board.entities import Conflict, NotFound, Status, Team, Unauthorized
from evalrs.hosting.board.mail import ban_letter, settings_for
from evalrs.hosting.board.store import entries, outbox, standings, teams
from evalrs.hosting.board.text import TEAM_ID, email_address, team_name
from evalrs.hosting.board.uploads import blob_path
from evalrs.io.wording import excerpt

if TYPE_CHECKING:
    from sqlalchemy import Connection


@dataclass(frozen=True)
class EntryReport:
    """An upload as the organizer sees it. `score` is the public one."""

    id: int
    team_id: str
    team: str
    phase: str
    arrived_at: datetime
    status: Status
    kept: bool
    score: float | None
    label: str
    file_name: str
    fault: str | None
    cause: str | None


@dataclass(frozen=True)
class FinalEntry:
    """A team's code. `url` is None if it sent a zip."""

    team_id: str
    team: str
    arrived_at: datetime
    url: str | None


def local_actor() -> str:
    """Return the account's name for the log. On the board's own machine, the credential is the account that can open
    its folder.
    """
    try:
        return f"account {getpass.getuser()}"
    except (KeyError, OSError):
        return "a local account"


class Organizer:
    """The organizer's actions on a board."""

    def __init__(self, board: Board, actor: str | None = None) -> None:
        self.board = board
        self.actor = actor or local_actor()

    @classmethod
    def holding(cls, board: Board, token: str) -> "Organizer":
        with board.database.reading() as connection:
            actor = teams.organizer_of(connection, token)
        if actor is None:
            raise Unauthorized("This needs an organizer's token: evalrs board organizer-token DIR")
        return cls(board, actor)

    @contextmanager
    def _doing(self, action: str) -> Iterator["Connection"]:
        with self.board.database.writing() as connection:
            yield connection
            teams.log(connection, self.actor, action, self.board.now())

    def note(self, action: str) -> None:
        """Log something that changes no row."""
        with self._doing(action):
            pass

    def find(self, id_or_name: str) -> Team:
        with self.board.database.reading() as connection:
            return teams.find(connection, id_or_name)

    def add_team(self, name: str, email: str = "", team_id: str | None = None) -> Team:
        team = Team(team_id or str(uuid.uuid4()), team_name(name))
        if not TEAM_ID.fullmatch(team.id):
            raise InputError("A team's id has up to 64 letters, digits, - and _. Choose another id.")
        with self._doing(f"added team {team.id}") as connection:
            teams.add(connection, team, email and email_address(email), self.board.now())
        return team

    def teams(self) -> list[dict[str, Any]]:
        with self._doing("listed the teams and their addresses") as connection:
            return teams.with_addresses(connection)

    def entries(
        self,
        *,
        team: str | None = None,
        phase: str | None = None,
        status: Status | None = None,
        offset: int = 0,
        limit: int | None = None,
    ) -> list[EntryReport]:
        """Every upload, newest first, or those of one team (by id or name), phase or status."""
        wanted = {
            "team_id": team and self.find(team).id,
            "phase": phase and self.board.phase(phase).name,
            "status": status,
        }
        match = {name: value for name, value in wanted.items() if value}
        with self.board.database.reading() as connection:
            found = entries.with_summaries(connection, offset=offset, limit=limit, **match)
            names = {row["id"]: row["name"] for row in teams.with_addresses(connection)}
        ranking = self.board.task.columns()[0].name
        return [
            EntryReport(
                id=entry.id,
                team_id=entry.team_id,
                team=names[entry.team_id],
                phase=entry.phase,
                arrived_at=entry.arrived_at,
                status=entry.status,
                kept=entry.kept,
                score=summary.metrics.get(ranking) if summary else None,
                label=entry.label,
                file_name=entry.file_name,
                fault=entry.fault,
                cause=entry.cause,
            )
            for entry, summary in found
        ]

    def finals(self) -> list[FinalEntry]:
        """Each team's current final entry."""
        with self.board.database.reading() as connection:
            rows = standings.latest_finals(connection)
        return [FinalEntry(row.team_id, row.name, row.arrived_at, row.url) for row in rows]

    def final_zip(self, team_id: str) -> Path:
        """Where the board keeps the zip that is a team's final entry."""
        team = self.find(team_id)
        with self.board.database.reading() as connection:
            final = standings.final_of(connection, team.id)
        if final is None or final.digest is None:
            raise NotFound(
                f"The final entry of {team.name} is no zip. List them with: evalrs board finals DIR"
            )
        return blob_path(self.board.folder, final.digest, ".zip")

    def issue_token(self, team: Team | None) -> str:
        """Issue a token for a team, or with None for an organizer."""
        with self._doing(f"issued a token for {_holder(team)}") as connection:
            return teams.issue_token(connection, team.id if team else None, self.board.now())

    def issue_settings(self, team: Team) -> str:
        """A new token, as the lines of the team's upload.env."""
        with self.board.database.reading() as connection:
            email = teams.address_of(connection, team.id)
        return settings_for(self.board.config, team, email, self.issue_token(team))

    def revoke_tokens(self, team: Team | None) -> int:
        with self._doing(f"revoked the tokens of {_holder(team)}") as connection:
            return teams.revoke_tokens(connection, team.id if team else None)

    def set_banned(self, team: Team, banned: bool) -> None:
        with self._doing(f"{'banned' if banned else 'readmitted'} team {team.id}") as connection:
            if self.board.config.mail and banned != teams.is_banned(connection, team.id):
                outbox.add(connection, team.id, *ban_letter(self.board.config, banned), self.board.now())
            teams.set_banned(connection, team.id, banned)

    def reopen_final(self, team: Team) -> None:
        with self._doing(f"dropped the verdicts on team {team.id}") as connection:
            standings.drop_verdicts(connection, team_id=team.id)

    def withdraw(self, entry_id: int, reason: str, *, undo: bool = False) -> None:
        """Take an entry off the board, or put it back to be scored again."""
        with self._doing(f"{'restored' if undo else 'withdrew'} entry {entry_id}: {reason}") as connection:
            teams.lock(connection, entries.get(connection, entry_id).team_id)
            entry = entries.get(connection, entry_id)
            if entry.status not in (["withdrawn"] if undo else ["queued", "scored"]):
                raise Conflict(f"Entry {entry_id} is {entry.status}. Check the number.")
            changes = {"status": "queued", "merit": None, "attempts": 0} if undo else {"status": "withdrawn"}
            entries.update(
                connection, entry_id, **changes, fault=None if undo else excerpt(reason, limit=300)
            )
            standings.refresh(connection, entry.team_id, self.board.phase(entry.phase))

    def rescore(self, phase: str | None, *, failed_only: bool = False) -> int:
        chosen = self.board.phase(phase)
        which = "the failed entries" if failed_only else "all entries"
        with self._doing(f"queued {which} of phase {chosen.name} again") as connection:
            return standings.requeue(connection, chosen, failed_only=failed_only)

    def reveal(self, *, undo: bool = False) -> None:
        """Let the private ranking be seen, or hide it again."""
        config = self.board.config
        if config.private_ranking != "on_command":
            raise Conflict(
                "This board shows its private ranking at the close. To show it only on command, "
                f'set private_ranking = "on_command" in {CONFIG_NAME}.'
            )
        if not (undo or config.has_closed(self.board.now())):
            raise Conflict(f"Teams can still send entries. Wait for the close, or move it in {CONFIG_NAME}.")
        with self._doing(f"{'hid' if undo else 'revealed'} the private ranking") as connection:
            for phase in config.phases if undo else []:
                if config.rescores_the_last(phase) and entries.carried_over(connection, phase.name):
                    raise Conflict(f"Phase {phase.name!r} has begun, and its scores cannot be hidden again.")
            standings.put_revealed_close(connection, None if undo else config.closes)

    def set_principal(self, team: Team, arn: str) -> None:
        with self._doing(f"let {arn} write to the bucket for team {team.id}") as connection:
            teams.put_principal(connection, team.id, arn)

    def log(self) -> list[dict[str, Any]]:
        with self.board.database.reading() as connection:
            return teams.logged(connection)

    def backlog(self) -> dict[str, int]:
        with self.board.database.reading() as connection:
            waiting = sum(entries.waiting(connection, phase.name) for phase in self.board.config.phases)
            return {
                "teams_without_a_token": sum(
                    team["waits_for_token"] for team in teams.with_addresses(connection)
                ),
                "entries_to_score": waiting,
                "failed_entries": entries.count(connection, "failed"),
                "mails_to_send": outbox.pending(connection),
            }

    def undelivered_mail(self) -> list[dict[str, Any]]:
        with self.board.database.reading() as connection:
            return outbox.undelivered(connection)


def _holder(team: Team | None) -> str:
    return f"team {team.id}" if team else "the organizer"
