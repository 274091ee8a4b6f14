"""Comparing and gating across test periods, and with several trainings."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

import evalrs
from evalrs.cli import check as check_command
from evalrs.cli import compare as compare_command
from evalrs.errors import InputError
from evalrs.metrics.labels import Labels
from evalrs.metrics.measures import Mean, Pooled
from evalrs.results.differences import Differences
from evalrs.results.experiment import Experiment, Setting
from evalrs.results.experiment_folder import claimed, write_experiment
from evalrs.results.gate import check
from evalrs.results.record import DataInfo
from tests.support.simulated import Plans, run_of, study_of

FLOOR = {"rule": [{"test": "HIT_RATE", "min": 0}]}


def week(hits, users, slices=None, **measures):
    record = run_of(np.arange(users) < hits, slices, **measures)
    return replace(record, data=DataInfo(f"{hits} of {users}", f"{hits}/{users}"))


def hit_rate(baseline, other, **options):
    old, new = (side if isinstance(side, list) else [side] for side in (baseline, other))
    return Differences({"old": old, "new": new}, **options).of("HIT_RATE", "new", "old")


def trained(*hits):
    return [run_of(np.arange(2000) < it) for it in hits]


def failed(checks):
    return [it.name for it in checks if it.outcome == "fail"]


def test_other_periods_are_refused_with_the_cure_and_then_said_to_be_unpaired():
    old, new = week(400, 1000), week(150, 500)
    with pytest.raises(InputError, match=r"--unpaired \(paired=False\)"):
        evalrs.compare(old, new)
    with pytest.raises(InputError, match="--unpaired"):
        evalrs.assert_passes(new, FLOOR, against=old)
    comparison = evalrs.compare(old, new, paired=False)
    assert "Unpaired" in str(comparison)
    assert "gained" not in str(comparison)
    for question in (comparison.users, comparison.weak_slices):
        with pytest.raises(InputError, match="same test period"):
            question()
    with pytest.raises(AssertionError, match=r"(?s)FAIL  HIT_RATE does not regress.*Unpaired"):
        evalrs.assert_passes(new, FLOOR, against=old, paired=False)


def test_an_unpaired_difference_is_that_of_two_samples():
    found = hit_rate(week(400, 1000), week(170, 500), paired=False)
    error = (0.4 * 0.6 / 1000 + 0.34 * 0.66 / 500) ** 0.5
    assert [found.low, found.high] == pytest.approx([-0.06 - 1.96 * error, -0.06 + 1.96 * error], abs=0.001)
    assert found.p_value == pytest.approx(2 * stats.norm.sf(0.06 / error), abs=0.003)


def test_candidates_are_not_set_against_a_full_ranking_even_unpaired():
    sampled = week(400, 1000)
    sampled.folds[0].candidates = (101, 101)
    with pytest.raises(InputError, match="among 101 candidates"):
        evalrs.compare(week(9, 500), sampled, paired=False)


def test_what_changes_with_the_period_alone_fails_no_gate():
    def with_coverage(users, coverage, country):
        slices = Labels(np.arange(users) % 2, ("UK", country))
        return week(users // 2, users, slices, coverage=Pooled(coverage, np.linspace(-0.1, 0.1, users)))

    old, new = with_coverage(1000, 0.6, "US"), with_coverage(500, 0.4, "BR")
    checks = check(new, FLOOR, against=old, paired=False)
    assert not failed(checks)
    assert "MRED_COUNTRY [UK] hit rate does not regress by over 5%" in [it.name for it in checks]
    assert checks.notes[-1].endswith("coverage and MRED_COUNTRY [BR] hit rate.")
    named = {"rule": [{"test": "MRED_COUNTRY", "slice": "BR", "max_regression": 0}]}
    assert failed(check(new, named, against=old, paired=False))
    notes = evalrs.compare(old, new, paired=False).notes
    assert "coverage is untested: it depends on the number of lists, which differs." in notes


def test_a_rule_that_is_left_with_nothing_to_check_fails():
    old, new = (week(50, 100, Labels(np.arange(100) % 2, names)) for names in (("a", "b"), ("c", "d")))
    rule = {"test": "MRED_COUNTRY", "slice": "*", "max_regression": 0}
    assert len(failed(check(new, {"rule": [rule]}, against=old, paired=False))) == 2
    assert not failed(check(new, FLOOR, against=old, paired=False))
    old, new = (week(1, it, cover=Pooled(it / 10, np.zeros(it))) for it in (5, 2))
    assert failed(check(new, {"rule": [{"test": "cover", "max_regression": 0}]}, against=old, paired=False))


def test_where_training_is_all_the_noise_the_test_is_welchs():
    means, noise = ([1.0, 1.5, 0.8, 1.2, 1.1], [1.9, 1.4, 1.6, 2.1, 1.7]), np.linspace(0, 1e-4, 500)
    old, new = ([run_of([1] * 500, own=Mean(it + noise)) for it in side] for side in means)
    found = Differences({"old": old, "new": new}).of("own", "new", "old")
    welch = stats.ttest_ind(*means[::-1], equal_var=False)
    assert found.difference == pytest.approx(0.62)
    assert found.p_value == pytest.approx(welch.pvalue, rel=0.5)
    assert found.p_value >= welch.pvalue * 0.99


def test_trainings_that_overlap_are_not_called_different_and_one_of_each_says_so():
    old, new = trained(1000, 800, 900), trained(820, 980, 870)
    once = evalrs.compare(old[0], new[0])
    assert once.differences[0].verdict == "worse"
    assert "leave out seed variance" in once.notes[0]
    assert "leave out seed variance" in check(new[0], FLOOR, against=old[0]).notes[0]
    comparison = evalrs.compare(study_of(old=old, new=new))
    found = comparison.differences[0]
    assert (found.baseline, found.value, found.verdict) == (
        pytest.approx(0.45),
        pytest.approx(0.445),
        "unclear",
    )
    assert "allow for seed variance: old has 3 trainings and new has 3 trainings." in comparison.notes[0]
    assert not failed(check(study_of(new=new), FLOOR, against=study_of(old=old)))
    assert failed(check(study_of(new=trained(100, 110, 90)), FLOOR, against=study_of(old=old)))
    assert "leave it out for model, trained once" in evalrs.compare(study_of(old=old), new[0]).notes[0]
    assert comparison.users().query("user_id == 990").baseline.item() == pytest.approx(1 / 3)


def test_the_headline_the_other_tests_and_the_slices_are_corrected_apart():
    old, new = Plans(300, luck=0.01).sample(np.random.default_rng(0), None, (0.4,) * 4, trainings=3)
    table = evalrs.compare(study_of(old=old, new=new)).table().dropna(subset="p_value")
    is_slice = table["slice"].notna()
    is_headline = table["test"] == "HIT_RATE"
    for family in (table[is_headline], table[is_slice], table[~is_headline & ~is_slice]):
        assert family.p_adjusted.min() == pytest.approx(len(family) * family.p_value.min())


def test_equal_models_seldom_differ_however_lucky_their_trainings():
    random, plans = np.random.default_rng(0), Plans(200, luck=0.08)
    pairs = [plans.sample(random, None, None, trainings=2) for _ in range(20)]
    pairs = [[[run_of(it.folds[0].outcomes.ranks) for it in side] for side in pair] for pair in pairs]
    assert sum(hit_rate(old[0], new[0]).verdict != "unclear" for old, new in pairs) >= 5
    assert sum(hit_rate(old, new).verdict != "unclear" for old, new in pairs) <= 2


def test_a_floor_is_on_the_mean_of_the_trainings_and_needs_them_all():
    runs = [run_of(np.arange(100) < it, np.arange(100) // 50) for it in (80, 60, 70)]
    for rule, value in [({"test": "HIT_RATE"}, 0.7), ({"test": "MRED_COUNTRY", "slice": "s1"}, 0.4)]:
        rules = {"rule": [{**rule, "min": value}, {**rule, "min": value + 0.001}]}
        assert [it.passed for it in check(study_of(new=runs), rules)] == [True, False]
    del runs[2].folds[0].measures["MRR"]
    runs[2].folds[0].failed["MRR"] = "no memory"
    assert "no memory" in check(study_of(new=runs), {"rule": [{"test": "MRR", "min": 0}]})[0].detail


def test_models_are_picked_by_name_and_what_is_ambiguous_is_refused():
    models = {"a": trained(10, 10), "b": trained(20, 30)}
    study = Experiment([Setting("shop", "time", models, failed={"c": "no memory"}, steady={"a"})])
    comparison = evalrs.compare(study)
    assert comparison.names == ["a", "b"]
    assert "a does not change with its seed" in comparison.notes[0]
    assert "c failed in the experiment, and is left out." in comparison.notes
    assert evalrs.compare((study, "b"), (study, "a")).differences[0].difference == pytest.approx(-0.0075)
    two = Experiment([*study.settings, Setting("shop", "random", models)])
    assert evalrs.compare((two, "random")).names == ["a", "b"]
    for sources, message in [
        ((study, study), "several to choose from. It has a, b and c"),
        (((study, "d"), study), "has no model, data set or split 'd'"),
        (((study, "c"), study), "c failed in the experiment: no memory"),
        ((two,), "a:time"),
    ]:
        with pytest.raises(InputError, match=message):
            evalrs.compare(*sources)


def test_the_commands_take_folders(tmp_path):
    weeks = {"week 1": study_of(als=[week(it, 400) for it in (200, 204, 196)], pop=[week(9, 400)])}
    weeks["week 2"] = study_of(als=[week(it, 300) for it in (60, 63, 57)])
    for name, study in weeks.items():
        with claimed(tmp_path / name):
            write_experiment(study, tmp_path / name)
    old, new = f"{tmp_path}/week 1:als", f"{tmp_path}/week 2"
    done = CliRunner().invoke(compare_command.app, [old, new, "--unpaired"])
    assert "week 2 (new) against week 1 (base)\n" in done.stdout
    assert "0.5000 0.2000 -0.3000" in " ".join(done.stdout.split())
    rules, junit = tmp_path / "rules.toml", tmp_path / "junit.xml"
    rules.write_text('[[rule]]\ntest = "MRR"\nmax_regression = 0.1')
    options = ["--rules", str(rules), "--against", old, "--unpaired", "--junit", str(junit)]
    done = CliRunner().invoke(check_command.app, [new, *options])
    assert (done.exit_code, "note  Unpaired" in done.stdout) == (1, True)
    assert "allow for seed variance" in ElementTree.parse(junit).find("testsuite/system-out").text
