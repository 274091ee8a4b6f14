"""What the evaluation asks of a model."""

from typing import Any

import pandas as pd


class RecModel:
    """Any object with `train` and `predict` is a model; this base class only documents the two."""

    def __init__(self, model: Any = None, **kwargs: Any) -> None:
        self._model = model

    def train(self, train_df: pd.DataFrame) -> None:
        """Learn from one fold's train rows. The frame is the model's own, to change as it likes."""

    def predict(self, user_ids: pd.DataFrame) -> pd.DataFrame:
        """Rank items for the users in the column `user_id`.

        Return a frame indexed by user id, with the best item in the first column. Pad short lists with -1
        or a missing value.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a predict(user_ids) method.")

    @property
    def model(self) -> Any:
        return getattr(self, "_model", None)
