"""`evalrs compare`: paired differences between saved results."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from evalrs.analysis.compare import compare
from evalrs.analysis.comparison_text import csv
from evalrs.cli.outputs import refuse_overwriting
from evalrs.files import write_atomic

app = typer.Typer(add_completion=False)


class Format(str, Enum):
    text = "text"
    markdown = "markdown"
    csv = "csv"
    latex = "latex"


@app.command()
def command(
    results: Annotated[list[Path], typer.Argument(help="Saved results: the baseline, then the others.")],
    form: Annotated[Format, typer.Option("--format", help="What to print.")] = Format.text,
    all_slices: Annotated[
        bool, typer.Option("--all-slices", help="Also those with no clear change.")
    ] = False,
    users: Annotated[Path | None, typer.Option(help="Write who gained and lost a hit, as CSV.")] = None,
) -> None:
    """Compare saved results, user by user. They must share their data, split and seed."""
    comparison = compare(*results)
    if users:
        refuse_overwriting(users, results)
        write_atomic(users, csv(comparison.users()))
    options = {} if form is Format.csv else {"all_slices": all_slices}
    print(getattr(comparison, f"to_{form.value}")(**options).rstrip("\n"))
