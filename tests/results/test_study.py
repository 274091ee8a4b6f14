import json
import re
from dataclasses import replace

import numpy as np
import pytest
from markdown_it import MarkdownIt
from scipy import stats

from evalrs.errors import InputError
from evalrs.results import trainings
from evalrs.results.experiment import Experiment, Setting
from evalrs.results.intervals import estimates_of
from tests.support.simulated import Lottery, World, scored, standings_of

USERS = 200


def noise(seed, size=1.0):
    values = np.random.default_rng(seed).standard_normal(USERS)
    return size * (values - values.mean()) / values.std(ddof=1)


def setting(means, split="last", own=0.01, **options):
    """Each training has just the mean that is given. The users' noise is shared, but for `own` of it."""
    runs = {
        name: [scored(gain=mean + noise(0) + noise(place + 1, own)) for mean in each]
        for place, (name, each) in enumerate(means.items())
    }
    return Setting("shop", split, runs, **options)


def study(means, **options):
    return Experiment([setting(means, **options)])


def words(text):
    return " ".join(str(text).split())


THREE = {"low": [10.0, 10.2, 10.1], "top": [20.0, 20.4, 20.2], "near": [19.7, 20.3, 20.0]}


def test_the_tables_have_just_these_columns():
    found = study(THREE)
    table, pairs = found.table(), found.pairs()
    assert list(table) == ["data", "split", "model", "test", "value", "low", "high", "seeds"]
    assert " ".join(pairs) == "data split test model against difference low high verdict"
    assert table.value.tolist() == pytest.approx([10.1, 20.2, 20.0]) and set(table.seeds) == {3}
    assert pairs[["model", "against", "verdict"]].to_numpy().tolist() == [
        ["top", "low", "better"],
        ["near", "low", "better"],
        ["near", "top", "unclear"],
    ]
    assert pairs.difference.tolist() == pytest.approx([10.1, 9.9, -0.2])
    assert found.as_json() == {"table": table.to_dict("records"), "pairs": pairs.to_dict("records")}


def test_one_training_has_its_own_interval_and_says_what_it_leaves_out():
    found = study({"a": [10.0], "b": [11.0]})
    own, row = estimates_of(found.settings[0].records[0]).tests["gain"], found.table().iloc[0]
    assert (row.low, row.high) == (own.low, own.high)
    assert "they leave out seed variance" in words(found)
    assert "leave out seed variance for b, trained only once" in words(study({"a": [10, 11], "b": [11]}))
    assert "leave out" not in words(study({"a": [10, 11], "b": [11, 11]}, steady={"b"}))


def test_a_value_has_both_variances():
    means = [9.8, 10.1, 10.0, 10.3, 9.9]
    row = study({"a": means}).table().iloc[0]
    users, seeds = 1 / USERS, np.var(means, ddof=1) / 5
    feared = seeds * 4 / stats.chi2.ppf(0.2, 4)
    margin = stats.t.isf(0.025, (users + feared) ** 2 / (feared**2 / 4)) * (users + seeds) ** 0.5
    assert (row.value - row.low, row.high - row.value) == pytest.approx((margin, margin), rel=0.005)


def test_a_pair_is_welchs_test_where_seeds_are_all_the_noise_and_students_where_users_are():
    old, new = [10.0, 12.0, 11.0], [13.0, 17.0, 14.0]
    pair = study({"old": old, "new": new}, own=0).pairs(details=True).iloc[0]
    assert pair.p_value == pytest.approx(stats.ttest_ind(new, old, equal_var=False).pvalue, rel=0.1)
    assert (pair.verdict, pair.noise) == ("unclear", "seeds")

    pair = study({"old": [10.0], "new": [10.1]}, own=1).pairs(details=True).iloc[0]
    paired = stats.ttest_rel(10.1 + noise(2), 10 + noise(1))
    assert (pair.low, pair.high) == pytest.approx(tuple(paired.confidence_interval()), abs=0.01)
    assert pair.detectable == pytest.approx(2.815 * 0.1 / paired.statistic, rel=0.05)
    assert (pair.verdict, pair.noise) == ("unclear", "users")


def test_an_unclear_verdict_says_how_much_would_show():
    found = study({"a": [10.0, 10.2], "b": [10.1, 10.4]})
    least = found.pairs(details=True).detectable[0]
    assert re.search(
        rf"the gap is \+0.1500 \(\+1.5%\), and the minimum detectable difference is {least:.4f} \(80% power\); "
        "most of the uncertainty comes from seed variance",
        words(found),
    )
    assert "the same value for every user" in words(study({"a": [10.0], "b": [10.0]}, own=0))


def test_holm_spans_the_pairs_of_one_test():
    def pairs(others):
        runs = {
            f"m{it}": [scored(gain=10 + 0.2 * it + noise(it), **{f"t{n}": noise(9 * n + it) for n in others})]
            for it in range(3)
        }
        return Experiment([Setting("shop", "last", runs)]).pairs(details=True).query("test == 'gain'")

    alone = pairs([])
    assert pairs([1, 2, 3]).equals(alone)
    ordered = alone.sort_values("p_value")
    assert ordered.p_adjusted.tolist() == pytest.approx(np.maximum.accumulate(ordered.p_value * [3, 2, 1]))


@pytest.mark.parametrize(("higher", "verdict", "best"), [(False, "worse", ["a"]), (None, "differs", [])])
def test_a_tests_direction_decides(higher, verdict, best):
    found = study({"a": [10.0], "b": [20.0]})
    for record in found.settings[0].records:
        record.tests["gain"] = replace(record.tests["gain"], higher_is_better=higher)
    assert found.pairs().verdict.tolist() == [verdict]
    assert found.table(details=True).query("best").model.tolist() == best


@pytest.mark.parametrize("values", [[1, 1, 1], [50, 51, 52]])
def test_three_users_cannot_show_a_difference(values):
    found = Experiment([Setting("shop", "last", {"a": [scored(gain=[0, 0, 0])], "b": [scored(gain=values)]})])
    pair = found.pairs(details=True).iloc[0]
    assert pair.verdict == "unclear" and pair.p_value >= 2 / 2**3 and pair.detectable == np.inf
    assert "this run is too small to detect any difference" in words(found)


def test_slices_and_scores_are_compared_too():
    world, random = World(600, (2, 1), (0.3, 0.3), folds=2, share=0.5), np.random.default_rng(3)
    runs = world.sample(random, (0.3, 0.3), (0.6, 0.05), (0.6, 0.05))
    found = Experiment([Setting("shop", "last", {"even": runs[:2], "uneven": runs[2:]})])
    table, pairs = found.table().set_index(["model", "test"]), found.pairs().set_index("test")
    assert pairs.verdict["MRED_COUNTRY"] == "worse"
    score = table.loc["even", "rounded score"]
    assert score.value == pytest.approx(np.mean([it.scores["rounded score"] for it in runs[:2]]))
    assert score.low < score.value < score.high


def test_what_failed_is_shown_as_failed():
    found = study({"a": [10.0, 10.1], "b": [20.0, 20.1]}, failed={"c": "out of memory"})
    broken = found.settings[0].trainings["b"][1].folds[0]
    broken.measures, broken.failed = {}, {"gain": "no luck"}
    table = found.table(details=True)
    assert table.seeds.tolist() == [2, 1, 0] and table.value[1] == pytest.approx(20)
    assert table.note[1:].tolist() == [
        "only 1 of 2 trainings have a value; failed: no luck",
        "failed: out of memory",
    ]
    assert json.loads(json.dumps(found.as_json(), allow_nan=False))["table"][2]["value"] is None
    assert len(found.pairs()) == 1 and "c failed: out of memory" in words(found)

    none = Experiment([Setting("shop", "last", {}, failed={"c": "out of memory"})])
    assert none.pairs().empty
    assert all("c failed: out of memory" in it for it in (repr(none), none.to_markdown(), none.to_latex()))


def test_orders_by_hand():
    first = setting({"a": [40], "b": [30], "c": [20], "d": [19.9999]})
    second = setting({"a": [30], "b": [40], "c": [10], "d": [20], "e": [5]}, split="time")
    found = Experiment([first, second])
    (row,) = found.orders().to_dict("records")
    assert row["tau"] == pytest.approx((4 - 2) / 6) and row["models"] == 4
    assert row["reversed"] == [("a", "b"), ("c", "d")] and row["clearly_reversed"] == [("a", "b")]
    assert words(found).endswith(
        "the order of 4 models changes from (shop, last) to (shop, time): Kendall's tau is 0.33. "
        "Reversed, beyond noise: a / b. Reversed, perhaps by noise: c / d."
    )
    assert "holds from (shop, last) to (shop, last): Kendall's tau is 1.00." in words(
        Experiment([first, first])
    )


def test_each_form_marks_the_best_and_those_close_to_it():
    found = study(THREE, tuned={"top": 20})
    for record in found.settings[0].trainings["top"]:
        record.folds[0].train_seconds, record.folds[0].predict_seconds = 1.5, 0.25
    lines = [line for line in repr(found).splitlines() if not line.startswith("Warning")]
    assert [line.split()[:2] for line in lines[3:6]] == [
        ["top", "20.200*"],
        ["near", "20.000~"],
        ["low", "10.100"],
    ]
    assert lines[3].split()[-1] == "1.75" and max(map(len, lines)) <= 80
    assert "over 3 seeds" in words(found) and "Tuned: top (20 trials)" in words(found)
    assert re.findall(r"^\| (\w+) \| (\S*\d\S*) \(", found.to_markdown(), re.MULTILINE) == [
        ("top", "**20.200**"),
        ("near", "20.000†"),
        ("low", "10.100"),
    ]
    latex = found.to_latex(["gain"])
    assert r"top & \textbf{20.200} " in latex and r"near & $20.000$\textsuperscript{\dag} " in latex
    assert (
        "<strong>20.200</strong>" in found._repr_html_()
        and "Tuned: top (20 trials). Not tuned: low and" in latex
    )
    with pytest.raises(InputError, match=r"no test 'gian'\. It has gain"):
        found.to_markdown(["gian"])


def test_models_that_tie_are_best_only_if_they_beat_another():
    tied = {"a": [10.0], "b": [10.0]}
    assert not study(tied, own=0).table(details=True).best.any()
    assert study(tied | {"c": [5.0]}, own=0).table(details=True).best.tolist() == [True, True, False]


def test_names_stay_text():
    name = r"<b>a|b</b> *c* $5 & 10% \input{x} [d](e)"
    found = Experiment([setting({name: [10.0], "two\nlines\x1b[2J": [10.0]}, split=name, failed={"x": name})])
    page, escaped = MarkdownIt("commonmark").enable("table").render(found.to_markdown()), name
    for character, entity in (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;")):
        escaped = escaped.replace(character, entity)
    for html in (page, found._repr_html_()):
        assert f"<td>{escaped}</td>" in html and f"x failed: {escaped}" in html and "<b>a" not in html
    latex = found.to_latex()
    assert r"\$5 \& 10\% \textbackslash{}input\{x\} {[}d{]}(e) & " in latex and r"\input" not in latex
    assert "\x1b" not in repr(found) + page + latex and "two lines" in repr(found)


def test_fifty_models_are_each_resampled_once(monkeypatch):
    calls, real = [], trainings.estimate
    monkeypatch.setattr(trainings, "estimate", lambda run: calls.append(1) or real(run))
    found = study({f"m{it}": [10 + it, 10.1 + it] for it in range(50)})
    assert len(found.pairs()) == 50 * 49 // 2 and len(found.table()) == 50
    assert len(repr(found).splitlines()) < 80 and len(calls) == 100


@pytest.mark.slow
def test_seed_variance_in_simulation():
    """benchmarks/uncertainty.py has more runs. Here training is about three times as noisy as the users."""
    lottery, random = Lottery(), np.random.default_rng(2022)

    def pairs(gap, runs):
        samples = (lottery.sample(random, 0.5 - gap / 2, 0.5 + gap / 2) for _ in range(runs))
        return [standings_of(it)["HIT_RATE"].pairs[frozenset("01")] for it in samples]

    equal, apart = pairs(0, 200), pairs(5 * lottery.error(random, 300), 50)
    assert np.mean([it.verdict != "unclear" for it in equal]) <= 0.06
    assert np.mean([replace(it.gap, seed_variances=()).p_value < 0.05 for it in equal]) > 0.3
    assert np.mean([it.verdict == "better" for it in apart]) >= 0.9
