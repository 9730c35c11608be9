"""Optimizer steps, each one launch. The CPU back end states the contracts."""

from typing import Any

import numpy as np

from ..records import Array
from .launcher import THREADS, Kernel, blocks_for, require
from .memory import empty

_sum_of_squares, _adagrad, _adam = (Kernel("optimizers.cu", name) for name in ("SumOfSquares", "Adagrad", "Adam"))
_MOST_PARTS = 1024


def _flat(*arrays: Array) -> list[Array]:
    alike = all(array.flags.c_contiguous and array.shape == arrays[0].shape for array in arrays)
    require(alike, "an optimizer needs contiguous arrays of one shape")
    return [array.reshape(-1) for array in arrays]


def sum_of_squares(array: Array) -> Any:
    parts = empty((min(blocks_for(array.size, 4 * THREADS), _MOST_PARTS),), np.float64)
    _sum_of_squares(len(parts), *_flat(array), parts)
    return parts.sum()


def accumulate(total: Array, part: Array) -> None:
    total, part = _flat(total, part)
    total += part


def adagrad(weight: Array, gradient: Array, squares: Array, clip: float, rate: float) -> None:
    _adagrad(blocks_for(weight.size), *_flat(weight, gradient, squares), clip, rate)


def adam(
    weight: Array,
    gradient: Array,
    mean: Array,
    squares: Array,
    clip: float,
    rate: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    shrink: float,
) -> None:
    arrays = _flat(weight, gradient, mean, squares)
    _adam(blocks_for(weight.size), *arrays, clip, rate, 1 - beta1, 1 - beta2, epsilon, shrink)
