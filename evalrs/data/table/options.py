"""The options that settle what a file leaves open."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass

from evalrs.errors import InputError

TIME_UNITS = ("s", "ms", "us", "ns", "excel")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Each is worked out from the file when left as None."""

    separator: str | None = None  # " " stands for any run of spaces and tabs
    encoding: str | None = None
    header: bool | Sequence[str] | None = None  # whether there is one, or the names of a file that has none
    decimal: str | None = None
    date_format: str | None = None  # "day-first", "month-first" or a strptime pattern
    time_unit: str | None = None  # of times written as numbers

    def __post_init__(self) -> None:
        if self.separator in ("\\t", "tab"):
            object.__setattr__(self, "separator", "\t")
        for name, (valid, cure) in self._checks().items():
            if getattr(self, name) is not None and not valid:
                raise InputError(f"{name} is {getattr(self, name)!r}. Give {cure}, or leave it out.")

    def _checks(self) -> dict[str, tuple[bool, str]]:
        separator, header, dates = self.separator, self.header, self.date_format
        return {
            "separator": (
                isinstance(separator, str) and separator != "" and not set(separator) & set('"\r\n'),
                'the text between fields, such as ";"',
            ),
            "encoding": (_is_text_encoding(self.encoding), 'an encoding, such as "utf-8" or "cp1252"'),
            "header": (
                isinstance(header, bool)
                or (isinstance(header, list | tuple) and all(isinstance(name, str) for name in header)),
                'true, false or a list of names, such as ["user_id", "item_id"]',
            ),
            "decimal": (self.decimal in (".", ","), '"." or ","'),
            "date_format": (
                dates in ("day-first", "month-first") or (isinstance(dates, str) and "%" in dates),
                '"day-first", "month-first" or a pattern such as "%d/%m/%Y %H:%M"',
            ),
            "time_unit": (self.time_unit in TIME_UNITS, f"one of {', '.join(TIME_UNITS)}"),
        }


def _is_text_encoding(name: object) -> bool:
    try:
        return isinstance(name, str) and isinstance("a".encode(codecs.lookup(name).name), bytes)
    except (LookupError, ValueError):
        return False
