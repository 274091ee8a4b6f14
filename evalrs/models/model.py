"""What the evaluation asks of a model."""

from typing import Any, Protocol, runtime_checkable

import pandas as pd

# For each setting, a list of choices, `(low, high)` or `(low, high, "log")`: what `Tuned` takes.
SearchSpace = dict[str, list[Any] | tuple[float, float] | tuple[float, float, str]]


@runtime_checkable
class Model(Protocol):
    """What `evaluate` asks of a model. No base class is needed; `ModelContract` tests the rest of the bargain."""

    def train(self, train_df: pd.DataFrame, /) -> object:
        """Learn from one fold's train rows. The frame is the model's own, to change as it likes."""

    def predict(self, user_ids: pd.DataFrame, /) -> Any:
        """Rank items for the users in the column `user_id`, some of whom may have had no train rows.

        Return any form that `evalrs.score` reads: a frame indexed by user id with the best item in its first
        column; a long frame with a rank or a score; a dict by user id; or an array with a row for each user asked.
        Pad short lists with -1 or a missing value. A user with no list is a miss.
        """


class RecModel:
    """An optional base class for a `Model`, as RecList has it."""

    def __init__(self, model: Any = None, **kwargs: Any) -> None:
        self._model = model

    def train(self, train_df: pd.DataFrame) -> None:
        """Train on one fold's events, as `Model.train` describes."""

    def predict(self, user_ids: pd.DataFrame) -> Any:
        """Return a ranked list for each user, as `Model.predict` describes."""
        raise NotImplementedError(f"{type(self).__name__} needs a predict(user_ids) method.")

    @property
    def model(self) -> Any:
        return getattr(self, "_model", None)
