"""Many texts' validations summed up, with the methods side by side."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .result import CONTEXT, INFORMATIVE, SOURCE
from .statistics import Table, mean, share

_KINDS = ("all words", "copied", "generated")
_CONTROL = "control"
_SHARES = ("informative", "truthful", "most > least")
_FORMS = {
    SOURCE: (
        "word_falls",
        "Each word's own map",
        "The fall in a word's log-probability when the 7% of the article's words that its map ranks highest are "
        "deleted. The control deletes the word's own occurrences, then random words. Differences are paired.",
    ),
    CONTEXT: (
        "context_falls",
        "Each word's own map, with the word's occurrences spared",
        "This asks why the model chose that place. The control deletes the neighbours of the best string match. "
        "Under lrp, its cues take this form. Differences are paired.",
    ),
}


def overview(figures: Iterable[dict[str, Any]]) -> list[Table]:
    """From each text's `Validation.figures()`, of which only a few numbers are kept."""
    texts: dict[str, list[tuple]] = {}
    word_sums: dict[str, dict[str, list[np.ndarray]]] = {}
    word_counts = []
    for text in figures:
        copied = np.array(text["copied"])
        kinds = np.array([np.ones_like(copied), copied, ~copied], float)
        word_counts.append(kinds.sum(1))
        for method, score in text["scores"].items():
            passed = score["verdict"] == INFORMATIVE, score["truthful"], score["fall"] > score["least_fall"]
            texts.setdefault(method, []).append((*passed, score["fall"], score["area"]))
        for form, (field, _, _) in _FORMS.items():
            falls = {method: score[field] for method, score in text["scores"].items()}
            for name, values in (falls | {_CONTROL: text["controls"].get(form)}).items():
                if values is not None:
                    word_sums.setdefault(form, {}).setdefault(name, []).append((kinds * values).sum(1))
    if not texts:
        return []
    counts = np.array(word_counts).T
    return [_verdicts(texts), *(_by_word(form, sums, counts) for form, sums in word_sums.items())]


def _verdicts(texts: dict[str, list[tuple]]) -> Table:
    rows = {}
    for method, lines in texts.items():
        *passed, fall, area = np.array(lines).T
        rows[method] = dict(zip(_SHARES, map(share, passed), strict=True)) | {"fall": mean(fall), "area": mean(area)}
    note = (
        "Truthful maps beat chance; informative ones also beat a control that never sees the model. The fall is the "
        "mean drop in a word's log-probability when the 7% of the article's words that matter most on average are "
        "deleted, and the area is its gap to the least important, over all shares. 95% intervals."
    )
    return Table(f"The verdicts on {len(fall):,} texts", rows, _SHARES, note)


def _by_word(form: str, lines: dict[str, list[np.ndarray]], counts: np.ndarray) -> Table:
    sums = {name: np.array(rows).T for name, rows in lines.items() if len(rows) == counts.shape[1]}
    names = list(sums)
    sums |= {f"{names[0]} - {other}": sums[names[0]] - sums[other] for other in names[1:]}
    rows = {row: {kind: mean(values[n], counts[n]) for n, kind in enumerate(_KINDS)} for row, values in sums.items()}
    return Table(_FORMS[form][1], rows, (), _FORMS[form][2])
