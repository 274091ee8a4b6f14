"""`evalrs report`: saved results as one HTML page."""

from pathlib import Path
from typing import Annotated

import typer

from evalrs.reports.page import write_report_of_files

app = typer.Typer(add_completion=False)


@app.command()
def report(
    results: Annotated[
        list[Path], typer.Argument(help="Saved results. Later ones are compared with the first.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The page to write.")] = Path("report.html"),
) -> None:
    """Write one self-contained HTML report of saved results."""
    print(f"Wrote {write_report_of_files(results, output)}")
