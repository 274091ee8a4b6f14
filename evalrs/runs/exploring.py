"""`evalrs explore`: saved lists, randomised for serving, with each row's exact propensity."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from evalrs.data.codes import Ids
from evalrs.errors import InputError
from evalrs.ingest.lists.coding import coded
from evalrs.ingest.lists.forms import infer_list_schema
from evalrs.ingest.lists.rows import read_alike
from evalrs.ingest.logged.columns import given_roles, roles_in
from evalrs.ingest.logged.log import Coded
from evalrs.ingest.logged.policy import Opened
from evalrs.io.files import atomic_path
from evalrs.io.hints import option
from evalrs.io.roles import ColumnMap
from evalrs.io.table import ReadOptions
from evalrs.lists.blocks import RowBlock, as_ragged
from evalrs.lists.comparable_ids import joined
from evalrs.lists.outcomes import PAD
from evalrs.lists.ranked import refuse_other_than_ids
from evalrs.notes import Note, warning
from evalrs.offpolicy.exploration import randomise
from evalrs.seeds import generator

FORMATS = (".parquet", ".csv")


@dataclass(frozen=True, eq=False)
class Exploration:
    """Randomised lists to serve and log. `rows` has the key, `position`, `item_id`, `propensity` and
    `propensity_prefix` of each item to show.
    """

    rows: pd.DataFrame
    lists: int
    changed: int
    reading: str
    notes: list[Note]

    def save(self, path: Path) -> None:
        with atomic_path(path) as scratch:
            if path.suffix.lower() == ".csv":
                self.rows.to_csv(scratch, index=False)
            else:
                self.rows.to_parquet(scratch, index=False)


def explore(
    lists: Any,
    epsilon: float,
    seed: int,
    *,
    positions: int | None = None,
    columns: ColumnMap | None = None,
    options: ReadOptions | None = None,
) -> Exploration:
    """Shuffle a share `epsilon` of the lists, and keep the first `positions` items of each."""
    if not 0 < epsilon <= 1:
        raise InputError(
            f"epsilon is {epsilon:g}. Give the share of lists to shuffle, above 0 and at most 1, as in "
            f"{option('epsilon', 0.05)}."
        )
    given = given_roles(columns)
    source = Opened.of(lists, "the lists", given, options or ReadOptions())
    # A user may have several impressions, each with a list of its own.
    impression = roles_in(source.table, ["impression"], given).get("impression")
    named = {"user": impression} if impression else {}
    schemas = [infer_list_schema(replace(part, columns=part.columns | named)) for part in source.parts]
    first = schemas[0]
    keys = []
    items = []
    for block in read_alike(schemas, None):
        keys.append(block.users)
        items.append((block if isinstance(block, RowBlock) else as_ragged(block)).items.unique())
    if not keys:
        raise InputError(f"{first.table} has no rows. Export it again.")
    owners = Coded.of(joined(keys)).ids.values
    catalogue = _catalogue(joined(items).drop_null(), first.table)
    found = coded(schemas, owners, catalogue, depth=sys.maxsize)
    refuse_other_than_ids(found, catalogue, first.table)
    codes = _without_repeats(found.codes)
    is_item = codes != PAD
    lengths = is_item.sum(axis=1)
    if lengths.max() < 2:
        raise InputError(
            f"{first.table} has one item in each list, so there is nothing to shuffle. Save longer lists."
        )

    served = randomise(lengths, positions or int(lengths.max()), epsilon, generator(seed, "exploration"))
    rows = pd.DataFrame(
        {
            first.user if first.names_its_keys else "user_id": owners[served.owners],
            "position": served.places + 1,
            "item_id": catalogue.values[codes[is_item][served.sources]],
            "propensity": served.propensities,
            "propensity_prefix": served.prefix_propensities,
        }
    )
    is_moved = served.sources != (np.cumsum(lengths) - lengths)[served.owners] + served.places
    notes = [note for schema in schemas for note in schema.table.notes]
    notes += [warning(code, text) for schema in schemas for code, text in schema.seen.warnings.items()]
    changed = len(np.unique(served.owners[is_moved]))
    return Exploration(
        rows, int(np.count_nonzero(lengths)), changed, first.described(first.table.short_name), notes
    )


def _catalogue(items: pa.Array, where: object) -> Ids:
    """Return the ids in the lists, without the -1 that pads short ones."""
    ids = Coded.of(items).ids.values if len(items) else np.zeros(0, dtype=np.int64)
    ids = ids[ids != ("-1" if ids.dtype == object else -1)]
    if not len(ids):
        raise InputError(f"{where} has only empty lists. Export it again.")
    return Ids(ids)


def _without_repeats(codes: np.ndarray) -> np.ndarray:
    """An item counts at its first place. A second copy would double its chance, and the propensities would be wrong."""
    order = np.argsort(codes, axis=1, kind="stable")
    ordered = np.take_along_axis(codes, order, axis=1)
    is_repeat = np.zeros(codes.shape, dtype=bool)
    np.put_along_axis(is_repeat, order[:, 1:], ordered[:, 1:] == ordered[:, :-1], axis=1)
    return np.where(is_repeat, PAD, codes)
