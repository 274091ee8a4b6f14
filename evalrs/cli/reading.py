"""The flags that say how to read your own data, for each command that takes `--data`."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from typing import Annotated, Any

import typer

from evalrs.challenge.dataset import DATA_HELP, open_data
from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.io.settings import key_values
from evalrs.seeds import DEFAULT_SEED
from evalrs.splits.registry import SPLIT_HELP

DataFlag = Annotated[str | None, typer.Option(help=f"{DATA_HELP} Else EVALRS_DATASET, else the official.")]
SplitFlag = Annotated[str | None, typer.Option(help=SPLIT_HELP)]
SeedFlag = Annotated[
    int | None, typer.Option(help=f"Fixes the folds. Else EVALRS_SEED, else {DEFAULT_SEED}.")
]


_PARALLEL = {
    "executor": "serial (the default), processes, ray or ray:HOST:PORT.",
    "workers": "The most tasks at once.",
    "cpus": "CPUs, and so threads, for each task.",
    "gpus": "GPUs for each task.",
    "memory": "Such as 4GB.",
    "shards": "Predict and score each fold's users in this many tasks.",
}


def parallel_flag(name: str) -> Any:
    return typer.Option(help=_PARALLEL[name], rich_help_panel="Running in parallel", show_default=False)


def _reading(help: str) -> Any:
    return typer.Option(help=help, rich_help_panel="Reading your own data", show_default=False)


@dataclass(frozen=True)
class ReadingFlags:
    """A field is the argument of `Dataset.read` of that name, unless `options` renames it."""

    users: Annotated[str | None, _reading("The user table.")] = None
    items: Annotated[str | None, _reading("The item table.")] = None
    test_file: Annotated[str | None, _reading("Your own held-out rows; --data is then the train rows.")] = (
        None
    )
    vectors: Annotated[str | None, _reading("Item vectors.")] = None
    candidates: Annotated[
        str | None,
        _reading("The only items to rank: a list for each user or session, or one column for all."),
    ] = None
    negatives: Annotated[
        str | None, _reading("Like --candidates, but the targets are added, as for a paper's negatives.")
    ] = None
    train_vectors: Annotated[bool | None, _reading("Whether to train item vectors when none are given.")] = (
        None
    )
    column: Annotated[list[str] | None, _reading("role=name, as in user=customer; time= for none.")] = None
    drop_user: Annotated[
        list[str] | None, _reading("A user id whose rows are left out, such as guest. Repeat it.")
    ] = None
    keep_user: Annotated[
        list[str] | None, _reading("A user id that is one person, though it looks like nobody. Repeat it.")
    ] = None
    drop_item: Annotated[list[str] | None, _reading("An item id whose rows are left out. Repeat it.")] = None
    min_rating: Annotated[
        float | None, _reading("Keep only the events with this rating or a higher one.")
    ] = None
    core: Annotated[
        int | None, _reading("Keep the k-core: each user has so many items, and each item so many users.")
    ] = None
    separator: Annotated[str | None, _reading("Between cells.")] = None
    encoding: Annotated[str | None, _reading("Such as cp1252.")] = None
    header: Annotated[bool | None, _reading("Whether the file has a header row.")] = None
    names: Annotated[str | None, _reading("The columns of a file with no header, as in user_id,item_id.")] = (
        None
    )
    decimal: Annotated[str | None, _reading("The decimal mark.")] = None
    date_format: Annotated[str | None, _reading("Such as %d/%m/%Y.")] = None
    time_unit: Annotated[str | None, _reading("Of times that are numbers: s, ms, us or ns.")] = None
    quotes: Annotated[bool | None, _reading("Whether a quote can open a value of several lines.")] = None
    item_lists: Annotated[bool | None, _reading("Whether a cell of the item column is a list of items.")] = (
        None
    )

    @property
    def files(self) -> list[str | None]:
        return [self.users, self.items, self.test_file, self.vectors, self.candidates, self.negatives]

    def open(self, data: str | None, seed: int | None) -> Dataset:
        return open_data(data, seed=seed, **self.options())

    def options(self) -> dict[str, Any]:
        options = dict(vars(self))
        named = key_values(options.pop("column") or [], flag="--column")
        options["columns"] = named or None
        options["test"] = options.pop("test_file")
        for name in ("drop_user", "keep_user", "drop_item"):
            options[f"{name}s"] = options.pop(name) or None
        if (names := options.pop("names")) is not None:
            if options["header"]:
                raise InputError("--names is for a file with no header. Leave it or --header out.")
            options["header"] = [name.strip() for name in names.split(",")]
        return options


def with_reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer a flag for each field of `ReadingFlags`, in place of the command's last argument, `reading`."""

    @wraps(command)
    def run(**given: Any) -> None:
        reading = ReadingFlags(**{field.name: given.pop(field.name) for field in fields(ReadingFlags)})
        command(**given, reading=reading)

    own, shared = ([*inspect.signature(source).parameters.values()] for source in (command, ReadingFlags))
    vars(run)["__signature__"] = inspect.Signature(flags := [*own[:-1], *shared])
    run.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return run
