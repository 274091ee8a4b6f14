"""A result as text for the terminal."""

import io
import shutil

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from evalrs.results.record import Record
from evalrs.results.remarks import remarks, score_remarks


def printable(text: str) -> Text:
    """A user's text, with no markup and no control characters."""
    return Text("".join(character if character.isprintable() else " " for character in text))


def render(*parts: RenderableType) -> str:
    output = io.StringIO()
    width = max(80, shutil.get_terminal_size((110, 24)).columns)
    console = Console(file=output, width=width, color_system=None, force_jupyter=False)
    for part in parts:
        console.print(part, soft_wrap=isinstance(part, Text))
    return "\n".join(line.rstrip() for line in output.getvalue().splitlines())


def result_text(record: Record) -> str:
    users = sum(fold.test_users for fold in record.folds)
    title = f"{record.model} on {record.data.name}: {len(record.folds)} fold(s), {users:,} test users, seed {record.seed}"
    table = Table(box=box.ASCII2, show_edge=False)
    table.add_column("test")
    table.add_column("value", justify="right")
    table.add_column("")
    values = record.values
    for name in record.tests:
        if name in values:
            table.add_row(printable(name), "-" if values[name] is None else f"{values[name]:.5f}")
        elif name != "stats":
            table.add_row(printable(name), "-", "failed" if name in record.failed else "skipped")
    table.add_section()
    beside = score_remarks(record)
    table.add_row("phase-one score", f"{record.phase_one_score:.5f}", beside["phase_one"])
    table.add_row("phase-two score", f"{record.phase_two_score:.5f}", beside["phase_two"])
    return render(printable(title), table, *(printable(f"- {line}") for line in remarks(record)))
