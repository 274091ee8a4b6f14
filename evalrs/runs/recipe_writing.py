"""The recipe of an experiment that was called from Python. What no text can give again is marked as missing."""

import inspect
import os
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.io.files import plain
from evalrs.io.settings import literal
from evalrs.metrics.suite import BUILT_IN_SUITES, Suite
from evalrs.models.copying import is_builder, model_name
from evalrs.results.recipe import MISSING, Recipe, RecipeEntry
from evalrs.runs.command import BASELINES
from evalrs.runs.fingerprint import fingerprint
from evalrs.runs.training import GlobalRandomness
from evalrs.splits.registry import parse_split
from evalrs.splits.split import Split

_Entry = TypeVar("_Entry", bound=RecipeEntry)


def add_text(recipe: Recipe) -> None:
    """Give the entries of a Python call the text that would make them again."""
    suite = recipe.suite_used
    if isinstance(suite, Suite) and suite.name in BUILT_IN_SUITES:
        suite = suite.name
    if isinstance(suite, str):
        recipe.suite = suite
    recipe.tests = [test for test in recipe.tests_used if isinstance(test, str)]
    if not isinstance(suite, str | None) or len(recipe.tests) < len(recipe.tests_used):
        recipe.missing = "your own suite or tests"
    if not any(entry.made for entry in recipe.split) and len(recipe.split) == 1 and not recipe.split[0].label:
        recipe.split = []
    recipe.split = [_with_text(entry, _split(entry.made)) for entry in recipe.split]
    recipe.data = [_with_text(entry, _data(entry.dataset)) for entry in recipe.data]
    recipe.models = [_with_text(entry, _model(entry.model_for(None))) for entry in recipe.models]


def _with_text(entry: _Entry, text: dict[str, Any]) -> _Entry:
    return entry.model_copy(update={**text, "name": entry.label})


def _split(split: Split | None) -> dict[str, str]:
    if split is None:
        return {MISSING: "the default split beside others"}
    with suppress(InputError):
        if parse_split(text := str(split)) == split:
            return {"split": text}
    return {MISSING: f"the split {split}"}


def _data(dataset: Dataset) -> dict[str, Any]:
    origin = dataset._origin
    if origin is None or (type(dataset) is Dataset and (dataset.split or dataset.suite)):
        return {MISSING: "this data, which was not simply read from files"}
    text: dict[str, Any] = {
        key: _short(value) if isinstance(value, Path) else plain(value) for key, value in origin.items()
    }
    if "columns" in origin:  # TOML has no None
        text["columns"] = {role: name or "" for role, name in origin["columns"].items()}
    return text


def _short(path: Path) -> str:
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


def _model(model: Any) -> dict[str, str]:
    builder = model.func if isinstance(model, partial) else model if is_builder(model) else type(model)
    place = _place(builder)
    settings = {} if builder is model or not place else _settings(model)
    if not place or settings is None:
        return {MISSING: f"this {model_name(model)}"}
    return {"model": f"{place}:{','.join(f'{key}={value!r}' for key, value in settings.items())}".rstrip(":")}


def _place(builder: Any) -> str | None:
    """Return where a model's builder is defined, as `--model` takes it."""
    module = sys.modules.get(getattr(builder, "__module__", ""))
    name = getattr(builder, "__qualname__", "")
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
                name: value
                for name, value in settings.items()
                if repr(value) != repr(arguments[name].default)
            }
        if not all(
            type(again := literal(repr(value))) is type(value) and again == value
            for value in settings.values()
        ):
            return None
        if isinstance(model, partial):
            return None if model.args else settings
        rebuilt = fingerprint(type(model)(**settings), with_arrays=True)
        return settings if rebuilt and rebuilt == fingerprint(model, with_arrays=True) else None
    except (Exception, SystemExit):  # the user's constructor may raise anything
        return None
    finally:
        randomness.restore()
