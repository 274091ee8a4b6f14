"""What the baselines that continue a session share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evalrs.models.baseline import Baseline
from evalrs.models.session_items import Sessions


@dataclass(kw_only=True, eq=False)
class SessionBaseline(Baseline):
    """Subclass it with `fit` and `fold_in`. A query that shows nothing continues its user's last session."""

    def fit(self, train_df: pd.DataFrame) -> None:
        self.sessions = Sessions.of(train_df, self.history)
        self.last_sessions = np.zeros(len(self.history.users), dtype=np.intp)
        np.maximum.at(self.last_sessions, self.sessions.users, np.arange(len(self.sessions)))

    def scores(self, users: np.ndarray) -> Any:
        return self.fold_in(self.sessions[self.last_sessions[users]])
