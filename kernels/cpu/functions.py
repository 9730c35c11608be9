"""exp, tanh and the logistic function for kernels.

Numba does not vectorise the library's, so float32 gets polynomials that are good to a few units in the last
place, near zero too. float64 stays exact, for the gradient checks.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import overload

from .jit import helper, intrinsic

f32 = np.float32
_OPTIONS: Any = {"fastmath": {"contract"}, "error_model": "numpy", "forceinline": True}

# tanh(x) = x P(x^2) / Q(x^2), a minimax fit on the range in which float32 can tell tanh from 1.
_TANH_RANGE = f32(7.9053111)
_P0, _P1, _P2, _P3, _P4, _P5, _P6 = np.array(
    [4.89352456e-3, 6.37261929e-4, 1.48572236e-5, 5.12229709e-8, -8.60467152e-11, 2.0001879e-13, -2.76076848e-16], f32
)
_Q0, _Q1, _Q2, _Q3 = np.array([4.89352519e-3, 2.26843463e-3, 1.18534706e-4, 1.19825839e-6], f32)
# Anything smaller counts as zero, which keeps slow subnormal numbers out of the products that follow.
_EXP_FLOOR = f32(-60)


def tanh(x: Any) -> Any:
    return math.tanh(x)


def exp(x: Any) -> Any:
    """For x <= 0, as in a softmax."""
    return math.exp(x)


def sigmoid(x: Any) -> Any:
    return 0.5 + 0.5 * math.tanh(0.5 * x)


@overload(tanh, jit_options=_OPTIONS, strict=False)
def _tanh(x: Any) -> Any:
    def rational(x: Any) -> Any:
        x = _TANH_RANGE if x > _TANH_RANGE else x
        x = -_TANH_RANGE if x < -_TANH_RANGE else x
        s = x * x
        above = _P0 + s * (_P1 + s * (_P2 + s * (_P3 + s * (_P4 + s * (_P5 + s * _P6)))))
        return x * above / (_Q0 + s * (_Q1 + s * (_Q2 + s * _Q3)))

    return rational if x == types.float32 else tanh


@overload(sigmoid, jit_options=_OPTIONS, strict=False)
def _sigmoid(x: Any) -> Any:
    return lambda x: f32(0.5) + f32(0.5) * tanh(f32(0.5) * x)


@overload(exp, jit_options=_OPTIONS, strict=False)
def _exp(x: Any) -> Any:
    def series(x: Any) -> Any:
        n = np.rint(x * f32(1.442695041))
        r = x - n * f32(0.693359375) + n * f32(2.12194440e-4)  # ln 2 in two parts, the first exact
        tail = f32(1 / 24) + r * (f32(1 / 120) + r * (f32(1 / 720) + r * f32(1 / 5040)))
        value = (f32(1) + r * (f32(1) + r * (f32(1 / 2) + r * (f32(1 / 6) + r * tail)))) * _power_of_two(n)
        return f32(0) if x < _EXP_FLOOR else value

    return series if x == types.float32 else exp


@intrinsic
def _power_of_two(typing: Any, whole: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # Adding 2^23 leaves the biased exponent in the low bits, with no conversion that NaN would upset.
        integer, real = ir.IntType(32), ir.FloatType()
        bits = builder.bitcast(builder.fadd(values[0], real(2.0**23 + 127)), integer)
        return builder.bitcast(builder.shl(bits, integer(23)), real)

    return types.float32(types.float32), emit


@intrinsic
def _larger(typing: Any, first: Any, second: Any) -> Any:
    """max in the form that LLVM vectorises. A NaN may be passed over; the exp that follows meets it again."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        real = values[0].type
        function = builder.module.declare_intrinsic("llvm.maxnum", [real], ir.FunctionType(real, [real, real]))
        return builder.call(function, values, fastmath=("nnan", "nsz"))

    return first(first, first), emit


@helper
def largest(values: np.ndarray) -> Any:
    top = values[0]
    for i in range(len(values)):
        top = _larger(top, values[i])
    return top


@helper
def softmax(values: np.ndarray, mass: Any) -> float:
    """Turns scores into probabilities that add up to `mass`, in place. Returns log sum exp of the scores."""
    top, total = largest(values), values.dtype.type(0)
    for i in range(len(values)):
        values[i] = exp(values[i] - top)
        total += values[i]
    factor = mass / total
    for i in range(len(values)):
        values[i] *= factor
    return top + math.log(total)


@helper
def dot(left: np.ndarray, right: np.ndarray) -> Any:
    total = left.dtype.type(0)
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@helper
def any_nonzero(values: np.ndarray) -> bool:
    count = 0
    for j in range(len(values)):
        count += values[j] != 0
    return count > 0
