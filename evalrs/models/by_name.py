"""What a command's `--model` and `--param` mean."""

import ast
import copy
import importlib
import importlib.util
import inspect
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from evalrs.data.dataset import Dataset
from evalrs.errors import InputError, ModelError

BASELINES = {
    "random": "Random",
    "popular": "Popular",
    "knn": "ItemKNN",
    "als": "ALS",
    "bpr": "BPR",
    "cbow": "CBOW",
    "two-tower": "TwoTower",
}
MODEL_HELP = f"One of {', '.join(BASELINES)}; or your own, as module:Class or file.py:Class."
_TABLES = ("items", "users")


def find_model(text: str) -> Any:
    """The class, function or untrained object that `text` names."""
    place, colon, name = text.strip().rpartition(":")
    if not colon:
        key = re.sub(r"[\W_]", "", name).lower()
        for short, kind in BASELINES.items():
            if key in (short, kind.lower()):
                return getattr(importlib.import_module("evalrs.models"), kind)
    if not place or (place.startswith(".") and not place.endswith(".py")):
        raise InputError(f"There is no model called {text!r}. {MODEL_HELP}")
    module = _imported(place)
    if not hasattr(module, name):
        models = [key for key, value in vars(module).items() if hasattr(value, "predict")]
        raise InputError(f"{place} has no {name!r}. The models in it: {', '.join(models) or 'none'}.")
    return getattr(module, name)


def key_values(texts: Iterable[str], *, flag: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not key or not equals:
            raise InputError(f"{flag} is {text!r}. Write key=value, with one {flag} for each.")
        if key in pairs:
            raise InputError(f"{flag} gives {key} twice. Keep one.")
        pairs[key] = value
    return pairs


def parse_params(texts: Iterable[str]) -> dict[str, Any]:
    """Values are Python literals, or true, false and none. Anything else is text."""
    return {key.replace("-", "_"): _value(text) for key, text in key_values(texts, flag="--param").items()}


def with_params(model: Any, params: Mapping[str, Any]) -> Callable[[Dataset], Any]:
    """Checks `params` now, and gives what `evaluate` takes once the data is open.

    An argument called `items` or `users` that has no default gets the data's table.
    """
    if not inspect.isclass(model) and (hasattr(model, "train") or not callable(model)):
        if params:
            raise InputError("--param needs a class or a function, and --model names an object.")
        return lambda data: model
    signature = inspect.signature(model)
    arguments = signature.parameters
    tables = [
        name
        for name in _TABLES
        if name in arguments and name not in params and arguments[name].default is inspect.Parameter.empty
    ]
    check_arguments(model, [*params, *tables])
    if getattr(model, "__module__", "").startswith("evalrs.models."):
        model(**params)  # a bad value is better found before the data is read
    return lambda data: partial(_built, model, {**params, **{name: getattr(data, name)() for name in tables}})


def check_arguments(builder: Any, names: Iterable[str]) -> None:
    signature = inspect.signature(builder)
    try:
        signature.bind(**dict.fromkeys(names))
    except TypeError as error:
        known = ", ".join(signature.parameters) or "no arguments"
        raise InputError(f"Cannot build {model_name(builder)}: {error}. It takes {known}.") from None


def model_name(model: Any) -> str:
    model = model.func if isinstance(model, partial) else model
    return getattr(model, "__name__", type(model).__name__)


def _built(builder: Any, arguments: dict[str, Any]) -> Any:
    return builder(**copy.deepcopy(arguments))  # what one fold's model does to them must not reach the next


def _value(text: str) -> Any:
    if text.lower() in (words := {"true": True, "false": False, "none": None}):
        return words[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return text


def _imported(place: str) -> ModuleType:
    path = Path(place).expanduser()
    is_file = place.endswith(".py")
    if is_file and not path.is_file():
        raise InputError(f"There is no file {place}. Check the path.")
    for folder in [os.getcwd(), *[str(path.resolve().parent)] * is_file]:
        if folder not in sys.path:
            sys.path.insert(0, folder)
    try:
        return _run_file(path.resolve()) if is_file else importlib.import_module(place)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{place}.".startswith(f"{error.name}."):
            raise InputError(f"There is no module {place} here. {MODEL_HELP}") from None
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [
            frame for frame in frames if frame.filename != __file__ and "importlib" not in frame.filename
        ]
        lines = [*traceback.format_list(theirs), *traceback.format_exception_only(type(error), error)]
        raise ModelError(
            f"Importing {place} failed. Mend it, and run again.\n{''.join(lines).rstrip()}"
        ) from error


def _run_file(path: Path) -> ModuleType:
    import cloudpickle

    # Its own name might be that of an installed module.
    spec = importlib.util.spec_from_file_location("_model_" + re.sub(r"\W", "_", path.stem), path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    cloudpickle.register_pickle_by_value(module)  # a worker could not import it
    return module
