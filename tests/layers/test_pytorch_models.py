"""Models from PyTorch's state_dict give PyTorch's numbers, or are refused. See golden/README.md."""

import numpy as np
import pytest
from running import ROOT
from tiny_models import close

from minilrp import Gradients, MinilrpError, Rule, Tape
from minilrp.engine.backend import to_host
from minilrp.layers import (
    GELU,
    LSTM,
    Attention,
    BiLSTM,
    Conv1d,
    Dense,
    Dropout,
    Embedding,
    LastPool,
    LayerNorm,
    MaxPool,
    MeanPool,
    ReLU,
    RMSNorm,
    Sequential,
    Sigmoid,
    SiLU,
    gru_stack,
    lstm_stack,
)

GOLDEN = ROOT / "tests" / "golden"
MODELS = {
    "reviews": lambda a: [
        Embedding.from_arrays("embedding", a),
        *lstm_stack("lstm", a),
        MeanPool("pool"),
        Dense.from_arrays("hidden", a),
        ReLU("relu"),
        Dropout("dropout", 0.2),
        Dense.from_arrays("head", a),
    ],
    "sensors": lambda a: [*gru_stack("gru", a), LastPool("pool"), Dense.from_arrays("head", a)],
    "topics": lambda a: [
        Embedding.from_arrays("embedding", a),
        Conv1d.from_arrays("conv", a, padding=1),
        ReLU("relu"),
        MaxPool("pool"),
        Dense.from_arrays("head", a),
    ],
    "options": lambda a: [
        Conv1d.from_arrays("wide", a, padding=3, stride=2, dilation=2),
        SiLU("silu"),
        Conv1d.from_arrays("same", a, padding="same"),
        GELU("gelu"),
        Conv1d.from_arrays("valid", a),
        LayerNorm.from_arrays("norm", a),
        *gru_stack("gru", a),
        LastPool("pool", bidirectional=True),
        RMSNorm.from_arrays("rms", a),
        Sigmoid("sigmoid"),
    ],
}


def within(arrays, folder):
    return {key.removeprefix(folder): arrays[key] for key in arrays if key.startswith(folder)}


def example(name):
    return dict(np.load(ROOT / "examples" / f"{name}.npz"))


@pytest.mark.parametrize("name", MODELS)
def test_outputs_and_gradients_are_pytorchs(name, ops):
    golden, move, tape = within(np.load(GOLDEN / "pytorch_models.npz"), f"{name}/"), ops.xp.asarray, Tape()
    model = Sequential(name, MODELS[name](within(golden, "weights/") or example(name))).converted(move)
    x, gradients = tape.input(move(golden["x"])), Gradients()
    y = tape(model, x, mask=move(golden["mask"]))
    close(to_host(y.data), golden["y"], 1e-5)
    reached = tape.backward({y: move(golden["d_y"])}, gradients)
    if "d_x" in golden:
        close(to_host(reached[x]), golden["d_x"], 1e-5)
    # Loading the gradients as if they were weights gives them our names. An LSTM's two biases, which have the same
    # gradient, are added up by that.
    expected = Sequential(name, MODELS[name](within(golden, "gradients/"))).parameters()
    for key, array in model.parameters().items():
        close(to_host(gradients[array]), expected[key] / (2 if key.startswith("lstm") and "bias" in key else 1), 1e-5)


@pytest.mark.parametrize("name", ["reviews", "sensors", "topics"])
def test_the_maps_find_the_planted_evidence(name):
    arrays, tape = example(name), Tape()
    inputs, mask = arrays.get("series"), None
    if inputs is None:
        ids = [[list(arrays["words"]).index(word) for word in text.split()] for text in arrays["texts"]]
        inputs = np.array([np.pad(row, (0, 40 - len(row))) for row in ids])
        mask = inputs > 0
    x = tape.input(inputs)
    logits = tape(Sequential(name, MODELS[name](arrays)), x, mask=mask)
    assert np.array_equal(logits.data.argmax(1), arrays["labels"])
    start = logits.data * np.eye(logits.shape[1])[arrays["labels"]]
    maps = tape.relevance({logits: start[None]}, Rule()).inputs[x].reshape(50, 40, -1).sum(-1)
    assert arrays["evidence"][np.arange(50), maps.argmax(1)].mean() >= 0.9


def test_a_pruned_lstm_is_refused():
    with pytest.raises(MinilrpError, match=r"weight_ih_l1_orig.*make pruning .* permanent"):
        lstm_stack("", np.load(GOLDEN / "pruned_lstm.npz"))


@pytest.mark.parametrize(
    "build",
    [
        lambda rng: Dense.random("layer", 2, 3, rng),
        lambda rng: Embedding.random("layer", 2, 3, rng),
        lambda rng: Conv1d.random("layer", 2, 3, 2, rng),
        lambda rng: LayerNorm("layer", np.ones(2), np.ones(2)),
        lambda rng: RMSNorm("layer", np.ones(2)),
        lambda rng: LSTM.random("layer", 2, 3, rng),
        lambda rng: BiLSTM.random("layer", 2, 3, rng),
        lambda rng: Attention.random("layer", 2, 3, 4, rng),
    ],
)
def test_every_loader_refuses_an_array_that_it_does_not_read(build):
    layer = build(np.random.default_rng(0))
    arrays = layer.parameters() | {"layers.weight": np.ones(2)}  # that one is another layer's
    assert type(layer).from_arrays("layer", arrays).parameters().keys() == layer.parameters().keys()
    with pytest.raises(MinilrpError, match=r"no place for the arrays layer\.running_mean$"):
        type(layer).from_arrays("layer", arrays | {"layer.running_mean": np.ones(2)})


def test_a_stack_is_refused_if_it_is_incomplete_or_of_the_other_kind():
    arrays = example("sensors")
    for missing in ("gru.bias_ih_l0", "gru.bias_hh_l1", "gru.weight_ih_l1"):
        with pytest.raises(MinilrpError, match=r"no array|no place"):
            gru_stack("gru", {key: array for key, array in arrays.items() if key != missing})
    with pytest.raises(MinilrpError, match="'gru' is no LSTM"):
        lstm_stack("gru", arrays)
    unbiased = gru_stack("gru", {key: array for key, array in arrays.items() if "bias" not in key})
    assert [layer.bias_hh.any() for layer in unbiased] == [False, False]
