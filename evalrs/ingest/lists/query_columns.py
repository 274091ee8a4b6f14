"""Lists that were added to the table of queries, where `items` is what a query shows and no list."""

from evalrs.data.tables import CANDIDATES, ITEMS, ROUND, TIME
from evalrs.errors import InputError
from evalrs.ingest.lists.aligned_columns import LIST_ROLES, parallel_columns
from evalrs.ingest.lists.list_cells import are_printed_lists
from evalrs.ingest.lists.list_schema import NOT_ITEMS, NUMBERED
from evalrs.ingest.lists.parts import LIST_NAMES, TRUTH, ListSource
from evalrs.io.hints import column_option
from evalrs.io.roles import name_key
from evalrs.io.table import Batch, is_list


def without_the_queries(part: ListSource, top: Batch | None, names: list[str], item: str | None) -> list[str]:
    """Return the columns beside `query_id` that may hold the lists or their order."""
    by_key = {name_key(name): name for name in names}
    query_owners = part.query_owners(names).values()
    shown = by_key.get(ITEMS)
    candidates = by_key.get(CANDIDATES)
    asked = [*filter(None, map(by_key.get, (TIME, ROUND)))]
    names = [name for name in names if name not in (*asked, *query_owners)]
    rest = [name for name in names if name not in (shown, candidates)]
    if part.side == TRUTH or item or not shown:
        return names
    places = [name for name in rest if NUMBERED.fullmatch(name) and not NOT_ITEMS.search(name)]
    if len(places) > 1 or any(name_key(name) in LIST_NAMES for name in rest):
        return rest
    if top is None or not asked:
        return names
    cells = [top[name] for name in rest if name in top.arrays]
    lists = [
        column.name
        for column in cells
        if is_list(column.values.type) or (column.are_text and are_printed_lists(column))
    ]
    unknown = [
        name for name in rest if not any(pattern.fullmatch(name_key(name)) for pattern in LIST_ROLES.values())
    ]
    if set(lists) & set(unknown):
        return lists
    if candidates and parallel_columns(top, candidates, lists):
        return [candidates, *lists]
    if rival := candidates or (ROUND in by_key and query_owners and unknown and unknown[-1]):
        raise InputError(
            f"{top.table}: {shown!r} or {rival!r} could hold the lists. Keep one, or pass {column_option('item')}."
        )
    return names
