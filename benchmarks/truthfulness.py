"""`python -m benchmarks.truthfulness DATA`: which method's maps are truest, word by word.

The measure is the fall in a word's log-probability when the 7% of tokens that its map ranks highest become <unk>.
"""

import argparse
import logging
import sys
from dataclasses import replace
from itertools import islice

import numpy as np

import minilrp
from minilrp import AlphaBeta, Epsilon, Gamma, Layer, Proportional, Rule, Uniform
from minilrp.attribution.methods import METHODS
from minilrp.attribution.propagation import Propagation
from minilrp.report.terminal import table_view
from minilrp.validation.corpus import overview
from minilrp.validation.deletion import Deleter, ranked
from minilrp.validation.statistics import Table, mean

LRP = METHODS["lrp"]
VARIANTS = [
    replace(LRP, name="not centred", centred=False),
    replace(LRP, name="no switch", through_switch=False),
    *(
        replace(LRP, name=name, rules=replace(LRP.rules, **change))
        for name, change in {
            "copies by attention alone": {"even": 0},
            "temperature 1": {"temperature": 1},
            "temperature 6": {"temperature": 6},
            "gamma 0.05": {"sums": Gamma(0.05)},
            "alpha 1, beta 0": {"sums": AlphaBeta(1)},
        }.items()
    ),
    Propagation(Rule(Epsilon(), Uniform()), name="epsilon, uniform"),
    Propagation(Rule(Epsilon(), Proportional()), name="epsilon, proportional"),
    Propagation({Layer: Rule(), "attention": Rule(products=Uniform())}, name="epsilon, through softmax"),
    "epsilon",
    "overlap",
]
_TOKENS_A_ROUND = 4


def greedy_fall(deleter: Deleter, word: int) -> float:
    """A rough ceiling: tries every token, deletes the four that hurt most, and repeats."""
    positions = np.arange(len(deleter.source))
    deleted, budget = positions[:0], len(deleter.first(positions))
    while len(deleted) < budget:
        left = np.setdiff1d(positions, deleted)
        falls = deleter.word_falls([np.append(deleted, position) for position in left], [word] * len(left))
        deleted = np.append(deleted, left[ranked(falls)[:_TOKENS_A_ROUND]])[:budget]
    return deleter.word_falls([deleted], [word])[0]


def ceiling(model: minilrp.Summarizer, articles: list[str], words: int) -> Table:
    """One random word of each article."""
    rng, found = np.random.default_rng(0), []
    for e in minilrp.explain(model, articles):
        reading, ids = model.reading_of(e.article, e.source, e.summary)
        deleter, word = Deleter(model, reading.ids, ids), int(rng.integers(min(words, len(ids))))
        found.append((deleter.own_falls(e.relevance, [word])[0], greedy_fall(deleter, word)))
    ours, greedy = np.array(found).T
    return Table(
        "Against a greedy search", {"fall": {"lrp": mean(ours), "search": mean(greedy), "ratio": mean(ours, greedy)}}
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.truthfulness", description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--model", help="default: the bundled one")
    parser.add_argument("--limit", type=int, default=200, help="articles")
    parser.add_argument("--every", type=int, default=1, help="take every Nth article")
    parser.add_argument("--words", type=int, default=25, help="the first words of each summary")
    parser.add_argument("--against", choices=("baselines", "variants", "search"), default="baselines")
    options = parser.parse_args()
    logging.getLogger("minilrp.unread").disabled = True
    model, examples = minilrp.load(options.model), minilrp.read(options.data)
    articles = [example.article for example in islice(examples, 0, options.limit * options.every, options.every)]
    if options.against == "search":
        tables = [ceiling(model, articles, options.words)]
    else:
        # Later words do not change earlier maps, so the summaries are cut to spare the slow baselines.
        summaries = [" ".join(e.summary[: options.words]) for e in minilrp.explain(model, articles, method="attention")]
        beside = VARIANTS if options.against == "variants" else list(METHODS)
        results = minilrp.validate(model, articles, summary=summaries, beside=beside, shares=[], rewrite=False)
        print(f"{np.concatenate([v.copied for v in results]).mean():.1%} of the words count as copied.")
        tables = overview(result.figures() for result in results)
    for table in tables:
        print(table_view(table, sys.stdout), end="\n\n")


if __name__ == "__main__":
    main()
