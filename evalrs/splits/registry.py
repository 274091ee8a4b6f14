"""Splits by name: from a stored result, from a `--split` flag, or by default."""

import re
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from evalrs.errors import InputError
from evalrs.io.settings import parse_named
from evalrs.splits.baskets import CompleteBasket, NextBasket
from evalrs.splits.bootstrap import Bootstrap
from evalrs.splits.built_in import BuiltIn
from evalrs.splits.by_time import LeaveLastN, RollingWindows, TimeCut, event_times, has_times, share_tested
from evalrs.splits.by_user import RandomHoldout, UserKFold
from evalrs.splits.cold_items import ColdItems
from evalrs.splits.given import Given
from evalrs.splits.impressions import Impressions
from evalrs.splits.query_candidates import negatives_like
from evalrs.splits.sessions import NextItem
from evalrs.splits.similar_items import SimilarItems
from evalrs.splits.split import Fold, Split, targets_among, unseen_in

_KINDS = (
    Bootstrap,
    UserKFold,
    RandomHoldout,
    LeaveLastN,
    TimeCut,
    RollingWindows,
    Given,
    NextItem,
    NextBasket,
    CompleteBasket,
    SimilarItems,
    Impressions,
    ColdItems,
)
SPLITS: Mapping[str, type[Split]] = {kind._short_name: kind for kind in _KINDS}
SPLIT_HELP = f"One of {', '.join(SPLITS)}; with settings, as in last:n=2 or kfold:folds=5,n=3."


def inner_split(split: Split, fold: Fold) -> Split:
    """One that sets the task of `fold` within its train rows. A given split, or a user's, is judged by what it did."""
    inner = split._inner(fold) or replace(_judged(fold), **getattr(split, "_options", {}))
    if isinstance(inner, BuiltIn) and not inner._has_candidates and fold.test_queries.candidates:
        negatives = getattr(split, "negatives", None) or negatives_like(fold.test_queries, fold.test_truth)
        return replace(inner, negatives=negatives)
    return inner


def _judged(fold: Fold) -> BuiltIn:
    dataset = fold.dataset
    train = fold.train_rows
    test = targets_among(fold.dataset, fold.test_rows)
    codes = dataset.tables.user_codes
    repeats = not unseen_in(dataset, test, train).all()
    n = int(np.median(np.unique(codes[test], return_counts=True)[1]))
    timed = has_times(dataset) and not dataset.columns.totals
    times = event_times(dataset) if timed else np.arange(len(dataset))
    latest = np.full(len(dataset.tables.user_ids), -np.inf)
    np.maximum.at(latest, codes[train], times[train])
    cold = np.isinf(latest[codes[test]])
    if timed and times[test].min() >= latest.max():
        return TimeCut(fraction=share_tested(fold), cold_users=bool(cold.any()), repeats=repeats)
    if cold.all():
        return UserKFold(cold=True)
    if repeats or (timed and (times[test] >= latest[codes[test]]).all()):
        return LeaveLastN(n=n, by="time" if timed else "row", repeats=repeats)
    return RandomHoldout(n=n)


def as_split(split: Any) -> Split | None:
    """What a user gave as `split`."""
    if not isinstance(split, Split | str | None):
        raise InputError(f"split is {split!r}. Pass one of evalrs.splits, such as UserKFold(folds=4).")
    return parse_split(split) if isinstance(split, str) else split


def split_from_description(description: Mapping[str, Any]) -> Split:
    """The inverse of `Split.describe`, for our own splits."""
    settings = dict(description)
    name = settings.pop("kind", None)
    for kind in SPLITS.values():
        if kind.__name__ == name:
            return _built(kind, settings)
    raise InputError(
        f"The folds came from the split {name}, which is not one of evalrs.splits. Pass it as split=."
    )


def parse_split(text: str, **defaults: Any) -> Split:
    """Return the split that `NAME` or `NAME:key=value,key=value` stands for. `LeaveLastN(n=2)` reads too.

    Each of `defaults` holds for a split that has this setting, unless the text gives it.
    """
    name, given = parse_named(text, "split", example="last:n=2")
    kind = _kind(name)
    own = {setting.name for setting in fields(kind)}  # type: ignore[arg-type]
    settings = {key: value for key, value in defaults.items() if key in own}
    settings |= {key.lower(): value for key, value in given.items()}
    return _built(kind, settings)


def _kind(name: str) -> type[Split]:
    key = re.sub(r"[\W_]", "", name).lower()
    for short, kind in SPLITS.items():
        if key in (short.replace("-", ""), kind.__name__.lower()):
            return kind
    if ":" in name:
        raise InputError(
            f"The split {name!r} has {name.partition(':')[2]!r} where key=value belongs. {SPLIT_HELP}"
        )
    raise InputError(f"There is no split called {name!r}. {SPLIT_HELP}")


def _built(kind: Any, settings: dict[str, Any]) -> Split:
    names = [field.name for field in fields(kind)]
    if unknown := [key for key in settings if key not in names]:
        raise InputError(f"{kind.__name__} has no setting {unknown[0]!r}. It has {', '.join(names)}.")
    return kind(**settings)
