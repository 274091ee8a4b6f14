"""The organizer's part of `evalrs board`. Each of these is logged."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from evalrs.hosting.board.board import Board
    from evalrs.hosting.board.organizer import Organizer

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The board's folder.")]
Who = Annotated[str, typer.Argument(metavar="TEAM", help="A team's id or name.")]
Undo = Annotated[bool, typer.Option("--undo", help="Take it back.")]

team = typer.Typer(no_args_is_help=True, help="Add, list and ban teams; issue and revoke their tokens.")


def opened(folder: Path) -> "Board":
    from evalrs.hosting.board.board import Board

    return Board(folder)


@contextmanager
def organizing(folder: Path) -> Iterator["Organizer"]:
    from evalrs.hosting.board.organizer import Organizer

    with opened(folder) as board:
        yield Organizer(board)


@team.command("add")
def add_team(
    folder: Folder,
    name: str,
    email: Annotated[str, typer.Option(help="Where its mail goes.")] = "",
    team_id: Annotated[
        str | None, typer.Option("--id", help="Keep an id that it has, as in a bucket.")
    ] = None,
) -> None:
    """Add a team, and print its upload.env."""
    with organizing(folder) as organizer:
        print(organizer.issue_settings(organizer.add_team(name, email, team_id)))


@team.command("list")
def list_teams(folder: Folder) -> None:
    """List the teams, with their addresses."""
    from evalrs.hosting.board.text import aligned

    headings = ["id", "name", "email", "tokens", "banned", "waits_for_token"]
    with organizing(folder) as organizer:
        print(aligned(headings, [[row[name] for name in headings] for row in organizer.teams()]))


@team.command()
def token(folder: Folder, who: Who) -> None:
    """Issue a further token, and print the team's upload.env."""
    with organizing(folder) as organizer:
        print(organizer.issue_settings(organizer.find(who)))


@team.command()
def revoke(folder: Folder, who: Who) -> None:
    """Revoke all of a team's tokens."""
    with organizing(folder) as organizer:
        print(f"Tokens revoked: {organizer.revoke_tokens(organizer.find(who))}")


@team.command()
def ban(folder: Folder, who: Who, undo: Undo = False) -> None:
    """Hide a team and refuse its uploads. Nothing is deleted."""
    with organizing(folder) as organizer:
        organizer.set_banned(organizer.find(who), not undo)
    print("Readmitted." if undo else "Banned.")


@team.command()
def reopen(folder: Folder, who: Who) -> None:
    """Drop a team's verdicts, so that it may send another final entry."""
    with organizing(folder) as organizer:
        organizer.reopen_final(organizer.find(who))
    print("Its verdicts are dropped.")


def withdraw(
    folder: Folder,
    entry: int,
    reason: Annotated[str, typer.Option(help="Shown on the entry's page.")],
    undo: Undo = False,
) -> None:
    """Take an entry off the board."""
    with organizing(folder) as organizer:
        organizer.withdraw(entry, reason, undo=undo)
    print(f"Entry {entry} is {'queued again' if undo else 'withdrawn'}.")


def rescore(
    folder: Folder,
    phase: Annotated[str | None, typer.Option(help="By default the latest that has begun.")] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Only those whose scoring failed.")] = False,
) -> None:
    """Queue a phase's entries for the server to score again."""
    with organizing(folder) as organizer:
        print(f"Entries queued: {organizer.rescore(phase, failed_only=failed)}")


def reveal(folder: Folder, undo: Undo = False) -> None:
    """Show the private ranking and the values by label or slice, once the challenge has closed."""
    with organizing(folder) as organizer:
        organizer.reveal(undo=undo)
    print(f"The private ranking is {'hidden' if undo else 'public'}.")


def policy(
    folder: Folder,
    who: Annotated[str | None, typer.Argument(metavar="[TEAM]", help="A team's id or name.")] = None,
    principal: Annotated[
        str | None, typer.Option(help="The team's ARN, to add to the bucket's policy. It is remembered.")
    ] = None,
) -> None:
    """Print the bucket's policy for all teams; or, for a TEAM alone, the one for its IAM user."""
    from evalrs.hosting.board.policy import policy_for

    with organizing(folder) as organizer:
        print(json.dumps(policy_for(organizer, who, principal), indent=2))


def organizer_token(
    folder: Folder, revoke: Annotated[bool, typer.Option("--revoke", help="Revoke all of them.")] = False
) -> None:
    """Issue a token for the organizer's pages and API."""
    with organizing(folder) as organizer:
        print(f"Tokens revoked: {organizer.revoke_tokens(None)}" if revoke else organizer.issue_token(None))


def log(folder: Folder) -> None:
    """Show what organizers did, and what waits to be done."""
    with organizing(folder) as organizer:
        for row in organizer.log():
            print(f"{row['at']:%Y-%m-%d %H:%M:%S} UTC  {row['actor']} {row['action']}")
        backlog = organizer.backlog()
    for name, count in backlog.items():
        print(f"{name.replace('_', ' ').capitalize()}: {count}")
    if backlog["failed_entries"]:
        print(f"To see why they failed: evalrs board entries {folder} --status failed")


COMMANDS: list[Callable[..., None]] = [withdraw, rescore, reveal, policy, organizer_token, log]
