"""Reading what a model's `predict` returns."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.candidates import Candidates
from evalrs.data.codes import Ids
from evalrs.data.tables import USER
from evalrs.errors import InputError
from evalrs.ingest.lists.aligned_columns import LIST_ROLES, contradict_their_order
from evalrs.ingest.lists.coding import coded
from evalrs.ingest.lists.forms import infer_list_schema, score_columns
from evalrs.ingest.lists.list_schema import NOT_ITEMS, NUMBERED
from evalrs.ingest.lists.matrices import may_be_scores
from evalrs.ingest.lists.parts import LIST_NAMES, PREDICTIONS, parts_of
from evalrs.io.roles import ColumnMap, find_roles, name_key
from evalrs.io.table import FIRST_ROWS, MAX_COLUMNS
from evalrs.lists.ranked import MAX_K, Lists, blank_lists, refuse_other_than_ids

_ORDERS = (LIST_ROLES["rank"], LIST_ROLES["score"])
_HINT = (
    "Return a DataFrame indexed by user id with one column for each rank, such as "
    "pd.DataFrame(lists, index=user_ids['user_id']), or any other form that evalrs.score reads."
)


def align(
    answer: Any,
    asked: np.ndarray,
    catalogue: Ids,
    *,
    may_be_empty: bool = False,
    columns: ColumnMap | None = None,
    among: Candidates | None = None,
    hint: str | None = None,
) -> Lists:
    """What `predict` returned for the users `asked`, in ascending order of user. One with no row gets no recommendations.

    `among` has the candidates of each of `asked`: see `coded`. `hint` replaces a refusal's advice.
    """
    users = np.sort(asked)
    faults = dict[str, int]()
    try:
        if isinstance(answer, pd.DataFrame | np.ndarray | dict) and not len(answer):
            if not may_be_empty:
                raise InputError("it has 0 rows.")
            return blank_lists(len(users), catalogue)
        if isinstance(answer, np.ndarray) and answer.ndim in (1, 2) and len(answer) == len(asked):
            answer = pd.DataFrame(answer, index=pd.Index(asked, name=USER))
        if isinstance(answer, pd.DataFrame):
            answer = _by_position(answer, users, faults, None if among else MAX_K)
        schemas = [infer_list_schema(part) for part in parts_of(answer, PREDICTIONS, columns=columns)]
        for schema in schemas:  # a model has the data's ids, which reading has cleaned already
            schema.table.verbatim |= {schema.user} if users.dtype == object else set()
            schema.table.verbatim |= set() if catalogue.are_integers else {*schema.places, str(schema.item)}
        found = coded(schemas, users, catalogue, among=among and among[np.argsort(asked)])
        faults.update({kind: 1 for schema in schemas for kind in schema.seen.warnings})
        if among:  # candidates have no order of their own
            faults.pop("reordered_lists", None)
        if not (among or schemas[0].numbers) and may_be_scores(found.codes, len(catalogue), MAX_K):
            faults["matrix"] = 1
        if schemas[0].users_are_row_numbers and found.faults["missing_users"]:
            raise InputError(f"it has no user ids, and not a row for each of the {len(users):,} users.")
        refuse_other_than_ids(found, catalogue, "it")
    except InputError as error:
        raise InputError(f"What predict returned cannot be read: {error.message} {hint or _HINT}") from None
    found.faults.update(faults)
    return found


def is_an_order(name: object) -> bool:
    """Whether a column of this name holds ranks or scores."""
    return any(pattern.fullmatch(name_key(str(name))) for pattern in _ORDERS)


def _by_position(
    frame: pd.DataFrame, users: np.ndarray, faults: dict[str, int], depth: int | None
) -> pd.DataFrame:
    """A frame with a row for each user has its recommendations from left to right, whatever their columns are called."""
    names = [str(name) for name in frame.columns]
    roles = dict[str, str]()
    with suppress(InputError):
        roles = find_roles(names, required=[], optional=["user", "item", "rank", "score"], where=PREDICTIONS)
    if (user := USER if USER in names else roles.get("user")) is not None:
        index = pd.Index(frame.iloc[:, names.index(user)])
    elif frame.index.nlevels > 1:
        return frame
    else:
        index = frame.index.get_level_values(0)
        if (
            len(index) and isinstance(index[0], tuple) and len(index[0]) == 1
        ):  # what index=user_ids.values gives
            index = pd.Index([entry[0] for entry in index])
        if index.dtype.kind == "i" and np.array_equal(index, np.arange(len(index))):
            # Row numbers match some user ids by chance, and would give those users another's list.
            known = np.isin(index.astype(str) if users.dtype == object else index, users)
            if not known.all() and known.sum() < len(users):
                raise InputError(f"it is indexed by {index[:3].tolist()}..., not by {users[:3].tolist()}...")
    columns = [place for place, name in enumerate(names) if name != user]
    holds_lists = len(frame) and any(
        name_key(names[place]) in LIST_NAMES and pd.api.types.is_list_like(frame.iat[0, place])
        for place in columns
    )
    if (
        len(frame)
        and len(columns) == 2
        and all(pd.api.types.is_list_like(frame.iat[0, at]) for at in columns)
    ):
        scored = [at for at in columns if is_an_order(names[at])]
        if len(scored) == 1:  # the other list is the items, whatever it is called
            order = names[scored[0]]
            if depth is None:  # candidates have no order of their own to keep
                order = "rank" if LIST_ROLES["rank"].fullmatch(name_key(order)) else "score"
            labels = [order if at in scored else "items" for at in columns]
            return frame.iloc[:, columns].set_axis(labels, axis=1).set_axis(index.rename(USER))
    is_long = "item" in roles and (roles.keys() & {"rank", "score"} or index.has_duplicates)
    if holds_lists or (is_long and len(set(names)) == len(names)):
        return frame.iloc[:, columns].set_axis(index.rename(USER))
    recommended = [place for place in columns if not NOT_ITEMS.search(names[place])] or columns
    numbers = [int(found[2]) for place in recommended if (found := NUMBERED.fullmatch(names[place]))]
    if len(numbers) == len(recommended) and numbers != sorted(numbers):
        labels = [names[place] for place in recommended]
        # Bare numbers out of order are what reversing an argsort leaves, unless they sort as text, "10" before "2".
        if labels == sorted(labels) or not all(map(str.isdigit, labels)):
            recommended = [recommended[place] for place in np.argsort(numbers, kind="stable")]
        else:
            faults["unordered_columns"] = int(len(set(numbers)) == len(numbers))
    scores = frame.iloc[:FIRST_ROWS, [names.index(name) for name in score_columns(names)]].select_dtypes(
        "number"
    )
    if len(recommended) < len(columns) and contradict_their_order(
        scores.to_numpy(np.float64, na_value=np.nan)
    ):
        raise InputError(
            "its columns of scores disagree with the order of the recommendations, or tie. Leave them out."
        )
    faults["score_columns"] = len(columns) - len(recommended)
    recommended = recommended[:depth]
    frame = frame if recommended == list(range(len(names))) else frame.iloc[:, recommended]
    if len(recommended) >= MAX_COLUMNS:  # a ranking of all items, too wide for a table
        frame = pd.DataFrame({"items": list(frame.to_numpy())}, index.rename(USER))
        return frame[index.notna()]
    frame = frame.copy(deep=False)
    frame.index = index.rename(USER)
    frame.columns = [str(place) for place in range(len(recommended))]
    return frame[index.notna()] if index.hasnans else frame
