"""Whether two runs faced the same test, and who gained and lost between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evalrs.errors import InputError
from evalrs.io.wording import printable
from evalrs.metrics.accuracy import DEFAULT_K
from evalrs.results.per_query import PerQuery, per_query_test
from evalrs.results.record import FoldRecord
from evalrs.results.result import Result, is_estimate, ranked_among
from evalrs.results.words import key_columns, key_of, row_of

_NOT_BY_USER = "a 2022 file keeps nothing by user. Evaluate that model again"


@dataclass(frozen=True)
class HitChanges:
    """Test users, or queries, by whether they have a hit. A user counts once in each of their folds."""

    gained: int
    lost: int
    both: int
    neither: int


def why_unpaired(first: Result, second: Result) -> str | None:
    """Say why two runs cannot be paired, or return None if both have the same data, users, targets and number of train
    rows in every fold.
    """
    if any(fold.users is None for record in (first, second) for fold in record.folds):
        return _NOT_BY_USER
    if reason := _why_other_kind(first, second) or why_other_candidates(first, second):
        return reason
    if is_estimate(first) and first.data.hash != second.data.hash:
        return "they are of other rows or rewards. Estimate both on one log, with the same positions and train share"
    if first.data.hash != second.data.hash:
        return f"their data differs in content ({first.data.name} and {second.data.name}). Evaluate both on the same"
    if len(first.folds) != len(second.folds):
        return (
            f"they have {len(first.folds)} and {len(second.folds)} folds. Evaluate both with the same split"
        )
    settings = {name: (getattr(first, name), getattr(second, name)) for name in ("split", "limit", "seed")}
    differing = [f"{name} ({one} and {other})" for name, (one, other) in settings.items() if one != other]
    hint = f". They differ in {' and '.join(differing)}: evaluate both with the same" if differing else ""
    for number, (one, other) in enumerate(zip(first.folds, second.folds, strict=True), start=1):
        if not np.array_equal(one.users, other.users):  # type: ignore[arg-type]
            return f"fold {number} tests other users{hint}"
        targets = _target_ids(first, one), _target_ids(second, other)
        if targets[0] is None or targets[1] is None:
            if differing:
                return f"an upload keeps no targets, so nothing shows that they are the same{hint}"
        elif not (np.array_equal(targets[0], targets[1]) and _same_shape(one, other)):
            return f"fold {number} holds out other items{hint}"
        if one.train_rows != other.train_rows:  # they decide who is in a slice of activity or popularity
            return f"fold {number} has other train rows{hint}"
    return None


def why_unlike(first: Result, second: Result) -> str | None:
    """Say why two runs cannot be compared even unpaired, or return None if their values mean the same."""
    records = first, second
    if any(fold.users is None for record in records for fold in record.folds):
        return _NOT_BY_USER
    if reason := _why_other_kind(first, second):
        return reason
    one, other = (
        {size for fold in result.folds for size in fold.candidates or () if size} for result in records
    )
    if one != other and not (len(one) > 1 and len(other) > 1):  # those that were logged vary in number
        return why_other_candidates(first, second)
    if key_of(first) != key_of(second):
        return f"one has a list for each {row_of(first)} and the other for each {row_of(second)}. Use one kind of split"
    return None


def _why_other_kind(first: Result, second: Result) -> str | None:
    if is_estimate(first) != is_estimate(second):
        return "one is an off-policy estimate, and the other is of held-out items. Estimate both on one log"
    if is_estimate(first) and first.data.roles != second.data.roles and first.data.hash != second.data.hash:
        return "their rewards are different columns. Estimate both with the same reward"
    return None


def require_comparable(first: Result, second: Result, both: str, *, paired: bool) -> None:
    unlike = why_unlike(first, second)
    if not paired and unlike:
        raise InputError(printable(f"{both} cannot be compared: {unlike}."))
    if paired and (reason := why_unpaired(first, second)):
        otherwise = (
            " If they are of different test periods, pass --unpaired (paired=False)." if not unlike else ""
        )
        raise InputError(
            printable(f"{both} cannot be compared {row_of(first)} by {row_of(first)}: {reason}.{otherwise}")
        )


def why_other_candidates(first: Result, second: Result) -> str | None:
    """Say how two runs' candidates differ, which puts their values on different scales. Return None if both rank all
    items or the same candidates.
    """
    one, other = (ranked_among(record) or "among all items" for record in (first, second))
    hashes = [
        {fold.number: fold.candidates_hash for fold in result.folds if fold.candidates}
        for result in (first, second)
    ]
    if not any(hashes) or (hashes[0] == hashes[1] and first.data.hash == second.data.hash):
        return None
    if all(hashes) and (first.seed is None) != (second.seed is None):
        return (
            "one is of saved lists and the other of a model's run. Score the lists of both against one truth"
        )
    if not all(hashes):
        return f"one ranks {one} and the other {other}. Evaluate both with the same candidates, or with none"
    ranks = f"both rank {one}, but not the same" if one == other else f"one ranks {one} and the other {other}"
    return f"{ranks}. Evaluate both with the same data, candidates or negatives, split and seed"


def hit_depth(records: Sequence[Result], *, only_shown: bool = False) -> int:
    """How far down a list a hit counts: as far as the suites look.

    One that is only stored looks at 100 recommendations.
    """
    suites = [record.suite for record in records]
    return max(DEFAULT_K if suite.also and not only_shown else suite.depth for suite in suites)


def hit_changes(baseline: Result, other: Result, k: int) -> HitChanges:
    before, after = (_hit(_ranks(record), k) for record in (baseline, other))
    neither, gained, lost, both = np.bincount(2 * before + after, minlength=4).tolist()
    return HitChanges(gained, lost, both, neither)


def moved_users(baseline: Result, other: Result, k: int) -> pd.DataFrame:
    """A row for each fold's user or query that gained or lost a hit. A rank of 0 is not in the list."""
    before = _ranks(baseline)
    after = _ranks(other)
    table = _keys(baseline).assign(
        change=np.where(_hit(after, k), "gained", "lost"), baseline_rank=before, rank=after
    )
    return table[_hit(before, k) != _hit(after, k)]


def moved_values(baseline: Sequence[Result], other: Sequence[Result], test: str) -> pd.DataFrame:
    """A row for each fold's user or query that has a value under both models, and not the same, over their trainings."""
    before, after = (
        np.mean([PerQuery.of(result, per_query_test(result, test)).values() for result in side], axis=0)
        for side in (baseline, other)
    )
    higher = baseline[0].tests[per_query_test(baseline[0], test)].higher_is_better
    up, down = {True: ("gained", "lost"), False: ("lost", "gained"), None: ("rose", "fell")}[higher]
    table = _keys(baseline[0]).assign(
        change=np.where(after > before, up, down), baseline=before, value=after, difference=after - before
    )
    return table[np.abs(after - before) > 1e-12 * np.abs(before)]


def _keys(result: Result) -> pd.DataFrame:
    keys = [pd.DataFrame({"fold": fold.number, **key_columns(fold)}) for fold in result.folds]
    return pd.concat(keys, ignore_index=True)


def _ranks(result: Result) -> np.ndarray:
    return np.concatenate([fold.outcomes.first_rank for fold in result.folds if fold.outcomes is not None])


def _hit(ranks: np.ndarray, k: int) -> np.ndarray:
    return (ranks > 0) & (ranks <= k)


def _target_ids(result: Result, fold: FoldRecord) -> np.ndarray | None:
    return None if fold.targets is None or result.catalogue is None else result.catalogue[fold.targets]


def _same_shape(one: FoldRecord, other: FoldRecord) -> bool:
    return bool(
        one.outcomes and other.outcomes and np.array_equal(one.outcomes.starts, other.outcomes.starts)
    )
