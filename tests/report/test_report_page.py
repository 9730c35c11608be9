"""The page, driven in Chromium. Every test also checks that it logs no error and asks the network for nothing."""

import importlib.util
import os
import shutil

import numpy as np
import pytest
from report_results import (
    ARTICLE,
    HOSTILE,
    HOSTILE_TABLE,
    TABLE,
    bare,
    explanation,
    floods,
    hostile,
    validation,
)

from minilrp.errors import InputError
from minilrp.report.page import notebook_view, write_page
from minilrp.report.wording import pieces

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
OFFLINE = ["--disable-background-networking", "--disable-component-update"]

# Each token's opacity as the browser paints it: positive if orange, negative if blue.
PAINT = """spans => spans.map(span => {
  const [red, , blue, alpha = 1] = getComputedStyle(span).backgroundColor.match(/[\\d.]+/g).map(Number);
  return Math.sign(red - blue) * alpha;
})"""
DEEPEST = 0.88


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (chromium and importlib.util.find_spec("playwright")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on PATH, and Playwright")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET + OFFLINE)


@pytest.fixture
def tab(browser):
    page, faults = browser.new_page(), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.endswith("/page.html") or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def show(tab, tmp_path):
    def opened(*results, tables=()):
        write_page(tmp_path / "page.html", iter(results), tables)
        tab.goto((tmp_path / "page.html").as_uri())
        tab.wait_for_selector("#summary .token, #texts a")
        return tab

    return opened


def word(page, n):
    return page.locator("#summary .token").nth(n)


def paint(page, passage):
    return np.array(page.locator(f"#{passage} .token").evaluate_all(PAINT)) / DEEPEST


def text(page, selector):
    """By code point, since a lone surrogate does not survive the way out of the browser."""
    return "".join(map(chr, page.locator(selector).evaluate("n => [...n.textContent].map(c => c.codePointAt(0))")))


def close_to(*values):
    return pytest.approx(values, abs=0.01)


FLOODS, SHUT, BRIDGE = close_to(0, 1, 0, 0, 0, -0.5, 0), close_to(0, -0.5, 1, 0, 0, 0, 0.25), close_to(*np.eye(7)[4])


def test_choosing_a_word_paints_its_map(show):
    page = show(floods())
    word(page, 1).click()
    assert paint(page, "article") == SHUT
    word(page, 2).hover()
    assert paint(page, "article") == BRIDGE
    page.hover("h1#title")
    assert paint(page, "article") == SHUT
    assert page.locator(".evidence .amount").all_text_contents() == ["closed+0.8000", "rescued+0.0500", "Floods−0.2000"]
    assert "50% copied" in text(page, "#inspector")
    assert page.locator(".ledger .amount").all_text_contents() == [
        "source words+0.700",
        "earlier words+0.100",
        "biases+0.200",
        "copying+0.600",
    ]


def test_the_keyboard_reaches_words_and_tokens(show):
    page = show(floods())
    page.focus("#skip")
    for key, expected in (("Tab", FLOODS), ("Tab", SHUT), ("ArrowRight", BRIDGE), ("Home", FLOODS)):
        page.keyboard.press(key)
        assert paint(page, "article") == expected
    assert text(page, "#spoken") == "“Floods” has evidence for “Floods”; against “Crews”."
    page.focus("#article")
    page.keyboard.press("ArrowRight")
    assert text(page, "#influence") == "“closed” in the article speaks for “shut”."


def test_pointing_at_a_token_shows_what_it_influenced(show):
    page = show(floods())
    page.locator("#article .token").nth(1).hover()
    assert paint(page, "summary") == close_to(1, -0.5, 0)
    page.hover("h1#title")
    assert paint(page, "summary") == close_to(0, 0, 0)


def test_other_maps_stand_beside_the_first(show):
    e = floods()
    page = show(e)
    word(page, 0).click()
    page.get_by_role("button", name="occlusion").click()
    assert paint(page, "article") == FLOODS
    assert paint(page, "second-article") == BRIDGE
    page.get_by_role("button", name="attention").click()
    assert paint(page, "second-article") == close_to(*np.sqrt(e.attention[0] / e.attention[0].max()))


def test_the_article_stands_as_typed_and_says_how_much_was_read(show):
    page = show(floods())
    assert text(page, "#article") == ARTICLE
    assert page.locator("#article .token").all_text_contents() == ARTICLE.split()[:7]
    assert text(page, ".unread") == " nobody today"
    assert "7 of 9 words; --max-source" in text(page, "#read")


def test_spans_and_contrasts_are_named(show):
    page = show(floods(against={2: "road"}).span(0, 2))
    assert page.locator("#summary .token").all_text_contents() == ["Floods shut", "bridge"]
    assert text(page, ".inspector .word") == "bridge (not road)"


def test_the_overview_keeps_a_lone_peak_of_a_long_article_and_leads_to_its_word(show):
    relevance = np.zeros((2, 20_000))
    relevance[0, 0], relevance[1, 12_345] = 1, -1
    page = show(explanation("word " * 20_000, "first second", relevance=relevance))
    alphas = "c => [...c.getContext('2d').getImageData(0, 1, c.width, 1).data].filter((_, n) => n % 4 == 3)"
    row = np.array(page.locator("#matrix").evaluate(alphas))
    assert (row.sum(), row.argmax() / len(row)) == (255, pytest.approx(12_345 / 20_000, abs=0.01))
    page.click("#matrix", position={"x": 5, "y": 20})
    box, peak = page.locator("#articles").bounding_box(), page.locator("#article .against").bounding_box()
    assert box["y"] < peak["y"] < box["y"] + box["height"]


def test_a_validation_shows_its_verdict_curves_summaries_and_counterfactuals(show):
    page = show(validation(floods(), p_value=0.25))
    assert text(page, "#verdict-word") == "not shown"
    assert "does not mean that they are false" in text(page, "#verdict")
    assert "9 of 39 random deletions" in text(page, "#verdict")
    heights = page.locator("#curves .most circle").evaluate_all("dots => dots.map(dot => dot.cy.baseVal.value)")
    assert (heights[0] - heights[1]) / (heights[1] - heights[2]) == pytest.approx(1.5 / 2, abs=1e-3)
    assert "most 1 <unk>" in text(page, "#rewritten")
    page.get_by_role("button", name="50%").click()
    assert "fall 4.00" in text(page, "#rewritten")
    assert "most 2 <unk>" in text(page, "#rewritten")
    page.click("#counterfactuals button")
    assert page.locator("#article .deleted").all_text_contents() == ["😀", "rescued"]
    assert paint(page, "article") == BRIDGE


def test_what_a_result_lacks_is_left_out(show):
    page = show(bare())
    assert paint(page, "article") == close_to(0)
    assert page.locator("#counterfactuals:visible, #copy-key:visible, .ledger, #beside button").count() == 0


def test_a_corpus_lists_the_doubtful_first_and_opens_each_text(show):
    p_values = {7: 0.2, 30: 0.9}
    page = show(*(validation(floods(id=f"t{n}"), p_values.get(n, 0.025), 50.0 - n) for n in range(45)), tables=[TABLE])
    names = page.locator("#texts a").all_text_contents
    assert (names()[:4], len(names())) == (["t30", "t7", "t44", "t43"], 20)
    assert "90.0% [80.0%, 95.0%]" in text(page, "#tables")
    page.click("#texts a >> nth=0")
    page.wait_for_selector("h1:text-is('t30')")
    page.click("#next")
    page.wait_for_selector("h1:text-is('t7')")
    assert "p = 0.200" in text(page, "#verdict")
    page.get_by_role("link", name="All texts").click()
    page.get_by_role("button", name="Text").click()
    page.click("#later")
    assert names()[:2] == ["t20", "t21"]
    page.fill("#filter", "not shown")
    assert names() == ["t7", "t30"]


def test_hostile_text_stays_text(show):
    page = show(hostile(), floods(), tables=[HOSTILE_TABLE])
    assert text(page, "#texts a >> nth=0") == HOSTILE
    assert text(page, "#tables h2").startswith(HOSTILE.split("\x1b")[0])
    page.click("#texts a >> nth=0")
    page.wait_for_selector("#summary .token")
    for selector in ("#title", "#article", "#summary", "#counterfactuals button"):
        assert text(page, selector) == HOSTILE
    assert text(page, "#rewritten .passage >> nth=0").endswith(HOSTILE)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 4)


@pytest.mark.parametrize("results", [[hostile()], [hostile(), floods()]], ids=["one", "corpus"])
def test_nothing_sticks_out_of_a_phone(show, tab, results):
    tab.set_viewport_size({"width": 360, "height": 740})
    tab.emulate_media(color_scheme="dark")
    assert show(*results, tables=[TABLE]).evaluate("document.documentElement.scrollWidth") <= 360


def test_several_views_stand_in_one_notebook(tab):
    tab.set_content(notebook_view(floods()) + notebook_view(floods()) + notebook_view(hostile()))
    first, second, third = (tab.frame_locator(f"iframe >> nth={n}") for n in range(3))
    word(first, 0).click()
    word(second, 2).focus()
    assert (paint(first, "article"), paint(second, "article")) == (FLOODS, BRIDGE)
    assert text(third, "#article") == HOSTILE


def test_a_full_size_page_is_under_500_kb(tmp_path):
    noise = np.random.default_rng(1).normal(size=(2, 200, 400))  # packs worse than any real map
    e = explanation(*(" ".join(f"word{n}" for n in range(size)) for size in (400, 200)))
    e.beside.update(occlusion=noise[0], gradient=noise[1])
    write_page(tmp_path / "page.html", [validation(e)])
    assert (tmp_path / "page.html").stat().st_size < 500_000


def test_no_results_leave_the_old_page(tmp_path):
    (tmp_path / "page.html").write_text("old")
    with pytest.raises(InputError, match="no result"):
        write_page(tmp_path / "page.html", [])
    assert (tmp_path / "page.html").read_text() == "old"


def test_tokens_that_share_a_character_show_it_once():
    assert pieces("a ½ b", [(2, 3), (2, 3), (4, 5)]) == ["a ", "½", "", "", " ", "b", ""]
