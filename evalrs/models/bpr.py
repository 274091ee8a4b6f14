"""Matrix factorisation by Bayesian personalised ranking."""

from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from evalrs.models.implicit_model import ImplicitBaseline
from evalrs.models.model import SearchSpace


@dataclass(kw_only=True, eq=False)
class BPR(ImplicitBaseline):
    """Learns to score a liked item above one drawn from the other users' items.

    Args:
        factors: The width of the vectors.
        regularization: The weight of their squared lengths beside the loss, −ln σ(liked score − drawn score).
        learning_rate: Of stochastic gradient descent.
        epochs: Passes over the liked pairs.
    """

    search_space: ClassVar[SearchSpace] = {
        "factors": (16, 256, "log"),
        "regularization": (1e-4, 0.1, "log"),
        "learning_rate": (0.005, 0.2, "log"),
    }

    factors: int = 64
    regularization: float = 0.03
    learning_rate: float = 0.05
    epochs: int = 100

    def fit(self, train_df: pd.DataFrame) -> None:
        from implicit.cpu.bpr import BayesianPersonalizedRanking

        self.fitted = BayesianPersonalizedRanking(
            factors=self.factors,
            regularization=self.regularization,
            learning_rate=self.learning_rate,
            iterations=self.epochs,
            random_state=self.seed,
            num_threads=1,  # threads race, so the result would differ from run to run
        )
        self.fitted.fit(self.history.liked, show_progress=False)
