"""The methods that LRP has to beat. Those that look at an output look at the word's log-probability."""

from dataclasses import dataclass

import numpy as np

from minilrp.engine.backend import Array, to_host
from minilrp.engine.tape import Tape
from minilrp.errors import check_range
from minilrp.models.lstm.batch import groups, make_batch
from minilrp.text.vocabulary import UNKNOWN

from .method import Case, Maps, Method


class AttentionWeights(Method):
    name, tells_words_apart = "attention", False

    def __call__(self, case: Case) -> Maps:
        return Maps(case.attention)


class Overlap(Method):
    """The word's own occurrences first, then attention."""

    name = "overlap"

    def __call__(self, case: Case) -> Maps:
        return Maps(case.attention + (case.summary[:, None] == case.source))


@dataclass(frozen=True)
class Random(Method):
    seed: int = 0
    name, tells_words_apart = "random", False

    def __call__(self, case: Case) -> Maps:
        rng = np.random.default_rng([self.seed, *case.source.tolist()])  # the same alone and in any batch
        return Maps(rng.random((len(case.summary), len(case.source)), case.model.dtype))


class Occlusion(Method):
    """The fall in log p when one token becomes <unk>."""

    name = "occlusion"

    def __call__(self, case: Case) -> Maps:
        positions, whole = np.arange(len(case.source)), case.model.log_probabilities([case.source], [case.summary])[0]
        falls = []
        for chunk in np.array_split(positions, -(-len(positions) // 512)):
            sources = [np.where(positions == position, UNKNOWN, case.source) for position in chunk]
            falls += [whole - scores for scores in case.model.log_probabilities(sources, [case.summary] * len(chunk))]
        return Maps(np.stack(falls, 1))


class Gradient(Method):
    """The length of the gradient at each token's vector."""

    name = "gradient"

    def __call__(self, case: Case) -> Maps:
        return Maps(np.sqrt(_gradients(case, case.run.embedded.data)))


class GradientInput(Method):
    name = "gradient-input"

    def __call__(self, case: Case) -> Maps:
        return Maps(_gradients(case, case.run.embedded.data, along=case.run.embedded.data))


@dataclass(frozen=True)
class IntegratedGradients(Method):
    """Along the straight line from <unk>'s vector to each token's, by Gauss-Legendre quadrature.

    A map adds up to the change in log p between the line's ends. What a pointer can copy stays as it is.
    """

    steps: int = 16
    name = "integrated-gradients"

    def __call__(self, case: Case) -> Maps:
        check_range("steps", self.steps, 1, 1024)
        origin = case.model.network.embedding.weight[UNKNOWN]
        line = case.run.embedded.data - origin
        nodes, weights = (part.tolist() for part in np.polynomial.legendre.leggauss(self.steps))
        parts = [
            w / 2 * _gradients(case, origin + (x + 1) / 2 * line, line) for x, w in zip(nodes, weights, strict=True)
        ]
        return Maps(np.sum(parts, 0))


def _gradients(case: Case, embedded: Array, along: Array = None) -> np.ndarray:
    """[words, tokens]: the gradient of each word's log p at these vectors, dotted with `along` or with itself."""
    model, ops = case.model, case.model.ops
    out = np.empty((len(case.summary), len(case.source)), model.dtype)

    def differentiate(words: np.ndarray) -> None:
        summaries = [case.summary[: word + 1] for word in words]
        batch = make_batch([case.source] * len(words), summaries, model.config, ops, last_only=True)
        tape = Tape()
        run = model.network.run(tape, batch._replace(embedded=embedded.repeat(len(words), 0)))
        gradient = tape.backward({run.log_p: batch.at_rows(1, model.dtype)})[run.embedded]
        out[words] = to_host((gradient * (gradient if along is None else along)).sum(-1))[:, : len(case.source)]

    ops.spread(differentiate, groups(range(len(case.summary)), ops))
    return out
