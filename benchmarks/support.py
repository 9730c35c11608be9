"""`python -m benchmarks.support ENTITIES SENTENCES`: does support find the spans that people labelled unsupported?

Each file has a JSON object a line, with `article`, `summary` and `spans` of `start`, `stop` and `supported`. The even
lines, counting from 0, are for choosing, and the odd ones for reporting. A span scores the mean of its words.
"""

import argparse
import gzip
import json
import logging
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

import minilrp
from minilrp.attribution.method import Case
from minilrp.attribution.support import MARKED_BELOW, WEIGHTS, matches, signs
from minilrp.text.tokenizer import tokenize
from minilrp.validation.statistics import Estimate, share


class Labelled(NamedTuple):
    text: int
    supported: bool
    signs: np.ndarray  # [words, signs]
    others: dict[str, float]  # the scores to compare with


def labelled_spans(model: minilrp.Model, path: str, half: int) -> list[Labelled]:
    with gzip.open(path) as file:
        records, spans = list(map(json.loads, islice(file, half, None, 2))), []
    for n, record in enumerate(tqdm(records, disable=None)):
        (source,) = model.read(record["article"])
        summary = model.target(record["summary"], source)
        scores = summary.by_word(model.log_probabilities([source.ids], [summary.ids])[0])
        log_p = np.where(model.unwritable(summary), -np.inf, scores)
        found = signs(Case(model, source, summary), log_p, matches(source.text, summary.text, summary.spans))
        (starts, stops), article = np.transpose(summary.spans), tokenize(record["article"])
        known = {*article, *pairwise(article)}
        for span in record["spans"]:
            inside = (starts < span["stop"]) & (stops > span["start"])
            words = tokenize(record["summary"][span["start"] : span["stop"]])
            others = {
                "mean log p": scores[inside].mean(),
                "words found, with no model": np.mean([word in known for word in words]),
                "word pairs found, with no model": np.mean([part in known for part in list(pairwise(words)) or words]),
            }
            spans.append(Labelled(n, span["supported"], np.transpose([found[k] for k in WEIGHTS])[inside], others))
    return spans


def area(scores: np.ndarray, spans: list[Labelled]) -> Estimate:
    """Under the ROC curve, with a bootstrap interval over the texts."""
    supported, texts = np.array([span.supported for span in spans]), np.array([span.text for span in spans])
    wins = (1 + np.sign(scores[supported][:, None] - scores[~supported])) / 2
    draws = np.random.default_rng(0).multinomial(count := texts.max() + 1, np.ones(count) / count, 1000)[:, texts]
    ours, theirs = draws[:, supported], draws[:, ~supported]
    resampled = (ours @ wins * theirs).sum(1) / (ours.sum(1) * theirs.sum(1))
    return Estimate(wins.mean(), *np.percentile(resampled, [2.5, 97.5]))


def report(spans: list[Labelled]) -> dict[str, Estimate]:
    support = [span.signs @ list(WEIGHTS.values()) for span in spans]
    marked = np.array([words.min() < MARKED_BELOW for words in support])
    unsupported = ~np.array([span.supported for span in spans])
    return (
        {"support": area(np.array([words.mean() for words in support]), spans)}
        | {name: area(np.array([span.others[name] for span in spans]), spans) for name in spans[0].others}
        | {"precision of the marks": share(unsupported[marked]), "recall of the marks": share(marked[unsupported])}
    )


def fit(entities: list[Labelled], sentences: list[Labelled]) -> tuple[np.ndarray, float]:
    """Weights by a logistic loss on pairs of a supported and an unsupported span; the mark by F1 on the entities."""
    gaps = []
    for spans in (entities, sentences):
        means, good = np.array([span.signs.mean(0) for span in spans]), np.array([span.supported for span in spans])
        gaps.append((means[good][:, None] - means[~good]).reshape(-1, len(WEIGHTS)))
    weights = np.ones(len(WEIGHTS))
    for _ in range(3000):  # Means over whole sentences differ less, so each kind's gaps are scaled to their spread.
        scaled = [gap * (gaps[0] @ weights).std() / (gap @ weights).std() for gap in gaps]
        weights += sum((1 / (1 + np.exp(gap @ weights))) @ gap / len(gap) for gap in scaled)
    lowest = np.array([(span.signs @ weights).min() for span in entities])
    unsupported = ~np.array([span.supported for span in entities])
    marked = lowest < lowest[:, None]
    return weights, lowest[((marked & unsupported).sum(1) / (marked.sum(1) + unsupported.sum())).argmax()]


def main() -> None:
    logging.getLogger("minilrp.unread").disabled = True
    parser = argparse.ArgumentParser(prog="python -m benchmarks.support", description=__doc__)
    parser.add_argument("entities")
    parser.add_argument("sentences")
    parser.add_argument("--model", help="default: the bundled one")
    parser.add_argument("--fit", action="store_true", help="choose the weights and the mark on the even lines")
    options = parser.parse_args()
    model = minilrp.load(options.model)
    kinds = {
        kind: labelled_spans(model, vars(options)[kind], int(not options.fit)) for kind in ("entities", "sentences")
    }
    if options.fit:
        weights, mark = fit(*kinds.values())
        print(dict(zip(WEIGHTS, weights.round(1).tolist(), strict=True)), f"marked below {mark:.1f}")
        return
    columns = {f"{len(spans)} {kind}": report(spans) for kind, spans in kinds.items()}
    for name in next(iter(columns.values())):
        print(f"{name:32}", *("{:.3f} [{:.3f}, {:.3f}]".format(*cells[name]) for cells in columns.values()), sep="  ")
    print(*columns, sep=", ")


if __name__ == "__main__":
    main()
