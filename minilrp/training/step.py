"""The loss of a batch and its gradients, with the batch shared out over the threads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from minilrp.engine.backend import Array, to_host
from minilrp.engine.layer import Gradients
from minilrp.engine.tape import Tape
from minilrp.models.lstm.batch import Ids, groups, make_batch
from minilrp.models.lstm.model import Summarizer

Pair = tuple[Ids, Ids]  # a source and the words to be written


class Loss(NamedTuple):
    """Means over the summary words."""

    total: float
    cross_entropy: float  # the total less the coverage loss


def count_words(pairs: Sequence[Pair]) -> int:
    return sum(len(summary) for _, summary in pairs)


def loss_and_gradients(
    model: Summarizer, pairs: Sequence[Pair], words: int | None = None
) -> tuple[Loss, dict[str, Array]]:
    """Sums over the pairs, divided by `words`: by default their own number of summary words."""
    ops, words = model.ops, words or count_words(pairs)
    order = groups([len(summary) + len(source) / 4 for source, summary in pairs], ops)
    lanes = max(1, min(ops.threads(), len(order)))

    def work(lane: int) -> tuple[np.ndarray, Gradients]:
        # Fixed shares, assigned to and fro for balance: the same run always adds in the same order.
        mine = [group for n, group in enumerate(order) if n % (2 * lanes) in (lane, 2 * lanes - 1 - lane)]
        gradients = Gradients()
        losses = (_add_group(model, [pairs[i] for i in group], words, gradients) for group in mine)
        return sum(losses, np.zeros(2)), gradients

    (loss, gradients), *others = ops.spread(work, range(lanes))
    named = {name: gradients[parameter] for name, parameter in model.network.parameters().items()}
    for other_loss, other in others:
        loss += other_loss
        for name, parameter in model.network.parameters().items():
            ops.accumulate(named[name], other[parameter])
    return Loss(*loss.tolist()), named


def _add_group(model: Summarizer, pairs: list[Pair], words: int, gradients: Gradients) -> np.ndarray:
    ops, tape = model.ops, Tape()
    batch = make_batch([source for source, _ in pairs], [summary for _, summary in pairs], model.config, ops)
    real = batch.at_rows(1 / words, model.dtype)
    with np.errstate(all="ignore"):  # the optimizer refuses what is not finite
        seeds = {term: weight * real for term, weight in model.network.loss_terms(tape, batch).items()}
        tape.backward(seeds, gradients)
        parts = to_host(ops.xp.stack([(term.data * seed).sum(dtype=np.float64) for term, seed in seeds.items()]))
    return np.array([parts.sum(), parts[0]])
