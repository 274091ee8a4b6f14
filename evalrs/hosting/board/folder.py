"""A board with no server: a folder of result files, read once."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from evalrs.errors import InputError
from evalrs.hosting.board.config import Config, Counts, Phase
from evalrs.hosting.board.entities import Entry, Part, Standing, Summary, Team, Verdict
from evalrs.hosting.board.export import MANIFEST
from evalrs.hosting.board.scored import score_upload, summarize
from evalrs.hosting.board.source import Source
from evalrs.hosting.tasks.base import Scored, Task
from evalrs.hosting.tasks.recsys.claims import ANY_DATA
from evalrs.hosting.tasks.recsys.offered import ResultFiles
from evalrs.hosting.tasks.recsys.rules import as_mapping, read_anchors
from evalrs.io.archive import is_clutter
from evalrs.io.files import digest_of, read_bytes
from evalrs.io.wording import excerpt

_STAMPED = re.compile(r"(.+)_(\d{14})")  # {e-mail}_{time × 10,000}, as a run names its file


class FolderSource(Source):
    """A subfolder is a team, as in the bucket. A file outside any is a team of its own.

    Files named after an e-mail address are grouped by it, and shown as "Team 1", "Team 2" and so on.
    """

    def __init__(
        self, folder: Path, task: Task, *, title: str, options: Mapping[str, Any], counts: Counts
    ) -> None:
        self.folder = folder
        self.task = task
        phases = [Phase(name="main")]
        self.config = Config(title=title, task=task.name, counts=counts, options=dict(options), phases=phases)
        self.notes: list[str] = []  # for the organizer's terminal; they name files
        self._teams: dict[str, Team] = {}
        self._entries: dict[int, Entry] = {}
        self._scores: dict[int, Scored] = {}
        self._read(self.options("main"))

    def _read(self, options: Mapping[str, Any]) -> None:
        """Score every result file in the folder."""
        paths = [path for path in self.folder.rglob("*") if path.suffix.lower() == ".json" and path.is_file()]
        paths = [
            path for path in paths if not is_clutter(path.relative_to(self.folder).as_posix(), hidden=True)
        ]
        paths = [path for path in paths if not (path.parent / MANIFEST).exists()]  # an earlier export
        seen = set()
        for arrived_at, path in sorted((_arrival(path), path) for path in paths):
            try:
                digest = digest_of(read_bytes(path, limit=self.task.max_bytes))
                scored = score_upload(self.task, self.folder, path, path.name, options)
            except InputError as error:
                self.notes.append(f"Left out {path}: {error}")
                continue
            team = self._team_of(path.relative_to(self.folder))
            if (team.id, digest) not in seen:
                seen.add((team.id, digest))
                number = len(self._entries) + 1
                self._entries[number] = Entry(number, team.id, "main", arrived_at, "scored")
                self._scores[number] = scored
        if not self._entries:
            reason = excerpt(self.notes[0]) if self.notes else "Name a folder of .json results."
            raise InputError(
                f"{self.folder} holds no challenge.toml and no result that can be ranked. {reason}"
            )
        self._refuse_mixed_data()

    def _refuse_mixed_data(self) -> None:
        hashes = sorted({scored.basis for scored in self._scores.values() if scored.basis})
        if len(hashes) > 1:
            raise InputError(
                f"The results in {self.folder} come from different data, so they cannot be ranked together. "
                f"Pick one with --data-hash: {excerpt(', '.join(hashes))}"
            )

    def _team_of(self, path: Path) -> Team:
        stamped = _STAMPED.match(path.stem) if len(path.parts) == 1 else None
        if stamped and stamped[1] == "result":  # a run with no EMAIL: nothing says that two are one team's
            stamped = None
        key = stamped[1] if stamped else path.parts[0] if len(path.parts) > 1 else path.stem
        if key not in self._teams:
            team = Team(str(len(self._teams) + 1), excerpt(key))
            if stamped or "@" in key:
                team = replace(team, name=f"Team {team.id}")
                self.notes.append(f"{team.name} is {key}")
            self._teams[key] = team
        return self._teams[key]

    def now(self) -> datetime:
        return datetime.now(timezone.utc)

    def _standing(self, team: Team) -> Standing:
        own = [entry for entry in self._entries.values() if entry.team_id == team.id]
        ranking = self.task.columns()[0].name
        best = max(own, key=lambda entry: self._scores[entry.id].metrics[ranking])
        entry = own[-1] if self.config.counts == "last" else best
        return Standing(team, entry, summarize(self._scores[entry.id]), len(own))

    def standings(self, phase: str, part: Part) -> list[Standing]:
        return [self._standing(team) for team in self._teams.values()] if part == "public" else []

    def counted(self, team_id: str) -> dict[int, Verdict | None]:
        return {self._standing(self.team(team_id)).entry.id: None}

    def team(self, team_id: str) -> Team:
        return next(team for team in self._teams.values() if team.id == team_id)

    def entry(self, entry_id: int) -> Entry:
        return self._entries[entry_id]

    def history(self, team_id: str, *, offset: int, limit: int | None) -> list[tuple[Entry, Summary | None]]:
        own = [entry for entry in reversed(self._entries.values()) if entry.team_id == team_id]
        return [(entry, summarize(self._scores[entry.id])) for entry in own[offset:][:limit]]

    def stored_score(self, entry_id: int, part: Part) -> Scored | None:
        return self._scores[entry_id] if part == "public" else None


def _arrival(path: Path) -> datetime:
    stamped = _STAMPED.match(path.stem)
    return datetime.fromtimestamp(int(stamped[2]) / 10_000 if stamped else path.stat().st_mtime, timezone.utc)


def results_in(
    folder: Path,
    *,
    rule: str | None,
    anchors: Path | None,
    data_hash: str | None,
    title: str | None,
    last: bool,
) -> FolderSource:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name a board, or a folder of result files.")
    options = {
        "rule": rule or "anchored",
        "anchors": as_mapping(read_anchors(anchors)) if anchors else "official",
        "data_hash": data_hash or ANY_DATA,
    }
    heading = excerpt(title or "Results", limit=100)
    return FolderSource(
        folder, ResultFiles(), title=heading, options=options, counts="last" if last else "best"
    )
