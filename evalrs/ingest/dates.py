"""Finding the time of the events, by a column's name and by what it holds."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from evalrs.errors import InputError
from evalrs.ingest.outcome_columns import has_one_value, some_values
from evalrs.ingest.session_ids import names_a_session
from evalrs.ingest.values import to_values
from evalrs.io.hints import column_option
from evalrs.io.numbers import are_numbers
from evalrs.io.roles import ROLE_NAMES, name_key, words_of
from evalrs.io.table import Batch, Cells, Table, as_text, first_rows, matches
from evalrs.io.times import EXCEL_1970, date_seconds, guessed_pattern, to_times
from evalrs.io.wording import listed
from evalrs.notes import info

_ID_NAME = re.compile(r"(?:(?<!pa)id|key|code|number|(?:\b|_)(?:no|nr|num))$|phone|isbn|sku|_id_")
_AMOUNT_NAME = re.compile(r"bytes|size|price|amount|revenue|count$")
_TIME_NAME = re.compile(r"date|time|_(?:at|on)$")
_ATTRIBUTE_NAME = re.compile(r"birth|born|dob|signup|regist|join|since|releas|publish|launch")
_CLOCK_NAMES = ("time", "timeofday", "hour", "clock")
_VERSION = r"\d\.\d\d?\.\d\d|\d\d\.\d\.\d\d"
_PACKED = r"(?:19[7-9]|20[0-3])\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:\d\d){0,3}"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?i:[ap]m)?"
_MONTH_AND_DAY = r"(?i:\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.? \d\d?\b)"
_YEAR = r"(?:.*\D)?(?:19|20)\d\d(?:\D.*)?"
_FROM_1995 = 7.9e8
_TO_2040 = 2.2e9
_DAY = 86_400
_WIDEST_ZONE = 14 * 3600
_MAX_DATE_LETTERS = 60


def infer_time(table: Table, names: Sequence[str], ids: Sequence[str], *, is_needed: bool) -> dict[str, str]:
    """Return which of `names` is the "time", and which the "time of day" if that stands apart.

    Args:
        ids: The columns of the user and the item.
        is_needed: Whether the split depends on it. If not, several columns of dates are left as they are.
    """
    named = _usual_names([name for name in names if name not in table.partition_names]) or _usual_names(names)
    top = first_rows(table, [*names, *ids]) if names else None
    if top is None:
        return {"time": named[0]} if named else {}
    dated = [name for name in names if _holds_dates(top[name]) and not _is_attribute(top, name, ids)]
    if apart := _day_and_clock(top, named, dated):
        return apart
    others = [name for name in dated if name not in named]
    if len(named) == 1 and (named[0] in dated or name_key(named[0]) == "timestamp"):
        others = [name for name in others if _is_finer(top[name], top[named[0]])]
    elif named:
        others = (
            [] if set(named) & set(dated) else [name for name in others if name not in table.partition_names]
        )
    values = some_values([table], others, has_one_value)
    candidates = _finest(top, [*named, *(name for name in others if len(values[name]) > 1)])
    if len(candidates) > 1 and (is_needed or named):
        choices = listed([column_option("time", name) for name in candidates], 4, conjunction="or")
        raise InputError(
            f"{table}: {listed([repr(name) for name in candidates])} could each be the time. Choose one with "
            f"{choices}. To use no times, pass {column_option('time', None)}."
        )
    if len(candidates) != 1:
        return {}
    if candidates[0] not in named:
        why = f"it is finer than {named[0]!r}" if named else "it holds the dates"
        hint = f"To use no times, pass {column_option('time', None)}."
        text = f"{table.short_name}: read {candidates[0]!r} as the time, since {why}. {hint}"
        table.note(info("time_column", text))
    return {"time": candidates[0]}


def _usual_names(names: Sequence[str]) -> list[str]:
    """Return those that have the surest of the usual names for a time."""
    for group in ROLE_NAMES["time"]:
        if found := [name for name in names if name_key(name) in group.split()]:
            return found
    return []


def _day_and_clock(top: Batch, named: list[str], dated: list[str]) -> dict[str, str]:
    """Return a pair such as `date` and `time`, or `order_date` and `order_time`, if the second is a clock."""
    by_key = {name_key(name): name for name in top.arrays}
    if "timestamp" in by_key:
        return {}
    for day in [by_key["date"]] if "date" in by_key else dated:
        keys = (name_key(day).replace("date", "time"), *_CLOCK_NAMES)
        for clock in (by_key[key] for key in keys if by_key.get(key, day) != day):
            is_clock = matches(top[clock].text()[:1], f"{_CLOCK}.*").all()
            if is_clock and _holds_days(top[day]) and set(named) <= {day, clock}:
                return {"time": day, "time of day": clock}
    return {}


def _is_attribute(top: Batch, name: str, ids: Sequence[str]) -> bool:
    """Return whether it is a date of the user or of the item, such as that of birth or release, and of no event."""
    if not _ATTRIBUTE_NAME.search(name_key(name)):
        return False
    rows = pd.DataFrame({column: as_text(top[column].values).to_pandas() for column in (name, *ids)})
    return any(rows.groupby(column)[name].nunique().max() <= 1 for column in ids)


def _holds_days(cells: Cells) -> bool:
    """A day that cannot be read yet counts, so that reading asks about it."""
    seconds = _seconds(cells)
    return seconds is None or not (seconds % _DAY).any()


def _finest(top: Batch, names: list[str]) -> list[str]:
    """Return `names` without those that another says as well or better."""
    kept = [
        name
        for name in names
        if not any(_is_finer(top[other], top[name]) for other in names if other != name)
    ]
    if len(kept) > 1 and all(_are_equal(top[kept[0]], top[name]) for name in kept[1:]):
        return kept[:1]
    return kept


def _is_finer(fine: Cells, coarse: Cells) -> bool:
    """Return whether `coarse` holds days, and `fine` the moments within those days in some time zone."""
    moments = _seconds(fine)
    days = _seconds(coarse)
    if moments is None or days is None or (days % _DAY).any() or not (moments % _DAY).any():
        return False
    into_the_day = moments - days
    is_within = (into_the_day >= -_WIDEST_ZONE) & (into_the_day < _DAY + _WIDEST_ZONE)
    return bool(is_within.mean() >= 0.9)  # some events are logged late


def _are_equal(first: Cells, second: Cells) -> bool:
    ours = _seconds(first)
    theirs = _seconds(second)
    return ours is not None and theirs is not None and bool((np.abs(ours - theirs) < 1).all())


def _seconds(cells: Cells) -> np.ndarray | None:
    with suppress(InputError):  # which reading reports, should the column be the time
        return to_times(cells)
    return None


def _holds_dates(cells: Cells) -> bool:
    """Return whether a column's cells are dates or times."""
    kind = cells.values.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return True
    if pa.types.is_nested(kind):
        return False
    if "%" in (cells.table.options.date_format or "") and _seconds(cells) is not None:
        return True
    values = to_values(cells)
    sample = _spread(values.drop_null().to_numpy(zero_copy_only=False))
    name = "_".join(words_of(cells.name))
    # Numbers are weak evidence, which a gap or a session's name outweighs.
    is_weak = names_a_session(name) or (values.null_count and not _TIME_NAME.search(name))
    if not len(sample) or (is_weak and are_numbers(cells)):
        return False
    return _are_dates(name, sample) or (sample.dtype == object and _are_rare_dates(name, sample))


def _are_dates(name: str, sample: np.ndarray) -> bool:
    """Return whether most are dates: as text, as 20240131, or as a count of time."""
    if sample.dtype.kind in "iuf":
        counts = ((sample > _FROM_1995 * unit) & (sample < _TO_2040 * unit) for unit in (1, 1e3, 1e6, 1e9))
        dated = [*counts, matches(as_text(pa.array(sample)), _PACKED)]
        if (sample % 1).any() or _TIME_NAME.search(name):  # a spreadsheet's days
            seconds = (sample - EXCEL_1970) * float(_DAY)
            dated.append((seconds > _FROM_1995) & (seconds < _TO_2040))
        is_other = _AMOUNT_NAME.search(name) or (_ID_NAME.search(name) and "date" not in name.split("_"))
        return not is_other and any(marks.mean() > 0.95 for marks in dated)
    if pd.api.types.infer_dtype(sample) != "string":
        return False
    if all(map(str.isdecimal, sample)):  # a frame or a Parquet file keeps these as text
        return _are_dates(name, sample.astype(np.float64))
    text = pa.array(sample, pa.string())
    undated = np.isnan(date_seconds(text, True)) & np.isnan(date_seconds(text, False))
    return bool((undated | matches(text, _VERSION)).mean() < 0.5)


def _are_rare_dates(name: str, sample: np.ndarray) -> bool:
    """Return whether they are dates in a rarer spelling. If it cannot be read, reading asks for its pattern."""
    text = pa.array(sample, pa.string())
    if max(map(len, sample)) > _MAX_DATE_LETTERS or _ID_NAME.search(name):
        return False
    if all(map(guessed_pattern, sample[:20])):
        return True
    has_a_sign = _TIME_NAME.search(name) or matches(text, f".*(?:{_CLOCK}|{_MONTH_AND_DAY}).*").all()
    return bool(has_a_sign and matches(text, _YEAR).all() and not matches(text, r"\d+").any())


def _spread(values: np.ndarray, size: int = 200) -> np.ndarray:
    """Return some of `values`, from the first to the last."""
    return values[np.linspace(0, len(values) - 1, min(size, len(values))).astype(np.int64)]


def dates_and_ids(table: pd.DataFrame) -> list[str]:
    """Return the columns that make no groups to act on. An id with a dozen values or fewer is a category."""
    found = []
    for name, column in table.items():
        sample = column.iloc[_spread(np.arange(len(column)))]
        if any(map(pd.api.types.is_list_like, sample)):
            continue
        distinct = sample.nunique()
        is_date = column.dtype.kind == "M" or (
            distinct > 1 and _are_dates(str(name), sample.dropna().to_numpy())
        )
        is_id = re.search(r"(^|_)(id|uuid|guid)$", str(name).lower()) and distinct > 12
        if is_date or is_id:
            found.append(str(name))
    return found
