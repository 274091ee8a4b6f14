import json
import re
from dataclasses import replace

import pandas as pd
import pytest

from evalrs.challenge.scores import GROUPS, LEADERBOARD_TESTS, OFFICIAL_ANCHORS
from evalrs.results.saving import encode_result
from tests.support import ROOT, run_cli, run_python, shared
from tests.support.board import edit_config, hosted
from tests.support.published import PUBLISHED
from tests.support.runs import golden_result


def table_2022():
    return shared("leaderboard", "submissions_2022.csv")


def file_2022(hit_rate, mrr, mred, closeness, diversity):
    """Four equal folds, each with one slice that is `mred` away from the rest."""
    gap = {"mred": mred, "mr": 1 - hit_rate, "a": 1 - hit_rate + mred}
    results = [hit_rate, mrr, *[gap] * len(GROUPS["fairness"]), closeness, diversity]
    data = [
        {"test_name": name, "test_result": it} for name, it in zip(LEADERBOARD_TESTS, results, strict=True)
    ]
    return json.dumps({"reclist_reports": [{"data": data}] * 4}).encode()


def test_the_real_entries_give_the_ten_published_scores():
    ranked = json.loads(run_cli("board", "rank", table_2022(), "--since", "2022-09-01", "--json").stdout)
    assert [round(row["score"], 6) for row in ranked[:10]] == PUBLISHED
    assert all(list(row) == ["participant", "score"] for row in ranked)
    assert len({row["participant"] for row in ranked}) == len(ranked)


def test_the_dry_run_exposes_the_flaw_of_2022():
    run = json.loads(run_cli("board", "calibrate", table_2022(), "--json").stdout)
    weights = {weight["test"]: weight["against_hit_rate"] for weight in run["weights"]}
    assert (run["entries"], round(weights["MRED_ARTIST_POPULARITY"])) == (770, 505)
    assert [round(rate, 4) for rate in run["top_hit_rates"]] == [0.0152, 0.0170]
    accurate = run["probes"][1]
    assert (round(accurate["hit_rate"], 3), round(accurate["score"], 1)) == (0.265, -38.8)
    assert run["correlation"] < 0
    assert "WARNING: This rule pays for being wrong" in run_cli("board", "calibrate", table_2022()).stdout


def test_phase_one_of_2022_gives_its_official_best_values_but_for_gender(tmp_path):
    (tmp_path / "baseline.json").write_bytes(file_2022(0.018763, 0.001654, -0.02, 0.27, -0.32))
    arguments = ["--baseline", tmp_path / "baseline.json", "--until", "2022-09-01", "--json"]
    best = json.loads(run_cli("board", "calibrate", table_2022(), *arguments).stdout)["anchors"]["best"]
    # In 2022 the best gender value was taken from an entry that is far under the gate.
    assert best == pytest.approx({**OFFICIAL_ANCHORS.best, "MRED_GENDER": -0.001219}, abs=1e-6)


def test_rank_leaves_out_failed_rows_and_refuses_impossible_ones(tmp_path):
    rows = pd.DataFrame([OFFICIAL_ANCHORS.best, OFFICIAL_ANCHORS.baseline, {}]).assign(Team=["007", "7", "x"])
    rows.to_csv(tmp_path / "t.csv", index=False, sep=";", decimal=",")
    done = run_cli("board", "rank", tmp_path / "t.csv", "--json")
    assert [tuple(row.values()) for row in json.loads(done.stdout)] == [("007", pytest.approx(1)), ("7", 0)]
    assert "line 4" in done.stderr
    rows.assign(HIT_RATE=26.4).to_csv(tmp_path / "t.csv", index=False)
    done = run_cli("board", "rank", tmp_path / "t.csv")
    assert done.returncode == 2 and "line 2" in done.stderr and "between 0 and 1" in done.stderr


def test_phase_two_waits_for_its_calibration_and_a_dry_run_changes_nothing(tmp_path):
    baseline = tmp_path / "baseline.json"
    baseline.write_bytes(file_2022(0.1, 0.01, -0.04, 0.2, -0.4))
    with hosted(tmp_path, "evalrs") as host:
        team = host.team("A")
        assert host.upload(team, file_2022(0.5, 0.05, -0.02, 0.4, -0.2))["metrics"]["SCORE"] == pytest.approx(
            0.65 / 9
        )
        host.close_phase("one")
        assert host.upload(team, file_2022(0.3, 0.03, -0.03, 0.3, -0.3))["status"] == "queued"
        assert "will be scored once" in host.page("/")
        assert run_cli("board", "calibrate", host.folder, "--baseline", baseline).returncode == 0
        assert host.scorer.drain() == 0
        assert run_cli("board", "calibrate", host.folder, "--baseline", baseline, "--apply").returncode == 0
        assert host.scorer.drain() == 1
        assert host.rows("two")[0]["score"] == pytest.approx(0.5)


def test_an_organizer_issues_and_revokes_tokens_by_command(tmp_path):
    with hosted(tmp_path, "evalrs", edits={"# [s3]": '[s3]\nbucket = "contest"'}) as host:
        added = run_cli(
            "board", "team", "add", host.folder, "Ants", "--id", "ants", "--email", "a@example.org"
        )
        settings = dict(line.split("=", 1) for line in added.stdout.split())
        assert (settings["PARTICIPANT_ID"], settings["EMAIL"]) == ("ants", "a@example.org")
        headers = {"Authorization": f"Bearer {settings['LEADERBOARD_TOKEN']}"}
        assert host.http.get("/api/v1/teams/ants/entries/1", headers=headers).status_code == 404
        assert run_cli("board", "team", "revoke", host.folder, "ANTS").stdout == "Tokens revoked: 1\n"
        assert host.http.get("/api/v1/teams/ants/entries/1", headers=headers).status_code == 401
        assert "a@example.org" in run_cli("board", "team", "list", host.folder).stdout
        assert "revoked the tokens of team ants" in run_cli("board", "log", host.folder).stdout
        [statement] = json.loads(run_cli("board", "policy", host.folder, "Ants").stdout)["Statement"]
        assert (
            statement["Resource"] == "arn:aws:s3:::contest/ants/*"
            and "s3:GetObject" not in statement["Action"]
        )


@pytest.mark.slow
def test_a_folder_of_results_becomes_a_site_without_the_server_extra(tmp_path):
    results, site = tmp_path / "results", tmp_path / "site"
    (results / "Ants").mkdir(parents=True)
    (results / "Ants" / "a.json").write_bytes(encode_result(golden_result(), lists=False))
    for stamp, hit_rate in [(1, 0.2), (2, 0.1)]:
        (results / f"bee_example.org_1798176758674{stamp}.json").write_bytes(
            file_2022(hit_rate, 0.01, 0, 0, 0)
        )
    (results / "broken.json").write_text("{")
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['fastapi', 'sqlalchemy', 'alembic', 'starlette', 'uvicorn']))\n"
        "from tests.support import run_cli\n"
        f"print(run_cli('board', 'export', {str(results)!r}, {str(site)!r}, '--rule', 'HIT_RATE'))\n"
        f"print(run_cli('board', 'rank', {str(table_2022())!r}).returncode)\n"
        f"print(run_cli('board', 'init', {str(tmp_path / 'b')!r}, '--data', 'synthetic:tiny').returncode)\n"
        f"print(run_cli('board', 'serve', {str(tmp_path / 'b')!r}))"
    )
    done = run_python("-c", program, cwd=ROOT)
    assert (
        "Left out" in done.stdout and "\n0\n0\nexit 2\n" in done.stdout and "'server' extra" in done.stdout
    ), done
    rows = json.loads((site / "phase.main.public.json").read_text())["rows"]
    assert [(row["team"][:4], round(row["score"], 4), row["entries"]) for row in rows] == [
        ("Ants", 0.6244, 1),
        ("Team", 0.2, 2),
    ]
    text = "".join(path.read_text() for path in site.glob("*.html"))
    assert "example.org" not in text
    assert set(re.findall(r'(?:href|src)="(?!data:)([^"#]+)', text)) <= {path.name for path in site.iterdir()}

    other = replace(golden_result(), data=replace(golden_result().data, hash="other"))
    (results / "c.json").write_bytes(encode_result(other, lists=False))
    assert "different data" in run_cli("board", "export", results, site).stderr
    (site / "CNAME").write_text("mine")
    for path in results.glob("bee*"):
        path.unlink()
    assert run_cli("board", "export", results, site, "--data-hash", "other").returncode == 0
    assert [path.name for path in site.glob("entry.*")] == ["entry.1.html"] and (site / "CNAME").exists()


@pytest.mark.parametrize(
    ("task", "content"),
    [
        ("slobench/conll2002", "a.jpg 1\n"),
        ("miniplaces", "Ljubljana B-LOC\n"),
        ("opennetlab", "a.jpg 1\n"),
        ("evalrs/hidden", "a.jpg 1\n"),
    ],
)
def test_init_refuses_the_reference_of_another_task(tmp_path, task, content):
    (tmp_path / "truth.txt").write_text(content)
    done = run_cli("board", "init", tmp_path / "board", "--task", task, "--reference", tmp_path / "truth.txt")
    assert done.returncode == 2 and "truth.txt" in done.stderr
    assert not (tmp_path / "board").exists()


def test_results_with_no_address_are_not_taken_for_one_team(tmp_path):
    for stamp, hit_rate in [(1, 0.1), (2, 0.2)]:
        (tmp_path / f"result_1798176758674{stamp}.json").write_bytes(file_2022(hit_rate, 0.01, 0, 0, 0))
    assert run_cli("board", "export", tmp_path, tmp_path / "site", "--rule", "HIT_RATE").returncode == 0
    rows = json.loads((tmp_path / "site" / "phase.main.public.json").read_text())["rows"]
    assert [row["team"] for row in rows] == ["result_17981767586742", "result_17981767586741"]


def test_the_name_of_an_exported_folder_does_not_garble_its_faults(tmp_path, monkeypatch):
    (tmp_path / "other.json").write_text("{}")
    monkeypatch.chdir(tmp_path)
    done = run_cli("board", "export", ".")
    assert (
        done.returncode == 2
        and "other.json is not a result" in done.stderr
        and "reference" not in done.stderr
    )


@pytest.mark.parametrize(
    "edit", [{'counts = "best"': 'counts = "last"'}, {"[options]": "[options]\nimages = 1"}]
)
def test_scores_from_before_an_edit_are_not_exported_under_the_new_rules(tmp_path, edit):
    (tmp_path / "truth.txt").write_text("a.jpg 1\n")
    with hosted(tmp_path, "miniplaces", reference=tmp_path / "truth.txt") as host:
        host.upload(host.team("Ants"), tmp_path / "truth.txt")
        edit_config(host.folder, edit)
        command = ("board", "export", host.folder, tmp_path / "site")
        done = run_cli(*command)
        assert done.returncode == 2 and "have changed since" in done.stderr
        host.scorer.drain()
        assert run_cli(*command).returncode == 0
        host.board.reference.unlink()
        assert run_cli(*command).returncode == 0
