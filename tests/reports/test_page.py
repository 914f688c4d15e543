"""report.html, in a real browser."""

import shutil
from dataclasses import replace
from itertools import pairwise

import pytest
from playwright.sync_api import sync_playwright

from bisect_xla.reports import as_html

from ..support.results import FOUND, HOSTILE, filled_with

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


@pytest.fixture(scope="module")
def browser():
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=quiet)


@pytest.fixture
def show(browser, tmp_path):
    incidents = []

    def open_page(result, width=1000, **options):
        (tmp_path / "report.html").write_text(as_html(result))
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
        page.on("request", lambda request: request.is_navigation_request() or incidents.append(request.url))
        page.on("console", lambda message: incidents.append(message.text))
        page.on("dialog", lambda dialog: (incidents.append(dialog.message), dialog.dismiss()))
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield open_page
    assert incidents == []


def test_a_mark_leads_to_its_log_with_the_signature_highlighted(show):
    page = show(FOUND)
    marks = page.locator(".trial mark")
    assert not marks.first.is_visible()
    page.locator(".probe.fails").click()
    marks.first.wait_for(timeout=5000)
    assert marks.all_inner_texts() == ["SIGSEGV", "xla::Free"]


def test_the_chart_puts_the_probability_under_the_first_bad_pair(show):
    page = show(FOUND)
    passes, fails, bar, dot = (
        page.locator(name).bounding_box() for name in (".probe.passes", ".probe.fails", ".figure", ".named")
    )
    middles = [box["x"] + box["width"] / 2 for box in (fails, bar, dot)]
    assert passes["x"] + passes["width"] < fails["x"] and max(middles) - min(middles) < 2  # though 1 in 40,000 apart


def test_outcomes_differ_in_shape_and_in_words(show):
    page = show(filled_with("text"))
    shapes = {use.get_attribute("href") for use in page.locator(".probe use").all()}
    assert len({page.locator(shape).inner_html() for shape in shapes}) == 4
    assert "fails in another way" in page.locator(".legend").inner_text()


def test_it_follows_the_colour_scheme(show):
    def brightness(scheme, part):
        colour = show(FOUND, color_scheme=scheme).evaluate(f"getComputedStyle(document.body).{part}")
        return sum(map(int, colour[4:-1].split(","))) / 3

    assert brightness("light", "backgroundColor") > 200 > 60 > brightness("light", "color")
    assert brightness("dark", "color") > 200 > 60 > brightness("dark", "backgroundColor")


@pytest.mark.parametrize("result", [FOUND, filled_with("long" * 200, size=60)], ids=["found", "crowded"])
def test_it_fits_a_phone(show, result):
    page = show(result, width=360, is_mobile=True)
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    lefts = [probe.bounding_box()["x"] for probe in page.locator(".probe").all()]
    assert min(after - before for before, after in pairwise(lefts)) >= 18


def test_a_chart_that_is_wider_than_a_phone_opens_at_the_answer(show):
    crowded = filled_with("text", size=60)
    page = show(replace(crowded, suspects=crowded.suspects[40:41]), width=360, is_mobile=True)
    assert 0 < page.locator(".figure").bounding_box()["x"] < 360 and page.evaluate("scrollY") == 0


def test_hostile_text_adds_nothing_to_the_page(show):
    def elements(text):
        page = show(filled_with(text))
        assert page.locator(".subject").inner_text().startswith(text[:40])
        return page.evaluate(
            "[...document.querySelectorAll(':not(mark)')].map(e => [e.tagName, e.getAttributeNames(), e.protocol])"
        )

    assert elements(HOSTILE) == elements("javascript:alert(1)") == elements("harmless")
