"""What a result calls the things that it counts: users, or queries of users, sessions or items."""

import numpy as np

from evalrs.io.wording import count
from evalrs.results.record import FoldRecord
from evalrs.results.result import Result, is_estimate

_ROWS = {"NextBasket": "basket", "CompleteBasket": "basket", "Impressions": "impression"}


def unit_of(result: Result) -> str:
    """What is resampled as a whole."""
    return result.folds[0].unit


def row_of(result: Result) -> str:
    """What each list is for, in words: a user, a query, a basket or an impression; or a row of a log."""
    if is_estimate(result):
        return "row"
    return _ROWS.get(result.split.get("kind", ""), key_of(result))


def key_of(result: Result) -> str:
    """What the id of a list names: a user or a query."""
    return result.folds[0].key


def tested(result: Result) -> str:
    """Say what was tested over all folds, as in "10,152 queries of 3,416 sessions"."""
    rows = sum(fold.test_users for fold in result.folds)
    if key_of(result) == "user":
        return count(rows, "test case")
    unit = unit_of(result)
    if unit == "impression":
        return count(rows, unit)
    units = [np.asarray(fold.units) for fold in result.folds]
    distinct = count(len(np.unique(np.concatenate(units))), unit)
    return f"{count(rows, row_of(result))} {'about' if unit == 'item' else 'of'} {distinct}"


def key_columns(fold: FoldRecord) -> dict[str, np.ndarray | None]:
    """Return the columns that name each row of the fold in a table."""
    return {f"{fold.key}_id": fold.users, f"{fold.unit}_id": fold.units}
