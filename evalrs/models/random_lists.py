"""What chance alone scores."""

import zlib
from dataclasses import dataclass

import numpy as np

from evalrs.lists.outcomes import PAD
from evalrs.models.baseline import Baseline
from evalrs.models.history import completed
from evalrs.models.query_batches import QueryBatch
from evalrs.seeds import generator


@dataclass(kw_only=True, eq=False)
class Random(Baseline):
    """Unseen items of the train rows, each as likely as any other. Cold users get such a list too.

    Where there are candidates, all are as likely as each other, whether or not the train rows have them.
    """

    @property
    def _scores_per_query(self) -> float:
        return self.history.mean_length

    def _answer(self, asked: QueryBatch) -> np.ndarray:
        # Enough are drawn to leave k once the barred ones are taken out.
        sizes = np.minimum(len(self.history.items), asked.k + np.diff(asked.barred.indptr))
        drawn = np.full((len(asked), sizes.max()), PAD, dtype=np.int32)
        everything = np.arange(len(self.history.items))
        for row, key in enumerate(asked.ids.tolist()):
            among = everything if asked.candidates is None else asked.candidates[row].codes
            size = min(sizes[row], len(among))
            random = generator(self.seed, "random lists", zlib.crc32(str(key).encode()))
            drawn[row, :size] = among[random.choice(len(among), size, replace=False)]
        return completed(drawn, asked.barred, self.history, asked.k, fill=drawn[:, :0])

    def _add_unknown(
        self, listed: np.ndarray, n_listed: int, unknown: np.ndarray, asked: QueryBatch, row: int
    ) -> None:
        """Mix them in at random. Their ids may follow age or popularity, and being new may itself predict a click."""
        assert asked.candidates is not None
        n_known = n_listed
        if n_listed == len(listed):  # the list was cut, so there may be more
            starts = asked.barred.indptr
            barred = asked.barred.indices[starts[row] : starts[row + 1]]
            n_known = int(np.count_nonzero(~np.isin(asked.candidates[row].codes, barred)))
        n_all = n_known + len(unknown)
        random = generator(self.seed, "random new items", zlib.crc32(str(asked.ids[row]).encode()))
        # The width depends on the other queries' candidates, so it must not change what is drawn.
        drawn = random.choice(n_all, min(self.k, n_all), replace=False)
        is_known = drawn < n_known
        mixed = listed[: len(drawn)]
        mixed[is_known] = listed[: np.count_nonzero(is_known)].copy()
        mixed[~is_known] = unknown[drawn[~is_known] - n_known]
