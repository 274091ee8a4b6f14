"""Anchors for the phase-two score, and a dry run that shows what they would reward."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np
import pandas as pd

from evalrs.challenge.scores import (
    GROUPS,
    HIT_RATE_GATE,
    LEADERBOARD_TESTS,
    Anchors,
    phase_one,
    phase_two,
    phase_two_weights,
)
from evalrs.errors import InputError

Values = Mapping[str, float]

OFFICIAL_TRACKS = 820_998
TOP = 20
LOPSIDED = 100  # a unit of one test may weigh this many units of hit rate before we warn
_FALL_WITH_HITS = (*GROUPS["accuracy"], *GROUPS["fairness"])


def derive_anchors(entries: Sequence[Values], baseline: Values, *, gate: float = HIT_RATE_GATE) -> Anchors:
    """0 is the baseline's value, and 1 the best value among the entries that pass the gate.

    The others are left out because an entry with no hits has a perfect MRED.
    """
    passing = [entry for entry in entries if entry["HIT_RATE"] >= gate]
    if not passing:
        raise InputError(f"No entry has a hit rate of {gate:g}. Wait for more entries, or lower --gate.")
    best = {name: max(entry[name] for entry in passing) for name in LEADERBOARD_TESTS}
    if level := [name for name in LEADERBOARD_TESTS if best[name] <= baseline[name]]:
        raise InputError(
            f"No entry beats the baseline on {', '.join(level)}, so such a test's weight would be infinite or "
            'negative. Use another baseline, or rule = "rounded", which needs no anchors.'
        )
    return Anchors({name: baseline[name] for name in LEADERBOARD_TESTS}, best, gate)


@dataclass(frozen=True)
class Weight:
    """How much one test counts in the phase-two score under a set of anchors."""

    test: str
    per_unit: float  # what a unit of the test adds to the score
    against_hit_rate: float  # the same, in units of hit rate
    share: float | None  # its part of the score's spread: weight × sd over the entries that pass the gate


@dataclass(frozen=True)
class Probe:
    """A real or imagined model, and where it would stand among the entries."""

    name: str
    hit_rate: float
    mean: float
    score: float
    place: int
    ungated: float  # its score if there were no gate


@dataclass(frozen=True)
class DryRun:
    """What a set of anchors would reward, shown on past entries before a phase opens."""

    anchors: Anchors
    entries: int
    passing: int
    weights: list[Weight]
    correlation: float | None  # Spearman's, of score and hit rate, over the entries that pass the gate
    top_hit_rates: tuple[float, float]  # the range among the TOP best scores
    probes: list[Probe]
    warnings: list[str]


def dry_run(anchors: Anchors, entries: Sequence[Values], *, items: int = OFFICIAL_TRACKS) -> DryRun:
    """Score past entries, and some deliberately bad ones, under the anchors."""
    if not any(entry["HIT_RATE"] >= anchors.gate for entry in entries):
        raise InputError(
            f"No entry has a hit rate of {anchors.gate:g}, so there is nothing to try the rule on."
        )
    scores = np.array([phase_two(entry, anchors) for entry in entries])
    table = pd.DataFrame(list(entries), columns=LEADERBOARD_TESTS).assign(score=scores)
    passing = table[anchors.gate <= table.HIT_RATE]
    top = passing.nlargest(TOP, "score").HIT_RATE
    accurate = entries[int(table.HIT_RATE.argmax())]
    models = {
        "the best-scoring entry": entries[int(passing.score.idxmax())],
        "the most accurate entry": accurate,
        "the same, dropping hits down to the gate": throttled(accurate, anchors.gate),
        "the same, with no hits at all": throttled(accurate, 0),
        "the baseline": anchors.baseline,
        "random lists": random_model(items),
    }
    probes = [_probe(name, values, anchors, scores) for name, values in models.items()]
    weights = _weights(anchors, passing)
    correlation = _spearman(passing.score, passing.HIT_RATE)
    warnings = _warnings(anchors, weights, correlation, probes)
    hit_rates = (float(top.min()), float(top.max()))
    return DryRun(anchors, len(table), len(passing), weights, correlation, hit_rates, probes, warnings)


def throttled(values: Values, hit_rate: float) -> dict[str, float]:
    """What a model expects if it keeps each hit with one probability.

    Every slice's hit rate shrinks by that factor, so MRR and each MRED do too. Swapping a hit for a near
    neighbour is taken to leave the two behaviour tests as they are.
    """
    kept = hit_rate / values["HIT_RATE"] if values["HIT_RATE"] else 0.0
    shrunk = {name: values[name] * (kept if name in _FALL_WITH_HITS else 1) for name in LEADERBOARD_TESTS}
    return {**shrunk, "HIT_RATE": hit_rate}


def random_model(items: int) -> dict[str, float]:
    """What 100 uniform recommendations expect, with many users and item vectors that are unrelated to each other.

    Each of 20 such recommendations has a cosine of 1/√20 with their centre, and the centre one of 0 with the target.
    """
    recommended = min(100, items)
    return {
        **dict.fromkeys(GROUPS["fairness"], 0.0),
        "HIT_RATE": recommended / items,
        "MRR": sum(1 / rank for rank in range(1, recommended + 1)) / items,
        "BEING_LESS_WRONG": 0.0,
        "LATENT_DIVERSITY": 0.3 * (1 - 1 / sqrt(20)) - 0.7,
    }


def _probe(name: str, values: Values, anchors: Anchors, scores: np.ndarray) -> Probe:
    score = phase_two(values, anchors)
    ungated = phase_two(values, Anchors(anchors.baseline, anchors.best, 0.0))
    return Probe(name, values["HIT_RATE"], phase_one(values), score, int((scores > score).sum()) + 1, ungated)


def _weights(anchors: Anchors, passing: pd.DataFrame) -> list[Weight]:
    units = phase_two_weights(LEADERBOARD_TESTS, anchors)
    spread = {name: unit * float(passing[name].std(ddof=0)) for name, unit in units.items()}
    total = sum(spread.values())
    return [
        Weight(name, unit, unit / units["HIT_RATE"], spread[name] / total if total else None)
        for name, unit in units.items()
    ]


def _spearman(first: pd.Series, second: pd.Series) -> float | None:
    if len(first) < 3 or first.nunique() < 2 or second.nunique() < 2:
        return None
    return float(first.rank().corr(second.rank()))


def _warnings(
    anchors: Anchors, weights: list[Weight], correlation: float | None, probes: list[Probe]
) -> list[str]:
    """Say in which ways the anchors would reward the wrong thing."""
    _, accurate, lowered, hitless, _, random = probes
    found = []
    if lowered.score > accurate.score:
        found.append(
            f"This rule pays for being wrong. The most accurate entry (hit rate {accurate.hit_rate:.4f}) scores "
            f"{accurate.score:.2f}, in place {accurate.place}. By throwing hits away until only "
            f"{lowered.hit_rate:.4f} is left, it would score {lowered.score:.2f}, in place {lowered.place}."
        )
    if correlation is not None and correlation < 0:
        found.append(
            f"The more accurate an entry, the lower it tends to rank (correlation {correlation:.2f})."
        )
    if hitless.ungated > accurate.score and anchors.gate > 0:
        found.append(
            f"Only the gate stops a model with no hits, which is perfectly fair: it would score "
            f"{hitless.ungated:.2f}. Expect entries to crowd just above a hit rate of {anchors.gate:g}."
        )
    if random.score > 0:
        found.append(f"Random lists pass the gate and beat the baseline, with {random.score:.2f}.")
    heaviest = max(weights, key=lambda weight: weight.per_unit)
    if heaviest.against_hit_rate > LOPSIDED:
        found.append(
            f"A unit of {heaviest.test} weighs {heaviest.against_hit_rate:,.0f} times a unit of hit rate, "
            "because its two anchors nearly meet. Noise in it can decide places."
        )
    return found
