from xml.etree import ElementTree

import numpy as np
import pytest

import evalrs
from evalrs.errors import InputError
from evalrs.metrics.measures import Fixed, Mean
from evalrs.metrics.rectest import RecTestInfo
from evalrs.results.gate import check
from evalrs.results.saving import encode_result
from tests.support import run_cli
from tests.support.simulated import World, run_of

SLICES = np.repeat([0, 1, 2], [100, 95, 5])
RUN = run_of(np.r_[np.arange(100) < 20, np.arange(95) < 60, np.zeros(5)], SLICES, plain=Fixed(2))  # 80 hits


def failed(record, *rules, against=None):
    return [it for it in check(record, {"rule": list(rules)}, against=against) if not it.passed]


@pytest.mark.parametrize(
    ("rule", "failures"),
    [
        ({"test": "HIT_RATE", "min": 0.4}, 0),
        ({"test": "HIT_RATE", "min": 0.401}, 1),
        ({"test": "HIT_RATE", "max": 0.39}, 1),
        ({"test": "HIT_RATE", "min": 0.35, "sure": True}, 1),
        ({"test": "HIT_RATE", "min": 0.3, "max": 0.5, "sure": True}, 0),
        ({"test": "rounded score", "min": 0.9}, 1),
        ({"test": "rounded score", "min": 0.1}, 0),
        ({"test": "MRED_COUNTRY", "slice": "s0", "min": 0.2}, 0),
        ({"test": "MRED_COUNTRY", "slice": "*", "min": 0.3}, 2),
        ({"test": "MRED_COUNTRY", "slice": "*", "min": 0.3, "min_users": 10}, 1),
        ({"test": "plain", "min": 1}, 0),
        ({"test": "plain", "min": 1, "sure": True}, 1),
    ],
)
def test_floors_and_ceilings(rule, failures):
    assert len(failed(RUN, rule)) == failures


@pytest.mark.parametrize(
    ("rule", "detail"),
    [
        ({"test": "hitrat"}, "Did you mean 'HIT_RATE'"),
        ({"test": "MRED_COUNTRY", "slice": "s9"}, "s0 (100 users)"),
        ({"test": "MRED_COUNTRY", "slice": "*", "min_users": 500}, "no slice fits"),
        ({"test": "plain", "slice": "*"}, "no slice fits"),
        ({"test": "MRR", "slice": "plan = *"}, "It can be sliced by MRED_COUNTRY"),
        ({"test": "MRR", "slice": "MRED_COUNTRY = s9"}, "MRED_COUNTRY = s0 (100 users)"),
    ],
)
def test_a_rule_about_nothing_fails(rule, detail):
    for demand, against in (({"min": 0}, None), ({"max_regression": 0}, RUN)):
        (found,) = failed(RUN, {**rule, **demand}, against=against)
        assert detail in found.detail


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no list of rules"),
        ('[rule]\ntest = "MRR"\nmin = 0', "no list of rules"),
        ('[[rules]]\ntest = "MRR"\nmin = 0', "Did you mean 'rule'"),
        ('[[rule]]\ntest = "MRR"\nmin = 0\nmni = 0.5', "rule 1: there is no key 'mni'"),
        ('[[rule]]\ntest = "MRR"', "checks nothing"),
        ("[[rule]]\nmin = 0", "name its test"),
        ('[[rule]]\ntest = "MRR"\nmin = "0.5"', "without quotes"),
        ('[[rule]]\ntest = "MRR"\nmin = nan', "a number"),
        (f'[[rule]]\ntest = "MRR"\nmin = 1{"0" * 400}', "a number"),
        ('[[rule]]\ntest = "MRR"\nmin = 0,5', "not valid TOML"),
        ('[[rule]]\ntest = "MRR"\nmin = 1\nmax = 0', "above its max"),
        ('[[rule]]\ntest = "MRR"\nmax_regression = -0.1', "0 or more"),
        ('[[rule]]\ntest = "MRR"\nmax_regression = 0', "needs a baseline"),
        ('[[rule]]\ntest = "*"\nmin = 0', "Name a test"),
        ('[[rule]]\ntest = "MRED_COUNTRY"\nslice = "*"\nmin = -0.1', "hit rate"),
        ('version = 2\n[[rule]]\ntest = "MRR"\nmin = 0', "Upgrade"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, text, message):
    (tmp_path / "rules.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        check(RUN, tmp_path / "rules.toml")


def test_only_a_significant_regression_fails():
    world = World(4000, (1, 9), (0.3, 0.3), folds=1, share=1)
    baseline, alike, in_slice = world.sample(np.random.default_rng(0), (0.3, 0.3), (0.12, 0.32))
    floor, slices = {"test": "HIT_RATE", "min": 0.1}, {"test": "MRED_COUNTRY", "slice": "*"}

    def regressions(result, rule, against=baseline):
        return [found.name for found in failed(result, rule, against=against) if found.outcome == "fail"]

    assert not regressions(alike, floor) and not regressions(baseline, floor, alike)
    assert "MRED_COUNTRY [s0] hit rate does not regress by over 5%" in regressions(in_slice, floor)
    assert not regressions(in_slice, {"test": "HIT_RATE", "max_regression": 0})
    assert len(regressions(in_slice, {**slices, "max_regression": 0.05})) == 1
    assert not regressions(in_slice, {**slices, "max_regression": 0.2})


def test_regressions_follow_the_tests_direction_and_a_dropped_test_fails():
    x, everything = np.linspace(1, 2, 50), {"test": "*", "max_regression": 0}
    cheap, dear = (run_of([1] * 50, cost=Mean(x + n), plain=Fixed(n)) for n in (0, 1))
    cheap.tests["cost"] = dear.tests["cost"] = RecTestInfo(higher_is_better=False)
    assert [it.name for it in failed(dear, everything, against=cheap)] == ["cost does not regress"]
    assert [it.name for it in failed(cheap, everything, against=dear)] == ["plain does not regress"]
    assert len(failed(run_of([1] * 50), everything, against=cheap)) == 2
    assert failed(cheap, {"test": "cost", "max_regression": 0}, against=run_of([1] * 50))
    assert failed(cheap, {**everything, "slice": "*"}, against=cheap)


def test_a_baseline_from_other_folds_is_refused():
    with pytest.raises(InputError, match="cannot be compared"):
        failed(RUN, {"test": "MRR", "min": 0}, against=run_of([1]))


def test_the_assertion():
    evalrs.assert_passes(RUN, {"rule": [{"test": "HIT_RATE", "min": 0.3}]})
    with pytest.raises(
        AssertionError, match=r"1 of 1 checks failed.\n.*synthetic.*\nFAIL  HIT_RATE >= 0.5: 0.40000 "
    ):
        evalrs.assert_passes(RUN, {"rule": [{"test": "HIT_RATE", "min": 0.5}]})


def test_the_commands_exit_codes_and_junit_file(tmp_path):
    result, rules, junit = tmp_path / "result.json", tmp_path / "rules.toml", tmp_path / "junit.xml"
    result.write_bytes(encode_result(RUN))
    for rule, code, counts in [
        ('test = "MRR"\nmin = 0.1', 0, (0, 0)),
        ('test = "MRR"\nmin = 0.9', 1, (1, 0)),
        ('test = "<a>&\\u001b[2J"\nmin = 0', 1, (1, 0)),
        ('test = "MRR"\nminimum = 0.9', 2, (0, 1)),
    ]:
        rules.write_text(f"[[rule]]\n{rule}", encoding="utf-8-sig")
        done = run_cli("check", result, "--rules", rules, "--junit", junit)
        assert done.returncode == code, done
        assert "\x1b" not in done.stdout
        suite = ElementTree.parse(junit).find("testsuite")
        assert (int(suite.get("failures")), int(suite.get("errors"))) == counts
        assert (len(suite.findall("testcase/failure")), len(suite.findall("testcase/error"))) == counts
    assert run_cli("check", result, "--rules", rules, "--junit", result).returncode == 2
    assert result.read_bytes() == encode_result(RUN)
