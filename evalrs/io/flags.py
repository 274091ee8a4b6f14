"""Columns of yes and no, however they are spelt."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.io.numbers import number_text, to_numbers
from evalrs.io.table import Cells

NO = {"0", "-1", "false", "f", "no", "n"}
YES = {"1", "true", "t", "yes", "y"}
FLAGS = NO | YES | {""}
_ENOUGH = 100  # distinct values, to show that a column is no flag


def to_grades(cells: Cells, *, missing_ok: bool = False, blank_is_no: bool = False) -> np.ndarray:
    """Convert cells to numbers, taking yes and no as 1 and 0."""
    if blank_is_no:
        return np.nan_to_num(to_grades(cells, missing_ok=True))
    some = cells.values if missing_ok else cells.values[:100]
    if cells.are_text and pc.any(pc.match_substring_regex(some, r"^\s*[a-zA-Z]")).as_py():
        text = pc.replace_substring_regex(cells.text(), "(?i)^(yes|y|t)$", "true")
        cells = Cells(cells.batch, cells.name, pc.replace_substring_regex(text, "(?i)^(no|n|f)$", "false"))
    return to_numbers(cells, missing_ok=missing_ok)


def few_values(cells: Cells) -> set[str]:
    """Return some of the distinct values, spelt as in `FLAGS`."""
    values = getattr(cells.values, "storage", cells.values)  # of a UUID or a period, say
    if pa.types.is_nested(values.type):
        return {"[]"}
    few = values if pa.types.is_null(values.type) else values.unique()
    text = number_text(Cells(cells.batch, cells.name, few[:_ENOUGH])).fill_null("").to_pylist()
    return {_spelled_plainly(value) for value in text}


def _spelled_plainly(value: str) -> str:
    try:
        return f"{float(value.replace(',', '.')):.15g}"
    except ValueError:
        return value.lower()
