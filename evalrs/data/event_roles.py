"""Views of a data set for a split: with its sessions, impressions and kinds of event under their own names."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.codes import Ids
from evalrs.data.dataset import Dataset
from evalrs.data.role_columns import EVENT, OWN_NAMES, column_of
from evalrs.data.tables import USER, Columns
from evalrs.errors import InputError
from evalrs.io.hints import column_option
from evalrs.io.wording import listed


def with_roles(dataset: Dataset, *roles: str, baskets: bool = False) -> Dataset:
    """The same events, with the columns of these roles under their own names."""
    tables = dataset.tables
    values = dict(tables.values)
    names = {name: name for name in tables.column_names}
    taken = {}
    for role, own in OWN_NAMES.items():
        if role not in roles:
            continue
        if (name := column_of(role, dataset.tables, baskets=baskets)) is None:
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
