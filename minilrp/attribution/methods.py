"""The methods by name."""

from dataclasses import dataclass

import numpy as np

from minilrp.engine.rules import Epsilon, Rule, Rules
from minilrp.errors import InputError
from minilrp.layers import AttentionRule, CopyRule

from .baselines import AttentionWeights, Gradient, GradientInput, IntegratedGradients, Occlusion, Overlap, Random
from .method import Method
from .propagation import Propagation

MethodLike = str | Method | Rules


@dataclass(frozen=True)
class LrpRule(AttentionRule, CopyRule):
    """One rule for all layers, so that it serves models with and without a pointer."""


METHODS: dict[str, Method] = {
    method.name: method
    for method in (
        Propagation(LrpRule(Epsilon(1e-4), temperature=3, even=0.5), name="lrp", centred=True, through_switch=True),
        Propagation(Rule(Epsilon(1e-3)), name="epsilon"),
        Propagation(Rule(Epsilon(1e-5, share=1)), np.float64, "paper"),  # it amplifies rounding
        AttentionWeights(),
        Gradient(),
        GradientInput(),
        IntegratedGradients(),
        Occlusion(),
        Overlap(),
        Random(),
    )
}


def find_method(method: MethodLike, cut_attention: bool = False) -> Method:
    """A name, a Method, or rules to propagate with."""
    if isinstance(method, str) and method not in METHODS:
        raise InputError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    found = (
        METHODS[method] if isinstance(method, str) else method if isinstance(method, Method) else Propagation(method)
    )
    if not cut_attention:
        return found
    if not isinstance(found, Propagation):
        raise InputError(f"{found.name} propagates no relevance, so it has no attention path to cut")
    return found.with_attention_cut()
