from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from evalrs.data.tables import ItemVectors
from evalrs.metrics import beyond_accuracy
from evalrs.metrics.beyond_accuracy import intra_list_diversity

N_ITEMS = 6
# -1 is padding and 6 is outside the catalogue. Each list starts with a real item.
LISTS = arrays(
    np.int32, st.tuples(st.integers(2, 7), st.integers(1, 5)), elements=st.integers(-1, N_ITEMS)
).map(lambda lists: np.column_stack([lists[:, 0] % N_ITEMS, lists[:, 1:]]))


def plain_coverage(lists):
    return len({item for row in lists for item in row if 0 <= item < N_ITEMS}) / N_ITEMS


def plain_gini(lists):
    counts = [sum(item in row for row in lists) for item in range(N_ITEMS)]
    return sum(abs(a - b) for a, b in combinations(counts, 2)) / (N_ITEMS * sum(counts))


def test_coverage_cuts_at_k():
    lists = np.array([[0, 1], [0, 2]])
    assert [beyond_accuracy.coverage(beyond_accuracy.distinct_items(lists, k), 5).value for k in (1, 2)] == [
        1 / 5,
        3 / 5,
    ]


def test_a_repeat_keeps_its_first_place():
    assert beyond_accuracy.distinct_items(np.array([[3, 1, 3, 3, 2, 1]]), 5).tolist() == [[3, 1, -1, -1, 2]]


@pytest.mark.parametrize(
    ("fast", "plain"),
    [(beyond_accuracy.coverage, plain_coverage), (beyond_accuracy.exposure_gini, plain_gini)],
)
@given(lists=LISTS)
def test_influences_are_those_of_leaving_each_user_out(fast, plain, lists):
    measure = fast(beyond_accuracy.distinct_items(lists, 5), N_ITEMS)
    without = np.array([plain(np.delete(lists, user, axis=0)) for user in range(len(lists))])
    assert measure.value == pytest.approx(plain(lists))
    jackknife = (len(lists) - 1) * (without.mean() - without)
    scale = measure.influence.std() / jackknife.std() if jackknife.std() > 1e-9 else 1
    assert measure.influence == pytest.approx(scale * jackknife)
    assert (0.57 if fast is beyond_accuracy.coverage else 0.999) < scale < 1.001


@pytest.mark.parametrize("statistic", [beyond_accuracy.coverage, beyond_accuracy.exposure_gini])
@pytest.mark.parametrize("n_items", [400, 2000])
def test_influences_give_the_spread_among_samples_of_users(statistic, n_items):
    random, weights = np.random.default_rng(0), 1 / np.arange(1, n_items + 1)
    samples = random.choice(n_items, (400, 300, 10), p=weights / weights.sum())
    measures = [statistic(beyond_accuracy.distinct_items(lists, 10), n_items) for lists in samples]
    claimed = np.mean([measure.influence.std() / np.sqrt(300) for measure in measures])
    assert claimed == pytest.approx(np.std([measure.value for measure in measures]), rel=0.17)


def test_no_picks_have_no_gini():
    assert beyond_accuracy.exposure_gini(np.full((3, 2), -1), N_ITEMS).value is None


def test_ties_join_the_head():
    assert beyond_accuracy.is_long_tail(np.array([9, 9, 3, 2, 1, 0])).tolist() == [
        False,
        False,
        True,
        True,
        True,
        True,
    ]
    assert (~beyond_accuracy.is_long_tail(np.arange(16))).sum() == 3


@given(lists=LISTS)
def test_diversity_is_scipy_s_mean_pair_distance(lists):
    from scipy.spatial.distance import pdist

    vectors = ItemVectors.of(np.random.default_rng(0).normal(size=(5, 3)), np.arange(5), N_ITEMS)
    kept = [sorted({item for item in row if 0 <= item < 5}) for row in lists]
    expected = [pdist(vectors.matrix[row], "cosine").mean() if len(row) > 1 else np.nan for row in kept]
    found = intra_list_diversity(vectors, beyond_accuracy.distinct_items(lists, 5))
    assert found == pytest.approx(expected, nan_ok=True)
