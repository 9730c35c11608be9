"""Rules with options that only one kind of layer reads. To such a layer, a plain `Rule` means the defaults."""

from dataclasses import dataclass, make_dataclass, replace

from minilrp.engine.rules import Rule, Rules
from minilrp.errors import InputError


@dataclass(frozen=True, kw_only=True)
class AttentionRule(Rule):
    temperature: float = 1.0  # above 1, the positions next in line for attention get relevance too
    cut: bool = False  # the context's relevance goes no further, and has a line of its own in the ledger

    def __post_init__(self) -> None:
        if not self.temperature > 0:
            raise InputError("AttentionRule needs temperature > 0")


@dataclass(frozen=True, kw_only=True)
class CopyRule(Rule):
    even: float = 0.0  # the part of a copied share that a word's positions get evenly, and not by their attention
    through_attention: bool = False  # a copied share goes to the attention weights, which asks why those positions

    def __post_init__(self) -> None:
        if not 0 <= self.even <= 1:
            raise InputError("CopyRule needs even from 0 to 1")


def with_attention_cut(rules: Rules) -> Rules:
    """The same rules, except that no attention hands on the relevance of its context."""
    return _cut(rules) if isinstance(rules, Rule) else {key: _cut(rule) for key, rule in rules.items()}


def _cut(rule: Rule) -> AttentionRule:
    kind: type[AttentionRule] = AttentionRule
    if isinstance(rule, AttentionRule):
        kind = type(rule)
    elif type(rule) is not Rule:  # it may serve an attention as well as the layer that reads its options
        kind = make_dataclass(type(rule).__name__, [], bases=(AttentionRule, type(rule)), frozen=True)
    return replace(kind.of(rule), cut=True)
