"""A gensim `KeyedVectors` file. It is read and written without gensim, and no code from its pickle runs."""

import pickle
from collections import OrderedDict, defaultdict
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from evalrs.errors import InputError
from evalrs.io.files import atomic_path
from evalrs.io.source import Source

_ARRAY_PARTS = {
    "_reconstruct": np.empty(0).__reduce__()[0],
    "_frombuffer": np.empty(1).__reduce_ex__(5)[0],
    "scalar": np.int32(0).__reduce__()[0],
    "ndarray": np.ndarray,
    "dtype": np.dtype,
}
_PLAIN = {kind.__name__: kind for kind in (OrderedDict, defaultdict, dict, list, set, frozenset, int, object)}


class _Inert:
    """Stands for a gensim object or a random generator, and only keeps its attributes."""

    def __init__(self, *_: object) -> None:
        self.state: Any = {}

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    """An unpickler that builds only arrays and inert stand-ins."""

    def find_class(self, module: str, name: str) -> Any:
        package = module.partition(".")[0]
        if package == "gensim" or module.startswith("numpy.random") or (module, name) == ("builtins", "hash"):
            return _Inert
        if package == "numpy" and name in _ARRAY_PARTS:
            return _ARRAY_PARTS[name]
        if module in ("builtins", "__builtin__", "collections") and name in _PLAIN:
            return _PLAIN[name]
        if (module, name) == ("_codecs", "encode"):  # how protocol 2 spells bytes
            return lambda text, _: text.encode("latin-1")
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, which vectors have no need of")


def _beside(source: Source, suffix: str) -> Source:
    if source.member is not None:
        return replace(source, member=source.member + suffix, label="")
    return replace(source, path=source.path.with_name(source.path.name + suffix), label="")


def read_keyed_vectors(source: Source) -> tuple[list[Any], np.ndarray]:
    """The keys and their matrix."""
    try:
        with source.open() as file:
            state = _Unpickler(file).load().state
            prefix = ""
        if "wv" in state:  # a whole Word2Vec model
            state = state["wv"].state
            prefix = ".wv"
        keys = list(state["index_to_key"] if "index_to_key" in state else state["index2word"])
        matrix = state.get("vectors")
        if matrix is None:
            with _beside(source, f"{prefix}.vectors.npy").open() as file:
                # Given the file itself, numpy 1 would ask a zip's member for its descriptor.
                stream: Any = SimpleNamespace(read=file.read)
                matrix = np.lib.format.read_array(stream, allow_pickle=False)
        matrix = np.asarray(matrix, np.float32)
        if matrix.ndim != 2 or not matrix.size or len(matrix) != len(keys):
            raise ValueError("it does not hold one vector for each key")
    except InputError:
        raise
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(
            f"{source} cannot be read as gensim KeyedVectors ({str(error)[:200]!r}). "
            "Save it again with KeyedVectors.save, or remove it."
        ) from error
    return keys, matrix


class _PortableMatrix:
    """Unpickles as an array on numpy 1 too. numpy 2's own pickles name a module that numpy 1.23 lacks."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix = np.ascontiguousarray(matrix, "<f4")

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return np.ndarray, (self.matrix.shape, "<f4", bytearray(self.matrix.data))


def write_keyed_vectors(ids: np.ndarray, matrix: np.ndarray, path: Path) -> None:
    """Write vectors as a file that gensim can load."""
    keys = ids.tolist()
    state = {
        "vector_size": matrix.shape[1],
        "index_to_key": keys,
        "key_to_index": {key: row for row, key in enumerate(keys)},
        "next_index": 0,
        "vectors": _PortableMatrix(matrix),
        "norms": None,
        "expandos": {},
        "mapfile_path": None,
    }
    # pickle would import a class to write its name, so the opcodes that make the object are spelled out.
    empty = pickle.GLOBAL + b"gensim.models.keyedvectors\nKeyedVectors\n" + pickle.EMPTY_TUPLE + pickle.NEWOBJ
    pickled = memoryview(pickle.dumps(state, protocol=5))  # two bytes of protocol, the state, and STOP
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        file.writelines((pickled[:2], empty, pickled[2:-1], pickle.BUILD, pickle.STOP))
