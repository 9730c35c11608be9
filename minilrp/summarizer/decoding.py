"""Batched beam search. Greedy decoding is a beam of one."""

from collections.abc import Sequence

import numpy as np

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.tape import Tape
from minilrp.errors import NonFiniteError
from minilrp.kernels.records import Beams
from minilrp.layers import Dense
from minilrp.layers.activations import sigmoid
from minilrp.text.vocabulary import END, PAD, START

from .batch import Ids, groups, pad_sources
from .config import Config, Decoding
from .network import Network

# An output matrix past this size is read from main memory for every word. The articles then go together and the
# threads share out the vocabulary; otherwise each thread takes its own articles.
_CACHED_BYTES = 16 << 20
_ROWS_TOGETHER = 64


class Search:
    def __init__(self, network: Network, config: Config, decoding: Decoding) -> None:
        self.network, self.config, self.decoding = network, config, decoding
        self.ops = backend_of(network.mix.weight)
        self.mix, self.switch = network.mix.packed(), network.switch and network.switch.packed()
        self.output = Dense("output", network.output.weight, network.output.bias).packed()

    def __call__(self, sources: Sequence[Ids]) -> list[Ids]:
        ops, lengths = self.ops, [len(source) for source in sources]
        if self.network.output.weight.nbytes > _CACHED_BYTES:
            order = groups(lengths, ops, max(ops.GROUP, _ROWS_TOGETHER // self.decoding.beam), lanes=1)
            results = [self._search([sources[i] for i in group]) for group in order]
        else:
            order = groups(lengths, ops)
            results = ops.spread(lambda group: self._search([sources[i] for i in group]), order)
        found = {
            i: ids for group, result in zip(order, results, strict=True) for i, ids in zip(group, result, strict=True)
        }
        return [found[i] for i in range(len(sources))]

    def _search(self, sources: list[Ids]) -> list[Ids]:
        network, decoding, ops, xp = self.network, self.decoding, self.ops, self.ops.xp
        articles, width, most, vocabulary = len(sources), decoding.beam, decoding.max_words, len(network.output.weight)
        source, mask, blank = pad_sources(sources, self.config, ops)
        tape = Tape()
        embedded = network.embed(tape, tape.input(source), blank)
        memory, h, c = (value.data for value in network.encode(tape, embedded, mask))
        del tape
        write = network.decoder.writer(memory, h.repeat(width, 0), c.repeat(width, 0), mask)

        rows, dtype = articles * width, h.dtype
        beams = _new_beams(articles, width, most, h)
        history, history_next = (xp.zeros((articles, width, most), np.int32) for _ in range(2))
        logits = ops.empty((rows, max(vocabulary, *(int(ids.max()) + 1 for ids in sources))), dtype)
        banned, generate = xp.asarray(np.array([PAD, START, END], np.int32)), xp.ones(rows, dtype)
        word = xp.full(rows, START, np.int32)
        for step in range(most):
            x = network.embedding.forward(word)[0]
            features, attention = write(x, beams.parents.ravel())
            self.output(self.mix(features), logits[:, :vocabulary])
            if self.switch:
                generate = sigmoid(self.switch(xp.concatenate([features, x], -1))[:, 0])
            words, log_p = ops.best_words(
                logits,
                vocabulary,
                generate,
                attention if self.switch else attention[:, :0],
                source,
                banned if step < decoding.min_words else banned[:2],
                history.reshape(rows, most)[:, : step * decoding.block_trigrams],
                width + 1,  # one of them may be the end
            )
            shape = articles, width, width + 1
            ops.advance_beams(words.reshape(shape), log_p.reshape(shape), beams, history, history_next, step, END)
            history, history_next = history_next, history
            word = history[:, :, step].ravel()
            if ops.all_finished(beams):
                break
        if not ops.to_host(beams.finished).all():
            raise NonFiniteError("no summary could be finished: the model's output is not finite, or its words ran out")
        best = zip(ops.to_host(beams.best_words), ops.to_host(beams.best_length), strict=True)
        return [ids[:length] for ids, length in best]


def _new_beams(articles: int, width: int, most: int, like: Array) -> Beams:
    xp = backend_of(like).xp
    scores = xp.full((articles, width), -np.inf, like.dtype)
    scores[:, 0] = 0
    return Beams(
        scores,
        parents=xp.arange(articles * width, dtype=np.int32).reshape(articles, width),
        finished=xp.zeros(articles, np.int32),
        best_score=xp.full(articles, -np.inf, like.dtype),
        best_words=xp.zeros((articles, most), np.int32),
        best_length=xp.zeros(articles, np.int32),
    )
