"""An explanation's maps, summed over the sentences of both texts."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from minilrp.models.tokens import Span
from minilrp.text.sentences import sentence_numbers


class Sentence(NamedTuple):
    start: int  # the numbers of its words
    stop: int
    text: str


def sentences(text: str, spans: list[Span]) -> list[Sentence]:
    found, start = [], 0
    for _, members in groupby(sentence_numbers(text, spans)):
        stop = start + len(list(members))
        found.append(Sentence(start, stop, text[spans[start][0] : spans[stop - 1][1]]))
        start = stop
    return found


class SentenceMap(NamedTuple):
    summary: list[Sentence]
    source: list[Sentence]

    def summed(self, maps: np.ndarray) -> np.ndarray:
        """[summary sentences, source sentences], from [summary words, source words]."""
        rows = np.add.reduceat(maps, [each.start for each in self.summary], 0, float)
        return np.add.reduceat(rows, [each.start for each in self.source], 1)

    def shares(self, maps: np.ndarray) -> np.ndarray:
        """Each source sentence's share among those that speak, on balance, for a summary sentence."""
        positive = np.maximum(self.summed(maps), 0)
        total = positive.sum(1, keepdims=True)
        return positive / np.where(total > 0, total, 1)
