"""The differences of models from a baseline, for every test, slice and score."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from evalrs.metrics.measures import Mean, Pooled, Sliced, over_folds, ratio
from evalrs.results.per_query import Slice, is_per_query, narrowed, own_slices
from evalrs.results.result import Result
from evalrs.results.scores import Resampled
from evalrs.results.trainings import Trainings, paired_trainings
from evalrs.stats.draws import Contrast, Draws, Swaps, Tested, hit_floor, judge
from evalrs.stats.gaps import Gap, judge_gaps
from evalrs.stats.resampling import Resampler, moved, weighted_sums
from evalrs.stats.slices import SlicedSample


@dataclass(frozen=True)
class Difference:
    """A `slice` of a test of slices has its hit rates. The intervals of a comparison allow for all its rows."""

    model: str
    test: str
    slice: str | None
    baseline: float | None
    value: float | None
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    verdict: str = "untested"  # else "better", "worse", "differs" (neither way is better) or "unclear"


Found = tuple[Difference, Contrast | None]
Runs = Result | Sequence[Result]  # one run, or the trainings of one model


def differences(
    baseline: Runs,
    others: Mapping[str, Runs],
    family: Callable[[str, str | None], str | None],
    *,
    paired: bool = True,
    slices: Mapping[str, Sequence[Slice]] | None = None,
) -> list[Difference]:
    """The correction spans each `family` of tests and slices; those of none are left out.

    `slices` are those of tests with a value for each query. A test of slices brings its own.
    """
    first, *rest = ([it] if isinstance(it, Result) else list(it) for it in (baseline, *others.values()))
    sides = dict(zip(others, rest, strict=True))
    found: Iterable[tuple[Difference, Any]]
    judged: Callable[[list[Any]], list[Tested]]
    if can_exchange([first, *rest], paired=paired):
        swaps = Swaps(Resampler([np.asarray(fold.resampled_by) for fold in first[0].folds]))
        found, judged = _exchanged(first, sides, slices or {}, swaps), partial(judge, swaps=swaps)
    else:
        found, judged = _gaps(first, sides, slices or {}, family, paired), _by_holm
    found = [(row, it) for row, it in found if family(row.test, row.slice)]
    gaps: list[tuple[Difference, Any]] = [(row, it) for row, it in found if it]
    tested = {
        kind: iter(judged([it for row, it in gaps if family(row.test, row.slice) == kind]))
        for kind in {family(row.test, row.slice) for row, _ in found}
    }
    rows = []
    for row, contrast in found:
        if row.value is not None and row.baseline is not None:
            row = replace(row, difference=row.value - row.baseline)
        if contrast:
            outcome = next(tested[family(row.test, row.slice)])
            verdict = outcome.verdict(higher_is_better(first[0], row.test, row.slice))
            row = replace(row, **vars(outcome), verdict=verdict)
        rows.append(row)
    return rows


def can_exchange(models: Sequence[Sequence[Result]], *, paired: bool) -> bool:
    """Whether each user has just one outcome under each model, so that the two can change sides."""
    return paired and all(len(it) == 1 for it in models)


def depends_on_size(test: str, first: Result, second: Result) -> bool:
    """Whether it is of all lists together, as coverage is, and the runs differ in how many they have."""
    sizes = ({fold.test_users for fold in it.folds} for it in (first, second))
    return any(isinstance(it, Pooled) for it in first.measures(test)) and next(sizes) != next(sizes)


def higher_is_better(record: Result, test: str, slice_name: str | None) -> bool | None:
    if test not in record.tests or (slice_name is not None and not is_per_query(record, test)):
        return True  # a score, or a hit rate
    return record.tests[test].higher_is_better


def _exchanged(
    first: list[Result],
    others: Mapping[str, list[Result]],
    slices: Mapping[str, Sequence[Slice]],
    swaps: Swaps,
) -> Iterator[Found]:
    before, *afters = paired_trainings([first, *others.values()])
    assert before.resampler is not None
    for (name, records), after in zip(others.items(), afters, strict=True):
        for row, contrast in _Pair(name, before.runs[0], after.runs[0], before.resampler, swaps).rows():
            yield row, contrast
            parts = slices.get(row.test, ()) if contrast and row.slice is None else ()
            for part, one, other in _in_slices(first, records, row.test, parts, before.resampler):
                if row.test in one.tests and row.test in other.tests:
                    pair = _Pair(name, one.runs[0], other.runs[0], before.resampler, swaps)
                    yield from ((replace(it, slice=str(part)), its) for it, its in pair.rows())


def _gaps(
    first: list[Result],
    others: Mapping[str, list[Result]],
    slices: Mapping[str, Sequence[Slice]],
    family: Callable[[str, str | None], str | None],
    paired: bool,
) -> Iterator[tuple[Difference, Gap | None]]:
    def found(name: str, test: str, part: str | None, *sides: Trainings) -> tuple[Difference, Gap | None]:
        old, new = (side.tests.get(test) for side in sides)
        if old and new and old.basis != new.basis:
            old = None
        row = Difference(name, test, part, old.value if old else None, new.value if new else None)
        if not (old and new and family(test, part)) or depends_on_size(test, first[0], others[name][0]):
            return row, None
        return row, new.gap_from(old, paired=paired)

    models = [first, *others.values()]
    before, *afters = paired_trainings(models) if paired else map(Trainings, models)
    for (name, records), after in zip(others.items(), afters, strict=True):
        runs = (*before.runs, *after.runs)
        tests = [*(it for run in runs for it in run.values), *(it.name for run in runs for it in run.scores)]
        for test in dict.fromkeys(tests):
            yield found(name, test, None, before, after)
            parts = [
                it for it in (*slices.get(test, ()), *own_slices(first[0], test)) if family(test, str(it))
            ]
            if parts and all(test in run.tests for run in runs):
                resamplers = before.resampler, after.resampler
                for part, *sides in _in_slices(first, records, test, parts, *resamplers):
                    if all(test in side.tests for side in sides):
                        yield found(name, test, str(part), *sides)


def _in_slices(
    first: list[Result],
    second: list[Result],
    test: str,
    parts: Sequence[Slice],
    *resamplers: Resampler | None,
) -> Iterator[tuple[Slice, Trainings, Trainings]]:
    if parts:
        sides = (zip(*(narrowed(it, test, parts) for it in side), strict=True) for side in (first, second))
        for part, one, other in zip(parts, *sides, strict=True):
            yield part, Trainings(one, resampler=resamplers[0]), Trainings(other, resampler=resamplers[-1])


def _by_holm(gaps: Sequence[Gap]) -> list[Tested]:
    return [tested for tested, _ in judge_gaps(gaps)]


@dataclass(frozen=True)
class _Pair:
    name: str
    first: Resampled
    second: Resampled
    resampler: Resampler
    swaps: Swaps

    def rows(self) -> Iterator[Found]:
        for test in dict.fromkeys([*self.first.values, *self.second.values]):
            yield from self._test(test)
        yield from self._scores()

    def _test(self, test: str) -> Iterator[Found]:
        row = Difference(self.name, test, None, self.first.values.get(test), self.second.values.get(test))
        if test not in self.first.tests or test not in self.second.tests:
            yield row, None
            return
        before, after = self.first.measures[test], self.second.measures[test]
        draws = self.first.tests[test], self.second.tests[test]
        if not all(map(_can_swap, before, after)):
            yield row, Contrast.of(*draws, bounds=self.first.bounds(test))
            return
        shifts = [self._shift(fold, *pair) for fold, pair in enumerate(zip(before, after, strict=True))]
        null = _shifted(self.second, test, shifts, -1) - _shifted(self.first, test, shifts, 1)
        floor = 0.0
        if all(type(it) is Mean and it.is_rate for it in (*before, *after)):
            counted = self.resampler.sum_by_user([~np.isnan(it.values) for it in before])
            floor = hit_floor(int(np.count_nonzero(counted)))
        yield row, Contrast.of(*draws, null, floor, self.first.bounds(test))
        if test in self.first.sliced:
            yield from self._slices(test, shifts)

    def _shift(self, fold: int, before: Any, after: Any) -> np.ndarray:
        """What each arrangement moves from the second run's sums to the first's."""
        gaps = self.resampler.bucket_sums(fold, after) - self.resampler.bucket_sums(fold, before)
        return weighted_sums(self.swaps.weights, gaps)

    def _slices(self, test: str, shifts: Sequence[np.ndarray]) -> Iterator[Found]:
        samples = self.first.sliced[test], self.second.sliced[test]
        values, resampled, swapped = [], [], []
        for sample, sign in zip(samples, (1, -1), strict=True):
            measures = sample.measures
            values.append(_hit_rates(sample, [it.sums for it in measures]))
            resampled.append(_hit_rates(sample, self.resampler.resampled(measures)))
            swapped.append(
                _hit_rates(
                    sample, [it.sums + sign * shift for it, shift in zip(measures, shifts, strict=True)]
                )
            )
        for cell, name in enumerate(samples[0].names, start=1):
            before, after = (Draws.smooth(float(values[n][cell]), resampled[n][:, cell]) for n in (0, 1))
            if np.isfinite(after.value - before.value):
                null, floor = (
                    swapped[1][:, cell] - swapped[0][:, cell],
                    hit_floor(samples[0].pooled.users[cell]),
                )
                row = Difference(self.name, test, name, before.value, after.value)
                yield row, Contrast.of(before, after, null, floor, (0, 1))

    def _scores(self) -> Iterator[Found]:
        first, second = ({score.name: score for score in run.scores} for run in (self.first, self.second))
        for name in {**first, **second}:
            old, new = first.get(name), second.get(name)
            before, after, contrast = old and old.value(self.first), new and new.value(self.second), None
            if old and new and old.basis(self.first) != new.basis(self.second):
                before = None
            elif old and new and all(draws := (old.draws(self.first), new.draws(self.second))):
                ends = (*old.bounds(self.first), *new.bounds(self.second))
                contrast = Contrast.of(*draws, bounds=(min(ends), max(ends)))
            yield Difference(self.name, name, None, before, after), contrast


def _can_swap(before: Any, after: Any) -> bool:
    """Other measures' terms are measured from their own run, so they cannot change sides."""
    if type(before) is not type(after):
        return False
    if isinstance(before, Sliced):
        return before.labels.names == after.labels.names and before.summary == after.summary
    return isinstance(before, Mean)


def _shifted(run: Resampled, test: str, shifts: Sequence[np.ndarray], sign: int) -> np.ndarray:
    sums = [moved(it.sums, sign * shift) for it, shift in zip(run.measures[test], shifts, strict=True)]
    return over_folds(run.measures[test], sums, test in run.pooled)


def _hit_rates(sample: SlicedSample, sums: Sequence[np.ndarray]) -> np.ndarray:
    """Each cell's hit rate over all folds, from each fold's sums."""
    pooled = np.zeros((2, *sums[0].shape[:-1], len(sample.names) + 1))
    for measure, fold_sums in zip(sample.measures, sums, strict=True):
        pooled[..., sample.cells(measure)] += np.stack(np.split(fold_sums, 2, axis=-1))
    return 1 - ratio(*pooled)
