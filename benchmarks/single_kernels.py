"""Single kernels, through the layers that hold them, beside plain NumPy and PyTorch.

A size is (rows, steps, hidden): rows are articles, or maps for relevance. Each contender gives a function whose
first result is compared. The plain versions are written once, for NumPy arrays and PyTorch tensors alike.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from minilrp.engine.backend import choose_backend
from minilrp.engine.flow import Flow
from minilrp.engine.layer import Gradients
from minilrp.engine.rules import Rule
from minilrp.layers import LSTM, Attention, Output

from .contenders import import_pytorch

SIZES = ((1, 100, 64), (16, 400, 128), (16, 400, 256))
KERNELS = ("LSTM forward", "LSTM backward", "LSTM relevance", "Attention", "Softmax with loss", "Adagrad step")
_QUERIES, _WORDS_A_UNIT, _EPS = 20, 100, 1e-3


def _inputs(size: tuple[int, int, int], convert: Callable[[np.ndarray], Any]) -> SimpleNamespace:
    (rows, steps, n), rng = size, np.random.default_rng(0)

    def normal(*shape: int) -> Any:
        return convert(rng.standard_normal(shape, np.float32))

    return SimpleNamespace(
        lstm=LSTM.random("lstm", n, n, rng).converted(convert),
        attention=Attention.random("attention", n, n, n, rng).converted(convert),
        output=Output("output", normal(_WORDS_A_UNIT * n, n) / n**0.5, normal(_WORDS_A_UNIT * n)),
        x=normal(rows, steps, n),
        arriving=normal(rows, steps, n),
        state=normal(rows, _QUERIES, n),
        words=convert(rng.integers(_WORDS_A_UNIT * n, size=(rows, _QUERIES))),
        gradient=normal(_WORDS_A_UNIT * n, n),
        squares=normal(_WORDS_A_UNIT * n, n) ** 2 + 0.1,
    )


def ours(kernel: str, size: tuple[int, int, int], device: str) -> Callable[[], Any]:
    ops = choose_backend(device)
    a = _inputs(size, ops.xp.asarray)
    saved, first = a.lstm.forward(a.x)[1], a.lstm.forward(a.x[:1])[1]

    def relevance() -> Any:
        return a.lstm.relevance(first, Flow(Rule()), a.arriving[:, None] * first.state[:, 1:], None, None)[0][:, 0]

    def loss() -> Any:
        (_, log_p), record = a.output.forward(a.state, words=a.words)
        return a.output.backward(record, Gradients(), None, 0 * log_p - 1)

    def adagrad() -> Any:
        ops.adagrad(a.output.weight, a.gradient, a.squares, 1.0, 0.15)
        return a.output.weight[:1]

    work = {
        "LSTM forward": lambda: a.lstm.forward(a.x)[0][0],
        "LSTM backward": lambda: a.lstm.backward(saved, Gradients(), a.arriving, None, None)[0],
        "LSTM relevance": relevance,
        "Attention": lambda: a.attention.forward(a.state, a.x)[0][0],
        "Softmax with loss": loss,
        "Adagrad step": adagrad,
    }[kernel]
    return lambda: ops.to_host(work())


def _lstm_steps(xp: Any, lstm: LSTM, x: Any) -> list[SimpleNamespace]:
    n, projected, steps = lstm.hidden, x @ lstm.weight_ih.T + lstm.bias, []
    h = c = 0 * projected[:, 0, :n]
    for t in range(x.shape[1]):
        z = projected[:, t] + h @ lstm.weight_hh.T
        gates = 1 / (1 + xp.exp(-z))
        s = SimpleNamespace(i=gates[:, :n], f=gates[:, n : 2 * n], o=gates[:, 3 * n :], z=z[:, 2 * n : 3 * n], h=h, c=c)
        s.g = xp.tanh(s.z)
        s.new_c = c = s.f * c + s.i * s.g
        s.new_h = h = s.o * xp.tanh(c)
        steps.append(s)
    return steps


def _lstm_backward(lstm: LSTM, x: np.ndarray, steps: list[SimpleNamespace], arriving: np.ndarray) -> tuple:
    d_h, d_c, d_z = 0, 0, np.empty((*x.shape[:2], 4 * lstm.hidden), x.dtype)
    for t, s in reversed(list(enumerate(steps))):
        d_h, shown = d_h + arriving[:, t], np.tanh(s.new_c)
        d_c = d_c + d_h * s.o * (1 - shown**2)
        parts = d_c * s.g * s.i * (1 - s.i), d_c * s.c * s.f * (1 - s.f), d_c * s.i * (1 - s.g**2)
        d_z[:, t] = np.hstack([*parts, d_h * shown * s.o * (1 - s.o)])
        d_h, d_c = d_z[:, t] @ lstm.weight_hh, d_c * s.f
    rows, read = d_z.reshape(-1, d_z.shape[-1]), np.concatenate([x, np.stack([s.h for s in steps], 1)], -1)
    return (rows @ lstm.weight_ih).reshape(x.shape), rows.T @ read.reshape(len(rows), -1), rows.sum(0)


def _lstm_relevance(xp: Any, lstm: LSTM, x: Any, steps: list[SimpleNamespace], arriving: Any) -> Any:
    r_h, r_c, ratios, candidate = 0, 0, [], slice(2 * lstm.hidden, 3 * lstm.hidden)
    for t, s in reversed(list(enumerate(steps))):
        ratio = (r_c + r_h + arriving[:, t] * s.new_h) / (s.new_c + _EPS * xp.sign(s.new_c))
        ratios.append(ratio * (s.i * s.g / (s.z + _EPS * xp.sign(s.z))))
        r_h, r_c = s.h * (ratios[-1] @ lstm.weight_hh[candidate]), ratio * (s.f * s.c)
    stacked = xp.stack(ratios[::-1], 1)
    return x * (stacked.reshape(-1, lstm.hidden) @ lstm.weight_ih[candidate]).reshape(stacked.shape)


def _attention(xp: Any, layer: Attention, state: Any, memory: Any) -> Any:
    keys, queries, contexts = memory @ layer.keys.weight.T, state @ layer.query.weight.T + layer.query.bias, []
    for t in range(state.shape[1]):
        weights = xp.exp(xp.tanh(keys + queries[:, t, None]) @ layer.score.weight[0])
        contexts.append(((weights / weights.sum(1)[:, None])[:, None] @ memory)[:, 0])
    return xp.stack(contexts, 1)


def numpy(kernel: str, size: tuple[int, int, int], device: str) -> Callable[[], Any]:
    a = _inputs(size, np.asarray)
    steps, first = _lstm_steps(np, a.lstm, a.x), _lstm_steps(np, a.lstm, a.x[:1])

    def loss() -> tuple:
        x = a.state.reshape(-1, size[2])
        p = x @ a.output.weight.T + a.output.bias
        np.exp(p - p.max(1, keepdims=True), out=p)
        p /= p.sum(1, keepdims=True)
        p[np.arange(len(p)), a.words.ravel()] -= 1
        return (p @ a.output.weight).reshape(a.state.shape), p.T @ x, p.sum(0)

    def adagrad() -> np.ndarray:
        a.squares += a.gradient**2
        a.output.weight[...] -= 0.15 * a.gradient / np.sqrt(a.squares)
        return a.output.weight[:1]

    return {
        "LSTM forward": lambda: np.stack([s.new_h for s in _lstm_steps(np, a.lstm, a.x)], 1),
        "LSTM backward": lambda: _lstm_backward(a.lstm, a.x, steps, a.arriving)[0],
        "LSTM relevance": lambda: _lstm_relevance(np, a.lstm, a.x[:1], first, a.arriving),
        "Attention": lambda: _attention(np, a.attention, a.state, a.x),
        "Softmax with loss": lambda: loss()[0],
        "Adagrad step": adagrad,
    }[kernel]


def pytorch(kernel: str, size: tuple[int, int, int], device: str) -> Callable[[], Any]:
    torch = import_pytorch(device)
    a, lstm = _inputs(size, torch.tensor), torch.nn.LSTM(size[2], size[2], batch_first=True)
    weights = a.lstm.weight_ih, a.lstm.weight_hh, a.lstm.bias, 0 * a.lstm.bias
    lstm.load_state_dict(dict(zip(lstm.state_dict(), weights, strict=True)))
    first, x = _lstm_steps(torch, a.lstm, a.x[:1]), a.x.clone().requires_grad_()
    hidden, learned = lstm(x)[0], [each.clone().requires_grad_() for each in (a.state, a.output.weight, a.output.bias)]
    optimizer = torch.optim.Adagrad([learned[1]], 0.15, fused=device == "cpu" or None)
    learned[1].grad, optimizer.state[learned[1]]["sum"] = a.gradient, a.squares

    def loss() -> Any:
        logits = torch.nn.functional.linear(*learned).flatten(0, 1)
        return torch.autograd.grad(
            torch.nn.functional.cross_entropy(logits, a.words.ravel(), reduction="sum"), learned
        )[0]

    work = {
        "LSTM forward": lambda: lstm(x)[0],
        "LSTM backward": lambda: torch.autograd.grad(hidden, [x, *lstm.parameters()], a.arriving, retain_graph=True)[0],
        "LSTM relevance": lambda: _lstm_relevance(torch, a.lstm, a.x[:1], first, a.arriving),
        "Attention": lambda: _attention(torch, a.attention, a.state, a.x),
        "Softmax with loss": loss,
        "Adagrad step": lambda: optimizer.step() or learned[1][:1],
    }[kernel]
    return lambda: work().detach().cpu().numpy()


CONTENDERS = {"minilrp": ours, "NumPy": numpy, "PyTorch": pytorch}
