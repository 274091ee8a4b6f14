"""Groups of items: judged on their own targets, and overlapping where an item has several categories."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import evalrs
from evalrs.errors import InputError
from evalrs.metrics.labels import Labels
from evalrs.metrics.measures import Sliced
from evalrs.reports.reported_model import ReportedModel
from evalrs.results.estimates import Resampled
from evalrs.results.experiment import Setting
from evalrs.results.intervals import estimate
from evalrs.results.loading import parse_result
from evalrs.results.saving import encode_result
from evalrs.results.slice_attributes import HISTORY, POPULARITY
from evalrs.results.weak_slices import weak_slices
from tests.support.shop import ITEMS, Says, run
from tests.support.simulated import Baskets, run_of

# What each test gives the target that is never found, and the one that is always second.
BY_TARGET = {
    "R@10": (0, 1),
    "HR@10": (0, 1),
    "P@10": (0, 0.1),
    "MRR@10": (0, 0.5),
    "AP@10": (0, 0.5),
    "AP_capped@10": (0, 0.5),
    "nDCG@10": (0, 1 / np.log2(3)),
    "HR@history": (0, 1),
    "MRR@history": (0, 0.5),
    "InvPopRecall@10": (0, 1),
    "InvFreqMissRate@10": (1, 0),
    "ColdUserHR(2)@10": (0, 1),
    "ColdItemHR@10": (0, 1),
    "TaxonomyDistance(item.shelf)": (2, 0),
    "TargetSimilarity@1": (-1, 1),
    "LATENT_DIVERSITY": (-1.4, 0),
}


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    """Each user wants the comedy c, which is second in every list, and one of the horror films, which are in none."""
    users = [f"u{user}" for user in range(60)]
    train = pd.DataFrame([(user, item) for user in users for item in "ab"], columns=["user", "item"])
    test = pd.DataFrame(
        [(user, item) for n, user in enumerate(users) for item in ("c", "hij"[n % 3])],
        columns=["user", "item"],
    )
    genres = ["Comedy", "Comedy", "Comedy|Drama", "Horror|Drama", "Horror|War", "Horror"]
    items = pd.DataFrame({"item_id": [*"abchij"], "genre": genres, "shelf": [*"xxxyyy"]})
    vectors = ([*"abchij"], np.array([[1.0, 0]] * 3 + [[-1.0, 0]] * 3))
    data = evalrs.Dataset.read(train, test=test, items=items, vectors=vectors)
    suite = evalrs.Suite([*BY_TARGET, "Novelty@10"])
    result = evalrs.evaluate(Says(dict.fromkeys(users, "ac")), data, suite=suite, verbose=False)
    return evalrs.Result.load(result.save(tmp_path_factory.mktemp("films") / "run.json"))


@pytest.mark.parametrize("test", BY_TARGET)
def test_a_group_of_items_is_judged_on_its_own_targets(films, test):
    table = films.weak_slices(test).set_index("group")
    horror = table.loc["genre = Horror"]
    assert [horror.value, horror.rest, horror.users, horror["size"]] == pytest.approx(
        [*BY_TARGET[test], 60, 60]
    )
    assert horror.low <= horror.gap <= horror.high
    assert horror.low * horror.high > 0
    assert not any("|" in group for group in table.index)


def test_a_test_of_whole_lists_says_nothing_of_one_target_among_several(films):
    table = films.weak_slices("Novelty@10")
    assert table.empty
    assert {"genre", "shelf"} <= set(table.attrs["left_out"])
    assert films.weak_slices("R@10").attrs["left_out"] == []


def test_a_pair_is_of_the_targets_that_are_in_both():
    record = Baskets(users=1500).sample(np.random.default_rng(0), folds=1)
    (fold,) = record.folds
    genre, owners = fold.target_attributes["genre"], fold.outcomes.owners
    of_genre = np.isin(np.arange(len(owners)), genre.rows[genre.codes == 2])
    inside = of_genre & (fold.user_attributes["plan"].codes[owners] == 1)
    fold.outcomes = replace(fold.outcomes, ranks=fold.outcomes.ranks * ~inside)
    worst = weak_slices(record, "R@100").iloc[0]
    assert (worst.group, worst.value, worst["size"]) == ("plan = s1 and genre = s2", 0, inside.sum())
    assert (worst.users, worst.rest) == (
        len(set(owners[inside])),
        pytest.approx(fold.outcomes.found(100)[~inside].mean()),
    )


@pytest.mark.slow
def test_the_many_targets_of_a_few_users_raise_no_false_alarms():
    baskets, random = Baskets(users=200, spread=1.5), np.random.default_rng(0)
    records = [baskets.sample(random, folds=1) for _ in range(60)]
    assert sum(not weak_slices(it, test).empty for it in records for test in ("R@100", "nDCG@100")) <= 6
    folds = (it.folds[0] for it in records)
    found = [
        estimate(Resampled([(it.users, {"": it.measures["MRED(item.genre)"]})])).tests[""] for it in folds
    ]
    assert sum(it.p_value < 0.05 for it in found) <= 6
    assert sum(it.high < 0 for it in found) <= 6


# Found: d (pop), c (rock and pop), e (jazz). Missed: b (rock), f (none).
BY_GENRE = {
    "mred": -(0.1 + 0.4 + 0.4 + 0.6) / 4,
    "mr": 0.4,
    "rock": 0.5,
    "pop": 0,
    "jazz": 0,
    "(no label)": 1,
}


def test_an_item_of_several_categories_is_in_each_slice_and_counts_once_overall():
    result = run(["MRED(item.genre)"])
    saved = parse_result(encode_result(result), name="saved")
    assert saved.folds[0].results["MRED(item.genre)"] == pytest.approx(BY_GENRE)
    slices = result.slices().query("test == 'MRED(item.genre)'").set_index("slice")
    assert slices["size"].to_dict() == {"rock": 2, "pop": 2, "jazz": 1, "(no label)": 1}
    assert result.outcomes()["MRED(item.genre)"][1] == "pop|rock"


@pytest.mark.parametrize("form", [" | ".join, lambda parts: "|".join(parts * 2), list, tuple, set, np.array])
def test_the_forms_of_several_categories(form):
    def genre(fold):
        return pd.Series([form(cell.split("|") if cell else []) for cell in ITEMS["genre"]], ITEMS["item_id"])

    found = run([evalrs.slice_test(genre, of="items")], suite="ranking").folds[0].results["MRED(genre)"]
    assert found == pytest.approx(BY_GENRE)


def test_text_that_a_function_gives_a_user_is_one_label_and_a_list_is_several():
    def crossed(fold):
        return pd.Series("a|b", index=fold.users.index)

    def tags(fold):
        return crossed(fold).str.split("|")

    results = run([evalrs.slice_test(crossed), evalrs.slice_test(tags)]).folds[0].results
    assert (list(results["MRED(crossed)"])[2:], list(results["MRED(tags)"])[2:]) == (["a|b"], ["a", "b"])


def test_the_chance_level_of_overlapping_slices_is_that_of_shuffled_hits():
    random = np.random.default_rng(0)
    genre = Baskets(users=200).sample(random, folds=1).folds[0].target_attributes["genre"]
    misses = 1.0 * (random.random(len(genre.counts)) < 0.7)
    found = estimate(Resampled([(np.arange(len(misses)), {"": Sliced(misses, genre)})])).tests[""]
    shuffled = [Sliced(random.permutation(misses), genre).value for _ in range(1000)]
    assert found.chance == pytest.approx(np.mean(shuffled), rel=0.08)
    assert found.overall == pytest.approx(1 - misses.mean())


def test_a_file_cannot_put_a_user_in_two_of_the_challenges_slices():
    both = Labels(np.array([0, 1, 0, 1]), ("a", "b"), np.array([0, 2, 4]))
    with pytest.raises(InputError, match="cannot overlap"):
        parse_result(encode_result(run_of([1, 0], both)), name="upload")


def test_values_by_target_must_fit_the_targets(films):
    document = json.loads(encode_result(films))
    arrays = document["folds"][0]["measures"]["HR@history"]["arrays"]
    arrays["target_values"] = arrays["values"]
    with pytest.raises(InputError, match="damaged"):
        parse_result(json.dumps(document).encode(), name="upload")


def test_activity_is_rows_and_popularity_is_users_whatever_the_stars_and_repeats():
    random = np.random.default_rng(0)
    train = pd.DataFrame({"user": random.integers(80, size=1500), "item": random.zipf(1.3, 1500) % 60})
    test = pd.DataFrame({"user": range(80), "item": random.integers(60, size=80)})
    train = train[train.item != test.item[train.user].to_numpy()]
    data = evalrs.Dataset.read(train.assign(rating=random.integers(1, 6, len(train))), test=test)
    tests = ["MRED(activity:q5)", "MRED(popularity:q5)"]
    result = evalrs.evaluate(evalrs.models.Popular(), data, suite="ranking", tests=tests, verbose=False)
    (fold,) = result.folds
    users = train.groupby("item").user.nunique().reindex(result.catalogue[fold.targets], fill_value=0)
    assert fold.target_popularity.tolist() == users.tolist()
    assert fold.history_lengths.tolist() == train.user.value_counts()[fold.users].tolist()
    for test, attribute in zip(
        tests, (fold.user_attributes[HISTORY], fold.target_attributes[POPULARITY]), strict=True
    ):
        assert np.array_equal(
            np.unique(fold.measures[test].labels.codes, return_inverse=True)[1], attribute.codes
        )
    drawn = ReportedModel("model", Setting("", "", {"model": [result]})).slicings[POPULARITY]
    assert drawn.found.slices[-1].name.endswith(str(users.max()))
