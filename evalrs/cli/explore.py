"""`evalrs explore`: randomise saved lists, so that their log can judge other policies."""

from pathlib import Path
from typing import Annotated

import typer

from evalrs.errors import InputError
from evalrs.io.files import check_output
from evalrs.io.settings import key_values
from evalrs.io.table import ReadOptions
from evalrs.io.wording import count, say, say_warnings
from evalrs.notes import infos_among, warnings_among
from evalrs.runs import exploring
from evalrs.seeds import given_seed, secret_seed

app = typer.Typer(add_completion=False)


@app.command()
def explore(
    lists: Annotated[
        Path, typer.Argument(help="The lists that you serve, in any form that evalrs score reads.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The rows to serve: .parquet or .csv.")],
    epsilon: Annotated[float, typer.Option(help="The share of the lists to shuffle.")] = 0.05,
    positions: Annotated[
        int | None, typer.Option(min=1, help="How many items are shown. The rest of a list is only explored.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="Fixes the draw. Else EVALRS_SEED, else a new one.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=NAME", help="The user, impression, item, rank or score column. Repeatable."
        ),
    ] = None,
    separator: Annotated[str | None, typer.Option(help="Between fields, if the file leaves it open.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Of the text, if the file leaves it open.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark, if the file leaves it open.")] = None,
) -> None:
    """Shuffle a few of your lists, and write each row with its exact propensity, for evalrs estimate."""
    if output.suffix.lower() not in exploring.FORMATS:
        raise InputError(f"{output} must end in {' or '.join(exploring.FORMATS)}. Name another file.")
    check_output(output, inputs=[lists])
    # Under one fixed seed, the same users would get the shuffled lists every day.
    seed = given_seed(seed)
    seed = secret_seed() if seed is None else seed
    explored = exploring.explore(
        lists,
        epsilon,
        seed,
        positions=positions,
        columns=key_values(column or [], flag="--column"),
        options=ReadOptions(separator=separator, encoding=encoding, decimal=decimal),
    )
    explored.save(output)
    say_warnings(warnings_among(explored.notes))
    say(f"read: {explored.reading}")
    for note in infos_among(explored.notes):
        say(f"note: {note}")
    print(
        f"Wrote {output}: {count(explored.lists, 'list')}, of which {explored.changed:,} changed (seed {seed})."
    )
    print("Serve the rows as they are. Log each with its reward and both propensities, for evalrs estimate.")
