"""An LSTM that attends after every step and reads the context at the next.

    h_t       = LSTM([x_t; context_(t-1)], h_(t-1)),   context_(-1) = 0
    context_t = Attention(h_t, memory)

It has no arithmetic of its own: it takes turns with the two layers' steps, on one shared array [h; context].
"""

from collections.abc import Callable
from typing import NamedTuple

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.flow import Flow
from minilrp.engine.layer import Gradients, Layer

from .attention import Attention
from .attention_fused import AttentionRecord
from .dense import Dense
from .lstm import LSTM
from .lstm_fused import LSTMRecord

INITIAL_STATE_ROUTE = "decoder's initial state"


class DecoderRecord(NamedTuple):
    lstm: LSTMRecord
    attention: AttentionRecord


class Decoder(Layer):
    """x [batch, time, inputs], memory, initial h and c -> [h; context] at every step, attention weights."""

    lstm: LSTM
    attention: Attention

    def forward(
        self, x: Array, memory: Array, h: Array, c: Array, *, mask: Array = None
    ) -> tuple[tuple, DecoderRecord]:
        saved, step = self._begin(x, memory, h, c, mask)
        for t in range(x.shape[1]):
            step(t)
        return (backend_of(x).xp.ascontiguousarray(saved.lstm.state[:, 1:]), saved.attention.weights), saved

    def backward(self, saved: DecoderRecord, gradients: Gradients, d_features: Array, d_weights: Array) -> tuple:
        d, lstm_steps = self.lstm.begin_backward(saved.lstm, d_features, None, None)
        d_h, d_context = self._parts(d.state[:, 1:])
        d_attention, attention_step = self.attention.begin_backward(saved.attention, d_context, d_weights, d_h)
        for t in reversed(range(d_h.shape[1])):
            attention_step(t)
            lstm_steps(range(t, t + 1))
        d_x, d_h, d_c = self.lstm.end_backward(saved.lstm, gradients, d)
        return d_x, self.attention.end_backward(saved.attention, gradients, d_attention), d_h, d_c

    def relevance(self, saved: DecoderRecord, flow: Flow, r_features: Array, r_weights: Array) -> tuple:
        """Steps after the last word that is explained hold no relevance, and are left out."""
        ops, time = backend_of(saved.lstm.x), saved.lstm.x.shape[1]
        steps = max(1, *(int(ops.nonzero_steps(part).max()) for part in (r_features, r_weights) if part is not None))
        if steps == time or flow.inspection:
            return self._relevance(saved, flow, r_features, r_weights)
        first = DecoderRecord(saved.lstm.first(steps), saved.attention.first(steps))
        arriving = (None if part is None else part[:, :, :steps] for part in (r_features, r_weights))
        r_x, *others = self._relevance(first, flow, *arriving)
        return ops.xp.pad(r_x, ((0, 0), (0, 0), (0, time - steps), (0, 0))), *others

    def _relevance(self, saved: DecoderRecord, flow: Flow, r_features: Array, r_weights: Array) -> tuple:
        if r_features is None:
            r_features = backend_of(r_weights).zeros((len(r_weights), *saved.lstm.state[:, 1:].shape), r_weights.dtype)
        r_all_h, r_all_context = self._parts(r_features)
        r, lstm_steps = self.lstm.begin_relevance(saved.lstm, flow, r_all_h, None, None)
        r_h, r_context = self._parts(r.state)  # what the later step handed back
        r_attention = self.attention.begin_relevance(
            saved.attention, flow, backend_of(r_h).empty(r_all_context.shape, r_h.dtype), r_weights
        )
        for t in reversed(range(r_features.shape[2])):
            backend_of(r_h).xp.add(r_all_context[:, :, t], r_context, out=r_attention.context[:, :, t])
            self.attention.step_relevance(r_attention, t, r_h)
            lstm_steps(range(t, t + 1))
        r_x, r_h, r_c = self.lstm.end_relevance(saved.lstm, flow, r)
        flow.route(INITIAL_STATE_ROUTE, r_h + r_c)
        return r_x, self.attention.end_relevance(saved.attention, flow, r_attention), r_h, r_c

    def writer(self, memory: Array, h: Array, c: Array, mask: Array) -> Callable[[Array, Array], tuple[Array, Array]]:
        """`forward` a step at a time, for words that are not known yet. h and c may have several rows an article.

        The function takes x [rows, inputs] and the row that each row continues, and gives the step's two outputs.
        """
        inputs = self.lstm.weight_ih.shape[1] - memory.shape[-1]
        saved, step = self._begin(backend_of(h).zeros((len(h), 1, inputs), h.dtype), memory, h, c, mask)
        project = Dense(self.name, self.lstm.weight_ih[:, :inputs], self.lstm.bias).packed()
        carried = saved.lstm.state, saved.lstm.cell, saved.attention.covered
        for array in carried:
            array[:, 1] = array[:, 0]

        def write(x: Array, parents: Array) -> tuple[Array, Array]:
            for array in carried:
                array[:, 0] = array[:, 1].take(parents, 0)
            project(x, saved.lstm.z[:, 0])
            step(0)
            return saved.lstm.state[:, 1], saved.attention.weights[:, 0]

        return write

    def _begin(self, x: Array, memory: Array, h: Array, c: Array, mask: Array) -> tuple[DecoderRecord, Callable]:
        if x.shape[-1] + memory.shape[-1] != self.lstm.weight_ih.shape[1]:
            raise ValueError(f"{self.name}: x {x.shape} and memory {memory.shape} do not fit the LSTM's inputs")
        lstm = self.lstm.begin(x, h, c, None)
        state, context = self._parts(lstm.state[:, 1:])
        attention = self.attention.begin(state, memory, mask, context)
        lstm_steps, attention_step = self.lstm.stepper(lstm), self.attention.stepper(attention)

        def step(t: int) -> None:
            lstm_steps(range(t, t + 1))
            attention_step(t)

        return DecoderRecord(lstm, attention), step

    def _parts(self, features: Array) -> tuple[Array, Array]:
        return features[..., : self.lstm.hidden], features[..., self.lstm.hidden :]
