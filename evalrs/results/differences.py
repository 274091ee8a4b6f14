"""The one comparison engine. Every table, page and gate takes its differences and verdicts from here.

Holm's correction spans a family. The headline's pairs are one, so its verdicts do not change when tests are added.
All other tests are a second family, and the slices a third.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

from evalrs.metrics.measures import Pooled
from evalrs.results.per_query import Slice, is_per_query, narrowed, own_slices
from evalrs.results.result import Result, scores_of, shown
from evalrs.results.trainings import Trainings, TrainingValues, paired_trainings
from evalrs.stats.gaps import Gap, holm
from evalrs.stats.means import ALPHA

_OPPOSITE = {"better": "worse", "worse": "better"}


@dataclass(frozen=True)
class Difference:
    """The value of `model` less that of `against`, in one test or score or in one slice of it. For a test of slices, a
    slice's values are hit rates.

    Attributes:
        verdict: "better", "worse", "differs" (where neither way is better), "unclear", or "untested".
        gap: The noise that it was judged by. None where it is untested.
        level: The significance level that Holm's method held it to. The interval is at that level too.
    """

    model: str
    against: str
    test: str
    slice: str | None
    baseline: float | None
    value: float | None
    higher_is_better: bool | None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    verdict: str = "untested"
    gap: Gap | None = field(default=None, repr=False)
    level: float = ALPHA

    @property
    def difference(self) -> float | None:
        return None if self.value is None or self.baseline is None else self.value - self.baseline

    @property
    def lift(self) -> float | None:
        """The difference as a share of the baseline's size."""
        return self.difference / abs(self.baseline) if self.difference is not None and self.baseline else None

    @property
    def is_clear(self) -> bool:
        return self.verdict not in ("unclear", "untested")

    @property
    def detectable(self) -> float | None:
        """The least difference that would have been shown with 80% power."""
        return self.gap.detectable(self.level) if self.gap else None

    @property
    def noise(self) -> str | None:
        """The larger source of it: "users" or "seeds"."""
        if self.gap is None:
            return None
        return "seeds" if self.gap.training_error > self.gap.user_error else "users"

    def seen_from(self, model: str) -> "Difference":
        """Return it as `model` less the other."""
        if model == self.model:
            return self
        return replace(
            self,
            model=self.against,
            against=self.model,
            baseline=self.value,
            value=self.baseline,
            low=None if self.high is None else 0.0 - self.high,
            high=None if self.low is None else 0.0 - self.low,
            verdict=_OPPOSITE.get(self.verdict, self.verdict),
            gap=self.gap and self.gap.reversed(),
        )


class Differences:
    """All pairs of some models, each given as its trainings. Unless they are `paired`, they need not share folds."""

    def __init__(self, models: Mapping[str, Sequence[Result]], *, paired: bool = True) -> None:
        self._models = models
        self._paired = paired
        self._results = [result for trainings in models.values() for result in trainings]
        sides = paired_trainings(list(models.values())) if paired else map(Trainings, models.values())
        self._sides = dict(zip(models, sides, strict=True))
        self.headline = self._results[0].suite.headline

    @cached_property
    def shown(self) -> dict[str, bool | None]:
        """The tests and scores that the results show, the headline first, and whether higher is better."""
        directions: dict[str, bool | None] = {}
        for result in self._results:
            directions |= {name: info.higher_is_better for name, info in shown(result, result.tests).items()}
        for result in self._results:
            directions |= {score.name: True for score in scores_of(result, only_shown=True)}
        return dict(sorted(directions.items(), key=lambda entry: entry[0] != self.headline))

    def trained(self, test: str) -> dict[str, TrainingValues]:
        """Return the models that have a value for the test."""
        return {name: side.tests[test] for name, side in self._sides.items() if test in side.tests}

    def of(self, test: str, model: str, against: str) -> Difference | None:
        """Return None if neither model has the test."""
        found = self._of_tests.get((test, frozenset((model, against))))
        return found and found.seen_from(model)

    def between(self, model: str, against: str) -> list[Difference]:
        """Return the difference in each test and score that either model has."""
        return [found for test in self._tests_of(against, model) if (found := self.of(test, model, against))]

    def in_slices(
        self, models: Sequence[str], against: str, more: Mapping[str, Sequence[Slice]] | None = None
    ) -> list[Difference]:
        """Return the differences of `models` in the slices of each test of slices, and in `more` of other tests."""
        more = more or {}
        rows: list[Difference] = []
        for model in models:
            for test in self._tests_of(against, model):
                slices = [*more.get(test, ()), *own_slices(self._models[against][0], test)]
                rows += self._in_slices(model, against, test, slices)
        return judged(rows, [row.test in self.shown or row.test in more for row in rows])

    @cached_property
    def _of_tests(self) -> dict[tuple[str, frozenset[str]], Difference]:
        rows = [
            self._unjudged(model, against, test, None, self._sides[against], self._sides[model])
            for against, model in combinations(self._models, 2)
            for test in self._tests_of(against, model)
        ]
        # A file of 0.1.0 may hold tests that are not shown. They must not widen the others' intervals.
        families = [(row.test == self.headline, row.test in self.shown) for row in rows]
        return {(row.test, frozenset((row.model, row.against))): row for row in judged(rows, families)}

    def _tests_of(self, *models: str) -> list[str]:
        runs = [run for model in models for run in self._sides[model].runs]
        tests = [test for run in runs for test in run.values]
        return list(dict.fromkeys([*tests, *(score.name for run in runs for score in run.scores)]))

    def _in_slices(
        self, model: str, against: str, test: str, slices: Sequence[Slice]
    ) -> Iterator[Difference]:
        """Yield the difference in one test for each slice."""
        sides = [self._sides[against], self._sides[model]]
        if not slices or not all(
            test in run.samples or test in run.tests for side in sides for run in side.runs
        ):
            return
        before, after = (
            zip(*(narrowed(result, test, slices) for result in self._models[name]), strict=True)
            for name in (against, model)
        )
        for part, old_results, new_results in zip(slices, before, after, strict=True):
            old = Trainings(old_results, resampler=sides[0].resampler)
            new = Trainings(new_results, resampler=sides[1].resampler)
            if test in old.tests and test in new.tests:
                yield self._unjudged(model, against, test, str(part), old, new)

    def _unjudged(
        self, model: str, against: str, test: str, part: str | None, before: Trainings, after: Trainings
    ) -> Difference:
        old = before.tests.get(test)
        new = after.tests.get(test)
        if old and new and old.basis != new.basis:  # a score over other tests is another measure
            old = None
        first = self._models[against][0]
        second = self._models[model][0]
        gap = None
        if old and new and not depends_on_size(test, first, second):
            gap = new.gap_from(old, paired=self._paired)
        direction = _higher_is_better(first if test in first.tests else second, test, part)
        values = (old.value if old else None, new.value if new else None)
        return Difference(model, against, test, part, *values, direction, gap=gap)


def with_others(
    models: Mapping[str, Sequence[Result]], others: Sequence[Sequence[Result]]
) -> dict[str, Sequence[Result]]:
    """Add models that only count towards the number of pairs, under names that no model can have."""
    return {**models, **{f"\0{number}": trainings for number, trainings in enumerate(others)}}


def depends_on_size(test: str, first: Result, second: Result) -> bool:
    """Return whether the test is of all lists together, as coverage is, and the runs differ in their number."""
    sizes = [{fold.test_users for fold in result.folds} for result in (first, second)]
    return sizes[0] != sizes[1] and any(isinstance(measure, Pooled) for measure in first.measures(test))


def _higher_is_better(result: Result, test: str, slice_name: str | None) -> bool | None:
    if test not in result.tests or (slice_name is not None and not is_per_query(result, test)):
        return True  # a score, or a hit rate
    return result.tests[test].higher_is_better


def judged(rows: Sequence[Difference], families: Sequence[object]) -> list[Difference]:
    """Give each row that has a gap its interval and its verdict, by Holm's method within its family."""
    found = list(rows)
    for family in set(families):
        gaps = {place: row.gap for place, row in enumerate(rows) if row.gap and families[place] == family}
        p_values = [gap.p_value for gap in gaps.values()]
        for (place, gap), p_value, adjusted, level in zip(
            gaps.items(), p_values, *holm(p_values), strict=True
        ):
            # The interval leaves out 0 just when the adjusted p-value is under 0.05.
            low, high = gap.interval(level)
            if low <= 0 <= high or adjusted >= ALPHA:
                adjusted = max(adjusted, ALPHA)
                low = min(low, 0.0)
                high = max(high, 0.0)
            verdict = "unclear" if adjusted >= ALPHA else _direction(low > 0, rows[place].higher_is_better)
            found[place] = replace(
                rows[place],
                low=low,
                high=high,
                p_value=p_value,
                p_adjusted=adjusted,
                verdict=verdict,
                level=level,
            )
    return found


def _direction(rose: bool, higher_is_better: bool | None) -> str:
    if higher_is_better is None:
        return "differs"
    return "better" if rose == higher_is_better else "worse"
