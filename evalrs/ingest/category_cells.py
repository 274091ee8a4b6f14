"""Finding the columns of a user or item table whose cells hold several categories."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from evalrs.data.sequences import BRACKETED, MARK, SCALAR
from evalrs.io.table import Cells, is_text, matches, to_mask
from evalrs.notes import info, warning

_PROSE = re.compile(r"title|description|text|summary|abstract|(?<![^\W_])name:", re.IGNORECASE)
_FRACTIONS = r"""(?s)[^"']*\d\.\d*[\s,\]}e][^"']*"""  # a vector, or a place on the map
# Of the parts of the cells that hold a comma or a semicolon, the share that are also cells of their own.
_SURE = 2 / 3
_LIKELY = 1 / 5


def is_token_seq(name: str) -> bool:
    return name.lower().endswith(":token_seq")


def marked(name: str, values: pa.Array, cells: Cells, *, has_role: bool) -> pa.Field:
    """The field for `values`, which were read from `cells`. The words of a title are no categories."""
    column = pa.field(name, values.type)
    inner = getattr(cells.values.type, "value_type", pa.null())
    inner = getattr(inner, "value_type", inner) if pa.types.is_dictionary(inner) else inner
    if not is_text(values.type):
        return column
    if is_text(inner) or pa.types.is_integer(inner) or str(inner) == "string_view":
        return column.with_metadata({MARK: "list"})
    if _PROSE.search(cells.name):
        return column
    if is_token_seq(cells.name):
        return column.with_metadata({MARK: "words"})
    kind = None if has_role or not cells.are_text else _written_as(cells, pc.unique(values).drop_null())
    return column.with_metadata({MARK: kind}) if kind else column


def _written_as(cells: Cells, distinct: pa.Array) -> str | None:
    """How a column of text writes several categories, if it does so without bars."""
    opened = distinct.filter(pc.match_substring_regex(distinct, r"^(?:[\[({]|set\()"))
    opened = pc.replace_substring_regex(opened, SCALAR, r"\1")
    if matches(opened, BRACKETED).sum() > len(distinct) / 2:
        return None if matches(opened, _FRACTIONS).any() else "brackets"
    if to_mask(pc.match_substring(distinct, "|")).any():
        return None
    for mark in ";,":
        several = distinct.filter(pc.match_substring(distinct, mark))
        parts = pc.utf8_trim_whitespace(pc.split_pattern(several, mark).flatten())
        alone = to_mask(pc.is_in(parts.filter(pc.not_equal(parts, "")), distinct))
        if not len(alone) or alone.mean() < _LIKELY:
            continue
        start = f"{cells.table}: a cell of {cells.name!r} such as {several[0].as_py()[:40]!r}"
        if alone.mean() > _SURE:
            cells.table.note(
                info(
                    "several_categories",
                    f"{start} is read as several categories, since those also occur alone.",
                    shareable=f"{cells.table}: cells of {cells.name!r} are read as several categories.",
                )
            )
            return mark
        cells.table.note(
            warning(
                "one_category",
                f"{start} counts as one category. If it is several, join them with | instead.",
                shareable=f"{cells.table}: cells of {cells.name!r} that may be lists count as one category each.",
            )
        )
    return None
