"""Reading the truth of saved lists."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.errors import InputError
from evalrs.ingest.lists.list_schema import ListSchema
from evalrs.ingest.lists.rows import read_alike
from evalrs.io.ids import exact_integers
from evalrs.io.table import matches, to_mask
from evalrs.lists.blocks import ListBlock, RowBlock, as_ragged
from evalrs.lists.comparable_ids import GAP, MIXER, PADDING_ID, hashes_of, like
from evalrs.lists.outcomes import owners_of
from evalrs.lists.targets import Targets
from evalrs.lists.truth import Truth
from evalrs.notes import info


def read_targets(schemas: Sequence[ListSchema], where: object, *, skip_empty: bool = False) -> Targets:
    """Read each user's relevant items and their grades."""
    blocks = []
    padded = False
    for block in read_alike(schemas, None):
        padded |= not isinstance(block, RowBlock)
        blocks.append(block if isinstance(block, RowBlock) else _without_padding(block))
    if not blocks:
        raise InputError(f"{where} has no rows. Give each test user's held-out items.")
    rows = RowBlock.join(blocks)
    del blocks
    if padded and not schemas[0].table.keeps_types:
        rows = _without_gaps(rows, schemas[0])
    n_rows = len(rows.users)
    rows = rows.by_user()
    if schemas[0].places and n_rows > len(rows.users):
        raise InputError(
            f"{where} has a column for each target, but several rows for one user. Give each user one row, or "
            "name the columns user_id, item_id and relevance."
        )
    starts = rows.starts
    items = rows.items
    gains = rows.numbers[0] if rows.numbers else None
    ends_differ = _ends_differ(items)
    hashes = hashes_of(items, ends_differ)
    if (gains is not None and (gains <= 0).any()) or _may_repeat(hashes, rows.lengths):
        encoded = items.dictionary_encode()
        kept = Truth.of_targets(owners_of(starts), encoded.indices.to_numpy(), gains, keep_empty=True)
        starts = kept.starts[np.searchsorted(kept.ids, np.arange(len(starts)))]
        items = encoded.dictionary.take(kept.items)
        gains = kept.gains
        hashes = hashes_of(items, ends_differ)
    if not len(items):
        raise InputError(f"{where} has no target. Give at least one item, with a relevance above 0.")
    text_hashes = None if pa.types.is_integer(items.type) else hashes
    users = rows.users
    if skip_empty and (left_out := np.count_nonzero(starts[1:] == starts[:-1])):
        text = f"{where}: {left_out:,} of its {len(users):,} users or queries have no relevant item, and are left out."
        schemas[0].table.note(info("users_without_targets", text))
        users = users.filter(pa.array(np.diff(starts) > 0))
        starts = np.unique(starts)
    return Targets(users, starts, items, gains, ends_differ, text_hashes)


def _without_padding(lists: ListBlock) -> RowBlock:
    lists = as_ragged(lists)
    padding = like(PADDING_ID, lists.items)[0]
    kept = to_mask(pc.not_equal(lists.items, padding))
    return RowBlock(
        lists.users, np.searchsorted(np.flatnonzero(kept), lists.starts), lists.items.filter(pa.array(kept))
    )


def _without_gaps(rows: RowBlock, schema: ListSchema) -> RowBlock:
    """R pads rows of integers with NA, and Python with None. Among other ids, those are names."""
    if pa.types.is_integer(rows.items.type) or not matches(rows.items[:16], rf"-?\d+|{GAP}").all():
        return rows
    gaps = matches(rows.items, GAP)
    if not gaps.any() or gaps.all() or (items := exact_integers(rows.items.filter(pa.array(~gaps)))) is None:
        return rows
    gap = rows.items[int(gaps.argmax())].as_py()
    schema.table.note(
        info(
            "padding_in_truth",
            f"{schema.table}: {gap!r} among integer ids is read as padding, not as a target.",
        )
    )
    return RowBlock(rows.users, np.searchsorted(np.flatnonzero(~gaps), rows.starts), items)


def _ends_differ(items: pa.Array) -> bool:
    if pa.types.is_integer(items.type):
        return True
    sample = items.take(np.arange(0, len(items), len(items) // 2048 + 1)).unique()
    return len(np.unique(hashes_of(sample, True))) == len(sample)


def _may_repeat(hashes: np.ndarray, lengths: np.ndarray) -> bool:
    if lengths.max() <= 1:
        return False
    if (lengths == lengths[0]).all():  # many short sorts are quicker than one long one
        keys = np.sort(hashes.reshape(len(lengths), -1))
        return bool((keys[:, 1:] == keys[:, :-1]).any())
    keys = hashes.view(np.uint64) * MIXER
    keys += np.repeat(np.arange(len(lengths), dtype=np.uint64), lengths)
    keys.sort()
    return bool((keys[1:] == keys[:-1]).any())
