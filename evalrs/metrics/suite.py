"""A suite, and from what a user lists as `suite` and `tests` to the tests that run."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.io.files import plain
from evalrs.metrics.accuracy import DEFAULT_K
from evalrs.metrics.catalogue import find_test, look_up
from evalrs.metrics.measures import Fixed, Measure
from evalrs.metrics.metric_context import MetricContext
from evalrs.metrics.new_users import by_kind_of_user
from evalrs.metrics.reclist import instance_for, marked_methods
from evalrs.metrics.rectest import STATS, RecTest, RecTestInfo
from evalrs.metrics.view import FoldView, as_measure
from evalrs.splits.split import Split

BUILT_IN_SUITES = ("ranking", "challenge", "session", "basket", "similar", "impressions")
_RANKER_DEPTH = 3


@dataclass(frozen=True)
class Suite:
    """What a run measures: its tests, its headline and its scores.

    Args:
        tests: Names such as "nDCG@10", `rec_test` functions, `slice_test`s and `RecList` classes.
        headline: The test that a run is summed up by. By default, the first.
        scores: For each name, a function from the tests' values, by name, to one number; higher is better. It is
            also called on each resample of the users, so a score has an interval and can be compared. A score
            whose test failed or was skipped has no value.
        name: What results call it. The built-in suites' names are taken.

    Examples:
        >>> reach = evalrs.Suite(
        ...     ["HR@10", "Coverage@10"],
        ...     scores={"reach": lambda values: (values["HR@10"] * values["Coverage@10"]) ** 0.5},
        ... )
        >>> result = evalrs.evaluate(evalrs.models.Popular(), data, suite=reach, verbose=False)
        >>> list(result.values), list(result.scores)
        (['HR@10', 'Coverage@10'], ['reach'])
    """

    tests: Sequence[Any]
    headline: str = ""
    scores: Mapping[str, Callable[[Mapping[str, float]], float]] = field(default_factory=dict, hash=False)
    name: str = "custom"

    def __post_init__(self) -> None:
        object.__setattr__(self, "tests", tuple(entries_of(self.tests)))
        if not self.tests:
            raise InputError('A suite needs tests. Give a list, such as ["nDCG@10", "Coverage@10"].')
        if not isinstance(self.name, str) or not isinstance(self.headline, str):
            raise InputError('Give the name and the headline of a suite as text, as in headline="nDCG@10".')
        if not isinstance(self.scores, Mapping) or not all(
            isinstance(name, str) and callable(formula) for name, formula in self.scores.items()
        ):
            raise InputError(
                'Give scores as functions by name: {"half": lambda values: values["HR@10"] / 2}.'
            )

    @staticmethod
    def named(name: str) -> "Suite":
        """A built-in suite, to build on: `Suite([*Suite.named("ranking").tests, "ILD@10"])`."""
        if (key := name.strip().lower()) not in BUILT_IN_SUITES:
            raise InputError(
                f"There is no suite named {name!r}. Give {', '.join(BUILT_IN_SUITES)} or an evalrs.Suite."
            )
        if key == "challenge":  # a client of the core, which the core knows only here
            from evalrs.challenge.suite import CHALLENGE

            return CHALLENGE
        from evalrs.metrics.built_in_suites import SUITES

        return SUITES[key]


@dataclass(frozen=True)
class ByData:
    """Tests of a suite that depend on which columns the data has."""

    tests: Callable[[Dataset], list[RecTest]]


@dataclass(frozen=True)
class WherePossible:
    """Tests of a suite that a run leaves out if they lack their input or have nothing to measure."""

    tests: tuple[Any, ...]


@dataclass(frozen=True)
class SuiteInfo:
    """What a result keeps of its suite."""

    name: str
    headline: str
    depth: int = DEFAULT_K  # a list with fewer recommendations is short
    added: tuple[str, ...] = ()  # the tests that were asked for beside it
    # Only files of 0.1.0 set these: a suite that is stored in them and not shown, and its tests.
    also: str = ""
    hidden: tuple[str, ...] = ()


def select(
    suite: Any, wanted: Any, data: Dataset, split: Split | None = None
) -> tuple[Suite, SuiteInfo, list[RecTest]]:
    """Return the suite that `suite` names, what a result keeps of it, and all the tests that run."""
    if suite is None:
        suite = (split and split._suite) or data.suite or "ranking"
    if isinstance(suite, str):
        suite = Suite.named(suite)
    if not isinstance(suite, Suite):
        raise InputError(f"suite is {suite!r}. Give {', '.join(BUILT_IN_SUITES)} or an evalrs.Suite.")
    if suite.name in BUILT_IN_SUITES and suite != Suite.named(suite.name):
        raise InputError(f"The name {suite.name!r} is that of a built-in suite. Give yours another.")
    own = tests_of(suite.tests, data)
    added = tests_of(wanted, data, beside=own)
    tests = own | added
    headline = look_up(
        suite.headline or next(iter(own), ""), {name: test.info.key for name, test in own.items()}
    )
    if headline is None:
        raise InputError(f"The headline {suite.headline!r} is not among the suite's tests: {', '.join(own)}.")
    if both := [name for name in suite.scores if name in tests]:
        raise InputError(f"{both[0]!r} names both a test and a score. Rename the score.")
    for test in by_kind_of_user(own[headline]):
        tests.setdefault(test.name, test)
    deepest = max(test.info.k or 0 for test in tests.values())
    depth = min(deepest or DEFAULT_K, DEFAULT_K)
    if own[headline].info.key == "AUC":  # deeper down, any ranker that lists all its candidates has a hit
        depth = _RANKER_DEPTH
    return suite, SuiteInfo(suite.name, headline, depth, tuple(added)), list(tests.values())


def tests_of(
    wanted: Any, data: Dataset | None, *, beside: Mapping[str, RecTest] | None = None
) -> dict[str, RecTest]:
    """The tests that `wanted` lists, by name. A user's test with a name from `beside` becomes "NAME (custom)"."""
    tests: dict[str, RecTest] = {}
    for entry in dict.fromkeys(entries_of(wanted)):
        for test in _resolved(entry, data):
            name = test.name
            theirs = (beside or {}).get(test.name)
            if (theirs and theirs.info.key != test.info.key) or (name == STATS and not test.info.key):
                name += " (custom)"
            if name in tests and not (test.info.key and test.info.key == tests[name].info.key):
                name = f"{name} ({test.info.method})"
                if name in tests:
                    raise InputError(
                        f"Several tests are named {test.name!r}. Rename one: @rec_test('OTHER_NAME')."
                    )
            tests[name] = replace(test, name=name)
    return tests


def entries_of(wanted: Any) -> list[Any]:
    if isinstance(wanted, Iterable) and not isinstance(wanted, str):
        return list(wanted)
    return [wanted] if wanted else []


def function_test(function: Any, name: str, run: Callable[[MetricContext], Measure] | None = None) -> RecTest:
    """Make a test from a function, or with `run` a method, that `rec_test` may have marked."""
    info = RecTestInfo(
        getattr(function, "test_desc", "") or "", getattr(function, "higher_is_better", True), name
    )
    return RecTest(str(getattr(function, "test_type", name)), run or partial(_run_function, function), info)


def _resolved(entry: Any, data: Dataset | None) -> Collection[RecTest]:
    """Return the tests that one entry of a suite stands for on this data."""
    if isinstance(entry, RecTest | str):
        return [find_test(entry) if isinstance(entry, str) else entry]
    if isinstance(entry, ByData):
        return [] if data is None else entry.tests(data)
    if isinstance(entry, WherePossible):
        tests = tests_of(entry.tests, data).values()
        return [replace(test, info=replace(test.info, optional=True)) for test in tests]
    if isinstance(entry, type):
        return [
            function_test(method, name, partial(_run_method, entry, name))
            for name, method in marked_methods(entry).items()
            if not getattr(method, "is_built_in", False)
        ]
    if getattr(entry, "is_test", False):
        return [function_test(entry, entry.__name__)]
    raise InputError(
        f"tests holds {entry!r}. Give names such as 'nDCG@10', functions marked with @evalrs.rec_test, "
        "or RecList classes."
    )


def _run_function(function: Any, context: MetricContext) -> Measure:
    return as_measure(function(FoldView(context)), context)


def _run_method(suite: type, name: str, context: MetricContext) -> Measure:
    answer = getattr(instance_for(suite, context), name)()
    if isinstance(answer, list) and any(isinstance(entry, str | list | tuple | dict) for entry in answer):
        return Fixed(plain(answer))  # in 2022 any JSON would do
    return as_measure(answer, context)
