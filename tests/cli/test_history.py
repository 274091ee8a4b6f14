import io
import re

import numpy as np
import pandas as pd
import pytest

import evalrs
from evalrs.models import Popular
from tests.support import run_cli


def events(weeks):
    """Ten events a day from Monday, 1 January 2024."""
    random, days = np.random.default_rng(weeks), np.arange(70 * weeks) // 10
    table = {"user": random.integers(25, size=len(days)), "item": random.integers(60, size=len(days))}
    return pd.DataFrame({**table, "time": 1704067200 + 86400 * days})


def run(data, split, tests=("nDCG@10", "HR@10"), **reading):
    data = evalrs.Dataset.read(data, **reading)
    return evalrs.evaluate(Popular(), data, suite=evalrs.Suite(list(tests)), split=split, verbose=False)


@pytest.fixture(scope="module")
def weeks():
    """They are run, and named, against the order of their dates."""
    cuts = {4: "2024-01-22", 3: "2024-01-15", 2: "2024-01-08"}
    return [run(events(number), f"time:at={cut}") for number, cut in cuts.items()]


@pytest.fixture
def folder(weeks, tmp_path):
    for name, result in zip(("a.json", "b.JSON", "older/c.json"), weeks, strict=True):
        result.save(tmp_path / name)
    return tmp_path


def table(*arguments):
    done = run_cli("history", *arguments, "--csv")
    assert done.returncode == 0, done
    return pd.read_csv(io.StringIO(done.stdout))


def test_each_test_is_in_the_order_of_the_test_rows(folder, weeks):
    found = table(folder)
    assert found.test.tolist() == ["nDCG@10"] * 3 + ["HR@10"] * 3
    assert found.time[:3].tolist() == [f"2024-01-{day} 00:00:00" for day in (14, 21, 28)]
    expected = [it.intervals().loc["nDCG@10", ["value", "low", "high"]] for it in reversed(weeks)]
    assert found[["value", "low", "high"]][:3].to_numpy() == pytest.approx(np.array(expected, dtype=float))
    assert found.popular.tolist() == pytest.approx(found.value.tolist()) and found.changed.isna().all()

    lines = run_cli("history", folder, "--test", "ndcg_cut_10").stdout.splitlines()
    assert lines[0] == "nDCG@10 of Popular" and not any("HR@10" in line for line in lines)
    first = found.iloc[0]
    assert lines[3].split()[:5] == [
        "2024-01-14",
        f"{first.value:.4f}",
        f"{first.low:.4f}",
        "to",
        f"{first.high:.4f}",
    ]
    places = [line.rindex("o") for line in lines[3:6]]
    assert np.all(np.diff(np.array(places)[np.argsort(found.value[:3])]) >= 0) and len(set(places)) > 1
    assert max(map(len, lines)) <= 100


def test_another_protocol_is_marked_and_a_result_without_times_dates_all_by_their_run(folder):
    run(events(5)[["user", "item"]], "random", core=2).save(folder / "d.json")
    found = table(folder, "--test", "HR@10")
    assert found.file.tolist() == ["a.json", "b.JSON", "older/c.json", "d.json"]
    assert found.changed.fillna("").tolist() == ["", "", "", "split and filters"]
    text = " ".join(run_cli("history", folder).stdout.split())
    assert "The split and filters changed at" in text and "that of the run" in text


def test_a_test_that_failed_and_a_file_that_is_damaged_are_named(folder):
    @evalrs.rec_test("=broken")
    def broken(fold):
        raise RuntimeError("no")

    run(events(5), "time:at=2024-01-29", ["nDCG@10", broken]).save(folder / "d.json")
    (folder / "cut.json").write_bytes((folder / "a.json").read_bytes()[:500])
    (folder / "._a.json").write_bytes(b"\0\5")
    text = " ".join(run_cli("history", folder).stdout.split())
    assert re.search("=broken of Popular .*time value.* 2024-02-04 failed", text)
    assert text.count("Left out") == 1 and "cut.json is not a result file" in text
    assert table(folder).iloc[-1][["test", "note"]].tolist() == ["'=broken", "failed"]
    assert "cut.json" in run_cli("history", folder, "--csv").stderr


def test_refusals(folder):
    (folder / "empty").mkdir()
    for arguments, message in (
        ([folder / "a.json"], "is not a folder"),
        ([folder / "empty"], "holds no saved result"),
        ([folder, "--test", "MRR@10"], "has the test 'MRR@10'. They have nDCG@10 and HR@10."),
    ):
        done = run_cli("history", *arguments)
        assert done.returncode == 2 and message in done.stderr and not done.stdout


def test_filters_given_on_the_command_line_are_in_the_result(tmp_path):
    events(4).assign(rating=lambda it: 1 + it.index % 5).to_csv(tmp_path / "r.csv", index=False)
    flags = "--model popular --suite ranking --min-rating 2 --core 3 -o"
    done = run_cli("evaluate", "--data", tmp_path / "r.csv", *flags.split(), tmp_path / "r.json")
    assert done.returncode == 0, done
    result = evalrs.Result.load(tmp_path / "r.json")
    assert result.data.filters == ("min_rating=2", "core=3")
    assert any("left out 56 of 280 events" in line for line in result.reading)


def test_results_of_one_time_are_told_apart_by_their_files(folder, weeks):
    assert "a.json" not in run_cli("history", folder).stdout
    weeks[0].save(folder / "again.json")
    assert all(name in run_cli("history", folder).stdout for name in ("a.json", "again.json"))


def test_a_warning_that_several_results_share_puts_no_user_id_on_the_page(tmp_path):
    for week in (1, 2):
        with pytest.warns(UserWarning, match="have no list"):
            scores = evalrs.score({"ann": [1], "private-id": [2]}, {"ann": [1]}, "HR@1")
        scores.to_result().save(tmp_path / "weeks" / f"{week}.json")
    assert "private-id" in run_cli("history", tmp_path / "weeks").stdout
    assert run_cli("history", tmp_path / "weeks", "-o", tmp_path / "page.html").returncode == 0
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "have no list" in page and "1 more of this kind" in page
    assert "private-id" not in page
