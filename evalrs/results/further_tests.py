"""Further tests on a result's saved lists, with no retraining."""

from dataclasses import replace
from typing import Any

from evalrs.data.dataset import Dataset
from evalrs.data.event_roles import changed
from evalrs.errors import InputError
from evalrs.metrics.metric_context import MetricContext
from evalrs.metrics.rectest import run_tests
from evalrs.metrics.suite import tests_of
from evalrs.results.finishing import finish
from evalrs.results.record import FoldRecord
from evalrs.results.result import Result, ranked_among, suites_of
from evalrs.splits.built_in import fold_of
from evalrs.splits.registry import as_split, split_from_description
from evalrs.splits.split import Split


def with_tests(result: Result, tests: Any, data: Dataset | None, split: Split | str | None) -> Result:
    """See `Result.with_tests`."""
    if data is not None and data.content_hash != result.data.hash:
        raise InputError(
            f"This result is from {result.data.name}, and {data.name} has other content. Pass the same"
            f"{', with the same candidates' if ranked_among(result) or data.tables.candidates else ''}."
        )
    split = as_split(split)
    if data is not None and split is None and result.split:
        split = split_from_description(result.split)
    fixed = {test.name: test for suite in suites_of(result) for test in suite.tests if test.required}
    named = tests_of(tests, data, beside=fixed)
    added = {name: test for name, test in named.items() if name not in fixed}
    folds = []
    for fold in result.folds:
        found: Any = run_tests(added.values(), context_of(result, fold, data, split))
        parts: dict[str, Any] = {
            name: {key: value for key, value in getattr(fold, name).items() if key not in added} | part
            for name, part in zip(("measures", "failed", "skipped"), found, strict=True)
        }
        folds.append(replace(fold, **parts))
    suite = replace(result.suite, hidden=tuple(name for name in result.suite.hidden if name not in named))
    infos = result.tests | {name: test.info for name, test in added.items()}
    return finish(replace(result, tests=infos, folds=folds, suite=suite), data, split)


def context_of(result: Result, fold: FoldRecord, data: Dataset | None, split: Split | None) -> MetricContext:
    """Return what tests can know of a stored fold. With the data and the split, that includes its train rows."""
    if fold.truth is None or fold.predictions is None or result.catalogue is None:
        raise InputError(
            "This result has no lists: uploads and 2022 files keep none. Use the file the run saved."
        )
    seed = 1 if result.seed is None else result.seed
    source = None
    if data is not None and split is not None:
        as_it_was = data if result.data.negative_rows else changed(data, keeps_negative_rows=True)
        source = fold_of(split, as_it_was, fold.number, seed)
    if source and len(source.train_rows) != fold.train_rows:
        raise InputError(f"{split} gives other train rows than the run had. Pass the run's own split.")
    return MetricContext(
        fold.truth,
        fold.predictions,
        result.catalogue,
        seed,
        source,
        tables=data,
        whole_catalogue=result.data.whole_catalogue,
        key=fold.key,
        unit=fold.unit,
        units=fold.units,
    )
