"""A container that runs layers one after another."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from minilrp.engine.backend import Array
from minilrp.engine.layer import Layer
from minilrp.engine.tape import Tape, Value, as_tuple
from minilrp.errors import InputError


class Sequential(Layer):
    """Each layer reads the first output of the one before. Call it as any layer: tape(model, x, mask=mask).

    `mask` [batch, time] marks the real positions, and `rng` turns dropout on. Each goes to the layers that take an
    option of that name. A layer that changes the time axis gives the new mask in `mask_after(mask)`.
    """

    layers: Sequence[Layer]

    def __post_init__(self) -> None:
        if not isinstance(self.layers, list | tuple) or not all(isinstance(layer, Layer) for layer in self.layers):
            raise InputError(f"{self.name} needs a flat list of layers; unpack a stack, as in [*lstm_stack(...), head]")

    def run(self, tape: Tape, x: Value, mask: Array = None, rng: np.random.Generator | None = None) -> Value:
        for layer in self.layers:
            options = {name: value for name, value in (("mask", mask), ("rng", rng)) if name in _options(layer)}
            x = as_tuple(tape(layer, x, **options))[0]
            mask = _mask_after(layer, mask)
        return x

    def mask_after(self, mask: Array) -> Array:
        for layer in self.layers:
            mask = _mask_after(layer, mask)
        return mask


def _mask_after(layer: Layer, mask: Array) -> Array:
    return layer.mask_after(mask) if mask is not None and hasattr(layer, "mask_after") else mask


def _options(layer: Any) -> set[str]:
    return set(inspect.signature(layer.forward if hasattr(layer, "forward") else layer.run).parameters)
