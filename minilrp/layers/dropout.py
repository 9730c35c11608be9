"""Dropout, which is off unless it is given randomness."""

import numpy as np

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.flow import Flow
from minilrp.engine.layer import Gradients, Layer
from minilrp.errors import InputError


class Dropout(Layer):
    """y = x, as in PyTorch's evaluation mode. With `rng`, y = x / (1 - rate), but 0 with the probability `rate`."""

    rate: float = 0.5

    def __post_init__(self) -> None:
        if not 0 <= self.rate < 1:
            raise InputError(f"{self.name}: the rate must be at least 0 and below 1, not {self.rate!r}")

    def forward(self, x: Array, *, rng: np.random.Generator | None = None) -> tuple[Array, Array]:
        if rng is None:
            return x, None
        scale = backend_of(x).xp.asarray((rng.random(x.shape) >= self.rate) / (1 - self.rate), x.dtype)
        return x * scale, scale

    def backward(self, scale: Array, gradients: Gradients, d_y: Array) -> Array:
        return d_y if scale is None else d_y * scale

    def relevance(self, scale: Array, flow: Flow, r_y: Array) -> Array:
        if scale is None:
            return r_y
        flow.absorb(f"{self.name} stabiliser", r_y * (scale == 0))
        return r_y * (scale > 0)
