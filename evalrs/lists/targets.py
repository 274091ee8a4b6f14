"""The truth of saved lists, in the user's own ids."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from evalrs.data.codes import ranges
from evalrs.lists.comparable_ids import PADDING_ID, are_equal, hashes_of, join, like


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

    def copy(self) -> "Targets":
        """Return the same in memory of its own, since a frame that it came from may change."""
        gains = None if self.gains is None else self.gains.copy()
        return replace(
            self, users=pa.concat_arrays([self.users]), items=pa.concat_arrays([self.items]), gains=gains
        )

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
        (known, owners) = self.index
        hashes = hashes_of(users)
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
