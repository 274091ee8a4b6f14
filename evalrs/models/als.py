"""Matrix factorisation by alternating least squares."""

from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from evalrs.models.implicit_model import ImplicitBaseline
from evalrs.models.model import SearchSpace


@dataclass(kw_only=True, eq=False)
class ALS(ImplicitBaseline):
    """Fits 1 to liked pairs, with a confidence of `alpha` times their strength, and 0 to all others.

    Args:
        factors: The width of the vectors.
        regularization: The weight of their squared lengths in the loss.
        alpha: The confidence in a liked pair, for each unit of its strength: 1 + ln(its total weight).
        epochs: Rounds of least squares.
    """

    search_space: ClassVar[SearchSpace] = {
        "factors": (16, 256, "log"),
        "regularization": (0.01, 1000.0, "log"),
        "alpha": (1.0, 100.0, "log"),
    }

    factors: int = 64
    regularization: float = 30.0
    alpha: float = 10.0
    epochs: int = 15

    def fit(self, train_df: pd.DataFrame) -> None:
        from implicit.cpu.als import AlternatingLeastSquares

        self.fitted = AlternatingLeastSquares(
            factors=self.factors,
            regularization=self.regularization,
            alpha=self.alpha,
            iterations=self.epochs,
            random_state=self.seed,
        )
        self.fitted.fit(self.history.liked, show_progress=False)
