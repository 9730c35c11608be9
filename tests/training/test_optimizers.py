"""Adam and Adagrad as users train their own layers with them."""

import numpy as np
import pytest
from tiny_models import close

from minilrp import Adagrad, Adam, Gradients, MinilrpError, Tape
from minilrp.engine.backend import to_host
from minilrp.layers import GRU, Dense, LastPool, Sequential, Tanh


def gradient_of(layer, array):
    gradients = Gradients()
    gradients.add(layer.weight, np.array(array))
    return gradients


def test_the_first_steps_follow_the_equations():
    g = np.array([[30.0, -40.0]])
    for build, expected in (
        (lambda layer: Adam(layer, 0.1), 1 - 2 * 0.1 * np.sign(g)),
        (lambda layer: Adagrad([layer], 0.1), 1 - sum(0.1 * g / np.sqrt(0.1 + n * g**2) for n in (1, 2))),
        (lambda layer: Adagrad(layer, 0.1, clip=5), 1 - sum(0.01 * g / np.sqrt(0.1 + n * g**2 / 100) for n in (1, 2))),
    ):
        layer = Dense("dense", np.ones((1, 2)))
        optimizer = build(layer)
        assert [optimizer.step(gradient_of(layer, g)) for _ in range(2)] == [50, 50]
        close(layer.weight, expected)


@pytest.mark.parametrize(("kind", "rate"), [(Adam, 0.05), (Adagrad, 0.15)])
def test_a_gru_learns_a_sum(kind, rate, ops):
    rng = np.random.default_rng(0)
    stack = [GRU.random("gru", 1, 4, rng), LastPool("pool"), Dense.random("head", 4, 1, rng)]
    model, x = Sequential("model", stack).converted(ops.xp.asarray), rng.uniform(-1, 1, (32, 3, 1)).astype(np.float32)
    optimizer = kind(model, rate)
    for _ in range(100):
        tape, gradients = Tape(), Gradients()
        y = tape(model, ops.xp.asarray(x))
        error = to_host(y.data) - x.sum(1)
        tape.backward({y: ops.xp.asarray(error / len(x))}, gradients)
        optimizer.step(gradients)
    assert np.mean(error**2) < 0.05 * x.sum(1).var()


def test_a_step_that_would_do_nothing_or_harm_is_refused():
    layer = Dense("dense", np.ones((1, 2)))
    with pytest.raises(MinilrpError, match="no parameters"):
        Adam(Tanh("tanh"))
    with pytest.raises(MinilrpError, match="no parameter of this optimizer has a gradient"):
        Adam(layer.converted(np.copy)).step(gradient_of(layer, [[1.0, 1.0]]))
    with pytest.raises(MinilrpError, match="not finite"):
        Adam(layer).step(gradient_of(layer, [[1.0, np.nan]]))
    close(layer.weight, [[1, 1]])
