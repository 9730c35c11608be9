"""Opening the GPU, with a message for each thing that can be missing, memory included."""

import functools
from collections.abc import Callable
from typing import Any

import cupy

from minilrp.errors import DeviceError

_INSTALL = 'run pip install ".[cuda13]" (or ".[cuda12]" for an older driver) in the checkout, or use the CPU'
_OLDEST = 70  # the compute capability that __grid_constant__ needs


class OutOfMemory(DeviceError, MemoryError):
    """CuPy's own C++ code unwinds only on a MemoryError."""

    def __init__(self, wanted: str) -> None:
        super().__init__(
            f"the GPU has no memory for {wanted}; use a smaller batch size or shorter texts, stop other programs on "
            "it (nvidia-smi lists them), or use the CPU"
        )


def count_devices() -> int:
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


def open_device() -> str:
    """The name of the current GPU. It makes no context there, so a process may still choose another."""
    count_devices()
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
    return name


@functools.cache
def _explain_lack_of_memory() -> None:
    """Every array comes from the allocator, the temporaries of CuPy's own operations too."""
    cupy.cuda.set_allocator(functools.partial(_allocate, cupy.cuda.get_allocator()))


def _allocate(allocator: Callable[[int], Any], size: int) -> Any:
    try:
        return allocator(size)
    except cupy.cuda.memory.OutOfMemoryError as error:
        raise OutOfMemory(f"{size / 2**20:,.0f} MiB more") from error
