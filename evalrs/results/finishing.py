"""What is worked out for a result once all its folds are in: slice attributes, titles, scores and intervals."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from evalrs.data.dataset import Dataset
from evalrs.metrics.new_users import names_by_kind_of_user
from evalrs.metrics.suite import Suite
from evalrs.results.estimates import StoredScore
from evalrs.results.intervals import estimates_of
from evalrs.results.result import Result, resampled, scores_of
from evalrs.results.slice_attributes import add_slice_attributes
from evalrs.results.titles import add_titles
from evalrs.splits.split import Split


def finish(
    result: Result, dataset: Dataset | None, split: Split | None, suite: Suite | None = None
) -> Result:
    """Return the finished result. With `suite`, that suite's own scores are computed and stored."""
    result = _without_idle_tests(result)
    with ThreadPoolExecutor(1) as thread:
        labelling = [thread.submit(add, result, dataset) for add in (add_slice_attributes, add_titles)]
        if suite:
            run = resampled(result)
            keys = {name: info.key for name, info in result.tests.items()}
            result.stored_scores = [
                StoredScore.of(name, formula, run, keys) for name, formula in suite.scores.items()
            ]
        result.estimates = estimates_of(result).as_json([score.key for score in scores_of(result)])
    for labelled in labelling:
        labelled.result()
    return replace(result, _dataset=dataset, _split=split)


def _without_idle_tests(result: Result) -> Result:
    """The record itself keeps them, since a run that is resumed must have the same tests."""
    values = result.values
    idle = {
        name
        for name, info in result.tests.items()
        if info.optional and values.get(name) is None and name not in {*result.failed, result.suite.headline}
    }
    by_kind_of_user = set(names_by_kind_of_user(result.tests))
    if idle & by_kind_of_user:  # with users of one kind, the other test is the headline again
        idle |= by_kind_of_user

    def kept(by_test: dict[str, Any]) -> dict[str, Any]:
        return {name: entry for name, entry in by_test.items() if name not in idle}

    folds = [replace(fold, measures=kept(fold.measures), skipped=kept(fold.skipped)) for fold in result.folds]
    return replace(result, tests=kept(result.tests), folds=folds) if idle else result
