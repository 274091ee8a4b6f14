"""Ranked lists in memory, as a row of item codes for each query."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from evalrs.data.candidates import Candidates
from evalrs.data.codes import ABSENT, Ids, ranges
from evalrs.errors import InputError
from evalrs.io.table import matches, to_mask
from evalrs.lists.blocks import ColumnBlock, ListBlock, MatrixBlock, as_ragged
from evalrs.lists.comparable_ids import GAP, like, starts_of
from evalrs.lists.outcomes import PAD

MAX_K = 1000
MAX_RECOMMENDATIONS = 1_000_000_000  # a result holds its lists in memory


@dataclass(frozen=True, eq=False)
class Lists:
    """What a model answered: a ranked list for each query, in the order of the queries' ids.

    A result keeps one for each fold, as `result.folds[0].predictions`.

    Attributes:
        codes: A row of item codes for each query, best first, with -1 for an empty place. A code is a position in
            the data's ascending item ids. After those come the codes of `unknown_ids`.
        unknown_ids: The ids in the lists that the data lacks.
        faults: A count of each kind of oddity in the lists.
        scores: If the model gave scores, that of each item of `codes`, row by row and without the empty places.
        unfiltered: The codes as the model returned them, if items outside the candidates had to be dropped.
        seconds: If a service answered, how long each call took.
        failed: If a service answered, whether each call failed.

    Examples:
        >>> lists = evalrs.score({1: [5]}, pd.DataFrame({"user": 1, "item": [5, 6], "score": [0.2, 0.7]}))
        >>> lists.to_result().folds[0].predictions.score_matrix().tolist()
        [[0.7, 0.2]]
    """

    codes: np.ndarray
    unknown_ids: np.ndarray
    faults: dict[str, int] = field(default_factory=dict)
    scores: np.ndarray | None = None
    unfiltered: np.ndarray | None = None
    seconds: np.ndarray | None = None
    failed: np.ndarray | None = None

    def __getitem__(self, rows: np.ndarray | slice) -> "Lists":
        by_query = {name: getattr(self, name) for name in ("codes", "unfiltered", "seconds", "failed")}
        parts = {name: values[rows] for name, values in by_query.items() if values is not None}
        if self.scores is not None:
            parts["scores"] = self.scores[ranges(self._starts[:-1][rows], np.diff(self._starts)[rows])]
        return replace(self, **parts)

    @cached_property
    def _starts(self) -> np.ndarray:
        """Where each query's scores begin."""
        return starts_of(np.count_nonzero(self.codes != PAD, axis=1))

    @property
    def returned(self) -> np.ndarray:
        """The codes as the model returned them, with any items outside the candidates."""
        return self.codes if self.unfiltered is None else self.unfiltered

    def ids(self, catalogue: np.ndarray, *, as_returned: bool = False) -> np.ndarray:
        """Return the lists in the data's own ids, padded with -1, or with None where ids are text."""
        padding = np.array([PAD], dtype=catalogue.dtype) if catalogue.dtype.kind == "i" else np.array([None])
        unknown = [self.unknown_ids] if len(self.unknown_ids) else []
        meanings = np.concatenate([catalogue, *unknown, padding])
        return meanings.take(self.returned if as_returned else self.codes)

    def score_matrix(self) -> np.ndarray:
        """Return the scores in the shape of `codes`, with NaN where there is none."""
        matrix = np.full(self.codes.shape, np.nan)
        if self.scores is not None:
            matrix[self.codes != PAD] = self.scores
        return matrix

    def recoded(self, meanings: np.ndarray, unknown_ids: np.ndarray) -> "Lists":
        """Return the same lists with `meanings[code]` for each code."""
        meanings = np.append(meanings, PAD).astype(np.int32)
        unfiltered = None if self.unfiltered is None else meanings[self.unfiltered]
        return replace(self, codes=meanings[self.codes], unfiltered=unfiltered, unknown_ids=unknown_ids)


class TimedLists(dict[Any, Any]):
    """A service's lists by query id. `seconds` has the time of every call, so a query with no list has failed."""

    def __init__(self) -> None:
        super().__init__()
        self.seconds: dict[Any, float] = {}
        self.scores: dict[Any, list[float]] = {}

    def as_answer(self) -> "TimedLists | pd.DataFrame":
        """Return the lists in a form that `predict` may return, in the service's order whatever their scores."""
        if not any(self.scores.values()):
            return self
        rows = [
            (query, item, rank, score)
            for query, items in self.items()
            for rank, (item, score) in enumerate(zip(items, self.scores[query], strict=True), start=1)
        ]
        return pd.DataFrame(rows, columns=["user_id", "item_id", "rank", "score"])


def coded_ids(ids: pa.Array, catalogue: Ids) -> Lists:
    """Each id as a list of one."""
    if not len(ids):
        return blank_lists(0, catalogue)
    return coded_block(ColumnBlock(ids, ids), np.ones(len(ids), dtype=bool), catalogue, 1, np.inf, "")


def merged(parts: Sequence[Lists], n_items: int, rows: Sequence[np.ndarray] = ()) -> Lists:
    """Return the lists of `parts` at their `rows`, or else one after another, with one code for each unknown id."""
    unknown, parts = _with_shared_codes(parts, n_items)
    sizes = [len(part.codes) for part in parts]
    rows = rows or np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    faults = Counter[str]()
    for part in parts:
        faults.update(part.faults)
    lists = Lists(_stacked([part.codes for part in parts], rows), unknown, dict(faults))

    if any(part.scores is not None for part in parts):
        scores = np.full(lists._starts[-1], np.nan)
        for part, own_rows in zip(parts, rows, strict=True):
            if part.scores is not None:
                scores[ranges(lists._starts[own_rows], np.diff(part._starts))] = part.scores
        lists = replace(lists, scores=scores)
    if any(part.unfiltered is not None for part in parts):
        lists = replace(lists, unfiltered=_stacked([part.returned for part in parts], rows))
    if all(part.seconds is not None for part in parts):
        order = np.argsort(np.concatenate(rows))
        seconds = np.concatenate([np.asarray(part.seconds) for part in parts])
        failed = np.concatenate([np.asarray(part.failed) for part in parts])
        lists = replace(lists, seconds=seconds[order], failed=failed[order])
    return lists


def _with_shared_codes(parts: Sequence[Lists], n_items: int) -> tuple[np.ndarray, list[Lists]]:
    """Return the unknown ids of all parts, and the parts with the codes of those."""
    own_ids = [part.unknown_ids for part in parts]
    if len({ids.dtype == object for ids in own_ids if len(ids)}) > 1:
        own_ids = [ids.astype(str).astype(object) for ids in own_ids]
    unknown = np.unique(np.concatenate([ids for ids in own_ids if len(ids)] or [own_ids[-1]]))
    recoded = []
    for part, ids in zip(parts, own_ids, strict=True):
        if len(ids):
            meanings = np.append(np.arange(n_items), n_items + np.searchsorted(unknown, ids))
            part = part.recoded(meanings, unknown)
        recoded.append(part)
    return unknown, recoded


def _stacked(blocks: Sequence[np.ndarray], rows: Sequence[np.ndarray]) -> np.ndarray:
    shape = (sum(map(len, blocks)), max(block.shape[1] for block in blocks))
    codes = np.full(shape, PAD, dtype=np.int32)
    for block, own_rows in zip(blocks, rows, strict=True):
        codes[own_rows, : block.shape[1]] = block
    return codes


def refuse_other_than_ids(found: Lists, catalogue: Ids, where: object) -> None:
    """Scores, or titles where the ids are numbers, would all be misses."""
    for text in found.unknown_ids if found.unknown_ids.dtype == object else ():
        if re.fullmatch(r"-?\d*\.\d*[1-9]\d*(e-?\d+)?|-?\de-\d+", text):
            raise InputError(f"{where} holds {text}: a score, not an id?")
        if catalogue.are_integers and not re.fullmatch(r"[-+]?\d+", text):
            raise InputError(f"{where} holds something other than ids, such as {text[:60]!r}.")


def outside_candidates(
    codes: np.ndarray, unknown_ids: np.ndarray, among: Candidates, n_items: int
) -> np.ndarray:
    """Mark the places of some lists that hold an item which is not among the query's candidates."""
    theirs = codes
    if len(unknown_ids):  # each side has its own codes for ids outside the catalogue
        places = pd.Index(among.unknown_ids.astype(str)).get_indexer(unknown_ids.astype(str))
        unknown = np.where(places == ABSENT, ABSENT, n_items + places)
        theirs = np.where(codes < n_items, codes, unknown.take(codes - n_items, mode="clip"))
    return ~among.hold(theirs) & (codes != PAD)


def within_candidates(found: Lists, among: Candidates, n_items: int, depth: int) -> Lists:
    """Drop the items that are no candidates, so that the others move up, and cut the lists. A gap stays a gap."""
    codes = found.codes
    scores = found.scores
    unfiltered = None
    outside = outside_candidates(codes, found.unknown_ids, among, n_items)
    if outside.any():
        unfiltered = codes[:, :depth].copy()
        if scores is not None:
            scores = scores[~outside[codes != PAD]]
        lengths = codes.shape[1] - outside.sum(axis=1)
        codes = np.full((len(codes), max(1, int(lengths.max()))), PAD, dtype=np.int32)
        codes[np.arange(codes.shape[1]) < lengths[:, None]] = found.codes[~outside]
    if codes.shape[1] > depth:
        if scores is not None:
            scores = scores[np.nonzero(codes != PAD)[1] < depth]
        codes = codes[:, :depth].copy()
    faults = {"outside_picks": int(outside.sum()), "unknown_items": int((codes >= n_items).sum())}
    return Lists(codes, found.unknown_ids, found.faults | faults, scores, unfiltered)


def blank_lists(n_users: int, catalogue: Ids) -> Lists:
    return Lists(np.full((n_users, 1), PAD, np.int32), catalogue.values[:0], {"missing_users": n_users})


def coded_block(
    block: ListBlock, asked: np.ndarray, catalogue: Ids, depth: int, max_recommendations: float, where: object
) -> Lists:
    """The lists of the rows that were `asked` for."""
    order: Any
    scores = None
    if isinstance(block, MatrixBlock) and catalogue.are_integers:
        order = "F" if block.by_column else "C"
        ids = pa.array(block.items.ravel(order))
        width = block.width
    elif isinstance(block, ColumnBlock):
        ids = block.items
        order = "F"
        width = block.width
    else:
        lists = as_ragged(block)
        order = "C"
        lengths = np.minimum(lists.lengths, depth)
        width = max(int(lengths.max()), 1)
        check_size(len(lengths) * width, max_recommendations, where)
        cells = np.full(len(lengths) * width, -1)
        cells[ranges(np.arange(len(lengths)) * width, lengths)] = ranges(lists.starts[:-1], lengths)
        ids = lists.items.take(pa.array(cells, mask=cells < 0))
        if lists.scores is not None and len(lists.scores):
            scores = lists.scores[cells].reshape(-1, width)
    codes = codes_of(ids, catalogue)
    cells = np.flatnonzero(codes == ABSENT)
    cells = cells[asked[cells % len(asked) if order == "F" else cells // width]]
    cells = cells[to_mask(ids.take(cells).is_valid())]
    unknown_codes, unknown = pd.factorize(ids.take(cells).to_numpy(zero_copy_only=False))
    padding = r"|-1|-1\.0" + (
        f"|0|{GAP}" if catalogue.are_integers else ""
    )  # unless the catalogue has such an id
    meant = ~matches(pa.array(unknown, ids.type).cast(pa.string()), padding)
    codes[cells] = np.where(meant, len(catalogue) + np.cumsum(meant) - 1, PAD)[unknown_codes]
    unknown = unknown[meant] if catalogue.are_integers else unknown[meant].astype(str).astype(object)
    codes = codes.reshape((-1, width), order=order)
    faults = {"surplus_users": int((~asked).sum()), "unknown_items": int(meant[unknown_codes].sum())}
    if scores is not None:
        scores = scores[(codes != PAD) & asked[:, None]]
    return Lists(codes if asked.all() else codes[asked], unknown, faults, scores)


def codes_of(ids: pa.Array, known: Ids) -> np.ndarray:
    """Return the codes of `ids` by the scorer's rule: 7 is "7", and "007" is not."""
    if known.are_integers and pa.types.is_integer(ids.type):
        codes = known.codes((ids.fill_null(0) if ids.null_count else ids).to_numpy())
        return np.where(to_mask(ids.is_null()), ABSENT, codes) if ids.null_count else codes
    encoded = ids.dictionary_encode()
    distinct = like(encoded.dictionary, pa.array([], pa.int64() if known.are_integers else pa.string()))
    codes = (
        codes_of(distinct, known)
        if known.are_integers
        else known.codes(distinct.to_numpy(zero_copy_only=False))
    )
    return np.append(codes, np.int32(ABSENT))[encoded.indices.fill_null(-1).to_numpy()]


def check_size(recommended: int, max_recommendations: float, where: object) -> None:
    if recommended > max_recommendations:
        raise InputError(
            f"{where} has over {max_recommendations:,} recommendations. Give the test users' lists only, cut short."
        )
