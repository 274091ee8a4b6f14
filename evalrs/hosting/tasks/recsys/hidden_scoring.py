"""Scoring an entry with the board's suite, on the public and the private part of a hidden split."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from evalrs.challenge.scores import LEADERBOARD_TESTS
from evalrs.hosting.tasks.base import Scored
from evalrs.hosting.tasks.recsys.about import BoardSuite, SuiteColumn, read_about
from evalrs.hosting.tasks.recsys.hidden_split import HiddenSplit, open_split, organizers_fault
from evalrs.hosting.tasks.recsys.hidden_suite import NEED_PROBABILITIES, LoadedSuite, load_suite
from evalrs.hosting.tasks.recsys.parts import context_on, read_entry
from evalrs.hosting.tasks.recsys.rules import RULES, SCORE, Options
from evalrs.hosting.tasks.recsys.summary import scored_from, slice_rows
from evalrs.lists.faults import describe_faults
from evalrs.lists.ranked import Lists
from evalrs.metrics.catalogue import find_test
from evalrs.metrics.measures import Measure
from evalrs.metrics.metric_context import MetricContext
from evalrs.metrics.rectest import run_tests
from evalrs.results.estimates import Estimates, Resampled
from evalrs.results.intervals import estimate
from evalrs.splits.split import Fold

_NO_VALUE = "There was nothing to measure it on."
_NO_PROBABILITIES = "It needs a score from 0 to 1 for every candidate."
_QUARTERS = {"Q1": "lowest quarter", "Q2": "second quarter", "Q3": "third quarter", "Q4": "highest quarter"}
_LENGTHS = {"<2": "under 2 items", "[2, 4)": "2–3 items", "[4, 8)": "4–7 items", ">=8": "8+ items"}
# For the slicings of the built-in suites, what they slice by and the titles of their slices.
_SLICINGS = {
    "length:2/4/8": ("items shown", _LENGTHS),
    "activity:q4": ("the user's train rows", _QUARTERS),
    "query_popularity:q4": ("popularity of the last item shown", _QUARTERS),
    "popularity:q4": ("popularity of the target", _QUARTERS),
}


def score_entry(reference: Path, submission: Path, options: Options) -> Scored:
    """Return an entry's scores on the public part, with those on the private part inside."""
    split = open_split(reference)
    with organizers_fault(reference):
        stored = read_about(reference).suite
        loaded = load_suite(stored, split.fold.dataset, reference)
    lists = read_entry(submission, split, stored.depth)
    unusable = _lacking_probabilities(loaded, split, lists)
    loaded = replace(loaded, tests=[test for test in loaded.tests if test.name not in unusable])

    marks = ["synthetic data"] if split.fold.dataset.synthetic else []

    def score(part: Fold) -> Scored:
        scored = _score_part(context_on(part, split, lists), stored, loaded, options, unusable)
        return replace(scored, marks=marks)

    public = score(split.public)
    private = score(split.private)
    return replace(public, notes=[*_notes_on(lists, split), *public.notes], private=private)


def _lacking_probabilities(loaded: LoadedSuite, split: HiddenSplit, lists: Lists) -> dict[str, str]:
    """Return a reason for each test that needs probabilities which the entry lacks.

    Both parts are checked together, or the answer would tell a team which part a query is in.
    """
    tests = [test for test in loaded.tests if test.info.key in NEED_PROBABILITIES]
    if not tests:
        return {}
    _, failed, skipped = run_tests(tests, context_on(split.fold, split, lists))
    return dict.fromkeys([*failed, *skipped], _NO_PROBABILITIES)


def _notes_on(lists: Lists, split: HiddenSplit) -> list[str]:
    faults = lists.faults
    notes = []
    if split.asked.candidates:
        faults = faults | {"unknown_items": 0}  # these are counted as outside the candidates
        notes.append("Each list ranks its candidates, not all items.")
    return [*notes, *describe_faults(faults, row="user" if split.asked.plain else "query")]


def _score_part(
    context: MetricContext,
    stored: BoardSuite,
    loaded: LoadedSuite,
    options: Options,
    unusable: Mapping[str, str],
) -> Scored:
    """Run the suite on the public or the private part of a hidden split."""
    rule = str(options.get("rule", stored.rule))
    ranking = None if stored.is_challenge and rule in RULES else stored.ranking_column(rule)
    tests = {test.name: test for test in loaded.tests}
    if stored.is_challenge:  # an entry's page says why any of the nine has no value
        tests |= {name: find_test(name) for name in LEADERBOARD_TESTS}
    if ranking and ranking not in stored.columns:
        tests[ranking.name] = find_test(ranking.name)
    loaded = replace(loaded, tests=list(tests.values()))

    measures, failed, skipped = run_tests(loaded.tests, context)
    if failed:
        raise RuntimeError(failed)  # for the organizer to read, since it may quote the truth
    reasons = {name: f"{reason[:1].upper()}{reason[1:]}." for name, reason in skipped.items()} | dict(
        unusable
    )
    if not stored.is_challenge:
        return _summary(loaded.resampled(context, measures), stored.columns, stored.slices, ranking, reasons)

    nine = _challenge_summary(context, measures, {**options, "rule": "rounded" if ranking else rule}, reasons)
    columns = [column for column in stored.columns if column.name not in LEADERBOARD_TESTS]
    if not columns and not ranking:
        return nine
    slices = [name for name in stored.slices if name not in LEADERBOARD_TESTS]
    return _joined(
        nine, _summary(loaded.resampled(context, measures), columns, slices, ranking, reasons), ranking
    )


def _challenge_summary(
    context: MetricContext, measures: Mapping[str, Measure], options: Options, reasons: Mapping[str, str]
) -> Scored:
    """Return what a board of result files would show of the nine tests, with its scores and their terms."""
    nine = {
        name: measure
        for name, measure in measures.items()
        if name in LEADERBOARD_TESTS and measure.value is not None
    }
    scored = scored_from([(context.units, nine)], options)
    return replace(scored, not_computed={**scored.not_computed, **reasons})


def _joined(nine: Scored, others: Scored, ranking: SuiteColumn | None) -> Scored:
    """Add the further tests to the challenge's. If there is a `ranking`, the score is that and not the challenge's."""
    if ranking:
        metrics = {name: value for name, value in nine.metrics.items() if name != SCORE}
        intervals = {name: ends for name, ends in nine.intervals.items() if name != SCORE}
        nine = replace(nine, metrics=metrics, intervals=intervals, notes=others.notes, draws=others.draws)
    return replace(
        nine,
        metrics=nine.metrics | others.metrics,
        intervals=nine.intervals | others.intervals,
        not_computed=nine.not_computed | others.not_computed,
        tables=nine.tables | others.tables,
    )


def _summary(
    run: Resampled,
    columns: list[SuiteColumn],
    slices: list[str],
    ranking: SuiteColumn | None,
    reasons: Mapping[str, str],
) -> Scored:
    """Return the value and the interval of each column, and the slices. `ranking` is the column that SCORE is."""
    found = estimate(run)
    # SCORE is better when higher under every phase's rule, so a test that is better when lower is negated.
    ranking_sign = 1.0 if ranking is None or ranking.higher_is_better else -1.0
    shown = [(SCORE, ranking.name, ranking_sign)] if ranking else []
    shown += [(column.name, column.name, 1.0) for column in columns]

    metrics = {}
    intervals = {}
    not_computed = {}
    for title, name, sign in shown:
        own = found.both.get(name)
        if own is None or own.value is None:
            not_computed[title] = reasons.get(name, _NO_VALUE)
            continue
        metrics[title] = sign * own.value + 0.0
        if own.low is not None and own.high is not None:
            low, high = sorted([sign * own.low, sign * own.high])
            intervals[title] = (low, high)
    draws = [ranking_sign * draw for draw in _draws_of(run, ranking.name)] if ranking else []
    return Scored(metrics, intervals, not_computed, [found.covers], _slice_tables(found, slices), draws=draws)


def _draws_of(run: Resampled, name: str) -> list[float]:
    """Return a test or a score under the resamples, which are the same for every entry."""
    draws = next((score.draws(run) for score in run.scores if score.name == name), run.tests.get(name))
    return draws.plausible.tolist() if draws else []


def _slice_tables(found: Estimates, names: list[str]) -> dict[str, list[dict[str, Any]]]:
    tables = {}
    for name in names:
        if name not in found.tests or len(found.tests[name].slices) < 2:
            continue
        heading = f"Hit rate by slice: {name}"
        titles: Mapping[str, str] = {}
        parts = re.fullmatch(r"\w+\((.+)\)@(\d+)", name)
        if parts and parts[1] in _SLICINGS:
            subject, titles = _SLICINGS[parts[1]]
            rate = "Share of targets found" if parts[1].startswith("popularity") else "Hit rate"
            heading = f"{rate} at {parts[2]} by {subject}"
        tables[heading] = slice_rows(found.tests[name], titles, found.unit)
    return tables
