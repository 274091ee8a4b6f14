"""Logs of impressions: reading them, the split, and the tests of a ranker."""

import json

import numpy as np
import pandas as pd
import pytest

import evalrs
from evalrs.errors import InputError
from evalrs.models import Popular
from evalrs.splits import Impressions, TimeCut, impressions
from tests.support import need_module, run_cli, shared

AT = 100
RANKER_TESTS = ["AUC", "MRR", "nDCG@5", "LogLoss", "CalibrationRatio"]


def log_of(seed=0, size=200):
    """Some impressions have no click, and some nothing else. `appeal` has ties."""
    random = np.random.default_rng(seed)
    lengths = random.integers(1, 9, size)
    number = np.arange(size).repeat(lengths)
    appeal = random.integers(1, 6, len(number)) / 10
    return pd.DataFrame(
        {
            "impression_id": number + 500,
            "user_id": random.integers(30, size=size)[number],
            "timestamp": number,
            "item_id": np.concatenate([random.choice(40, length, replace=False) for length in lengths]),
            "position": np.concatenate([np.arange(length) for length in lengths]),
            "device": np.array(["phone", "desk"])[random.integers(2, size=size)][number],
            "appeal": appeal,
            "clicked": (random.random(len(number)) < appeal).astype(int),
        }
    )


class ByAppeal:
    def __init__(self, form="frame", power=1):
        self.form = form
        self.power = power

    def train(self, train_df):
        pass

    def predict(self, queries):
        scores = [[value**self.power for value in values] for values in queries["appeal"]]
        if self.form == "frame":
            return queries.assign(scores=scores)
        if self.form == "scores alone":
            return pd.DataFrame({"query_id": queries.query_id, "scores": scores})[::-1]
        if self.form == "dict":
            rows = zip(queries.query_id, queries.candidates, scores, strict=True)
            return {query: dict(zip(items, own, strict=True)) for query, items, own in rows}
        return (
            queries.assign(score=scores).explode(["candidates", "appeal", "score"]).astype({"score": float})
        )


def run(model=None, log=None, split=None, **options):
    data = evalrs.Dataset.read(log_of() if log is None else log)
    split = split or Impressions(at=AT, features="appeal")
    options = {"tests": RANKER_TESTS, "verbose": False} | options
    return evalrs.evaluate(model or ByAppeal(), data, split=split, **options)


def by_scikit_learn(log):
    need_module("sklearn")
    from sklearn.metrics import log_loss, roc_auc_score

    test = log[log.timestamp >= AT].sort_values(["appeal", "item_id"], ascending=[False, True])
    groups = [rows for _, rows in test.groupby("impression_id")]
    return {
        "AUC": np.mean(
            [roc_auc_score(rows.clicked, rows.appeal) for rows in groups if rows.clicked.nunique() == 2]
        ),
        "MRR": np.mean([1 / (1 + rows.clicked.argmax()) for rows in groups if rows.clicked.any()]),
        "LogLoss": log_loss(test.clicked, test.appeal),
        "CalibrationRatio": test.appeal.sum() / test.clicked.sum(),
    }


def assert_right(found, log):
    expected = by_scikit_learn(log)
    assert {name: float(found[name]) for name in expected} == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("seed", "form"), enumerate(["frame", "scores alone", "dict", "long"]))
def test_a_rankers_values_are_those_of_scikit_learn(seed, form):
    log = log_of(seed)
    result = run(ByAppeal(form), log.sample(frac=1, random_state=0))
    assert_right(result, log)
    without_click = (log[log.timestamp >= AT].groupby("impression_id").clicked.sum() == 0).sum()
    assert result.folds[0].test_users == 100 and result.outcomes()["MRR"].isna().sum() == without_click > 0
    assert f"{without_click} of a fold's 100 impressions have no click" in "".join(result.remarks)
    intervals = result.intervals().loc[RANKER_TESTS]
    assert ((intervals.low < intervals.value) & (intervals.value < intervals.high)).all()


@pytest.mark.slow
def test_shards_small_calls_and_a_saved_result_change_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(impressions, "CALL_SIZE", 50)
    monkeypatch.setattr(impressions, "_BLOCK_ROWS", 64)
    result = run(shards=3, executor="processes", tests=())
    loaded = evalrs.Result.load(result.save(tmp_path / "result.json"))
    assert_right(loaded.with_tests(RANKER_TESTS, data=evalrs.Dataset.read(log_of())), log_of())
    assert_right(run(), log_of())


def test_auc_by_hand_where_the_list_is_short_repeats_or_has_strangers():
    log = pd.DataFrame(
        {"impression_id": [1] + [2] * 5, "user": 1, "time": [0] + [AT] * 5, "item": list("zabcde")}
    )

    class Short(ByAppeal):
        def predict(self, queries):
            return {queries.query_id[0]: ["z", "c", "c", "a"]}

    # a is below c and above d and e; b is below c and ties with d and e.
    result = run(
        Short(), log.assign(clicked=[1, 1, 1, 0, 0, 0]), Impressions(at=AT), tests=["Invalid@4", "LogLoss"]
    )
    assert result["AUC"] == pytest.approx((2 + 1) / 6) and result["Invalid@4"] == 0.25
    assert "needs scores" in result.skipped["LogLoss"]


def test_scores_that_are_no_probabilities_get_no_log_loss():
    result = run(ByAppeal(power=-1))
    assert "Return probabilities" in result.failed["LogLoss"] and "CalibrationRatio" in result.failed


def test_what_a_ranker_is_asked():
    log = log_of()
    fold = Impressions(at=AT, features="appeal", context=["device", "impression_id"]).fold(
        evalrs.Dataset.read(log), 0, 1
    )
    asked = fold.asked()
    assert "position" not in asked and len(fold.train()) == (log.timestamp < AT).sum()
    rows = asked.explode(["candidates", "appeal"]).rename(columns={"candidates": "item_id"})
    names = ["impression_id", "item_id", "user_id", "timestamp", "device", "appeal"]
    assert sorted(rows[names].values.tolist()) == sorted(log[log.timestamp >= AT][names].values.tolist())
    places = rows.assign(place=rows.groupby("query_id").cumcount()).merge(log, on=names)
    long = places[places.groupby("query_id").place.transform("size") > 4]
    assert (long.place == long.position).mean() < 0.3


def test_an_impression_that_straddles_the_cut_is_not_asked():
    log = log_of()
    straddles = log[log.timestamp < AT].groupby("impression_id").size().idxmax()
    log.loc[log.index[log.impression_id == straddles][0], ["timestamp", "clicked"]] = [AT + 5, 1]
    fold = Impressions(at=AT).fold(evalrs.Dataset.read(log), 0, 1)
    assert straddles not in fold.test().impression_id.tolist() and sum(fold.dropped.values()) == 1


@pytest.mark.parametrize(
    "leak",
    [
        lambda log: log.clicked * (log.appeal + 3),
        lambda log: log.appeal.where(log.clicked == 1),
        lambda log: log.appeal - 2 * log.clicked,
        lambda log: np.where(log.clicked == 1, "m", np.where(log.appeal > 0.2, "a", "z")),
    ],
)
def test_a_feature_that_alone_ranks_almost_perfectly_is_refused_unless_trusted(leak):
    data = evalrs.Dataset.read(log_of().assign(dwell=leak))
    with pytest.raises(InputError, match=r"'dwell'.*AUC of 1\.000.*trust=dwell"):
        Impressions(features=["appeal", "dwell"]).fold(data, 0, 1)
    assert "dwell" in Impressions(features="dwell", trust="dwell").fold(data, 0, 1).asked()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"features": "price"}, "features names 'price', but the other columns"),
        ({"features": "clicked"}, "the click itself"),
        ({"features": "device"}, "name it in context"),
        ({"context": "appeal"}, "not constant within one impression"),
        ({"context": "next_page"}, "tells which impressions got a click"),
        ({"negatives": 5}, "candidates of its own"),
    ],
)
def test_wrong_settings_are_named(settings, words):
    log = log_of()
    data = evalrs.Dataset.read(
        log.assign(next_page=log.groupby("impression_id").clicked.transform("max") * 7.5)
    )
    with pytest.raises(InputError, match=words):
        Impressions(at=AT, **settings).fold(data, 0, 1)


def test_it_is_the_default_and_a_split_by_user_must_be_named():
    log = log_of().assign(pscore=0.1)
    result = evalrs.evaluate(Popular(k=100), evalrs.Dataset.read(log), verbose=False)
    assert (result.split["kind"], result.suite.headline) == ("Impressions", "AUC")
    assert any("re-ranking" in note and "evalrs estimate" in note for note in result.remarks)
    for columns, words in (
        (["clicked", "pscore"], 'split="impressions"'),
        (["impression_id"], "evalrs estimate"),
    ):
        data = evalrs.Dataset.read(log.drop(columns=columns))
        with pytest.raises(InputError, match=words):
            evalrs.evaluate(Popular(), data, verbose=False)
        assert "nDCG@10" in evalrs.evaluate(Popular(), data, split=TimeCut(), verbose=False)
    data = evalrs.Dataset.read(log, columns={"impression": None, "propensity": None})
    assert evalrs.evaluate(Popular(), data, verbose=False).suite.name == "ranking"


@pytest.mark.parametrize("absent", ["user_id", "timestamp"])
def test_a_log_without_users_or_times(absent):
    log = log_of()
    split = Impressions(fraction=0.5, features="appeal") if absent == "timestamp" else None
    result = run(log=log.drop(columns=absent), split=split)
    assert_right(result, log)
    assert result.folds[0].unit == ("impression" if absent == "user_id" else "user")


def test_a_named_impression_column_and_a_file_of_test_rows_whose_ids_start_again():
    log = log_of().rename(columns={"impression_id": "page"})
    test = log[log.timestamp >= AT].assign(page=lambda rows: rows.page - AT)
    data = evalrs.Dataset.read(log[log.timestamp < AT], test=test, columns={"impression": "page"})
    result = evalrs.evaluate(
        ByAppeal(), data, split="impressions:features=appeal", tests=RANKER_TESTS, verbose=False
    )
    assert_right(result, log_of())


@pytest.mark.parametrize(
    "form", ["clicked.parquet", "clicked.csv", "labels.tsv", "no header.tsv", "flags.parquet"]
)
def test_a_row_for_each_impression_reads_as_a_row_for_each_item(form, tmp_path):
    log = log_of().assign(
        item_id=lambda rows: "N" + rows.item_id.astype(str), timestamp=lambda rows: rows.timestamp + 10**9
    )
    keys = ["impression_id", "user_id", "timestamp"]
    rows = log.groupby(keys).agg(inview=("item_id", list), clicked=("clicked", list)).reset_index()
    pairs = [list(zip(*lists, strict=True)) for lists in zip(rows.inview, rows.clicked, strict=True)]
    path = tmp_path / form
    if form.startswith("clicked"):
        rows = rows.assign(clicked=[[item for item, click in own if click] for own in pairs], article_id="N1")
    if form.endswith("tsv"):
        labelled = [" ".join(f"{item}-{click}" for item, click in own) for own in pairs]
        rows = rows[keys].assign(history="N1 N2 N3", impressions=labelled)
        rows.to_csv(path, sep="\t", index=False, header=form == "labels.tsv")
    else:
        rows.to_csv(path, index=False) if form.endswith("csv") else rows.to_parquet(path)
    events = evalrs.Dataset.read(path).events()
    assert (
        events[[*keys, "item_id", "relevance"]].values.tolist()
        == log[[*keys, "item_id", "clicked"]].values.tolist()
    )


def test_a_click_on_what_was_not_shown_is_named():
    rows = pd.DataFrame({"user": [1, 2], "items_shown": [[5, 6], [7, 8]], "items_clicked": [[5], [9]]})
    with pytest.raises(InputError, match=r"row 2.*not among 'items_shown'"):
        evalrs.Dataset.read(rows)
    assert evalrs.Dataset.read(rows[:1]).events().impression_id.tolist() == [0, 0]


@pytest.mark.parametrize("users", [True, False])
def test_saved_scores_against_the_log(users):
    log = log_of()
    test = log[log.timestamp >= AT]
    truth = test[["impression_id", "item_id", "clicked", *(["user_id"] if users else [])]]
    scores = test[["impression_id", "item_id", "appeal"]].rename(columns={"appeal": "score"})
    assert_right(evalrs.score(truth, scores, RANKER_TESTS), log)


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_an_exported_fold_scores_as_the_run(form, tmp_path):
    log_of().to_parquet(tmp_path / "log.parquet")
    split = f"impressions:at={AT},features=appeal"
    run_cli(
        "queries",
        "--data",
        tmp_path / "log.parquet",
        "--split",
        split,
        "--format",
        form,
        "-o",
        tmp_path / "fold",
    )
    truth, queries, train = (tmp_path / "fold" / f"{name}.{form}" for name in ("truth", "queries", "train"))
    lists = dict.fromkeys(["candidates", "appeal"], json.loads)
    asked = pd.read_csv(queries, converters=lists) if form == "csv" else pd.read_parquet(queries)
    answer = asked[["query_id", "candidates", "appeal"]].set_axis(["query_id", "items", "scores"], axis=1)
    assert_right(evalrs.score(truth, answer, RANKER_TESTS, queries=queries, train=train), log_of())


def test_compare_slices_the_gate_and_the_report(tmp_path):
    split = Impressions(at=AT, features="appeal", context="device")
    good, bad = (
        run(ByAppeal(power=power), log_of(size=900), split, tests=(), name=str(power)) for power in (1, -1)
    )
    assert good["AUC"] + bad["AUC"] == pytest.approx(1)
    with pytest.raises(AssertionError, match="FAIL  AUC does not regress"):
        evalrs.assert_passes(bad, against=good)
    assert sorted(good.slices("AUC", by="device").slice) == ["device = desk", "device = phone"]
    assert "impression" in good.report(tmp_path / "report.html").read_text()


class Rarest:
    def train(self, train_df):
        self.rows = train_df.item_id.value_counts().to_dict()

    def predict(self, queries):
        return queries.assign(
            scores=[[-self.rows.get(item, 0) for item in items] for items in queries.candidates]
        )


@pytest.mark.parametrize("file", ["impressions.parquet", "behaviors.parquet"])
def test_golden_news(file):
    expected = json.loads(shared("news", "expected.json").read_text())
    data = evalrs.Dataset.read(shared("news", file))
    result = evalrs.evaluate(Rarest(), data, split=Impressions(at="2023-02-28"), verbose=False)
    sizes = {"queries": result.folds[0].test_users, "train rows": result.folds[0].train_rows}
    found = {name: sizes.get(name) or result[name] for name in expected}
    assert found == pytest.approx(expected, abs=1e-9)


def exploded(queries):
    features = ["candidates", "appeal", "score", "position"]
    return queries.explode(features).rename(columns={"candidates": "item_id"}).infer_objects()


def sorted_in_place(queries):
    rows = exploded(queries).sort_values(["appeal", "item_id"], ascending=[False, True])
    lists = rows.groupby("query_id")[["item_id", "appeal", "score", "position"]].agg(list)
    return lists.rename(columns={"item_id": "candidates"})


def run_with_rival_features(answer):
    class Answers(ByAppeal):
        def predict(self, queries):
            return answer(queries)

    log = log_of().assign(score=lambda rows: rows.item_id * 7 % 11 + 0.5)
    return run(Answers(), log, Impressions(at=AT, features=["appeal", "score", "position"]))


@pytest.mark.parametrize(
    "answer",
    [
        lambda queries: exploded(queries).assign(prediction=lambda rows: rows.appeal),
        lambda queries: exploded(queries).assign(score=lambda rows: rows.appeal),
        lambda queries: exploded(queries).assign(
            score=lambda rows: rows.appeal, position=lambda rows: 9 - rows.position
        ),
        lambda queries: queries.assign(score=queries.appeal),
        lambda queries: queries.assign(scores=queries.appeal),
        sorted_in_place,
    ],
)
def test_a_feature_or_a_position_is_never_taken_for_the_models_order(answer):
    assert run_with_rival_features(answer)["MRR"] == pytest.approx(by_scikit_learn(log_of())["MRR"])


@pytest.mark.parametrize(
    "answer", [lambda queries: queries, lambda queries: exploded(queries).assign(p_click=0.5)]
)
def test_an_answer_whose_only_order_is_a_feature_is_refused(answer):
    with pytest.raises(evalrs.ModelError, match="is a feature that it was given"):
        run_with_rival_features(answer)


def test_saved_scores_beside_the_logged_position_are_refused():
    test = log_of().query("timestamp >= @AT")
    scores = test[["impression_id", "item_id", "position"]].assign(score=test.appeal)
    with pytest.raises(InputError, match="or where each item was shown"):
        evalrs.score(test, scores, "AUC")
    assert_right(evalrs.score(test, scores, RANKER_TESTS, columns={"rank": None}), log_of())


def test_one_item_or_over_a_thousand_for_each_impression_give_no_auc():
    with pytest.raises(InputError, match="nothing to rank"):
        run(log=log_of().assign(impression_id=lambda rows: rows.index))
    long = pd.DataFrame(
        {"impression_id": 9, "user_id": 1, "timestamp": AT, "item_id": range(1001), "appeal": 0.5}
    )
    result = run(log=pd.concat([log_of(), long.assign(clicked=long.item_id == 5).astype({"clicked": int})]))
    assert "cut at 1,000" in result.failed["AUC"]


def test_targets_that_tie_are_counted():
    log = pd.DataFrame(
        {"impression_id": [1] + [2] * 5, "user": 1, "time": [0] + [AT] * 5, "item": list("zabcde")}
    )

    class Tied(ByAppeal):
        def predict(self, queries):
            scores = {"a": 0.5, "b": 0.5, "c": 0.3, "d": 0.1, "e": 0.1}
            return queries.assign(scores=[[scores[item] for item in queries.candidates[0]]])

    # Of the clicked a, c and e, only c has a score of its own.
    result = run(Tied(), log.assign(clicked=[1, 1, 0, 1, 0, 1]), Impressions(at=AT))
    assert result.folds[0].faults["tied_targets"] == 2
