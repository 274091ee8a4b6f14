"""From the front page to a ranked entry by what the pages say: a real server, browser, mail server and shell."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import evalrs
from evalrs.io.wording import number, typeset
from tests.support import free_port, need_program, run_cli, shared
from tests.support.board import edit_config, need_server
from tests.support.board_parts import eventually, follow, served

pytestmark = pytest.mark.slow

need_server()

NAME = "<img src=x> Čebele"
CONTACT = "host@example.org"


class Newcomer:
    """Knows the board's address, reads its own mail, and has an empty folder."""

    def __init__(self, page, mailbox, folder):
        self.page, self.mailbox, self.folder = page, mailbox, folder
        folder.mkdir()

    def register(self):
        page = self.page
        follow(page.get_by_role("link", name="Read how to take part"))
        assert (
            page.locator("main").get_by_role("link", name=CONTACT).get_attribute("href")
            == f"mailto:{CONTACT}"
        )
        follow(page.get_by_role("link", name="Register your team"))
        page.get_by_label("Team name").fill(NAME)
        page.get_by_label("E-mail").fill("bee@example.org")
        follow(page.get_by_role("button", name="Register"))
        page.reload()
        assert NAME in page.get_by_role("status").inner_text()
        follow(page.get_by_role("link", name="go on with the steps"))
        [letter] = eventually(self.mailbox.texts)
        self.settings = next(part for part in letter.split("\n\n") if "_TOKEN=" in part)

    def run(self, blocks):
        """The board's wheel goes into a folder of the team's own. This Python has the other libraries."""
        script = "\n".join(block for block in blocks if not block.startswith("pip install pandas"))
        site = self.folder.parent / "site-packages"
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        pip = {"PIP_TARGET": str(site), "PIP_NO_DEPS": "1", "PIP_NO_INDEX": "1"}
        pip["PIP_DISABLE_PIP_VERSION_CHECK"] = "1"
        env = {**os.environ, **pip, "PATH": path, "PYTHONPATH": str(site)}
        done = subprocess.run(
            ["bash", "-ec", script], cwd=self.folder, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done
        return done.stdout

    def take_part(self, pattern):
        """Returns what the steps printed, and what sending the file again from the shell did."""
        page = self.page
        self.register()
        *steps, send = page.locator(".steps pre").all_inner_texts()
        printed = self.run([*steps, "python -c 'import evalrs; print(evalrs.__file__)'"])
        follow(page.get_by_role("link", name="Send the file"))
        form = page.locator("#entry")
        form.get_by_label("Token").fill(re.search(r"evalrs_\w+", self.settings)[0])
        form.get_by_label("File").set_input_files(next(self.folder.glob(pattern)))
        follow(form.get_by_role("button", name="Upload"))
        page.get_by_text("Place 1 of 1").wait_for(timeout=120_000)  # with no reload of ours
        (self.folder / "upload.env").write_text(self.settings)
        return printed, self.run([send])


@pytest.fixture
def visit(tmp_path, browser, mailbox):
    need_program("curl")
    page = browser.new_page(viewport={"width": 360, "height": 700})

    def visit(pattern):
        port = free_port()
        edit_config(tmp_path / "board", mailbox.settings)
        mailbox.start()
        with served(tmp_path / "board", port):
            page.goto(f"http://127.0.0.1:{port}")
            printed, again = Newcomer(page, mailbox, tmp_path / "home").take_part(pattern)
            entry = page.inner_text("main")
            for link in ("Take part", "API", "Board"):
                assert page.evaluate("document.documentElement.scrollWidth") <= 360
                follow(page.get_by_role("link", name=link, exact=True))
            [row] = page.locator("#board tbody tr").all_inner_texts()
            assert NAME in row and page.locator("script, main img:not(figure img)").count() == 0
            return printed, again, entry, row, eventually(lambda: mailbox.texts()[1:])[0]

    yield visit
    page.close()


def test_the_challenge(tmp_path, visit):
    data, folder = shared("lfm2b", "evalrs_dataset.zip"), tmp_path / "board"
    assert run_cli("board", "init", folder, "--data", data, "--contact", CONTACT).returncode == 0
    printed, again, entry, row, letter = visit("result_*.json")
    [saved] = (tmp_path / "home").glob("result_*.json")
    score = evalrs.Result.load(saved).scores["rounded score"]
    assert number(score) in printed
    assert typeset(score) in row and f"SCORE: {typeset(score)}" in letter
    assert str(tmp_path / "site-packages") in printed  # the board's wheel is what ran
    assert "Its model is MyModel" in entry and "Share of the score" in entry
    assert "has this file already, as entry 1" in again  # the form and the command trim alike


def test_a_hidden_split(tmp_path, visit):
    folder = tmp_path / "board"
    assert run_cli("board", "init", folder, "--task", "evalrs/hidden", "--contact", CONTACT).returncode == 0
    assert run_cli("board", "split", folder, "--data", shared("movielens", "ratings.csv")).returncode == 0
    _, again, entry, _, letter = visit("lists.parquet")
    assert float(re.search(r"HR@10: (\S+)", letter)[1]) > 0 and "no list" not in entry
    assert json.loads(again)["repeated"]
