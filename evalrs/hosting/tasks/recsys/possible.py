"""The values that the nine tests can take, and refusing others."""

import math
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from evalrs.challenge.nine import BOUNDS, K
from evalrs.challenge.scores import GROUPS, LEADERBOARD_TESTS
from evalrs.errors import InputError

SLACK = 1e-5  # cosines are computed in float32

RANGES = BOUNDS | {test: (BOUNDS[test][0] - SLACK, BOUNDS[test][1] + SLACK) for test in GROUPS["behaviour"]}

TOLERANCE = 1e-7
MAX_SLICES = 30
HINT = "Send the file as the run wrote it."


def span(test: str) -> str:
    low, high = RANGES[test]
    return f"between {round(low, 3):g} and {round(high, 3):g}"


def check_report(report: Mapping[str, Any], where: str) -> None:
    """Refuse a fold's report whose values are impossible. Of the nine, only BEING_LESS_WRONG may be absent, and only
    where nothing was missed.
    """
    values: dict[str, float] = {}
    for test in LEADERBOARD_TESTS:
        result = report.get(test)
        if result is None and test == "BEING_LESS_WRONG" and values["HIT_RATE"] == 1:
            continue
        if result is None:
            raise InputError(f"{where} has no value for {test}. The board needs all nine tests.")
        if test in GROUPS["fairness"]:
            result = _checked_mred(result, test, values["HIT_RATE"], f"{where}: {test}")
        values[test] = _number(result, *RANGES[test], f"{where}: {test}", span(test))
    hit_rate = values["HIT_RATE"]
    mrr = values["MRR"]
    if not hit_rate / K - TOLERANCE <= mrr <= hit_rate + TOLERANCE:
        raise InputError(
            f"{where}: no lists of {K} give an MRR of {mrr:g} at a hit rate of {hit_rate:g}. {HINT}"
        )


def _number(value: Any, low: float, high: float, what: str, allowed: str) -> float:
    # NaN fails both comparisons.
    if isinstance(value, bool) or not isinstance(value, int | float) or not low <= value <= high:
        raise InputError(f"{what} is {str(value)[:40]}, but must be a finite number {allowed}. {HINT}")
    return float(value)


def slices_of(result: Mapping[str, Any]) -> dict[str, float]:
    return {name: rate for name, rate in result.items() if name not in ("mred", "mr")}


def _checked_mred(result: Any, test: str, hit_rate: float, what: str) -> float:
    """Return a test's MRED, worked out again from its slices."""
    if not isinstance(result, Mapping) or not {"mred", "mr"} < result.keys() or len(result) > MAX_SLICES + 2:
        raise InputError(f"{what} must hold mred, mr and the miss rates of 1 to {MAX_SLICES} slices. {HINT}")
    stated = _number(result["mred"], *RANGES[test], what, span(test))
    overall, *rates = (
        _number(rate, 0, 1, f"{what}, {name[:40]!r},", "between 0 and 1")
        for name, rate in {"mr": result["mr"], **slices_of(result)}.items()
    )
    # The country test leaves some users out, so its overall rate is its own.
    if test != "MRED_COUNTRY" and not math.isclose(overall, 1 - hit_rate, abs_tol=TOLERANCE):
        raise InputError(f"{what} has a miss rate of {overall:g}, but the hit rate is {hit_rate:g}. {HINT}")
    mred = 0.0 - fmean(abs(rate - overall) for rate in rates)
    if not math.isclose(stated, mred, abs_tol=TOLERANCE):
        raise InputError(f"{what} is {stated:g}, but its slices give {mred:g}. {HINT}")
    return mred
