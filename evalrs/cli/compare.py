"""`evalrs compare`: paired differences between saved results."""

from pathlib import Path
from typing import Annotated

import typer

from evalrs.io.files import check_output, write_atomic
from evalrs.io.text_table import Format, to_csv
from evalrs.io.wording import say_warnings
from evalrs.results.comparison import compare

app = typer.Typer(add_completion=False)


@app.command()
def command(
    results: Annotated[
        list[Path],
        typer.Argument(
            help="The baseline, then the others: saved results, or experiments as FOLDER or FOLDER:MODEL."
        ),
    ],
    form: Annotated[Format, typer.Option("--format", help="What to print.")] = Format.text,
    all_slices: Annotated[
        bool, typer.Option("--all-slices", help="Also those with no clear change.")
    ] = False,
    users: Annotated[
        Path | None, typer.Option(help="Write who gained and lost a hit, or in --test, as CSV.")
    ] = None,
    test: Annotated[
        str | None, typer.Option(help="Slice this test too, and search it for who was hurt.")
    ] = None,
    by: Annotated[
        list[str] | None, typer.Option(help="A column to slice --test by. Repeat for more.")
    ] = None,
    unpaired: Annotated[bool, typer.Option("--unpaired", help="They are of different test periods.")] = False,
) -> None:
    """Compare saved results or experiments, user by user. Unless --unpaired, they must share data, split and seed."""
    comparison = compare(*results, paired=not unpaired, test=test, by=by or ())
    if users:
        check_output(users, inputs=results)
        write_atomic(users, to_csv(comparison.users()))
    if form is Format.csv:
        say_warnings(comparison.warnings)
    options = {} if form is Format.csv else {"all_slices": all_slices}
    print(getattr(comparison, f"to_{form.value}")(**options).rstrip("\n"))
