"""Opening the GPU, with a message for each thing that can be missing, memory included."""

import functools
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

from minilrp.errors import DeviceError

from .optimizers import sum_of_squares

_INSTALL = 'run pip install ".[cuda13]" (or ".[cuda12]" for an older driver) in the checkout, or use the CPU'
_OLDEST = 70  # the compute capability that __grid_constant__ needs


class OutOfMemory(DeviceError, MemoryError):
    """CuPy's own C++ code unwinds only on a MemoryError."""

    def __init__(self, wanted: str) -> None:
        super().__init__(
            f"the GPU has no memory for {wanted}; use a smaller batch size or shorter texts, stop other programs on "
            "it (nvidia-smi lists them), or use the CPU"
        )


def _count_devices() -> int:
    try:
        count = cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise DeviceError(
            f"no GPU can be used ({error}); check that nvidia-smi lists one, that its driver is as new as CuPy's "
            "CUDA and that CUDA_VISIBLE_DEVICES does not hide it, or use the CPU"
        ) from error
    if not count:
        raise DeviceError("no GPU was found; check nvidia-smi and CUDA_VISIBLE_DEVICES, or use the CPU")
    return count


def open_device(local_rank: int | None = None) -> str:
    """The name of the current GPU, or of the one that this rank on its machine takes, once a kernel has run there."""
    count = _count_devices()
    if local_rank is not None:
        if local_rank >= count:
            raise DeviceError(
                f"this machine runs at least {local_rank + 1} processes but shows them {count} GPU{'s' * (count > 1)}; "
                "start one process for each GPU and let each see them all, or use the CPU"
            )
        cupy.cuda.Device(local_rank).use()
    card = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())
    name = card["name"].decode()
    try:
        oldest = max(_OLDEST, min(cupy.cuda.nvrtc.getSupportedArchs()))
        cupy.cuda.cublas  # noqa: B018 (looking it up loads the library)
    except (ImportError, RuntimeError) as error:
        raise DeviceError(f"CUDA's libraries NVRTC and cuBLAS cannot both be loaded; {_INSTALL}") from error
    if 10 * card["major"] + card["minor"] < oldest or not card["cooperativeLaunch"]:
        raise DeviceError(
            f"{name} lacks compute capability {oldest / 10} or cooperative launches; use a newer GPU or the CPU"
        )
    _explain_lack_of_memory()
    _try_out(name)
    return name


def _try_out(name: str) -> None:
    """A busy card fails only when it gets a context, and missing headers only when CuPy compiles its own kernels."""
    try:
        float(sum_of_squares(cupy.ones(2, np.float32)))
        cupy.cuda.get_cublas_handle()
    except (RuntimeError, OSError, cupy.cuda.compiler.CompileException) as error:
        cause = str(error).strip().partition("\n")[0]
        raise DeviceError(
            f"{name} cannot run a first kernel ({cause}); check that no other program holds it (nvidia-smi lists "
            f"them) and that CUPY_CACHE_DIR or your home can be written. If CUDA's headers are missing, {_INSTALL}"
        ) from error


@functools.cache
def _explain_lack_of_memory() -> None:
    """Every array comes from the allocator, the temporaries of CuPy's own operations too."""
    cupy.cuda.set_allocator(functools.partial(_allocate, cupy.cuda.get_allocator()))


def _allocate(allocator: Callable[[int], Any], size: int) -> Any:
    try:
        return allocator(size)
    except cupy.cuda.memory.OutOfMemoryError as error:
        raise OutOfMemory(f"{size / 2**20:,.0f} MiB more") from error
