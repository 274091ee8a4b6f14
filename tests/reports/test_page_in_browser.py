import pytest

from evalrs.reports.chapters import MAX_FEATURED
from evalrs.reports.page import write_report
from tests.support.reports import MARKUP, opened, result_of

pytestmark = pytest.mark.slow

LONG = MARKUP + "W" * 90
VISIBLE = MARKUP[:-2]


@pytest.fixture(scope="module")
def marked_up(tmp_path_factory):
    records = [result_of("even", LONG), result_of("unfair", LONG)]
    return write_report(records, tmp_path_factory.mktemp("report") / "report.html", users=True)


def test_markup_in_names_stays_text(browser, marked_up):
    with opened(browser, marked_up) as page:
        assert page.locator("img, script").count() == 0
        assert page.title().startswith(f"even{VISIBLE}")
        for section, word in {
            "users": "Heard",
            "slices": "free",
            "tests": "key",
            "verdict": "purpose",
        }.items():
            assert word + VISIBLE in page.inner_text(f"#{section}")
        assert not {"\u202e", "\x1b"} & set(page.text_content("body"))


@pytest.mark.parametrize("width", [320, 700])
def test_a_phone_needs_no_sideways_scrolling_and_no_zoom(browser, marked_up, width):
    with opened(browser, marked_up, width) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == width
        sizes = "parts => parts.map(part => parseFloat(getComputedStyle(part).fontSize))"
        assert min(page.eval_on_selector_all("main *", sizes)) >= 12
        assert min(page.eval_on_selector_all(".lane", "parts => parts.map(part => part.offsetWidth)")) >= 60


def test_points_and_bars_stand_where_their_numbers_say(browser, tmp_path):
    result = result_of("unfair")
    row = result.intervals().loc["HIT_RATE"]
    with opened(browser, result.report(tmp_path / "r.html")) as page:
        track = page.locator("#tests .lane").first
        whole, bar, mark = (
            part.bounding_box() for part in (track, track.locator(".bar"), track.locator(".mark"))
        )
        places = [bar["x"], mark["x"] + mark["width"] / 2, bar["x"] + bar["width"]]
        drawn = [(place - whole["x"]) / whole["width"] * row["high"] for place in places]
        assert drawn == pytest.approx([row["low"], 0.375, row["high"]], abs=0.003)

        chart = page.locator(".chart").first
        whole, mark = chart.bounding_box(), chart.locator(".mark").last.bounding_box()
        top = float(chart.locator(".rule").last.text_content().strip("%"))
        height = 1 - (mark["y"] + mark["height"] / 2 - whole["y"]) / whole["height"]
        assert height * top == pytest.approx(37.5, abs=0.3)


def test_each_point_of_each_curve_stands_at_its_k(browser, tmp_path):
    with opened(browser, write_report([result_of("even"), result_of("unfair")], tmp_path / "r.html")) as page:
        middles = "parts => parts.map(it => it.getBoundingClientRect()).map(it => it.x + it.width / 2)"
        steps = page.eval_on_selector_all("#curve .step", middles)
        assert page.locator("#curve .step").all_inner_texts() == ["1", "2"]
        assert page.eval_on_selector_all("#curve .chart .mark", middles) == pytest.approx(steps * 2, abs=0.6)


def test_results_differ_in_shape_and_dash_as_well_as_colour(browser, tmp_path):
    path = write_report([result_of("even")] * MAX_FEATURED, tmp_path / "r.html")
    with opened(browser, path) as page:
        for selector, style in (
            ("#curve .legend .mark", "clipPath"),
            ("#curve .legend .mark", "backgroundColor"),
            ("polyline", "strokeDasharray"),
        ):
            found = page.eval_on_selector_all(
                selector, f"parts => parts.map(part => getComputedStyle(part).{style})"
            )
            assert len(set(found)) == MAX_FEATURED


def test_the_notebook_display_leaves_its_host_alone(browser, tmp_path):
    path = tmp_path / "notebook.html"
    path.write_text(
        f"<!doctype html><meta charset=utf-8>{result_of('unfair', LONG)._repr_html_()}", encoding="utf-8"
    )
    with opened(browser, path) as page:
        assert page.locator("img, script").count() == 0
        assert f"unfair{VISIBLE}" in page.inner_text(".headline")
        assert "0.375" in page.inner_text(".bars")
        selectors = page.evaluate(
            "[...document.styleSheets[0].cssRules]"
            ".flatMap(rule => rule.selectorText ? [rule] : [...rule.cssRules]).map(rule => rule.selectorText)"
        )
        assert len(selectors) > 50 and all(selector.startswith(".evalrs") for selector in selectors)
