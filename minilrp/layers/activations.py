"""Element-wise functions. They hand relevance through unchanged."""

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.flow import Flow
from minilrp.engine.layer import Gradients, Layer


def sigmoid(z: Array) -> Array:
    return 0.5 + 0.5 * backend_of(z).xp.tanh(0.5 * z)


class Tanh(Layer):
    def forward(self, z: Array) -> tuple[Array, Array]:
        y = backend_of(z).xp.tanh(z)
        return y, y

    def backward(self, y: Array, gradients: Gradients, d_y: Array) -> Array:
        return d_y * (1 - y * y)

    def relevance(self, y: Array, flow: Flow, r_y: Array) -> Array:
        return r_y
