"""Taking in a submission, by whichever route: once, within the quota, and kept under the hash of its content."""

import logging
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from evalrs.errors import EvalRSError, InputError
from evalrs.hosting.board.board import Board
from evalrs.hosting.board.config import Config, Phase
from evalrs.hosting.board.entities import (
    Closed,
    Conflict,
    Entry,
    NotFound,
    Refused,
    Summary,
    Team,
    TooLarge,
    TooOften,
)
from evalrs.hosting.board.mail import entry_letter
from evalrs.hosting.board.scored import staged
from evalrs.hosting.board.store import entries, outbox, standings, teams
from evalrs.hosting.board.text import entry_label, local_time
from evalrs.io.files import digest_of, write_atomic
from evalrs.io.wording import excerpt

if TYPE_CHECKING:
    from sqlalchemy import Connection

logger = logging.getLogger(__name__)


class StorageUnavailable(EvalRSError):
    """The board cannot write. This is never the uploader's fault."""


def blob_path(folder: Path, digest: str, suffix: str = "") -> Path:
    return folder / "uploads" / digest[:2] / f"{digest}{suffix}"


def keep(path: Path, content: bytes) -> None:
    """Write an upload and its name to disk, before any row points to it."""
    try:
        if not path.exists():
            write_atomic(path, content)
    except InputError as error:
        raise StorageUnavailable(str(error)) from error
    if os.name == "posix":
        for directory in (path.parent, path.parent.parent):
            handle = os.open(directory, os.O_RDONLY)
            try:
                os.fsync(handle)
            finally:
                os.close(handle)


@dataclass(frozen=True)
class Receipt:
    """What came of an upload."""

    entry: Entry
    repeated: bool = False
    refusal: Refused | None = None


def receive(
    board: Board,
    team: Team,
    content: bytes,
    file_name: str,
    *,
    label: str = "",
    arrived_at: datetime | None = None,
    refusal: Refused | None = None,
    also: Callable[["Connection"], object] | None = None,
) -> Receipt:
    """Queue an upload, or record why it is refused. When this returns, either is on disk.

    `also` runs in the same transaction, so a route can note that it has handed the file over.
    """
    config = board.config
    arrived_at = arrived_at or board.now()
    digest = digest_of(content)
    label = entry_label(label)
    phase = config.open_phase(arrived_at)
    refusal = refusal or _examine(board, phase, content, file_name, arrived_at)
    with board.database.writing() as connection:
        teams.lock(connection, team.id)
        if also:
            also(connection)
        earlier = entries.of_file(connection, team.id, digest)
        if original := _original(connection, earlier, phase):
            return Receipt(original, repeated=True)
        if phase and not refusal:
            refusal = _over_quota(connection, config, team, phase, arrived_at)
        day = config.day_of(arrived_at)
        for entry in earlier if refusal else []:
            if entry.fault == str(refusal) and day[0] <= entry.arrived_at < day[1]:
                return Receipt(entry, repeated=True, refusal=refusal)
        if not refusal:
            keep(blob_path(board.folder, digest), content)
        entry = entries.add(
            connection,
            team_id=team.id,
            phase=phase.name if phase else "",
            arrived_at=arrived_at,
            status="failed" if refusal else "queued",
            digest=digest,
            file_name=" ".join(excerpt(file_name[-200:]).split()),
            fault=refusal and str(refusal),
            kept=not refusal,
            label=label,
        )
        if refusal and config.mail:
            outbox.add(connection, team.id, *entry_letter(config, entry, None), board.now())
    board.arrivals.set()
    return Receipt(entry, refusal=refusal)


def _examine(board: Board, phase: Phase | None, content: bytes, name: str, now: datetime) -> Refused | None:
    """Return why an upload must be refused, or None if it may be queued."""
    if phase is None:
        return Closed(board.config.why_shut(now))
    if len(content) > board.max_bytes:
        return TooLarge(board.max_bytes)
    if not content:
        return Refused("The file is empty. Send the submission itself.")
    options = board.options_on_arrival(phase.name)
    try:
        with staged(content, name) as path:
            board.task.check(path, options)
    except InputError as error:
        return Refused(str(error))
    except Exception:
        # Not shown to be the team's fault, so the upload keeps its arrival time. Scoring will tell.
        logger.exception("Checking an upload raised")
    return None


def _original(connection: "Connection", earlier: list[Entry], phase: Phase | None) -> Entry | None:
    """The entry that this upload only repeats."""
    for entry in earlier:
        if not entry.kept or (phase and entry.phase != phase.name):
            continue
        if phase and entry.cause:
            return None  # it failed through the board's fault, so the file gets another try
        # Where the last entry counts, sending A, B and then A again is a change of mind, not a retry.
        if phase and phase.counts == "last" and entry.status in ("queued", "scored"):
            return entry if entries.latest(connection, entry.team_id, phase.name) == entry else None
        return entry
    return None


def _over_quota(
    connection: "Connection", config: Config, team: Team, phase: Phase, arrived_at: datetime
) -> TooOften | None:
    day = config.day_of(arrived_at)
    if not phase.quota_per_day or entries.used(connection, team.id, phase.name, day) < phase.quota_per_day:
        return None
    return TooOften(
        f"Your team has used its quota of {phase.quota_per_day} a day. "
        f"Send it again from {local_time(day[1], config.zone)} {config.time_zone}.",
        retry_after=math.ceil((day[1] - arrived_at).total_seconds()),
    )


def own_entry(board: Board, team: Team, entry_id: int) -> Entry:
    entry = board.entry(entry_id)
    if entry.team_id != team.id:
        raise NotFound(f"Your team has no entry {entry_id}. Check the number.")
    return entry


def relabel(board: Board, team: Team, entry_id: int, label: str) -> None:
    entry = own_entry(board, team, entry_id)
    with board.database.writing() as connection:
        entries.update(connection, entry.id, label=entry_label(label))


def own_entries(board: Board, team: Team) -> list[tuple[Entry, Summary | None]]:
    """All that a team has sent, newest first, with the uploads that were refused."""
    with board.database.reading() as connection:
        return entries.with_summaries(connection, team_id=team.id)


def choose(board: Board, team: Team, entry_id: int) -> None:
    entry = own_entry(board, team, entry_id)
    if entry.status != "scored":
        raise Conflict(f"Entry {entry_id} is {entry.status}. Choose one that has a score.")
    phase = board.phase(entry.phase)
    if phase.counts != "chosen":
        raise Conflict(f"In phase {phase.name!r} a team's {phase.counts} entry counts; there is no choice.")
    if phase.has_closed(board.now()):
        raise Closed(f"Phase {phase.name!r} has closed, so the choice is final.")
    with board.database.writing() as connection:
        standings.choose(connection, entry, phase)
