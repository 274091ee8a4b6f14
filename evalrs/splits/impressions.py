"""The split that asks a ranker to order what a log says was shown."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.candidates import Candidates, shuffled_once_each
from evalrs.data.codes import ranges
from evalrs.data.dataset import Dataset
from evalrs.data.event_roles import without_targets
from evalrs.data.role_columns import IMPRESSION, has_column
from evalrs.data.tables import IS_TEST, TIME, gather
from evalrs.errors import InputError
from evalrs.io.hints import column_option
from evalrs.lists.comparable_ids import starts_of
from evalrs.lists.queries import Queries
from evalrs.lists.truth import Truth
from evalrs.notes import Note, info
from evalrs.seeds import generator
from evalrs.splits.built_in import check_names
from evalrs.splits.context import (
    NamedColumn,
    context_at,
    named_columns,
    refuse_context_of_clicks,
    refuse_leaking_context,
    refuse_leaking_features,
)
from evalrs.splits.periods import Bounds, WithPeriod, new_query_ids
from evalrs.splits.split import Fold, check_number, checked

CALL_SIZE = 1 << 21
_BLOCK_ROWS = 1 << 18
_OUTSIDE = "their impressions began before the cut, or have no id"


@dataclass(frozen=True, kw_only=True)
class Impressions(WithPeriod):
    """Which of the items shown will be clicked? A query for each impression that starts in the test period.

    The data has a row for each item of each impression, whose relevance says whether it was clicked. Train has all
    earlier rows, clicked or not. A query's `candidates` are the items shown, in a random order. The period is as for
    `NextItem`; with no times, it is the last impressions of the file.

    Args:
        features: Columns that differ by candidate. The model gets each as a list parallel to `candidates`.
        context: Columns that describe the request, and so are constant within an impression.
        trust: Features or context to hand over though they look like a leak of the answer.

    Examples:
        >>> log = pd.DataFrame({"impression_id": [1, 1, 2, 2], "user": 7, "item": list("abab"), "time": [1, 1, 2, 2]})
        >>> data = evalrs.Dataset.read(log.assign(clicked=[1, 0, 0, 1]))
        >>> sorted(evalrs.splits.Impressions(at=2).fold(data, 0, seed=1).asked()["candidates"][0])
        ['a', 'b']
    """

    features: str | Sequence[str] | None = None

    _short_name = "impressions"
    _roles = ("impression",)
    _suite = "impressions"
    _has_candidates = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_names(self, "features")

    def describe(self) -> dict[str, Any]:
        return {name: value for name, value in super().describe().items() if value or name != "features"}

    def _fold_of(self, dataset: Dataset, number: int, seed: int) -> Fold:
        check_number(self, number)
        if not dataset.columns.relevance:
            raise InputError(
                f"This split needs to know which items were clicked, but no column of {dataset.name} says. "
                f"Name it, as in {column_option('relevance')}."
            )
        is_clicked = dataset.tables.values[dataset.columns.relevance] > 0
        graded = dataset
        dataset = without_targets(graded)

        dataset.tables.release()
        runs = _Runs.of(dataset)
        bounds = self._bounds(dataset, number, runs.of_each_row, is_in_order=True)
        tested, left_out = runs.in_period(dataset, bounds)
        dropped = {_OUTSIDE: int((is_clicked & ~bounds.before)[left_out.rows()].sum())}
        dataset.tables.release()
        rows = tested.rows()
        clicks = np.flatnonzero(is_clicked[rows])
        hint = "No impression of its test period has a click. Choose another period."
        fold = checked(Fold(dataset, number, bounds.before, rows[clicks], dropped, cut=bounds.cut), hint)

        owners = tested.of_each_row()
        if owners[-1] + 1 == len(rows):
            raise InputError(
                f"Each test impression of {dataset.name} has one item, so there is nothing to rank. If its "
                f"impression column is no such thing, pass {column_option('impression', None)}."
            )
        queries = self._queries(dataset, rows, owners, is_clicked[rows])
        truth = _truth(graded, queries.ids, rows, owners, clicks)
        if self.targets:  # the rows of other kinds are only the showing of an item
            truth = replace(truth, rows=rows[clicks], row_owners=np.asarray(truth.row_owners)[clicks])
        queries = queries[np.argsort(queries.ids)]
        dataset.tables.release()
        return replace(fold, test_rows=rows, queries=queries, truth=truth, notes=_notes(dataset, truth))

    def _queries(
        self, dataset: Dataset, rows: np.ndarray, owners: np.ndarray, clicked: np.ndarray
    ) -> Queries:
        """Return a query for each impression, in the order of `owners`, which ascend."""
        tables = dataset.tables
        starts = np.searchsorted(owners, np.arange(owners[-1] + 2, dtype=owners.dtype))
        first_rows = rows[starts[:-1]]
        context = self._context(dataset)
        features = named_columns(dataset, "features", self.features, self.trust)
        refuse_leaking_context(dataset, context, rows, owners, "impression")
        refuse_context_of_clicks(dataset, context, first_rows, np.logical_or.reduceat(clicked, starts[:-1]))
        refuse_leaking_features(dataset, features, rows, owners, clicked)

        columns = context_at(dataset, context, first_rows)
        if TIME in columns:  # a clicked row may have the time of the click
            columns[TIME] = np.minimum.reduceat(dataset.column(TIME, rows), starts[:-1])
        has_users = tables.roles.get("impression") != tables.user_name
        return Queries.showing_nothing(
            new_query_ids(len(first_rows), tables.user_ids),
            tables.user_codes[first_rows],
            tables,
            unit="user" if has_users else "impression",
            columns=columns,
            attrs={"repeats": True, **({"targets": list(self.targets)} if self.targets else {})},
            candidates=_candidates(dataset, rows, owners, starts, features),
            call_size=CALL_SIZE,
        )


@dataclass(frozen=True, eq=False)
class _Runs:
    """Stretches of rows of one impression. A log keeps those rows together, so this is far smaller than the log."""

    starts: np.ndarray
    lengths: np.ndarray
    impressions: np.ndarray  # from 0, by user and then by id; -1 for rows with no id

    @classmethod
    def of(cls, dataset: Dataset) -> "_Runs":
        """An id may be used again by another user, or in the file of test rows."""
        tables = dataset.tables
        columns = [tables.user_codes, tables.values[IMPRESSION]]
        if IS_TEST in tables.values:
            columns.append(tables.values[IS_TEST])
        begins = np.zeros(len(dataset), dtype=bool)
        begins[0] = True
        for column in columns:
            begins[1:] |= column[1:] != column[:-1]
        starts = np.flatnonzero(begins)
        keys = pd.DataFrame({place: gather(column, starts) for place, column in enumerate(columns)})
        impressions = keys.groupby(list(keys.columns)).ngroup().fillna(-1).to_numpy(np.int32)
        return cls(starts, np.diff(starts, append=len(dataset)), impressions)

    def of_each_row(self) -> np.ndarray:
        return np.repeat(self.impressions, self.lengths)

    def rows(self) -> np.ndarray:
        rows = ranges(self.starts, self.lengths)
        return rows.astype(np.int32) if rows.max(initial=0) < 2**31 else rows

    def in_period(self, dataset: Dataset, bounds: Bounds) -> tuple["_Runs", "_Runs"]:
        """Return the runs of the impressions that start in the test period, numbered anew; and those left out."""
        is_early = self._in_any_run(np.logical_or.reduceat(bounds.before, self.starts)) | (
            self.impressions < 0
        )
        is_due = np.ones(len(self.starts), dtype=bool)
        if (times := dataset.shared_times) is not None:
            is_due = self._in_any_run(np.minimum.reduceat(times, self.starts) < bounds.end)
        kept = np.flatnonzero(is_due & ~is_early)
        kept = kept[np.argsort(self.impressions[kept], kind="stable")]
        numbers = np.unique(self.impressions[kept], return_inverse=True)[1].astype(np.int32)
        left_out = is_due & is_early & ~np.logical_and.reduceat(bounds.before, self.starts)
        return (
            _Runs(self.starts[kept], self.lengths[kept], numbers),
            _Runs(self.starts[left_out], self.lengths[left_out], self.impressions[left_out]),
        )

    def _in_any_run(self, marks: np.ndarray) -> np.ndarray:
        """Mark all runs of each impression that has a marked run."""
        return np.isin(self.impressions, self.impressions[marks])


def _candidates(
    dataset: Dataset,
    rows: np.ndarray,
    owners: np.ndarray,
    starts: np.ndarray,
    features: Sequence[NamedColumn],
) -> Candidates:
    """Return each impression's items. One that was shown twice has the features of its first row."""
    # Not by the run's seed, so that runs under any seed can be compared.
    random = generator(1, "order of candidates")
    kept = np.empty_like(rows)
    lengths = np.empty(len(starts) - 1, dtype=np.int64)
    n_kept = 0
    firsts = np.searchsorted(starts, np.arange(0, len(rows), _BLOCK_ROWS))
    for first, stop in pairwise(np.unique(np.append(firsts, len(lengths)))):
        block = slice(starts[first], starts[stop])
        own = owners[block] - first
        order = shuffled_once_each(own, dataset.tables.item_codes[rows[block]], random)
        kept[n_kept : n_kept + len(order)] = rows[block][order]
        lengths[first:stop] = np.bincount(own[order])
        n_kept += len(order)
    kept = kept[:n_kept]
    return Candidates(
        np.arange(len(lengths)),
        starts_of(lengths),
        gather(dataset.tables.item_codes, kept),
        dataset.tables.item_ids.values[:0],
        {named.name: dataset.column(named.column, kept) for named in features},
    )


def _truth(
    graded: Dataset, ids: np.ndarray, rows: np.ndarray, owners: np.ndarray, clicks: np.ndarray
) -> Truth:
    """Return the clicks of every impression, even of one that has none. `clicks` are positions in `rows`."""
    clicked = Truth.of(graded, rows[clicks], ids[owners[clicks]])
    ascending, positions = np.unique(ids, return_inverse=True)
    starts = clicked.starts[np.append(np.searchsorted(clicked.ids, ascending), len(clicked.ids))]
    row_owners = positions.astype(np.int32)[owners]
    return Truth(ascending, starts, clicked.items, clicked.gains, rows, row_owners, skips_empty=True)


def _notes(dataset: Dataset, truth: Truth) -> list[Note]:
    """Say what a test on logged impressions does and does not measure."""
    text = "This measures the re-ranking of what the logging system chose to show, and not the choice of those items."
    if has_column("propensity", dataset.tables):
        text += " The log has propensities, so `evalrs estimate` can say what a model would earn."
    notes = [info("reranking", text)]
    if without_click := int((np.diff(truth.starts) == 0).sum()):
        text = (
            f"{without_click:,} of a fold's {len(truth.ids):,} impressions have no click. They are asked and "
            "counted, and the means that need a click leave them out."
        )
        notes.append(info("no_click", text))
    if dataset.shared_times is None and IS_TEST not in dataset.tables.values:
        notes.append(
            info(
                "impressions_by_row",
                "The log has no times, so the last impressions of the file are held out.",
            )
        )
    return notes
