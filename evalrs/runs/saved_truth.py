"""The rows of a saved truth, for the tests that need more than its targets: what was shown, or another column."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from evalrs.data.candidates import Candidates, shuffled_once_each
from evalrs.data.codes import ABSENT, Ids
from evalrs.errors import MissingInput
from evalrs.ingest.lists.list_cells import holds_lists
from evalrs.ingest.lists.list_schema import ListSchema
from evalrs.ingest.lists.rows import read_alike
from evalrs.ingest.values import to_values
from evalrs.io.flags import to_grades
from evalrs.io.roles import name_key, plain_name
from evalrs.lists.blocks import RowBlock
from evalrs.lists.comparable_ids import joined, read_ids
from evalrs.lists.outcomes import owners_of
from evalrs.lists.ranked import codes_of
from evalrs.metrics.metric_context import HeldOut
from evalrs.seeds import generator


@dataclass(frozen=True)
class SavedTruth:
    """The tables of a truth. They are read again when a test asks for their rows."""

    schemas: Sequence[ListSchema]

    def shown(self) -> RowBlock | None:
        """Return each query's items, if the truth also has those that were not clicked."""
        if "relevance" not in self.schemas[0].numbers:
            return None
        rows = RowBlock.join(
            [block for block in read_alike(self.schemas, None) if isinstance(block, RowBlock)]
        )
        return rows if (rows.numbers[0] <= 0).any() else None

    def held_out(self, ids: np.ndarray, catalogue: Ids, columns: Sequence[str] | None) -> HeldOut:
        """Return the rows of the queries with these ascending `ids`, with some of their columns or all."""
        wanted = None if columns is None else {name_key(name) for name in columns}
        queries = []
        items = []
        relevant = []
        frames = []
        for schema in self.schemas:
            for batch in schema.table.batches():
                if schema.item is None or holds_lists(batch[schema.item], schema):
                    raise MissingInput("it needs a truth with a row for each held-out event")
                queries.append(read_ids(batch[schema.user]))
                items.append(read_ids(batch[schema.item]))
                if grades := schema.numbers.get("relevance"):
                    relevant.append(to_grades(batch[grades], blank_is_no=schema.blank_is_no) > 0)
                else:
                    relevant.append(np.ones(len(batch), dtype=bool))
                names = [name for name in schema.table.names if wanted is None or name_key(name) in wanted]
                values = {plain_name(name): to_values(batch[name]).to_pandas() for name in names}
                frames.append(pd.DataFrame(values, index=range(len(batch))))
        owners = codes_of(joined(queries), Ids(ids))
        kept = owners != ABSENT
        frame = pd.concat(frames, ignore_index=True)[kept]
        return HeldOut(
            owners[kept], codes_of(joined(items), catalogue)[kept], np.concatenate(relevant)[kept], frame
        )


def as_candidates(shown: RowBlock, ids: np.ndarray, catalogue: Ids) -> Candidates:
    """Return what `SavedTruth.shown` gave, for the queries with these ascending `ids`."""
    owners = codes_of(shown.users, Ids(ids))[owners_of(shown.starts)]
    items = codes_of(shown.items, catalogue)
    kept = shuffled_once_each(owners, items, generator(1, "order of candidates"))
    starts = np.searchsorted(owners[kept], np.arange(len(ids) + 1))
    return Candidates(np.arange(len(ids)), starts, items[kept], catalogue.values[:0])


def items_outside(items: pa.Array, catalogue: Ids) -> pa.Array:
    """Return the distinct ones that the catalogue lacks, ascending."""
    items = items.unique()
    items = items.filter(pa.array(codes_of(items, catalogue) == ABSENT))
    return items.sort()
