"""Relevance across the product of a sigmoid gate and a signal."""

from typing import NamedTuple

from minilrp.engine.backend import Array
from minilrp.engine.rules import Rule


class GateParts(NamedTuple):
    signal: Array
    gate: Array  # goes on to the gate's weighted sum z
    bias: Array  # stays, as a bias's part does


def gate_parts(rule: Rule, gate: Array, signal: Array, share: Array) -> GateParts:
    """Divides the `share` of relevance that gate * signal has. Without a rule for products, the signal takes all.

    A gate is half open at z = 0, so its input accounts for only (gate - 1/2) / gate of its value. The other half
    counts as a bias: dividing its relevance by a z near zero would explode.
    """
    to_gate = share * (0 if rule.products is None else rule.products.gate_share(gate, signal))
    half_open = 0.5 / (gate + 1e-4)  # finite for a shut gate
    return GateParts(share - to_gate, to_gate * (1 - half_open), to_gate * half_open)
