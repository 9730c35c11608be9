"""The list of a corpus's texts, driven in Chromium."""

from browsing import every_size, seen, text, texts
from report_results import TABLE, explanation, floods, prediction, validation


def corpus():
    """The leads fall from t0 to t44, and t7 and t30 fail against chance."""
    return [validation(floods(id=f"t{n}"), 0.2 if n in (7, 30) else 0.025, lead=4 - n / 10) for n in range(45)]


def names(page):
    return texts(page, "#texts a")


def test_the_list_says_how_it_is_ordered_and_keeps_that_over_a_reload(show):
    page = show(*corpus(), tables=[TABLE])
    assert names(page) == [f"t{n}" for n in range(44, 24, -1)]
    assert text(page, "#order") == "Sorted by “Lead”, the smallest first."
    assert "explained by lrp" in text(page, "#corpus")
    assert "90.0% [80.0%, 95.0%]" in text(page, "#tables")
    assert texts(page, "#verdicts button") == ["all: 45", "not shown: 2", "obvious: 7", "informative: 36"]
    page.click("#later")
    assert names(page)[:2] == ["t24", "t23"]
    page.click("#verdicts [value='not shown']")
    assert names(page) == ["t30", "t7"]
    page.click("#verdicts [value=informative]")
    page.get_by_role("button", name="Lead").click()
    page.fill("#filter", "t3")
    page.wait_for_url("**find=t3")
    page.reload()
    page.wait_for_selector("#texts a")
    assert (names(page), page.input_value("#filter")) == (["t3", *(f"t{n}" for n in range(31, 38))], "t3")
    assert text(page, "#order") == "Sorted by “Lead”, the largest first."


def test_the_filter_finds_words_anywhere_in_a_summary_or_an_article(show):
    page = show(
        explanation("We start", "word " * 100 + "in (Japan).", id="late"),
        explanation("Japanese art 東京都に行く C++", "Other", read=1, id="unread"),
    )
    for sought, found in {
        "JAPAN": ["late", "unread"],
        "japan we": ["late"],
        "art": ["unread"],
        "京都": ["unread"],
        "c++": ["unread"],
        "japan china": [],
    }.items():
        page.fill("#filter", sought)
        assert names(page) == found


@every_size
def test_a_row_opens_its_text_and_the_way_back_finds_the_list_as_it_was(show, size):
    page = show(*corpus(), tables=[TABLE], size=size)
    assert seen(page, "#texts th button, #texts tbody tr:first-child a")
    assert page.evaluate(
        "[...document.querySelectorAll('td')].every(n => n.getBoundingClientRect().right <= innerWidth)"
    )
    page.click("#later")
    row = page.locator("#texts tbody tr").nth(17)
    row.evaluate("row => row.scrollIntoView({block: 'center'})")
    scrolled = page.evaluate("scrollY")
    row.click()
    page.wait_for_selector("h1:text-is('t7')")
    assert text(page, "#place") == "38 of 45"
    assert "p = 0.200" in text(page, "#reasons")
    page.go_back()
    page.wait_for_selector("#texts a:focus")
    assert (text(page, "a:focus"), page.evaluate("scrollY")) == ("t7", scrolled)
    assert scrolled > 0
    page.keyboard.press("Enter")
    page.click("#next")
    page.wait_for_selector("h1:text-is('t6')")
    page.click("#all")
    page.wait_for_selector("#texts a:focus")
    assert (text(page, "a:focus"), text(page, "#range")) == ("t6", "21 to 40 of 45")


def test_a_text_that_is_not_there_is_reported(show):
    assert text(show(floods(), floods(), address="#3"), "#notice") == "There is no text 3. This page has 2."


def test_each_kind_of_result_keeps_its_own_words(show):
    page = show(floods(), prediction(), address="#2&words=0:1")
    assert texts(page, ".explorer h2") == ["answer", "input"]
    page.click("#previous")
    page.wait_for_selector("h1:text-is('Text 1')")
    assert texts(page, ".explorer h2") == ["summary", "article"]
