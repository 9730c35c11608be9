"""Every layer and the whole model, over seeded random shapes and lengths."""

from dataclasses import dataclass

import numpy as np
import pytest
from tiny_models import close, random_model

from minilrp import (
    AlphaBeta,
    Epsilon,
    Gamma,
    Gradients,
    Layer,
    MinilrpError,
    Proportional,
    Rule,
    Tape,
    Uniform,
    check_conservation,
    check_gradients,
    layers,
)
from minilrp.engine.backend import to_host
from minilrp.engine.matching import rule_for
from minilrp.errors import NonFiniteError
from minilrp.models.lstm.batch import make_batch

RULES = {
    "epsilon": Rule(),
    "paper": Rule(Epsilon(1e-5, share=1)),
    "tempered": layers.AttentionRule(Epsilon(1e-4, share=0.5), temperature=3),
    "gamma": Rule(Gamma()),
    "alpha-beta": Rule(AlphaBeta(2, eps=1e-4)),
    "uniform": Rule(products=Uniform()),
    "proportional": Rule(Gamma(), Proportional()),
    "shared out to gates": Rule(Epsilon(1e-3, share=0.5), Uniform()),
    "cut, and even copies": layers.with_attention_cut(layers.CopyRule(even=0.5)),
    "no stabiliser": Rule(Epsilon(0)),
}
KINDS = [
    "dense", "dense without bias", "embedding", "tanh", "concatenate", "sum", "lstm", "reversed lstm from a state",
    "bilstm", "attention", "covering attention", "decoder", "output", "copy", "coverage", "model", "pointer model",
    "relu", "sigmoid", "silu", "gelu", "tanh gelu", "add", "layer norm", "rms norm", "gru",
    "reversed gru from a state", "bigru", "conv", "strided conv", "mean pool", "max pool", "last pool", "dropout",
    "sequential",
]  # fmt: skip


def build(kind, seed, ops):
    """A layer, its inputs and its options."""
    rng, move = np.random.default_rng(seed), ops.xp.asarray
    batch, time, source, inputs, hidden = (int(n) for n in rng.integers(1, (4, 7, 9, 8, 20)))

    def normal(*shape):
        return move(rng.standard_normal(shape))

    def mask(length):
        return move(np.arange(length) < rng.integers(1, length + 1, (batch, 1)))

    def attention(coverage):
        return layers.Attention.random("attention", hidden, inputs, 5, rng, coverage)

    if kind.endswith("model"):
        model = random_model(ops.NAME, kind != "model", seed, 12, inputs, hidden)
        sources = [rng.integers(4, 14, rng.integers(1, 9), np.int32) for _ in range(batch)]
        summaries = [np.append(rng.integers(4, 12, rng.integers(5)), ids[0]) for ids in sources]
        data = make_batch(sources, summaries, model.config, ops)
        return lambda tape: tuple(model.network.loss_terms(tape, data)), (), {}
    if kind == "dropout":
        dropout = layers.Dropout("dropout", 0.3)
        return lambda tape, x: tape(dropout, x, rng=np.random.default_rng(seed)), [normal(batch, time, inputs)], {}
    x, memory, state = (
        normal(batch, time, inputs),
        normal(batch, source, inputs),
        (normal(batch, hidden), normal(batch, hidden)),
    )
    ids, weights = move(rng.integers(7, size=(batch, time), dtype=np.int32)), abs(normal(batch, time, source)) + 0.01
    held = move(np.concatenate([to_host(ids), rng.integers(7, size=(batch, source), dtype=np.int32)], 1))
    mixed = (
        -abs(normal(batch, time)),
        normal(batch, time, 1),
        abs(normal(batch, time, time + source)) + 0.01,
    )
    holes = move(rng.random((batch, time)) < 0.5)  # some rows are empty
    stack = [
        layers.Embedding.random("embedding", 7, inputs, rng),
        layers.Sequential("block", [layers.Conv1d.random("conv", inputs, 3, 3, rng, padding=1, stride=2)]),
        layers.BiGRU.random("gru", 3, 2, rng),
        layers.MeanPool("pool"),
        layers.Dense.random("head", 4, 2, rng),
    ]
    layer, arrays, options = {
        "dense": (layers.Dense.random("dense", inputs, hidden, rng), [x], {}),
        "dense without bias": (layers.Dense.random("dense", inputs, hidden, rng, bias=False), [x[:, 0]], {}),
        "embedding": (layers.Embedding.random("embedding", 7, hidden, rng), [ids], {}),
        "tanh": (layers.Tanh("tanh"), [x], {}),
        "relu": (layers.ReLU("relu"), [x], {}),
        "sigmoid": (layers.Sigmoid("sigmoid"), [x], {}),
        "silu": (layers.SiLU("silu"), [x], {}),
        "gelu": (layers.GELU("gelu"), [3 * x], {}),
        "tanh gelu": (layers.GELU("gelu", "tanh"), [3 * x], {}),
        "add": (layers.Add("add"), [x, normal(*x.shape), normal(*x.shape)], {}),
        "layer norm": (
            layers.LayerNorm("norm", np.ones(inputs + 2), np.ones(inputs + 2)),
            [normal(batch, time, inputs + 2)],
            {},
        ),
        "rms norm": (layers.RMSNorm("norm", np.ones(inputs)), [x], {}),
        "concatenate": (layers.Concatenate("join"), [x, normal(batch, time, 2)], {}),
        "sum": (layers.SumDirections("sum"), [normal(batch, 2 * hidden)], {}),
        "lstm": (layers.LSTM.random("lstm", inputs, hidden, rng), [x], {"mask": mask(time)}),
        "reversed lstm from a state": (
            layers.LSTM.random("lstm", inputs, hidden, rng, True),
            [x, *state],
            {"mask": mask(time)},
        ),
        "bilstm": (layers.BiLSTM.random("bilstm", inputs, hidden, rng), [x], {"mask": mask(time)}),
        "gru": (layers.GRU.random("gru", inputs, hidden, rng), [x], {"mask": mask(time)}),
        "reversed gru from a state": (
            layers.GRU.random("gru", inputs, hidden, rng, True),
            [x, state[0]],
            {"mask": mask(time)},
        ),
        "bigru": (layers.BiGRU.random("bigru", inputs, hidden, rng), [x], {"mask": mask(time)}),
        "conv": (layers.Conv1d.random("conv", inputs, hidden, 4, rng, padding="same"), [x], {"mask": mask(time)}),
        "strided conv": (layers.Conv1d.random("conv", inputs, 3, 2, rng, padding=2, stride=2, dilation=3), [x], {}),
        "mean pool": (layers.MeanPool("pool"), [x], {"mask": holes}),
        "max pool": (layers.MaxPool("pool"), [x], {"mask": holes}),
        "last pool": (layers.LastPool("pool", bidirectional=True), [x], {"mask": holes}),
        "sequential": (layers.Sequential("model", stack), [ids], {"mask": mask(time)}),
        "attention": (attention(False), [normal(batch, time, hidden), memory], {"mask": mask(source)}),
        "covering attention": (attention(True), [normal(batch, time, hidden), memory], {"mask": mask(source)}),
        "decoder": (
            layers.Decoder("decoder", layers.LSTM.random("decoder", 2 * inputs, hidden, rng), attention(True)),
            [x, memory, *state],
            {"mask": mask(source)},
        ),
        "output": (layers.Output.random("output", inputs, 5, rng), [x], {"words": ids}),
        "copy": (layers.CopyMixture("copy", 5), [*mixed, held], {"words": ids}),
        "coverage": (layers.CoverageLoss("coverage"), [weights], {}),
    }[kind]
    return layer.converted(lambda array: 0.5 * normal(*array.shape)), arrays, options


@pytest.mark.parametrize("kind", KINDS)
def test_gradients(kind, ops):
    for seed in range(3):
        layer, inputs, options = build(kind, seed, ops)
        assert check_gradients(layer, *inputs, **options) < 1e-6


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("kind", KINDS)
def test_the_ledger_adds_up(kind, rule, ops):
    for seed in range(3):
        layer, inputs, options = build(kind, seed, ops)
        assert check_conservation(layer, *inputs, rules=RULES[rule], **options) < 1e-9


@dataclass(frozen=True)
class Leaky:
    fault: str

    def split(self, summed):
        split = Epsilon().split(summed)
        if self.fault == "factor":
            return split._replace(terms=(split.terms[0]._replace(factor=split.terms[0].factor * 1.000001),))
        return split._replace(stabiliser=-split.stabiliser)


@pytest.mark.parametrize("fault", ["factor", "stabiliser"])
@pytest.mark.parametrize("kind", ["dense", "sum", "lstm", "attention", "decoder", "output", "model", "pointer model"])
def test_a_planted_error_in_a_rule_is_caught(kind, fault, ops):
    layer, inputs, options = build(kind, 0, ops)
    with pytest.raises(AssertionError, match="ledger adds up to"):
        check_conservation(layer, *inputs, rules=Rule(Leaky(fault)), **options)


@pytest.mark.parametrize("factor", [1.001, np.nan])
def test_a_planted_error_in_a_gradient_is_caught(factor):
    class Wrong(layers.Tanh):
        def backward(self, y, gradients, d_y):
            return factor * super().backward(y, gradients, d_y)

    with pytest.raises(AssertionError, match="gradient of input 0"):
        check_gradients(Wrong("wrong"), np.linspace(-1, 1, 12).reshape(2, 6))


def test_gamma_and_alpha_beta_follow_their_textbook_equations():
    rng = np.random.default_rng(0)
    dense, x, arriving = (
        layers.Dense("dense", rng.normal(size=(4, 6)), rng.normal(size=4)),
        rng.normal(size=(1, 6)),
        rng.normal(size=4),
    )
    parts = np.vstack([x.T * dense.weight.T, dense.bias])
    above, below = parts.clip(0), parts.clip(None, 0)
    boosted = parts + 0.25 * np.where(parts.sum(0) >= 0, above, below)
    for rule, shares in (
        (Gamma(0.25, 1e-13), boosted / boosted.sum(0)),
        (AlphaBeta(2, 1e-13), 2 * above / above.sum(0) - below / below.sum(0)),
    ):
        tape = Tape()
        value = tape.input(x)
        close(
            tape.relevance({tape(dense, value): arriving[None, None]}, Rule(rule)).inputs[value][0, 0],
            shares[:-1] @ arriving,
        )


def test_uniform_products_give_each_gate_its_half():
    """One step from a zero cell: o gets a half, i and g a quarter each, and each gate reads one input."""
    lstm, tape = layers.LSTM("lstm", np.eye(4), np.zeros((4, 1)), np.zeros(4)), Tape()
    x = tape.input(np.array([[[0.3, -0.4, 0.9, 0.7]]]))
    result = tape.relevance({tape(lstm, x)[1]: np.ones((1, 1, 1))}, Rule(Epsilon(1e-13), Uniform()))
    moved = 1 - 0.5 / (1 / (1 + np.exp([-0.3, -0.7])) + 1e-4)
    close(result.inputs[x].ravel(), [0.25 * moved[0], 0, 0.25, 0.5 * moved[1]])


def test_rules_go_by_name_then_by_type():
    lstm, (a, b, c) = layers.LSTM.random("encoder.forward", 2, 2, np.random.default_rng(0)), list(RULES.values())[:3]
    assert rule_for({Layer: a, layers.LSTM: b}, lstm) is b
    assert rule_for({layers.LSTM: a, "encoder": b, "encoder.forward": c}, lstm) is c
    assert rule_for({layers.LSTM: a, "encoder": b}, lstm) is b
    with pytest.raises(MinilrpError, match=r"no rule for the layer LSTM\('encoder.forward'\)"):
        check_conservation(lstm.converted(np.float64), np.ones((1, 2, 2)), rules={})


def test_the_ways_back_leave_the_record_unchanged(ops):
    run, tape = build("pointer model", 1, ops)[0], Tape()
    seeds = {value: 1 + 0 * value.data for value in run(tape)}

    def walk():
        gradients, ledger = Gradients(), tape.relevance({v: s[None] for v, s in seeds.items()}, RULES["uniform"]).ledger
        tape.backward(seeds, gradients)
        return [*ledger.entries.values(), to_host(gradients[tape.nodes[0].layer.weight])]

    for first, second in zip(walk(), walk(), strict=True):
        close(first, second, 1e-12)


def test_arrays_that_do_not_fit_never_reach_a_kernel():
    lstm, tape = layers.LSTM.random("lstm", 2, 3, np.random.default_rng(0)), Tape()
    y = tape(lstm, tape.input(np.ones((1, 4, 2), np.float32)))[0]
    with pytest.raises(ValueError, match=r"needs \(1, 1, 4, 3\)"):
        tape.relevance({y: y.data}, Rule())
    with pytest.raises(TypeError, match="same precision"):
        lstm.forward(np.ones((1, 4, 2)))
    with pytest.raises(ValueError, match="rows"):
        layers.LSTM("lstm", lstm.weight_ih[:4], lstm.weight_hh, lstm.bias)
    assert tape.relevance({y: np.ones((2, 1, 4, 3))}, Rule()).ledger.imbalance < 1e-5  # a float64 start is converted


def test_a_non_finite_map_names_its_layer():
    tape, broken = Tape(), layers.Dense("broken", np.full((2, 2), np.nan))
    y = tape(layers.Dense("sound", np.eye(2)), tape(broken, tape.input(np.ones((1, 2)))))
    with pytest.raises(NonFiniteError, match="Dense\\('broken'\\)"):
        tape.relevance({y: y.data[None]}, Rule())


@pytest.mark.parametrize("switch", [-1e4, 1e4])
def test_the_loss_stays_finite_when_the_switch_saturates(switch, ops):
    """The words: in both, only in the vocabulary, only in the article (twice), and in neither."""
    xp, mixture = ops.xp, layers.CopyMixture("copy", 10)
    scores, attention = xp.full((1, 4), -3, np.float32), xp.full((1, 4, 4), 0.25, np.float32)
    source, words = xp.asarray([[4, 10, 10, 6]]), xp.asarray([[4, 5, 10, 11]])
    (log_p, _), saved = mixture.forward(scores, xp.full((1, 4, 1), switch, np.float32), attention, source, words=words)
    for array in (log_p, *mixture.backward(saved, Gradients(), 1 + 0 * scores, None)[:3]):
        assert np.isfinite(to_host(array)).all()
    close(to_host(log_p)[0, 2], np.log(0.5) - max(switch, 0), 1e-6)
