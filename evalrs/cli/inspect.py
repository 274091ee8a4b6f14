"""`evalrs inspect`: how a data set is read and split."""

import json
from pathlib import Path
from typing import Annotated

import typer

from evalrs.cli.reading import DataFlag, ReadingFlags, SeedFlag, SplitFlag, with_reading_flags
from evalrs.errors import InputError
from evalrs.ingest.description import write_description
from evalrs.io.files import check_output
from evalrs.io.wording import say, say_warnings
from evalrs.notes import warnings_among
from evalrs.runs.inspection import Inspection
from evalrs.seeds import resolve_seed
from evalrs.splits.registry import parse_split

app = typer.Typer(add_completion=False)


@app.command()
@with_reading_flags
def inspect(
    data: DataFlag = None,
    split: SplitFlag = None,
    seed: SeedFlag = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the counts, roles and split as JSON.")
    ] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save the decisions as a .toml file, for --data.")
    ] = None,
    *,
    reading: ReadingFlags,
) -> None:
    """Show each column with its role, the counts, the time span and the split. Nothing is trained."""
    if output is not None:
        if output.suffix.lower() != ".toml":
            raise InputError(f"{output} would not be read as a description. Name a file such as data.toml.")
        check_output(output, inputs=[data, *reading.files])
    named = parse_split(split) if split else None
    seed = resolve_seed(seed)
    dataset = reading.open(data, seed)
    inspection = Inspection.of(dataset, named, seed)
    if as_json:
        say_warnings(warnings_among(inspection.notes))
        print(json.dumps(inspection.to_dict(), indent=2))
    else:
        print(inspection.to_text())
    if output is not None:
        write_description(dataset, output)
        say(
            f"Saved {output}. It does not hold the split, so pass --split with it."
            if split
            else f"Saved {output}"
        )
