"""The suites for users, sessions, baskets, similar items and impressions."""

from contextlib import suppress
from dataclasses import replace

import pandas as pd

from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.ingest.dates import dates_and_ids
from evalrs.metrics.catalogue import find_test
from evalrs.metrics.rectest import RecTest
from evalrs.metrics.suite import ByData, Suite, WherePossible

FEW_VALUES = 12
MAX_COLUMNS = 8


def _by_user_columns(data: Dataset) -> list[RecTest]:
    """Return a test of slices for each user column. Of columns that make the same groups, such as a gender and its
    code, only the first is used.
    """
    tests: dict[bytes, RecTest] = {}
    for name, column in data.shared_users.drop(columns=dates_and_ids(data.shared_users)).items():
        with suppress(
            TypeError, NotImplementedError, InputError
        ):  # lists in its cells, or a name that reads as bins
            codes, values = pd.factorize(column)
            if 2 <= len(values) <= min(FEW_VALUES, len(column) / 2) and len(tests) < MAX_COLUMNS:
                tests.setdefault(codes.tobytes(), find_test(f"WorstSlice(user.{name})@10"))
    return list(tests.values())


RANKING = Suite(
    [
        *("nDCG@10", "HR@10", "R@10", "MRR@10", "Coverage@10", "Novelty@10"),
        *("WorstSlice(activity:q4)@10", "WorstSlice(popularity:q4)@10", ByData(_by_user_columns)),
    ],
    headline="nDCG@10",
    name="ranking",
)


def _by_item_tables(data: Dataset) -> list[RecTest]:
    """Return the tests that need item columns or vectors. Only given vectors are used, since training them can take
    longer than the model.
    """
    names = ["QueryDistance", "QueryTargetDistance"] if data.tables.load_vectors is not None else []
    if "price" in data.shared_items and pd.api.types.is_numeric_dtype(data.shared_items["price"]):
        names.append("PriceGap(item.price)")
    return [find_test(name) for name in names]


def _of_queries(name: str, k: int, accuracy: str, *more: str | ByData) -> Suite:
    """Return a suite for sessions, baskets or similar items. Between them, these have what RecList ships for its three
    tasks.
    """
    families = [*accuracy.split(), "Coverage", "MeanPopularity"]
    possible = [*more, "WorstSlice(query_popularity:q4)", ByData(_by_item_tables), "SwapOverlap(item.brand)"]
    tests = tuple(
        f"{entry}@{k}" if isinstance(entry, str) else entry for entry in [*possible, "ShuffleOverlap"]
    )
    return Suite([*(f"{family}@{k}" for family in families), WherePossible(tests)], name=name)


_REPEATS = ("RepeatRecall", "ExploreRecall", "RepeatShare")
_BY_LENGTH = "WorstSlice(length:2/4/8)"

SESSION = _of_queries("session", 20, "MRR HR nDCG", *_REPEATS, _BY_LENGTH)
BASKET = _of_queries(
    "basket", 10, "R HR nDCG MRR", *_REPEATS, "WorstSlice(activity:q4)", ByData(_by_user_columns), _BY_LENGTH
)
SIMILAR = _of_queries("similar", 10, "nDCG HR R MRR")
IMPRESSIONS = Suite(
    ["AUC", replace(find_test("MRR@100"), name="MRR"), "nDCG@5", "nDCG@10"], name="impressions"
)

SUITES = {suite.name: suite for suite in (RANKING, SESSION, BASKET, SIMILAR, IMPRESSIONS)}
