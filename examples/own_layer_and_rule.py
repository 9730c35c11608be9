"""Add a layer and a rule of your own, and put them through the gradient and conservation checks."""

from dataclasses import dataclass

import numpy as np

from minilrp import Gradients, Layer, Rule, Tape, check_conservation, check_gradients
from minilrp.engine.flow import Flow
from minilrp.engine.rules import Split, Sum, Term, ones
from minilrp.engine.sums import TermSum
from minilrp.layers import LSTM


class RMSNorm(Layer):
    """y = gain * x / rms(x) + bias. For relevance, rms(x) counts as a constant."""

    gain: np.ndarray
    bias: np.ndarray

    def forward(self, x: np.ndarray) -> tuple:
        rms = np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6)
        return self.gain * x / rms + self.bias, (x / rms, rms)

    def backward(self, saved: tuple, gradients: Gradients, d_y: np.ndarray) -> np.ndarray:
        unit, rms = saved
        gradients.add(self.gain, d_y * unit)
        gradients.add(self.bias, d_y)
        d_unit = d_y * self.gain
        return (d_unit - unit * (d_unit * unit).mean(-1, keepdims=True)) / rms

    def relevance(self, saved: tuple, flow: Flow, r_y: np.ndarray) -> np.ndarray:
        summed = TermSum(flow.rule(self).sums, saved[0][None], self.gain, self.bias)  # a sum of one term
        flow.settle(self, summed, r_y)  # tells the ledger what the bias and the stabiliser absorb
        return r_y * summed.shares()[0]


@dataclass(frozen=True)
class WeightSquare:
    """R_i = sum_j w_ij^2 / (sum_k w_kj^2 + eps) * R_j"""

    eps: float = 1e-6

    def split(self, summed: Sum) -> Split:
        factor = 1 / (summed.total(ones, np.square) + self.eps)
        return Split((Term(factor, of_input=ones, of_weight=np.square),), bias=0 * factor, stabiliser=self.eps * factor)


rng = np.random.default_rng(0)
lstm = LSTM.random("lstm", 3, 5, rng, dtype=np.float64)
norm = RMSNorm("norm", rng.normal(1, 0.2, 5), rng.normal(0, 0.2, 5))


def model(tape: Tape, x: object) -> object:
    return tape(norm, tape(lstm, x)[0])


x = rng.standard_normal((2, 7, 3))
print(f"gradient error: {check_gradients(model, x):.0e}")
print(f"ledger imbalance: {check_conservation(model, x, rules={'lstm': Rule(WeightSquare()), RMSNorm: Rule()}):.0e}")
