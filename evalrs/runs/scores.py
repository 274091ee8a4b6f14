"""What `score` returns."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.errors import InputError
from evalrs.ingest.lists.rank_accumulator import ReadingSummary
from evalrs.io.files import plain
from evalrs.io.text_table import Cell, Column, TextTable, to_terminal
from evalrs.io.wording import count, number
from evalrs.lists.outcomes import Outcomes
from evalrs.lists.targets import Targets
from evalrs.metrics.accuracy import Metric
from evalrs.notes import Note, infos_among, warnings_among
from evalrs.stats.means import bounded_interval

if TYPE_CHECKING:
    from evalrs.results.result import Result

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
    """What `score` returns: for each name as it was typed, a `.value` and the `.low` and `.high` of its interval.

    Attributes:
        n_users: The users of the truth, or its queries, whom each mean is over.
        notes: What reading had to decide, and what may be a slip.

    Examples:
        >>> scores = evalrs.score({1: [5], 2: [6]}, {1: [5], 2: [7]}, "HR@1")
        >>> scores.per_user()["HR@1"].tolist(), scores.to_result()["HR@1"]
        ([1.0, 0.0], 0.5)
    """

    def __init__(
        self,
        metrics: Mapping[str, Metric],
        truth: Targets,
        ranks: np.ndarray,
        missing: np.ndarray,
        notes: list[Note],
        reading: ReadingSummary,
        intervals: bool,
        make_result: Callable[[], "Result"],
    ) -> None:
        self._metrics = metrics
        self._users = truth.users
        self._missing = missing
        self._outcomes = Outcomes(truth.starts, ranks, truth.gains)
        self._unit = truth.unit
        self._units = truth.units
        self._key = f"{truth.noun}_id"
        self._n_units = len(truth.users if truth.units is None else truth.units.unique())
        self.n_users = len(truth.users)
        self.notes = notes
        self._reading = reading
        self._intervals = intervals
        self._make_result = make_result
        alone = self._n_units == self.n_users
        self._scores = self._means(intervals and alone)
        if intervals and not alone:
            self._scores = {name: self._resampled(name) for name in metrics}
        self._keys = {name: metric.name for name, metric in metrics.items()}
        self._result: Result | None = None

    def __getitem__(self, name: str) -> Score:
        if name not in self._scores:
            from evalrs.metrics.catalogue import look_up

            name = look_up(name, self._keys) or name
        return self._scores[name]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_make_result": None}

    def __iter__(self) -> Iterator[str]:
        return iter(self._scores)

    def __len__(self) -> int:
        return len(self._scores)

    def __repr__(self) -> str:
        above = [f"Warning: {note}" for note in warnings_among(self.notes)]
        below = [f"note: {note}" for note in infos_among(self.notes)]
        return "\n".join([*above, self.to_text(), *below])

    @property
    def reading(self) -> list[str]:
        """What was read: the size of each table, and the column taken for each role."""
        return self._reading.lines if self._result is None else self._result.reading

    @property
    def missing_users(self) -> pd.Index:
        """The users of the truth, or its queries, who have no row in the predictions."""
        return pd.Index(self._users.filter(pa.array(self._missing)).to_pandas(), name=self._key).sort_values()

    def to_result(self) -> "Result":
        """Return these scores as a `Result`, to save, compare, gate or report. Nothing is read again."""
        if self._result is None and self._make_result is None:
            raise InputError(
                "Scores that were copied or pickled no longer know their lists. Score them again."
            )
        self._result = self._make_result() if self._result is None else self._result
        return self._result

    def per_user(self) -> pd.DataFrame:
        """A row for each user of the truth, or each query, and a column for each metric."""
        columns = {name: metric.per_user(self._outcomes) for name, metric in self._metrics.items()}
        table = pd.DataFrame(columns, index=pd.Index(self._users.to_pandas(), name=self._key)).sort_index()
        if rest := [name for name in self if name not in self._metrics]:
            found = self.to_result().outcomes().set_index(self._key)
            found = found.reindex(table.index.astype(found.index.dtype))
            table = table.assign(**{name: found[name].to_numpy() for name in rest if name in found})
        return table

    def to_dict(self) -> dict[str, dict[str, float | None]]:
        """What `evalrs score --json` prints."""
        return plain({name: asdict(score) for name, score in self.items()})

    def to_text(self) -> str:
        """What `evalrs score` prints."""
        with_intervals = any(score.low is not None for score in self.values())
        columns = [Column("value", [Cell(number(score.value, 6)) for score in self.values()])]
        if with_intervals:
            ends = (
                "" if score.low is None else f"{number(score.low, 6)} to {number(score.high, 6)}"
                for score in self.values()
            )
            columns.append(Column("95% interval", list(map(Cell, ends))))
        over = f"{self.n_users:,} user(s)"
        if self._unit:
            over = count(self.n_users, "query")
            over += f"; intervals resample {count(self._n_units, self._unit)}" if with_intervals else ""
        return to_terminal([TextTable("", "metric", list(self), columns, [f"Means over {over}."])])

    def _add_the_rest(self, order: list[Any]) -> None:
        """The tests and scores that need more than the ranks of the targets."""
        from evalrs.results.intervals import estimates_of
        from evalrs.results.result import name_in

        result = self.to_result()
        self.notes += [line for line in result.remarks if line not in self.notes]
        for name, found in estimates_of(result).both.items():
            key = result.tests[name].key if name in result.tests else ""
            if not (key and key in self._keys.values()):
                name = next(
                    (
                        asked
                        for asked in order
                        if isinstance(asked, str)
                        and asked not in self._keys
                        and name_in(result, asked) == name
                    ),
                    name,
                )
                ends = (found.low, found.high) if self._intervals else ()
                self._scores[name] = Score(np.nan if found.value is None else found.value, *ends)
                self._keys[name] = key

    def _resampled(self, name: str) -> Score:
        """A user's queries are not independent, so the interval comes from resampling, as a result's does."""
        from evalrs.metrics.catalogue import accuracy_test
        from evalrs.metrics.measures import Mean
        from evalrs.results.estimates import Resampled
        from evalrs.results.intervals import estimate

        metric = self._metrics[name]
        value = self._scores[name].value
        fold = (self._unit_codes, {name: Mean(np.minimum(metric.per_user(self._outcomes), 1))})
        found = estimate(Resampled([fold], infos={name: accuracy_test(metric).info})).tests[name]
        return Score(value, found.low, found.high)

    @cached_property
    def _unit_codes(self) -> np.ndarray:
        """Number the users or sessions in the order of their ids, which decides the resamples."""
        return pc.rank(self._units, sort_keys="ascending", tiebreaker="dense").to_numpy()

    def _means(self, intervals: bool) -> dict[str, Score]:
        sums, squares = (dict.fromkeys(self._metrics, Fraction()) for _ in range(2))
        for outcomes in _in_blocks(self._outcomes):
            for name, metric in self._metrics.items():
                values = np.minimum(metric.per_user(outcomes), 1)
                sums[name] += _exact_sum(values)
                squares[name] += _exact_sum(values * values) if intervals else 0
        scores = {}
        for name, total in sums.items():
            mean = total / self.n_users
            variance = max(0.0, float(squares[name] / self.n_users - mean**2))
            ends = bounded_interval(float(mean), variance, self.n_users) if intervals else ()
            scores[name] = Score(float(mean), *map(float, ends))
        return scores


def _exact_sum(values: np.ndarray) -> Fraction:
    """Sum values from 0 to 1 in units of 2**-70, so that the order of the users changes no digit."""
    scaled = values * 2.0**30
    coarse = scaled.astype(np.int64)
    fine = ((scaled - coarse) * 2.0**40).astype(np.int64)
    return Fraction((int(coarse.sum()) << 40) + int(fine.sum()), 1 << 70)


def _in_blocks(outcomes: Outcomes) -> Iterator[Outcomes]:
    starts = outcomes.starts
    gains = outcomes.gains
    cuts = np.searchsorted(starts, np.arange(0, starts[-1], _BLOCK_TARGETS))
    cuts = np.unique(np.append(cuts, outcomes.n_users))
    for first, stop in pairwise(cuts):
        targets = slice(starts[first], starts[stop])
        yield Outcomes(
            starts[first : stop + 1] - starts[first],
            outcomes.ranks[targets],
            None if gains is None else gains[targets],
        )
