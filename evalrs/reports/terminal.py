"""A result as text for the terminal."""

import io
import re
import shutil
import textwrap
from collections.abc import Iterator

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from evalrs.io.wording import count, number, percent, printable, warning_lines
from evalrs.notes import infos_among, warnings_among
from evalrs.reports.subjects import slicing_title
from evalrs.results.intervals import shown_estimates
from evalrs.results.remarks import remarks
from evalrs.results.result import Result, ranked_among, shown
from evalrs.results.scores import CHANCE, NOT_BY_USER, Estimate, Estimates
from evalrs.results.words import tested

_FIGURES_WIDTH = 52  # of the four columns after a test's name


def render(*parts: RenderableType) -> str:
    output = io.StringIO()
    console = Console(file=output, width=_width(), color_system=None, force_jupyter=False)
    for part in parts:
        console.print(part, soft_wrap=isinstance(part, Text))
    return "\n".join(line.rstrip() for line in output.getvalue().splitlines())


def result_text(record: Result) -> str:
    seed = f", seed {record.seed}" * (record.seed is not None)
    title = f"{record.model} on {record.data.name}: {len(record.folds)} fold(s), {tested(record)}{seed}"
    title = ", ".join(filter(None, (title, ranked_among(record))))
    estimates = shown_estimates(record)
    width = 4 if any(test.chance is not None for test in estimates.tests.values()) else 2
    table = Table(box=box.ASCII2, show_edge=False, pad_edge=False)
    table.add_column("test", overflow="fold")
    for heading in ("value", "95% interval", "by chance", "p")[:width]:
        table.add_column(heading, justify="right", no_wrap=True)
    for names in (shown(record, record.tests), estimates.scores):
        table.add_section()
        for name in names:
            absent = ["failed" if name in record.failed else "skipped"]
            cells = _cells(estimates.both[name])[:width] if name in estimates.both else absent
            long = width == 4 and len(name) > _width() - _FIGURES_WIDTH  # better there than within a word
            table.add_row(Text(printable(name).replace("(", "\n  (", long)), *cells)
    notes = remarks(record)
    above = map(Text, warning_lines(warnings_among(notes), _width()))
    lines = [*_worst_slices(record, estimates), *infos_among(notes), *_estimate_remarks(estimates)]
    return render(_wrapped(title), *above, table, *(_wrapped(f"- {line}") for line in lines))


def _cells(estimate: Estimate) -> list[str]:
    return [
        number(estimate.value),
        "" if estimate.low is None else f"{number(estimate.low)} to {number(estimate.high):>8}",
        "" if estimate.chance is None else number(estimate.chance),
        "" if estimate.p_value is None else f"{estimate.p_value:.3f}",
    ]


def _worst_slices(record: Result, estimates: Estimates) -> Iterator[str]:
    """The table gives the lowest hit rate. This says whose it is."""
    for name, found in estimates.tests.items():
        if len(found.slices) > 1 and getattr(record.measures(name)[0], "summary", "") == "worst":
            low, high = (pick(found.slices, key=lambda part: part.hit_rate) for pick in (min, max))
            ends = [
                f"{percent(it.hit_rate)} for {it.name} ({count(it.users, estimates.unit)})"
                for it in (low, high)
            ]
            lowest = " Q1 is the lowest quantile." * (re.fullmatch(r"Q\d+", low.name) is not None)
            if low is not high:
                yield f"By {slicing_title(name, record.tests[name])}, hit rates run from {' to '.join(ends)}.{lowest}"


def _estimate_remarks(estimates: Estimates) -> list[str]:
    """Tests and scores that share a note share a line."""
    names_by_note: dict[str, list[str]] = {}
    for name, estimate in estimates.both.items():
        for note in filter(None, estimate.note.split("; ")):
            if note != "no value" and (estimates.resamples or note != NOT_BY_USER):
                names_by_note.setdefault(note, []).append(name)
    lines = [f"{', '.join(names)}: {note}." for note, names in names_by_note.items()]
    if any(test.chance is not None for test in estimates.tests.values()):
        lines.append(CHANCE)
    return [*lines, estimates.covers] if estimates.resamples else lines


def _wrapped(text: str) -> Text:
    lines = textwrap.wrap(printable(text), _width(), subsequent_indent="  ", break_on_hyphens=False)
    return Text("\n".join(lines))


def _width() -> int:
    return max(80, shutil.get_terminal_size((80, 24)).columns)
