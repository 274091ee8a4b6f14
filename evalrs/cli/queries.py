"""`evalrs queries`: a fold as files, for a model in another language."""

from pathlib import Path
from typing import Annotated

import typer

from evalrs.cli.reading import DataFlag, ReadingFlags, SeedFlag, SplitFlag, with_reading_flags
from evalrs.errors import InputError
from evalrs.io.files import check_output
from evalrs.runs.fold_files import FORMS, export_fold, told_fold
from evalrs.seeds import resolve_seed
from evalrs.splits.registry import parse_split

app = typer.Typer(add_completion=False)


@app.command()
@with_reading_flags
def queries(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")],
    data: DataFlag = None,
    split: SplitFlag = None,
    fold: Annotated[int, typer.Option(min=1, help="Which fold, counted from 1.")] = 1,
    seed: SeedFlag = None,
    form: Annotated[str, typer.Option("--format", help=" or ".join(FORMS))] = FORMS[0],
    keep: Annotated[
        list[str] | None, typer.Option(help="A column for the truth to have, as Revenue needs. Repeatable.")
    ] = None,
    *,
    reading: ReadingFlags,
) -> None:
    """Write a fold's train rows, queries and truth, for a model that runs elsewhere."""
    if form not in FORMS:
        raise InputError(f"--format is {form!r}. Give {' or '.join(FORMS)}.")
    # In one file, a longer prefix shows a shorter one's target.
    named = parse_split(split, prefixes="random") if split else None
    seed = resolve_seed(seed)
    check_output(output / f"queries.{form}")
    chosen, made = told_fold(reading.open(data, seed), named, fold - 1, seed)
    print(export_fold(chosen, made, output, form, inputs=[data, *reading.files], keep=keep or ()))
