"""The spellings of a date, parsed a column at a time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.data.table.cells import to_mask

DAY_OR_MONTH = r"\d\d?[-/.] ?\d\d?[-/.] ?(?:\d{4}|\d\d)"

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_NAME = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4}|\d\d)"
_CLOCK = (
    r"(?:(?:t|,? +|,? at |_)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<part>\d+))?)?"
    r" ?(?P<half>[ap]m)?)? ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?"
)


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
    def number(name: str) -> np.ndarray:
        return pc.utf8_lpad(parts.field(name), 1, "0").cast(pa.int64()).to_numpy()

    def equals(name: str, value: str) -> np.ndarray:
        return to_mask(pc.equal(parts.field(name), value))

    named = pc.index_in(parts.field("month"), value_set=pa.array(_MONTHS))
    month = number("month") if named.null_count else named.to_numpy() + 1
    year, day, hour, minute, second = map(number, ("year", "day", "hour", "minute", "second"))
    year = np.where(year < 69, year + 2000, np.where(year < 100, year + 1900, year))  # as strptime's %y
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    valid = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    valid &= (hour < np.where(equals("half", ""), 24, 13)) & (minute < 60) & (second <= 60)
    hour = np.where(equals("half", ""), hour, hour % 12 + 12 * equals("half", "pm"))
    ahead = (number("hours") * 60 + number("minutes")) * np.where(equals("sign", "-"), -1, 1)
    whole = days.astype(np.int64) * 86_400 + hour * 3600 + (minute - ahead) * 60 + second
    micro = pc.utf8_slice_codeunits(pc.utf8_rpad(parts.field("part"), 6, "0"), 0, 6).cast(pa.int64())
    return np.where(valid, (whole * 10**6 + micro.to_numpy()) / 10**6, np.nan)
