"""The user's own modules: those loaded from anywhere but the installed libraries."""

import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

_NEVER = ("evalrs", "evaluation", "__main__", "__mp_main__")
_LARGEST_SOURCE = 1 << 20
_published: dict[str, dict[str, Any]] = {}


def user_modules() -> dict[str, ModuleType]:
    """Return the loaded modules that are the user's own, by name."""
    found = {}
    compiled = set()
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        # vars() spares the lazy modules whose attributes import things.
        if type(module) is not ModuleType or top in _NEVER or vars(module).get("__name__") != name:
            continue
        file = vars(module).get("__file__")
        place = file or next(iter(_folders(module)), None)
        if isinstance(place, str) and _is_the_users(place):
            found[name] = module
            if file and not file.endswith(".py"):
                compiled.add(top)
    return {name: module for name, module in found.items() if name.partition(".")[0] not in compiled}


@contextmanager
def pickled_by_value() -> Iterator[None]:
    """A worker then runs the code as it is here, with any setting that was changed since its import."""
    already = cloudpickle.list_registry_pickle_by_value()
    modules = [module for name, module in user_modules().items() if name not in already]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def travels_by_value(definition: Any) -> bool:
    """Whether this class or function is one of the user's, and has a name in its module."""
    name = getattr(definition, "__module__", "")
    if name != "__main__" and name not in cloudpickle.list_registry_pickle_by_value():
        return False
    return getattr(sys.modules.get(name), "__dict__", {}).get(definition.__name__) is definition


def publish(definitions: Iterable[Any]) -> None:
    """Let a worker find these by name, as `pickle`, `torch.save` and `multiprocessing` must.

    Their module is still imported only if something asks for it.
    """
    for definition in definitions:
        _published.setdefault(definition.__module__, {})[definition.__name__] = definition
        if definition.__module__ in sys.modules:
            setattr(sys.modules[definition.__module__], definition.__name__, definition)
    if _published and _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


class _Finder:
    """The import hook that finds the user's modules."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _published else None
        if spec and type(spec.loader) is SourceFileLoader:
            spec.loader = _Loader(name, spec.loader.path)
        return spec


_FINDER = _Finder()


class _Loader(SourceFileLoader):
    """The loader of one of the user's modules."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        vars(module).update(_published[self.name])


def bare_packages() -> dict[str, list[str]]:
    """The packages with no `__init__.py`, and their folders."""
    return {
        name: _folders(module)
        for name, module in user_modules().items()
        if "." not in name and not vars(module).get("__file__")
    }


def declare_packages(packages: dict[str, list[str]]) -> None:
    """Left to itself, `import submission.x` would prefer submission.py to a bare submission/, and run it."""
    for name, folders in packages.items():
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = folders
        sys.modules.setdefault(name, module_from_spec(spec))


def sources() -> dict[str, bytes]:
    """The .py files that a task on another machine may import, by their path from the import root."""
    script = Path(vars(sys.modules["__main__"]).get("__file__") or "").absolute()
    homes = {script.parent if script.is_file() else Path.cwd(), Path.cwd()}
    roots = [root for root in map(Path.absolute, map(Path, reversed(sys.path))) if root in homes]
    paths = {
        path.name: path
        for root in roots
        if _is_the_users(str(root))
        for path in root.glob("*.py")
        if path != script
    }
    for name, module in user_modules().items():
        if "." in name:
            continue
        for folder in _folders(module):
            paths.update(
                {f"{name}/{path.relative_to(folder).as_posix()}": path for path in Path(folder).rglob("*.py")}
            )
        if not _folders(module):
            paths[f"{name}.py"] = Path(vars(module)["__file__"])
    files = {}
    for name, path in paths.items():
        with suppress(OSError):
            if path.stat().st_size <= _LARGEST_SOURCE and "/." not in name:
                files[name] = path.read_bytes()
    return files


def _folders(module: ModuleType) -> list[str]:
    try:
        return [os.path.abspath(folder) for folder in vars(module).get("__path__", ())]
    except (TypeError, KeyError):  # a namespace package whose parent is gone
        return []


@cache
def _is_the_users(path: str) -> bool:
    real = Path(os.path.realpath(path))
    installed = {"site-packages", "dist-packages"} & set(real.parts)
    return not installed and real.exists() and not any(map(real.is_relative_to, _library_folders()))


@cache
def _library_folders() -> list[str]:
    folders = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib", "scripts")]
    folders += [os.path.join(sys.base_prefix, "DLLs"), site.getusersitepackages()]
    return [os.path.realpath(folder) for folder in folders]
