"""A folder of results as a series in time, for each test and model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from evalrs.errors import InputError
from evalrs.io.text_table import DECIMALS, Cell, Column, TextTable, to_terminal, words
from evalrs.io.wording import listed, number, printable, time_text
from evalrs.notes import Note, warnings_among
from evalrs.results.intervals import shown_estimates
from evalrs.results.loading import load_result
from evalrs.results.protocol import period_of, reference_scores
from evalrs.results.result import Result, name_in, shown

COLUMNS = (
    "test",
    "model",
    "time",
    "value",
    "low",
    "high",
    "popular",
    "users",
    "changed",
    "note",
    "data",
    "file",
)
_BAR = 17


@dataclass(frozen=True)
class TimeSeries:
    """The value of each test for each model, period by period."""

    table: pd.DataFrame  # of COLUMNS, by test, model and time
    notes: list[str]
    warnings: list[Note]
    seconds: list[float]  # the time of each row, or NaN

    def __str__(self) -> str:
        tables = []
        for (test, model), rows in self.table.groupby(["test", "model"], sort=False):
            ends = self.table.loc[self.table.test == test, ["value", "low", "high"]]
            tables.append(_series(f"{test} of {model}", rows, ends.min().min(), ends.max().max()))
        return to_terminal([replace(tables[0], warnings=self.warnings), *tables[1:]], self.notes)


def changes_of_task(rows: pd.DataFrame) -> list[str]:
    """Say where in one series the values stop being comparable."""
    return [
        f"The {row.changed} changed at {row.time or row.file}, so the values before are of another task."
        for row in rows.itertuples()
        if row.changed
    ]


def history(folder: Path, tests: Sequence[str] = ()) -> TimeSeries:
    """Return a folder's results as a series in time, for all tests and scores or for those named. Only one result is in
    memory at a time.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the one that holds your saved results.")
    rows: list[dict[str, object]] = []
    left_out = []
    known = dict[object, None]()
    found = set()
    warned: dict[str, list[Note]] = {}  # by code, since a year of weeks would repeat each one 52 times
    for path in sorted(folder.rglob("*.[jJ][sS][oO][nN]")):
        if any(part.startswith(".") for part in path.relative_to(folder).parts):
            continue
        try:
            record = load_result(path)
        except InputError as error:
            left_out.append(f"Left out: {error}")
            continue
        for note in warnings_among(record.remarks):
            warned.setdefault(note.code, []).append(note.about(path.relative_to(folder).as_posix()))
        own = {row["test"]: row for row in _rows(record, path.relative_to(folder))}
        names = {test: name_in(record, test) for test in tests or own}
        rows += [own[name] for name in dict.fromkeys(names.values()) if name in own]
        found |= {test for test, name in names.items() if name in own}
        known |= dict.fromkeys(own)
    if not known:
        raise InputError(
            " ".join([f"{folder} holds no saved result. Save each run there as NAME.json.", *left_out[:1]])
        )
    if missing := [repr(test) for test in tests if test not in found]:
        raise InputError(
            printable(
                f"No result in {folder} has the test {listed(missing)}. They have {listed([*map(str, known)], 30)}."
            )
        )
    warnings = [_last_of(notes) for notes in warned.values()]
    return _in_order(pd.DataFrame(rows), left_out, warnings)


def _last_of(notes: Sequence[Note]) -> Note:
    last = notes[-1]
    if len(notes) == 1:
        return last
    more = f"The other results have {len(notes) - 1:,} more of this kind."
    return Note(f"{last} {more}", last.code, last.level, f"{last.shareable} {more}")


def _rows(result: Result, path: Path) -> Iterator[dict[str, object]]:
    """Yield a row for each test and score of one result."""
    estimates = shown_estimates(result)
    period = period_of(result)
    # What moves a value with no change in the model or the users. The date of a cut moves every week.
    protocol = {
        "split": {name: value for name, value in result.split.items() if name != "at"},
        "filters": result.data.filters,
        "candidates": any(fold.candidates for fold in result.folds),
    }
    run: dict[str, object] = {
        "model": result.model + (" (synthetic data)" if result.data.synthetic else ""),
        "data": result.data.name,
        "file": path.as_posix(),
    }
    run |= {"tested": period and period[1], "created": result.created or None, "protocol": protocol}
    names = [*shown(result, result.tests), *estimates.scores]
    for name in sorted(names, key=lambda name: name != result.suite.headline):
        row = {**run, "test": name, "users": estimates.users or None}
        if estimate := estimates.both.get(name):
            popular = reference_scores(result, name).popular
            yield row | {
                "value": estimate.value,
                "low": estimate.low,
                "high": estimate.high,
                "popular": popular,
                "note": estimate.note,
            }
        else:
            yield row | {"note": "failed" if name in result.failed else "skipped"}


def _in_order(table: pd.DataFrame, left_out: list[str], warnings: list[Note]) -> TimeSeries:
    """Sort the rows by time, and add the notes on the series."""
    by_data = table.tested.notna().all()
    table["at"] = table["tested" if by_data else "created"].astype(float)
    table["place"] = pd.factorize(table.test)[0]
    table = table.sort_values(["place", "model", "at", "created"], kind="stable", ignore_index=True)
    before = table.groupby(["test", "model"]).protocol.shift()
    table["changed"] = [
        listed([name for name in now if now[name] != then[name]]) if isinstance(then, dict) else ""
        for now, then in zip(table.protocol, before, strict=True)
    ]
    table["time"] = table["at"].map(time_text, na_action="ignore").astype(object).fillna("")
    types = dict.fromkeys(("value", "low", "high", "popular"), "float") | {"users": "Int64"}
    notes = [
        "The time is that of the last test row."
        if by_data
        else "The time is that of the run, in UTC, since not every result has the times of its test rows.",
        "Each 95% interval covers the choice of users, and leaves out seed variance.",
    ]
    if table.popular.notna().any():
        notes.append(
            "'popular' is what popular lists score there. If both move alike, look at the data first."
        )
    return TimeSeries(
        table.reindex(columns=list(COLUMNS)).astype(types), notes + left_out, warnings, table["at"].tolist()
    )


def _series(title: str, rows: pd.DataFrame, least: float, most: float) -> TextTable:
    """The bars of one test share a scale."""
    days = rows.time.str.partition(" ")[0]
    each = list(rows.itertuples())
    intervals = [
        "" if pd.isna(row.low) else f"{number(row.low, DECIMALS)} to {number(row.high, DECIMALS)}"
        for row in each
    ]
    columns = [
        Column(
            "value",
            [words(row.note) if pd.isna(row.value) else Cell(number(row.value, DECIMALS)) for row in each],
        ),
        Column("95% interval", list(map(Cell, intervals))),
        Column(
            "popular", [Cell("" if pd.isna(value) else number(value, DECIMALS)) for value in rows.popular]
        ),
    ]
    if not rows.time.is_unique:  # other settings of one class, or other data
        columns.append(Column("file", list(map(words, rows.file))))
    columns.append(Column("", [words(_bar(row.low, row.value, row.high, least, most)) for row in each]))
    used = [column for column in columns if any(cell.text for cell in column.cells)]
    return TextTable(title, "time", list(days if days.is_unique else rows.time), used, changes_of_task(rows))


def _bar(low: float, value: float, high: float, least: float, most: float) -> str:
    if pd.isna(value) or not least < most:
        return ""
    start, at, end = (
        round((_BAR - 1) * ((value if pd.isna(figure) else figure) - least) / (most - least))
        for figure in (low, value, high)
    )
    return (" " * start) + "-" * (at - start) + "o" + "-" * (end - at)
