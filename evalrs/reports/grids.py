"""Tables with a row for each model: against each other model, by test, and by data set and split."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalrs.reports.bars import signed
from evalrs.reports.chapters import Chapter
from evalrs.reports.reported_model import ReportedModel, number

COLUMNS = 6  # as many tests as a printed page holds
_SIGNS = {"better": "+", "worse": "−", "unclear": "·", "untested": "·", "differs": "≠"}


@dataclass(frozen=True)
class GridCell:
    """One cell of a table of models."""

    text: str = ""
    detail: str = ""
    kind: str = ""  # a verdict; or "best", or "close" for what is not significantly worse


@dataclass(frozen=True)
class GridRow:
    """One model's row."""

    name: str
    cells: list[GridCell]
    place: int = 0
    subject: ReportedModel | None = None


@dataclass(frozen=True)
class Grid:
    """A table with a row for each model."""

    columns: list[str]
    lines: list[GridRow]


def pairs(chapter: Chapter, test: str) -> Grid:
    """How the row's model stands against the column's."""

    def cell(row: ReportedModel, column: ReportedModel) -> GridCell:
        if not (pair := chapter.standing(test).pairs.get(frozenset((row.name, column.name)))):
            return GridCell()
        pair = pair.seen_from(row.name)
        sure = f" ({signed(pair.low)} to {signed(pair.high)})" if pair.low is not None else ""
        return GridCell(
            _SIGNS[pair.verdict], f"{pair.verdict}: {signed(pair.difference)}{sure}", pair.verdict
        )

    ranked = list(enumerate(chapter.ranked, start=1))
    lines = [
        GridRow(subject.name, [cell(subject, other) for other in chapter.ranked], place, subject)
        for place, subject in ranked
    ]
    return Grid([str(place) for place, _ in ranked], lines)


def by_test(chapter: Chapter) -> list[Grid]:
    """Return the table of models by test, in blocks of even width."""
    tests = [test for test, standing in chapter.setting.standings.items() if standing.models]
    blocks = -(-len(tests) // COLUMNS)
    return [
        Grid(
            block := tests[n * len(tests) // blocks : (n + 1) * len(tests) // blocks],
            [
                GridRow(subject.name, [_value(chapter, subject.name, test) for test in block], place, subject)
                for place, subject in enumerate(chapter.ranked, start=1)
            ],
        )
        for n in range(blocks)
    ]


def by_setting(chapters: Sequence[Chapter]) -> list[Grid]:
    """Each setting's headline, in the order of the first's ranking."""
    names = [subject.name for chapter in chapters for subject in chapter.ranked]
    names += [name for chapter in chapters for name in chapter.failed]
    return [
        Grid(
            [f"{chapter.setting.title}: {chapter.headline}" for chapter in block],
            [
                GridRow(name, [_value(chapter, name, chapter.headline, placed=True) for chapter in block])
                for name in dict.fromkeys(names)
            ],
        )
        for block in (chapters[start : start + COLUMNS] for start in range(0, len(chapters), COLUMNS))
    ]


def _value(chapter: Chapter, name: str, test: str, *, placed: bool = False) -> GridCell:
    standing = chapter.standing(test)
    if (found := standing.estimate(name)).value is None:
        return GridCell("failed" if name in chapter.failed else "no value")
    kind = "best" if name in standing.best else "close" if name in standing.close else ""
    interval = f"{number(found.low)} to {number(found.high)}" if found.low is not None else ""
    return GridCell((f"#{chapter.place(name)}\u2002" if placed else "") + number(found.value), interval, kind)
