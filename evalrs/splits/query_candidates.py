"""Each query's candidates: those that came with the data, or its targets among negatives drawn at random."""

from itertools import pairwise

import numpy as np

from evalrs.data.candidates import Candidates, shuffled
from evalrs.data.codes import ABSENT, ranges
from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.io.hints import option
from evalrs.io.wording import count
from evalrs.lists.outcomes import owners_of
from evalrs.lists.queries import Queries
from evalrs.lists.truth import Truth
from evalrs.notes import Note, info, warning
from evalrs.seeds import generator

_BLOCK_CELLS = 1 << 20
_MAX_DRAWN = 2_000_000_000
_MAX_TO_TUNE = 50_000_000


def given_candidates(dataset: Dataset, queries: Queries, truth: Truth, test_rows: np.ndarray) -> Candidates:
    """A query's session is that of its targets, which stand in `test_rows`."""
    given = dataset.tables.candidates
    assert given is not None
    if queries.candidates:
        raise InputError(
            f"{dataset.name} has candidates, and this split has its own. Read the data without them."
        )
    none = len(given.all.starts) - 2
    if not given.by:
        lists = np.zeros(len(queries), dtype=np.int32)
    elif queries.unit == "item":
        lists = np.full(len(queries), none) if given.of_item is None else given.of_item[queries.last_shown]
    elif given.of_event is not None and truth.rows is not None:
        due = np.isin(truth.rows, test_rows)
        if relevance := dataset.columns.relevance:
            due &= dataset.column(relevance, truth.rows) > 0
        rows = np.searchsorted(queries.ids, truth.ids[truth.row_owners][due])
        theirs = given.of_event[truth.rows[due]]
        lists = np.full(len(queries), none)
        lists[rows] = theirs
        if (lists[rows] != theirs).any():
            user = queries.units[rows[lists[rows] != theirs]].tolist()[0]
            raise InputError(
                f"The candidates are by session, but this split asks user {user!r} once for several sessions. "
                "Give candidates for each user, or use a split by session, such as next-item."
            )
    else:
        lists = np.full(len(queries), none) if given.of_user is None else given.of_user[queries.users]
    found = given.all[lists]
    if not found.lengths.any():
        hint = (
            "key the lists by the item asked about, as query_id"
            if queries.unit == "item"
            else "check their ids"
        )
        raise InputError(
            f"No test {queries.unit} of {dataset.name} has candidates, which are by {given.by}. "
            f"Give one list for all, or {hint}."
        )
    rows = _queries_of_targets(queries, truth)
    if given.adds_targets:
        found = _with_targets(found, rows, truth.items, queries)
        if len(truth.items) == found.lengths.sum():
            raise InputError(
                f"The negatives of {dataset.name} hold nothing but targets, so every model would be perfect. Give "
                "other items too."
            )
    elif not found[rows].hold(truth.items[:, None]).any():
        raise InputError(
            f"The candidates of {dataset.name} hold no target, so every model would score 0. If they are "
            f"negatives, to which the targets are to be added, give them as {option('negatives', 'FILE')}."
        )
    return found


def _with_targets(negatives: Candidates, rows: np.ndarray, items: np.ndarray, queries: Queries) -> Candidates:
    """Return each query's negatives and its targets in random order. Query `rows[i]` has the target `items[i]`."""
    lengths = negatives.lengths
    if (lacking := rows[lengths[rows] == 0]).size:
        raise InputError(
            f"The test {queries.unit} {queries.units[lacking[:1]].tolist()[0]!r} has no negatives, so any model "
            "would rank its target first. Give negatives for all who are tested."
        )
    if lengths.sum() > _MAX_DRAWN:
        raise InputError(f"The negatives of all queries are over the limit of {_MAX_DRAWN:,}. Give fewer.")
    owners = np.append(np.repeat(np.arange(len(queries)), lengths), rows)
    codes = np.append(negatives.items[ranges(negatives.starts[negatives.lists], lengths)], items)
    owners, codes = np.divmod(np.unique((owners.astype(np.int64) << 32) + codes), 1 << 32)
    starts = np.searchsorted(owners, np.arange(len(queries) + 1))
    mixed = shuffled(owners, codes, generator(1, "order of candidates"))
    return Candidates(np.arange(len(queries)), starts, mixed, negatives.unknown_ids)


def drawn_candidates(
    dataset: Dataset,
    train_rows: np.ndarray,
    queries: Queries,
    truth: Truth,
    negatives: int,
    random: np.random.Generator,
) -> tuple[Candidates, list[Note]]:
    """Draw candidates for all of a fold's queries, so that `limit` and shards change nothing. The notes on the draw
    come with them.
    """
    from scipy.sparse import csr_matrix

    tables = dataset.tables
    if tables.candidates is not None:
        raise InputError(
            f"{dataset.name} has candidates, and the split would draw others with negatives={negatives}. "
            "Give only one of the two."
        )

    def marks(rows: np.ndarray, items: np.ndarray, height: int) -> csr_matrix:
        return csr_matrix((np.ones(len(rows), dtype=bool), (rows, items)), (height, len(tables.item_ids)))

    # The last row is empty, for the queries that have no user.
    seen_items = marks(tables.user_codes[train_rows], tables.item_codes[train_rows], len(tables.user_ids) + 1)
    users = np.where(queries.users == ABSENT, len(tables.user_ids), queries.users)
    due = marks(_queries_of_targets(queries, truth), truth.items, len(queries))
    in_pool = np.bincount(seen_items.indices, minlength=len(tables.item_ids)) > 0
    pool = np.flatnonzero(in_pool)
    place_in_pool = np.cumsum(in_pool) - 1
    size = min(negatives, len(pool))
    if size * len(queries) > _MAX_DRAWN:
        raise InputError(
            f"negatives={negatives} for {len(queries):,} queries is over the limit of {_MAX_DRAWN:,} in all. "
            "Draw fewer, or leave negatives out to rank all items."
        )
    cost = np.cumsum(size + queries.lengths + np.diff(seen_items.indptr)[users] + np.diff(due.indptr))
    bounds = [0, *np.flatnonzero(np.diff(cost // _BLOCK_CELLS)) + 1, len(queries)]
    items = np.empty(size * len(queries) + due.nnz, dtype=np.int32)
    starts = np.zeros(len(queries) + 1, dtype=np.int64)
    short = 0
    telling = 0
    for first, stop in pairwise(bounds):
        some = queries[first:stop]
        own = due[first:stop]
        rows = np.arange(len(some))
        seen = seen_items[users[first:stop]] + marks(
            np.repeat(rows, some.lengths), some.shown[ranges(some.starts, some.lengths)], len(some)
        )
        barred = seen + own
        barred.sort_indices()
        kept = in_pool[barred.indices]
        owners = np.repeat(rows, np.diff(barred.indptr))[kept]
        drawn_for, drawn = _others(
            owners, place_in_pool[barred.indices[kept]], len(some), len(pool), size, random
        )
        counts = np.bincount(drawn_for, minlength=len(some))
        n_targets = np.diff(own.indptr)
        starts[first + 1 : stop + 1] = starts[first] + np.cumsum(counts + n_targets)
        items[starts[first] : starts[stop]] = shuffled(
            np.append(drawn_for, np.repeat(rows, n_targets)), np.append(pool[drawn], own.indices), random
        )
        short += int(((counts < negatives) & (n_targets > 0)).sum())
        telling += own.nnz - int(in_pool[(own > seen).indices].sum())
    notes = []
    if short:
        text = f"For {short:,} of a fold's queries, fewer than {negatives:,} negatives exist; all are taken."
        notes.append(info("few_negatives", text))
    if telling:
        text = (
            f"A model can tell {count(telling, 'target')} of a fold from the negatives, which are never repeats "
            "and never new to train."
        )
        notes.append(warning("telling_negatives", text))
    return Candidates(np.arange(len(queries)), starts, items[: starts[-1]], tables.item_ids.values[:0]), notes


def negatives_like(queries: Queries, truth: Truth) -> int | None:
    """Return how many candidates the median query has beside its targets, or None (all items) if a long list is
    shared.
    """
    candidates = queries.candidates
    assert candidates is not None
    rows = _queries_of_targets(queries, truth)
    others = candidates.lengths - np.bincount(
        rows, candidates[rows].hold(truth.items[:, None])[:, 0], len(queries)
    )
    size = min(max(1, int(np.median(others[candidates.lengths > 0]))), 1_000_000)
    return size if size * len(queries) <= max(_MAX_TO_TUNE, 2 * len(candidates.items)) else None


def _queries_of_targets(queries: Queries, truth: Truth) -> np.ndarray:
    """Return the position among `queries` of each target's query."""
    return np.searchsorted(queries.ids, truth.ids)[owners_of(truth.starts)]


def _others(
    owners: np.ndarray, barred: np.ndarray, height: int, span: int, size: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draw `size` distinct numbers below `span` for each of `height` rows, avoiding those `barred` for it. Their rows
    come with them.

    `barred` ascends within each of the ascending `owners`.
    """
    counts = np.bincount(owners, minlength=height)
    firsts = np.cumsum(counts) - counts
    free = span - counts
    ranks = _distinct(free, size, random)
    rows = np.nonzero(valid := ranks < free[:, None])[0]
    ranks = ranks[valid]
    # The free number of rank r is r, plus the barred ones that have at most r free numbers below them.
    below = owners * (span + 1) + barred - (np.arange(len(owners)) - firsts[owners])
    return rows, ranks + np.searchsorted(below, rows * (span + 1) + ranks, side="right") - firsts[rows]


def _distinct(free: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    """A row of `size` distinct numbers below each of `free`, drawn evenly. Where there are too few, larger ones too."""
    ranks = np.empty((len(free), size), dtype=np.int64)
    if (tight := free < 4 * size).any():  # drawing again would take too long
        keys = random.random((int(tight.sum()), max(size, int(free[tight].max()))))
        keys[np.arange(keys.shape[1]) >= free[tight, None]] = 2
        ranks[tight] = np.argsort(keys, kind="stable")[:, :size]
    rows = np.flatnonzero(~tight)
    drawn = random.integers(free[rows, None], size=(len(rows), size))
    while len(rows):
        drawn.sort()
        ranks[rows] = drawn
        again = np.diff(drawn, prepend=-1) == 0
        rows, drawn, again = (part[again.any(axis=1)] for part in (rows, drawn, again))
        drawn[again] = random.integers(free[rows[np.nonzero(again)[0]]])
    return ranks
