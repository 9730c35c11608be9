"""Sums over several processes with one GPU each, through NCCL."""

from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

from minilrp.errors import DeviceError

from ..records import Array
from .launcher import PRECISIONS


def summer(rank: int, size: int, broadcast: Callable[[Any], Any]) -> Callable[[list[Array]], None]:
    """A function that sums arrays in place over all ranks, without making the host wait.

    Every rank must call both. `broadcast` returns rank 0's object.
    """
    from cupy.cuda import nccl

    if not nccl.available:
        raise DeviceError('NCCL cannot be loaded; run pip install ".[cuda13]" (or ".[cuda12]") in the checkout')
    try:
        communicator = nccl.NcclCommunicator(size, broadcast(nccl.get_unique_id() if rank == 0 else None), rank)
    except nccl.NcclError as error:
        raise DeviceError(f"NCCL cannot join the GPUs ({error}); set NCCL_DEBUG=WARN to see why") from error

    def sum_in_place(arrays: list[Array]) -> None:
        for array in arrays:
            if not (isinstance(array, cupy.ndarray) and array.dtype in PRECISIONS and array.flags.c_contiguous):
                raise TypeError("only contiguous float32 or float64 arrays on the GPU can be summed")
        stream = cupy.cuda.get_current_stream().ptr
        nccl.groupStart()
        try:
            for array in arrays:
                kind = nccl.NCCL_FLOAT32 if array.dtype == np.float32 else nccl.NCCL_FLOAT64
                communicator.allReduce(array.data.ptr, array.data.ptr, array.size, kind, nccl.NCCL_SUM, stream)
        finally:
            nccl.groupEnd()

    return sum_in_place
