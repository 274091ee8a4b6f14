"""The names of accuracy metrics, such as `nDCG@10`."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evalrs.errors import InputError
from evalrs.metrics import accuracy
from evalrs.metrics.outcomes import Outcomes

WHOLE_LIST = 2**31 - 2  # a k that no list reaches

PerUserFunction = Callable[[Outcomes, int], np.ndarray]

FAMILIES: dict[str, PerUserFunction] = {
    "HR": accuracy.hit_rate,
    "MRR": accuracy.reciprocal_rank,
    "P": accuracy.precision,
    "R": accuracy.recall,
    "AP": accuracy.average_precision,
    "AP_capped": accuracy.average_precision_capped,
    "nDCG": accuracy.ndcg,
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
# The last two separators are trec_eval's: ndcg_cut_10, P.5.
_NAME = re.compile(r"([a-z][a-z_\- ]{0,40}?)(?: *(?:@|_at_|_|\.) *(-?[0-9]{1,30}))?", re.IGNORECASE)


@dataclass(frozen=True)
class Metric:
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
        return self.function(outcomes, self.depth)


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


def parse_metric(text: str) -> Metric:
    if not isinstance(text, str) or (metric := find_metric(text)) is None:
        raise InputError(
            f"{text!r} is not a metric. Give one of {', '.join(FAMILIES)}, with a cut-off as in nDCG@10."
        )
    return metric
