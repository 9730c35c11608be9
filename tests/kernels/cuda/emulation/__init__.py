"""A strict double of CuPy, on which the CUDA back end's own launch code and .cu source run without a GPU."""

import sys
from contextlib import contextmanager
from types import ModuleType

import cupy as real_cupy
import pytest

import minilrp.kernels
from minilrp.engine import backend

from . import arrays, runtime
from .host_kernels import KernelFault
from .machine import machine

__all__ = ["KernelFault", "emulated_gpu", "machine", "real_cupy"]

_cupy = ModuleType("cupy")
vars(_cupy).update({name: getattr(arrays, name) for name in ("array", "asarray", "asnumpy", "ndarray")})
vars(_cupy).update(RawKernel=runtime.RawKernel, cuda=runtime.cuda)
vars(_cupy)["_environment"] = real_cupy._environment  # CuPy 14.2 looks it up by this route when it loads NVRTC
vars(_cupy)["__getattr__"] = lambda name: (
    object.__getattribute__(_cupy, name) if name[0] == "_" else arrays.function(name)
)


def _forget_back_end():
    backend._load.cache_clear()
    vars(minilrp.kernels).pop("cuda", None)
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.startswith("minilrp.kernels.cuda")}


@contextmanager
def emulated_gpu():
    """Within it, the device "cuda" is the double. Yields that back end."""
    if sys.modules["cupy"] is _cupy:
        yield backend.choose_backend("cuda")
        return
    before = _forget_back_end()
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "cupy", _cupy)
        patch.setitem(sys.modules, "cupy.cuda", runtime.cuda)
        patch.setattr(arrays.allocation, "allocator", machine.allocator)
        try:
            yield backend.choose_backend("cuda")
        finally:
            _forget_back_end()
            sys.modules.update(before)
            if before:
                minilrp.kernels.cuda = before["minilrp.kernels.cuda"]
