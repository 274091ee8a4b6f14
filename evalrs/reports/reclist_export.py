"""A result as a suite of the released RecList library, for its loggers and stores."""

from typing import Any

from evalrs.extras import require
from evalrs.results.result import Result, suites_of


def as_reclist(result: Result, **options: Any) -> Any:
    """Calling what this returns logs each test's value and the scores. `options` are those of its `RecList`."""
    released = require("reclist.reclist", extra="reclist")
    stated = {key: value for suite in suites_of(result) for key, value in suite.file_keys(result).items()}
    scores = {name: value for name, value in stated.items() if isinstance(value, float)}
    values = {**result.values, **(scores or result.scores)}

    def constant(name: str, value: float) -> Any:
        def test(self: Any) -> float:
            return value

        test.__name__ = name  # it keeps one test for each function name
        test.__doc__ = result.tests[name].description if name in result.tests else ""
        return released.rec_test(name, display_type=released.CHART_TYPE.SCALAR)(test)

    methods = {
        f"test_{number:03}": constant(name, value)
        for number, (name, value) in enumerate(values.items())
        if value is not None
    }
    return type("EvalRS", (released.RecList,), methods)(model_name=result.model, **options)
