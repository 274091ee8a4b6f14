"""Reading whole lists into memory, as item codes."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from evalrs.data.candidates import Candidates
from evalrs.data.codes import ABSENT, Ids
from evalrs.errors import InputError
from evalrs.ingest.lists.list_schema import ListSchema
from evalrs.ingest.lists.ranks import check_ranks
from evalrs.ingest.lists.rows import read_alike, several_rows
from evalrs.lists.blocks import ListBlock, MatrixBlock, RowBlock, in_order
from evalrs.lists.comparable_ids import examples
from evalrs.lists.ranked import (
    MAX_K,
    Lists,
    blank_lists,
    check_size,
    coded_block,
    codes_of,
    merged,
    within_candidates,
)

_LISTS_TO_LOOK_AT = 50


def coded(
    schemas: Sequence[ListSchema],
    users: np.ndarray,
    catalogue: Ids,
    *,
    depth: int = MAX_K,
    max_recommendations: float = np.inf,
    among: Candidates | None = None,
) -> Lists:
    """The first `depth` recommendations of each of `users`, who ascend. All is held in memory, hence
    `max_recommendations`.

    With the candidates of each, only recommendations `among` those count, however far down they stand.
    """
    check_ranks(schemas[0], schemas)
    schemas = [
        replace(schema, other_ids=schema.other_ids or (lambda: pa.array(catalogue.values)))
        for schema in schemas
    ]
    blocks = _whole_lists(schemas, sys.maxsize if among else depth, max_recommendations)
    return coded_lists(
        blocks,
        users,
        catalogue,
        schemas[0].table,
        depth=depth,
        max_recommendations=max_recommendations,
        among=among,
    )


def coded_lists(
    blocks: Iterable[ListBlock],
    users: np.ndarray,
    catalogue: Ids,
    where: object,
    *,
    depth: int,
    max_recommendations: float,
    among: Candidates | None,
) -> Lists:
    """Return what `coded` does, from lists that have been read and put in order."""
    known = Ids(users)
    parts = []
    rows = []
    some_users = ""
    read = sys.maxsize if among else depth
    for block in blocks:
        some_users = some_users or examples(block.users)
        positions = codes_of(block.users, known)
        rows.append(positions[positions != ABSENT])
        parts.append(coded_block(block, positions != ABSENT, catalogue, read, max_recommendations, where))
        if among:
            parts[-1] = within_candidates(parts[-1], among[rows[-1]], len(catalogue), depth)
    counts = np.bincount(np.concatenate([np.empty(0, np.int32), *rows]), minlength=len(users))
    if counts.max() > 1:
        raise several_rows(where, users[counts > 1][:1].tolist()[0])
    if not counts.any():
        theirs = f"has users such as {some_users}" if parts else "has no rows"
        raise InputError(f"{where} {theirs}, but the users asked for are such as {users[:3].tolist()}.")
    missing = np.flatnonzero(counts == 0)
    blank = blank_lists(len(missing), catalogue)
    check_size(len(users) * max(part.codes.shape[1] for part in (*parts, blank)), max_recommendations, where)
    return merged([*parts, blank], len(catalogue), [*rows, missing])


def _whole_lists(
    schemas: Sequence[ListSchema], depth: int, max_recommendations: float
) -> Iterator[ListBlock]:
    """A user's rows of a long table may lie anywhere, so those come last, and all together."""
    long = []
    recommended = 0
    for block in read_alike(schemas, depth):
        size = block.items.size if isinstance(block, MatrixBlock) else len(block.items)
        check_size(
            recommended := recommended + max(size, len(block.users)), max_recommendations, schemas[0].table
        )
        if isinstance(block, RowBlock):
            long.append(block)
        else:
            yield block
    if long:
        rows = RowBlock.join(long).by_user()
        if "rank" in schemas[0].numbers and _share_ranks(
            rows.cut(0, min(len(rows.users), _LISTS_TO_LOOK_AT))
        ):
            schemas[0].warn("tied_ranks", "several items of a list have one rank.")
        yield in_order(
            rows, ranked=False, trec=schemas[0].ties_as_trec, scored="score" in schemas[0].numbers
        )[0]


def _share_ranks(rows: RowBlock) -> bool:
    """Whether two items of a list have one rank, whatever their scores."""
    anomalies = in_order(replace(rows, numbers=rows.numbers[:1]), ranked=False, trec=False)[1]
    return bool(len(anomalies.get("ties", ())))
