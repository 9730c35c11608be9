"""The Transformer's kernels against plain NumPy in float64, at sizes that fill no tile exactly."""

import contextlib
import math

import numpy as np
import pytest

from minilrp.layers import GELU, SiLU


@pytest.fixture(params=[(np.float32, 3e-5), (np.float64, 1e-12)], ids=["float32", "float64"])
def precision(request):
    return request.param


@pytest.fixture(params=["alone", "in a crew"])
def working(request, ops):
    with ops.crew() if request.param == "in a crew" else contextlib.nullcontext():
        yield


def assert_close(ops, found, expected, tolerance):
    assert found.shape == expected.shape
    assert np.abs(ops.to_host(found) - expected).max() <= tolerance * max(np.abs(expected).max(), 1)


@pytest.mark.usefixtures("working")
def test_linear(ops, precision):
    rng, (dtype, tolerance) = np.random.default_rng(0), precision
    for rows, inputs, outputs in [(1, 1, 1), (1, 64, 9), (5, 37, 6), (13, 300, 1501), (70, 17, 130), (20, 600, 900)]:
        x, weight, bias = (rng.standard_normal(s).astype(dtype) for s in ((rows, inputs), (outputs, inputs), outputs))
        given = [ops.xp.asarray(array) for array in (x, weight, bias)]
        assert_close(ops, ops.linear(*given), x.astype(float) @ weight.T + bias, tolerance)
        assert_close(ops, ops.linear(*given[:2], None), x.astype(float) @ weight.T, tolerance)


@pytest.mark.usefixtures("working")
@pytest.mark.parametrize(("steps", "length", "size"), [(1, 70, 64), (5, 5, 128), (14, 33, 64), (53, 67, 6)])
def test_attend(ops, precision, steps, length, size):
    rng, (dtype, tolerance) = np.random.default_rng(0), precision
    shapes = (6, steps, size), (2, length, size), (2, length, size), (6, steps, length)
    queries, keys, values, bias = (rng.standard_normal(shape).astype(dtype) for shape in shapes)
    hidden = np.where(np.arange(length) % 3 == 1, -np.inf, bias[:1]).astype(dtype)
    for shift, causal in [(None, False), (bias, True), (hidden, False)]:
        z = 0.2 * queries.astype(float) @ keys.repeat(3, 0).swapaxes(1, 2) + (0 if shift is None else shift)
        weights = np.exp(z) * (np.tri(steps, length, length - steps) if causal else 1)
        given = (None if array is None else ops.xp.asarray(array) for array in (queries, keys, values, shift))
        ops.attend(*given, 0.2, causal, out := ops.empty(queries.shape, dtype))
        assert_close(ops, out, weights / weights.sum(-1, keepdims=True) @ values.repeat(3, 0), tolerance)


def test_smooth_activations_from_far_below_zero_to_far_above(ops, precision):
    z = np.concatenate([np.linspace(-9, 9, 2001), [-3e4, -80, 80, 3e4]]).astype(precision[0])
    exact = z.astype(float)
    gates = {
        GELU("exact"): np.array([math.erfc(-each / math.sqrt(2)) / 2 for each in exact]),
        GELU("tanh", "tanh"): (1 + np.tanh(math.sqrt(2 / math.pi) * (exact + 0.044715 * exact**3))) / 2,
        SiLU("silu"): (1 + np.tanh(exact / 2)) / 2,
    }
    for layer, gate in gates.items():
        error = np.abs(ops.to_host(layer.function(ops.xp.asarray(z))) - exact * gate) / np.maximum(np.abs(exact), 1)
        assert error.max() < precision[1] / 100 + 1e-13, layer


def test_a_crew_is_dismissed_after_an_error(ops):
    threads = ops.threads()
    with pytest.raises(ValueError, match="cannot multiply"), ops.crew():
        ops.linear(ops.xp.ones((1, 3)), ops.xp.ones((2, 4)), None)
    assert ops.threads() == threads


@pytest.mark.usefixtures("working")
@pytest.mark.parametrize("active", [0.0, 0.07, 0.6])
def test_products_that_pass_over_zeros(ops, precision, active):
    rng, (dtype, tolerance), on_device = np.random.default_rng(0), precision, ops.xp.asarray
    x, down, up = (rng.standard_normal(shape).astype(dtype) for shape in ((150, 21), (90, 21), (90, 21)))
    slopes, positions = (rng.random((70, 90)) * (rng.random((70, 90)) < active)).astype(dtype), rng.integers(0, 70, 150)
    for rows in (1, 70):
        assert_close(
            ops, ops.linear(on_device(slopes[:rows]), on_device(down).T, None), slopes[:rows] @ down, tolerance
        )
    found = ops.through_units(on_device(x), on_device(down).T, *map(on_device, (slopes, positions, up)))
    assert_close(ops, found, (x.astype(float) @ down.T * slopes[positions]) @ up, tolerance)
