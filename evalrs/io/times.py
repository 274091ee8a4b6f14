"""Cells as times: seconds since 1970, in UTC. A time with no zone is taken as UTC, on every machine."""

import re
import warnings
from contextlib import suppress
from datetime import datetime, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.io.hints import column_option, option
from evalrs.io.ids import exact_integers
from evalrs.io.numbers import are_numbers, number_text, to_numbers
from evalrs.io.table import Cells, matches, to_mask
from evalrs.notes import info

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
EXCEL_1970 = 25_569
_EXCEL_2100 = 73_051
_PACKED = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_A_PATTERN = "%d/%m/%Y %H:%M"
_MAX_PATTERNS = 4
# As Twitter, web servers, SAS, Db2 and Amazon's reviews write them; and some that old pandas lacks.
_UNKNOWN_TO_PANDAS = (
    "%a %b %d %H:%M:%S %z %Y",
    "%d/%b/%Y:%H:%M:%S %z",
    "%d%b%Y:%H:%M:%S",
    "%Y-%m-%d-%H.%M.%S",
    "%Y-%m-%d %H.%M.%S",
    "%Y%m%dT%H%M%S%z",
    "%Y_%m_%d",
    "%m %d, %Y",
    "%b %Y",
    "%B %Y",
)

DAY_OR_MONTH = r"\d\d?[-/.] ?\d\d?[-/.] ?(?:\d{4}|\d\d)"

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_NAME = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_CLOCK = (
    r"(?:(?:t|,? +|,? at |_)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<part>\d+))?)?"
    r" ?(?P<half>[ap]m)?)? ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?"
)


def to_times(cells: Cells) -> np.ndarray:
    """Seconds as float64, exact to the microsecond. Small numbers, such as step counts, stay as they are."""
    values = cells.values
    pattern = cells.table.options.date_format or ""
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        _refuse_gaps(cells, values)
        return _seconds(values if pa.types.is_timestamp(values.type) else values.cast(pa.timestamp("s")))
    if "%" in pattern:
        return _by_pattern(cells, pattern)
    if (integers := exact_integers(values)) is not None:
        _refuse_gaps(cells, integers)
        return _from_numbers(cells, integers.to_numpy())
    if cells.are_text and (seconds := _iso(values)) is not None:
        return seconds
    text = number_text(cells)
    _refuse_gaps(cells, text)
    if not len(text) or are_numbers(Cells(cells.batch, cells.name, values.slice(0, 1))):
        return _from_numbers(cells, to_numbers(cells))
    return from_dates(cells, text)


def _refuse_gaps(cells: Cells, values: pa.Array) -> None:
    if values.null_count:
        hint = f"Fill it in, delete the row, or pass {column_option('time', None)} to use no times."
        cells.refuse(values.is_null(), f", but must be a time. {hint}")


def _seconds(stamps: pa.Array) -> np.ndarray:
    return _divided(stamps.cast(pa.int64()).to_numpy(), stamps.type.unit)


def _divided(counts: np.ndarray, unit: str) -> np.ndarray:
    return (counts // 1000) / 10**6 if unit == "ns" else counts / _PER_SECOND[unit]


def _iso(text: pa.Array) -> np.ndarray | None:
    for zone in (None, "UTC") if not text.null_count else ():
        try:
            text.slice(0, 16).cast(pa.timestamp("us", zone))  # a cast that fails is slow, so fail early
            return _seconds(text.cast(pa.timestamp("us", zone)))
        except pa.ArrowInvalid:
            continue
    return None


def _from_numbers(cells: Cells, numbers: np.ndarray) -> np.ndarray:
    """Convert times that are written as numbers."""
    table = cells.table
    key = (cells.name, "time unit")
    if not numbers.any():
        return numbers.astype(np.float64)
    unit = table.options.time_unit or table.decided.get(key) or _unit(cells, numbers)
    table.decided[key] = unit
    if unit == "excel":
        return np.round((numbers - EXCEL_1970) * 86_400.0)
    if unit not in _PER_SECOND:
        return _by_pattern(cells, unit)
    seconds = _divided(numbers, unit)
    if table.options.time_unit is None:
        # Zero often stands for "unknown". Any other value that is a thousand times off has another unit.
        size = np.abs(seconds)
        cells.refuse(
            (size >= 1e11) | ((size > 0) & (size < 1e7) & (unit != "s")),
            f", which does not fit the column's other times, read in {unit}. Write them all in one unit, "
            f"or pass {option('time_unit', unit)}.",
        )
    return seconds


def _unit(cells: Cells, numbers: np.ndarray) -> str:
    """Infer the unit of numeric times from their size, or refuse where it is ambiguous."""
    low = float(numbers.min())
    high = float(numbers.max())
    if low >= EXCEL_1970 and high < _EXCEL_2100:
        raise cells.error(
            0,
            ", which could count seconds or a spreadsheet's days. "
            f"Pass {option('time_unit', 'excel')} or {option('time_unit', 's')}.",
        )
    for digits, pattern in _PACKED.items():
        if low >= 19 * 10 ** (digits - 2) and high < 21 * 10 ** (digits - 2):
            month = numbers // 10 ** (digits - 6) % 100
            day = numbers // 10 ** (digits - 8) % 100
            hour = numbers // 10 ** (digits - 10) % 100 if digits > 8 else 0
            if ((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31) & (hour < 24)).all():
                cells.table.note(
                    info("date_format", f"{cells.table}: read {cells.name!r} as dates written {pattern}.")
                )
                return pattern
    unit = "ns" if high >= 1e17 else "us" if high >= 1e14 else "ms" if high >= 1e11 else "s"
    if unit != "s":
        cells.table.note(info("time_unit", f"{cells.table}: read {cells.name!r} as {unit} since 1970."))
    return unit


def _by_pattern(cells: Cells, pattern: str) -> np.ndarray:
    text = cells.text()
    _refuse_gaps(cells, text)
    encoded = text.dictionary_encode()
    distinct = np.array([_strptime(value, pattern) for value in encoded.dictionary.to_pylist()], dtype=float)
    seconds = distinct[encoded.indices.to_numpy()]
    cells.refuse(np.isnan(seconds), f", which does not fit {pattern!r}. Correct it, or change the pattern.")
    return seconds


def _strptime(text: str, pattern: str) -> float:
    try:
        moment = datetime.strptime(text, pattern)
    except (ValueError, re.error):
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()


def from_dates(cells: Cells, text: pa.Array) -> np.ndarray:
    """The seconds of `text`, which spells the dates of `cells` and has no nulls."""
    table = cells.table
    key = (cells.name, "date order")
    given = table.options.date_format
    order = given if given and "%" not in given else table.decided.get(key)
    if order is None and (open_to_doubt := matches(text, f"{DAY_OR_MONTH}.*")).any():
        order = _order(cells) or next(filter(None, map(_order, cells.whole_column())), None)
        if order is None:
            cells.refuse(
                open_to_doubt & (date_seconds(text, True) != date_seconds(text, False)),
                ", and no date in the column shows whether the day or the month comes first. Pass "
                f"{option('date_format', 'day-first')} or {option('date_format', 'month-first')}.",
            )
        _refuse_year_first(cells, text, day_first=order != "month-first")
        table.decided[key] = order
    seconds = date_seconds(text, day_first=order != "month-first")
    unread = np.isnan(seconds)
    if unread.any() and order is None:
        seconds[unread] = _by_guessed_pattern(text.filter(pa.array(unread)))
    hint = f"Correct it, or pass a pattern: {option('date_format', _A_PATTERN)}."
    if order is not None:
        hint += f" The column is read {order}."
    cells.refuse(np.isnan(seconds), f", which is not a date that can be read. {hint}")
    return seconds


def guessed_pattern(text: str) -> str | None:
    """Return the pattern of a date in a rarer spelling, if it shows the year and leaves no doubt about the month."""
    from pandas._libs.tslibs.parsing import guess_datetime_format  # public only from pandas 2.2 on

    for pattern in _UNKNOWN_TO_PANDAS:
        if not np.isnan(_strptime(text, pattern)):
            return pattern
    with warnings.catch_warnings(), suppress(ValueError, OverflowError):
        warnings.simplefilter("ignore")
        pattern = guess_datetime_format(text[:100]) or ""
        if re.search(r"%Y.?%m|%[bB].*%Y|%Y.*%[bB]", pattern):
            return pattern
    return None


def _by_guessed_pattern(text: pa.Array) -> np.ndarray:
    """Return the seconds of each text, or NaN. "May" fits two patterns, so the rest get a guess of their own."""
    codes, distinct = pd.factorize(text.to_numpy(zero_copy_only=False))
    seconds = np.full(len(distinct), np.nan)
    for _ in range(_MAX_PATTERNS):
        left = np.flatnonzero(np.isnan(seconds))
        pattern = guessed_pattern(distinct[left[0]]) if len(left) else None
        if pattern is None:
            break
        seconds[left] = [_strptime(value, pattern) for value in distinct[left]]
    return seconds[codes]


def _refuse_year_first(cells: Cells, text: pa.Array, *, day_first: bool) -> None:
    """24-01-31 could be in 2024 or in 2031. Read the wrong way, the days scatter a column over decades."""
    if not matches(text, r"\d\d[-/.]\d\d[-/.]\d\d(?:\D.*)?").all():
        return
    year_first = date_seconds(pc.replace_substring_regex(text, r"^(\d\d)", r"20\1"), True)
    if np.ptp(year_first) < np.ptp(date_seconds(text, day_first)):  # false if either is no date
        pattern = text[0].as_py()[2].join(["%y", "%m", "%d"])
        raise cells.error(
            0,
            f", which could start with the year. Pass a pattern, such as {option('date_format', pattern)}, "
            f"or else {option('date_format', 'day-first' if day_first else 'month-first')}.",
        )


def _order(cells: Cells) -> str | None:
    """What the first date with a part above 12 shows. Dates with dots start with the day."""
    text = number_text(cells)
    above_12 = r"(?:1[3-9]|[23]\d)"
    day_first = matches(
        text, rf"(?:{above_12}[-/]\d\d?[-/]|(?:0?\d|1[0-2]|{above_12})\. ?(?:0?\d|1[0-2])\.).*"
    )
    month_first = to_mask(pc.match_substring_regex(text, rf"^\d\d?[-/.]{above_12}[-/.]"))
    telling = day_first | month_first
    return ("day-first" if day_first[telling.argmax()] else "month-first") if telling.any() else None


def date_seconds(text: pa.Array, day_first: bool) -> np.ndarray:
    """Seconds since 1970 of each text; NaN for one that is no date."""
    first, second = ("day", "month") if day_first else ("month", "day")
    spellings = (
        r"(?P<year>\d{4})[-/.年] ?(?P<month>\d\d?)[-/.月] ?(?P<day>\d\d?)日?",
        rf"(?P<{first}>\d\d?)[-/.] ?(?P<{second}>\d\d?)[-/.] ?{_YEAR}",
        rf"{_DAY}[-. ]*{_NAME}[-, ]*{_YEAR}",
        rf"{_NAME}[- ]{_DAY}[-, ]+{_YEAR}",
    )
    encoded = text.dictionary_encode()
    distinct = pc.ascii_lower(encoded.dictionary.cast(pa.string()))
    seconds = np.full(len(distinct), np.nan)
    for spelling in spellings:
        left = np.flatnonzero(np.isnan(seconds))
        parts = pc.extract_regex(distinct.take(left), f"^{_WEEKDAY}{spelling}{_CLOCK}$")
        if (found := to_mask(parts.is_valid())).any():
            seconds[left[found]] = _from_parts(parts.drop_null())
    return seconds[encoded.indices.to_numpy()]


def _from_parts(parts: pa.StructArray) -> np.ndarray:
    """Assemble times from their year, month, day and time of day."""

    def number(name: str) -> np.ndarray:
        return pc.utf8_lpad(parts.field(name), 1, "0").cast(pa.int64()).to_numpy()

    def equals(name: str, value: str) -> np.ndarray:
        return to_mask(pc.equal(parts.field(name), value))

    named = pc.index_in(parts.field("month"), value_set=pa.array(_MONTHS))
    month = number("month") if named.null_count else named.to_numpy() + 1
    year, day, hour, minute, second = map(number, ("year", "day", "hour", "minute", "second"))
    year = np.where(year < 69, year + 2000, np.where(year < 100, year + 1900, year))  # as strptime's %y
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    valid = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    valid &= (hour < np.where(equals("half", ""), 24, 13)) & (minute < 60) & (second <= 60)
    hour = np.where(equals("half", ""), hour, hour % 12 + 12 * equals("half", "pm"))
    ahead = (number("hours") * 60 + number("minutes")) * np.where(equals("sign", "-"), -1, 1)
    whole = days.astype(np.int64) * 86_400 + hour * 3600 + (minute - ahead) * 60 + second
    micro = pc.utf8_slice_codeunits(pc.utf8_rpad(parts.field("part"), 6, "0"), 0, 6).cast(pa.int64())
    return np.where(valid, (whole * 10**6 + micro.to_numpy()) / 10**6, np.nan)
