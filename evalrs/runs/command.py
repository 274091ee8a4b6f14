"""What a command's `--model`, `--param` and `--suite` mean, and the choices that it makes for its user."""

import importlib
import importlib.util
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from evalrs.data.dataset import Dataset
from evalrs.errors import InputError, ModelError, their_traceback
from evalrs.io.settings import parse_named
from evalrs.metrics.suite import BUILT_IN_SUITES
from evalrs.models.copying import check_arguments, is_builder, model_name, with_settings
from evalrs.models.endpoint import Endpoint
from evalrs.models.private import private_settings

BASELINES = {
    "random": "Random",
    "popular": "Popular",
    "knn": "ItemKNN",
    "user-knn": "UserKNN",
    "rp3beta": "RP3Beta",
    "ease": "EASE",
    "als": "ALS",
    "bpr": "BPR",
    "cbow": "CBOW",
    "two-tower": "TwoTower",
    "markov": "Markov",
    "sequential-rules": "SequentialRules",
    "vsknn": "VSKNN",
    "sasrec": "SASRec",
    "frequent": "Frequent",
    "tifuknn": "TIFUKNN",
    "cooccurrence": "Cooccurrence",
    "content": "Content",
}
MODEL_HELP = (
    f"One of {', '.join(BASELINES)}; your own, as module:Class or file.py:Class; or a service, as FILE.toml."
)
SUITE_HELP = f"One of {', '.join(BUILT_IN_SUITES)}; or your own evalrs.Suite, as module:NAME or file.py:NAME."
TEST_HELP = "A name such as nDCG@10; or your own, as module:NAME or file.py:NAME."
_TABLES = ("items", "users")


def run_name(model: Any, params: Mapping[str, Any]) -> str:
    """Return the model's name with its settings, less those that are private."""
    shown = sorted(params.keys() - private_settings(model, params).keys())
    settings = ", ".join(f"{key}={params[key]!r}" for key in shown)
    return f"{model_name(model)}({settings})" if shown else model_name(model)


def file_stem(name: str) -> Path:
    return Path(re.sub(r"[^\w.]+", "-", name.lower()).strip("-.")[:100] or "result")


def find_model(text: str) -> Any:
    """The class, function or untrained object that `text` names."""
    if text.strip().endswith(".toml"):
        return Endpoint.read(Path(text.strip()).expanduser())
    place, colon, name = text.strip().rpartition(":")
    if not colon:
        key = re.sub(r"[\W_]", "", name).lower()
        for short, kind in BASELINES.items():
            if key in (short.replace("-", ""), kind.lower()):
                return getattr(importlib.import_module("evalrs.models"), kind)
    if not place or (place.startswith(".") and not place.endswith(".py")):
        raise InputError(f"There is no model called {text!r}. {MODEL_HELP}")
    module = _imported(place, MODEL_HELP)
    if not hasattr(module, name):
        models = [key for key, value in vars(module).items() if hasattr(value, "predict")]
        raise InputError(f"{place} has no {name!r}. The models in it: {', '.join(models) or 'none'}.")
    return getattr(module, name)


def find_suite(text: str | None) -> Any:
    """A built-in suite's name as it is, or the user's own, as module:NAME or file.py:NAME."""
    place, colon, name = (text or "").strip().rpartition(":")
    if colon and not hasattr(module := _imported(place, SUITE_HELP), name):
        raise InputError(f"{place} has no {name!r}. {SUITE_HELP}")
    return getattr(module, name) if colon else text


def find_tests(texts: Iterable[str]) -> list[Any]:
    """Return each built-in test's name as it is, and the user's own for module:NAME or file.py:NAME."""
    tests: list[Any] = []
    for text in texts:
        parts = re.fullmatch(r"(.+\.py|[\w.]+):(\w+)", text.strip())
        if not parts:
            tests.append(text)
            continue
        place, name = parts.groups()
        module = _imported(place, TEST_HELP)
        if not hasattr(module, name):
            marked = [key for key, value in vars(module).items() if getattr(value, "is_test", False) is True]
            raise InputError(f"{place} has no {name!r}. The tests in it: {', '.join(marked) or 'none'}.")
        tests.append(getattr(module, name))
    return tests


def parse_model(text: str) -> tuple[str, dict[str, Any]]:
    return parse_named(text, "model", example="als:factors=32,epochs=5")


def with_params(
    model: Any, params: Mapping[str, Any], *, searched: Iterable[str] = ()
) -> Callable[[Dataset], Any]:
    """Checks `params` now, and gives what `evaluate` takes once the data is open.

    An argument called `items` or `users` that has no default gets the data's table.
    """
    if not is_builder(model):
        if params:
            raise InputError(
                "A setting (--param) needs a class or a function, and the model named is an object."
            )
        return lambda data: model
    signature = inspect.signature(model)
    arguments = signature.parameters
    tables = [
        name
        for name in _TABLES
        if name in arguments and name not in params and arguments[name].default is inspect.Parameter.empty
    ]
    check_arguments(model, [*params, *tables, *searched])
    if getattr(model, "__module__", "").startswith("evalrs.models."):
        model(**params)  # a bad value is better found before the data is read
    return lambda data: with_settings(model, {**params, **{name: getattr(data, name)() for name in tables}})


def _imported(place: str, hint: str) -> ModuleType:
    """Import a user's file or module, and turn a failure into a clear error."""
    path = Path(place).expanduser()
    is_file = place.endswith(".py")
    if is_file and not path.is_file():
        raise InputError(f"There is no file {place}. Check the path.")
    for folder in [os.getcwd(), *([str(path.resolve().parent)] if is_file else [])]:
        if folder not in sys.path:
            sys.path.insert(0, folder)
    try:
        return _run_file(path.resolve()) if is_file else importlib.import_module(place)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{place}.".startswith(f"{error.name}."):
            raise InputError(f"There is no module {place} here. {hint}") from None
        raise ModelError(
            f"Importing {place} failed. Mend it, and run again.\n{their_traceback(error, __file__)}"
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
