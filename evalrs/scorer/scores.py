"""What `score` returns."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from evalrs.metrics.names import Metric
from evalrs.metrics.outcomes import Outcomes
from evalrs.scorer.targets import Targets
from evalrs.stats.means import Moments, bounded_interval

_BLOCK_TARGETS = 1 << 16


@dataclass(frozen=True)
class Score:
    """A mean over users, and its 95% interval unless intervals were switched off."""

    value: float
    low: float | None = None
    high: float | None = None

    def __float__(self) -> float:
        return self.value


class Scores(Mapping[str, Score]):
    """A `Score` for each metric, under its name as it was typed."""

    def __init__(
        self,
        metrics: Mapping[str, Metric],
        truth: Targets,
        ranks: np.ndarray,
        missing: np.ndarray,
        *,
        notes: list[str],
        intervals: bool,
    ) -> None:
        self._metrics, self._users, self._missing = metrics, truth.users, missing
        self._outcomes = Outcomes(truth.starts, ranks, truth.gains)
        self.n_users = len(truth.users)
        self.notes = notes
        self._scores = self._means(intervals)

    def __getitem__(self, name: str) -> Score:
        return self._scores[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._scores)

    def __len__(self) -> int:
        return len(self._scores)

    def __repr__(self) -> str:
        return "\n".join([self.to_text(), *(f"note: {note}" for note in self.notes)])

    @property
    def missing_users(self) -> pd.Index:
        """The users of the truth who have no row in the predictions."""
        return pd.Index(self._users.filter(pa.array(self._missing)).to_pandas(), name="user_id").sort_values()

    def per_user(self) -> pd.DataFrame:
        """A row for each user of the truth, and a column for each metric."""
        columns = {name: metric.per_user(self._outcomes) for name, metric in self._metrics.items()}
        return pd.DataFrame(columns, index=pd.Index(self._users.to_pandas(), name="user_id")).sort_index()

    def to_dict(self) -> dict[str, dict[str, float | None]]:
        """What `evalrs score --json` prints."""
        return {name: asdict(score) for name, score in self.items()}

    def to_text(self) -> str:
        """What `evalrs score` prints."""
        width = max(len("metric"), *map(len, self))
        with_intervals = any(score.low is not None for score in self.values())
        lines = [f"{'metric':{width}}  value     {'95% interval' if with_intervals else ''}".rstrip()]
        for name, score in self.items():
            interval = f"  {score.low:.6f} to {score.high:.6f}" if with_intervals else ""
            lines.append(f"{name:{width}}  {score.value:.6f}{interval}")
        return "\n".join([*lines, f"Means over {self.n_users:,} user(s)."])

    def _means(self, intervals: bool) -> dict[str, Score]:
        sums: dict[str, list[float]] = {name: [] for name in self._metrics}
        moments = dict.fromkeys(self._metrics, Moments())
        for outcomes in _in_blocks(self._outcomes):
            for name, metric in self._metrics.items():
                values = metric.per_user(outcomes)
                sums[name].append(float(values.sum()))
                if intervals:
                    moments[name] += Moments.of(values)
        scores = {name: Score(min(math.fsum(parts) / self.n_users, 1.0)) for name, parts in sums.items()}
        for name, score in scores.items() if intervals else ():
            low, high = bounded_interval(score.value, moments[name].squares / self.n_users, self.n_users)
            scores[name] = Score(score.value, float(low), float(high))
        return scores


def _in_blocks(outcomes: Outcomes) -> Iterator[Outcomes]:
    starts, gains = outcomes.starts, outcomes.gains
    cuts = np.searchsorted(starts, np.arange(0, starts[-1], _BLOCK_TARGETS))
    cuts = np.unique(np.append(cuts, outcomes.n_users))
    for first, stop in pairwise(cuts):
        targets = slice(starts[first], starts[stop])
        yield Outcomes(
            starts[first : stop + 1] - starts[first],
            outcomes.ranks[targets],
            None if gains is None else gains[targets],
        )
