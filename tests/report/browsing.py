"""What the browser tests share."""

import importlib.util
import os
import shutil

import numpy as np
import pytest
from report_results import explanation, validation

every_size = pytest.mark.parametrize("size", [(1280, 800), (1366, 650), (390, 720)], ids=str)

# Each token's opacity as the browser paints it: positive if orange, negative if blue. A chosen word's tint gives 0.
PAINT = """spans => spans.map(span => {
  const [red, , blue, alpha = 0] = getComputedStyle(span).backgroundColor.match(/[\\d.]+/g).map(Number);
  return Math.sign(red - blue) * alpha;
})"""
DEEPEST = 0.88

# Whether all of these can be seen: the browser finds each at its own middle.
SEEN = """nodes => nodes.length > 0 && nodes.every(node => {
  const { left, right, top, bottom } = node.getClientRects()[0];
  return node.contains(document.elementFromPoint((left + right) / 2, (top + bottom) / 2));
})"""


def required(module, *programs):
    """The path of a browser, which this module drives."""
    path = next(filter(None, map(shutil.which, programs)), None)
    if not (path and importlib.util.find_spec(module)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {programs[0]} on PATH, and {module}")
    return path


def far_apart():
    """A long article. Word n's evidence is word 20 n, and word 20 also has some at both ends."""
    relevance = np.zeros((40, 800))
    relevance[range(40), range(0, 800, 20)], relevance[20, [1, 799]] = 1, 0.5
    texts = (" ".join(f"word{n}" for n in range(size)) for size in (900, 40))
    return validation(
        explanation(*texts, 800, relevance=relevance, beside={"cues": relevance}, unsupported=np.arange(40) < 3)
    )


def seen(page, selector):
    return page.locator(selector).evaluate_all(SEEN)


def word(page, n):
    return page.locator("#summary .token").nth(n)


def paint(page, passage):
    return np.array(page.locator(f"#{passage} .token").evaluate_all(PAINT)) / DEEPEST


def text(page, selector):
    """By code point, since a lone surrogate does not survive the way out of the browser."""
    return "".join(map(chr, page.locator(selector).evaluate("n => [...n.textContent].map(c => c.codePointAt(0))")))


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def close_to(*values):
    return pytest.approx(values, abs=0.01)


# The maps of `storm`: of "River rose", and of "Roads shut".
RIVER_ROSE = close_to(0, 0, 0.5**0.5, 0, 0, 0, 1, 0.5**0.5, 0, 0, -(0.125**0.5), 0, 0, 0)
ROADS_SHUT = close_to(*[0] * 11, 0.5, 1, 0)
