"""Batched beam search. Greedy decoding is a beam of one."""

from collections.abc import Callable, Sequence
from itertools import chain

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
    """Calling it gives a summary of each source, without </s>."""

    def __init__(self, network: Network, config: Config, decoding: Decoding) -> None:
        self.network, self.config, self.decoding, self.ops = network, config, decoding, backend_of(network.mix.weight)
        self.mix, self.switch = network.mix.packed(), network.switch and network.switch.packed()
        self.output = Dense("output", network.output.weight, network.output.bias).packed()

    def __call__(self, sources: Sequence[Ids]) -> list[Ids]:
        return self._in_groups(self._search, sources)

    def next_words(self, sources: Sequence[Ids], earlier: Ids) -> list[int]:
        """For each source, the likeliest word that the search would allow after the words `earlier`."""
        fed = self.ops.xp.asarray(np.append(START, earlier).astype(np.int32))

        def follow(group: list[Ids]) -> list[int]:
            writer, rows = _Writer(self, group, 1), self.ops.xp.arange(len(group))
            history = self.ops.xp.tile(fed, (len(group), 1))
            for step in range(len(fed)):
                writer.feed(history[:, step], rows)
            return self.ops.to_host(writer.candidates(history[:, 1:], 1)[0])[:, 0].tolist()

        return self._in_groups(follow, sources)

    def _in_groups(self, work: Callable[[list[Ids]], list], sources: Sequence[Ids]) -> list:
        ops, lengths = self.ops, [len(source) for source in sources]
        if self.network.output.weight.nbytes > _CACHED_BYTES:
            order = groups(lengths, ops, max(ops.GROUP, _ROWS_TOGETHER // self.decoding.beam), lanes=1)
            results = [work([sources[i] for i in group]) for group in order]
        else:
            order = groups(lengths, ops)
            results = ops.spread(lambda group: work([sources[i] for i in group]), order)
        found = dict(zip(chain(*order), chain(*results), strict=True))
        return [found[i] for i in range(len(sources))]

    def _search(self, sources: list[Ids]) -> list[Ids]:
        ops, articles, width, most = self.ops, len(sources), self.decoding.beam, self.decoding.max_words
        writer, beams = _Writer(self, sources, width), _new_beams(articles, width, most, self.network.mix.weight)
        history, history_next = (ops.xp.zeros((articles, width, most), np.int32) for _ in range(2))
        word = ops.xp.full(articles * width, START, np.int32)
        for step in range(most):
            writer.feed(word, beams.parents.ravel())
            found = writer.candidates(history.reshape(-1, most)[:, :step], width + 1)  # one of them may be the end
            words, log_p = (array.reshape(articles, width, -1) for array in found)
            ops.advance_beams(words, log_p, beams, history, history_next, step, END, step + 1.0)
            history, history_next = history_next, history
            word = history[:, :, step].ravel()
            if ops.all_finished(beams):
                break
        if not ops.to_host(beams.finished).all():
            raise NonFiniteError("no summary could be finished: the output layer is not finite, or its words ran out")
        best = zip(ops.to_host(beams.best_words), ops.to_host(beams.best_length), strict=True)
        return [ids[:length] for ids, length in best]


class _Writer:
    """The network a word at a time, with `width` rows for each source."""

    def __init__(self, search: Search, sources: list[Ids], width: int) -> None:
        network, ops, tape = search.network, search.ops, Tape()
        self.search, self.vocabulary = search, len(network.output.weight)
        self.source, mask, blank = pad_sources(sources, search.config, ops)
        embedded = network.embed(tape, tape.input(self.source), blank)
        memory, h, c = (value.data for value in network.encode(tape, embedded, mask))
        self.step = network.decoder.writer(memory, h.repeat(width, 0), c.repeat(width, 0), mask)
        rows, words = len(sources) * width, max(self.vocabulary, *(int(ids.max()) + 1 for ids in sources))
        self.logits, self.always = ops.empty((rows, words), h.dtype), ops.xp.ones(rows, h.dtype)
        self.banned = ops.xp.asarray(np.array([PAD, START, END], np.int32))

    def feed(self, words: Array, parents: Array) -> None:
        self.x = self.search.network.embedding.forward(words)[0]
        self.features, self.attention = self.step(self.x, parents)

    def candidates(self, history: Array, count: int) -> tuple[Array, Array]:
        """The best words to follow history [rows, words so far], and their log p."""
        search, decoding, ops = self.search, self.search.decoding, self.search.ops
        search.output(search.mix(self.features), self.logits[:, : self.vocabulary])
        generate, copy = self.always, self.attention[:, :0]
        if search.switch:
            generate, copy = (
                sigmoid(search.switch(ops.xp.concatenate([self.features, self.x], -1))[:, 0]),
                self.attention,
            )
        banned = self.banned if history.shape[1] < decoding.min_words else self.banned[:2]
        blocking = history if decoding.block_trigrams else history[:, :0]
        return ops.best_words(self.logits, self.vocabulary, generate, copy, self.source, banned, blocking, 3, count)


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
