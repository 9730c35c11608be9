"""The layers on fused kernels against the plain steps that their files show, run a step at a time on the tape."""

import numpy as np
import pytest
from test_layers import RULES
from tiny_models import close

from minilrp import Gradients, Layer, Tape, layers
from minilrp.engine.backend import backend_of, to_host

BATCH, TIME, SOURCE, INPUTS, HIDDEN = 2, 4, 5, 3, 19


class Unstack(Layer):
    def forward(self, x):
        return tuple(x[:, t] for t in range(x.shape[1])), x

    def backward(self, x, gradients, *parts):
        return backend_of(x).xp.stack(parts, -2)

    relevance = backward


class Stack(Layer):
    def forward(self, *parts):
        return backend_of(parts[0]).xp.stack(parts, 1), None

    def backward(self, saved, gradients, arriving):
        return tuple(arriving[..., t, :] for t in range(arriving.shape[-2]))

    relevance = backward


def zeros(tape, like, size):
    return tape.input(backend_of(like.data).xp.zeros((BATCH, size)), "initial states")


def lstm_steps(lstm, tape, x, h=None, c=None):
    h, c = (zeros(tape, x, HIDDEN) if state is None else state for state in (h, c))
    order, states = -1 if lstm.reverse else 1, []
    for x_t in tape(Unstack("unstack"), x)[::order]:
        h, c = tape(lstm.cell, x_t, h, c)
        states.append(h)
    return tape(Stack("stack"), *states[::order]), h, c


def bilstm_steps(bilstm, tape, x):
    both = zip(*(lstm_steps(lstm, tape, x) for lstm in bilstm.directions), strict=True)
    return tuple(tape(layers.Concatenate("join"), *pair) for pair in both)


def attention_steps(attention, tape, states, memory, mask):
    covered, steps = zeros(tape, memory, SOURCE), []
    for state in tape(Unstack("unstack"), states):
        steps.append(tape(attention.step, state, memory, covered, mask=mask))
        covered = tape(layers.Add("covered"), covered, steps[-1][1])
    return tuple(tape(Stack("stack"), *outputs) for outputs in zip(*steps, strict=True))


def decoder_steps(decoder, tape, x, memory, h, c, mask):
    covered, context, steps, join = zeros(tape, x, SOURCE), zeros(tape, x, INPUTS), [], layers.Concatenate("join")
    for x_t in tape(Unstack("unstack"), x):
        h, c = tape(decoder.lstm.cell, tape(join, x_t, context), h, c)
        context, a = tape(decoder.attention.step, h, memory, covered, mask=mask)
        covered = tape(layers.Add("covered"), covered, a)
        steps.append((tape(join, h, context), a))
    return tuple(tape(Stack("stack"), *outputs) for outputs in zip(*steps, strict=True))


def build(kind, ops):
    rng = np.random.default_rng(0)
    x, memory, state = (BATCH, TIME, INPUTS), (BATCH, SOURCE, INPUTS), (BATCH, HIDDEN)
    attention = layers.Attention.random("attention", HIDDEN, INPUTS, 7, rng, coverage=kind != "attention")
    decoder = layers.Decoder("decoder", layers.LSTM.random("decoder", 2 * INPUTS, HIDDEN, rng), attention)
    masked = {"mask": ops.xp.asarray(np.arange(SOURCE) < np.array([[SOURCE], [3]]))}
    layer, steps, shapes, options = {
        "lstm": (layers.LSTM.random("lstm", INPUTS, HIDDEN, rng), lstm_steps, [x, state, state], {}),
        "bilstm": (layers.BiLSTM.random("bilstm", INPUTS, HIDDEN, rng), bilstm_steps, [x], {}),
        "attention": (attention, attention_steps, [(BATCH, TIME, HIDDEN), memory], masked),
        "covering attention": (attention, attention_steps, [(BATCH, TIME, HIDDEN), memory], masked),
        "decoder": (decoder, decoder_steps, [x, memory, state, state], masked),
    }[kind]
    layer = layer.converted(lambda array: ops.xp.asarray(rng.normal(0, 0.5, array.shape)))
    return layer, steps, [ops.xp.asarray(rng.normal(size=shape)) for shape in shapes], options


def both_ways(kind, ops, leading, used=slice(None)):
    """For the fused layer and then the steps: the layer, the tape, its inputs, its outputs and random seeds."""
    layer, steps, arrays, options = build(kind, ops)
    for fused in (True, False):
        tape, rng = Tape(), np.random.default_rng(1)
        inputs = [tape.input(array, f"input {n}") for n, array in enumerate(arrays)]
        outputs = tape(layer, *inputs, **options) if fused else steps(layer, tape, *inputs, **options)
        yield layer, tape, inputs, {y: ops.xp.asarray(rng.normal(size=(*leading, *y.shape))) for y in outputs[used]}


KINDS = ["lstm", "bilstm", "attention", "covering attention", "decoder"]


@pytest.mark.parametrize("kind", KINDS)
def test_outputs_and_gradients(kind, ops):
    results = []
    for layer, tape, inputs, seeds in both_ways(kind, ops, ()):
        gradients = Gradients()
        reached = tape.backward(seeds, gradients)
        of_weights = [gradients[array] for array in layer.parameters().values()]
        results.append([*(y.data for y in seeds), *(reached[x] for x in inputs), *of_weights])
    for fused, plain in zip(*results, strict=True):
        close(to_host(fused), to_host(plain))


@pytest.mark.parametrize("used", [slice(1), slice(None)], ids=["first output", "all outputs"])
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("kind", KINDS)
def test_relevance_and_every_line_of_the_ledger(kind, rule, used, ops):
    results = []
    for _, tape, inputs, seeds in both_ways(kind, ops, (6,), used):
        if kind == "decoder":  # maps that end at different steps, and all before the last
            live = ops.xp.asarray(np.arange(TIME) < np.array([0, 1, 1, 2, 3, 1])[:, None, None])[..., None]
            seeds = {y: seed * live for y, seed in seeds.items()}
        found = tape.relevance(seeds, RULES[rule])
        maps = {f"map of {x.name}": to_host(found.inputs[x]) for x in inputs if x in found.inputs}
        results.append(maps | found.ledger.entries)
    for name in results[0] | results[1]:
        fused, plain = np.broadcast_arrays(*(result.get(name, 0.0) for result in results))
        close(fused, plain, 1e-8)
