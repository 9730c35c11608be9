"""Deleting words, and measuring what that does to a summary."""

from collections.abc import Sequence

import numpy as np

from minilrp.errors import InputError
from minilrp.models.lstm.batch import BLANK, Ids
from minilrp.models.lstm.model import Summarizer
from minilrp.text.vocabulary import UNKNOWN

DELETIONS = ("unknown", "zero", "remove")
AVERAGES = {"absolute": -1.0, "raw": 1.0, "scaled": -0.25}  # what negative relevance is multiplied by
TESTED_SHARE = 0.07
LARGEST_FALL = 10.0  # so that one word that can no longer be written does not outweigh all the others


def importance(relevance: np.ndarray, average: str = "absolute") -> np.ndarray:
    """[source tokens]: one ranking from a summary's maps."""
    if average not in AVERAGES:
        raise InputError(f"unknown average {average!r}; choose from {', '.join(AVERAGES)}")
    return np.where(relevance < 0, AVERAGES[average] * relevance, relevance).mean(0)


def ranked(scores: np.ndarray) -> np.ndarray:
    """Positions along the last axis, the highest score first."""
    return np.argsort(-scores, kind="stable")


class Deleter:
    """One article and summary, from which positions are deleted."""

    def __init__(self, model: Summarizer, source: Ids, summary: Ids, deletion: str = "unknown") -> None:
        if deletion not in DELETIONS:
            raise InputError(f"unknown deletion {deletion!r}; choose from {', '.join(DELETIONS)}")
        self.model, self.source, self.summary, self.deletion = model, source, summary, deletion
        self.log_p = model.log_probabilities([source], [summary])[0]

    def first(self, order: np.ndarray, share: float = TESTED_SHARE) -> np.ndarray:
        """The leading share of an order of the positions: at least one."""
        return order[..., : max(1, round(share * len(self.source)))]

    def without(self, positions: np.ndarray) -> Ids:
        if self.deletion == "remove" and len(positions) < len(self.source):
            return np.delete(self.source, positions)
        changed = self.source.copy()
        changed[positions] = BLANK if self.deletion == "zero" else UNKNOWN
        return changed

    def falls(self, deletions: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """[deletions, words]: the fall in each word's log p, given the same earlier words."""
        scores = self.model.log_probabilities(list(map(self.without, deletions)), [self.summary] * len(deletions))
        return np.minimum(self.log_p - np.array(scores), LARGEST_FALL)

    def word_falls(self, deletions: Sequence[np.ndarray] | np.ndarray, words: Sequence[int]) -> np.ndarray:
        """The fall of one word for each deletion. Later words are not computed."""
        summaries = [self.summary[: word + 1] for word in words]
        scores = self.model.log_probabilities(list(map(self.without, deletions)), summaries, last_only=True)
        return np.minimum(self.log_p[list(words)] - np.concatenate(scores), LARGEST_FALL)

    def own_falls(self, relevance: np.ndarray, words: Sequence[int]) -> np.ndarray:
        """Each word's fall when the tokens that its own map ranks highest are deleted."""
        return self.word_falls(self.first(ranked(relevance[list(words)])), words)

    def random_orders(self, count: int, seed: int) -> np.ndarray:
        """They follow from the article, so batch mates and ranks do not matter."""
        rng = np.random.default_rng([seed, len(self.source), *self.source.tolist()])
        return rng.permuted(np.tile(np.arange(len(self.source)), (count, 1)), axis=1)
