"""Recipes whose entries hold their objects: from the arguments of a Python call, or from the entries' text."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.metrics.suite import entries_of
from evalrs.models.copying import is_model, model_name
from evalrs.results.recipe import (
    DataEntry,
    ModelEntry,
    Recipe,
    RecipeEntry,
    SplitEntry,
    located,
    search_space,
)
from evalrs.runs.command import find_model, find_suite, find_tests, parse_model, run_name, with_params
from evalrs.runs.search import check_space
from evalrs.splits.registry import as_split, parse_split


def recipe_from(
    models: Any,
    data: Any,
    split: Any,
    suite: Any,
    tests: Any,
    train_options: Mapping[str, Any] | None = None,
    **counts: Any,
) -> Recipe:
    """Return the recipe of a Python call. `models`, `data` and `split` are each one, a list, or a dict by name."""
    for name, value in counts.items():
        if isinstance(value, numbers.Integral) and not isinstance(value, bool):  # such as numpy's
            counts[name] = int(value)
    return Recipe.checked(
        **counts,
        directory=str(Path.cwd()),
        data=[DataEntry(label=name, dataset=dataset) for name, dataset in _named_data(data).items()],
        split=[SplitEntry(label=name, made=made) for name, made in _named_splits(split).items()],
        models=[
            ModelEntry(label=name, model_for=partial(_given, model))
            for name, model in _named_models(models).items()
        ],
        suite_used=suite,
        tests_used=entries_of(tests),
        train_options=_train_options(train_options),
    )


def _given(model: Any, data: Dataset) -> Any:
    return model


def _named_models(models: Any) -> dict[str, Any]:
    if is_model(models) or not isinstance(models, Mapping | Sequence) or isinstance(models, str):
        models = [models]
    if not models:
        raise InputError("models is empty. Pass a model, a list of models, or a dict from names to models.")
    if isinstance(models, Mapping):
        return {str(name): model for name, model in models.items()}
    return numbered((model_name(model).replace("<lambda>", "model"), model) for model in models)


def _named_data(data: Any) -> dict[str, Dataset]:
    """Return the data sets by name, however they were given."""
    several = (
        list(data.values())
        if isinstance(data, Mapping)
        else data
        if isinstance(data, list | tuple)
        else [data]
    )
    if not several:
        raise InputError("data is empty. Pass a data set, a list of them, or a dict by name.")
    for dataset in several:
        if not isinstance(dataset, Dataset):
            raise InputError(
                f"data is a {type(dataset).__name__}. Pass evalrs.Dataset.read(your_events), or "
                "evalrs.ChallengeDataset()."
            )
    if isinstance(data, Mapping):
        return {str(name): dataset for name, dataset in data.items()}
    return numbered((dataset.name, dataset) for dataset in several)


def _named_splits(split: Any) -> dict[str, Any]:
    """The default has no name yet, since it depends on the data."""
    if isinstance(split, Mapping):
        return {str(name): as_split(one) for name, one in split.items()}
    splits = [as_split(one) for one in (split if isinstance(split, list | tuple) else [split])]
    return numbered((str(one) if one else "", one) for one in splits)


def numbered(entries: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Return the entries by name. A name that comes again gets a number."""
    named: dict[str, Any] = {}
    for name, entry in entries:
        choices = (name, *(f"{name} ({number})" for number in range(2, len(named) + 2)))
        named[next(choice for choice in choices if choice not in named)] = entry
    return named


def add_objects(recipe: Recipe) -> None:
    """Make and name the models, the splits and the suite that a recipe's text names. The data is not read."""
    model_names = []
    for entry in recipe.models:
        with located(entry.place):
            model_names.append(_add_model(entry, "tune" in recipe.model_fields_set))
    for split in recipe.split:
        with located(split.place):
            split.made = parse_split(split.split)
    with located(recipe.file):
        recipe.suite_used = find_suite(recipe.suite or None)
        recipe.tests_used = find_tests(recipe.tests)
        name_entries(recipe.models, model_names, "models")
        name_entries(recipe.split, [str(split.made) for split in recipe.split], "splits")


def _add_model(entry: ModelEntry, names_tune: bool) -> str:
    """Returns the name that it has unless the entry gives one."""
    text, params = parse_model(entry.model)
    found = find_model(text)
    names = [*params, *(entry.params or ()), *(entry.space or ())]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{twice[0]} is given twice. Either fix it, once, or search it.")
    if entry.space is not None:
        check_space(search_space(entry.space))
        if not names_tune:
            raise InputError(
                "it has a space, and nothing searches it. Add a line such as tune = 20 at the top."
            )
    params |= entry.params or {}
    entry.model_for = with_params(found, params, searched=entry.space or ())
    return run_name(found, params)


def name_entries(entries: Sequence[RecipeEntry], own_names: Sequence[str], noun: str) -> None:
    """Give each entry its `label`: the name that it gives, or else its own."""
    given = [entry.name for entry in entries if entry.name]
    if twice := [name for name in given if given.count(name) > 1]:
        raise InputError(f"Two {noun} have the name {twice[0]!r}. Rename one.")
    labelled = numbered((entry.name or own, entry) for entry, own in zip(entries, own_names, strict=True))
    for label, entry in labelled.items():
        entry.label = label


def _train_options(given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError(
            f'train_options is {given!r}. Give keyword arguments for train, such as {{"epochs": 5}}.'
        )
    return dict(given or {})
