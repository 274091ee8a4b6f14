"""Runs that rank among candidates."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

import evalrs
from evalrs.challenge.participant import _never_uploaded
from evalrs.errors import InputError
from evalrs.reports.page import write_report
from evalrs.splits import Fold, Given, LeaveLastN, NextItem, Split
from evalrs.splits.registry import inner_split
from tests.support import need_module, run_cli, shared
from tests.support.candidates import Ascending, AsGiven

TRAIN = pd.DataFrame({"user_id": [1, 1, 2, 2, 3, 3, 4, 4], "item_id": range(11, 19)})
TEST = pd.DataFrame({"user_id": [1, 2, 3, 4], "item_id": [7, 9, 4, 1]})
LISTS = {1: [7, 8, 9], 2: [9, 5, 2, 77], 3: [1, 2]}  # 3's lacks the target, and 4 has none
SUITE = evalrs.Suite(["MRR@2", "HR@3"])

run = partial(evalrs.evaluate, suite=SUITE, seed=1, verbose=False)


def read(candidates=LISTS):
    return evalrs.Dataset.read(
        TRAIN, test=TEST, items=pd.DataFrame({"item_id": range(1, 19)}), candidates=candidates
    )


def picks(result):
    return {user: [it for it in row if it != -1] for user, *row in result.lists(0).itertuples()}


class Own(Split):
    n_folds = 1

    def fold(self, dataset, number, seed):
        return Fold(dataset, number, np.arange(8), np.arange(8, 12))


@pytest.mark.parametrize("options", [{}, {"split": Own()}, {"shards": 3}, {"executor": "processes"}], ids=str)
def test_picks_outside_are_dropped_before_the_cut_and_all_is_counted(options):
    result = run(Ascending([*range(1, 10), 66, 77]), read(), **options)
    assert picks(result) == {1: [7, 8, 9], 2: [2, 5, 9, 77], 3: [1, 2], 4: []}
    assert (result["MRR@2"], result["HR@3"]) == (1 / 4, 2 / 4)
    faults = {"outside_picks": 44 - 9, "outside_targets": 1, "no_candidates": 1, "unknown_items": 1}
    assert result.folds[0].faults == faults
    for words in (
        "1 test cases have no candidates",
        "1 targets are not among",
        "35 recommendations are not among",
    ):
        assert any(words in line for line in result.remarks)


def test_the_frame_has_the_query_columns():
    [model] = run(Ascending(), read(), keep_models=True).trained_models
    assert list(model.frames[0]) == ["query_id", "user_id", "items", "candidates"]
    assert {type(cell) for cell in model.frames[0]["candidates"]} == {list}


class Answers(Ascending):
    def __init__(self, answer):
        self.answer = answer

    def predict(self, queries):
        return self.answer(queries)


def wide(queries, width):
    return pd.DataFrame(np.tile(np.arange(width, 0, -1), (len(queries), 1)), index=queries["query_id"])


def scored(queries):
    rows = queries.explode("candidates").dropna(subset="candidates")
    return rows.assign(score=rows["candidates"].astype(float))


ANSWERS = {
    "1,500 columns": partial(wide, width=1500),
    "12,000 columns": partial(wide, width=12_000),
    "an array": lambda queries: wide(queries, 1500).to_numpy(),
    "long lists": lambda queries: dict.fromkeys(queries["query_id"], range(1500, 0, -1)),
    "sorted in place": lambda it: it.assign(candidates=[sorted(cell)[::-1] for cell in it["candidates"]]),
    "as items": lambda it: it.assign(items=[sorted(cell)[::-1] for cell in it["candidates"]])[::-1],
    "scores beside": lambda it: it.assign(scores=[[*map(float, cell)] for cell in it["candidates"]]),
    "a row for each": scored,
}


@pytest.mark.parametrize("name", ANSWERS)
def test_any_form_of_answer_however_long(name):
    assert picks(run(Answers(ANSWERS[name]), read())) == {1: [9, 8, 7], 2: [77, 9, 5, 2], 3: [2, 1], 4: []}


def test_text_ids_and_a_shard_with_no_candidates():
    train, test = (it.astype(str).radd("n") for it in (TRAIN, TEST))
    data = evalrs.Dataset.read(train, test=test, candidates={"n1": ["n7", "new"], "n2": ["n9"]})
    result = run(Answers(lambda it: it.assign(candidates=it["candidates"].map(sorted))), data, shards=4)
    assert result.lists(0).stack().dropna().tolist() == ["n7", "new", "n9"]
    assert (result["MRR@2"], result.folds[0].faults["no_candidates"]) == (2 / 4, 2)


def test_a_gap_stays_and_a_list_that_lacks_candidates_is_short():
    result = run(Ascending([1, -1, 7]), read([7, 9]))
    assert result.lists(0).to_numpy().tolist() == [[-1, 7]] * 4
    assert result.folds[0].faults["short_lists"] == 4


def test_tests_that_ask_again_and_tests_of_a_loaded_result(tmp_path):
    result = run(Ascending(), read(), tests=["OrderInvariance", "BatchInvariance", "PerturbationOverlap@3"])
    assert (result["OrderInvariance"], result["BatchInvariance"], result["PerturbationOverlap@3"]) == (
        1,
        1,
        1,
    )
    loaded = evalrs.Result.load(result.save(tmp_path / "result.json"))
    assert loaded.with_tests(["HR@1"], data=read())["HR@1"] == 1 / 4
    assert "among 2 to 4 candidates" in str(loaded.with_tests(["HR@1"]))
    with pytest.raises(InputError, match="with the same candidates"):
        loaded.with_tests(["HR@1"], data=read(None))


@pytest.fixture(scope="module")
def visits():
    random = np.random.default_rng(0)
    sessions = np.arange(400) // 4
    return evalrs.Dataset.read(
        pd.DataFrame(
            {
                "user_id": sessions % 25,
                "session_id": sessions,
                "item_id": random.integers(80, size=400),
                "timestamp": range(400),
            }
        )
    )


@pytest.mark.parametrize("kind", [LeaveLastN, NextItem])
def test_negatives_are_the_same_with_a_limit_and_with_shards(kind, visits):
    whole, limited, sharded = (
        picks(run(AsGiven(), visits, split=kind(negatives=9), **more))
        for more in ({}, {"limit": 5}, {"shards": 3})
    )
    assert whole == sharded
    assert limited.items() < whole.items()
    assert {len(cell) for cell in whole.values()} == {10}


def test_every_table_says_among_how_many(visits, tmp_path):
    first, second = (run(it, visits, split="last:negatives=9") for it in (AsGiven(), Ascending(range(80))))
    both = evalrs.compare(first, second)
    page = first.report(tmp_path / "report.html").read_text("utf-8")
    texts = [
        str(first).split("---")[0],
        page,
        first._repr_html_(),
        str(both),
        both.to_markdown(),
        both.to_latex(),
    ]
    assert all("among 10 candidates" in " ".join(text.split()) for text in [*texts, both.to_csv()])
    assert "candidates" not in str(run(Ascending(), visits, split="last"))


@pytest.mark.parametrize("case", ["all items", "other lists", "other negatives", "given and all"])
def test_other_candidates_are_never_compared(case, visits, tmp_path):
    model, drawn = Ascending, LeaveLastN(negatives=9)
    pair, says = {
        "all items": lambda: (
            [run(model, visits, split=it) for it in (drawn, "last")],
            "other among all items",
        ),
        "given and all": lambda: (
            [run(model, read(it)) for it in (None, [1, 7])],
            "other among 2 candidates",
        ),
        "other lists": lambda: ([run(model, read(it)) for it in ([1, 7], [1, 9])], "but not the same"),
        "other negatives": lambda: (
            [run(model, visits, split=drawn, seed=it) for it in (1, 2)],
            "but not the same",
        ),
    }[case]()
    files = [str(result.save(tmp_path / f"{number}.json")) for number, result in enumerate(pair)]
    with pytest.raises(InputError, match=says):
        evalrs.compare(*files)
    (rules := tmp_path / "rules.toml").write_text('[[rule]]\ntest = "HR@3"\nmax_regression = 0\n')
    with pytest.raises(InputError, match=says):
        evalrs.assert_passes(files[1], rules, against=files[0])
    with pytest.raises(InputError, match=says):
        write_report(pair, tmp_path / "report.html")


def test_it_is_not_uploaded():
    data = evalrs.ChallengeDataset(source="synthetic:tiny")
    result = evalrs.evaluate(AsGiven(), data, split="bootstrap:negatives=5", verbose=False)
    result.data = replace(result.data, synthetic=False)
    assert _never_uploaded(result) == "the run ranks among candidates, not all items"


def test_the_inner_split_has_as_many_negatives(visits, monkeypatch):
    def inner(split, data):
        return inner_split(split, split.fold(data, 0, 1)).negatives

    assert [inner(kind(negatives=9), visits) for kind in (LeaveLastN, NextItem)] == [9, 9]
    assert inner(Given(), read()) == inner(Own(), read()) == 2  # of 2, 3 and 2 beside the targets
    assert inner(Given(), read(None)) is None
    assert inner(Given(), read(range(1, 19))) == 17
    monkeypatch.setattr("evalrs.splits.query_candidates._MAX_TO_TUNE", 10)
    assert inner(Given(), read(range(1, 19))) is None


def test_tuned_gets_candidates_in_its_trials(visits):
    need_module("optuna")
    tuned = evalrs.Tuned(AsGiven, {"items": [[1], [2]]}, trials=2)
    result = run(tuned, visits, split=NextItem(negatives=9))
    assert result.folds[0].choices["inner_split"]["negatives"] == 9


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TRAIN.to_csv("train.csv", index=False)
    TEST.to_csv("test.csv", index=False)
    (tmp_path / "stock.txt").write_text("7\n9\n")
    (tmp_path / "data.toml").write_text('events = "train.csv"\ntest = "test.csv"\ncandidates = "stock.txt"\n')
    model = ["--model", "tests.support.candidates:Ascending", "--suite", "ranking", "-o", "out.json"]
    for data in ("train.csv --test-file test.csv --candidates stock.txt", "data.toml"):
        run_cli("evaluate", *model, "--data", *data.split())
        assert evalrs.Result.load("out.json")["MRR@10"] == (1 + 1 / 2) / 4


def test_popular_items_on_the_published_candidates():
    folder = shared("citeulike")
    train = pd.read_csv(folder / "train.csv")
    counts = train["item_id"].value_counts().to_dict()

    def by_count(queries):
        ranked = [sorted(cell, key=lambda item: -counts.get(item, 0)) for cell in queries["candidates"]]
        return queries.assign(candidates=ranked)

    data = evalrs.Dataset.read(train, test=folder / "test.csv", candidates=folder / "candidates.parquet")
    result = run(Answers(by_count), data, tests=["HR@10", "nDCG@10"])
    # Ferrari Dacrema et al. (TOIS 2021), online appendix, Table 4. Ties fall otherwise there.
    assert (result["HR@10"], result["nDCG@10"]) == pytest.approx((0.2774, 0.1537), abs=0.003)
