"""The part of `evalrs board` that lists what teams have sent."""

import dataclasses
import json
import shutil
from collections.abc import Callable
from datetime import datetime, tzinfo
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evalrs.cli.board_admin import Folder, organizing
from evalrs.cli.board_scores import AsJson
from evalrs.hosting.board.text import aligned, local_time
from evalrs.io.files import atomic_path
from evalrs.io.wording import number

if TYPE_CHECKING:
    from evalrs.hosting.board.organizer import EntryReport


class Status(Enum):
    """The states by which entries can be filtered."""

    QUEUED = "queued"
    SCORED = "scored"
    FAILED = "failed"
    WITHDRAWN = "withdrawn"


def entries(
    folder: Folder,
    status: Annotated[Status | None, typer.Option(help="Only those with this status.")] = None,
    team: Annotated[str | None, typer.Option(help="Only those of this team, by id or name.")] = None,
    phase: Annotated[str | None, typer.Option(help="Only those of this phase.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the entries, oldest first, each with its public score or the reason why it has none."""
    with organizing(folder) as organizer:
        found = organizer.entries(team=team, phase=phase, status=status.value if status else None)[::-1]
        zone = organizer.board.config.zone
    if as_json:
        print(
            json.dumps([dataclasses.asdict(entry) for entry in found], indent=2, default=datetime.isoformat)
        )
    elif found:
        headings = ["entry", "arrived", "team", "phase", "status", "score", "file", "label", "fault"]
        print(aligned(headings, [_cells(entry, zone) for entry in found]))
    else:
        print("There is no such entry." if status or team or phase else "No team has sent an entry.")


def _cells(entry: "EntryReport", zone: tzinfo) -> list[object]:
    return [
        entry.id,
        local_time(entry.arrived_at, zone),
        entry.team,
        entry.phase,
        entry.status,
        number(entry.score),
        entry.file_name,
        entry.label,
        f"The board's fault: {entry.cause}" if entry.cause else entry.fault or "",
    ]


def finals(
    folder: Folder,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Copy the zips into this folder, as TEAM_ID.zip.")
    ] = None,
) -> None:
    """List each team's final entry: its repository, or where its zip is."""
    rows = []
    with organizing(folder) as organizer:
        for final in organizer.finals():
            code = final.url or organizer.final_zip(final.team_id)
            if output and isinstance(code, Path):
                code = _copy(code, output / f"{final.team_id}.zip")
            rows.append([final.team, local_time(final.arrived_at, organizer.board.config.zone), code])
    print(aligned(["team", "arrived", "code"], rows) if rows else "No team has sent a final entry.")


def _copy(source: Path, target: Path) -> Path:
    with atomic_path(target) as scratch:
        shutil.copyfile(source, scratch)
    return target


COMMANDS: list[Callable[..., None]] = [entries, finals]
