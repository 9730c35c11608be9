"""Hand-made results, so that every number on show is known."""

import re
from dataclasses import replace

import numpy as np

from minilrp.attribution.explanation import Explanation
from minilrp.engine.ledger import Ledger
from minilrp.validation.result import ORDERS, Counterfactual, Rewritten, Score, Validation
from minilrp.validation.statistics import Estimate, Table

# The emoji takes two UTF-16 units, and stands before the tokens that the tests look at.
ARTICLE = "😀  Floods closed\tthe bridge.\r\n\r\nCrews   rescued nobody today"
HOSTILE = (
    "</script><script>alert(1)</script> <img/src=x/onerror=alert(1)> <!-- &amp; & \"' {{7*7}} {%x%} $x$ $\\frac$ "
    "\x1b[31mred\x1b]0;title\x07 \x9b2J \u202eevil \ud800 \x00 東京"
)
TABLE = Table(
    "Passing",
    {
        "lrp": {"truthful": Estimate(0.9, 0.8, 0.95), "fall": Estimate(2.5, 2.25, 2.75)},
        "random": {"truthful": Estimate(0.0, None, None), "fall": None},
    },
    ("truthful",),
    "95% intervals.",
)
HOSTILE_TABLE = Table(HOSTILE, {HOSTILE: {HOSTILE: Estimate(1, 0, 2)}}, (), HOSTILE)


def explanation(article=ARTICLE, text="Floods shut bridge", read=None, **fields):
    """Tokens are what stands between spaces. The maps are noise."""
    found, written = list(re.finditer(r"\S+", article)), list(re.finditer(r"\S+", text))
    rng, words, tokens = np.random.default_rng(0), len(written), len(found[:read])
    entries = {"source words": 0.7, "earlier summary words": 0.1, "mix bias": 0.125, "output bias": 0.075}
    made = Explanation(
        method="lrp",
        article=article,
        source=[match[0].lower() for match in found[:read]],
        source_spans=[match.span() for match in found[:read]],
        total_tokens=len(found),
        text=text,
        summary=[match[0].lower() for match in written],
        summary_spans=[match.span() for match in written],
        relevance=rng.normal(size=(words, tokens)).astype(np.float32),
        attention=rng.dirichlet(np.ones(tokens), words),
        ledger=Ledger(
            np.ones(words),
            {name: np.full(words, value) for name, value in entries.items()},
            {"copying": np.full(words, 0.6)},
        ),
        copied=np.linspace(1, 0, words),
    )
    return replace(made, **fields)


def floods(**fields):
    """Seven of the article's nine tokens are read."""
    relevance = np.zeros((3, 7))
    relevance[0, [1, 5]], relevance[1, [1, 2, 6]], relevance[2, 4] = (2, -0.5), (-0.2, 0.8, 0.05), 3
    return explanation(read=7, **{"relevance": relevance, "beside": {"occlusion": relevance[::-1]}} | fields)


def validation(e, p_value=0.025, fall=2.0, note="Without it the model writes another word.", **fields):
    words = len(e.summary)
    most, least = np.array([0.5, fall, 4]), np.array([0, -0.125, 0.25])
    by_word, verdict = (np.ones(words), np.full(words, 0.05)), "truthful" if p_value <= 0.05 else "not shown"
    score = Score(np.ones(len(e.source)), most, least, fall, -0.125, 1.5, p_value, *by_word, verdict)
    made = Validation(
        explanation=e,
        words=list(range(words)),
        average="absolute",
        deletion="unknown",
        shares=np.array([0.01, 0.07, 0.5]),
        tested_share=0.07,
        scores={e.method: score, "overlap": replace(score, p_value=0.5, verdict="not shown")},
        random=np.array([0.1, 0.5, 2]),
        random_falls=np.linspace(0, 1, 39),
        rewritten={order: [Rewritten(f"{order} {n} <unk> {e.text}", 0.5, 0.1) for n in range(3)] for order in ORDERS},
        counterfactuals=[Counterfactual(words - 1, [0, len(e.source) - 1], "road", note)],
    )
    return replace(made, **fields)


def hostile():
    return validation(explanation(HOSTILE, HOSTILE, id=HOSTILE, against={1: HOSTILE}), note=HOSTILE)


def bare():
    """One token, one word, an empty map, and nothing that is optional."""
    e = explanation("x", "y", method="attention", relevance=np.zeros((1, 1)), ledger=None, copied=None)
    return validation(e, p_value=1.0, fall=0.0, rewritten={}, counterfactuals=[])
