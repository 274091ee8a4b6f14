"""The neighbour search against full sorts of dense products."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix

from evalrs import models
from evalrs.errors import InputError
from evalrs.models import neighbours
from evalrs.models.neighbours import SetIndex, cosine, jaccard, largest_products


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(neighbours, "_TERMS_PER_BATCH", 3000)
    monkeypatch.setattr(neighbours, "_DENSE_CELLS_PER_BLOCK", 500)
    monkeypatch.setattr(neighbours, "_BLOCKS_PER_BATCH", 3)


def random_sets(random, rows, columns):
    """Rows of very different sizes, some of them empty."""
    return random.random((rows, columns)) < random.choice([0, 0.02, 0.1, 0.5], (rows, 1))


def keeping_the_largest(table, n, ranks):
    kept = np.zeros_like(table)
    for row, values in enumerate(table):
        best = np.lexsort((ranks, -values))[:n]
        kept[row, best] = values[best]
    return kept


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    "similarity",
    [partial(cosine, shrink=0), partial(cosine, shrink=2, alpha=1.5), partial(jaccard, shrink=1)],
    ids=["cosine", "asymmetric", "jaccard"],
)
def test_the_nearest_sets(similarity, seed):
    random = np.random.default_rng(seed)
    sets = random_sets(random, 150, 40)
    queries = np.vstack([sets[:30], random_sets(random, 30, 40)])
    themselves = np.append(np.arange(30), np.full(30, -1))
    ranks = random.permutation(150)
    n = [1, 3, 10, 200][seed % 4]

    shared = queries.astype(float) @ sets.T
    table = similarity(shared, queries.sum(axis=1)[:, None].clip(min=1.0), sets.sum(axis=1).clip(min=1.0))
    table[range(30), range(30)] = 0
    index = SetIndex(csr_matrix(sets), similarity, ranks)
    found = index.nearest(csr_matrix(queries), n, themselves, threads=1 + seed % 3)
    np.testing.assert_array_equal(found.toarray(), keeping_the_largest(table.astype("f4"), n, ranks))
    assert found.data.all()


def test_queries_and_sets_whose_pairs_pass_32_bits():
    size = 70_000
    partners = np.arange(size) ^ 1
    sets = csr_matrix((np.ones(size), (np.arange(size), np.arange(size) // 2)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighbours, "_TERMS_PER_BATCH", 10**6)
        found = SetIndex(sets, partial(cosine, shrink=0), np.arange(size)).nearest(sets, 5, np.arange(size))
    np.testing.assert_array_equal(found.indices, partners)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("dense_cells_per_term", [0, 10**6], ids=["sparse", "dense"])
def test_the_largest_products(dense_cells_per_term, seed, monkeypatch):
    """Small whole numbers multiply exactly, and often tie."""
    monkeypatch.setattr(neighbours, "_DENSE_CELLS_PER_TERM", dense_cells_per_term)
    random = np.random.default_rng(seed)
    left = random_sets(random, 60, 40) * random.integers(1, 2 + seed % 2, (60, 40)).astype("f4")
    right = random_sets(random, 40, 200) * random.integers(1, 4, (40, 200)).astype("f4")
    barred = random_sets(random, 60, 200)
    ranks = random.permutation(200)
    n = [1, 3, 10, 300][seed // 2]

    bars = csr_matrix(barred, dtype="f4")
    bars.data[::2] = 0  # a stored zero bars too
    found = largest_products(csr_matrix(left), csr_matrix(right), n, ranks, bars, threads=1 + seed % 3)
    np.testing.assert_array_equal(found.toarray(), keeping_the_largest(left @ right * ~barred, n, ranks))


NEIGHBOUR_MODELS = [models.ItemKNN, models.RP3Beta, models.Cooccurrence]


@pytest.mark.parametrize("kind", NEIGHBOUR_MODELS)
def test_more_neighbours_than_there_are_take_no_memory(kind):
    rows = np.arange(40_000)
    train = pd.DataFrame({"user_id": rows // 2, "item_id": (rows + 1) // 2})

    def peak(n):
        tracemalloc.start()
        kind(neighbours=n).train(train)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    few = peak(5)
    assert peak(1000) < 1.5 * few


@pytest.mark.slow
@pytest.mark.parametrize("kind", NEIGHBOUR_MODELS)
def test_neighbours_that_cannot_fit_are_refused_before_the_search(kind):
    one_long_history = pd.DataFrame({"user_id": 1, "item_id": np.arange(500_000)})
    with pytest.raises(InputError, match=r"400,000 neighbours .* 4470.3 GiB.*fewer neighbours"):
        kind(neighbours=400_000).train(one_long_history)
