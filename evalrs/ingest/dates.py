"""Columns of dates whose names are not recognised. They stay ordinary columns, until a split needs times."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from evalrs.data.tables import Tables
from evalrs.errors import InputError
from evalrs.ingest.values import narrowest
from evalrs.io.table import ReadOptions, Table, as_text, matches
from evalrs.io.times import EXCEL_1970, date_seconds, to_times
from evalrs.io.typed import FrameTable
from evalrs.io.wording import listed
from evalrs.notes import warning

_ID_NAME = re.compile(r"(?:(?<!pa)id|key|code|number|(?:\b|_)(?:no|nr|num))$|phone|isbn|sku|_id_")
_VERSION = r"\d\.\d\d?\.\d\d|\d\d\.\d\.\d\d"
_PACKED = r"(?:19[7-9]|20[0-3])\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:\d\d){0,3}"
_FROM_1995, _TO_2040 = 7.9e8, 2.2e9


def spread(values: np.ndarray, size: int = 200) -> np.ndarray:
    """Some of `values`, from the first to the last."""
    return values[np.linspace(0, len(values) - 1, min(size, len(values))).astype(np.int64)]


def holds_dates(name: str, sample: np.ndarray) -> bool:
    """Whether most are dates, and not all the same: as text, as 20240131, or as a count of time."""
    sample = sample[pd.notna(sample)]
    if len(pd.unique(sample)) < 2:
        return False
    if sample.dtype.kind in "iuf":
        counts = ((sample > _FROM_1995 * unit) & (sample < _TO_2040 * unit) for unit in (1, 1e3, 1e6, 1e9))
        dated = [*counts, matches(as_text(pa.array(sample)), _PACKED)]
        if (sample % 1).any() or re.search("date|time", name):  # a spreadsheet's days
            seconds = (sample - EXCEL_1970) * 86_400.0
            dated.append((seconds > _FROM_1995) & (seconds < _TO_2040))
        return not _ID_NAME.search(name) and any(marks.mean() > 0.95 for marks in dated)
    if pd.api.types.infer_dtype(sample) != "string":
        return False
    if all(map(str.isdecimal, sample)):  # a frame or a Parquet file keeps these as text
        return holds_dates(name, sample.astype(np.float64))
    text = pa.array(sample, pa.string())
    undated = np.isnan(date_seconds(text, True)) & np.isnan(date_seconds(text, False))
    return bool((undated | matches(text, _VERSION)).mean() < 0.5)


def _naming_cure(names: Sequence[str]) -> str:
    name = names[0] if len(names) == 1 else "NAME"
    flag = f"time={name}" if re.fullmatch(r"[\w.:-]+", name) else f'"time={name}"'
    return f'--column {flag} or columns={{"time": "{name}"}}'


def note_dates(table: Table, samples: Mapping[str, np.ndarray], headings: Mapping[str, str]) -> None:
    """`samples` has some values of each column with no role, and `headings` its name in the file."""
    names = [headings[name] for name, sample in samples.items() if holds_dates(name, sample)]
    if not names:
        return
    one = len(names) == 1
    table.note(
        warning(
            "unnamed_time",
            f"{table}: {listed([repr(name) for name in names])} {'holds' if one else 'hold'} dates, but "
            "no column is named as the time. The default split and others by time "
            f"{'take this column' if one else 'need to be told which'}; any other may train on the future. "
            f"Name the time with {_naming_cure(names)}. "
            'To have none, use --column time="".',
        )
    )


def date_columns(tables: Tables) -> list[str]:
    others = {} if tables.timeless else tables.values
    return [name for name, values in others.items() if holds_dates(name, spread(values))]


def unnamed_times(tables: Tables) -> np.ndarray | None:
    """The seconds of the only column of dates, if there is one."""
    if not (names := date_columns(tables)):
        return None
    problem, cure = f"This split needs times, but {tables.name}", f"Name the time with {_naming_cure(names)}."
    if len(names) > 1:
        raise InputError(f"{problem} has dates in {listed([repr(name) for name in names])}. {cure}")
    codes, distinct = pd.factorize(tables.values[names[0]])
    if codes.min() < 0:
        raise InputError(
            f"{problem} has no {names[0]!r} in event {codes.argmin() + 1:,}. Fill it in, or delete the row."
        )
    batch = FrameTable(pa.table({names[0]: distinct}), tables.name, ReadOptions()).read()
    batch = replace(batch, place=lambda row: f"event {int((codes == row).argmax()) + 1:,}")
    try:
        return narrowest(to_times(batch[names[0]])).to_numpy()[codes]
    except InputError as error:
        raise InputError(f"{problem} has dates that are in doubt; {error} {cure}") from None


def dates_and_ids(table: pd.DataFrame) -> list[str]:
    """Return the columns that make no groups to act on. An id with a dozen values or fewer is a category."""
    found = []
    for name, column in table.items():
        sample = column.iloc[spread(np.arange(len(column)))]
        is_flat = not any(map(pd.api.types.is_list_like, sample))
        is_date = column.dtype.kind == "M" or (is_flat and holds_dates(str(name), sample.to_numpy()))
        is_id = is_flat and re.search(r"(^|_)(id|uuid|guid)$", str(name).lower()) and sample.nunique() > 12
        if is_date or is_id:
            found.append(str(name))
    return found
