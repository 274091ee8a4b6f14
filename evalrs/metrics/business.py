"""Revenue, and the tests of business rules.

A rule is about what the model would show. So its test sees each list as the model returned it, with any item that
is not among the candidates.
"""

import numpy as np
import pandas as pd

from evalrs.errors import InputError, MissingInput
from evalrs.io.flags import NO, YES
from evalrs.io.roles import name_key
from evalrs.io.wording import listed
from evalrs.lists.outcomes import PAD
from evalrs.lists.ranked import outside_candidates
from evalrs.metrics import categories
from evalrs.metrics.beyond_accuracy import in_catalogue
from evalrs.metrics.list_tests import as_numbers, whole_column
from evalrs.metrics.measures import Mean, ratio
from evalrs.metrics.metric_context import MetricContext


def revenue(context: MetricContext, k: int, column: str) -> Mean:
    """Return, for each query, the sum of a column over its held-out rows whose item is among the first k."""
    held_out = context.held_out([column])
    names = [name for name in held_out.frame if name_key(name) == name_key(column)]
    if not names:
        raise MissingInput(f"the held-out rows have no column {column!r}")
    amounts = as_numbers(held_out.frame[names[0]], column)[held_out.relevant]
    if not np.isfinite(amounts).all():
        raise InputError(
            f"{column} is empty in {(~np.isfinite(amounts)).sum():,} held-out row(s). Fill it in."
        )

    outcomes = context.outcomes
    of_targets = (outcomes.owners.astype(np.int64) << 32) + context.truth.items
    of_rows = (held_out.owners[held_out.relevant].astype(np.int64) << 32) + held_out.items[held_out.relevant]
    worth = np.bincount(np.searchsorted(of_targets, of_rows), amounts, len(of_targets))
    earned = worth * outcomes.found(k)
    return Mean(outcomes.sum_by_user(earned)).with_targets(outcomes, earned)


def share(context: MetricContext, k: int, column: str, value: str) -> Mean:
    """Return the share of each list's first k items that have a value. An empty list is left out."""
    memberships, values = categories.memberships_and_names(whole_column(context, column))
    is_wanted = _spelt_as(values, value)
    if not is_wanted.any():  # a misspelt value would pass any ceiling
        raise InputError(
            f"no item has {column} = {value}. Its values are {listed([str(name) for name in values])}."
        )
    has_value = memberships @ is_wanted.astype(np.float64) > 0
    lists = context.predictions.returned[:, :k]
    return _share_of_places(has_value.take(lists, mode="clip") & in_catalogue(lists, len(has_value)), lists)


def max_same(context: MetricContext, k: int, column: str) -> Mean:
    """Return the most items of one value among each list's first k. An empty list is left out."""
    from scipy.sparse import csr_matrix

    values = whole_column(context, column).astype(object)
    values = values.map(
        lambda value: value.lower() if isinstance(value, str) else value
    )  # as `share` matches them
    memberships = categories.memberships(values).sign()
    lists = context.predictions.returned[:, :k]
    n_items = len(context.catalogue)
    rows, places = np.nonzero(in_catalogue(lists, n_items))
    mentions = csr_matrix((np.ones(len(rows)), (rows, lists[rows, places])), shape=(len(lists), n_items))
    most = (mentions @ memberships).max(axis=1).toarray().ravel()
    return Mean(np.where((lists != PAD).any(axis=1), most, np.nan))


def invalid(context: MetricContext, k: int) -> Mean:
    """Return the share of each list's first k items that are unknown, or outside the query's candidates."""
    lists = context.predictions.returned[:, :k]
    if candidates := context.queries.candidates:
        marks = outside_candidates(lists, context.predictions.unknown_ids, candidates, len(context.catalogue))
    else:
        marks = lists >= context.n_items
    return _share_of_places(marks, lists)


def no_list(context: MetricContext) -> Mean:
    return Mean((context.predictions.returned == PAD).all(axis=1).astype(np.float64))


def _share_of_places(marks: np.ndarray, lists: np.ndarray) -> Mean:
    return Mean(ratio(marks.sum(axis=1), (lists != PAD).sum(axis=1)))


def _spelt_as(values: pd.Index, wanted: str) -> np.ndarray:
    """Mark the values that a user means by `wanted`: in any case, 7 for 7.0, and true for 1."""
    texts = np.array([str(value).strip().lower().removesuffix(".0") for value in values])
    wanted = wanted.lower().removesuffix(".0")
    for spellings in (YES, NO):
        if wanted in spellings and set(texts) <= YES | NO:
            return np.isin(texts, list(spellings))
    return texts == wanted
