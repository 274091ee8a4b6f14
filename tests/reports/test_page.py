import copy
import re

import pandas as pd
import pytest

import evalrs
from evalrs.io.wording import percent
from evalrs.metrics.catalogue import find_test
from evalrs.metrics.rectest import RecTestInfo
from evalrs.reports import bars
from evalrs.reports.reported_model import number, slicing_title
from evalrs.reports.verdict import _beyond_chance
from evalrs.results.loading import parse_result
from evalrs.results.saving import encode_result
from tests.support import run_cli, shared
from tests.support.experiments import events
from tests.support.reports import result_of, sections
from tests.support.runs import Popular, golden_result, tiny_data


def test_the_verdict_comes_first_and_names_the_weak_group(tmp_path):
    page = sections([result_of("unfair")], tmp_path)
    assert list(page) == [
        "verdict",
        "ranking",
        "tests",
        "slices",
        "curve",
        "users",
        "protocol",
        "remarks",
    ]
    assert "unfair scores 0.3750 (0.32" in page["verdict"]
    assert "The data is listeners: 800 events, 400 users, 4 items." in page["verdict"]
    assert "unfair finds a held-out item within 2 recommendations for 37.5% of users (3" in page["verdict"]
    assert (
        "Uneven by plan, beyond chance: 0.0% of users have a hit for “free”, against 50.0%" in page["verdict"]
    )
    assert "Weakest group: plan = free (100 users), where 0.0% of users have a hit" in page["verdict"]
    assert re.search(r"MRR How [^.]+\. Higher is better\. 0\.1875", page["tests"])
    assert re.search("free 100 users 0.0% [^a-z]* to [^a-z]* below its band", page["slices"])
    assert "plan = free 100 users; by user −50.0" in page["slices"]
    assert "k = 1: 0.0%" in page["curve"] and "k = 2: 37.5%" in page["curve"]
    assert "Held out: Due History (1 of 1) Heard First recommendations C" in page["users"]
    assert "100.0% Targets that are cold items" in page["protocol"]
    assert page["verdict"].index("Warning: broken failed") < page["verdict"].index("unfair scores")


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (evalrs.models.Popular(), "The popular ones lie within Popular's interval"),
        (evalrs.models.Random(), "Random is below the popular ones"),
        (evalrs.models.SequentialRules(k=2), "with 3 recommendations, where SequentialRules makes 2"),
    ],
)
def test_the_reference_score_is_what_popular_lists_score(tmp_path, model, words):
    data = evalrs.Dataset.read(
        pd.concat([events(seed).assign(user=lambda it, seed=seed: it.user + 60 * seed) for seed in range(20)])
    )
    popular, result = (
        evalrs.evaluate(it, data, split="last", suite=evalrs.Suite(["HR@3"]), seed=1, verbose=False)
        for it in (evalrs.models.Popular(), model)
    )
    verdict = sections([result], tmp_path)["verdict"]
    assert f"The most popular items score {popular['HR@3']:.4f}" in verdict and words in verdict


def test_an_even_model_is_not_accused(tmp_path):
    verdict = sections([result_of("even")], tmp_path)["verdict"]
    assert "No clear gap by" in verdict and "No weak group" in verdict
    assert "Uneven" not in verdict


@pytest.mark.parametrize(("model", "words"), [("nobody", "No hits,"), ("everybody", "for 100.0% of users")])
def test_the_extremes(tmp_path, model, words):
    page = sections([result_of(model)], tmp_path)
    assert words in page["verdict"]
    assert "nan" not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_two_results_say_who_was_hurt_and_show_them(tmp_path):
    page = sections([result_of("even"), result_of("unfair")], tmp_path)
    assert "unfair is worse than even on HIT_RATE: 0.3750" in page["verdict"]
    assert "unfair hurt plan = free (100 users): HIT_RATE fell there from 50.0% to 0.0%" in page["verdict"]
    assert "0 gained a hit within 2 recommendations and 50 lost one" in page["changes"]
    assert "HIT_RATE −0.1250" in page["changes"]
    lost, sampled = page["users"].split("Drawn at random")
    assert "User A : even found at rank 2 unfair missed" in lost and "even C Due ✓ unfair C D" in lost
    assert "gained" not in lost and sampled.count("Held out") == 4  # the two share their users
    assert "Who gained most" in sections([result_of("unfair"), result_of("even")], tmp_path)["users"]


def test_several_results_are_ranked_with_those_that_cannot_be_told_apart(tmp_path):
    page = sections([result_of(it) for it in ("unfair", "even", "nobody", "even")], tmp_path)
    assert re.search(
        r"leads 4 models on HIT_RATE with 0.5000 .* but does not differ significantly from even",
        page["verdict"],
    )
    assert re.findall(r"no significant difference from \d|stands apart", page["ranking"]) == [
        "no significant difference from 2",
        "no significant difference from 1",
        "stands apart",
        "stands apart",
    ]
    assert "3 unfair − − + 4 nobody − − −" in page["pairs"]
    assert "Accuracy against coverage" in page["costs"]


@pytest.mark.slow
def test_fifty_results_share_a_page(tmp_path):
    page = sections(
        [result_of("even", suite="ranking")] * 49 + [result_of("everybody", suite="ranking")], tmp_path
    )
    assert "everybody is clearly the best of 50 models" in page["verdict"]
    assert "of 1,225 pairs" in page["pairs"]


def test_an_experiment_over_two_splits_says_whether_the_order_holds(tmp_path):
    models = [evalrs.models.Popular(k=5), evalrs.models.Random(k=5)]
    study = evalrs.experiment(models, evalrs.Dataset.read(events()), ["last", "random"], verbose=False)
    page = sections(study, tmp_path)
    assert "Does the order hold?" in page["overview"]
    for part, split in enumerate(["last", "random"], start=1):
        rows = study.table().query(f"split == {split!r} and test == 'nDCG@10'")
        assert len(rows) == 2
        for row in rows.itertuples():
            assert f"{row.value:.4f} {number(row.low)} to {row.high:.4f}" in page[f"ranking-{part}"]
    assert "the same for any seed" in page["ranking-1"] and "3 seeds" in page["ranking-1"]


def test_named_users_are_shown_and_an_unknown_one_is_refused(tmp_path):
    files = [result_of(model).save(tmp_path / f"{model}.json") for model in ("even", "unfair")]
    assert run_cli("report", *files, "--user", 77, "--user", 300, "-o", tmp_path / "r.html").returncode == 0
    assert re.findall(r"User <bdi>(\d+)", (tmp_path / "r.html").read_text(encoding="utf-8"))[:2] == [
        "77",
        "300",
    ]
    done = run_cli("report", *files, "--user", 401, "-o", tmp_path / "r.html")
    assert done.returncode == 2 and "No list is kept for '401'" in done.stderr


@pytest.mark.slow
def test_no_users_leaves_out_every_id_and_history(tmp_path):
    rows = events().astype({"user": str, "item": str})
    rows = rows.assign(user="SECRET" + rows.user, item="SECRET" + rows.item)
    users = pd.DataFrame({"user": rows.user.unique()}).assign(mail=lambda it: it.user + "@example.org")

    @evalrs.rec_test
    def quoting(fold):
        raise KeyError("SECRET1")

    models = [evalrs.models.Popular(), evalrs.models.ItemKNN()]
    data, tests = evalrs.Dataset.read(rows, users=users), [quoting, "MRED(user.mail)@3"]
    evalrs.experiment(models, data, tests=tests, seeds=1, verbose=False).save(tmp_path / "study")
    for flags, is_shown in ((["--user-ids"], True), (["--no-users"], False)):
        assert run_cli("report", tmp_path / "study", *flags, "-o", tmp_path / "r.html").returncode == 0
        assert ("SECRET" in (tmp_path / "r.html").read_text(encoding="utf-8")) == is_shown


def test_unpaired_results_stand_side_by_side_with_the_reason(tmp_path):
    page = sections([result_of("even"), result_of("unfair", limit=50)], tmp_path)
    assert "unfair cannot be compared with even user by user: fold 1 tests other users" in page["overview"]
    assert not any(name.startswith("changes") for name in page)
    assert "Each fold tested at most 50 users" in page["remarks-2"]


def test_an_upload_says_what_it_lacks(tmp_path):
    upload = parse_result(encode_result(result_of("unfair"), lists=False), name="upload")
    page = sections([upload], tmp_path)
    assert "free 100 users" in page["slices"] and "k = 2: 37.5%" in page["curve"]
    assert "is an upload" in page["verdict"] and "users" not in page


def test_a_2022_file_beside_a_run_on_the_real_sample(tmp_path):
    old = evalrs.Result.load(shared("lfm2b", "golden", "result_file_2022.json"))
    assert "it has no intervals" in sections([old], tmp_path)["verdict"]
    result = golden_result()
    page = sections([result, old], tmp_path)
    assert f"for {result['HIT_RATE']:.1%} of users" in page["verdict-1"]
    assert "2022 file" in page["verdict-2"] and "slices-2" not in page
    assert result.folds[0].samples[0]["targets"][0] in page["users-1"]


def test_synthetic_data_is_labelled(tmp_path):
    result = evalrs.evaluate(Popular(), tiny_data(), verbose=False)
    assert "Synthetic data" in result.report(tmp_path / "r.html").read_text(encoding="utf-8")
    assert "Synthetic data" in result._repr_html_()
    assert "Synthetic" not in result_of("even")._repr_html_()


def test_samples_in_another_shape_are_passed_over(tmp_path):
    result = copy.deepcopy(result_of("even"))
    result.folds[0].samples[0] = {"user": ["?"], "picks": 3}
    assert sections([result], tmp_path)["users"].count("Held out") == 3


def test_of_many_slices_the_worst_are_shown(tmp_path, monkeypatch):
    monkeypatch.setattr(bars, "MAX_SLICES_SHOWN", 1)
    shown = sections([result_of("unfair")], tmp_path)["slices"]
    assert "free 100 users 0.0%" in shown and "paid" not in shown and "The 1 of 2 slices" in shown


def test_the_command_tells_equal_names_apart_by_file(tmp_path):
    files = [result_of("even").save(tmp_path / name) for name in ("monday.json", "friday.json")]
    done = run_cli("report", *files, "-o", tmp_path / "out" / "r.html")
    assert done.returncode == 0, done
    assert "friday does not differ significantly from monday" in (tmp_path / "out" / "r.html").read_text(
        encoding="utf-8"
    )


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["absent.json"], "Check the path"),
        (["report.html"], "would be lost"),
        (["report.html", "-o", "new.html"], "not a result file"),
        (["saved", "-o", "./saved"], "would be lost"),
        (["saved", "-o", "other.JSON"], "in .html"),
        (["saved"] * 51, "1 to 50"),
        (["saved", "--user", "1", "--no-users"], "one of them"),
    ],
)
def test_the_command_refuses_and_loses_nothing(tmp_path, monkeypatch, arguments, hint):
    monkeypatch.chdir(tmp_path)
    result_of("even").save("saved")
    (tmp_path / "report.html").write_text("<p>earlier")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = run_cli("report", *arguments)
    assert (done.returncode, hint in done.stderr) == (2, True), done
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_one_lucky_slicing_among_many_is_not_a_finding():
    assert _beyond_chance({"a": 0.03, "b": 0.001, "c": 0.5}) == ["b"]
    assert _beyond_chance({"a": 0.04, "b": 0.02}) == ["a", "b"]


def test_wording():
    values = (0.26464, -0.000032, 12345.6, 0.99996, 0, None, 1e300)
    assert [*map(number, values)] == ["0.2646", "−0.000032", "12346", "0.99996", "0.0000", "–", "1.0e+300"]
    assert [*map(percent, (0.2646, 0.00012, 0.9999, 1))] == ["26.5%", "0.012%", "99.99%", "100.0%"]
    assert slicing_title("CV(user.age:18/25)@10", RecTestInfo()) == "user.age at k = 10"
    titles = list(find_test("MRED_USER_ACTIVITY").info.slice_titles.values())
    assert titles == ["under 100 plays", "100–999 plays", "1,000+ plays"]


def test_a_single_slice_is_not_called_even(tmp_path):
    page = sections([result_of("even")], tmp_path)
    assert "No clear gap by plan." in page["verdict"]
    assert "0.0000 all are in one slice, so no gap can show" in page["tests"]


def test_own_data_shows_the_ranking_suite(tmp_path):
    page = sections([result_of(model, suite=None) for model in ("even", "unfair")], tmp_path)
    assert "unfair is worse than even on nDCG@10: 0.2366 (" in page["verdict"]
    assert "against 0.3155 (" in page["verdict"]
    assert "plan = free" in page["slices"]
    assert not re.search("HIT_RATE|MRED_|phase|rounded|artist|track", " ".join(page.values()))
