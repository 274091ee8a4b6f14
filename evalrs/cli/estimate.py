"""`evalrs estimate`: what a policy would earn, from a log with propensities."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from evalrs.errors import InputError
from evalrs.io.files import check_output
from evalrs.io.settings import key_values, parse_settings
from evalrs.io.wording import say, say_warnings, show
from evalrs.notes import infos_among, warnings_among
from evalrs.reports.estimate_text import estimate_text
from evalrs.runs import estimation
from evalrs.runs.command import MODEL_HELP, find_model, run_name, with_params
from evalrs.runs.model_policy import FromData

app = typer.Typer(add_completion=False)


@app.command()
def estimate(
    log: Annotated[Path, typer.Option(help="A row for each item shown, with its reward and its propensity.")],
    predictions: Annotated[
        Path | None,
        typer.Option(
            "--predictions",
            "--policy",
            help="The policy: saved lists, or rows of item_id, position and probability. Else the logged one.",
        ),
    ] = None,
    model: Annotated[
        str | None, typer.Option(help=f"A policy to train on the earlier rows. {MODEL_HELP}")
    ] = None,
    param: Annotated[list[str] | None, typer.Option(help="key=value for the model. Repeat it.")] = None,
    train_share: Annotated[
        float | None, typer.Option(help="Judge only the rows after this share of the log. For a model, 0.5.")
    ] = None,
    reward_model: Annotated[
        Path | None, typer.Option(help="Rows of item_id, position and prediction, which add dm and dr.")
    ] = None,
    candidates: Annotated[
        Path | None,
        typer.Option(help="What the logging policy could show, such as the lists that were explored."),
    ] = None,
    positions: Annotated[int | None, typer.Option(help="Judge only so many positions from the top.")] = None,
    by: Annotated[list[str] | None, typer.Option(help="A column whose slices to show. Repeatable.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Also save a result, for compare, check and report.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="What the result calls the policy.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="ROLE=NAME", help="Such as reward=revenue or propensity=pscore. Repeatable."),
    ] = None,
    separator: Annotated[str | None, typer.Option(help="Between fields, if the files leave it open.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Of the text, if the files leave it open.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark, if the files leave it open.")] = None,
    date_format: Annotated[
        str | None, typer.Option(help="Such as %d/%m/%Y, if the log leaves it open.")
    ] = None,
) -> None:
    """Estimate what a policy would earn, from a log with propensities. What was read goes to standard error."""
    if model and predictions:
        raise InputError("--model and --predictions are each a policy. Give one of them.")
    if param and not model:
        raise InputError("--param sets a model's argument. Name the model with --model.")
    if output:
        check_output(output, inputs=[log, predictions, reward_model, candidates])
    policy: Any = predictions
    if model:
        found = find_model(model)
        params = parse_settings(param or [], flag="--param")
        policy = FromData(with_params(found, params))
        name = name or run_name(found, params)
    result = estimation.estimate(
        log,
        policy,
        reward_model,
        key_values(column or [], flag="--column"),
        candidates=candidates,
        by=by or None,
        positions=positions,
        train_share=train_share,
        name=name,
        separator=separator,
        encoding=encoding,
        decimal=decimal,
        date_format=date_format,
    )
    if as_json:
        say_warnings(warnings_among(result.remarks))
        figures = result.to_dict()
        if by:
            figures["slices"] = json.loads(result.slices().to_json(orient="records", double_precision=15))
        show(json.dumps(figures, indent=2))
        for note in infos_among(result.remarks):
            say(f"note: {note}")
    else:
        show(estimate_text(result, list(result.folds[0].user_attributes) if by else ()))
    for line in result.reading:
        say(f"read: {line}")
    if output:
        say(f"Saved {result.save(output)}")
