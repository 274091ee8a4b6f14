"""`evaluation.EvalRSRunner` under `evalrs run`: it also runs the tests that an entry added to its copy of the kit."""

from importlib import import_module
from typing import Any

from evalrs.challenge.nine import CHALLENGE_TESTS
from evalrs.compat import challenge_list, runner
from evalrs.compat.dataset import ChallengeDataset
from evalrs.compat.runner import PhaseOne
from evalrs.metrics.reclist import marked_methods
from evalrs.metrics.rectest import RecTest, RecTestInfo

__all__ = ["ChallengeDataset", "EvalRSRunner", "PhaseOne"]


class EvalRSRunner(runner.EvalRSRunner):
    """The 2022 runner, which takes its custom tests from the entry's own copy of the kit."""

    def _custom_tests(self, given: type | None) -> list[Any]:
        own = _own_suite()
        inherited = given and isinstance(own, type) and issubclass(given, own)
        return [suite for suite in (None if inherited else own, given) if suite]


def _own_suite() -> Any:
    """The repository's `EvalRSRecList`, less its copies of the challenge's tests."""
    try:
        suite = import_module("evaluation.EvalRSRecList").EvalRSRecList
    except Exception as error:
        failure = error

        def fail(context: Any) -> Any:
            raise failure

        return RecTest("evaluation/EvalRSRecList.py", fail, RecTestInfo())
    if suite is challenge_list.EvalRSRecList:
        return None
    # By both names: a new test may still wear the decorator of the one that it was copied from.
    copies = {(test.info.method, test.name) for test in CHALLENGE_TESTS}
    for name, method in marked_methods(suite).items():
        method.is_built_in = (name, method.test_type) in copies
    return suite
