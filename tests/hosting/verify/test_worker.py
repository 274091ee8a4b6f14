import io
import json
import shutil
import zipfile
from pathlib import Path

import pytest

from evalrs.challenge.sources import open_challenge
from evalrs.hosting.verify.claim import read_claim
from evalrs.hosting.verify.environment import EntryFailed
from evalrs.hosting.verify.judge import FoldScores
from evalrs.hosting.verify.rerun import Rerunner
from tests.support import run_cli
from tests.support.board import edit_config, hosted
from tests.support.entries import DATA, claim_of, fix_the_secret, write_2022_entry, write_entry
from tests.support.sandbox import need_sandbox

pytestmark = pytest.mark.slow


def zipped(folder):
    return Path(shutil.make_archive(folder, "zip", folder)).read_bytes()


def zip_of(name):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(name, "")
    return content.getvalue()


def test_from_final_entries_to_a_table_ranked_by_reruns_across_an_interruption(tmp_path, monkeypatch):
    need_sandbox()
    fix_the_secret(monkeypatch)
    cheat = write_entry(tmp_path / "cheat", hints="return self.unseen(self.dataset.df_events)")
    old = write_2022_entry(tmp_path / "old")
    claims = {
        "Cheat": claim_of(cheat, tmp_path / "a"),
        "Old": claim_of(old, tmp_path / "b", "-m", "evalrs", "run"),
    }
    folds_run, score = [], Rerunner.score

    def counted(*arguments, **options):
        folds_run.append(1)
        if len(folds_run) == 4:
            raise KeyboardInterrupt
        return score(*arguments, **options)

    monkeypatch.setattr(Rerunner, "score", counted)
    with hosted(
        tmp_path,
        "evalrs",
        options={"data_hash": open_challenge(DATA).content_hash},
        edits={'rule = "mean"': 'rule = "HIT_RATE"'},
    ) as host:
        from evalrs.hosting.board.finals import finalists, set_final_zip

        for name, entry in (("Cheat", cheat), ("Old", old)):
            team = host.team(name)
            assert host.upload(team, claims[name])["status"] == "scored"
            set_final_zip(host.board, team.id, zipped(entry))
        command = ("board", "verify", host.folder, "--data", DATA, "--runs", 2, "--no-replay")
        assert run_cli(*command).returncode != 0
        assert "1. Cheat: implausible" in run_cli(*command, "--top", 1).stdout
        assert len(folds_run) == 8 + 1
        done = run_cli(*command)
        assert "implausible, as recorded before" in done.stdout and "2. Old: plausible" in done.stdout
        assert len(folds_run) == 16 + 1

        assert [row["team"] for row in host.rows()] == ["Cheat", "Old"]
        table = host.board.table(None, view="reruns").rows
        assert [(row.team.name, row.verdict.outcome) for row in table] == [
            ("Old", "plausible"),
            ("Cheat", "implausible"),
        ]
        assert table[0].value == pytest.approx(finalists(host.board)[1].score, abs=0.05)
        assert "implausible" in host.page("/phases/one")
        assert len(list((host.folder / "verification").glob("entry-*.html"))) == 2


def test_a_broken_final_entry_stops_nobody_else(tmp_path):
    need_sandbox()
    claim = claim_of(write_entry(tmp_path / "entry"), tmp_path / "home")
    with hosted(tmp_path, "evalrs", options={"data_hash": open_challenge(DATA).content_hash}) as host:
        from evalrs.hosting.board.finals import set_final_zip

        for number, final in enumerate((zip_of("../outside"), zip_of("README.md"), None)):
            team = host.team(f"Team {number}")
            for spaces in range(number + 1):
                assert (
                    host.upload(team, claim.read_bytes() + b" " * (3 * number + spaces))["status"] == "scored"
                )
            if final:
                set_final_zip(host.board, team.id, final)
        command = ("board", "verify", host.folder, "--data", DATA)
        said = run_cli(*command).stdout
        assert "Team 0: inconclusive. The final entry could not be fetched." in said
        assert "Team 1: inconclusive. The entry could not be re-run. It has no submission.py" in said
        assert "Team 2: has sent no final entry" in said
        (page,) = (host.folder / "verification").glob("*.html")
        assert "the best of 2 runs" in page.read_text()
        assert "not this board's data" in run_cli(*command, "--retry", "--data", "synthetic:small").stderr
        assert run_cli(*command).stdout.count("recorded before") == 2
        assert "recorded before" not in run_cli(*command, "--retry").stdout


def test_a_board_that_scores_by_itself_has_nothing_to_verify(tmp_path):
    (tmp_path / "truth.txt").write_text("a.jpg 1\n")
    with hosted(tmp_path, "miniplaces", reference=tmp_path / "truth.txt") as host:
        done = run_cli("board", "verify", host.folder)
    assert done.returncode == 2 and "no claims to verify" in done.stderr


def test_a_phase_with_the_rounded_rule_is_verified(tmp_path, monkeypatch):
    need_sandbox()
    fix_the_secret(monkeypatch)
    entry = write_entry(tmp_path / "entry")
    claim = claim_of(entry, tmp_path / "home")
    options, edits = {"data_hash": open_challenge(DATA).content_hash}, {'rule = "mean"': 'rule = "rounded"'}
    with hosted(tmp_path, "evalrs", options=options, edits=edits) as host:
        from evalrs.hosting.board.finals import set_final_zip

        team = host.team("Ants")
        host.upload(team, claim)
        set_final_zip(host.board, team.id, zipped(entry))
        done = run_cli("board", "verify", host.folder, "--data", DATA, "--runs", 2)
        assert "1. Ants: plausible" in done.stdout, done.stderr
        (row,) = host.rows()
    report = json.loads(next((host.folder / "verification").glob("entry-*.json")).read_text())
    *tests, score = report["lines"]
    assert len(tests) == 9 and score["name"] == "SCORE"
    assert score["replay"] == pytest.approx(score["claim"], abs=1e-6)
    assert 0.9 * row["score"] < score["claim"] <= row["score"]
    assert row["verdict"]["rerun_score"] == pytest.approx(score["mean"])


def test_an_entry_that_breaks_after_one_run_has_no_place_by_reruns(tmp_path, monkeypatch):
    need_sandbox()
    entry = write_entry(tmp_path / "entry")
    claim = claim_of(entry, tmp_path / "home")
    folds = [FoldScores(read_claim(claim).values, users=100)] * 4

    def four_folds(*_, **__):
        if not folds:
            raise EntryFailed("It ran longer than its limit.")
        return folds.pop()

    monkeypatch.setattr(Rerunner, "score", four_folds)
    with hosted(tmp_path, "evalrs", options={"data_hash": open_challenge(DATA).content_hash}) as host:
        from evalrs.hosting.board.finals import set_final_zip

        team = host.team("Ants")
        host.upload(team, claim)
        set_final_zip(host.board, team.id, zipped(entry))
        assert "could not be re-run" in run_cli("board", "verify", host.folder, "--data", DATA).stdout
        (row,) = host.rows(view="reruns")
    assert (row["rank"], row["score"], row["verdict"]["runs"]) == (None, None, 1)


def test_a_claim_on_other_data_stops_nobody_else_and_a_queue_or_an_edit_is_noticed(tmp_path):
    need_sandbox()
    claim = claim_of(write_entry(tmp_path / "entry"), tmp_path / "home")
    with hosted(tmp_path, "evalrs", options={"data_hash": "*"}) as host:
        from evalrs.hosting.board.finals import set_final_zip

        first, second, third = (host.team(name) for name in "ABC")
        host.upload(first, claim)
        host.upload(second, claim)
        host.send(third, claim)
        set_final_zip(host.board, first.id, zip_of("README.md"))
        command = ("board", "verify", host.folder, "--data", "synthetic:small")
        said = run_cli(*command).stdout
        assert "A: not verified. The claim was made on" in said and "B: has sent no final entry" in said
        assert "Entries still to be scored: 1." in said
        edit_config(host.folder, {'rule = "mean"': 'rule = "MRR"'})
        assert "have changed since" in run_cli(*command).stderr
