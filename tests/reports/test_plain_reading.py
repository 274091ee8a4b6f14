"""The report as a product's owner reads it."""

import base64
import re
import socket
import subprocess

import numpy as np
import pandas as pd
import pytest
import requests

import evalrs
from evalrs.models import Frequent, ItemKNN, Markov, Popular, Random
from tests.support import need_program, run_cli, shared
from tests.support.board_parts import eventually
from tests.support.experiments import events
from tests.support.reports import Hits, listeners, opened, sections
from tests.support.simulated import Plans, study_of

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Replay:
    def train(self, train_df):
        pass

    def predict(self, queries):
        lists = (list(dict.fromkeys(items[::-1])) for items in queries["items"])
        return dict(zip(queries["query_id"], lists, strict=True))


def evaluate(model, data, **options):
    return evalrs.evaluate(model, data, verbose=False, **options)


def served(**models):
    return evalrs.experiment(
        {name: Hits(users) for name, users in models.items()}, listeners(), seeds=1, verbose=False
    )


def sessions():
    return evalrs.Dataset.read(shared("sessions", "train.tsv"), test=shared("sessions", "test.tsv"))


def test_a_model_that_only_replays_is_said_to_find_nothing_new(tmp_path):
    opening = sections([evaluate(Replay(), sessions(), split="next-item", limit=400)], tmp_path)["verdict"]
    assert "Replay finds nothing new" in opening and "times as much" not in opening


def test_a_loss_that_all_share_is_not_called_harmless(tmp_path):
    opening = sections(served(old=lambda users: users > 0, new=lambda users: users % 4 == 0), tmp_path)[
        "verdict"
    ]
    assert "All groups lost alike" in opening and "No group was clearly hurt" not in opening


@pytest.mark.parametrize(
    ("kept_by_free", "said"), [(0.25, "All groups lost alike"), (0.02, "new hurt plan = free")]
)
def test_a_group_that_had_more_is_hurt_only_if_it_lost_a_larger_share(kept_by_free, said):
    random = np.random.default_rng(0)
    users = pd.DataFrame({"user_id": range(4000), "plan": random.choice(["free", "pro", "team"], 4000)})
    is_free = (users["plan"] == "free").to_numpy()
    before = random.random(4000) < np.where(is_free, 0.6, 0.15)
    after = before & (random.random(4000) < np.where(is_free, kept_by_free, 0.25))
    truth = {user: [1] for user in range(4000)}
    lists = [{user: [1 if hit else 2] for user, hit in enumerate(hits)} for hits in (before, after)]
    results = [evalrs.score(truth, own, "HR@1", users=users).to_result() for own in lists]
    assert said in evalrs.compare(*results, names=["old", "new"]).who_was_hurt()


def test_the_last_of_five_models_is_searched_too(tmp_path):
    models = {f"m{step}": lambda users, step=step: users % (20 + step) > 0 for step in range(4)}
    opening = sections(served(**models, last=lambda users: users > 100), tmp_path)["verdict"]
    assert "last hurt plan = free (100 users)" in opening


def test_a_group_that_is_hurt_as_a_whole_comes_before_its_fragments():
    for seed in range(10):
        old, new = Plans(2000).sample(np.random.default_rng(seed), None, (0.68, 0.35, 0.68, 0.68))
        assert evalrs.compare(study_of(old=old, new=new)).weak_slices().group[0] == "plan = s1"


def test_a_long_list_of_held_out_items_gives_its_length(tmp_path):
    train = pd.DataFrame({"user_id": 1, "item_id": [0]})
    data = evalrs.Dataset.read(train, test=pd.DataFrame({"user_id": 1, "item_id": range(1, 2479)}))
    assert "10 of 2,478" in sections([evaluate(Hits(lambda users: users > 0), data)], tmp_path)["users"]


def test_models_that_tie_under_both_splits_are_said_to(tmp_path):
    models = {"a": ItemKNN(), "b": ItemKNN(shrink=11)}
    study = evalrs.experiment(
        models, evalrs.Dataset.read(events()), ["last", "random"], seeds=1, verbose=False
    )
    for text in (" ".join(repr(study).split()), " ".join(sections(study, tmp_path).values())):
        assert "tied in both" in text and "order holds" not in text


def test_a_named_session_is_shown_step_by_step(browser, tmp_path):
    test = pd.read_csv(shared("sessions", "test.tsv"), sep="\t")
    session, item, time = test.columns[:3]
    named = test[session].value_counts().index[40]
    clicks = test[test[session] == named].sort_values(time, kind="stable")[item].astype(str).tolist()
    path = evaluate(Markov(), sessions(), split="next-item").report(
        tmp_path / "page.html", users=[str(named)]
    )
    with opened(browser, path) as page:
        shown = page.locator("ol.steps > li > bdi").all_inner_texts()
    assert len(clicks) > 6 and shown == clicks[:-1]


def test_baskets_are_called_baskets_and_products_have_the_names_of_a_named_column(tmp_path):
    files = {
        "items": shared("shop", "products.parquet"),
        "columns": {"user": "household_id", "title": "product_type"},
    }
    data = evalrs.Dataset.read(shared("shop", "transactions.parquet"), **files)
    page = sections([evaluate(Frequent(), data, split="next-basket", limit=300)], tmp_path)
    assert "of baskets" in page["verdict"] and not re.search(r"\bquer(y|ies)\b", " ".join(page.values()))
    assert any(
        name in page["users"] for name in pd.read_parquet(files["items"])["product_type"].dropna().head(500)
    )


def test_the_history_has_a_page_with_intervals_and_the_popular_baseline(browser, tmp_path):
    data = evalrs.Dataset.read(events())
    for cut in (240, 300, 360):
        evaluate(ItemKNN(), data, split=f"time:at={cut}").save(tmp_path / "weeks" / f"{cut}.json")
    assert run_cli("history", "weeks", "-o", "page.html").returncode == 0
    value = evalrs.Result.load(tmp_path / "weeks" / "300.json").intervals().loc["nDCG@10"]
    with opened(browser, tmp_path / "page.html") as page:
        text = page.locator("figure").first.inner_text()
    assert "ItemKNN" in text and "Most popular items" in text
    assert f"{value.value:.4f}" in text and f"{value.low:.4f} to {value.high:.4f}" in text


@pytest.fixture(scope="module")
def five_models(tmp_path_factory):
    models = {
        f"ItemKNN(neighbours={count}, similarity=cosine)": ItemKNN(neighbours=count) for count in (5, 20, 80)
    }
    data = evalrs.Dataset.read(shared("movielens", "ratings.csv"), items=shared("movielens", "movies.csv"))
    study = evalrs.experiment(
        {**models, "Popular": Popular(), "Random": Random()}, data, seeds=1, verbose=False
    )
    return study.report(tmp_path_factory.mktemp("five") / "report.html")


def test_on_a_phone_no_name_is_cut_short(browser, five_models):
    cut = """[...document.querySelectorAll("main *")].filter(part =>
      getComputedStyle(part).textOverflow === "ellipsis" && part.scrollWidth > part.clientWidth).length"""
    with opened(browser, five_models, 360) as page:
        assert page.evaluate(cut) == 0
        assert "neighbours=80" in page.inner_text("#pairs")


def printed_by_firefox(page):
    """Print through WebDriver. Firefox's own requests go to a closed port on this machine."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    proxy = {"proxyType": "manual", "httpProxy": "127.0.0.1:9", "sslProxy": "127.0.0.1:9"}
    options = {"args": ["-headless"], "prefs": {"network.proxy.allow_bypass": False, "network.trr.mode": 5}}
    capabilities = {"alwaysMatch": {"proxy": proxy, "moz:firefoxOptions": options}}
    command = [need_program("geckodriver"), "--port", str(port), "--binary", need_program("firefox")]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as driver, requests.Session() as client:
        client.trust_env = False

        def call(path, body):
            return client.post(f"http://127.0.0.1:{port}/session{path}", json=body, timeout=120).json()[
                "value"
            ]

        try:
            eventually(lambda: is_listening(port))
            session = call("", {"capabilities": capabilities})["sessionId"]
            try:
                call(f"/{session}/url", {"url": page.as_uri()})
                return base64.b64decode(call(f"/{session}/print", {"page": {"width": 21, "height": 29.7}}))
            finally:
                client.delete(f"http://127.0.0.1:{port}/session/{session}", timeout=60)
        finally:
            driver.terminate()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize("printer", ["chromium", "firefox"])
def test_five_models_print_on_a_few_pages(browser, five_models, tmp_path, printer):
    paper = tmp_path / "report.pdf"
    if printer == "firefox":
        paper.write_bytes(printed_by_firefox(five_models))
    else:
        with opened(browser, five_models, unfolded=False) as page:
            page.pdf(path=paper, format="A4")
    pages = subprocess.check_output([need_program("pdftotext"), paper, "-"], text=True).split("\f")[:-1]
    assert 2 <= len(pages) <= 8
    assert "Verdict" in pages[0] and "neighbours=80" in pages[0] and "Written by evalrs" in pages[-1]
    assert all(len(text.split()) > 5 for text in pages)
