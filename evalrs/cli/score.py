"""`evalrs score`: saved lists against a truth file."""

import json
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

from evalrs.errors import InputError
from evalrs.executors.choice import choose_executor
from evalrs.sandbox.limits import printable
from evalrs.scorer import api

app = typer.Typer(add_completion=False)


@app.command()
def score(
    truth: Annotated[Path, typer.Option(help="The held-out items: a table, TREC qrels, or a folder.")],
    predictions: Annotated[Path, typer.Option(help="The lists: a table, a TREC run, or a folder of files.")],
    metric: Annotated[
        list[str] | None,
        typer.Option(
            help="HR, MRR, P, R, AP, AP_capped or nDCG, as in nDCG@10. Repeatable.",
            show_default=", ".join(api.DEFAULT_METRICS),
        ),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print each metric's value, low and high as JSON.")
    ] = False,
    intervals: Annotated[bool, typer.Option(help="Give 95% intervals.")] = True,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=NAME", help="The user, item, rank, score or relevance column. Repeatable."
        ),
    ] = None,
    separator: Annotated[str | None, typer.Option(help="Between fields, if the files leave it open.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Of the text, if the files leave it open.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark, if the files leave it open.")] = None,
    executor: Annotated[str | None, typer.Option(help="serial, processes, ray or ray:HOST:PORT.")] = None,
    workers: Annotated[int | None, typer.Option(help="How many files to score at once.")] = None,
    cpus_per_task: Annotated[int | None, typer.Option(help="CPUs to reserve for each file.")] = None,
    memory_per_task: Annotated[
        str | None, typer.Option(help="Memory to reserve for each, as in 2GB.")
    ] = None,
) -> None:
    """Score saved lists against a truth file. Notes go to standard error."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", api.ScoreWarning)  # each is among the notes
        scores = api.score(
            truth,
            predictions,
            metric or api.DEFAULT_METRICS,
            intervals=intervals,
            executor=choose_executor(executor, workers=workers, cpus=cpus_per_task, memory=memory_per_task),
            columns=_columns(column or []),
            separator=separator,
            encoding=encoding,
            decimal=decimal,
        )
    print(json.dumps(scores.to_dict(), indent=2) if as_json else scores.to_text())
    for note in scores.notes:
        print(printable(f"note: {note}"), file=sys.stderr)


def _columns(pairs: list[str]) -> dict[str, str]:
    if odd := [pair for pair in pairs if "=" not in pair]:
        raise InputError(f"--column is {odd[0]!r}. Give a role and a name, as in --column user=customer.")
    return {role: name for role, _, name in (pair.partition("=") for pair in pairs)}
