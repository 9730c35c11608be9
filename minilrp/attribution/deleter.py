"""Deleting words, and measuring what that does to a summary."""

from collections.abc import Sequence

import numpy as np

from minilrp.errors import InputError, NonFiniteError
from minilrp.models.interface import Model
from minilrp.models.tokens import Ids, Tokens
from minilrp.progress import in_chunks

Deletions = Sequence[np.ndarray] | np.ndarray  # each holds the numbers of some source words


def chosen_deletion(model: Model, deletion: str | None) -> str:
    if deletion not in (None, *model.deletions):
        raise InputError(f"{model.name} allows no deletion {deletion!r}; choose from {', '.join(model.deletions)}")
    return deletion or model.deletions[0]


class Deleter:
    """One article, and the `words` of its summary whose falls are wanted, in rising order.

    A word's fall is the drop in its log p, given the same earlier words.
    """

    def __init__(self, model: Model, source: Tokens, summary: Tokens, words: list[int], how: str | None = None) -> None:
        self.model, self.source, self.summary, self.words = model, source, summary, words
        self.how = chosen_deletion(model, how)
        self.log_p = self._scores([np.zeros(0, int)], [words])[0]

    def without(self, deleted: np.ndarray) -> Ids:
        return self.model.without(self.source, deleted, self.how)

    def falls(self, deletions: Deletions) -> np.ndarray:
        """[deletions, words]"""
        return self.log_p - self._scores(deletions, [self.words] * len(deletions))

    def own_falls(self, deletions: Deletions) -> np.ndarray:
        """[words]: each word's fall under a deletion of its own."""
        return self.log_p - self._scores(deletions, [[word] for word in self.words])[:, 0]

    def _scores(self, deletions: Deletions, words: list[list[int]]) -> np.ndarray:
        """Only the stretch of the summary from the first to the last of the words is scored."""
        model, summary, scores = self.model, self.summary, []
        at_once = model.ops.threads() * (2 if model.is_costly else 16 * model.ops.GROUP)
        for part in in_chunks(len(deletions), at_once, "Deleting"):
            asked = words[part]
            firsts, sources = [summary.first(each[0]) for each in asked], list(map(self.without, deletions[part]))
            found = model.log_probabilities(sources, [summary.through(each[-1]) for each in asked], firsts)
            for each, first, log_p in zip(asked, firsts, found, strict=True):
                scores.append(np.where(summary.members(each)[:, first : first + len(log_p)], log_p, 0).sum(1))
        if np.isnan(scores).any():
            raise NonFiniteError("the model's output is not finite after a deletion")
        return np.array(scores)
