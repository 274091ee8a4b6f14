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

MARK = b"sequence"

_QUOTED = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_BARE = r"""[^"'\[\](){}:,]"""
_INSIDE = rf"(?:{_QUOTED}|{_BARE}|,)*"
# As Python, numpy, JSON, Spark and Postgres write a flat list.
BRACKETED = rf"(?s)\[{_INSIDE}\]|\{{{_INSIDE}\}}|\(\s*(?:(?:{_QUOTED})[\s,]*)*\)|set\(\)"
SCALAR = rf"np\.\w+\(({_QUOTED}|[-\d.]+)\)"  # np.int64(7), in a list made from an array
_NOTHING = {"", "None", "null", "NULL", "nan"}


def marks_of(schema: pa.Schema) -> dict[str, str]:
    """How each marked column writes its categories."""
    return {field.name: field.metadata[MARK].decode() for field in schema if MARK in (field.metadata or {})}


def with_bars(table: pd.DataFrame, marks: Mapping[str, str]) -> pd.DataFrame:
    for name, kind in marks.items():
        join = _joiner(kind)
        table[name] = table[name].map({cell: join(cell) or np.nan for cell in table[name].dropna().unique()})
    return table


def _joiner(kind: str) -> Callable[[str], str | None]:
    def parts(cell: str) -> list[str]:
        if kind == "list":
            return [str(part) for part in json.loads(cell) if part is not None]
        if kind == "brackets":
            return _in_brackets(cell)
        return [part.strip() for part in cell.split(None if kind == "words" else kind) if part.strip()]

    return lambda cell: "|".join(parts(cell)) or None


def _in_brackets(cell: str) -> list[str]:
    cell = re.sub(SCALAR, r"\1", cell)
    if not re.fullmatch(BRACKETED, cell):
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
