"""Values as bytes for another process, with their arrays apart so that these can be mapped and not copied."""

import io
import linecache
import marshal
import mmap
import os
import pickle
import platform
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import cloudpickle
import numpy as np

from evalrs.errors import InputError
from evalrs.executors.resources import in_worker
from evalrs.executors.user_code import pickled_by_value, publish, travels_by_value
from evalrs.models.copying import deep_copy

# For a type that refers to this machine's files: a function that gives its `__reduce__` value without them.
STANDALONE: dict[type, Callable[[Any], tuple[Any, ...]]] = {}

_ALIGNMENT = 64
_SMALLEST_APART = 1 << 12
_known: ContextVar[Sequence[Any]] = ContextVar("known")


@dataclass(frozen=True)
class Packed:
    """A pickled value, with its arrays in separate buffers."""

    parts: list[np.ndarray]  # of bytes: the pickle, then its buffers

    def view(self) -> Any:
        """The value, with its large arrays lying on these very bytes."""
        return self._load(self.parts[1:])

    def copy(self, known: Sequence[Any] = ()) -> Any:
        """A value of the caller's own. `known` stands for the objects that `pack` left out."""
        token = _known.set(known)
        try:
            return self._load([part.copy() for part in self.parts[1:]])
        finally:
            _known.reset(token)

    def _load(self, buffers: list[np.ndarray]) -> Any:
        try:
            value, definitions = pickle.loads(self.parts[0].data, buffers=buffers)
        except ModuleNotFoundError as error:
            raise InputError(
                f"A task needs {error.name}, which cannot be imported on {platform.node()}. "
                "Install it on every machine that takes part."
            ) from error
        if in_worker():
            publish(definitions)
        return value

    def write(self, path: Path) -> list[tuple[int, int]]:
        """Returns the start and the size of each part."""
        spans = []
        with path.open("wb") as file:
            for part in self.parts:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                spans.append((file.tell(), len(part)))
                file.write(part.data)
        return spans

    @classmethod
    def mapped(cls, path: Path, spans: list[tuple[int, int]]) -> "Packed":
        whole = np.asarray(np.memmap(path, mode="r"))
        return cls([whole[start : start + size] for start, size in spans])


@dataclass(frozen=True)
class Unpacked:
    """Gives copies as `Packed` does, for a value that never leaves this process."""

    value: Any

    def copy(self, known: Sequence[Any] = ()) -> Any:
        return deep_copy(self.value, sharing=known)


def pack(value: Any, known: Sequence[Any] = (), *, same_machine: bool = False) -> Packed:
    """Pickle a value for a worker. `known` objects are left out, since the receiver has them. On the same machine, so
    are mapped files.
    """
    # One global that cannot be pickled, such as a lock, makes the worker import the user's modules instead.
    with suppress(Exception), pickled_by_value():
        return _Pickler(known, same_machine).pack(value)
    return _Pickler(known, same_machine).pack(value)


class _Pickler(cloudpickle.CloudPickler):
    """The pickler that sets a value's arrays apart."""

    def __init__(self, known: Sequence[Any], same_machine: bool) -> None:
        self._file = io.BytesIO()
        self._buffers: list[np.ndarray] = []
        self._definitions: list[Any] = []
        self._places = {id(kept): place for place, kept in enumerate(known)}
        self._same_machine = same_machine
        super().__init__(self._file, protocol=5, buffer_callback=_keeping_apart(self._buffers))

    def pack(self, value: Any) -> Packed:
        self.dump((value, self._definitions))  # the list fills as the value is written
        return Packed([np.frombuffer(self._file.getvalue(), np.uint8), *self._buffers])

    def reducer_override(self, value: Any) -> Any:
        if id(value) in self._places:
            return _known_object, (self._places[id(value)],)
        if isinstance(value, type | FunctionType) and travels_by_value(value):
            self._definitions.append(value)
        if type(value) is CodeType:  # cloudpickle drops the file's name, which a traceback needs
            return _code, (marshal.dumps(value), linecache.getlines(value.co_filename))
        if self._same_machine:
            if type(value) is np.ndarray and (place := _place_in_file(value)):
                return _map_again, (*place, value.dtype, value.shape)
        elif type(value) in STANDALONE:
            return STANDALONE[type(value)](value)
        if type(value) is np.ndarray and value.dtype.kind in "mM":  # numpy gives no buffer for times
            return np.ndarray.view, (value.view(np.int64), value.dtype)
        return super().reducer_override(value)


def _keeping_apart(buffers: list[np.ndarray]) -> Callable[[pickle.PickleBuffer], bool]:
    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        raw = buffer.raw()
        if len(raw) >= _SMALLEST_APART:
            buffers.append(np.frombuffer(raw, np.uint8))
        return len(raw) < _SMALLEST_APART

    return stays_inside


def _known_object(place: int) -> Any:
    return _known.get()[place]


def _code(marshalled: bytes, lines: list[str]) -> CodeType:
    """The lines come along because a notebook's cell, or a file of another machine, cannot be read here."""
    code: CodeType = marshal.loads(marshalled)
    if lines and not os.path.exists(code.co_filename):
        linecache.cache[code.co_filename] = (sum(map(len, lines)), None, lines, code.co_filename)
    return code


def _place_in_file(array: np.ndarray) -> tuple[str, int] | None:
    root: Any = array
    while isinstance(root.base, np.ndarray):
        root = root.base
    if not (isinstance(root, np.memmap) and isinstance(root.base, mmap.mmap) and root.mode == "r"):
        return None
    if not (array.size and array.flags.c_contiguous and root.filename and os.path.exists(root.filename)):
        return None
    return os.fspath(root.filename), root.offset + array.ctypes.data - root.ctypes.data


def _map_again(path: str, offset: int, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
    return np.asarray(np.memmap(path, dtype=dtype, mode="r", offset=offset, shape=shape))
