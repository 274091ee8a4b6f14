"""What a team meets on the board's pages, in a real browser."""

import re
import time

import pandas as pd
import pytest

from evalrs.hosting.board.entities import Verdict
from evalrs.hosting.board.export import export_site
from evalrs.results.saving import encode_result
from tests.support import run_cli, shared
from tests.support.board import Host, hosted, need_server
from tests.support.board_parts import follow, rows_of, toy
from tests.support.runs import golden_result

need_server()

from evalrs.hosting.board import registration  # noqa: E402
from evalrs.hosting.board.finals import finalists, record_verdict  # noqa: E402
from evalrs.hosting.board.mail import deliver  # noqa: E402
from evalrs.hosting.board.scorer import Scorer  # noqa: E402

pytestmark = pytest.mark.slow

NOT_FINAL = "public scores; the private ranking is still to come"


def upload(page, token, content, name="lists.csv", label=""):
    page.goto("/submit")
    form = page.locator("#entry")
    form.get_by_label("Token").fill(token)
    form.get_by_label("File").set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})
    form.get_by_label("Label").fill(label)
    follow(form.get_by_role("button", name="Upload"))


def text_once_scored(page, host):
    host.scorer.drain()
    page.locator("h1 .badge:not(.queued)").wait_for()  # the page refreshes itself
    return page.inner_text("main")


def show_own_entries(page, team):
    page.goto("/submit")
    page.locator("#entries").get_by_label("Token").fill(team.token)
    follow(page.get_by_role("button", name="Show our entries"))


def value_of(cell):
    return 0.0 if cell == "–" else float(cell.replace("−", "-"))


def test_a_closed_board_says_that_its_scores_are_not_final_until_the_reveal(start, open_page, tmp_path):
    host = start(strict=True)
    team = host.team("A")
    host.upload(team, toy(1, private=2))
    page = open_page(host)

    def labelled():
        export_site(host.board, tmp_path / "site")
        exported = [(tmp_path / "site" / name).as_uri() for name in ("index.html", "entry.1.html")]
        found = {host.http.get("/api/v1/phases/main").json()["private_to_come"]}
        for address in ("/", "/entries/1", f"/teams/{team.id}", *exported):
            page.goto(address)
            found.add(NOT_FINAL in page.inner_text("main"))
        return found

    host.close_phase("main")
    assert labelled() == {True}
    host.organizer.reveal()
    assert labelled() == {False}


def test_an_upload_that_the_board_failed_is_scored_when_sent_again(start, open_page):
    host = start()
    team, page = host.team("A"), open_page(host)
    upload(page, team.token, toy(1))
    Scorer(host.board, lambda job, seconds: 1 / 0).drain()
    assert "the same file can be sent again" in text_once_scored(page, host)
    upload(page, team.token, toy(1))
    text = text_once_scored(page, host)
    assert "Place 1 of 1" in text and "counts once" not in text


def test_a_banned_team_is_told_on_the_page_and_by_mail(start, open_page, mailbox):
    host = start({**mailbox.settings, 'contact = ""': 'contact = "host@example.org"'})
    mailbox.start()
    team, page = host.team("A"), open_page(host)
    for _ in range(2):
        host.organizer.set_banned(team, True)
    upload(page, team.token, toy(1))
    assert deliver(host.board) == 1
    for text in (page.get_by_role("alert").inner_text(), mailbox.texts()[0]):
        assert "has banned your team" in text and "host@example.org" in text
    host.organizer.set_banned(team, False)
    assert deliver(host.board) == 1 and "lifted the ban" in mailbox.texts()[1]


def test_a_double_click_on_a_slow_link_registers_once(start, open_page, mailbox, monkeypatch):
    host, register = start(mailbox.settings), registration.register

    def slowly(*arguments):
        team = register(*arguments)
        time.sleep(1)
        return team

    monkeypatch.setattr(registration, "register", slowly)
    page, posts = open_page(host, "/register"), []
    page.on("request", lambda request: request.method == "POST" and posts.append(request))
    page.get_by_label("Team name").fill("Ants")
    page.get_by_label("E-mail", exact=True).fill("ant@example.org")
    page.get_by_role("button", name="Register").evaluate(
        "button => { setTimeout(() => button.click(), 0); setTimeout(() => button.click(), 300) }"
    )
    page.get_by_text("Welcome, Ants").wait_for()
    assert len(posts) == 2
    assert len(host.organizer.teams()) == host.organizer.backlog()["mails_to_send"] == 1
    assert host.http.post("/register", data={"name": "Ants", "email": "other@example.org"}).status_code == 409


def test_a_made_up_address_does_not_say_registered(start, open_page):
    page = open_page(start(), "/registered/anything")
    assert page.get_by_role("heading").all_inner_texts() == ["Not found"]


@pytest.mark.parametrize(
    "pasted", ["LEADERBOARD_TOKEN={}", 'export LEADERBOARD_TOKEN="{}" ', "UPLOAD=1 LEADERBOARD_TOKEN={}"]
)
def test_a_token_may_be_pasted_with_its_line(start, open_page, pasted):
    host = start()
    page = open_page(host)
    upload(page, pasted.format(host.team("A").token), toy(1))
    assert "Place 1 of 1" in text_once_scored(page, host)


def test_a_team_labels_its_entries_chooses_one_and_learns_why_a_better_one_does_not_count(start, open_page):
    host = start(counts="chosen", quota_per_day=2)
    team, page = host.team("A"), open_page(host)
    upload(page, team.token, toy(1), "safe.json", label="<b>EASE</b>")
    upload(page, team.token, toy(2), "bold.json")
    upload(page, team.token, toy(3), "late.json")
    assert "used its quota" in page.get_by_role("alert").inner_text()
    host.scorer.drain()

    show_own_entries(page, team)
    page.get_by_label("Label of entry 2").fill("SASRec")
    follow(page.locator("tr", has_text="bold.json").get_by_role("button", name="Save"))
    follow(page.locator("tr", has_text="safe.json").get_by_role("button", name="Choose"))
    late, bold, safe = (row[-1] for row in rows_of(page, "#own"))
    assert late.startswith("refused Your team has used its quota") and safe == "counts"
    assert bold.startswith("It scores better, but the team chose entry 1.") and host.rows()[0]["score"] == 1

    follow(page.get_by_role("link", name="your public page"))
    bold, safe = (row[0] for row in rows_of(page, "#history"))  # and no row for the upload over the quota
    assert "SASRec" in bold and "but the team chose entry 1" in bold and "<b>EASE</b>" in safe
    assert ".json" not in page.inner_text("main")
    follow(page.get_by_role("link", name="2", exact=True))
    assert "with entry 1, since the team chose entry 1" in page.inner_text("main")
    assert page.goto("/entries/3").status == host.http.get("/api/v1/entries/3").status_code == 404
    assert page.context.cookies() == []


def test_teams_that_share_a_place_are_level_and_the_plot_names_them(start, open_page):
    host, names = start(), ["$a^$ <b>", "蜜蜂 🐝"]
    for name in names:
        host.upload(host.team(name), toy(1, width=1))
    page = open_page(host, "/entries/1")
    assert "level with 蜜蜂" in page.inner_text(
        "main"
    ) and "significant difference from" not in page.inner_text("main")
    page.goto("/phases/main/board.svg")
    assert set(names) <= set(page.locator("text").all_text_contents())


def test_the_miniplaces_sample_is_scored_on_a_board_made_from_the_validation_set(tmp_path, open_page):
    truth = shared("siblings", "miniplaces", "val.txt")
    with hosted(tmp_path, "miniplaces", reference=truth, strict=True) as host:
        page = open_page(host, "/guide")
        with page.expect_download() as download:
            page.get_by_role("link", name="A sample file").click()
        with open(download.value.path(), "rb") as file:
            upload(page, host.team("A").token, file.read(), download.value.suggested_filename)
        # It guesses 5 of the 100 categories, which each have 100 of the images.
        assert "Place 1 of 1, with Top-5 error 0.95000" in text_once_scored(page, host)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """A new board of result files, with three models' runs on the real sample."""
    folder = tmp_path_factory.mktemp("results")
    assert run_cli("board", "init", folder, "--data", shared("lfm2b", "evalrs_dataset.zip")).returncode == 0
    host = Host(folder)
    with host.board, host.http:
        for model in ("popular", "padded", "knn"):
            team = host.team(f"The {model} team, whose name is long")
            host.upload(team, encode_result(golden_result(model=model), lists=False), "result.json")
        yield host


def test_the_gap_table_agrees_with_the_columns(results, open_page):
    page, rows = open_page(results), results.rows()
    for row, rival in zip(rows, (rows[1], rows[0], rows[1]), strict=True):
        page.goto(f"/entries/{row['entry_id']}")
        _, *terms, total = rows_of(page, ".shares")
        assert len(terms) == 9 and value_of(total[-1]) == pytest.approx(
            row["score"] - rival["score"], abs=1e-5
        )
        for name, ours, _, theirs, gap in terms:
            assert (value_of(gap) > 0) == (value_of(ours) > value_of(theirs)), name
            if (column := name.split("\n")[0]) in row["metrics"]:
                expected = [row["metrics"][column], rival["metrics"][column]]
                assert [value_of(ours), value_of(theirs)] == pytest.approx(expected, abs=1e-5)


def test_slices_have_a_unit(results, open_page):
    page = open_page(results, "/entries/1")
    table = "h2:has-text('MRED_TRACK_POPULARITY') + div"
    assert [row[0] for row in rows_of(page, table)] == ["under 10 plays", "10–99 plays", "100–999 plays"]


def test_no_column_is_cut_off_at_1280_px(results, open_page):
    page = open_page(results)
    page.set_viewport_size({"width": 1280 - 17, "height": 900})  # less a scroll bar
    record_verdict(results.board, finalists(results.board)[0], Verdict("plausible", -57.9, (-100, -50), 5))
    for path in ("/", "/phases/main?view=reruns", f"/teams/{results.rows()[0]['team_id']}", "/entries/1"):
        page.goto(path)
        hidden = page.locator(".scroll").evaluate_all(
            "boxes => boxes.map(box => box.scrollWidth - box.clientWidth)"
        )
        assert set(hidden) == {0}, path


@pytest.fixture(scope="module")
def movielens(tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("movielens"), shared("movielens", "ratings.csv")
    assert run_cli("board", "init", folder, "--task", "evalrs/hidden").returncode == 0
    assert run_cli("board", "split", folder, "--data", data, "--split", "last").returncode == 0
    host = Host(folder)
    with host.board, host.http:
        yield host


def test_lists_with_the_original_item_ids_fail_for_free_and_are_told_of_the_new_ones(movielens, open_page):
    popular = pd.read_csv(shared("movielens", "ratings.csv")).movieId.value_counts().index[:100]
    users = pd.read_csv(movielens.folder / "public" / "test_users.csv")
    team, page = movielens.team("Old ids"), open_page(movielens)
    for length in range(94, 100):  # one more than the quota
        upload(
            page,
            team.token,
            users.assign(items=[popular[:length].tolist()] * len(users)).to_parquet(),
            "a.parquet",
        )
        assert "takes nothing from a quota" in text_once_scored(page, movielens)
    show_own_entries(page, team)
    fault = rows_of(page, "#own")[0][-1]
    example = int(re.search(r"gives users and items new ids.* such as (\d+)", fault)[1])
    assert example in pd.read_parquet(movielens.folder / "public" / "items.parquet").item_id.tolist()


def test_the_guide_of_a_hidden_split_describes_its_data_and_has_no_empty_column(movielens, open_page):
    page = open_page(movielens, "/guide")
    text = page.inner_text("main")
    assert "Each test user's last events were held out." in text and "ids of users and items are new" in text
    for path in (movielens.folder / "public").iterdir():
        table = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
        described = page.locator("li", has=page.get_by_role("link", name=path.name, exact=True))
        assert described.locator("dt").all_inner_texts() == list(table)
    assert not re.search("MRED|track|artist|music|play", text, re.IGNORECASE)
    # Every user gets a list. The sample's three may all be in the private part, which leaves Novelty no value.
    users = pd.read_csv(movielens.folder / "public" / "test_users.csv")
    items = pd.read_parquet(movielens.folder / "public" / "train.parquet").item_id.drop_duplicates()[:10]
    lists = users.merge(items, how="cross").assign(rank=list(range(1, 11)) * len(users))
    movielens.upload(movielens.team("Everyone"), lists.to_csv(index=False).encode(), "lists.csv")
    page.goto("/")
    [cells] = rows_of(page, "#board")
    assert len(cells) == 3 + 8 and "–" not in cells  # place, team and entries; the score and seven tests
