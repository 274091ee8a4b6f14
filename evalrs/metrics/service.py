"""Tests of a deployed model's service: how fast it answers, and how often it fails."""

import numpy as np

from evalrs.errors import MissingInput
from evalrs.metrics.measures import Fixed, Mean
from evalrs.metrics.metric_context import MetricContext
from evalrs.metrics.rectest import RecTestInfo

SERVICE_TESTS = ("Latency(p50)", "Latency(p95)", "Latency(p99)", "ErrorRate")
_NO_SERVICE = "it needs a model that is asked over HTTP, as an Endpoint is"


def latency(context: MetricContext, percentile: float) -> Fixed:
    """Return a percentile of the calls' times in milliseconds.

    It has no interval. Load and network vary from run to run, which resampling one run's users would not show.
    """
    seconds = context.predictions.seconds
    if seconds is None:
        raise MissingInput(_NO_SERVICE)
    return Fixed(1000 * float(np.percentile(seconds, percentile)))


def error_rate(context: MetricContext) -> Mean:
    failed = context.predictions.failed
    if failed is None:
        raise MissingInput(_NO_SERVICE)
    return Mean(failed.astype(np.float64))


def is_latency(info: RecTestInfo | None) -> bool:
    return info is not None and info.key.startswith("Latency(")
