"""TREC's runs and qrels. As for trec_eval, a line may be a comment, or have more fields than it needs."""

import re
from dataclasses import replace

from evalrs.errors import InputError
from evalrs.ingest.lists.parts import PREDICTIONS, TRUTH, ListSource
from evalrs.io.delimited import DelimitedTable
from evalrs.io.numbers import are_numbers
from evalrs.io.table import Batch, Table

_RUN = ("user_id", "Q0", "item_id", "TREC's rank", "score", "tag")
_QRELS = ("user_id", "iteration", "item_id", "relevance")
_SPACED = re.compile(rb"\S+[ \t]+Q?0[ \t]+\S+[ \t]+-?\d+(?:\s.*)?")


def open_trec(part: ListSource, table: Table) -> Table | None:
    """The file under TREC's names, if it is of that form. `table` is the file as any other would be opened."""
    if not isinstance(table, DelimitedTable):
        return None
    lines = part.first_lines()
    first = next((line for line in lines if line and not line.startswith(b"#")), b"")
    spaced = bool(_SPACED.fullmatch(first))
    if first and (spaced or not table.has_header):
        part = replace(part, options=replace(part.options, comments=True))
        table = part.open() if any(line.startswith(b"#") for line in lines) else table
    if found := _as_trec(part, table):
        return found
    # Any white space divides the fields, even if tabs and spaces are mixed, or the ids hold commas.
    if not spaced or b" " not in first or part.options.separator or table.separator == " ":
        return None
    part = replace(part, options=replace(part.options, separator=" "))
    return _as_trec(part, part.open())


def _as_trec(part: ListSource, table: Table) -> Table | None:
    """Return the table as a TREC run or qrels, or None if it is neither."""
    if len(table.names) < len(_QRELS):
        return None
    # The qrels line `q 0 1 2` looks like the header of a wide table.
    marks = {"Q0", "0"} if part.side == TRUTH and table.separator == " " else {"Q0"}
    if table.has_header and (table.names[1].upper() not in marks or part.roles(table.names, ["user"], table)):
        return None
    part = replace(part, options=replace(part.options, extra_fields=True, separator=table.separator))
    top = part.open(ragged=True, header=_RUN).top()
    kind = top and _kind(part, top, len(table.names))
    if not kind:
        return None
    if kind != part.side:
        raise InputError(f"{table} is a TREC file, but not the kind for {part.side}. Swap the two files.")
    names = _QRELS if kind == TRUTH else _RUN
    # Rows that all have one length are parsed far more quickly under as many names.
    widths = {len(line.split()) for line in part.first_lines() if line and not line.startswith(b"#")}
    extra = range(len(names), len(table.names)) if widths == {len(table.names)} else ()
    return part.open(header=(*names, *(f"column {place + 1}" for place in extra)), ragged=bool(extra))


def _kind(part: ListSource, top: Batch, width: int) -> str | None:
    """The side that these rows are for. A wide table could have the item 0 at the top of each list."""
    marks = {str(mark).upper() for mark in top["Q0"].text().unique().to_pylist()}
    fifth = top["score"].text()
    if width >= len(_RUN) and (part.side == PREDICTIONS or not fifth.null_count):
        scored = are_numbers(top["score"]) or (part.side == PREDICTIONS and width == len(_RUN))
        if marks == {"Q0"} and (scored or part.side == PREDICTIONS):
            return PREDICTIONS
        if marks == {"0"} and scored and not are_numbers(top["tag"]):
            return PREDICTIONS
    if part.side == PREDICTIONS:
        return TRUTH if width == len(_QRELS) and marks <= {"Q0", "0"} and top.table.separator == " " else None
    # So could a matrix with no header have a first column of 0; but it has only numbers, and no user twice.
    users = top["user_id"].text()
    matrix = not fifth.null_count and are_numbers(top["score"]) and are_numbers(top["item_id"])
    matrix = matrix and marks == {"0"} and len(users.unique()) == len(users)
    return TRUTH if "qrel" in part.content.file_name or (marks <= {"Q0", "0"} and not matrix) else None
