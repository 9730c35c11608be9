"""Element-wise functions. They hand relevance through unchanged."""

import functools
import math

import numpy as np

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.flow import Flow
from minilrp.engine.layer import Gradients, Layer


def sigmoid(z: Array) -> Array:
    return 0.5 + 0.5 * backend_of(z).xp.tanh(0.5 * z)


class Activation(Layer):
    """y = f(z), unit by unit. A subclass gives f and its derivative."""

    def function(self, z: Array) -> Array:
        raise NotImplementedError

    def derivative(self, z: Array) -> Array:
        raise NotImplementedError

    def forward(self, z: Array) -> tuple[Array, Array]:
        return self.function(z), z

    def backward(self, z: Array, gradients: Gradients, d_y: Array) -> Array:
        return d_y * self.derivative(z)

    def relevance(self, z: Array, flow: Flow, r_y: Array) -> Array:
        return r_y


class Tanh(Activation):
    def function(self, z: Array) -> Array:
        return backend_of(z).xp.tanh(z)

    def derivative(self, z: Array) -> Array:
        return 1 - self.function(z) ** 2


class Sigmoid(Activation):
    def function(self, z: Array) -> Array:
        return sigmoid(z)

    def derivative(self, z: Array) -> Array:
        y = sigmoid(z)
        return y * (1 - y)


class ReLU(Activation):
    def function(self, z: Array) -> Array:
        return backend_of(z).xp.maximum(z, 0)

    def derivative(self, z: Array) -> Array:
        return z > 0


class SiLU(Activation):
    """y = z * sigmoid(z)"""

    def function(self, z: Array) -> Array:
        return backend_of(z).self_gated(z, (1.0,), 0.0)

    def derivative(self, z: Array) -> Array:
        gate = sigmoid(z)
        return gate * (1 + z * (1 - gate))


_SLOPE, _CUBIC = math.sqrt(8 / math.pi), 0.044715
# The log-odds of the normal distribution function, over z, in powers of z^2: a fit that gives z * P(z) to 7e-8.
_LOG_ODDS = 1.59576899, 0.0726678226, -6.59094492e-5, -1.10555906e-4, 7.94622967e-6, -2.67293942e-7, 3.61873124e-9
_SATURATED = 36.0  # past this z^2, P(z) is 0 or 1 to within 1e-9


class GELU(Activation):
    """y = z * P(z), with P the normal distribution function.

    With approximate="tanh", as in PyTorch, P(z) = (1 + tanh(sqrt(2 / pi) * (z + 0.044715 z^3))) / 2.
    """

    approximate: str = "none"

    def __post_init__(self) -> None:
        if self.approximate not in ("none", "tanh"):
            raise ValueError(f'{self.name}: approximate is "none" or "tanh", not {self.approximate!r}')

    def function(self, z: Array) -> Array:
        if self.approximate == "tanh":
            return backend_of(z).self_gated(z, (_SLOPE, _SLOPE * _CUBIC), 1e6)
        return backend_of(z).self_gated(z, _LOG_ODDS, _SATURATED) if z.dtype == np.float32 else z * normal_cdf(z)

    def derivative(self, z: Array) -> Array:
        gate = self._gate(z)
        if self.approximate == "tanh":
            return gate + z * gate * (1 - gate) * _SLOPE * (1 + 3 * _CUBIC * z * z)
        return gate + z * backend_of(z).xp.exp(-0.5 * z * z) / math.sqrt(2 * math.pi)

    def _gate(self, z: Array) -> Array:
        return sigmoid(_SLOPE * z * (1 + _CUBIC * z * z)) if self.approximate == "tanh" else normal_cdf(z)


def normal_cdf(z: Array) -> Array:
    """NumPy has no erf. The tail beyond |z| is exp(-z^2 / 2) times a polynomial in t = 4 / (4 + |z|)."""
    xp, t = backend_of(z).xp, 4 / (4 + abs(z))
    tail = xp.zeros_like(z)
    for coefficient in _tail_polynomial(degree=16 if z.dtype == np.float64 else 7):
        tail *= t
        tail += coefficient
    tail *= xp.exp(-0.5 * z * z)
    return xp.where(z < 0, tail, 1 - tail)


@functools.cache
def _tail_polynomial(degree: int) -> list[float]:
    """Interpolated from the standard library's erfc up to |z| = 9, where the tail is 1e-19. Highest power first."""

    def scaled_tail(t: Array) -> Array:
        return np.array([math.erfc(z / math.sqrt(2)) / 2 * math.exp(z * z / 2) for z in 4 / t - 4])

    fitted = np.polynomial.Chebyshev.interpolate(scaled_tail, degree, [4 / 13, 1])
    return fitted.convert(kind=np.polynomial.Polynomial).coef[::-1].tolist()
