"""`validate`: the paper's deletion test, with a verdict."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from minilrp.attribution.explain import explain
from minilrp.attribution.explanation import Explanation
from minilrp.attribution.methods import MethodLike
from minilrp.errors import InputError, NonFiniteError, check_range
from minilrp.models.lstm.config import Decoding
from minilrp.models.lstm.model import Summarizer
from minilrp.models.lstm.reading import Reading
from minilrp.text.vocabulary import UNKNOWN

from .counterfactual import most_telling_words, search
from .deletion import TESTED_SHARE, Deleter, importance, ranked
from .result import ORDERS, Rewritten, Score, Validation
from .rouge import token_rouge

SHARES = (0.01, 0.03, TESTED_SHARE, 0.15, 0.3, 0.5)
BESIDE = ("attention", "overlap")  # beating chance is a low bar
TESTED_WORDS = 50
RANDOM_DELETIONS = 39  # with the real one, 40: the 5% level is then exactly the top two
_RANDOM_CURVES = 3


def validate(
    model: Summarizer,
    article: str | Sequence[str],
    method: MethodLike = "lrp",
    *,
    summary: str | Sequence[str] | None = None,
    beside: Sequence[MethodLike] = BESIDE,
    average: str = "absolute",
    deletion: str = "unknown",
    shares: Sequence[float] = SHARES,
    words: int | Sequence[int] = TESTED_WORDS,
    rewrite: bool = True,
    counterfactuals: int = 0,
    seed: int = 0,
    max_source: int | None = None,
    cut_attention: bool = False,
    **decoding: Any,
) -> Any:
    """Explains the summary, deletes what the maps call important and gives a Validation; for a list, a list.

    `words` is how many of the first words are tested, or their numbers: `words=[7]` gives one word's own map the
    whole test. `counterfactuals` is the number of words for which one is sought.
    """
    if not all(0 < share <= 1 for share in shares):
        raise InputError("the shares must lie above 0 and not above 1")
    check_range("seed", seed, 0, 2**63 - 1)
    levels, search_options = np.array(sorted({*shares, TESTED_SHARE})), model.config.decoding.overridden(**decoding)
    explained = explain(
        model, article, summary, method, max_source, beside=beside, cut_attention=cut_attention, **decoding
    )

    def validate_one(explanation: Explanation) -> Validation:
        reading, ids = model.reading_of(explanation.article, explanation.source, explanation.summary)
        tested = _tested(words, len(ids))
        test = DeletionTest(Deleter(model, reading.ids, ids[: max(tested) + 1], deletion), tested, levels, seed)
        maps = {explanation.method: explanation.relevance} | explanation.beside
        scores = {name: test.score(relevance, average) for name, relevance in maps.items()}
        order = ranked(scores[explanation.method].importance)
        rewritten = _rewritten(test, order, reading, ids, search_options) if rewrite else {}
        sought = most_telling_words(explanation, tested, scores[explanation.method].word_falls, counterfactuals)
        found = [search(test.deleter, reading, explanation, word, search_options) for word in sought]
        # The usual two follow from the attention that an explanation holds anyway.
        explanation = replace(
            explanation, beside={name: maps[name] for name in explanation.beside if name not in BESIDE}
        )
        chance = test.random_curve(), test.random_falls.mean(1)
        return Validation(
            explanation, tested, average, deletion, levels, TESTED_SHARE, scores, *chance, rewritten, found
        )

    return validate_one(explained) if isinstance(article, str) else model.ops.spread(validate_one, explained)


class DeletionTest:
    """Scores any number of methods on one text, against the same random deletions."""

    def __init__(self, deleter: Deleter, words: list[int], shares: np.ndarray, seed: int = 0) -> None:
        self.deleter, self.words, self.shares = deleter, words, shares
        self.tested = shares.tolist().index(TESTED_SHARE)
        self.random_orders = deleter.random_orders(RANDOM_DELETIONS, seed)
        self.random_falls = deleter.falls(deleter.first(self.random_orders))[:, words]
        if not np.isfinite(self.random_falls).all():
            raise NonFiniteError("the model's output is not finite after a deletion")

    def curves(self, orders: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """[orders, shares]"""
        falls = self.deleter.falls([self.deleter.first(order, share) for order in orders for share in self.shares])
        return falls[:, self.words].mean(1).reshape(len(orders), -1)

    def random_curve(self) -> np.ndarray:
        curve = self.curves(self.random_orders[:_RANDOM_CURVES]).mean(0)
        curve[self.tested] = self.random_falls.mean()
        return curve

    def score(self, relevance: np.ndarray, average: str) -> Score:
        ranking = importance(relevance[self.words], average)
        most, least = self.curves([ranked(ranking), ranked(ranking)[::-1]])
        area = np.trapezoid([0, *(most - least)], [0, *self.shares]) / self.shares[-1]
        fall, own = most[self.tested], self.deleter.own_falls(relevance, self.words)
        return Score(
            importance=ranking,
            most=most,
            least=least,
            fall=float(fall),
            least_fall=float(least[self.tested]),
            area=float(area),
            p_value=float(p_values(fall, self.random_falls.mean(1))),
            word_falls=own,
            word_p_values=p_values(own, self.random_falls),
        )


def p_values(fall: np.ndarray, random_falls: np.ndarray) -> np.ndarray:
    """One-sided, against the first axis. A tie, or a lead that rounding could give, counts against the map."""
    return (1 + (~(fall > random_falls + 1e-6)).sum(0)) / (1 + len(random_falls))


def _tested(words: int | Sequence[int], length: int) -> list[int]:
    if not isinstance(words, Sequence):
        check_range("words", words, 1, 2**31)
        return list(range(min(words, length)))
    for word in words or [-1]:
        check_range("a tested word", word, 0, length - 1)
    return sorted(set(map(int, words)))


def _rewritten(
    test: DeletionTest, order: np.ndarray, reading: Reading, original: np.ndarray, decoding: Decoding
) -> dict[str, list[Rewritten]]:
    deleter, orders = test.deleter, (order, order[::-1], test.random_orders[0])
    sources = [deleter.without(deleter.first(each, share)) for each in orders for share in test.shares]
    results = []
    for ids in deleter.model.write(sources, decoding):
        unknown = float(np.sum(ids == UNKNOWN) / max(len(ids), 1))
        results.append(Rewritten(deleter.model.text(ids, reading), token_rouge(original, ids), unknown))
    return {name: results[n * len(test.shares) :][: len(test.shares)] for n, name in enumerate(ORDERS)}
