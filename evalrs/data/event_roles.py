"""The roles that a split resolves, so that reading does not depend on them: session, impression and event."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.codes import Ids
from evalrs.data.dataset import Dataset
from evalrs.data.tables import USER, Columns, Tables
from evalrs.errors import InputError
from evalrs.io.hints import column_option
from evalrs.io.roles import BASKET_NAMES, find_roles, name_key
from evalrs.io.wording import listed

SESSION = "session_id"
EVENT = "event_type"
IMPRESSION = "impression_id"
OWN_NAMES = {"session": SESSION, "event": EVENT, "impression": IMPRESSION}


def column_of(role: str, dataset: Dataset, *, baskets: bool = False) -> str | None:
    """Return the column of such a role. It is `USER` where a session or an impression stood in for the user."""
    tables = dataset.tables
    names = {name: name for name in tables.values} | {tables.user_name: USER}
    of_baskets = [name for name in names if baskets and name_key(name) in BASKET_NAMES.split()]
    among = of_baskets if of_baskets and role == "session" else list(names)
    if role in tables.roles:
        wanted = tables.roles[role]
        if wanted and name_key(wanted) == name_key(tables.user_name):
            return USER
        return kept_column(tables, wanted) if wanted else None
    found = find_roles(among, required=[], optional=[role], where=dataset.name)
    return names[found[role]] if role in found else None


def has_column(role: str, dataset: Dataset) -> bool:
    """Return whether one or more columns could have such a role."""
    try:
        return column_of(role, dataset) is not None
    except InputError:
        return True


def kept_column(tables: Tables, wanted: str) -> str | None:
    """Return the name that a column of the events' file is kept under. It may have another role too."""
    own = tables.schemas[0].columns if tables.schemas else {}
    kept = [name for name in tables.values if name_key(own.get(name, name)) == name_key(wanted)]
    kept = kept or [name for name in tables.values if name_key(name) == name_key(wanted)]
    return kept[-1] if kept else None


def with_roles(dataset: Dataset, *roles: str, baskets: bool = False) -> Dataset:
    """The same events, with the columns of these roles under their own names."""
    tables = dataset.tables
    values = dict(tables.values)
    names = {name: name for name in tables.column_names}
    taken = {}
    for role, own in OWN_NAMES.items():
        if role not in roles:
            continue
        if (name := column_of(role, dataset, baskets=baskets)) is None:
            raise InputError(
                f"This split needs the {role} of each row, but {dataset.name} has no {role} column among "
                f"{listed(tables.column_names)}. Name it, as in {column_option(role)}."
            )
        if role != "event" and name != USER:
            _check_exact(values[name], role, name, dataset.name)
        names |= {own: f"{own}_original"} if own in names else {}
        taken[role] = tables.user_name if name == USER else name
        if name == USER:
            name = "\0"
            values[name] = tables.user_ids.values[tables.user_codes]
        names[name] = own
    values = {names[name]: column for name, column in values.items()}
    return changed(
        dataset, column_names=tuple(names.values()), values=values, roles={**tables.roles, **taken}
    )


def with_targets(dataset: Dataset, kinds: tuple[str, ...]) -> Dataset:
    """Return the data set as it is used for choosing targets. A row of another kind has no relevance there, and stands
    for another item than its own.

    So an item that was viewed is still new when it is bought.
    """
    tables = dataset.tables
    codes, found = pd.factorize(tables.values[EVENT])
    spelt = [str(kind).strip().lower().removesuffix(".0") for kind in found]
    if absent := [kind for kind in kinds if kind.lower() not in spelt]:
        known = listed(sorted(spelt)) or "blank"
        raise InputError(
            f"targets names {absent[0]!r}, but the events of {dataset.name} are {known}. Use those."
        )
    wanted = np.append(np.isin(spelt, [kind.lower() for kind in kinds]), False)[codes]
    graded = changed(
        dataset,
        column_names=tuple(dict.fromkeys([*tables.column_names, "relevance"])),
        values={**tables.values, "relevance": wanted * tables.values.get("relevance", np.int8(1))},
        item_ids=Ids(np.tile(tables.item_ids.values, 2)),
        item_codes=np.where(wanted, tables.item_codes, tables.item_codes + np.int32(len(tables.item_ids))),
    )
    vars(graded)["shared_ungraded"] = dataset
    return graded


def without_targets(dataset: Dataset) -> Dataset:
    """What `with_targets` was given."""
    return vars(dataset).get("shared_ungraded", dataset)


def changed(dataset: Dataset, **changes: Any) -> Dataset:
    """Return a dataset of the same class, with these fields of its tables changed."""
    other = copy.copy(dataset)
    vars(other).update(vars(dataset))  # with the tables that it has loaded
    other.tables = replace(dataset.tables, **changes)
    other.columns = Columns.of(other.tables.column_names)
    return other


def _check_exact(sessions: np.ndarray, role: str, name: str, where: str) -> None:
    if sessions.dtype.kind != "f":
        return
    inexact = (sessions > np.floor(sessions)) | (np.abs(sessions) >= 2**53)
    if inexact.any():
        raise InputError(
            f"{where}: {name!r} was read as numbers, such as {sessions[inexact.argmax()]}, so {role}s whose "
            f"ids differ may have become one. To read it as ids, pass {column_option(role, name)}."
        )
