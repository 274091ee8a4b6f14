"""The result of `estimate`: what a policy would earn, set against what the log did."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

import pandas as pd

from evalrs.errors import InputError
from evalrs.metrics.measures import Weighted
from evalrs.offpolicy.policy_gaps import PolicyGap
from evalrs.offpolicy.sample import WeightedSample
from evalrs.results.differences import Difference, judged
from evalrs.results.per_query import PerQuery, Slice, named_slices, per_query_test
from evalrs.results.regression import MORE_USERS
from evalrs.results.result import RIPS, SNIPS, Result, resampled

LOGGED = "the logging policy"


@dataclass(frozen=True)
class SliceValue:
    """The policy against the logging policy in one slice. `low` and `high` bound the policy's own value."""

    slice: Slice
    rows: int
    effective_clicks: float
    low: float | None
    high: float | None
    difference: Difference


class PolicyEstimate(Result):
    """What `estimate` returns. It is a `Result`, so `compare`, the gate and the report take it.

    Its test `snips` is the policy's reward per row. It also has `rips` if the log has prefix propensities.
    `print` it for the answer in words.

    Examples:
        >>> log = pd.DataFrame({"item_id": [1, 2] * 200, "click": [1, 0, 0, 0] * 100, "propensity": 0.5})
        >>> estimate = evalrs.estimate(log, [1])
        >>> estimate["snips"], estimate.to_dict()["logged"], estimate.to_dict()["verdict"]
        (0.5, 0.25, 'better')
    """

    def to_dict(self) -> dict[str, Any]:
        """Return the estimates, the intervals, the verdict and the diagnostics, as `--json` prints them."""
        sample = self._samples[SNIPS]
        figures: dict[str, Any] = {"value": sample.value, **_ends("", sample.interval())}
        figures |= {"logged": self._logged.value, **_ends("logged_", self._logged.interval())}
        figures |= _judgement("", self._against_logged[SNIPS])
        figures |= {"snips": sample.snips, "ips": sample.ips}
        if sample.dr is not None:
            figures |= {"dm": sample.dm, "dr": sample.dr, **_ends("dr_", sample.dr_interval())}
        if by_prefix := self._samples.get(RIPS):
            figures |= {"rips": by_prefix.value, **_ends("rips_", by_prefix.interval())}
            figures |= _judgement("rips_", self._against_logged[RIPS])
        return figures | {
            "rows": sample.rows,
            "unit": self.folds[0].unit,
            "units": sample.n_units,
            "mean_weight": sample.mean_weight,
            "max_weight": sample.max_weight,
            "ess": sample.ess,
            "effective_clicks": sample.effective_clicks,
            "support_alarm": sample.has_alarm or sample.unsupported > 0,
            "unsupported": sample.unsupported,
            "rows_needed": self._rows_needed(),
        }

    def to_result(self) -> Result:
        """Return itself, so that code which takes what `score` returns takes this too."""
        return self

    def slices(self, test: str | None = None, by: str | Sequence[str] | None = None) -> pd.DataFrame:
        """A row for each slice: the policy's value, the logged one, their difference and a verdict.

        The differences' intervals and the verdicts allow for the number of slices, by Holm's method.

        Args:
            test: "snips", the default, or "rips".
            by: One column of the log, or several. By default, all that the estimate keeps.
        """
        columns = [by] if isinstance(by, str) else by or ()
        rows = [
            {
                "slice": str(part.slice),
                "rows": part.rows,
                "effective_clicks": part.effective_clicks,
                "value": part.difference.value,
                "low": part.low,
                "high": part.high,
                "logged": part.difference.baseline,
                **_judgement("", part.difference),
            }
            for part in slice_values(self, test or SNIPS, columns)
        ]
        return pd.DataFrame(rows, columns=list(rows[0]) if rows else ["slice", "verdict"])

    def outcomes(self) -> pd.DataFrame:
        """A row for each row of the log that was judged, with its importance weight and its reward."""
        measure = self._samples[SNIPS].measure
        shown = 1.0 if measure.empty is None else 1 - measure.empty
        return pd.DataFrame({"weight": measure.weights * shown, "reward": measure.rewards})

    def lists(self, fold: int) -> NoReturn:
        """An estimate keeps no lists, so this raises."""
        raise InputError("An estimate keeps each row's weight and reward, and no lists. See outcomes().")

    def with_tests(self, tests: Any, **options: Any) -> NoReturn:
        """An estimate has no held-out items, so this raises."""
        raise InputError(
            "An estimate has no lists and no held-out items to test. Use evalrs.score for those."
        )

    @cached_property
    def _samples(self) -> dict[str, WeightedSample]:
        return resampled(self).samples

    @cached_property
    def _logged(self) -> WeightedSample:
        return self._samples[SNIPS].as_logged()

    @cached_property
    def _against_logged(self) -> dict[str, Difference]:
        rows = [_unjudged(self, test, None, sample, self._logged) for test, sample in self._samples.items()]
        return {row.test: row for row in judged(rows, [row.test for row in rows])}

    def _rows_needed(self) -> int | None:
        """Return how long a log would show the difference, if it stayed as it is."""
        difference = self._against_logged[SNIPS]
        gap = difference.gap
        if difference.verdict != "unclear" or not isinstance(gap, PolicyGap) or gap.is_same:
            return None
        times = next((times for times in MORE_USERS if gap.with_more(users=times).is_clear()), None)
        return None if times is None else int(float(f"{times * self._logged.rows:.2g}"))


def slice_values(estimate: Result, test: str = SNIPS, columns: Sequence[str] = ()) -> list[SliceValue]:
    """Return each slice of the columns, or of all, with a verdict that allows for their number."""
    test = per_query_test(estimate, test)
    rows = PerQuery.of(estimate, test)
    run = resampled(estimate)
    values = []
    for part in named_slices(estimate, test, columns):
        (measure,) = rows.within(part)
        assert isinstance(measure, Weighted)
        sample = run.sample_of(measure)
        difference = _unjudged(estimate, test, str(part), sample, sample.as_logged())
        low, high = sample.interval() or (None, None)
        values.append(SliceValue(part, sample.rows, sample.effective_clicks, low, high, difference))
    differences = judged([value.difference for value in values], [0] * len(values))
    return [replace(value, difference=row) for value, row in zip(values, differences, strict=True)]


def _unjudged(
    estimate: Result, test: str, part: str | None, sample: WeightedSample, logged: WeightedSample
) -> Difference:
    gap = PolicyGap.of(logged, sample)
    return Difference(estimate.model, LOGGED, test, part, logged.value, sample.value, True, gap=gap)


def _ends(prefix: str, interval: tuple[float, float] | None) -> dict[str, float | None]:
    low, high = interval or (None, None)
    return {f"{prefix}low": low, f"{prefix}high": high}


def _judgement(prefix: str, row: Difference) -> dict[str, Any]:
    return {
        f"{prefix}difference": row.difference,
        f"{prefix}difference_low": row.low,
        f"{prefix}difference_high": row.high,
        f"{prefix}verdict": None if row.gap is None else row.verdict,
    }
