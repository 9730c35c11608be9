"""Many texts' validations summed up, with the methods side by side."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .statistics import Table, mean, share

_KINDS = ("all words", "copied", "generated")


def overview(figures: Iterable[dict[str, Any]]) -> list[Table]:
    """From each text's `Validation.figures()`, of which only a few numbers are kept."""
    texts: dict[str, list[tuple]] = {}
    word_sums: dict[str, list[list[float]]] = {}
    word_counts = []
    for text in figures:
        copied = np.array(text["copied"])
        kinds = [np.ones_like(copied), copied, ~copied]
        word_counts.append([kind.sum() for kind in kinds])
        for method, score in text["scores"].items():
            texts.setdefault(method, []).append((score["truthful"], score["fall"], score["least_fall"], score["area"]))
            word_sums.setdefault(method, []).append([np.dot(score["word_falls"], kind) for kind in kinds])
    if not texts:
        return []

    whole = {}
    for method, rows in texts.items():
        truthful, fall, least, area = np.array(rows).T
        whole[method] = {
            "truthful": share(truthful),
            "most > least": share(fall > least),
            "fall": mean(fall),
            "area": mean(area),
        }
    counts, sums, own = (
        np.array(word_counts).T,
        {method: np.array(rows).T for method, rows in word_sums.items()},
        next(iter(texts)),
    )
    sums |= {f"{own} - {method}": sums[own] - sums[method] for method in list(sums)[1:]}
    words = {row: {kind: mean(values[n], counts[n]) for n, kind in enumerate(_KINDS)} for row, values in sums.items()}
    return [
        Table(
            f"The maps' average, on {len(word_counts):,} texts",
            whole,
            ("truthful", "most > least"),
            "Fall: of log p a word, when the most important 7% of the tokens are deleted. 95% intervals.",
        ),
        Table(
            "Each word's own map",
            words,
            (),
            "The word's fall when its map's top 7% are deleted. Differences are paired.",
        ),
    ]
