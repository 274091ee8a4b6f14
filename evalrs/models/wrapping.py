"""What the wrappers of libraries that learn from a table of events share."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.tables import USER, Columns
from evalrs.models.baseline import Baseline
from evalrs.models.history import liked_rows

UNSCORED = np.finfo(np.float32).min  # ranks last, where -inf would bar


@dataclass(eq=False)
class Wrapper(Baseline):
    """The base class of wrappers whose `fit` leaves a fitted copy of `unfitted` in `self.fitted`."""

    unfitted: Any = field()

    @property
    def model(self) -> Any:
        return getattr(self, "fitted", None)

    @property
    def _is_thread_safe(self) -> bool:
        return False

    def _events(self, train_df: pd.DataFrame) -> pd.DataFrame:
        """The liked rows in codes, with `weight` and `timestamp` (in seconds) where the train frame has them."""
        columns = Columns.of(train_df.columns)
        events = pd.DataFrame(
            {
                "user_id": self.history.users.codes(train_df[USER]).astype(np.int64),
                "item_id": self.history.items.codes(train_df[columns.item]).astype(np.int64),
            }
        )
        if weight := columns.weight or columns.relevance:
            events["weight"] = train_df[weight].to_numpy(dtype=float, na_value=1)
        if columns.time:
            events["timestamp"] = train_df[columns.time].to_numpy()
        return events[liked_rows(train_df)].reset_index(drop=True)
