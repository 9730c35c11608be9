"""Optimizer steps, each one pass over flat arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .functions import dot
from .jit import In1, Out1, kernel, row
from .pool import parts, spread, threads

Array = np.ndarray
_SHARED_FROM = 1 << 18
_STRETCH = 4096


def _shared(function: Callable[..., Any], arrays: tuple[Array, ...], *numbers: float) -> list[Any]:
    if not all(array.flags.c_contiguous and array.shape == arrays[0].shape for array in arrays):
        raise ValueError("an optimizer needs contiguous arrays of one shape")
    flat = [array.reshape(-1) for array in arrays]
    pieces = parts(flat[0].size, threads() if flat[0].size > _SHARED_FROM else 1, _STRETCH)
    return spread(lambda part: function(*(array[part] for array in flat), *numbers), pieces)


def sum_of_squares(array: Array) -> Any:
    """A float64 scalar of this back end."""
    return np.float64(sum(_shared(_sum_of_squares, (array,))))


@kernel
def _sum_of_squares(values: In1) -> float:
    total = 0.0
    for first in range(0, len(values), _STRETCH):
        stretch = row(values[first : first + _STRETCH])
        total += dot(stretch, stretch)
    return total


def accumulate(total: Array, part: Array) -> None:
    """total += part"""
    _shared(lambda total, part: np.add(total, part, out=total), (total, part))


def adagrad(weight: Array, gradient: Array, squares: Array, clip: float, rate: float) -> None:
    """g = clip * gradient;  squares += g^2;  weight -= rate * g / sqrt(squares)"""
    _shared(_adagrad, (weight, gradient, squares), clip, rate)


@kernel
def _adagrad(weights: Out1, gradients: In1, sums: Out1, clip: float, rate: float) -> None:
    weight, gradient, squares = row(weights), row(gradients), row(sums)
    for i in range(len(weight)):
        g = clip * gradient[i]
        squares[i] += g * g
        weight[i] -= rate * g / np.sqrt(squares[i])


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
    """g = clip * gradient;  mean += (1 - beta1) (g - mean);  squares += (1 - beta2) (g^2 - squares)
    weight = shrink * weight - rate * mean / (sqrt(squares) + epsilon)
    """
    _shared(_adam, (weight, gradient, mean, squares), clip, rate, 1 - beta1, 1 - beta2, epsilon, shrink)


@kernel
def _adam(
    weights: Out1,
    gradients: In1,
    means: Out1,
    sums: Out1,
    clip: float,
    rate: float,
    pace1: float,
    pace2: float,
    epsilon: float,
    shrink: float,
) -> None:
    weight, gradient, mean, squares = row(weights), row(gradients), row(means), row(sums)
    zero, tiny = weights.dtype.type(0), weights.dtype.type(1e-30)
    for i in range(len(weight)):
        g = clip * gradient[i]
        first, second = mean[i] + pace1 * (g - mean[i]), squares[i] + pace2 * (g * g - squares[i])
        # A rare word's moments would decay into subnormal numbers, which are slow.
        mean[i], squares[i] = zero if abs(first) < tiny else first, zero if second < tiny else second
        weight[i] = shrink * weight[i] - rate * first / (np.sqrt(second) + epsilon)
