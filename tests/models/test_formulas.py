"""The linear and neighbour models against dense calculations, and against a published table."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import issparse

import evalrs
from evalrs.errors import InputError
from evalrs.models import ALS, EASE, ItemKNN, Popular, RP3Beta, UserKNN, ease, neighbours
from evalrs.models.session_items import Sessions
from tests.models.test_baselines import frame, lists, trained
from tests.support import shared


@pytest.fixture(params=[(45, 23), (23, 45), (30, 30)], ids=["more users", "more items", "square"])
def liked(request, monkeypatch):
    monkeypatch.setattr(ease, "_BLOCK", 7)
    monkeypatch.setattr(neighbours, "_TERMS_PER_BATCH", 200)
    monkeypatch.setattr(neighbours, "_DENSE_CELLS_PER_BLOCK", 100)
    monkeypatch.setattr(neighbours, "_BLOCKS_PER_BATCH", 3)
    random = np.random.default_rng(0)
    matrix = random.random(request.param) < random.uniform(0.05, 0.6, request.param[1])
    matrix[0, ~matrix.any(axis=0)] = matrix[~matrix.any(axis=1), 0] = True
    return matrix.astype(float)


def fitted(model, liked):
    return trained(model, pd.DataFrame(np.argwhere(liked), columns=["user_id", "item_id"]))


def pruned(weights, n, listeners):
    """Each row keeps its own cell and the n largest others; ties go to the more popular, then the first."""
    kept = np.diag(np.diag(weights))
    for row, cells in enumerate(weights):
        others = sorted(
            set(range(len(cells))) - {row}, key=lambda j: (-round(cells[j], 12), -listeners[j], j)
        )
        kept[row, others[:n]] = cells[others[:n]]
    return kept


def assert_scores(model, liked, for_users, for_shown=None):
    owners, items = np.nonzero(liked)
    shown = Sessions(
        np.full(len(liked), -1), np.searchsorted(owners, range(len(liked) + 1)), items, liked.shape[1]
    )
    found = model.scores(np.arange(len(liked))), model.fold_in(shown)
    for scores, expected in zip(
        found, (for_users, for_users if for_shown is None else for_shown), strict=True
    ):
        assert issparse(scores) != isinstance(model, EASE)
        np.testing.assert_allclose(scores.toarray() if issparse(scores) else scores, expected, 1e-5, 1e-7)
    for row, heard, picks in zip(for_users, liked, lists(model, range(len(liked))), strict=True):
        np.testing.assert_allclose(row[picks], -np.sort(-row[heard == 0]), 1e-5, 1e-7)


@pytest.mark.parametrize("ridge", [0.01, 5, 1e4])
def test_ease_is_a_ridge_regression_of_each_item_on_the_others(liked, ridge):
    expected = np.empty_like(liked)
    for item, column in enumerate(liked.T):
        others = np.delete(liked, item, axis=1)
        gram = others.T @ others + ridge * np.eye(others.shape[1])
        expected[:, item] = others @ np.linalg.solve(gram, others.T @ column)
    assert_scores(fitted(EASE(regularization=ridge), liked), liked, expected)


@pytest.mark.parametrize("n", [4, 100])
@pytest.mark.parametrize("normalize", [True, False])
def test_rp3beta_is_a_walk_that_is_cut_by_row_and_then_by_column(liked, n, normalize):
    listeners = liked.sum(axis=0)
    to_users = liked.T / listeners[:, None]
    to_items = liked / liked.sum(axis=1)[:, None]
    walks = to_users**0.8 @ to_items**0.8 / listeners**0.3
    np.fill_diagonal(walks, 0)
    walks = pruned(walks, n, listeners)
    if normalize:
        walks /= walks.sum(axis=1, keepdims=True).clip(min=1e-300)
    walks = pruned(walks.T, n, listeners).T
    model = RP3Beta(neighbours=n, alpha=0.8, beta=0.3, normalize=normalize)
    assert_scores(fitted(model, liked), liked, liked @ walks)


@pytest.mark.parametrize(("n", "shrink"), [(4, 0), (4, 3), (100, 3)])
@pytest.mark.parametrize(
    ("similarity", "alpha"),
    [("cosine", 0.2), ("jaccard", 0.2), ("asymmetric", 0.2), ("asymmetric", 1.0), ("asymmetric", 1.7)],
)
def test_item_knn_keeps_the_nearest_for_each_candidate(liked, similarity, alpha, n, shrink):
    both = liked.T @ liked
    listeners = liked.sum(axis=0)
    own = listeners[:, None]
    below = {
        "cosine": np.sqrt(own * listeners),
        "jaccard": own + listeners - both,
        "asymmetric": own ** (1 - alpha) * listeners**alpha,
    }[similarity]
    weights = pruned((both / (below + shrink)).T, n, listeners).T
    model = ItemKNN(similarity=similarity, neighbours=n, shrink=shrink, alpha=alpha)
    assert_scores(fitted(model, liked), liked, liked @ weights)


@pytest.mark.parametrize("n", [4, 100])
def test_user_knn_sums_the_nearest_other_users(liked, n):
    sizes = liked.sum(axis=1)
    alike = liked @ liked.T / (np.sqrt(np.outer(sizes, sizes)) + 2)

    def votes(alike):
        return alike * (np.argsort(np.argsort(-alike, kind="stable")) < n) @ liked

    others = alike - np.diag(np.diag(alike))
    assert_scores(fitted(UserKNN(neighbours=n, shrink=2), liked), liked, votes(others), votes(alike))


def test_ease_refuses_what_cannot_fit_and_counts_only_the_smaller_side():
    many = np.arange(1_000_000)
    with pytest.raises(InputError, match=r"needs 7450.6 GiB for 1,000,000 users.*Dataset.core"):
        EASE().train(pd.DataFrame({"user_id": many, "item_id": many}))
    model = trained(EASE(k=1), pd.DataFrame({"user_id": many % 2, "item_id": many}))
    assert lists(model, [0]) == [[1]]


def test_bad_settings_name_the_cure():
    with pytest.raises(InputError, match="above 0"):
        EASE(regularization=0)
    with pytest.raises(InputError, match="too small"):
        EASE(regularization=1e-300).train(frame("ax ay bx by cx cy dx dy"))
    with pytest.raises(InputError, match="cosine, jaccard, asymmetric"):
        ItemKNN(similarity="dice")
    with pytest.raises(InputError, match="from 0 to 2"):
        ItemKNN(similarity="asymmetric", alpha=2.5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "published", "over_all_items", "within"),
    [
        (Popular(k=10), (0.2774, 0.1537), 0.011, 0.003),
        (ItemKNN(similarity="jaccard", neighbours=480, shrink=3, k=10), (0.8861, 0.7053), 0.237, 0.002),
        (EASE(regularization=523, k=10), (0.8806, 0.7197), 0.256, 0.002),
        (ALS(factors=115, alpha=16.4, regularization=1e-5, epochs=60, k=10), (0.9006, 0.7313), 0.206, 0.005),
    ],
    ids=["popular", "knn", "ease", "als"],
)
def test_the_published_rows(model, published, over_all_items, within):
    """Ferrari Dacrema et al. (TOIS 2021), online appendix, Table 4."""
    folder = shared("citeulike")
    data = evalrs.Dataset.read(
        folder / "train.csv", test=folder / "test.csv", candidates=folder / "candidates.parquet"
    )
    result = evalrs.evaluate(
        model, data, suite=evalrs.Suite(["HR@10", "nDCG@10"]), keep_models=True, verbose=False
    )
    [model] = result.trained_models
    assert (result["HR@10"], result["nDCG@10"]) == pytest.approx(published, abs=within)
    targets = pd.read_csv(folder / "test.csv")
    hits = model.predict(targets[["user_id"]]).to_numpy() == targets[["item_id"]].to_numpy()
    assert hits.any(axis=1).mean() == pytest.approx(over_all_items, abs=within)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (ItemKNN(neighbours=137, shrink=0, k=10), 0.1357),
        (RP3Beta(neighbours=144, alpha=0.8719344, beta=0.2483698, k=10), 0.1610),
    ],
    ids=["knn", "rp3beta"],
)
def test_the_settings_of_anelli_et_al_carry_over(model, expected):
    """Fold 0 of Epinions (UMAP 2022). The values are those of the papers' definitions in plain scipy."""
    folder = shared("epinions")
    data = evalrs.Dataset.read(folder / "train.parquet", test=folder / "test.parquet")
    suite = evalrs.Suite(["nDCG@10"])
    result = evalrs.evaluate(model, data, split="given:overlap=drop", suite=suite, verbose=False)
    assert result["nDCG@10"] == pytest.approx(expected, abs=0.002)
