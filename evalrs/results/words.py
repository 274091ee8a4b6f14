"""What a result calls the things that it counts: users, or queries of users, sessions or items."""

import numpy as np

from evalrs.data.tables import USER
from evalrs.io.wording import count
from evalrs.results.record import FoldRecord
from evalrs.results.result import Result, is_estimate
from evalrs.splits.queries import QUERY


def unit_of(record: Result) -> str:
    """What is resampled as a whole."""
    return next((fold.unit for fold in record.folds if fold.unit), "user")


def row_of(record: Result) -> str:
    """What each list is for, in words: a user, a query or a basket; or a row of a log."""
    if is_estimate(record):
        return "row"
    of_baskets = record.split.get("kind") in ("NextBasket", "CompleteBasket")
    return "basket" if of_baskets else key_of(record)


def key_of(record: Result) -> str:
    """What the id of a list names: a user or a query."""
    return "query" if any(fold.unit for fold in record.folds) else "user"


def tested(record: Result) -> str:
    """Over all folds, as in "10,152 queries of 3,416 sessions"."""
    rows = sum(fold.test_users for fold in record.folds)
    units = [fold.units for fold in record.folds if fold.units is not None]
    if not units:
        return count(rows, "test case")
    unit = unit_of(record)
    distinct = count(len(np.unique(np.concatenate(units))), unit)
    return f"{count(rows, row_of(record))} {'about' if unit == 'item' else 'of'} {distinct}"


def key_columns(fold: FoldRecord) -> dict[str, np.ndarray | None]:
    """Those that name each row of the fold in a table."""
    return {QUERY: fold.users, f"{fold.unit}_id": fold.units} if fold.unit else {USER: fold.users}
