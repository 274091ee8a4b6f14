"""A digest of a model, a split or a test, with the user's code that it runs, to tell that a result still holds."""

import ast
import dis
import hashlib
import inspect
import io
import random
import sys
import threading
from collections.abc import Iterator
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from evalrs.data.tables import Tables
from evalrs.executors.executor import Executor
from evalrs.executors.user_code import user_modules
from evalrs.io.files import digest_of, file_digest
from evalrs.runs.provenance import LIBRARIES

_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
_ASSIGNMENTS = (ast.Assign, ast.AnnAssign, ast.AugAssign)
_LOCKS = (type(threading.Lock()), type(threading.RLock()))


def fingerprint(value: Any, *, with_arrays: bool = False) -> str | None:
    """The same in any process, unless a setting or code differs. None if `value` holds what cannot be read.

    Arrays, tables and random generators count by their type and shape alone, unless `with_arrays`: they may be
    large, and a model's first weights differ in each process.

    Nothing is ever unpickled: pickling is only the way to walk any object.
    """
    sink = _Digest()
    try:
        _Walker(sink, with_arrays).dump((value, _surroundings()))
    except Exception:  # an object's own __reduce__ may raise anything
        return None
    return sink.digest.hexdigest()


def source_fingerprint(model: Any) -> str:
    """Return a digest of the files that define a model whose own fingerprint cannot be taken, or else ""."""
    settings = getattr(model, "keywords", None) or getattr(model, "__dict__", {})
    plain = {name: value for name, value in settings.items() if isinstance(value, str | int | float)}
    model = model.func if isinstance(model, partial) else model
    try:
        file = inspect.getfile(model if isinstance(model, type | FunctionType) else type(model))
        return digest_of(f"{_digests([Path(file)])} {plain}".encode())
    except (OSError, TypeError, SyntaxError):  # it was defined in a notebook, or in compiled code
        return ""


@cache
def _surroundings() -> tuple[object, ...]:
    """A baseline imports its library only when it trains."""
    installed = [[package.version for package in metadata.distributions(name=name)][:1] for name in LIBRARIES]
    return sys.version_info[:2], _library("evalrs"), installed


@cache
def _library(name: str) -> str:
    """Identify a library by its source, since a user's own package is often installed again under one version."""
    module = getattr(sys.modules.get(name), "__dict__", {})
    if name in sys.stdlib_module_names or name in LIBRARIES:
        return ""
    files = [path for folder in module.get("__path__", ()) for path in sorted(Path(folder).rglob("*.py"))]
    files = files or [path for path in [Path(module.get("__file__") or "")] if path.is_file()]
    return digest_of(f"{module.get('__version__')} {[*map(file_digest, files)]}".encode())


class _Digest(io.RawIOBase):
    """A stream that hashes what is written to it."""

    def __init__(self) -> None:
        self.digest = hashlib.sha256()

    def write(self, content: Any) -> int:
        view = memoryview(content)
        self.digest.update(view if view.c_contiguous else view.tobytes())
        return view.nbytes


class _Walker(cloudpickle.CloudPickler):
    """Libraries count as a whole, and the user's own code by what it does, not by where it stands."""

    def __init__(self, sink: _Digest, with_arrays: bool) -> None:
        super().__init__(sink, protocol=4)
        self._with_arrays = with_arrays
        self._theirs = {*user_modules(), "__main__"}
        self._met: dict[int, tuple[int, Any]] = {}

    def persistent_id(self, value: Any) -> Any:
        if type(value) is str:  # pickle would tell equal texts apart by their address
            return value.encode(errors="surrogatepass")
        if isinstance(value, set | frozenset):  # their order differs from process to process
            return ("set", sorted(value, key=repr))
        if isinstance(value, (Executor, *_LOCKS)):
            return b"no part of the result"
        if isinstance(value, Tables):
            return (value.content_hash, value.column_names, dict(value.roles), value.trains_vectors)
        if not self._with_arrays and (shape := _shape(value)) is not None:
            return (type(value).__name__, shape)
        if isinstance(value, CodeType):
            names = (value.co_names, value.co_varnames, value.co_freevars)
            return (value.co_code, value.co_consts, getattr(value, "co_exceptiontable", b""), names)
        if hasattr(type(value), "cache_info"):
            return ("cached", value.__wrapped__)
        if not isinstance(value, type | FunctionType | ModuleType):
            return None
        if id(value) in self._met:
            return ("again", self._met[id(value)][0])
        self._met[id(value)] = (len(self._met), value)
        return self._definition(value)

    def _definition(self, value: Any) -> Any:
        """Return what identifies a function, a class or a module: its source, and that of what it uses."""
        if isinstance(value, ModuleType):
            return self._module(value)
        home = value.__globals__.get("__name__") if isinstance(value, FunctionType) else value.__module__
        theirs = home in self._theirs or home not in sys.modules
        if not theirs and "<" not in value.__qualname__:
            return (home, value.__qualname__, _library(str(home).partition(".")[0]))
        if isinstance(value, type):
            members = {
                name: member
                for name, member in vars(value).items()
                if not name.startswith(("__", "_abc_")) or isinstance(member, FunctionType)
            }
            return (value.__qualname__, value.__bases__, members)
        names = sorted(set(_names(value.__code__))) if theirs else []
        used = {name: value.__globals__[name] for name in names if name in value.__globals__}
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        # It may import a file of the user's only when it runs.
        file = value.__globals__.get("__file__")
        late = _digests(_files_named([*_imports(value.__code__)], Path(file or "."))) if theirs else []
        arrays = {name for name, held in used.items() if _shape(held) is not None}
        written = _assignments(arrays, file) if arrays else []
        defaults = (value.__defaults__, value.__kwdefaults__)
        return (value.__code__, defaults, vars(value), cells, used, late, written)

    def _module(self, module: ModuleType) -> Any:
        if module.__name__ not in self._theirs:
            return (module.__name__, _library(module.__name__.partition(".")[0]))
        members = {name: member for name, member in vars(module).items() if not name.startswith("__")}
        return (module.__name__, sorted(members.items()))


def _shape(value: Any) -> tuple[int, ...] | None:
    """Return the shape of an array, a table or a tensor, () for a random generator, and None for all else."""
    if isinstance(value, _GENERATORS):
        return ()
    if isinstance(value, np.generic) or not hasattr(type(value), "shape"):
        return None
    return tuple(value.shape) if isinstance(value.shape, tuple) else None


def _assignments(names: set[str], file: str | None) -> list[str]:
    """Return the file's statements that set these globals. They show a change that an array's shape does not."""
    if not file or not Path(file).is_file():
        return []
    statements = [node for node in ast.parse(Path(file).read_bytes()).body if isinstance(node, _ASSIGNMENTS)]
    return [
        ast.dump(statement)
        for statement in statements
        if any(isinstance(node, ast.Name) and node.id in names for node in ast.walk(statement))
    ]


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _names(code: CodeType) -> Iterator[str]:
    return (name for inner in _codes(code) for name in inner.co_names)


def _imports(code: CodeType) -> Iterator[str]:
    steps = (step for inner in _codes(code) for step in dis.get_instructions(inner))
    return (step.argval for step in steps if step.opname in ("IMPORT_NAME", "IMPORT_FROM"))


def _files_named(modules: list[str], importer: Path) -> list[Path]:
    """The user's files that these names may mean, beside the file that imports them or in the working folder."""
    tops = {name.partition(".")[0] for name in modules if name} - {"evalrs"}
    places = [folder / top for folder in (importer.parent, Path()) for top in tops]
    found = [path for place in places for path in (place.with_suffix(".py"), *place.rglob("*.py"))]
    return [path.resolve() for path in found if path.is_file()]


def _digests(files: list[Path]) -> list[str]:
    """Hash these files, and all those of the user's that they import."""
    digests: dict[Path, str] = {}
    while files:
        if (path := files.pop()) not in digests:
            digests[path] = digest_of(source := path.read_bytes())
            nodes = [
                node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Import | ast.ImportFrom)
            ]
            names = [alias.name for node in nodes for alias in node.names]
            files += _files_named([*names, *(getattr(node, "module", "") for node in nodes)], path)
    return sorted(digests.values())
