"""Every command gives the same difference and verdict, and noise does not get a model through the gate."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evalrs
from evalrs.io.wording import typeset
from evalrs.models import ALS, EASE, ItemKNN, Random
from evalrs.results.gate import check
from tests.release.observe import released_knn
from tests.support import run_cli, shared
from tests.support.reports import sections
from tests.support.simulated import Plans, revenue_run, run_of, study_of

RELATIONS = {
    "better": "is better than",
    "worse": "is worse than",
    "unclear": "does not differ significantly from",
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def gate(new, old, allowed=None, test="HIT_RATE"):
    rules = None if allowed is None else {"rule": [{"test": test, "max_regression": allowed}]}
    return check(new, rules, against=old)


def losing(users, lost, gained=0):
    """Return two runs. The first has a hit for half of the users, and the second loses and gains so many."""
    places = np.arange(users)
    after = (places >= lost) & (places < users // 2 + gained)
    return run_of(places < users // 2), run_of(after)


@pytest.mark.slow
@settings(max_examples=12, deadline=None)
@given(st.integers(0, 1000), st.sampled_from([0.55, 0.62, 0.68, 0.75]), st.integers(1, 3), st.integers(2, 3))
def test_every_command_gives_the_same_difference_and_verdict(
    tmp_path_factory, seed, rate, trainings, n_models
):
    rates = [None, (rate,) * 4, (0.6,) * 4][:n_models]
    runs = Plans(300, luck=0.01).sample(np.random.default_rng(seed), *rates, trainings=trainings)
    study = study_of(**dict(zip(("old", "new", "third"), runs, strict=False)))
    old, new = (study, "old"), (study, "new")
    expected = study.settings[0].standings["HIT_RATE"].pairs[frozenset(("old", "new"))].seen_from("new")
    assert expected.difference == pytest.approx(
        np.mean([run["HIT_RATE"] for run in runs[1]]) - np.mean([run["HIT_RATE"] for run in runs[0]])
    )
    assert expected.is_clear == (not expected.low <= 0 <= expected.high)

    for found in (
        evalrs.compare(study).differences[0],
        evalrs.compare(old, new).differences[0],
        evalrs.compare(new, old).differences[0].seen_from("new"),
        gate(new, old, 0)[0].difference,
        gate(new, old)[0].difference,
    ):
        assert found.verdict == expected.verdict
        assert (found.difference, found.low, found.high, found.p_adjusted) == pytest.approx(
            (expected.difference, expected.low, expected.high, expected.p_adjusted)
        )

    page = sections(study, tmp_path_factory.mktemp("page"))
    if n_models == 2:
        assert f"new {RELATIONS[expected.verdict]} old on HIT_RATE" in page["verdict"]
    ends = [typeset(abs(end), 4) for end in (expected.low, expected.high)]
    assert all(end in " ".join(page.values()) for end in ends)


def test_on_movielens_the_commands_agree(tmp_path):
    data = evalrs.Dataset.read(shared("movielens", "ratings.csv"))
    models = {"ItemKNN": released_knn(), "EASE": EASE()}
    study = evalrs.experiment(models, data, "last", seeds=1, folder=tmp_path / "s", verbose=False)
    assert "EASE is clearly the best" in repr(study)
    assert re.search(r"^nDCG@10 .* better$", run_cli("compare", "s").stdout, re.MULTILINE)
    checked = run_cli("check", "s:ItemKNN", "--against", "s:EASE")
    assert checked.returncode == 1 and re.search(r"FAIL  nDCG@10 .*worse\)", checked.stdout)
    run_cli("report", "s:ItemKNN", "s:EASE", "-o", "page.html")
    assert "EASE is better than ItemKNN" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("lost", "gained", "allowed", "outcome"),
    [
        # Of 10,000 users, at a hit rate of 0.5. The interval is the change ± 1.96 √(lost + gained) users.
        (300, 100, 0.01, "fail"),  # loses 161 to 239
        (300, 100, 0.02, "inconclusive"),
        (300, 100, 0.025, "pass"),
        (300, 100, "2%", "fail"),  # of 5,000 hits, so 100
        (300, 100, "4%", "inconclusive"),
        (300, 100, None, "pass"),  # 250
        (300, 100, 0, "fail"),
        (2000, 1900, 0, "pass"),  # −22 to 222
        (4900, 4750, 0, "inconclusive"),  # −43 to 343
        (500, 100, None, "fail"),  # 352 to 448
        (350, 100, None, "inconclusive"),  # 208 to 292
    ],
)
def test_the_three_outcomes(lost, gained, allowed, outcome):
    old, new = losing(10_000, lost, gained)
    assert gate(new, old, allowed)[0].outcome == outcome


@pytest.mark.slow
def test_inconclusive_exits_with_3_and_says_what_would_settle_it(tmp_path):
    old, new = losing(400, 40, 40)
    with pytest.raises(AssertionError, match="inconclusive") as raised:
        evalrs.assert_passes(new, against=old)
    # A loss of 0.025 is excluded at 1.96 √(0.2 / n) = 0.025, so n is 1,229.
    assert 1200 <= int(re.search(r"about ([\d,]+) test users", str(raised.value))[1].replace(",", "")) <= 1600
    evalrs.assert_passes(new, against=old, allow_inconclusive=True)

    data = evalrs.Dataset.read(shared("movielens", "ratings.csv"))
    for name, model in (("old", ItemKNN()), ("new", ItemKNN(neighbours=50))):
        evalrs.evaluate(model, data, split="last", limit=100, verbose=False).save(tmp_path / f"{name}.json")
    arguments = ("check", "new.json", "--against", "old.json")
    assert run_cli(*arguments).returncode == 3
    assert run_cli(*arguments, "--allow-inconclusive").returncode == 0


def test_of_what_a_star_matches_only_the_headline_is_inconclusive():
    old, new = losing(400, 40, 40)
    outcomes = {found.name.split()[0]: found.outcome for found in gate(new, old, "5%", "*")}
    assert (outcomes["HIT_RATE"], outcomes["MRR"]) == ("inconclusive", "undecided")
    assert gate(new, old, "5%", "MRR").outcome == "inconclusive"


def test_a_loss_that_a_star_leaves_undecided_is_printed():
    ranks = np.arange(10_000) % 2
    worse = np.where(np.arange(10_000) < 1000, 2 * ranks, ranks)  # 500 of 5,000 hits move to rank 2
    checks = gate(run_of(worse), run_of(ranks), "5%", "*")
    (line,) = [str(found) for found in checks.listed if found.name.startswith("MRR")]
    assert line.startswith("undecided") and "-5.0%" in line and "worse" in line


def test_unsteady_trainings_do_not_pass_a_large_fall():
    old, new = ([run_of(np.arange(1000) < hits) for hits in side] for side in ((40, 101, 162), (3, 23, 43)))
    checks = gate(study_of(new=new), study_of(old=old))
    assert checks.outcome == "inconclusive" and " seeds would settle it" in checks[0].detail


def test_a_significant_loss_of_a_tenth_of_the_revenue_does_not_pass():
    random = np.random.default_rng(0)
    before = random.lognormal(size=2000)
    after = 0.9 * before * random.lognormal(-0.125, 0.5, 2000)
    assert gate(revenue_run(after), revenue_run(before), 0, "revenue").outcome == "fail"
    assert gate(revenue_run(after), revenue_run(before)).outcome != "pass"


def test_random_lists_do_not_pass_against_knn_on_100_users():
    data = evalrs.Dataset.read(shared("movielens", "ratings.csv"))
    knn, random = evalrs.evaluate_many([ItemKNN(), Random()], data, split="last", limit=100, verbose=False)
    assert gate(random, knn).outcome != "pass"


@pytest.mark.slow
def test_a_model_that_is_only_trained_again_seldom_fails():
    data = evalrs.Dataset.read(shared("movielens", "ratings.csv"))
    results = evalrs.evaluate_many(
        {str(seed): ALS(seed=seed) for seed in range(4)}, data, split="last", verbose=False
    )
    outcomes = [gate(new, old).outcome for new in results for old in results if new is not old]
    assert len(outcomes) == 12 and outcomes.count("fail") <= 1
