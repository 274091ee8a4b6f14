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


def result_text(record: Result) -> str:
    if isinstance(record, PolicyEstimate):
        return estimate_text(record)
    facts = [count(len(record.folds), "fold"), tested(record), ranked_among(record)]
    if record.seed is not None:
        facts.insert(2, f"seed {record.seed}")
    title = f"{record.model} on {record.data.name}: {', '.join(filter(None, facts))}"
    estimates = shown_estimates(record)
    names = [*shown(record, record.tests), *estimates.scores]
    found = [estimates.both.get(name) or Estimate(None) for name in names]
    values = [
        Cell(number(estimate.value))
        if name in estimates.both
        else words("failed" if name in record.failed else "skipped")
        for name, estimate in zip(names, found, strict=True)
    ]
    columns = [Column("value", values), Column("95% interval", list(map(_interval, found)))]
    if any(estimate.chance is not None for estimate in found):
        columns.append(
            Column("by chance", [Cell("" if it.chance is None else number(it.chance)) for it in found])
        )
        columns.append(Column("p", [Cell("" if it.p_value is None else f"{it.p_value:.3f}") for it in found]))
    notes = remarks(record)
    below = [*_worst_slices(record, estimates), *infos_among(notes), *_estimate_remarks(estimates)]
    return to_terminal([TextTable(title, "test", names, columns, below, warnings_among(notes))])


def _interval(estimate: Estimate) -> Cell:
    return Cell("" if estimate.low is None else f"{number(estimate.low)} to {number(estimate.high):>8}")


def _worst_slices(record: Result, estimates: Estimates) -> Iterator[str]:
    """The table gives the lowest hit rate. This says whose it is."""
    for name, found in estimates.tests.items():
        if len(found.slices) > 1 and getattr(record.measures(name)[0], "summary", "") == "worst":
            low, high = (pick(found.slices, key=lambda part: part.hit_rate) for pick in (min, max))
            ends = [
                f"{percent(it.hit_rate)} for {it.name} ({count(it.users, estimates.unit)})"
                for it in (low, high)
            ]
            lowest = " Q1 is the lowest quantile." * (re.fullmatch(r"Q\d+", low.name) is not None)
            if low is not high:
                yield f"By {slicing_title(name, record.tests[name])}, hit rates run from {' to '.join(ends)}.{lowest}"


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
