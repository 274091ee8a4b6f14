"""Events that take something back, such as a return. A fold neither trains on them nor holds them out."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from evalrs.data.dataset import Dataset
from evalrs.data.event_roles import changed
from evalrs.data.role_columns import column_of
from evalrs.io.hints import column_option
from evalrs.io.roles import is_negative_kind, name_key, names_a_kind, names_a_quantity
from evalrs.io.wording import count, listed
from evalrs.notes import Note, info


def negative_rows(dataset: Dataset, targets: Sequence[str] | None = None) -> tuple[np.ndarray, list[Note]]:
    """Return the ascending positions of the rows with a negative weight or kind, and a note for each cause.

    A kind that is named among `targets` is what the user wants predicted, so its rows are not negative.
    """
    found = _by_cause(dataset, targets)
    notes = [
        info("negative_rows", f"The folds leave out {count(len(rows), 'row')} {cause}.")
        for cause, rows in found.items()
    ]
    return np.unique(np.concatenate([np.empty(0, dtype=np.intp), *found.values()])), notes


def only_rows(dataset: Dataset, rows: np.ndarray) -> Dataset:
    """Return these events, with the same codes for users and items."""
    tables = dataset.tables
    return changed(
        dataset,
        user_codes=tables.user_codes[rows],
        item_codes=tables.item_codes[rows],
        values={name: cells[rows] for name, cells in tables.values.items()},
        row_index=None if tables.row_index is None else tables.row_index[rows],
    )


def _by_cause(dataset: Dataset, targets: Sequence[str] | None) -> dict[str, np.ndarray]:
    """Return the rows that are no sign of liking, by the reason."""
    tables = dataset.tables
    columns = dataset.columns
    if columns.totals or tables.keeps_negative_rows:
        return {}
    # A row of no relevance is already no target and no like.
    counted = tables.values[columns.relevance] > 0 if columns.relevance else np.ones(len(dataset), dtype=bool)
    wanted = {name_key(kind) for kind in targets or ()}
    found = {}
    for name in _kind_columns(dataset):
        codes, kinds = pd.factorize(tables.values[name])
        keys = np.array([*(name_key(str(kind)) for kind in kinds), ""])  # the last is for empty cells
        counted = counted & ~np.isin(keys, list(wanted))[codes]
        is_negative = np.array([*(is_negative_kind(str(kind)) for kind in kinds), False])
        is_negative &= ~np.isin(keys, list(wanted))
        spelt = listed([repr(str(kind)) for kind in kinds[is_negative[:-1]]])
        found[f"whose {name} is {spelt} ({column_option('event', None)} keeps them)"] = (
            counted & is_negative[codes]
        )
    if columns.weight:
        cause = f"with a negative weight, such as returns ({column_option('weight', None)} keeps them)"
        found[cause] = counted & (tables.values[columns.weight] < 0)
    for name in _quantity_columns(dataset):
        cause = f"with a negative {name}, such as returns ({column_option('weight', None)} keeps them)"
        found[cause] = counted & (tables.values[name] < 0)
    return {cause: np.flatnonzero(marks) for cause, marks in found.items() if marks.any()}


def _quantity_columns(dataset: Dataset) -> list[str]:
    """A quantity marks returns even where another column, such as a rating, is the weight."""
    if "weight" in dataset.tables.roles:  # the user has turned it off
        return []
    numeric = [name for name, values in dataset.tables.values.items() if values.dtype.kind in "if"]
    return [name for name in numeric if names_a_quantity(name) and name != dataset.columns.weight]


def _kind_columns(dataset: Dataset) -> list[str]:
    """Where several columns could hold the kind of event, each of them is read."""
    if "event" in dataset.tables.roles:
        names = [column_of("event", dataset.tables)]
    else:
        names = [name for name in dataset.tables.values if names_a_kind(name)]
    return [name for name in names if name and name in dataset.tables.values]
