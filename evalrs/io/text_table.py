"""A table of text, and its writers for the terminal, Markdown, LaTeX and CSV. Users' text stays text in each."""

import re
import shutil
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import groupby
from typing import TYPE_CHECKING

from rich.cells import cell_len

from evalrs.io.markup import latex_figure, latex_text, markdown_text
from evalrs.io.wording import printable, spreadsheet_text

if TYPE_CHECKING:
    import pandas as pd

TEXT_WIDTH = 80  # of sentences
DECIMALS = 4
BEST = "best"
CLOSE = "close"

_TABLE_WIDTH = 100  # where there is no terminal. A wider table is cut into blocks.
_NAME_WIDTH = 32  # a longer name gets a line of its own


class Format(str, Enum):
    """What a command's `--format` takes."""

    text = "text"
    markdown = "markdown"
    csv = "csv"
    latex = "latex"


@dataclass(frozen=True)
class Cell:
    """A `figure`, perhaps with an interval and a mark; or else words."""

    text: str
    figure: bool = True
    interval: tuple[str, str] | None = None
    mark: str = ""  # BEST, or CLOSE for what is not significantly worse than the best


@dataclass(frozen=True)
class Column:
    """A column of a text table."""

    heading: str
    cells: Sequence[Cell]
    group: str = ""  # a heading over several columns, in LaTeX


@dataclass(frozen=True)
class TextTable:
    """A table of text cells. `names` are the first column. One that starts with a space belongs to the row above, and
    is indented.
    """

    title: str
    heading: str
    names: Sequence[str]
    columns: Sequence[Column]
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()  # they stand above the numbers

    def notes_with_key(self, best: str, close: str) -> list[str]:
        marks = {cell.mark for column in self.columns for cell in column.cells}
        key = {BEST: f"{best} is the best value.", CLOSE: f"{close} is not significantly worse."}
        used = " ".join(text for mark, text in key.items() if mark in marks)
        return [used, *self.notes] if used else list(self.notes)


def words(text: str) -> Cell:
    return Cell(text, figure=False)


def to_terminal(tables: Sequence[TextTable], notes: Sequence[str] = ()) -> str:
    """Format tables for the terminal. `notes` are about all the tables."""
    parts = []
    for table in tables:
        lines = [wrapped(table.title)] if table.title else []
        lines += [wrapped(f"Warning: {warning}") for warning in table.warnings]
        lines.append("\n\n".join(_terminal_blocks(table)))
        lines += [wrapped(f"- {note}") for note in table.notes_with_key("*", "~")]
        parts.append("\n".join(lines))
    if notes:
        parts.append("\n".join(wrapped(f"- {note}") for note in notes))
    return "\n\n".join(parts)


def wrapped(text: str) -> str:
    return textwrap.fill(
        printable(text), TEXT_WIDTH, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False
    )


def _terminal_blocks(table: TextTable) -> list[str]:
    names = [printable(name) for name in (table.heading, *table.names)]
    room = max(cell_len(name) for name in names if cell_len(name) <= _NAME_WIDTH)
    width = shutil.get_terminal_size((_TABLE_WIDTH, 0)).columns
    blocks: list[list[list[str]]] = [[]]
    left = width - room
    for texts in map(_aligned, table.columns):
        size = cell_len(texts[0]) + 2
        if size > left and blocks[-1]:
            blocks.append([])
            left = width - room
        blocks[-1].append(texts)
        left -= size
    return [_terminal_block(names, room, block) for block in blocks]


def _terminal_block(names: list[str], room: int, columns: list[list[str]]) -> str:
    lines = []
    for place, name in enumerate(names):
        if cell_len(name) > room:
            lines.append(name)
            name = ""
        line = "  ".join([name + " " * (room - cell_len(name)), *(texts[place] for texts in columns)])
        lines.append(line.rstrip())
        if not place:
            lines.append("-" * cell_len(line))
    return "\n".join(lines)


def _aligned(column: Column) -> list[str]:
    """Return the heading and the cells, all of one width, with the figures under each other."""
    size = max((len(cell.text) for cell in column.cells if cell.figure), default=0)
    has_marks = any(cell.mark for cell in column.cells)
    texts = [printable(column.heading)]
    for cell in column.cells:
        text = cell.text.rjust(size) if cell.figure else printable(cell.text)
        if has_marks:
            text += {BEST: "*", CLOSE: "~"}.get(cell.mark, " ")
        if cell.interval:
            interval = f"[{', '.join(cell.interval)}]"
            text = f"{text} {interval}" if cell.text else interval
        texts.append(text)
    width = max(map(cell_len, texts))
    return [text + " " * (width - cell_len(text)) for text in texts]


def to_markdown(tables: Sequence[TextTable], notes: Sequence[str] = ()) -> str:
    lines = []
    for table in tables:
        lines += [f"### {markdown_text(table.title)}", ""]
        lines += [f"**Warning:** {markdown_text(warning)}\n" for warning in table.warnings]
        headings = [table.heading, *(column.heading for column in table.columns)]
        sides = ["--:" if any(cell.figure for cell in column.cells) else "---" for column in table.columns]
        lines += [f"| {' | '.join(map(markdown_text, headings))} |", f"|{'|'.join(['---', *sides])}|"]
        for row, name in enumerate(table.names):
            indent = "&emsp;" if name.startswith(" ") else ""
            cells = [_markdown_cell(column.cells[row]) for column in table.columns]
            lines.append(f"| {' | '.join([indent + markdown_text(name.strip()), *cells])} |")
        lines += ["", *(f"- {markdown_text(note)}" for note in table.notes_with_key("Bold", "†")), ""]
    return "\n".join([*lines, *(f"{markdown_text(note)}\n" for note in notes)])


def _markdown_cell(cell: Cell) -> str:
    text = cell.text if cell.figure else markdown_text(cell.text)
    text = {BEST: f"**{text}**", CLOSE: f"{text}†"}.get(cell.mark, text)
    return f"{text} ({', '.join(cell.interval)})".strip() if cell.interval else text


def to_latex(tables: Sequence[TextTable], notes: Sequence[str] = ()) -> str:
    """Format tables as LaTeX. It needs the booktabs package. With graphicx, a table that is too wide is scaled to fit."""
    lines = []
    for table in tables:
        caption = latex_text(" ".join([f"{table.title}.", *table.warnings]))
        below = [*table.notes_with_key("Bold", "†"), *(notes if table is tables[-1] else ())]
        lines += [
            r"\begin{table}",
            r"\centering\small",
            rf"\caption{{{caption}}}",
            r"\sbox0{%",
            *_tabular(table),
            "}%",
            r"\ifdefined\resizebox\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi\usebox0",
            r"\par\medskip\raggedright\footnotesize " + latex_text(" ".join(below)).replace("†", r"\dag{}"),
            r"\end{table}",
            "",
        ]
    return "\n".join(lines)


def _tabular(table: TextTable) -> list[str]:
    """Return the lines of a table's LaTeX tabular."""

    def row(cells: Sequence[str]) -> str:
        return " & ".join(cells) + r" \\"

    lines = [rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}", r"\toprule"]
    if any(column.group for column in table.columns):
        titles = [""]
        rules = []
        first = 2
        for group, columns in groupby(table.columns, lambda column: column.group):
            size = len(list(columns))
            titles.append(rf"\multicolumn{{{size}}}{{c}}{{{latex_text(group)}}}")
            rules.append(rf"\cmidrule(lr){{{first}-{first + size - 1}}}")
            first += size
        lines += [row(titles), " ".join(rules)]
    headings = [table.heading, *(column.heading for column in table.columns)]
    lines += [row(list(map(latex_text, headings))), r"\midrule"]
    for place, name in enumerate(table.names):
        indent = r"\quad " if name.startswith(" ") else ""
        lines.append(
            row(
                [
                    indent + latex_text(name.strip()),
                    *(_latex_cell(column.cells[place]) for column in table.columns),
                ]
            )
        )
    return [*lines, r"\bottomrule", r"\end{tabular}%"]


def _latex_cell(cell: Cell) -> str:
    if not cell.figure:
        return latex_text(cell.text)
    text = latex_figure(cell.text) if cell.text else ""
    if cell.mark == BEST:
        text = rf"\textbf{{\boldmath{text}}}" if re.search("[-e]", cell.text) else rf"\textbf{{{cell.text}}}"
    elif cell.mark == CLOSE:
        text += r"\textsuperscript{\dag}"
    if cell.interval:
        text += rf" {{\scriptsize {latex_figure('[' + ', '.join(cell.interval) + ']')}}}"
    return text.strip()


def to_csv(rows: "pd.DataFrame") -> str:
    """Write the figures behind a table in full, with no text that a spreadsheet would run as a formula."""

    def safe(cell: object) -> object:
        return spreadsheet_text(printable(cell)) if isinstance(cell, str) else cell

    texts = {name: column.map(safe) for name, column in rows.items() if column.dtype.kind not in "iufb"}
    return rows.assign(**texts).to_csv(index=False, lineterminator="\n")
