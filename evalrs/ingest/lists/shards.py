"""Scoring one file of lists, and a second pass for users whose rows lie apart."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.ingest.lists.forms import infer_list_schema
from evalrs.ingest.lists.list_schema import ListSchema, ScanSummary
from evalrs.ingest.lists.parts import ListSource
from evalrs.ingest.lists.rows import read_blocks
from evalrs.io.delimited import DelimitedTable
from evalrs.io.files import explained
from evalrs.io.hints import spelling_flags
from evalrs.io.source import read_ahead
from evalrs.lists.blocks import ListBlock, MatrixBlock, RaggedBlock, RowBlock, as_ragged, in_order
from evalrs.lists.comparable_ids import PADDING_ID, examples, hashes_of, like
from evalrs.lists.matching import find_hits
from evalrs.lists.outcomes import owners_of
from evalrs.lists.targets import Targets
from evalrs.notes import Note

BUCKET_ROWS = 1 << 21
_ROWS_TO_LOOK_AT = 2048  # of each block, for repeats


@dataclass(eq=False)
class BlockRanks:
    """What one block of rows shows. It stands only for users who have no row elsewhere."""

    users: np.ndarray  # positions in the truth
    targets: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    ranks: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=np.int32))
    anomalies: dict[str, np.ndarray] = field(default_factory=dict)  # the users who have each
    scattered: bool = False  # some user's rows were apart, so the block was not scored
    rows: int = 0
    surplus_rows: int = 0
    lists: ListBlock | None = None  # in order, if they are to be kept


@dataclass(eq=False)
class Shard:
    """What scoring one file of lists found."""

    name: str
    form: str
    long: bool
    findings: Iterable[BlockRanks]
    notes: list[Note]
    seen: ScanSummary
    some_users: str = ""
    some_items: str = ""
    some_surplus: str = ""


def score_part(truth: Targets, depth: int, keeps_lists: bool, as_flags: bool, part: ListSource) -> Shard:
    with spelling_flags(as_flags):
        shard = open_shard(infer_list_schema(part), truth, depth, keeps_lists)
        shard.findings = list(shard.findings)
    return shard


def open_shard(schema: ListSchema, truth: Targets, depth: int, keeps_lists: bool) -> Shard:
    """The file is read as its findings are asked for."""
    schema = replace(schema, other_ids=lambda: truth.items)

    def findings() -> Iterator[BlockRanks]:
        following = 0
        blocks = _whole_runs(read_blocks(schema, depth))
        for block in read_ahead(blocks) if isinstance(schema.table, DelimitedTable) else blocks:
            if not shard.some_users:
                shard.some_users = examples(block.users)
                shard.some_items = examples(
                    pa.array(block.items[0]) if isinstance(block, MatrixBlock) else block.items
                )
            positions = truth.positions(block.users, following)
            if not shard.some_surplus and positions.min() < 0:
                shard.some_surplus = examples(block.users.filter(pa.array(positions < 0)))
            following = int(positions[-1]) + 1
            yield score_block(block, positions, truth, schema, keeps_lists)

    shard = Shard(str(schema.table), schema.form, schema.is_long, findings(), schema.table.notes, schema.seen)
    return shard


def score_block(
    block: ListBlock | RowBlock, positions: np.ndarray, truth: Targets, schema: ListSchema, keeps_lists: bool
) -> BlockRanks:
    """Find the targets' ranks in one block of lists."""
    known = positions >= 0
    padded = not isinstance(block, RowBlock)
    finding = BlockRanks(positions[known], rows=int(known.sum()), surplus_rows=int((~known).sum()))
    if isinstance(block, RowBlock):
        finding.rows = int(block.lengths[known].sum())
        finding.surplus_rows = len(block.items) - finding.rows
        ordered = np.sort(finding.users)
        if (again := ordered[1:] == ordered[:-1]).any():
            finding.users = ordered[np.append(True, ~again)]
            finding.scattered = True
            return finding
        ranked = "rank" in schema.numbers
        repeats = _with_repeats(block, ranked)
        scored = keeps_lists and "score" in schema.numbers
        block, runs = in_order(block, ranked=ranked, trec=schema.ties_as_trec, scored=scored)
        runs["repeats"] = repeats
        finding.anomalies = {name: positions[some][known[some]] for name, some in runs.items()}
    finding.targets, finding.ranks = find_hits(block, positions, truth)
    if padded and len(truth.like_padding):
        real = ~np.isin(finding.targets, truth.like_padding)
        finding.targets = finding.targets[real]
        finding.ranks = finding.ranks[real]
    if keeps_lists:
        finding.lists = _own_copy(block, hides_padding=padded and bool(len(truth.like_padding)))
    return finding


def _own_copy(lists: ListBlock, *, hides_padding: bool) -> ListBlock:
    """Return the lists in memory of their own, since a frame that they came from may change."""
    users = pa.concat_arrays([lists.users])
    if hides_padding:  # -1 is also an item here
        lists = as_ragged(lists)
        is_padding = pc.equal(lists.items, like(PADDING_ID, lists.items)[0])
        return RaggedBlock(users, lists.starts, pc.if_else(is_padding, None, lists.items), lists.scores)
    if isinstance(lists, MatrixBlock):
        return MatrixBlock(users, lists.items.copy())
    return replace(lists, users=users, items=pa.concat_arrays([lists.items]))


def _with_repeats(recommended: RowBlock, ranked: bool) -> np.ndarray:
    """The runs that have a rank twice, or with no ranks an item, as two models' lists would."""
    recommended = recommended.cut(0, max(1, int(np.searchsorted(recommended.starts[1:], _ROWS_TO_LOOK_AT))))
    owners = owners_of(recommended.starts)
    values = recommended.numbers[0] if ranked else hashes_of(recommended.items)
    if ((values[1:] > values[:-1]) | (owners[1:] > owners[:-1])).all():
        return owners[:0]
    order = np.lexsort((values, owners))
    owners = owners[order]
    values = values[order]
    return owners[1:][(owners[1:] == owners[:-1]) & (values[1:] == values[:-1])]


def _whole_runs(blocks: Iterator[ListBlock | RowBlock]) -> Iterator[ListBlock | RowBlock]:
    """The same rows, cut where the user changes."""
    held: RowBlock | None = None
    for block in blocks:
        if not isinstance(block, RowBlock):
            yield block
            continue
        first = 0
        last = len(block.users) - 1
        if held is not None and str(held.users[0]) == str(block.users[0]):
            held = RowBlock.join([held, block.cut(0, 1)]).by_user()
            first = 1
            if not last:
                continue
        if held is not None:
            yield held
        if first < last:
            yield block.cut(first, last)
        held = block.cut(last, last + 1)
    if held is not None:
        yield held


def rescore(
    schemas: Iterable[ListSchema], wanted: np.ndarray, rows: int, truth: Targets, keeps_lists: bool
) -> Iterator[BlockRanks]:
    """Findings for the `wanted` users, who have at most `rows` rows. They are sorted into buckets on disk."""
    n_buckets = min(-(-rows // BUCKET_ROWS), 1 << 15)
    buckets: list[list[int]] = [[] for _ in range(n_buckets)]
    with (
        explained(
            f"sort the predictions by user in {tempfile.gettempdir()}",
            "Set TMPDIR to a folder with more room, or save each user's rows together.",
        ),
        tempfile.SpooledTemporaryFile(max_size=64 << 20) as scratch,
    ):
        for schema in schemas:
            for bucket, recommended in _dealt(schema, wanted, n_buckets, truth):
                buckets[bucket].append(scratch.tell())
                pickle.dump(recommended, scratch, pickle.HIGHEST_PROTOCOL)
        for offsets in filter(None, buckets):
            pieces = []
            for offset in offsets:
                scratch.seek(offset)
                pieces.append(pickle.load(scratch))  # our own, from a file that has no name
            recommended = RowBlock.join(pieces).by_user()
            positions = recommended.users.to_numpy()
            yield score_block(
                replace(recommended, users=truth.users.take(positions)), positions, truth, schema, keeps_lists
            )


def _dealt(
    schema: ListSchema, wanted: np.ndarray, n_buckets: int, truth: Targets
) -> Iterator[tuple[int, RowBlock]]:
    """Each bucket's share of each block, with users as positions in the truth."""
    for block in read_blocks(schema):
        assert isinstance(block, RowBlock)
        positions = truth.positions(block.users)
        runs = np.flatnonzero((positions >= 0) & wanted[positions])
        bucket_of = (positions[runs] % n_buckets).astype(np.int16)
        shares = np.split(runs[np.argsort(bucket_of, kind="stable")], np.cumsum(np.bincount(bucket_of))[:-1])
        block = replace(block, users=pa.array(positions))
        for bucket, share in enumerate(shares):
            if len(share):
                yield bucket, block.take(share)
