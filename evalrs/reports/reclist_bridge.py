"""A result as a `RecList` of the released `reclist`, for its loggers and its metadata stores."""

from typing import Any

from evalrs.extras import require
from evalrs.results.record import Record


def as_reclist(record: Record, **options: Any) -> Any:
    """Calling what this returns logs each test's value and the scores. `options` are those of its `RecList`."""
    released = require("reclist.reclist", extra="reclist")
    values = {**record.values, "phase_one_score": record.phase_one_score, "SCORE": record.phase_two_score}

    def constant(name: str, value: float) -> Any:
        def test(self: Any) -> float:
            return value

        test.__name__ = name  # it keeps one test for each function name
        test.__doc__ = record.tests[name].description if name in record.tests else ""
        return released.rec_test(name, display_type=released.CHART_TYPE.SCALAR)(test)

    methods = {
        f"test_{number:03}": constant(name, value)
        for number, (name, value) in enumerate(values.items())
        if value is not None
    }
    return type("EvalRS", (released.RecList,), methods)(model_name=record.model, **options)
