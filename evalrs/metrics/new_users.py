"""The headline for new users and for returning users, where a run tests both."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from evalrs.errors import MissingInput
from evalrs.metrics.accuracy import Metric, find_metric
from evalrs.metrics.measures import Mean
from evalrs.metrics.metric_context import MetricContext
from evalrs.metrics.rectest import RecTest, RecTestInfo

_KINDS = {"NewUsers": "new users", "ReturningUsers": "returning users"}


def by_kind_of_user(headline: RecTest) -> list[RecTest]:
    """Return the two tests for a headline of accuracy. A result keeps them only if both have a value."""
    metric = find_metric(headline.info.key) if headline.info.key else None
    if metric is None:
        return []
    tests = []
    for key, users in _KINDS.items():
        is_new = key == "NewUsers"
        description = f"{headline.name} of the test users who have {'no' if is_new else 'some'} train rows."
        info = replace(headline.info, description=description, key=f"{key}({metric.name})")
        info = replace(info, pooled=True, optional=True)
        tests.append(RecTest(f"{headline.name} ({users})", partial(_among, metric, is_new), info, False))
    return tests


def names_by_kind_of_user(tests: Mapping[str, RecTestInfo]) -> list[str]:
    """Return the names of those among a result's tests that `by_kind_of_user` made."""
    return [name for name, info in tests.items() if info.key.partition("(")[0] in _KINDS]


def _among(metric: Metric, new: bool, context: MetricContext) -> Mean:
    if context.unit != "user":
        raise MissingInput("these queries have no users")
    is_new = context.history_lengths == 0
    return Mean(np.where(is_new == new, metric.per_user(context.outcomes), np.nan))
