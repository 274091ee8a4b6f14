"""`evalrs history`: each test over time."""

from pathlib import Path
from typing import Annotated

import typer

from evalrs.io.wording import say, say_warnings
from evalrs.results.comparison_text import csv
from evalrs.results.history import history

app = typer.Typer(add_completion=False)


@app.command()
def command(
    folder: Annotated[Path, typer.Argument(help="Saved results, here and in the folders below.")],
    test: Annotated[list[str] | None, typer.Option(help="Show only this test or score. Repeat it.")] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print a row for each test of each file.")] = False,
) -> None:
    """Show each test of each model over time, with its 95% interval."""
    found = history(folder, test or ())
    if as_csv:
        say_warnings(found.warnings)
    print(csv(found.table).rstrip("\n") if as_csv else found)
    for note in found.notes if as_csv else ():
        say(note)
