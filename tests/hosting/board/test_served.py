"""The real server in its own process, and the pages in a real browser."""

import psutil
import pytest
import requests

from evalrs.hosting.board.export import export_site
from tests.support import free_port, run_cli, shared
from tests.support.board import need_server
from tests.support.board_parts import eventually, follow, served, toy

pytestmark = pytest.mark.slow

need_server()

NAME = "<img src=x> Čebele"


def test_an_acknowledged_upload_survives_a_kill(tmp_path):
    folder, port = tmp_path / "board", free_port()
    run_cli("board", "init", folder, "--no-strict", "--rules", 2022, "--data", "synthetic:tiny")
    token = run_cli("board", "team", "add", folder, "A", "--id", "a").stdout.split("=")[-1].strip()
    api, content = (
        f"http://127.0.0.1:{port}/api/v1",
        shared("lfm2b", "golden", "result_file_2022.json").read_bytes(),
    )

    def send():
        return requests.post(
            f"{api}/teams/a/entries", content, headers={"Authorization": f"Bearer {token}"}, timeout=60
        )

    with served(folder, port) as server:
        assert "being served already" in run_cli("board", "serve", folder).stderr
        assert send().json()["status"] == "queued"
        children = eventually(psutil.Process(server.pid).children)
    eventually(lambda: not any(map(is_running, children)))
    with served(folder, port) as server:
        [row] = eventually(lambda: requests.get(f"{api}/phases/one", timeout=60).json()["rows"])
        assert row["score"] == pytest.approx(0.010536862110218493) and send().json()["repeated"]
        server.terminate()
        server.wait(60)
    assert "Traceback" not in (tmp_path / "server.log").read_text()


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_pages_fit_a_phone_sort_by_a_tap_and_keep_markup_as_text(start, browser, tmp_path):
    host = start()
    svg = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><script>document.title="ran"</script></svg>'
    host.upload(host.team(NAME), toy(2, width=1, cost=9, label="<b>bold</b>", svg=svg))
    host.upload(host.team("W" * 60), toy(1.5, width=1, cost=1))
    export_site(host.board, tmp_path / "site")
    page = browser.new_page(viewport={"width": 360, "height": 700})
    page.goto((tmp_path / "site" / "index.html").as_uri())
    assert page.locator("#board tbody tr td:first-child").all_inner_texts() == ["1\n≈\xa02", "2\n≈\xa01"]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.locator(".scroll").evaluate("table => table.scrollLeft = 999")
    place, team = (page.locator(f"#board tbody .{name}").first.bounding_box() for name in ("rank", "name"))
    assert 0 < place["x"] < place["x"] + place["width"] <= team["x"] + 1 < 70
    page.get_by_text("Sort by another column").click()
    follow(page.get_by_label("Sort by").get_by_role("link", name="COST"))
    assert page.locator("#board bdi").all_inner_texts() == ["W" * 60, NAME]
    follow(page.get_by_role("link", name=NAME))
    follow(page.get_by_role("link", name="1", exact=True))
    assert "<b>bold</b>" in page.inner_text("main") and page.locator("b, script").count() == 0
    page.close()
