"""The general kernels against plain NumPy. The recurrent ones are held to the oracle through their layers."""

import numpy as np
import pytest
from tiny_models import close

from minilrp.kernels import cpu
from minilrp.kernels.cpu.functions import exp, tanh
from minilrp.kernels.cpu.jit import In1, Out2, kernel

DTYPES = [(np.float32, 2e-4), (np.float64, 1e-11)]


@pytest.mark.parametrize(("dtype", "tolerance"), DTYPES)
@pytest.mark.parametrize(
    "sizes", [(1, 1, 1), (7, 3, 65), (13, 257, 31), (101, 600, 300), (0, 4, 5), (3, 0, 2), (2, 64, 40_001)]
)
def test_matmul(sizes, dtype, tolerance):
    (rows, depth, columns), rng = sizes, np.random.default_rng(0)
    a, b, add, scale = (
        rng.standard_normal(shape).astype(dtype)
        for shape in ((rows, depth), (depth, columns), columns, (rows, columns))
    )
    expected = add + scale * (a.astype(float) @ b)
    for left in (a, np.asfortranarray(a)):
        for right in (b, np.asfortranarray(b), cpu.pack(b), cpu.pack(np.asfortranarray(b))):
            frame = np.full((rows + 2, columns + 2), 7, dtype)
            close(cpu.matmul(left, right, add=add, scale=scale, out=frame[1:-1, 1:-1]), expected, tolerance)
            frame[1:-1, 1:-1] = 7
            assert (frame == 7).all()


def test_matmul_broadcasts_batches():
    rng = np.random.default_rng(0)
    a, b, scale = rng.normal(size=(3, 70, 50)), rng.normal(size=(20, 3, 50, 90)), rng.normal(size=(3, 70, 90))
    close(cpu.matmul(a, b, scale=scale), scale * (a @ b))


def test_a_row_of_a_product_does_not_depend_on_the_others():
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((500, 300), np.float32), rng.standard_normal((300, 400), np.float32)
    assert np.array_equal(cpu.matmul(a, b)[17], cpu.matmul(a[17:18], b)[0])
    assert np.array_equal(cpu.matmul(a, cpu.pack(b))[17], cpu.matmul(a[17:18], cpu.pack(b))[0])


def test_the_steps_after_a_maps_last_relevance_are_found():
    relevance = np.zeros((4, 2, 5, 3))
    relevance[1, 0, 0, 2], relevance[2, :, 1, 0], relevance[2, 1, 3, 1], relevance[3, 0, 4, 0] = 1, 1, -1e-300, np.nan
    assert cpu.nonzero_steps(relevance).tolist() == [0, 1, 4, 5]


@kernel
def functions(x: In1, out: Out2) -> None:
    for i in range(len(x)):
        out[0, i], out[1, i] = tanh(x[i]), exp(-abs(x[i]))


def test_the_float32_polynomials_have_a_small_relative_error():
    x = np.append(np.geomspace(1e-20, 55, 20_000) * np.tile([1, -1], 10_000), np.nan).astype(np.float32)
    out, exact = np.empty((2, len(x)), np.float32), x[:-1].astype(float)
    functions(x, out)
    np.testing.assert_allclose(out[:, :-1], [np.tanh(exact), np.exp(-abs(exact))], rtol=6e-7, equal_nan=False)
    assert np.isnan(out[:, -1]).all()


def test_pooled_memory_is_not_reused_while_a_view_lives():
    view = cpu.zeros((300, 300), np.float32)[5:, ::2].T
    for _ in range(3):
        cpu.empty((300, 300), np.float32).fill(1)
    assert not view.any()


def test_spread_keeps_order_nests_and_passes_errors_on():
    assert cpu.spread(lambda n: cpu.spread(lambda m: n * m, range(3)), range(5)) == [[0, n, 2 * n] for n in range(5)]
    with pytest.raises(ZeroDivisionError):
        cpu.spread(lambda n: 1 / (n - 1), range(4))
