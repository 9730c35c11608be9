"""The deletion test of one text: against chance, and against the controls that never see the model."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from minilrp.attribution.controls import generator_for, occurrences, same_words, string_match
from minilrp.attribution.deleter import Deleter
from minilrp.errors import InputError

from .result import CONTEXT, SOURCE, Score
from .verdict import is_truthful, lead_over, p_values, verdict_of

AVERAGES = {"absolute": -1.0, "raw": 1.0, "scaled": -0.25}  # what negative relevance is multiplied by
TESTED_SHARE = 0.07
LARGEST_FALL = 10.0  # so that one word that can no longer be written does not outweigh all the others
RANDOM_DELETIONS = 39  # with the real one, 40: the 5% level is then exactly the top two
CONTROLS = {SOURCE: occurrences, CONTEXT: string_match}
_ORDERS_OF_A_RANDOM_CURVE = 3


def importance(relevance: np.ndarray, average: str = "absolute") -> np.ndarray:
    """[source words]: one ranking from a summary's maps."""
    if average not in AVERAGES:
        raise InputError(f"unknown average {average!r}; choose from {', '.join(AVERAGES)}")
    return np.where(relevance < 0, AVERAGES[average] * relevance, relevance).mean(0)


class DeletionTest:
    """Scores any number of methods on one text, against the same random deletions and controls.

    Maps are [summary words, source words], of which the deleter's words are tested.
    """

    def __init__(
        self, deleter: Deleter, shares: Sequence[float] = (), seed: int = 0, tries: int = RANDOM_DELETIONS
    ) -> None:
        self.deleter, self.words, self.shares = deleter, deleter.words, np.array(sorted({*shares, TESTED_SHARE}))
        self.tested, source = self.shares.tolist().index(TESTED_SHARE), deleter.source.words
        rng, positions = generator_for(source, seed, 1), np.arange(len(source))
        self.random_orders = rng.permuted(np.tile(positions, (tries, 1)), axis=1)
        self._tie_breaks = rng.random((len(self.words) + 1, len(source)))  # for each word's map, and for their average

    def ranked(self, scores: np.ndarray) -> np.ndarray:
        """The positions of one ranking, or of each tested word's, the highest first and ties at random."""
        return np.lexsort((self._tie_breaks[-1] if scores.ndim == 1 else self._tie_breaks[:-1], -scores))

    def first(self, order: np.ndarray, share: float = TESTED_SHARE) -> np.ndarray:
        """The leading share of an order of the positions: at least one."""
        return order[..., : max(1, round(share * order.shape[-1]))]

    def falls(self, deletions: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        return np.minimum(self.deleter.falls(deletions), LARGEST_FALL)

    @cached_property
    def random_falls(self) -> np.ndarray:
        """[random deletions, words]"""
        return self.falls(self.first(self.random_orders))

    def own_falls(self, maps: np.ndarray, form: str = SOURCE) -> np.ndarray:
        """Each word's fall when what its own map ranks highest is deleted. In context, its occurrences are spared."""
        texts = self.deleter.source.words, self.deleter.summary.words
        spared = same_words(*texts)[self.words] & (form == CONTEXT)
        leading = self.first(self.ranked(np.where(spared, -np.inf, maps[self.words])))
        deletions = [positions[~own[positions]] for positions, own in zip(leading, spared, strict=True)]
        return np.minimum(self.deleter.own_falls(deletions), LARGEST_FALL)

    @cached_property
    def controls(self) -> dict[str, np.ndarray]:
        """[words] for each form. A prediction repeats no words of its input, so it has none."""
        texts = self.deleter.source.words, self.deleter.summary.words
        forms = CONTROLS if self.deleter.model.writes else {}
        return {form: self.own_falls(control(*texts), form) for form, control in forms.items()}

    def curves(self, orders: Sequence[np.ndarray] | np.ndarray, shares: np.ndarray) -> np.ndarray:
        """[orders, shares]"""
        falls = self.falls([self.first(order, share) for order in orders for share in shares])
        return falls.mean(1).reshape(len(orders), -1)

    def random_curve(self) -> np.ndarray:
        others, orders = np.delete(self.shares, self.tested), self.random_orders[:_ORDERS_OF_A_RANDOM_CURVE]
        curve = self.curves(orders, others).mean(0) if len(others) else others
        return np.insert(curve, self.tested, self.random_falls.mean())

    def p_value(self, order: np.ndarray, fall: float) -> float:
        """Of an order whose leading share gave this fall, among the random orders.

        A prediction may rest on one word, which 7% of the random deletions hit: too many for any map to pass. There
        each order is also credited with the fall from its first word alone.
        """
        falls = np.append(fall, self.random_falls.mean(1))
        if not self.deleter.model.writes:
            firsts, places = np.unique(np.append(order[0], self.random_orders[:, 0]), return_inverse=True)
            falls += self.falls(firsts[:, None])[places, 0]
        return float(p_values(falls[0], falls[1:]))

    def score(self, maps: np.ndarray, average: str = "absolute", cues: np.ndarray | None = None) -> Score:
        """`cues`, if given, takes the context form in the maps' place."""
        ranking = importance(maps[self.words], average)
        order = self.ranked(ranking)
        most, least = self.curves([order, order[::-1]], self.shares)
        fall, falls = float(most[self.tested]), {SOURCE: self.own_falls(maps)}
        if self.controls:
            falls[CONTEXT] = self.own_falls(maps if cues is None else cues, CONTEXT)
        leads = {form: lead_over(falls[form], control) for form, control in self.controls.items()}
        p_value = self.p_value(order, fall)
        return Score(
            importance=ranking,
            most=most,
            least=least,
            fall=fall,
            least_fall=float(least[self.tested]),
            area=float(np.trapezoid([0, *(most - least)], [0, *self.shares]) / self.shares[-1]),
            p_value=p_value,
            word_falls=falls[SOURCE],
            word_p_values=p_values(falls[SOURCE], self.random_falls),
            verdict=verdict_of(is_truthful(fall, p_value), leads),
            deleted=sorted(self.first(order).tolist()),
            context_falls=falls.get(CONTEXT),
            leads=leads,
        )
