"""The kind of model that the 2022 challenge used as its baseline."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from evalrs.data.tables import USER, Columns
from evalrs.extras import require_wheel
from evalrs.models.baseline import Baseline
from evalrs.models.history import History, liked_rows, row_means
from evalrs.models.model import SearchSpace
from evalrs.models.session_items import Sessions
from evalrs.seeds import generator

_LONGEST_SENTENCE = 10_000  # gensim ignores the rest of a longer one


@dataclass(kw_only=True, eq=False)
class CBOW(Baseline):
    """Word2vec, with a user's history as a sentence. Ranks items by cosine to the mean of the user's vectors.

    Args:
        factors: The width of the vectors.
        window: How many items on either side predict one.
        learning_rate: At the start.
        epochs: Passes over the histories.
    """

    search_space: ClassVar[SearchSpace] = {
        "factors": (16, 256, "log"),
        "window": (3, 100, "log"),
        "learning_rate": (0.005, 0.1, "log"),
        "epochs": (5, 50, "log"),
    }

    factors: int = 48
    window: int = 50
    learning_rate: float = 0.05
    epochs: int = 20

    def fit(self, train_df: pd.DataFrame) -> None:
        listeners = self.history.listeners
        model = require_wheel("gensim.models", "CBOW").Word2Vec(
            vector_size=self.factors,
            window=self.window,
            alpha=self.learning_rate,
            min_count=1,
            sample=0,
            seed=self.seed,
            workers=1,  # workers race, so the result would differ from run to run
        )
        model.build_vocab_from_freq(dict(enumerate(np.maximum(listeners, 1).tolist())))
        sentences = _Sentences(train_df, self.history, self.seed)
        model.train(sentences, total_words=len(sentences.items), epochs=self.epochs)
        vectors = model.wv.vectors[np.argsort(model.wv.index_to_key)]
        vectors -= vectors.mean(axis=0)  # they share one strong direction, which says nothing of taste
        self.item_vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        self.user_vectors = self.history.mean_vectors(self.item_vectors)

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self.user_vectors[users] @ self.item_vectors.T

    def fold_in(self, shown: Sessions) -> np.ndarray:
        return row_means(shown.strengths(), self.item_vectors) @ self.item_vectors.T


class _Sentences:
    """Each user's items in time order. Those with the same time, or none, are shuffled for each pass."""

    def __init__(self, train_df: pd.DataFrame, history: History, seed: int) -> None:
        columns = Columns.of(train_df.columns)
        rows = train_df[liked_rows(train_df)]
        users = history.users.codes(rows[USER])
        items = history.items.codes(rows[columns.item])
        times = rows[columns.time].to_numpy() if columns.time else np.zeros(len(rows))
        if columns.order:  # the rows are sorted by it
            times = np.arange(len(rows))
        order = np.lexsort((items, times, users))
        self.items = items[order]
        self.times = times[order]
        self.starts = np.searchsorted(users[order], np.arange(len(history.users) + 1))
        self.random = generator(seed, "sentences")

    def __iter__(self) -> Iterator[list[int]]:
        for user in self.random.permutation(len(self.starts) - 1):
            rows = self.starts[user] + self.random.permutation(self.starts[user + 1] - self.starts[user])
            items = self.items[rows[np.argsort(self.times[rows], kind="stable")]].tolist()
            for start in range(0, len(items), _LONGEST_SENTENCE):
                yield items[start : start + _LONGEST_SENTENCE]
