"""The product of two activations."""

from minilrp.engine.backend import Array
from minilrp.engine.flow import Flow
from minilrp.engine.layer import Gradients, Layer
from minilrp.engine.rules import Rule, Uniform
from minilrp.errors import InputError


class Gate(Layer):
    """y = gate * signal, unit by unit. The rule for products says which part of the relevance each gets."""

    def forward(self, gate: Array, signal: Array) -> tuple[Array, tuple]:
        return gate * signal, (gate, signal)

    def backward(self, saved: tuple, gradients: Gradients, d_y: Array) -> tuple:
        gate, signal = saved
        return d_y * signal, d_y * gate

    def relevance(self, saved: tuple, flow: Flow, r_y: Array) -> tuple:
        if (products := flow.rule(self).products) is None:
            return None, r_y
        share = products.gate_share(*saved)
        return r_y * share, r_y * (1 - share)


def fixed_gate_share(rule: Rule, layer: Layer) -> float:
    """For a layer whose products are too many to be given a share each."""
    if rule.products is not None and not isinstance(rule.products, Uniform):
        raise InputError(f"the rule for the products of {layer!r} must be Uniform or None, not {rule.products!r}")
    return 0.0 if rule.products is None else rule.products.gate
