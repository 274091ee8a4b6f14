"""From the nine tests' measures in each fold to what the board shows of an entry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evalrs.challenge.nine import BOUNDS, CHALLENGE_TESTS
from evalrs.challenge.scores import (
    GATED_SCORE,
    GROUPS,
    LEADERBOARD_TESTS,
    combine,
    rounded_score,
    rounded_terms,
    scored_tests,
)
from evalrs.challenge.suite import PhaseOne, PhaseTwo, Rounded, scores_under
from evalrs.hosting.tasks.base import Scored
from evalrs.hosting.tasks.recsys.possible import slices_of
from evalrs.hosting.tasks.recsys.rules import (
    FAIRNESS,
    ROUNDED,
    SCORE,
    Options,
    anchors_of,
    gate_of,
    with_totals,
)
from evalrs.io.wording import plural
from evalrs.metrics.measures import Measure
from evalrs.results.estimates import COVERS, Estimate, Folds, Resampled
from evalrs.results.intervals import estimate
from evalrs.stats.bootstrap_samples import derive
from evalrs.stats.means import clipped, student_interval

Measures = Mapping[str, Measure]

_ESTIMATED_AS = {"mean": PhaseOne.name, "anchored": PhaseTwo.name, "rounded": Rounded.name}
_INFOS = {test.name: test.info for test in CHALLENGE_TESTS}
_RANGES = {**BOUNDS, FAIRNESS: (-1.0, 0.0), ROUNDED: (0.0, 1.0)}


def scored_from(folds: Folds, options: Options) -> Scored:
    """Return an entry's values, scores and intervals from its folds' measures."""
    run = Resampled(folds, scores_under(anchors_of(options)), _INFOS)
    terms = rounded_terms(run.folds)
    values = {**scored_tests(run.values), ROUNDED: float(combine(terms))}
    metrics = with_totals(values, options)
    if run.resampler is None:
        found = across_folds(values, [_values_of(fold) for fold in run.folds], options)
    else:
        found = across_users(run, options)
    tables = {"Folds": _fold_rows(run.folds)} if len(folds) > 1 else {}
    for test in GROUPS["fairness"]:
        if test in values:
            heading = f"Hit rate by slice: {test}"
            titles = _INFOS[test].slice_titles
            if found.tests:
                tables[heading] = slice_rows(found.tests[test], titles)
            else:
                tables[heading] = _stated_rows(run.measures[test], titles)
    absent = {name: "There was no user to measure it on." for name in LEADERBOARD_TESTS if name not in values}
    return Scored(metrics, found.intervals, absent, found.notes, tables, draws=found.draws, terms=terms)


def _values_of(fold: Measures) -> dict[str, float]:
    return {
        **scored_tests({name: measure.value for name, measure in fold.items()}),
        ROUNDED: rounded_score([fold]),
    }


def _fold_rows(folds: Sequence[Measures]) -> list[dict[str, Any]]:
    values = [_values_of(fold) for fold in folds]
    return [{"test": test, **_across([fold.get(test) for fold in values])} for test in LEADERBOARD_TESTS]


def slice_rows(test: Estimate, titles: Mapping[str, str], unit: str = "user") -> list[dict[str, Any]]:
    """A row for each slice, under its title if it has one."""
    return [
        {
            "slice": titles.get(part.name, part.name[:30]),
            plural(unit): part.users,
            "hit rate": part.hit_rate,
            "95% from": part.low,
            "to": part.high,
        }
        for part in test.slices
    ]


def _stated_rows(measures: Sequence[Measure], titles: Mapping[str, str]) -> list[dict[str, Any]]:
    """A 2022 file gives each slice's miss rate in each fold, but not its size."""
    folds = [{name: 1.0 - rate for name, rate in slices_of(measure.report()).items()} for measure in measures]
    names = dict.fromkeys(name for fold in folds for name in fold)
    return [
        {"slice": titles.get(name, name[:30]), **_across([fold.get(name) for fold in folds])}
        for name in names
    ]


def _across(values: Sequence[float | None]) -> dict[str, float | None]:
    return {f"fold {number}": value for number, value in enumerate(values, 1)}


@dataclass(frozen=True)
class Uncertainty:
    """The intervals and the bootstrap samples of an entry's values."""

    intervals: dict[str, tuple[float, float]]
    notes: list[str]
    draws: list[float] = field(default_factory=list)
    tests: Mapping[str, Estimate] = field(default_factory=dict)


def across_users(run: Resampled, options: Options) -> Uncertainty:
    """The intervals that the team saw in its own terminal, worked out again."""
    rule = str(options.get("rule", "mean"))
    found = estimate(run)
    key = _ESTIMATED_AS.get(rule, rule)
    score = found.both[key]
    named = {SCORE: score, **found.tests, ROUNDED: found.scores[Rounded.name]}
    intervals = {
        name: (estimate.low, estimate.high)
        for name, estimate in named.items()
        if estimate.low is not None and estimate.high is not None
    }
    if gaps := {name: run.tests[name] for name in GROUPS["fairness"] if name in run.tests}:
        mean = derive(lambda values: sum(values.values()) / len(values), gaps).interval()
        intervals.update({FAIRNESS: clipped(mean, _RANGES[FAIRNESS])} if mean else {})
    draws = next((score.ungated(run) for score in run.scores if score.name == key), run.tests.get(key))
    notes = [COVERS, *([f"{SCORE}: {score.note}."] if score.note else [])]
    return Uncertainty(intervals, notes, draws.plausible.tolist() if draws else [], found.tests)


def across_folds(
    values: Mapping[str, float], folds: Sequence[Mapping[str, float]], options: Options
) -> Uncertainty:
    """Student's t over the folds, for a file that keeps nothing by user."""
    totals = [with_totals(fold, options, gated=False) for fold in folds]
    ends = (
        with_totals({value: _RANGES[value][side] for value in values}, options, gated=False)
        for side in (0, 1)
    )
    (lowest, highest) = ends
    intervals = {}
    for name, value in with_totals(values, options, gated=False).items():
        column = [fold[name] for fold in totals if name in fold]
        if len(set(column)) > 1:  # equal folds do not prove that there is no noise
            error = float(np.std(column, ddof=1) / np.sqrt(len(column)))
            intervals[name] = clipped(
                student_interval(value, error, len(column)), (lowest[name], highest[name])
            )
    notes = ["95% intervals come from the spread of the folds, and are rough."]
    gate = gate_of(options)
    low, high = intervals.get("HIT_RATE", (values["HIT_RATE"],) * 2)
    if high < gate:
        intervals.pop(SCORE, None)
        notes.append(f"The hit rate is under the gate of {gate:g}, so the score is fixed.")
    elif low < gate and SCORE in intervals:
        intervals[SCORE] = (min(intervals[SCORE][0], GATED_SCORE), max(intervals[SCORE][1], GATED_SCORE))
        notes.append(f"The hit rate may be on either side of the gate of {gate:g}.")
    return Uncertainty(intervals, notes)
