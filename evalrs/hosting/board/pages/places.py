"""Where an entry stands, and why: its place, the gap to the next one, and each test's part in both."""

import math
from contextlib import suppress
from dataclasses import dataclass

from evalrs.errors import MissingInput
from evalrs.hosting.board.entities import Entry, Part, Summary
from evalrs.hosting.board.source import Row, Source, Table
from evalrs.hosting.tasks.base import Scored


@dataclass(frozen=True)
class Place:
    """An entry's rank, and its gap to the nearest rival."""

    table: Table
    entry: Entry
    scored: Scored
    rank: int  # among the other teams' counted entries, whether or not this one counts
    row: Row | None  # the team's, which may be another entry's
    rival: Row | None  # in the next place up or, for a leader, the next down
    gap: float  # this score less the rival's
    shares: dict[str, float]
    gaps: dict[str, float]
    values: dict[str, float]  # those that the shares follow from
    rival_values: dict[str, float]

    @property
    def counts(self) -> bool:
        return self.row is not None and self.row.entry.id == self.entry.id


def place_of(source: Source, table: Table, entry: Entry) -> Place | None:
    """Return an entry's place in the public or the private table, or None if it has no score there that may be seen."""
    part: Part = "private" if table.view == "private" else "public"
    if (scored := source.scores(entry).get(part)) is None:
        return None
    column = table.columns[0]
    value = scored.metrics[column.name]
    sign = 1 if column.higher_is_better else -1
    others = [
        (row, row.value) for row in table.rows if row.team.id != entry.team_id and row.value is not None
    ]
    ahead = [(row, theirs) for row, theirs in others if sign * theirs > sign * value]
    rival, next_value = ahead[-1] if ahead else others[0] if others else (None, value)
    gap = value - next_value
    shares = {}
    gaps = {}
    values = {}
    rival_values = {}
    with suppress(MissingInput):
        options = source.options(entry.phase)
        shares = _adding_up(source.task._shares(scored, options), value)
        values = source.task._share_values(scored, options)
        if shares and rival and (other := source.scores(rival.entry).get(part)):
            gaps = _adding_up(source.task._gaps(scored, other, options), gap)
            rival_values = source.task._share_values(other, options)
    row = table.row_of(entry.team_id)
    return Place(table, entry, scored, len(ahead) + 1, row, rival, gap, shares, gaps, values, rival_values)


def passed_over_for(table: Table, entry: Entry, summary: Summary) -> Entry | None:
    """The team's entry that counts in the public `table`, if this one scored better than it."""
    row = table.row_of(entry.team_id)
    column = table.columns[0]
    if row is None or row.value is None:
        return None
    lead = summary.metrics[column.name] - row.value
    is_better = lead > 0 if column.higher_is_better else lead < 0
    return row.entry if is_better else None


def _adding_up(parts: dict[str, float], whole: float) -> dict[str, float]:
    """Return the parts if they add up to the whole. They do not while a changed rule waits to be applied, or if an
    older evalrs scored the rival.
    """
    return parts if math.isclose(sum(parts.values()), whole, abs_tol=1e-9) else {}
