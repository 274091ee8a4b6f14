"""Our modules under the names that the kits had, in this process and in the interpreters that it starts.

No file is installed under `reclist`, which is another package's name, nor as `EvalRSReclist.py`, which is
`EvalRSRecList.py` where case is ignored. Every child imports this module, so it imports nothing slow.
"""

import json
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType
from typing import Any, NamedTuple

_INHERITED = "EVALRS_ALIASES"
_STARTUP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "children")


class Alias(NamedTuple):
    """One of our modules, and the name under which a kit's code imports it."""

    ours: str | None = None  # a module of evalrs.compat, or None for a package
    theirs: str | None = None  # the entry's own file, or the package's folder


RECLIST_2022 = {
    "reclist.abstractions": Alias("abstractions"),
    "reclist.metrics.standard_metrics": Alias("standard_metrics"),
    "reclist.utils.train_w2v": Alias("train_w2v"),
}
KIT_2023 = {"EvalRSRunner": Alias("dataset_2023"), "EvalRSReclist": Alias("list_2023")}


class _Finder:
    """The import hook that serves the aliases."""

    def __init__(self, aliases: Mapping[str, Alias]) -> None:
        self.aliases = dict(aliases)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self.aliases:
            return None
        return ModuleSpec(name, self, is_package=self.aliases[name].ours is None)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        _pass_on()
        ours, theirs = self.aliases[module.__name__]
        if ours is None:
            module.__path__ = [theirs] if theirs else []
            return
        source = vars(import_module(f"evalrs.compat.{ours}"))
        public = source.get("__all__") or [name for name in source if not name.startswith("_")]
        vars(module).update({name: source[name] for name in public})
        if theirs:
            _fall_back(module, public, theirs)


_ALWAYS = _Finder({})
_WHERE_ABSENT = _Finder(
    dict.fromkeys(("reclist", "reclist.metrics", "reclist.utils"), Alias())
    | RECLIST_2022
    | KIT_2023
    | {"evaluation.EvalRSReclist": KIT_2023["EvalRSReclist"]}
)


def provide(always: Mapping[str, Alias] | None = None) -> None:
    """Make the kits' names importable where nothing else has them, and those of `always` in any case."""
    if _WHERE_ABSENT not in sys.meta_path:
        sys.meta_path[:] = [_ALWAYS, *sys.meta_path, _WHERE_ABSENT]
    if always:
        _ALWAYS.aliases.update(always)
        for name in always:
            sys.modules.pop(name, None)
        _pass_on()


def inherit() -> None:
    given = json.loads(os.environ.get(_INHERITED, "{}"))
    provide({name: Alias(*alias) for name, alias in given.items()})


def _pass_on() -> None:
    os.environ[_INHERITED] = json.dumps(_ALWAYS.aliases)
    others = [
        folder
        for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep)
        if folder and folder != _STARTUP
    ]
    os.environ["PYTHONPATH"] = os.pathsep.join([_STARTUP, *others])


def _fall_back(module: ModuleType, ours: list[str], their_file: str) -> None:
    """Load an entry's own copy of a module, but only for a name that the entry added to it."""

    @cache
    def theirs() -> ModuleType:
        spec: Any = spec_from_file_location(module.__name__, their_file)
        copy = module_from_spec(spec)
        spec.loader.exec_module(copy)
        return copy

    def look_further(attribute: str) -> Any:
        if attribute == "__all__":  # import *
            with suppress(Exception):  # their copy may need libraries that are long gone
                return list({*ours, *(key for key in vars(theirs()) if not key.startswith("_"))})
        if attribute.startswith("__") or not os.path.isfile(their_file):
            raise AttributeError(f"module {module.__name__!r} has no attribute {attribute!r}")
        return getattr(theirs(), attribute)

    vars(module)["__getattr__"] = look_further
