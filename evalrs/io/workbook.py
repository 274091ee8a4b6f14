"""A sheet of a workbook as CSV text, so that titles, totals and headers follow the rules for text tables."""

import csv
import datetime
import io
from collections.abc import Collection
from typing import Any

from evalrs.errors import InputError
from evalrs.io.wording import listed

OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits


def is_workbook(members: Collection[str]) -> bool:
    """Return whether a zip with these members is an Office or OpenDocument file."""
    return "[Content_Types].xml" in members or "META-INF/manifest.xml" in members


def sheet_as_csv(content: bytes, name: str, sheet: str | None) -> bytes:
    """Return the named sheet, or else the only one that holds anything. A row keeps its number as a line."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet = sheet or _only_sheet(workbook, name)
        if sheet not in workbook.sheet_names:
            raise InputError(f"{name} has no sheet {sheet!r}. Name one of {workbook.sheet_names[:10]}.")
        rows = workbook.get_sheet_by_name(sheet).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"{name} cannot be read as a workbook ({error}). Save the table as CSV.") from error
    first_column = min((_first_filled(row) for row in rows), default=0)
    text = io.StringIO()
    csv.writer(text).writerows([_cell_text(cell) for cell in row[first_column:]] for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _only_sheet(workbook: Any, name: str) -> str:
    filled = [sheet for sheet in workbook.sheet_names if workbook.get_sheet_by_name(sheet).height]
    if not filled:
        raise InputError(f"{name} is empty. Export it again.")
    if len(filled) > 1:
        raise InputError(
            f"{name} has the sheets {listed([repr(sheet) for sheet in filled])}. Name one as if the workbook "
            f"were a folder, as in {name}/{filled[0]}; or copy all the rows to one."
        )
    return filled[0]


def _first_filled(row: list[Any]) -> int:
    return next((place for place, cell in enumerate(row) if cell != ""), len(row))


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float) and abs(cell) >= _EXACT_BELOW:
        return f"{cell:.14E}"  # which is refused as an id, since digits are lost
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, datetime.date | datetime.time) else str(cell)
