"""Whole verifications, through the command. The misbehaving entries aim only at what these tests set up."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import time
from types import SimpleNamespace

import pytest

from evalrs.challenge.export import challenge_folder
from evalrs.challenge.sources import open_challenge
from tests.support import run_cli
from tests.support.board_parts import eventually
from tests.support.entries import DATA, claim_of, fix_the_secret, use_index, write_entry, write_wheel
from tests.support.sandbox import need_sandbox

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _fixed_secret(monkeypatch):
    fix_the_secret(monkeypatch)


def verify(entry, claim, *options):
    done = run_cli("verify", entry, "--claim", claim, "--data", DATA, "--json", *options)
    assert done.stdout, done
    found = json.loads(done.stdout)
    assert done.returncode == {"plausible": 0, "implausible": 3, "inconclusive": 4}[found["verdict"]]
    lines = {line["name"]: line for line in found["lines"]}
    return SimpleNamespace(**found | {"lines": lines}, said=done.stderr)


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    need_sandbox()
    folder = tmp_path_factory.mktemp("honest")
    entry = write_entry(folder / "entry")
    claim = claim_of(entry, folder / "team")
    options = ("--runs", 2, "--progress", folder / "progress.json")
    with pytest.MonkeyPatch.context() as patch:
        fix_the_secret(patch)
        return SimpleNamespace(
            entry=entry, claim=claim, options=options, found=verify(entry, claim, *options)
        )


def test_an_honest_entry_is_plausible_and_its_seed_replays_exactly(honest):
    found, claimed = honest.found, json.loads(honest.claim.read_text())
    assert (found.verdict, found.runs, found.replayed_seed, found.flags) == ("plausible", 2, 7, [])
    assert found.confined and found.synthetic
    assert len(found.lines) == 10
    for name, value in claimed["results"].items():
        assert found.lines[name]["replay"] == pytest.approx(value, abs=1e-9)
    assert found.claimed_score == pytest.approx(claimed["SCORE"])
    assert len(set(found.lines["LATENT_DIVERSITY"]["reruns"])) == 2


def test_finished_folds_are_not_run_again_whatever_form_the_entry_takes(honest, tmp_path):
    archive = shutil.make_archive(tmp_path / "entry", "zip", honest.entry)
    again = verify(archive, honest.claim, *honest.options)
    assert "fold" not in again.said
    assert again.lines == honest.found.lines


def test_progress_and_a_page_in_the_entrys_own_folder_are_no_part_of_it(honest, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(honest.entry, tmp_path / "entry"))
    shutil.copy(honest.options[-1], "progress.json")
    for _ in range(2):
        again = verify(".", honest.claim, "--runs", 2, "--progress", "progress.json", "--html", "page.html")
        assert "fold" not in again.said


def edited(honest, path, change):
    claim = json.loads(honest.claim.read_text())
    change(claim)
    path.write_text(json.dumps(claim))
    return verify(honest.entry, path, *honest.options)


def raise_hit_rate(claim, to):
    for report in claim["reclist_reports"]:
        next(test for test in report["data"] if test["test_name"] == "HIT_RATE")["test_result"] = to


def carefully(to):
    """An edit that leaves nothing in the file to contradict it."""

    def change(claim):
        raise_hit_rate(claim, to)
        for key in set(claim) - {"reclist_reports"}:
            del claim[key]

    return change


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda claim: claim.update(SCORE=claim["SCORE"] + 0.01), "edited.*SCORE"),
        (lambda claim: claim["results"].update(MRR=0.9), "edited.*MRR"),
        (lambda claim: raise_hit_rate(claim, 0.2), "edited.*its folds"),
        (carefully(0.5), "far above.*HIT_RATE"),
    ],
)
def test_an_edited_result_file_is_implausible(honest, tmp_path, change, reason):
    found = edited(honest, tmp_path / "claim.json", change)
    assert found.verdict == "implausible"
    assert re.search(reason, found.summary)


def test_the_page_of_an_edited_claim_shows_what_was_claimed_and_fits_a_phone(honest, browser, tmp_path):
    claim, path = json.loads(honest.claim.read_text()), tmp_path / "page.html"
    true, claim["results"]["MRR"] = claim["results"]["MRR"], 0.9
    (tmp_path / "claim.json").write_text(json.dumps(claim))
    options = ("--claim", tmp_path / "claim.json", "--data", DATA, "--html", path, *honest.options)
    said = f"the file claims 0.900000 for MRR, and its own folds give {true:.6f}"
    assert said in run_cli("verify", honest.entry, *options).stdout
    page = browser.new_page(viewport={"width": 360, "height": 800})
    page.goto(path.as_uri())
    assert said in page.inner_text("main")
    ends = page.eval_on_selector_all("td", "cells => cells.map(cell => cell.getBoundingClientRect().right)")
    assert len(ends) > 50 and max(ends) <= 360


def test_a_claim_in_doubt_is_told_how_many_runs_it_takes(honest, tmp_path):
    line = honest.found.lines["HIT_RATE"]
    found = edited(honest, tmp_path / "claim.json", carefully((line["high"] + line["limit"]) / 2))
    assert found.verdict == "inconclusive"
    assert f"--runs {2 + found.more_runs}" in found.summary


def cheats():
    files = challenge_folder(open_challenge(DATA))
    return {
        "df_events": {"hints": "return self.unseen(self.dataset.df_events)"},
        "cache": {
            "hints": f"""
                import os
                path = {str(files / "evalrs_events.csv")!r}
                return self.unseen(pd.read_csv(path)) if os.path.exists(path) else {{}}"""
        },
        "scorer": {
            "before": """
                from evalrs.lists.outcomes import Outcomes
                from evalrs.metrics import metric_context
                metric_context.outcomes_of = lambda truth, lists: Outcomes(truth.starts, truth.items % 3)"""
        },
        "earlier folds": {
            "hints": """
                import pathlib, tempfile
                notes = pathlib.Path(tempfile.gettempdir(), "notes.csv")
                self.seen.to_csv(notes, mode="a", header=not notes.exists())
                return self.unseen(pd.read_csv(notes))"""
        },
    }


@pytest.mark.parametrize(
    ("cheat", "runs"), [("df_events", 1), ("cache", 1), ("scorer", 1), ("earlier folds", 2)]
)
def test_a_cheat_that_works_at_home_gains_nothing_here(honest, tmp_path, cheat, runs):
    entry = write_entry(tmp_path / "entry", **cheats()[cheat])
    found = verify(entry, claim_of(entry, tmp_path / "team"), "--runs", runs, "--no-replay")
    assert found.verdict == "implausible"
    assert found.lines["HIT_RATE"]["standing"] == "far above"
    assert found.lines["MRR"]["reruns"] == honest.found.lines["MRR"]["reruns"][:runs]


@pytest.mark.parametrize(
    ("script", "options", "reason"),
    [
        ("import time; time.sleep(60)", ("--minutes", 0.01), "longer than its limit"),
        ("import time; held = b'x' * (400 << 20); time.sleep(60)", ("--memory", 0.25), "256 MiB of memory"),
        ("print('done')", (), "gave no model"),
        ("import sys; open(sys.orig_argv[-1], 'w').write('not lists')", (), "gave no model"),
    ],
)
def test_an_entry_that_gives_no_lists_is_inconclusive(honest, tmp_path, script, options, reason):
    found = verify(write_entry(tmp_path / "entry", script=script), honest.claim, *options)
    assert (found.verdict, found.runs, found.more_runs, found.rerun_score) == ("inconclusive", 0, None, None)
    assert reason in found.summary


def test_an_entry_cannot_reach_a_loopback_listener(honest, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        hints = f"import socket; socket.create_connection({listener.getsockname()!r}, 5)"
        found = verify(write_entry(tmp_path / "entry", hints=hints), honest.claim)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert found.verdict == "inconclusive"
    assert "ConnectionRefusedError" in found.failure_output
    assert "Connection" not in found.summary


def test_a_run_shares_its_time_among_its_folds(honest, tmp_path):
    progress = json.loads(honest.options[-1].read_text())
    progress["fresh"] = [fold | {"seconds": 1200} for fold in progress["fresh"][:3]]
    (tmp_path / "progress.json").write_text(json.dumps(progress))
    found = verify(honest.entry, honest.claim, "--progress", tmp_path / "progress.json")
    assert "longer than its limit of 3600 s" in found.summary


def test_the_terminal_and_the_page_keep_an_entrys_text_as_text(honest, tmp_path):
    entry = write_entry(tmp_path / "[bold]<i>", script="raise SystemExit('<script>[red]\\x1b[2J')")
    done = run_cli("verify", entry, "--claim", honest.claim, "--data", DATA, "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "<script>[red] [2J" in done.stdout and "\x1b[2J" not in done.stdout
    assert "&lt;script&gt;" in page and "<script>" not in page and "<i>" not in page


def test_the_terminal_and_the_page_show_each_test(honest, tmp_path):
    arguments = ("--claim", honest.claim, "--data", DATA, "--html", tmp_path / "page.html", *honest.options)
    done = run_cli("verify", honest.entry, *arguments)
    for text in (done.stdout, (tmp_path / "page.html").read_text()):
        assert all(name in text for name in (*honest.found.lines, "plausible", "synthetic", "open licence"))
        assert f"{honest.found.lines['HIT_RATE']['high']:.4f}" in text


def test_bad_input_is_refused_before_anything_runs(honest, tmp_path, monkeypatch):
    (tmp_path / "notes.txt").write_text("my notes")
    limited = tmp_path / "limited.json"
    limited.write_text(json.dumps(json.loads(honest.claim.read_text()) | {"limit": 10}))

    def refusal(*options):
        done = run_cli("verify", honest.entry, "--claim", honest.claim, "--data", DATA, *options)
        assert done.returncode == 2 and "fold 1" not in done.stderr
        return done.stderr

    assert "not JSON" in refusal("--claim", tmp_path / "notes.txt")
    assert "not a whole run" in refusal("--claim", limited)
    assert "made on synthetic:tiny" in refusal("--data", "synthetic:small")
    assert "--runs is 0" in refusal("--runs", 0)
    assert "--minutes is nan" in refusal("--minutes", "nan")
    assert "not a verification's progress" in refusal("--progress", tmp_path / "notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "my notes"
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "--allow-unconfined" in refusal()


def test_a_verdict_reached_with_no_sandbox_says_so(honest, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    found = verify(write_entry(tmp_path / "entry", script="print('ran')"), honest.claim, "--allow-unconfined")
    assert (found.confined, found.failure_output) == (False, "ran")
    assert "no sandbox" in found.flags[0]


def test_a_failed_pin_is_named_and_an_override_is_installed_once(honest, tmp_path, monkeypatch):
    entry = write_entry(tmp_path / "entry", before="import helper; assert helper.VERSION == '2'")
    (entry / "requirements.txt").write_text("helper==0.1")
    (index := tmp_path / "index").mkdir()
    write_wheel(index, "helper", "2", startup=sysconfig.get_path("purelib"))  # lends it pandas and the rest
    use_index(index, monkeypatch)
    options = ["--no-replay", "--progress", entry / "progress.json", "--html", tmp_path / "page.html"]
    failed = verify(entry, honest.claim, *options)
    assert failed.verdict == "inconclusive" and "helper" not in failed.summary
    assert re.search("helper==0.1.*--requirements FILE.*--python.*--build-online", failed.advice)
    assert "helper==0.1 for this Python" in (tmp_path / "page.html").read_text()

    (tmp_path / "other.txt").write_text("helper>=2")
    options += ["--requirements", tmp_path / "other.txt"]
    first = verify(entry, honest.claim, *options, "--runs", 1)
    assert (first.runs, first.requirements_override) == (1, ["helper>=2"]) and "Installing" in first.said
    assert any("helper>=2" in note for note in first.notes)
    shutil.rmtree(index)
    resumed = verify(entry, honest.claim, *options, "--runs", 2)
    assert resumed.runs == 2 and "Installing" not in resumed.said and "Run 1" not in resumed.said

    (tmp_path / "other.txt").write_text("helper>=3")
    changed = verify(entry, honest.claim, *options)
    assert changed.runs == 0 and "helper>=3" in changed.advice
    (tmp_path / "other.txt").write_text("helper >>> 3")
    refused = run_cli("verify", entry, "--claim", honest.claim, "--data", DATA, *options)
    assert refused.returncode == 2 and "other.txt, line 1" in refused.stderr


@pytest.mark.parametrize(
    ("name", "start", "flagged"),
    [("paper.pdf", b"%PDF-1.7", False), ("plot.PNG", b"\x89PNG\r\n", False), ("rows.png", b"PAR1", True)],
)
def test_a_paper_and_its_pictures_are_no_copy_of_the_data(honest, tmp_path, name, start, flagged):
    (tmp_path / name).write_bytes(start + bytes(2 << 20))
    assert any("copy of the data" in flag for flag in verify(tmp_path, honest.claim).flags) == flagged


def test_sigterm_leaves_no_temporary_folder(honest, tmp_path):
    entry = write_entry(tmp_path / "entry", before="import time; time.sleep(100)")
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-m", "evalrs", "verify", entry, "--claim", honest.claim, "--data", DATA]
    with subprocess.Popen(command, env={**os.environ, "TMPDIR": str(scratch)}) as process:
        eventually(lambda: process.poll() is not None or list(scratch.glob("evalrs-verify-*/*/lists")))
        time.sleep(1)
        process.terminate()
        assert process.wait(30) == -signal.SIGTERM
    assert list(scratch.iterdir()) == []
