"""A board's folder, opened: its rules, its task and its database."""

import threading
from collections.abc import Callable
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from evalrs.errors import InputError, MissingInput
from evalrs.hosting.board.config import CONFIG_NAME, Config, read_config
from evalrs.hosting.board.entities import Entry, Part, Standing, Summary, Team, Verdict
from evalrs.hosting.board.source import Source
from evalrs.hosting.board.store import entries, standings, teams
from evalrs.hosting.board.store.database import Database
from evalrs.hosting.tasks.base import Scored, Task
from evalrs.hosting.tasks.registry import get_task
from evalrs.io.files import StrPath


class Board(Source):
    """Safe to share between threads, and to open while a server runs on the same folder."""

    def __init__(
        self,
        folder: StrPath,
        *,
        task: Task | None = None,
        clock: Callable[[], datetime] = lambda: datetime.now(timezone.utc),
    ) -> None:
        self.folder = Path(folder).resolve()
        self.config = read_config(self.folder)
        self.task = (task or get_task(self.config.task))._for_reference(self.reference)
        self.check_options(self.config)
        self._clock = clock
        self._decoded: dict[tuple[str, Part], Any] = {}
        self.arrivals = threading.Event()  # wakes the scorer
        self.database = Database(self.config.database_url(self.folder))
        self.database.migrate()

    def __enter__(self) -> "Board":
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def check_options(self, config: Config) -> None:
        for phase in config.phases:
            try:
                self.task.resolve_options({**config.options, **phase.options}, self.folder)
            except MissingInput:
                continue
            except InputError as error:
                raise InputError(f"{self.folder / CONFIG_NAME}, phase {phase.name!r}: {error}") from error

    @property
    def reference(self) -> Path:
        return self.folder / self.config.reference

    @property
    def max_bytes(self) -> int:
        mebibytes = self.config.limits.upload_mib
        return self.task.max_bytes if mebibytes is None else int(mebibytes * 2**20)

    def now(self) -> datetime:
        return self._clock()

    def standings(self, phase: str, part: Part) -> list[Standing]:
        with self.database.reading() as connection:
            known = self._decoded.get((phase, part))
            found, self._decoded[phase, part] = standings.of_phase(connection, phase, part, known)
        return found

    def team(self, team_id: str) -> Team:
        with self.database.reading() as connection:
            return teams.get(connection, team_id)

    def entry(self, entry_id: int) -> Entry:
        with self.database.reading() as connection:
            return entries.get(connection, entry_id)

    def history(self, team_id: str, *, offset: int, limit: int | None) -> list[tuple[Entry, Summary | None]]:
        with self.database.reading() as connection:
            found = entries.with_summaries(connection, team_id=team_id, kept=True, offset=offset, limit=limit)
        return [(entry, summary and self.without_held_details(summary)) for entry, summary in found]

    def stored_score(self, entry_id: int, part: Part) -> Scored | None:
        with self.database.reading() as connection:
            return entries.get_score(connection, entry_id, part)

    def counted(self, team_id: str) -> dict[int, Verdict | None]:
        with self.database.reading() as connection:
            return standings.of_team(connection, team_id)

    def revealed_close(self) -> datetime | None:
        with self.database.reading() as connection:
            return standings.revealed_close(connection)

    def waiting(self, phase: str) -> int:
        with self.database.reading() as connection:
            return entries.waiting(connection, phase)
