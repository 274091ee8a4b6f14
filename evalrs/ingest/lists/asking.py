"""Putting queries to a trained model, a round at a time."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from evalrs.data.tables import ITEM, USER, Tables
from evalrs.errors import InputError
from evalrs.ingest.lists.answers import align, is_an_order
from evalrs.ingest.lists.small_answers import SmallAnswers
from evalrs.io.roles import name_key
from evalrs.lists.queries import CANDIDATES, ITEMS, QUERY, Queries
from evalrs.lists.ranked import Lists, TimedLists, merged

_BY_QUERY = (
    "These queries are not one for each user, so key the lists by query_id, as in "
    "pd.DataFrame(lists, index=queries['query_id'])."
)


def lists_for(
    predict: Callable[[pd.DataFrame], Any],
    queries: Queries,
    tables: Tables,
    *,
    order: np.ndarray | None = None,
    of_fold: np.ndarray | None = None,
    on_lists: Callable[[], None] = lambda: None,
) -> Lists:
    """A list for each query, whatever the `order` of asking. A shard's queries are only some of the ids `of_fold`.

    `on_lists` is called as soon as the model has nothing more to do.
    """
    calls = list(queries.calls(order))
    parts = []
    part_rows = []
    waiting = SmallAnswers()

    def read(answer: Any, rows: np.ndarray) -> None:
        parts.append(_read(answer, queries[rows], tables, of_fold, some=len(calls) > 1))
        part_rows.append(np.sort(rows))

    for rows in calls:
        asked = queries[rows]
        answer = predict(asked.frame(tables))
        if rows is calls[-1]:
            on_lists()
        # The first is read at once, so that a wrong form shows early.
        if rows is calls[0] or not waiting.add(answer, rows, asked.ids):
            read(answer, rows)
        if waiting.is_full or rows is calls[-1]:
            for joined_answer, joined_rows in waiting.take():
                read(joined_answer, joined_rows)
    if len(parts) == 1:
        return parts[0]
    found = merged(parts, len(tables.item_ids), part_rows)
    if of_fold is None and found.faults["missing_users"] == len(queries):
        raise InputError("predict returned no rows for any query. Return a row for each.")
    return found


def _read(answer: Any, asked: Queries, tables: Tables, of_fold: np.ndarray | None, *, some: bool) -> Lists:
    """Of only `some` queries, a model may know none."""
    key = {} if asked.plain else {"user": QUERY}
    is_by_query = key and (asked.unit == "item" or not np.array_equal(asked.ids, asked.units))
    found = align(
        _by_query(answer, asked, tables) if key and isinstance(answer, pd.DataFrame) else answer,
        asked.ids,
        tables.item_ids,
        may_be_empty=some or of_fold is not None,
        columns=key,
        among=asked.candidates,
        hint=_BY_QUERY if is_by_query else None,
    )
    if of_fold is not None and found.faults.get("surplus_users"):  # another shard's are no surplus
        found.faults["surplus_users"] = align(answer, of_fold, tables.item_ids, columns=key).faults[
            "surplus_users"
        ]
    if isinstance(answer, TimedLists):
        ids = np.sort(asked.ids).tolist()
        seconds = np.array([answer.seconds[query] for query in ids])
        return replace(found, seconds=seconds, failed=np.array([query not in answer for query in ids]))
    return found


def _by_query(answer: pd.DataFrame, asked: Queries, tables: Tables) -> pd.DataFrame:
    """Without what it repeats of the frame that was asked, and with its queries' ids where the reader has users'."""
    if answer.index.nlevels > 1 or name_key(str(answer.index.name)) == name_key(QUERY):
        answer = answer.reset_index([it for it in answer.index.names if it is not None and it not in answer])
    key = next((name for name in answer.columns if name_key(str(name)) == name_key(QUERY)), None)
    if (
        key is None
        and asked.unit == "item"
        and (answer.index.name == USER or (USER in answer and answer[USER].notna().any()))
    ):
        raise InputError(f"What predict returned is by user_id, and these queries have no user. {_BY_QUERY}")
    owners = answer.index if key is None and USER not in answer else answer[key or USER]
    # A column that differs within a list is the model's own order, even if some context has its name.
    own = [
        it
        for it in asked.columns
        if it in answer and is_an_order(it) and answer[it].groupby(np.asarray(owners)).nunique().gt(1).any()
    ]
    spare = [*(set(asked.columns) - set(own)), *[USER] * (key is not None)]
    answer = answer.drop(columns=spare, errors="ignore").rename(columns={key: USER})
    if (
        ITEMS in answer
        and answer.shape[1] > 1 + (USER in answer)
        and _is_as_asked(answer, ITEMS, asked, tables)
    ):
        answer = answer.drop(columns=ITEMS)
    if asked.candidates:
        answer = _with_candidates(_without_features(answer, asked, tables), asked, tables)
    if CANDIDATES in answer and all(name in (USER, CANDIDATES) or is_an_order(name) for name in answer):
        listed = len(answer) and is_list_like(answer[CANDIDATES].iloc[0])
        return answer.rename(columns={CANDIDATES: ITEMS if listed else ITEM})  # sorted or scored in place
    return answer.drop(columns=CANDIDATES, errors="ignore")


def _without_features(answer: pd.DataFrame, asked: Queries, tables: Tables) -> pd.DataFrame:
    """Drop the features that an answer repeats. One with a name such as `score` stays if the model wrote it."""
    assert asked.candidates is not None
    features = [name for name in asked.candidates.features if name in answer]
    if not any(is_an_order(name) for name in answer if name not in features):
        orders = [name for name in features if is_an_order(name)]
        features = [
            name for name in features if name not in orders or _is_as_asked(answer, name, asked, tables)
        ]
    return answer.drop(columns=features)


def _with_candidates(answer: pd.DataFrame, asked: Queries, tables: Tables) -> pd.DataFrame:
    """Give an answer that has only a list of scores for each query the candidates that those run parallel to."""
    names = [name for name in answer if name != USER]
    if len(names) != 1 or not is_an_order(names[0]) or not answer[names[0]].iloc[:1].map(is_list_like).any():
        return answer
    offered = pd.Series(asked.frame(tables)[CANDIDATES].to_numpy(), index=asked.ids)
    return answer.assign(**{CANDIDATES: offered.reindex(answer.get(USER, answer.index)).to_numpy()})


def _is_as_asked(answer: pd.DataFrame, column: str, asked: Queries, tables: Tables) -> bool:
    """Return whether a column of lists is the one that the model was given, going by the longest list."""
    cells = answer[column].tolist()
    if not cells or not all(isinstance(cell, list) for cell in cells):
        return False
    at = int(np.argmax([len(cell) for cell in cells]))
    row = np.flatnonzero(asked.ids == (answer[USER].iloc[at] if USER in answer else answer.index[at]))
    given = asked[row].frame(tables)[column]
    return len(given) == 1 and pd.Series(cells[at], dtype=object).equals(
        pd.Series(given.iloc[0], dtype=object)
    )
