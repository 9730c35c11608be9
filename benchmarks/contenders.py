"""Each contender's way of doing a piece of work.

Each gives a function to time, whose first result is compared: the change in mix.weight, the maps or the words.
It gives None where the contender has no such model.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import minilrp
from minilrp.models.lstm.batch import padded
from minilrp.text.limits import MAX_SOURCE_TOKENS
from minilrp.text.vocabulary import SPECIAL, START
from minilrp.training.optimizers import Optimizer
from minilrp.training.recipe import RECIPES
from minilrp.training.step import loss_and_gradients

from . import avx2
from .works import WRITTEN, Inputs, Work

Timed = Callable[[], Any] | None


def ours(work: Work, inputs: Inputs, device: str, checking: bool) -> Timed:
    words = [*SPECIAL, *(f"w{n}" for n in range(len(SPECIAL), work.config.vocabulary))]
    model = minilrp.Summarizer.from_arrays(inputs.arrays, words).to(device)
    articles, summaries = ([" ".join(words[n] for n in ids) for ids in texts] for texts in inputs[1:])
    if work.job == "train":
        optimizer, pairs = Optimizer(model.network.parameters(), RECIPES["paper"]), list(zip(*inputs[1:], strict=True))

        def step() -> np.ndarray:
            optimizer.step(loss_and_gradients(model, pairs)[1], 0)
            return model.ops.to_host(model.network.mix.weight) - inputs.arrays["mix.weight"]

        return step
    if work.job == "greedy":

        def greedy() -> list[list[int]]:
            texts = model.summarize(articles, max_source=MAX_SOURCE_TOKENS, min_words=WRITTEN, max_words=WRITTEN)
            return [[int(word[1:]) for word in text.split()] for text in texts]

        return greedy
    method: Any = "lrp" if work.job == "lrp" else "epsilon"
    if checking:  # the peers' gradient x input is the epsilon rule as epsilon goes to 0
        model, method = model.to(dtype=np.float64), minilrp.Rule(minilrp.Epsilon(1e-14))
    explain = partial(minilrp.explain, model, articles, summaries, method, MAX_SOURCE_TOKENS, support=work.support)
    return lambda: [each.relevance for each in explain()]


def _padded(inputs: Inputs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The source, the decoder's input and its target, which is -1 at padding."""
    target = padded(inputs.summaries, -1)
    return padded(inputs.sources, 0), np.insert(target[:, :-1].clip(0), 0, START, 1), target


def import_pytorch(device: str) -> Any:
    import torch

    if device == "cuda":  # on the CPU, a default device would only slow every call down
        torch.set_default_device(device)
        torch.backends.cudnn.allow_tf32 = False  # the same precision
    return torch


def pytorch(work: Work, inputs: Inputs, device: str, checking: bool) -> Timed:
    config = work.config
    if work.job == "lrp" or (config.pointer and work.job != "train"):
        return None
    from .peers import peer_torch

    torch = import_pytorch(device)
    model = peer_torch.Summarizer(config.vocabulary, config.embedding, config.hidden, config.pointer, config.coverage)
    model.load_state_dict({name: torch.tensor(array) for name, array in _pytorch_names(inputs.arrays).items()})
    source, previous, target = (torch.tensor(array).long() for array in _padded(inputs))
    if work.job == "train":
        optimizer = torch.optim.Adagrad(
            model.parameters(), 0.15, initial_accumulator_value=0.1, fused=device == "cpu" or None
        )

        def step() -> np.ndarray:
            optimizer.zero_grad()
            (model.pointer_loss if config.pointer else model.loss)(source, previous, target).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 2.0)
            optimizer.step()
            return model.mix.weight.detach().cpu().numpy() - inputs.arrays["mix.weight"]

        return step
    model.requires_grad_(False)
    if work.job == "greedy":
        return lambda: model.greedy(source, WRITTEN).cpu().numpy()
    pairs = [[torch.tensor(ids).long() for ids in pair] for pair in zip(*inputs[1:], strict=True)]
    return lambda: [peer_torch.saliency(model, *pair).cpu().numpy() for pair in pairs]


def _pytorch_names(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    renamed = {}
    for name, array in arrays.items():
        layer, field = name.removeprefix("attention.").rsplit(".", 1)
        suffix = "_l0" * layer.startswith("encoder")
        layer = f"{layer.removeprefix('encoder.')}_lstm" if suffix else layer
        if field == "bias" and (suffix or layer == "decoder"):
            renamed |= {f"{layer}.bias_ih{suffix}": array, f"{layer}.bias_hh{suffix}": 0 * array}
        else:
            renamed[f"{layer}.{field}{suffix}"] = array
    return renamed


def import_jax(device: str) -> Any:
    import jax

    if avx2.held():
        avx2.hold_jax()
    jax.config.update("jax_platforms", device)
    if device == "cuda":
        jax.config.update("jax_default_matmul_precision", "highest")  # the same precision
    return jax


def jax(work: Work, inputs: Inputs, device: str, checking: bool) -> Timed:
    if work.job == "lrp" or work.config.pointer:
        return None
    jax = import_jax(device)
    from .peers import peer_jax

    peer_jax.H = work.config.hidden
    weights = {name: jax.numpy.array(array) for name, array in inputs.arrays.items()}
    source, previous, target = (jax.numpy.asarray(array.T.clip(0)) for array in _padded(inputs))
    if work.job == "train":
        state = [weights, {name: jax.numpy.full_like(array, 0.1) for name, array in weights.items()}]

        def step() -> np.ndarray:
            state[:] = jax.block_until_ready(peer_jax.train_step(*state, source, previous, target))
            return np.array(state[0]["mix.weight"]) - inputs.arrays["mix.weight"]

        return step
    if work.job == "greedy":
        return lambda: np.asarray(peer_jax.greedy(weights, source)).T
    return lambda: [np.asarray(peer_jax.saliency(weights, *pair)) for pair in zip(*inputs[1:], strict=True)]


CONTENDERS = {"minilrp": ours, "PyTorch": pytorch, "JAX": jax}
