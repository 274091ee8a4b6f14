"""From `explore`, through simulated users, to `estimate`, `compare`, the gate and the report."""

import json

import numpy as np
import pandas as pd
import pytest

import evalrs
from evalrs.errors import InputError
from evalrs.offpolicy.exploration import randomise
from evalrs.results.gate import check
from tests.support import run_cli

USERS = 6000
RATES = np.array([[0.1, 0.1, 0.1, 0.4, 0.3], [0.3, 0.3, 0.2, 0.1, 0.1]])  # by plan and item
ATTENTION = np.array([1, 0.5])
OLD = [0, 1, 2, 3, 4]
NEW = [3, 4]  # better on the free plan, and worse on the other


def truth_of(items):
    return (RATES[:, items[:2]] * ATTENTION).mean()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    for name, items in {"old": OLD, "new": NEW, "best": NEW}.items():
        lists = pd.DataFrame([items] * USERS).rename_axis("user_id")
        if name == "best":
            lists.iloc[1::2] = OLD[:2]
        lists.to_csv(folder / f"{name}.csv")
    flags = ["--epsilon", 0.5, "--positions", 2, "--seed", 1]
    assert run_cli("explore", folder / "old.csv", *flags, "-o", folder / "served.parquet").returncode == 0
    random = np.random.default_rng(0)
    served = pd.read_parquet(folder / "served.parquet")
    log = pd.concat([served.assign(impression_id=served.user_id + visit * USERS) for visit in range(2)])
    log["plan"] = np.array(["free", "pro"])[log.user_id % 2]
    log["click"] = random.random(len(log)) < RATES[log.user_id % 2, log.item_id] * ATTENTION[log.position - 1]
    log["seconds_read"] = log.click * random.uniform(5, 90, len(log))
    log["brand"] = np.where(log.item_id < 2, "ours", "theirs")
    log["timestamp"] = 1_700_000_000 + log.impression_id
    log.to_parquet(folder / "log.parquet", index=False)
    for name in ("new", "best", "logged"):
        policy = [] if name == "logged" else ["--predictions", folder / f"{name}.csv"]
        done = run_cli("estimate", "--log", folder / "log.parquet", *policy, "-o", folder / f"{name}.json")
        assert done.returncode == 0, done
    return folder


def test_the_true_value_is_inside_the_interval(folder):
    inputs = [
        "--log",
        folder / "log.parquet",
        "--predictions",
        folder / "new.csv",
        "--candidates",
        folder / "old.csv",
    ]
    found = json.loads(run_cli("estimate", *inputs, "--json", "--by", "plan").stdout)
    logged = 0.5 * truth_of(OLD) + 0.5 * RATES.mean() * ATTENTION.mean()
    assert found["low"] < truth_of(NEW) < found["high"] < found["low"] + 0.05
    assert found["rips_low"] < truth_of(NEW) < found["rips_high"]
    assert found["difference_low"] < truth_of(NEW) - logged < found["difference_high"]
    assert not found["support_alarm"]
    assert {part["slice"]: part["verdict"] for part in found["slices"]} == {
        "plan = free": "better",
        "plan = pro": "worse",
    }


def test_propensities_are_the_frequencies_of_the_draws():
    served = randomise(np.tile([4, 1], 40_000), 3, 0.4, np.random.default_rng(0))
    rows = pd.DataFrame(vars(served)).query("owners % 2 == 0").assign(item=lambda rows: rows.sources % 5)
    rows["prefix"] = (rows.item * 4**rows.places).groupby(rows.owners).cumsum()
    for column, stated in {"item": "propensities", "prefix": "prefix_propensities"}.items():
        groups = rows.groupby(["places", column])[stated]
        assert (groups.nunique() == 1).all()
        assert groups.first().groupby("places").sum().to_numpy() == pytest.approx(1)
        assert (groups.size() / 40_000).to_numpy() == pytest.approx(groups.first().to_numpy(), abs=0.008)
    assert set(served.propensities[served.owners % 2 == 1]) == {1}


def test_explore_counts_a_repeated_item_once_and_skips_padding(tmp_path):
    (tmp_path / "lists.csv").write_text("impression_id,0,1,2\n7,5,5,6\n8,5,-1,-1\n")
    run_cli("explore", tmp_path / "lists.csv", "--epsilon", 1, "-o", tmp_path / "served.csv")
    rows = pd.read_csv(tmp_path / "served.csv").sort_values(["impression_id", "item_id"])
    assert rows[["impression_id", "item_id", "propensity"]].to_numpy().tolist() == [
        [7, 5, 0.5],
        [7, 6, 0.5],
        [8, 5, 1],
    ]
    refused = run_cli("explore", tmp_path / "lists.csv", "--epsilon", 5, "-o", tmp_path / "served.csv")
    assert refused.returncode == 2 and "--epsilon 0.05" in refused.stderr


def test_explore_keeps_each_impression_of_a_user_apart(tmp_path):
    lists = pd.DataFrame(
        {"user_id": 1, "request_id": [7, 7, 8, 8], "item_id": list("abcd"), "rank": [1, 2, 1, 2]}
    )
    lists.to_csv(tmp_path / "lists.csv", index=False)
    run_cli("explore", tmp_path / "lists.csv", "--epsilon", 1, "-o", tmp_path / "served.csv")
    rows = pd.read_csv(tmp_path / "served.csv").sort_values("item_id")
    assert rows.request_id.tolist() == [7, 7, 8, 8] and set(rows.propensity) == {0.5}


def test_a_saved_estimate_opens_with_the_same_figures(folder):
    fresh = evalrs.estimate(folder / "log.parquet", folder / "new.csv")
    saved = evalrs.Result.load(folder / "new.json")
    assert saved.to_dict() == fresh.to_dict() and str(saved) == str(fresh)
    assert saved.intervals().loc["snips", ["low", "high"]].tolist() == [
        fresh.to_dict()[end] for end in ("low", "high")
    ]


def test_columns_that_follow_from_the_item_or_the_reward_do_not_slice(folder):
    slices = evalrs.Result.load(folder / "new.json").slices()
    assert set(slices.slice) == {"position = 1", "position = 2", "plan = free", "plan = pro"}
    for column, cause in {"brand": "item", "seconds_read": "reward"}.items():
        with pytest.raises(InputError, match=f"follows from the {cause}"):
            evalrs.estimate(folder / "log.parquet", folder / "new.csv", by=column)


def test_compare_gives_the_estimates_own_interval_and_slices(folder):
    estimate = evalrs.Result.load(folder / "new.json")
    table = evalrs.compare(folder / "logged.json", estimate).table().query("test == 'snips'")
    keys = ("difference", "difference_low", "difference_high", "verdict")
    assert table[["difference", "low", "high", "verdict"]].iloc[0].tolist() == [
        estimate.to_dict()[key] for key in keys
    ]
    assert table.low[1:].tolist() == pytest.approx(estimate.slices().difference_low.tolist())


def test_two_policies_are_a_pair(folder):
    paired, apart = (
        evalrs.compare(folder / "new.json", folder / "best.json", paired=paired).differences[0]
        for paired in (True, False)
    )
    gain = ((RATES[1, OLD[:2]] - RATES[1, NEW]) * ATTENTION).mean() / 2
    assert paired.low < gain < paired.high and paired.verdict == "better"
    assert paired.high - paired.low < apart.high - apart.low


def test_other_logs_and_other_results_are_not_paired(folder, tmp_path):
    top = evalrs.estimate(folder / "log.parquet", folder / "new.csv", positions=1)
    with pytest.raises(InputError, match="other rows"):
        evalrs.compare(folder / "new.json", top)
    held_out = (
        evalrs.score({1: [5], 2: [6]}, {1: [5], 2: [7]}, "HR@1").to_result().save(tmp_path / "held_out.json")
    )
    for command in (["compare"], ["compare", "--unpaired"], ["report", "-o", tmp_path / "report.html"]):
        done = run_cli(*command, folder / "new.json", held_out)
        assert done.returncode == 2 and "off-policy estimate" in done.stderr


def test_the_gate(folder):
    def outcome(new, old, rules=None):
        return check(
            folder / f"{new}.json", rules and {"rule": [rules]}, against=old and folder / f"{old}.json"
        ).outcome

    assert outcome("best", "logged") == outcome("new", "new") == "pass"
    assert outcome("logged", "best") == "fail"
    assert outcome("new", "logged") == "fail"  # it gains overall, and loses on one plan
    assert outcome("new", "logged", {"test": "snips", "slice": "plan = free", "max_regression": 0}) == "pass"
    assert outcome("new", "logged", {"test": "snips", "slice": "plan = *", "max_regression": 0}) == "fail"
    low = evalrs.Result.load(folder / "new.json").to_dict()["low"]
    assert outcome("new", None, {"test": "snips", "min": low - 1e-6, "sure": True}) == "pass"
    assert outcome("new", None, {"test": "snips", "min": low + 1e-6, "sure": True}) == "fail"


def test_with_no_interval_there_is_no_verdict_anywhere(folder):
    log = pd.read_parquet(folder / "log.parquet").assign(click=lambda rows: rows.click - 0.5)
    logged = evalrs.estimate(log)
    best = evalrs.estimate(log, folder / "best.csv")
    assert best["snips"] > logged["snips"]
    assert [best.to_dict()[key] for key in ("low", "difference_low", "verdict")] == [None] * 3
    assert evalrs.compare(logged, best).differences[0].verdict == "untested"
    assert check(best, None, against=logged).outcome == "inconclusive"
    assert check(best, {"rule": [{"test": "snips", "min": -1}]}).outcome == "inconclusive"
    assert "no verdict" in str(best) and "no verdict" in best._repr_html_()


def test_where_users_stop_at_their_first_click_the_answer_goes_by_rips():
    random = np.random.default_rng(0)
    served = randomise(np.full(20_000, 3), 3, 1.0, random)
    items = served.sources % 3
    clicks = (random.random(len(items)) < np.array([0.8, 0.3, 0.1])[items]).reshape(-1, 3)
    clicks &= clicks.cumsum(axis=1) == 1
    log = pd.DataFrame(
        {
            "impression_id": served.owners,
            "position": served.places,
            "item_id": items,
            "click": clicks.ravel(),
            "propensity": served.propensities,
            "propensity_prefix": served.prefix_propensities,
        }
    )
    estimate = evalrs.estimate(log, [0, 1, 2])
    found = estimate.to_dict()
    truth = (1 - 0.2 * 0.7 * 0.9) / 3
    assert found["rips_low"] < truth < found["rips_high"] < found["snips"]
    assert (found["verdict"], estimate.remarks[0].code) == (None, "items_compete")
    assert "By rips." in str(estimate)


def test_the_report(folder, tmp_path):
    run_cli("report", folder / "new.json", folder / "best.json", "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    figures = evalrs.Result.load(folder / "best.json").to_dict()
    assert (
        f"best would earn {figures['difference'] / figures['logged']:.1%} more than what was logged." in page
    )
    assert f"{figures['low']:.5f} to {figures['high']:.5f}" in page
    assert "It would earn less where plan = pro." in page and "against new" in page


def test_a_model_trains_before_the_cut_and_is_judged_after_it(folder):
    log = pd.read_parquet(folder / "log.parquet")
    seen = []

    class Fixed:
        def train(self, train):
            seen.append(train)

        def predict(self, users):
            return pd.DataFrame(
                [NEW if user % 2 == 0 else OLD[:2] for user in users.user_id], index=users.user_id
            )

    trained = evalrs.estimate(log, Fixed)
    earlier = log[(log.impression_id < USERS) & log.click]
    assert sorted(zip(seen[0].user_id, seen[0].item_id, strict=True)) == sorted(
        zip(earlier.user_id, earlier.item_id, strict=True)
    )
    assert (
        trained.to_dict() == evalrs.estimate(log[log.impression_id >= USERS], folder / "best.csv").to_dict()
    )
    saved = evalrs.estimate(log, folder / "best.csv", train_share=0.5)
    assert evalrs.compare(saved, trained).differences[0].gap.is_nil


def test_a_baseline_on_a_log_with_no_users(folder, tmp_path):
    log = pd.read_parquet(folder / "log.parquet").drop(columns=["user_id", "impression_id"])
    log.to_parquet(tmp_path / "log.parquet")
    found = json.loads(
        run_cli("estimate", "--log", tmp_path / "log.parquet", "--model", "popular", "--json").stdout
    )
    is_later = log.timestamp >= 1_700_000_000 + USERS
    top = log[~is_later & log.click].item_id.value_counts().index[:2].tolist()
    assert found["value"] == pytest.approx(evalrs.estimate(log[is_later], top)["snips"])


def test_an_open_question_says_how_much_more_logging_it_needs(folder):
    log = pd.read_parquet(folder / "log.parquet").query("user_id < 100")
    estimate = evalrs.estimate(log, folder / "best.csv")
    found = estimate.to_dict()
    assert found["verdict"] == "unclear" and f"about {found['rows_needed']:,} rows" in " ".join(
        str(estimate).split()
    )
    copies = range(-(-found["rows_needed"] // len(log)) + 1)
    longer = pd.concat(
        log.assign(user_id=log.user_id + 100 * copy, impression_id=log.impression_id + 100 * copy)
        for copy in copies
    )
    assert evalrs.estimate(longer, folder / "best.csv").to_dict()["verdict"] == "better"
