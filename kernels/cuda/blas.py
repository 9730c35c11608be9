"""cuBLAS on views as they lie in memory.

CuPy's own matmul copies slices and broadcast operands first, cannot add to its result, and turns to TF32 when
CUPY_TF32 is set. These calls use the handle's default mode, which keeps full precision.
"""

from typing import NamedTuple

import cupy
import numpy as np

from ..records import Array
from .device import OutOfMemory

_ONE_AND_ZERO = {np.dtype(dtype): np.array([1, 0], dtype) for dtype in (np.float32, np.float64)}
_AS_IT_IS, _TRANSPOSED = 0, 1  # cublasOperation_t
_LARGEST_INT = 2**31 - 1


class _Matrices(NamedTuple):
    """A stack of matrices as cuBLAS reads it; distances are in elements."""

    array: Array
    operation: int
    leading: int
    batch_strides: tuple[int, ...]  # two of them, zero along an axis that is broadcast


def _describe(array: Array) -> _Matrices | None:
    shape = (1,) * (4 - array.ndim) + array.shape
    strides = (0,) * (4 - array.ndim) + array.strides
    *batch, down, along = (step // array.itemsize if size > 1 else 0 for size, step in zip(shape, strides, strict=True))
    rows, columns = shape[2:]
    if min(batch) < 0 or max(down, along) > _LARGEST_INT:
        return None
    if (along == 1 or columns == 1) and (down >= columns or rows == 1):
        return _Matrices(array, _AS_IT_IS, max(down, columns), tuple(batch))
    if (down == 1 or rows == 1) and (along >= rows or columns == 1):
        return _Matrices(array, _TRANSPOSED, max(along, rows), tuple(batch))
    return None


def _readable(array: Array) -> _Matrices:
    return _describe(array) or _readable(array.copy())


def gemm(a: Array, b: Array, out: Array, add: bool) -> None:
    """out = a @ b, or out += a @ b. The shapes must fit, and no axis may be empty."""
    result = _describe(out)
    if result is None or result.operation != _AS_IT_IS:
        copy = out.copy()
        gemm(a, b, copy, add)
        out[...] = copy
        return
    # cuBLAS counts by columns, so it is asked for the transposed product, with the operands swapped.
    operands = first, second, _ = _readable(b), _readable(a), result
    *batch, rows, columns = (1,) * (4 - out.ndim) + out.shape
    # One call serves one batch axis: both where they join up in memory, and otherwise the longer.
    if all(each.batch_strides[0] == each.batch_strides[1] * batch[1] for each in operands):
        batch = [1, batch[0] * batch[1]]
    inner = int(batch[1] >= batch[0])

    cublas, handle, size = cupy.cuda.cublas, _handle(), out.itemsize
    one = _ONE_AND_ZERO[out.dtype].ctypes.data
    beta = one if add else one + size
    head = handle, first.operation, second.operation, columns, rows, a.shape[-1], one
    for index in range(batch[1 - inner]):
        x, y, z = (
            (
                each.array.data.ptr + index * each.batch_strides[1 - inner] * size,
                each.leading,
                each.batch_strides[inner],
            )
            for each in operands
        )
        if batch[inner] == 1:
            (cublas.sgemm if size == 4 else cublas.dgemm)(*head, *x[:2], *y[:2], beta, *z[:2])
        else:
            batched = cublas.sgemmStridedBatched if size == 4 else cublas.dgemmStridedBatched
            batched(*head, *x, *y, beta, *z, batch[inner])


def _handle() -> int:
    try:
        return cupy.cuda.get_cublas_handle()
    except cupy.cuda.cublas.CUBLASError as error:  # cuBLAS takes its workspace past CuPy's allocator
        raise OutOfMemory(f"cuBLAS, which failed to start with {error}") from error
