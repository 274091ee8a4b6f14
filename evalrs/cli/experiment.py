"""`evalrs experiment`, which compares several models on the same folds."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from evalrs.challenge.dataset import DATA_HELP, open_data
from evalrs.cli.reading import ReadingFlags, SeedFlag, parallel_flag, with_reading_flags
from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.executors.selection import choose_executor
from evalrs.io.files import working_in
from evalrs.io.text_table import Format
from evalrs.io.wording import listed, say, say_warnings
from evalrs.notes import warnings_among
from evalrs.results.experiment_folder import RECIPE, REPORT, check_folder, is_experiment
from evalrs.results.experiment_text import ALL
from evalrs.results.recipe import DEFAULT_SEEDS, DataEntry, ModelEntry, Recipe, SplitEntry, located
from evalrs.runs.command import MODEL_HELP, SUITE_HELP, file_stem
from evalrs.runs.experiments import run_experiment
from evalrs.runs.recipes import add_objects, name_entries
from evalrs.runs.scheduler import Execution
from evalrs.seeds import resolve_seed
from evalrs.splits.registry import SPLIT_HELP

app = typer.Typer(add_completion=False)


def _flag(help: str, *names: str, **options: Any) -> Any:
    return typer.Option(*names, help=help, show_default=False, **options)


@app.command()
@with_reading_flags
def experiment(
    recipe: Annotated[
        Path | None,
        typer.Argument(
            help="A .toml recipe, or a folder to resume. --model adds to it; other flags replace its settings.",
            show_default=False,
        ),
    ] = None,
    data: Annotated[list[str] | None, _flag(f"{DATA_HELP} Repeat it.")] = None,
    model: Annotated[
        list[str] | None,
        _flag(f"{MODEL_HELP} With settings, als:factors=32,epochs=5; with a name, small=als. Repeat it."),
    ] = None,
    split: Annotated[list[str] | None, _flag(f"{SPLIT_HELP} Repeat it.")] = None,
    suite: Annotated[str | None, _flag(f"What to measure. {SUITE_HELP}")] = None,
    test: Annotated[
        list[str] | None, _flag("A further test, such as HR@10 or file.py:name. Repeat it.")
    ] = None,
    seeds: Annotated[
        int | None,
        _flag(f"How often each model is trained, with another seed each time. Else {DEFAULT_SEEDS}."),
    ] = None,
    seed: SeedFlag = None,
    tune: Annotated[
        int | None, _flag("Search the settings of each model that has a search space.", metavar="TRIALS")
    ] = None,
    limit: Annotated[int | None, _flag("Test only this many users of each fold.")] = None,
    output: Annotated[
        Path | None,
        _flag(
            "The folder. Else named after the recipe or the data.",
            "--output",
            "-o",
        ),
    ] = None,
    resume: Annotated[
        bool,
        typer.Option("--resume", help="Reuse the folder's results of your own models, as of the baselines."),
    ] = False,
    every_test: Annotated[bool, typer.Option("--all", help="Print every test, with its intervals.")] = False,
    form: Annotated[Format, typer.Option("--format", help="How to print the table.")] = Format.text,
    as_json: Annotated[bool, typer.Option("--json", help="Print the table and the pairs as JSON.")] = False,
    param: Annotated[list[str] | None, typer.Option(hidden=True)] = None,
    executor: Annotated[str | None, parallel_flag("executor")] = None,
    workers: Annotated[int | None, parallel_flag("workers")] = None,
    cpus_per_task: Annotated[int | None, parallel_flag("cpus")] = None,
    gpus_per_task: Annotated[float | None, parallel_flag("gpus")] = None,
    memory_per_task: Annotated[str | None, parallel_flag("memory")] = None,
    *,
    reading: ReadingFlags,
) -> None:
    """Find which of several models is best: a table, a report, and a folder that repeats them.

    The exit code is 1 if a model failed; the others still finish.
    """
    if param:
        raise InputError(f"Here each model has its own settings. Write --model NAME:{','.join(param)}.")
    file = recipe and _recipe_file(recipe.expanduser())
    given = Recipe.read(file) if file else Recipe(directory=str(Path.cwd()))
    flags = {"suite": suite, "tests": test, "seeds": seeds, "seed": seed, "tune": tune, "limit": limit}
    chosen = _with_flags(given, data or [], model or [], split or [], reading.options(), flags)
    folder = output.expanduser() if output else _default_folder(chosen, file)
    check_folder(folder, writes=(RECIPE, REPORT))
    runner = choose_executor(
        executor, workers=workers, cpus=cpus_per_task, gpus=gpus_per_task, memory=memory_per_task
    )
    place = folder.absolute()
    names_folder = recipe is not None and recipe.expanduser().resolve() == folder.resolve()
    is_data = as_json or form is not Format.text  # what a model prints must not spoil it
    with working_in(chosen.directory), _output_to_stderr() if is_data else nullcontext():
        add_objects(chosen)  # before the data is read, which may take long
        with working_in(chosen.directory):  # a model's module may have moved to its own folder
            _add_datasets(chosen)
        study = run_experiment(chosen, Execution(runner), place, resume=resume or names_folder, report=True)
    if as_json or form is Format.csv:
        say_warnings(
            dict.fromkeys(note for setting in study.settings for note in warnings_among(setting.remarks))
        )
    if as_json:
        print(json.dumps(study.as_json()))
    elif form is Format.csv:
        print(study.to_csv(), end="")
    else:
        print(getattr(study, f"to_{form.value}")(ALL if every_test else ()).rstrip("\n"))
    say(f"Saved in {folder}. The report is {folder / REPORT}.")
    if failed := [*dict.fromkeys(name for setting in study.settings for name in setting.failed)]:
        say(f"{listed(failed)} failed. Once that is mended, run the same command again.")
        raise typer.Exit(1)


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """Send standard output to standard error, including that of compiled code and of workers."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def _recipe_file(path: Path) -> Path:
    if path.is_dir() and not (path / RECIPE).is_file():
        raise InputError(
            f"{path} has no {RECIPE}. Name a recipe or an experiment's folder; or use --data {path}."
        )
    if path.is_file() and path.suffix.lower() != ".toml":
        raise InputError(f"{path} is no .toml recipe. If it is the data, write --data {path}.")
    return path / RECIPE if path.is_dir() else path


def _default_folder(recipe: Recipe, file: Path | None) -> Path:
    if file:
        return file.parent if file.name == RECIPE and is_experiment(file.parent) else file.with_suffix("")
    return file_stem(f"study-{Path(recipe.data[0].events or '').stem}")


def _with_flags(
    recipe: Recipe,
    data: list[str],
    models: list[str],
    splits: list[str],
    reading: dict[str, Any],
    flags: dict[str, Any],
) -> Recipe:
    """Return the recipe with the command line's flags laid over it."""

    def anchored(path: str) -> str:
        """A flag's path starts in the working folder, and a recipe's in its own."""
        return (
            os.path.abspath(path) if Path(recipe.directory) != Path.cwd() and os.path.exists(path) else path
        )

    def with_file(text: str) -> str:
        return re.sub(r"^.*?\.py(?=:)", lambda found: anchored(found[0]), text)

    settings = {name: getattr(recipe, name) for name in recipe.model_fields_set}
    settings |= {key: value for key, value in flags.items() if value not in (None, [])}
    if flags["suite"]:
        settings["suite"] = with_file(flags["suite"])
    if flags["tests"]:
        settings["tests"] = list(map(with_file, flags["tests"]))
    settings["seed"] = resolve_seed(settings.get("seed"))
    if splits:
        settings["split"] = [SplitEntry(split=text) for text in splits]

    entries = recipe.data
    if data or not recipe.file:
        sources = data or [os.environ.get("EVALRS_DATASET") or "official"]
        entries = [DataEntry(events=anchored(source)) for source in sources]
    options = {key: value for key, value in reading.items() if value is not None}
    options |= {key: anchored(options[key]) for key in options.keys() & Dataset._PARTS}
    settings["data"] = [entry.model_copy(update=options) for entry in entries]

    settings["models"] = list(recipe.models)
    for text in models:
        name, text = re.fullmatch(r"(?:([^:(=]+)=)?(.*)", text, re.DOTALL).groups("")  # type: ignore[union-attr]
        entry = ModelEntry(name=name.strip(), model=with_file(text.strip()))
        if entry.model_dump() not in [known.model_dump() for known in recipe.models]:
            settings["models"].append(entry)

    for key, example in (("data", 'data = "orders.csv"'), ("models", 'models = ["popular", "ease"]')):
        if not settings[key]:
            raise InputError(
                f"{recipe.file} names no {key}. Add a line such as {example} at its top."
                if recipe.file
                else "Name the models, as in --model popular --model ease; or give a recipe, such as study.toml."
            )
    return Recipe.checked(**settings)


def _add_datasets(recipe: Recipe) -> None:
    for entry in recipe.data:
        options = entry.model_dump(exclude={"events", "name", "missing"})
        with located(entry.place):
            entry.dataset = open_data(entry.events, seed=recipe.seed, **options)
    with located(recipe.file):
        name_entries(recipe.data, [entry.dataset.name for entry in recipe.data], "data sets")
