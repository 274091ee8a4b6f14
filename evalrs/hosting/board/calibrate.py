"""`evalrs board calibrate`: where its entries come from, and how its dry run reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

import numpy as np

from evalrs.challenge.calibration import TOP, DryRun, Values
from evalrs.challenge.scores import LEADERBOARD_TESTS, Anchors, phase_two
from evalrs.errors import InputError
from evalrs.hosting.board.config import read_config
from evalrs.hosting.board.text import aligned
from evalrs.hosting.tasks.recsys.claims import read_claim
from evalrs.hosting.tasks.recsys.possible import RANGES, span
from evalrs.hosting.tasks.recsys.rules import write_anchors
from evalrs.io.numbers import to_numbers
from evalrs.io.opening import open_table
from evalrs.io.roles import name_key
from evalrs.io.source import Source
from evalrs.io.table import ReadOptions, Table
from evalrs.io.times import to_times

MAX_BYTES = 256 << 20
PARTICIPANT = ("participant_id", "participant", "team_id", "team")
TIME = ("submitted_at", "arrived_at", "timestamp", "time", "date")


def entries_of_board(folder: Path, phase: str | None) -> tuple[list[Values], list[str]]:
    """Every scored entry of a phase, by default the first, and notes on what may yet change."""
    from evalrs.hosting.board.board import Board
    from evalrs.hosting.board.store import entries, teams

    with Board(folder) as board:
        if "HIT_RATE" not in [column.name for column in board.task.columns()]:
            raise InputError(f"The task {board.task.name} has no phase-two rule, so nothing to calibrate.")
        chosen = board.phase(phase or board.config.phases[0].name)
        with board.database.reading() as connection:
            found = entries.with_summaries(connection, phase=chosen.name, status="scored")
            banned = {team["id"] for team in teams.with_addresses(connection) if team["banned"]}
        final = chosen.has_closed(board.now()) and not board.waiting(chosen.name)
    values = [summary.metrics for entry, summary in found if summary and entry.team_id not in banned]
    notes = [] if final else [f"Phase {chosen.name} is open or has entries to score, so this may change."]
    return [entry for entry in values if entry.keys() >= set(LEADERBOARD_TESTS)], notes


def read_baseline(path: Path, board: Path | None) -> Mapping[str, float]:
    """A baseline's result, held to the same data and folds as the board's entries."""
    options = read_config(board).options if board else {}
    values = read_claim(path, options).values
    if missing := [name for name in LEADERBOARD_TESTS if name not in values]:
        raise InputError(f"{path} has no value for {missing[0]}. Use a baseline that has all nine.")
    return values


def apply_anchors(folder: Path, anchors: Anchors) -> Path:
    """Write the anchors into a board's folder, and log that."""
    from evalrs.hosting.board.board import Board
    from evalrs.hosting.board.organizer import Organizer

    with Board(folder) as board:
        named = [{**board.config.options, **phase.options}.get("anchors") for phase in board.config.phases]
        files = {name for name in named if isinstance(name, str) and name != "official"}
        if len(files) != 1:
            raise InputError(
                'The phases must name one file of anchors. Set anchors = "anchors.json" in challenge.toml.'
            )
        path = folder / files.pop()
        write_anchors(path, anchors)
        Organizer(board).note(f"wrote new anchors to {path.name}")
    return path


def describe(run: DryRun) -> str:
    """Return a dry run as text for the terminal."""
    anchors = run.anchors
    weights = [
        [
            weight.test,
            f"{anchors.baseline[weight.test]:.6f}",
            f"{anchors.best[weight.test]:.6f}",
            f"{weight.per_unit:,.2f}",
            f"{weight.against_hit_rate:,.1f}",
            "-" if weight.share is None else f"{weight.share:.1%}",
        ]
        for weight in run.weights
    ]
    probes = [
        [
            probe.name,
            f"{probe.hit_rate:.4f}",
            f"{probe.mean:.4f}",
            f"{probe.score:.2f}",
            probe.place,
            f"{probe.ungated:.2f}",
        ]
        for probe in run.probes
    ]
    correlation = "unknown, with so few" if run.correlation is None else f"{run.correlation:.2f}"
    low, high = run.top_hit_rates
    parts = [
        f"{run.entries} entries, of which {run.passing} pass the gate (hit rate {anchors.gate:g}).",
        aligned(["test", "baseline", "best", "weight of a unit", "x hit rate", "share of spread"], weights),
        f"Rank correlation of score and hit rate, above the gate: {correlation}\n"
        f"The {min(TOP, run.passing)} best scores have hit rates from {low:.4f} to {high:.4f}.",
        aligned(["model", "hit rate", "phase one", "phase two", "place", "with no gate"], probes),
        *(f"WARNING: {warning}" for warning in run.warnings),
    ]
    if run.warnings:
        parts.append(
            'Consider rule = "rounded": it has no anchors, and a lost hit never makes a model fairer.'
        )
    return "\n\n".join(parts)


@dataclass(frozen=True)
class PastEntry:
    """An earlier entry's participant and test values."""

    participant: str
    values: dict[str, float]


def read_entries(
    path: Path,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    options: ReadOptions | None = None,
) -> tuple[list[PastEntry], list[str]]:
    """The entries from `since` and before `until`, and notes on what was left out. Times with no zone are UTC."""
    table = open_table(
        Source.of(path, limit=MAX_BYTES), options=options, known=[*PARTICIPANT, *TIME, *RANGES]
    )
    names = {test: _column(table, test) for test in LEADERBOARD_TESTS}
    who = _column(table, *PARTICIPANT)
    rows = table.read()
    values = {test: to_numbers(rows[name], missing_ok=True) for test, name in names.items()}
    for test, (low, high) in RANGES.items():
        outside = (values[test] < low) | (values[test] > high)
        rows[names[test]].refuse(outside, f", but must lie {span(test)}. Correct it, or delete the row.")
    participants = rows[who].text()
    rows[who].refuse(participants.is_null(), ". Name the participant, or delete the row.")
    wanted = np.ones(len(rows), dtype=bool)
    if since or until:
        times = to_times(rows[_column(table, *TIME)])
        wanted = (times >= _seconds(since, -np.inf)) & (times < _seconds(until, np.inf))
    matrix = np.column_stack(list(values.values()))
    failed = np.isnan(matrix).any(axis=1) & wanted
    notes: list[str] = list(table.notes)
    if failed.any():
        first = rows.place(int(failed.argmax()))
        notes.append(f"Rows that lack a result have no rank: {failed.sum()}, the first at {first}.")
    ids = participants.to_pylist()
    kept = np.flatnonzero(wanted & ~failed)
    return [PastEntry(ids[row], dict(zip(values, matrix[row].tolist(), strict=True))) for row in kept], notes


def _seconds(moment: datetime | None, otherwise: float) -> float:
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp() if moment else otherwise


def _column(table: Table, *spellings: str) -> str:
    for spelling in spellings:
        found = [name for name in table.names if name_key(name) == name_key(spelling)]
        if len(found) > 1:
            raise InputError(f"{table} has both {found[0]!r} and {found[1]!r}. Delete one of the columns.")
        if found:
            return found[0]
    shown = ", ".join(repr(name[:30]) for name in table.names[:15])
    raise InputError(f"{table} has no column {spellings[0].lower()!r}. Add or rename one. It has: {shown}.")


def best_of_each(entries: list[PastEntry], anchors: Anchors) -> list[tuple[str, float]]:
    """Each participant's best phase-two score, best first."""
    best: dict[str, float] = {}
    for entry in entries:
        best[entry.participant] = max(phase_two(entry.values, anchors), best.get(entry.participant, -np.inf))
    return sorted(best.items(), key=lambda pair: (-pair[1], pair[0]))
