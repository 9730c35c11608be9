"""The two checks that any layer or model must pass. Run them in float64."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minilrp.errors import InputError

from .backend import Array, backend_of, to_host
from .layer import Gradients, Layer
from .rules import Rules
from .tape import Tape, Value, as_tuple

Model = Layer | Callable[..., Any]  # a layer, or a function (tape, *inputs, **options) that returns Values


def _run(model: Model, inputs: Sequence[Array], options: dict[str, Any]) -> tuple[Tape, list[Any], list[Value]]:
    tape = Tape()
    values = [x if x is None else tape.input(x, f"input {n}") for n, x in enumerate(inputs)]
    result = tape(model, *values, **options) if isinstance(model, Layer) else model(tape, *values, **options)
    outputs = [value for value in as_tuple(result) if value.data is not None]
    if any(value.data.dtype != np.float64 for value in outputs):
        raise InputError("the checks need float64: convert the inputs, and the layer with `converted`")
    return tape, values, outputs


def _random(rng: np.random.Generator, like: Array, *leading: int) -> Array:
    return backend_of(like).xp.asarray(rng.standard_normal((*leading, *like.shape)))


def check_gradients(model: Model, *inputs: Array, tolerance: float = 1e-6, seed: int = 0, **options: Any) -> float:
    """Compares `backward` with central differences, along a random direction in each input and each parameter.

    Returns the largest relative error; raises AssertionError, naming the array, above the tolerance.
    """
    rng, gradients, step = np.random.default_rng(seed), Gradients(), 1e-6
    tape, values, outputs = _run(model, inputs, options)
    weights = [_random(rng, output.data) for output in outputs]
    reached = tape.backward(dict(zip(outputs, weights, strict=True)), gradients)
    arrays = {name: (array, gradients[array]) for node in tape.nodes for name, array in node.layer.parameters().items()}
    arrays |= {v.name: (v.data, reached.get(v, 0.0)) for v in values if v is not None and v.data.dtype.kind == "f"}

    def moved(array: Array, change: Array) -> float:
        original = array.copy()
        array += change
        try:
            results = _run(model, inputs, options)[2]
            return sum(float(to_host((y.data * w).sum())) for y, w in zip(results, weights, strict=True))
        finally:
            array[...] = original

    worst = 0.0
    for name, (array, gradient) in arrays.items():
        direction = _random(rng, array)
        measured = (moved(array, step * direction) - moved(array, -step * direction)) / (2 * step)
        claimed = float(to_host((gradient * direction).sum()))
        error = abs(measured - claimed) / max(abs(measured), abs(claimed), 0.1)  # differences are noisy near zero
        if not error <= tolerance:
            raise AssertionError(f"the gradient of {name} gives a slope of {claimed:.9g}, but it is {measured:.9g}")
        worst = max(worst, error)
    return worst


def check_conservation(
    model: Model, *inputs: Array, rules: Rules, tolerance: float = 1e-9, seed: int = 0, **options: Any
) -> float:
    """Sends random relevance back from every output; the ledger must add up to it.

    Returns the relative imbalance; raises AssertionError above the tolerance.
    """
    rng = np.random.default_rng(seed)
    tape, _, outputs = _run(model, inputs, options)
    ledger = tape.relevance({output: _random(rng, output.data, 3) for output in outputs}, rules).ledger
    if not ledger.imbalance <= tolerance:
        raise AssertionError(f"the ledger adds up to {ledger.total.ravel()}, but {ledger.start.ravel()} came in")
    return ledger.imbalance
