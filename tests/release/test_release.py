"""A program that follows a release's docs still works, and all that a release stored still opens.

`documented.json` lists the names, flags and routes that the user docs of 0.1.0 show. A `*` marks an argument that is
given only by keyword. Each folder holds files that the commit of its name wrote. The first board's database and
challenge.toml are opened in the tests of the board's store.
"""

import inspect
import json
import pkgutil
import shutil
from pathlib import Path

import pytest

import evalrs
from evalrs.results.gate import check
from tests.release import observe, stored
from tests.support import run_cli, run_python
from tests.support.board import hosted, need_server
from tests.support.entries import fix_the_secret
from tests.support.sandbox import need_sandbox

HERE = Path(__file__).parent
RELEASE = HERE / "733d378"
DOCUMENTED = json.loads((HERE / "documented.json").read_text())
GIVES = json.loads((RELEASE / "gives.json").read_text())
SECOND_GIVES = json.loads((HERE / "b3d8ede" / "gives.json").read_text())


# Wrong in the release, and now tested against values worked by hand.
for part in ("values", "intervals"):
    for name in ("ColdUserHR(9)", "ColdItemHR(9)"):  # folds counted alike, however few were cold
        del GIVES["values"]["catalogue"][part][name]
for group in ("0 to 3", "4 to 5", "6"):  # popularity was rows, not users
    del GIVES["values"]["weak slices"][f"target popularity = {group}"]
del GIVES["stored"]["challenge result"]["intervals"]["phase-two score"]["high"]  # above the highest score
for row in GIVES["values"]["comparison"].values():  # the headline was corrected for every other test too
    for name in ("low", "high", "p_value", "p_adjusted", "verdict"):
        row.pop(name, None)
GATE_CHECKS = GIVES["stored"].pop("gate")[1]  # noise used to pass


def assert_holds(now, then, place=()):
    """A dict may have gained keys. Resamples are summed in float32, so their last digits vary by machine."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{place} has lost {key}"
            assert_holds(now[key], value, (*place, key))
    elif isinstance(then, list):
        assert len(now) == len(then), place
        for number, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, (*place, number))
    elif isinstance(then, float):
        resampled = {"low", "high", "chance", "p_value", "p_adjusted", "intervals"} & set(place)
        assert now == pytest.approx(then, rel=2e-3 if resampled else 1e-6, abs=2e-4 if resampled else 1e-9), (
            place
        )
    else:
        assert now == then, place


def test_every_documented_name_takes_its_arguments():
    returned = observe.returned_objects()
    for name, arguments in DOCUMENTED["names"].items():
        owner, _, member = name.rpartition(".")
        owner = returned[owner] if owner in returned else pkgutil.resolve_name(owner)
        assert member in dir(owner), name
        if not arguments:
            continue
        now = inspect.signature(getattr(owner, member)).parameters
        by_place = [argument for argument in arguments if not argument.startswith("*")]
        assert [argument for argument in now if argument != "self"][: len(by_place)] == by_place, name
        assert {argument.lstrip("*") for argument in arguments} <= set(now), name


def test_every_command_takes_its_documented_flags():
    now = observe.commands()
    for command, flags in DOCUMENTED["commands"].items():
        assert set(flags) <= now[command], command


def test_the_package_runs_as_a_module():
    assert run_python("-m", "evalrs", "--version").stdout.startswith("evalrs ")


def test_every_route_takes_the_parameters_that_it_took(tmp_path):
    with hosted(tmp_path, "evalrs") as host:
        now = observe.routes(host)
    for route, parameters in DOCUMENTED["routes"].items():
        assert set(parameters) <= set(now[route]), route


@pytest.mark.slow
def test_the_same_calls_give_the_same_values():
    assert_holds(json.loads(json.dumps(observe.values())), GIVES["values"])


def test_stored_files_open_whole(tmp_path, monkeypatch):
    shutil.unpack_archive(RELEASE / "cache.zip", tmp_path)
    monkeypatch.setenv("EVALRS_CACHE", str(tmp_path))
    assert_holds(json.loads(json.dumps(observe.stored_values(RELEASE))), GIVES["stored"])


def test_stored_rules_give_the_checks_and_the_failures_that_they_gave():
    checks = check(
        RELEASE / "shop_result.json", RELEASE / "rules.toml", against=RELEASE / "shop_baseline.json"
    )
    then = dict(line.split("  ")[::-1] for line in GATE_CHECKS)
    assert {
        found.name.partition(":")[0]: "FAIL" if found.outcome == "fail" else "pass" for found in checks
    } == then


@pytest.fixture
def second_release(tmp_path):
    shutil.unpack_archive(HERE / "b3d8ede" / "stored.zip", tmp_path / "stored")
    return tmp_path / "stored"


@pytest.mark.parametrize("part", ["results", "gate", "hidden_splits", "experiments", "board"])
def test_files_of_the_second_release_open_whole(part, second_release):
    if part == "board":
        need_server()
    assert_holds(json.loads(json.dumps(getattr(stored, part)(second_release))), SECOND_GIVES[part])


def test_the_cache_of_the_second_release_still_serves(second_release, monkeypatch):
    monkeypatch.setenv("EVALRS_CACHE", str(second_release / "cache"))
    assert_holds(stored.cache(), SECOND_GIVES["cache"])


@pytest.mark.slow
@pytest.mark.parametrize("name", stored.EXPERIMENTS)
def test_a_stored_recipe_repeats_its_experiment(name, second_release):
    for _ in range(2):  # the second time, from the recipe that the first wrote
        assert run_cli("experiment", second_release / name).returncode == 0
        repeated = stored.table_of(evalrs.Experiment.load(second_release / name))
        assert_holds(repeated, SECOND_GIVES["experiments"][name])


def test_a_task_outcome_keeps_its_keys(second_release):
    folder = second_release / "hidden_queries"
    done = run_cli("task", "score", "evalrs/hidden", folder / "reference", folder / "lists.csv")
    then = json.loads((second_release / "outcome.json").read_text())
    assert_holds(json.loads(done.stdout) | {"evaluation_time": then["evaluation_time"]}, then)


@pytest.mark.slow
def test_a_verification_report_keeps_its_keys_and_their_meaning(tmp_path, second_release, monkeypatch):
    need_sandbox()
    fix_the_secret(monkeypatch)
    now = observe.verification(tmp_path)
    settled = ("format", "verdict", "data_hash", "entry_digest", "runs", "claimed_score", "replayed_seed")
    for folder in (RELEASE, second_release):
        then = json.loads((folder / "verification.json").read_text())
        assert set(then) <= set(now)
        assert_holds(now, {key: then[key] for key in settled})
        for line, old in zip(now["lines"], then["lines"], strict=True):
            assert set(old) <= set(line)
            assert_holds(line, {key: old[key] for key in ("name", "claim")})
