"""`evalrs score`: saved lists against a truth file."""

import json
import warnings
from pathlib import Path
from typing import Annotated

import typer

from evalrs.executors.selection import choose_executor
from evalrs.io.files import check_output
from evalrs.io.settings import key_values
from evalrs.io.wording import say, say_warnings, show
from evalrs.notes import infos_among, warnings_among
from evalrs.runs import scoring

app = typer.Typer(add_completion=False)


@app.command()
def score(
    truth: Annotated[Path, typer.Option(help="The held-out items: a table, TREC qrels, or a folder.")],
    predictions: Annotated[Path, typer.Option(help="The lists: a table, a TREC run, or a folder of files.")],
    metric: Annotated[
        list[str] | None,
        typer.Option(
            "--metric",
            "--test",
            help="Such as nDCG@10, or any test that needs no model. Repeatable.",
            show_default=", ".join(scoring.DEFAULT_METRICS),
        ),
    ] = None,
    suite: Annotated[str | None, typer.Option(help="A suite's tests, as for evalrs evaluate.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Also save a result, for compare, check and report.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="What the result calls the model.")] = None,
    queries: Annotated[
        Path | None, typer.Option(help="What `evalrs queries` wrote, for tests such as RepeatRecall@10.")
    ] = None,
    train: Annotated[Path | None, typer.Option(help="The train rows, for tests such as Novelty@10.")] = None,
    users: Annotated[Path | None, typer.Option(help="The user table.")] = None,
    items: Annotated[Path | None, typer.Option(help="The item table.")] = None,
    vectors: Annotated[Path | None, typer.Option(help="Item vectors.")] = None,
    without_targets: Annotated[
        str | None,
        typer.Option(
            help="For a user with no relevant item: skip, as evaluate does; or zero, as for TREC's files."
        ),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print each metric's value, low and high as JSON.")
    ] = False,
    intervals: Annotated[bool, typer.Option(help="Give 95% intervals.")] = True,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=NAME",
            help="The user, query, session, item, rank, score or relevance column. Repeatable.",
        ),
    ] = None,
    separator: Annotated[str | None, typer.Option(help="Between fields, if the files leave it open.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Of the text, if the files leave it open.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark, if the files leave it open.")] = None,
    quotes: Annotated[
        bool | None, typer.Option(help="Whether a quote can open a value of several lines.")
    ] = None,
    executor: Annotated[str | None, typer.Option(help="serial, processes, ray or ray:HOST:PORT.")] = None,
    workers: Annotated[int | None, typer.Option(help="How many files to score at once.")] = None,
    cpus_per_task: Annotated[int | None, typer.Option(help="CPUs to reserve for each file.")] = None,
    memory_per_task: Annotated[
        str | None, typer.Option(help="Memory to reserve for each, as in 2GB.")
    ] = None,
) -> None:
    """Score saved lists against a truth file. What was read, and notes, go to standard error."""
    if output:
        check_output(output, inputs=[truth, predictions, queries, train, users, items, vectors])
    if suite or any(":" in name for name in metric or ()):
        from evalrs.runs.command import find_suite, find_tests

        suite = find_suite(suite)
        metric = find_tests(metric or ())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", scoring.ScoreWarning)  # each is among the notes
        scores = scoring.score(
            truth,
            predictions,
            metric or scoring.DEFAULT_METRICS,
            queries=queries,
            train=train,
            users=users,
            items=items,
            vectors=vectors,
            suite=suite,
            name=name,
            without_targets=without_targets,
            keep_lists=output is not None,
            intervals=intervals,
            executor=choose_executor(executor, workers=workers, cpus=cpus_per_task, memory=memory_per_task),
            columns=key_values(column or [], flag="--column"),
            separator=separator,
            encoding=encoding,
            decimal=decimal,
            quotes=quotes,
        )
    say_warnings(warnings_among(scores.notes))
    show(json.dumps(scores.to_dict(), indent=2) if as_json else scores.to_text())
    for line in scores.reading:
        say(f"read: {line}")
    for note in infos_among(scores.notes):
        say(f"note: {note}")
    if output:
        say(f"Saved {scores.to_result().save(output)}")
