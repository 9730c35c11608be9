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


def choose_backend(device: str) -> Backend:
    """`cuda` never falls back; `auto` takes a GPU if one works, and logs its choice."""
    if device not in DEVICES:
        raise InputError(f"unknown device {device!r}; choose from {', '.join(DEVICES)}")
    if device == "cpu":
        return _load("cpu")
    log = logging.getLogger("minilrp")
    try:
        name = _open_gpu()
    except DeviceError as error:
        if device == "cuda":
            raise
        log.info("Device: cpu (%s)", str(error).split(";")[0])
        return _load("cpu")
    log.info("Device: cuda (%s)", name)
    return _load("cuda")


def _open_gpu() -> str:
    try:
        importlib.import_module("cupy")
    except ImportError as error:
        raise DeviceError(
            'CuPy is not installed; run pip install ".[cuda13]" (or ".[cuda12]") in the checkout, or use the CPU'
        ) from error
    return _load("cuda").open_device()
