"""Where each target stands in its user's list.

A cheap pass over all cells marks the few that could be hits. Only those are compared with the targets.
"""

import numpy as np

from evalrs.scorer.blocks import Lists
from evalrs.scorer.fingerprints import MIXER, are_equal, fingerprints, join, pair_keys
from evalrs.scorer.targets import Targets

_SLOTS_FOR_EACH_TARGET = 16
_ROW_MIXER = np.uint64(0xD6E8FEB86659FD93)


def find_hits(lists: Lists, positions: np.ndarray, truth: Targets) -> tuple[np.ndarray, np.ndarray]:
    """The targets that `lists` hold, and the first rank of each. `positions` are the users' in `truth`."""
    targets, counts = truth.of(positions)
    if not len(targets):
        return targets, np.empty(0, dtype=np.int32)
    lists, wanted = lists.like(truth.items), truth.items.take(targets)
    prints, owners = fingerprints(wanted), np.repeat(np.arange(len(counts)), counts)
    mark = _equal_to_the_target if counts.max() == 1 else _like_any_target
    rows, places = lists.locate(mark(lists, owners, prints))
    picked = lists.take(rows, places)
    keys = pair_keys(owners, prints)
    order = np.argsort(keys)
    found = join(
        keys[order],
        pair_keys(rows, fingerprints(picked)),
        lambda at, of: are_equal(wanted.take(order[at]), picked.take(of)),
    )
    never = np.iinfo(np.int32).max
    ranks = np.full(len(targets), never, dtype=np.int32)
    hits = np.flatnonzero(found >= 0)
    np.minimum.at(ranks, order[found[hits]], (places[hits] + 1).astype(np.int32))
    held = np.flatnonzero(ranks != never)
    return targets[held], ranks[held]


def _equal_to_the_target(lists: Lists, owners: np.ndarray, prints: np.ndarray) -> np.ndarray:
    cells = lists.prints()
    target = np.full(len(lists.users), 113, dtype=cells.dtype)  # for a user with none, anything but padding
    target[owners] = prints  # an id that wraps round in a narrow type marks a cell in vain, no more
    return cells == lists.spread(target)


def _like_any_target(lists: Lists, owners: np.ndarray, prints: np.ndarray) -> np.ndarray:
    """A Bloom filter of (row, id), with one hash."""
    bits = (len(owners) * _SLOTS_FOR_EACH_TARGET).bit_length()
    salts = (np.arange(len(lists.users), dtype=np.uint64) * _ROW_MIXER).view(np.int64)
    taken = np.zeros(1 << bits, dtype=bool)
    taken[_slots(prints + salts[owners], bits)] = True
    slots = _slots(lists.prints() + lists.spread(salts), bits)
    if slots.flags.c_contiguous:
        return taken.take(slots, mode="wrap")
    return taken.take(slots.T, mode="wrap").T


def _slots(salted: np.ndarray, bits: int) -> np.ndarray:
    unsigned = salted.view(np.uint64)
    unsigned *= MIXER
    unsigned >>= np.uint64(64 - bits)
    return salted
