"""Several processes with one GPU each, and sums over all of them through NCCL."""

from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

from minilrp.errors import DeviceError

from ..records import Array
from .device import count_devices
from .launcher import PRECISIONS


def select_device(local_rank: int) -> None:
    """Gives the calling thread the GPU of its rank on this machine. Call it before any array is made."""
    count = count_devices()
    if local_rank >= count:
        raise DeviceError(
            f"this machine runs at least {local_rank + 1} processes but shows them {count} GPU{'s' * (count > 1)}; "
            "start one process for each GPU and let each see them all, or use the CPU"
        )
    cupy.cuda.Device(local_rank).use()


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
