"""Reading a gensim `KeyedVectors` file without gensim, and without running code from its pickle."""

import pickle
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from types import SimpleNamespace
from typing import IO, Any

import numpy as np

from evalrs.errors import InputError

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


def read_keyed_vectors(open_file: Callable[[str], IO[bytes]], *, name: str) -> tuple[list[Any], np.ndarray]:
    """The keys and their matrix. `open_file(suffix)` opens the file, or one that gensim put beside it."""
    try:
        with open_file("") as file:
            state, prefix = _Unpickler(file).load().state, ""
        if "wv" in state:  # a whole Word2Vec model
            state, prefix = state["wv"].state, ".wv"
        keys = list(state["index_to_key"] if "index_to_key" in state else state["index2word"])
        matrix = state.get("vectors")
        if matrix is None:
            with open_file(f"{prefix}.vectors.npy") as file:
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
            f"{name} cannot be read as gensim KeyedVectors ({str(error)[:200]!r}). "
            "Save it again with KeyedVectors.save, or remove it."
        ) from error
    return keys, matrix


def read_word_vectors(open_file: Callable[[str], IO[bytes]], *, name: str) -> tuple[np.ndarray, np.ndarray]:
    """As `read_keyed_vectors`, for keys that are track ids."""
    keys, matrix = read_keyed_vectors(open_file, name=name)
    cure = "Key each vector by its integer track id, once."
    try:
        ids = np.array(
            [key if type(key) is int else int(str(key).removesuffix(".0")) for key in keys], np.int64
        )
    except (ValueError, OverflowError) as error:
        raise InputError(f"{name} has a key that is not a track id ({error}). {cure}") from error
    if (np.diff(np.sort(ids)) == 0).any():
        raise InputError(f"{name} has two vectors for one track. {cure}")
    return ids, matrix
