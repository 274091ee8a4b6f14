"""Where each target stands in its user's list.

One cheap pass over all cells pairs a few with the target that each could be. Only those ids are compared.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from evalrs.lists.blocks import ListBlock, MatrixBlock
from evalrs.lists.comparable_ids import MIXER, are_equal, hashes_of, join, pair_keys, taken
from evalrs.lists.outcomes import Outcomes
from evalrs.lists.targets import Targets
from evalrs.lists.truth import Truth

_BLOCK_CELLS = 1 << 19
_SLOTS_FOR_EACH_TARGET = 16
_CROWDED = 255  # a slot that does not name one target


class PossibleHits(NamedTuple):
    """The places in the lists where an item may be a target."""

    rows: np.ndarray
    places: np.ndarray
    targets: np.ndarray  # positions among the block's targets


def outcomes_of(truth: Truth, lists: np.ndarray) -> Outcomes:
    """Match lists that are held in memory, as a row of item codes for each user of `truth`."""
    users = pa.array(np.arange(len(lists)))
    items = pa.array(truth.items.astype(np.int64))
    targets = Targets(users, truth.starts, items, gains=None, ends_differ=True, text_hashes=None)
    ranks = np.zeros(len(items), dtype=np.int32)
    step = max(1, _BLOCK_CELLS // max(1, lists.shape[1]))
    for start in range(0, len(lists) if lists.shape[1] else 0, step):
        block = MatrixBlock(users[start : start + step], lists[start : start + step])
        found, found_ranks = find_hits(block, block.users.to_numpy(), targets)
        ranks[found] = found_ranks
    return Outcomes(truth.starts, ranks, truth.gains, truth.skips_empty)


def find_hits(lists: ListBlock, positions: np.ndarray, truth: Targets) -> tuple[np.ndarray, np.ndarray]:
    """The targets that `lists` hold, and the first rank of each. `positions` are the users' in `truth`."""
    targets, counts = truth.of(positions)
    never = np.iinfo(np.int32).max
    ranks = np.full(len(targets), never, dtype=np.int32)
    if len(targets):
        lists = lists.like(truth.items)
        propose = _with_one_target if counts.max() == 1 else _with_many_targets
        rows, places, which = propose(lists, targets, counts, truth)
        hits = np.flatnonzero(are_equal(lists.take(rows, places), taken(truth.items, targets[which])))
        np.minimum.at(ranks, which[hits], (places[hits] + 1).astype(np.int32))
    held = np.flatnonzero(ranks != never)
    return targets[held], ranks[held]


def _with_one_target(
    lists: ListBlock, targets: np.ndarray, counts: np.ndarray, truth: Targets
) -> PossibleHits:
    cells = lists.hashes(truth.ends_differ)
    wanted = np.full(len(counts), 113, dtype=cells.dtype)  # for a user with no target, anything but padding
    wanted[counts > 0] = truth.item_hashes(
        targets
    )  # one that wraps round in a narrow type is proposed in vain
    rows, places = lists.locate(np.flatnonzero(cells == lists.spread(wanted)))
    kept = np.flatnonzero(counts[rows])
    return PossibleHits(rows[kept], places[kept], np.cumsum(counts)[rows[kept]] - 1)


def _with_many_targets(
    lists: ListBlock, targets: np.ndarray, counts: np.ndarray, truth: Targets
) -> PossibleHits:
    """Each row has a small hash table, whose slots hold the numbers of its targets, from 1."""
    bits = max(1, len(targets) * _SLOTS_FOR_EACH_TARGET // len(counts)).bit_length()
    tables = np.arange(len(counts)) << bits
    firsts = np.cumsum(counts) - counts
    numbers = np.arange(1, len(targets) + 1) - np.repeat(firsts, counts)
    numbers = np.minimum(numbers, _CROWDED).astype(np.uint8)
    wanted = truth.item_hashes(targets)
    hashes = lists.hashes(truth.ends_differ)
    homes = _slots(wanted, np.repeat(tables, counts), bits)
    slots = np.zeros(len(counts) << bits, dtype=np.uint8)
    slots[homes] = numbers
    slots[homes[slots[homes] != numbers]] = _CROWDED

    entries = slots.take(_slots(hashes, lists.spread(tables), bits), mode="wrap")
    cells = np.flatnonzero(entries != 0)
    (rows, places) = lists.locate(cells)
    entries = entries.ravel()[cells]
    which = firsts[rows] + entries - 1
    if len(unsure := np.flatnonzero(entries == _CROWDED)):
        crowd = np.flatnonzero(slots[homes] == _CROWDED)
        found = _search(lists, rows[unsure], places[unsure], homes[crowd] >> bits, targets[crowd], truth)
        which[unsure] = np.where(found < 0, firsts[rows[unsure]], crowd[found])  # any of the row's will fail
    if truth.text_hashes is None:
        return PossibleHits(rows, places, which)
    likely = np.flatnonzero(hashes.ravel()[cells] == wanted[which])  # strings are slow to fetch
    return PossibleHits(rows[likely], places[likely], which[likely])


def _slots(hashes: np.ndarray, tables: np.ndarray, bits: int) -> np.ndarray:
    mixed = np.multiply(hashes, MIXER.view(np.int64), dtype=np.int64, order="C")
    np.right_shift(mixed.view(np.uint64), np.uint64(64 - bits), out=mixed.view(np.uint64))
    mixed += tables
    return mixed


def _search(
    lists: ListBlock,
    rows: np.ndarray,
    places: np.ndarray,
    owners: np.ndarray,
    targets: np.ndarray,
    truth: Targets,
) -> np.ndarray:
    """Return which of `targets` each of these cells holds, or -1."""
    picked = lists.take(rows, places)
    wanted = truth.items.take(targets)
    keys = pair_keys(owners, hashes_of(wanted))
    order = np.argsort(keys)
    found = join(
        keys[order],
        pair_keys(rows, hashes_of(picked)),
        lambda at, of: are_equal(wanted.take(order[at]), picked.take(of)),
    )
    return np.where(found < 0, -1, order[found])
