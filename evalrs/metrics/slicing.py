"""Tests of how alike slices are served: by a column, by a fact of the train rows, or by a user's function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.codes import ABSENT
from evalrs.data.tables import QUERY, USER
from evalrs.errors import InputError, MissingInput
from evalrs.lists.outcomes import Outcomes
from evalrs.lists.ranked import MAX_K
from evalrs.metrics.accuracy import DEFAULT_K
from evalrs.metrics.categories import spread
from evalrs.metrics.labels import MAX_SLICES, Labels, quantile_codes
from evalrs.metrics.list_tests import as_numbers
from evalrs.metrics.measures import Sliced
from evalrs.metrics.metric_context import MetricContext
from evalrs.metrics.rectest import RecTest, RecTestInfo
from evalrs.metrics.view import FoldView, ids_like

UNLABELLED = "(no label)"

# Name -> the summary of `Sliced`, whether higher is better, and what it is.
SUMMARIES = {
    "MRED": (
        "mred",
        True,
        "How evenly the slices are served: 0 if all alike, and further below 0 as the gaps grow.",
    ),
    "WorstSlice": ("worst", True, "The hit rate of the slice that is served worst."),
    "CV": ("cv", False, "How much the slices' hit rates vary, relative to their size: 0 is all alike."),
    "SliceGini": ("gini", False, "How unequally the slices are missed: 0 is all alike."),
}

_HOUR_COLUMNS = [f"relative_le_per_hour{hour}" for hour in range(24)]

Bins = int | tuple[float, ...] | None  # a number of quantile bins, or edges


@dataclass(frozen=True)
class Slicing:
    """How users or items are divided into slices."""

    values: Callable[[MetricContext], Any]  # one for each test user, or for each target
    of_items: bool
    bins: Bins = None
    split_text: bool = True  # whether "Drama|War" is two labels


def slice_test(
    function: Callable[[FoldView], Any],
    *,
    of: str = "users",
    bins: int | Sequence[float] | None = None,
    summary: str = "MRED",
    k: int = DEFAULT_K,
) -> RecTest:
    """A test of how alike the slices that a function names are served.

    Whoever has no label is in a slice of their own. A list of labels, or "Drama|War" for an item, is in each of
    those slices. The test's name is the summary's and the function's, as in
    `MRED(decade)`, with `@k` unless k is 100.

    Args:
        function: From a `FoldView` to a Series of labels, indexed by user id, query id or item id.
        of: "users" (or "queries") or "items". With items, each of a user's targets is found or missed on
            its own.
        bins: Rising edges, or a number of quantile bins.
        summary: "MRED", −mean |slice's miss rate − overall|; "WorstSlice", the lowest hit rate; "CV", sd / mean
            of the hit rates; or "SliceGini", of the miss rates.
        k: How far down a list a hit counts.

    Examples:
        >>> def age(fold):
        ...     return fold.users["age"]
        >>> evalrs.slice_test(age, bins=[18, 30], summary="WorstSlice", k=10).name
        'WorstSlice(age:18/30)@10'
    """
    if not callable(function):
        raise InputError(
            f"slice_test needs a function of the fold. For a column, name it: {summary}(user.age)."
        )
    if of not in ("users", "queries", "items"):
        raise InputError(f"of is {of!r}. Give 'users', 'queries' or 'items'.")
    if summary not in SUMMARIES:
        raise InputError(f"summary is {summary!r}. Give one of {', '.join(SUMMARIES)}.")
    if not isinstance(k, Integral) or not 1 <= k <= MAX_K:
        raise InputError(f"k is {k!r}. Give a whole number from 1 to {MAX_K}.")
    of_items = of == "items"  # a function of users may well join two columns with "|" to cross them
    slicing = Slicing(partial(_from_function, function, of_items), of_items, checked_bins(bins), of_items)
    method = getattr(function, "__name__", type(function).__name__)
    kind, higher_is_better, description = SUMMARIES[summary]
    name = f"{summary}({method}{bins_text(slicing.bins)}){'' if k == DEFAULT_K else f'@{k}'}"
    run = partial(sliced, k=int(k), slicing=slicing, summary=kind)
    return RecTest(name, run, RecTestInfo(description, higher_is_better, method))


def sliced(context: MetricContext, k: int, slicing: Slicing, summary: str) -> Sliced:
    outcomes = context.outcomes
    labels = _labels(pd.Series(slicing.values(context)).reset_index(drop=True), slicing)
    if slicing.of_items:
        return by_target(outcomes, k, labels, summary)
    return Sliced(outcomes.where_defined(1.0 - outcomes.hit(k)), labels, summary=summary)


def by_target(outcomes: Outcomes, k: int, labels: Labels, summary: str = "mred") -> Sliced:
    """Slices of held-out items. Where a user has several, each is found or missed on its own."""
    starts = None if (outcomes.n_targets == 1).all() else outcomes.starts
    return Sliced(1.0 - outcomes.found(k), labels, starts, summary)


def user_column(context: MetricContext, name: str) -> pd.Series:
    column = context.user_column(name)
    if name == "age" and pd.api.types.is_numeric_dtype(column):
        return column.where(column >= 0)  # -1 is a common way to write an unknown age
    return column


def item_column(context: MetricContext, name: str) -> pd.Series:
    return context.item_column(name, context.truth.items)


def query_column(context: MetricContext, name: str) -> np.ndarray:
    if name not in context.queries.columns:
        raise MissingInput(f"the queries have no column {name!r}; name it in the split's context")
    return context.queries.columns[name]


def activity(context: MetricContext) -> np.ndarray:
    context.require_train_users()
    return context.history_lengths


def length(context: MetricContext) -> np.ndarray:
    return np.where(context.last_shown == ABSENT, 0, context.queries.lengths)


def query_popularity(context: MetricContext) -> np.ndarray:
    return context.query_popularity


def popularity(context: MetricContext) -> np.ndarray:
    return context.popularity[context.truth.items]


def busiest_hour(context: MetricContext) -> np.ndarray:
    """Return each user's busiest hour, from the user table's shares if it has them and otherwise from the train rows in
    UTC. Ties go to the earliest.
    """
    dataset = context.dataset
    if set(_HOUR_COLUMNS) <= set(dataset.shared_users.columns):
        shares = [as_numbers(context.user_column(name), name) for name in _HOUR_COLUMNS]
        counts = np.nan_to_num(np.column_stack(shares))
    elif (time := context.fold.dataset.columns.time) is None:
        raise MissingInput("the data has no times")
    else:
        context.require_train_users()
        fold = context.fold
        times = dataset.column(time, fold.train_rows)
        dated = np.isfinite(times)
        cells = fold.train_user_codes[dated] * np.int64(24) + (times[dated] // 3600 % 24).astype(np.int64)
        counts = np.bincount(cells, minlength=24 * len(dataset.tables.user_ids)).reshape(-1, 24)
        counts = counts[context.user_codes]
    return np.where(counts.any(axis=1), counts.argmax(axis=1), np.nan)


def checked_bins(bins: Any) -> Bins:
    """Return rising edges or a number of quantiles, and refuse anything else."""
    if bins is None:
        return None
    if isinstance(bins, Integral) and 2 <= int(bins) < MAX_SLICES:
        return int(bins)
    try:
        edges = () if isinstance(bins, str) else tuple(map(float, bins))
    except (TypeError, ValueError):
        edges = ()
    if not 0 < len(edges) < MAX_SLICES - 1 or not np.isfinite(edges).all() or (np.diff(edges) <= 0).any():
        raise InputError(
            f"The bins {bins!r} cannot be used. Give rising edges or a number of quantiles, "
            f"for 2 to {MAX_SLICES - 1} bins."
        )
    return edges


def bins_text(bins: Bins) -> str:
    """Write the bins as they stand in a test's name."""
    if bins is None:
        return ""
    return f":q{bins}" if isinstance(bins, int) else f":{'/'.join(map(_number, bins))}"


def _labels(values: pd.Series, slicing: Slicing) -> Labels:
    if slicing.bins is not None:
        return _binned(as_numbers(values, "What is put in bins"), slicing.bins)
    values, starts = spread(values, split_text=slicing.split_text)
    if values.dtype == object:
        values = values.where(values != "")
    labels = Labels.of(values, missing=UNLABELLED)
    if len(labels.names) > MAX_SLICES:
        raise InputError(
            f"it makes {len(labels.names):,} slices, and the limit is {MAX_SLICES:,}. "
            "Use bins, as in MRED(user.playcount:q5), or coarser labels."
        )
    return replace(labels, starts=starts)


def _binned(numbers: np.ndarray, bins: int | tuple[float, ...]) -> Labels:
    blank = np.isnan(numbers)
    if isinstance(bins, int):
        # Named by place, since each fold has edges of its own.
        codes = np.zeros(len(numbers), dtype=np.intp)
        codes[~blank] = quantile_codes(numbers[~blank], bins)
        names = [f"Q{place + 1}" for place in range(bins)]
    else:
        codes = np.searchsorted(bins, numbers, side="right")
        edges = [_number(edge) for edge in bins]
        names = [f"<{edges[0]}", *(f"[{low}, {high})" for low, high in pairwise(edges)), f">={edges[-1]}"]
    return Labels(np.where(blank, len(names), codes).astype(np.int32), (*names, UNLABELLED))


def _from_function(function: Callable[[FoldView], Any], of_items: bool, context: MetricContext) -> pd.Series:
    answer = function(FoldView(context))
    answer = pd.Series(answer) if isinstance(answer, dict) else answer
    kind = "item" if of_items else context.key
    if not isinstance(answer, pd.Series) or not answer.index.is_unique:
        raise InputError(f"it must return a Series with one label for each {kind}, indexed by {kind} id.")
    wanted = context.catalogue[context.truth.items] if of_items else ids_like(answer.index, context)
    # User ids and item ids are often the same small numbers, so a match alone proves nothing.
    others = [USER, QUERY] if of_items else ([context.dataset.columns.item] if context.unit != "item" else [])
    if answer.index.name in others or (len(answer) and not answer.index.isin(wanted).any()):
        raise InputError(f"its labels are not indexed by the fold's {kind} ids. Check the index, and of=.")
    return answer.reindex(wanted)


def _number(edge: float) -> str:
    return repr(edge + 0.0).removesuffix(".0")
