"""Final entries (a team's code), and the verdicts on re-running them."""

import io
import json
import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evalrs.hosting.board.board import Board
from evalrs.hosting.board.entities import Closed, Conflict, Refused, TooLarge, Verdict
from evalrs.hosting.board.organizer import local_actor
from evalrs.hosting.board.store import standings, teams
from evalrs.hosting.board.store.schema import finals
from evalrs.hosting.board.uploads import blob_path, keep
from evalrs.io.files import digest_of
from evalrs.io.wording import excerpt

# The organizer's machine will clone it: so no local path, other transport, port, password or bare address.
_REPOSITORY = re.compile(r"https://([A-Za-z0-9-]+\.)+[A-Za-z]{2,}/[A-Za-z0-9._~/@#+-]{1,400}")


@dataclass(frozen=True)
class Finalist:
    """A team whose code is to be verified, with its claim."""

    team_id: str
    team_name: str
    rank: int
    phase: str
    entry_id: int
    score: float
    claim: Path  # the file that the team uploaded
    attempts: int  # how many scored entries the claim was picked from
    source: str | Path | None  # a repository's URL, a zip, or no final entry yet
    final_id: int | None
    verdict: Verdict | None


def set_final_url(board: Board, team_id: str, url: str) -> None:
    if not _REPOSITORY.fullmatch(url.strip()):
        raise Refused("Give a public repository as https://host/path, with no password or port, or a zip.")
    _set_final(board, team_id, url=url.strip())


def set_final_zip(board: Board, team_id: str, content: bytes) -> None:
    if len(content) > final_limit(board):
        raise TooLarge(final_limit(board))
    if not zipfile.is_zipfile(io.BytesIO(content)):
        raise Refused("This is not a zip. Zip your repository's folder, and send that.")
    _set_final(board, team_id, content=content)


def final_limit(board: Board) -> int:
    return int(board.config.limits.final_entry_mib * 2**20)


def _set_final(board: Board, team_id: str, *, url: str | None = None, content: bytes | None = None) -> None:
    """Record a team's final entry, if it may still change."""
    if not board.config.takes_finals(board.now()):
        raise Closed("Final entries have closed. Ask the organizer.")
    digest = None if content is None else digest_of(content)
    with board.database.writing() as connection:
        teams.lock(connection, teams.get(connection, team_id).id)
        current = standings.final_of(connection, team_id)
        if current and (current.url, current.digest) == (url, digest):
            return
        judged = standings.outcomes_of(connection, team_id)
        if judged - {
            "inconclusive"
        }:  # or a team could shed a bad verdict, or swap the code behind a good one
            raise Conflict("Your final entry has been verified and can no longer change. Ask the organizer.")
        if content is not None and digest is not None:
            keep(blob_path(board.folder, digest, ".zip"), content)
        standings.drop_verdicts(connection, team_id=team_id)
        row = {"team_id": team_id, "url": url, "digest": digest, "arrived_at": board.now()}
        connection.execute(finals.insert(), row)


def finalists(board: Board, phase: str | None = None, top: int | None = None) -> list[Finalist]:
    """The teams of a phase by their claims, best first. Teams that share the last place are all in."""
    table = board.table(phase, view="public")
    found = []
    with board.database.reading() as connection:
        for row in table.rows:
            if row.rank is None or row.value is None or (top is not None and row.rank > top):
                break
            final = standings.final_of(connection, row.team.id)
            finalist = Finalist(
                team_id=row.team.id,
                team_name=row.team.name,
                rank=row.rank,
                phase=table.phase.name,
                entry_id=row.entry.id,
                score=row.value,
                claim=blob_path(board.folder, row.entry.digest),
                attempts=row.entries,
                source=(final.url or blob_path(board.folder, final.digest, ".zip")) if final else None,
                final_id=final.id if final else None,
                verdict=row.verdict,
            )
            found.append(finalist)
    return found


def record_verdict(
    board: Board, finalist: Finalist, verdict: Verdict, report: Mapping[str, Any] | None = None
) -> None:
    """Store and log it. `report` is for the organizer; the board shows only `verdict`."""
    verdict = replace(verdict, summary=excerpt(verdict.summary, limit=500))
    json.dumps([verdict.rerun_score, verdict.rerun_interval], allow_nan=False)
    stored = json.loads(json.dumps(report or {}), parse_constant=lambda _: None)
    with board.database.writing() as connection:
        teams.lock(connection, finalist.team_id)
        final = standings.final_of(connection, finalist.team_id)
        if (final.id if final else None) != finalist.final_id:
            raise Conflict(f"Team {finalist.team_id} sent a new final entry meanwhile. Verify it again.")
        standings.put_verdict(connection, finalist.entry_id, finalist.final_id, verdict, stored, board.now())
        action = f"recorded {verdict.outcome} for entry {finalist.entry_id} of team {finalist.team_id}"
        teams.log(connection, local_actor(), action, board.now())
