import csv
import io
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import evalrs
from evalrs.errors import InputError
from evalrs.metrics.labels import Labels
from evalrs.metrics.measures import Fixed, Mean, Pooled
from evalrs.metrics.rectest import RecTestInfo
from evalrs.results.record import DataInfo
from tests.support import run_cli, shared
from tests.support.runs import Popular, golden_result, tiny_data
from tests.support.simulated import World, fold_of, record_of, run_of


def row(comparison, test, slice_name=None):
    return next(it for it in comparison.differences if (it.test, it.slice) == (test, slice_name))


def test_three_users_who_are_all_better_give_an_exact_quarter():
    found = row(evalrs.compare(run_of([0, 0, 0]), run_of([2, 2, 2])), "MRR")
    assert (found.difference, found.p_value, found.verdict) == (0.5, 0.25, "unclear")
    assert found.low <= 0 < found.high


def test_with_nine_users_the_p_value_is_near_scipys_exact_one_and_not_below():
    first, second = np.random.default_rng(0).random((2, 9)) + np.array([[0], [0.3]])
    runs = (run_of([1] * 9, own=Mean(values)) for values in (first, second))
    exact = stats.permutation_test((second - first,), np.mean, permutation_type="samples").pvalue
    assert exact <= row(evalrs.compare(*runs), "own").p_value <= 1.5 * exact


def test_a_sampled_p_value_repeats_and_is_near_mcnemars():
    before = np.repeat([0, 1, 1, 0], [30, 18, 400, 552])
    after = np.repeat([1, 0, 1, 0], [30, 18, 400, 552])
    first, again = (evalrs.compare(run_of(before), run_of(after, model="new")) for _ in range(2))
    found = row(first, "HIT_RATE")
    assert found == row(again, "HIT_RATE")
    assert found.p_value == pytest.approx(stats.binomtest(30, 48).pvalue, abs=0.03)
    assert found.high - found.low < 0.04  # unpaired, it would be 0.087
    assert vars(first.hit_changes["new"]) == {"gained": 30, "lost": 18, "both": 400, "neither": 552}
    assert first.users().query("change == 'lost'").user_id.tolist() == list(range(30, 48))


@pytest.mark.slow
def test_alike_models_seldom_differ_anywhere_in_the_table():
    world, random = World(400, (1,) * 10, (0.3,) * 10, folds=1, share=1), np.random.default_rng(0)
    tables = [evalrs.compare(*world.sample(random, world.rates)).table() for _ in range(30)]
    assert sum((table.p_value < 0.05).any() for table in tables) >= 8
    assert sum((table.verdict != "unclear").any() for table in tables) <= 4
    for table in tables:
        assert ((table.low > 0) | (table.high < 0)).equals(table.p_adjusted < 0.05)


def test_a_loss_in_one_slice_is_found_behind_an_equal_mean():
    world = World(4000, (1, 9), (0.3, 0.3), folds=1, share=1)
    found = evalrs.compare(*world.sample(np.random.default_rng(0), (0.12, 0.32)))
    assert row(found, "HIT_RATE").verdict == "unclear"
    assert row(found, "MRED_COUNTRY").verdict == "worse"
    weak = row(found, "MRED_COUNTRY", "s0")
    assert weak.verdict == "worse"
    assert weak.low < -0.18 < weak.high


def test_directions_and_tests_that_cannot_be_paired():
    x, ranks = np.random.default_rng(0).random(200), np.arange(200) % 2
    runs = [
        run_of(ranks, cost=Mean(x + n), level=Mean(x + n), wide=Pooled(1.0 + n, x), plain=Fixed(n))
        for n in (0, 1)
    ]
    runs[0].tests.update(cost=RecTestInfo("", False), level=RecTestInfo("", None))
    runs[0].folds[0].measures["lone"] = Mean(x)
    found = evalrs.compare(*runs)
    verdicts = [row(found, name).verdict for name in ("cost", "level", "wide", "plain", "lone")]
    assert verdicts == ["worse", "differs", "better", "untested", "untested"]
    assert "plain is untested: it has no interval." in found.notes


def test_scores_over_different_tests_have_no_difference():
    ranks = np.arange(200) % 2
    fewer, more = run_of(ranks), run_of(ranks, slices=np.arange(200) // 150)
    assert row(evalrs.compare(fewer, fewer), "rounded score").difference == 0
    assert evalrs.compare(fewer, more).table().query("test == 'rounded score'").difference.isna().all()


def test_several_models_are_each_set_against_the_first():
    runs = [run_of(np.arange(100) < count) for count in (40, 70, 10)]
    table = evalrs.compare(*runs, names=["old", "up", "down"]).table().query("test == 'HIT_RATE'")
    assert table[["model", "verdict"]].to_numpy().tolist() == [["up", "better"], ["down", "worse"]]


def test_other_data_folds_users_or_targets_are_refused_with_the_reason():
    def with_targets(*targets):
        return replace(
            record_of(replace(fold_of([0, 1], [1, 0]), targets=np.array(targets))), catalogue=np.arange(9)
        )

    base = with_targets(4, 5)
    for other, reason in [
        (replace(base, data=DataInfo("else", "1")), "data differs"),
        (replace(base, folds=base.folds * 2), "1 and 2 folds"),
        (replace(record_of(fold_of([0, 2], [1, 0])), seed=2), r"other users.*seed \(1 and 2\)"),
        (with_targets(4, 6), "holds out other items"),
        (replace(run_of([1, 0]), seed=2), "keeps no targets"),
    ]:
        with pytest.raises(InputError, match=reason):
            evalrs.compare(base, other)
    assert evalrs.compare(base, replace(base, seed=2)).hit_changes  # a split that needs no seed


def test_names_stay_text_in_every_format():
    names = ("=1+1|<b>\x1b[2J", r"50% \input{x} & _y_")
    slices = Labels(np.arange(40) % 2, names)
    found = evalrs.compare(run_of([1] * 40, slices), run_of([0] * 40, slices, model="@new"))
    assert "\x1b" not in str(found) + found.to_csv() + found.to_markdown() + found.to_latex()
    assert r"=1+1\|\<b\>" in found.to_markdown()
    assert r"50\% \textbackslash{}input\{x\} \& \_y\_" in found.to_latex()
    rows = list(csv.DictReader(io.StringIO(found.to_csv())))
    assert (rows[0]["model"], rows[0]["difference"]) == ("'@new", "-1.0")
    assert rows[3]["slice"].startswith("'=1+1")


def test_the_command_on_real_runs(tmp_path):
    paths = [golden_result(model=model).save(tmp_path / f"{model}.json") for model in ("popular", "knn")]
    done = run_cli("compare", *paths, "--users", tmp_path / "users.csv")
    assert done.returncode == 0, done
    assert max(map(len, done.stdout.splitlines())) <= 100
    before, after = (golden_result(model=model).outcomes()["rank"] > 0 for model in ("popular", "knn"))
    assert f"{(after & ~before).sum():,} gained a hit" in done.stdout
    assert len((tmp_path / "users.csv").read_text().splitlines()) == 1 + (before != after).sum()
    assert run_cli("compare", *paths, "--format", "latex").stdout.startswith(r"\begin{table}")
    other = evalrs.evaluate(Popular(), tiny_data(), verbose=False).save(tmp_path / "other.json")
    for arguments, message in [
        ((paths[0],), "two results or more"),
        ((paths[0], other), "data differs"),
        ((paths[0], shared("lfm2b", "golden", "result_file_2022.json")), "2022 file"),
        ((*paths, "--users", paths[0]), "would be lost"),
    ]:
        refused = run_cli("compare", *arguments)
        assert (refused.returncode, message in refused.stderr) == (2, True), refused
