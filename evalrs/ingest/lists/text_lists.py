"""A list written out in one cell: `3 1`, `3|1`, or as Python, numpy, JSON or SQL print it."""

import json
import re
from ast import literal_eval
from contextlib import suppress

import numpy as np
import pyarrow.compute as pc

from evalrs.io.table import Cells, array_of, derived, is_list, matches
from evalrs.lists.comparable_ids import starts_of

_WORDS = r"(?s).*\pL +[^\s|;,].*"
_CALL = re.compile(r"(?:array|tensor|set|frozenset)\((.*?)(?:,\s*(?:dtype|device)=.*)?\)", re.DOTALL)
_SCALAR = re.compile(r"\b(?:np\.\w+|tensor)\(([^()'\"]*)\)")
_QUOTED = r"""(?<!\\)(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_ENTRY = re.compile(rf"(?:np\.\w+\()?({_QUOTED})\)?|([^\s,;|]+)")
_STARTS_A_QUOTE = re.compile(r"""(?:^|[\s,;|(])["']""")
_QUOTED_BETWEEN_BARS = re.compile(rf"(?:^|\|) *{_QUOTED} *(?:\||$)")
_PAIRS = re.compile(r"[\[({][^\[({,\s]*[,\s][^\[({]*[\])}][,;|\s]*(?:[\[({]|$)|\[\S*\]$")


def entries_of(cells: Cells, *, ordered: bool = False) -> tuple[np.ndarray, Cells]:
    """Where each cell's list starts, and the lists end to end."""
    if is_list(cells.values.type):
        lengths = pc.list_value_length(cells.values).fill_null(0).to_numpy()
        entries = cells.values.flatten()
    else:
        rows = split_lists(cells, ordered=ordered)
        lengths = np.array([len(row) for row in rows])
        entries = array_of([entry for row in rows for entry in row])
    starts = starts_of(lengths)
    return starts, derived(
        cells, entries, lambda entry: int(np.searchsorted(starts, entry, side="right")) - 1
    )


def mark_between_titles(cells: Cells) -> str:
    """What divides the lists of this whole column, if their ids hold spaces. A cell without it is one id."""
    key = (cells.name, "mark between titles")
    decided = cells.table.decided
    if key not in decided:
        votes = dict.fromkeys("|;,", 0)
        for text in (some.text() for some in cells.whole_column() if some.are_text):
            for mark in votes:
                marked = text.filter(pc.match_substring(text, mark))
                votes[mark] += 2 * int(matches(marked, _WORDS).sum()) - len(marked)
        decided[key] = next((mark for mark, lead in votes.items() if lead > 0), "")
    return str(decided[key])


def split_lists(cells: Cells, *, ordered: bool) -> list[list[str]]:
    """Split cells of text into lists of ids."""
    text = cells.text()
    cells.refuse(matches(text, r"(?s).*\s\.\.\.[\s,].*"), ", a list cut short with dots. Save it as Parquet.")
    one_or_more = text.filter(pc.invert(pc.match_substring_regex(text, r"[|;]")))
    mark = mark_between_titles(cells) if matches(one_or_more, _WORDS).any() else ""
    lists = []
    for row, cell in enumerate(text.fill_null("").to_pylist()):
        if cell.endswith(")") and (call := _CALL.fullmatch(cell)):
            cell = call[1]
        brackets = cell[:1] + cell[-1:]
        inner = cell[1:-1].strip() if brackets in ("[]", "()", "{}") else cell
        if "(" in inner:
            inner = _SCALAR.sub(r"\1", inner)
        quoted = ('"' in inner or "'" in inner) and bool(_STARTS_A_QUOTE.search(inner))
        if quoted and inner is cell and "|" in cell:  # or else the quotes are a title's, as in Summer of '42
            quoted = bool(_QUOTED_BETWEEN_BARS.search(cell))
        bare = re.sub(_QUOTED, "x", inner) if quoted else inner
        if _PAIRS.match(bare) or (brackets == "()" and _PAIRS.match(cell) and ")" in bare):
            raise cells.error(row, ", a list of pairs or of lists. Keep only the item ids.")
        if brackets == "{}" and (": " in bare or (quoted and ":" in bare)):
            raise cells.error(row, ", a dict. Give a list of item ids, or a row for each item.")
        if ordered and brackets == "{}" and ", " in bare:  # SQL's arrays have no spaces
            raise cells.error(row, ", a set, which has no order. Give a list.")
        lists.append(_with_quotes(inner) if quoted else _plain(inner, mark))
    return lists


def _plain(text: str, mark: str) -> list[str]:
    if mark and text:
        return text.split(mark)
    for usual in "|;,":
        if usual in text:
            return text.split(usual)
    return text.split()


def _with_quotes(text: str) -> list[str]:
    return [
        _unquoted(quoted) if quoted else "" if bare in ("None", "null", "nan", "NaN") else bare
        for quoted, bare in _ENTRY.findall(text)
    ]


def _unquoted(quoted: str) -> str:
    if "\\" in quoted:
        with suppress(ValueError, SyntaxError):
            text = json.loads(quoted) if quoted[0] == '"' else literal_eval(quoted)
            return str(text).encode().decode()  # half a surrogate pair fails here
    return quoted[1:-1]
