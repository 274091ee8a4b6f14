"""A test, the decorator that makes one from a user's function, and running tests."""

import inspect
import math
import re
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evalrs.errors import EvalRSError, MissingInput
from evalrs.metrics.measures import Bounds, Measure, storable
from evalrs.metrics.metric_context import MetricContext

STATS = "stats"  # a 2022 file has this entry among its tests. It has no value, and no table shows it.
_PACKAGE = Path(__file__).parents[1]
_DIRECTIONS = {True: "Higher is better.", False: "Lower is better.", None: "Neither way is better."}


def meaning(description: str, higher_is_better: bool | None) -> str:
    """The line that a page gives a test or a score: what it measures, and which way is better."""
    return f"{description} {_DIRECTIONS[higher_is_better]}".strip()


@dataclass(frozen=True)
class RecTestInfo:
    """What a result keeps of a test."""

    description: str = ""
    higher_is_better: bool | None = True  # None: neither way is better
    method: str = ""  # the function's own name, which the 2022 file lists
    key: str = ""  # what all spellings of a built-in test share, such as HR@100; a user's test has none
    slicing: str = ""  # what it slices by, and titles for the slices, where the names do not say
    slice_titles: dict[str, str] = field(default_factory=dict)
    limits: tuple[float | None, float | None] = (None, None)  # its lowest and highest value, where known
    # Whether a mean is over the rows of all folds together. None: only in a run where it leaves some users out.
    pooled: bool | None = None
    optional: bool = False  # a run leaves it out if it is skipped, or has nothing to measure

    @property
    def bounds(self) -> Bounds:
        lowest, highest = self.limits
        return -math.inf if lowest is None else lowest, math.inf if highest is None else highest

    @property
    def k(self) -> int | None:
        cut = re.search(r"@([0-9]{1,10})\)?$", self.key)
        return int(cut[1]) if cut else None

    @property
    def is_hit_rate(self) -> bool:
        return self.key == f"HR@{self.k}"


@dataclass(frozen=True, eq=False)
class RecTest:
    """A named test of a model's lists."""

    name: str
    run: Callable[[MetricContext], Measure]
    info: RecTestInfo
    needs_model: bool = True
    required: bool = False  # its failure ends the run, since a score that quietly lacks it would be wrong


def rec_test(test_type: Any = None, display_type: Any = None, *, higher_is_better: bool | None = True) -> Any:
    """Mark a function of a `FoldView`, or a method of a `RecList`, as a test: `@rec_test` or `@rec_test("NAME")`.

    A test that returns a value for each user gets an interval, slices and comparisons; NaN leaves a user out.
    It may also return a number, or a dict of plain values. One that raises is reported, and the others still run.

    Args:
        test_type: Its name. By default, the function's.
        display_type: Accepted for RecList's sake, and not used.
        higher_is_better: None if neither way is.

    Examples:
        >>> @evalrs.rec_test
        ... def length(fold):
        ...     return (fold.picks != -1).sum(axis=1)
        >>> evalrs.evaluate(evalrs.models.Popular(k=7), data, tests=[length], verbose=False)["length"]
        7.0
    """

    def mark(function: Any) -> Any:
        function.is_test = True
        function.test_type = test_type if isinstance(test_type, str) else function.__name__
        function.test_desc = (inspect.getdoc(function) or "").split("\n\n")[0]
        function.display_type = display_type
        function.higher_is_better = higher_is_better
        return function

    return mark(test_type) if callable(test_type) else mark


def run_tests(
    tests: Iterable[RecTest], context: MetricContext
) -> tuple[dict[str, Measure], dict[str, str], dict[str, str]]:
    """The measures, the errors of the tests that failed, and the reasons of those that were skipped."""
    measures = {}
    failed = {}
    skipped = {}
    for test in tests:
        try:
            measures[test.name] = storable(test.run(context))
        except MissingInput as reason:
            skipped[test.name] = str(reason)
        except (Exception, SystemExit) as error:
            if test.required:
                raise
            failed[test.name] = one_line(error)
    return measures, failed, skipped


def one_line(error: BaseException) -> str:
    """The error and the user's line that led to it, without this machine's folders, since results are shared."""
    text = str(error) if isinstance(error, EvalRSError) else f"{type(error).__name__}: {error}"
    frames = traceback.extract_tb(error.__traceback__)
    theirs = next((frame for frame in frames if _PACKAGE not in Path(frame.filename).parents), None)
    return f"{text} ({Path(theirs.filename).name}, line {theirs.lineno})" if theirs else text
