"""The resampled values of a run's tests and scores."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from evalrs.metrics.measures import SUMMARIES, Measure, PerUser, Sliced
from evalrs.results.record import Record
from evalrs.scoring import phases, rounded
from evalrs.scoring.phases import OFFICIAL_ANCHORS, Anchors
from evalrs.stats.draws import Draws, derive
from evalrs.stats.resampling import RESAMPLES, Resampler
from evalrs.stats.slices import SlicedSample

MAX_CELLS = 10_000  # folds × slices of one test, each of which has a value in every resample

Folds = Sequence[tuple[np.ndarray | None, Mapping[str, Measure]]]  # each fold's users and measures
Formula = Callable[[Mapping[str, Any]], Any]


def folds_of(record: Record) -> Folds:
    return [(fold.users, fold.measures) for fold in record.folds]


class Resampled:
    """`tests` has the draws of each test that has a value and keeps something by user."""

    def __init__(self, folds: Folds, resamples: int = RESAMPLES) -> None:
        self.folds = [measures for _, measures in folds]
        self.measures = by_test(self.folds)
        self.values = {name: run_value(measures) for name, measures in self.measures.items()}
        users = [users for users, _ in folds if users is not None]
        self.resampler = Resampler(users, resamples) if len(users) == len(folds) else None
        self.sliced: dict[str, SlicedSample] = {}
        self.tests: dict[str, Draws] = {}
        self._equity: dict[str, Draws] = {}
        for name, measures in self.measures.items():
            if self.resampler is None or self.values[name] is None or not is_by_user(measures):
                continue
            if isinstance(measures[0], Sliced):
                if (
                    len(measures) * len({it for measure in measures for it in measure.labels.names})
                    > MAX_CELLS
                ):
                    continue
                self.sliced[name] = SlicedSample(measures, self.resampler)
                also = [rounded.equity] if name in phases.GROUPS["fairness"] else []
                self.tests[name], *equity = self.sliced[name].draws(SUMMARIES[measures[0].summary], *also)
                self._equity.update(zip([name], equity, strict=False))
            else:
                self.tests[name] = _smooth(measures, self.resampler)

    def scores(self, anchors: Anchors = OFFICIAL_ANCHORS) -> dict[str, Draws]:
        """The three scores, phase two without its gate. Empty unless each of their tests has draws."""
        scored = tuple(phases.scored_tests(self.values))
        if self.resampler is None or "HIT_RATE" not in scored or not set(scored) <= set(self.tests):
            return {}
        nine = {name: self.tests[name] for name in scored}
        terms = {**nine, **self._equity}
        closeness = by_test([rounded.ingredients(fold) for fold in self.folds]).get(rounded.CLOSENESS)
        if closeness and is_by_user(closeness):
            terms[rounded.CLOSENESS] = _smooth(closeness, self.resampler)
        linear = {name: derive(formula, nine) for name, formula in linear_scores(scored, anchors).items()}
        return {"rounded": derive(rounded.combine, terms), **linear}


def linear_scores(tests: tuple[str, ...], anchors: Anchors) -> dict[str, Formula]:
    """The two 2022 scores over `tests`, without the gate, for arrays."""
    weights = phases.phase_two_weights(tests, anchors)
    return {
        "phase_one": partial(_weighted, dict.fromkeys(tests, 1 / len(tests)), dict.fromkeys(tests, 0.0)),
        "phase_two": partial(_weighted, weights, anchors.baseline),
    }


def by_test(folds: Sequence[Mapping[str, Measure]]) -> dict[str, list[Any]]:
    """The measures of each test that ran in all folds."""
    names = [name for name in folds[0] if name != "stats" and all(name in fold for fold in folds)]
    return {name: [fold[name] for fold in folds] for name in names}


def is_by_user(measures: Sequence[Measure]) -> bool:
    return isinstance(measures[0], PerUser) and all(type(it) is type(measures[0]) for it in measures)


def run_value(measures: Sequence[Measure]) -> float | None:
    value = float(measures[0].combine(np.array([it.value for it in measures], dtype=np.float64)))
    return value + 0.0 if np.isfinite(value) else None


def _smooth(measures: Sequence[PerUser], resampler: Resampler) -> Draws:
    by_fold = [
        measure.reduce(sums) for measure, sums in zip(measures, resampler.resampled(measures), strict=True)
    ]
    return Draws.smooth(run_value(measures) or 0.0, measures[0].combine(np.stack(by_fold, axis=-1)))


def _weighted(weights: Mapping[str, float], zeros: Mapping[str, float], values: Mapping[str, Any]) -> Any:
    return sum(weight * (values[name] - zeros[name]) for name, weight in weights.items())
