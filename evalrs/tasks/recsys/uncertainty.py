"""The board's 95% intervals, under a phase's rule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from evalrs.analysis.draws import Resampled
from evalrs.analysis.estimates import COVERS, Estimate
from evalrs.analysis.intervals import estimate
from evalrs.scoring.phases import GATED_SCORE, GROUPS
from evalrs.stats.draws import derive
from evalrs.stats.means import student_interval
from evalrs.tasks.recsys.ranges import RANGES
from evalrs.tasks.recsys.rules import FAIRNESS, ROUNDED, SCORE, Options, anchors_of, gate_of, with_totals

_ESTIMATED_AS = {"mean": "phase_one", "anchored": "phase_two", "rounded": "rounded"}
_RANGES = {**RANGES, FAIRNESS: (-1.0, 0.0), ROUNDED: (0.0, 1.0)}


@dataclass(frozen=True)
class Uncertainty:
    intervals: dict[str, tuple[float, float]]
    notes: list[str]
    draws: list[float] = field(default_factory=list)
    tests: Mapping[str, Estimate] = field(default_factory=dict)


def across_users(run: Resampled, options: Options) -> Uncertainty:
    """The intervals that the team saw in its own terminal, worked out again."""
    anchors, rule = anchors_of(options), str(options.get("rule", "mean"))
    found, key = estimate(run, anchors=anchors), _ESTIMATED_AS.get(rule, rule)
    score = {**found.tests, **found.scores}[key]
    named = {SCORE: score, **found.tests, ROUNDED: found.scores["rounded"]}
    intervals = {
        name: (it.low, it.high) for name, it in named.items() if it.low is not None and it.high is not None
    }
    if gaps := {name: run.tests[name] for name in GROUPS["fairness"] if name in run.tests}:
        mean = derive(lambda values: sum(values.values()) / len(values), gaps).interval()
        intervals.update({FAIRNESS: _clipped(FAIRNESS, mean)} if mean else {})
    draws = {**run.tests, **run.scores(anchors)}.get(key)
    notes = [COVERS, *([f"{SCORE}: {score.note}."] if score.note else [])]
    return Uncertainty(intervals, notes, draws.plausible.tolist() if draws else [], found.tests)


def across_folds(
    values: Mapping[str, float], folds: Sequence[Mapping[str, float]], options: Options
) -> Uncertainty:
    """Student's t over the folds, for a file that keeps nothing by user."""
    totals = [with_totals(fold, options, gated=False) for fold in folds]
    intervals = {}
    for name, value in with_totals(values, options, gated=False).items():
        column = [fold[name] for fold in totals if name in fold]
        if len(set(column)) > 1:  # equal folds do not prove that there is no noise
            error = float(np.std(column, ddof=1) / np.sqrt(len(column)))
            intervals[name] = _clipped(name, student_interval(value, error, len(column)))
    notes, gate = ["95% intervals come from the spread of the folds, and are rough."], gate_of(options)
    low, high = intervals.get("HIT_RATE", (values["HIT_RATE"],) * 2)
    if high < gate:
        intervals.pop(SCORE, None)
        notes.append(f"The hit rate is under the gate of {gate:g}, so the score is fixed.")
    elif low < gate and SCORE in intervals:
        intervals[SCORE] = (min(intervals[SCORE][0], GATED_SCORE), max(intervals[SCORE][1], GATED_SCORE))
        notes.append(f"The hit rate may be on either side of the gate of {gate:g}.")
    return Uncertainty(intervals, notes)


def _clipped(name: str, interval: tuple[float, float]) -> tuple[float, float]:
    low, high = _RANGES.get(name, (-np.inf, np.inf))
    return max(interval[0], low), min(interval[1], high)
