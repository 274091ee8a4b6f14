"""The page of 1, 2 and 12 models on three real data sets: on a phone, in the dark and on paper."""

import functools
import re

import pytest

import evalrs
from evalrs.models import ItemKNN, Markov, Popular, Random, SequentialRules
from evalrs.reports.page import write_report
from tests.support import shared
from tests.support.reports import opened
from tests.support.runs import golden_data

pytestmark = pytest.mark.slow

# Of each piece of text against the first painted ground behind it, by WCAG's formula.
LEAST_CONTRAST = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true}), known = {};
  const light = colour => known[colour] ??= (() => {
    pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(it => ((it / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  })();
  const ground = part => {
    const colour = getComputedStyle(part).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? ground(part.parentElement) : colour;
  };
  const texts = [...document.querySelectorAll("main *")]
    .filter(part => [...part.childNodes].some(it => it.nodeType === 3 && it.data.trim()));
  const ratios = texts.map(part => light(getComputedStyle(part).color) / light(ground(part)));
  return [light(ground(document.body)), Math.min(...ratios.map(it => Math.max(it, 1 / it)))];
}"""


@functools.cache
def study_on(name):
    models = {"popular": Popular(k=10), "knn": ItemKNN(k=10), "random": Random(k=10)}
    models |= {f"knn of {n}": ItemKNN(k=10, neighbours=n) for n in (1, 2, 3, 5, 10, 20, 50)}
    models |= {"markov": Markov(k=10), "rules": SequentialRules(k=10)}
    if name == "challenge":
        data, options = golden_data(), {"split": evalrs.splits.Bootstrap(folds=1)}
    elif name == "movielens":
        data, options = evalrs.Dataset.read(shared(name, "ratings.csv"), items=shared(name, "movies.csv")), {}
    else:
        data = evalrs.Dataset.read(shared(name, "train.tsv"), test=shared(name, "test.tsv"))
        options = {"split": "next-item", "limit": 400}
    return evalrs.experiment(models, data, seeds=1, verbose=False, **options)


@pytest.fixture(
    scope="module",
    params=[(name, models) for name in ("challenge", "movielens", "sessions") for models in (1, 2, 12)],
    ids=lambda it: f"{it[0]}-{it[1]}",
)
def written(request, tmp_path_factory):
    name, models = request.param
    study = study_on(name)
    path = tmp_path_factory.mktemp(f"{name}-{models}-") / "report.html"
    return name, models, write_report(study if models == 12 else study.results[:models], path)


def test_it_answers_in_the_words_of_its_data(browser, written):
    name, models, path = written
    results = study_on(name).results[:models]
    headline = results[0].suite.headline
    with opened(browser, path) as page:
        opening, whole = page.inner_text("#verdict"), page.inner_text("main")
        ranked = page.locator("#ranking tbody th bdi").all_inner_texts()
        assert page.locator("#pairs .pairs").first.locator("td.better, td.worse, td.unclear").count() == (
            132 if models == 12 else 0
        )
    best = sorted(results, key=lambda it: -it[headline])
    assert ranked == [*(it.model for it in best), "Most popular items", "Random items"]
    assert f"{best[0][headline]:.4f} (" in opening and headline in opening
    assert all(words in opening for words in ("The task is", "The data is", "The split", "For scale"))
    assert set(re.findall(r"within (\d+) recommendations", whole)) == {"10"}
    assert not re.search(r"[▲▼]|\bnan\b", whole)
    if name != "challenge":  # a film's title may hold any word, but not in lower case
        assert not re.search(r"\b(track|artist|listener|song|plays|MRED_)", whole)
    if name == "sessions":
        assert not re.search(r"\busers?\b", opening)


def test_a_phone_shows_it_without_scrolling_sideways(browser, written):
    with opened(browser, written[2], 360) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.locator(".headline").bounding_box()["y"] < 300


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_can_be_read(browser, written, scheme):
    with opened(browser, written[2]) as page:
        page.emulate_media(color_scheme=scheme)
        ground, contrast = page.evaluate(LEAST_CONTRAST)
    assert (ground < 0.1) == (scheme == "dark") and contrast >= 4.5


def test_paper_gets_what_is_unfolded_in_black_on_white(browser, written):
    with opened(browser, written[2], 700) as page:
        page.emulate_media(media="print", color_scheme="dark")
        hidden = "[...document.querySelectorAll('details td')].filter(it => !it.checkVisibility()).length"
        assert page.evaluate(hidden) == 0
        assert page.evaluate(LEAST_CONTRAST)[0] > 1
        assert page.evaluate("document.documentElement.scrollWidth") == 700
