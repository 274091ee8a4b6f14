"""The table that shows each column with its role and a few values."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from evalrs.errors import InputError
from evalrs.io.roles import ColumnMap, find_roles, name_key
from evalrs.io.table import Table, as_text, first_rows
from evalrs.io.text_table import Column, TextTable, to_terminal, words

SHOWN_VALUES = 3
_MAX_COLUMNS = 40
_MAX_LETTERS = 48


def columns_table(title: str, values: Mapping[str, Sequence[str]], roles: Mapping[str, str]) -> TextTable:
    """Return the table. `values` has a few of each column's, and `roles` the column of each role."""
    shown = [name for place, name in enumerate(values) if place < _MAX_COLUMNS or name in roles.values()]
    taken = [", ".join(role for role, column in roles.items() if column == name) for name in shown]
    columns = [
        Column("role", list(map(words, taken))),
        Column("values", [words(_shortened(values[name])) for name in shown]),
    ]
    more = len(values) - len(shown)
    return TextTable(title, "column", shown, columns, [f"There are {more:,} more columns."] if more else [])


@contextmanager
def showing_columns(table: Table, roles: Iterable[str], given: ColumnMap) -> Iterator[None]:
    """Add the table of columns to a refusal, with those of `roles` that their names give."""
    try:
        yield
    except InputError as error:
        error.preview = error.preview or _preview(table, roles, given)
        raise


def _preview(table: Table, roles: Iterable[str], given: ColumnMap) -> str:
    """Return a table's first rows as text, with the role of each column."""
    top = first_rows(table, table.names[: 10 * _MAX_COLUMNS], rows=100)
    if top is None:
        return ""
    values = {}
    for name in top.arrays:
        values[name] = as_text(top[name].values).drop_null().unique()[:SHOWN_VALUES].to_pylist()
    by_key = {name_key(name): name for name in table.names}
    found = {
        role: by_key[name_key(name)] for role, name in given.items() if name and name_key(name) in by_key
    }
    for role in roles:
        with suppress(InputError):  # the role is in doubt
            free = [name for name in table.names if name not in found.values() and role not in given]
            found |= find_roles(free, required=[], optional=[role], where=table, nested=table.leaves)
    return to_terminal([columns_table(table.short_name, values, found)])


def _shortened(values: Sequence[str]) -> str:
    text = ", ".join(values[:1])
    for value in values[1:]:
        if len(text) + len(value) + 2 <= _MAX_LETTERS:
            text += f", {value}"
    return text if len(text) <= _MAX_LETTERS else f"{text[: _MAX_LETTERS - 3]}..."
