"""A comparison for the terminal, Markdown, LaTeX and spreadsheets. Names are users' text, and stay text."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from evalrs.io.markup import latex_figure, latex_text, markdown_text, markdown_warnings
from evalrs.io.wording import count, number, percent, plural, printable, spreadsheet_text, warning_lines
from evalrs.results.differences import Difference
from evalrs.results.pairing import Movers
from evalrs.results.weak_slices import Findings

WIDTH = 80
DECIMALS = 4  # five would not fit
HEADER = ("test", "base", "new", "change", "95% interval", "p", "verdict")


@dataclass(frozen=True)
class Section:
    """One model against the baseline."""

    title: str
    rows: list[tuple[str, ...]]  # a slice's name is indented
    summary: list[str]  # paragraphs


def moved(counts: Movers, k: int, row: str, first_training: bool) -> str:
    return (
        f"{plural(row).title()}, once for each fold{' of the first training' * first_training}: "
        f"{counts.gained:,} gained a hit within {k} picks, "
        f"{counts.lost:,} lost one, {counts.both:,} have one under both and {counts.neither:,} under neither."
    )


def hurt(found: Findings, model: str, most: int = 3) -> str:
    """The groups that `model` hurt, in sentences. It is plain text, with users' words in it."""
    if not found.searched:
        return ""
    if not found.groups:
        return printable(f"No group was clearly hurt in {found.test}, of {found.searched:,} tried.")
    sentences: list[str] = []
    for it in found.groups[:most]:
        assert it.baseline is not None
        if found.is_rate and not it.by_target:
            before, after = percent(it.baseline), percent(max(it.baseline + it.value, 0.0))
            rest = f"{100 * it.rest:+.1f} points"
        else:
            before, after = (
                number(value, DECIMALS) for value in (it.baseline, round(it.baseline + it.value, 12))
            )
            rest = number(it.rest, DECIMALS, signed=True)
        sentences.append(
            f"{'It also' if sentences else model} hurt {it.group} ({count(it.users, found.unit)}): "
            f"{found.test}{' by target' * it.by_target} {'fell' if it.value < 0 else 'rose'} "
            f"from {before} to {after}, against {rest} for the rest."
        )
    if more := len(found.groups[most:]):
        sentences.append(f"It hurt {count(more, 'more group')}, which may overlap with these.")
    return printable(" ".join(sentences))


def section(
    baseline: str,
    model: str,
    rows: Sequence[Difference],
    summary: Sequence[str],
    all_slices: bool,
    sliced: str | None,
) -> Section:
    """`sliced` is the test with a value for each query whose slices were asked for."""
    own, (legend, *more) = [row for row in rows if row.model == model], summary
    shown = [
        row for row in own if all_slices or row.slice is None or row.verdict not in ("unclear", "untested")
    ]
    if any(row.slice is not None and row.test != sliced for row in shown):
        legend += f" A slice's row shows its hit rate{f'; under {sliced}, that test' * bool(sliced)}."
    if hidden := len(own) - len(shown):
        legend += f" Not shown: {hidden} slice(s) with no clear change."
    return Section(
        printable(f"{model} (new) against {baseline} (base)"),
        [_cells(row) for row in shown],
        [printable(it).strip() for it in (legend, *more) if it],
    )


def terminal(sections: Sequence[Section], notes: Sequence[str], warnings: Sequence[str]) -> str:
    lines = warning_lines(warnings, WIDTH)
    for part in sections:
        rows = [HEADER, *part.rows]
        widths = [max(len(row[column]) for row in rows) for column in range(1, len(HEADER))]
        room = min(max(len(row[0]) for row in rows), max(WIDTH - sum(widths) - len(widths), 8))
        lines += textwrap.wrap(part.title, WIDTH)
        for name, *cells in rows:
            if len(name) > room:
                lines.append(name)
            figures = [cell.rjust(width) for cell, width in zip(cells[:-1], widths, strict=False)]
            lines.append(" ".join([(name if len(name) <= room else "").ljust(room), *figures, cells[-1]]))
        lines += [*(textwrap.fill(it, WIDTH) for it in part.summary), ""]
    return "\n".join(
        lines + [textwrap.fill(f"- {printable(note)}", WIDTH, subsequent_indent="  ") for note in notes]
    )


def markdown(sections: Sequence[Section], notes: Sequence[str], warnings: Sequence[str]) -> str:
    lines = markdown_warnings(warnings)
    for part in sections:
        lines += [
            f"### {markdown_text(part.title)}",
            "",
            f"| {' | '.join(HEADER)} |",
            f"|---|{'--:|' * 5}---|",
        ]
        for name, *cells in part.rows:
            lines.append(
                f"| {'&emsp;' * name.startswith(' ')}{markdown_text(name.strip())} | {' | '.join(cells)} |"
            )
        lines += ["", *(f"{markdown_text(it)}\n" for it in part.summary)]
    return "\n".join(lines + [f"- {markdown_text(note)}" for note in notes]) + "\n"


def latex(sections: Sequence[Section], notes: Sequence[str], warnings: Sequence[str]) -> str:
    lines = []
    for part in sections:
        caption = latex_text(" ".join([f"{part.title}.", *warnings, *part.summary, *notes]))
        lines += [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}", r"\begin{tabular}{lrrrrrl}"]
        lines += [r"\toprule", " & ".join(map(latex_text, HEADER)) + r" \\", r"\midrule"]
        for name, *figures, verdict in part.rows:
            first = r"\quad " * name.startswith(" ") + latex_text(name.strip())
            lines.append(" & ".join([first, *map(latex_figure, figures), verdict]) + r" \\")
        lines += [r"\bottomrule", r"\end{tabular}", r"\end{table}", ""]
    return "\n".join(lines)


def csv(table: pd.DataFrame) -> str:
    def safe(cell: object) -> object:
        return spreadsheet_text(printable(cell)) if isinstance(cell, str) else cell

    texts = {name: column.map(safe) for name, column in table.items() if column.dtype.kind not in "iufb"}
    return table.assign(**texts).to_csv(index=False, lineterminator="\n")


def _cells(row: Difference) -> tuple[str, ...]:
    return (
        printable(row.test).strip() if row.slice is None else printable(f"  {row.slice}"),
        number(row.baseline, DECIMALS),
        number(row.value, DECIMALS),
        number(row.difference, DECIMALS, signed=True),
        "-"
        if row.low is None
        else ",".join(number(end, DECIMALS, signed=True) for end in (row.low, row.high)),
        "-" if row.p_adjusted is None else f"{row.p_adjusted:.3f}",
        row.verdict,
    )
