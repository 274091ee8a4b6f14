"""Events as a line for each user, "user, then items", as LightGCN's train.txt has them."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from evalrs.errors import InputError
from evalrs.io.delimited import DelimitedTable
from evalrs.io.hints import column_option
from evalrs.io.roles import name_key
from evalrs.io.table import PADDING, Batch, Table
from evalrs.io.wording import listed

FIRST = "first"
REST = "rest"


_GAPS = r"[ \t,;|]+"
_ID = r"[^\W\d]*(?:-[^\W\d]*)*\d[\w-]*"  # with a digit, so that no title is taken for several ids
ID_LIST = re.compile(rf"{_ID}(?:{_GAPS}{_ID})*")
_AMOUNT = re.compile(r".*:\d.*|-?\d*\.\d*[1-9]\d*")
_MAX_FIELDS = 5  # of one event: user, item, rating, time and one more


class ItemRows(Table):
    """A row for each item of each line, in the order of the line."""

    def __init__(self, text: DelimitedTable) -> None:
        super().__init__(text.name, text.options)
        self._text = text
        self.notes = text.notes
        self.has_header = False
        self.set_names([FIRST, REST])

    def batches(self, names: Sequence[str] | None = None) -> Iterator[Batch]:
        for rows in _rows(self._text):
            lists = [_ids(fields) for _, fields in rows]
            owners = np.repeat(np.arange(len(rows)), [len(ids) - 1 for ids in lists])
            if len(owners):
                arrays = {
                    FIRST: pa.array([ids[0] for ids in lists]).take(owners),
                    REST: pa.array([item for ids in lists for item in ids[1:]]),
                }
                lines = np.array([line for line, _ in rows])[owners]
                yield Batch(
                    self, {name: arrays[name] for name in names or arrays}, partial(self._place, lines)
                )

    def _place(self, lines: np.ndarray, row: int) -> str:
        return f"{self}, line {lines[row]}"


def has_item_rows(text: DelimitedTable) -> bool:
    """Whether the first lines could not be a table of one event a row, with its rating and its time."""
    rows = [fields for _, fields in next(_rows(text), [])]
    lists = [ids for ids in map(_ids, rows) if len(ids) > 1]
    lengths = {len(ids) for ids in lists}
    if not lists or max(lengths) < 3 or any(_AMOUNT.fullmatch(word) for ids in lists for word in ids[1:4]):
        return False
    if all(ids[0] == str(len(ids) - 1) for ids in lists):  # as in CiteULike's files, which start with a count
        return False
    once_each = len({ids[0] for ids in lists}) == len(lists) > 1
    if len(text.names) == 2 and all(not any(fields[2:]) for fields in rows):  # the items share one field
        return (once_each or len(lengths) > 1) and sum(len(ids) > 2 for ids in lists) > len(lists) / 2
    return once_each and len(lengths) > (1 if max(lengths) > _MAX_FIELDS else 2)


def check_names(text: DelimitedTable) -> None:
    """Refuse a header unless all but the first column are named alike, as item1 and item2 are."""
    names = [name for name in text.names[1:] if not re.fullmatch(r"column \d+", name)]
    if len({re.sub(r"\d+", "", name_key(name)) for name in names}) > 1:
        raise InputError(
            f"{text}: item={REST} would read all of {listed([repr(name) for name in names])} as items. Name "
            f"the one column of items, with {column_option('item')}; or keep only the user and the items in the file."
        )


def _rows(text: DelimitedTable) -> Iterator[list[tuple[int, list[str]]]]:
    return ([row for row in rows if row[1][0] != "#"] for rows in text.rows())  # spaces divide a comment too


def _ids(fields: list[str]) -> list[str]:
    """The user, then the items. These may have a separator of their own, as in `7<tab>1 2 3`."""
    user, *items = (field.strip(PADDING) for field in fields)
    ids = [user, *filter(None, items)]
    if len(ids) <= 2 and ID_LIST.fullmatch(last := ids[-1].strip("[]")):
        ids[-1:] = re.split(_GAPS, last)
    return ids
