"""Telling a model's lists from the columns of its question, where it answers with the frame that it was given."""

from collections import Counter

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from evalrs.data.tables import CANDIDATES, ITEM, ITEMS, QUERY, USER, Tables
from evalrs.errors import InputError
from evalrs.ingest.lists.answers import is_an_order
from evalrs.io.roles import name_key, names_of
from evalrs.lists.queries import Queries

KEY_BY_QUERY = (
    "These queries are not one for each user, so key the lists by query_id, as in "
    "pd.DataFrame(lists, index=queries['query_id'])."
)
_SAMPLE = 20  # queries by which a column is recognised


def without_the_question(answer: pd.DataFrame, asked: Queries, tables: Tables) -> pd.DataFrame:
    """Return the answer without the columns that it only repeats, and with its query ids under `user_id`."""
    answer = _keyed_by_query(answer, asked)
    has_other_columns = answer.shape[1] > 1 + (USER in answer)
    if ITEMS in answer and has_other_columns and _is_as_asked(answer, ITEMS, asked, tables):
        answer = answer.drop(columns=ITEMS)
    if asked.candidates:
        answer = _without_features(answer, asked, tables)
        answer = _with_candidates(answer, asked, tables)
    if CANDIDATES in answer and all(name in (USER, CANDIDATES) or _may_order(name) for name in answer):
        has_lists = len(answer) and is_list_like(answer[CANDIDATES].iloc[0])
        return answer.rename(columns={CANDIDATES: ITEMS if has_lists else ITEM})  # sorted or scored in place
    return answer.drop(columns=CANDIDATES, errors="ignore")


def _keyed_by_query(answer: pd.DataFrame, asked: Queries) -> pd.DataFrame:
    """Put the query ids where the reader of lists expects users, and drop the users and the context."""
    if answer.index.nlevels > 1 or name_key(str(answer.index.name)) == name_key(QUERY):
        answer = answer.reset_index(
            [name for name in answer.index.names if name is not None and name not in answer]
        )
    key = next((name for name in answer.columns if name_key(str(name)) == name_key(QUERY)), None)
    is_by_user = answer.index.name == USER or (USER in answer and answer[USER].notna().any())
    if key is None and asked.unit == "item" and is_by_user:
        raise InputError(
            f"What predict returned is by user_id, and these queries have no user. {KEY_BY_QUERY}"
        )
    keys = np.asarray(answer.get(key or USER, answer.index))

    def is_own_order(name: str) -> bool:
        """Return whether a column differs within a list, as no context does."""
        return name in answer and is_an_order(name) and bool(answer[name].groupby(keys).nunique().gt(1).any())

    repeated = [name for name in asked.columns if not is_own_order(name)]
    if key is not None:
        repeated.append(USER)
    return answer.drop(columns=repeated, errors="ignore").rename(columns={key: USER})


def _without_features(answer: pd.DataFrame, asked: Queries, tables: Tables) -> pd.DataFrame:
    """Drop the features. One with a name such as `score` stays if the model wrote its own values there."""
    assert asked.candidates is not None
    features = [name for name in asked.candidates.features if name in answer]
    like_orders = [name for name in features if _may_order(name)]
    own = [name for name in like_orders if not _has_given_values(answer, name, asked, tables)]
    answer = answer.drop(columns=[name for name in features if name not in own])
    orders = [name for name in answer if _may_order(name)]
    if like_orders and not orders and _has_no_order(answer, asked, tables):
        raise InputError(
            f"What predict returned has no scores of its own, since {like_orders[0]!r} is a feature that it was "
            "given. Put its scores in a new column, such as score or scores."
        )
    # Beside a score, a position is where the item was shown or offered.
    positions = [name for name in orders if name_key(str(name)).removesuffix("s") in ("position", "pos")]
    return answer.drop(columns=positions) if len(positions) < len(orders) else answer


def _with_candidates(answer: pd.DataFrame, asked: Queries, tables: Tables) -> pd.DataFrame:
    """Give an answer that has only a list of scores for each query the candidates that those run parallel to."""
    names = [name for name in answer if name != USER]
    if len(names) != 1 or not is_an_order(names[0]) or not answer[names[0]].iloc[:1].map(is_list_like).any():
        return answer
    offered = pd.Series(asked.frame(tables)[CANDIDATES].to_numpy(), index=asked.ids)
    return answer.assign(**{CANDIDATES: offered.reindex(answer.get(USER, answer.index)).to_numpy()})


def _may_order(name: object) -> bool:
    return is_an_order(name) or name_key(str(name)) in (*names_of("score"), *names_of("rank"))


def _has_no_order(answer: pd.DataFrame, asked: Queries, tables: Tables) -> bool:
    """Return whether the answer has a row for each item, or only the candidates in the order that they came in."""
    if answer.get(USER, answer.index).duplicated().any():
        return True
    return set(answer) <= {USER, CANDIDATES} and _is_as_asked(answer, CANDIDATES, asked, tables)


def _has_given_values(answer: pd.DataFrame, feature: str, asked: Queries, tables: Tables) -> bool:
    """Return whether some queries' values of a feature are all among those that they were given, in any order."""
    returned = pd.Series(answer[feature].to_numpy(), index=answer.get(USER, answer.index))
    sample = asked[np.flatnonzero(pd.Index(asked.ids).isin(returned.index))[:_SAMPLE]]
    for query, given in zip(sample.ids, sample.frame(tables)[feature], strict=True):
        if Counter(returned.loc[[query]].explode().dropna()) - Counter(given):
            return False
    return True


def _is_as_asked(answer: pd.DataFrame, column: str, asked: Queries, tables: Tables) -> bool:
    """Return whether a column of lists is the one that the model was given, going by the longest list."""
    cells = answer[column].tolist() if column in answer else []
    if not cells or not all(isinstance(cell, list) for cell in cells):
        return False
    longest = int(np.argmax([len(cell) for cell in cells]))
    query = np.asarray(answer.get(USER, answer.index))[longest]
    return [cells[longest]] == asked[np.flatnonzero(asked.ids == query)].frame(tables)[column].tolist()
