"""What each of the nine tests puts into a phase's score, and into the gap between two entries."""

from collections.abc import Mapping
from math import comb

import numpy as np

from evalrs.challenge.scores import FULL_DIVERSITY, GATED_SCORE, Anchors, combine, phase_two_weights

PERFECT = "A perfect entry"

Values = Mapping[str, float]

# The rounded score does not use these tests' values, but terms of its own, which can move the other way.
TERM_NAMES = {
    "MRED_COUNTRY": "Equity by country",
    "MRED_USER_ACTIVITY": "Equity by user activity",
    "MRED_TRACK_POPULARITY": "Equity by item popularity",
    "MRED_ARTIST_POPULARITY": "Equity by artist popularity",
    "MRED_GENDER": "Equity by gender",
    "BEING_LESS_WRONG": "Closeness",
}
TERM_HELP = {
    name: f"In place of {test}: a mean of the slices' hit rates, in which weak slices weigh more."
    for test, name in TERM_NAMES.items()
} | {
    "Closeness": "In place of BEING_LESS_WRONG: 1 for a hit, else how near the first recommendation is, from 0 to 1."
}


def by_term_name(values: Values) -> dict[str, float]:
    return {TERM_NAMES.get(test, test): value for test, value in values.items()}


def of_mean(tests: Values) -> dict[str, float]:
    return {name: value / len(tests) for name, value in tests.items()}


def of_anchored(tests: Values, anchors: Anchors) -> dict[str, float]:
    if tests["HIT_RATE"] < anchors.gate:
        return {"HIT_RATE": GATED_SCORE}
    weights = phase_two_weights(tuple(tests), anchors)
    return {name: weight * (tests[name] - anchors.baseline[name]) for name, weight in weights.items()}


def of_rounded(terms: Values) -> dict[str, float]:
    """A product has no summands, so this shares out what the entry lacks of a perfect 1."""
    perfect = {name: FULL_DIVERSITY if name == "LATENT_DIVERSITY" else 1.0 for name in terms}
    return {PERFECT: 1.0, **rounded_gaps(terms, perfect)}


def rounded_gaps(ours: Values, theirs: Values) -> dict[str, float]:
    """Shapley values: what swapping in our term changes, averaged over all orders of swapping."""
    n = len(ours)
    mixes = np.arange(1 << len(ours))
    swapped = {name: mixes >> bit & 1 for bit, name in enumerate(ours)}
    scores = combine({name: np.where(swapped[name], ours[name], theirs[name]) for name in ours})
    weights = np.array([1 / (n * comb(n - 1, size)) for size in range(n)])
    sizes = np.sum(list(swapped.values()), axis=0)
    gaps = {}
    for bit, name in enumerate(ours):
        before = mixes[swapped[name] == 0]
        gaps[name] = float(weights[sizes[before]] @ (scores[before | 1 << bit] - scores[before]))
    return gaps
