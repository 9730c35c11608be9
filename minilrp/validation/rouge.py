"""ROUGE, from the rouge-score library."""

import functools
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from minilrp.text.sentences import is_sentence_end, tokenize_summary
from minilrp.text.tokenizer import tokenize

from .statistics import Table, mean

MEASURES = {"rouge1": "ROUGE-1", "rouge2": "ROUGE-2", "rougeLsum": "ROUGE-L"}


@functools.cache
def _scorer(on_ids: bool) -> Any:
    from rouge_score.rouge_scorer import RougeScorer

    if on_ids:
        return RougeScorer(["rougeL"], tokenizer=SimpleNamespace(tokenize=list))
    return RougeScorer(list(MEASURES), use_stemmer=True)


def token_rouge(original: np.ndarray, new: np.ndarray) -> float:
    """ROUGE-L F1 of two summaries' ids."""
    return float(_scorer(True).score(original.tolist(), new.tolist())["rougeL"].fmeasure)


def sentences(words: Sequence[str]) -> list[str]:
    ends = [n + 1 for n, word in enumerate(words) if is_sentence_end(word)]
    pieces = (words[start:stop] for start, stop in zip([0, *ends], [*ends, len(words)], strict=True))
    return [" ".join(piece) for piece in pieces if piece]


def score_summary(article: str, reference: str, summary: str) -> dict[str, dict[str, float]]:
    """F1 times 100, with stemming, for the summary and for the article's first three sentences."""
    target = "\n".join(sentences(tokenize_summary(reference)))
    candidates = {"model": sentences(tokenize(summary)), "lead-3": sentences(tokenize(article))[:3]}
    return {
        name: {
            MEASURES[kind]: 100 * score.fmeasure
            for kind, score in _scorer(False).score(target, "\n".join(lines)).items()
        }
        for name, lines in candidates.items()
    }


def rouge_table(scores: Sequence[dict[str, dict[str, float]]]) -> Table:
    rows = {
        name: {measure: mean([each[name][measure] for each in scores]) for measure in MEASURES.values()}
        for name in scores[0]
    }
    return Table(
        f"ROUGE F1 on {len(scores):,} articles", rows, (), "With stemming; ROUGE-L is summary-level. 95% intervals."
    )
