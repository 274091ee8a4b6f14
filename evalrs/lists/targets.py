"""The truth of saved lists, in the user's own ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.data.codes import ranges
from evalrs.errors import InputError
from evalrs.io.ids import exact_integers
from evalrs.io.table import matches, to_mask
from evalrs.lists.blocks import Lists, Picks, as_ragged
from evalrs.lists.comparable_ids import GAP, MIXER, PADDING_ID, are_equal, hashes_of, join, like
from evalrs.lists.layout import Layout
from evalrs.lists.outcomes import Truth, owners_of
from evalrs.lists.rows import read_alike
from evalrs.notes import info


@dataclass(frozen=True, eq=False)
class Targets:
    """The targets of `users[u]` are `items[starts[u]:starts[u + 1]]`, each once. A user may have none."""

    users: pa.Array
    starts: np.ndarray
    items: pa.Array
    gains: np.ndarray | None
    ends_differ: bool  # whether the ends of the items' ids tell them apart, which spares hashing the rest
    text_hashes: np.ndarray | None  # the items' hashes, unless they are integers
    unit: str = ""  # where `users` are queries, what is resampled: "user", "session" or "item"
    units: pa.Array | None = None  # that of each query

    @property
    def noun(self) -> str:
        return "query" if self.unit else "user"

    def item_hashes(self, targets: np.ndarray) -> np.ndarray:
        return (self.items.to_numpy() if self.text_hashes is None else self.text_hashes)[targets]

    @cached_property
    def index(self) -> tuple[np.ndarray, np.ndarray]:
        """The users' hashes in rising order, and whose each is."""
        hashes = hashes_of(self.users)
        owners = np.argsort(hashes)
        return hashes[owners], owners

    @cached_property
    def like_padding(self) -> np.ndarray:
        """The targets whose id is -1, which a list's padding must not hit."""
        padding = like(PADDING_ID, self.items)
        hashes = self.items.to_numpy() if self.text_hashes is None else self.text_hashes
        likely = np.flatnonzero(hashes == hashes_of(padding, self.ends_differ)[0])
        return likely[are_equal(self.items.take(likely), padding[0])]

    def positions(self, users: pa.Array, likely_first: int = 0) -> np.ndarray:
        """Where each of `users` stands here, or -1. Lists often come in the truth's order, so try that first."""
        users = like(users, self.users)
        likely = self.users.slice(likely_first, len(users))
        if len(likely) == len(users) and are_equal(likely, users).all():
            return np.arange(likely_first, likely_first + len(users))
        (known, owners), hashes = self.index, hashes_of(users)
        order = np.argsort(hashes)  # a search for keys in order stays in the processor's cache
        if pa.types.is_integer(users.type) and not users.null_count:
            wanted = hashes[order]
            found = np.searchsorted(known, wanted)
            found[known.take(found, mode="clip") != wanted] = -1
        else:
            found = join(
                known,
                hashes[order],
                lambda at, of: are_equal(self.users.take(owners[at]), users.take(order[of])),
            )
        positions = np.empty(len(users), dtype=np.int64)
        positions[order] = np.where(found < 0, -1, owners[found])
        return positions

    def of(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The targets of the users at `positions`, and how many each has. Position -1 has none."""
        firsts = self.starts[positions]
        counts = np.where(positions < 0, 0, self.starts[positions + 1] - firsts)
        return ranges(firsts, counts), counts


def read_targets(layouts: Sequence[Layout], where: object, *, skip_empty: bool = False) -> Targets:
    blocks, padded = [], False
    for block in read_alike(layouts, None):
        padded |= not isinstance(block, Picks)
        blocks.append(block if isinstance(block, Picks) else _without_padding(block))
    if not blocks:
        raise InputError(f"{where} has no rows. Give each test user's held-out items.")
    rows = Picks.join(blocks)
    del blocks
    if padded and not layouts[0].table.keeps_types:
        rows = _without_gaps(rows, layouts[0])
    n_rows, rows = len(rows.users), rows.by_user()
    if layouts[0].places and n_rows > len(rows.users):
        raise InputError(
            f"{where} has a column for each target, but several rows for one user. Give each user one row, or "
            "name the columns user_id, item_id and relevance."
        )
    starts, items, gains = rows.starts, rows.items, rows.numbers[0] if rows.numbers else None
    ends_differ = _ends_differ(items)
    hashes = hashes_of(items, ends_differ)
    if (gains is not None and (gains <= 0).any()) or _may_repeat(hashes, rows.lengths):
        encoded = items.dictionary_encode()
        kept = Truth.from_rows(owners_of(starts), encoded.indices.to_numpy(), gains, keep_empty=True)
        starts = kept.starts[np.searchsorted(kept.users, np.arange(len(starts)))]
        items, gains = encoded.dictionary.take(kept.items), kept.gains
        hashes = hashes_of(items, ends_differ)
    if not len(items):
        raise InputError(f"{where} has no target. Give at least one item, with a relevance above 0.")
    text_hashes = None if pa.types.is_integer(items.type) else hashes
    users = rows.users
    if skip_empty:
        users, starts = users.filter(pa.array(np.diff(starts) > 0)), np.unique(starts)
    return Targets(users, starts, items, gains, ends_differ, text_hashes)


def _without_padding(lists: Lists) -> Picks:
    lists = as_ragged(lists)
    padding = like(PADDING_ID, lists.items)[0]
    kept = to_mask(pc.not_equal(lists.items, padding))
    return Picks(
        lists.users, np.searchsorted(np.flatnonzero(kept), lists.starts), lists.items.filter(pa.array(kept))
    )


def _without_gaps(rows: Picks, layout: Layout) -> Picks:
    """R pads rows of integers with NA, and Python with None. Among other ids, those are names."""
    if pa.types.is_integer(rows.items.type) or not matches(rows.items[:16], rf"-?\d+|{GAP}").all():
        return rows
    gaps = matches(rows.items, GAP)
    if not gaps.any() or gaps.all() or (items := exact_integers(rows.items.filter(pa.array(~gaps)))) is None:
        return rows
    gap = rows.items[int(gaps.argmax())].as_py()
    layout.table.note(
        info(
            "padding_in_truth",
            f"{layout.table}: {gap!r} among integer ids is read as padding, not as a target.",
        )
    )
    return Picks(rows.users, np.searchsorted(np.flatnonzero(~gaps), rows.starts), items)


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
