"""Rules: small immutable values that say how relevance crosses a weighted sum and a product.

For z_j = sum_i x_i w_ij + b_j, a sum rule gives the messages as a few terms, each of which is one matrix product:

    R(i <- j) = sum over terms of  of_input(x_i) * of_weight(w_ij) * factor_j * R_j

and says, each by its own formula, which parts of R_j stay with the bias and with the stabiliser.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from minilrp.errors import InputError

from .backend import Array, backend_of

View = Callable[[Array], Array]


def same(array: Array) -> Array:
    return array


def ones(array: Array) -> Array:
    return backend_of(array).xp.ones_like(array)


class Term(NamedTuple):
    factor: Array
    of_input: View = same
    of_weight: View = same


class Split(NamedTuple):
    """Every array has the shape of z."""

    terms: tuple[Term, ...]
    bias: Array
    stabiliser: Array


class Sum(Protocol):
    """What a rule may know of a weighted sum."""

    z: Array
    bias: Array  # 0.0 without one
    count: Array  # D, the number of inputs

    def total(self, of_input: View, of_weight: View) -> Array:
        """sum_i of_input(x_i) * of_weight(w_ij)"""


class SumRule(Protocol):
    def split(self, summed: Sum) -> Split: ...


def sign(z: Array) -> Array:
    """+1 where z >= 0 and -1 elsewhere."""
    return backend_of(z).xp.copysign(z.dtype.type(1), z + 0.0)  # adding zero turns -0.0 into 0.0


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise InputError(message)


@dataclass(frozen=True)
class Epsilon:
    """R_i = sum_j (x_i w_ij + share * (b_j + s_j) / D) / (z_j + s_j) * R_j,  with s_j = eps * sign(z_j).

    With eps = 0, a unit whose z is zero cannot be divided by, and all of its relevance counts as the stabiliser's.
    """

    eps: float = 1e-3
    share: float = 0.0

    def __post_init__(self) -> None:
        _require(self.eps >= 0 and 0 <= self.share <= 1, "Epsilon needs eps >= 0 and a share from 0 to 1")

    def split(self, summed: Sum) -> Split:
        z = summed.z
        if self.eps:
            stabiliser = self.eps * sign(z)
            factor = 1 / (z + stabiliser)
            stabiliser *= factor
        else:
            stabiliser = (abs(z) < np.finfo(z.dtype).tiny).astype(z.dtype)
            factor = (1 - stabiliser) / (z + stabiliser)
        bias = summed.bias * factor
        if not self.share:
            return Split((Term(factor),), bias, stabiliser)
        shared = Term(self.share * (bias + stabiliser) / summed.count, ones, ones)
        return Split((Term(factor), shared), (1 - self.share) * bias, (1 - self.share) * stabiliser)


@dataclass(frozen=True)
class Gamma:
    """Contributions c that have the sign of z count 1 + gamma times: c + gamma * (c + sign(z) |c|) / 2."""

    gamma: float = 0.25
    eps: float = 1e-6

    def __post_init__(self) -> None:
        _require(self.gamma >= 0 and self.eps > 0, "Gamma needs gamma >= 0 and eps > 0")

    def split(self, summed: Sum) -> Split:
        side = sign(summed.z)
        signed, absolute = 1 + self.gamma / 2, side * self.gamma / 2
        size = summed.total(abs, abs) + abs(summed.bias)
        factor = 1 / (signed * summed.z + absolute * size + side * self.eps)
        return _signed_and_absolute(summed, signed * factor, absolute * factor, side * self.eps * factor)


@dataclass(frozen=True)
class AlphaBeta:
    """R_i = sum_j (alpha * c_ij^+ / (z_j^+ + eps) - beta * c_ij^- / (z_j^- - eps)) * R_j,  with beta = alpha - 1."""

    alpha: float = 1.0
    eps: float = 1e-6

    def __post_init__(self) -> None:
        _require(self.alpha >= 1 and self.eps > 0, "AlphaBeta needs alpha >= 1 and eps > 0")

    def split(self, summed: Sum) -> Split:
        size = summed.total(abs, abs) + abs(summed.bias)
        above = self.alpha / (abs(size + summed.z) / 2 + self.eps)
        below = (self.alpha - 1) / (abs(size - summed.z) / 2 + self.eps)
        return _signed_and_absolute(summed, (above + below) / 2, (above - below) / 2, (above - below) * self.eps)


def _signed_and_absolute(summed: Sum, signed: Array, absolute: Array, stabiliser: Array) -> Split:
    """A contribution c, the bias among them, gets c * signed + |c| * absolute."""
    bias = summed.bias * signed + abs(summed.bias) * absolute
    return Split((Term(signed), Term(absolute, abs, abs)), bias, stabiliser)


class ProductRule(Protocol):
    def gate_share(self, gate: Array, signal: Array) -> Array:
        """The part of the relevance of gate * signal that goes to the gate. The signal takes the rest."""


@dataclass(frozen=True)
class Uniform:
    """A fixed part to the gate: half by default."""

    gate: float = 0.5

    def gate_share(self, gate: Array, signal: Array) -> Array:
        return backend_of(gate).xp.full_like(gate, self.gate)


@dataclass(frozen=True)
class Proportional:
    """Each factor by its size: |gate| / (|gate| + |signal| + eps) to the gate."""

    eps: float = 1e-6

    def gate_share(self, gate: Array, signal: Array) -> Array:
        return abs(gate) / (abs(gate) + abs(signal) + self.eps)


@dataclass(frozen=True)
class Rule:
    """How relevance crosses one layer. Options that only one kind of layer reads belong to a subclass."""

    sums: SumRule = Epsilon()
    products: ProductRule | None = None  # None: the signal takes all, and the gates need not be visited

    @classmethod
    def of(cls, rule: "Rule") -> Self:
        """`rule` as one of this class. The options that it lacks have their defaults."""
        if isinstance(rule, cls):
            return rule
        return cls(**{field.name: getattr(rule, field.name) for field in fields(cls) if hasattr(rule, field.name)})


Rules = Rule | Mapping[Any, Rule]  # one rule for every layer, or rules by the layers' names and types
