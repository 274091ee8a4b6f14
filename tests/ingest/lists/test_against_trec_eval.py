"""Each user's values on random lists, in every form, beside those of pytrec_eval."""

import numpy as np
import pandas as pd
import pytest

from evalrs.lists import comparable_ids
from evalrs.runs.scoring import score
from tests.support import need_module
from tests.support import saved_lists as cases

need_module("pytrec_eval")
pytestmark = pytest.mark.filterwarnings("ignore::evalrs.runs.scoring.ScoreWarning")


def check(truth, predictions, expected):
    whole_lists = [name if "@" in name else f"{name}@1000" for name in cases.TREC_NAMES]
    scores = score(truth, predictions, whole_lists, without_targets="zero")
    found = scores.per_user().rename(index=str).sort_index()
    assert found.index.tolist() == expected.index.tolist()
    np.testing.assert_allclose(found, expected, atol=1e-12)
    np.testing.assert_allclose([each.value for each in scores.values()], expected.mean(), atol=1e-12)


def in_files(frame, folder, count=4):
    for number, rows in enumerate(np.array_split(np.arange(len(frame)), count)):
        (folder / f"day={number % 2}").mkdir(exist_ok=True)
        frame.iloc[rows].to_parquet(folder / f"day={number % 2}" / f"part-{number}.parquet")
    (folder / "_SUCCESS").touch()
    return folder


def as_csv(frame, folder):
    frame.to_csv(folder / "lists.csv")
    return folder / "lists.csv"


FORMS = {
    "dict": lambda lists, _: lists,
    "scored dict": lambda lists, _: cases.scored(lists),
    "wide": lambda lists, _: cases.wide_frame(lists),
    "wide, padded": lambda lists, _: cases.wide_frame(lists, padding=-1),
    "wide CSV": lambda lists, folder: as_csv(cases.wide_frame(lists), folder),
    "wide files": lambda lists, folder: in_files(
        cases.wide_frame(lists).rename(columns=str).rename_axis("user_id"), folder
    ),
    "long": lambda lists, _: cases.ranked_frame(lists),
    "long, worst first": lambda lists, _: cases.ranked_frame(lists)[::-1],
    "long, by rank": lambda lists, _: cases.ranked_frame(lists).sort_values("rank"),
    "long files": lambda lists, folder: in_files(cases.ranked_frame(lists), folder),
    "shuffled files": lambda lists, folder: in_files(
        cases.long_frame(cases.scored(lists), "score").sample(frac=1, random_state=0), folder
    ),
    "files of lists": lambda lists, folder: in_files(
        pd.DataFrame({"user_id": list(lists), "items": list(lists.values())}), folder
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("spelling", cases.SPELLINGS)
@pytest.mark.parametrize("most_targets", [1, 6])
def test_every_form(form, spelling, most_targets, tmp_path, monkeypatch):
    seed = list(FORMS).index(form)
    if (seed + most_targets + len(spelling)) % 2:
        cases.use_tiny_blocks(monkeypatch)
    truth, lists = cases.random_case(seed, spelling, most_targets)
    shuffled = cases.long_frame(truth, "relevance").sample(frac=1, random_state=seed)
    check(shuffled, FORMS[form](lists, tmp_path), cases.by_trec_eval(truth, cases.scored(lists)))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("most_targets", [1, 6])
def test_arrays_in_either_memory_order(order, most_targets):
    truth, _ = cases.random_case(0, most_targets=most_targets)
    truth = dict(enumerate(truth.values()))
    lists = np.random.default_rng(0).random((len(truth), 25)).argsort()[:, :10] * 7
    expected = cases.by_trec_eval(truth, cases.scored(dict(enumerate(lists.tolist()))))
    check(truth, np.array(lists, dtype=np.int32, order=order), expected)


@pytest.mark.parametrize("spelling", ["integers", "names"])
@pytest.mark.parametrize("seed", range(3))
def test_trec_files_with_ties(spelling, seed, tmp_path):
    truth, lists = cases.random_case(seed, spelling)
    random = np.random.default_rng(seed)
    run = {user: {item: float(random.integers(4)) for item in row} for user, row in lists.items()}
    qrels = [f"{user} 0 {item} {grade}\n" for user, row in truth.items() for item, grade in row.items()]
    lines = [
        f"{user} Q0 {item} 0 {number} mine\n" for user, row in run.items() for item, number in row.items()
    ]
    (tmp_path / "truth.txt").write_text("".join(qrels))
    (tmp_path / "run.txt").write_text("".join(random.permutation(lines) if seed else lines))
    check(tmp_path / "truth.txt", tmp_path / "run.txt", cases.by_trec_eval(truth, run))


@pytest.mark.parametrize("form", ["wide", "long", "shuffled files"])
def test_ids_with_equal_fingerprints_stay_apart(form, tmp_path, monkeypatch):
    monkeypatch.setattr(comparable_ids, "_MAX_BYTES", 0)
    truth, lists = cases.random_case(1, "names")
    check(truth, FORMS[form](lists, tmp_path), cases.by_trec_eval(truth, cases.scored(lists)))


@pytest.mark.parametrize("spell", [int, "{:05}x".format, "t{}".format, "{}@example.org".format])
def test_users_with_hundreds_of_targets_beside_users_with_one(spell):
    random = np.random.default_rng(0)

    def some_items(count):
        return [spell(n) for n in random.permutation(2000)[:count].tolist()]

    truth = {user: dict.fromkeys(some_items(900 if user < 2 else 1 + user % 3), 1) for user in range(100)}
    lists = {user: some_items(300) for user in truth}
    without_grades = {user: list(items) for user, items in truth.items()}
    check(without_grades, lists, cases.by_trec_eval(truth, cases.scored(lists)))


def test_the_order_of_rows_changes_no_digit():
    truth, lists = cases.random_case(2, "names", most_targets=20)
    frames = cases.long_frame(truth, "relevance").query("relevance > 0"), cases.ranked_frame(lists)
    shuffled = [frame.sample(frac=1, random_state=0) for frame in frames]
    first, second = score(*frames, cases.TREC_NAMES), score(*shuffled, cases.TREC_NAMES)
    assert first.per_user().equals(second.per_user())
    assert first.to_dict() == second.to_dict()


@pytest.mark.parametrize("form", ["wide", "long", "long files"])
def test_lists_mostly_in_the_order_of_the_truth(form, tmp_path, monkeypatch):
    cases.use_tiny_blocks(monkeypatch)
    truth, lists = cases.random_case(3)
    lists = {user: lists.get(user) or [7] for user in truth}
    del lists[list(truth)[20]]
    check(truth, FORMS[form](lists, tmp_path), cases.by_trec_eval(truth, cases.scored(lists)))
