"""The user's own modules: those loaded from anywhere but the installed libraries."""

import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType

import cloudpickle

_NEVER = ("evalrs", "evaluation", "__main__", "__mp_main__")
_LARGEST_SOURCE = 1 << 20


def user_modules() -> dict[str, ModuleType]:
    found, compiled = {}, set()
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
    script = vars(sys.modules["__main__"]).get("__file__")
    home = Path(script).parent if script and _is_the_users(script) else Path.cwd()
    paths = {path.name: path for path in home.glob("*.py") if not script or path.name != Path(script).name}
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
