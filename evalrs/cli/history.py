"""`evalrs history`: each test over time."""

from pathlib import Path
from typing import Annotated

import typer

from evalrs.io.text_table import to_csv
from evalrs.io.wording import say, say_warnings
from evalrs.results.time_series import history

app = typer.Typer(add_completion=False)


@app.command()
def command(
    folder: Annotated[Path, typer.Argument(help="Saved results, here and in the folders below.")],
    test: Annotated[list[str] | None, typer.Option(help="Show only this test or score. Repeat it.")] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print a row for each test of each file.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write a page with a chart for each test.")
    ] = None,
) -> None:
    """Show each test of each model over time, with its 95% interval."""
    found = history(folder, test or ())
    if as_csv:
        say_warnings(found.warnings)
        print(to_csv(found.table).rstrip("\n"))
    elif not output:
        print(found)
    for note in found.notes if as_csv else ():
        say(note)
    if output:
        from evalrs.reports.page import write_history  # only a page needs the templates

        say(f"Wrote {write_history(found, folder, output)}")
