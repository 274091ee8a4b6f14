"""What luck alone scores."""

import zlib
from dataclasses import dataclass

import numpy as np

from evalrs.lists.outcomes import PAD
from evalrs.models.asked import Asked
from evalrs.models.baseline import Baseline
from evalrs.models.history import completed
from evalrs.seeds import generator


@dataclass(kw_only=True, eq=False)
class Random(Baseline):
    """Unheard items of the train rows, each as likely as any other. Cold users get such a list too."""

    @property
    def _scores_per_query(self) -> float:
        return self.history.mean_length

    def _answer(self, asked: Asked) -> np.ndarray:
        # Enough are drawn to leave k once the barred ones are taken out.
        sizes = np.minimum(len(self.history.items), self.k + np.diff(asked.barred.indptr))
        drawn = np.full((len(asked), sizes.max()), PAD, dtype=np.int32)
        everything = np.arange(len(self.history.items))
        for row, key in enumerate(asked.ids.tolist()):
            among = everything if asked.candidates is None else asked.candidates[row].codes
            size = min(sizes[row], len(among))
            random = generator(self.seed, "random lists", zlib.crc32(str(key).encode()))
            drawn[row, :size] = among[random.choice(len(among), size, replace=False)]
        return completed(drawn, asked.barred, self.history, self.k, fill=drawn[:, :0])
