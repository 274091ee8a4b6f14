"""A result as text for the terminal."""

import re
from collections.abc import Iterator

from evalrs.io.text_table import Cell, Column, TextTable, to_terminal, words
from evalrs.io.wording import count, number, percent
from evalrs.notes import infos_among, warnings_among
from evalrs.reports.estimate_text import estimate_text
from evalrs.reports.reported_model import slicing_title
from evalrs.results.estimates import CHANCE, NOT_BY_USER, Estimate, Estimates
from evalrs.results.intervals import shown_estimates
from evalrs.results.policy_estimate import PolicyEstimate
from evalrs.results.remarks import remarks
from evalrs.results.result import Result, ranked_among, shown
from evalrs.results.words import tested


def result_text(result: Result) -> str:
    """Return a result as the terminal shows it."""
    if isinstance(result, PolicyEstimate):
        return estimate_text(result)
    facts = [count(len(result.folds), "fold"), tested(result), ranked_among(result)]
    if result.seed is not None:
        facts.insert(2, f"seed {result.seed}")
    title = f"{result.model} on {result.data.name}: {', '.join(filter(None, facts))}"
    estimates = shown_estimates(result)
    names = [*shown(result, result.tests), *estimates.scores]
    found = [estimates.both.get(name) or Estimate(None) for name in names]
    values = [
        Cell(number(estimate.value))
        if name in estimates.both
        else words("failed" if name in result.failed else "skipped")
        for name, estimate in zip(names, found, strict=True)
    ]
    columns = [Column("value", values), Column("95% interval", list(map(_interval, found)))]
    if any(estimate.chance is not None for estimate in found):
        columns.append(
            Column(
                "by chance",
                [Cell("" if estimate.chance is None else number(estimate.chance)) for estimate in found],
            )
        )
        columns.append(
            Column(
                "p",
                [Cell("" if estimate.p_value is None else f"{estimate.p_value:.3f}") for estimate in found],
            )
        )
    notes = remarks(result)
    below = [*_worst_slices(result, estimates), *infos_among(notes), *_estimate_remarks(estimates)]
    return to_terminal([TextTable(title, "test", names, columns, below, warnings_among(notes))])


def _interval(estimate: Estimate) -> Cell:
    return Cell("" if estimate.low is None else f"{number(estimate.low)} to {number(estimate.high):>8}")


def _worst_slices(result: Result, estimates: Estimates) -> Iterator[str]:
    """The table gives the lowest hit rate. This says whose it is."""
    for name, found in estimates.tests.items():
        if len(found.slices) > 1 and getattr(result.measures(name)[0], "summary", "") == "worst":
            low, high = (
                recommendation(found.slices, key=lambda part: part.hit_rate) for recommendation in (min, max)
            )
            ends = [
                f"{percent(part.hit_rate)} for {part.name} ({count(part.users, estimates.unit)})"
                for part in (low, high)
            ]
            lowest = " Q1 is the lowest quantile." if re.fullmatch(r"Q\d+", low.name) is not None else ""
            if low is not high:
                yield f"By {slicing_title(name, result.tests[name])}, hit rates run from {' to '.join(ends)}.{lowest}"


def _estimate_remarks(estimates: Estimates) -> list[str]:
    """Tests and scores that share a note share a line."""
    names_by_note: dict[str, list[str]] = {}
    for name, estimate in estimates.both.items():
        for note in filter(None, estimate.note.split("; ")):
            if note != "no value" and (estimates.resamples or note != NOT_BY_USER):
                names_by_note.setdefault(note, []).append(name)
    lines = [f"{', '.join(names)}: {note}." for note, names in names_by_note.items()]
    if any(test.chance is not None for test in estimates.tests.values()):
        lines.append(CHANCE)
    return [*lines, estimates.covers] if estimates.resamples else lines
