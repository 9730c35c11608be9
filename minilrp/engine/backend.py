"""The choice of back end. A back end is a module of kernels with its array module as `xp`."""

import functools
import importlib
import logging
from typing import Any

import numpy as np

from minilrp.errors import DeviceError, InputError

Array = Any  # a NumPy or CuPy array
Backend = Any  # minilrp.kernels.cpu or minilrp.kernels.cuda
DEVICES = ("auto", "cpu", "cuda")


@functools.cache
def _load(name: str) -> Backend:
    return importlib.import_module(f"minilrp.kernels.{name}")


def backend_of(array: Array) -> Backend:
    return _load("cpu" if isinstance(array, np.ndarray | np.generic) else "cuda")


def to_host(array: Array) -> np.ndarray:
    return backend_of(array).to_host(array)


def choose_backend(device: str, local_rank: int | None = None) -> Backend:
    """`cuda` never falls back; `auto` takes a GPU if one works, and logs its choice.

    One of several processes gives its `local_rank` on this machine, and gets the GPU of that number.
    """
    if device not in DEVICES:
        raise InputError(f"unknown device {device!r}; choose from {', '.join(DEVICES)}")
    if device == "cpu":
        return _load("cpu")
    log = logging.getLogger("minilrp")
    try:
        name = _open_gpu(local_rank)
    except DeviceError as error:
        if device == "cuda":
            raise
        log.info("Device: cpu (%s)", str(error).split(";")[0])
        return _load("cpu")
    if device == "auto":
        log.info("Device: cuda (%s)", name)
    return _load("cuda")


def _open_gpu(local_rank: int | None) -> str:
    try:
        importlib.import_module("cupy")
    except ImportError as error:
        raise DeviceError(
            'CuPy is not installed; run pip install ".[cuda13]" (or ".[cuda12]") in the checkout, or use the CPU'
        ) from error
    except OSError as error:  # it makes the folder of its cache as it loads
        raise DeviceError(
            f"CuPy cannot be loaded ({error}); set CUPY_CACHE_DIR to a folder that can be written, or use the CPU"
        ) from error
    return _load("cuda").open_device(local_rank)
