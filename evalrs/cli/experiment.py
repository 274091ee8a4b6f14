import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from evalrs.challenge.dataset import DATA_HELP, open_data
from evalrs.cli.reading import Reading, SeedFlag, parallel_flag, with_reading_flags
from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.executors.choice import choose_executor
from evalrs.io.files import working_in
from evalrs.io.wording import listed, say
from evalrs.results.experiment_folder import RECIPE, REPORT, check_folder, is_experiment
from evalrs.results.recipe import Recipe, located, search_space
from evalrs.runs.command import (
    DEFAULT_SEED,
    MODEL_HELP,
    SUITE_HELP,
    command_seed,
    file_stem,
    find_model,
    find_suite,
    parse_model,
    run_name,
    with_params,
)
from evalrs.runs.evaluation import numbered
from evalrs.runs.experiments import DEFAULT_SEEDS, Design, Entrant, Numbers
from evalrs.runs.search import check_space
from evalrs.splits.registry import SPLIT_HELP, parse_split, split_text

app = typer.Typer(add_completion=False)


def _flag(help: str, *names: str, **options: Any) -> Any:
    return typer.Option(*names, help=help, show_default=False, **options)


@app.command()
@with_reading_flags
def experiment(
    recipe: Annotated[
        Path | None,
        typer.Argument(
            help="A .toml recipe, or an experiment's folder. --model adds to it; other flags replace its settings.",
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
    test: Annotated[list[str] | None, _flag("A further test, such as HR@10. Repeat it.")] = None,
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
            "The folder, where a stopped run goes on. Else named after the recipe or the data.",
            "--output",
            "-o",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the table and the pairs as JSON.")] = False,
    param: Annotated[list[str] | None, typer.Option(hidden=True)] = None,
    executor: Annotated[str | None, parallel_flag("executor")] = None,
    workers: Annotated[int | None, parallel_flag("workers")] = None,
    cpus_per_task: Annotated[int | None, parallel_flag("cpus")] = None,
    gpus_per_task: Annotated[float | None, parallel_flag("gpus")] = None,
    memory_per_task: Annotated[str | None, parallel_flag("memory")] = None,
    *,
    reading: Reading,
) -> None:
    """Find which of several models is best: a table, a report, and a folder that repeats them.

    The exit code is 1 if a model failed; the others still finish.
    """
    if param:
        raise InputError(f"Here each model has its own settings. Write --model NAME:{','.join(param)}.")
    file = recipe and _recipe_file(recipe.expanduser())
    given = Recipe.read(file) if file else Recipe({}, Path.cwd())
    flags = {"suite": suite, "tests": test, "seeds": seeds, "seed": seed, "tune": tune, "limit": limit}
    chosen = _with_flags(given, data or [], model or [], split or [], reading.options(), flags)
    folder = output.expanduser() if output else _default_folder(chosen, file)
    check_folder(folder, writes=(RECIPE, REPORT))
    runner = choose_executor(
        executor, workers=workers, cpus=cpus_per_task, gpus=gpus_per_task, memory=memory_per_task
    )
    place = folder.absolute()
    # What a model prints must not spoil the JSON.
    with working_in(chosen.directory), _output_to_stderr() if as_json else nullcontext():
        study = _design(chosen).run(runner, place, chosen, report=True)
    print(json.dumps(study.as_json()) if as_json else study)
    say(f"Saved in {folder}. The report is {folder / REPORT}.")
    if failed := [*dict.fromkeys(name for setting in study.settings for name in setting.failed)]:
        say(f"{listed(failed)} failed. Once that is mended, the same command trains only what is missing.")
        raise typer.Exit(1)


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """Also that of compiled code and of workers, which write to the descriptor."""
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
    return file_stem(f"study-{Path(recipe.settings['data'][0]['events']).stem}")


def _with_flags(
    recipe: Recipe,
    data: list[str],
    models: list[str],
    splits: list[str],
    reading: dict[str, Any],
    flags: dict[str, Any],
) -> Recipe:
    def anchored(path: str) -> str:
        """A flag's path starts in the working folder, and a recipe's in its own."""
        return os.path.abspath(path) if recipe.directory != Path.cwd() and os.path.exists(path) else path

    def with_file(text: str) -> str:
        return re.sub(r"^.*?\.py(?=:)", lambda found: anchored(found[0]), text)

    if flags["suite"]:
        flags["suite"] = with_file(flags["suite"])
    settings = recipe.settings | {key: value for key, value in flags.items() if value not in (None, [])}
    settings["seed"] = command_seed(settings.get("seed"), resume=None) or DEFAULT_SEED
    settings.setdefault("seeds", DEFAULT_SEEDS)
    if splits:
        settings["split"] = [{"split": text} for text in splits]
    if data or not recipe.file:
        sources = data or [os.environ.get("EVALRS_DATASET") or "official"]
        settings["data"] = [{"events": anchored(source)} for source in sources]
    reading = {
        key: anchored(it) if key in Dataset._PARTS else it for key, it in reading.items() if it is not None
    }
    settings["data"] = [entry | reading for entry in settings.get("data", ())]
    settings["models"] = list(settings.get("models", ()))
    for text in models:
        name, text = re.fullmatch(r"(?:([^:(=]+)=)?(.*)", text, re.DOTALL).groups()  # type: ignore[union-attr]
        entry = {"name": name.strip()} if name else {}
        if (entry := entry | {"model": with_file(text.strip())}) not in recipe.settings.get("models", ()):
            settings["models"].append(entry)
    for key, example in (("data", 'data = "orders.csv"'), ("models", 'models = ["popular", "ease"]')):
        if not settings[key]:
            raise InputError(
                f"{recipe.file} names no {key}. Add a line such as {example} at its top."
                if recipe.file
                else "Name the models, as in --model popular --model ease; or give a recipe, such as study.toml."
            )
    return Recipe(settings, recipe.directory, recipe.file)


def _design(recipe: Recipe) -> Design:
    """All else is checked before the data is read, which may take long."""
    settings, models, splits, data = recipe.settings, [], [], []
    for place, entry in recipe.entries("models"):
        with located(place):
            models.append((entry, *_entrant(entry, settings.get("tune"))))
    for place, entry in recipe.entries("split"):
        with located(place):
            splits.append((entry, split_text(split := parse_split(entry["split"])), split))
    with located(recipe.file):
        suite, numbers = (
            find_suite(settings.get("suite")),
            Numbers(*(settings.get(it, 0) for it in ("seeds", "seed", "tune", "limit"))),
        )
        named_models, named_splits = _named(models, "models"), _named(splits, "splits")
    with working_in(recipe.directory):  # a model's module may have moved to its own folder
        for place, entry in recipe.entries("data"):
            options = {key: value for key, value in entry.items() if key not in ("events", "name")}
            with located(place):
                dataset = open_data(entry["events"], seed=numbers.seed, **options)
            data.append((entry, dataset.name, dataset))
    with located(recipe.file):
        tests = settings.get("tests", ())
        return Design(
            named_models, _named(data, "data sets"), named_splits or {"": None}, suite, tests, numbers
        )


def _entrant(entry: dict[str, Any], tune: int | None) -> tuple[str, Entrant]:
    text, params = parse_model(entry["model"])
    found, more = find_model(text), entry.get("params", {})
    space = search_space(entry["space"]) if "space" in entry else None
    names = [*params, *more, *(space or ())]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{twice[0]} is given twice. Either fix it, once, or search it.")
    if space is not None:
        check_space(space)
        if tune is None:
            raise InputError(
                "it has a space, and nothing searches it. Add a line such as tune = 20 at the top."
            )
    params |= more
    return run_name(found, params), Entrant(with_params(found, params, searched=space or ()), space)


def _named(entries: Iterable[tuple[dict[str, Any], str, Any]], noun: str) -> dict[str, Any]:
    """Each is an entry, the name that it has unless it gives one, and what it stands for."""
    entries = list(entries)
    given = [entry["name"] for entry, _, _ in entries if entry.get("name")]
    if twice := [name for name in given if given.count(name) > 1]:
        raise InputError(f"Two {noun} have the name {twice[0]!r}. Rename one.")
    return numbered((entry.get("name") or name, it) for entry, name, it in entries)
