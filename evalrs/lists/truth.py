"""The truth of a fold: each query's targets, and the held-out rows that they come from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evalrs.data.codes import ranges
from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.lists.comparable_ids import starts_of


@dataclass(frozen=True, eq=False)
class Truth:
    """What each query should get. A split of your own makes one with `Truth.of`.

    Attributes:
        ids: The ids of the queries, ascending.
        starts: The targets of query q are `items[starts[q]:starts[q + 1]]`.
        items: Item codes, which are positions in the data's ascending item ids.
        gains: The relevance of each target. None stands for 1 throughout.
        rows: The held-out events, as positions in the data. None where the targets are no events.
        row_owners: For each of `rows`, the position of its query in `ids`.
        skips_empty: Whether means of accuracy leave out a query with no target. Otherwise it scores 0.

    Examples:
        >>> data = evalrs.Dataset.read(pd.DataFrame({"user": [1, 1, 1], "item": ["a", "b", "b"]}))
        >>> truth = evalrs.Truth.of(data, rows=[1, 2], query_ids=["q", "q"])
        >>> truth.ids.tolist(), len(truth.items), len(truth.rows)
        (['q'], 1, 2)
    """

    ids: np.ndarray
    starts: np.ndarray
    items: np.ndarray
    gains: np.ndarray | None = None
    rows: np.ndarray | None = None
    row_owners: np.ndarray | None = None
    skips_empty: bool = False

    @classmethod
    def of(cls, data: Dataset, rows: Any, query_ids: Any, *, keep_empty: bool = False) -> "Truth":
        """Return the truth in which the event at each of `rows` answers the query id beside it.

        Args:
            data: The data of the fold.
            rows: Positions in its events. A row whose relevance is 0 is held out, but is no target.
            query_ids: One for each of `rows`.
            keep_empty: Whether a query with no target is asked too. Means of accuracy leave it out.
        """
        rows = as_positions(rows, len(data), "rows")
        query_ids = as_ids(query_ids)
        if query_ids.shape != rows.shape:
            raise InputError(
                f"There are {len(rows):,} rows and {len(query_ids):,} query ids. Give an id for each row."
            )
        relevance = data.columns.relevance
        gains = data.column(relevance, rows) if relevance else None
        truth = cls.of_targets(query_ids, data.tables.item_codes.take(rows), gains, keep_empty=True)
        owners = np.searchsorted(truth.ids, query_ids)
        truth = replace(truth, rows=rows, row_owners=owners, skips_empty=keep_empty)
        return truth if keep_empty else truth.where(np.diff(truth.starts) > 0)

    @classmethod
    def of_targets(
        cls,
        query_ids: np.ndarray,
        items: np.ndarray,
        gains: np.ndarray | None = None,
        *,
        keep_empty: bool = False,
    ) -> "Truth":
        """Return the truth of pairs of a query id and an item code.

        A repeated pair counts once, with its highest gain. A pair without a positive gain is no target, and a
        query with no target is left out unless `keep_empty`.
        """
        ids, owners = np.unique(query_ids, return_inverse=True)
        if gains is not None:
            relevant = gains > 0
            owners = owners[relevant]
            items = items[relevant]
            gains = gains[relevant].astype(np.float64)
        order = np.lexsort((items, owners) if gains is None else (-gains, items, owners))
        is_first = np.ones(len(order), dtype=bool)
        is_first[1:] = (np.diff(owners[order]) != 0) | (np.diff(items[order]) != 0)
        kept = order[is_first]
        starts = np.searchsorted(owners[kept], np.arange(len(ids) + 1))
        truth = cls(ids, starts, items[kept], None if gains is None else gains[kept])
        return truth if keep_empty else truth.where(np.diff(starts) > 0)

    def where(self, kept: np.ndarray) -> "Truth":
        """Return the truth of the queries that `kept` marks."""
        if kept.all():
            return self
        lengths = np.diff(self.starts)[kept]
        targets = ranges(self.starts[:-1][kept], lengths)
        truth = replace(
            self,
            ids=self.ids[kept],
            starts=starts_of(lengths),
            items=self.items[targets],
            gains=None if self.gains is None else self.gains[targets],
        )
        if self.rows is None or self.row_owners is None:
            return truth
        stays = kept[self.row_owners]
        new_positions = np.cumsum(kept) - 1
        return replace(truth, rows=self.rows[stays], row_owners=new_positions[self.row_owners[stays]])


def as_positions(given: Any, size: int, name: str) -> np.ndarray:
    """Return positions among `size` events, from positions or from a true or false for each event."""
    rows = np.asarray(given)
    if rows.dtype == bool and rows.shape == (size,):
        return np.flatnonzero(rows)
    if rows.shape == (0,):
        return rows.astype(np.intp)
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= size:
        raise InputError(f"{name} must be positions from 0 to {size - 1:,}, or true or false for each event.")
    return rows if rows.dtype == np.int32 else rows.astype(np.intp, copy=False)


def as_ids(given: Any) -> np.ndarray:
    """Return query ids as integers or as Python strings, which are the two kinds that a result stores."""
    ids = np.asarray(given)
    if ids.dtype.kind == "i":
        return ids
    if ids.dtype.kind == "u" or not len(ids):
        return ids.astype(np.int64)
    if not all(isinstance(value, str) for value in ids.tolist()):
        raise InputError(
            f"The query ids are such as {ids[:3].tolist()}. Give whole numbers or text, with none missing."
        )
    return ids.astype(object)
