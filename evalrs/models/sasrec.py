"""Self-attentive sequential recommendation (Kang and McAuley, 2018), in PyTorch."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from evalrs.data.codes import ranges
from evalrs.errors import InputError
from evalrs.models.model import SearchSpace
from evalrs.models.neural import repeatable_torch
from evalrs.models.session_baseline import SessionBaseline
from evalrs.models.session_items import Sessions
from evalrs.seeds import generator


@dataclass(kw_only=True, eq=False)
class SASRec(SessionBaseline):
    """Causal self-attention over a session's items and places. Scores are products with the same item embeddings.

    Unlike the paper's, it learns by a softmax over sampled negatives and not by a logistic loss on one, it learns
    from every window of a long session, and it counts places from a window's start.

    Args:
        factors: The width of the embeddings.
        blocks: Layers of attention, each with one head.
        length: How many of the last items it reads.
        dropout: The share of units dropped in training.
        learning_rate: Of Adam, at the start. It falls evenly to 0.
        negatives: Items drawn for each batch.
        batch_size: About how many items a batch predicts.
        epochs: Passes over the sessions.
        max_batches: Training ends after so many, even within the first pass. Raise it for large data.

    Examples:
        >>> model = evalrs.models.SASRec(k=1, epochs=50)
        >>> model.train(pd.DataFrame({"user_id": [1, 1, 1, 2, 2], "item_id": list("abcde")}))
        >>> model.predict(pd.DataFrame({"query_id": [0], "items": [["a"]]})).to_numpy().tolist()
        [['b']]
    """

    search_space: ClassVar[SearchSpace] = {
        "factors": [32, 64, 128],
        "blocks": (1, 3),
        "dropout": (0.0, 0.6),
        "learning_rate": (5e-4, 0.01, "log"),
    }

    factors: int = 64
    blocks: int = 2
    length: int = 50
    dropout: float = 0.3
    learning_rate: float = 0.005
    negatives: int = 512
    batch_size: int = 512
    epochs: int = 10
    max_batches: int = 1500

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dropout >= 1:
            raise InputError(f"SASRec's dropout is {self.dropout!r}. Give a number from 0 to below 1.")

    def fit(self, train_df: pd.DataFrame) -> None:
        super().fit(train_df)
        with repeatable_torch(self.seed) as torch:
            self.network = self._network(torch.nn)
            self._fit(torch)
            self.network.eval()

    def fold_in(self, shown: Sessions) -> np.ndarray:
        lengths = np.minimum(shown.lengths, self.length)
        states = np.empty((len(shown), self.factors), "f4")
        with repeatable_torch(self.seed) as torch, torch.no_grad():
            for length in np.unique(lengths):
                items = shown.items[shown.starts[1:][lengths == length, None] + np.arange(-length, 0)]
                states[lengths == length] = self._states(torch, torch.from_numpy(items))[:, -1].numpy()
            return states @ self.network["embed"].weight.detach().numpy().T

    def _network(self, nn: Any) -> Any:
        width = self.factors
        blocks = [
            nn.TransformerEncoderLayer(width, 1, width, self.dropout, batch_first=True, norm_first=True)
            for _ in range(self.blocks)
        ]
        items = nn.Embedding(self.sessions.n_items, width, sparse=True)
        places = nn.Embedding(self.length, width)
        for embedding in (items, places):
            nn.init.normal_(embedding.weight, std=0.02)
        layers = {
            "blocks": nn.ModuleList(blocks),
            "dropout": nn.Dropout(self.dropout),
            "norm": nn.LayerNorm(width),
        }
        return nn.ModuleDict({"embed": items, "places": places, **layers})

    def _states(self, torch: Any, items: Any) -> Any:
        """A vector for each place of each row, from the items up to it."""
        network = self.network
        length = items.shape[1]
        states = network["embed"](items) * self.factors**0.5 + network["places"].weight[:length]
        states = network["dropout"](states)
        later = torch.ones(length, length, dtype=torch.bool).triu(1)
        for block in network["blocks"]:
            states = block(states, src_mask=later)
        return network["norm"](states)

    def _fit(self, torch: Any) -> None:
        embed = self.network["embed"]
        batches = list(islice(self._batches(), self.max_batches))
        dense = [part for part in self.network.parameters() if part is not embed.weight]
        optimizers = torch.optim.SparseAdam([embed.weight]), torch.optim.Adam(dense)
        for step, (starts, lengths) in enumerate(batches):
            places = np.arange(lengths.max() + 1)
            # A short window is padded at its end, which no earlier place sees.
            items = torch.from_numpy(self.sessions.items.take(starts[:, None] + places, mode="clip"))
            real = torch.from_numpy(places[:-1] < lengths[:, None])
            states = self._states(torch, items[:, :-1])[real]
            targets = items[:, 1:][real]
            negatives = torch.randint(self.sessions.n_items, (self.negatives,))
            right = (states * embed(targets)).sum(dim=1, keepdim=True)
            wrong = (states @ embed(negatives).T).masked_fill(targets[:, None] == negatives, -torch.inf)
            self.network.zero_grad()
            (-torch.cat([right, wrong], dim=1).log_softmax(dim=1)[:, 0].mean()).backward()
            for optimizer in optimizers:
                optimizer.param_groups[0]["lr"] = self.learning_rate * (1 - step / len(batches))
                with torch.sparse.check_sparse_tensor_invariants(False):
                    optimizer.step()

    def _batches(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Windows of about one length: where each starts in the sessions' items, and how many items it predicts."""
        sessions = self.sessions
        random = generator(self.seed, "self-attention")
        counts = -(-(sessions.lengths - 1) // self.length)
        stops = np.repeat(sessions.starts[1:] - 1, counts) - self.length * ranges(0 * counts, counts)
        starts = np.maximum(stops - self.length, np.repeat(sessions.starts[:-1], counts))
        lengths = stops - starts
        for _ in range(self.epochs if len(starts) else 0):
            order = np.lexsort((random.random(len(starts)), lengths))
            groups = np.split(
                order, np.flatnonzero(np.diff(np.cumsum(lengths[order]) // self.batch_size)) + 1
            )
            for number in random.permutation(len(groups)):
                yield starts[groups[number]], lengths[groups[number]]
