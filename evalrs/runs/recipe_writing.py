"""The recipe of an experiment that was called from Python. What no text can give again is marked as missing."""

import inspect
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.io.files import plain
from evalrs.io.roles import literal
from evalrs.metrics.suite import BUILT_IN_SUITES, Suite, entries_of
from evalrs.models.copying import is_builder, model_name
from evalrs.results.recipe import MISSING, Recipe
from evalrs.runs.command import BASELINES
from evalrs.runs.fingerprint import fingerprint
from evalrs.runs.training import GlobalRandomness
from evalrs.splits.registry import parse_split, split_text
from evalrs.splits.split import Split


def recipe_of(
    models: Mapping[str, Any],
    data: Mapping[str, Dataset],
    splits: Mapping[str, Split | None],
    suite: Any,
    tests: Any,
    **numbers: int,
) -> Recipe:
    settings: dict[str, Any] = {key: int(value) for key, value in numbers.items() if value}
    if isinstance(suite, Suite) and suite.name in BUILT_IN_SUITES:
        suite = suite.name
    if isinstance(suite, str):
        settings["suite"] = suite
    if names := [it for it in entries_of(tests) if isinstance(it, str)]:
        settings["tests"] = names
    if not isinstance(suite, str | None) or len(names) < len(entries_of(tests)):
        settings[MISSING] = "your own suite or tests"
    settings["split"] = [{"name": name, **_split(split)} for name, split in splits.items() if split]
    if any(splits.values()) and not all(splits.values()):
        settings["split"].append({MISSING: "the default split beside others"})
    settings["data"] = [_data(dataset) | {"name": name} for name, dataset in data.items()]
    settings["models"] = [{"name": name, **_model(model)} for name, model in models.items()]
    return Recipe(settings, Path.cwd())


def _split(split: Split) -> dict[str, str]:
    with suppress(InputError):
        if parse_split(text := split_text(split)) == split:
            return {"split": text}
    return {MISSING: f"the split {split}"}


def _data(dataset: Dataset) -> dict[str, Any]:
    if dataset._origin is None or (type(dataset) is Dataset and (dataset.split or dataset.suite)):
        return {MISSING: "this data, which was not simply read from files"}
    return {key: _short(it) if isinstance(it, Path) else plain(it) for key, it in dataset._origin.items()} | (
        {"columns": {role: name or "" for role, name in columns.items()}}
        if (columns := dataset._origin.get("columns"))
        else {}
    )


def _short(path: Path) -> str:
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


def _model(model: Any) -> dict[str, str]:
    builder = model.func if isinstance(model, partial) else model if is_builder(model) else type(model)
    place = _place(builder)
    settings = {} if builder is model or not place else _settings(model)
    if not place or settings is None:
        return {MISSING: f"this {model_name(model)}"}
    return {"model": f"{place}:{','.join(f'{key}={it!r}' for key, it in settings.items())}".rstrip(":")}


def _place(builder: Any) -> str | None:
    """As `--model` takes it."""
    module, name = sys.modules.get(getattr(builder, "__module__", "")), getattr(builder, "__qualname__", "")
    if module is None or getattr(module, name, None) is not builder:
        return None
    if module.__name__.startswith("evalrs.models.") and name in BASELINES.values():
        return name
    file = vars(module).get("__file__") or ""
    if not module.__package__ and file.endswith(".py") and os.path.isfile(file):
        return f"{_short(Path(file).absolute())}:{name}"
    return None if module.__name__ == "__main__" else f"{module.__name__}:{name}"


def _settings(model: Any) -> dict[str, Any] | None:
    """An object's are read off its attributes, and count only if they build its equal."""
    randomness = GlobalRandomness()
    try:
        if isinstance(model, partial):
            settings = dict(model.keywords)
        else:
            arguments = inspect.signature(type(model)).parameters
            settings = {name: getattr(model, name) for name in arguments if hasattr(model, name)}
            settings = {
                name: it for name, it in settings.items() if repr(it) != repr(arguments[name].default)
            }
        if not all(type(again := literal(repr(it))) is type(it) and again == it for it in settings.values()):
            return None
        if isinstance(model, partial):
            return None if model.args else settings
        return settings if fingerprint(type(model)(**settings)) == (fingerprint(model) or "") else None
    except (Exception, SystemExit):  # the user's constructor may raise anything
        return None
    finally:
        randomness.restore()
