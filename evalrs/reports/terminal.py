"""A result as text for the terminal."""

import io
import shutil
import textwrap

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from evalrs.analysis.estimates import CHANCE, COVERS, NOT_BY_USER, SCORE_TITLES, Estimate, Estimates
from evalrs.analysis.intervals import estimates_of
from evalrs.results.record import Record
from evalrs.results.remarks import remarks, score_remarks


def printable(text: str) -> Text:
    """A user's text, with no markup and no control characters."""
    return Text("".join(character if character.isprintable() else " " for character in text))


def render(*parts: RenderableType) -> str:
    output = io.StringIO()
    console = Console(file=output, width=_width(), color_system=None, force_jupyter=False)
    for part in parts:
        console.print(part, soft_wrap=isinstance(part, Text))
    return "\n".join(line.rstrip() for line in output.getvalue().splitlines())


def result_text(record: Record) -> str:
    users = sum(fold.test_users for fold in record.folds)
    title = f"{record.model} on {record.data.name}: {len(record.folds)} fold(s), {users:,} test cases, seed {record.seed}"
    estimates = estimates_of(record)
    table = Table(box=box.ASCII2, show_edge=False, pad_edge=False)
    table.add_column("test", overflow="fold")
    for heading in ("value", "95% interval", "by chance", "p"):
        table.add_column(heading, justify="right", no_wrap=True)
    for name in record.tests:
        if name in estimates.tests:
            table.add_row(printable(name), *_cells(estimates.tests[name]))
        elif name != "stats":
            table.add_row(printable(name), "failed" if name in record.failed else "skipped")
    table.add_section()
    for key, score in estimates.scores.items():
        table.add_row(SCORE_TITLES[key], *_cells(score))
    lines = [*remarks(record), *_estimate_remarks(record, estimates)]
    return render(_wrapped(title), table, *(_wrapped(f"- {line}") for line in lines))


def _cells(estimate: Estimate) -> list[str]:
    return [
        "-" if estimate.value is None else _figure(estimate.value),
        "" if estimate.low is None else f"{_figure(estimate.low)} to {_figure(estimate.high):>8}",
        _figure(estimate.chance),
        "" if estimate.p_value is None else f"{estimate.p_value:.3f}",
    ]


def _figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.5f}" if abs(value) < 10 else f"{value:.2f}" if abs(value) < 1e5 else f"{value:.2e}"


def _estimate_remarks(record: Record, estimates: Estimates) -> list[str]:
    """Tests and scores that share a note share a line."""
    names_by_note: dict[str, list[str]] = {}
    beside = score_remarks(record)
    for key, estimate in (*estimates.tests.items(), *estimates.scores.items()):
        notes = f"{estimate.note}; {beside.get(key, '')}".split("; ")
        for note in dict.fromkeys(filter(None, notes)):
            if note != "no value" and (estimates.resamples or note != NOT_BY_USER):
                names_by_note.setdefault(note, []).append(SCORE_TITLES.get(key, key))
    lines = [f"{', '.join(names)}: {note}." for note, names in names_by_note.items()]
    if any(test.chance is not None for test in estimates.tests.values()):
        lines.append(CHANCE)
    return [*lines, COVERS] if estimates.resamples else lines


def _wrapped(text: str) -> Text:
    lines = textwrap.wrap(printable(text).plain, _width(), subsequent_indent="  ", break_on_hyphens=False)
    return Text("\n".join(lines))


def _width() -> int:
    return max(80, shutil.get_terminal_size((80, 24)).columns)
