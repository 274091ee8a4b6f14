"""Joining a model's answers to many small calls, to read them at once."""

from collections import ChainMap
from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from evalrs.data.tables import QUERY

_FEW_QUERIES = 64
_MOST_WAITING = 500


class SmallAnswers:
    """Small answers that are read together, since reading costs milliseconds however little there is to read.

    A long session has a round for each of its events. Only answers of one form, to just their own queries, are joined.
    """

    def __init__(self) -> None:
        self._by_form: dict[Any, list[tuple[Any, np.ndarray]]] = {}

    @property
    def is_full(self) -> bool:
        return sum(map(len, self._by_form.values())) >= _MOST_WAITING

    def add(self, answer: Any, rows: np.ndarray, ids: np.ndarray) -> bool:
        """Keep a copy of the answer to the queries `ids`, if it can be joined with others. Return whether it can."""
        if len(ids) > _FEW_QUERIES:
            return False
        form: Any
        if (
            type(answer) is np.ndarray
            and answer.ndim == 2
            and len(answer) == len(ids)
            and answer.dtype.kind != "O"
        ):
            form = (answer.dtype, answer.shape[1])
            answer = answer.copy()
        elif type(answer) is dict and answer.keys() == set(ids.tolist()):
            form = frozenset(map(type, answer.values()))
            answer = {query: copy(items) for query, items in answer.items()}
        elif type(answer) is pd.DataFrame and _keys_of(answer) == set(ids.tolist()):
            kinds = tuple(answer.dtypes)
            form = (tuple(answer.columns), kinds, tuple(answer.index.names))
            answer = _own_copy(answer, kinds)
        else:
            return False
        self._by_form.setdefault(form, []).append((answer, rows))
        return True

    def take(self) -> Iterator[tuple[Any, np.ndarray]]:
        """Yield the joined answers of each form, with the rows of their queries."""
        while self._by_form:
            answers, rows = zip(*self._by_form.popitem()[1], strict=True)
            if isinstance(answers[0], dict):
                yield dict(ChainMap(*answers)), np.concatenate(rows)
            elif isinstance(answers[0], np.ndarray):
                yield np.concatenate(answers), np.concatenate(rows)
            else:
                yield pd.concat(answers), np.concatenate(rows)


def _keys_of(answer: pd.DataFrame) -> set[Any] | None:
    if not answer.columns.is_unique:
        return None
    keys = answer.get(QUERY, answer.index)
    return set(keys.tolist()) if keys.dtype.kind == "i" else None


def _own_copy(answer: pd.DataFrame, kinds: tuple[Any, ...]) -> pd.DataFrame:
    """Return a copy with lists of its own too, since the model may change those in its next call."""
    answer = answer.copy()
    answer.attrs = {}
    for name, kind in zip(answer.columns, kinds, strict=True):
        if kind == np.dtype(object) and is_list_like(answer[name].iloc[0]):
            answer[name] = np.fromiter(map(copy, answer[name]), dtype=object, count=len(answer))
    return answer
