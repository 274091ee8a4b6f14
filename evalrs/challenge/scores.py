"""The two scores of the 2022 challenge, and the rounded score.

That is (accuracy × equity^1.5 × behaviour^1.5)^(1/4), from 0 to 1, with no anchors.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from evalrs.challenge.nine import BOUNDS, LOWEST_DIVERSITY
from evalrs.metrics.measures import Bounds, Fixed, Mean, Measure, Sliced, mean_of_defined

GROUPS = {
    "accuracy": ("HIT_RATE", "MRR"),
    "fairness": (
        "MRED_COUNTRY",
        "MRED_USER_ACTIVITY",
        "MRED_TRACK_POPULARITY",
        "MRED_ARTIST_POPULARITY",
        "MRED_GENDER",
    ),
    "behaviour": ("BEING_LESS_WRONG", "LATENT_DIVERSITY"),
}
GROUP_WEIGHTS = {"accuracy": 1.0, "fairness": 1.5, "behaviour": 1.5}
LEADERBOARD_TESTS = tuple(name for names in GROUPS.values() for name in names)

HIT_RATE_GATE = 0.015
GATED_SCORE = -100.0


_OFFICIAL = {
    "HIT_RATE": (0.018763, 0.264642),
    "MRR": (0.001654, 0.067493),
    "MRED_COUNTRY": (-0.006944, -0.004490),
    "MRED_USER_ACTIVITY": (-0.012460, -0.006922),
    "MRED_TRACK_POPULARITY": (-0.006816, -0.005865),
    "MRED_ARTIST_POPULARITY": (-0.003915, -0.003623),
    "MRED_GENDER": (-0.004354, -0.000032),
    "BEING_LESS_WRONG": (0.2744871, 0.40635),
    "LATENT_DIVERSITY": (-0.324706, -0.202812),
}

FULL_DIVERSITY = 0.3
CLOSENESS = "BEING_LESS_WRONG"

Folds = Sequence[Mapping[str, Measure]]


@dataclass(frozen=True)
class Anchors:
    """The value of each test that counts as 0, and the one that counts as 1."""

    baseline: Mapping[str, float]
    best: Mapping[str, float]
    gate: float = HIT_RATE_GATE


OFFICIAL_ANCHORS = Anchors(
    baseline={name: low for name, (low, _) in _OFFICIAL.items()},
    best={name: high for name, (_, high) in _OFFICIAL.items()},
)


def scored_tests(values: Mapping[str, float | None]) -> dict[str, float]:
    """Return those of the nine tests that have a value. A score is taken over these."""
    return {name: value for name in LEADERBOARD_TESTS if (value := values.get(name)) is not None}


def phase_one(values: Mapping[str, float | None]) -> float:
    """The plain mean of the nine."""
    return fmean(scored_tests(values).values())


def phase_two(values: Mapping[str, float | None], anchors: Anchors = OFFICIAL_ANCHORS) -> float:
    """−100 under the hit-rate gate. Else (x − baseline) / (best − baseline), averaged in three weighted groups."""
    present = scored_tests(values)
    if present["HIT_RATE"] < anchors.gate:
        return GATED_SCORE
    weights = phase_two_weights(tuple(present), anchors)
    return sum(weight * (present[name] - anchors.baseline[name]) for name, weight in weights.items())


def phase_two_weights(tests: tuple[str, ...], anchors: Anchors = OFFICIAL_ANCHORS) -> dict[str, float]:
    """What a unit of each of `tests` adds to the phase-two score, above the gate."""
    groups = {group: [name for name in names if name in tests] for group, names in GROUPS.items()}
    total = sum(GROUP_WEIGHTS[group] for group, names in groups.items() if names)
    return {
        name: GROUP_WEIGHTS[group] / total / len(names) / (anchors.best[name] - anchors.baseline[name])
        for group, names in groups.items()
        for name in names
    }


def bounds_of(score: Callable[[Mapping[str, float]], float], tests: Iterable[str]) -> Bounds:
    """The range of a score that rises with each of `tests`. One that is not of the nine is a share, from 0 to 1."""
    known = {name: BOUNDS.get(name, (0.0, 1.0)) for name in tests}
    lowest, highest = (score({name: ends[side] for name, ends in known.items()}) for side in (0, 1))
    return lowest, highest


POWERS = {"accuracy": 1.0, "equity": 1.5, "behaviour": 1.5}


def rounded_score(folds: Folds) -> float:
    """Return the rounded score of a run. `folds` has each fold's measures. Each term is averaged over the folds, and
    then they are combined.
    """
    return float(combine(rounded_terms(folds)))


def rounded_parts(folds: Folds) -> dict[str, float]:
    """Accuracy, equity and behaviour. One whose tests were all skipped is absent."""
    return {name: float(part) for name, part in _parts(rounded_terms(folds)).items()}


def rounded_terms(folds: Folds) -> dict[str, float]:
    """What each of the nine tests puts into the score."""
    by_fold = [{name: _term(name, measure) for name, measure in ingredients(fold).items()} for fold in folds]
    terms = {
        name: float(mean_of_defined(np.array([fold[name] for fold in by_fold], dtype=np.float64)))
        for name in LEADERBOARD_TESTS
        if all(name in fold for fold in by_fold)
    }
    return {name: term for name, term in terms.items() if np.isfinite(term)}


def combine(terms: Mapping[str, Any]) -> Any:
    """The weighted geometric mean of the parts that are there. Takes numbers or arrays."""
    parts = _parts(terms)
    total = sum(POWERS[name] for name in parts)
    score = 1.0
    for name, part in parts.items():
        score = score * part ** (POWERS[name] / total)
    return score


def equity(overall: np.ndarray, slices: np.ndarray) -> np.ndarray:
    """(The mean over slices of √hit rate)², from their miss rates."""
    return mean_of_defined(np.sqrt(np.clip(1 - slices, 0, 1))) ** 2


def ingredients(measures: Mapping[str, Measure]) -> dict[str, Measure]:
    """One fold's nine measures, with closeness in the place of BEING_LESS_WRONG."""
    nine = {name: measures[name] for name in LEADERBOARD_TESTS if name in measures}
    if CLOSENESS in nine:
        nine[CLOSENESS] = _closeness(nine["HIT_RATE"], nine[CLOSENESS])
    return nine


def _closeness(hits: Measure, cosines: Measure) -> Measure:
    """1 for a hit, else (1 + cosine) / 2. A target with no vector has a cosine of 0."""
    if isinstance(hits, Mean) and isinstance(cosines, Mean):
        return Mean(np.where(hits.values > 0, 1.0, (1 + np.nan_to_num(cosines.values)) / 2))
    rate = hits.value or 0.0
    return Fixed(rate + (1 - rate) * (1 + (cosines.value or 0.0)) / 2)


def _term(name: str, measure: Measure) -> float | None:
    if name not in GROUPS["fairness"]:
        return measure.value
    if isinstance(measure, Sliced):
        return float(equity(*measure.rates(measure.sums)))
    stated = measure.report()  # a 2022 file lists each slice's miss rate
    entries = stated.items() if isinstance(stated, dict) else ()
    rates = [rate for key, rate in entries if key not in ("mred", "mr") and isinstance(rate, int | float)]
    return float(equity(np.array(np.nan), np.array(rates, dtype=np.float64)))


def _parts(terms: Mapping[str, Any]) -> dict[str, Any]:
    def present(group: str) -> list[Any]:
        return [np.clip(_unit(name, terms[name]), 0, 1) for name in GROUPS[group] if name in terms]

    accuracy = present("accuracy")
    parts = {"accuracy": np.prod(accuracy, axis=0) ** (1 / len(accuracy))}
    for part, group in (("equity", "fairness"), ("behaviour", "behaviour")):
        if values := present(group):
            parts[part] = np.mean(values, axis=0)
    return parts


def _unit(name: str, term: Any) -> Any:
    diversity = name == "LATENT_DIVERSITY"
    return (term - LOWEST_DIVERSITY) / (FULL_DIVERSITY - LOWEST_DIVERSITY) if diversity else term
