"""Running tests so that one's failure costs no other."""

import traceback
from collections.abc import Iterable
from pathlib import Path

from evalrs.errors import EvalRSError, MissingInput
from evalrs.metrics.measures import Measure
from evalrs.suites.evidence import Evidence
from evalrs.suites.rectest import RecTest
from evalrs.suites.selection import RESERVED_NAMES

_PACKAGE = Path(__file__).parents[1]


def run_tests(
    tests: Iterable[RecTest], evidence: Evidence
) -> tuple[dict[str, Measure], dict[str, str], dict[str, str]]:
    """The measures, the errors of the tests that failed, and the reasons of those that were skipped."""
    measures, failed, skipped = {}, {}, {}
    for test in tests:
        try:
            measures[test.name] = test.run(evidence)
        except MissingInput as reason:
            skipped[test.name] = str(reason)
        except (Exception, SystemExit) as error:
            if test.name in RESERVED_NAMES:
                raise  # a score that quietly lacks one of the nine would be wrong
            failed[test.name] = _one_line(error)
    return measures, failed, skipped


def _one_line(error: BaseException) -> str:
    """The error and the user's line that led to it, without this machine's folders, since results are shared."""
    text = str(error) if isinstance(error, EvalRSError) else f"{type(error).__name__}: {error}"
    frames = traceback.extract_tb(error.__traceback__)
    theirs = next((frame for frame in frames if _PACKAGE not in Path(frame.filename).parents), None)
    return f"{text} ({Path(theirs.filename).name}, line {theirs.lineno})" if theirs else text
