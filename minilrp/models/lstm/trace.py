"""The summarizer's recorded pass, and the ways back through it."""

import numpy as np

from minilrp.engine.backend import Array, backend_of, to_host
from minilrp.engine.tape import Tape, Value
from minilrp.text.vocabulary import UNKNOWN

from ..tokens import Tokens
from ..trace import EARLIER_WORDS, SOURCE_WORDS, Along, TokenMaps, Trace, Walk, ledger_without
from .batch import groups, make_batch
from .config import Config
from .network import Network

_MOST_MAPS_AT_ONCE = 64
_MOST_BYTES_AN_ARRAY = 1 << 29


class SummarizerTrace(Trace):
    """A word is one token here, so each map has one chosen token."""

    def __init__(self, network: Network, config: Config, source: Tokens, summary: Tokens) -> None:
        self.network, self.config, self.source, self.summary, self.tape = network, config, source, summary, Tape()
        self.ops, self.dtype = backend_of(network.mix.weight), network.mix.weight.dtype
        self.batch = make_batch([source.ids], [summary.ids], config, self.ops)
        if not config.pointer:  # then a map needs each word's own logit alone
            self.batch = self.batch._replace(rows=self.batch.rows[:0])
        self.run = network.run(self.tape, self.batch)
        a_map = self.batch.source.size * 2 * config.hidden * self.dtype.itemsize
        self.maps_at_once = max(1, min(_MOST_MAPS_AT_ONCE, _MOST_BYTES_AN_ARRAY // a_map))

    def log_p(self) -> np.ndarray:
        if self.config.pointer:
            return to_host(self.run.log_p.data)[0].copy()
        (_, log_softmax), _ = self.network.output.forward(self.tape.saved(self.run.logit).x, words=self.batch.words)
        return to_host(log_softmax)[0].copy()

    def attention(self) -> np.ndarray:
        return to_host(self.run.attention.data)[0, :, : len(self.source.ids)].copy()

    def copied(self) -> np.ndarray | None:
        return None if self.run.copied is None else to_host(self.run.copied.data)[0].copy()

    def relevance(self, chosen: np.ndarray, walk: Walk, inspect: bool = False) -> TokenMaps:
        own_step = self.ops.xp.asarray(chosen[:, None], self.dtype)
        seeds = {
            value: own_step.reshape(*own_step.shape, *[1] * (start.ndim - 2)) * start
            for value, start in self._starts(walk).items()
        }
        found = self.tape.relevance(seeds, walk.rules, inspect)
        source, previous = (to_host(found.inputs[value])[:, 0] for value in (self.run.source, self.run.previous))
        ledger, tokens = ledger_without(found.ledger, SOURCE_WORDS, EARLIER_WORDS), len(self.source.ids)
        ledger.entries["start token"] = previous[:, 0].astype(float)
        if self.config.pad_with_unknown:
            ledger.entries["padding"] = source[:, tokens:].sum(1, float)
        return TokenMaps(source[:, :tokens], np.pad(previous[:, 1:], ((0, 0), (0, 1))), ledger, found.inspection)

    def _starts(self, walk: Walk) -> dict[Value, Array]:
        """Values [1, words, ...] and the relevance with which each word starts there."""
        logit, switch, copied = self.run.logit, self.run.switch, self.run.copied
        if switch is None or copied is None:
            return {logit: logit.data}
        # The generated share G starts with G * z / max(|z|, 1), which keeps the sign of z and stays finite.
        z = logit.data + switch.data[..., 0] if walk.through_switch else logit.data
        unit = self.tape.saved(copied).generated / self.ops.xp.maximum(abs(z), 1)
        starts = {logit: unit * logit.data, copied: copied.data}
        return starts | {switch: unit[..., None] * switch.data} if walk.through_switch else starts

    def gradients(self, chosen: np.ndarray, along: Along, at: float = 1.0) -> np.ndarray:
        """Each word gets a row of a batch: with a recurrence, that is quicker than a walk a word over one pass."""
        vectors, origin, words = self.run.embedded.data, self.network.embedding.weight[UNKNOWN], chosen.argmax(1)
        point = vectors if at == 1 else origin + at * (vectors - origin)
        direction = {"gradient": None, "input": vectors, "line": vectors - origin}[along]
        out = np.empty((len(words), len(self.source.ids)), self.dtype)

        def differentiate(rows: np.ndarray) -> None:
            summaries, tape = [self.summary.through(word) for word in words[rows]], Tape()
            batch = make_batch([self.source.ids] * len(rows), summaries, self.config, self.ops, words[rows])
            run = self.network.run(tape, batch._replace(embedded=point.repeat(len(rows), 0)))
            gradient = tape.backward({run.log_p: batch.at_rows(1, self.dtype)})[run.embedded]
            out[rows] = to_host((gradient * (gradient if direction is None else direction)).sum(-1))[:, : out.shape[1]]

        self.ops.spread(differentiate, groups(words.tolist(), self.ops))
        return out
