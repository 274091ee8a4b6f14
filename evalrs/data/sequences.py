"""Cells of several categories in the user or item table. The tests read them as MovieLens' Drama|War.

They are stored as the file has them, with a mark on the column, so the hash and a model's tables are the file's.
"""

import json
import re
from ast import literal_eval
from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.io.table import Cells, is_text, matches, to_mask
from evalrs.notes import info, warning

_MARK = b"sequence"
_PROSE = re.compile(r"title|description|text|summary|abstract|(?<![^\W_])name:", re.IGNORECASE)

_QUOTED = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_BARE = r"""[^"'\[\](){}:,]"""
_INSIDE = rf"(?:{_QUOTED}|{_BARE}|,)*"
# As Python, numpy, JSON, Spark and Postgres write a flat list.
_BRACKETED = rf"(?s)\[{_INSIDE}\]|\{{{_INSIDE}\}}|\(\s*(?:(?:{_QUOTED})[\s,]*)*\)|set\(\)"
_SCALAR = rf"np\.\w+\(({_QUOTED}|[-\d.]+)\)"  # np.int64(7), in a list made from an array
_FRACTIONS = r"""(?s)[^"']*\d\.\d*[\s,\]}e][^"']*"""  # a vector, or a place on the map
_NOTHING = {"", "None", "null", "NULL", "nan"}

# Of the parts of the cells that hold a comma or a semicolon, the share that are also cells of their own.
_SURE, _LIKELY = 2 / 3, 1 / 5


def is_token_seq(name: str) -> bool:
    return name.lower().endswith(":token_seq")


def marked(name: str, values: pa.Array, cells: Cells, *, has_role: bool) -> pa.Field:
    """The field for `values`, which were read from `cells`. The words of a title are no categories."""
    column, inner = pa.field(name, values.type), getattr(cells.values.type, "value_type", pa.null())
    inner = getattr(inner, "value_type", inner) if pa.types.is_dictionary(inner) else inner
    if not is_text(values.type):
        return column
    if is_text(inner) or pa.types.is_integer(inner) or str(inner) == "string_view":
        return column.with_metadata({_MARK: "list"})
    if _PROSE.search(cells.name):
        return column
    if is_token_seq(cells.name):
        return column.with_metadata({_MARK: "words"})
    kind = None if has_role or not cells.are_text else _written_as(cells, pc.unique(values).drop_null())
    return column.with_metadata({_MARK: kind}) if kind else column


def marks_of(schema: pa.Schema) -> dict[str, str]:
    """How each marked column writes its categories."""
    return {it.name: it.metadata[_MARK].decode() for it in schema if _MARK in (it.metadata or {})}


def with_bars(table: pd.DataFrame, marks: Mapping[str, str]) -> pd.DataFrame:
    for name, kind in marks.items():
        join = _joiner(kind)
        table[name] = table[name].map({cell: join(cell) or np.nan for cell in table[name].dropna().unique()})
    return table


def _written_as(cells: Cells, distinct: pa.Array) -> str | None:
    """How a column of text writes several categories, if it does so without bars."""
    opened = distinct.filter(pc.match_substring_regex(distinct, r"^(?:[\[({]|set\()"))
    opened = pc.replace_substring_regex(opened, _SCALAR, r"\1")
    if matches(opened, _BRACKETED).sum() > len(distinct) / 2:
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


def _joiner(kind: str) -> Callable[[str], str | None]:
    def parts(cell: str) -> list[str]:
        if kind == "list":
            return [str(part) for part in json.loads(cell) if part is not None]
        if kind == "brackets":
            return _in_brackets(cell)
        return [part.strip() for part in cell.split(None if kind == "words" else kind) if part.strip()]

    return lambda cell: "|".join(parts(cell)) or None


def _in_brackets(cell: str) -> list[str]:
    cell = re.sub(_SCALAR, r"\1", cell)
    if not re.fullmatch(_BRACKETED, cell):
        return [cell]
    inside = cell.removeprefix("set")[1:-1]
    if re.fullmatch(r"[-\d\s]*", inside):  # numpy writes no commas
        return inside.split()
    found = re.findall(rf"({_QUOTED})|({_BARE}+)", inside)
    return [
        _unquoted(quoted) if quoted else bare.strip()
        for quoted, bare in found
        if quoted or bare.strip() not in _NOTHING
    ]


def _unquoted(quoted: str) -> str:
    if "\\" in quoted:
        with suppress(ValueError, SyntaxError):
            text = json.loads(quoted) if quoted[0] == '"' else literal_eval(quoted)
            return text.encode(errors="replace").decode()
    return quoted[1:-1]
