"""The gate: floors, ceilings and regressions that a release must keep to."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from xml.etree import ElementTree

import numpy as np

from evalrs.errors import InputError
from evalrs.io.files import StrPath
from evalrs.io.wording import count, listed, number, printable
from evalrs.metrics.new_users import names_by_kind_of_user
from evalrs.metrics.service import SERVICE_TESTS, is_latency
from evalrs.notes import Note
from evalrs.results.comparison import method_notes
from evalrs.results.comparison_text import hurt
from evalrs.results.differences import Difference, Differences, depends_on_size
from evalrs.results.estimates import Estimate
from evalrs.results.gate_rules import Rule, read_rules, suggestion
from evalrs.results.intervals import estimates_of
from evalrs.results.model_runs import ModelRuns, Source, differences_of, model_runs_of, unpicked
from evalrs.results.pairing import require_comparable
from evalrs.results.per_query import EVERY, PerQuery, Slice, is_per_query, narrowed
from evalrs.results.regression import FAIL, INCONCLUSIVE, PASS, judge
from evalrs.results.remarks import warnings_on
from evalrs.results.result import RIPS, SNIPS, Result, is_estimate, name_in, scores_of
from evalrs.results.trainings import Trainings
from evalrs.results.weak_slices import hurt_groups, searchable_test
from evalrs.results.words import key_of, unit_of

Rules = StrPath | Mapping[str, Any]
Subject = tuple[str, Slice | None]  # a test, and perhaps one of its slices

UNDECIDED = "undecided"  # inconclusive, but only matched by a "*"; it is counted, and stops nothing

_DEFAULT_RULES = (Rule(EVERY, max_regression="5%"), Rule(EVERY, EVERY, max_regression="5%"))
_SEVERITY = (PASS, UNDECIDED, INCONCLUSIVE, FAIL)
_LABELS = {PASS: "pass", FAIL: "FAIL", INCONCLUSIVE: "INCONCLUSIVE", UNDECIDED: "undecided"}
_SLACK = 1e-12  # 1 − 0.8 is a hair under 0.2
_NEW = "the result"
_OLD = "the baseline"


@dataclass(frozen=True)
class Check:
    """The outcome of one rule of the gate."""

    name: str
    outcome: str  # one of _SEVERITY
    detail: str
    difference: Difference | None = None  # what a check for a regression rests on

    @property
    def passed(self) -> bool:
        """Whether it lets the release through."""
        return self.outcome in (PASS, UNDECIDED)

    @property
    def is_only_counted(self) -> bool:
        """An undecided check gets a line only if it shows a loss, which may or may not be over the allowance."""
        return self.outcome == UNDECIDED and not (self.difference and self.difference.verdict == "worse")

    def __str__(self) -> str:
        return printable(f"{_LABELS[self.outcome]}  {self.name}: {self.detail}")


class Checks(list[Check]):
    """The outcomes of all the rules. `notes` say what they leave out and who was hurt, and fail nothing."""

    notes: Sequence[str] = ()
    warnings: Sequence[Note] = ()  # what may make the numbers wrong

    @property
    def outcome(self) -> str:
        """PASS, FAIL or INCONCLUSIVE."""
        return max((check.outcome for check in self if not check.passed), key=_SEVERITY.index, default=PASS)

    @property
    def listed(self) -> list[Check]:
        """Return the checks that get a line of their own, the worst last."""
        shown = [check for check in self if not check.is_only_counted]
        return sorted(shown, key=lambda check: _SEVERITY.index(check.outcome))

    @property
    def summary(self) -> str:
        counts = Counter(check.outcome for check in self)
        if counts[PASS] == len(self):
            return f"All {len(self)} checks passed."
        parts = [f"{counts[FAIL]} of {len(self)} checks failed."] if counts[FAIL] else []
        if counts[INCONCLUSIVE]:
            parts.append(f"{counts[INCONCLUSIVE]} of {len(self)} checks are inconclusive.")
        if not parts:
            parts.append(f"{counts[PASS]} of {len(self)} checks passed, and none failed.")
        if counts[UNDECIDED]:
            parts.append(f"{counts[UNDECIDED]} more that a * matches are undecided.")
        return " ".join(parts)


def assert_passes(
    result: Source,
    rules: Rules | None = None,
    *,
    against: Source | None = None,
    paired: bool = True,
    allow_inconclusive: bool = False,
) -> None:
    """Raise AssertionError, with every rule that is broken or inconclusive, unless `result` keeps to `rules`.

    A rule about a test that is absent, failed or was skipped is broken.

    Args:
        result: A `Result`, an `Experiment`, or the path of a saved one. One model of an experiment is
            `(experiment, "MODEL")` or `"FOLDER:MODEL"`, and its value is the mean over its trainings.
        rules: A TOML file, or a dict of the same form.
        against: The baseline for regressions. If no rule has `max_regression`, nothing may lose over 5%.
        paired: False takes a baseline from another test period.
        allow_inconclusive: Pass where the data can neither show nor exclude the loss that a rule forbids.

    Examples:
        >>> result = evalrs.score({1: [5], 2: [6]}, {1: [5], 2: [7]}, "HR@1").to_result()
        >>> evalrs.assert_passes(result, {"rule": [{"test": "HR@1", "min": 0.5}]})
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    checks = check(result, rules, against=against, paired=paired)
    if checks.outcome == FAIL or (checks.outcome == INCONCLUSIVE and not allow_inconclusive):
        broken = [str(check) for check in checks if not check.passed]
        raise AssertionError("\n".join([checks.summary, *checks.warnings, *broken, *checks.notes]))


def check(
    result: Source, rules: Rules | None, *, against: Source | None = None, paired: bool = True
) -> Checks:
    """A baseline with no rule about regressions means that no test, score or slice may lose over 5%."""
    if rules is None and against is None:
        raise InputError(
            "There is nothing to check. Give --rules FILE (rules=), --against BASELINE (against=), or both."
        )
    (new,) = model_runs_of(result)
    record = new.record
    given = (
        [] if rules is None else read_rules(rules, lambda test: is_per_query(record, name_in(record, test)))
    )
    given = [replace(rule, test=name_in(record, rule.test)) for rule in given]
    regressions = [rule for rule in given if rule.max_regression is not None]
    if against is None and (regressions or not paired):
        need = "A rule has max_regression, which" if regressions else "An unpaired check"
        raise InputError(f"{need} needs a baseline. Pass --against BASELINE (against=).")
    for rule in regressions:
        if is_latency(record.tests.get(rule.test)):
            raise InputError(
                f"The rule on {rule.test} has max_regression, but two runs' latencies also differ by load and "
                "network. Bound it with max, in milliseconds."
            )
    bounded = [rule for rule in given if (rule.min, rule.max) != (None, None)]
    checks = Checks(found for rule in bounded for found in _bounds(rule, new.trainings))
    checks.warnings = warnings_on({"The result": new.trainings})
    if against is not None:
        (old,) = model_runs_of(against)
        checks.warnings = warnings_on({"The result": new.trainings, "The baseline": old.trainings})
        require_comparable(old.record, record, "The result and its baseline", paired=paired)
        differences = differences_of({_OLD: old, _NEW: new}, paired=paired)
        found, left_out = _regressions(regressions or _DEFAULT_RULES, new, old, differences, paired)
        checks += found
        only_counted = (check.difference for check in found if check.is_only_counted)
        undecided = [_title(row.test, row.slice, record) for row in only_counted if row]
        notes = _notes(old, new, differences, paired, left_out, undecided)
        checks.notes = [printable(note) for note in notes if note]
    return checks


def _notes(
    old: ModelRuns,
    new: ModelRuns,
    differences: Differences,
    paired: bool,
    left_out: Sequence[str],
    undecided: Sequence[str],
) -> Iterator[str]:
    """Yield the gate's notes on its method, on what it left out and on who was hurt."""
    if paired and (test := searchable_test([*old.trainings, *new.trainings])):
        found = hurt_groups(old.trainings, new.trainings, test)
        yield hurt(found, "The change", differences.of(test, _NEW, _OLD))
        if singles := [
            weak.group for weak in found.groups if PerQuery.of(new.record, test).slices(weak.group)
        ]:
            rule = f'test = "{test}", slice = "{singles[0]}" and max_regression = 0'
            yield f"A group that was hurt fails the gate only under a rule of its own, such as one with {rule}."
    source, *more = method_notes({_OLD: old, _NEW: new}, paired=paired)
    yield f"The intervals are those of evalrs compare. {source}"
    if others := len(unpicked([old, new])):
        yield f"They allow for the pairs with {count(others, 'other model')} of the same experiment too."
    yield from more
    if undecided:
        yield f"Undecided, with a loss neither shown nor excluded: {listed(undecided)}. A rule can require one."
    if left_out:
        yield f"Not checked, as a slice is new or small, or a test depends on the number of lists: {listed(left_out)}."


def _subjects(rule: Rule, test: str, trainings: Sequence[Result]) -> dict[Subject, Estimate] | str:
    """What the rule is about in one test, as the first training has it, or why there is nothing."""
    if reason := next(filter(None, (_why_absent(test, training) for training in trainings)), None):
        return reason
    record = trainings[0]
    whole = estimates_of(record).both[test]
    if rule.slice is None:
        return {(test, None): whole}
    if is_per_query(record, test):
        values = PerQuery.of(record, test)
        named = values.estimates(values.slices(rule.slice))
        others = named or values.estimates(values.slices(f"{rule.slice.partition('=')[0]} = {EVERY}"))
        chosen = {
            mean.slice: Estimate(mean.value, mean.low, mean.high)
            for mean in named
            if mean.users >= rule.min_users
        }
        sizes = {str(mean.slice): mean.users for mean in others}
        otherwise = f'{values.choices}. Write slice = "COLUMN = VALUE" or "COLUMN = *"'
    else:
        chosen = {
            Slice("", part.name): Estimate(part.hit_rate, part.low, part.high)
            for part in whole.slices
            if rule.slice in (EVERY, part.name) and part.users >= rule.min_users
        }
        sizes = {part.name: part.users for part in whole.slices}
        otherwise = "The test has none that are kept by user"
    if not chosen:
        known = ", ".join([f"{name} ({count(users, unit_of(record))})" for name, users in sizes.items()][:30])
        return f"no slice fits the rule. {f'The test has {known}' if known else otherwise}"
    return {(test, part): found for part, found in chosen.items()}


def _why_absent(test: str, result: Result) -> str | None:
    estimates = estimates_of(result).both
    if test in estimates and estimates[test].value is not None:
        return None
    if reason := result.failed.get(test) or result.skipped.get(test):
        return f"the test {'failed' if test in result.failed else 'was skipped'}: {reason}"
    if test in estimates:
        return "the test has no value that is a number"
    return f"the result has no such test.{suggestion(test, estimates)} It has {', '.join(estimates)}"


def _over_trainings(subjects: Sequence[Subject], trainings: Sequence[Result]) -> Iterator[Estimate]:
    """The subjects are of one test: its whole, or some of its slices."""
    whole = Trainings(trainings)
    test = subjects[0][0]
    parts = [part for _, part in subjects if part]
    narrow = zip(*(narrowed(training, test, parts) for training in trainings), strict=True)
    for side in (Trainings(results, resampler=whole.resampler) for results in narrow) if parts else [whole]:
        found = side.tests[test].estimate
        yield replace(
            found, note="; ".join(filter(None, (f"mean of {len(trainings)} trainings", found.note)))
        )


def _title(test: str, part: Slice | str | None, result: Result) -> str:
    return test if part is None else f"{test} [{part}]{' hit rate' if not is_per_query(result, test) else ''}"


def _bounds(rule: Rule, trainings: Sequence[Result]) -> Iterator[Check]:
    """Check a rule's floor and ceiling."""
    limits = [
        f"{sign} {limit:g}" for sign, limit in ((">=", rule.min), ("<=", rule.max)) if limit is not None
    ]
    demand = " and ".join(limits)
    if rule.sure:
        demand = f"surely {demand}"
    if rule.every:
        demand += " in every list"
    subjects = _subjects(rule, rule.test, trainings)
    if isinstance(subjects, str):
        yield Check(f"{_title(rule.test, rule.slice, trainings[0])} {demand}", FAIL, subjects)
        return
    if rule.every:
        for test, part in subjects:
            yield Check(
                f"{_title(test, part, trainings[0])} {demand}", *_in_every_list(rule, part, trainings)
            )
        return
    estimates = _over_trainings(list(subjects), trainings) if len(trainings) > 1 else subjects.values()
    for subject, found in zip(subjects, estimates, strict=True):
        low, high = (found.low, found.high) if rule.sure else (found.value, found.value)
        passed = low is not None and high is not None and _keeps_to(rule, low, high)
        interval = "" if found.low is None else f" (95%: {number(found.low)} to {number(found.high)})"
        note = f"; {found.note}" if found.note else ""
        outcome = PASS if passed else FAIL
        if found.low is None and is_estimate(trainings[0]):  # its value may be far off
            outcome = INCONCLUSIVE
        yield Check(
            f"{_title(*subject, trainings[0])} {demand}",
            outcome,
            f"{number(found.value)}{interval}{note}",
        )


def _in_every_list(rule: Rule, part: Slice | None, trainings: Sequence[Result]) -> tuple[str, str]:
    """Return the outcome of a bound on the worst list of all trainings, and its grounds."""
    if is_estimate(trainings[0]) or not is_per_query(trainings[0], rule.test):
        return FAIL, "the test has no value for each list. Remove every from the rule"
    tests = [PerQuery.of(result, rule.test) for result in trainings]
    means: list[Any] = [mean for test in tests for mean in (test.within(part) if part else test.means)]
    values = np.concatenate([mean.values for mean in means])
    ids = np.concatenate([np.asarray(fold.users) for result in trainings for fold in result.folds])
    lowest = -np.inf if rule.min is None else rule.min
    highest = np.inf if rule.max is None else rule.max
    excess = np.maximum(lowest - values, values - highest)
    worst = int(np.nanargmax(excess))
    n_lists = count(int((~np.isnan(values)).sum()), "list")
    if excess[worst] <= _SLACK:
        return PASS, f"the worst of {n_lists} has {values[worst]:.6g}"
    whose = f"{key_of(trainings[0])} {ids[worst]}"
    return (
        FAIL,
        f"broken by {int((excess > _SLACK).sum()):,} of {n_lists}; the worst, of {whose}, has {values[worst]:.6g}",
    )


def _keeps_to(rule: Rule, low: float, high: float) -> bool:
    return (rule.min is None or low >= rule.min - _SLACK) and (rule.max is None or high <= rule.max + _SLACK)


def _regressions(
    rules: Sequence[Rule], new: ModelRuns, old: ModelRuns, differences: Differences, paired: bool
) -> tuple[list[Check], list[str]]:
    """Return the checks, and what a "*" covers but two test periods cannot be compared in."""
    absent, covered = _covered(rules, new.trainings, old.record)
    subjects = list(dict.fromkeys(subject for _, own in covered for subject in own))
    rows = _rows_of(subjects, differences)
    # Slices come and go with the period, and so do their bins. But no rule may be left with nothing to check.
    unlike = set()
    for test, part in () if paired else subjects:
        row = rows[test, part]
        if depends_on_size(test, old.record, new.record) if part is None else row is None or row.low is None:
            unlike.add((test, part))
    if rules is not _DEFAULT_RULES:
        unlike -= {subject for _, own in covered if set(own) <= unlike for subject in own}

    checks: dict[str, Check] = {}
    n_users = estimates_of(new.record).users
    for rule, own in covered:
        for subject in (subject for subject in own if subject not in unlike):
            outcome, detail = judge(
                rule, rows[subject], unit_of(new.record), n_users, needs_interval=is_estimate(new.record)
            )
            by_star = rule.test == EVERY or rule.takes_every_slice
            if outcome == INCONCLUSIVE and by_star and subject != (differences.headline, None):
                outcome = UNDECIDED
            name = f"{_title(*subject, new.record)} does not regress{_allowance(rule)}"
            if name not in checks or _SEVERITY.index(outcome) > _SEVERITY.index(checks[name].outcome):
                checks[name] = Check(name, outcome, detail, rows[subject])
    left_out = [_title(*subject, new.record) for subject in subjects if subject in unlike]
    return [*absent, *checks.values()], left_out


def _allowance(rule: Rule) -> str:
    if not rule.allowed_loss(1):
        return ""
    given = rule.max_regression
    return f" by over {given.strip()}" if isinstance(given, str) else f" by over {given:g}"


def _covered(
    rules: Sequence[Rule], new: Sequence[Result], old: Result
) -> tuple[list[Check], list[tuple[Rule, list[Subject]]]]:
    """Return a failed check for each test or slice that the result lacks, and what each rule is about."""
    absent = []
    covered = []
    excused = _may_be_absent(old) - {*new[0].tests, *new[0].scores}
    for rule in rules:
        tests = (
            [rule.test]
            if rule.test != EVERY
            else [test for test in _every_test(rule, old) if test not in excused]
        )
        own: list[Subject] = []
        for test in tests:
            subjects = _subjects(rule, test, new)
            if isinstance(subjects, str):
                absent.append(Check(f"{_title(test, rule.slice, new[0])} does not regress", FAIL, subjects))
            else:
                own += subjects
        if not tests and rules is not _DEFAULT_RULES:
            absent.append(
                Check("every slice does not regress", FAIL, "no slice of the baseline fits the rule")
            )
        covered.append((rule, own))
    return absent, covered


def _rows_of(subjects: Sequence[Subject], differences: Differences) -> dict[Subject, Difference | None]:
    by_column: dict[str, list[Slice]] = {}
    for test, part in subjects:
        if part and part.by:
            by_column.setdefault(test, []).append(part)
    in_slices = differences.in_slices([_NEW], _OLD, by_column) if any(part for _, part in subjects) else []
    by_name = {(row.test, row.slice): row for row in in_slices}
    return {
        (test, part): differences.of(test, _NEW, _OLD) if part is None else by_name.get((test, str(part)))
        for test, part in subjects
    }


def _may_be_absent(baseline: Result) -> set[str]:
    """Return the baseline's tests that nobody asked for, so that a result has not dropped one by lacking it."""
    every_score = {score.name for score in scores_of(baseline)}
    shown_scores = {score.name for score in scores_of(baseline, only_shown=True)}
    by_kind_of_user = set(names_by_kind_of_user(baseline.tests))
    only_of_lists = {RIPS} if is_estimate(baseline) else set()
    of_a_service = set(SERVICE_TESTS) - set(baseline.suite.added)
    return (
        of_a_service
        | set(baseline.suite.hidden)
        | (every_score - shown_scores)
        | by_kind_of_user
        | only_of_lists
    )


def _every_test(rule: Rule, baseline: Result) -> list[str]:
    """Return the baseline's tests that can regress, so that one which the result has dropped is noticed."""
    estimates = estimates_of(baseline).tests
    if rule.slice is not None and is_estimate(baseline):
        return [SNIPS] if baseline.folds[0].user_attributes else []
    if rule.slice is not None:
        return [
            name
            for name, estimate in estimates.items()
            if any(part.users >= rule.min_users for part in estimate.slices)
        ]
    tests = [
        name
        for name, estimate in estimates.items()
        if estimate.value is not None
        and baseline.tests[name].higher_is_better is not None
        and not is_latency(baseline.tests[name])
    ]
    return [*tests, *(score.name for score in scores_of(baseline) if score.in_every_gate)]


def junit_xml(
    checks: Sequence[Check],
    notes: Sequence[str] = (),
    *,
    kind: str = "failure",
    allow_inconclusive: bool = False,
) -> bytes:
    """Return the checks as JUnit XML. With `kind` "error", what did not pass is shown as a fault of the set-up and not
    of the model.
    """
    tags = {PASS: "system-out", UNDECIDED: "skipped", FAIL: kind}
    tags[INCONCLUSIVE] = "skipped" if allow_inconclusive else kind
    used = Counter(tags[check.outcome] for check in checks)
    counts = {"tests": str(len(checks)), "failures": str(used["failure"]), "errors": str(used["error"])}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(
        root, "testsuite", {"name": "evalrs", **counts, "skipped": str(used["skipped"])}
    )
    for check in checks:
        case = ElementTree.SubElement(suite, "testcase", classname="evalrs.check", name=printable(check.name))
        detail = printable(check.detail)  # XML cannot hold control characters
        if check.outcome in (INCONCLUSIVE, UNDECIDED):
            detail = f"{check.outcome}: {detail}"
        attributes = {} if check.outcome == PASS else {"message": detail}
        ElementTree.SubElement(case, tags[check.outcome], attributes).text = detail
    if notes:
        ElementTree.SubElement(suite, "system-out").text = "\n".join(notes)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True) + b"\n"
