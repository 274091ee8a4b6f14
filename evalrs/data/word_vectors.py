"""Reading a gensim `KeyedVectors` file without gensim, and without running code from its pickle."""

import pickle
from collections import OrderedDict, defaultdict
from collections.abc import Callable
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


def read_word_vectors(open_file: Callable[[str], IO[bytes]], *, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Track ids and their matrix. `open_file(suffix)` opens the file, or one that gensim put beside it."""
    try:
        with open_file("") as file:
            state, prefix = _Unpickler(file).load().state, ""
        if "wv" in state:  # a whole Word2Vec model
            state, prefix = state["wv"].state, ".wv"
        keys = state["index_to_key"] if "index_to_key" in state else state["index2word"]
        matrix = state.get("vectors")
        if matrix is None:
            with open_file(f"{prefix}.vectors.npy") as file:
                matrix = np.lib.format.read_array(file, allow_pickle=False)
        ids = np.array([int(str(key).removesuffix(".0")) for key in keys], np.int64)
        matrix = np.asarray(matrix, np.float32)
        if matrix.ndim != 2 or not matrix.size or len(matrix) != len(ids) or len(np.unique(ids)) != len(ids):
            raise ValueError("it does not hold one vector for each key")
    except InputError:
        raise
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(
            f"{name} cannot be read as gensim KeyedVectors keyed by track id ({str(error)[:200]!r}). "
            "Save it again with KeyedVectors.save, or remove it."
        ) from error
    return ids, matrix
