"""The board in other forms than a page: JSON and CSV, with unrounded values."""

import csv
import io
from collections.abc import Sequence
from datetime import datetime

from pydantic import BaseModel, Field

from evalrs.hosting.board.entities import Verdict
from evalrs.hosting.board.source import Interval, Row, Table, View
from evalrs.io.wording import spans, spreadsheet_text


class BoardRow(BaseModel):
    """One team's row of the leaderboard."""

    rank: int | None
    team: str
    team_id: str
    entry_id: int
    arrived_at: datetime
    entries: int = Field(description="How many scored entries the team has in this phase.")
    score: float | None = Field(description="The value that ranks in this view.")
    metrics: dict[str, float]
    intervals: dict[str, Interval] = Field(description="95% intervals, where a metric has one.")
    not_apart_from: list[int] = Field(
        description="The places of the teams that it does not differ significantly from."
    )
    marks: list[str]
    verdict: Verdict | None


class BoardTable(BaseModel):
    """The leaderboard of one phase."""

    format: int = 1
    phase: str
    view: View
    private_to_come: bool = Field(
        description="The challenge has closed, but these scores are not the final ones."
    )
    columns: list[str]
    teams: int
    rows: list[BoardRow]


def as_json(table: Table, rows: Sequence[Row]) -> BoardTable:
    return BoardTable(
        phase=table.phase.name,
        view=table.view,
        private_to_come=table.private_to_come,
        columns=[column.name for column in table.columns],
        teams=len(table.rows),
        rows=[_row(table, row) for row in rows],
    )


def _row(table: Table, row: Row) -> BoardRow:
    return BoardRow(
        rank=row.rank,
        team=row.team.name,
        team_id=row.team.id,
        entry_id=row.entry.id,
        arrived_at=row.entry.arrived_at,
        entries=row.entries,
        score=row.value,
        metrics=row.summary.metrics,
        intervals=row.summary.intervals,
        not_apart_from=table.closeness.places_near(row),
        marks=row.summary.marks,
        verdict=row.verdict,
    )


def as_csv(table: Table) -> bytes:
    """UTF-8 with a byte-order mark, without which a spreadsheet garbles accents."""
    names = [column.name for column in table.columns]
    output = io.StringIO()
    writer = csv.writer(output)
    values = [f"{name}{end}" for name in names for end in ("", " low", " high")]
    heading = ["rank", "team", "team_id", "entry", "arrived_at", "entries", *values]
    writer.writerow([*heading, "not_apart_from", "marks", "verdict", "rerun_score"])
    for row in table.rows:
        summary = row.summary
        verdict = row.verdict
        cells: list[object] = [
            row.rank,
            row.team.name,
            row.team.id,
            row.entry.id,
            row.entry.arrived_at.isoformat(),
            row.entries,
        ]
        for name in names:
            cells += [summary.metrics.get(name), *summary.intervals.get(name, (None, None))]
        cells += [spans(table.closeness.places_near(row)), "; ".join(summary.marks)]
        cells += [verdict.outcome, verdict.rerun_score] if verdict else [None, None]
        writer.writerow([spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in cells])
    return output.getvalue().encode("utf-8-sig")
