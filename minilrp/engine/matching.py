"""Which rule of a mapping a layer gets."""

from collections.abc import Iterable, Iterator, Sequence

from minilrp.errors import InputError

from .layer import Layer
from .rules import Rule, Rules


def keys_of(layer: Layer) -> Iterator[str | type]:
    """The keys that match a layer, the closest first: "encoder.forward", "encoder", then its types."""
    pieces = layer.name.split(".")
    yield from (".".join(pieces[:n]) for n in range(len(pieces), 0, -1))
    yield from (kind for kind in type(layer).__mro__ if kind not in Layer.__mro__)


def rule_for(rules: Rules, layer: Layer, enclosing: Sequence[Layer] = ()) -> Rule:
    """The layer's own match wins, then those of the enclosing layers from the inside out, and last `Layer`."""
    if isinstance(rules, Rule):
        return rules
    for key in (*(key for each in (layer, *reversed(enclosing)) for key in keys_of(each)), Layer):
        if key in rules:
            return rules[key]
    raise InputError(f"no rule for the layer {layer!r}; give one for its name or its type")


def check_keys(rules: Rules, layers: Iterable[Layer]) -> None:
    """Refuses a key that matches none of the layers, nor any layer within them."""
    if isinstance(rules, Rule):
        return
    if not hasattr(rules, "items") or not all(isinstance(rule, Rule) for rule in rules.values()):
        raise InputError(f"rules are a Rule, as in Rule(Epsilon()), or a mapping to such; not {rules!r}")
    every = {inner for layer in set(layers) for inner in (layer, *layer.paths)}
    known = {Layer, *(key for layer in every for key in keys_of(layer))}
    if unmatched := [key for key in rules if key not in known]:
        names = sorted({key.split(".")[0] if isinstance(key, str) else key.__name__ for key in known})
        wrong = ", ".join(key.__name__ if isinstance(key, type) else repr(key) for key in unmatched)
        raise InputError(f"no layer matches the rule key {wrong}; this model has {', '.join(names)}")
