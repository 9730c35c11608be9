"""cuBLAS and NCCL on raw pointers, with the arguments that CuPy's bindings take."""

import ctypes
import functools
import threading
from types import SimpleNamespace

import numpy as np

from .machine import machine

CUBLAS_HANDLE = 0xB1A5


class LibraryError(RuntimeError):
    pass


def _at(pointer, dtype, shape, strides):
    span = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    memory = (ctypes.c_char * (span * dtype.itemsize)).from_address(pointer)
    return np.ndarray(shape, dtype, memory, strides=[stride * dtype.itemsize for stride in strides])


def _batched(dtype, handle, transa, transb, m, n, k, alpha, a, lda, sa, b, ldb, sb, beta, c, ldc, sc, count):
    """C = alpha op(A) op(B) + beta C, for matrices stored by columns."""

    def matrices(pointer, transposed, shape, leading, stride):
        rows, columns = shape[::-1] if transposed else shape
        if transposed not in (0, 1) or leading < max(1, rows) or stride < 0:
            raise LibraryError("CUBLAS_STATUS_INVALID_VALUE")
        stored = _at(pointer, dtype, (count, rows, columns), (stride, 1, leading))
        return stored.swapaxes(1, 2) if transposed else stored

    assert handle == CUBLAS_HANDLE
    machine.launches += 1
    a, b, c = (
        matrices(a, transa, (m, k), lda, sa),
        matrices(b, transb, (k, n), ldb, sb),
        matrices(c, 0, (m, n), ldc, sc),
    )
    assert not any(np.shares_memory(c, other) for other in (a, b)), "the result overlaps an operand"
    alpha, beta = (_at(pointer, dtype, (), ()) for pointer in (alpha, beta))
    with np.errstate(all="ignore"):
        c[...] = alpha * (a @ b) + (beta * c if beta else 0)


def _single(dtype, handle, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc):
    _batched(dtype, handle, transa, transb, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1)


cublas = SimpleNamespace(
    CUBLASError=LibraryError,
    sgemm=functools.partial(_single, np.dtype(np.float32)),
    dgemm=functools.partial(_single, np.dtype(np.float64)),
    sgemmStridedBatched=functools.partial(_batched, np.dtype(np.float32)),
    dgemmStridedBatched=functools.partial(_batched, np.dtype(np.float64)),
)


class _Communicator:
    """Ranks are threads."""

    def __init__(self, ndev, commId, rank):
        self.rank, (self.barrier, self.sent) = rank, _jobs.setdefault(commId, (threading.Barrier(ndev, timeout=10), {}))
        self.barrier.wait()

    def allReduce(self, sendbuf, recvbuf, count, datatype, op, stream):
        assert (op, stream) == (0, 0)
        dtype = np.dtype({7: np.float32, 8: np.float64}[datatype])
        self.sent[self.rank] = _at(sendbuf, dtype, (count,), (1,)).copy()
        self.barrier.wait()
        _at(recvbuf, dtype, (count,), (1,))[:] = sum(self.sent[rank] for rank in sorted(self.sent))
        self.barrier.wait()


_jobs = {}
nccl = SimpleNamespace(
    available=True,
    NCCL_SUM=0,
    NCCL_FLOAT32=7,
    NCCL_FLOAT64=8,
    NcclCommunicator=_Communicator,
    NcclError=LibraryError,
    get_unique_id=lambda: np.random.default_rng().bytes(128),
    groupStart=lambda: None,
    groupEnd=lambda: None,
)
