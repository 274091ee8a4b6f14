"""From scores to lists: against a full sort, against implicit's own `recommend`, and on any number of threads."""

import threading

import numpy as np
import pandas as pd
import pytest
from implicit.cpu.als import AlternatingLeastSquares
from implicit.nearest_neighbours import CosineRecommender
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from evalrs import models
from evalrs.models import baseline, implicit_lists
from evalrs.models.history import best_stored, best_unseen, strongest
from evalrs.models.query_batches import CodedQueries


@pytest.mark.parametrize("seed", range(40))
def test_dense_and_sparse_scores_rank_as_in_a_full_sort(seed):
    random = np.random.default_rng(seed)
    width, k, levels = random.integers(1, 1500), int(random.integers(1, 25)), 10 ** random.integers(6)
    scores = random.integers(1, levels + 1, size=(9, width)).astype(["f4", "f8"][seed % 2])
    scores *= random.random(scores.shape) < random.choice([0, 0.02, 0.3, 1], (9, 1))
    heard = random.random(scores.shape) < random.choice([0, 0.1, 0.99], (9, 1))
    ranks = random.permutation(width)

    def expected(allowed):
        orders = (np.lexsort((ranks, -row)) for row in scores)
        return [order[row[order]][:k].tolist() for order, row in zip(orders, allowed, strict=True)]

    def padded(lists):
        return [row + [-1] * (k - len(row)) for row in lists]

    assert best_unseen(scores.copy(), csr_matrix(heard), ranks, k).tolist() == padded(expected(~heard))
    stored = best_stored(csr_matrix(scores), csr_matrix(heard), ranks, k)
    assert stored.tolist() == padded(expected(~heard & (scores > 0)))
    best = strongest(csr_matrix(scores), k, ranks)
    assert [row.tolist() for row in np.split(best.indices, best.indptr[1:-1])] == list(
        map(sorted, expected(scores > 0))
    )
    assert (best.data == scores[np.repeat(range(9), np.diff(best.indptr)), best.indices]).all()


@pytest.mark.parametrize("place", [0, 500, 1008])
def test_one_nan_among_many_scores_is_refused(place):
    scores = np.ones((2, 1009))
    scores[1, place] = np.nan
    with pytest.raises(FloatingPointError, match="NaN"):
        best_unseen(scores, csr_matrix(scores.shape), np.arange(1009), 3)


@pytest.mark.parametrize(("n", "scale"), [(1, 1), (7, 1), (7, 2.0**-90), (40, 1), (3000, 1)])
def test_factors_give_implicits_lists_with_its_ties(n, scale, monkeypatch):
    """Small whole numbers multiply exactly, and often tie."""
    with threadpool_limits(1, "blas"):  # or it warns
        random, model, widths = np.random.default_rng(n), AlternatingLeastSquares(factors=4), []
    model.user_factors = random.integers(-3, 4, size=(200, 4)).astype("f4")
    lengths = np.where(random.random((3000, 1)) < 0.15, 4, 1) * scale
    model.item_factors = (random.integers(-2, 3, size=(3000, 4)) * lengths).astype("f4")
    model.user_factors[5] = 0
    users, heard = np.arange(200), csr_matrix(random.random((200, 3000)) < 0.05, dtype="f4")
    best = implicit_lists._best
    monkeypatch.setattr(implicit_lists, "_SCORES_IN_ONE_PART", 1)
    monkeypatch.setattr(
        implicit_lists, "_best", lambda *given: widths.append(given[0].shape[1]) or best(*given)
    )
    items, scores = implicit_lists.by_factors(model, users, heard, n)
    expected, values = model.recommend(users, heard, N=n)
    unseen = values > np.finfo("f4").min
    assert (items[unseen] == expected[unseen]).all()
    assert (scores[unseen] == values[unseen]).all()
    assert np.isnan(scores[~unseen]).all()
    assert (min(widths) < 1000) == (n <= 7 and scale == 1)


def events(users=300, items=400):
    random = np.random.default_rng(0)
    rows = {"user_id": random.integers(users, size=3000), "item_id": items * random.random(3000) ** 2}
    return pd.DataFrame(rows).astype(int)


def test_neighbours_give_implicits_lists_with_its_ties():
    model = models.Implicit(CosineRecommender(K=6))
    model.train(events())
    heard = model.history.seen
    users = np.arange(heard.shape[0])
    items, scores = implicit_lists.by_neighbours(model.model, users, heard, 20)
    expected, values = model.model.recommend(users, heard.astype(float), N=20)
    assert ((scores[:, 1:] == scores[:, :-1]) & (scores[:, 1:] > 0)).any()
    assert (items == expected).all()
    assert (scores[items >= 0] == values[items >= 0]).all()


@pytest.mark.parametrize("shows", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        models.Popular(),
        models.ItemKNN(),
        models.ALS(epochs=2),
        models.EASE(),
        models.RP3Beta(),
        models.VSKNN(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_threads_share_the_batches_and_change_no_list(model, shows, monkeypatch):
    asked, found, threads = pd.DataFrame({"user_id": np.arange(310)}), {}, []
    if shows:
        asked = asked.assign(query_id=asked["user_id"], items=[[user, user // 2] for user in range(310)])
    monkeypatch.setattr(baseline, "_USERS_PER_BATCH", 16)
    batch_of = CodedQueries.__getitem__
    monkeypatch.setattr(
        CodedQueries,
        "__getitem__",
        lambda *given: threads.append(threading.get_ident()) or batch_of(*given),
    )
    with threadpool_limits(1):
        model.train(events())
    for count in (1, 2, 5):
        threads.clear()
        with threadpool_limits(count, "blas"):
            found[count] = model.predict(asked)
        assert (threading.get_ident() in threads) == (count == 1)
        assert len(set(threads)) <= count
        assert found[count].equals(found[1])


def test_a_users_own_scores_are_asked_for_on_their_thread(monkeypatch):
    class Mine(models.Baseline):
        def scores(self, users):
            threads.add(threading.get_ident())
            return self.history.liked[users]

    model, threads = Mine(), set()
    model.train(events())
    monkeypatch.setattr(baseline, "_USERS_PER_BATCH", 16)
    with threadpool_limits(4, "blas"):
        model.predict(pd.DataFrame({"user_id": np.arange(300)}))
    assert threads == {threading.get_ident()}
