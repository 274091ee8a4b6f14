"""Session ids that look like decimals. As numbers, 7.1 and 7.10 would be one session."""

import pyarrow as pa

from evalrs.ingest.values import to_text, to_values
from evalrs.io.hints import column_option
from evalrs.io.ids import exact_integers, to_ids
from evalrs.io.numbers import number_text
from evalrs.io.roles import name_key, names_of
from evalrs.io.table import Cells, as_text, is_text, matches
from evalrs.notes import warning

_USUAL_KEYS = frozenset(names_of("session"))


def names_a_session(name: str) -> bool:
    return name_key(name) in _USUAL_KEYS


def to_named_sessions(cells: Cells, *, text: bool) -> pa.Array:
    """Convert session ids as any other column is converted where that loses nothing, so that naming the column changes
    no hash.
    """
    if cells.are_text and (text or not _plain_integers(cells)):
        return as_text(to_ids(cells, missing_ok=True))
    if pa.types.is_floating(cells.values.type):
        if is_text((ids := to_ids(cells, missing_ok=True)).type):
            cells.table.note(
                warning(
                    "float_sessions",
                    f"{cells.table}: {cells.name!r} holds floats, in which sessions such as 7.1 and 7.10 are "
                    "already one. If your log has such ids, load them as text.",
                )
            )
        return as_text(ids) if text else ids
    return to_text(cells) if text else to_values(cells)


def note_respelt(cells: Cells, values: pa.Array) -> None:
    """Note ids whose spelling was lost. Once 1e3 is the integer 1000, a split cannot tell."""
    if cells.are_text and pa.types.is_integer(values.type) and not _plain_integers(cells):
        cells.table.note(
            warning(
                "numeric_sessions",
                f"{cells.table}: {cells.name!r} is read as numbers, so ids such as 1e3 and 1000 are one. If the "
                f"split goes by sessions, pass {column_option('session', cells.name)}.",
            )
        )


def _plain_integers(cells: Cells) -> bool:
    """Return whether the cells are plain integers but for gaps, with which pandas writes 7 as 7.0."""
    if exact_integers(cells.values) is not None:
        return True
    return bool(matches(number_text(cells).drop_null(), r"-?\d+(?:\.0)?").all())
