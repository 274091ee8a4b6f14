"""Ranked lists as a row of item codes for each user."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from evalrs.data.candidates import Candidates
from evalrs.data.codes import ABSENT, Ids, ranges
from evalrs.errors import InputError
from evalrs.io.table import matches, to_mask
from evalrs.lists.blocks import Columns, Lists, Matrix, as_ragged
from evalrs.lists.comparable_ids import GAP, like
from evalrs.lists.outcomes import PAD

MAX_K = 1000
MAX_PICKS = 1_000_000_000  # a result holds its lists in memory


@dataclass(frozen=True, eq=False)
class Predictions:
    """A row of item codes for each test user, best first, with `PAD` where there is no pick.

    An id outside a catalogue of n items has the code n + its position in `unknown_ids`.
    """

    codes: np.ndarray
    unknown_ids: np.ndarray
    faults: dict[str, int] = field(default_factory=dict)

    def ids(self, catalogue: np.ndarray) -> np.ndarray:
        """The lists in the user's own ids, padded with -1, or with None where ids are text."""
        padding = np.array([PAD], dtype=catalogue.dtype) if catalogue.dtype.kind == "i" else np.array([None])
        unknown = [self.unknown_ids] if len(self.unknown_ids) else []
        return np.concatenate([catalogue, *unknown, padding]).take(self.codes)


def coded_ids(ids: pa.Array, catalogue: Ids) -> Predictions:
    """Each id as a list of one."""
    if not len(ids):
        return blank_lists(0, catalogue)
    return coded_block(Columns(ids, ids), np.ones(len(ids), dtype=bool), catalogue, 1, np.inf, "")


def merged(parts: Sequence[Predictions], n_items: int, rows: Sequence[np.ndarray] = ()) -> Predictions:
    """The lists of `parts` at their `rows`, or else one after another, with one code for each unknown id."""
    strays = [part.unknown_ids for part in parts]
    if len({ids.dtype == object for ids in strays if len(ids)}) > 1:
        strays = [ids.astype(str).astype(object) for ids in strays]
    unknown = np.unique(np.concatenate([ids for ids in strays if len(ids)] or [strays[-1]]))
    sizes, faults = [len(part.codes) for part in parts], dict[str, int]()
    codes = np.full((sum(sizes), max(part.codes.shape[1] for part in parts)), PAD, dtype=np.int32)
    for part, ids, places in zip(
        parts, strays, rows or np.split(np.arange(len(codes)), np.cumsum(sizes)), strict=False
    ):
        own = part.codes
        if len(ids):
            own = np.where(
                own < n_items, own, n_items + np.searchsorted(unknown, ids).take(own - n_items, mode="clip")
            )
        codes[places, : own.shape[1]] = own
        faults.update({name: faults.get(name, 0) + count for name, count in part.faults.items()})
    return Predictions(codes, unknown, faults)


def refuse_other_than_ids(found: Predictions, catalogue: Ids, where: object) -> None:
    """Scores, or titles where the ids are numbers, would all be misses."""
    for text in found.unknown_ids if found.unknown_ids.dtype == object else ():
        if re.fullmatch(r"-?\d*\.\d*[1-9]\d*(e-?\d+)?|-?\de-\d+", text):
            raise InputError(f"{where} holds {text}: a score, not an id?")
        if catalogue.are_integers and not re.fullmatch(r"[-+]?\d+", text):
            raise InputError(f"{where} holds something other than ids, such as {text[:60]!r}.")


def within_candidates(found: Predictions, among: Candidates, n_items: int, depth: int) -> Predictions:
    """The picks after one that is no candidate move up. A gap stays a gap."""
    theirs = codes = found.codes
    if len(found.unknown_ids):  # each side has its own codes for ids outside the catalogue
        places = pd.Index(among.unknown_ids.astype(str)).get_indexer(found.unknown_ids.astype(str))
        strays = np.where(places == ABSENT, ABSENT, n_items + places)
        theirs = np.where(codes < n_items, codes, strays.take(codes - n_items, mode="clip"))
    outside = ~among.hold(theirs) & (codes != PAD)
    if outside.any():
        counts, stay = codes.shape[1] - outside.sum(axis=1), codes[~outside]
        codes = np.full((len(codes), max(1, int(counts.max()))), PAD, dtype=np.int32)
        codes[np.arange(codes.shape[1]) < counts[:, None]] = stay
    codes = codes[:, :depth].copy() if codes.shape[1] > depth else codes
    faults = {"outside_picks": int(outside.sum()), "unknown_items": int((codes >= n_items).sum())}
    return Predictions(codes, found.unknown_ids, found.faults | faults)


def blank_lists(n_users: int, catalogue: Ids) -> Predictions:
    return Predictions(np.full((n_users, 1), PAD, np.int32), catalogue.values[:0], {"missing_users": n_users})


def coded_block(
    block: Lists, asked: np.ndarray, catalogue: Ids, depth: int, max_picks: float, where: object
) -> Predictions:
    """The lists of the rows that were `asked` for."""
    order: Any
    if isinstance(block, Matrix) and catalogue.are_integers:
        order = "F" if block.by_column else "C"
        ids, width = pa.array(block.items.ravel(order)), block.width
    elif isinstance(block, Columns):
        ids, order, width = block.items, "F", block.width
    else:
        lists, order = as_ragged(block), "C"
        lengths = np.minimum(lists.lengths, depth)
        width = max(int(lengths.max()), 1)
        check_size(len(lengths) * width, max_picks, where)
        cells = np.full(len(lengths) * width, -1)
        cells[ranges(np.arange(len(lengths)) * width, lengths)] = ranges(lists.starts[:-1], lengths)
        ids = lists.items.take(pa.array(cells, mask=cells < 0))
    codes = codes_of(ids, catalogue)
    cells = np.flatnonzero(codes == ABSENT)
    cells = cells[asked[cells % len(asked) if order == "F" else cells // width]]
    cells = cells[to_mask(ids.take(cells).is_valid())]
    strays, unknown = pd.factorize(ids.take(cells).to_numpy(zero_copy_only=False))
    padding = r"|-1|-1\.0" + f"|0|{GAP}" * catalogue.are_integers  # unless the catalogue has such an id
    meant = ~matches(pa.array(unknown, ids.type).cast(pa.string()), padding)
    codes[cells] = np.where(meant, len(catalogue) + np.cumsum(meant) - 1, PAD)[strays]
    unknown = unknown[meant] if catalogue.are_integers else unknown[meant].astype(str).astype(object)
    codes = codes.reshape((-1, width), order=order)
    faults = {"surplus_users": int((~asked).sum()), "unknown_items": int(meant[strays].sum())}
    return Predictions(codes if asked.all() else codes[asked], unknown, faults)


def codes_of(ids: pa.Array, known: Ids) -> np.ndarray:
    """By the scorer's rule: 7 is "7", and "007" is not."""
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


def check_size(picks: int, max_picks: float, where: object) -> None:
    if picks > max_picks:
        raise InputError(f"{where} has over {max_picks:,} picks. Give the test users' lists only, cut short.")
