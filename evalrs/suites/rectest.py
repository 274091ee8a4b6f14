"""A test, and the decorator that makes one from a user's function."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from evalrs.metrics.measures import Measure
from evalrs.suites.evidence import Evidence


@dataclass(frozen=True)
class RecTest:
    name: str
    run: Callable[[Evidence], Measure]
    description: str = ""
    higher_is_better: bool | None = True  # None: neither way is better
    method: str = ""  # the function's own name, which the 2022 file lists


def rec_test(test_type: Any = None, display_type: Any = None, *, higher_is_better: bool | None = True) -> Any:
    """Mark a function of a fold, or a method of a `RecList`, as a test: `@rec_test` or `@rec_test("NAME")`.

    A test that returns a value for each user gets an interval, slices and comparisons; NaN leaves a user out.
    It may also return a number, or a dict of plain values.
    """

    def mark(function: Any) -> Any:
        function.is_test = True
        function.test_type = test_type if isinstance(test_type, str) else function.__name__
        function.test_desc = (inspect.getdoc(function) or "").split("\n\n")[0]
        function.display_type = display_type
        function.higher_is_better = higher_is_better
        return function

    return mark(test_type) if callable(test_type) else mark
