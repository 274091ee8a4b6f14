"""Saved lists of any form as one frame, for those who need more of them than their hits."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from evalrs.errors import InputError
from evalrs.scorer.blocks import as_ragged
from evalrs.scorer.inputs import PREDICTIONS, parts_of
from evalrs.scorer.layout import open_layout
from evalrs.scorer.picks import Picks, in_order
from evalrs.scorer.reading import read_alike, several_rows


def read_lists(source: Any, *, depth: int = 100, max_cells: int | None = None) -> pd.DataFrame:
    """A frame indexed by user id, with a column for each of the first `depth` places, and gaps as NA.

    It holds all the rows in memory, so it refuses more than `max_cells` picks.
    """
    layouts = [open_layout(part) for part in parts_of(source, PREDICTIONS)]
    layout, blocks, cells = layouts[0], [], 0
    for block in read_alike(layouts, depth):
        if not isinstance(block, Picks):
            block = as_ragged(block)
            block = Picks(block.users, block.starts, block.items)
        blocks.append(block)
        _within(cells := cells + max(len(block.items), len(block.users)), max_cells, layout.table)
    if not blocks:
        raise InputError(f"{layout.table} has no rows. Check that the lists were saved.")
    picks = Picks.join(blocks)
    if layout.numbers:
        lists, _ = in_order(picks.by_user(), ranked=False, trec=layout.trec)
        picks = Picks(lists.users, lists.starts, lists.items)
    users = pd.Index(picks.users.to_pandas(), name="user_id")
    if users.has_duplicates:
        raise several_rows(layout.table, users[users.duplicated()].tolist()[0])
    lengths = picks.lengths
    width = int(np.clip(lengths.max(), 1, depth))
    _within(len(users) * width, max_cells, layout.table)
    columns = {}
    for place in range(width):
        ids = picks.items.take(pa.array(picks.starts[:-1] + place, mask=lengths <= place))
        columns[place] = ids.to_pandas(
            types_mapper={pa.int64(): pd.Int64Dtype()}.get if ids.null_count else None
        )
    return pd.DataFrame(columns).set_axis(users).sort_index()


def _within(cells: int, max_cells: int | None, where: object) -> None:
    if max_cells is not None and cells > max_cells:
        raise InputError(f"{where} has over {max_cells:,} picks. Send the test users' lists only, cut short.")
