"""`evalrs tests`: the catalogue."""

import typer

from evalrs.suites.listing import catalogue_text

app = typer.Typer(add_completion=False)


@app.command()
def tests() -> None:
    """List the tests that can be asked for by name."""
    print(catalogue_text())
