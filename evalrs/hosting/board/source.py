"""What pages read, with places and which do not differ significantly: a running board, or a folder.

It needs no server.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from evalrs.errors import MissingInput
from evalrs.hosting.board.config import Config, Phase
from evalrs.hosting.board.entities import Entry, NotFound, Part, Standing, Summary, Team, Verdict
from evalrs.hosting.tasks.base import Column, Scored, Task

Interval = tuple[float, float]

View = Literal["public", "private", "reruns"]
Score = TypeVar("Score", Scored, Summary)


@dataclass(frozen=True, kw_only=True)
class Row(Standing):
    """A team's standing, with its rank."""

    rank: int | None
    value: float | None
    interval: Interval | None


def rank(standings: Sequence[Standing], column: Column, *, by_reruns: bool = False) -> list[Row]:
    """Best first, on unrounded values. Equal values share a place, the earlier entry listed first."""
    sign = -1 if column.higher_is_better else 1
    valued = [(*_value(standing, column.name, by_reruns), standing) for standing in standings]
    valued.sort(
        key=lambda row: (row[0] is None, sign * (row[0] or 0), row[2].entry.arrived_at, row[2].entry.id)
    )
    rows: list[Row] = []
    for place, (value, interval, standing) in enumerate(valued, 1):
        shared = rows[-1].rank if rows and rows[-1].value == value else place
        place_or_none = None if value is None else shared
        rows.append(Row(**vars(standing), rank=place_or_none, value=value, interval=interval))
    return rows


def _value(standing: Standing, name: str, by_reruns: bool) -> tuple[float | None, Interval | None]:
    if not by_reruns:
        return standing.summary.metrics.get(name), standing.summary.intervals.get(name)
    verdict = standing.verdict
    if verdict is None or verdict.outcome == "implausible":  # or a false claim could still win
        return None, None
    return verdict.rerun_score, verdict.rerun_interval


def sort_by(rows: Sequence[Row], column: Column) -> list[Row]:
    """The same rows, with their places, best in `column` first."""
    sign = -1 if column.higher_is_better else 1
    return sorted(rows, key=lambda row: sign * row.summary.metrics.get(column.name, sign * np.inf))


class Closeness:
    """Which teams are too close to call. Two teams do not differ significantly if the 95% interval of their difference
    holds zero.

    That interval is recovered from the two teams' own (MOVER; Zou and Donner 2008). For a > b, with
    p = a - low(a) and q = high(b) - b, they are apart if a - b > sqrt(p² + q² - 2rpq). The correlation r comes
    from the draws where entries were scored on the same resampled examples, and is 0 otherwise.
    """

    def __init__(self, rows: Sequence[Row], *, paired: bool) -> None:
        self.rows = [row for row in rows if row.value is not None and row.interval is not None]
        self.position = {row.team.id: index for index, row in enumerate(self.rows)}
        self.ranks = np.array([row.rank for row in self.rows], dtype=int)
        self.values = np.array([row.value for row in self.rows], dtype=float)
        bounds = np.array([row.interval for row in self.rows], dtype=float).reshape(-1, 2)
        self.below = np.maximum(self.values - bounds[:, 0], 0)
        self.above = np.maximum(bounds[:, 1] - self.values, 0)
        self.draws = _standardized([row.summary.draws for row in self.rows]) if paired else None

    def places_near(self, row: Row) -> list[int]:
        """The other places whose teams `row` does not differ significantly from.

        A team that shares its place is no news.
        """
        index = self.position.get(row.team.id)
        if index is None:
            return []
        gap = self.values[index] - self.values
        mine = np.where(gap > 0, self.below[index], self.above[index])
        theirs = np.where(gap > 0, self.above, self.below)
        correlation = 0.0 if self.draws is None else self.draws @ self.draws[index]
        near = gap**2 <= np.maximum(mine**2 + theirs**2 - 2 * correlation * mine * theirs, 0)
        return np.unique(self.ranks[near & (self.ranks != row.rank)]).tolist()


def _standardized(blocks: list[bytes]) -> np.ndarray | None:
    """Rows whose dot products are correlations, or None unless all entries have draws of one length."""
    if len({len(block) for block in blocks}) != 1 or not blocks[0]:
        return None
    draws = np.frombuffer(b"".join(blocks), dtype="<f8").reshape(len(blocks), -1)
    draws = draws[:, np.isfinite(draws).all(axis=0)]
    if draws.shape[1] < 2:
        return None
    centred = draws - draws.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    return centred / np.where(lengths > 0, lengths, 1)


@dataclass(frozen=True)
class Table:
    """The ranked rows of one phase."""

    phase: Phase
    view: View
    views: list[View]  # those that can be seen now
    columns: list[Column]
    rows: list[Row]
    private_to_come: bool = False  # the challenge has closed, and the ranking that decides it is still hidden

    @cached_property
    def closeness(self) -> Closeness:
        return Closeness(self.rows, paired=self.view != "reruns")

    def sorted_by(self, name: str | None) -> list[Row]:
        if name is None or name == self.columns[0].name:
            return self.rows
        for column in self.columns:
            if column.name == name:
                return sort_by(self.rows, column)
        names = ", ".join(column.name for column in self.columns)
        raise NotFound(f"There is no column {name[:60]!r}. The columns are: {names}.")

    def row_of(self, team_id: str) -> Row | None:
        return next((row for row in self.rows if row.team.id == team_id), None)


class Source(ABC):
    """The read-only view of a board that its pages are made from."""

    config: Config
    task: Task
    folder: Path

    @abstractmethod
    def now(self) -> datetime: ...

    @abstractmethod
    def standings(self, phase: str, part: Part) -> list[Standing]: ...

    @abstractmethod
    def team(self, team_id: str) -> Team: ...

    @abstractmethod
    def entry(self, entry_id: int) -> Entry: ...

    @abstractmethod
    def history(self, team_id: str, *, offset: int, limit: int | None) -> list[tuple[Entry, Summary | None]]:
        """A team's entries, newest first, with what may be seen of their public scores. No refused upload."""

    @abstractmethod
    def stored_score(self, entry_id: int, part: Part) -> Scored | None:
        """Whether or not it may be seen yet. Pages and the API call `scores`."""

    @abstractmethod
    def counted(self, team_id: str) -> dict[int, Verdict | None]:
        """The team's counted entries, one for each phase, with the verdict on each."""

    def waiting(self, phase: str) -> int:
        """How many entries have yet to be scored."""
        return 0

    def revealed_close(self) -> datetime | None:
        """The close for which the organizer has run `board reveal`. It holds for no other date."""
        return None

    def awaits_reveal(self) -> bool:
        """The challenge has closed, but what is private stays so until the organizer's command."""
        config = self.config
        on_command = config.private_ranking == "on_command" and config.has_closed(self.now())
        return on_command and self.revealed_close() != config.closes

    def shows_private(self) -> bool:
        return self.config.has_closed(self.now()) and not self.awaits_reveal()

    def has_begun(self, phase: Phase) -> bool:
        """A phase that rescores the last one is a private ranking by another name, so it waits likewise."""
        waits = self.config.rescores_the_last(phase) and self.awaits_reveal()
        return self.config.has_begun(phase, self.now()) and not waits

    def holds_details(self) -> bool:
        """Whether teams see only overall values. Values by label or by slice would give the truth away."""
        return self.task.needs_reference and not self.shows_private()

    def columns(self) -> list[Column]:
        """The task's columns that may be seen now."""
        ranking, *others = self.task.columns()
        held = self.holds_details()
        return [ranking, *(column for column in others if not (held and column.detail))]

    def without_held_details(self, score: Score) -> Score:
        """What may be seen of a score now."""
        return self._overall(score) if self.holds_details() else score

    def _overall(self, score: Score) -> Score:
        """Return only the values that the board shows or plots before the close."""
        ranking, *others = self.task.columns()
        shown = {ranking.name, *(column.name for column in others if not column.detail)}
        shown.update(self.task.plot_axes or ())
        metrics = {name: value for name, value in score.metrics.items() if name in shown}
        intervals = {name: ends for name, ends in score.intervals.items() if name in shown}
        if isinstance(score, Scored):
            return replace(score, metrics=metrics, intervals=intervals, tables={}, figures={})
        return replace(score, metrics=metrics, intervals=intervals)

    def public_entry(self, entry_id: int) -> tuple[Entry, Team]:
        """An entry that anyone may see, and its team: not a refused upload, nor a banned team's."""
        entry = self.entry(entry_id)
        if not entry.kept:
            raise NotFound(
                f"There is no entry {entry_id}. A team finds its refused uploads on the page Submit."
            )
        return entry, self.team(entry.team_id)

    def scores(self, entry: Entry) -> dict[Part, Scored]:
        """The parts of an entry's score that may be seen now."""
        parts: list[Part] = ["public", "private"] if self.shows_private() else ["public"]
        found = {part: self.stored_score(entry.id, part) for part in parts if entry.status == "scored"}
        return {part: self.without_held_details(scored) for part, scored in found.items() if scored}

    def phase(self, name: str | None = None) -> Phase:
        """The phase of that name, or the latest that has begun."""
        config = self.config
        if name is not None:
            return config.phase(name)
        return next((phase for phase in reversed(config.phases) if self.has_begun(phase)), config.phases[0])

    def options(self, phase: str) -> Mapping[str, Any]:
        """The task's options for a phase. Raises `MissingInput` while the phase cannot be scored."""
        written = {**self.config.options, **self.config.phase(phase).options}
        return self.task.resolve_options(written, self.folder)

    def options_on_arrival(self, phase: str) -> Mapping[str, Any]:
        """A phase takes uploads even while its scoring waits, so these may be unresolved."""
        try:
            return self.options(phase)
        except MissingInput:
            return {**self.config.options, **self.config.phase(phase).options}

    def describe(self, phase: str) -> list[str]:
        try:
            return self.task.describe(self.options(phase))
        except MissingInput:
            return ["Entries are kept, and will be scored once the organizer has set this phase's rule."]

    def table(self, phase: str | None = None, *, view: View | None = None) -> Table:
        """A phase's ranking. By default the most final view that can be seen."""
        chosen = self.phase(phase)
        public = self.standings(chosen.name, "public")
        private = self.standings(chosen.name, "private") if self.shows_private() else []
        views: list[View] = ["private", "public"] if private else ["public"]
        if any(standing.verdict for standing in public):
            views.insert(0 if chosen.ranked_by == "reruns" else len(views), "reruns")
        view = view or views[0]
        if view == "private" and not private:
            when = (
                "at the close"
                if self.config.private_ranking == "at_close"
                else "when the organizer reveals it"
            )
            raise NotFound(f"There is no private ranking to show. If there is one, it appears {when}.")
        if self.holds_details():
            public = [replace(standing, summary=self._overall(standing.summary)) for standing in public]
        columns = self.columns()
        rows = rank(private if view == "private" else public, columns[0], by_reruns=view == "reruns")
        return Table(chosen, view, views, columns, rows, self._private_to_come(chosen))

    def _private_to_come(self, phase: Phase) -> bool:
        if not self.awaits_reveal():
            return False
        rescored = any(self.config.rescores_the_last(other) for other in self.config.phases)
        return rescored or bool(self.standings(phase.name, "private"))

    def downloads(self) -> list[Path]:
        """The files that the organizer put in `public/` for teams to fetch."""
        paths = sorted((self.folder / "public").glob("*"))
        return [path for path in paths if path.is_file() and not path.name.startswith(".")]
