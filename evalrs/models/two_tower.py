"""A two-tower network, in PyTorch."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from evalrs.lists.outcomes import owners_of
from evalrs.models.baseline import Baseline
from evalrs.models.history import row_means
from evalrs.models.model import SearchSpace
from evalrs.models.neural import repeatable_torch
from evalrs.models.session_items import Sessions
from evalrs.seeds import generator


@dataclass(kw_only=True, eq=False)
class TwoTower(Baseline):
    """The user tower is a small network over the mean embedding of the user's items; the item tower embeds ids.

    Each liked item is predicted from the user's other items, by a softmax over sampled negatives.

    Args:
        factors: The width of the embeddings.
        epochs: Passes over the users.
        learning_rate: Of Adagrad.
        temperature: Divides the cosines before the softmax.
        negatives: Items drawn for each batch.
        batch_size: About how many liked pairs a batch has.
    """

    search_space: ClassVar[SearchSpace] = {
        "factors": (16, 256, "log"),
        "epochs": (2, 20, "log"),
        "learning_rate": (0.01, 0.5, "log"),
        "temperature": (0.05, 1.0, "log"),
    }

    factors: int = 64
    epochs: int = 5
    learning_rate: float = 0.1
    temperature: float = 0.25
    negatives: int = 256
    batch_size: int = 1024

    def fit(self, train_df: pd.DataFrame) -> None:
        with repeatable_torch(self.seed) as torch:
            self._fit(torch)

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self.user_vectors[users] @ self.item_vectors.T

    def fold_in(self, shown: Sessions) -> np.ndarray:
        return self._vectors_of(shown.strengths()) @ self.item_vectors.T

    def _vectors_of(self, liked: Any) -> np.ndarray:
        with repeatable_torch(self.seed) as torch:
            pooled = torch.from_numpy(row_means(liked, self.seen_vectors))
            return _user_tower(torch, pooled, [torch.tensor(part) for part in self.weights]).numpy()

    def _fit(self, torch: Any) -> None:
        nn = torch.nn
        unit = torch.nn.functional.normalize
        width = self.factors
        seen, item_tower = (nn.Embedding(len(self.history.items), width, sparse=True) for _ in range(2))
        for embedding in (seen, item_tower):
            nn.init.normal_(embedding.weight, std=0.1)
        layers = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))
        groups = [
            {"params": [seen.weight, item_tower.weight]},
            {"params": list(layers.parameters()), "lr": self.learning_rate / 10},
        ]
        optimizer = torch.optim.Adagrad(groups, lr=self.learning_rate)
        for batch in self._batches():
            users, items, negatives = map(torch.from_numpy, batch)
            own = seen(items)
            others = torch.zeros_like(own).index_add(0, users, own)[users] - own
            queries = _user_tower(torch, others, list(layers.parameters())) / self.temperature
            right = (queries * unit(item_tower(items))).sum(dim=1, keepdim=True)
            logits = torch.cat([right, queries @ unit(item_tower(negatives)).T], dim=1)
            optimizer.zero_grad()
            (-logits.log_softmax(dim=1)[:, 0].mean()).backward()
            with torch.sparse.check_sparse_tensor_invariants(False):
                optimizer.step()
        with torch.no_grad():
            # As arrays, so that a copy of the model answers users without importing torch.
            self.weights = [part.detach().numpy() for part in layers.parameters()]
            self.seen_vectors = seen.weight.detach().numpy()
            self.item_vectors = unit(item_tower.weight).numpy()
        self.user_vectors = self._vectors_of(self.history.liked)

    def _batches(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The items of a few users at a time: each one's user (from 0), the items, and negatives."""
        liked = self.history.liked
        random = generator(self.seed, "two towers")
        sizes = np.diff(liked.indptr)
        for _ in range(self.epochs):
            users = random.permutation(np.flatnonzero(sizes > 1))
            cuts = np.flatnonzero(np.diff(np.cumsum(sizes[users]) // self.batch_size)) + 1
            for group in filter(len, np.split(users, cuts)):
                rows = liked[group]
                negatives = random.integers(liked.shape[1], size=self.negatives)
                yield owners_of(rows.indptr), rows.indices.astype(np.int64), negatives


def _user_tower(torch: Any, pooled: Any, weights: list[Any]) -> Any:
    unit = torch.nn.functional.normalize
    linear = torch.nn.functional.linear
    return unit(unit(pooled) + linear(linear(unit(pooled), *weights[:2]).relu(), *weights[2:]))
