"""The items that queries are to rank, as codes."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from evalrs.data.codes import ranges

_BLOCK_CELLS = 1 << 20


@dataclass(frozen=True, eq=False)
class Candidates:
    """Query q ranks `items[starts[n]:starts[n + 1]]`, where n is `lists[q]`. Queries may share a list.

    A list has no item twice, and is in random order. An id outside a catalogue of n items has the code n + its
    position in `unknown_ids`. Leaving those out would show which new items are somebody's target.

    Each of `features` has a value for each entry of `items`.
    """

    lists: np.ndarray
    starts: np.ndarray
    items: np.ndarray
    unknown_ids: np.ndarray
    features: Mapping[str, np.ndarray] = field(default_factory=dict)

    def __getitem__(self, rows: np.ndarray | slice) -> "Candidates":
        return replace(self, lists=self.lists[rows])

    @property
    def lengths(self) -> np.ndarray:
        return self.starts[self.lists + 1] - self.starts[self.lists]

    @property
    def extremes(self) -> tuple[int, int]:
        """The fewest and the most, among the queries that have any."""
        most = int(self.lengths.max())
        return int(self.lengths.min(initial=most, where=self.lengths > 0)), most

    @property
    def digest(self) -> str:
        """Return a hash of all the lists, whichever queries have them."""
        digest = hashlib.sha256(str(self.unknown_ids.tolist()).encode())
        for array, kind in ((self.starts, "<i8"), (self.items, "<i4")):
            digest.update(np.ascontiguousarray(array, kind).data)
        return digest.hexdigest()

    def distinct(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The lists in use, end to end; their lengths; and which of them each query has."""
        used, places = np.unique(self.lists, return_inverse=True)
        lengths = self.starts[used + 1] - self.starts[used]
        return self.items[ranges(self.starts[used], lengths)], lengths, places

    @property
    def entries(self) -> np.ndarray:
        """The positions in `items` of each query's candidates, one query after another."""
        return ranges(self.starts[self.lists], self.lengths)

    def blocks(self, width: int = 1) -> Iterator[slice]:
        """Queries, so few at a time that their lists, and `width` cells for each, take little memory."""
        used = np.unique(self.lists)
        size = max(1, len(self.lists))
        mean = int((self.starts[used + 1] - self.starts[used]).sum()) // size
        step = max(1, _BLOCK_CELLS // max(1, width, mean))
        return (slice(start, start + step) for start in range(0, len(self.lists), step))

    def hold(self, codes: np.ndarray) -> np.ndarray:
        """Whether each of `codes`, which has a row for each query, is among that query's candidates."""
        found = np.zeros(codes.shape, dtype=bool)
        for rows in self.blocks(codes.shape[1]):
            items, lengths, places = self[rows].distinct()
            if len(items):
                keys = np.sort((np.repeat(np.arange(len(lengths)), lengths) << 32) + items)
                wanted = (places.astype(np.int64)[:, None] << 32) + codes[rows]
                found[rows] = keys.take(np.searchsorted(keys, wanted), mode="clip") == wanted
        return found


@dataclass(frozen=True, eq=False)
class GivenCandidates:
    """What `Dataset.read` was given. The last of its lists is empty, for those who have none.

    Each array has a list's number: for each user code, for each event (by its session), and for each item code.
    With none of them, the first list is for all.
    """

    all: Candidates
    of_user: np.ndarray | None = None
    of_event: np.ndarray | None = None
    of_item: np.ndarray | None = None
    by: str = ""  # "user", "session" or "item"; "" for one list
    keys: str = ""  # a digest of whose the lists are
    adds_targets: bool = False  # the lists are negatives


def shuffled(owners: np.ndarray, items: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return `items` by ascending owner, in random order within each. A sort of packed keys is far quicker than
    argsort.
    """
    span = int(items.max(initial=0)) + 1
    room = 2**62 // (span * (int(owners.max(initial=0)) + 1))
    keys = (owners.astype(np.int64) * room + random.integers(room, size=len(items))) * span + items
    keys.sort()
    return (keys % span).astype(np.int32)


def shuffled_once_each(owners: np.ndarray, items: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return the position of each owner's first entry of each item: by owner, and in random order within each.

    `owners` ascend from 0. The order is that of a keyed one-to-one hash of the item code, so it does not depend on
    the order of the entries, and one sort also brings an item's entries together.
    """
    salts = random.integers(1 << 32, size=int(owners.max(initial=0)) + 1, dtype=np.uint32)
    hashes = items.astype(np.uint32) + salts[owners]
    for multiplier in (0x85EBCA6B, 0xC2B2AE35):  # the finalizer of MurmurHash3
        hashes ^= hashes >> np.uint32(16)
        hashes *= np.uint32(multiplier)
    keys = (owners.astype(np.int64) << 32) + hashes
    return np.unique(keys, return_index=True)[1]
