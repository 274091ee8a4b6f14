"""What a user's own test function receives, and how its answer is read."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.tables import QUERY, USER
from evalrs.errors import InputError, MissingInput
from evalrs.io.files import plain
from evalrs.metrics.accuracy import DEFAULT_K
from evalrs.metrics.measures import Fixed, Mean, Measure
from evalrs.metrics.metric_context import MetricContext


class FoldView:
    """What a test of your own gets: one fold, in the data's own ids. Its frames are copies, so it may change them.

    Under a split that asks queries, such as `NextItem`, read "query" for "user": the frames are indexed by `query_id`.
    """

    def __init__(self, context: MetricContext) -> None:
        self._context = context
        self._users = context.index

    @cached_property
    def queries(self) -> pd.DataFrame:
        """What the model was asked, indexed by `query_id`: `user_id`, the `items` shown, the time and the context."""
        context = self._context
        context.require_shown()
        return context.queries.frame(context.dataset.tables, in_full=True).set_index(QUERY)

    @cached_property
    def picks(self) -> pd.DataFrame:
        """A row for each test user; column 0 is the first recommendation. Padded with -1, or None for text ids."""
        return pd.DataFrame(self._context.predictions.ids(self._context.catalogue), index=self._users)

    @cached_property
    def returned(self) -> pd.DataFrame:
        """The lists as the model returned them. Unlike `picks`, they keep any items that are not among the candidates."""
        ids = self._context.predictions.ids(self._context.catalogue, as_returned=True)
        return pd.DataFrame(ids, index=self._users)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The model's score for each cell of `picks`. A test that reads it is skipped if the model gave none."""
        if self._context.predictions.scores is None:
            raise MissingInput("it needs scores, and the model returned only the order of the items")
        return pd.DataFrame(self._context.predictions.score_matrix(), index=self._users)

    @cached_property
    def test(self) -> pd.DataFrame:
        """The held-out rows with all their columns, indexed like `picks`. An item that was bought twice has two."""
        held_out = self._context.held_out()
        order = np.argsort(held_out.owners, kind="stable")
        frame = held_out.frame.drop(columns=self._users.name, errors="ignore")
        return frame.iloc[order].set_axis(self._users[held_out.owners[order]])

    @cached_property
    def targets(self) -> pd.Series:
        """The held-out items, indexed by user. A user with several has several rows."""
        context = self._context
        return pd.Series(context.catalogue[context.truth.items], index=self._users[context.outcomes.owners])

    @cached_property
    def rank(self) -> pd.Series:
        """The rank of each user's first hit, from 1; 0 for none."""
        return pd.Series(self._context.outcomes.first_rank.copy(), index=self._users)

    @cached_property
    def hit(self) -> pd.Series:
        """Whether each user has a hit among the first 100 recommendations. It is NaN for an impression with no click."""
        outcomes = self._context.outcomes
        return pd.Series(outcomes.where_defined(outcomes.hit(DEFAULT_K)), index=self._users)

    @cached_property
    def train(self) -> pd.DataFrame:
        """The train rows."""
        return self._context.fold.train()

    @cached_property
    def users(self) -> pd.DataFrame:
        """The user table, with a row for each test user."""
        context = self._context
        return context.dataset.users().reindex(context.user_ids).set_axis(self._users)

    @cached_property
    def items(self) -> pd.DataFrame:
        """The whole item table."""
        return self._context.dataset.items()

    @property
    def model(self) -> Any:
        """The trained model. A test that reads it is skipped for saved runs and lists."""
        return self._context.model

    def vectors(self, items: Any) -> np.ndarray:
        """The vector of each of the ids `items`, along a new last axis; NaN for an id without one."""
        vectors = self._context.vectors
        rows = vectors.rows_of(self._context.dataset.tables.item_ids.codes(items))
        return np.where(rows[..., None] < 0, np.nan, vectors.matrix[rows])


def ids_like(index: pd.Index, context: MetricContext) -> np.ndarray:
    """The id of each row in such an index. What is said of a user holds for each of the user's queries."""
    if context.unit == "item" and index.name == USER:
        raise MissingInput("these queries are about items, and have no user")
    by_user = context.units is not None and index.name in (USER, f"{context.unit}_id")
    return context.units if by_user else context.truth.ids  # type: ignore[return-value]


def as_measure(answer: Any, context: MetricContext) -> Measure:
    """A Series by user or query, or an array with an entry for each, is a mean over them."""
    users = context.truth.ids
    if isinstance(answer, Measure):
        return answer
    if answer is None:
        raise InputError("it returned nothing. Return a value for each user, a number or a dict.")
    if isinstance(answer, pd.Series) and _is_by_user(answer.index, context):
        if not answer.index.is_unique:
            answer = answer.astype(float).groupby(level=0).mean()
        return Mean(_numbers(answer.reindex(ids_like(answer.index, context))))
    if isinstance(answer, pd.Series) and answer.index.equals(pd.RangeIndex(len(users))):
        return Mean(_numbers(answer))
    if isinstance(answer, np.ndarray | list) and len(np.shape(answer)) == 1 and len(answer) == len(users):
        return Mean(_numbers(pd.Series(answer)))
    return Fixed(plain(answer))


def _is_by_user(index: pd.Index, context: MetricContext) -> bool:
    if index.name is None:
        return len(index) == len(context.truth.ids) and bool(index.isin(context.truth.ids).all())
    return index.name in (USER, QUERY, f"{context.unit}_id")


def _numbers(values: pd.Series) -> np.ndarray:
    try:
        numbers = values.astype(object).where(values.notna(), np.nan).to_numpy(dtype=np.float64)
    except (ValueError, TypeError):
        raise InputError(
            "it returned no number for a user. To slice by labels, use evalrs.slice_test."
        ) from None
    if np.isinf(numbers).any():
        raise InputError("it returned an infinite value for a user. Return NaN to leave a user out.")
    return numbers
