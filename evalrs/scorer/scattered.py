"""A second pass, for users whose rows lie apart: in several files, or in a table that is not sorted by user."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from evalrs.errors import InputError
from evalrs.scorer.layout import Layout
from evalrs.scorer.picks import Picks
from evalrs.scorer.reading import read_blocks
from evalrs.scorer.shards import Finding, score_block
from evalrs.scorer.targets import Targets

BUCKET_ROWS = 1 << 21


def rescore(layouts: Iterable[Layout], wanted: np.ndarray, rows: int, truth: Targets) -> Iterator[Finding]:
    """Findings for the `wanted` users, who have at most `rows` rows. They are sorted into buckets on disk."""
    n_buckets = min(-(-rows // BUCKET_ROWS), 1 << 15)
    buckets: list[list[int]] = [[] for _ in range(n_buckets)]
    try:
        with tempfile.SpooledTemporaryFile(max_size=64 << 20) as scratch:
            for layout in layouts:
                for bucket, picks in _dealt(layout, wanted, n_buckets, truth):
                    buckets[bucket].append(scratch.tell())
                    pickle.dump(picks, scratch, pickle.HIGHEST_PROTOCOL)
            for offsets in filter(None, buckets):
                pieces = []
                for offset in offsets:
                    scratch.seek(offset)
                    pieces.append(pickle.load(scratch))  # our own, from a file that has no name
                picks = Picks.join(pieces).by_user()
                positions = picks.users.to_numpy()
                yield score_block(replace(picks, users=truth.users.take(positions)), positions, truth, layout)
    except OSError as error:
        raise InputError(
            f"Cannot sort the predictions by user in {tempfile.gettempdir()}: {error.strerror or error}. "
            "Set TMPDIR to a folder with more room, or save each user's rows together."
        ) from error


def _dealt(layout: Layout, wanted: np.ndarray, n_buckets: int, truth: Targets) -> Iterator[tuple[int, Picks]]:
    """Each bucket's share of each block, with users as positions in the truth."""
    for block in read_blocks(layout):
        assert isinstance(block, Picks)
        positions = truth.positions(block.users)
        runs = np.flatnonzero((positions >= 0) & wanted[positions])
        bucket_of = (positions[runs] % n_buckets).astype(np.int16)
        shares = np.split(runs[np.argsort(bucket_of, kind="stable")], np.cumsum(np.bincount(bucket_of))[:-1])
        block = replace(block, users=pa.array(positions))
        for bucket, share in enumerate(shares):
            if len(share):
                yield bucket, block.take(share)
