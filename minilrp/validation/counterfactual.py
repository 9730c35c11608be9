"""Counterfactuals: a few source words without which the model would have written another word."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minilrp.attribution.explanation import Explanation
from minilrp.errors import check_range
from minilrp.models.lstm.config import Decoding
from minilrp.models.lstm.decoding import Search
from minilrp.models.lstm.model import Summarizer
from minilrp.models.lstm.reading import Reading
from minilrp.text.vocabulary import END

from .deletion import Deleter, ranked
from .result import Counterfactual

MOST_DELETED = 24
_SIZES = (0, 1, 2, 3, 4, 6, 8, 12, 16, MOST_DELETED)


def counterfactual(
    model: Summarizer, explanation: Explanation, word: int, deletion: str = "unknown", **decoding: Any
) -> Counterfactual:
    """Deletes what the word's map ranks highest until the model, given the same earlier words, prefers another.

    Then it puts back every token that is not needed. Each step is confirmed by running the model.
    """
    reading, ids = model.reading_of(explanation.article, explanation.source, explanation.summary)
    check_range("word", word, 0, len(ids) - 1)
    deleter = Deleter(model, reading.ids, ids[: word + 1], deletion)
    return search(deleter, reading, explanation, word, model.config.decoding.overridden(**decoding))


def search(
    deleter: Deleter, reading: Reading, explanation: Explanation, word: int, decoding: Decoding
) -> Counterfactual:
    model, written, shown = deleter.model, deleter.summary[word], explanation.summary[word]
    writer = Search(model.network, model.config, decoding)

    def first_change(candidates: list[np.ndarray]) -> tuple[np.ndarray, int] | None:
        choices = writer.next_words(list(map(deleter.without, candidates)), deleter.summary[:word])
        return next(
            ((each, choice) for each, choice in zip(candidates, choices, strict=True) if choice != written), None
        )

    order = ranked(explanation.relevance[word])
    change = first_change([order[:size] for size in _SIZES])
    if change is None:
        tried = min(MOST_DELETED, len(order))
        return Counterfactual(
            word, [], None, f'None found: "{shown}" survives deleting its {tried} most relevant words.'
        )
    while len(change[0]) > 1 and (
        smaller := first_change([np.delete(change[0], n) for n in range(len(change[0]))][::-1])
    ):
        change = smaller
    deleted, (instead,) = sorted(change[0].tolist()), model.vocabulary.decode([change[1]], reading.extra)
    if not deleted:
        return Counterfactual(
            word, [], None, f'None sought: with nothing deleted, "{instead}" is already likelier than "{shown}".'
        )
    listed = ", ".join(f'"{reading.words[position]}"' for position in deleted)
    outcome = "ends the summary" if change[1] == END else f'writes "{instead}"'
    return Counterfactual(word, deleted, instead, f'Without {listed} the model {outcome} in place of "{shown}".')


def most_telling_words(explanation: Explanation, words: Sequence[int], falls: np.ndarray, count: int) -> list[int]:
    """The distinct words, punctuation aside, that depend most on their evidence."""
    check_range("counterfactuals", count, 0, 2**31)
    chosen: dict[str, int] = {}
    for n in ranked(falls):
        if any(map(str.isalnum, explanation.summary[words[n]])):
            chosen.setdefault(explanation.summary[words[n]], words[n])
    return sorted(list(chosen.values())[:count])
