"""Putting queries to a trained model, a round at a time."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.tables import QUERY, USER, Tables
from evalrs.errors import InputError
from evalrs.ingest.lists.answer_frames import KEY_BY_QUERY, without_the_question
from evalrs.ingest.lists.answers import align
from evalrs.ingest.lists.small_answers import SmallAnswers
from evalrs.lists.queries import Queries
from evalrs.lists.ranked import Lists, TimedLists, merged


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
    """Convert one `predict` call's answer to `Lists`. It may be empty if the call covered only `some` of the fold."""
    key = {} if asked.plain else {"user": QUERY}
    lists = answer
    columns = key
    hint = None
    if isinstance(answer, TimedLists):
        lists = answer.as_answer()
        if lists is not answer:
            columns = {"user": USER, "rank": "rank"}
        hint = "Check the endpoint's path, and that the service uses the data's item ids."
    elif key and isinstance(answer, pd.DataFrame):
        lists = without_the_question(answer, asked, tables)
    if key and hint is None:
        hint = _hint_for(answer, asked)
    found = align(
        lists,
        asked.ids,
        tables.item_ids,
        may_be_empty=some or of_fold is not None,
        columns=columns,
        among=asked.candidates,
        hint=hint,
    )
    if of_fold is not None and found.faults.get("surplus_users"):  # another shard's are no surplus
        found.faults["surplus_users"] = align(lists, of_fold, tables.item_ids, columns=columns).faults[
            "surplus_users"
        ]
    if isinstance(answer, TimedLists):
        ids = np.sort(asked.ids).tolist()
        seconds = np.array([answer.seconds[query] for query in ids])
        return replace(found, seconds=seconds, failed=np.array([query not in answer for query in ids]))
    return found


def _hint_for(answer: Any, asked: Queries) -> str | None:
    """Return what to tell the author of an answer to queries that cannot be read."""
    names_queries = isinstance(answer, pd.DataFrame) and QUERY in (*answer.columns, *answer.index.names)
    if isinstance(answer, dict):
        names_queries = answer.keys() <= set(asked.ids.tolist())
    are_users = asked.unit != "item" and np.array_equal(asked.ids, asked.units)
    if not names_queries and not are_users:
        return KEY_BY_QUERY
    if asked.candidates:
        return (
            "Return queries.assign(scores=...), with a list of scores parallel to each row's candidates; or a row "
            "for each candidate, with the columns query_id, item_id and score."
        )
    return None if are_users else "Return a dict from each query_id to a list of items, best first."
