"""Importing this lets a dataset go to workers on other machines, which have no cache folder of ours."""

from dataclasses import fields
from functools import partial
from typing import Any

from evalrs.data.arrays import Tables
from evalrs.data.dataset import Dataset
from evalrs.executors.packing import STANDALONE

_LOADERS = ("load_users", "load_items", "load_vectors")


def parts_of(dataset: Dataset) -> list[Any]:
    """What a model may hold of the dataset. A worker has these already, so they are not sent with a model."""
    return [dataset, dataset.tables]


def _without_files(tables: Tables) -> tuple[Any, ...]:
    values = {field.name: getattr(tables, field.name) for field in fields(Tables)}
    loaded = {name: partial(_given, values[name]()) for name in _LOADERS if values[name]}
    return Tables, tuple({**values, **loaded, "folder": None}.values())


def _given(value: Any) -> Any:
    return value


STANDALONE[Tables] = _without_files
