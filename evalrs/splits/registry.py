"""Splits by name: from a stored result, from a `--split` flag, or by default."""

import json
import re
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from evalrs.data.columns import IS_TEST
from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.splits.bootstrap import Bootstrap
from evalrs.splits.by_time import RollingWindows, TimeCut, has_times
from evalrs.splits.by_user import RandomHoldout, UserKFold, testable_users
from evalrs.splits.fold import Split
from evalrs.splits.given import Given
from evalrs.splits.leave_last import LeaveLastN

SPLITS: Mapping[str, type[Split]] = {
    "bootstrap": Bootstrap,
    "kfold": UserKFold,
    "random": RandomHoldout,
    "last": LeaveLastN,
    "time": TimeCut,
    "rolling": RollingWindows,
    "given": Given,
}
SPLIT_HELP = f"One of {', '.join(SPLITS)}; with settings, as in last:n=2 or kfold:folds=5,n=3."


def default_split(dataset: Dataset) -> Split:
    """The challenge's folds for its data; else the given test rows, each user's last item, or k-fold."""
    if isinstance(own := getattr(dataset, "split", None), Split):
        return own
    if dataset.columns.item == "track_id":
        return Bootstrap()
    if IS_TEST in dataset.tables.values:
        return Given()
    if has_times(dataset):
        return LeaveLastN()
    return UserKFold(folds=max(1, min(UserKFold.folds, len(testable_users(dataset)))))


def split_from_description(description: Mapping[str, Any]) -> Split:
    """The inverse of `Split.describe`."""
    settings = dict(description)
    return _built(_kind(str(settings.pop("kind", ""))), settings)


def parse_split(text: str) -> Split:
    """`NAME` or `NAME:key=value,key=value`. `LeaveLastN(n=2)`, as Python prints it, reads too."""
    name, rest = re.split(r"[:(]|$", text.strip(), maxsplit=1)
    settings = {}
    for setting in filter(str.strip, rest.removesuffix(")").split(",")):
        key, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"The split {text!r} has {setting!r} where key=value belongs. {SPLIT_HELP}")
        settings[key.strip().lower().replace("-", "_")] = _value(value.strip())
    return _built(_kind(name), settings)


def _kind(name: str) -> type[Split]:
    key = re.sub(r"[\W_]", "", name).lower()
    for short, kind in SPLITS.items():
        if key in (short, kind.__name__.lower()):
            return kind
    raise InputError(f"There is no split called {name!r}. {SPLIT_HELP}")


def _built(kind: type[Split], settings: dict[str, Any]) -> Split:
    names = [field.name for field in fields(kind)]
    if unknown := [key for key in settings if key not in names]:
        raise InputError(f"{kind.__name__} has no setting {unknown[0]!r}. It has {', '.join(names)}.")
    return kind(**settings)


def _value(text: str) -> Any:
    if text.lower() in (words := {"true": True, "false": False, "none": None}):
        return words[text.lower()]
    try:
        return json.loads(f"0{text}" if text.startswith(".") else text)
    except ValueError:
        return text.strip("'")
