"""Content-based recommendation, which can rank items that nobody has interacted with yet."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from evalrs.data.dataset import Dataset
from evalrs.data.tables import NO_VECTOR, ItemVectors
from evalrs.errors import InputError
from evalrs.io.roles import name_key
from evalrs.models.baseline import Baseline
from evalrs.models.fold_context import current_fold
from evalrs.models.item_features import is_descriptive, item_features, kind_of, unit_rows
from evalrs.models.model import SearchSpace
from evalrs.models.session_items import Sessions

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_UNSCORED = np.finfo(np.float32).min  # ranks last, where -inf would bar


@dataclass(kw_only=True, eq=False)
class Content(Baseline):
    """Ranks items by the cosine of their content to the user's profile, also items that have no train rows.

    An item's content is its vector, if the data has vectors, or else its row of the item table. The profile is the sum
    of the unit vectors of the user's liked items, each times its strength; for a query that shows items, of those.
    After `train`, `choices_` says what was used.

    Args:
        columns: The item table's columns to use, even if there are vectors. By default all but ids, codes that
            differ for every item, and constants.
        idf: Whether a category, word or range of numbers counts for more the fewer items have it.
        data: Whose item table or vectors to use; its events are never read. By default, the data of the run.

    Examples:
        >>> events = pd.DataFrame({"user_id": [1, 2], "item_id": ["a", "b"]})
        >>> items = pd.DataFrame({"item_id": list("abc"), "genres": ["Drama|War", "Comedy", "War"]})
        >>> model = evalrs.models.Content(k=1, data=evalrs.Dataset.read(events, items=items))
        >>> model.train(events)
        >>> model.predict(pd.DataFrame({"user_id": [1]})).to_numpy().tolist()
        [['c']]
    """

    search_space: ClassVar[SearchSpace] = {"idf": [True, False]}

    columns: str | Sequence[str] | None = None
    idf: bool = True
    data: Dataset | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        names = [self.columns] if isinstance(self.columns, str) else self.columns
        are_names = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
        if names is not None and not (are_names and names):
            raise InputError(
                f"Content's columns is {self.columns!r}. Give a list of names, such as ['genres', 'title']."
            )
        if not isinstance(self.data, Dataset | None):
            raise InputError(
                f"Content's data is a {type(self.data).__name__}. Give a Dataset, as from "
                "Dataset.read(events, items=...), or leave it out to use the data of the run."
            )

    def extra_items(self) -> np.ndarray:
        # Not the whole catalogue, which would reveal the items that only held-out events name.
        return self._described_items()

    def fit(self, train_df: pd.DataFrame) -> None:
        from scipy.sparse import csr_matrix

        vectors = self._vectors()
        self.choices_: dict[str, Any]
        if vectors is None:
            table = self._data().shared_items
            kinds = self._column_kinds(table)
            features = item_features(table, kinds, idf=self.idf)
            rows = np.arange(len(table))
            self.choices_ = {"content": "columns", "columns": kinds}
        else:
            features = vectors.matrix
            rows = vectors.rows[vectors.rows != NO_VECTOR]
            self.choices_ = {"content": "vectors"}
        items = self.history.items
        codes = items.codes(self._described_items())
        ones = np.ones(len(rows), np.float32)
        row_of_item = csr_matrix((ones, (codes, rows)), shape=(len(items), features.shape[0]))
        self.features = unit_rows(row_of_item @ features)
        self._items_of_term = self.features.T.tocsr() if vectors is None else None
        self._is_blank = np.asarray(abs(self.features).sum(axis=1)).ravel() == 0
        in_train = self.history.seen.indices
        if self._is_blank[in_train].all():
            source = "values in the item table" if vectors is None else "a vector"
            raise InputError(
                f"Content cannot learn: no item of the train rows, such as {items.values[in_train[0]]}, "
                f"has {source}. Check that both use the same item ids, and that the cells are not blank."
            )

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self._cosines(self.history.liked[users])

    def fold_in(self, shown: Sessions) -> np.ndarray:
        return self._cosines(shown.strengths())

    def _cosines(self, strengths: "csr_matrix") -> np.ndarray:
        profiles = unit_rows(strengths @ self.features)
        if self._items_of_term is None:
            cosines = profiles @ self.features.T
            is_known = profiles.any(axis=1)
        else:
            # Most items share some term with a profile, so a dense product is quicker than a sparse one.
            terms = np.unique(profiles.indices)
            cosines = (self._items_of_term[terms].T @ profiles[:, terms].T.toarray()).T
            is_known = np.diff(profiles.indptr) > 0
        # With an empty profile all items tie, and so come in order of popularity.
        cosines[np.ix_(is_known, self._is_blank)] = _UNSCORED
        return cosines

    def _vectors(self) -> ItemVectors | None:
        """Return the vectors, or None if the item table is used."""
        return None if self.columns else self._data().shared_vectors

    def _described_items(self) -> np.ndarray:
        """Return the ids of the items that have a vector, or else of the item table's rows."""
        data = self._data()
        vectors = self._vectors()
        if vectors is None:
            return data.shared_items.index.to_numpy()
        return data.tables.item_ids.values[vectors.rows != NO_VECTOR]

    def _data(self) -> Dataset:
        fold = current_fold()
        data = fold.content if fold and self.data is None else self.data
        if data is None:
            raise InputError(
                "Content has no item table or vectors, since no run is training it. Build it as Content(data=data)."
            )
        if not data.tables.load_items and not data.tables.load_vectors:
            raise InputError(
                f"Content needs an item table or item vectors, and {data.name} has neither. Give items= or vectors= "
                "to Dataset.read, or --items or --vectors on the command line. In a Tuned that has its own "
                "executor, or is outside a run, build it as Content(data=data)."
            )
        return data

    def _column_kinds(self, table: pd.DataFrame) -> dict[str, str]:
        """Return the columns to use, and how each is read."""
        if table.columns.empty:
            raise InputError(
                "Content needs columns that describe the items, and the data has none. Give a table of them as "
                "items= (--items), or use vectors and leave columns out."
            )
        if self.columns is None:
            names = [name for name in table.columns if is_descriptive(table[name])]
        else:
            given = [self.columns] if isinstance(self.columns, str) else self.columns
            names = [_column_named(name, table) for name in given]
        if not names:
            raise InputError(
                f"The item table has only ids, codes and constants: {', '.join(table.columns)}. To have Content use "
                f"some anyway, name them, as in columns={[table.columns[0]]}."
            )
        return {name: kind_of(table[name]) for name in names}


def _column_named(name: str, table: pd.DataFrame) -> str:
    """Return the table's name for a column. Reading may have changed the file's spelling."""
    if name in table.columns:
        return name
    for column in table.columns:
        if name_key(column) == name_key(name):
            return column
    raise InputError(
        f"The item table has no column {name!r}. Give Content some of {', '.join(table.columns)}."
    )
