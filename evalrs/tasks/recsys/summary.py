"""From the nine tests' measures in each fold to what the board shows of an entry."""

from collections.abc import Mapping, Sequence
from typing import Any

from evalrs.analysis.draws import Folds, Resampled
from evalrs.analysis.estimates import Estimate
from evalrs.metrics.measures import Measure
from evalrs.scoring.phases import GROUPS, LEADERBOARD_TESTS, scored_tests
from evalrs.scoring.rounded import rounded_score
from evalrs.tasks.base import Scored
from evalrs.tasks.recsys.possible import slices_of
from evalrs.tasks.recsys.rules import ROUNDED, Options, with_totals
from evalrs.tasks.recsys.uncertainty import across_folds, across_users

Measures = Mapping[str, Measure]


def scored_from(folds: Folds, options: Options) -> Scored:
    run = Resampled(folds)
    values = {**scored_tests(run.values), ROUNDED: rounded_score(run.folds)}
    metrics = with_totals(values, options)
    if run.resampler is None:
        found = across_folds(values, [_values_of(fold) for fold in run.folds], options)
    else:
        found = across_users(run, options)
    tables = {"Folds": _fold_rows(run.folds)} if len(folds) > 1 else {}
    for test in GROUPS["fairness"]:
        if test in values:
            rows = _pooled_rows(found.tests[test]) if found.tests else _stated_rows(run.measures[test])
            tables[f"Hit rate by slice: {test}"] = rows
    absent = {name: "There was no user to measure it on." for name in LEADERBOARD_TESTS if name not in values}
    return Scored(metrics, found.intervals, absent, found.notes, tables, draws=found.draws)


def _values_of(fold: Measures) -> dict[str, float]:
    return {**scored_tests({name: it.value for name, it in fold.items()}), ROUNDED: rounded_score([fold])}


def _fold_rows(folds: Sequence[Measures]) -> list[dict[str, Any]]:
    values = [_values_of(fold) for fold in folds]
    return [{"test": test, **_across([fold.get(test) for fold in values])} for test in LEADERBOARD_TESTS]


def _pooled_rows(test: Estimate) -> list[dict[str, Any]]:
    return [
        {"slice": it.name[:30], "users": it.users, "hit rate": it.hit_rate, "95% from": it.low, "to": it.high}
        for it in test.slices
    ]


def _stated_rows(measures: Sequence[Measure]) -> list[dict[str, Any]]:
    """A 2022 file gives each slice's miss rate in each fold, but not its size."""
    folds = [{name: 1.0 - rate for name, rate in slices_of(it.report()).items()} for it in measures]
    names = dict.fromkeys(name for fold in folds for name in fold)
    return [{"slice": name[:30], **_across([fold.get(name) for fold in folds])} for name in names]


def _across(values: Sequence[float | None]) -> dict[str, float | None]:
    return {f"fold {number}": value for number, value in enumerate(values, 1)}
