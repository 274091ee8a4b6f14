"""All that the tests can know about one fold, as arrays that are worked out once and shared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from evalrs.data.codes import ABSENT, totals
from evalrs.data.dataset import Dataset
from evalrs.data.role_columns import kept_column
from evalrs.data.tables import IS_TEST, TIME, ItemVectors
from evalrs.errors import MissingInput
from evalrs.io.hints import option
from evalrs.lists.matching import outcomes_of
from evalrs.lists.outcomes import Outcomes
from evalrs.lists.queries import Queries
from evalrs.lists.ranked import Lists
from evalrs.lists.truth import Truth
from evalrs.metrics.beyond_accuracy import distinct_items
from evalrs.splits.split import Fold, is_relevant

_Value = TypeVar("_Value")


class _of_the_fold(Generic[_Value]):
    """A cached property that the lists do not affect, and so is kept in `MetricContext.shared`."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute = compute

    def __get__(self, context: "MetricContext", owner: type | None = None) -> _Value:
        name = self._compute.__name__
        if name not in context.shared:
            context.shared[name] = self._compute(context)
        return context.shared[name]


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Held-out rows. Each has the position of its query, its item code, and whether it is relevant."""

    owners: np.ndarray
    items: np.ndarray
    relevant: np.ndarray
    frame: pd.DataFrame


@dataclass(eq=False)
class MetricContext:
    """What is absent raises `MissingInput` when it is asked for, which skips the test that asked.

    A saved run has lists and truth, a fold only if its data is at hand, and no model. Saved lists may have
    `tables` of users and items but no fold, and then perhaps a catalogue of their targets alone.
    """

    truth: Truth
    predictions: Lists
    catalogue: np.ndarray  # the id of each item code
    seed: int
    source: Fold | None = None
    trained: Any = None
    retrain: Callable[[pd.DataFrame], Any] | None = None  # trains a fresh model on other rows
    tables: Dataset | None = None
    whole_catalogue: bool = True
    key: str = "user"  # these three are as in `Queries`, which a saved run does not keep
    unit: str = "user"
    units: np.ndarray | None = None  # None stands for the ids of the truth
    read_test: Callable[[Sequence[str] | None], HeldOut] | None = None  # for the truth of saved lists
    faults: dict[str, int] = field(default_factory=dict)  # what tests found odd in the lists
    memo: dict[Any, Any] = field(default_factory=dict)  # for work that several tests share
    shared: dict[Any, Any] = field(default_factory=dict)  # the same for all models with this fold and truth

    @classmethod
    def of(cls, fold: Fold, truth: Truth, predictions: Lists, seed: int, **more: Any) -> "MetricContext":
        context = cls(truth, predictions, fold.dataset.tables.item_ids.values, seed, fold, **more)
        queries = context.queries
        context.key = queries.key
        context.unit = queries.unit
        context.units = queries.units
        return context

    @property
    def index(self) -> pd.Index:
        """The ids of the rows."""
        return pd.Index(self.truth.ids.copy(), name=f"{self.key}_id")

    @_of_the_fold
    def unit_codes(self) -> np.ndarray | None:
        """Return the code of each query's user or session, from 0, or None where none has two queries."""
        if self.units is None:
            return None
        codes, distinct = pd.factorize(self.units)
        return codes if len(distinct) < len(codes) else None

    @property
    def lists(self) -> np.ndarray:
        return self.predictions.codes

    @cached_property
    def outcomes(self) -> Outcomes:
        return outcomes_of(self.truth, self.lists)

    @property
    def fold(self) -> Fold:
        if self.source is None:
            raise MissingInput(
                "it needs the train rows; pass data= for a saved run, or --train for saved lists"
            )
        return self.source

    @property
    def dataset(self) -> Dataset:
        return self.fold.dataset if self.tables is None else self.tables

    @property
    def n_items(self) -> int:
        if not self.whole_catalogue:
            raise MissingInput("it needs the catalogue; pass --items or --train")
        return len(self.catalogue)

    @property
    def model(self) -> Any:
        if self.trained is None:
            raise MissingInput("it needs the trained model, which saved runs and lists do not keep")
        return self.trained

    @_of_the_fold
    def vectors(self) -> ItemVectors:
        vectors = self.dataset.shared_vectors
        if vectors is None and self.dataset.tables.trains_vectors:
            from evalrs.splits.trained_vectors import train_item_vectors

            # Not by the run's seed: a split by time has the same folds under any, and such runs are compared.
            vectors = train_item_vectors(self.fold)
        if vectors is None or not len(vectors.matrix):
            raise MissingInput("the data has no item vectors")
        return vectors

    @_of_the_fold
    def queries(self) -> Queries:
        """One for each row of the truth and of the lists."""
        if self.source is None and self.tables is not None and self.key == "user":
            return Queries.of_users(self.tables.tables, self.truth.ids)
        return self.fold.test_queries.only(self.truth.ids)

    @property
    def user_codes(self) -> np.ndarray:
        """The dataset's code of the user of each query."""
        if self.queries.unit == "item":
            raise MissingInput("these queries are about items, and have no user")
        return self.queries.users

    @property
    def user_ids(self) -> np.ndarray:
        return self.dataset.tables.user_ids.values[self.user_codes]

    def require_train_users(self) -> None:
        """Refuse a test that needs the users' train rows where the run lacks them."""
        if self.unit in ("session", "impression"):
            raise MissingInput(f"the data has no users, and a test {self.unit} has no train rows")

    def require_shown(self) -> None:
        if self.queries.unseen:
            raise MissingInput(f"it needs what each query shows; pass {option('queries', 'FILE')}")

    @_of_the_fold
    def last_shown(self) -> np.ndarray:
        """The code of the last item that each query shows, or ABSENT."""
        self.require_shown()
        if not self.queries.lengths.any():
            raise MissingInput("it needs queries that show items, as those of NextItem do")
        return self.queries.last_shown

    @property
    def query_popularity(self) -> np.ndarray:
        return np.where(self.last_shown == ABSENT, np.nan, self.popularity[self.last_shown])

    @property
    def query_facts(self) -> dict[str, np.ndarray]:
        """What weak slices are searched by, beside the tables of users and items."""
        queries = self.queries
        context = {name: values for name, values in queries.columns.items() if name != TIME}
        if not queries.lengths.any():
            return context
        return {**context, "length": queries.lengths, "query popularity": self.query_popularity}

    def held_out(self, columns: Sequence[str] | None = None) -> HeldOut:
        """Return the held-out rows of these queries, with some of their columns or all of them."""
        if self.read_test is not None:
            return self.read_test(columns)
        truth = self.fold.test_truth.where(pd.Index(self.fold.test_truth.ids).isin(self.truth.ids))
        if truth.rows is None or truth.row_owners is None:
            raise MissingInput("the targets of these queries are no rows of the data")
        dataset = self.fold.dataset
        if columns is None:
            frame = dataset.events(truth.rows).drop(columns=IS_TEST, errors="ignore")
        else:
            kept = {name: kept_column(dataset.tables, name) for name in columns}
            frame = pd.DataFrame({name: dataset.column(own, truth.rows) for name, own in kept.items() if own})
        items = dataset.tables.item_codes[truth.rows]
        return HeldOut(truth.row_owners, items, is_relevant(dataset, truth.rows), frame)

    def user_column(self, name: str) -> pd.Series:
        """A column of the user table, with a row for each test user."""
        return _column(self.dataset.shared_users, name, "user").reindex(self.user_ids)

    def item_column(self, name: str, codes: np.ndarray) -> pd.Series:
        """A column of the item table, with a row for each of `codes`, which are in the catalogue."""
        return _column(self.dataset.shared_items, name, "item").reindex(self.catalogue[codes])

    @_of_the_fold
    def history_lengths(self) -> np.ndarray:
        """Train rows, for each test user."""
        return self.fold.train_segments.totals(len(self.dataset.tables.user_ids))[self.user_codes]

    @_of_the_fold
    def user_plays(self) -> np.ndarray:
        """The sum of the train rows' weights, for each test user."""
        self.require_train_users()
        size = len(self.dataset.tables.user_ids)
        return self.fold.train_segments.totals(size, self._train_weights)[self.user_codes]

    @_of_the_fold
    def histories(self) -> Any:
        """A sparse matrix of all users by items, with a 1 for each pair that has a train row."""
        from scipy import sparse

        users = self.fold.train_user_codes
        items = self.fold.train_item_codes
        shape = (len(self.dataset.tables.user_ids), len(self.catalogue))
        return sparse.csr_matrix((np.ones(len(users), dtype=bool), (users, items)), shape=shape)

    @property
    def query_histories(self) -> Any:
        """The same of queries by items: what the query's user had in train, and what the query shows."""
        self.require_shown()
        shown = self.queries.matrix(len(self.catalogue))
        shown.sum_duplicates()
        return shown if self.unit == "item" else shown + self.histories[self.user_codes]

    @_of_the_fold
    def popularity(self) -> np.ndarray:
        """Distinct train users, for each item code."""
        return np.bincount(self.histories.indices, minlength=len(self.catalogue))

    @property
    def target_popularity(self) -> np.ndarray:
        """Where no pair comes twice, rows are users, and far quicker to count if no test has needed `histories`."""
        if self.fold.dataset.columns.totals and "histories" not in self.shared:
            return totals(self.fold.train_item_codes, len(self.catalogue))[self.truth.items]
        return self.popularity[self.truth.items]

    def are_repeats(self, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Whether the query at each of `rows` shows the item code beside it, or its user had that in train."""
        self.require_shown()
        queries = self.queries
        again = queries.shows(rows, items) if len(queries.shown) else np.zeros(items.shape, dtype=bool)
        if queries.unit == "user" and items.size:  # a test session has no train rows
            users = np.broadcast_to(queries.users[rows], items.shape)
            again |= np.asarray(self.histories[users.ravel(), items.ravel()]).reshape(items.shape)
        return again

    @_of_the_fold
    def repeated_targets(self) -> np.ndarray:
        return self.are_repeats(self.outcomes.owners, self.truth.items)

    def top_k(self, k: int) -> np.ndarray:
        """The first k places of each list, with padding wherever an item comes again."""
        if ("top_k", k) not in self.memo:
            self.memo["top_k", k] = distinct_items(self.lists, k)
        return self.memo["top_k", k]

    def plays(self, codes: np.ndarray, size: int) -> np.ndarray:
        """The sum of the train rows' weights for each code, given a code for each train row."""
        return totals(codes, size, self._train_weights)

    @_of_the_fold
    def _train_weights(self) -> np.ndarray | None:
        name = self.dataset.columns.weight
        if name is None:
            return None
        weights = self.dataset.column(name, self.fold.train_rows)
        return np.nan_to_num(weights) if weights.dtype.kind == "f" else weights


def _column(table: pd.DataFrame, name: str, kind: str) -> pd.Series:
    if name not in table.columns:
        raise MissingInput(f"the data has no {kind} column {name!r}")
    return table[name]
