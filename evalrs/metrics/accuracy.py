"""Accuracy at k, as a value for each user, and its names. A user with no list scores 0.

The conventions are trec_eval's, but for `average_precision_capped`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evalrs.errors import InputError
from evalrs.lists.outcomes import Outcomes

DEFAULT_K = 100
WHOLE_LIST = 2**31 - 2  # a k that no list reaches

PerUserFunction = Callable[[Outcomes, int], np.ndarray]
# The last two separators are trec_eval's: ndcg_cut_10, P.5.
_NAME = re.compile(r"([a-z][a-z_\- ]{0,40}?)(?: *(?:@|_at_|_|\.) *(-?[0-9]{1,30}))?", re.IGNORECASE)


def hit_rate(outcomes: Outcomes, k: int) -> np.ndarray:
    """1 if any target is among the first k, else 0."""
    return outcomes.hit(k).astype(np.float64)


def reciprocal_rank(outcomes: Outcomes, k: int) -> np.ndarray:
    """1 / the rank of the first hit."""
    return outcomes.hit(k) / np.maximum(outcomes.first_rank, 1)


def precision(outcomes: Outcomes, k: int) -> np.ndarray:
    """Hits / k, however short the list."""
    return outcomes.sum_by_user(outcomes.found(k)) / k


def recall(outcomes: Outcomes, k: int) -> np.ndarray:
    """Hits / targets."""
    return outcomes.sum_by_user(outcomes.found(k)) / np.maximum(outcomes.n_targets, 1)


def average_precision(outcomes: Outcomes, k: int) -> np.ndarray:
    """The sum of the precision at each hit / targets."""
    return _summed_precision(outcomes, k) / np.maximum(outcomes.n_targets, 1)


def average_precision_capped(outcomes: Outcomes, k: int) -> np.ndarray:
    """The sum of the precision at each hit / min(k, targets), so that a perfect list scores 1."""
    return _summed_precision(outcomes, k) / np.clip(outcomes.n_targets, 1, k)


def ndcg(outcomes: Outcomes, k: int) -> np.ndarray:
    """The sum of gain / log2(1 + rank), over that of the ideal list, which is cut at k too. Gain is linear.

    Järvelin and Kekäläinen, "Cumulated gain-based evaluation of IR techniques", 2002.
    """
    hits = _hits_in_order(outcomes, k)
    worth = 1 / np.log2(outcomes.ranks[hits] + 1.0)
    if outcomes.gains is not None:
        worth *= outcomes.gains[hits]
    gained = np.bincount(outcomes.owners[hits], weights=worth, minlength=outcomes.n_users)
    ideal = ideal_gain(outcomes, k)
    return np.divide(gained, ideal, out=np.zeros(outcomes.n_users), where=ideal > 0)


def ideal_gain(outcomes: Outcomes, k: int) -> np.ndarray:
    lengths = np.minimum(outcomes.n_targets, k)
    discounts = 1 / np.log2(np.arange(lengths.max(initial=0)) + 2.0)
    if outcomes.gains is None:
        return np.append(0, np.cumsum(discounts))[lengths]
    best_first = outcomes.gains[np.lexsort((-outcomes.gains, outcomes.owners))]
    places = np.arange(len(best_first)) - outcomes.starts[outcomes.owners]
    return outcomes.sum_by_user(best_first * np.append(discounts, 0).take(places, mode="clip"))


def _summed_precision(outcomes: Outcomes, k: int) -> np.ndarray:
    hits = _hits_in_order(outcomes, k)
    owners = outcomes.owners[hits]
    ranks = outcomes.ranks[hits]
    hits_so_far = np.arange(len(owners)) - np.searchsorted(owners, owners) + 1
    return np.bincount(owners, weights=hits_so_far / ranks, minlength=outcomes.n_users)


def _hits_in_order(outcomes: Outcomes, k: int) -> np.ndarray:
    """The targets among the first k, by user and rank, so that no sum depends on the order of the truth."""
    hits = np.flatnonzero(outcomes.found(k))
    if outcomes.n_targets.max(initial=0) <= 1:
        return hits
    return hits[np.argsort(outcomes.owners[hits].astype(np.int64) << 32 | outcomes.ranks[hits])]


FAMILIES: dict[str, PerUserFunction] = {
    "HR": hit_rate,
    "MRR": reciprocal_rank,
    "P": precision,
    "R": recall,
    "AP": average_precision,
    "AP_capped": average_precision_capped,
    "nDCG": ndcg,
}
_SPELLINGS = {
    "HR": "hr hit hits hitrate hitratio success",
    "MRR": "mrr rr reciprank reciprocalrank meanreciprocalrank",
    "P": "p prec precision",
    "R": "r recall",
    "AP": "ap map mapcut averageprecision meanaverageprecision",
    "AP_capped": "apcapped mapcapped",
    "nDCG": "ndcg ndcgcut",
}
_FAMILY_OF = {spelling: family for family, text in _SPELLINGS.items() for spelling in text.split()}


@dataclass(frozen=True)
class Metric:
    """An accuracy metric at a cutoff, such as `ndcg@10`."""

    family: str
    k: int | None = None  # None: the whole list

    @property
    def name(self) -> str:
        return self.family if self.k is None else f"{self.family}@{self.k}"

    @property
    def function(self) -> PerUserFunction:
        return FAMILIES[self.family]

    @property
    def depth(self) -> int:
        """How far down a list it looks."""
        return self.k or WHOLE_LIST

    def per_user(self, outcomes: Outcomes) -> np.ndarray:
        return outcomes.where_defined(self.function(outcomes, self.depth))


def find_metric(text: str) -> Metric | None:
    """The metric that `text` names, or None if it is of no family here. A k that cannot be is an error."""
    parts = _NAME.fullmatch(text.strip())
    family = parts and _FAMILY_OF.get(re.sub(r"[_\- ]", "", parts[1]).lower())
    if not parts or not family:
        return None
    if parts[2] is None:
        if family == "P":
            raise InputError(f"The metric {text!r} needs a cut-off to divide by. Add one, as in P@10.")
        return Metric(family)
    if not 1 <= int(parts[2]) <= WHOLE_LIST:
        raise InputError(f"The metric {text!r} has no usable cut-off. Count from 1, as in {family}@10.")
    return Metric(family, int(parts[2]))
