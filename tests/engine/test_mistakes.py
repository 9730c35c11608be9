"""Mistakes in a model or its rules, which must not pass in silence."""

import numpy as np
import pytest
from tiny_models import close, random_model, random_text

import minilrp
from minilrp import Gamma, Gradients, Layer, MinilrpError, Rule, Tape, check_gradients
from minilrp.layers import Add, AttentionRule, BiLSTM, CopyRule, Decoder, Dense, Sequential, Tanh


def maps(rules):
    return minilrp.explain(random_model(), random_text(9), random_text(4, 1), method=rules).relevance


@pytest.mark.parametrize(
    ("key", "inner_keys"),
    [
        (BiLSTM, ["encoder.forward", "encoder.backward"]),
        (Decoder, ["decoder", "attention"]),
        ("bridge", ["bridge.h", "bridge.c"]),
    ],
)
def test_a_rule_key_serves_the_layers_within_the_one_that_it_matches(key, inner_keys):
    special = Rule(Gamma(1))
    found = maps({key: special, Layer: Rule()})
    close(found, maps(dict.fromkeys(inner_keys, special) | {Layer: Rule()}))
    assert abs(found - maps(Rule())).max() > 1e-3


def test_a_rule_key_reaches_a_layer_inside_attention():
    rules = {Layer: Rule(products=minilrp.Uniform())}
    assert abs(maps(rules | {"attention.score": Rule(Gamma(1))}) - maps(rules)).max() > 1e-3


def test_a_rule_key_matches_a_container():
    block, tape = Sequential("block", [Dense("inner", np.array([[2.0, -1.0]]))]), Tape()
    x = tape.input(np.ones((1, 2)))
    y = tape(block, x)
    result = tape.relevance({y: y.data[None]}, {"block": Rule(minilrp.AlphaBeta(eps=1e-12))})
    close(result.inputs[x].ravel(), [1, 0])


def test_a_rule_key_that_matches_no_layer_is_refused():
    with pytest.raises(MinilrpError, match=r"no layer matches the rule key 'encodr'; this model has .*encoder"):
        maps({"encodr": Rule(), Layer: Rule()})
    with pytest.raises(MinilrpError, match="rule key Tanh"):
        maps({Tanh: Rule(), Layer: Rule()})
    with pytest.raises(MinilrpError, match=r"as in Rule\(Epsilon\(\)\)"):
        maps({Layer: minilrp.Epsilon()})


def test_a_layers_own_options_belong_to_its_rule():
    with pytest.raises(TypeError, match="temperature"):
        Rule(temperature=3)
    assert AttentionRule.of(CopyRule(Gamma(), even=0.5)) == AttentionRule(Gamma())
    for wrong in (lambda: AttentionRule(temperature=0), lambda: CopyRule(even=2)):
        with pytest.raises(MinilrpError, match="needs"):
            wrong()


class Nested(Layer):
    blocks: list
    by_name: dict


def test_layers_in_lists_and_dicts_have_parameters():
    model = Nested("model", [Dense("a", np.eye(2)), (Dense("b", np.eye(2), np.ones(2)),)], {"gain": np.ones(2)})
    assert list(model.parameters()) == ["a.weight", "b.weight", "b.bias", "model.by_name.gain"]
    assert {array.dtype.name for array in model.converted(np.float32).parameters().values()} == {"float32"}
    with pytest.raises(ValueError, match=r"two parameters are called 'a\.weight'"):
        Nested("model", [Dense("a", np.eye(2)), Dense("a", np.eye(2))], {}).parameters()


def test_shared_weights_stay_shared_and_their_gradients_add_up():
    rng = np.random.default_rng(0)
    weight = rng.standard_normal((3, 3), np.float32)
    model = Sequential("model", [Dense("a", weight), Tanh("tanh"), Dense("b", weight)]).converted(np.float64)
    assert model.layers[0].weight is model.layers[2].weight
    assert list(model.parameters()) == ["a.weight"]
    assert check_gradients(model, rng.normal(size=(2, 3))) < 1e-6


def test_a_layer_must_hand_something_back_for_each_input():
    class Forgetful(Add):
        def backward(self, saved, gradients, d_y):
            return d_y

        def relevance(self, saved, flow, r_y):
            return r_y

    tape = Tape()
    y = tape(Forgetful("sum"), tape.input(np.ones((1, 2))), tape.input(np.ones((1, 2))))
    for walk in (lambda: tape.backward({y: y.data}), lambda: tape.relevance({y: y.data[None]}, Rule())):
        with pytest.raises(ValueError, match="has 2 inputs but handed back 1"):
            walk()


def test_an_array_computed_beside_the_tape_is_refused():
    first, second, tape = Dense("first", np.eye(2)), Dense("second", np.eye(2)), Tape()
    hidden = tape(first, np.ones((1, 2)))
    with pytest.raises(MinilrpError, match="after the data of 'first' was read"):
        tape(second, np.maximum(hidden.data, 0))
    y, gradients = tape(second, tape.constant(np.ones((1, 2)))), Gradients()
    tape.backward({y: y.data}, gradients)
    close(gradients[second.weight], np.ones((2, 2)))
