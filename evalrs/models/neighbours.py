"""The neighbour search: the n largest cells in each row of a product of two sparse matrices.

The product is never held whole. It is made a batch of rows at a time, and a batch is sized by its terms: the pairs
of stored cells that meet. So time follows the terms, and memory follows the cells that are kept.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from evalrs.data.codes import ranges
from evalrs.errors import InputError
from evalrs.io.memory import free_memory
from evalrs.lists.outcomes import owners_of
from evalrs.models.history import Cells, dense_shortlist, largest_cells, without

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_TERMS_PER_BATCH = 2**21  # with fewer, the threads wait for the interpreter
_DENSE_CELLS_PER_BLOCK = 2**20  # few enough for the processor's cache
_BLOCKS_PER_BATCH = 64
_DENSE_CELLS_PER_TERM = 24  # up to here, scanning a dense row is quicker than a sparse product
_BYTES_PER_NEIGHBOUR = 24  # a value and a column, in the three copies that joining and transposing make
_UNCHECKED_BYTES = 2**28

# The similarities of some pairs of sets, from how many members each pair shares and the sizes of its two sets.
Similarity = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def cosine(
    shared: np.ndarray, own: np.ndarray, other: np.ndarray, *, shrink: float, alpha: float = 0.5
) -> np.ndarray:
    """Return the shrunk cosine of two sets, which is asymmetric unless `alpha` is 0.5."""
    lengths = np.sqrt(own * other) if alpha == 0.5 else own**alpha * other ** (1 - alpha)
    return shared / (lengths + shrink)


def jaccard(shared: np.ndarray, own: np.ndarray, other: np.ndarray, *, shrink: float) -> np.ndarray:
    """Return the shrunk Jaccard index of two sets."""
    return shared / (own + other - shared + shrink)


class SetIndex:
    """Sets, such as each item's users, among which the most similar to other sets are found.

    Args:
        sets: A row for each set. Its stored cells are its members.
        similarity: It must rise with the shared members. Sets that share equally many must rank in one order,
            whichever set asks.
        tie_ranks: Of equally similar sets, that with the lower rank is nearer.
    """

    def __init__(self, sets: "csr_matrix", similarity: Similarity, tie_ranks: np.ndarray) -> None:
        self._similarity = similarity
        self._tie_ranks = tie_ranks
        sizes = np.diff(sets.indptr).clip(min=1).astype(float)
        ones = np.ones(len(sizes))
        # The index holds the sets in that one order, the nearest first.
        self._order = np.lexsort((tie_ranks, -similarity(ones, ones, sizes))).astype(np.int32)
        self._sizes = sizes[self._order]
        self._sets_of_member = sets.astype(bool)[self._order].T.tocsr()

    def nearest(
        self, queries: "csr_matrix", n: int, themselves: np.ndarray, threads: int = 1
    ) -> "csr_matrix":
        """Return queries by sets, with the similarities of each query's n nearest sets that share a member.

        `themselves` has, for each query, the set that it must not find, or -1.
        """

        def shortlist(rows: slice) -> Cells:
            batch = queries[rows]
            starts, places, shared = self._overlaps(batch, n + 1)
            lengths = np.diff(starts)
            own_sizes = np.repeat(np.diff(batch.indptr).astype(float), lengths)
            values = self._similarity(shared, own_sizes, self._sizes.take(places)).astype(np.float32)
            columns = self._order.take(places)
            values[columns == np.repeat(themselves[rows], lengths)] = 0
            return starts, columns, values

        terms = _terms(queries, self._sets_of_member)
        return _search(shortlist, terms, _batches(terms, _TERMS_PER_BATCH), n, self._tie_ranks, threads)

    def _overlaps(self, queries: "csr_matrix", n: int) -> Cells:
        """Count the members shared with each set that can be among a query's n nearest.

        Sorting the terms counts them several times as quickly as a sparse product does. Most sets share a single
        member, and such a set cannot be nearer than the n that stand before it in the index.
        """
        width = len(self._order)
        reached = self._sets_of_member[queries.indices]
        key_type = np.int32 if queries.shape[0] * width < 2**31 else np.int64
        row_keys = np.arange(queries.shape[0], dtype=key_type) * width
        term_starts = reached.indptr[queries.indptr]
        keys = np.repeat(row_keys, np.diff(term_starts))
        keys += reached.indices
        keys.sort()

        is_edge = np.ones(len(keys) + 1, dtype=bool)
        np.not_equal(keys[1:], keys[:-1], out=is_edge[1:-1])
        edges = np.flatnonzero(is_edge)  # each run of equal keys is one set
        run_starts = np.searchsorted(edges, term_starts)
        wanted = ~is_edge[1:].take(edges[:-1])
        wanted[ranges(run_starts[:-1], np.minimum(np.diff(run_starts), n))] = True
        runs = np.flatnonzero(wanted)

        starts = np.searchsorted(runs, run_starts)
        firsts = edges.take(runs)
        places = keys.take(firsts) - np.repeat(row_keys, np.diff(starts))
        return starts, places, edges[1:].take(runs) - firsts


def largest_products(
    left: "csr_matrix",
    right: "csr_matrix",
    n: int,
    tie_ranks: np.ndarray,
    barred: "csr_matrix",
    threads: int = 1,
) -> "csr_matrix":
    """Return the n largest cells above 0 in each row of `left @ right`, other than those that `barred` stores.

    Ties go to the column with the lower rank.
    """
    width = right.shape[1]
    terms = _terms(left, right)

    def sparse_shortlist(rows: slice) -> Cells:
        products = without(left[rows] @ right, barred[rows])
        return products.indptr, products.indices, products.data

    def scanned_shortlist(rows: slice) -> Cells:
        blocks = _batches(np.maximum(terms[rows], width), _DENSE_CELLS_PER_BLOCK)
        batch = left[rows]
        bars = barred[rows]
        return _joined([_scan(batch, right, bars, block, n) for block in blocks])

    if len(terms) * width <= _DENSE_CELLS_PER_TERM * terms.sum():
        batches = _batches(np.maximum(terms, width), _BLOCKS_PER_BATCH * _DENSE_CELLS_PER_BLOCK)
        return _search(scanned_shortlist, terms, batches, n, tie_ranks, threads)
    # scipy clears a workspace as wide as the matrix for each product, so a batch needs more terms than that.
    batches = _batches(terms, max(_TERMS_PER_BATCH, 2 * width))
    return _search(sparse_shortlist, terms, batches, n, tie_ranks, threads)


def _scan(left: "csr_matrix", right: "csr_matrix", barred: "csr_matrix", rows: slice, n: int) -> Cells:
    """Sum some rows of `left @ right` in a dense block, and return a shortlist of their largest cells."""
    from scipy.sparse import csr_matrix

    starts = left.indptr[rows.start : rows.stop + 1]
    cells = slice(starts[0], starts[-1])
    reached = right[left.indices[cells]]
    if (left.data[cells] != 1).any():
        reached.data *= np.repeat(left.data[cells], np.diff(reached.indptr))
    terms = (reached.data, reached.indices, reached.indptr[starts - starts[0]])
    products = csr_matrix(
        terms, shape=(len(starts) - 1, right.shape[1])
    ).toarray()  # sums the terms of a cell
    bar_starts = barred.indptr[rows.start : rows.stop + 1]
    products[owners_of(bar_starts), barred.indices[bar_starts[0] : bar_starts[-1]]] = 0
    return dense_shortlist(products, n, least=float(np.finfo(products.dtype).tiny))


def _joined(parts: list[Cells]) -> Cells:
    lengths = np.concatenate([np.diff(starts) for starts, _, _ in parts])
    columns = np.concatenate([columns for _, columns, _ in parts], dtype=np.int32)
    values = np.concatenate([values for _, _, values in parts])
    return np.append(0, np.cumsum(lengths)), columns, values


def _terms(left: "csr_matrix", right: "csr_matrix") -> np.ndarray:
    """Count the terms in each row of `left @ right`."""
    lengths = right.indptr[1:].take(left.indices) - right.indptr.take(left.indices)
    filled = np.flatnonzero(np.diff(left.indptr))
    terms = np.zeros(left.shape[0], dtype=np.int64)
    terms[filled] = np.add.reduceat(lengths, left.indptr[filled], dtype=np.int64)
    return terms


def _batches(costs: np.ndarray, budget: int) -> list[slice]:
    """Cut the rows into runs that each cost about `budget`. A costlier row is not divided."""
    spent_before = np.cumsum(costs) - costs
    firsts = np.flatnonzero(np.diff(spent_before // budget, prepend=-1))
    return [slice(start, stop) for start, stop in pairwise([*firsts.tolist(), len(costs)])]


def _search(
    shortlist: Callable[[slice], Cells],
    terms: np.ndarray,
    batches: list[slice],
    n: int,
    tie_ranks: np.ndarray,
    threads: int,
) -> "csr_matrix":
    """Keep the n largest positive cells of each row's shortlist. The number of threads changes no cell."""
    from scipy.sparse import csr_matrix

    shape = (len(terms), len(tie_ranks))
    if not batches:
        return csr_matrix(shape, dtype=np.float32)
    n = min(n, len(tie_ranks))
    _check_memory(terms, n)

    def search(rows: slice) -> Cells:
        return largest_cells(*shortlist(rows), n, tie_ranks)

    if min(threads, len(batches)) > 1:
        pool = ThreadPoolExecutor(threads)
        try:
            parts = list(pool.map(search, batches))
        finally:
            pool.shutdown(cancel_futures=True)  # or Ctrl-C would wait for all batches
    else:
        parts = [search(rows) for rows in batches]
    starts, columns, values = _joined(parts)
    found = csr_matrix((values, columns, starts), shape=shape)
    found.eliminate_zeros()
    return found


def _check_memory(terms: np.ndarray, n: int) -> None:
    needed = _BYTES_PER_NEIGHBOUR * int(np.minimum(terms, n).sum())
    if needed > _UNCHECKED_BYTES and needed > (free := free_memory()):
        raise InputError(
            f"Keeping {n:,} neighbours for each of {len(terms):,} rows may need {needed / 2**30:.1f} GiB, and "
            f"{free / 2**30:.1f} GiB are free. Ask for fewer neighbours, or drop rare items by Dataset.core(k)."
        )
