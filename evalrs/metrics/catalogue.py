"""The tests that can be asked for by name: `FAMILY`, then `(argument)` and `@k` where it takes them."""

import difflib
import re
import shutil
import textwrap
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from evalrs.errors import InputError
from evalrs.lists.ranked import MAX_K
from evalrs.metrics import business, list_tests, perturbations, rankers, repeats, service, slicing, stability
from evalrs.metrics.accuracy import DEFAULT_K, Metric, find_metric
from evalrs.metrics.categories import MAX_MISCALIBRATION
from evalrs.metrics.measures import Measure
from evalrs.metrics.rectest import STATS, RecTest, RecTestInfo

Read = tuple[str, dict[str, Any]]

_FACTS = {
    "activity": (slicing.activity, False),
    "popularity": (slicing.popularity, True),
    "hour": (slicing.busiest_hour, False),
    "length": (slicing.length, False),
    "query_popularity": (slicing.query_popularity, False),
}
_TABLES = {"user": slicing.user_column, "item": slicing.item_column, "query": slicing.query_column}
_BINNED = re.compile(r"(.+):\s*(?:[qQ](\d{1,9})|([-+.\d][-+.\deE/ ]*))", re.DOTALL)

_NAME = re.compile(r"([^(]*?)\s*(?:\((.*)\))?\s*(?:@\s*(-?[0-9]{1,30}))?", re.DOTALL)
_LONGEST_NAME = 500
_OPEN = (None, None)
_FROM_ZERO = (0, None)


# The names of these are read by `find_metric`, which the scorer of saved lists shares.
_ACCURACY = {
    "HR": "Hit rate: the share of lists that have a held-out item among their first k recommendations.",
    "MRR": "How early the first held-out item comes: first place counts in full, second place half, a miss nothing.",
    "P": "Precision: the share of the first k places that are filled by held-out items.",
    "R": "Recall: the share of the held-out items that are among the first k recommendations.",
    "AP": "Average precision: how many of the held-out items are found, and how few misses come before each.",
    "AP_capped": "Average precision, scaled so that a list that is full of held-out items scores 1.",
    "nDCG": "How near the top the held-out items are, from 0 if none is found to 1 for the best possible list.",
}

_DIRECTIONS = {True: "", False: " Lower is better.", None: " Neither way is better."}
_NAME_WIDTH = 32
_HOW = (
    "Any k from 1 to 1000 may follow @; without one, k is 100. Slices are by user.COLUMN, item.COLUMN, activity, "
    "popularity or hour; or by a query's context (query.COLUMN), its length or its query_popularity. They take "
    "optional bins: edges (:18/25/35) or quantiles (:q5). Higher is better unless stated. In a shell, "
    "put a name with brackets in quotes."
)


def _read_slicing(text: str) -> Read:
    """Parse the argument of a test that says how to slice, such as `user.age:q5`."""
    bins: Any = None
    if parts := _BINNED.fullmatch(text):
        text = parts[1].strip()
        bins = slicing.checked_bins(int(parts[2]) if parts[2] else parts[3].split("/"))
    table, _, column = text.partition(".")
    values: Any
    if text.lower() in _FACTS:
        text = text.lower()
        values, of_items = _FACTS[text]
    elif table in _TABLES and column:
        of_items = table == "item"
        values = partial(_TABLES[table], name=column)
    else:
        raise InputError(
            f"Slice by user.COLUMN, item.COLUMN, query.COLUMN, {', '.join(_FACTS)}; bins are :18/25/35 or :q5."
        )
    return text + slicing.bins_text(bins), {"slicing": slicing.Slicing(values, of_items, bins)}


def _read_item_column(text: str) -> Read:
    if not text.startswith("item.") or text == "item.":
        raise InputError("Name a column of the item table as item.COLUMN.")
    return text, {"column": text.removeprefix("item.")}


def _read_item_columns(text: str) -> Read:
    levels = [_read_item_column(level.strip()) for level in text.split("/")]
    return "/".join(level for level, _ in levels), {"columns": [found["column"] for _, found in levels]}


def _read_item_value(text: str) -> Read:
    column, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not value:
        raise InputError("Name a column of the item table and a value, as item.COLUMN=VALUE.")
    return f"{column}={value}", _read_item_column(column)[1] | {"value": value}


def _read_event_column(text: str) -> Read:
    if not text or text.startswith(("item.", "user.")):
        raise InputError("Name a column of the events.")
    return text, {"column": text}


def _read_percentile(text: str) -> Read:
    if not re.fullmatch(r"[pP]([1-9][0-9]?(\.[0-9]{1,3})?|100)", text):
        raise InputError("Give a percentile, such as p50 or p99.")
    return text.lower(), {"percentile": float(text[1:])}


def _read_count(text: str) -> Read:
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise InputError("Give the most that still counts as cold, as a whole number.")
    return str(int(text)), {"at_most": int(text)}


@dataclass(frozen=True)
class Family:
    """Tests that share a name and differ in their arguments. `example` starts with the family's name. `default` stands
    in for an argument that is left out.

    `limits` and `pooled` are as in `RecTestInfo`.
    """

    example: str
    function: Callable[..., Measure]
    higher_is_better: bool | None
    description: str
    read: Callable[[str], Read] | None = None
    default: str | None = None
    limits: tuple[float | None, float | None] = (0, 1)
    pooled: bool | None = None

    @property
    def name(self) -> str:
        return re.split(r"\(|@\d", self.example)[0]

    @property
    def takes_k(self) -> bool:
        return re.search(r"@\d+$", self.example) is not None


def _read_inner_test(text: str) -> Read:
    """Parse an argument that names another test."""
    test = find_test(text)
    pooled = (
        "Coverage",
        "Gini",
        "PopularityGini",
        "VarietyAgreement",
        "Consistency",
        "Latency",
        "CalibrationRatio",
        *slicing.SUMMARIES,
    )
    if test.name.startswith((*pooled, STATS)):
        raise InputError(f"{test.name} is not a mean over users. Choose a test that is.")
    return test.name, {"test": test}


def _slice_family(name: str, example: str) -> Family:
    summary, higher_is_better, description = slicing.SUMMARIES[name]
    function = partial(slicing.sliced, summary=summary)
    return Family(
        f"{name}({example})@100", function, higher_is_better, description, _read_slicing, limits=_OPEN
    )


# fmt: off
CATALOGUE: dict[str, tuple[Family, ...]] = {
    "accuracy": (
        *(Family(f"{name}@10", list_tests.accuracy, True, text) for name, text in _ACCURACY.items()),
        Family("HR@history", list_tests.hit_rate_within_history, True,
               "The share of lists with a hit within as many recommendations as the user's history is long."),
        Family("MRR@history", list_tests.mrr_within_history, True,
               "How early the first hit comes, within as many recommendations as the user's history is long."),
        Family("InvPopRecall@100", list_tests.inverse_popularity_recall, True,
               "The share of held-out items found, where a rare item counts for more than a popular one."),
    ),
    "rankers": (
        Family("AUC", rankers.auc, True,
               "The chance that a clicked item is ranked above one that was not: 0.5 is random.", pooled=True),
        Family("LogLoss", rankers.log_loss, False,
               "The cross-entropy of scores that are probabilities of a click.", limits=_FROM_ZERO, pooled=True),
        Family("CalibrationRatio", rankers.calibration_ratio, None,
               "The clicks that the scores predict over those that happened: 1 is calibrated.", limits=_FROM_ZERO),
    ),
    "revenue and rules": (
        Family("Revenue(sales_value)@10", business.revenue, True,
               "A column's sum over the held-out rows whose item is among the first k.",
               _read_event_column, limits=_OPEN),
        Family("Share(item.brand=Private)@10", business.share, None,
               "The share of a list's first k items that have this value.", _read_item_value),
        Family("MaxSame(item.brand)@10", business.max_same, False,
               "The most items of one value among a list's first k.", _read_item_column, limits=_FROM_ZERO),
        Family("Invalid@10", business.invalid, False,
               "The share of a list's first k items that are unknown ids, or not among the candidates."),
        Family("NoList", business.no_list, False, "The share of queries that got no list."),
    ),
    "service": (
        Family("Latency(p95)", service.latency, False,
               "The milliseconds within which this percentage of the calls were answered.",
               _read_percentile, "p95", limits=_FROM_ZERO),
        Family("ErrorRate", service.error_rate, False, "The share of calls that failed, even after retries."),
    ),
    "repeats": (
        Family("RepeatRecall@10", partial(repeats.recall_among, repeats=True), True,
               "The share found of the held-out items that the user has had or seen before.", pooled=True),
        Family("ExploreRecall@10", partial(repeats.recall_among, repeats=False), True,
               "The share found of the held-out items that are new to the user.", pooled=True),
        Family("RepeatShare@10", repeats.repeat_share, None,
               "The share of recommendations that the user has had or seen before."),
    ),
    "catalogue": (
        Family("Coverage@10", list_tests.coverage, True,
               "The share of the catalogue that is in any list."),
        Family("Gini@10", list_tests.exposure_gini, False,
               "How unequally the catalogue's items are recommended: 0 is all alike."),
        Family("Novelty@10", list_tests.novelty, True,
               "How little known the recommendations are: one point more means items that half as many users have.",
               limits=_FROM_ZERO),
        Family("MeanPopularity@10", list_tests.mean_popularity, None,
               "How many users had the average recommendation in the train rows.", limits=_FROM_ZERO),
        Family("LongTail@10", list_tests.long_tail_share, True,
               "The share of recommendations outside the most popular fifth of the items."),
        Family("ILD@10", list_tests.intra_list_diversity, True,
               "Intra-list diversity: how unlike each other the items of one list are.", limits=(0, 2)),
    ),
    "slices": (
        _slice_family("MRED", "user.age:18/25/35"),
        _slice_family("WorstSlice", "hour"),
        _slice_family("CV", "activity:q4"),
        _slice_family("SliceGini", "user.country"),
        Family("PopularityGini@100",
               partial(slicing.sliced, slicing=slicing.Slicing(slicing.popularity, True, 5), summary="gini"), False,
               "How unequally rare and popular held-out items are missed: 0 is all alike."),
        Family("InvFreqMissRate@100", list_tests.inverse_frequency_miss_rate, False,
               "The share of held-out items missed, where a rarely played item counts for more."),
        Family("ColdUserHR(5)@100", list_tests.cold_user_hit_rate, True,
               "The hit rate of users with no train rows, or at most the number in brackets.", _read_count, "0",
               pooled=True),
        Family("ColdItemHR(5)@100", list_tests.cold_item_hit_rate, True,
               "The share found of targets with no train users, or at most the number given.", _read_count, "0",
               pooled=True),
    ),
    "behaviour": (
        Family("VarietyAgreement(item.artist_id)@20", list_tests.variety_agreement, True,
               "Whether users with more varied histories get more varied lists (Pearson's r).",
               _read_item_column, "item.artist_id", limits=(-1, 1)),
        Family("TargetSimilarity@10", list_tests.target_similarity, True,
               ("How similar the recommendations are to the held-out "
               "item, the first recommendations counting most."), limits=(-1, 1)),
        Family("Miscalibration(item.genre)@20", list_tests.miscalibration, False,
               "How far a list's mix of categories is from the history's: 0 is the same mix.", _read_item_column,
               limits=(0, MAX_MISCALIBRATION)),
        Family("TaxonomyDistance(item.genre/item.artist_id)", list_tests.taxonomy_distance, False,
               ("The steps through a tree from the target "
               "to the first recommendation."), _read_item_columns, limits=_FROM_ZERO),
        Family("Ratio(item.price)", list_tests.column_ratio, None,
               "The first recommendation's value, such as its price, as a multiple of the held-out item's.",
               _read_item_column, limits=_FROM_ZERO),
        Family("LogRatio(item.price)", list_tests.column_log_ratio, None,
               "How many doublings the first recommendation's value lies above the held-out item's: 0 is no drift.",
               _read_item_column, limits=_OPEN),
        Family("PriceGap(item.price)", list_tests.column_gap, False,
               "How far the first recommendation's price is from the held-out item's: 0 is the same, 1 is tenfold.",
               _read_item_column, "item.price", limits=_FROM_ZERO),
        Family("QueryDistance", list_tests.query_distance, None,
               "How unlike the last item shown the first recommendation is.", limits=(0, 2)),
        Family("QueryTargetDistance", list_tests.query_target_distance, None,
               "How unlike the last item shown the held-out item is, as a perfect model's first recommendation would be.",
               limits=(0, 2)),
    ),
    "stability": (
        Family("Consistency(nDCG@10)", stability.consistency, True,
               "How little a test (by default HR@100) changes from fold to fold: 1 is not at all.",
               _read_inner_test, "HR@100", limits=_OPEN),
        Family("OrderInvariance@100", stability.order_invariance, True,
               "The share of lists that are the same when they are asked for in another order."),
        Family("BatchInvariance@100", stability.batch_invariance, True,
               "The share of lists that are the same when they are asked for in four batches."),
        Family("PerturbationOverlap@10", stability.perturbation_overlap, True,
               "How much of each list stays when the model is trained on 1% fewer rows."),
        Family("SwapOverlap(item.brand)@10", perturbations.swap_overlap, True,
               "How much of a list stays when the last item shown is swapped for one of the same kind.",
               _read_item_column, "item.brand"),
        Family("ShuffleOverlap@10", perturbations.shuffle_overlap, None,
               "How much of a list stays when the items shown are shuffled: 1 if order does not matter."),
    ),
}
# fmt: on


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()


_FAMILIES = {_plain(family.name): family for families in CATALOGUE.values() for family in families}


def _tests_of_the_challenge() -> dict[str, RecTest]:
    """Return the challenge's tests by their own names, such as MRED_COUNTRY, under which any run can ask for them."""
    from evalrs.metrics.suite import Suite

    return {test.name: test for test in Suite.named("challenge").tests}


def find_test(name: str) -> RecTest:
    """The test of that name, in any case. It runs under the standard spelling; k is 100 unless given."""
    name = name.strip()
    if len(name) > _LONGEST_NAME:
        raise InputError(f"A test's name has at most {_LONGEST_NAME} characters: {name[:40]!r}... has more.")
    of_suites = _tests_of_the_challenge()
    if name in of_suites or (not find_metric(name) and (name := _as_spelt(name, of_suites)) in of_suites):
        return of_suites[name]
    if metric := find_metric(name):
        return accuracy_test(replace(metric, k=_checked_k(name, metric.k or DEFAULT_K)))
    parts = _NAME.fullmatch(name)
    family = parts and _FAMILIES.get(_plain(parts[1]))
    if not parts or not family:
        examples = {_plain(other): other for other in of_suites} | {
            key: family.example for key, family in _FAMILIES.items()
        }
        examples |= {"recall": "R@10", "precision": "P@10", "map": "AP@10", "diversity": "ILD@10"}
        near = difflib.get_close_matches(_plain(re.split(r"[(@]", name)[0]), examples, n=3, cutoff=0.65)
        hint = f"Did you mean {' or '.join(examples[key] for key in near)}? " if near else ""
        raise InputError(f"There is no test named {name!r}. {hint}`evalrs tests` lists them all.")
    try:
        spelling, options = _read_argument(family, parts[2])
    except InputError as error:
        raise InputError(f"The test {name!r} cannot be read. {error} An example: {family.example}") from None
    if parts[3] and not family.takes_k:
        raise InputError(f"The test {name!r} takes no cut-off. An example: {family.example}")
    cut = ""
    if family.takes_k:
        options["k"] = _checked_k(name, int(parts[3] or DEFAULT_K))
        cut = f"@{options['k']}"
    return RecTest(
        family.name + spelling * (parts[2] is not None) + cut * bool(parts[3]),
        partial(family.function, **options),
        RecTestInfo(
            family.description,
            family.higher_is_better,
            key=family.name + spelling + cut,
            limits=family.limits,
            pooled=family.pooled,
        ),
        needs_model=family in CATALOGUE["stability"],
    )


def accuracy_test(metric: Metric) -> RecTest:
    info = RecTestInfo(_ACCURACY[metric.family], key=metric.name, limits=(0, 1))
    return RecTest(metric.name, partial(list_tests.accuracy, metric=metric), info, needs_model=False)


def look_up(name: object, keys: Mapping[str, str]) -> str | None:
    """Which of some tests or scores `name` means. This is the one place where that is decided.

    `keys` has each one's name, and its `RecTestInfo.key`. So `ndcg_cut_10` finds nDCG@10, but no spelling of a
    built-in test finds a user's own by chance, unless only case, spaces, hyphens or underscores differ.
    """
    if not isinstance(name, str) or name in keys:
        return name if isinstance(name, str) else None
    if (alike := _as_spelt(name, keys)) in keys:
        return alike
    wanted = []
    with suppress(InputError):
        wanted += (
            [metric.name] if (metric := find_metric(name)) else []
        )  # a bare name may mean the whole list
        wanted.append(find_test(name).info.key)
    return next((name for key in wanted for name in keys if keys[name] == key), None)


def _as_spelt(name: str, known: Iterable[str]) -> str:
    alike = [spelling for spelling in known if _plain(spelling) == _plain(name)]
    return alike[0] if len(alike) == 1 else name


def _read_argument(family: Family, text: str | None) -> tuple[str, dict[str, Any]]:
    if family.read is None:
        if text is not None:
            raise InputError("It takes nothing in brackets.")
        return "", {}
    spelling, options = family.read((family.default or "") if text is None else text.strip())
    return f"({spelling})", options


def _checked_k(name: str, k: int) -> int:
    if not 1 <= k <= MAX_K:
        raise InputError(
            f"The test {name!r} has no usable cut-off. Give a k from 1 to {MAX_K}, where lists end."
        )
    return k


def catalogue_text(suites: Mapping[str, Iterable[RecTest]]) -> str:
    """Return the list of suites and tests that `evalrs tests` prints."""
    width = min(max(80, shutil.get_terminal_size((110, 24)).columns), 130)
    sections = {
        f"the suite {name}": [(test.name, test.info.description) for test in tests if test.name != STATS]
        for name, tests in suites.items()
    } | {
        kind: [(each.example, each.description + _DIRECTIONS[each.higher_is_better]) for each in families]
        for kind, families in CATALOGUE.items()
    }
    lines = []
    for kind, rows in sections.items():
        lines.append(kind)
        for name, description in rows:
            head = f"  {name}  ".ljust(_NAME_WIDTH)
            indent = " " * _NAME_WIDTH
            if len(head) > _NAME_WIDTH:
                lines.append(head.rstrip())
                head = indent
            lines += textwrap.wrap(description, width, initial_indent=head, subsequent_indent=indent)
        lines.append("")
    return "\n".join([*lines, *textwrap.wrap(_HOW, width)])
