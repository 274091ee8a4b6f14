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
from evalrs.io.roles import key_values, literal
from evalrs.metrics.suite import BUILT_IN_SUITES
from evalrs.models.copying import check_arguments, is_builder, model_name, with_settings
from evalrs.seeds import resolve_seed

DEFAULT_SEED = 42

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
}
MODEL_HELP = f"One of {', '.join(BASELINES)}; or your own, as module:Class or file.py:Class."
SUITE_HELP = f"One of {', '.join(BUILT_IN_SUITES)}; or your own evalrs.Suite, as module:NAME or file.py:NAME."
_TABLES = ("items", "users")


def command_seed(seed: int | None, *, resume: Path | None) -> int | None:
    """Fixed unless given, so that two runs share their folds. A resumed run keeps the seed that it had."""
    if seed or os.environ.get("EVALRS_SEED", "").strip() not in ("", "0"):
        return resolve_seed(seed)
    return None if resume or os.environ.get("EVALRS_RESUME") else DEFAULT_SEED


def run_name(model: Any, params: Mapping[str, Any]) -> str:
    settings = ", ".join(f"{key}={value!r}" for key, value in sorted(params.items()))
    return f"{model_name(model)}({settings})" if params else model_name(model)


def file_stem(name: str) -> Path:
    return Path(re.sub(r"[^\w.]+", "-", name.lower()).strip("-.")[:100] or "result")


def find_model(text: str) -> Any:
    """The class, function or untrained object that `text` names."""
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


def parse_params(texts: Iterable[str], flag: str = "--param") -> dict[str, Any]:
    """Values are Python literals, or true, false and none. Anything else is text."""
    return {key.replace("-", "_"): literal(text) for key, text in key_values(texts, flag=flag).items()}


def parse_model(text: str) -> tuple[str, dict[str, Any]]:
    """`MODEL:key=value,key=value`, or `MODEL(key=value, key=value)` as Python prints it."""
    parts = re.fullmatch(r"(.*?)(?::(\s*[\w-]+\s*=.*)|\(((?:\s*\w+\s*=.*)?)\))", text.strip(), re.DOTALL)
    if not parts:
        return text, {}
    settings, depth = [""], 0
    for piece in re.findall(r"""'[^']*'|"[^"]*"|.""", parts[2] or parts[3], re.DOTALL):
        depth += (piece in "([{") - (piece in ")]}")
        if piece == "," and not depth:
            settings.append("")
        else:
            settings[-1] += piece
    if odd := [it for it in settings if it.strip() and "=" not in it]:
        raise InputError(
            f"The model {text!r} has {odd[0]!r} where key=value belongs, as in als:factors=32,epochs=5."
        )
    return parts[1], parse_params(filter(str.strip, settings), flag=f"The model {parts[1]}")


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


def _imported(place: str, cure: str) -> ModuleType:
    path = Path(place).expanduser()
    is_file = place.endswith(".py")
    if is_file and not path.is_file():
        raise InputError(f"There is no file {place}. Check the path.")
    for folder in [os.getcwd(), *[str(path.resolve().parent)] * is_file]:
        if folder not in sys.path:
            sys.path.insert(0, folder)
    try:
        return _run_file(path.resolve()) if is_file else importlib.import_module(place)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{place}.".startswith(f"{error.name}."):
            raise InputError(f"There is no module {place} here. {cure}") from None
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
