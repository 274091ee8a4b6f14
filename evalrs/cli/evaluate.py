"""`evalrs evaluate`, which trains and tests one model."""

import os
from pathlib import Path
from typing import Annotated

import typer

from evalrs.cli.reading import DataFlag, ReadingFlags, SeedFlag, SplitFlag, parallel_flag, with_reading_flags
from evalrs.executors.selection import choose_executor
from evalrs.io.files import check_output, save_as_new, working_in
from evalrs.io.settings import parse_settings
from evalrs.io.wording import show
from evalrs.results.result import Result
from evalrs.runs import evaluation
from evalrs.runs.command import (
    MODEL_HELP,
    SUITE_HELP,
    file_stem,
    find_model,
    find_suite,
    find_tests,
    run_name,
    with_params,
)
from evalrs.seeds import given_seed, resolve_seed
from evalrs.splits.registry import parse_split

app = typer.Typer(add_completion=False)


@app.command()
@with_reading_flags
def evaluate(
    model: Annotated[str, typer.Option(help=MODEL_HELP)],
    data: DataFlag = None,
    param: Annotated[list[str] | None, typer.Option(help="key=value for the model. Repeat it.")] = None,
    split: SplitFlag = None,
    suite: Annotated[str | None, typer.Option(help=f"What to measure. {SUITE_HELP}")] = None,
    test: Annotated[
        list[str] | None, typer.Option(help="A further test, such as nDCG@10 or file.py:name. Repeat it.")
    ] = None,
    seed: SeedFlag = None,
    limit: Annotated[int, typer.Option(min=0, help="Test only this many users of each fold.")] = 0,
    name: Annotated[str | None, typer.Option(help="What the result calls the model.")] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The result file. Else a new one, named after the model."),
    ] = None,
    resume: Annotated[Path | None, typer.Option(help="The folder that a failed run printed.")] = None,
    executor: Annotated[str | None, parallel_flag("executor")] = None,
    workers: Annotated[int | None, parallel_flag("workers")] = None,
    cpus_per_task: Annotated[int | None, parallel_flag("cpus")] = None,
    gpus_per_task: Annotated[float | None, parallel_flag("gpus")] = None,
    memory_per_task: Annotated[str | None, parallel_flag("memory")] = None,
    shards: Annotated[int, parallel_flag("shards")] = 1,
    *,
    reading: ReadingFlags,
) -> None:
    """Evaluate a baseline or your own model, and save the result."""
    with working_in(os.curdir):  # a model's module may move to its own folder, and gets that back below
        found = find_model(model)
        params = parse_settings(param or [], flag="--param")
        theirs = os.getcwd()
    build = with_params(found, params)
    folds = parse_split(split) if split else None
    with working_in(os.curdir):
        chosen = find_suite(suite)
        tests = find_tests(test or ())
    name = name or run_name(found, params)
    # The challenge's data would pick a seed, and two runs would not share their folds. A resumed run keeps its own.
    seed = given_seed(seed) if resume or os.environ.get("EVALRS_RESUME") else resolve_seed(seed)
    check_output(output, inputs=[data, *reading.files, model, model.rpartition(":")[0]])
    runner = choose_executor(
        executor, workers=workers, cpus=cpus_per_task, gpus=gpus_per_task, memory=memory_per_task
    )
    dataset = reading.open(data, seed)
    ours = os.getcwd()

    def save(result: Result) -> None:
        with working_in(ours):
            show(f"Saved {result.save(output) if output else save_as_new(file_stem(name), result.save)}")

    resume = resume and resume.expanduser().absolute()
    with working_in(theirs):
        evaluation.evaluate(
            build(dataset),
            dataset,
            suite=chosen,
            tests=tests,
            split=folds,
            seed=seed,
            limit=limit,
            name=name,
            resume=resume,
            executor=runner,
            shards=shards,
            save=save,
        )
