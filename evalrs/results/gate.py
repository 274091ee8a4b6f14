"""The gate: floors, ceilings and regressions that a release must keep to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from xml.etree import ElementTree

from evalrs.errors import InputError
from evalrs.io.files import StrPath
from evalrs.io.wording import count, listed, number, printable
from evalrs.metrics.new_users import is_by_kind_of_user
from evalrs.notes import Note
from evalrs.results.comparison import method_notes
from evalrs.results.comparison_text import hurt
from evalrs.results.contenders import Contender, Source, contenders
from evalrs.results.differences import Difference, depends_on_size, differences, higher_is_better
from evalrs.results.gate_rules import Rule, read_rules, suggestion
from evalrs.results.intervals import estimates_of
from evalrs.results.pairing import require_comparable
from evalrs.results.per_query import EVERY, PerQuery, Slice, is_per_query, narrowed
from evalrs.results.remarks import warnings_on
from evalrs.results.result import Result, name_in, scores_of
from evalrs.results.scores import Estimate
from evalrs.results.trainings import Trainings
from evalrs.results.weak_slices import hurt_groups, searchable_test
from evalrs.results.words import unit_of

Rules = StrPath | Mapping[str, Any]
Subject = tuple[str, Slice | None]  # a test, and perhaps one of its slices

_NO_REGRESSION = (Rule(EVERY, max_regression=0), Rule(EVERY, EVERY, max_regression=0))


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    detail: str

    def __str__(self) -> str:
        return printable(f"{'pass' if self.passed else 'FAIL'}  {self.name}: {self.detail}")


class Checks(list[Check]):
    """With `notes` on what they leave out and on who was hurt, which fail nothing."""

    notes: Sequence[str] = ()
    warnings: Sequence[Note] = ()  # what may make the numbers wrong


def assert_passes(
    result: Source, rules: Rules, *, against: Source | None = None, paired: bool = True
) -> None:
    """Raise AssertionError, with every broken rule, unless `result` keeps to `rules`.

    A rule about a test that is absent, failed or was skipped is broken.

    Args:
        result: A `Result`, an `Experiment`, or the path of a saved one. One model of an experiment is
            `(experiment, "MODEL")` or `"FOLDER:MODEL"`, and its value is the mean over its trainings.
        rules: A TOML file, or a dict of the same form.
        against: The baseline for regressions. If no rule has `max_regression`, nothing may regress.
        paired: False takes a baseline from another test period.

    Examples:
        >>> result = evalrs.score({1: [5], 2: [6]}, {1: [5], 2: [7]}, "HR@1").to_result()
        >>> evalrs.assert_passes(result, {"rule": [{"test": "HR@1", "min": 0.5}]})
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    checks = check(result, rules, against=against, paired=paired)
    if broken := [str(it) for it in checks if not it.passed]:
        raise AssertionError("\n".join([summary(checks), *checks.warnings, *broken, *checks.notes]))


def check(result: Source, rules: Rules, *, against: Source | None = None, paired: bool = True) -> Checks:
    """A baseline with no rule about regressions means that no test, score or slice may regress."""
    (new,) = contenders(result)
    record = new.record
    given = read_rules(rules, lambda test: is_per_query(record, name_in(record, test)))
    given = [replace(rule, test=name_in(record, rule.test)) for rule in given]
    regressions = [rule for rule in given if rule.max_regression is not None]
    if against is None and (regressions or not paired):
        need = "A rule has max_regression, which" if regressions else "An unpaired check"
        raise InputError(f"{need} needs a baseline. Pass --against BASELINE (against=).")
    bounded = [rule for rule in given if (rule.min, rule.max) != (None, None)]
    checks = Checks(it for rule in bounded for it in _bounds(rule, new.trainings))
    checks.warnings = warnings_on({"The result": new.trainings})
    if against is not None:
        (old,) = contenders(against)
        checks.warnings = warnings_on({"The result": new.trainings, "The baseline": old.trainings})
        require_comparable(old.record, record, "The result and its baseline", paired=paired)
        found, left_out = _regressions(regressions or _NO_REGRESSION, new.trainings, old.trainings, paired)
        checks += found
        checks.notes = [printable(note) for note in _notes(old, new, paired, left_out) if note]
    return checks


def _notes(old: Contender, new: Contender, paired: bool, left_out: Sequence[str]) -> Iterator[str]:
    if paired and (test := searchable_test([*old.trainings, *new.trainings])):
        found = hurt_groups(old.trainings, new.trainings, test)
        yield hurt(found, "The change")
        if singles := [it.group for it in found.groups if PerQuery.of(new.record, test).slices(it.group)]:
            rule = f'test = "{test}", slice = "{singles[0]}", max_regression = 0'
            yield f"That search fails nothing. A rule for it: {rule}."
    source, *more = method_notes({"the baseline": old, "the result": new}, paired=paired)
    yield from more
    yield f"The intervals of the regressions hold together. {source}"
    if left_out:
        yield f"Not checked, as a slice is new or small, or a test depends on the number of lists: {listed(left_out)}."


def summary(checks: list[Check]) -> str:
    broken = sum(not it.passed for it in checks)
    return f"{broken} of {len(checks)} checks failed." if broken else f"All {len(checks)} checks passed."


def _subjects(rule: Rule, test: str, trainings: Sequence[Result]) -> dict[Subject, Estimate] | str:
    """What the rule is about in one test, as the first training has it, or why there is nothing."""
    if reason := next(filter(None, (_why_absent(test, it) for it in trainings)), None):
        return reason
    record = trainings[0]
    whole = estimates_of(record).both[test]
    if rule.slice is None:
        return {(test, None): whole}
    if is_per_query(record, test):
        values = PerQuery.of(record, test)
        named = values.estimates(values.slices(rule.slice))
        others = named or values.estimates(values.slices(f"{rule.slice.partition('=')[0]} = {EVERY}"))
        chosen = {it.slice: Estimate(it.value, it.low, it.high) for it in named if it.users >= rule.min_users}
        sizes = {str(it.slice): it.users for it in others}
        otherwise = f'{values.choices}. Write slice = "COLUMN = VALUE" or "COLUMN = *"'
    else:
        chosen = {
            Slice("", it.name): Estimate(it.hit_rate, it.low, it.high)
            for it in whole.slices
            if rule.slice in (EVERY, it.name) and it.users >= rule.min_users
        }
        sizes, otherwise = (
            {it.name: it.users for it in whole.slices},
            "The test has none that are kept by user",
        )
    if not chosen:
        known = ", ".join([f"{name} ({count(users, unit_of(record))})" for name, users in sizes.items()][:30])
        return f"no slice fits the rule. {f'The test has {known}' if known else otherwise}"
    return {(test, part): found for part, found in chosen.items()}


def _why_absent(test: str, record: Result) -> str | None:
    estimates = estimates_of(record).both
    if test in estimates and estimates[test].value is not None:
        return None
    if reason := record.failed.get(test) or record.skipped.get(test):
        return f"the test {'failed' if test in record.failed else 'was skipped'}: {reason}"
    if test in estimates:
        return "the test has no value that is a number"
    return f"the result has no such test.{suggestion(test, estimates)} It has {', '.join(estimates)}"


def _over_trainings(subjects: Sequence[Subject], trainings: Sequence[Result]) -> Iterator[Estimate]:
    """The subjects are of one test: its whole, or some of its slices."""
    whole, test, parts = Trainings(trainings), subjects[0][0], [part for _, part in subjects if part]
    narrow = zip(*(narrowed(it, test, parts) for it in trainings), strict=True)
    for side in (Trainings(it, resampler=whole.resampler) for it in narrow) if parts else [whole]:
        found = side.tests[test].estimate
        yield replace(
            found, note="; ".join(filter(None, (f"mean of {len(trainings)} trainings", found.note)))
        )


def _title(test: str, part: Slice | str | None, record: Result) -> str:
    return test if part is None else f"{test} [{part}]{' hit rate' * (not is_per_query(record, test))}"


def _bounds(rule: Rule, trainings: Sequence[Result]) -> Iterator[Check]:
    limits = [
        f"{sign} {limit:g}" for sign, limit in ((">=", rule.min), ("<=", rule.max)) if limit is not None
    ]
    demand = f"{'surely ' * rule.sure}{' and '.join(limits)}"
    subjects = _subjects(rule, rule.test, trainings)
    if isinstance(subjects, str):
        yield Check(f"{_title(rule.test, rule.slice, trainings[0])} {demand}", False, subjects)
        return
    estimates = _over_trainings(list(subjects), trainings) if len(trainings) > 1 else subjects.values()
    for subject, found in zip(subjects, estimates, strict=True):
        low, high = (found.low, found.high) if rule.sure else (found.value, found.value)
        passed = low is not None and high is not None and _keeps_to(rule, low, high)
        interval = "" if found.low is None else f" (95%: {number(found.low)} to {number(found.high)})"
        note = f"; {found.note}" if found.note else ""
        yield Check(
            f"{_title(*subject, trainings[0])} {demand}", passed, f"{number(found.value)}{interval}{note}"
        )


def _keeps_to(rule: Rule, low: float, high: float) -> bool:
    slack = 1e-12  # 1 − 0.8 is a hair under 0.2
    return (rule.min is None or low >= rule.min - slack) and (rule.max is None or high <= rule.max + slack)


def _regressions(
    rules: Sequence[Rule], new: Sequence[Result], old: Sequence[Result], paired: bool
) -> tuple[list[Check], list[str]]:
    """The checks, and what a "*" covers but two test periods cannot be compared in."""
    checks = []
    allowed: dict[Subject, float] = {}
    covered: list[set[Subject]] = []  # by each rule
    excused = _may_be_absent(old[0]) - {*new[0].tests, *new[0].scores}
    for rule in rules:
        covered.append(set())
        tests = (
            [rule.test]
            if rule.test != EVERY
            else [test for test in _every_test(rule, old[0]) if test not in excused]
        )
        for test in tests:
            subjects = _subjects(rule, test, new)
            if isinstance(subjects, str):
                checks.append(Check(f"{_title(test, rule.slice, new[0])} does not regress", False, subjects))
                continue
            for subject in subjects:
                allowed[subject] = min(rule.max_regression or 0.0, allowed.get(subject, float("inf")))
            covered[-1].update(subjects)
        if not tests and rules is not _NO_REGRESSION:
            checks.append(
                Check("every slice does not regress", False, "no slice of the baseline fits the rule")
            )
    keys = {(test, None if part is None else str(part)): (test, part) for test, part in allowed}
    slices: dict[str, list[Slice]] = {}
    for test, part in allowed:
        slices.setdefault(test, []).extend([part] if part and part.by else [])
    rows = differences(
        old, {"": new}, lambda *key: "gated" if key in keys else None, paired=paired, slices=slices
    )
    by_subject = {keys[row.test, row.slice]: row for row in rows}
    # Slices come and go with the period, and so do their bins. But no rule may be left with nothing to check.
    with_interval = {subject for subject, row in by_subject.items() if row.low is not None}
    unlike = {
        (test, part)
        for test, part in (() if paired else allowed)
        if (depends_on_size(test, old[0], new[0]) if part is None else (test, part) not in with_interval)
    }
    if rules is not _NO_REGRESSION:
        unlike -= {subject for subjects in covered if subjects <= unlike for subject in subjects}
    for key, subject in keys.items():
        if subject not in unlike:
            allowance, higher = allowed[subject], higher_is_better(old[0], *key)
            name = (
                f"{_title(*subject, new[0])} does not regress{f' by over {allowance:g}' if allowance else ''}"
            )
            checks.append(Check(name, *_judged(by_subject.get(subject), allowance, higher)))
    return checks, [_title(*subject, new[0]) for subject in allowed if subject in unlike]


def _may_be_absent(baseline: Result) -> set[str]:
    """Return the baseline's tests that nobody asked for, so that a result has not dropped one by lacking it."""
    every_score = {score.name for score in scores_of(baseline)}
    shown_scores = {score.name for score in scores_of(baseline, only_shown=True)}
    by_kind_of_user = {name for name, test in baseline.tests.items() if is_by_kind_of_user(test)}
    return set(baseline.suite.hidden) | (every_score - shown_scores) | by_kind_of_user


def _every_test(rule: Rule, baseline: Result) -> list[str]:
    """Those that can regress in the baseline, so that one which the result has dropped is noticed."""
    estimates = estimates_of(baseline).tests
    if rule.slice is not None:
        return [
            name for name, it in estimates.items() if any(part.users >= rule.min_users for part in it.slices)
        ]
    tests = [
        name
        for name, it in estimates.items()
        if it.value is not None and baseline.tests[name].higher_is_better is not None
    ]
    return [*tests, *(score.name for score in scores_of(baseline) if score.in_every_gate)]


def _judged(row: Difference | None, allowance: float, higher: bool | None) -> tuple[bool, str]:
    if row is None or row.difference is None:
        return False, "the baseline has no such value. Evaluate it with the same tests"
    change = f"{number(row.baseline)} to {number(row.value)}, {number(row.difference, signed=True)}"
    if row.low is None or row.high is None:
        low = high = row.difference
        detail = f"{change} (no interval, so the values alone decide)"
    else:
        low, high = row.low, row.high
        detail = f"{change} (95%: {number(low, signed=True)} to {number(high, signed=True)}, p = {row.p_adjusted:.3f})"
    # Where neither way is better, a change either way is a regression.
    fell, rose = high < -allowance - 1e-12, low > allowance + 1e-12
    return not ((fell and higher is not False) or (rose and higher is not True)), detail


def junit_xml(checks: Sequence[Check], notes: Sequence[str] = (), *, kind: str = "failure") -> bytes:
    """With `kind` "error", what did not pass is shown as a fault of the set-up and not of the model."""
    broken = sum(not check.passed for check in checks)
    counts = {"tests": str(len(checks)), "failures": "0", "errors": "0", f"{kind}s": str(broken)}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", {"name": "evalrs", **counts, "skipped": "0"})
    for check in checks:
        case = ElementTree.SubElement(suite, "testcase", classname="evalrs.check", name=printable(check.name))
        detail = printable(check.detail)  # XML cannot hold control characters
        if check.passed:
            ElementTree.SubElement(case, "system-out").text = detail
        else:
            ElementTree.SubElement(case, kind, message=detail).text = detail
    if notes:
        ElementTree.SubElement(suite, "system-out").text = "\n".join(notes)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True) + b"\n"
