"""The summarizer as a composition of layers. Its gradients and its relevance both follow from `run`."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.layer import Layer
from minilrp.engine.tape import Tape, Value
from minilrp.errors import InputError
from minilrp.layers import (
    LSTM,
    Attention,
    BiLSTM,
    Concatenate,
    CopyMixture,
    CoverageLoss,
    Decoder,
    Dense,
    Embedding,
    Output,
    SumDirections,
)
from minilrp.layers.weights import Arrays, take
from minilrp.text.vocabulary import UNKNOWN

from ..trace import EARLIER_WORDS, SOURCE_WORDS
from .batch import Batch
from .config import Config


class Run(NamedTuple):
    """The values of one forward pass. From `previous` on they are [batch, time, ...]."""

    source: Value
    embedded: Value
    previous: Value
    attention: Value
    logit: Value
    log_softmax: Value
    log_p: Value  # valid at batch.rows
    switch: Value | None = None  # these two only with a pointer
    copied: Value | None = None


class Network(Layer):
    """Holds the layers; it runs them on a tape rather than being one node of it."""

    embedding: Embedding
    encoder: BiLSTM
    decoder: Decoder
    mix: Dense
    output: Output
    switch: Dense | None = None  # only a pointer-generator has one

    def run(self, tape: Tape, batch: Batch) -> Run:
        source, previous = tape.input(batch.source, SOURCE_WORDS), tape.input(batch.previous, EARLIER_WORDS)
        embedded = self.embed(tape, source, batch.blank) if batch.embedded is None else tape.input(batch.embedded)
        memory, h, c = self.encode(tape, embedded, batch.mask)
        written = tape(self.embedding, previous)
        features, attention = tape(self.decoder, written, memory, h, c, mask=batch.mask)
        logit, log_softmax = tape(self.output, tape(self.mix, features), words=batch.words, rows=batch.rows)
        run = Run(source, embedded, previous, attention, logit, log_softmax, log_p=log_softmax)
        if self.switch is None:
            return run
        switch = tape(self.switch, tape(Concatenate("switch inputs"), features, written))
        mixture = CopyMixture("copy", len(self.output.weight))
        log_p, copied = tape(mixture, log_softmax, switch, attention, source, words=batch.words)
        return run._replace(log_p=log_p, switch=switch, copied=copied)

    def embed(self, tape: Tape, source: Value, blank: Array) -> Value:
        embedded = tape(self.embedding, source)
        return embedded if blank is None else tape.input(embedded.data * ~blank[..., None], SOURCE_WORDS)

    def encode(self, tape: Tape, embedded: Value, mask: Array) -> tuple[Value, Value, Value]:
        """The memory, and the decoder's initial h and c."""
        memory, h, c = tape(self.encoder, embedded, mask=mask)
        return memory, tape(SumDirections("bridge.h"), h), tape(SumDirections("bridge.c"), c)

    def loss_terms(self, tape: Tape, batch: Batch) -> dict[Value, float]:
        """Values [batch, time] and their weights. Their sum at batch.rows is the loss; the first is log p."""
        run = self.run(tape, batch)
        return {run.log_p: -1.0} | ({tape(CoverageLoss("coverage"), run.attention): 1.0} if self.covers else {})

    @property
    def covers(self) -> bool:
        return self.decoder.attention.coverage is not None

    def with_coverage(self) -> Self:
        """Coverage starts with zero weights, so that the model computes what it did before."""
        attention = self.decoder.attention
        coverage = attention.coverage or Dense(f"{attention.name}.coverage", 0 * attention.score.weight.reshape(-1, 1))
        return replace(self, decoder=replace(self.decoder, attention=replace(attention, coverage=coverage)))

    def centred(self) -> Self:
        """The same function, with <unk>'s vector moved out of every word's and into the biases that follow."""
        ops, origin = backend_of(self.embedding.weight), self.embedding.weight[UNKNOWN]

        def shifted(lstm: LSTM) -> LSTM:
            return replace(lstm, bias=lstm.bias + (lstm.weight_ih[:, : len(origin)] * origin).sum(1))

        table = ops.xp.subtract(self.embedding.weight, origin, out=ops.empty(self.embedding.weight.shape, origin.dtype))
        switch = self.switch
        if switch is not None:
            bias = (switch.weight[:, -len(origin) :] * origin).sum(1)
            switch = replace(switch, bias=bias if switch.bias is None else switch.bias + bias)
        return replace(
            self,
            embedding=replace(self.embedding, weight=table),
            encoder=BiLSTM(self.encoder.name, *map(shifted, self.encoder.directions)),
            decoder=replace(self.decoder, lstm=shifted(self.decoder.lstm)),
            switch=switch,
        )

    @classmethod
    def random(cls, config: Config, words: int, seed: int = 0, dtype: Any = np.float32) -> Self:
        rng, e, h = np.random.default_rng(seed), config.embedding, config.hidden
        embedding = Embedding.random("embedding", words, e, rng, dtype)
        encoder = BiLSTM.random("encoder", e, h, rng, dtype)
        lstm = LSTM.random("decoder", e + 2 * h, h, rng, dtype=dtype)
        attention = Attention.random("attention", h, 2 * h, h, rng, config.coverage, dtype)
        return cls(
            "summarizer",
            replace(embedding, unknown=UNKNOWN),
            encoder,
            Decoder("decoder", lstm, attention),
            Dense.random("mix", 3 * h, h, rng, dtype=dtype),
            replace(Output.random("output", h, words, rng, dtype), unknown=UNKNOWN),
            Dense.random("switch", 3 * h + e, 1, rng, dtype=dtype) if config.pointer else None,
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        embedding = Embedding.from_arrays("embedding", arrays, UNKNOWN)
        words, e = embedding.weight.shape
        encoder = BiLSTM.from_arrays("encoder", arrays, e)
        h = encoder.hidden
        lstm, attention = (
            LSTM.from_arrays("decoder", arrays, e + 2 * h, h),
            Attention.from_arrays("attention", arrays, h, 2 * h),
        )
        mix = Dense.from_arrays("mix", arrays, 3 * h)
        output = take(arrays, "output", "weight", (words, len(mix.weight))), take(arrays, "output", "bias", (words,))
        switch = Dense.from_arrays("switch", arrays, 3 * h + e, 1) if "switch.weight" in arrays else None
        decoder = Decoder("decoder", lstm, attention)
        network = cls("summarizer", embedding, encoder, decoder, mix, Output("output", *output, UNKNOWN), switch)
        if unused := set(arrays) - set(network.parameters()):
            raise InputError(f"a summarizer has no place for the arrays {', '.join(sorted(unused))}")
        if len({array.dtype for array in network.parameters().values()}) > 1:
            raise InputError("the arrays mix float32 and float64; convert them to one of the two")
        return network
