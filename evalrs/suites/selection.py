"""From what a user lists as `tests` to the tests that run."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from evalrs.errors import InputError
from evalrs.metrics.measures import Fixed, Measure
from evalrs.suites.challenge import CHALLENGE_TESTS
from evalrs.suites.evidence import Evidence
from evalrs.suites.reclist import instance_for, marked_methods
from evalrs.suites.rectest import RecTest
from evalrs.suites.view import FoldView, as_measure, plain

RESERVED_NAMES = frozenset(test.name for test in CHALLENGE_TESTS)


def select_tests(wanted: Any) -> list[RecTest]:
    """The challenge's tests, then `wanted`: names, `rec_test` functions and `RecList` classes.

    The nine are always ours: a user's test that takes one of their names runs as "NAME (custom)".
    """
    tests = {test.name: test for test in CHALLENGE_TESTS}
    entries = (
        wanted if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted] if wanted else []
    )
    for entry in dict.fromkeys(entries):
        for test in _tests_of(entry):
            name = f"{test.name} (custom)" if test.name in RESERVED_NAMES else test.name
            if name in tests:
                name = f"{name} ({test.method})"
            if name in tests:
                raise InputError(
                    f"Several tests are named {test.name!r}. Rename one: @rec_test('OTHER_NAME')."
                )
            tests[name] = replace(test, name=name)
    return list(tests.values())


def _tests_of(entry: Any) -> list[RecTest]:
    if isinstance(entry, RecTest):
        return [entry]
    if isinstance(entry, str):
        if entry in RESERVED_NAMES:
            return []
        from evalrs.suites.catalogue import find_test

        return [find_test(entry)]
    if isinstance(entry, type):
        return [
            _marked(method, name, partial(_run_method, entry, name))
            for name, method in marked_methods(entry).items()
            if not getattr(method, "is_challenge_test", False)
        ]
    if getattr(entry, "is_test", False):
        return [_marked(entry, entry.__name__, partial(run_function, entry))]
    raise InputError(
        f"tests holds {entry!r}. Give names such as 'nDCG@10', functions marked with @evalrs.rec_test, "
        "or RecList classes."
    )


def _marked(function: Any, method: str, run: Any) -> RecTest:
    direction = getattr(function, "higher_is_better", True)
    return RecTest(str(function.test_type), run, getattr(function, "test_desc", "") or "", direction, method)


def run_function(function: Any, evidence: Evidence) -> Measure:
    return as_measure(function(FoldView(evidence)), evidence.truth.users)


def _run_method(suite: type, name: str, evidence: Evidence) -> Measure:
    answer = getattr(instance_for(suite, evidence), name)()
    if isinstance(answer, list) and any(isinstance(entry, str | list | tuple | dict) for entry in answer):
        return Fixed(plain(answer))  # in 2022 any JSON would do
    return as_measure(answer, evidence.truth.users)
