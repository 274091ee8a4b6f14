"""Randomising lists so that each row's propensity is known exactly."""

from dataclasses import dataclass

import numpy as np

from evalrs.data.codes import ranges


@dataclass(frozen=True, eq=False)
class Served:
    """A row for each item to show.

    Attributes:
        owners: The list that the row belongs to.
        places: Its place in what is shown, from 0.
        sources: Its item's place among all the lists' items, end to end.
        propensities: The probability of this item in this place.
        prefix_propensities: The probability of the whole list down to this place.
    """

    owners: np.ndarray
    places: np.ndarray
    sources: np.ndarray
    propensities: np.ndarray
    prefix_propensities: np.ndarray


def randomise(lengths: np.ndarray, positions: int, epsilon: float, random: np.random.Generator) -> Served:
    """Shuffle each list with the probability `epsilon`, and show its first `positions` items."""
    starts = np.cumsum(lengths) - lengths
    shuffled = np.flatnonzero(random.random(len(lengths)) < epsilon)
    moved = ranges(starts[shuffled], lengths[shuffled])
    order = np.arange(lengths.sum())
    order[moved] = moved[np.lexsort((random.random(len(moved)), np.repeat(shuffled, lengths[shuffled])))]

    shown = np.minimum(lengths, positions)
    owners = np.repeat(np.arange(len(lengths)), shown)
    rows = ranges(starts, shown)
    places = rows - starts[owners]
    sources = order[rows]
    is_in_place = sources == rows
    choices = lengths[owners]
    propensities = (1 - epsilon) * is_in_place + epsilon / choices
    by_shuffling = running_product(1 / (choices - places), places)
    prefix_propensities = (1 - epsilon) * running_product(is_in_place, places) + epsilon * by_shuffling
    # The chance of one order of some hundred items is too small for a float, and 0 is no propensity.
    prefix_propensities = np.clip(prefix_propensities, np.finfo(np.float64).tiny, 1)
    return Served(owners, places, sources, np.minimum(propensities, 1), prefix_propensities)


def running_product(factors: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Multiply each row by those above it in its list. The lists lie end to end, and `places` count from 0."""
    products = factors.astype(np.float64)
    rows = np.flatnonzero(places == 1)
    while len(rows):
        products[rows] *= products[rows - 1]
        rows = rows[rows + 1 < len(places)] + 1
        rows = rows[places[rows] > 0]
    return products
