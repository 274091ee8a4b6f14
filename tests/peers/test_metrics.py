"""What docs/reference/other-libraries.md says of RecTools' and LensKit's metrics."""

import numpy as np
import pandas as pd
import pytest

import evalrs
from tests.support import need_module

pytestmark = pytest.mark.peers
K, ITEMS, USERS = 5, 40, range(50)


def table(random, sizes, low, high):
    rows = [(user, item) for user in USERS for item in random.choice(range(low, high), sizes[user], False)]
    return pd.DataFrame(rows, columns=["user_id", "item_id"])


@pytest.fixture(scope="module")
def run():
    """Full lists, 1 to 9 graded targets a user, and train rows of which some come twice."""
    need_module("rectools")
    need_module("lenskit")
    random = np.random.default_rng(0)
    truth = table(random, random.integers(1, 10, 50), 0, 25)
    truth["relevance"] = random.integers(1, 4, len(truth))
    picks = table(random, [K] * 50, 5, 30).assign(rank=np.tile(range(1, K + 1), 50))
    train = table(random, [20] * 50, 0, ITEMS)
    return truth, picks, pd.concat([train, train.head(200)], ignore_index=True)


def ours(name, truth, picks):
    return evalrs.score(truth, picks, [name], intervals=False).per_user()[name].to_numpy()


def lenskits(metric, truth, picks):
    from lenskit.data import ItemList

    def of(user):
        targets, listed = truth[truth["user_id"] == user], picks["item_id"][picks["user_id"] == user]
        test = ItemList(targets["item_id"].to_numpy(), relevance=targets["relevance"].to_numpy(float))
        return metric.measure_list(ItemList(listed.to_numpy(), ordered=True), test)

    return np.array([of(user) for user in USERS])


def test_rectools_accuracy(run):
    from rectools import metrics

    truth, picks = run[0][["user_id", "item_id"]], run[1].query("user_id != 3 and (user_id > 9 or rank < 3)")
    targets = truth.groupby("user_id").size().to_numpy()
    ideal = np.cumsum(1 / np.log2(np.arange(2, K + 2)))
    for name, metric, factor in [
        ("HR", metrics.HitRate(K), 1),
        ("MRR", metrics.MRR(K), 1),
        ("P", metrics.Precision(K), 1),
        ("R", metrics.Recall(K), 1),
        ("AP", metrics.MAP(K), 1),
        ("AP", metrics.MAP(K, divide_by_k=True), targets / K),
        ("nDCG", metrics.NDCG(K, divide_by_achievable=True), 1),
        ("nDCG", metrics.NDCG(K), ideal[np.minimum(targets, K) - 1] / ideal[-1]),
    ]:
        theirs = metric.calc_per_user(picks, truth).sort_index()
        np.testing.assert_allclose(theirs, ours(f"{name}@{K}", truth, picks) * factor, err_msg=repr(metric))


def test_lenskit_accuracy(run):
    from lenskit import metrics

    graded, picks, _ = run
    truth, targets = graded[["user_id", "item_id"]], graded.groupby("user_id").size().to_numpy()
    discount = metrics.LogRankWeight(offset=1)
    for name, metric, factor in [
        ("HR", metrics.Hit(K), 1),
        ("MRR", metrics.RecipRank(K), 1),
        ("P", metrics.Precision(K), 1),
        ("R", metrics.Recall(K), targets / np.minimum(targets, K)),
        ("AP_capped", metrics.ranking.AveragePrecision(K), 1),
        ("nDCG", metrics.NDCG(K, weight=discount), 1),
    ]:
        expected = ours(f"{name}@{K}", truth, picks) * factor
        np.testing.assert_allclose(lenskits(metric, graded, picks), expected, 1e-6, err_msg=name)
    theirs = lenskits(metrics.NDCG(K, weight=discount, gain="relevance"), graded, picks)
    np.testing.assert_allclose(theirs, ours(f"nDCG@{K}", graded, picks), 1e-6)


def test_the_worked_example():
    need_module("rectools")
    need_module("lenskit")
    from lenskit import metrics
    from lenskit.data import ItemList
    from rectools.metrics import NDCG

    truth = pd.DataFrame({"user_id": [1], "item_id": [7]})
    picks = pd.DataFrame({"user_id": 1, "item_id": [6, 7], "rank": [1, 2]})
    assert ours("nDCG@10", truth, picks) == pytest.approx([0.631], abs=5e-4)
    assert NDCG(10).calc(picks, truth) == pytest.approx(0.139, abs=5e-4)
    listed = ItemList([6, 7], ordered=True)
    assert metrics.NDCG(10).measure_list(listed, ItemList([7])) == pytest.approx(1)
    assert metrics.Precision(10).measure_list(listed, ItemList([7])) == 1 / 2
    assert metrics.ranking.AveragePrecision(10).measure_list(listed, ItemList([7, 8, 9])) == 1 / 2 / 2


def test_beyond_accuracy(run):
    from lenskit.data import ItemListCollection
    from lenskit.metrics import ListGini, RunAnalysis
    from rectools import metrics

    truth, picks, train = run
    names = [f"{name}@{K}" for name in ("Coverage", "Novelty", "MeanPopularity", "Gini")]
    scores = evalrs.score(truth, picks, names, train=train, intervals=False)
    analysis = RunAnalysis()
    analysis.add_metric(ListGini(K, items=ITEMS), "gini")
    measured = analysis.measure(*(ItemListCollection.from_df(it, "user_id") for it in (picks, truth)))
    assert [scores[name].value for name in names] == pytest.approx(
        [
            metrics.CatalogCoverage(K, normalize=True).calc(picks, range(ITEMS)),
            metrics.MeanInvUserFreq(K).calc(picks, train),
            metrics.AvgRecPopularity(K).calc(picks, train.drop_duplicates()),
            measured.global_metrics()["gini"],
        ]
    )
    assert metrics.AvgRecPopularity(K).calc(picks, train) > 1.1 * scores[names[2]].value
