"""Numbers that were computed apart from the product."""

from pathlib import Path

import numpy as np
import oracle
import pytest
from tiny_models import close, random_model, text, words

import minilrp
from minilrp.attribution.method import Case
from minilrp.engine.backend import to_host
from minilrp.layers import BiLSTM, Dense, lstm_stack
from minilrp.training.step import loss_and_gradients

GOLDEN = Path(__file__).with_name("golden")


@pytest.fixture(params=["summarizer", "pointer"])
def golden(request):
    return dict(np.load(GOLDEN / f"{request.param}.npz"))


@pytest.fixture
def case(golden, device):
    arrays = {key.removeprefix("weights/"): array for key, array in golden.items() if key.startswith("weights/")}
    model = minilrp.Summarizer.from_arrays(arrays, words(30)).to(device)
    (source,) = model.read(text(golden["source"]))
    return Case(model, source, model.target(text(golden["summary"]), source))


def test_forward(golden, case):
    close(case.attention, golden["attention"])
    network = case.model.network
    mixed = next(node for node in case.trace.tape.nodes if node.layer is network.mix).outputs[0].data
    close(to_host(Dense("", network.output.weight, network.output.bias).forward(mixed)[0])[0], golden["logits"])
    if "copied" in golden:
        p, shares = np.exp(to_host(case.trace.run.log_p.data)[0]), case.trace.tape.saved(case.trace.run.log_p)
        close(p * to_host(shares.generated)[0], golden["generated"])
        close(p[:, None] * to_host(shares.copied[..., None] * shares.attention * shares.per_mass)[0], golden["copied"])


def test_loss_and_gradients(golden, case):
    loss, gradients = loss_and_gradients(case.model, [(case.source.ids, case.summary.ids)])
    close(loss.total, golden["loss"])
    assert {f"gradients/{name}" for name in gradients} == {key for key in golden if key.startswith("gradients/")}
    for name, gradient in gradients.items():
        close(to_host(gradient), golden[f"gradients/{name}"])


@pytest.mark.parametrize("method", ["paper", "epsilon"])
def test_relevance(golden, case, method):
    e = minilrp.explain(case.model, case.source.text, case.summary.text, method)
    close(e.relevance, golden[f"{method}/source"])
    close(e.ledger.start, golden[f"{method}/start"])
    close(e.ledger["initial states"], golden[f"{method}/initial_states"])
    close(np.column_stack([e.ledger["start token"], e.earlier[:, :-1]]), golden[f"{method}/previous_words"])
    close(e.ledger.total, e.ledger.start)


def test_bilstm_classifier(ops):
    golden, tape = np.load(GOLDEN / "bilstm_classifier.npz"), minilrp.Tape()
    x = tape.input(ops.xp.asarray(golden["x"][None]))
    _, final, _ = tape(BiLSTM.from_arrays("encoder", golden).converted(ops.xp.asarray), x)
    logits = tape(Dense.from_arrays("output", golden).converted(ops.xp.asarray), final)
    relevance = tape.relevance({logits: ops.xp.eye(3)[:, None] * logits.data}, minilrp.Rule()).inputs[x]
    close(to_host(logits.data)[0], golden["logits"])
    close(to_host(relevance)[:, 0], golden["relevance"])


@pytest.mark.parametrize("cut", [False, True])
@pytest.mark.parametrize("pointer", [False, True])
def test_oracle_at_awkward_sizes(device, pointer, cut):
    model, rng = random_model(device, pointer, 3, 70, 9, 19), np.random.default_rng(0)
    source, summary = rng.integers(4, 70, 37), rng.integers(4, 70, 70)  # more maps than one walk takes
    arrays = {name: to_host(array) for name, array in model.network.parameters().items()}
    expected = oracle.relevance(arrays, source, summary, 1e-3, 0, through_attention=not cut)[0]
    close(minilrp.explain(model, text(source), text(summary), "epsilon", cut_attention=cut).relevance, expected)


def test_imported_lstm_matches_pytorch(ops):
    """The file holds what PyTorch gave for a two-layer bidirectional nn.LSTM: see golden/README.md."""
    golden, tape, gradients = np.load(GOLDEN / "pytorch_lstm.npz"), minilrp.Tape(), minilrp.Gradients()
    layers = [layer.converted(ops.xp.asarray) for layer in lstm_stack("weights", golden)]
    y = x = tape.input(ops.xp.asarray(golden["x"]))
    for n, layer in enumerate(layers):
        y, h, c = tape(layer, y, mask=ops.xp.asarray(golden["mask"]))
        close(to_host(h.data), np.hstack(golden["h"][2 * n : 2 * n + 2]), 1e-5)
        close(to_host(c.data), np.hstack(golden["c"][2 * n : 2 * n + 2]), 1e-5)
    close(to_host(y.data)[golden["mask"]], golden["y"][golden["mask"]], 1e-5)
    close(to_host(tape.backward({y: ops.xp.asarray(golden["d_y"])}, gradients)[x]), golden["d_x"], 1e-5)
    for n, layer in enumerate(layers):
        for lstm, suffix in zip(layer.directions, ("", "_reverse"), strict=True):
            for field, array in (("weight_ih", lstm.weight_ih), ("weight_hh", lstm.weight_hh), ("bias_ih", lstm.bias)):
                close(to_host(gradients[array]), golden[f"gradients.{field}_l{n}{suffix}"], 1e-5)
