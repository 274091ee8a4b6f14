"""Item vectors for data that has none: word2vec over each user's train rows."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import numpy as np

from evalrs.data.cache import cache_path
from evalrs.data.tables import ItemVectors
from evalrs.errors import InputError
from evalrs.extras import require_wheel
from evalrs.io.files import atomic_path
from evalrs.seeds import generator
from evalrs.splits.split import Fold

RECIPE = 1  # raise it when the vectors change
WIDTH = 32
_SETTINGS = {"vector_size": WIDTH, "window": 10, "negative": 5, "min_count": 1, "sample": 0, "alpha": 0.05}
_LONGEST_SENTENCE = 10_000  # gensim ignores the rest of a longer one
_CACHED_FILES = 32
_PURPOSE = "Training item vectors, for data that has none,"


def train_item_vectors(fold: Fold, seed: int = 1) -> ItemVectors:
    """A vector for each item of the fold's train rows. They depend only on those rows and `seed`."""
    items = np.flatnonzero(np.bincount(fold.train_item_codes))
    path = cache_path("trained-vectors", f"{_key(fold, seed)}.npz")
    matrix = _load(path)
    if matrix is None or matrix.shape != (len(items), WIDTH):
        matrix = _train(fold, items, seed) if len(items) else np.empty((0, WIDTH), np.float32)
        _save(path, matrix)
    return ItemVectors.of(matrix, items, len(fold.dataset.tables.item_ids))


class _Histories:
    """Each user's items as a sentence: in time order, and shuffled anew for each pass where times tie."""

    def __init__(self, fold: Fold, seed: int) -> None:
        self._users = fold.train_user_codes
        self._items = fold.train_item_codes
        time = fold.dataset.columns.time
        self._times = [fold.dataset.column(time, fold.train_rows)] if time else []
        self._random = generator(seed, "item vectors")

    def __iter__(self) -> Iterator[list[int]]:
        order = self._random.permutation(len(self._users))
        order = order[np.lexsort([key[order] for key in (*self._times, self._users)])]
        histories = np.split(self._items[order], np.flatnonzero(np.diff(self._users[order])) + 1)
        for user in self._random.permutation(len(histories)):
            for start in range(0, len(histories[user]), _LONGEST_SENTENCE):
                yield histories[user][start : start + _LONGEST_SENTENCE].tolist()


def _train(fold: Fold, items: np.ndarray, seed: int) -> np.ndarray:
    counts = np.bincount(fold.train_item_codes)[items]
    # With more than one worker, the order of the updates, and so the result, varies from run to run.
    model = require_wheel("gensim.models", _PURPOSE).Word2Vec(workers=1, seed=seed, **_SETTINGS)
    model.build_vocab_from_freq(dict(zip(items.tolist(), counts.tolist(), strict=True)))
    rows = int(counts.sum())
    model.train(_Histories(fold, seed), total_words=rows, epochs=int(np.clip(2_000_000 // rows, 2, 20)))
    matrix = model.wv.vectors[[model.wv.key_to_index[item] for item in items.tolist()]]
    # Raw vectors share one strong direction, which would make every pair of items look close.
    return matrix - matrix.mean(axis=0) if len(items) > 1 else matrix


def _key(fold: Fold, seed: int) -> str:
    require_wheel("gensim.models", _PURPOSE)
    digest = hashlib.sha256(f"{RECIPE} {version('gensim')} {fold.dataset.content_hash} {seed}".encode())
    digest.update(np.ascontiguousarray(fold.train_rows, dtype="<i8").data)
    return digest.hexdigest()[:32]


def _load(path: Path) -> np.ndarray | None:
    try:
        with path.open("rb") as file, np.load(file) as stored:  # a zip, so its checksum finds damage
            matrix = stored["matrix"]
    except Exception:  # absent or damaged: either way, train again
        return None
    with suppress(OSError):
        os.utime(path)
    return matrix


def _save(path: Path, matrix: np.ndarray) -> None:
    with suppress(InputError, OSError):  # without a cache, the same vectors are trained again
        with atomic_path(path) as scratch, scratch.open("wb") as file:
            np.savez(file, matrix=matrix)
        for old in sorted(path.parent.glob("*.npz"), key=os.path.getmtime)[:-_CACHED_FILES]:
            old.unlink()
