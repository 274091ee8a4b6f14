"""The tests that can be asked for by name: `FAMILY`, then `(argument)` and `@k` where it takes them."""

import difflib
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from evalrs.errors import InputError
from evalrs.metrics.measures import Measure
from evalrs.metrics.names import find_metric
from evalrs.metrics.predictions import MAX_K
from evalrs.suites import arguments, list_tests, slices, stability
from evalrs.suites.challenge import CHALLENGE_TESTS, K
from evalrs.suites.rectest import RecTest

_NAME = re.compile(r"([^(]*?)\s*(?:\((.*)\))?\s*(?:@\s*(-?[0-9]{1,30}))?", re.DOTALL)
_LONGEST_NAME = 500


@dataclass(frozen=True)
class Family:
    """`example` starts with the family's name. `default` stands in for an argument that is left out."""

    example: str
    function: Callable[..., Measure]
    higher_is_better: bool | None
    description: str
    read: Callable[[str], arguments.Read] | None = None
    default: str | None = None

    @property
    def name(self) -> str:
        return re.split(r"\(|@\d", self.example)[0]

    @property
    def takes_k(self) -> bool:
        return re.search(r"@\d+$", self.example) is not None


def _read_inner_test(text: str) -> arguments.Read:
    test = find_test(text)
    pooled = ("Coverage", "Gini", "PopularityGini", "VarietyAgreement", "Consistency", *slices.SUMMARIES)
    if test.name.startswith((*pooled, "stats")):
        raise InputError(f"{test.name} is not a mean over users. Choose a test that is.")
    return test.name, {"test": test}


def _slice_family(name: str, example: str) -> Family:
    summary, higher_is_better, description = slices.SUMMARIES[name]
    function = partial(slices.sliced, summary=summary)
    return Family(f"{name}({example})@100", function, higher_is_better, description, arguments.slicing)


# The names of these are read by `find_metric`, which the scorer of saved lists shares.
_ACCURACY = {
    "HR": "The share of users with a target among their first k picks.",
    "MRR": "The mean of 1 / the rank of the first hit; a miss is 0.",
    "P": "Precision: hits / k, however short the list.",
    "R": "Recall: hits / targets.",
    "AP": "Mean average precision, over all of a user's targets.",
    "AP_capped": "Mean average precision, over min(k, targets).",
    "nDCG": "Discounted gain over that of the ideal list, which is cut at k too.",
}

# fmt: off
CATALOGUE: dict[str, tuple[Family, ...]] = {
    "accuracy": (
        *(Family(f"{name}@10", list_tests.accuracy, True, text) for name, text in _ACCURACY.items()),
        Family("HR@history", list_tests.hit_rate_within_history, True,
               "Hit rate, with each user's number of train rows as k."),
        Family("MRR@history", list_tests.mrr_within_history, True,
               "MRR, with each user's number of train rows as k."),
        Family("InvPopRecall@100", list_tests.inverse_popularity_recall, True,
               "The share of targets found, each weighted by 1 / its train users."),
    ),
    "catalogue": (
        Family("Coverage@10", list_tests.coverage, True,
               "The share of the catalogue that is in somebody's list."),
        Family("Gini@10", list_tests.exposure_gini, False,
               "How unequally the catalogue's items are picked: 0 is all alike."),
        Family("Novelty@10", list_tests.novelty, True,
               "The picks' mean of -log2 of the share of train users who have them."),
        Family("MeanPopularity@10", list_tests.mean_popularity, None,
               "The picks' mean number of train users."),
        Family("LongTail@10", list_tests.long_tail_share, True,
               "The share of picks outside the most popular fifth of the items."),
        Family("ILD@10", list_tests.intra_list_diversity, True,
               "Intra-list diversity: the mean cosine distance between two picks."),
    ),
    "slices": (
        _slice_family("MRED", "user.age:18/25/35"),
        _slice_family("WorstSlice", "hour"),
        _slice_family("CV", "activity:q4"),
        _slice_family("SliceGini", "user.country"),
        Family("PopularityGini@100",
               partial(slices.sliced, slicing=slices.Slicing(slices.popularity, True, 5), summary="gini"), False,
               "The Gini coefficient of miss rate over the targets' popularity quintiles."),
        Family("InvFreqMissRate@100", list_tests.inverse_frequency_miss_rate, False,
               "The share of targets missed, each weighted by 1 / its train plays."),
        Family("ColdUserHR(5)@100", list_tests.cold_user_hit_rate, True,
               "The hit rate of users with no train rows, or at most the number in brackets.", arguments.count, "0"),
        Family("ColdItemHR(5)@100", list_tests.cold_item_hit_rate, True,
               "The share found of targets with no train users, or at most the number given.", arguments.count, "0"),
    ),
    "behaviour": (
        Family("VarietyAgreement(item.artist_id)@20", list_tests.variety_agreement, True,
               "Whether users with more varied histories get more varied lists (Pearson's r).",
               arguments.item_column, "item.artist_id"),
        Family("TargetSimilarity@10", list_tests.target_similarity, True,
               "The cosine of the picks and the target, weighted by position."),
        Family("Miscalibration(item.genre)@20", list_tests.miscalibration, False,
               "How far a list's mix of categories is from the history's (KL, in bits).", arguments.item_column),
        Family("TaxonomyDistance(item.genre/item.artist_id)", list_tests.taxonomy_distance, False,
               "The steps through a tree from the target to the first pick.", arguments.item_columns),
        Family("Ratio(item.price)", list_tests.column_ratio, None,
               "The mean of the first pick's value / the target's.", arguments.item_column),
        Family("LogRatio(item.price)", list_tests.column_log_ratio, None,
               "The mean of log2(the first pick's value / the target's): 0 is no drift.", arguments.item_column),
    ),
    "stability": (
        Family("Consistency(nDCG@10)", stability.consistency, True,
               "1 - sd / |mean| of a test over the folds (default HR@100).", _read_inner_test, "HR@100"),
        Family("OrderInvariance@100", stability.order_invariance, True,
               "The share of users whose list is the same when they are asked in another order."),
        Family("BatchInvariance@100", stability.batch_invariance, True,
               "The share of users whose list is the same when they are asked in four batches."),
        Family("PerturbationOverlap@10", stability.perturbation_overlap, True,
               "The Jaccard overlap with the lists of a model trained on 1% fewer rows."),
    ),
}
# fmt: on


def _key(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()


_FAMILIES = {_key(family.name): family for families in CATALOGUE.values() for family in families}
_CHALLENGE = {test.name: test for test in CHALLENGE_TESTS}


def find_test(name: str) -> RecTest:
    """The test of that name, in any case. It runs under the standard spelling; k is 100 unless given."""
    name = name.strip()
    if len(name) > _LONGEST_NAME:
        raise InputError(f"A test's name has at most {_LONGEST_NAME} characters: {name[:40]!r}... has more.")
    if name in _CHALLENGE:
        return _CHALLENGE[name]
    if metric := find_metric(name):
        metric = replace(metric, k=_checked_k(name, metric.k or K))
        return RecTest(metric.name, partial(list_tests.accuracy, metric=metric), _ACCURACY[metric.family])
    parts = _NAME.fullmatch(name)
    family = parts and _FAMILIES.get(_key(parts[1]))
    if not parts or not family:
        raise InputError(
            f"There is no test named {name!r}. {_near_matches(name)}`evalrs tests` lists them all."
        )
    try:
        spelling, options = _read_argument(family, parts[2])
    except InputError as error:
        raise InputError(f"The test {name!r} cannot be read. {error} An example: {family.example}") from None
    if family.takes_k:
        options["k"] = _checked_k(name, int(parts[3] or K))
    if parts[3] and not family.takes_k:
        raise InputError(f"The test {name!r} takes no cut-off. An example: {family.example}")
    cut = f"@{options['k']}" if parts[3] else ""
    run = partial(family.function, **options)
    return RecTest(f"{family.name}{spelling}{cut}", run, family.description, family.higher_is_better)


def _read_argument(family: Family, text: str | None) -> tuple[str, dict[str, Any]]:
    if family.read is None:
        if text is not None:
            raise InputError("It takes nothing in brackets.")
        return "", {}
    if text is None and family.default is not None:
        return "", family.read(family.default)[1]
    spelling, options = family.read((text or "").strip())
    return f"({spelling})", options


def _checked_k(name: str, k: int) -> int:
    if not 1 <= k <= MAX_K:
        raise InputError(
            f"The test {name!r} has no usable cut-off. Give a k from 1 to {MAX_K}, where lists end."
        )
    return k


def _near_matches(name: str) -> str:
    examples = {key: family.example for key, family in _FAMILIES.items()}
    examples |= {_key(test): test for test in _CHALLENGE if _key(test) not in examples}
    examples |= {"recall": "R@10", "precision": "P@10", "map": "AP@10", "diversity": "ILD@10"}
    near = difflib.get_close_matches(_key(re.split(r"[(@]", name)[0]), examples, n=3, cutoff=0.65)
    return f"Did you mean {' or '.join(examples[key] for key in near)}? " if near else ""
