"""The suite `challenge`: the nine tests, and the three scores with their intervals."""

import json
import zlib
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from evalrs.challenge import scores
from evalrs.challenge.nine import CHALLENGE_TESTS
from evalrs.challenge.scores import GATED_SCORE, GROUPS, LEADERBOARD_TESTS, OFFICIAL_ANCHORS, Anchors
from evalrs.errors import InputError
from evalrs.io.wording import number
from evalrs.metrics.measures import Bounds, Sliced
from evalrs.notes import Note, info, warning
from evalrs.results.estimates import (
    NOT_BY_USER,
    CodedSuite,
    Estimate,
    Resampled,
    SuiteScore,
    by_test,
    is_by_user,
    smooth_draws,
)
from evalrs.results.remarks import faults_of
from evalrs.results.result import Result, suites_of
from evalrs.stats.bootstrap_samples import BootstrapSamples, derive
from evalrs.stats.means import clipped
from evalrs.stats.slices import Summary

_VECTOR_FAULTS = {
    "picks_without_vector": (
        "{count:,} recommendations among the first 20 have no vector; they are left out of the centroid."
    ),
    "first_picks_without_vector": (
        "{count:,} first recommendations have no vector; for a miss, that scores a cosine of -1."
    ),
    "lists_without_vector": (
        "{count:,} lists have no vector among their first 20 recommendations; they get the lowest diversity."
    ),
    "targets_without_vector": "{count:,} held-out items have no vector; the two vector tests leave them out.",
}


@dataclass(frozen=True)
class _OverNine(SuiteScore):
    """A score over those of the nine tests that have a value."""

    anchors: Anchors = OFFICIAL_ANCHORS

    @abstractmethod
    def value(self, run: Resampled) -> float: ...

    @abstractmethod
    def _from(self, nine: dict[str, BootstrapSamples], run: Resampled) -> BootstrapSamples: ...

    def ungated(self, run: Resampled) -> BootstrapSamples | None:
        scored = scores.scored_tests(run.values)
        return (
            self._from({name: run.tests[name] for name in scored}, run)
            if set(scored) <= set(run.tests)
            else None
        )

    def draws(self, run: Resampled) -> BootstrapSamples | None:
        return None if self.value(run) == GATED_SCORE else self.ungated(run)

    def basis(self, run: Resampled) -> list[str]:
        return list(scores.scored_tests(run.values))

    def estimate(self, run: Resampled, tests: Mapping[str, Estimate]) -> Estimate:
        value = self.value(run)
        draws = self.ungated(run)
        found = (
            self._bounded(value, draws, run, tests["HIT_RATE"])
            if draws
            else Estimate(value, note=NOT_BY_USER)
        )
        count = self._count(run)
        nine = len(LEADERBOARD_TESTS)
        return replace(
            found,
            note="; ".join(
                filter(None, (f"over {count} of the {nine} tests" if count < nine else "", found.note))
            ),
        )

    def _count(self, run: Resampled) -> int:
        return len(self.basis(run))

    def _bounded(self, value: float, draws: BootstrapSamples, run: Resampled, hit_rate: Estimate) -> Estimate:
        return Estimate.within(value, draws.interval(), *self.bounds(run))


class Rounded(_OverNine):
    """The phase-two score under the rounded rules."""

    name = "rounded score"
    key = "rounded"
    description = (
        "Accuracy, equity across slices and behaviour in one number from 0 to 1: their geometric mean, "
        "weighted 1 : 1.5 : 1.5. Throwing hits away does not raise it."
    )

    @property
    def summaries(self) -> Mapping[str, Summary]:
        return dict.fromkeys(GROUPS["fairness"], scores.equity)

    def value(self, run: Resampled) -> float:
        return scores.rounded_score(run.folds)

    def bounds(self, run: Resampled) -> Bounds:
        return 0, 1

    def _count(self, run: Resampled) -> int:
        return len(scores.rounded_terms(run.folds))

    def _from(self, nine: dict[str, BootstrapSamples], run: Resampled) -> BootstrapSamples:
        terms = nine | {
            name: summaries[scores.equity]
            for name, summaries in run.summarised.items()
            if scores.equity in summaries
        }
        closeness = by_test([scores.ingredients(fold) for fold in run.folds]).get(scores.CLOSENESS)
        if closeness and run.resampler and is_by_user(closeness):
            terms[scores.CLOSENESS] = smooth_draws(closeness, run.resampler)
        return derive(scores.combine, terms)

    def _bounded(self, value: float, draws: BootstrapSamples, run: Resampled, hit_rate: Estimate) -> Estimate:
        if hit_rate.value:
            return super()._bounded(value, draws, run, hit_rate)
        # With no hit, no resample has one. The bound is the score of the highest hit rate that fits.
        terms = scores.rounded_terms(run.folds)
        terms |= {name: hit_rate.high or 0.0 for name in terms if name not in GROUPS["behaviour"]}
        return Estimate.within(value, (0.0, float(scores.combine(terms))), *self.bounds(run))


class PhaseOne(_OverNine):
    """The phase-one score, which is the mean of the nine tests."""

    name = "phase-one score"
    key = "phase_one"
    in_every_gate = False
    description = "The plain mean of the nine tests, as in the first phase of 2022."

    def value(self, run: Resampled) -> float:
        return scores.phase_one(run.values)

    def bounds(self, run: Resampled) -> Bounds:
        return scores.bounds_of(scores.phase_one, self.basis(run))

    def _from(self, nine: dict[str, BootstrapSamples], run: Resampled) -> BootstrapSamples:
        return derive(lambda values: sum(values.values()) / len(values), nine)


class PhaseTwo(_OverNine):
    """The phase-two score: a weighted mean of the tests, each scaled between its two anchors."""

    name = "phase-two score"
    key = "phase_two"
    in_every_gate = False
    description = (
        "Each test on a scale from a baseline (0) to the best of phase one (1), with accuracy, fairness and "
        "behaviour weighted 1 : 1.5 : 1.5. It is −100 if the hit rate is under the gate."
    )

    def value(self, run: Resampled) -> float:
        return scores.phase_two(run.values, self.anchors)

    def bounds(self, run: Resampled) -> Bounds:
        """Return the score's bounds without the hit-rate gate."""
        ungated = replace(self.anchors, gate=0)
        return scores.bounds_of(lambda values: scores.phase_two(values, ungated), self.basis(run))

    def caveat(self, result: Result) -> str:
        return "" if result.data.official else "anchored on the official data, so it means little here"

    def _from(self, nine: dict[str, BootstrapSamples], run: Resampled) -> BootstrapSamples:
        weights = scores.phase_two_weights(tuple(nine), self.anchors)
        zeros = self.anchors.baseline
        return derive(
            lambda values: sum(weights[name] * (values[name] - zeros[name]) for name in weights), nine
        )

    def _bounded(self, value: float, draws: BootstrapSamples, run: Resampled, hit_rate: Estimate) -> Estimate:
        gate = self.anchors.gate
        interval = draws.interval()
        interval = interval and clipped(interval, self.bounds(run))
        if hit_rate.high is not None and hit_rate.high < gate:
            return Estimate(value, value, value, "the hit rate is surely under the gate")
        if interval is None or hit_rate.low is None or hit_rate.low >= gate:
            return Estimate.within(value, interval)
        above = " to ".join(number(end, 2) for end in interval)
        note = f"the hit rate may be on either side of the gate: {GATED_SCORE:g}, or {above}"
        return Estimate(value, min(interval[0], GATED_SCORE), max(interval[1], GATED_SCORE), note)


def scores_under(anchors: Anchors = OFFICIAL_ANCHORS) -> tuple[_OverNine, ...]:
    return Rounded(), PhaseOne(), PhaseTwo(anchors)


class _Challenge(CodedSuite):
    """The challenge's suite, which also writes the keys of the 2022 result file."""

    def check(self, result: Result) -> None:
        if result.values.get("HIT_RATE") is None:
            raise ValueError("HIT_RATE must have a value in each fold")
        gaps = [measure for name in GROUPS["fairness"] for measure in result.measures(name)]
        if any(isinstance(gap, Sliced) and gap.labels.starts is not None for gap in gaps):
            raise ValueError("the slices of the challenge's tests cannot overlap")

    def remarks(self, result: Result) -> list[Note]:
        notes = []
        if result.over_budget:
            budget = self.budget_seconds / 60
            text = f"The run took {result.seconds / 60:.1f} minutes: over the {budget:.0f}-minute budget."
            notes.append(warning("over_budget", text))
        for name in LEADERBOARD_TESTS:
            measures = enumerate(result.measures(name), start=1)
            if empty := [str(number) for number, measure in measures if measure.value is None]:
                why = "no misses" if name == "BEING_LESS_WRONG" else "no users"
                text = f"{name} had {why} to measure in fold {', '.join(empty)}; its mean leaves that out."
                notes.append(info("empty_fold", text))
        faults = faults_of(result)
        for name, text in _VECTOR_FAULTS.items():
            if faults[name]:
                notes.append(info(name, text.format(count=faults[name])))
        return notes

    def file_keys(self, result: Result) -> dict[str, Any]:
        """Return the keys of the 2022 file. Its `hash` and `secret` are checksums, and prove nothing."""
        values = result.values
        results = {name: values[name] for name in LEADERBOARD_TESTS if name in values}
        return {
            "results": results,
            "hash": _checksum([result.data.hash, result.seed, result.split]),
            "secret": _checksum(results),
            "phase_one_score": scores.phase_one(values),
            "SCORE": scores.phase_two(values),
        }


CHALLENGE = _Challenge(
    CHALLENGE_TESTS, "HIT_RATE", name="challenge", coded_scores=scores_under(), budget_seconds=3600
)


def has_the_nine(result: Result) -> bool:
    return any(suite is CHALLENGE for suite in suites_of(result))


def require_the_nine(result: Result, name: object) -> Result:
    if not has_the_nine(result):
        raise InputError(
            f"{name} is a result of the suite {result.suite.name[:60]!r}. Run it again with the suite challenge."
        )
    return result


def _checksum(value: Any) -> int:
    return zlib.crc32(json.dumps(value, sort_keys=True, default=str).encode())
